//! The pages, and the tabs of a goal.

mod authority;
pub mod changes;
pub mod collaboration;
pub mod decisions;
pub mod gates;
pub mod home;
pub mod jobs;
mod overview;
pub mod todo;
pub mod todo_form;
mod todos;
pub mod turns;

use loopx_api::{GetGoal, ListDecisions, Window};
use loopx_kernel::goal::GoalStatus;
use loopx_kernel::names::{from_name, name_of};
use loopx_kernel::{GoalId, Result, TodoId, TurnId};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::act::{Act, buttons};
use crate::layout::Page;
use crate::page_context::PageContext;
use crate::parts::{Tone, badge, label_of, number};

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
        let goal = context.ask(GetGoal {
            goal_id: goal_id.clone(),
        })?;
        let waiting = context.ask(ListDecisions {
            goal_id: Some(goal_id.clone()),
            window: Window {
                skip: 0,
                limit: overview::FEW,
            },
        })?;
        let moves: &[Act] = match goal.status {
            GoalStatus::Active => &[Act::PauseGoal],
            GoalStatus::Paused => &[Act::ResumeGoal],
            GoalStatus::Closed => &[],
        };
        let head = html! {
            header.heading {
                h1 { (goal_id) } (goal_badge(goal.status))
                div.line.aside { (buttons(context, moves, goal_id)) }
                p.objective { (goal.objective) }
            }
            nav.tabs aria-label="Goal" {
                @for tab in Self::ALL {
                    a href=(tab.link(context, goal_id))
                        aria-current=[(tab == self).then_some("page")]
                    {
                        (label_of(&tab))
                        @if tab == Self::Decisions && waiting.total > 0 {
                            " " (badge(Tone::Warn, number(waiting.total)))
                        }
                    }
                }
            }
        };
        let body = match self {
            Self::Overview => overview::body(context, goal_id, &waiting),
            Self::Decisions => decisions::body(context, goal_id, &waiting),
            Self::Todos => todos::body(context, goal_id),
            Self::Jobs => jobs::body(context, goal_id),
            Self::Turns => turns::body(context, goal_id),
            Self::Authority => authority::body(context, goal_id),
        }?;
        Ok(Page::new(
            &format!("{goal_id}: {}", label_of(&self)),
            head,
            body,
        ))
    }

    /// The head of a page about one entry of this tab's list.
    fn head_of_entry(
        self,
        context: &PageContext<'_>,
        goal_id: &GoalId,
        title: &str,
        rest: Markup,
    ) -> Markup {
        html! {
            header.heading {
                nav.crumbs aria-label="Goal" {
                    a href=(Self::Overview.link(context, goal_id)) { (goal_id) } " / "
                    a href=(self.link(context, goal_id)) { (label_of(&self)) }
                }
                h1 { (title) } (rest)
            }
        }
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

fn todo_link(context: &PageContext<'_>, id: &TodoId) -> Markup {
    html! { a href=(context.link(format!("/todos/{id}"))) { (id) } }
}

fn turn_link(context: &PageContext<'_>, id: &TurnId, label: &str) -> Markup {
    html! { a href=(context.link(format!("/turns/{id}"))) { (label) } }
}
