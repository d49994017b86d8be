//! Todos that wait for other todos.

use std::collections::{BTreeMap, BTreeSet};

use super::{Board, Check, Resume, Todo, TodoStatus};
use crate::safety::clip;
use crate::{AgentId, Error, Result, TodoId};

impl Todo {
    /// Every todo that it waits for, ended or not.
    pub fn awaited(&self) -> impl Iterator<Item = &TodoId> {
        self.after
            .iter()
            .chain(self.resume.as_ref().and_then(Resume::todo))
    }

    /// Makes it wait for these too. `author` is the agent that wants that, if an agent does.
    pub fn add_dependencies(&mut self, ids: &[TodoId], author: Option<&AgentId>) {
        for id in ids {
            if !self.after.contains(id) {
                let is_sole_author = self.after.is_empty() || self.after_set_by.as_ref() == author;
                self.after_set_by = author.filter(|_| is_sole_author).cloned();
                self.after.push(id.clone());
            }
        }
    }

    /// A name that it shares with the todos which can run exactly when it can, gates and turns
    /// aside. So a few of each lane stand for a backlog of any size. It is empty for a todo that
    /// must be looked at on its own. `is_waiting` says that a todo in `after` is unfinished.
    pub fn lane(&self, is_waiting: bool) -> String {
        let has_own_state = self.claim.is_some()
            || self.resume.is_some()
            || self.handle.is_some()
            || self.retry.is_some();
        if has_own_state || self.status == TodoStatus::Review {
            return String::new();
        }
        let check = self
            .validation
            .as_ref()
            .map(|validation| match &validation.check {
                Some(Check::Validator(name)) => name.as_str(),
                Some(Check::Command(_)) => "$",
                None => "",
            });
        let traits = (
            self.status,
            is_waiting,
            check,
            &self.pack,
            &self.requires,
            &self.executor,
        );
        crate::digest::short(&crate::digest::of_json(&traits)).into()
    }
}

impl Board {
    /// The unfinished todos in its `after`.
    pub fn unfinished_dependencies<'a>(&self, todo: &'a Todo) -> Vec<&'a TodoId> {
        todo.after
            .iter()
            .filter(|id| self.unfinished.contains(*id))
            .collect()
    }

    /// The todos that wait for this one.
    pub fn waiting_for(&self, todo_id: &TodoId) -> impl Iterator<Item = &Todo> {
        self.todos
            .iter()
            .filter(move |todo| todo.awaited().any(|id| id == todo_id))
    }

    /// Refuses to let a todo wait for others that wait for it. The board must be whole.
    pub fn check_no_cycle<'a>(
        &'a self,
        todo_id: &'a TodoId,
        awaited: impl IntoIterator<Item = &'a TodoId>,
    ) -> Result<()> {
        let awaited: Vec<&TodoId> = awaited.into_iter().collect();
        if awaited.is_empty() {
            return Ok(());
        }
        let mut waits = self.waits();
        waits.insert(todo_id, awaited);
        let Some(cycle) = first_cycle(waits, [todo_id]) else {
            return Ok(());
        };
        let path = cycle
            .iter()
            .map(TodoId::as_str)
            .collect::<Vec<_>>()
            .join(" -> ");
        Err(Error::invalid(
            format!("{todo_id} would wait for itself: {}", clip(&path, 1_000)),
            "Take one of these waits away with `loopx todo edit --not-after`.",
        ))
    }

    /// Todos that each wait for the next, from one back to itself. The board must be whole.
    pub fn find_cycle(&self) -> Option<Vec<TodoId>> {
        first_cycle(self.waits(), self.todos.iter().map(|todo| &todo.todo_id))
    }

    fn waits(&self) -> BTreeMap<&TodoId, Vec<&TodoId>> {
        self.todos
            .iter()
            .map(|todo| (&todo.todo_id, todo.awaited().collect()))
            .collect()
    }
}
/// A depth-first search that follows each wait once.
fn first_cycle<'a>(
    mut waits: BTreeMap<&'a TodoId, Vec<&'a TodoId>>,
    starts: impl IntoIterator<Item = &'a TodoId>,
) -> Option<Vec<TodoId>> {
    for start in starts {
        let (mut path, mut on_path) = (vec![start], BTreeSet::from([start]));
        while let Some(last) = path.last().copied() {
            match waits.get_mut(last).and_then(Vec::pop) {
                Some(next) if on_path.insert(next) => path.push(next),
                Some(next) => {
                    return Some(
                        path.into_iter()
                            .skip_while(|id| *id != next)
                            .chain([next])
                            .cloned()
                            .collect(),
                    );
                }
                None => drop(path.pop().map(|done| on_path.remove(done))),
            }
        }
    }
    None
}
