//! A goal at a glance: what needs the owner, where it stands, the packs' cards, the board and
//! recent work.

use loopx_api::{
    BoardOverview, Decisions, GetGoalOverview, ListJobDetails, ListTurnDetails, PackView, Status,
    Window,
};
use loopx_kernel::quota::QuotaUse;
use loopx_kernel::{GoalId, Result};
use maud::{Markup, Render, html};

use super::{Tab, decisions, jobs, todo_link, todos, turns};
use crate::card;
use crate::page_context::PageContext;
use crate::parts::{count, facts, humanize, number, plain, sentence, time, words};

/// How many of a list are shown here. Its tab has the rest.
pub const FEW: usize = 3;

pub fn body(context: &PageContext<'_>, id: &GoalId, waiting: &Decisions) -> Result<Markup> {
    let overview = context.ask(GetGoalOverview {
        goal_id: id.clone(),
    })?;
    let (status, views) = (&overview.status, &overview.status.packs);
    let window = Window {
        skip: 0,
        limit: FEW,
    };
    let goal_id = id.clone();
    let recent_jobs = context.ask(ListJobDetails { goal_id, window })?.jobs;
    let goal_id = id.clone();
    let recent_turns = context.ask(ListTurnDetails { goal_id, window })?.turns;
    let heading = |title: &str, tab: Tab, all: &str| {
        html! { header.section { h2 { (title) } a href=(tab.link(context, id)) { (all) } } }
    };
    Ok(html! {
        (decisions::first_few(context, waiting, &Tab::Decisions.link(context, id)))
        section.box.standing aria-label="Status" {
            (facts([
                ("Happened", plain(&status.happened)),
                ("Blocked", plain(&status.blocked)),
                ("Next", plain(next(&overview, waiting.total))),
                ("Worker", status.worker_alive.and_then(|is_alive| {
                    plain(if is_alive { "One is running." } else { "None is running." })
                })),
            ]))
            (quota(&status.quota))
        }
        @for view in views { (pack_card(view)) }
        section {
            (heading("Board", Tab::Todos, "All todos"))
            (columns(context, status))
            @for PackView { pack, view, .. }
                in views.iter().filter(|it| !it.view.lanes.is_empty())
            {
                h3.quiet { "Lanes of pack " (pack) }
                div.lanes {
                    @for it in &view.lanes {
                        (lane(&humanize(&it.name), it.count, it.items.iter().map(Render::render)))
                    }
                }
            }
        }
        @if !recent_jobs.is_empty() {
            section {
                (heading("Latest jobs and deliveries", Tab::Jobs, "All jobs"))
                div.rows { @for job in &recent_jobs { (jobs::row(context, job)) } }
            }
        }
        @if !recent_turns.is_empty() {
            section {
                (heading("Latest turns", Tab::Turns, "All turns"))
                div.rows { @for turn in &recent_turns { (turns::row(context, turn)) } }
            }
        }
    })
}

/// What comes next, in words for a page. The status's own `next` names a command.
fn next(overview: &BoardOverview, decisions: usize) -> Markup {
    let status = &overview.status;
    let (runnable, idle) = (&status.board.runnable, !overview.has_unfinished_turn);
    // One with a note is claimed.
    let first = runnable.iter().find(|card| card.note.is_none());
    html! {
        @match first {
            Some(first) if idle && status.quota.remaining_slots != Some(0) => {
                (first.todo_id) " is first in line: " (first.text)
            },
            None if idle && runnable.is_empty() && decisions > 0 => {
                "Nothing can run now. Waiting for the owner: " (count(decisions, "decision")) "."
            },
            _ => (words(&status.next)),
        }
    }
}

fn quota(quota: &QuotaUse) -> Markup {
    let QuotaUse {
        slots,
        window_hours,
        spent_slots,
        reserved_slots,
        next_slot_at,
        ..
    } = *quota;
    html! {
        div.quota {
            h2 { "Quota" }
            @if let Some(slots) = slots {
                p { strong { (spent_slots) " of " (count(slots as usize, "slot")) } " spent" }
                @let used = spent_slots.saturating_add(reserved_slots);
                progress max=(slots.max(1)) value=(used) aria-label="Slots used" {}
            } @else {
                p { strong { (count(spent_slots as usize, "slot")) } " spent, with no limit" }
            }
            p.meta {
                span { "in the last " (window_hours) " h" }
                @if reserved_slots > 0 { span { (reserved_slots) " reserved" } }
                @if let Some(at) = next_slot_at { span { "one comes free at " (time(at)) } }
            }
        }
    }
}

fn pack_card(PackView { pack, view, error }: &PackView) -> Markup {
    html! {
        @if let Some(error) = error {
            section.notice.bad {
                p { strong { "Pack " (pack) " has no card. " } (words(&sentence(error))) }
                p {
                    "The rest of this page is not affected. " code { "loopx doctor" }
                    " checks the pack."
                }
            }
        } @else if let Some(shown) = &view.card {
            (card::draw(pack, shown))
        }
    }
}

fn columns(context: &PageContext<'_>, status: &Status) -> Markup {
    if status.counts == Default::default() {
        return todos::none(&status.goal_id);
    }
    html! {
        div.lanes {
            @let columns = status.board.named().into_iter().zip(status.counts.named());
            @for ((name, cards), (_, total)) in columns {
                @let items = cards.iter().map(|card| html! {
                    (card.text)
                    span.meta {
                        (todo_link(context, &card.todo_id))
                        @if let Some(note) = &card.note { span { (note) } }
                    }
                });
                (lane(&humanize(name), *total as u64, items))
            }
        }
    }
}

fn lane(name: &str, total: u64, items: impl ExactSizeIterator<Item = Markup>) -> Markup {
    let total = usize::try_from(total).unwrap_or(usize::MAX);
    let more = total.saturating_sub(items.len());
    html! {
        div.lane.vacant[total == 0] {
            h3 { span { (name) } span.number { (number(total)) } }
            ul {
                @for item in items { li { (item) } }
                @if more > 0 && more < total { li.quiet { "and " (number(more)) " more" } }
            }
        }
    }
}
