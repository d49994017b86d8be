//! What a turn did to the project's files, and how far that has come.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::safety;

/// The most paths that a message or a list names.
const MAX_NAMED: usize = 8;

/// Where an executor worked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorkspaceKind {
    /// It saw the project at its own path, and its writes went elsewhere.
    Overlay,
    /// In a private copy of the project.
    Copy,
    /// In the project itself.
    InPlace,
}

/// Whether a turn's changes are in the project.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeState {
    /// They are kept with the turn, and are not in the project.
    Kept,
    /// They are being moved in. After a crash, the next turn or `turn resume` finishes that.
    Applying,
    /// Those inside the scope are in the project.
    Applied,
    /// They are being moved out again.
    Undoing,
    /// The owner took them back.
    Undone,
}

/// A turn's change set, in brief.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Changes {
    /// Absent for a pack's turn that only carries an earlier turn's work on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<WorkspaceKind>,
    pub state: ChangeState,
    /// The paths that changed outside build folders.
    pub path_count: usize,
    /// The first few changes that are no fault and are never applied, such as those to `.git`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_applied: Vec<String>,
    /// The first few processes that the executor left behind, and that were ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ended_processes: Vec<String>,
    /// The git commit that holds the applied changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

impl Changes {
    /// The changes that were just made in this workspace.
    pub fn new(workspace: Option<WorkspaceKind>, path_count: usize) -> Self {
        let state = if workspace == Some(WorkspaceKind::InPlace) {
            ChangeState::Applied
        } else {
            ChangeState::Kept
        };
        Self {
            workspace,
            state,
            path_count,
            not_applied: Vec::new(),
            ended_processes: Vec::new(),
            commit: None,
        }
    }
}

impl ChangeState {
    /// The state once a move has ended. One that failed was taken back.
    #[must_use]
    pub fn after_move(self, succeeded: bool) -> Self {
        match (self, succeeded) {
            (Self::Applying, true) | (Self::Undoing, false) => Self::Applied,
            (Self::Applying, false) => Self::Kept,
            (Self::Undoing, true) => Self::Undone,
            (settled, _) => settled,
        }
    }
}

/// The first few names, made public-safe, and then how many more there are.
pub fn first_few(names: &[String]) -> Vec<String> {
    let more = names.len().checked_sub(MAX_NAMED).filter(|more| *more > 0);
    let named = names
        .iter()
        .take(MAX_NAMED)
        .map(|name| safety::scrub(name, 200));
    named
        .chain(more.map(|more| format!("and {more} more")))
        .collect()
}
