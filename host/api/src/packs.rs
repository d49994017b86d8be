//! Listing, adding and enabling packs.

use clap::Args;
use loopx_kernel::names::from_name;
use loopx_kernel::pack::version::VersionChange;
use loopx_kernel::policy::ActionVerdict;
use loopx_kernel::registry::Autonomy;
use loopx_kernel::{GoalId, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AddedPack, Input, Setup};

verbs! {
    "pack list": ListPacks -> PackList, Anyone;
    "pack inspect": InspectPack -> PackDetail, Shell;
    "pack add": AddPack -> AddedPack, Person;
    "pack history": ShowPackHistory -> PackHistory, Shell;
    "pack rollback": RollBackPack -> AddedPack, Person;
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

/// Show a pack's commands, permissions, needs and settings.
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
    /// Upgrade even if the new version may not show rows of an older shape.
    #[arg(long)]
    #[serde(default)]
    pub keep_old_rows: bool,
}

/// List the versions of a third-party pack that this project has used.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ShowPackHistory {
    /// The pack.
    pub name: String,
}

/// Return to an earlier version of a pack, with its rows (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct RollBackPack {
    /// The pack.
    pub name: String,
    /// A version, or the start of its digest [default: the one before].
    #[arg(long, value_name = "VERSION|HEX")]
    pub to: Option<String>,
    /// Show what would change, and change nothing.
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
    /// Set one of the pack's settings. Dots lead to a nested key (repeatable).
    #[arg(long, value_name = "KEY=VALUE")]
    #[serde(default)]
    pub set: Vec<Input>,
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

/// Show every action of a pack as allowed or denied, and what the pack lacks.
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
    #[serde(flatten)]
    pub setup: Setup,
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
    #[serde(flatten)]
    pub setup: Setup,
}

/// A pack's versions, oldest first.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PackHistory {
    pub pack: String,
    pub versions: Vec<VersionSummary>,
}

/// One period in which a component was in use.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct VersionSummary {
    pub version: String,
    pub sha256: String,
    pub source: String,
    pub change: VersionChange,
    /// None for a version that was found in use.
    pub since: Option<Time>,
    /// Whether the pack's rows are this version's now.
    pub current: bool,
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
