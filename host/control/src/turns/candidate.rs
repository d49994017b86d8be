//! Turns what an executor printed or submitted into a candidate that can be stored.

use loopx_kernel::safety::scrub;
use loopx_kernel::turn::{Candidate, ResultScanner};
use loopx_kernel::{Error, Result};
use serde_json::Value;

use crate::Project;

impl Project {
    /// The error says why the value is no usable candidate.
    pub(super) fn candidate_from(&self, mut value: Value) -> Result<Candidate, String> {
        self.credentials().secrets.redact_value(&mut value);
        let mut candidate = Candidate::from_json(value)?;
        candidate.evidence = candidate
            .evidence
            .map(|evidence| self.relative_evidence(&evidence));
        candidate.sanitised()
    }
}

/// The candidate of `turn submit`, as it was given.
pub fn read_submission(json: &[u8]) -> Result<Candidate> {
    let value = ResultScanner::scan(Candidate::FIELD, json).map_err(|why| unusable(&why))?;
    let value = value.ok_or_else(|| unusable("it has no `result_kind`"))?;
    Candidate::from_json(value).map_err(|why| unusable(&why))
}

pub(super) fn unusable(why: &str) -> Error {
    let hint = "`loopx schema turn_candidate_v0` describes it. The turn is still open.";
    Error::invalid(
        format!("the candidate is not usable: {}", scrub(why, 300)),
        hint,
    )
}
