//! Adding, listing, pausing, resuming and closing goals.

use clap::Args;
use loopx_kernel::goal::GoalStatus;
use loopx_kernel::{AgentId, GoalId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

verbs! {
    "goal add": AddGoal -> GoalReply, Owner;
    "goal list": ListGoals -> GoalList, Anyone;
    "goal pause": PauseGoal -> GoalReply, Owner;
    "goal resume": ResumeGoal -> GoalReply, Owner;
    "goal close": CloseGoal -> GoalReply, Owner;
}

/// Add a goal to the registry (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct AddGoal {
    /// A name for the goal.
    #[arg(long, value_name = "ID")]
    pub goal_id: GoalId,
    /// What it is to achieve.
    #[arg(long, value_name = "TEXT")]
    pub objective: String,
    /// Only these agents may act on it (repeatable).
    #[arg(long = "agent", value_name = "ID", value_delimiter = ',')]
    #[serde(default)]
    pub agents: Vec<AgentId>,
    /// Files that packs may read (repeatable).
    #[arg(long, value_name = "GLOB")]
    #[serde(default)]
    pub read_scope: Vec<String>,
    /// Files that a turn may change (repeatable) [default: none].
    #[arg(long, value_name = "GLOB")]
    #[serde(default)]
    pub write_scope: Vec<String>,
    /// Quota slots in the window [default: no limit].
    #[arg(long, value_name = "N")]
    pub slots: Option<u32>,
    /// The quota's rolling window.
    #[arg(long, value_name = "HOURS", default_value_t = 24, requires = "slots")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    #[serde(default = "one_day")]
    pub window_hours: u32,
}

/// List the goals.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ListGoals {}

/// Stop new work on a goal (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct PauseGoal {
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// Let work on a paused goal go on (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ResumeGoal {
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// End a goal for good; its state stays readable (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct CloseGoal {
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// The goal after the change.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GoalReply {
    pub goal: GoalSummary,
}

/// The goals that the caller may act on.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GoalList {
    pub goals: Vec<GoalSummary>,
}

/// A goal's name, objective and status.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GoalSummary {
    pub goal_id: GoalId,
    pub objective: String,
    pub status: GoalStatus,
}

fn one_day() -> u32 {
    24
}
