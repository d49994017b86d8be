//! A sweep as one todo: launch, poll, ingest, compare, retire, replan, holdout and promotion.
//!
//! Jobs start in waves, and a wave only when the last has ended, because each turn that starts any
//! spends a quota slot.

mod batches;
mod code;
mod collect;
mod launch;
pub(crate) mod observe;
mod progress;
mod promotion;
pub(crate) mod rerun;
mod settings;
mod setup;
mod tracker;

use loopx_sdk::prelude::*;
use loopx_sdk::provider::JobState;
use progress::{LOST, NO_RESULT, Progress, RELAUNCH_GATE, Stage};
pub use settings::Sweep;
use setup::Setup;

use crate::actions::{INGEST, LAUNCH};
use crate::board::Board;
use crate::run::Run;
use crate::stored;
use crate::study::Study;
use crate::words::{count, some_of};

const RETRY: Resume = Resume::AfterSeconds(30);
const NO_BOARD: &str = "A sweep needs a `board` to be judged by. Add one to the pack's entry.";

/// The registry's sweep and board as they apply to the sweep's experiment.
struct Design {
    sweep: Sweep,
    board: Board,
    study: Study,
}

impl Design {
    fn load(sweep: &Sweep, board: Option<&Board>, cx: &Context) -> Result<Self> {
        let board = board.ok_or_else(|| invalid(NO_BOARD.into()))?;
        let study = stored::study(cx, &sweep.experiment_id)?;
        let board = study.with_own_baseline(board);
        let sweep = sweep.expanded(board.baseline()).map_err(invalid)?;
        Ok(Self {
            sweep,
            board,
            study,
        })
    }

    fn for_command(sweep: Option<&Sweep>, board: Option<&Board>, cx: &Context) -> Result<Self> {
        let hint = "Add a `sweep` to the pack's entry. `observe --run-id` asks a tracker instead.";
        let missing = || Failure::new("no_sweep", "this goal has no sweep", hint);
        Self::load(sweep.ok_or_else(missing)?, board, cx)
    }

    fn progress<'a>(&'a self, cx: &'a Context) -> Result<Progress<'a>> {
        let setup = Setup::verify(&self.sweep, &self.board, cx).map_err(invalid)?;
        Progress::load(setup, self.study.clone(), cx)
    }
}

fn invalid(why: String) -> Failure {
    Failure::new("invalid_sweep", why, "Mend the registry.")
}

/// A todo with a key is one of the pack's own drafts, and is for the caller's executor.
fn of_todo<'a>(sweep: Option<&'a Sweep>, cx: &Context) -> Result<Option<&'a Sweep>> {
    Ok(if cx.todo()?.key.is_none() {
        sweep
    } else {
        None
    })
}

/// Only the pack's own step can say how far a sweep is.
pub fn validate(sweep: Option<&Sweep>, submission: &Submission, cx: &Context) -> Result<TurnReply> {
    if of_todo(sweep, cx)?.is_none() || !submission.candidate.result_kind.is_validated() {
        return Ok(TurnReply::pass());
    }
    Ok(Candidate::invalid(
        "This todo is a sweep, which only the pack can run. Use `loopx turn run`.",
    )
    .into())
}

