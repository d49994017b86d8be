//! Working unattended, and what happened meanwhile.

use clap::Args;
use loopx_kernel::result_event::ValidationStatus;
use loopx_kernel::{GoalId, Time, TodoId, TurnId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::count;

verbs! {
    "work": RunWorker -> WorkerReport, Shell;
}

/// Run turns, polls, conversations' queues and notifications until stopped.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct RunWorker {
    /// The goal [default: all].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// How many turns may run at once, from 1 to 64.
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..=64))]
    #[serde(default = "count::<1>")]
    pub parallel: usize,
}

/// What a worker did before it was stopped.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct WorkerReport {
    pub turn_count: usize,
}

/// What happened in a goal since some time.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Activity {
    pub since: Time,
    pub turn_count: usize,
    pub spent_slots: u32,
    /// The time that those turns took, added up.
    pub turn_seconds: u64,
    pub completed_count: usize,
    /// The last fifty todos that were completed.
    pub completed: Vec<CompletedTodo>,
    pub failed_turn_count: usize,
    /// The last fifty todos that had a failure and are still unfinished.
    pub failing: Vec<FailingTodo>,
    /// How many things wait for the owner. `owner_actions` has the first fifty.
    pub waiting_count: usize,
}

/// A todo that was completed.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct CompletedTodo {
    pub todo_id: TodoId,
    pub text: String,
    /// Null if it was completed by hand.
    pub turn_id: Option<TurnId>,
    pub validation_status: ValidationStatus,
}

/// A todo's failures, with the last one's turn and summary.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct FailingTodo {
    pub todo_id: TodoId,
    pub text: String,
    pub failure_count: usize,
    pub turn_id: TurnId,
    pub summary: String,
}
