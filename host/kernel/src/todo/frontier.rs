//! The board: which todos can run now, and what blocks the others.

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
use crate::{AgentId, Code, Error, GoalId, Result, Time, TodoId};

/// A snapshot of one goal's live todos, gates and turns. It may have only the front of the
/// backlog: the first few todos of each [lane](Todo::lane), and all that have none.
#[derive(Clone, Debug, Default)]
pub struct Board {
    pub goal_id: GoalId,
    pub status: GoalStatus,
    pub now: Time,
    /// By priority, then by age.
    pub todos: Vec<Todo>,
    pub gates: Vec<Gate>,
    pub turns: Vec<Turn>,
    /// The ids of its todos, and of the unfinished ones that those wait for.
    pub unfinished: BTreeSet<TodoId>,
    /// For each lane that is not whole: one of its todos, and how many like it are left out.
    pub omitted: Vec<(TodoId, usize)>,
}

/// The column of the board in which a todo is shown.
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

/// A capability, validator or pack that a todo needs and that is not available.
#[derive(Clone, Debug, PartialEq)]
pub struct UnmetPrerequisite {
    pub todo_id: TodoId,
    pub refusal: Error,
}

/// Why an agent has nothing to run.
#[derive(Clone, Debug, PartialEq)]
pub struct Idle {
    /// What holds up the goal, or the todo that is nearest to running.
    pub refusal: Error,
    /// Whether that is an open gate.
    pub waits_for_gate: bool,
}

impl Board {
    /// Completes a board that has just been read, with its todos oldest first. Leases and deferrals
    /// that are due expire here, so no background process is needed.
    #[must_use]
    pub fn settled(self) -> Self {
        let Self {
            mut todos,
            mut unfinished,
            gates,
            now,
            ..
        } = self;
        unfinished.extend(todos.iter().map(|todo| todo.todo_id.clone()));
        for todo in &mut todos {
            todo.claim.take_if(|claim| claim.expires_at <= now);
            let is_due = |resume: &mut Resume| match resume {
                Resume::At(at) => *at <= now,
                Resume::Todo(id) => !unfinished.contains(id),
                Resume::Gate(id) => !gates.iter().any(|gate| gate.gate_id == *id),
                Resume::AfterSeconds(_) | Resume::Jobs(_) => true,
            };
            if todo.status == TodoStatus::Deferred && todo.resume.take_if(is_due).is_some() {
                (todo.status, todo.deferred_by) = (TodoStatus::Open, None);
            }
        }
        todos.sort_by_key(|todo| todo.priority);
        Self {
            todos,
            unfinished,
            gates,
            ..self
        }
    }

    /// Whether the todo is in review, and a deferral from before that has not ended.
    pub(super) fn is_deferred_in_review(&self, todo: &Todo) -> bool {
        todo.status == TodoStatus::Review
            && match &todo.resume {
                Some(Resume::At(at)) => *at > self.now,
                Some(Resume::Todo(id)) => self.unfinished.contains(id),
                Some(Resume::Gate(id)) => self.gates.iter().any(|gate| gate.gate_id == *id),
                _ => false,
            }
    }

    /// The live todo with this id.
    pub fn todo(&self, id: &TodoId) -> Option<&Todo> {
        self.todos.iter().find(|todo| todo.todo_id == *id)
    }

    /// The unfinished turn on this todo, if any.
    pub fn turn_on(&self, todo_id: &TodoId) -> Option<&Turn> {
        self.turns.iter().find(|turn| turn.todo_id == *todo_id)
    }

    /// The open gate that blocks the todo, or that the todo is deferred until.
    pub fn blocking_gate(&self, todo: &Todo) -> Option<&Gate> {
        let awaits =
            |gate: &Gate| matches!(&todo.resume, Some(Resume::Gate(id)) if *id == gate.gate_id);
        self.gates
            .iter()
            .find(|gate| gate.blocks(&todo.todo_id) || awaits(gate))
    }

    /// Why the todo cannot run, if it cannot. With no `agent`, claims are ignored.
    pub fn blocker(
        &self,
        todo: &Todo,
        agent: Option<&AgentId>,
        unmet: &[UnmetPrerequisite],
    ) -> Option<Blocker> {
        let refusal = self.check_runnable(todo, agent, unmet).err()?;
        let column = match todo.status {
            TodoStatus::Done | TodoStatus::Superseded => Column::Done,
            TodoStatus::Draft | TodoStatus::Review => Column::Review,
            TodoStatus::Monitoring => Column::Monitoring,
            TodoStatus::Open | TodoStatus::Deferred => Column::Waiting,
        };
        Some(Blocker { column, refusal })
    }

