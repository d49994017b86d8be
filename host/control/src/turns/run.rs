//! Runs one turn.

use loopx_api::TurnReport;
use loopx_kernel::{Error, Result};

use super::admission::{Admission, TurnRequest};
use super::driver::TurnEngine;

/// Admits a turn and takes it through its phases.
pub struct TurnRunner<'a> {
    pub(crate) engine: &'a TurnEngine<'a>,
    pub(crate) admission: &'a Admission<'a>,
}

impl TurnRunner<'_> {
    /// The inner error is the refusal of a turn that did not begin.
    pub(crate) fn run(&self, request: &TurnRequest) -> Result<Result<TurnReport, Error>> {
        match self.admission.prepare(request) {
            Ok((turn, _lock)) => self.engine.driver(turn)?.drive().map(Ok),
            Err(refusal) => Ok(Err(refusal)),
        }
    }
}
