//! What a page is drawn with: its requests, its links, and which part of a long list it shows.

use std::cell::RefCell;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use loopx_api::{GetStamp, Outcome, Window};
use loopx_control::{Envelope, Host, Location, Project, Served};
use loopx_kernel::actor::Actor;
use loopx_kernel::private_text::title_of;
use loopx_kernel::{Code, Error, Result};
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::fields::Fields;
use crate::guard::Guard;

pub const PAGE_SIZE: usize = 20;

/// The query fields that a page's links to itself leave out.
const NOT_PASSED_ON: [&str; 4] = ["token", "done", "about", "live"];
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'/');

/// All that the server keeps between HTTP requests.
pub struct ServerState {
    pub host: Arc<Host>,
    pub location: Location,
    pub envelope: Envelope,
    pub guard: Guard,
    /// Whether anyone has opened the first page.
    pub has_been_visited: AtomicBool,
}

pub struct PageContext<'a> {
    pub server: &'a ServerState,
    pub path: &'a str,
    pub query: Fields,
    /// From 1.
    page: usize,
    project: Project,
    warnings: RefCell<Vec<String>>,
}

impl<'a> PageContext<'a> {
    pub fn new(server: &'a ServerState) -> Self {
        let project = Project::new(server.host.clone(), server.location.clone());
        Self {
            server,
            path: "/",
            query: Fields::default(),
            page: 1,
            project,
            warnings: RefCell::default(),
        }
    }

    pub fn set_query(&mut self, query: Fields) -> Result<()> {
        self.page = query.number("page")?.unwrap_or(1).max(1);
        self.query = query;
        Ok(())
    }

    /// Runs a request as the viewer.
    pub fn ask<R: Served>(&self, request: R) -> Result<R::Reply> {
        self.run(&self.server.envelope, request).into_result()
    }

    /// Runs a request, and keeps its warnings for the page.
    pub fn run<R: Served>(&self, envelope: &Envelope, request: R) -> Outcome<R::Reply> {
        let response = self.project.run(envelope, request);
        let mut warnings = self.warnings.borrow_mut();
        warnings.retain(|earlier| !response.warnings.contains(earlier));
        warnings.extend(response.warnings);
        response.outcome
    }

    pub fn has_warnings(&self) -> bool {
        !self.warnings.borrow().is_empty()
    }

    pub fn take_warnings(&self) -> Vec<String> {
        self.warnings.take()
    }

    /// Takes the declared credentials out. A text that may hold one needs this before it is
    /// escaped or cut, after which the credential would not be found.
    pub fn redact(&self, text: &str) -> String {
        self.project.secrets().redact(text)
    }

    /// A user's whole text for the owner, and its public title for anyone else.
    pub fn private_text(&self, text: &str) -> String {
        if self.is_owner() {
            text.into()
        } else {
            title_of(text)
        }
    }

    pub fn is_owner(&self) -> bool {
        *self.server.envelope.caller.actor() == Actor::Owner
    }

    pub fn is_agent(&self) -> bool {
        self.server.envelope.caller.actor().agent_id().is_some()
    }

    pub fn require_owner(&self) -> Result<()> {
        let hint = "The owner can start one that decides with `loopx serve --as-owner`.";
        let read_only = || Error::new(Code::OwnerOnly, "this console is read-only", hint);
        self.is_owner().then_some(()).ok_or_else(read_only)
    }

    /// `path` is made of ids, which need no escaping.
    pub fn link(&self, path: impl Display) -> String {
        format!("{path}?token={}", self.server.guard.token)
    }

    pub fn link_with(&self, path: impl Display, query: &Fields) -> String {
        let escape = |text| utf8_percent_encode(text, ESCAPED);
        let fields = query.0.iter().filter(|(_, value)| !value.is_empty());
        fields.fold(self.link(path), |link, (name, value)| {
            format!("{link}&{}={}", escape(name), escape(value))
        })
    }

    /// A link to this page with one query field changed.
    pub fn here_with(&self, name: &str, value: impl ToString) -> String {
        let mut query = self.query.clone().with(name, value);
        query
            .0
            .retain(|name, _| !NOT_PASSED_ON.contains(&name.as_str()));
        self.link_with(self.path, &query)
    }

    pub fn here(&self) -> String {
        self.here_with("page", self.query.get("page"))
    }

    /// A value that changes whenever the page may have.
    pub fn stamp(&self) -> String {
        self.ask(GetStamp {})
            .map(|reply| reply.stamp)
            .unwrap_or_default()
    }

    /// How much of a list must be read to draw this page, and to know whether another follows.
    pub fn items_needed(&self) -> usize {
        self.page.saturating_mul(PAGE_SIZE).saturating_add(1)
    }

    /// This page of a list, and the links to its neighbours.
    pub fn paged<T>(
        &self,
        fetch: impl FnOnce(Window) -> Result<Vec<T>>,
    ) -> Result<(Vec<T>, Markup)> {
        let page = self.page;
        let mut items = fetch(Window {
            skip: (page - 1).saturating_mul(PAGE_SIZE),
            limit: PAGE_SIZE + 1,
        })?;
        let has_more = items.len() > PAGE_SIZE;
        items.truncate(PAGE_SIZE);
        let pager = html! {
            @if items.is_empty() && page > 1 {
                p.empty {
                    "The list ends before page " (page) ". "
                    a href=(self.here_with("page", "")) { "Go to its start." }
                }
            } @else if has_more || page > 1 {
                nav.pager aria-label="Pages" {
                    @if page > 1 {
                        a.button rel="prev" href=(self.here_with("page",page - 1)) { "Previous" }
                    }
                    span.quiet { "Page " (page) }
                    @if has_more {
                        a.button rel="next" href=(self.here_with("page",page.saturating_add(1))) {
                            "Next"
                        }
                    }
                }
            }
        };
        Ok((items, pager))
    }

    /// Like `paged`, for a list that is read from its start. `fetch` is told how long it must at
    /// least be.
    pub fn paged_from_start<T>(
        &self,
        fetch: impl FnOnce(usize) -> Result<Vec<T>>,
    ) -> Result<(Vec<T>, Markup)> {
        self.paged(|window| {
            Ok(fetch(self.items_needed())?
                .into_iter()
                .skip(window.skip)
                .take(window.limit)
                .collect())
        })
    }

    /// Whether a list of these `items` is empty from its start.
    pub fn has_none<T>(&self, items: &[T]) -> bool {
        items.is_empty() && self.is_first_page()
    }

    pub fn is_first_page(&self) -> bool {
        self.page == 1
    }
}
