//! What the driver keeps about a turn between its phases.

use loopx_kernel::record::Record;
use loopx_kernel::{GoalId, TurnId};
use serde::{Deserialize, Serialize};

/// Among a turn's local files: the project's files as the executor found them.
pub(super) const LISTING_FILE: &str = "files.json";

pub(super) const EXECUTOR_LOG: &str = "executor.log";
pub(super) const CHECK_LOG: &str = "validation.log";
/// It exists once an executor may have begun to work in isolation.
pub(super) const STARTED_FILE: &str = "started";
/// The path of the git worktree in which the turn was started, if it was.
pub(super) const WORKTREE_FILE: &str = "worktree";
/// An executor's saved output. It is only read, to resume a turn that version 0.1 stored.
pub(super) const STDOUT_FILE: &str = "stdout";

/// The kind of loop that starts a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unattended {
    /// It leaves a todo that keeps failing as it is.
    UntilIdle,
    /// It sends a todo that keeps failing to review.
    Worker,
}

/// What the driver remembers between phases, beside the public record.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct TurnProgress {
    pub turn_id: TurnId,
    pub goal_id: GoalId,
    /// The store's version at admission.
    pub version: i64,
    /// As it was at admission.
    pub write_scope: Vec<String>,
    /// Whether the turn claimed the todo, and so gives it back.
    pub took_claim: bool,
    pub timeout_seconds: Option<u64>,
    /// Whether it starts without the todo's earlier work.
    pub fresh: bool,
    /// How the loop that started it treats a failure. None if no loop did.
    pub unattended: Option<Unattended>,
    /// The executor ended because loopx was stopped.
    pub was_cut_off: bool,
    /// The executor's question for the owner or its successor's text, as it was written.
    pub private_text: Option<String>,
    /// Why the executor counts as failed.
    pub fault: Option<String>,
    /// Files that changed outside every running turn's scope.
    #[serde(rename = "strays")]
    pub out_of_scope_files: Vec<String>,
    /// The digest of what `turn submit` was given.
    pub submitted: Option<String>,
    /// Whether the todo's pack has proposals to commit with the writeback.
    pub pack_writes: bool,
    /// What its `validate` was asked; none if its `step` did the work.
    pub submission: Option<String>,
}

impl Record for TurnProgress {
    type Id = TurnId;

    const KIND: &'static str = "turn_work";
    const NOUN: &'static str = "turn";

    fn id(&self) -> &TurnId {
        &self.turn_id
    }

    fn scope(&self) -> &str {
        &self.goal_id
    }

    fn is_live(&self) -> bool {
        false
    }
}
