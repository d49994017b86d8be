//! Where each run of a sweep stands, derived on every call from rows, receipts and gates.
//!
//! A run's row is its place in the plan, and the host's receipts say what was started for it. Keys
//! name the experiment and not the todo, so a second todo finds the first one's jobs.

use loopx_sdk::prelude::*;
use loopx_sdk::provider::{JobState, Receipt, ReceiptState};
use loopx_sdk::records::{Gate, GateStatus, Grant};

use super::setup::Setup;
use crate::run::{Run, Split, Status};
use crate::study::Study;
use crate::{hypothesis, ingest};

/// A run's first warning when its job's files were read and refused. The reason follows it.
pub const NO_RESULT: &str = "no_result";
/// A run's first warning when its job has failed. The exit code follows it, if it is known.
pub const JOB_FAILED: &str = "job_failed";
/// A run's first warning once the owner has been asked whether to replace its job.
pub const LOST: &str = "job_lost";
pub const RELAUNCH_GATE: &str = "relaunch";

pub struct Progress<'a> {
    pub setup: Setup<'a>,
    pub cx: &'a Context,
    /// With all that this call has read and planned.
    pub study: Study,
    pub receipts: Vec<Receipt>,
    pub gates: Vec<Gate>,
    /// In a turn: a hash of the training code as it is now.
    pub code: Option<u32>,
    stored: Study,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// It waits to be started, for the first time or again.
    Due,
    /// The host has not finished starting it.
    Starting,
    /// The provider cannot say whether it was started.
    InDoubt,
    Running,
    /// Its job ended well, and its metrics are still to be read.
    Unread,
    /// Someone else stopped its job, or the provider no longer knows the job.
    Lost,
    /// It has failed more often than `restarts` allows.
    Failed,
    /// Its arm can no longer win.
    Abandoned,
    Done,
}

impl<'a> Progress<'a> {
    pub fn load(setup: Setup<'a>, stored: Study, cx: &'a Context) -> Result<Self> {
        let id = &setup.sweep.experiment_id;
        let prefix = format!("{id}/");
        let (receipts, gates) = (
            cx.receipts().key_prefix(&prefix).all()?,
            cx.gates().key_prefix(&prefix).all()?,
        );
        let progress = Self {
            setup,
            cx,
            study: stored.clone(),
            receipts,
            gates,
            code: None,
            stored,
        };
        match progress
            .study
            .runs
            .iter()
            .find(|run| !progress.is_planned(run))
        {
            Some(run) => Err(Failure::new(
                "sweep_changed",
                format!(
                    "Experiment `{id}` has the run `{}`, which does not fit the sweep \
                     as it is now.",
                    run.label()
                ),
                "Undo the edit, or give the sweep a new `experiment_id`.",
            )),
            None => Ok(progress),
        }
    }

    /// Runs with other parameters, seeds or providers must not be judged as one arm.
    fn is_planned(&self, run: &Run) -> bool {
        let Setup {
            sweep, provider, ..
        } = self.setup;
        let Some(seed) = run
            .seed
            .filter(|seed| sweep.seed_range(run.split).contains(seed))
        else {
            return false;
        };
        let params = self.setup.launch_params(&run.arm, run.split, seed);
        let fits = |it: &&Receipt| {
            it.provider == provider.name
                && (it.operation != Operation::Launch || it.params == params)
        };
        sweep.arms.contains_key(&run.arm)
            && run.params == sweep.run_params(&run.arm)
            && self.attempts(run).iter().all(fits)
    }

    /// Oldest first. A cancelled write never happened, and its key is free again.
    pub fn writes(&self, prefix: &str, operations: &[Operation]) -> Vec<&Receipt> {
        let counts = |it: &&Receipt| {
            it.state != ReceiptState::Cancelled && operations.contains(&it.operation)
        };
        self.receipts
            .iter()
            .filter(|it| it.key.starts_with(prefix))
            .filter(counts)
            .collect()
    }

    pub fn attempts(&self, run: &Run) -> Vec<&Receipt> {
        self.writes(&run.key_prefix(), &[Operation::Launch, Operation::Restart])
    }

    pub fn last_attempt(&self, run: &Run) -> Option<&Receipt> {
        self.attempts(run).pop()
    }

    /// The pack's own stop of the job that `attempt` started.
    pub fn stop_of(&self, attempt: &Receipt) -> Option<&Receipt> {
        self.writes(&stop_key(attempt), &[Operation::Stop]).pop()
    }

