//! Turns. Each phase is one commit, so that recovery runs only what is missing.

mod admission;
mod candidate;
mod driver;
mod execute;
mod lacks;
mod own;
mod recovery;

mod until_idle;
mod validate;
mod workspace;
mod writeback;

pub(crate) use admission::nothing_to_run;
pub use admission::{ExecutorRequest, TurnRequest};
pub use candidate::read_submission;
pub use execute::TurnInput;
use loopx_kernel::record::Record;
use loopx_kernel::result_event::ResultEvent;
use loopx_kernel::turn::{ResultKind, Slot, Turn};
use loopx_kernel::{Code, Error, Result};

use serde::{Deserialize, Serialize};
pub use until_idle::{LoopReport, Stop};

use crate::Project;

/// Among a turn's local files: the project's files as the executor found them.
const LISTING_FILE: &str = "files.json";
/// Where version 0.1 kept an executor's result until `typed_result`. A stored turn may have stopped there.
const STDOUT_FILE: &str = "stdout";

/// A turn's receipt, in brief.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TurnReport {
    pub turn_id: String,
    pub todo_id: String,
    /// Null while the executor works.
    pub result_kind: Option<ResultKind>,
    pub summary: String,
    pub slot: Slot,
    pub finished: bool,
    /// True when the turn had finished before this call, and nothing ran.
    pub replayed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_todo_id: Option<String>,
    /// The open gate that holds the todo now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery: Option<String>,
}

/// What the driver remembers between phases, beside the public record.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Work {
    turn_id: String,
    goal_id: String,
    /// The store's version at admission.
    version: i64,
    /// As it was at admission.
    write_scope: Vec<String>,
    /// Whether the turn claimed the todo, and so gives it back.
    took_claim: bool,
    timeout_seconds: Option<u64>,
    /// Why the executor counts as failed.
    fault: Option<String>,
    /// Files that changed outside every running turn's scope.
    strays: Vec<String>,
    /// The digest of what `turn submit` was given.
    submitted: Option<String>,
    /// Whether the todo's pack has proposals to commit with the writeback.
    pack_writes: bool,
    /// What its `validate` was asked; none if its `step` did the work.
    submission: Option<String>,
}

impl Record for Work {
    const KIND: &'static str = "turn_work";

    fn id(&self) -> &str {
        &self.turn_id
    }

    fn scope(&self) -> &str {
        &self.goal_id
    }

    fn is_live(&self) -> bool {
        false
    }
}

impl TurnReport {
    pub fn of(turn: &Turn, replayed: bool) -> Self {
        let needs_recovery = turn
            .result_kind
            .filter(|kind| *kind != ResultKind::ValidatedCompletion);
        Self {
            turn_id: turn.turn_id.clone(),
            todo_id: turn.todo_id.clone(),
            result_kind: turn.result_kind,
            summary: turn.summary.clone(),
            slot: turn.slot,
            finished: !turn.is_live(),
            replayed,
            next_todo_id: turn.next_todo_id.clone(),
            gate_id: None,
            recovery: needs_recovery.map(|kind| kind.recovery(&turn.turn_id, &turn.todo_id)),
        }
    }

    /// The result's kind and its summary.
    pub fn outcome(&self) -> String {
        self.result_kind.map_or("no result yet".into(), |kind| {
            kind.with_summary(&self.summary)
        })
    }

    pub fn failed(&self) -> bool {
        self.result_kind.is_some_and(ResultKind::is_failure)
    }

    /// A failed turn is an error that carries its report.
    pub fn or_failure(self) -> Result<Self> {
        if !self.failed() {
            return Ok(self);
        }
        let message = format!("turn {} ended in {}", self.turn_id, self.outcome());
        Err(Error::new(
            Code::TurnFailed,
            message,
            self.recovery.clone().unwrap_or_default(),
        )
        .with("turn", self))
    }
}

impl Project {
    /// Newest first.
    pub fn list_turns(
        &self,
        goal_id: Option<&str>,
        skip: usize,
        limit: usize,
    ) -> Result<Vec<Turn>> {
        self.store()?.newest(&self.goal(goal_id)?.id, skip, limit)
    }

    pub fn turn(&self, goal_id: Option<&str>, turn_id: &str) -> Result<Turn> {
        let turn = self.store()?.get("turn", turn_id)?;
        self.goal_of(&turn, goal_id).map(|_| turn)
    }

    /// The result events that a turn wrote back, oldest first.
    pub fn results_of(&self, turn: &Turn) -> Result<Vec<ResultEvent>> {
        let since = self
            .store()?
            .find::<Work>(&turn.turn_id)?
            .unwrap_or_default()
            .version;
        let events = self
            .store()?
            .live_since::<ResultEvent>(&turn.goal_id, since)?;
        Ok(events
            .into_iter()
            .filter(|event| event.turn_id.as_ref() == Some(&turn.turn_id))
            .collect())
    }

    /// Newest first.
    pub fn list_results(&self, goal_id: Option<&str>, limit: usize) -> Result<Vec<ResultEvent>> {
        self.store()?.ended(&self.goal(goal_id)?.id, limit)
    }
}
