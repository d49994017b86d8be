//! The pages, and the tabs of a goal.

mod authority;
pub mod collaboration;
mod decisions;
pub mod goals;
mod jobs;
mod overview;
mod todos;
mod turns;

use loopx_api::ListDecisions;
use loopx_kernel::goal::GoalStatus;
use loopx_kernel::names::{from_name, name_of};
use loopx_kernel::{GoalId, Result};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::layout::Page;
use super::page_context::PageContext;
use super::parts::{Tone, badge, label_of};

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

    fn link(self, context: &PageContext<'_>, goal_id: &GoalId) -> String {
        match self {
            Self::Overview => context.link(format!("/goals/{goal_id}")),
            tab => context.link(format!("/goals/{goal_id}/{}", name_of(&tab))),
        }
    }

    pub fn page(self, context: &PageContext<'_>, goal_id: &GoalId) -> Result<Page> {
        let waiting = context.ask(ListDecisions {
            goal_id: goal_id.clone(),
        })?;
        let (goal, pending) = (&waiting.goal, decisions::pending(&waiting));
        let head = html! {
            header.heading {
                h1 { (goal_id) } (goal_badge(goal.status))
                p.objective { (goal.objective) }
            }
            nav.tabs aria-label="Goal" {
                @for tab in Self::ALL {
                    a href=(tab.link(context, goal_id))
                        aria-current=[(tab == self).then_some("page")]
                    {
                        (label_of(&tab))
                        @if tab == Self::Decisions && !pending.is_empty() {
                            " " (badge(Tone::Warn, pending.len()))
                        }
                    }
                }
            }
        };
        let body = match self {
            Self::Overview => overview::body(context, goal_id, &pending),
            Self::Decisions => decisions::body(context, goal_id, pending),
            Self::Todos => todos::body(context, goal_id),
            Self::Jobs => jobs::body(context, goal_id),
            Self::Turns => turns::body(context, goal_id),
            Self::Authority => authority::body(context, goal_id),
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
