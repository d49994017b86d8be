//! The first page: what needs a decision, what happened since the last visit, and the goals.

use std::sync::atomic::Ordering;

use loopx_api::{
    Decisions, GoalActivity, GoalOverview, ListActivity, ListDecisions, ListGoalOverviews, Look,
    RecordVisit, Window,
};
use loopx_kernel::names::name_of;
use loopx_kernel::safety::clip;
use loopx_kernel::{Result, Time};
use maud::{Markup, html};

use super::{Tab, decisions, goal_badge, todo_link, turn_link};
use crate::layout::Page;
use crate::page_context::PageContext;
use crate::parts::{Tone, badge, count, empty, number, time};

/// How many decisions are shown, and how many todos of each kind in a goal's activity.
const SHOWN: usize = 5;
const HOUR_MILLIS: i64 = 3_600_000;

pub fn page(context: &PageContext<'_>) -> Result<Page> {
    let mut is_project = false;
    let (goals, pager) = context.paged(|window| {
        let reply = context.ask(ListGoalOverviews { window })?;
        is_project = reply.is_project;
        Ok(reply.goals)
    })?;
    if !is_project {
        let next = "Run `loopx init` in it, or serve another with `--project`.";
        return Ok(Page::titled(
            "Home",
            empty("This folder is not a loopx project.", next),
        ));
    }
    let waiting = context.ask(ListDecisions {
        goal_id: None,
        window: Window {
            skip: 0,
            limit: SHOWN,
        },
    })?;
    let (period, since) = period(context)?;
    let activity = context.ask(ListActivity { since })?.goals;
    let head = html! {
        header.heading {
            h1 { "Home" } (workers(&activity))
            p.objective {
                @if waiting.total == 0 { "Nothing is waiting for the owner." }
                @else { "Waiting for the owner: " (count(waiting.total, "decision")) "." }
            }
        }
    };
    let body = html! {
        @if context.is_first_page() {
            (decisions::first_few(context, &waiting, &context.link("/decisions")))
            @if !activity.is_empty() { (happened(context, period, &activity)) }
        }
        section #goals {
            h2 { "Goals" }
            @if context.has_none(&goals) {
                (empty(
                    "There are no goals yet.",
                    "Add one: `loopx goal add --goal-id ID --objective TEXT`",
                ))
            }
            div.rows { @for overview in &goals { (goal(context, overview, &waiting)) } }
        }
        (pager)
    };
    Ok(Page::new("Home", head, body))
}

/// The heading of the activity, with links to other periods, and the time at which it starts.
fn period(context: &PageContext<'_>) -> Result<(Markup, Time)> {
    let look = if context.query.text("live").is_some() {
        Look::Automatic
    } else if context
        .server
        .has_been_visited
        .swap(true, Ordering::Relaxed)
    {
        Look::Again
    } else {
        Look::First
    };
    let visit = context.ask(RecordVisit { look })?;
    let last_visit = visit
        .previous
        .filter(|_| context.query.text("hours").is_none());
    let hours = context.query.number("hours")?.unwrap_or(24);
    let millis = i64::try_from(hours)
        .unwrap_or(i64::MAX)
        .saturating_mul(HOUR_MILLIS);
    let start = Time::from_millis(visit.now.millis().saturating_sub(millis).max(0));
    let length = |hours: usize| match hours {
        48.. if hours.is_multiple_of(24) => count(hours / 24, "day"),
        _ => count(hours, "hour"),
    };
    let heading = html! {
        header.section {
            h2 {
                @if let Some(at) = last_visit { "Since your last visit, " (time(at)) }
                @else { "In the last " (length(hours)) }
            }
            nav.line aria-label="Period" {
                @if visit.previous != last_visit {
                    a href=(context.here_with("hours", "")) { "Last visit" }
                }
                @for other in [24, 7 * 24] {
                    @if last_visit.is_some() || other != hours {
                        a href=(context.here_with("hours", other)) { (length(other)) }
                    }
                }
            }
        }
    };
    Ok((heading, last_visit.unwrap_or(start)))
}

