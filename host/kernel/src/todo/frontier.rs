//! The board: which todos can run now, and what holds up each of the others.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::lifecycle::NO_MOVES;
use super::{ArtifactHandle, Resume, Todo, TodoStatus};
use crate::gate::Gate;
use crate::goal::GoalStatus;
use crate::names::name_of;
use crate::record::Record;
use crate::turn::Turn;
use crate::{Code, Error, Result, Time};

/// All that is live in one goal at one instant.
#[derive(Clone, Debug, Default)]
pub struct Board {
    pub goal_id: String,
    pub status: GoalStatus,
    pub now: Time,
    /// By priority, then by age.
    pub todos: Vec<Todo>,
    pub gates: Vec<Gate>,
    pub turns: Vec<Turn>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Column {
    Runnable,
    Waiting,
    Monitoring,
    Review,
    Done,
}

/// Why a todo cannot run.
#[derive(Clone, Debug, PartialEq)]
pub struct Blocker {
    pub column: Column,
    pub refusal: Error,
}

/// What a todo needs from the registry or the machine and does not have: a capability, its validator or its pack.
#[derive(Clone, Debug, PartialEq)]
pub struct Lack {
    pub todo_id: String,
    pub refusal: Error,
}

impl Board {
    /// Takes the live records, oldest first. Leases and deferrals whose time has come end here,
    /// so nothing has to run for them to end.
    pub fn new(
        goal_id: &str,
        status: GoalStatus,
        now: Time,
        mut todos: Vec<Todo>,
        gates: Vec<Gate>,
        turns: Vec<Turn>,
    ) -> Self {
        let live: BTreeSet<String> = todos.iter().map(|todo| todo.todo_id.clone()).collect();
        for todo in &mut todos {
            todo.claim.take_if(|claim| claim.expires_at <= now);
            let is_due = |resume: &mut Resume| match resume {
                Resume::At(at) => *at <= now,
                Resume::Todo(id) => !live.contains(id),
                Resume::Gate(id) => !gates.iter().any(|gate| gate.gate_id == *id),
                Resume::AfterSeconds(_) | Resume::Jobs(_) => true,
            };
            if todo.status == TodoStatus::Deferred && todo.resume.take_if(is_due).is_some() {
                (todo.status, todo.deferred_by) = (TodoStatus::Open, None);
            }
        }
        todos.sort_by_key(|todo| todo.priority);
        Self {
            goal_id: goal_id.into(),
            status,
            now,
            todos,
            gates,
            turns,
        }
    }

    pub fn todo(&self, id: &str) -> Option<&Todo> {
        self.todos.iter().find(|todo| todo.todo_id == id)
    }

    pub fn turn_on(&self, todo_id: &str) -> Option<&Turn> {
        self.turns.iter().find(|turn| turn.todo_id == todo_id)
    }

    /// The todos that are deferred until this one ends.
    pub fn waiting_for(&self, todo_id: &str) -> impl Iterator<Item = &Todo> {
        self.todos
            .iter()
            .filter(move |todo| todo.resume.as_ref().and_then(Resume::todo) == Some(todo_id))
    }

    /// A gate also covers the todos that are deferred until it.
    pub fn blocking_gate(&self, todo: &Todo) -> Option<&Gate> {
        let awaits =
            |gate: &Gate| matches!(&todo.resume, Some(Resume::Gate(id)) if *id == gate.gate_id);
        self.gates
            .iter()
            .find(|gate| gate.blocks(&todo.todo_id) || awaits(gate))
    }

    /// With no `agent`, a claim holds nothing up.
    pub fn blocker(&self, todo: &Todo, agent: Option<&str>, lacks: &[Lack]) -> Option<Blocker> {
        let refusal = self.check_runnable(todo, agent, lacks).err()?;
        let column = match todo.status {
            TodoStatus::Done | TodoStatus::Superseded => Column::Done,
            TodoStatus::Draft | TodoStatus::Review => Column::Review,
            TodoStatus::Monitoring => Column::Monitoring,
            TodoStatus::Open | TodoStatus::Deferred => Column::Waiting,
        };
        Some(Blocker { column, refusal })
    }

    pub fn check_runnable(&self, todo: &Todo, agent: Option<&str>, lacks: &[Lack]) -> Result<()> {
        let id = &todo.todo_id;
        if todo.is_live() {
            self.status.check_active(&self.goal_id)?;
            self.blocking_gate(todo)
                .map_or(Ok(()), |gate| Err(gate.refusal(id)))?;
        }
        check_open(todo)?;
        if todo.validation.is_none() {
            let hint = format!(
                "Replace it: `loopx todo supersede --todo-id {id} --validation-command ...`."
            );
            return Err(Error::new(
                Code::NotRunnable,
                format!("{id} names no validation"),
                hint,
            ));
        }
        if let Some(claim) = todo
            .claim
            .as_ref()
            .filter(|claim| agent.is_some_and(|agent| agent != claim.agent_id))
        {
            return Err(claim.refusal(id));
        }
        self.turn_on(id)
            .map_or(Ok(()), |turn| Err(turn.refusal()))?;
        lacks
            .iter()
            .find(|lack| lack.todo_id == *id)
            .map_or(Ok(()), |lack| Err(lack.refusal.clone()))
    }

    /// The todos that `agent` could run now: its own claims first, then by priority and age.
    pub fn frontier(&self, agent: Option<&str>, lacks: &[Lack]) -> Vec<&Todo> {
        let mut runnable: Vec<&Todo> = self
            .todos
            .iter()
            .filter(|todo| self.check_runnable(todo, agent, lacks).is_ok())
            .collect();
        runnable.sort_by_key(|todo| {
            todo.claim
                .as_ref()
                .is_none_or(|claim| Some(claim.agent_id.as_str()) != agent)
        });
        runnable
    }
}

fn check_open(todo: &Todo) -> Result<()> {
    let id = &todo.todo_id;
    let accept = || format!("The owner can run `loopx todo accept --todo-id {id}`.");
    let note = todo
        .note
        .as_ref()
        .map_or(String::new(), |note| format!(": {note}"));
    let (state, hint) = match todo.status {
        TodoStatus::Open => return Ok(()),
        TodoStatus::Draft => (format!("is a draft{note}"), accept()),
        TodoStatus::Review => (format!("needs review{note}"), accept()),
        TodoStatus::Deferred => match &todo.resume {
            Some(Resume::At(at)) => (format!("is deferred until {at}{note}"), accept()),
            Some(Resume::Todo(other)) => {
                (format!("is deferred until {other} ends{note}"), accept())
            }
            _ => (format!("is deferred{note}"), accept()),
        },
        TodoStatus::Monitoring => {
            let handle = todo.handle.as_ref();
            let release = format!("`loopx todo release --todo-id {id}`");
            let hint = if handle.is_some_and(ArtifactHandle::is_watched) {
                format!(
                    "Wait with `loopx turn run --until-idle`, or stop monitoring with {release}."
                )
            } else {
                format!("It has no marker or poll, so when the work has ended, run {release}.")
            };
            (
                format!(
                    "is monitoring {}",
                    handle.map_or("outside work", |handle| &handle.handle)
                ),
                hint,
            )
        }
        TodoStatus::Done | TodoStatus::Superseded => {
            return Err(Error::new(
                Code::IllegalTransition,
                format!("{id} is {}", name_of(&todo.status)),
                NO_MOVES,
            ));
        }
    };
    Err(Error::new(Code::NotRunnable, format!("{id} {state}"), hint))
}
