//! `turn_candidate_v0`: an executor's result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ResultKind, ResultScanner};
use crate::names::name_of;
use crate::todo::Resume;
use crate::{Object, Result, nesting, safety};

/// The largest candidate, as compact JSON.
pub const MAX_CANDIDATE_BYTES: usize = 64 << 10;

/// What an executor says of its work. It is a claim until the host has validated it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Candidate {
    pub result_kind: ResultKind,
    /// What happened. For `user_action_required`, the question for the owner.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub summary: String,
    /// Where to see the work: a project path or another public-safe reference.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_action: Option<String>,
    /// What a `wait` waits for. It may be left out while a gate blocks the todo.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resume: Option<Resume>,
    /// For a completion: the text of a todo to follow it, which inherits its validation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub successor_text: Option<String>,
    /// Fields for the pack that validates the work.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub data: Object,
}

impl Candidate {
    /// The field that marks a JSON object as an executor's result.
    pub const FIELD: &str = "result_kind";

    /// Parses a candidate without sanitising it.
    pub fn from_json(value: Value) -> Result<Self, String> {
        if value.to_string().len() > MAX_CANDIDATE_BYTES {
            return Err(format!(
                "it is larger than {} KiB",
                MAX_CANDIDATE_BYTES >> 10
            ));
        }
        serde_json::from_value(value).map_err(|cause| cause.to_string())
    }

    /// The sanitised result in a command's output: `None` if absent, an error if malformed.
    pub fn in_output(stdout: &[u8]) -> Result<Option<Self>, String> {
        let found = ResultScanner::scan(Self::FIELD, stdout)?;
        found
            .map(|value| Self::from_json(value)?.sanitised())
            .transpose()
    }

    /// A candidate with only a kind and a summary.
    pub fn new(result_kind: ResultKind, summary: impl Into<String>) -> Self {
        Self {
            result_kind,
            summary: summary.into(),
            evidence: None,
            next_action: None,
            resume: None,
            successor_text: None,
            data: Object::new(),
        }
    }

    /// Redacts private text. Refuses result kinds reserved for the host, and unusable `data`.
    pub fn sanitised(mut self) -> Result<Self, String> {
        if self.result_kind.is_host_only() {
            return Err(format!(
                "only the host reports `{}`",
                name_of(&self.result_kind)
            ));
        }
        if self.data.values().any(nesting::is_too_deep) {
            return Err(format!(
                "`data` nests deeper than {} levels",
                nesting::MAX_DEPTH
            ));
        }
        self.data.values_mut().for_each(redact_private);
        if let Some((pointer, shape)) = safety::find_in_object(&self.data) {
            return Err(format!("`data{pointer}` holds {shape}"));
        }
        self.summary = safety::scrub(&self.summary, safety::MAX_PROSE);
        let scrub = |text: String| safety::scrub(&text, safety::MAX_PROSE);
        self.evidence = self
            .evidence
            .map(|evidence| safety::reference(&evidence, safety::MAX_PROSE))
            .filter(|text| !text.is_empty());
        self.next_action = self.next_action.map(scrub);
        self.successor_text = self
            .successor_text
            .map(scrub)
            .filter(|text| !text.is_empty());
        Ok(self)
    }
}

/// Redacts private strings instead of refusing them, so the pack can give its own verdict.
fn redact_private(value: &mut Value) {
    match value {
        Value::String(text) if safety::find(text).is_some() => *text = safety::reference(text, 0),
        Value::Array(items) => items.iter_mut().for_each(redact_private),
        Value::Object(object) => object.values_mut().for_each(redact_private),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_that_no_executor_may_give_is_refused() {
        let huge = format!(
            r#"{{"result_kind": "wait", "summary": "{}"}}"#,
            "x".repeat(200_000)
        );
        for output in [
            &huge,
            r#"{"result_kind": "triumph"}"#,
            r#"{"result_kind": "writeback_failed"}"#,
            r#"{"result_kind": "wait", "validation_status": "validated"}"#,
        ] {
            assert!(
                Candidate::in_output(output.as_bytes()).is_err(),
                "{output:.80}"
            );
        }
    }
}