fn workers(goals: &[GoalActivity]) -> Markup {
    match goals.iter().filter(|goal| goal.worker_alive).count() {
        0 => badge(Tone::Warn, "No worker is running"),
        all if all == goals.len() => badge(Tone::Good, "A worker is running"),
        some => badge(
            Tone::Good,
            format!("A worker is running for {some} of {} goals", goals.len()),
        ),
    }
}

fn happened(context: &PageContext<'_>, period: Markup, goals: &[GoalActivity]) -> Markup {
    let is_busy =
        |goal: &&GoalActivity| goal.activity.turn_count + goal.activity.completed_count > 0;
    let busy: Vec<_> = goals.iter().filter(is_busy).collect();
    html! {
        section #activity {
            (period)
            @if busy.is_empty() { (empty("No turn ended, and no todo was completed.", "")) }
            div.rows { @for goal in busy { (activity(context, goal)) } }
        }
    }
}

fn activity(context: &PageContext<'_>, goal: &GoalActivity) -> Markup {
    let GoalActivity {
        goal_id, activity, ..
    } = goal;
    let minutes = usize::try_from(activity.turn_seconds.div_ceil(60)).unwrap_or(usize::MAX);
    let is_cut = activity.failing.len() > SHOWN || activity.completed_count > SHOWN;
    html! {
        article {
            header.line {
                h3 { a href=(Tab::Overview.link(context, goal_id)) { (goal_id) } }
                p.meta {
                    span { (count(activity.completed_count, "todo")) " completed" }
                    span {
                        (count(activity.turn_count, "turn")) ", "
                        (number(activity.failed_turn_count)) " failed"
                    }
                    @if minutes > 0 { span { (count(minutes, "minute")) " of work" } }
                    span { (count(activity.spent_slots as usize, "slot")) " spent" }
                }
            }
            ul.events {
                @for todo in activity.failing.iter().take(SHOWN) {
                    li {
                        (badge(Tone::Bad, "Failed"))
                        div {
                            p { (todo_link(context, &todo.todo_id)) " " (todo.text) }
                            p.meta {
                                span { (todo.summary) }
                                @if todo.failure_count > 1 {
                                    span { (todo.failure_count) " times" }
                                }
                                (turn_link(context, &todo.turn_id, "Logs and changes"))
                            }
                        }
                    }
                }
                @for todo in activity.completed.iter().take(SHOWN) {
                    li {
                        (badge(Tone::Good, "Done"))
                        div {
                            p { (todo_link(context, &todo.todo_id)) " " (todo.text) }
                            p.meta {
                                span { (name_of(&todo.validation_status)) }
                                @if let Some(id) = &todo.turn_id {
                                    (turn_link(context, id, "Logs and changes"))
                                }
                            }
                        }
                    }
                }
            }
            @if is_cut {
                p.quiet {
                    "Only the latest are shown. "
                    a href=(Tab::Turns.link(context, goal_id)) { "All turns" }
                }
            }
        }
    }
}

fn goal(context: &PageContext<'_>, overview: &GoalOverview, waiting: &Decisions) -> Markup {
    let GoalOverview { goal, status } = overview;
    let id = &goal.goal_id;
    html! {
        article {
            header.line {
                h3 { a href=(Tab::Overview.link(context, id)) { (id) } }
                (goal_badge(goal.status))
                @if let Some(decisions @ 1..) = waiting.counts.get(id).copied() {
                    (badge(Tone::Warn, count(decisions, "decision")))
                }
            }
            @if !goal.objective.is_empty() { p { (clip(&goal.objective, 300)) } }
            p.meta {
                span {
                    @if status.worker_alive == Some(true) { "has a worker" } @else { "no worker" }
                }
                @for (name, todos) in status.counts.named() {
                    @if *todos > 0 { span { (number(*todos)) " " (name) } }
                }
            }
        }
    }
}
