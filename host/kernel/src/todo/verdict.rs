//! What a turn's verdict does to its todo.

use super::{Board, Move, Resume, Todo, TodoStatus};
use crate::actor::{Actor, OPERATOR};
use crate::gate::Gate;
use crate::goal::GoalStatus;
use crate::turn::{Candidate, ResultKind, Turn};
use crate::{GateId, Result};

/// What a verdict asks the host to do with the turn's todo.
#[derive(Clone, Debug, PartialEq)]
pub enum Settlement {
    /// Leave it as it is.
    Nothing,
    /// Complete it, and add this todo to follow it.
    Complete { successor: Option<Box<Todo>> },
    /// Defer it. A verdict that names no condition is not usable.
    Defer(Option<Resume>),
    /// Open a gate with this question.
    AskOwner(String),
    /// Send it to review.
    Review,
}

/// Whether the turn's own agent opened the gate. `operator` can be anyone, so it never counts.
fn is_opened_by_agent(gate: &Gate, turn: &Turn) -> bool {
    gate.opened_by == turn.agent_id.as_str() && gate.opened_by != OPERATOR
}

impl Board {
    /// The turn's verdict, given what happened to the goal and the todo while it ran.
    /// `own_gates` are those that its pack opens in the same commit.
    ///
    /// The error is the gate that must be decided before validated work can be written back.
    pub fn final_verdict(
        &self,
        todo: &Todo,
        turn: &Turn,
        own_gates: &[GateId],
    ) -> Result<Candidate, &Gate> {
        let verdict = turn.verdict();
        Ok(match self.blocking_gate(todo) {
            _ if verdict.result_kind.is_failure() => verdict,
            _ if self.status == GoalStatus::Closed => Candidate::new(
                ResultKind::HostFailure,
                "the goal was closed while the turn ran",
            ),
            // The owner rejected a gate, which sent the todo to review.
            _ if todo.status != TodoStatus::Open => Candidate::new(
                ResultKind::ReplanRequired,
                todo.note.clone().unwrap_or_default(),
            ),
            Some(gate) if verdict.result_kind.is_validated() => {
                if own_gates.contains(&gate.gate_id) {
                    Candidate {
                        result_kind: ResultKind::ValidatedProgress,
                        ..verdict
                    }
                } else if is_opened_by_agent(gate, turn) {
                    Candidate::new(ResultKind::UserActionRequired, gate.question.clone())
                } else {
                    return Err(gate);
                }
            }
            _ => verdict,
        })
    }

    /// What to do with the todo for a final verdict. Nothing, if an open gate already covers it.
    pub fn settlement(&self, todo: &Todo, turn: &Turn, verdict: &Candidate) -> Settlement {
        let mut gates = self.gates.iter().filter(|gate| gate.blocks(&turn.todo_id));
        let asks_the_same = |gate: &Gate| {
            gate.pack.is_some()
                || is_opened_by_agent(gate, turn)
                || (gate.opened_by == *turn.agent_id && gate.opened_at >= turn.started_at)
        };
        match verdict.result_kind {
            _ if todo.status != TodoStatus::Open => Settlement::Nothing,
            ResultKind::ValidatedCompletion => {
                // A pack's new work always waits for the owner.
                let status = if todo.pack.is_some() {
                    TodoStatus::Draft
                } else {
                    TodoStatus::Open
                };
                let follow_up = |text| {
                    Box::new(Todo {
                        text,
                        text_digest: None,
                        status,
                        ..todo.follow_up()
                    })
                };
                Settlement::Complete {
                    successor: verdict.successor_text.clone().map(follow_up),
                }
            }
            ResultKind::Wait if verdict.resume.is_none() && gates.next().is_some() => {
                Settlement::Nothing
            }
            ResultKind::Wait => Settlement::Defer(verdict.resume.clone()),
            ResultKind::UserActionRequired if gates.any(asks_the_same) => Settlement::Nothing,
            ResultKind::UserActionRequired if verdict.summary.is_empty() => {
                Settlement::AskOwner(format!("May {} go on?", todo.todo_id))
            }
            ResultKind::UserActionRequired => Settlement::AskOwner(verdict.summary.clone()),
            ResultKind::ReplanRequired | ResultKind::RepairRequired => Settlement::Review,
            _ => Settlement::Nothing,
        }
    }

    /// The todo as its turn's `step` leaves it, with the verdict's summary as its note.
    pub fn moved_by_turn(
        self,
        todo: Todo,
        step: Move,
        turn: &Turn,
        verdict: &Candidate,
    ) -> Result<Todo> {
        let is_complete = matches!(step, Move::Complete { .. });
        let todo = Todo {
            validation_status: turn.validation_status.filter(|_| is_complete),
            evidence_files: if is_complete {
                turn.evidence_files.clone()
            } else {
                Vec::new()
            },
            note: Some(verdict.summary.clone()).filter(|summary| !summary.is_empty()),
            ..todo
        };
        // `final_verdict` has handled gates, and they must not block a deferral or a review.
        let board = Self {
            gates: Vec::new(),
            ..self
        };
        board.moved(
            &todo,
            step,
            &Actor::Agent(turn.agent_id.clone()),
            Some(&turn.turn_id),
        )
    }
}
