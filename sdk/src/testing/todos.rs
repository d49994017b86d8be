//! The host's rules for todos and gates: moves, waits, and the owner's decisions.

use super::denial;
use super::imports::State;
use super::policy::{Admission, check_key, gate_requests};
use crate::effects::{Move, TodoDraft, TodoMove};
use crate::records::{Gate, GateStatus, Todo, TodoStatus};
use crate::turn::Resume;
use crate::{Proposal, Result};

impl Todo {
    fn has_ended(&self) -> bool {
        matches!(self.status, TodoStatus::Done | TodoStatus::Superseded)
    }

    /// Refuses the move named `verb` unless the todo is in one of these statuses.
    fn check_status(&self, verb: &str, legal: &[TodoStatus]) -> Result<()> {
        if legal.contains(&self.status) {
            return Ok(());
        }
        let message = format!("cannot {verb} {}: it is {:?}", self.todo_id, self.status);
        Err(denial("illegal_transition", message))
    }
}

impl Admission<'_> {
    pub fn unfinished_todo(&self, todo_id: &str) -> Result<&Todo> {
        let mut existing = self.after.todos.iter().take(self.before.todos.len());
        let message = || format!("{todo_id} is not an unfinished todo of the pack");
        existing
            .find(|todo| todo.todo_id == todo_id && !todo.has_ended())
            .ok_or_else(|| denial("out_of_scope", message()))
    }

    pub fn draft_todo(&mut self, draft: &TodoDraft) -> Result<()> {
        check_key(&draft.key)?;
        let todo = Todo {
            key: Some(draft.key.clone()),
            text: draft.text.clone(),
            priority: draft.priority,
            input: draft.input.clone(),
            status: TodoStatus::Draft,
            ..Todo::default()
        };
        if !self.after.todos.iter().any(|other| other.key == todo.key) {
            self.after.add_todo(todo, &self.cx.now);
        }
        Ok(())
    }

    /// `earlier` are the reply's proposals before this one.
    pub fn move_todo(&mut self, proposed: &TodoMove, earlier: &[Proposal]) -> Result<()> {
        use TodoStatus::{Deferred, Draft, Monitoring, Open, Review};
        let id = &proposed.todo_id;
        let todo = self.unfinished_todo(id)?;
        if gate_requests(earlier).any(|gate| gate.todo_id.as_ref() == Some(id)) {
            let message = format!("the reply opens a gate on {id}, and then moves it");
            return Err(denial("owner_gate_required", message));
        }
        let resume = match &proposed.to {
            Move::Defer { until } => Some(until.clone()),
            Move::Monitor { jobs } => Some(Resume::Jobs(jobs.clone())),
            _ => None,
        };
        resume.iter().try_for_each(|it| self.check_awaited(it))?;
        self.after.check_unblocked(id)?;
        match proposed.to {
            Move::Claim => todo.check_status("claim", &[Open]),
            Move::Defer { .. } | Move::Monitor { .. } => {
                todo.check_status("defer", &[Open, Deferred, Monitoring])
            }
            Move::Complete { .. } => todo.check_status("complete", &[Open, Monitoring]),
            Move::Supersede { .. } => {
                todo.check_status("supersede", &[Draft, Open, Deferred, Monitoring, Review])
            }
        }?;
        if self.turn_todo() == Some(id) {
            let message = format!("{id} is the turn's own todo, which only its candidate moves");
            return Err(denial("claim_held", message));
        }
        if let Some(resume) = resume {
            self.after.defer(id, resume)?;
        }
        let todo = self.after.todo_mut(id)?;
        todo.note = None;
        match &proposed.to {
            Move::Complete { evidence } => {
                todo.evidence = Some(evidence.clone());
                self.after.end_todo(id, TodoStatus::Done, None)
            }
            Move::Supersede { reason } => {
                todo.note = Some(reason.clone());
                self.after.end_todo(id, TodoStatus::Superseded, None)
            }
            Move::Claim | Move::Defer { .. } | Move::Monitor { .. } => Ok(()),
        }
    }

    /// A move can wait only for the pack's own unfinished todos, open gates and jobs.
    fn check_awaited(&self, resume: &Resume) -> Result<()> {
        let is_open = |id: &str| {
            let mut gates = self.before.pack_gates();
            gates.any(|gate| gate.gate_id == id && gate.status == GateStatus::Open)
        };
        match resume {
            Resume::Todo(id) => self.unfinished_todo(id).map(drop),
            Resume::Gate(id) if !is_open(id) => Err(denial(
                "out_of_scope",
                format!("{id} is not an open gate of the pack"),
            )),
            Resume::Jobs(jobs) if jobs.is_empty() => {
                Err(denial("schema_invalid", "a todo cannot monitor no jobs"))
            }
            Resume::Jobs(jobs) => jobs.iter().try_for_each(|id| self.before.job(id).map(drop)),
            _ => Ok(()),
        }
    }
}

impl State {
    pub(super) fn todo_mut(&mut self, todo_id: &str) -> Result<&mut Todo> {
        let todo = self.todos.iter_mut().find(|todo| todo.todo_id == todo_id);
        todo.ok_or_else(|| denial("not_found", format!("the pack has no todo {todo_id}")))
    }

    pub(super) fn add_todo(&mut self, todo: Todo, now: &str) -> String {
        let todo_id = format!("todo-{}", self.todos.len() + 1);
        self.todos.push(Todo {
            todo_id: todo_id.clone(),
            created_at: now.into(),
            ..todo
        });
        todo_id
    }

