//! `init` and `goal`.

use clap::{Args, Subcommand};
use loopx_control::Project;
use loopx_kernel::Result;
use loopx_kernel::goal::GoalStatus;
use loopx_kernel::markdown::inline;
use loopx_kernel::names::name_of;
use loopx_kernel::quota::Quota;
use loopx_kernel::registry::Goal;

use crate::args::GoalFlag;
use crate::reply::Reply;

#[derive(Subcommand)]
pub enum GoalVerb {
    /// Add a goal to the registry (owner).
    Add(NewGoal),
    /// List the goals.
    List,
    /// Stop new work on a goal (owner).
    Pause(GoalFlag),
    /// Let work on a paused goal go on (owner).
    Resume(GoalFlag),
    /// End a goal for good; its state stays readable (owner).
    Close(GoalFlag),
}

#[derive(Args)]
pub struct NewGoal {
    /// A name for the goal.
    #[arg(long, value_name = "ID")]
    goal_id: String,
    /// What it is to achieve.
    #[arg(long, value_name = "TEXT")]
    objective: String,
    /// Only these agents may act on it (repeatable).
    #[arg(long = "agent", value_name = "ID", value_delimiter = ',')]
    agents: Vec<String>,
    /// Files that packs may read (repeatable).
    #[arg(long, value_name = "GLOB")]
    read_scope: Vec<String>,
    /// Files that a turn may change (repeatable) [default: none].
    #[arg(long, value_name = "GLOB")]
    write_scope: Vec<String>,
    /// Quota slots in the window [default: no limit].
    #[arg(long, value_name = "N")]
    slots: Option<u32>,
    /// The quota's rolling window.
    #[arg(long, value_name = "HOURS", default_value_t = 24, requires = "slots", value_parser = clap::value_parser!(u32).range(1..))]
    window_hours: u32,
}

impl GoalVerb {
    pub fn run(self, project: &Project) -> Result<Reply> {
        let goal = match self {
            Self::List => {
                let empty = "There are no goals. Add one with `loopx goal add`.";
                return Ok(Reply::of("goals", project.list_goals()?).tabulated(
                    "goals",
                    &["goal_id", "status", "objective"],
                    empty,
                ));
            }
            Self::Add(NewGoal {
                goal_id: id,
                objective,
                agents,
                read_scope,
                write_scope,
                slots,
                window_hours,
            }) => {
                let quota = slots.map(|slots| Quota {
                    slots,
                    window_hours: window_hours.into(),
                });
                project.add_goal(&Goal {
                    id,
                    objective,
                    agents,
                    read_scope,
                    write_scope,
                    quota,
                    ..Goal::default()
                })
            }
            Self::Pause(goal) => project.move_goal(goal.id(), GoalStatus::Paused),
            Self::Resume(goal) => project.move_goal(goal.id(), GoalStatus::Active),
            Self::Close(goal) => project.move_goal(goal.id(), GoalStatus::Closed),
        };
        let goal = goal?;
        let objective = if goal.objective.is_empty() {
            ".".into()
        } else {
            format!(": {}", inline(&goal.objective))
        };
        let text = format!(
            "Goal {} is {}{objective}\n",
            goal.goal_id,
            name_of(&goal.status)
        );
        Ok(Reply::of("goal", goal).with_text(text))
    }
}

pub fn init(project: &Project) -> Result<Reply> {
    let (created, registry) = (
        project.init()?,
        project.location.show(&project.location.registry),
    );
    let text = match created {
        true => format!(
            "Created {registry}. Next: `loopx goal add --goal-id ID --objective TEXT --write-scope 'out/**'`.\n"
        ),
        false => format!("{registry} exists already, and was left as it is.\n"),
    };
    Ok(Reply::of("created", created)
        .and("registry", registry)
        .with_text(text))
}
