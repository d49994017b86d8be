//! A goal's todos in full.

use loopx_api::{ListTodos, TodoList};
use loopx_kernel::todo::{Column, TodoStatus};
use loopx_kernel::{GoalId, Result};
use maud::{Markup, html};

use crate::page_context::PageContext;
use crate::parts::{Tone, badge, empty, label_of, sentence, words};

pub fn none(goal_id: &str) -> Markup {
    empty(
        "There are no todos yet.",
        &format!("Add one: `loopx todo add --goal-id {goal_id} --text TEXT`"),
    )
}

pub fn body(context: &PageContext<'_>, goal_id: &GoalId) -> Result<Markup> {
    let (items, pager) = context.paged_from_start(|most| {
        let request = ListTodos {
            goal_id: Some(goal_id.clone()),
            ended: Some(most),
            ..ListTodos::default()
        };
        let TodoList::Board {
            todos: mut items, ..
        } = context.ask(request)?
        else {
            return Ok(Vec::new());
        };
        items.sort_by_key(|item| item.column);
        Ok(items)
    })?;
    Ok(html! {
        @if context.has_none(&items) { (none(goal_id)) }
        @for group in items.chunk_by(|a, b| a.column == b.column) {
            section {
                h2 { (label_of(&group.first().map(|item| item.column))) }
                div.rows {
                    @for item in group {
                        article {
                            p { (item.text) }
                            @if let Some(reason) = &item.reason {
                                p.quiet {
                                    (words(&sentence(reason.trim_start_matches([' ', ':']))))
                                }
                            }
                            p.meta {
                                span { (item.todo_id) } span { (label_of(&item.priority)) }
                                @if let Some(pack) = &item.pack { span { "pack " (pack) } }
                                @let is_open = item.column != Column::Done;
                                @if let Some(claim) = item.claim.as_ref().filter(|_| is_open) {
                                    span { "claimed by " (claim.agent_id) }
                                }
                                @let successor = item.successor.as_ref();
                                @if let Some(next) = successor.filter(|next| *next != "none") {
                                    span { "followed by " (next) }
                                }
                                @if item.status == TodoStatus::Superseded {
                                    (badge(Tone::Plain, "Superseded"))
                                }
                            }
                        }
                    }
                }
            }
        }
        (pager)
    })
}
