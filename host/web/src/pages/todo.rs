//! One todo: its whole text, its check, what it waits for, and its turns.

use loopx_api::{RelatedTodo, ShowTodo, TodoDetail};
use loopx_kernel::names::name_of;
use loopx_kernel::record::Record;
use loopx_kernel::todo::{Check, TodoStatus};
use loopx_kernel::{Result, TodoId};
use maud::{Markup, html};

use super::{Tab, todo_link, todos, turn_link, turns};
use crate::act::{Act, buttons};
use crate::layout::Page;
use crate::page_context::{PAGE_SIZE, PageContext};
use crate::parts::{exact_text, facts, label_of, number, pairs, plain, time, withheld};

pub fn page(context: &PageContext<'_>, todo_id: TodoId) -> Result<Page> {
    let detail = context.ask(ShowTodo {
        todo_id,
        goal_id: None,
    })?;
    let (todo, id) = (&detail.todo, &detail.todo.todo_id);
    let acts: &[Act] = match todo.status {
        TodoStatus::Draft | TodoStatus::Review | TodoStatus::Deferred => {
            &[Act::AcceptTodo, Act::DropTodo]
        }
        TodoStatus::Open | TodoStatus::Monitoring => &[Act::DropTodo],
        TodoStatus::Done | TodoStatus::Superseded => &[],
    };
    let beside_title = html! {
        (todos::state(todo.status, detail.column))
        div.line.aside {
            @if context.is_owner() && todo.is_live() {
                a.button href=(context.link(format!("/todos/{id}/edit"))) { "Edit" }
            }
            (buttons(context, acts, id))
        }
    };
    let body = html! {
        @if let Some(why) = &detail.reason { p.notice { (todos::reason(why)) } }
        section.box aria-label="Text" { (text(context, &detail)) }
        section.box aria-label="Properties" { (properties(context, &detail)) }
        @if !detail.turns.is_empty() {
            section {
                h2 { "Latest turns" }
                div.rows {
                    @for turn in &detail.turns {
                        article {
                            div.line {
                                (turns::state(turn.result_kind, turn.finished))
                                h3 { (turn_link(context, &turn.turn_id, &turn.turn_id)) }
                            }
                            @if !turn.summary.is_empty() { p { (turn.summary) } }
                        }
                    }
                }
            }
        }
    };
    let head = Tab::Todos.head_of_entry(context, &todo.goal_id, id, beside_title);
    Ok(Page::new(id, head, body))
}

pub fn text(context: &PageContext<'_>, detail: &TodoDetail) -> Markup {
    if !context.is_owner() {
        let has_more = detail.title != detail.todo.text;
        return html! { p #text.prose { (detail.title) } @if has_more { (withheld("the whole text")) } };
    }
    let text = context.redact(&detail.todo.text).replace("\r\n", "\n");
    html! { p #text.prose { (exact_text(&text)) } }
}

pub fn properties(context: &PageContext<'_>, detail: &TodoDetail) -> Markup {
    let todo = &detail.todo;
    let note = todo
        .note
        .as_ref()
        .map(|note| html! { p.prose { (context.private_text(note)) } });
    facts([
        ("Priority", plain(label_of(&todo.priority))),
        ("Checked by", Some(checked_by(context, detail))),
        ("Pack", todo.pack.as_ref().and_then(plain)),
        ("Executor", todo.executor.as_ref().and_then(plain)),
        ("Input", pairs(&todo.input)),
        ("Note", note),
        ("Waits for", related(context, &detail.waits_for)),
        ("Holds up", related(context, &detail.blocks)),
        ("Added", Some(time(todo.created_at))),
    ])
}

pub fn checked_by(context: &PageContext<'_>, detail: &TodoDetail) -> Markup {
    let Some(validation) = &detail.todo.validation else {
        return html! { "Nothing" };
    };
    html! {
        (label_of(&validation.kind)) ": "
        @match (&validation.check, &detail.todo.pack) {
            (Some(Check::Validator(name)), _) => { "validator " code { (name) } },
            (Some(Check::Command(_)), _) => "a shell command",
            (None, Some(pack)) => { "pack " (pack) ", or else the evidence that the work names" },
            (None, None) => "the evidence that the work names; nothing is run",
        }
        @if let Some(command) = detail.check.as_ref().filter(|_| context.is_owner()) {
            p { code.prose { (exact_text(&context.redact(command))) } }
        }
    }
}

fn related(context: &PageContext<'_>, todos: &[RelatedTodo]) -> Option<Markup> {
    (!todos.is_empty()).then(|| {
        html! {
            @for todo in todos.iter().take(PAGE_SIZE) {
                p {
                    (todo_link(context, &todo.todo_id)) " " (todo.text) " "
                    span.quiet { "(" (name_of(&todo.status)) ")" }
                }
            }
            @if todos.len() > PAGE_SIZE {
                p.quiet { "and " (number(todos.len() - PAGE_SIZE)) " more" }
            }
        }
    })
}
