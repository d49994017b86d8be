//! Running a pack's commands, and the manifests that describe them.

use std::path::PathBuf;
use std::sync::Arc;

use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::pack::rows::WriteStatus;
use loopx_kernel::pack::view::Card;
use loopx_kernel::{Error, EventId, GateId, GoalId, Object, Result, TodoId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::status::is_zero;

verbs! {
    "pack run": RunPackCommand -> CommandReply, Anyone;
    "pack manifest": GetManifest -> ManifestReply, Anyone;
    "pack manifests": ListManifests -> ManifestList, Anyone;
    "pack enabled": ListEnabledPacks -> EnabledPacks, Anyone;
}

/// Run one of a pack's commands.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunPackCommand {
    pub pack: String,
    pub command: String,
    /// By the names that the manifest declares.
    pub arguments: Object,
    /// The goal to write to. Without it or `ledger_path`, nothing is written.
    pub goal_id: Option<GoalId>,
    /// The caller's own file to write rows to.
    pub ledger_path: Option<PathBuf>,
    /// Judge the proposals, and write nothing.
    pub dry_run: bool,
}

/// Get one pack's manifest. No other pack is loaded.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct GetManifest {
    /// The pack's name, with dashes or underscores.
    pub pack: String,
}

/// Get the manifest of every pack that loads.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ListManifests {}

/// List the packs that are enabled on a goal of the caller's. None of them is loaded.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ListEnabledPacks {}

/// A pack's manifest, or that the project has no such pack.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ManifestReply {
    /// The pack loaded.
    Found { manifest: Arc<Manifest> },
    /// The error names the packs that there are.
    Unknown { refusal: Error },
}

impl ManifestReply {
    /// The manifest, for a caller to whom an unknown pack is an error.
    pub fn found(self) -> Result<Arc<Manifest>> {
        match self {
            Self::Found { manifest } => Ok(manifest),
            Self::Unknown { refusal } => Err(refusal),
        }
    }
}

/// Manifests, those of built-in packs first.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ManifestList {
    pub manifests: Vec<Arc<Manifest>>,
}

/// The enabled packs. Compare two of these to learn whether their commands may have changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct EnabledPacks {
    /// Each pack's name, with its pinned digest unless it is built in.
    pub packs: Vec<(String, Option<String>)>,
}

/// A pack's answer, and what became of its proposals.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CommandReply {
    #[serde(skip)]
    pub pack: String,
    /// The pack's own fields.
    #[serde(flatten)]
    pub output: Object,
    /// The pack's drawing of its answer, for people.
    #[serde(skip)]
    pub card: Option<Card>,
    /// Given when exactly one row was written to the collection that the pack wrote to first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ledger_write: Option<LedgerWrite>,
    /// Given when the pack proposed a change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposals: Option<ProposalsOutcome>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suggestions: Vec<String>,
}

/// One row's write, in the shape that LoopX gives it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LedgerWrite {
    pub status: WriteStatus,
    pub write_performed: bool,
    /// The size of the ledger afterwards.
    pub row_count: u32,
    pub ledger_key: Object,
    /// Always false.
    pub path_recorded: bool,
}

/// What the host did with a command's proposals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// They were stored.
    Admitted,
    /// A dry run found nothing against them.
    WouldBeAdmitted,
    /// The call named nowhere to write.
    NotWritten,
}

/// The verdict on a command's proposals, and what they changed. What is empty or zero is left out.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ProposalsOutcome {
    pub verdict: Verdict,
    /// The actions that were proposed and not stored.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<String>,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub rows_inserted: usize,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub rows_updated: usize,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub rows_unchanged: usize,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub rows_deleted: usize,
    /// Deletions of rows that did not exist.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub rows_not_found: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub event_ids: Vec<EventId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gate_ids: Vec<GateId>,
    /// The todos that were drafted or moved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub todo_ids: Vec<TodoId>,
    /// The todos that had a draft's key already. Nothing was drafted in their place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub already_drafted: Vec<TodoId>,
}
