//! `goal`.

use std::process::ExitCode;

use clap::Subcommand;
use loopx_api::{AddGoal, CloseGoal, GoalList, GoalReply, ListGoals, PauseGoal, ResumeGoal};
use loopx_kernel::markdown::inline;
use loopx_kernel::names::name_of;

use crate::client::Client;
use crate::draw::{Draw, table};

#[derive(Subcommand)]
pub enum GoalVerb {
    Add(AddGoal),
    List(ListGoals),
    Pause(PauseGoal),
    Resume(ResumeGoal),
    Close(CloseGoal),
}

impl GoalVerb {
    pub fn run(self, client: &Client) -> ExitCode {
        match self {
            Self::Add(request) => client.send(request),
            Self::List(request) => client.send(request),
            Self::Pause(request) => client.send(request),
            Self::Resume(request) => client.send(request),
            Self::Close(request) => client.send(request),
        }
    }
}

impl Draw for GoalList {
    fn draw(&self) -> String {
        table(
            &self.goals,
            &["goal_id", "status", "objective"],
            "There are no goals. Add one with `loopx goal add`.",
        )
    }
}

impl Draw for GoalReply {
    fn draw(&self) -> String {
        let goal = &self.goal;
        let objective = if goal.objective.is_empty() {
            ".".into()
        } else {
            format!(": {}", inline(&goal.objective))
        };
        format!(
            "Goal {} is {}{objective}\n",
            goal.goal_id,
            name_of(&goal.status)
        )
    }
}
