//! The form that adds or edits a todo.

use loopx_api::{AddTodo, EditTodo, GetGoal, ShowTodo, TodoDetail, TodoFields};
use loopx_kernel::names::name_of;
use loopx_kernel::todo::{Priority, ValidationKind};
use loopx_kernel::{Error, GoalId, Result, TodoId, safety};
use maud::{Markup, html};

use super::{Tab, todo};
use crate::fields::Fields;
use crate::layout::{self, Page};
use crate::page_context::PageContext;
use crate::parts::{options, select};
use crate::routes::Answer;

pub const PRIORITIES: [Priority; 5] = [
    Priority::P0,
    Priority::P1,
    Priority::P2,
    Priority::P3,
    Priority::P4,
];
const KINDS: [ValidationKind; 5] = [
    ValidationKind::CodeTests,
    ValidationKind::DocumentScan,
    ValidationKind::ExternalEvidence,
    ValidationKind::ReviewPacket,
    ValidationKind::BlockerWriteback,
];

pub fn show_new(context: &PageContext<'_>, goal_id: &GoalId) -> Result<Page> {
    context.require_owner()?;
    context.ask(GetGoal {
        goal_id: goal_id.clone(),
    })?;
    let form = Fields::default().with("priority", name_of(&Priority::default()));
    Ok(new_page(context, goal_id, &form, None))
}

pub fn add(context: &PageContext<'_>, goal_id: &GoalId, form: &Fields) -> Answer {
    let request = parse(form).map(|fields| AddTodo {
        goal_id: Some(goal_id.clone()),
        fields,
    });
    match request.and_then(|request| context.ask(request)) {
        Ok(reply) => Answer::Done(todo_page(context, &reply.todo.todo_id)),
        Err(error) => Answer::Refused(new_page(context, goal_id, form, Some(&error)), error),
    }
}

pub fn show_edit(context: &PageContext<'_>, todo_id: TodoId) -> Result<Page> {
    context.require_owner()?;
    let detail = context.ask(ShowTodo {
        todo_id: todo_id.clone(),
        goal_id: None,
    })?;
    let todo = &detail.todo;
    let after: Vec<&str> = todo.after.iter().map(TodoId::as_str).collect();
    let form = Fields::default()
        .with("text", as_editable(context, &todo.text))
        .with("priority", name_of(&todo.priority))
        .with("after", after.join(" "))
        .with("seen", EditTodo::digest_of(todo));
    Ok(edit_page(context, &todo_id, Some(&detail), &form, None))
}

pub fn edit(context: &PageContext<'_>, todo_id: TodoId, form: &Fields) -> Answer {
    let detail = context.ask(ShowTodo {
        todo_id: todo_id.clone(),
        goal_id: None,
    });
    let edited = detail.as_ref().map_err(Error::clone).and_then(|detail| {
        let request = edit_request(context, detail, form)?;
        context.ask(request)
    });
    match edited {
        Ok(_) => Answer::Done(todo_page(context, &todo_id)),
        Err(error) => {
            let page = edit_page(context, &todo_id, detail.as_ref().ok(), form, Some(&error));
            Answer::Refused(page, error)
        }
    }
}

fn todo_page(context: &PageContext<'_>, id: &TodoId) -> String {
    context.link(format!("/todos/{id}"))
}

fn parse(form: &Fields) -> Result<TodoFields> {
    let after = form
        .get("after")
        .split([' ', ','])
        .filter(|id| !id.is_empty());
    let fields = TodoFields {
        text: Some(form.text("text").unwrap_or_default()),
        priority: form.choice("priority")?,
        after: after.map(TodoId::from).collect(),
        validation: form.choice("validation")?,
        validation_command: form.text("command"),
        validator: form.text("validator").map(|name| name.trim().into()),
        ..TodoFields::default()
    };
    if fields.validation_command.is_some() && fields.validator.is_some() {
        let message = "a todo is checked by a command or by a validator, and both are given";
        return Err(Error::invalid(message, "Leave one of them empty."));
    }
    Ok(fields)
}