    /// Fails with the first reason why the todo cannot run. With no `agent`, claims are ignored.
    pub fn check_runnable(
        &self,
        todo: &Todo,
        agent: Option<&AgentId>,
        unmet: &[UnmetPrerequisite],
    ) -> Result<()> {
        let id = &todo.todo_id;
        if todo.is_live() {
            self.status.check_active(&self.goal_id)?;
            self.blocking_gate(todo)
                .map_or(Ok(()), |gate| Err(gate.refusal(id)))?;
        }
        check_open(todo)?;
        self.check_dependencies_have_ended(todo)?;
        if todo.validation.is_none() {
            let hint =
                format!("Give it one: `loopx todo edit --todo-id {id} --validation-command ...`.");
            return Err(Error::new(
                Code::NotRunnable,
                format!("{id} names no validation"),
                hint,
            ));
        }
        if let Some(claim) = todo
            .claim
            .as_ref()
            .filter(|claim| agent.is_some_and(|agent| *agent != claim.agent_id))
        {
            return Err(claim.refusal(id));
        }
        self.turn_on(id)
            .map_or(Ok(()), |turn| Err(turn.refusal()))?;
        unmet
            .iter()
            .find(|missing| missing.todo_id == *id)
            .map_or(Ok(()), |missing| Err(missing.refusal.clone()))
    }

    pub(super) fn check_dependencies_have_ended(&self, todo: &Todo) -> Result<()> {
        let awaited: Vec<String> = self
            .unfinished_dependencies(todo)
            .iter()
            .map(ToString::to_string)
            .collect();
        let Some(first) = awaited.first() else {
            return Ok(());
        };
        let message = format!(
            "{} waits for {}",
            todo.todo_id,
            crate::turn::first_few(&awaited).join(", ")
        );
        Err(Error::new(
            Code::NotRunnable,
            message,
            format!("Work on {first} first."),
        ))
    }

    /// The todos that `agent` could run now: its own claims first, then by priority and age.
    pub fn frontier(&self, agent: Option<&AgentId>, unmet: &[UnmetPrerequisite]) -> Vec<&Todo> {
        let mut runnable: Vec<&Todo> = self
            .todos
            .iter()
            .filter(|todo| self.check_runnable(todo, agent, unmet).is_ok())
            .collect();
        runnable.sort_by_key(|todo| {
            todo.claim
                .as_ref()
                .is_none_or(|claim| Some(&claim.agent_id) != agent)
        });
        runnable
    }

    /// The monitored todos whose outside work is to be looked at now, with their handles.
    pub fn watched(&self) -> impl Iterator<Item = (&Todo, &ArtifactHandle)> {
        let free = self
            .todos
            .iter()
            .filter(|todo| self.status == GoalStatus::Active && self.blocking_gate(todo).is_none());
        free.filter_map(|todo| {
            Some((
                todo,
                todo.handle.as_ref().filter(|handle| handle.is_watched())?,
            ))
        })
    }

    /// Whether an open gate is the first reason why this todo cannot run.
    pub fn waits_for_gate(&self, todo: &Todo) -> bool {
        todo.is_live() && self.status == GoalStatus::Active && self.blocking_gate(todo).is_some()
    }

    /// Explains an empty frontier. A gate is named first, and then a turn that is under way.
    pub fn why_idle(&self, agent: &AgentId, unmet: &[UnmetPrerequisite]) -> Idle {
        let idle = |refusal, waits_for_gate| Idle {
            refusal,
            waits_for_gate,
        };
        if let Err(refusal) = self.status.check_active(&self.goal_id) {
            return idle(refusal, false);
        }
        if let Some(gate) = self.gates.iter().find(|gate| gate.covers_goal()) {
            return idle(gate.refusal("the goal"), true);
        }
        let blocked = self
            .todos
            .iter()
            .filter_map(|todo| Some((todo, self.check_runnable(todo, Some(agent), unmet).err()?)));
        let nearest = blocked.min_by_key(|(todo, refusal)| {
            let is_in_turn = self
                .turn_on(&todo.todo_id)
                .is_some_and(|turn| turn.refusal() == *refusal);
            (!self.waits_for_gate(todo), !is_in_turn)
        });
        if let Some((todo, refusal)) = nearest {
            return idle(refusal, self.waits_for_gate(todo));
        }
        let message = format!("goal `{}` has no unfinished todo", self.goal_id);
        idle(
            Error::new(Code::NotRunnable, message, "Add one with `loopx todo add`."),
            false,
        )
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
            let fault = handle
                .and_then(|handle| handle.poll_fault.as_ref())
                .map_or(String::new(), |fault| format!(", and its poll {fault}"));
            (
                format!(
                    "is monitoring {}{fault}",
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
