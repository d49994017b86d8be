//! The host's part in a turn: starting it, and writing its candidate back.

use super::denial;
use super::imports::State;
use crate::Result;
use crate::json::decode;
use crate::provider::{Receipt, ReceiptState};
use crate::records::{Gate, GateStatus, Todo, TodoStatus};
use crate::turn::{Candidate, ResultKind, Resume};

impl State {
    /// The todo, if a turn may work on it. One that waits for a time, a todo or a job is woken.
    pub(super) fn start_turn(&mut self, todo_id: &str) -> Result<Todo> {
        self.check_unblocked(todo_id)?;
        let todo = self.todo_mut(todo_id)?;
        let code = match todo.status {
            TodoStatus::Open | TodoStatus::Deferred | TodoStatus::Monitoring => {
                todo.status = TodoStatus::Open;
                return Ok(todo.clone());
            }
            TodoStatus::Draft | TodoStatus::Review => "not_runnable",
            _ => "illegal_transition",
        };
        Err(denial(
            code,
            format!("{todo_id} is not runnable: it is {:?}", todo.status),
        ))
    }

    /// Moves the turn's todo as the candidate says, and charges the turn. `receipts_before` are
    /// from the turn's start.
    pub(super) fn write_back(
        &mut self,
        todo_id: &str,
        candidate: &Candidate,
        receipts_before: &[Receipt],
        now: &str,
    ) -> Result<()> {
        let kind = candidate.result_kind;
        // A gate on the todo turns a completion into progress.
        if !(kind.is_validated() && self.blocking_gate(todo_id).is_some()) {
            self.apply_candidate(todo_id, candidate, now)?;
            self.end_waits();
        }
        // Validated work costs a slot, and so does a turn that wrote and then paused.
        let happened =
            |it: &&Receipt| matches!(it.state, ReceiptState::Done | ReceiptState::Unknown);
        let wrote = self.receipts.iter().filter(happened).count()
            > receipts_before.iter().filter(happened).count();
        let paused = matches!(
            kind,
            ResultKind::Wait | ResultKind::UserActionRequired | ResultKind::ReplanRequired
        );
        self.spent += u32::from(kind.is_validated() || (paused && wrote));
        Ok(())
    }

    fn apply_candidate(&mut self, todo_id: &str, candidate: &Candidate, now: &str) -> Result<()> {
        let is_blocked = self.blocking_gate(todo_id).is_some();
        match (candidate.result_kind, &candidate.resume) {
            (ResultKind::ValidatedCompletion, _) => self.complete(todo_id, candidate, now)?,
            (ResultKind::RepairRequired | ResultKind::ReplanRequired, _) => {
                self.todo_mut(todo_id)?.status = TodoStatus::Review;
            }
            (ResultKind::Wait, Some(resume)) => self
                .wait(todo_id, decode(resume)?)
                .map_err(|why| denial("schema_invalid", why.message))?,
            (ResultKind::Wait, None) if !is_blocked => {
                let message = "a wait needs a resume condition, or a gate on its todo";
                return Err(denial("schema_invalid", message));
            }
            (ResultKind::UserActionRequired, _) if !is_blocked => {
                let gate = Gate {
                    question: candidate.summary.clone(),
                    todo_id: Some(todo_id.into()),
                    ..Gate::default()
                };
                let gate_id = self.add_gate(gate, now);
                self.host_gates.push(gate_id);
                return Ok(());
            }
            _ => return Ok(()),
        }
        // Only a candidate that moves the todo leaves a note on it.
        self.todo_mut(todo_id)?.note = Some(candidate.summary.clone()).filter(|it| !it.is_empty());
        Ok(())
    }

    fn complete(&mut self, todo_id: &str, candidate: &Candidate, now: &str) -> Result<()> {
        let todo = self.todo_mut(todo_id)?;
        todo.evidence = candidate.evidence.clone().or(todo.evidence.take());
        let text = candidate.successor_text.clone().filter(|it| !it.is_empty());
        let successor = text.map(|text| Todo {
            text,
            status: TodoStatus::Draft,
            priority: todo.priority,
            input: todo.input.clone(),
            ..Todo::default()
        });
        let successor = successor.map(|todo| self.add_todo(todo, now));
        self.end_todo(todo_id, TodoStatus::Done, successor)
    }

    fn wait(&mut self, todo_id: &str, resume: Resume) -> Result<()> {
        let has_receipt = |id: &String| self.receipts.iter().any(|it| it.effect_ref == *id);
        let can_end = match &resume {
            Resume::At(_) | Resume::AfterSeconds(_) => true,
            Resume::Todo(id) => self.todos.iter().any(|todo| todo.todo_id == *id),
            Resume::Gate(id) => self
                .gates
                .iter()
                .any(|it| it.gate_id == *id && it.status != GateStatus::Rejected),
            Resume::Jobs(jobs) => !jobs.is_empty() && jobs.iter().all(has_receipt),
        };
        if !can_end {
            return Err(denial(
                "schema_invalid",
                format!("a wait for {resume:?} would never end"),
            ));
        }
        self.defer(todo_id, resume)
    }
}
