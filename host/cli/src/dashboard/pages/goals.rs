//! All goals, with those that need the owner first.

use std::collections::HashSet;

use loopx_control::goals::GoalSummary;
use loopx_control::overview::OwnerAction;
use loopx_kernel::Result;
use loopx_kernel::goal::GoalStatus;
use loopx_kernel::safety::clip;
use maud::{Markup, html};

use super::{Tab, goal_badge};
use crate::dashboard::layout::Page;
use crate::dashboard::parts::{Tone, badge, count, empty};
use crate::dashboard::visit::Visit;

const NEEDS_SHOWN: usize = 3;

pub fn page(visit: &Visit<'_>) -> Result<Page> {
    let project = &visit.project;
    let with_needs = |summary: GoalSummary| {
        let needs =
            project.owner_actions(&project.board(&project.goal(Some(&summary.goal_id))?)?)?;
        Ok((summary, needs))
    };
    let mut goals = project
        .list_goals()?
        .into_iter()
        .map(with_needs)
        .collect::<Result<Vec<_>>>()?;
    goals.sort_by_key(|(summary, needs)| (needs.is_empty(), summary.status == GoalStatus::Closed));
    // A conversation's action can stand under several goals.
    let waiting = goals
        .iter()
        .flat_map(|(_, needs)| needs)
        .map(|need| &need.command)
        .collect::<HashSet<_>>()
        .len();
    let (goals, pager) = visit.paged_from_start(|_| Ok(goals))?;
    let body = html! {
        @if !project.registry()?.exists() {
            (empty("This folder is not a loopx project.", "Run `loopx init` in it, or serve another with `--project`."))
        } @else if visit.has_none(&goals) {
            (empty("There are no goals yet.", "Add one: `loopx goal add --goal-id ID --objective TEXT`"))
        } @else {
            p.objective {
                @if waiting == 0 { "Nothing is waiting for the owner." }
                @else { "Waiting for the owner: " (count(waiting, "decision")) "." }
            }
        }
        div.stack { @for (summary, needs) in &goals { (goal(visit, summary, needs)?) } }
        (pager)
    };
    Ok(Page::titled("Goals", body))
}

fn goal(visit: &Visit<'_>, summary: &GoalSummary, needs: &[OwnerAction]) -> Result<Markup> {
    let (project, id) = (&visit.project, summary.goal_id.as_str());
    let goal = project.goal(Some(id))?;
    let status = project.kernel_status(&goal, &project.board(&goal)?)?;
    Ok(html! {
        article.box.needs[!needs.is_empty()] {
            header.line {
                h2 { a href=(Tab::Overview.link(visit, id)) { (id) } }
                (goal_badge(summary.status))
                @if !needs.is_empty() { (badge(Tone::Warn, count(needs.len(), "decision"))) }
            }
            @if !summary.objective.is_empty() { p { (clip(&summary.objective, 300)) } }
            @if !needs.is_empty() {
                ul.bullets {
                    @for need in needs.iter().take(NEEDS_SHOWN) { li { (clip(&need.what, 160)) } }
                    @if needs.len() > NEEDS_SHOWN { li.quiet { "and " (needs.len() - NEEDS_SHOWN) " more" } }
                }
                p { a.button.primary href=(Tab::Decisions.link(visit, id)) { "See the decisions" } }
            }
            p.quiet { (status.happened) }
            p.meta {
                @for (name, number) in status.counts.named() { @if *number > 0 { span { (number) " " (name) } } }
            }
        }
    })
}
