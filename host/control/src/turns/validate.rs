//! The phase `validation`: an executor's claim becomes the host's verdict.

use loopx_kernel::pack::context::Submission;
use loopx_kernel::result_event::ValidationStatus;
use loopx_kernel::turn::{Candidate, Executor, ResultKind};
use loopx_kernel::{Error, Result, safety};
use loopx_workspace::{FileView, Obstacle};

use super::driver::Driver;
use super::execute::{candidate_in, failure_from};
use super::progress::CHECK_LOG;
use crate::change_sets::not_applied;
use crate::commands::CheckPlace;
use crate::packs::invocation::Question;

impl Driver<'_> {
    pub fn validate(&mut self) -> Result<()> {
        let (verdict, status) = self.judge()?;
        self.phase(|_, _, turn| {
            (turn.candidate, turn.validation_status) = (Some(verdict), Some(status));
            Ok(())
        })
    }

    fn judge(&mut self) -> Result<(Candidate, ValidationStatus)> {
        let (mut claim, todo) = (self.turn.verdict(), self.todo()?);
        if !self.progress.out_of_scope_files.is_empty() {
            if self.are_faults_stale()? {
                self.progress.pack_writes = false;
                let conflict = Obstacle::Conflict(self.progress.out_of_scope_files.clone());
                return Ok((not_applied(&conflict), ValidationStatus::NotValidated));
            }
            let summary = format!(
                "files changed outside `write_scope`: {}",
                self.progress.out_of_scope_files.join(", ")
            );
            return Ok((
                Candidate::new(
                    ResultKind::RepairRequired,
                    safety::scrub(&summary, safety::MAX_PROSE),
                ),
                ValidationStatus::Failed,
            ));
        }
        let work = match self.has_unapplied_work() && claim.result_kind.is_validated() {
            false => None,
            true => match self.usable_work_of(&self.turn) {
                Ok(work) if work.conflicts.is_empty() => Some(work.seed),
                unusable => {
                    self.progress.pack_writes = false;
                    let obstacle = unusable
                        .map_or_else(Obstacle::Failed, |work| Obstacle::Conflict(work.conflicts));
                    return Ok((not_applied(&obstacle), ValidationStatus::NotValidated));
                }
            },
        };
        let mut judged_by_pack = matches!(self.turn.executor, Executor::Pack(_));
        if let Some(pack) = todo
            .pack
            .as_ref()
            .filter(|_| claim.result_kind.is_validated() && !judged_by_pack)
        {
            let opinion = self
                .ask_pack(pack)
                .or_else(|error| failure_from(error).map(Some))?;
            judged_by_pack = opinion.is_some();
            claim = opinion.unwrap_or(claim);
        }
        if !claim.result_kind.is_validated() {
            let failed = matches!(
                claim.result_kind,
                ResultKind::ValidationFailed | ResultKind::RepairRequired
            );
            let status = if failed {
                ValidationStatus::Failed
            } else {
                ValidationStatus::NotValidated
            };
            return Ok((claim, status));
        }
        let (log, goal) = (self.file(CHECK_LOG), self.goal());
        let build_output = self.engine.context.local().build_output(&self.turn.turn_id);
        let place = CheckPlace {
            goal: &goal,
            tree: &self.tree,
            turn: work.as_ref().map(|seed| (seed, build_output.as_path())),
        };
        let checked = match self.engine.commands.validate(
            &todo,
            judged_by_pack || claim.evidence.is_some(),
            &place,
            &self.turn.agent_id,
            &log,
        ) {
            Err(error) if !error.is_fatal() => {
                Err(format!("its validation did not start: {error}"))
            }
            other => other?,
        };
        let files = work.and_then(|seed| seed.work).map_or_else(
            || FileView::of(&self.tree),
            |work| FileView::with_changes(&work),
        );
        let evidence = claim.evidence.as_deref().unwrap_or_default();
        let checked = checked.and_then(|status| {
            self.turn.evidence_files = self
                .engine
                .evidence
                .check_evidence(&files, &goal, evidence)?;
            Ok(status)
        });
        Ok(match checked {
            Ok(_) if judged_by_pack => (claim, ValidationStatus::Validated),
            Ok(status) => (claim, status),
            Err(why) => {
                self.progress.pack_writes = false;
                let summary = safety::scrub(
                    &format!("{} is not done: {why}", todo.todo_id),
                    safety::MAX_PROSE,
                );
                (
                    Candidate::new(ResultKind::ValidationFailed, summary),
                    ValidationStatus::Failed,
                )
            }
        })
    }

    fn ask_pack(&mut self, pack: &str) -> Result<Option<Candidate>> {
        let receipt = self
            .turn
            .receipt
            .clone()
            .ok_or_else(|| Error::internal("a turn was validated before it ran"))?;
        let submission = serde_json::to_string(&Submission {
            candidate: self.turn.verdict(),
            receipt,
        })
        .map_err(Error::internal)?;
        let mut invocation = self.invoke(
            pack,
            Question::Validate {
                submission: submission.clone(),
            },
        )?;
        let opinion = candidate_in(invocation.settle()?, pack)?;
        self.invocation = Some(invocation);
        self.progress.pack_writes = true;
        self.progress.submission = Some(submission);
        Ok(opinion)
    }
}
