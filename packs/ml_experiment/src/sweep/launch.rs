//! Starting and stopping jobs, and the one grant that covers them.

use loopx_sdk::Object;
use loopx_sdk::prelude::*;
use loopx_sdk::provider::Bounds;
use loopx_sdk::records::GateStatus;

use super::progress::{Progress, Stage, has_run_its_course, stop_key};
use super::setup::{SEED, Setup};
use crate::actions::{LAUNCH, RESTART, STOP};
use crate::compact::sort;
use crate::run::{Run, Split};
use crate::words::{count, number, some_of};

const GATE: &str = "launch";

impl Progress<'_> {
    /// The writes that this todo's grants still allow.
    pub fn uses_left(&self) -> usize {
        let grants = self.gates.iter().filter_map(|gate| self.own_grant(gate));
        let launching = grants.filter(|grant| grant.operations.contains(&Operation::Launch));
        launching
            .map(|grant| grant.uses.saturating_sub(grant.used) as usize)
            .sum()
    }

    pub fn runs_at(&self, wanted: Stage, stages: &[Stage]) -> Vec<&Run> {
        self.study
            .runs
            .iter()
            .zip(stages)
            .filter(|(_, stage)| **stage == wanted)
            .map(|(run, _)| run)
            .collect()
    }

    /// The next wave. Low seeds go first, so that a broken arm shows before it has cost much.
    pub fn starts(&self, stages: &[Stage]) -> Vec<Proposal> {
        let mut due = self.runs_at(Stage::Due, stages);
        sort(&mut due, |a, b| a.seed.cmp(&b.seed));
        due.truncate(self.uses_left().min(self.setup.sweep.max_parallel as usize));
        due.into_iter().map(|run| self.start(run)).collect()
    }

    fn start(&self, run: &Run) -> Proposal {
        let attempts = self.attempts(run);
        let key = format!("{}attempt{}", run.key_prefix(), attempts.len() + 1);
        let last_job = attempts.iter().rfind(|attempt| attempt.job_id.is_some());
        match last_job
            // Without restarts, the grant covers only launches.
            .filter(|it| has_run_its_course(it) && self.setup.sweep.restarts > 0)
            .and_then(|it| it.job_id.as_ref())
        {
            Some(job_id) => RESTART.call(self.write(Operation::Restart, key).job(job_id)),
            None => {
                let mut call = self.write(Operation::Launch, key);
                call.params =
                    self.setup
                        .launch_params(&run.arm, run.split, run.seed.unwrap_or_default());
                LAUNCH.call(call)
            }
        }
    }

    /// One try for each job that can no longer matter. A job that cannot be stopped is waited for.
    pub fn stops(&self, stages: &[Stage]) -> Vec<Proposal> {
        let (given_up, mut stops) = (self.given_up(stages), Vec::new());
        for run in self.runs_at(Stage::Running, stages) {
            if let Some(attempt) = self
                .last_attempt(run)
                .filter(|it| self.stop_of(it).is_none())
                && let Some(job_id) = attempt
                    .job_id
                    .as_ref()
                    .filter(|_| given_up.contains(&run.arm))
            {
                stops.push(STOP.call(self.write(Operation::Stop, stop_key(attempt)).job(job_id)));
            }
        }
        stops.truncate(if self.cx.allows(STOP) && !self.has_written() {
            self.uses_left()
        } else {
            0
        });
        stops
    }

    pub fn write(&self, operation: Operation, key: String) -> ProviderCall {
        ProviderCall::new(&self.setup.provider.name, operation, key)
            .target(&self.study.experiment_id)
    }

    /// Asks for all that the rest of the sweep could need, with only its own parameter values.
    pub fn ask_to_launch(&self, stages: &[Stage]) -> Result<TurnReply> {
        let Setup {
            sweep,
            board,
            provider,
        } = self.setup;
        let id = &sweep.experiment_id;
        let jobs = sweep
            .most_jobs()
            .saturating_sub(self.runs_at(Stage::Done, stages).len());
        let mut operations = vec![Operation::Launch];
        operations.extend((sweep.restarts > 0).then_some(Operation::Restart));
        operations.extend(self.cx.allows(STOP).then_some(Operation::Stop));
        // Enough for a whole arm or wave to fail every time, and to be stopped.
        let spare = (sweep.restarts + u32::from(self.cx.allows(STOP)))
            * sweep.seeds.max(sweep.max_parallel);
        let grant = GrantRequest::new(&provider.name, operations, id).uses(jobs as u32 + spare);
        let last_seed = *sweep.seed_range(Split::Holdout).end();
        let grant =
            narrowed(grant, self.all_params()).param(SEED, Bounds::range(1.0, last_seed as f64));

        let candidates: Vec<String> = self.setup.candidates().cloned().collect();
        let guardrails: Vec<String> = board
            .guardrails
            .iter()
            .map(|rule| rule.metric.clone())
            .collect();
        let lapsed = self
            .latest_gate(GATE)
            .filter(|gate| gate.status == GateStatus::Approved);
        let lapsed = lapsed.and_then(|gate| gate.void.as_ref());
        let unwatched = match self.code {
            Some(_) => "",
            None => " It cannot notice edits of the training code, which `read_scope` lacks.",
        };
        let question = format!(
            "Run sweep {id}: {} against {}? The board: {} {}, by at least {}; guardrails: {}. \
             It starts with {}, {} at a time, and may need {jobs} with further seeds and the \
             holdout.{}{unwatched}",
            some_of(&candidates, 6),
            board.baseline(),
            board.direction.word(),
            board.primary_metric,
            number(board.min_effect),
            if guardrails.is_empty() {
                "none".into()
            } else {
                some_of(&guardrails, 4)
            },
            count(self.runs_at(Stage::Due, stages).len(), "job"),
            sweep.max_parallel,
            lapsed
                .map(|why| format!(" The last approval no longer holds: {why}."))
                .unwrap_or_default(),
        );
        let gate = self
            .gate(GATE, question)?
            .grant(grant.valid_seconds(sweep.approval_seconds()));
        Ok(
            Candidate::wait_for_gate(format!("Sweep {id} waits for the owner's approval."))
                .with(LAUNCH.open_gate(gate)),
        )
    }

    fn all_params(&self) -> Vec<Object> {
        let of_arm = |arm: &String| {
            [Split::Eval, Split::Holdout].map(|split| self.setup.launch_params(arm, split, 1))
        };
        self.setup.sweep.arms.keys().flat_map(of_arm).collect()
    }
}

/// Bounds each parameter to the values that it has in `calls`.
pub fn narrowed(mut grant: GrantRequest, calls: Vec<Object>) -> GrantRequest {
    for name in calls.first().into_iter().flat_map(Object::keys) {
        let mut bounds = Bounds::default();
        for value in calls.iter().filter_map(|params| params.get(name)) {
            if !bounds.values.contains(value) {
                bounds.values.push(value.clone());
            }
        }
        grant = grant.param(name, bounds);
    }
    grant
}
