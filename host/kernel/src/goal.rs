//! Whether a goal is being worked on. What the goal is, and may do, is in the registry.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::name_of;
use crate::record::Record;
use crate::{Code, Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GoalStatus {
    #[default]
    Active,
    Paused,
    Closed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GoalState {
    pub goal_id: String,
    pub status: GoalStatus,
}

impl GoalStatus {
    pub fn check_move(self, goal_id: &str, to: Self) -> Result<()> {
        let legal = match self {
            Self::Active if to == Self::Active => "Legal moves: pause, close.",
            Self::Paused if to == Self::Paused => "Legal moves: resume, close.",
            Self::Closed => "A closed goal has no moves. Add a new one with `loopx goal add`.",
            _ => return Ok(()),
        };
        Err(Error::new(
            Code::IllegalTransition,
            format!("goal `{goal_id}` is already {}", name_of(&self)),
            legal,
        ))
    }

    pub fn check_not_closed(self, goal_id: &str) -> Result<()> {
        if self == Self::Closed {
            self.check_active(goal_id)
        } else {
            Ok(())
        }
    }

    pub fn check_active(self, goal_id: &str) -> Result<()> {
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
    const KIND: &'static str = "goal";

    fn id(&self) -> &str {
        &self.goal_id
    }

    fn scope(&self) -> &str {
        &self.goal_id
    }

    fn is_live(&self) -> bool {
        self.status != GoalStatus::Closed
    }
}
