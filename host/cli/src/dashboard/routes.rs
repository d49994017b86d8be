//! What each address shows. A form posts to the page that it is on.

use axum::extract::Query;
use axum::http::{StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use loopx_control::{JournalQuery, Project};
use loopx_kernel::collaboration::Recipient;
use loopx_kernel::gate::Gate;
use loopx_kernel::names::is_id;
use loopx_kernel::{Code, Error, Result};
use maud::html;

use super::actions::Decision;
use super::layout::{self, Page};
use super::pages::{self, Tab};
use super::parts::words;
use super::server::Site;
use super::visit::Visit;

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

pub fn answer(site: &Site, uri: &Uri, form: Option<Result<Decision>>) -> Response {
    let project = Project::new(site.host.clone(), site.location.clone(), site.actor.clone());
    let mut visit = Visit {
        project,
        token: &site.guard.token,
        path: "/",
        params: Default::default(),
    };
    let Some(route) = Route::of(uri.path()) else {
        return failure(
            &visit,
            &Error::new(
                Code::NotFound,
                "there is no such page",
                "Start from the list of goals.",
            ),
        );
    };
    visit.path = uri.path();
    match Query::try_from_uri(uri) {
        Ok(Query(params)) => visit.params = params,
        Err(fault) => {
            return failure(
                &visit,
                &Error::invalid(fault.body_text(), "Use the page's own links."),
            );
        }
    }
    match form {
        Some(form) => decide(&mut visit, form),
        None => show(&visit, route).unwrap_or_else(|error| failure(&visit, &error)),
    }
}

fn show(visit: &Visit<'_>, route: Route<'_>) -> Result<Response> {
    if let Route::Asset(kind, text) = route {
        return Ok(([(header::CONTENT_TYPE, kind)], text).into_response());
    }
    // Taken first, so that a write during the drawing makes the page stale.
    let stamp = visit.stamp();
    let page = match route {
        Route::Goals => pages::goals::page(visit)?,
        Route::Goal(id, tab) => tab.page(visit, id)?,
        Route::Recipients => pages::collaboration::list(visit)?,
        Route::Recipient(recipient) => pages::collaboration::page(visit, &recipient)?,
        Route::Draft(gate_id) => return draft(&visit.project, gate_id),
        Route::Stamp | Route::Asset(..) => return Ok(stamp.into_response()),
    };
    let done = visit
        .params
        .done
        .map(|seq| owners_entry(&visit.project, seq, 1))
        .transpose()?
        .flatten();
    let done = done.filter(|_| visit.is_owner()).map(|entry| entry.summary);
    let document = layout::document(visit, &Page { done, ..page }, Some(&stamp));
    Ok(Html(visit.project.credentials().secrets.redact(&document)).into_response())
}

/// The owner's last entry among the `within` that end at `seq`.
fn owners_entry(
    project: &Project,
    seq: i64,
    within: usize,
) -> Result<Option<loopx_control::Entry>> {
    let query = JournalQuery {
        before: Some(seq.saturating_add(1)),
        limit: within,
        ..JournalQuery::default()
    };
    Ok(project
        .store()?
        .journal(query)?
        .into_iter()
        .find(|entry| entry.actor == "owner"))
}

/// Always a download: a draft that is HTML must not run as one of our pages.
fn draft(project: &Project, gate_id: &str) -> Result<Response> {
    let gate: Gate = project.store()?.get("gate", gate_id)?;
    project.goal(Some(&gate.goal_id))?;
    let (Some(bytes), Some(content)) = (
        project.gate_content(&gate)?,
        gate.grant.and_then(|grant| grant.content),
    ) else {
        return Err(Error::new(
            Code::NotFound,
            format!("{gate_id} sends no file"),
            "Its terms say what it allows.",
        ));
    };
    let name = content.name.rsplit('/').next().unwrap_or_default();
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

fn decide(visit: &mut Visit<'_>, form: Result<Decision>) -> Response {
    let note = form
        .as_ref()
        .ok()
        .and_then(|decision| decision.note().map(str::to_owned));
    if let Err(error) = form.and_then(|decision| decision.carry_out(&mut visit.project)) {
        let body = html! {
            (layout::error(&error))
            @if let Some(note) = note { p { "Your note was not saved:" } blockquote.prose { (note) } }
            p { a.button.primary href=(visit.here()) { "Look again" } }
        };
        let page = Page::titled("That was not done", body);
        return (
            status_of(&error),
            Html(layout::document(visit, &page, None)),
        )
            .into_response();
    }
    let warnings = visit.project.finish();
    if warnings.is_empty() {
        let entry = owners_entry(&visit.project, i64::MAX, 20).ok().flatten();
        return Redirect::to(
            &(visit.here() + &entry.map_or(String::new(), |entry| format!("&done={}", entry.seq))),
        )
        .into_response();
    }
    let body = html! {
        @for warning in &warnings { p.notice.warn { (words(warning)) } }
        p { a.button.primary href=(visit.here()) { "Continue" } }
    };
    Html(layout::document(
        visit,
        &Page::titled("Done, with a warning", body),
        None,
    ))
    .into_response()
}

/// The page stays live, so it mends itself when the cause is gone.
fn failure(visit: &Visit<'_>, error: &Error) -> Response {
    let body =
        html! { (layout::error(error)) p { a.button href=(visit.link("/")) { "All goals" } } };
    let page = Page::titled("This page cannot be shown", body);
    (
        status_of(error),
        Html(layout::document(visit, &page, Some(&visit.stamp()))),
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
