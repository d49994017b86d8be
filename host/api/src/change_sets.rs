//! Showing, undoing and applying the changes that a turn made to files.

use clap::Args;
use loopx_kernel::todo::TodoStatus;
use loopx_kernel::turn::Changes;
use loopx_kernel::{GoalId, TodoId, TurnId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

verbs! {
    "turn diff": DiffTurn -> TurnDiff, Shell;
    "turn undo": UndoTurn -> MovedChanges, Owner;
    "turn apply": ApplyTurn -> MovedChanges, Owner;
}

/// Show a turn's changes as a patch, whether they were applied or not.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct DiffTurn {
    /// The turn.
    #[arg(long, value_name = "ID")]
    pub turn_id: TurnId,
    /// Only list the files, with how much each changed.
    #[arg(long)]
    #[serde(default)]
    pub stat: bool,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// Take a turn's applied changes back, and reopen its todo (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct UndoTurn {
    /// The turn.
    #[arg(long, value_name = "ID")]
    pub turn_id: TurnId,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// Apply the part of a turn's kept changes that lies inside write_scope, unvalidated (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ApplyTurn {
    /// The turn.
    #[arg(long, value_name = "ID")]
    pub turn_id: TurnId,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// A turn whose changes the owner has applied or undone.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MovedChanges {
    pub turn_id: TurnId,
    pub changes: Option<Changes>,
    pub todo_id: TodoId,
    pub todo_status: TodoStatus,
}

/// A turn's change set.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TurnDiff {
    pub turn_id: TurnId,
    /// Absent if no executor has finished in this turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    /// The folder that has the turn's version of each file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_in: Option<String>,
    pub files: Vec<ChangedFile>,
    /// In git's format, without the files that are `skipped`. Absent with `stat`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
}

/// One file or link in a change set.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ChangedFile {
    pub path: String,
    pub standing: Standing,
    /// Null for a new file.
    pub bytes_before: Option<u64>,
    /// Null for a deleted file.
    pub bytes_after: Option<u64>,
    /// Null for a binary file.
    pub lines_added: Option<usize>,
    pub lines_removed: Option<usize>,
}

/// What the goal's `write_scope` makes of a changed file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    InScope,
    OutOfScope,
    /// Git ignores it. It is no fault, and is not applied.
    Skipped,
}
