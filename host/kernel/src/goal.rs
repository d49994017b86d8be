//! A goal's status. Its definition and permissions are in the registry.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actor::Owner;
use crate::names::name_of;
use crate::record::Record;
use crate::{Code, Error, GoalId, Result};

/// Whether a goal is being worked on. A closed goal cannot be reopened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GoalStatus {
    #[default]
    Active,
    Paused,
    Closed,
}

/// The stored status of a goal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GoalState {
    pub goal_id: GoalId,
    pub status: GoalStatus,
}

impl GoalStatus {
    /// The goal's state once the owner has moved it from this status to `to`.
    pub fn move_to(self, _: Owner, goal_id: &GoalId, to: Self) -> Result<GoalState> {
        let legal = match self {
            Self::Active if to == Self::Active => "Legal moves: pause, close.",
            Self::Paused if to == Self::Paused => "Legal moves: resume, close.",
            Self::Closed => "A closed goal has no moves. Add a new one with `loopx goal add`.",
            _ => {
                return Ok(GoalState {
                    goal_id: goal_id.clone(),
                    status: to,
                });
            }
        };
        Err(Error::new(
            Code::IllegalTransition,
            format!("goal `{goal_id}` is already {}", name_of(&self)),
            legal,
        ))
    }

    /// Fails if the goal is closed.
    pub fn check_not_closed(self, goal_id: &GoalId) -> Result<()> {
        if self == Self::Closed {
            self.check_active(goal_id)
        } else {
            Ok(())
        }
    }

    /// Fails if the goal is paused or closed.
    pub fn check_active(self, goal_id: &GoalId) -> Result<()> {
        let hint = match self {
            Self::Active => return Ok(()),
            Self::Paused => format!("The owner can run `loopx goal resume --goal-id {goal_id}`."),
            Self::Closed => "The owner can add a new goal with `loopx goal add`.".into(),
        };
        Err(Error::new(
            Code::IllegalTransition,
            format!("goal `{goal_id}` is {}", name_of(&self)),
            hint,
        ))
    }
}

impl Record for GoalState {
    type Id = GoalId;

    const KIND: &'static str = "goal";

    fn id(&self) -> &GoalId {
        &self.goal_id
    }

    fn scope(&self) -> &str {
        &self.goal_id
    }

    fn is_live(&self) -> bool {
        self.status != GoalStatus::Closed
    }
}
