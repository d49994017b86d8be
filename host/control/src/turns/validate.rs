//! The phase `validation`: an executor's claim becomes the host's verdict.

use std::path::Path;

use loopx_kernel::pack::context::Submission;
use loopx_kernel::result_event::ValidationStatus;
use loopx_kernel::todo::Todo;
use loopx_kernel::turn::{Candidate, Executor, ResultKind};
use loopx_kernel::{Code, Error, Result, safety};

use super::driver::Driver;
use super::execute::{candidate_in, failure_from};
use crate::Project;
use crate::packs::invocation::Question;

impl Project {
    /// Runs the todo's check. With none, the work must be `attested`. The inner error says why it failed.
    pub(crate) fn validate(
        &self,
        todo: &Todo,
        attested: bool,
        agent_id: &str,
        log: &Path,
    ) -> Result<Result<ValidationStatus, String>> {
        Ok(match todo.check() {
            Some(check) => self
                .fault_in(&self.runnable(check)?, agent_id, log)?
                .map_or(Ok(ValidationStatus::Validated), |fault| {
                    Err(format!("its validation {fault}"))
                }),
            None if attested => Ok(ValidationStatus::Attested),
            None => Err("it has no validation command, and no evidence was named".into()),
        })
    }
}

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
        if !self.work.strays.is_empty() {
            let summary = format!(
                "files changed outside `write_scope`: {}",
                self.work.strays.join(", ")
            );
            return Ok((
                Candidate::new(
                    ResultKind::RepairRequired,
                    safety::scrub(&summary, safety::MAX_PROSE),
                ),
                ValidationStatus::Failed,
            ));
        }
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
            return Ok((
                claim,
                if failed {
                    ValidationStatus::Failed
                } else {
                    ValidationStatus::NotValidated
                },
            ));
        }
        let log = self
            .project
            .local()
            .turn_file(&self.turn.turn_id, "validation.log");
        let checked = match self.project.validate(
            &todo,
            judged_by_pack || claim.evidence.is_some(),
            &self.turn.agent_id,
            &log,
        ) {
            Err(error) if error.code != Code::Interrupted && !error.code.is_store_failure() => {
                Err(format!("its validation did not start: {error}"))
            }
            other => other?,
        };
        let goal = self
            .project
            .registry()
            .ok()
            .and_then(|registry| registry.listed_goal(&todo.goal_id).cloned());
        let evidence = claim.evidence.as_deref().unwrap_or_default();
        let checked = checked.and_then(|status| {
            self.turn.evidence_files = self
                .project
                .check_evidence(&goal.unwrap_or_default(), evidence)?;
            Ok(status)
        });
        Ok(match checked {
            Ok(status) => (
                claim,
                if judged_by_pack {
                    ValidationStatus::Validated
                } else {
                    status
                },
            ),
            Err(why) => {
                self.work.pack_writes = false;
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
        (self.invocation, self.work.pack_writes, self.work.submission) =
            (Some(invocation), true, Some(submission));
        Ok(opinion)
    }
}
