//! The page on which every decision is made. It shows the terms of the request's `Confirmation`,
//! and its form sends the request again with their digest.

use loopx_api::{Caller, Confirmation, GetGate, GetJobDetail, Outcome, ShowTodo};
use loopx_control::Envelope;
use loopx_kernel::actor::Actor;
use loopx_kernel::names::name_of;
use loopx_kernel::{Error, Result};
use maud::{Markup, html};

use crate::act::Act;
use crate::fields::Fields;
use crate::layout::{self, Page};
use crate::page_context::PageContext;
use crate::pages::{changes, gates, jobs, todo};
use crate::parts::exact_text;
use crate::routes::{Answer, is_page};

pub fn show(context: &PageContext<'_>) -> Result<Page> {
    let act = context.query.required("act")?;
    page(context, act, &ask_terms(context, act)?, "", None)
}

pub fn submit(context: &PageContext<'_>, form: &Fields) -> Result<Answer> {
    let act: Act = context.query.required("act")?;
    let envelope = Envelope {
        confirmed: Some(form.required("digest")?),
        ..context.server.envelope.clone()
    };
    let note = form.text("note").map(|note| note.trim().to_owned());
    let error = match act.send(context, &envelope, note).into_result() {
        Ok(()) => {
            let query = back_query(context)
                .with("done", name_of(&act))
                .with("about", context.query.get("id"));
            return Ok(Answer::Done(context.link_with(back_path(context), &query)));
        }
        Err(error) => error,
    };
    let note = form.get("note");
    let again =
        ask_terms(context, act).and_then(|terms| page(context, act, &terms, note, Some(&error)));
    let page = again.unwrap_or_else(|_| {
        let body = html! {
            (layout::error(context, &error))
            @if !note.is_empty() { p { "Your note was not saved:" } blockquote.prose { (note) } }
            p { a.button href=(back(context)) { "Go back" } }
        };
        Page::titled("That was not done", body)
    });
    Ok(Answer::Refused(page, error))
}

/// Asks as an operator, as the terminal does, so that showing the terms can decide nothing.
fn ask_terms(context: &PageContext<'_>, act: Act) -> Result<Confirmation> {
    context.require_owner()?;
    let envelope = Envelope {
        caller: Caller::with_shell(Actor::Operator),
        ..context.server.envelope.clone()
    };
    match act.send(context, &envelope, None) {
        Outcome::Confirm(confirmation) => Ok(confirmation),
        Outcome::Unsuccessful((), error) | Outcome::Failed(error) => Err(error),
        Outcome::Done(()) => Err(Error::internal("an owner's verb asked for no confirmation")),
    }
}

fn back_path<'a>(context: &'a PageContext<'_>) -> &'a str {
    Some(context.query.get("back"))
        .filter(|path| is_page(path))
        .unwrap_or("/")
}

fn back_query(context: &PageContext<'_>) -> Fields {
    Fields::default().with("page", context.query.get("page"))
}

fn back(context: &PageContext<'_>) -> String {
    context.link_with(back_path(context), &back_query(context))
}

/// It never updates itself, so the terms stay those that the digest is of.
fn page(
    context: &PageContext<'_>,
    act: Act,
    confirmation: &Confirmation,
    note: &str,
    refusal: Option<&Error>,
) -> Result<Page> {
    let id = context.query.get("id");
    let body = html! {
        @if let Some(error) = refusal { (layout::error(context, error)) }
        section.box.needs {
            h2 { "The terms" }
            // Never cut or scrolled: what a gate grants comes after its question.
            p #terms.prose {
                (exact_text(&context.redact(&confirmation.terms).replace("\r\n", "\n")))
            }
        }
        (background(context, act, id)?)
        form method="post" action=(context.here()) autocomplete="off" {
            input type="hidden" name="digest" value=(confirmation.digest);
            @if let Some(label) = act.note_label() {
                // A browser drops the first line break of a `textarea`.
                label { (label) textarea name="note" rows="2" { "\n" (note) } }
            }
            div.line {
                button.button.primary[!act.is_destructive()].danger[act.is_destructive()] {
                    (act.wording().button)
                }
                a.button href=(back(context)) { "Cancel" }
            }
        }
    };
    Ok(Page::titled(&act.title(id), body))
}

/// More about the subject. It is read after the terms, so if the two differ, the digest is stale.
fn background(context: &PageContext<'_>, act: Act, id: &str) -> Result<Markup> {
    Ok(match act {
        Act::ApproveGate | Act::RejectGate => {
            let gate = context.ask(GetGate { gate_id: id.into() })?.gate;
            gates::background(context, &gate, act)
        }
        Act::AcceptTodo | Act::DropTodo => {
            let detail = context.ask(ShowTodo {
                todo_id: id.into(),
                goal_id: None,
            })?;
            html! { section.box { (todo::properties(context, &detail)) } }
        }
        Act::ApplyTurn | Act::UndoTurn => changes::section(context, &id.into(), &[])?,
        Act::StopJob | Act::ResolveDone | Act::ResolveNotDone => {
            jobs::receipt(context, &context.ask(GetJobDetail { job_id: id.into() })?)
        }
        _ => html! {},
    })
}
