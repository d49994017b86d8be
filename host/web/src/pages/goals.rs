//! All goals, with those that need the owner first.

use loopx_api::{GoalOverview, ListGoalOverviews};
use loopx_kernel::Result;
use loopx_kernel::safety::clip;
use maud::{Markup, html};

use super::{Tab, goal_badge};
use crate::layout::Page;
use crate::page_context::PageContext;
use crate::parts::{Tone, badge, count, empty};

const NEEDS_SHOWN: usize = 3;

pub fn page(context: &PageContext<'_>) -> Result<Page> {
    let (mut is_project, mut waiting) = (false, 0);
    let (goals, pager) = context.paged(|window| {
        let reply = context.ask(ListGoalOverviews { window })?;
        (is_project, waiting) = (reply.is_project, reply.decision_count);
        Ok(reply.goals)
    })?;
    let body = html! {
        @if !is_project {
            (empty(
                "This folder is not a loopx project.",
                "Run `loopx init` in it, or serve another with `--project`.",
            ))
        } @else if context.has_none(&goals) {
            (empty(
                "There are no goals yet.", "Add one: `loopx goal add --goal-id ID --objective TEXT`"
            ))
        } @else {
            p.objective {
                @if waiting == 0 { "Nothing is waiting for the owner." }
                @else { "Waiting for the owner: " (count(waiting, "decision")) "." }
            }
        }
        div.stack { @for overview in &goals { (goal(context, overview)) } }
        (pager)
    };
    Ok(Page::titled("Goals", body))
}

fn goal(context: &PageContext<'_>, overview: &GoalOverview) -> Markup {
    let GoalOverview {
        goal: summary,
        status,
        owner_actions: needs,
    } = overview;
    let id = &summary.goal_id;
    html! {
        article.box.needs[!needs.is_empty()] {
            header.line {
                h2 { a href=(Tab::Overview.link(context, id)) { (id) } }
                (goal_badge(summary.status))
                @if !needs.is_empty() { (badge(Tone::Warn, count(needs.len(), "decision"))) }
            }
            @if !summary.objective.is_empty() { p { (clip(&summary.objective, 300)) } }
            @if !needs.is_empty() {
                ul.bullets {
                    @for need in needs.iter().take(NEEDS_SHOWN) { li { (clip(&need.what, 160)) } }
                    @if needs.len() > NEEDS_SHOWN {
                        li.quiet { "and " (needs.len() - NEEDS_SHOWN) " more" }
                    }
                }
                p {
                    a.button.primary href=(Tab::Decisions.link(context, id)) { "See the decisions" }
                }
            }
            p.quiet { (status.happened) }
            p.meta {
                @for (name, number) in status.counts.named() {
                    @if *number > 0 { span { (number) " " (name) } }
                }
            }
        }
    }
}
