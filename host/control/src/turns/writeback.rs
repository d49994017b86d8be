//! The phase `durable_writeback`: the verdict, the todo's move and the pack's proposals, in one
//! commit.

use loopx_kernel::private_text::{PrivateText, title_of};
use loopx_kernel::result_event::{ResultEvent, ValidationStatus};
use loopx_kernel::todo::{Move, Resume, Settlement, Todo};
use loopx_kernel::turn::{Candidate, Executor, ResultKind, Turn};
use loopx_kernel::{Code, Result};
use loopx_store::{Applied, Tx};

use super::driver::{Driver, save_phase};
use super::execute::{candidate_in, failure_from, next_turn_goes_on, unusable_result};
use crate::change_sets::not_applied;
use crate::packs::invocation::Question;
use crate::todos::records::{ask_owner, check_resume, current, insert_todo};

impl Driver<'_> {
    pub fn write_back(&mut self) -> Result<()> {
        if let Err(obstacle) = self.stage_changes()? {
            self.turn.candidate = Some(not_applied(&obstacle));
            (self.turn.validation_status, self.progress.pack_writes) =
                (Some(ValidationStatus::NotValidated), false);
        }
        if let Some(pack) = self.todo()?.pack.filter(|_| self.progress.pack_writes) {
            match self.write_back_with(&pack) {
                Ok(()) => return Ok(()),
                // The work is kept until the owner decides.
                Err(error)
                    if error.code == Code::OwnerGateRequired
                        && error.details.contains_key("gate_id") =>
                {
                    return Err(error);
                }
                Err(error) => self.turn.candidate = Some(failure_from(error)?),
            }
            self.turn.validation_status = Some(ValidationStatus::NotValidated);
        }
        self.phase(|this, tx, turn| this.apply_verdict(tx, turn, &Applied::default()))
    }

    fn write_back_with(&mut self, pack: &str) -> Result<()> {
        let question = self
            .progress
            .submission
            .clone()
            .map_or(Question::Step, |submission| Question::Validate {
                submission,
            });
        let mut invocation = self
            .invocation
            .take()
            .map_or_else(|| self.invoke(pack, question), Ok)?;
        invocation.turn = Some((self.turn.clone(), self.todo()?));
        let (mut written, validated) = (None, self.turn.verdict());
        let committed = invocation.commit(&mut |tx, reply, applied| {
            self.engine
                .prerequisites
                .check_may_work(pack, &self.turn.goal_id)?;
            // A pack that was asked again may now claim success. Nothing has validated that, so the
            // todo runs again.
            let verdict = match candidate_in(reply, pack)? {
                Some(new)
                    if new.result_kind.is_validated() && !validated.result_kind.is_validated() =>
                {
                    Candidate {
                        result_kind: ResultKind::Wait,
                        resume: Some(Resume::AfterSeconds(0)),
                        ..new
                    }
                }
                new => new.unwrap_or_else(|| validated.clone()),
            };
            let mut turn = Turn {
                candidate: Some(verdict),
                ..self.turn.clone()
            };
            self.apply_verdict(tx, &mut turn, applied)?;
            save_phase(self.engine, tx, &mut turn, &self.progress)?;
            written = Some(turn);
            Ok(())
        });
        if invocation.needs_new_slot.get() {
            self.turn.candidate = Some(next_turn_goes_on());
            self.turn.validation_status = Some(ValidationStatus::NotValidated);
            return self.phase(|this, tx, turn| this.apply_verdict(tx, turn, &Applied::default()));
        }
        committed?;
        self.turn = written.unwrap_or_else(|| self.turn.clone());
        Ok(())
    }

    /// The executor's whole text, if the verdict still has its title.
    fn private_text(&self, title: String) -> PrivateText {
        let whole = self
            .progress
            .private_text
            .clone()
            .filter(|whole| title_of(whole) == title);
        let text = whole.unwrap_or_else(|| title.clone());
        PrivateText {
            id: loopx_kernel::digest::of_bytes(&text),
            title,
            text,
        }
    }

    /// Moves the turn's todo as its verdict says. `applied` is what its pack stored in this
    /// transaction.
    fn apply_verdict(&self, tx: &Tx<'_>, turn: &mut Turn, applied: &Applied) -> Result<()> {
        let board = match turn.verdict().resume {
            // Only the whole board shows a cycle.
            Some(Resume::Todo(_)) => tx.board(&turn.goal_id, self.engine.context.now())?,
            _ => tx.front(
                &turn.goal_id,
                self.engine.context.now(),
                Some(&turn.todo_id),
            )?,
        };
        let todo = current(tx, &board, &turn.todo_id)?;
        let mut verdict = board
            .final_verdict(&todo, turn, &applied.gate_ids)
            .map_err(|gate| gate.refusal(&todo.todo_id))?;
        let step = match board.settlement(&todo, turn, &verdict) {
            Settlement::Nothing => None,
            Settlement::Review => Some(Ok(Move::Review)),
            Settlement::Defer(None) => Some(Err("`wait` needs a `resume` condition".into())),
            Settlement::Defer(Some(resume)) => {
                let checked =
                    check_resume(tx, &todo.goal_id, &resume).map_err(|error| error.message);
                Some(checked.map(|()| Move::Defer(resume)))
            }
            Settlement::Complete { successor } => {
                let insert = |next: Box<Todo>| {
                    let text = self.private_text(next.text.clone());
                    crate::texts::save_text(tx, Some(&text))?;
                    insert_todo(
                        self.engine.context,
                        tx,
                        Todo {
                            text_digest: text.digest(),
                            ..*next
                        },
                    )
                };
                let next = successor.map(insert).transpose()?;
                Some(Ok(Move::Complete {
                    evidence: verdict.evidence.clone(),
                    successor: next.map(|next| next.todo_id),
                }))
            }
            Settlement::AskOwner(question) => {
                // A pack's question is shown as the pack's, whoever ran the turn.
                let asker = match &turn.executor {
                    Executor::Pack(pack) => format!("pack:{pack}"),
                    _ => turn.agent_id.to_string(),
                };
                let question = self.private_text(question);
                ask_owner(
                    self.engine.context,
                    tx,
                    &board,
                    Some(&todo.todo_id),
                    &question,
                    &asker,
                )
                .map(|_| None)?
            }
        };
        let apply = |step| {
            board
                .moved_by_turn(todo.clone(), step, turn, &verdict)
                .map_err(|error| error.message)
        };
        match step.map(|step| step.and_then(apply)) {
            Some(Ok(moved)) => tx.put(&moved)?,
            Some(Err(why)) => verdict = unusable_result(&why),
            None => {}
        }
        if applied.results.is_empty() {
            let status = turn
                .validation_status
                .unwrap_or(ValidationStatus::NotValidated);
            let event = ResultEvent::of_verdict(
                tx.new_id("result")?,
                &todo,
                &verdict,
                status,
                self.engine.context.now(),
            );
            tx.put(&ResultEvent {
                turn_id: Some(turn.turn_id.clone()),
                evidence_files: turn.evidence_files.clone(),
                ..event
            })?;
        }
        turn.candidate = Some(verdict);
        self.intend_to_apply(tx, turn)
    }
}
