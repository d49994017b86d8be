//! Adding, listing, pausing, resuming and closing goals.

use loopx_api::{
    AddGoal, CloseGoal, GoalList, GoalReply, GoalSummary, ListGoals, PauseGoal, ResumeGoal,
};
use loopx_kernel::actor::Actor;
use loopx_kernel::goal::{GoalState, GoalStatus};
use loopx_kernel::names::{check_id, name_of, suggestion};
use loopx_kernel::private_text::title_of;
use loopx_kernel::quota::Quota;
use loopx_kernel::record::Record;
use loopx_kernel::registry::Goal;
use loopx_kernel::scope::Scope;
use loopx_kernel::todo::Todo;
use loopx_kernel::{Code, Error, GoalId, Result, TodoId};
use serde_json::{Value, json};

use crate::context::RequestContext;
use crate::registry::editor::RegistryEditor;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

/// The entry as a person would write it: with no empty keys, and `24` for `24.0`.
fn as_written(goal: &Goal) -> Value {
    let mut entry = json!(goal);
    if let Some(keys) = entry.as_object_mut() {
        keys.retain(|_, value| ![json!(null), json!([]), json!({})].contains(value));
    }
    if let Some(quota) = goal.quota.filter(|quota| quota.window_hours.fract() == 0.0) {
        entry["quota"]["window_hours"] = json!(quota.window_hours as i64);
    }
    entry
}

/// Finds the goal that a request is about, and carries out the `goal` verbs.
pub struct Goals<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) editor: &'a RegistryEditor<'a>,
}

handles!(Goals: AddGoal => add, ListGoals => list, PauseGoal => pause, ResumeGoal => resume,
    CloseGoal => close);