/// A text that was left as the form showed it is not sent, so it keeps every byte.
fn edit_request(context: &PageContext<'_>, detail: &TodoDetail, form: &Fields) -> Result<EditTodo> {
    let (old, mut fields) = (&detail.todo, parse(form)?);
    let changed = fields
        .text
        .filter(|typed| *typed != as_editable(context, &old.text));
    fields.text = changed.map(|typed| with_line_breaks_of(&old.text, &typed));
    let mut not_after = old.after.clone();
    not_after.retain(|id| !fields.after.contains(id));
    fields.after.retain(|id| !old.after.contains(id));
    Ok(EditTodo {
        todo_id: old.todo_id.clone(),
        goal_id: None,
        fields,
        not_after,
        seen: Some(form.required("seen")?),
    })
}

/// The text as a page's `textarea` can hold it.
fn as_editable(context: &PageContext<'_>, text: &str) -> String {
    safety::printable(
        &context
            .redact(text)
            .replace("\r\n", "\n")
            .replace('\r', "\n"),
    )
}

fn with_line_breaks_of(original: &str, typed: &str) -> String {
    if original.contains("\r\n") {
        typed.replace('\n', "\r\n")
    } else {
        typed.into()
    }
}

fn new_page(
    context: &PageContext<'_>,
    goal_id: &GoalId,
    form: &Fields,
    refusal: Option<&Error>,
) -> Page {
    let check = html! {
        p.quiet { "A todo can run only once it has a command, a validator or a kind of evidence." }
    };
    let body = html! {
        @if let Some(error) = refusal { (layout::error(context, error)) }
        (draw(context, form, check, "Add", &Tab::Todos.link(context, goal_id)))
    };
    let title = "Add a todo";
    Page::new(
        title,
        Tab::Todos.head_of_entry(context, goal_id, title, html! {}),
        body,
    )
}

/// `current` is absent if the todo cannot be read, when only what was typed is shown.
fn edit_page(
    context: &PageContext<'_>,
    id: &TodoId,
    current: Option<&TodoDetail>,
    form: &Fields,
    refusal: Option<&Error>,
) -> Page {
    let digest = current.map(|detail| EditTodo::digest_of(&detail.todo));
    let edited_meanwhile = current.filter(|_| digest.as_deref() != Some(form.get("seen")));
    let is_lossy = current.is_some_and(|detail| {
        let text = &detail.todo.text;
        with_line_breaks_of(text, &as_editable(context, text)) != *text
    });
    let check = html! {
        @if let Some(detail) = current { div { (todo::checked_by(context, detail)) } }
        p.quiet { "Leave these empty to keep that." }
    };
    let form = form
        .clone()
        .with("seen", digest.as_deref().unwrap_or(form.get("seen")));
    let body = html! {
        @if let Some(error) = refusal { (layout::error(context, error)) }
        @if let Some(detail) = edited_meanwhile {
            section.box {
                h2 { "As it is now" } (todo::text(context, detail))
                (todo::properties(context, detail))
            }
        }
        @if is_lossy {
            p.notice.warn {
                "This text has control characters, mixed line endings or a credential, which this \
                 form cannot hold. They are kept only if you leave the text as it is. "
                code { "loopx todo edit --text-file" } " takes any text."
            }
        }
        (draw(context, &form, check, "Save", &todo_page(context, id)))
    };
    Page::titled(&format!("Edit {id}"), body)
}

/// `check` introduces the fields that say how the todo is checked.
fn draw(
    context: &PageContext<'_>,
    form: &Fields,
    check: Markup,
    button: &str,
    cancel: &str,
) -> Markup {
    let input = |label: &str, name: &str| {
        html! { label { (label) input name=(name) value=(form.get(name)) spellcheck="false"; } }
    };
    html! {
        form.box.wide method="post" action=(context.here()) {
            input type="hidden" name="seen" value=(form.get("seen"));
            label {
                "Text (only its first line is public)"
                // A browser drops the first line break of a `textarea`.
                textarea name="text" rows="10" required { "\n" (form.get("text")) }
            }
            div.columns {
                label {
                    "Priority"
                    (select("priority", form.get("priority"), options(None, &PRIORITIES)))
                }
                (input("Waits for (todo ids)", "after"))
            }
            fieldset {
                legend { "How it is checked" }
                (check)
                (input("Shell command that succeeds when the work is right", "command"))
                div.columns {
                    (input("Or one of the registry's validators", "validator"))
                    label {
                        "Kind of evidence"
                        (select("validation", form.get("validation"), options(Some("—"), &KINDS)))
                    }
                }
            }
            div.line { button.button.primary { (button) } a.button href=(cancel) { "Cancel" } }
        }
    }
}
