//! Turns what an executor printed or submitted into a candidate that can be stored.

use loopx_kernel::safety::scrub;
use loopx_kernel::turn::Candidate;
use loopx_kernel::{Error, Result};
use serde_json::Value;

use super::ResultScanner;
use crate::Project;

pub const MAX_CANDIDATE_BYTES: usize = 64 << 10;
/// The field that marks a JSON object as an executor's result.
pub(super) const RESULT_FIELD: &str = "result_kind";

fn parse(value: Value) -> Result<Candidate, String> {
    if value.to_string().len() > MAX_CANDIDATE_BYTES {
        return Err(format!(
            "it is larger than {} KiB",
            MAX_CANDIDATE_BYTES >> 10
        ));
    }
    serde_json::from_value(value).map_err(|cause| cause.to_string())
}

impl Project {
    /// The error says why the value is no usable candidate.
    pub(super) fn candidate_from(&self, mut value: Value) -> Result<Candidate, String> {
        self.credentials().secrets.redact_value(&mut value);
        let mut candidate = parse(value)?;
        candidate.evidence = candidate
            .evidence
            .map(|evidence| self.relative_evidence(&evidence));
        candidate.sanitised()
    }
}

/// None for a plain command's output; an error for garbage.
pub fn read_output(stdout: &[u8]) -> Result<Option<Candidate>, String> {
    ResultScanner::scan(RESULT_FIELD, stdout)?
        .map(|value| parse(value)?.sanitised())
        .transpose()
}

/// The candidate of `turn submit`, as it was given.
pub fn read_submission(json: &[u8]) -> Result<Candidate> {
    let value = ResultScanner::scan(RESULT_FIELD, json).map_err(|why| unusable(&why))?;
    parse(value.ok_or_else(|| unusable("it has no `result_kind`"))?).map_err(|why| unusable(&why))
}

pub(super) fn unusable(why: &str) -> Error {
    let hint = "`loopx schema turn_candidate_v0` describes it. The turn is still open.";
    Error::invalid(
        format!("the candidate is not usable: {}", scrub(why, 300)),
        hint,
    )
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
            assert!(read_output(output.as_bytes()).is_err(), "{output:.80}");
        }
    }
}
