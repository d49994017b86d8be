//! The phase `durable_writeback`: the verdict, the todo's move and the pack's proposals, in one commit.

use loopx_kernel::actor::Actor;
use loopx_kernel::goal::GoalStatus;
use loopx_kernel::result_event::{Outcome, RESULT_EVENT_SCHEMA, ResultEvent, TerminalState, ValidationStatus};
use loopx_kernel::todo::{Move, Resume, Todo, TodoStatus};
use loopx_kernel::turn::{Candidate, ResultKind, Turn};
use loopx_kernel::{Code, Result};
use loopx_store::{Applied, Tx};

use super::driver::{Driver, save_phase};
use super::execute::{candidate_in, failure_from};
use crate::Project;
use crate::packs::invocation::Question;
use crate::todos::{check_resume, current, heir};

/// A todo that was completed by hand.
pub(crate) struct Completion {
    pub status: ValidationStatus,
    pub evidence: Option<String>,
}

impl Driver<'_> {
    pub fn write_back(&mut self) -> Result<()> {
        if let Some(pack) = self.todo()?.pack.filter(|_| self.work.pack_writes) {
            match self.write_back_with(&pack) {
                Ok(()) => return Ok(()),
                // The work is kept until the owner decides.
                Err(error) if error.code == Code::OwnerGateRequired && error.details.contains_key("gate_id") => {
                    return Err(error);
                }
                Err(error) => self.turn.candidate = Some(failure_from(error)?),
            }
            self.turn.validation_status = Some(ValidationStatus::NotValidated);
        }
        self.phase(|this, tx, turn| this.project.settle(tx, turn, &Applied::default()))
    }

    fn write_back_with(&mut self, pack: &str) -> Result<()> {
        let question =
            self.work.submission.clone().map_or(Question::Step, |submission| Question::Validate { submission });
        let mut invocation = self.invocation.take().map_or_else(|| self.invoke(pack, question), Ok)?;
        invocation.turn = Some((self.turn.clone(), self.todo()?));
        let (mut written, validated) = (None, self.verdict());
        invocation.commit(&mut |tx, reply, applied| {
            self.project.check_may_work(pack, &self.turn.goal_id)?;
            // If the pack was asked again, it may have changed its mind; but it cannot skip validation so.
            let verdict = match candidate_in(reply, pack)? {
                Some(new) if new.result_kind.is_validated() && !validated.result_kind.is_validated() => {
                    Candidate { result_kind: ResultKind::Wait, resume: Some(Resume::AfterSeconds(0)), ..new }
                }
                new => new.unwrap_or_else(|| validated.clone()),
            };
            let mut turn = Turn { candidate: Some(verdict), ..self.turn.clone() };
            self.project.settle(tx, &mut turn, applied)?;
            save_phase(self.project, tx, &mut turn, &self.work)?;
            written = Some(turn);
            Ok(())
        })?;
        self.turn = written.unwrap_or_else(|| self.turn.clone());
        Ok(())
    }
}

impl Project {
    /// Moves the turn's todo as its verdict says. `applied` is what its pack stored in this transaction.
    fn settle(&self, tx: &Tx<'_>, turn: &mut Turn, applied: &Applied) -> Result<()> {
        let board = tx.board(&turn.goal_id, self.now())?;
        let todo = current(tx, &board, &turn.todo_id)?;
        let mut verdict = turn
            .candidate
            .clone()
            .unwrap_or_else(|| Candidate::new(ResultKind::HostFailure, "the executor gave no result"));
        let gate = board.blocking_gate(&todo);
        if board.status == GoalStatus::Closed && !verdict.result_kind.is_failure() {
            verdict = Candidate::new(ResultKind::HostFailure, "the goal was closed while the turn ran");
        } else if todo.status != TodoStatus::Open && !verdict.result_kind.is_failure() {
            // The owner rejected a gate meanwhile, which sent the todo to review.
            verdict = Candidate::new(ResultKind::ReplanRequired, todo.note.clone().unwrap_or_default());
        } else if let Some(gate) = gate.filter(|_| verdict.result_kind.is_validated()) {
            if applied.gate_ids.contains(&gate.gate_id) {
                verdict.result_kind = ResultKind::ValidatedProgress;
            } else if gate.opened_by == turn.agent_id && gate.opened_by != loopx_kernel::actor::OPERATOR {
                verdict = Candidate::new(ResultKind::UserActionRequired, gate.question.clone());
            } else {
                return Err(gate.refusal(&todo.todo_id));
            }
        }
        let noted = Todo { note: Some(verdict.summary.clone()).filter(|summary| !summary.is_empty()), ..todo.clone() };
        if todo.status == TodoStatus::Open && gate.is_none() {
            match self.next_move(tx, &todo, turn, &verdict)?.and_then(|step| {
                step.map(|step| {
                    board
                        .moved(&noted, step, &Actor::Agent(turn.agent_id.clone()), Some(&turn.turn_id))
                        .map_err(|error| error.message)
                })
                .transpose()
            }) {
                Ok(moved) => moved.map_or(Ok(()), |moved| tx.put(&moved))?,
                Err(why) => {
                    verdict =
                        Candidate::new(ResultKind::HostFailure, format!("the executor's result is not usable: {why}"))
                }
            }
        } else if todo.status == TodoStatus::Open && verdict.result_kind == ResultKind::RepairRequired {
            // A gate must not hide a violation: the todo needs review whatever the owner answers.
            tx.put(&Todo { status: TodoStatus::Review, claim: None, ..noted })?;
        }
        let status = turn.validation_status.unwrap_or(ValidationStatus::NotValidated);
        if applied.results.is_empty() {
            tx.put(&ResultEvent {
                turn_id: Some(turn.turn_id.clone()),
                ..self.result_event(tx, &todo, &verdict, status)?
            })?;
        }
        turn.candidate = Some(verdict);
        Ok(())
    }

