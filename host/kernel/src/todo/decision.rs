//! Opening a gate on a board, and what the owner's decision does to the work that it blocked.

use super::{Board, Resume, Todo, TodoStatus};
use crate::gate::{Gate, GateStatus};
use crate::goal::{GoalState, GoalStatus};
use crate::names::name_of;
use crate::safety::{MAX_PROSE, clip};
use crate::{Code, Error, GateId, Result, TodoId};

impl Board {
    /// A new gate, which has no id yet. With no todo, it blocks the whole goal.
    ///
    /// If the same question is open already, this is that gate, so that a retry does not ask twice.
    pub fn ask_owner(
        &self,
        todo_id: Option<&TodoId>,
        question: String,
        opened_by: &str,
    ) -> Result<Gate> {
        self.status.check_not_closed(&self.goal_id)?;
        if let Some(id) = todo_id.filter(|id| self.todo(id).is_none()) {
            let message = format!("{id} has ended, so a gate cannot block it");
            let hint = "Gate an unfinished todo, or the goal.";
            return Err(Error::new(Code::IllegalTransition, message, hint));
        }
        let words = |text: &str| {
            text.split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
                .to_lowercase()
        };
        let covers = |gate: &Gate| gate.covers_goal() || gate.todo_id.as_ref() == todo_id;
        let is_same = |gate: &&Gate| {
            gate.pack.is_none() && covers(gate) && words(&gate.question) == words(&question)
        };
        Ok(self.gates.iter().find(is_same).cloned().unwrap_or(Gate {
            gate_id: GateId::default(),
            goal_id: self.goal_id.clone(),
            status: GateStatus::Open,
            question,
            todo_id: todo_id.cloned(),
            opened_by: opened_by.into(),
            opened_at: self.now,
            pack: None,
            key: None,
            grant: None,
            decided_at: None,
            note: None,
        }))
    }

    /// The goal's new state, if the decision changes it. Rejecting a goal-wide gate pauses it.
    pub fn goal_after(&self, gate: &Gate) -> Option<GoalState> {
        let pauses = gate.status == GateStatus::Rejected
            && gate.covers_goal()
            && self.status == GoalStatus::Active;
        pauses.then(|| GoalState {
            goal_id: self.goal_id.clone(),
            status: GoalStatus::Paused,
        })
    }

    /// The todos that this decided gate blocked, each with the owner's answer as its note. A
    /// rejection sends them to review, so that they do not become runnable.
    pub fn todos_after(&self, gate: &Gate) -> Vec<Todo> {
        let rejected = gate.status == GateStatus::Rejected;
        let words = gate
            .note
            .as_ref()
            .map_or(String::new(), |note| format!(": {note}"));
        let answer = format!(
            "the owner {} {}{words}",
            name_of(&gate.status),
            gate.gate_id
        );
        let awaited = Some(Resume::Gate(gate.gate_id.clone()));
        // A running turn finishes even in a paused goal, so a rejection must reach its todo too.
        let was_blocked = |todo: &&Todo| {
            gate.todo_id.as_ref() == Some(&todo.todo_id)
                || todo.resume == awaited
                || (rejected && gate.covers_goal() && self.turn_on(&todo.todo_id).is_some())
        };
        let answered = |todo: &Todo| {
            // Keep the reason for which a todo was in review already.
            let note = match todo
                .note
                .as_ref()
                .filter(|_| todo.status == TodoStatus::Review)
            {
                Some(why) => clip(&format!("{why}; {answer}"), MAX_PROSE),
                None => answer.clone(),
            };
            let todo = Todo {
                note: Some(note),
                ..todo.clone()
            };
            // A draft stays a draft: any agent could replace a todo in review with work that runs.
            if !rejected || todo.status == TodoStatus::Draft {
                return todo;
            }
            Todo {
                status: TodoStatus::Review,
                claim: None,
                resume: todo.resume.clone().filter(|_| todo.resume != awaited),
                handle: None,
                ..todo
            }
        };
        self.todos
            .iter()
            .filter(was_blocked)
            .map(answered)
            .collect()
    }
}
