//! Turns: one bounded piece of work on one todo, journaled phase by phase.

mod candidate;
mod changes;
mod lifecycle;
mod scanner;

pub use candidate::{Candidate, MAX_CANDIDATE_BYTES};
pub use changes::{ChangeState, Changes, WorkspaceKind, first_few};
pub use scanner::ResultScanner;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::name_of;
use crate::record::Record;
use crate::result_event::{EvidenceFile, ValidationStatus};
use crate::{AgentId, Code, Error, GoalId, Time, TodoId, TurnId};

/// A step of a turn. Each is recorded, so an interrupted turn can resume at the next.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    HostExecute,
    TypedResult,
    Validation,
    DurableWriteback,
    QuotaSpend,
    SchedulerApply,
    SchedulerAck,
    Closeout,
}

impl Phase {
    /// Every phase, in the order in which they run.
    pub const ALL: [Self; 8] = [
        Self::HostExecute,
        Self::TypedResult,
        Self::Validation,
        Self::DurableWriteback,
        Self::QuotaSpend,
        Self::SchedulerApply,
        Self::SchedulerAck,
        Self::Closeout,
    ];
}

/// How a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ResultKind {
    ValidatedProgress,
    ValidatedCompletion,
    Wait,
    UserActionRequired,
    ReplanRequired,
    RepairRequired,
    HostFailure,
    ValidationFailed,
    Conflict,
    WritebackFailed,
    QuotaSpendFailed,
    TerminalCloseoutFailed,
}

impl ResultKind {
    /// Whether it reports progress or completion.
    pub fn is_validated(self) -> bool {
        matches!(self, Self::ValidatedProgress | Self::ValidatedCompletion)
    }

    /// Whether the command that ran the turn exits with a failure.
    pub fn is_failure(self) -> bool {
        !self.is_validated()
            && !matches!(
                self,
                Self::Wait | Self::UserActionRequired | Self::ReplanRequired
            )
    }

    /// Whether only the host can tell, so that executors and packs may not claim it.
    pub fn is_host_only(self) -> bool {
        matches!(
            self,
            Self::Conflict
                | Self::WritebackFailed
                | Self::QuotaSpendFailed
                | Self::TerminalCloseoutFailed
        )
    }

    /// Its name, and after a colon the summary if there is one.
    pub fn with_summary(self, summary: &str) -> String {
        if summary.is_empty() {
            name_of(&self)
        } else {
            format!("{}: {summary}", name_of(&self))
        }
    }

    /// A hint that says what to do after this result.
    pub fn recovery(self, turn_id: &TurnId, todo_id: &TodoId) -> String {
        match self {
            Self::ValidatedProgress => format!("Run another turn on {todo_id}."),
            Self::ValidatedCompletion => "Ask `loopx quota should-run` what is next.".into(),
            Self::Wait => {
                format!(
                    "{todo_id} becomes runnable when its resume condition holds, or its gate is \
                     approved."
                )
            }
            Self::UserActionRequired => {
                "The owner decides the gate that `loopx gate list` shows.".into()
            }
            Self::ReplanRequired => {
                format!("Replace the todo: `loopx todo supersede --todo-id {todo_id} --text ...`.")
            }
            Self::RepairRequired => format!(
                "Read `loopx turn diff --turn-id {turn_id}` and mend what is named; then the \
                 owner runs `loopx todo accept --todo-id {todo_id}`."
            ),
            Self::Conflict => {
                format!("Run a new turn on {todo_id}. It starts from the project as it is now.")
            }
            Self::HostFailure => "Mend what is named, then run a new turn. A provider's own words \
                                  are in `.loopx/local/providers/`."
                .into(),
            Self::ValidationFailed => format!(
                "Read `loopx turn log --turn-id {turn_id}`. Mend the work or name its evidence, \
                 then run a new turn."
            ),
            Self::WritebackFailed | Self::QuotaSpendFailed | Self::TerminalCloseoutFailed => {
                format!(
                    "Mend the cause, then run `loopx turn resume --turn-id {turn_id}`; the \
                     executor does not run again."
                )
            }
        }
    }
}

/// The host's own record that an executor ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExecutorReceipt {
    pub turn_id: TurnId,
    pub executor: Executor,
    pub exit_code: Option<i32>,
    pub finished_at: Time,
}

/// Who does the work of a turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Executor {
    /// A name under the registry's `executors`.
    Named(String),
    /// The digest of a command line. Its text is kept with the project's local files.
    Command(String),
    Pack(String),
    /// The agent that called `turn begin`.
    Agent(AgentId),
}

/// One bounded piece of work on one todo.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    pub turn_id: TurnId,
    pub goal_id: GoalId,
    pub todo_id: TodoId,
    pub agent_id: AgentId,
    pub executor: Executor,
    pub started_at: Time,
    /// In order. Recovery runs the rest.
    pub completed_phases: Vec<Phase>,
    pub result_kind: Option<ResultKind>,
    #[serde(default)]
    pub summary: String,
    pub slot: Slot,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<ExecutorReceipt>,
    /// The executor's claim, and after validation the host's verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub candidate: Option<Candidate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validation_status: Option<ValidationStatus>,
    /// The project files that the verdict's evidence names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence_files: Vec<EvidenceFile>,
    /// What it did to the project's files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    /// The first todo of the frontier once the turn was written back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_todo_id: Option<TodoId>,
}

/// The quota slot of a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Slot {
    Reserved,
    Spent,
    Released,
}

impl Turn {
    /// Whether an agent began it, and has yet to submit.
    pub fn awaits_submission(&self) -> bool {
        matches!(self.executor, Executor::Agent(_)) && self.completed_phases.is_empty()
    }

    /// The executor's claim, and after validation the host's verdict.
    pub fn verdict(&self) -> Candidate {
        self.candidate.clone().unwrap_or_else(|| {
            Candidate::new(ResultKind::HostFailure, "the executor gave no result")
        })
    }

    /// The error for anyone else who tries to move the turn's todo.
    pub fn refusal(&self) -> Error {
        let id = &self.turn_id;
        let hint = if self.awaits_submission() {
            format!(
                "`{}` ends it with `loopx turn submit --turn-id {id}`, or `loopx todo release`.",
                self.agent_id
            )
        } else {
            format!(
                "The turn's result moves the todo. If the turn has stopped, run `loopx turn \
                 resume --turn-id {id}`."
            )
        };
        Error::new(
            Code::Conflict,
            format!("{} is being worked on in turn {id}", self.todo_id),
            hint,
        )
    }
}

impl Record for Turn {
    type Id = TurnId;

    const KIND: &'static str = "turn";

    fn id(&self) -> &TurnId {
        &self.turn_id
    }

    fn scope(&self) -> &str {
        &self.goal_id
    }

    fn is_live(&self) -> bool {
        self.finished_at.is_none()
    }
}
