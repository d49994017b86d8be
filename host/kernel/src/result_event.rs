//! `result_event_v0`: the domain-neutral record of how a piece of work ended.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::record::Record;
use crate::todo::Todo;
use crate::turn::{Candidate, ResultKind};
use crate::{EventId, GoalId, Object, Time, TodoId, TurnId};

/// The `schema_version` of a [`ResultEvent`].
pub const RESULT_EVENT_SCHEMA: &str = "result_event_v0";

/// The record of how a piece of work ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ResultEvent {
    /// Always `result_event_v0`.
    pub schema_version: String,
    pub event_id: EventId,
    pub goal_id: GoalId,
    pub recorded_at: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub todo_id: Option<TodoId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_id: Option<TurnId>,
    /// The pack that reported it, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pack: Option<String>,
    pub terminal_state: TerminalState,
    pub validation_status: ValidationStatus,
    pub outcome_classification: Outcome,
    pub summary: String,
    pub evidence_pointer: Option<String>,
    /// The project files that the evidence names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence_files: Vec<EvidenceFile>,
    pub next_action: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain_extension: Option<Object>,
}

/// A project file that was named as evidence, as it was when the work was judged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EvidenceFile {
    pub path: String,
    pub sha256: String,
}

/// The state in which a piece of work was left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TerminalState {
    Done,
    InProgress,
    Blocked,
    Failed,
}

/// Whether a piece of work advanced its goal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Outcome {
    #[serde(rename = "outcome_progress")]
    Progress,
    #[serde(rename = "outcome_no_progress")]
    NoProgress,
    #[serde(rename = "outcome_inconclusive")]
    Inconclusive,
}

/// How the work was checked. The host derives it; executors and packs cannot set it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ValidationStatus {
    /// The todo's validation command passed, or its pack judged the work inside a turn.
    Validated,
    /// Evidence was named, and no check judged the work.
    Attested,
    Failed,
    NotValidated,
}

impl ResultEvent {
    /// The event that the host records for a verdict on a todo.
    pub fn of_verdict(
        event_id: EventId,
        todo: &Todo,
        verdict: &Candidate,
        validation_status: ValidationStatus,
        now: Time,
    ) -> Self {
        let (terminal_state, outcome_classification) = match verdict.result_kind {
            ResultKind::ValidatedCompletion => (TerminalState::Done, Outcome::Progress),
            ResultKind::ValidatedProgress => (TerminalState::InProgress, Outcome::Progress),
            ResultKind::Wait => (TerminalState::InProgress, Outcome::Inconclusive),
            ResultKind::UserActionRequired | ResultKind::ReplanRequired => {
                (TerminalState::Blocked, Outcome::NoProgress)
            }
            _ => (TerminalState::Failed, Outcome::NoProgress),
        };
        Self {
            schema_version: RESULT_EVENT_SCHEMA.into(),
            event_id,
            goal_id: todo.goal_id.clone(),
            recorded_at: now,
            todo_id: Some(todo.todo_id.clone()),
            turn_id: None,
            pack: None,
            terminal_state,
            validation_status,
            outcome_classification,
            summary: verdict.summary.clone(),
            evidence_pointer: verdict.evidence.clone(),
            evidence_files: todo.evidence_files.clone(),
            next_action: verdict.next_action.clone(),
            domain_extension: None,
        }
    }
}

impl Record for ResultEvent {
    type Id = EventId;

    const KIND: &'static str = "result";

    fn id(&self) -> &EventId {
        &self.event_id
    }

    fn scope(&self) -> &str {
        &self.goal_id
    }

    fn is_live(&self) -> bool {
        false
    }
}
