//! The journal's entries: what happened, in order, and who did it.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::{GoalId, Time};

/// One thing that happened.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct JournalEntry {
    /// Its position in the journal, which the store assigns.
    pub seq: i64,
    /// When it happened.
    pub recorded_at: Time,
    /// Absent if it concerns the whole project.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal_id: Option<GoalId>,
    /// An agent's id, `operator`, `owner`, or `file` for an edit of the registry by hand.
    pub actor: String,
    /// What it is about, such as `todo` or `gate`.
    pub kind: String,
    /// One line for people.
    pub summary: String,
    /// Data that depends on the kind.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub detail: Value,
}
