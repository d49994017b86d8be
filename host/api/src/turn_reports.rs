//! What turns report, and what an executor is told.

use loopx_kernel::record::Record;
use loopx_kernel::result_event::ResultEvent;
use loopx_kernel::todo::ValidationKind;
use loopx_kernel::turn::{Changes, ResultKind, Slot, Turn};
use loopx_kernel::{Code, Error, GateId, GoalId, Object, TodoId, TurnId};
use schemars::JsonSchema;
use serde::Serialize;

/// One turn's receipt.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TurnReply {
    pub turn: TurnReport,
    /// After `turn begin`: what the agent is to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Box<TurnInput>>,
}

impl From<TurnReport> for TurnReply {
    fn from(turn: TurnReport) -> Self {
        Self { turn, input: None }
    }
}

impl TurnReply {
    pub(crate) fn failure(&self) -> Option<Error> {
        self.turn.failure()
    }
}

/// What `turn run` did.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum RunReply {
    /// It ran one turn.
    One(TurnReply),
    /// With `until_idle`.
    UntilIdle(LoopReport),
}

impl RunReply {
    pub(crate) fn failure(&self) -> Option<Error> {
        match self {
            Self::One(reply) => reply.failure(),
            Self::UntilIdle(report) => report.failure.clone(),
        }
    }
}

/// What `turn resume` did.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ResumeReply {
    /// A turn was named.
    One(Box<TurnReply>),
    /// Each turn that had stopped.
    All { turns: Vec<TurnReport> },
}

impl ResumeReply {
    pub(crate) fn failure(&self) -> Option<Error> {
        match self {
            Self::One(reply) => reply.failure(),
            Self::All { turns } => {
                let stuck = turns.iter().find(|report| !report.finished)?;
                Some(stuck.failure()?.with("turn", stuck))
            }
        }
    }
}

/// A goal's turns, newest first.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TurnList {
    pub turns: Vec<TurnReport>,
}

/// All that is known of one turn.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TurnDetail {
    pub turn: TurnRecord,
    /// What it wrote back, oldest first.
    pub results: Vec<ResultEvent>,
}

/// What a turn's commands printed, on stdout and stderr together.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TurnLog {
    pub turn: TurnReport,
    pub executor: String,
    pub check: String,
    /// Whether someone is working on the turn, so that more may come.
    pub is_running: bool,
    /// Where these two texts start, in bytes.
    pub offsets: (u64, u64),
    /// Where to go on reading.
    pub next_offsets: (u64, u64),
}

/// A turn as it is stored, with the `finished` that a [`TurnReport`] has.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TurnRecord {
    #[serde(flatten)]
    pub record: Turn,
    pub finished: bool,
}

/// A turn's receipt, in brief.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct TurnReport {
    pub turn_id: TurnId,
    pub todo_id: TodoId,
    /// Null while the executor works.
    pub result_kind: Option<ResultKind>,
    pub summary: String,
    pub slot: Slot,
    pub finished: bool,
    /// True when the turn had finished before this call, and nothing ran.
    pub replayed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_todo_id: Option<TodoId>,
    /// The open gate that holds the todo now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate_id: Option<GateId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery: Option<String>,
    /// What it did to the project's files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
}

impl TurnReport {
    /// Summarises a turn. `replayed` says that it had finished before this call.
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
            changes: turn.changes.clone(),
            recovery: needs_recovery.map(|kind| kind.recovery(&turn.turn_id, &turn.todo_id)),
        }
    }

    /// Summarises a turn for a list, in which old advice would mislead.
    pub fn without_recovery(turn: &Turn) -> Self {
        Self {
            recovery: None,
            ..Self::of(turn, false)
        }
    }

    /// The result's kind and its summary.
    pub fn outcome(&self) -> String {
        self.result_kind.map_or("no result yet".into(), |kind| {
            kind.with_summary(&self.summary)
        })
    }

    /// Whether the turn's result is a failure.
    pub fn failed(&self) -> bool {
        self.result_kind.is_some_and(ResultKind::is_failure)
    }

    /// The error that a failed turn gives its caller.
    pub fn failure(&self) -> Option<Error> {
        let message = format!("turn {} ended in {}", self.turn_id, self.outcome());
        self.failed().then(|| {
            let hint = self.recovery.clone().unwrap_or_default();
            Error::new(Code::TurnFailed, message, hint)
        })
    }
}

/// Why `turn run --until-idle` stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// Nothing is left that this executor can run or wait for.
    Idle,
    Gate,
    Quota,
    Failures,
    MaxTurns,
    MaxWait,
}

/// What `turn run --until-idle` did.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LoopReport {
    pub stopped_by: Stop,
    pub reason: String,
    pub next: String,
    pub turn_count: usize,
    /// The last twenty.
    pub turns: Vec<TurnReport>,
    /// The failure that stopped it, if one did.
    #[serde(skip)]
    pub failure: Option<Error>,
}

/// `turn_input_v0`: all that an executor is told.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct TurnInput {
    /// Always `turn_input_v0`.
    pub schema_version: &'static str,
    pub turn_id: TurnId,
    pub goal_id: GoalId,
    pub objective: String,
    pub todo_id: TodoId,
    pub text: String,
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub input: Object,
    /// Why the todo is open again, such as the owner's answer at a gate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// How the last turn on this todo ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_result: Option<String>,
    /// The end of what the check printed, if it failed in that turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_check_output: Option<String>,
    /// The command that will check the work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// Says that the files include an earlier turn's work, which was not applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier_work: Option<String>,
    pub validation_kind: Option<ValidationKind>,
    /// True when no command checks the work, so the candidate must name its evidence.
    pub needs_evidence: bool,
    pub read_scope: Vec<String>,
    pub write_scope: Vec<String>,
    pub instructions: &'static str,
}
