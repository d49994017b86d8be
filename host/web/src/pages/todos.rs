//! A goal's todos, with a search.

use loopx_api::{BoardItem, ListTodos, TodoList};
use loopx_kernel::names::is_id;
use loopx_kernel::todo::{Column, TodoStatus};
use loopx_kernel::{GoalId, Result};
use maud::{Markup, html};

use super::todo_form::PRIORITIES;
use crate::page_context::PageContext;
use crate::parts::{Tone, badge, count, empty, label_of, options, select, sentence, words};

const STATUSES: [TodoStatus; 7] = [
    TodoStatus::Draft,
    TodoStatus::Open,
    TodoStatus::Deferred,
    TodoStatus::Monitoring,
    TodoStatus::Review,
    TodoStatus::Done,
    TodoStatus::Superseded,
];

pub fn none(goal_id: &str) -> Markup {
    empty(
        "There are no todos yet.",
        &format!("Add one: `loopx todo add --goal-id {goal_id} --text TEXT`"),
    )
}

pub fn body(context: &PageContext<'_>, goal_id: &GoalId) -> Result<Markup> {
    let query = &context.query;
    let (search, status, priority) = (
        query.text("q"),
        query.choice("status")?,
        query.choice("priority")?,
    );
    let is_filtered = search.is_some() || status.is_some() || priority.is_some();
    let mut found = 0;
    let (items, pager) = context.paged(|window| {
        let request = ListTodos {
            goal_id: Some(goal_id.clone()),
            search,
            status: Vec::from_iter(status),
            priority,
            limit: window.limit.try_into().ok(),
            offset: window.skip,
            ended: Some(usize::MAX),
            titles_only: !context.is_owner(),
            ..ListTodos::default()
        };
        let TodoList::Board { todos, total, .. } = context.ask(request)? else {
            return Ok(Vec::new());
        };
        found = total;
        Ok(todos)
    })?;
    let wanted = query.get("q").trim();
    Ok(html! {
        form.search method="get" action=(context.path) role="search" {
            input type="hidden" name="token" value=(context.server.guard.token);
            label { "Words" input type="search" name="q" value=(query.get("q")); }
            label {
                "Status" (select("status", query.get("status"), options(Some("Any"), &STATUSES)))
            }
            label {
                "Priority"
                (select("priority", query.get("priority"), options(Some("Any"), &PRIORITIES)))
            }
            button.button { "Search" }
        }
        section {
            header.section {
                h2 { (count(found, "todo")) @if is_filtered { " found" } }
                @if context.is_owner() {
                    a.button.primary href=(context.link(format!("/goals/{goal_id}/todos/new"))) {
                        "Add a todo"
                    }
                }
            }
            @if wanted.starts_with("todo-") && is_id(wanted) {
                p { "Go to " (super::todo_link(context, &wanted.into())) "." }
            } @else if found == 0 && is_filtered {
                (empty("No todo matches.", "A todo must have each word in its text."))
            } @else if found == 0 {
                (none(goal_id))
            }
            div.rows { @for item in &items { (row(context, item)) } }
        }
        (pager)
    })
}

pub fn state(status: TodoStatus, column: Column) -> Markup {
    match (status, column) {
        (TodoStatus::Superseded, _) => badge(Tone::Plain, "Superseded"),
        (TodoStatus::Draft, _) => badge(Tone::Warn, "Draft"),
        (_, Column::Review) => badge(Tone::Warn, "Review"),
        (_, Column::Done) => badge(Tone::Good, "Done"),
        (_, Column::Runnable) => badge(Tone::Busy, "Runnable"),
        (_, column) => badge(Tone::Plain, label_of(&column)),
    }
}

/// What holds a todo up. The host's words for that follow the todo's id.
pub fn reason(reason: &str) -> Markup {
    words(&sentence(reason.trim_start_matches([' ', ':'])))
}

fn row(context: &PageContext<'_>, item: &BoardItem) -> Markup {
    html! {
        article {
            p { a.title href=(context.link(format!("/todos/{}", item.todo_id))) { (item.text) } }
            @if let Some(why) = &item.reason { p.quiet { (reason(why)) } }
            p.meta {
                (state(item.status, item.column))
                span { (item.todo_id) } span { (label_of(&item.priority)) }
                @if let Some(pack) = &item.pack { span { "pack " (pack) } }
                @if let Some(claim) = &item.claim { span { "claimed by " (claim.agent_id) } }
                @if let Some(next) = item.successor.as_ref().filter(|next| *next != "none") {
                    span { "followed by " (next) }
                }
            }
        }
    }
}
