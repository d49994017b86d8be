//! What each address shows. A form posts to the page that it is on.

use axum::extract::Query;
use axum::http::{StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use loopx_api::{Draft, GetDraft};
use loopx_kernel::collaboration::Recipient;
use loopx_kernel::names::is_id;
use loopx_kernel::{Code, Error, GateId, Result};
use maud::html;

use crate::confirm;
use crate::fields::Fields;
use crate::layout::{self, Page};
use crate::page_context::{PageContext, ServerState};
use crate::pages::{self, Tab, todo_form};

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

/// How a posted form ended.
pub enum Answer {
    /// With the link to go on to.
    Done(String),
    /// With the form to show again.
    Refused(Page, Error),
}

enum Route<'a> {
    Home,
    Decisions,
    Confirm,
    Goal(&'a str, Tab),
    NewTodo(&'a str),
    Todo(&'a str),
    EditTodo(&'a str),
    Turn(&'a str),
    Job(&'a str),
    Recipients,
    Recipient(Recipient),
    Draft(&'a str),
    Stamp,
    Asset(&'static str, &'static str),
}

impl<'a> Route<'a> {
    fn of(path: &'a str) -> Option<Self> {
        let segments: Vec<&str> = path.strip_prefix('/')?.split('/').collect();
        if path != "/" && !segments.iter().all(|segment| is_id(segment)) {
            return None;
        }
        Some(match *segments {
            [""] => Self::Home,
            ["decisions"] => Self::Decisions,
            ["decide"] => Self::Confirm,
            ["goals", id] => Self::Goal(id, Tab::Overview),
            ["goals", id, tab] => Self::Goal(id, Tab::named(tab)?),
            ["goals", id, "todos", "new"] => Self::NewTodo(id),
            ["todos", id] => Self::Todo(id),
            ["todos", id, "edit"] => Self::EditTodo(id),
            ["turns", id] => Self::Turn(id),
            ["jobs", id] => Self::Job(id),
            ["collaboration"] => Self::Recipients,
            ["collaboration", kind, ref ids @ ..] => {
                Self::Recipient(format!("{kind}:{}", ids.join("/")).parse().ok()?)
            }
            ["gates", id, "draft"] => Self::Draft(id),
            ["stamp"] => Self::Stamp,
            [file] => ASSETS
                .iter()
                .find(|asset| asset.0 == file)
                .map(|asset| Self::Asset(asset.1, asset.2))?,
            _ => return None,
        })
    }
}

/// Whether `path` is one of the console's own, and so safe to link to.
pub fn is_page(path: &str) -> bool {
    Route::of(path).is_some()
}

pub fn answer(state: &ServerState, uri: &Uri, form: Option<Result<Fields>>) -> Response {
    let mut context = PageContext::new(state);
    let Some(route) = Route::of(uri.path()) else {
        let hint = "Start from the first page.";
        let error = Error::new(Code::NotFound, "there is no such page", hint);
        return failure(&context, &error, true);
    };
    context.path = uri.path();
    let is_get = form.is_none();
    let query = Query::try_from_uri(uri)
        .map_err(|fault| Error::invalid(fault.body_text(), "Use the page's own links."));
    query
        .and_then(|Query(query)| context.set_query(query))
        .and_then(|()| match form {
            Some(form) => submit(&context, &route, form),
            None => show(&context, &route),
        })
        .unwrap_or_else(|error| failure(&context, &error, is_get && route.is_live()))
}

impl Route<'_> {
    /// Whether its page keeps itself up to date. One with a form never does.
    fn is_live(&self) -> bool {
        !matches!(self, Self::Confirm | Self::NewTodo(_) | Self::EditTodo(_))
    }
}

fn show(context: &PageContext<'_>, route: &Route<'_>) -> Result<Response> {
    if let Route::Asset(kind, text) = *route {
        return Ok(([(header::CONTENT_TYPE, kind)], text).into_response());
    }
    // Taken first, so that a write during the drawing makes the page stale.
    let stamp = context.stamp();
    let page = match *route {
        Route::Home => pages::home::page(context)?,
        Route::Decisions => pages::decisions::page(context)?,
        Route::Confirm => confirm::show(context)?,
        Route::Goal(id, tab) => tab.page(context, &id.into())?,
        Route::NewTodo(goal_id) => todo_form::show_new(context, &goal_id.into())?,
        Route::Todo(id) => pages::todo::page(context, id.into())?,
        Route::EditTodo(id) => todo_form::show_edit(context, id.into())?,
        Route::Turn(id) => pages::turns::page(context, &id.into())?,
        Route::Job(id) => pages::jobs::page(context, id.into())?,
        Route::Recipients => pages::collaboration::list(context)?,
        Route::Recipient(ref recipient) => pages::collaboration::page(context, recipient)?,
        Route::Draft(gate_id) => return draft(context, gate_id.into()),
        Route::Stamp | Route::Asset(..) => return Ok(stamp.into_response()),
    };
    // Output grows with no write to the store. No stamp equals this one, so each poll redraws.
    let stamp = if page.is_growing { "growing" } else { &stamp };
    let stamp = route.is_live().then_some(stamp);
    Ok(Html(layout::document(context, &page, stamp)).into_response())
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

fn submit(context: &PageContext<'_>, route: &Route<'_>, form: Result<Fields>) -> Result<Response> {
    context.require_owner()?;
    let form = form?;
    let answer = match *route {
        Route::Confirm => confirm::submit(context, &form)?,
        Route::NewTodo(goal_id) => todo_form::add(context, &goal_id.into(), &form),
        Route::EditTodo(id) => todo_form::edit(context, id.into(), &form),
        _ => {
            return Err(Error::invalid(
                "this page has no form",
                "Use the page's own buttons.",
            ));
        }
    };
    let (status, page) = match answer {
        Answer::Done(link) if !context.has_warnings() => {
            return Ok(Redirect::to(&link).into_response());
        }
        Answer::Done(link) => {
            let body = html! { p { a.button.primary href=(link) { "Continue" } } };
            (StatusCode::OK, Page::titled("Done, with a warning", body))
        }
        Answer::Refused(page, error) => (status_of(&error), page),
    };
    Ok((status, Html(layout::document(context, &page, None))).into_response())
}

/// An error page. A live one keeps polling, so it reloads when the cause is gone.
fn failure(context: &PageContext<'_>, error: &Error, is_live: bool) -> Response {
    let body = html! {
        (layout::error(context, error))
        p { a.button href=(context.link("/")) { "To the first page" } }
    };
    let title = if is_live {
        "This page cannot be shown"
    } else {
        "That cannot be done"
    };
    let stamp = is_live.then(|| context.stamp());
    let document = layout::document(context, &Page::titled(title, body), stamp.as_deref());
    (status_of(error), Html(document)).into_response()
}

fn status_of(error: &Error) -> StatusCode {
    match error.code {
        Code::NotFound | Code::UnknownGoal => StatusCode::NOT_FOUND,
        Code::OwnerOnly | Code::UnknownAgent => StatusCode::FORBIDDEN,
        Code::Conflict
        | Code::IllegalTransition
        | Code::StaleAddress
        | Code::ClaimHeld
        | Code::OwnerGateRequired
        | Code::AuthorityPending
        | Code::CapabilityNotReady => StatusCode::CONFLICT,
        Code::Usage | Code::InvalidArgument | Code::NotPublicSafe | Code::LimitExceeded => {
            StatusCode::BAD_REQUEST
        }
        Code::ProviderFailed => StatusCode::BAD_GATEWAY,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
