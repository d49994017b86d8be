//! The bodies that a pack's exports return.
//!
//! A reply that proposes a provider call is not the last: once the calls are made, the same export
//! runs again with their observations. Only the last reply's body counts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::view::Card;
use crate::Object;
use crate::turn::Candidate;

/// From `command`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CommandBody {
    /// The fields of the JSON reply.
    pub output: Object,
    /// Drawn for people in place of `output`.
    pub card: Option<Card>,
}

/// From `step` and `validate`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TurnBody {
    /// The turn's result. With none, `step` leaves the work to the caller's executor, and
    /// `validate` has no opinion: the submitted candidate and the todo's validation decide.
    pub candidate: Option<Candidate>,
}

/// From `detect`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Signals {
    pub confidence: Confidence,
    pub reason_codes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    Low,
    Medium,
    High,
}
