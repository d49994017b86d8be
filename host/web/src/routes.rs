//! What each address shows. A form posts to the page that it is on.

use axum::extract::Query;
use axum::http::{StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use loopx_api::{Draft, GetDraft, ShowLog};
use loopx_kernel::actor::OWNER;
use loopx_kernel::collaboration::Recipient;
use loopx_kernel::journal::JournalEntry;
use loopx_kernel::names::is_id;
use loopx_kernel::{Code, Error, GateId, Result};
use maud::html;

use crate::actions::Decision;
use crate::layout::{self, Page};
use crate::page_context::{PageContext, ServerState};
use crate::pages::{self, Tab};
use crate::parts::words;

const ASSETS: [(&str, &str, &str); 3] = [
    (
        "style.css",
        "text/css; charset=utf-8",
        concat!(
            include_str!("assets/page.css"),
            include_str!("assets/card.css")
        ),
    ),
    (
        "live.js",
        "text/javascript; charset=utf-8",
        include_str!("assets/live.js"),
    ),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

enum Route<'a> {
    Goals,
    Goal(&'a str, Tab),
    Recipients,
    Recipient(Recipient),
    Draft(&'a str),
    Stamp,
    Asset(&'static str, &'static str),
}

impl<'a> Route<'a> {
    fn of(path: &'a str) -> Option<Self> {
        Some(
            match *path.strip_prefix('/')?.split('/').collect::<Vec<_>>() {
                [""] => Self::Goals,
                ["goals", id] if is_id(id) => Self::Goal(id, Tab::Overview),
                ["goals", id, tab] if is_id(id) => Self::Goal(id, Tab::named(tab)?),
                ["collaboration"] => Self::Recipients,
                ["collaboration", kind, ref ids @ ..] => {
                    Self::Recipient(format!("{kind}:{}", ids.join("/")).parse().ok()?)
                }
                ["gates", id, "draft"] if is_id(id) => Self::Draft(id),
                ["stamp"] => Self::Stamp,
                [file] => ASSETS
                    .iter()
                    .find(|asset| asset.0 == file)
                    .map(|asset| Self::Asset(asset.1, asset.2))?,
                _ => return None,
            },
        )
    }
}

pub fn answer(state: &ServerState, uri: &Uri, form: Option<Result<Decision>>) -> Response {
    let mut context = PageContext::new(state);
    let Some(route) = Route::of(uri.path()) else {
        let hint = "Start from the list of goals.";
        let error = Error::new(Code::NotFound, "there is no such page", hint);
        return failure(&context, &error);
    };
    context.path = uri.path();
    match Query::try_from_uri(uri) {
        Ok(Query(params)) => context.params = params,
        Err(fault) => {
            let error = Error::invalid(fault.body_text(), "Use the page's own links.");
            return failure(&context, &error);
        }
    }
    match form {
        Some(form) => decide(&context, form),
        None => show(&context, route).unwrap_or_else(|error| failure(&context, &error)),
    }
}

fn show(context: &PageContext<'_>, route: Route<'_>) -> Result<Response> {
    if let Route::Asset(kind, text) = route {
        return Ok(([(header::CONTENT_TYPE, kind)], text).into_response());
    }
    // Taken first, so that a write during the drawing makes the page stale.
    let stamp = context.stamp();
    let page = match route {
        Route::Goals => pages::goals::page(context)?,
        Route::Goal(id, tab) => tab.page(context, &id.into())?,
        Route::Recipients => pages::collaboration::list(context)?,
        Route::Recipient(recipient) => pages::collaboration::page(context, &recipient)?,
        Route::Draft(gate_id) => return draft(context, gate_id.into()),
        Route::Stamp | Route::Asset(..) => return Ok(stamp.into_response()),
    };
    let done = context
        .params
        .done
        .map(|seq| owners_entry(context, seq, 1))
        .transpose()?
        .flatten();
    let done = done
        .filter(|_| context.is_owner())
        .map(|entry| entry.summary);
    let document = layout::document(context, &Page { done, ..page }, Some(&stamp));
    Ok(Html(document).into_response())
}

/// The owner's last entry among the `limit` that end at `seq`.
fn owners_entry(context: &PageContext<'_>, seq: i64, limit: usize) -> Result<Option<JournalEntry>> {
    let before = Some(seq.saturating_add(1));
    let log = context.ask(ShowLog {
        goal_id: None,
        kind: None,
        limit,
        before,
        detail: false,
        results: false,
    })?;
    Ok(log
        .into_entries()
        .into_iter()
        .rfind(|entry| entry.actor == OWNER))
}

/// Always a download: a draft that is HTML must not run as one of our pages.
fn draft(context: &PageContext<'_>, gate_id: GateId) -> Result<Response> {
    let Draft { name, bytes } = context.ask(GetDraft { gate_id })?;
    let name = name.rsplit('/').next().unwrap_or_default();
    let name = percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (
            header::CONTENT_DISPOSITION,
            format!("attachment; filename*=UTF-8''{name}"),
        ),
    ];
    Ok((headers, bytes).into_response())
}

fn decide(context: &PageContext<'_>, form: Result<Decision>) -> Response {
    let note = form
        .as_ref()
        .ok()
        .and_then(|decision| decision.note().map(str::to_owned));
    if let Err(error) = form.and_then(|decision| decision.carry_out(context)) {
        let body = html! {
            (layout::error(&error))
            @if let Some(note) = note {
                p { "Your note was not saved:" } blockquote.prose { (note) }
            }
            p { a.button.primary href=(context.here()) { "Look again" } }
        };
        let page = Page::titled("That was not done", body);
        return (
            status_of(&error),
            Html(layout::document(context, &page, None)),
        )
            .into_response();
    }
    let warnings = context.take_warnings();
    if warnings.is_empty() {
        let entry = owners_entry(context, i64::MAX, 20).ok().flatten();
        return Redirect::to(
            &(context.here()
                + &entry.map_or(String::new(), |entry| format!("&done={}", entry.seq))),
        )
        .into_response();
    }
    let body = html! {
        @for warning in &warnings { p.notice.warn { (words(warning)) } }
        p { a.button.primary href=(context.here()) { "Continue" } }
    };
    let page = Page::titled("Done, with a warning", body);
    Html(layout::document(context, &page, None)).into_response()
}

/// An error page. It keeps polling, so it reloads when the cause is gone.
fn failure(context: &PageContext<'_>, error: &Error) -> Response {
    let body =
        html! { (layout::error(error)) p { a.button href=(context.link("/")) { "All goals" } } };
    let page = Page::titled("This page cannot be shown", body);
    (
        status_of(error),
        Html(layout::document(context, &page, Some(&context.stamp()))),
    )
        .into_response()
}

fn status_of(error: &Error) -> StatusCode {
    match error.code {
        Code::NotFound | Code::UnknownGoal => StatusCode::NOT_FOUND,
        Code::OwnerOnly | Code::UnknownAgent => StatusCode::FORBIDDEN,
        Code::Conflict
        | Code::IllegalTransition
        | Code::StaleAddress
        | Code::CapabilityNotReady => StatusCode::CONFLICT,
        Code::Usage | Code::InvalidArgument | Code::NotPublicSafe | Code::LimitExceeded => {
            StatusCode::BAD_REQUEST
        }
        Code::ProviderFailed => StatusCode::BAD_GATEWAY,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