pub fn step(sweep: Option<&Sweep>, board: Option<&Board>, cx: &Context) -> Result<TurnReply> {
    let Some(sweep) = of_todo(sweep, cx)? else {
        return Ok(TurnReply::pass());
    };
    if let Err(why) = setup::check_authority(sweep, cx) {
        return Ok(mend(why));
    }
    let refuse = |failure: &Failure| Ok(mend(format!("{failure} {}", failure.hint)));
    let design = match Design::load(sweep, board, cx) {
        Ok(design) => design,
        Err(failure) => return refuse(&failure),
    };
    let mut progress = match design.progress(cx) {
        Ok(progress) => progress,
        Err(failure) => return refuse(&failure),
    };
    let reads = progress.collect();
    if !reads.is_empty() {
        return Ok(TurnReply::pass().with_all(reads));
    }
    progress.code = match code::current(sweep, cx) {
        Ok(code) => code,
        Err(failure) => return refuse(&failure),
    };
    // An edit of the board has voided the grants, so the owner is asked again under the new one.
    if progress.study.record.board.is_some() {
        progress.study.record.adopt(&design.board, &cx.now);
    }
    progress.rerun_after_review();
    progress.plan_first_batch()?;
    let mut records = Vec::new();
    let mut reply = progress.advance(&mut records)?;
    progress.save(false, &mut records)?;
    records.extend(stored::save_record(cx, &progress.study, INGEST)?);
    records.append(&mut reply.proposals);
    Ok(reply.with_all(records))
}

