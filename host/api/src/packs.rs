//! Listing, adding and enabling packs.

use clap::Args;
use loopx_kernel::GoalId;
use loopx_kernel::names::from_name;
use loopx_kernel::policy::ActionVerdict;
use loopx_kernel::registry::Autonomy;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::AddedPack;

verbs! {
    "pack list": ListPacks -> PackList, Anyone;
    "pack inspect": InspectPack -> PackDetail, Shell;
    "pack add": AddPack -> AddedPack, Person;
    "pack remove": RemovePack -> RemovedPack, Owner;
    "pack enable": EnablePack -> Explanation, Owner;
    "pack disable": DisablePack -> DisabledPack, Owner;
    "pack explain": ExplainPack -> Explanation, Anyone;
}

/// List the packs, and whether each is enabled.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ListPacks {
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// Show a pack's imports, commands and permissions.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct InspectPack {
    /// A pack's name, or the path of a component that is not added yet.
    #[arg(value_name = "NAME|FILE")]
    pub name: String,
}

/// Pin a third-party pack, which starts disabled, or upgrade one (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct AddPack {
    /// A component's path, URL or `oci://HOST/NAME:TAG` address.
    pub source: String,
    /// The digest that the component must have. A URL needs one.
    #[arg(long, value_name = "HEX")]
    pub sha256: Option<String>,
    /// Show what it asks for and what would change, and add nothing.
    #[arg(long)]
    #[serde(default)]
    pub dry_run: bool,
}

/// Take a third-party pack out of the registry; its rows are kept (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct RemovePack {
    /// The pack.
    pub name: String,
}

/// Switch a pack on, for one goal or for all (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct EnablePack {
    /// The pack.
    pub name: String,
    /// The goal [default: the only one; with several, the project-wide entry].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// suggest_only, advisory or delivery [default: as it is].
    #[arg(long, value_name = "LEVEL", value_parser = from_name::<Autonomy>)]
    pub autonomy: Option<Autonomy>,
    /// Add an action to `allowed_actions` (repeatable).
    #[arg(long, value_name = "ACTION", value_delimiter = ',')]
    #[serde(default)]
    pub allow: Vec<String>,
    /// Add every action that the autonomy is enough for.
    #[arg(long)]
    #[serde(default)]
    pub allow_all: bool,
    /// Remove an action (repeatable).
    #[arg(long, value_name = "ACTION", value_delimiter = ',')]
    #[serde(default)]
    pub deny: Vec<String>,
    /// Let the pack call this provider (repeatable).
    #[arg(long = "provider", value_name = "NAME")]
    #[serde(default)]
    pub providers: Vec<String>,
}

/// Switch a pack off, for one goal or everywhere; its rows are kept (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct DisablePack {
    /// The pack.
    pub name: String,
    /// Only for this goal.
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// Show every action of a pack as allowed or denied, and why.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ExplainPack {
    /// The pack.
    pub name: String,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// The packs, built-in ones first.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PackList {
    pub packs: Vec<PackSummary>,
}

/// A pack, and whether it is enabled.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PackSummary {
    pub name: String,
    pub version: Option<String>,
    pub built_in: bool,
    pub enabled: bool,
    pub autonomy: Autonomy,
    /// Why the pack does not load.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// What the registry lets a pack do.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Explanation {
    pub pack: String,
    pub goal_id: Option<GoalId>,
    /// The entry that decides.
    pub registry_field: String,
    pub enabled: bool,
    pub autonomy: Autonomy,
    pub providers: Vec<String>,
    pub actions: Vec<ActionVerdict>,
}

/// What a component declares.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PackDetail {
    pub pack: String,
    pub version: String,
    pub description: String,
    pub sha256: String,
    /// The interfaces that it imports.
    pub imports: Vec<String>,
    pub commands: Vec<CommandSummary>,
    pub collections: Vec<String>,
    pub actions: Vec<ActionSummary>,
}

/// One of a pack's commands.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CommandSummary {
    pub name: String,
    pub description: String,
}

/// One of a pack's actions.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ActionSummary {
    pub action: String,
    /// The least autonomy at which it is allowed.
    pub needs: Autonomy,
    /// What it may do, in words.
    pub powers: Vec<String>,
}

/// A pack that was taken out of the registry.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RemovedPack {
    pub pack: String,
    /// Always true.
    pub removed: bool,
}

/// A pack that was switched off.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DisabledPack {
    pub pack: String,
    /// Always false.
    pub enabled: bool,
    /// The one goal for which it was switched off, if not everywhere.
    #[serde(skip)]
    pub goal_id: Option<GoalId>,
}
