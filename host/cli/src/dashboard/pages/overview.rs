//! A goal at a glance: what needs the owner, where it stands, the packs' cards, the board and recent work.

use loopx_control::overview::Status;
use loopx_control::packs::views::PackView;
use loopx_kernel::Result;
use loopx_kernel::quota::QuotaUse;
use loopx_kernel::registry::Goal;
use loopx_kernel::todo::Board;
use maud::{Markup, Render, html};

use super::decisions::Need;
use super::{Tab, jobs, todos, turns};
use crate::dashboard::card;
use crate::dashboard::parts::{count, facts, plain, sentence, spelled, time, words};
use crate::dashboard::visit::Visit;

/// How many of a list are shown here. Its tab has the rest.
const FEW: usize = 3;

pub fn body(visit: &Visit<'_>, goal: &Goal, board: &Board, needs: &[Need<'_>]) -> Result<Markup> {
    let (project, id) = (&visit.project, goal.id.as_str());
    let (status, views) = (
        project.kernel_status(goal, board)?,
        project.pack_views(goal, true)?,
    );
    let (recent_jobs, recent_turns) = (
        project.list_jobs(Some(id), 0, FEW)?,
        project.list_turns(Some(id), 0, FEW)?,
    );
    let heading = |title: &str, tab: Tab, all: &str| {
        html! { header.section { h2 { (title) } a href=(tab.link(visit, id)) { (all) } } }
    };
    Ok(html! {
        @if !needs.is_empty() {
            section {
                (heading("Needs the owner", Tab::Decisions, &format!("All decisions ({})", needs.len())))
                div.stack { @for need in needs.iter().take(FEW) { (need.draw(visit)?) } }
            }
        }
        section.box.standing aria-label="Status" {
            (facts([
                ("Happened", plain(&status.happened)),
                ("Blocked", plain(&status.blocked)),
                ("Next", plain(next(&status, board, needs.len()))),
            ]))
            (quota(&status.quota))
        }
        @for view in &views { (pack_card(view)) }
        section {
            (heading("Board", Tab::Todos, "All todos"))
            (columns(&status))
            @for PackView { pack, view, .. } in views.iter().filter(|shown| !shown.view.lanes.is_empty()) {
                h3.quiet { "Lanes of pack " (pack) }
                div.lanes {
                    @for it in &view.lanes { (lane(&spelled(&it.name), it.count, it.items.iter().map(Render::render))) }
                }
            }
        }
        @if !recent_jobs.is_empty() {
            section {
                (heading("Latest jobs and deliveries", Tab::Jobs, "All jobs"))
                div.rows { @for intent in &recent_jobs { (jobs::row(visit, intent)) } }
            }
        }
        @if !recent_turns.is_empty() {
            section {
                (heading("Latest turns", Tab::Turns, "All turns"))
                div.rows { @for turn in &recent_turns { (turns::row(visit, turn)?) } }
            }
        }
    })
}

/// The status speaks to a shell. Here the decisions have buttons, and a todo is known by its text.
fn next(status: &Status, board: &Board, decisions: usize) -> Markup {
    let (runnable, idle) = (&status.board.runnable, board.turns.is_empty());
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
                p { "The rest of this page is not affected. " code { "loopx doctor" } " checks the pack." }
            }
        } @else if let Some(shown) = &view.card {
            (card::draw(pack, shown))
        }
    }
}

fn columns(status: &Status) -> Markup {
    if status.counts == Default::default() {
        return todos::none(&status.goal_id);
    }
    html! {
        div.lanes {
            @for ((name, cards), (_, total)) in status.board.named().into_iter().zip(status.counts.named()) {
                @let items = cards.iter().map(|card| html! {
                    (card.text)
                    span.meta { span { (card.todo_id) } @if let Some(note) = &card.note { span { (note) } } }
                });
                (lane(&spelled(name), *total as u64, items))
            }
        }
    }
}

fn lane(name: &str, total: u64, items: impl ExactSizeIterator<Item = Markup>) -> Markup {
    let more = total.saturating_sub(items.len() as u64);
    html! {
        div.lane.vacant[total == 0] {
            h3 { span { (name) } span.number { (total) } }
            ul {
                @for item in items { li { (item) } }
                @if more > 0 && more < total { li.quiet { "and " (more) " more" } }
            }
        }
    }
}