impl Goals<'_> {
    fn add(&self, request: AddGoal) -> Result<GoalReply> {
        let AddGoal {
            goal_id: id,
            objective,
            agents,
            read_scope,
            write_scope,
            slots,
            window_hours,
        } = request;
        let quota = slots.map(|slots| Quota {
            slots,
            window_hours: window_hours.into(),
        });
        let goal = Goal {
            id,
            objective,
            agents,
            read_scope,
            write_scope,
            quota,
            ..Goal::default()
        };
        check_id("goal id", &goal.id)?;
        goal.agents
            .iter()
            .try_for_each(|agent| Actor::agent(agent.clone()).map(drop))?;
        goal.read_scope
            .iter()
            .chain(&goal.write_scope)
            .try_for_each(|glob| Scope::check_glob(glob))?;
        let objective = self
            .registry
            .private_text("objective", &goal.objective)?
            .text;
        let written = as_written(&Goal {
            objective,
            ..goal.clone()
        });
        self.editor.edit(
            self.context.confirm(&format!("Add this goal: {written}"))?,
            |registry| {
                if registry
                    .goals
                    .iter()
                    .any(|listed| listed.id.eq_ignore_ascii_case(&goal.id))
                {
                    let message = format!("goal `{}` exists already", goal.id);
                    let hint = "Choose another id, or edit the registry.";
                    return Err(Error::new(Code::Conflict, message, hint));
                }
                self.editor.edits_to_list(registry, &goal.id, written)
            },
        )?;
        self.goal_summary(&goal.id).map(|goal| GoalReply { goal })
    }

    pub fn goal_summary(&self, id: &GoalId) -> Result<GoalSummary> {
        let status = self
            .storage
            .store()?
            .find::<GoalState>(id)?
            .map(|state| state.status)
            .unwrap_or_default();
        Ok(GoalSummary {
            goal_id: id.clone(),
            objective: title_of(&self.registry.current()?.goal(id)?.objective),
            status,
        })
    }

    /// The goals that this caller may act on.
    pub fn list_goals(&self) -> Result<Vec<GoalSummary>> {
        self.goal_ids()?
            .iter()
            .filter(|id| self.goal(Some(id)).is_ok())
            .map(|id| self.goal_summary(id))
            .collect()
    }

    fn list(&self, _: ListGoals) -> Result<GoalList> {
        Ok(GoalList {
            goals: self.list_goals()?,
        })
    }

    fn pause(&self, request: PauseGoal) -> Result<GoalReply> {
        self.move_goal(request.goal_id, "pause", GoalStatus::Paused)
    }

    fn resume(&self, request: ResumeGoal) -> Result<GoalReply> {
        self.move_goal(request.goal_id, "resume", GoalStatus::Active)
    }

    fn close(&self, request: CloseGoal) -> Result<GoalReply> {
        self.move_goal(request.goal_id, "close", GoalStatus::Closed)
    }

    fn move_goal(&self, goal_id: Option<GoalId>, verb: &str, to: GoalStatus) -> Result<GoalReply> {
        let id = self.goal(goal_id.as_ref())?.id;
        let owner = self
            .context
            .confirm(&format!("You are about to {verb} goal {id}."))?;
        self.storage.write(|tx| {
            let status = tx.front(&id, self.context.now(), None)?.status;
            tx.put(&status.move_to(owner, &id, to)?)?;
            let summary = format!("the goal is {}", name_of(&to));
            tx.log(&self.context.entry(Some(&id), "goal", summary))
        })?;
        self.goal_summary(&id).map(|goal| GoalReply { goal })
    }

    /// The goals that the registry lists; with none listed, those that have state.
    pub fn goal_ids(&self) -> Result<Vec<GoalId>> {
        let listed: Vec<GoalId> = self
            .registry
            .current()?
            .goals
            .iter()
            .map(|goal| goal.id.clone())
            .collect();
        if listed.is_empty() {
            self.storage.store()?.goal_ids()
        } else {
            Ok(listed)
        }
    }

    /// The goal named, or the only one, if this caller may act on it.
    pub fn goal(&self, id: Option<&GoalId>) -> Result<Goal> {
        let id = match id {
            Some(id) => id.to_owned(),
            None => match self.goal_ids()?.as_slice() {
                [only] => only.clone(),
                [] => {
                    self.storage.require_registry()?;
                    let hint =
                        "The owner can add one: `loopx goal add --goal-id ID --objective TEXT`.";
                    let message = "the project has no goal";
                    return Err(Error::new(Code::UnknownGoal, message, hint));
                }
                _ => {
                    let message = "the project has several goals";
                    let visible = self.list_goals()?.into_iter().map(|goal| goal.goal_id);
                    let hint = format!("Add --goal-id. {}", suggestion("", visible));
                    return Err(Error::new(Code::Usage, message, hint));
                }
            },
        };
        self.registry.check(|registry| {
            let goal = registry.goal_for(&id, self.context.actor().agent_id())?;
            goal.check_agent(self.context.actor().agent_id())
                .map(|()| goal.into_owned())
        })
    }

    /// The goal of a record, which must be the goal named, if one is. An error does not name a
    /// goal that the caller may not see.
    pub(crate) fn goal_of(&self, record: &impl Record, named: Option<&GoalId>) -> Result<Goal> {
        let (id, goal_id) = (record.id().as_ref(), GoalId::from(record.scope()));
        let hidden_from = self.context.actor().agent_id();
        let registry = self.registry.current()?;
        let hidden_from = hidden_from.filter(|it| !registry.is_visible_to(&goal_id, Some(it)));
        match (named.filter(|named| **named != goal_id), hidden_from) {
            (Some(named), _) => {
                let message = format!("{id} is not in goal `{}`", self.goal(Some(named))?.id);
                let hint = match hidden_from {
                    Some(_) => "It is in a goal that does not list you.".into(),
                    None => format!("It is in goal `{goal_id}`."),
                };
                Err(Error::new(Code::NotFound, message, hint))
            }
            (None, Some(agent_id)) => self.goal(Some(&goal_id)).map_err(|refusal| {
                let message = format!("{id} is in a goal that does not list agent `{agent_id}`");
                let hint = "The owner can add it to that goal's `agents`.";
                Error::new(refusal.code, message, hint)
            }),
            (None, None) => self.goal(Some(&goal_id)),
        }
    }

    /// A todo, and its goal, which must be the goal named, if one is.
    pub(crate) fn todo_and_goal(
        &self,
        todo_id: &TodoId,
        goal_id: Option<&GoalId>,
    ) -> Result<(Todo, Goal)> {
        let todo = self.storage.store()?.get(todo_id)?;
        self.goal_of(&todo, goal_id).map(|goal| (todo, goal))
    }
}
