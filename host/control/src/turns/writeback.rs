//! The phase `durable_writeback`: the verdict, the todo's move and the pack's proposals, in one commit.

use loopx_kernel::actor::{Actor, OPERATOR};
use loopx_kernel::goal::GoalStatus;
use loopx_kernel::result_event::{
    Outcome, RESULT_EVENT_SCHEMA, ResultEvent, TerminalState, ValidationStatus,
};
use loopx_kernel::todo::{Board, Move, Resume, Todo, TodoStatus};
use loopx_kernel::turn::{Candidate, Executor, ResultKind, Turn};
use loopx_kernel::{Code, Result};
use loopx_store::{Applied, Tx};

use super::driver::{Driver, save_phase};
use super::execute::{candidate_in, failure_from, unusable_result};
use crate::Project;
use crate::packs::invocation::Question;
use crate::todos::{check_resume, current};

impl Driver<'_> {
    pub fn write_back(&mut self) -> Result<()> {
        if let Some(pack) = self.todo()?.pack.filter(|_| self.work.pack_writes) {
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
        self.phase(|this, tx, turn| this.project.settle(tx, turn, &Applied::default()))
    }

    fn write_back_with(&mut self, pack: &str) -> Result<()> {
        let question = self
            .work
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
        invocation.commit(&mut |tx, reply, applied| {
            self.project.check_may_work(pack, &self.turn.goal_id)?;
            // If the pack was asked again, it may have changed its mind; but it cannot skip validation so.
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
            self.project.settle(tx, &mut turn, applied)?;
            save_phase(self.project, tx, &mut turn, &self.work)?;
            written = Some(turn);
            Ok(())
        })?;
        self.turn = written.unwrap_or_else(|| self.turn.clone());
        Ok(())
    }
}

/// The verdict, given what happened to the goal and the todo while the turn ran.
fn verdict_now(board: &Board, todo: &Todo, turn: &Turn, applied: &Applied) -> Result<Candidate> {
    let verdict = turn.verdict();
    Ok(match board.blocking_gate(todo) {
        _ if verdict.result_kind.is_failure() => verdict,
        _ if board.status == GoalStatus::Closed => Candidate::new(
            ResultKind::HostFailure,
            "the goal was closed while the turn ran",
        ),
        // The owner rejected a gate, which sent the todo to review.
        _ if todo.status != TodoStatus::Open => Candidate::new(
            ResultKind::ReplanRequired,
            todo.note.clone().unwrap_or_default(),
        ),
        Some(gate) if verdict.result_kind.is_validated() => {
            if applied.gate_ids.contains(&gate.gate_id) {
                Candidate {
                    result_kind: ResultKind::ValidatedProgress,
                    ..verdict
                }
            } else if gate.opened_by == turn.agent_id && gate.opened_by != OPERATOR {
                Candidate::new(ResultKind::UserActionRequired, gate.question.clone())
            } else {
                return Err(gate.refusal(&todo.todo_id));
            }
        }
        _ => verdict,
    })
}

/// Whether an open gate already does all that the verdict asks for.
fn is_said_by_a_gate(board: &Board, turn: &Turn, verdict: &Candidate) -> bool {
    let mut gates = board.gates.iter().filter(|gate| gate.blocks(&turn.todo_id));
    match verdict.result_kind {
        ResultKind::Wait if verdict.resume.is_none() => gates.next().is_some(),
        ResultKind::UserActionRequired => gates.any(|gate| {
            let is_own = gate.pack.is_some()
                || (gate.opened_by == turn.agent_id && gate.opened_by != OPERATOR);
            is_own || gate.question == verdict.summary
        }),
        _ => false,
    }
}

impl Project {
    /// Moves the turn's todo as its verdict says. `applied` is what its pack stored in this transaction.
    fn settle(&self, tx: &Tx<'_>, turn: &mut Turn, applied: &Applied) -> Result<()> {
        let board = tx.board(&turn.goal_id, self.now())?;
        let todo = current(tx, &board, &turn.todo_id)?;
        let mut verdict = verdict_now(&board, &todo, turn, applied)?;
        let is_complete = verdict.result_kind == ResultKind::ValidatedCompletion;
        let noted = Todo {
            validation_status: turn.validation_status.filter(|_| is_complete),
            evidence_files: if is_complete {
                turn.evidence_files.clone()
            } else {
                Vec::new()
            },
            note: Some(verdict.summary.clone()).filter(|summary| !summary.is_empty()),
            ..todo.clone()
        };
        if todo.status == TodoStatus::Open && !is_said_by_a_gate(&board, turn, &verdict) {
            // A gate must not swallow a question, a wait or a violation. None of them lets work go on.
            let (agent, board) = (
                Actor::Agent(turn.agent_id.clone()),
                Board {
                    gates: Vec::new(),
                    ..board
                },
            );
            let apply = |step| {
                board
                    .moved(&noted, step, &agent, Some(&turn.turn_id))
                    .map_err(|error| error.message)
            };
            match self
                .next_move(tx, &todo, turn, &verdict)?
                .and_then(|step| step.map(apply).transpose())
            {
                Ok(Some(moved)) => tx.put(&moved)?,
                Ok(None) => {}
                Err(why) => verdict = unusable_result(&why),
            }
        }
        if applied.results.is_empty() {
            let status = turn
                .validation_status
                .unwrap_or(ValidationStatus::NotValidated);
            let event = self.result_event(tx, &todo, &verdict, status)?;
            tx.put(&ResultEvent {
                turn_id: Some(turn.turn_id.clone()),
                evidence_files: turn.evidence_files.clone(),
                ..event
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
                let status = if todo.pack.is_some() {
                    TodoStatus::Draft
                } else {
                    TodoStatus::Open
                };
                let successor = verdict.successor_text.clone().map(|text| Todo {
                    text,
                    status,
                    ..todo.follow_up()
                });
                Some(Move::Complete {
                    evidence: verdict.evidence.clone(),
                    successor: self
                        .place_successor(tx, successor)?
                        .map(|next| next.todo_id),
                })
            }
            ResultKind::Wait => {
                match verdict
                    .resume
                    .as_ref()
                    .map(|resume| check_resume(tx, &todo.goal_id, resume).map(|()| resume))
                {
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
                // A pack's question must not pass for that of whoever ran the turn.
                let asker = match &turn.executor {
                    Executor::Pack(pack) => format!("pack:{pack}"),
                    _ => turn.agent_id.clone(),
                };
                self.insert_gate(tx, &todo.goal_id, Some(&todo.todo_id), question, &asker)
                    .map(|_| None)?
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
            recorded_at: self.now(),
            todo_id: Some(todo.todo_id.clone()),
            turn_id: None,
            pack: None,
            terminal_state,
            validation_status: status,
            outcome_classification,
            summary: verdict.summary.clone(),
            evidence_pointer: verdict.evidence.clone(),
            evidence_files: todo.evidence_files.clone(),
            next_action: verdict.next_action.clone(),
            domain_extension: None,
        })
    }

    /// For a todo that was completed by hand.
    pub(crate) fn record_completion(
        &self,
        tx: &Tx<'_>,
        todo: &Todo,
        status: ValidationStatus,
        evidence: Option<String>,
    ) -> Result<()> {
        let summary = format!("{} marked it done", self.actor().name());
        let verdict = Candidate {
            evidence,
            ..Candidate::new(ResultKind::ValidatedCompletion, summary)
        };
        tx.put(&self.result_event(tx, todo, &verdict, status)?)
    }
}
