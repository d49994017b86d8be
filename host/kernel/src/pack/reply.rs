//! The bodies that a pack's exports return.
//!
//! If a reply proposes provider calls, the host makes them and calls the same export again with the
//! results. Only the body of the last reply is used.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::view::Card;
use crate::Object;
use crate::turn::Candidate;

/// The reply of the `command` export.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CommandBody {
    /// The fields of the JSON reply.
    pub output: Object,
    /// Drawn for people in place of `output`.
    pub card: Option<Card>,
}

/// The reply of the `step` and `validate` exports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TurnBody {
    /// The turn's result. With none, `step` leaves the work to the caller's executor, and
    /// `validate` has no opinion: the submitted candidate and the todo's validation decide.
    pub candidate: Option<Candidate>,
}

/// The reply of the `detect` export: how well the pack fits a goal, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Signals {
    pub confidence: Confidence,
    pub reason_codes: Vec<String>,
}

/// How sure a pack is that it fits a goal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    Low,
    Medium,
    High,
}