    /// The newest gate of a kind, whichever todo it was opened for.
    pub fn latest_gate(&self, kind: &str) -> Option<&Gate> {
        let prefix = self.gate_key(kind, "");
        self.gates
            .iter()
            .rfind(|gate| gate.key.starts_with(&prefix))
    }

    /// The newest gate of a kind that this todo opened.
    pub fn own_gate(&self, kind: &str) -> Option<&Gate> {
        let key = self.gate_key(kind, &self.cx.todo.as_ref()?.todo_id);
        self.gates.iter().rfind(|gate| gate.key == key)
    }

    fn gate_key(&self, kind: &str, todo_id: &str) -> String {
        format!("{}/{kind}/{todo_id}", self.study.experiment_id)
    }

    /// A grant covers only the writes of the todo that asked for it.
    pub fn own_grant<'g>(&self, gate: &'g Gate) -> Option<&'g Grant> {
        gate.usable_grant()
            .filter(|_| gate.todo_id.as_ref() == self.cx.todo.as_ref().map(|todo| &todo.todo_id))
    }

    pub fn gate(&self, kind: &str, question: String) -> Result<GateRequest> {
        let todo_id = &self.cx.todo()?.todo_id;
        Ok(GateRequest::new(self.gate_key(kind, todo_id), question).blocking(todo_id))
    }

    /// Whether this turn has had its one round of writes. A refusal is not retried at once.
    pub fn has_written(&self) -> bool {
        self.cx
            .observations
            .iter()
            .any(|seen| seen.receipt.is_some())
    }

    /// The stage of each of the study's runs, in their order. Their statuses are brought into line.
    pub fn stages(&mut self) -> Vec<Stage> {
        let mut stages: Vec<Stage> = self.study.runs.iter().map(|run| self.stage(run)).collect();
        let given_up = self.given_up(&stages);
        for (run, stage) in self.study.runs.iter_mut().zip(&mut stages) {
            if matches!(stage, Stage::Due | Stage::Lost) && given_up.contains(&run.arm) {
                *stage = Stage::Abandoned;
            }
            run.status = match stage {
                Stage::Done => run.status,
                Stage::Failed | Stage::Abandoned => Status::Failed,
                _ => Status::Unfinished,
            };
        }
        stages
    }

    /// The candidates that are retired, or that a run bars from ever winning.
    pub fn given_up(&self, stages: &[Stage]) -> Vec<String> {
        let is_out = |arm: &&String| self.is_retired(arm) || self.broken_run(arm, stages).is_some();
        self.setup.candidates().filter(is_out).cloned().collect()
    }

    pub fn is_retired(&self, arm: &str) -> bool {
        self.study
            .hypothesis_of(arm)
            .is_some_and(|it| it.status == hypothesis::Status::Retired)
    }

    /// A run of the arm that has failed for good, or diverged.
    pub fn broken_run(&self, arm: &str, stages: &[Stage]) -> Option<&Run> {
        let diverged = |run: &Run| {
            let metric = &self.setup.board.primary_metric;
            run.value(metric).is_none() || run.has_diverged(metric)
        };
        let is_broken =
            |run, stage| stage == Stage::Failed || (stage == Stage::Done && diverged(run));
        self.study
            .runs
            .iter()
            .zip(stages)
            .find(|(run, stage)| run.arm == arm && is_broken(run, **stage))
            .map(|it| it.0)
    }

    pub fn stage(&self, run: &Run) -> Stage {
        let attempts = self.attempts(run);
        let Some(last) = attempts.last() else {
            return if run.has_ended_well() {
                Stage::Done
            } else {
                Stage::Due
            };
        };
        let failures = attempts
            .iter()
            .filter(|it| it.state == ReceiptState::Failed || has_run_its_course(it))
            .count();
        let reruns = self.study.record.reruns.get(&run.key_prefix());
        let allowed = self
            .setup
            .sweep
            .restarts
            .saturating_add(reruns.copied().unwrap_or(0));
        let failed = if failures > allowed as usize {
            Stage::Failed
        } else {
            Stage::Due
        };
        let is_about_it = run.lineage.task_id == last.job_id;
        let is_read = is_about_it && run.fits(self.setup.board);
        let warning = run.warnings.first().map(String::as_str);
        let may_relaunch = || {
            self.latest_gate(RELAUNCH_GATE)
                .is_some_and(|gate| gate.status == GateStatus::Approved)
        };
        match (last.state, last.job_state) {
            (ReceiptState::Pending | ReceiptState::Dispatching, _) => Stage::Starting,
            (ReceiptState::Failed, _) | (_, Some(JobState::Failed)) => failed,
            (state, _) if state != ReceiptState::Done => Stage::InDoubt,
            _ if is_read && run.has_ended_well() && run.covers_guardrails(self.setup.board) => {
                Stage::Done
            }
            (_, Some(JobState::Queued | JobState::Running)) => Stage::Running,
            (_, Some(JobState::Succeeded)) if is_read && warning == Some(NO_RESULT) => failed,
            (_, Some(JobState::Succeeded)) => Stage::Unread,
            (_, Some(JobState::Stopped)) if self.stop_of(last).is_some() => Stage::Due,
            _ if is_about_it && warning == Some(LOST) && may_relaunch() => Stage::Due,
            _ => Stage::Lost,
        }
    }

    /// Why a run has no result, and where to look: `wide seed 3 (its job failed, fx-…; log: …)`.
    pub fn trouble(&self, run: &Run) -> String {
        let attempts = self.attempts(run);
        let has_ended = |it: &&&Receipt| {
            it.error.is_some() || it.job_state.is_some_and(|state| !state.is_active())
        };
        let Some(last) = attempts.iter().rfind(has_ended).or(attempts.last()) else {
            return run.label();
        };
        let why: String = match (&last.error, last.job_state, run.warnings.as_slice()) {
            (Some(error), ..) => error.trim_end_matches('.').into(),
            _ if run.has_ended_well() => "it diverged".into(),
            (_, Some(JobState::Failed), _) if let Some(cause) = &last.job_cause => {
                format!("its job failed: {cause}")
            }
            (_, Some(JobState::Succeeded), [first, reason]) if first == NO_RESULT => reason.clone(),
            (_, Some(JobState::Succeeded), _) => "its files are unread".into(),
            (_, Some(JobState::Failed), [first, exit]) if first == JOB_FAILED => {
                format!("its job failed with {}", exit.replace('_', " "))
            }
            (_, Some(JobState::Failed), _) => "its job failed".into(),
            (_, Some(JobState::Stopped), _) => "its job was stopped".into(),
            _ => "its job's state is unknown".into(),
        };
        let provider = self.setup.provider;
        let log = match (&last.job_id, provider.kind.as_str()) {
            (Some(job_id), "process" | "ray" | "slurm") => {
                format!("`loopx job log --job-id {job_id}`")
            }
            _ => format!(".loopx/local/providers/{}.log", provider.name),
        };
        let (label, effect_ref) = (run.label(), &last.effect_ref);
        format!("{label} ({why}, {effect_ref}; log: {log})")
    }

    /// The trouble of each run that has failed and has no result yet, tried again or not.
    pub fn failures(&self, stages: &[Stage]) -> Vec<String> {
        let has_failed = |run: &Run| {
            let first = run.warnings.first();
            first.is_some_and(|it| it == JOB_FAILED || it == NO_RESULT)
        };
        (self.study.runs.iter().zip(stages))
            .filter(|(run, stage)| **stage == Stage::Failed || has_failed(run))
            .map(|(run, _)| self.trouble(run))
            .collect()
    }

    /// Adds the runs that an arm lacks among a split's first `seeds`.
    pub fn plan(&mut self, arm: &str, split: Split, seeds: usize) {
        for seed in self.setup.sweep.seed_range(split).take(seeds) {
            let mut run = Run::new(&self.study.experiment_id, arm, split, Some(seed));
            if !self.study.runs.iter().any(|old| old.is_same_slot(&run)) {
                (run.status, run.params) = (Status::Unfinished, self.setup.sweep.run_params(arm));
                self.study.runs.push(run);
            }
        }
    }

    /// Proposes the rows that changed. Newly planned ones go in only with a launch, so that a sweep
    /// that waits for approval can still be edited.
    pub fn save(&mut self, with_planned: bool, proposals: &mut Vec<Proposal>) -> Result<()> {
        let known = if with_planned {
            usize::MAX
        } else {
            self.stored.runs.len()
        };
        for run in self.study.runs.iter().take(known) {
            ingest::record(self.cx, &mut self.stored, run.clone(), proposals)?;
        }
        Ok(())
    }
}

pub fn stop_key(attempt: &Receipt) -> String {
    format!("{}/stop", attempt.key)
}

/// Whether its job is known to have ended by itself.
pub fn has_run_its_course(attempt: &Receipt) -> bool {
    matches!(
        attempt.job_state,
        Some(JobState::Succeeded | JobState::Failed)
    )
}
