//! Adding, listing, pausing, resuming and closing goals.

use loopx_kernel::actor::Actor;
use loopx_kernel::goal::{GoalState, GoalStatus};
use loopx_kernel::names::{check_id, name_of};
use loopx_kernel::quota::QuotaUse;
use loopx_kernel::registry::{Goal, Registry};
use loopx_kernel::safety::{self, MAX_PROSE};
use loopx_kernel::scope::Scope;
use loopx_kernel::{Code, Error, Result};
use loopx_registry::yaml::Edit;
use serde::Serialize;
use serde_json::{Value, json};

use crate::Project;

#[derive(Clone, Debug, Serialize)]
pub struct GoalSummary {
    pub goal_id: String,
    pub objective: String,
    pub status: GoalStatus,
}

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

impl Project {
    pub fn add_goal(&self, goal: &Goal) -> Result<GoalSummary> {
        check_id("goal id", &goal.id)?;
        goal.agents
            .iter()
            .try_for_each(|agent| Actor::agent(agent.clone()).map(drop))?;
        goal.read_scope
            .iter()
            .chain(&goal.write_scope)
            .try_for_each(|glob| Scope::check_glob(glob))?;
        let objective = self.public_text("objective", &goal.objective, MAX_PROSE)?;
        let written = as_written(&Goal {
            objective,
            ..goal.clone()
        });
        self.edit_registry(
            self.owner("goal add", &format!("Add this goal: {written}"))?,
            |registry| {
                if registry
                    .goals
                    .iter()
                    .any(|listed| listed.id.eq_ignore_ascii_case(&goal.id))
                {
                    return Err(Error::new(
                        Code::Conflict,
                        format!("goal `{}` exists already", goal.id),
                        "Choose another id, or edit the registry.",
                    ));
                }
                self.edits_to_list(registry, &goal.id, written)
            },
        )?;
        self.goal_summary(&goal.id)
    }

    /// The edits that list a goal. An empty list accepts every id, so the first goal brings in those that have state.
    pub(crate) fn edits_to_list(
        &self,
        registry: &Registry,
        id: &str,
        entry: Value,
    ) -> Result<Vec<Edit>> {
        let unlisted = if registry.goals.is_empty() {
            self.store()?.goal_ids()?
        } else {
            Vec::new()
        };
        let others = unlisted
            .into_iter()
            .filter(|other| other != id)
            .map(|other| json!({"id": other}));
        Ok([entry]
            .into_iter()
            .chain(others)
            .map(|entry| Edit::Append(vec!["goals".into()], entry))
            .collect())
    }

    fn goal_summary(&self, id: &str) -> Result<GoalSummary> {
        let status = self
            .store()?
            .find::<GoalState>(id)?
            .map(|state| state.status)
            .unwrap_or_default();
        Ok(GoalSummary {
            goal_id: id.into(),
            objective: safety::scrub(&self.registry()?.goal(id)?.objective, MAX_PROSE),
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

    pub fn move_goal(&self, goal_id: Option<&str>, status: GoalStatus) -> Result<GoalSummary> {
        let verb = match status {
            GoalStatus::Active => "resume",
            GoalStatus::Paused => "pause",
            GoalStatus::Closed => "close",
        };
        let goal_id = self.goal(goal_id)?.id;
        self.owner(
            &format!("goal {verb}"),
            &format!("You are about to {verb} goal {goal_id}."),
        )?;
        self.write(|tx| {
            tx.board(&goal_id, self.now())?
                .status
                .check_move(&goal_id, status)?;
            tx.put(&GoalState {
                goal_id: goal_id.clone(),
                status,
            })?;
            tx.log(&self.entry(
                Some(&goal_id),
                "goal",
                format!("the goal is {}", name_of(&status)),
            ))
        })?;
        self.goal_summary(&goal_id)
    }

    pub fn quota(&self, goal: &Goal) -> Result<QuotaUse> {
        self.store()?.quota_use(&goal.id, goal.quota, self.now())
    }
}
