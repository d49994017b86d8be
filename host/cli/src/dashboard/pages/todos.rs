//! A goal's todos in full.

use loopx_kernel::Result;
use loopx_kernel::todo::{Board, Column, TodoStatus};
use maud::{Markup, html};

use crate::dashboard::parts::{Tone, badge, empty, label_of, sentence, words};
use crate::dashboard::visit::Visit;

pub fn none(goal_id: &str) -> Markup {
    empty(
        "There are no todos yet.",
        &format!("Add one: `loopx todo add --goal-id {goal_id} --text TEXT`"),
    )
}

pub fn body(visit: &Visit<'_>, board: &Board) -> Result<Markup> {
    let (items, pager) = visit.paged_from_start(|most| {
        let mut items = visit.project.board_items(board, most)?;
        items.sort_by_key(|item| item.column);
        Ok(items)
    })?;
    Ok(html! {
        @if visit.has_none(&items) { (none(&board.goal_id)) }
        @for group in items.chunk_by(|a, b| a.column == b.column) {
            section {
                h2 { (label_of(&group.first().map(|item| item.column))) }
                div.rows {
                    @for item in group {
                        article {
                            p { (item.text) }
                            @if let Some(reason) = &item.reason {
                                p.quiet { (words(&sentence(reason.trim_start_matches([' ', ':'])))) }
                            }
                            p.meta {
                                span { (item.todo_id) } span { (label_of(&item.priority)) }
                                @if let Some(pack) = &item.pack { span { "pack " (pack) } }
                                @if let Some(claim) = item.claim.as_ref().filter(|_| item.column != Column::Done) {
                                    span { "claimed by " (claim.agent_id) }
                                }
                                @if let Some(next) = item.successor.as_ref().filter(|next| *next != "none") {
                                    span { "followed by " (next) }
                                }
                                @if item.status == TodoStatus::Superseded { (badge(Tone::Plain, "Superseded")) }
                            }
                        }
                    }
                }
            }
        }
        (pager)
    })
}
