//! The pages, and the tabs of a goal.

mod authority;
pub mod collaboration;
mod decisions;
pub mod goals;
mod jobs;
mod overview;
mod todos;
mod turns;

use loopx_kernel::Result;
use loopx_kernel::goal::GoalStatus;
use loopx_kernel::names::{from_name, name_of};
use loopx_kernel::safety::{MAX_PROSE, scrub};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::layout::Page;
use super::parts::{Tone, badge, label_of};
use super::visit::Visit;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tab {
    Overview,
    Decisions,
    Todos,
    Jobs,
    Turns,
    Authority,
}

impl Tab {
    const ALL: [Self; 6] = [
        Self::Overview,
        Self::Decisions,
        Self::Todos,
        Self::Jobs,
        Self::Turns,
        Self::Authority,
    ];

    pub fn named(name: &str) -> Option<Self> {
        from_name(name).ok()
    }

    fn link(self, visit: &Visit<'_>, goal_id: &str) -> String {
        match self {
            Self::Overview => visit.link(format!("/goals/{goal_id}")),
            tab => visit.link(format!("/goals/{goal_id}/{}", name_of(&tab))),
        }
    }

    pub fn page(self, visit: &Visit<'_>, goal_id: &str) -> Result<Page> {
        let goal = visit.project.goal(Some(goal_id))?;
        let board = visit.project.board(&goal)?;
        let needs = decisions::needs(visit, &board)?;
        let head = html! {
            header.heading {
                h1 { (goal.id) } (goal_badge(board.status))
                p.objective { (scrub(&goal.objective, MAX_PROSE)) }
            }
            nav.tabs aria-label="Goal" {
                @for tab in Self::ALL {
                    a href=(tab.link(visit, goal_id)) aria-current=[(tab == self).then_some("page")] {
                        (label_of(&tab))
                        @if tab == Self::Decisions && !needs.is_empty() { " " (badge(Tone::Warn, needs.len())) }
                    }
                }
            }
        };
        let body = match self {
            Self::Overview => overview::body(visit, &goal, &board, &needs),
            Self::Decisions => decisions::body(visit, &board, needs),
            Self::Todos => todos::body(visit, &board),
            Self::Jobs => jobs::body(visit, goal_id),
            Self::Turns => turns::body(visit, goal_id),
            Self::Authority => authority::body(visit, goal_id),
        }?;
        Ok(Page {
            title: format!("{goal_id}: {}", label_of(&self)),
            head,
            body,
            done: None,
        })
    }
}

fn goal_badge(status: GoalStatus) -> Markup {
    let tone = match status {
        GoalStatus::Active => Tone::Good,
        GoalStatus::Paused => Tone::Warn,
        GoalStatus::Closed => Tone::Plain,
    };
    badge(tone, label_of(&status))
}