    /// The inner error says what is wrong with the verdict.
    fn next_move(
        &self,
        tx: &Tx<'_>,
        todo: &Todo,
        turn: &Turn,
        verdict: &Candidate,
    ) -> Result<Result<Option<Move>, String>> {
        Ok(Ok(match verdict.result_kind {
            ResultKind::ValidatedCompletion => {
                // A pack's new work waits for the owner, by whatever way it is proposed.
                let status = if todo.pack.is_some() { TodoStatus::Draft } else { TodoStatus::Open };
                let successor = verdict.successor.clone().map(|text| Todo { text, status, ..heir(todo) });
                Some(Move::Complete {
                    evidence: verdict.evidence.clone(),
                    successor: self.place_successor(tx, successor)?,
                })
            }
            ResultKind::Wait => {
                match verdict.resume.as_ref().map(|resume| check_resume(tx, &todo.goal_id, resume).map(|()| resume)) {
                    Some(Ok(resume)) => Some(Move::Defer(resume.clone())),
                    Some(Err(error)) => return Ok(Err(error.message)),
                    None => return Ok(Err("`wait` needs a `resume` condition".into())),
                }
            }
            ResultKind::UserActionRequired => {
                let question = if verdict.summary.is_empty() {
                    format!("May {} go on?", todo.todo_id)
                } else {
                    verdict.summary.clone()
                };
                self.insert_gate(tx, &todo.goal_id, Some(&todo.todo_id), question, &turn.agent_id).map(|_| None)?
            }
            ResultKind::ReplanRequired | ResultKind::RepairRequired => Some(Move::Review),
            _ => None,
        }))
    }

    fn result_event(
        &self,
        tx: &Tx<'_>,
        todo: &Todo,
        verdict: &Candidate,
        status: ValidationStatus,
    ) -> Result<ResultEvent> {
        let (terminal_state, outcome_classification) = match verdict.result_kind {
            ResultKind::ValidatedCompletion => (TerminalState::Done, Outcome::Progress),
            ResultKind::ValidatedProgress => (TerminalState::InProgress, Outcome::Progress),
            ResultKind::Wait => (TerminalState::InProgress, Outcome::Inconclusive),
            ResultKind::UserActionRequired | ResultKind::ReplanRequired => {
                (TerminalState::Blocked, Outcome::NoProgress)
            }
            _ => (TerminalState::Failed, Outcome::NoProgress),
        };
        Ok(ResultEvent {
            schema_version: RESULT_EVENT_SCHEMA.into(),
            event_id: tx.new_id("result")?,
            goal_id: todo.goal_id.clone(),
            at: self.now(),
            todo_id: Some(todo.todo_id.clone()),
            turn_id: None,
            pack: None,
            terminal_state,
            validation_status: status,
            outcome_classification,
            summary: verdict.summary.clone(),
            evidence_pointer: verdict.evidence.clone(),
            next_action: verdict.next_action.clone(),
            domain_extension: None,
        })
    }

    pub(crate) fn record_completion(&self, tx: &Tx<'_>, todo: &Todo, completion: &Completion) -> Result<()> {
        let verdict = Candidate {
            evidence: completion.evidence.clone(),
            ..Candidate::new(ResultKind::ValidatedCompletion, format!("completed by {}", self.actor().name()))
        };
        tx.put(&self.result_event(tx, todo, &verdict, completion.status)?)
    }
}
