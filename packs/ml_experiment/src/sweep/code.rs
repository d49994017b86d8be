//! Notices when the training code changes between a sweep's jobs.

use loopx_sdk::prelude::*;
use loopx_sdk::records::GateStatus;

use super::Sweep;
use super::progress::{Progress, Stage};
use crate::actions::LAUNCH;
use crate::compact::hash;
use crate::words::count;

/// What is watched unless `sweep.code` is given.
const USUAL_CODE: [&str; 3] = ["*.{py,sh}", "src/**/*.py", "scripts/**/*.{py,sh}"];

/// A hash of the watched files' names and contents. None where `read_scope` shows none.
pub fn current(sweep: &Sweep, cx: &Context) -> Result<Option<u32>> {
    let given: Vec<&str> = sweep.code.iter().map(String::as_str).collect();
    let mut listing = String::new();
    for glob in if given.is_empty() {
        &USUAL_CODE[..]
    } else {
        &given
    } {
        let paths = cx.find_files(glob)?;
        if paths.is_empty() && !given.is_empty() {
            return Err(Failure::invalid(
                format!("No file matches `{glob}` of `sweep.code`."),
                "Check the glob, and add it to the goal's `read_scope`.",
            ));
        }
        for path in paths {
            listing += &format!("{path} {}\n", cx.open_file(&path)?.digest()?);
        }
    }
    Ok((!listing.is_empty()).then(|| hash(listing.into_bytes())))
}

impl Progress<'_> {
    /// Asks the owner before results of other code join those that the sweep has.
    pub fn check_code(&mut self, stages: &[Stage]) -> Result<Option<TurnReply>> {
        let Some(now) = self.code.filter(|now| Some(*now) != self.study.record.code) else {
            return Ok(None);
        };
        let kind = format!("code{now:08x}");
        let asked = self.latest_gate(&kind).map(|gate| gate.status);
        // An edit after the last job has been read changes no result.
        let has_read_results = self.cx.observations.iter().any(|seen| seen.file.is_some());
        if !(stages.contains(&Stage::Due) || has_read_results || asked.is_some()) {
            return Ok(None);
        }
        let done = self.runs_at(Stage::Done, stages).len();
        if self.study.record.code.is_none() || done == 0 || asked == Some(GateStatus::Approved) {
            self.study.record.code = Some(now);
            return Ok(None);
        }
        let id = &self.study.experiment_id;
        let question = format!(
            "The training code changed during sweep {id}. Compare its {} with runs of the new \
             code? Approve only if the change cannot affect the metrics. Otherwise reject, and \
             undo the change or give the sweep a new `experiment_id`.",
            count(done, "finished run")
        );
        let gate = LAUNCH.open_gate(self.gate(&kind, question)?);
        let summary = format!("The training code changed during sweep {id}. The owner decides.");
        Ok(Some(Candidate::wait_for_gate(summary).with(gate)))
    }
}
