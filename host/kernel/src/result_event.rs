//! `result_event_v0`: how a piece of work ended, in no domain's terms.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::record::Record;
use crate::{Object, Time};

pub const RESULT_EVENT_SCHEMA: &str = "result_event_v0";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ResultEvent {
    /// Always `result_event_v0`.
    pub schema_version: String,
    pub event_id: String,
    pub goal_id: String,
    pub recorded_at: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub todo_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_id: Option<String>,
    /// The pack whose words these are.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TerminalState {
    Done,
    InProgress,
    Blocked,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Outcome {
    #[serde(rename = "outcome_progress")]
    Progress,
    #[serde(rename = "outcome_no_progress")]
    NoProgress,
    #[serde(rename = "outcome_inconclusive")]
    Inconclusive,
}

/// Derived by the host, never taken from an executor or a pack.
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

impl Record for ResultEvent {
    const KIND: &'static str = "result";

    fn id(&self) -> &str {
        &self.event_id
    }

    fn scope(&self) -> &str {
        &self.goal_id
    }

    fn is_live(&self) -> bool {
        false
    }
}