impl Progress<'_> {
    fn advance(&mut self, records: &mut Vec<Proposal>) -> Result<TurnReply> {
        let mut stages = self.stages();
        if let Some(reply) = self.finish_wave(&stages)? {
            return Ok(reply);
        }
        if let Some(reply) = self.closed_by_owner() {
            return Ok(reply);
        }
        if let Some(reply) = self.check_code(&stages)? {
            return Ok(reply);
        }
        if !stages.contains(&Stage::Due) {
            let standings = self.compare(records)?;
            if !self.plan_next_batch(&standings)? {
                return self.conclude(&standings, &stages);
            }
            stages = self.stages();
            if let Some(reply) = self.check_code(&stages)? {
                return Ok(reply);
            }
        }
        if self.uses_left() == 0 {
            return self.ask_to_launch(&stages);
        }
        if self.has_written() {
            let why = self
                .cx
                .observations
                .iter()
                .find_map(|seen| seen.receipt.as_ref()?.error.as_deref());
            let why = why
                .unwrap_or("the last wave has ended")
                .trim_end_matches('.');
            return Ok(Candidate::wait(
                format!("No job runs: {why}. The next wave starts shortly."),
                RETRY,
            )
            .into());
        }
        self.save(true, records)?;
        self.add_hypotheses(records)?;
        Ok(TurnReply::pass().with_all(self.starts(&stages)))
    }

    /// What must happen before another job can start, if anything.
    fn finish_wave(&mut self, stages: &[Stage]) -> Result<Option<TurnReply>> {
        let stops = self.stops(stages);
        if !stops.is_empty() {
            return Ok(Some(TurnReply::pass().with_all(stops)));
        }
        let id = self.study.experiment_id.clone();
        let describe = |stage, name: &dyn Fn(&Run) -> Option<String>| -> Vec<String> {
            self.runs_at(stage, stages)
                .into_iter()
                .filter_map(name)
                .collect()
        };
        let running = describe(Stage::Running, &|run| {
            self.last_attempt(run)?.job_id.clone()
        });
        let doubtful = describe(Stage::InDoubt, &|run| {
            Some(self.last_attempt(run)?.effect_ref.clone())
        });
        let lost = describe(Stage::Lost, &|run| Some(self.trouble(run)));
        let unreadable = self
            .cx
            .observations
            .iter()
            .find_map(|seen| seen.error.as_ref());
        let reply = if !running.is_empty() {
            let (done, jobs) = (
                self.runs_at(Stage::Done, stages).len(),
                count(running.len(), "job"),
            );
            let summary = format!(
                "Sweep {id}: {done} of {} planned runs are in; waiting for {jobs}.{}",
                stages.len(),
                self.failures_so_far(stages)
            );
            Candidate::wait(summary, Resume::Jobs(running)).into()
        } else if !doubtful.is_empty() {
            in_doubt(&doubtful)
        } else if let Some(why) = unreadable.filter(|_| stages.contains(&Stage::Unread)) {
            let next = "Mend the provider and run another turn. No job is run again for this.";
            Candidate::failed(format!("A finished job's files could not be read: {why}"))
                .next_action(next)
                .into()
        } else if stages.contains(&Stage::Starting) || stages.contains(&Stage::Unread) {
            Candidate::wait(format!("Sweep {id} waits for news of its jobs."), RETRY).into()
        } else if let Some(why) = self.board_misfit(stages) {
            mend(format!(
                "Sweep {id} cannot be judged: {why}. Mend the board, and the files are read again. \
                 If the jobs are at fault, mend them and give the sweep a new `experiment_id`."
            ))
        } else if let Some(run) = self.broken_run(self.setup.board.baseline(), stages) {
            let trouble = self.trouble(run);
            let way_on = self.stop_for_failures(stages);
            mend(format!(
                "Sweep {id} has no baseline to compare with: {trouble}.{way_on}"
            ))
        } else if !lost.is_empty() {
            self.ask_to_relaunch(&lost, stages)?
        } else {
            return Ok(None);
        };
        Ok(Some(reply))
    }

    /// The runs whose last job to end has failed, as a sentence to append.
    fn failures_so_far(&self, stages: &[Stage]) -> String {
        match self.failures(stages) {
            failures if failures.is_empty() => String::new(),
            failures => format!(" Failed: {}.", some_of(&failures, 2)),
        }
    }

    /// A metric of the board that the jobs do not write, which no further job would mend.
    fn board_misfit(&self, stages: &[Stage]) -> Option<String> {
        let (board, done) = (self.setup.board, self.runs_at(Stage::Done, stages));
        if done.is_empty() {
            let lacks_metric = |run: &&Run| match run.warnings.as_slice() {
                [first, reason] => {
                    first == NO_RESULT
                        && (reason == "unknown_metric" || reason.starts_with("ambiguous"))
                }
                _ => false,
            };
            let (mut first, mut jobs) = (None, 0);
            for run in self.study.runs.iter().filter(lacks_metric) {
                first = first.or(Some(run));
                jobs += self
                    .attempts(run)
                    .iter()
                    .filter(|it| it.job_state == Some(JobState::Succeeded))
                    .count();
            }
            // One job may have been unlucky.
            let run = first.filter(|_| jobs > 1)?;
            return Some(format!(
                "no job has given {}, as in {}",
                board.primary_metric,
                self.trouble(run)
            ));
        }
        done.iter()
            .filter(|run| run.arm == board.baseline())
            .find_map(|run| {
                let rule = board
                    .guardrails
                    .iter()
                    .find(|rule| run.reading(&rule.metric).is_none())?;
                Some(format!(
                    "{} lacks the guardrail {}",
                    run.label(),
                    rule.metric
                ))
            })
    }

    /// A job in an unknown state may still run, and a stopped one was stopped for a reason.
    fn ask_to_relaunch(&mut self, lost: &[String], stages: &[Stage]) -> Result<TurnReply> {
        for position in (0..stages.len()).filter(|position| stages[*position] == Stage::Lost) {
            let job_id = self
                .last_attempt(&self.study.runs[position])
                .and_then(|it| it.job_id.clone());
            let run = &mut self.study.runs[position];
            (run.lineage.task_id, run.warnings) = (job_id, vec![LOST.into()]);
        }
        let runs = count(lost.len(), "run");
        let question = format!(
            "Launch {runs} again? No result came of {}. Check that no such job still runs.",
            some_of(lost, 3)
        );
        let gate = LAUNCH.open_gate(self.gate(RELAUNCH_GATE, question)?);
        Ok(
            Candidate::wait_for_gate(format!("The owner decides whether to launch {runs} again."))
                .with(gate),
        )
    }
}

fn mend(why: String) -> TurnReply {
    Candidate::repair(why).into()
}

fn in_doubt(effect_refs: &[String]) -> TurnReply {
    let question = format!(
        "The provider cannot say whether it started {}, so nothing more is started. \
         Look there, settle each with `loopx job resolve`, and then approve this gate.",
        some_of(effect_refs, 8)
    );
    Candidate::ask_owner(question).into()
}
