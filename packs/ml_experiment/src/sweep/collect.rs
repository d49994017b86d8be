//! From jobs to runs: poll, check the markers, fetch, check the lineage. It needs only `advisory`.

use loopx_sdk::prelude::*;
use loopx_sdk::provider::{JobReport, JobState};

use super::progress::{JOB_FAILED, NO_RESULT, Progress, Stage};
use crate::actions::{INGEST, OBSERVE};
use crate::board::Board;
use crate::ingest::{self, Recipe};
use crate::run::{Choice, Lineage, Run, Status};

const NO_METRICS: &str = "no_metrics_file";
const NO_MARKER: &str = "no_terminal_marker";

impl Progress<'_> {
    /// Reads what has been fetched into the study, and gives the reads that are still needed.
    pub fn collect(&mut self) -> Vec<Proposal> {
        let mut calls = Vec::new();
        for position in 0..self.study.runs.len() {
            if let Some(run) = self.collect_run(&self.study.runs[position], &mut calls) {
                self.study.runs[position] = run;
            }
        }
        calls
    }

    fn collect_run(&self, run: &Run, calls: &mut Vec<Proposal>) -> Option<Run> {
        let (sweep, attempt) = (self.setup.sweep, self.last_attempt(run)?);
        let is_new_failure =
            attempt.job_state == Some(JobState::Failed) && run.lineage.task_id != attempt.job_id;
        let is_awaited = matches!(
            self.stage(run),
            Stage::Running | Stage::Unread | Stage::Lost
        );
        // The provider's `artifacts` may have been mended since, and then nothing is trained again.
        let lacked_file = run.lineage.task_id == attempt.job_id
            && matches!(run.warnings.as_slice(), [_, it] if it == NO_METRICS || it == NO_MARKER);
        if self.has_written() || !(is_awaited || is_new_failure || lacked_file) {
            return None;
        }
        let job_id = attempt.job_id.as_ref()?;
        let call =
            |operation, key| ProviderCall::new(&attempt.provider, operation, key).job(job_id);
        let (poll, fetch) = (
            format!("{}/poll", attempt.key),
            format!("{}/fetch", attempt.key),
        );
        let Some(polled) = self.cx.observation(&poll) else {
            calls.push(OBSERVE.call(call(Operation::Poll, poll)));
            return None;
        };
        let report = polled.job.as_ref()?;
        if is_new_failure {
            let mut failed = run.clone();
            failed.lineage.task_id = Some(job_id.clone());
            failed.warnings = vec![JOB_FAILED.into()];
            let exit = report.exit_code.map(|code| format!("exit_code_{code}"));
            failed.warnings.extend(exit);
            return Some(failed);
        }
        let marked = sweep
            .terminal_marker
            .as_ref()
            .map(|marker| report.artifacts.contains(marker));
        // A scheduler may forget a job. Its terminal marker still shows that it ended well.
        let is_known = attempt.job_state == Some(JobState::Succeeded) && !report.state.is_active();
        let is_vouched_for = report.state == JobState::Unknown && marked == Some(true);
        if !(is_known || is_vouched_for) || !self.cx.allows(INGEST) {
            return None;
        }
        let lineage = Lineage {
            task_id: Some(job_id.clone()),
            ..Lineage::default()
        };
        let chosen_by = Some(Choice::of(self.setup.board));
        let mut fresh = Run::new(&run.experiment_id, &run.arm, run.split, run.seed);
        (fresh.params, fresh.lineage, fresh.chosen_by) = (run.params.clone(), lineage, chosen_by);
        let reason = match (
            missing_file(report, &sweep.metrics, marked),
            self.cx.observation(&fetch),
        ) {
            (Some(reason), _) => reason.into(),
            (None, None) => {
                calls.push(INGEST.call(call(Operation::Fetch, fetch).artifact(&sweep.metrics)));
                return None;
            }
            (None, Some(fetched)) => {
                let mut read = fresh.clone();
                match read_file(fetched.file.as_ref()?, Some(self.setup.board), &mut read) {
                    Ok(_) if read.has_ended_well() => {
                        // The job ran to its end, so its length is the one that was meant.
                        (read.status, read.extent.vouched) = (Status::Finished, true);
                        return Some(read);
                    }
                    Ok(_) => "metrics_unfinished".into(),
                    Err(failure) => {
                        loopx_sdk::log(format!("{job_id}: {failure}"));
                        failure.code
                    }
                }
            }
        };
        is_known.then(|| Run {
            status: Status::Failed,
            warnings: vec![NO_RESULT.into(), reason],
            ..fresh
        })
    }
}

fn missing_file(
    report: &JobReport,
    metrics: &String,
    marked: Option<bool>,
) -> Option<&'static str> {
    match (report.artifacts.contains(metrics), report.workspace_created) {
        (false, false) => Some("no_workspace"),
        (false, true) => Some(NO_METRICS),
        (true, _) => (marked == Some(false)).then_some(NO_MARKER),
    }
}

/// Fills `run` from a provider's file, unless the file says that it is of another seed.
pub fn read_file(file: &File, board: Option<&Board>, run: &mut Run) -> Result<Vec<String>> {
    let (notes, stated) = ingest::read_run(
        file,
        Recipe {
            board,
            ..Recipe::default()
        },
        run,
    )?;
    match stated.filter(|stated| run.seed != Some(*stated)) {
        Some(stated) => Err(Failure::new(
            "wrong_seed",
            format!(
                "the metrics for `{}` say that they are of seed {stated}",
                run.label()
            ),
            "Check that the job used the seed that it was given.",
        )),
        None => Ok(notes),
    }
}