    pub(super) fn add_gate(&mut self, gate: Gate, now: &str) -> String {
        let gate_id = format!("gate-{}", self.gates.len() + 1);
        self.gates.push(Gate {
            gate_id: gate_id.clone(),
            opened_at: now.into(),
            ..gate
        });
        gate_id
    }

    /// The gates that the pack can see.
    pub(super) fn pack_gates(&self) -> impl Iterator<Item = &Gate> {
        let is_own = |gate: &&Gate| !self.host_gates.contains(&gate.gate_id);
        self.gates.iter().filter(is_own)
    }

    /// What a deferred todo waits for.
    fn resume_of(&self, todo_id: &str) -> Option<&Resume> {
        let is_deferred = |it: &Todo| it.todo_id == todo_id && it.status == TodoStatus::Deferred;
        self.resumes
            .get(todo_id)
            .filter(|_| self.todos.iter().any(is_deferred))
    }

    /// Whether the gate names the todo, or the todo is deferred until the gate.
    fn covers(&self, gate: &Gate, todo_id: &str) -> bool {
        gate.todo_id.as_deref() == Some(todo_id)
            || matches!(self.resume_of(todo_id), Some(Resume::Gate(id)) if *id == gate.gate_id)
    }

    pub(super) fn blocking_gate(&self, todo_id: &str) -> Option<&Gate> {
        let blocks = |gate: &&Gate| gate.status == GateStatus::Open && self.covers(gate, todo_id);
        self.gates.iter().find(blocks)
    }

    pub(super) fn check_unblocked(&self, todo_id: &str) -> Result<()> {
        self.blocking_gate(todo_id).map_or(Ok(()), |gate| {
            let message = format!("{todo_id} waits for the owner at {}", gate.gate_id);
            Err(denial("owner_gate_required", message))
        })
    }

    pub(super) fn defer(&mut self, todo_id: &str, resume: Resume) -> Result<()> {
        let awaited = std::iter::successors(Some(&resume), |resume| match resume {
            Resume::Todo(id) => self.resume_of(id),
            _ => None,
        });
        let itself = Resume::Todo(todo_id.into());
        if awaited.take(self.todos.len() + 1).any(|it| *it == itself) {
            return Err(denial(
                "invalid_argument",
                format!("{todo_id} would wait for itself"),
            ));
        }
        self.todo_mut(todo_id)?.status = match resume {
            Resume::Jobs(_) => TodoStatus::Monitoring,
            _ => TodoStatus::Deferred,
        };
        self.resumes.insert(todo_id.into(), resume);
        Ok(())
    }

    /// Ends a todo, and with it the grants that served it.
    pub(super) fn end_todo(
        &mut self,
        todo_id: &str,
        status: TodoStatus,
        successor: Option<String>,
    ) -> Result<()> {
        let todo = self.todo_mut(todo_id)?;
        todo.status = status;
        todo.successor = Some(successor.unwrap_or_else(|| "none".into()));
        for gate in &mut self.gates {
            if gate.grant.is_some() && gate.todo_id.as_deref() == Some(todo_id) {
                gate.void
                    .get_or_insert_with(|| format!("{todo_id} has ended"));
            }
        }
        Ok(())
    }

    /// Opens each deferred todo whose awaited todo has ended, or whose gate is decided.
    pub(super) fn end_waits(&mut self) {
        for index in 0..self.todos.len() {
            let is_due = match self.resume_of(&self.todos[index].todo_id) {
                Some(Resume::Todo(id)) => self
                    .todos
                    .iter()
                    .any(|it| it.todo_id == *id && it.has_ended()),
                Some(Resume::Gate(id)) => self
                    .gates
                    .iter()
                    .any(|it| it.gate_id == *id && it.status != GateStatus::Open),
                _ => false,
            };
            if is_due {
                self.todos[index].status = TodoStatus::Open;
            }
        }
    }

    /// `todo accept`.
    pub(super) fn accept(&mut self, todo_id: &str) -> Result<()> {
        use TodoStatus::{Deferred, Draft, Review};
        self.check_unblocked(todo_id)?;
        let todo = self.todo_mut(todo_id)?;
        todo.check_status("accept", &[Draft, Review, Deferred])?;
        todo.status = TodoStatus::Open;
        Ok(())
    }

    /// `gate approve` or `gate reject`. The todos that the gate covered get the answer as a note.
    pub(super) fn decide(&mut self, gate_id: &str, status: GateStatus, now: &str) -> Result<()> {
        let gate = self.gates.iter_mut().find(|gate| gate.gate_id == gate_id);
        let gate = gate.ok_or_else(|| denial("not_found", format!("there is no {gate_id}")))?;
        if gate.status != GateStatus::Open {
            return Err(denial(
                "illegal_transition",
                format!("{gate_id} is already decided"),
            ));
        }
        (gate.status, gate.decided_at) = (status, Some(now.into()));
        let (gate, rejected) = (gate.clone(), status == GateStatus::Rejected);
        let verb = if rejected { "rejected" } else { "approved" };
        for index in 0..self.todos.len() {
            if self.todos[index].has_ended() || !self.covers(&gate, &self.todos[index].todo_id) {
                continue;
            }
            let todo = &mut self.todos[index];
            let why_in_review = todo
                .note
                .take()
                .filter(|_| todo.status == TodoStatus::Review);
            let prefix = why_in_review.map_or(String::new(), |why| why + "; ");
            todo.note = Some(format!("{prefix}the owner {verb} {gate_id}"));
            if rejected && todo.status != TodoStatus::Draft {
                todo.status = TodoStatus::Review;
            }
        }
        self.end_waits();
        Ok(())
    }
}
