//! What a page is drawn with: its requests, its links, and which part of a long list it shows.

use std::cell::RefCell;
use std::fmt::Display;
use std::sync::Arc;

use loopx_api::{GetStamp, Window};
use loopx_control::{Envelope, Host, Location, Project, Served};
use loopx_kernel::Result;
use loopx_kernel::actor::Actor;
use maud::{Markup, html};
use serde::Deserialize;

use crate::guard::Guard;

pub const PAGE_SIZE: usize = 20;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Params {
    /// From 1.
    page: u32,
    /// The journal entry of the decision that was just made.
    pub done: Option<i64>,
}

/// All that the server keeps between HTTP requests.
pub struct ServerState {
    pub host: Arc<Host>,
    pub location: Location,
    pub envelope: Envelope,
    pub guard: Guard,
}

pub struct PageContext<'a> {
    pub server: &'a ServerState,
    pub path: &'a str,
    pub params: Params,
    project: Project,
    warnings: RefCell<Vec<String>>,
}

impl<'a> PageContext<'a> {
    pub fn new(server: &'a ServerState) -> Self {
        let project = Project::new(server.host.clone(), server.location.clone());
        Self {
            server,
            path: "/",
            params: Params::default(),
            project,
            warnings: RefCell::default(),
        }
    }

    /// Runs a request, and keeps its warnings for the page.
    pub fn ask<R: Served>(&self, request: R) -> Result<R::Reply> {
        self.send(request, None)
    }

    /// Like `ask`, with the digest that confirms one of the owner's decisions.
    pub fn send<R: Served>(&self, request: R, confirmed: Option<String>) -> Result<R::Reply> {
        let mut envelope = self.server.envelope.clone();
        envelope.confirmed = confirmed;
        let response = self.project.run(&envelope, request);
        let mut warnings = self.warnings.borrow_mut();
        warnings.retain(|earlier| !response.warnings.contains(earlier));
        warnings.extend(response.warnings);
        response.outcome.into_result()
    }

    pub fn take_warnings(&self) -> Vec<String> {
        self.warnings.take()
    }

    /// Takes the declared credentials out of a page.
    pub fn redact(&self, page: &str) -> String {
        self.project.secrets().redact(page)
    }

    pub fn is_owner(&self) -> bool {
        *self.server.envelope.caller.actor() == Actor::Owner
    }

    /// `path` is made of ids, which need no escaping.
    pub fn link(&self, path: impl Display) -> String {
        format!("{path}?token={}", self.server.guard.token)
    }

    fn page(&self) -> u32 {
        self.params.page.max(1)
    }

    fn link_to_page(&self, page: u32) -> String {
        self.link(self.path)
            + &if page > 1 {
                format!("&page={page}")
            } else {
                String::new()
            }
    }

    pub fn here(&self) -> String {
        self.link_to_page(self.page())
    }

    /// A value that changes whenever the page may have.
    pub fn stamp(&self) -> String {
        self.ask(GetStamp {})
            .map(|reply| reply.stamp)
            .unwrap_or_default()
    }

    /// How much of a list must be read to draw this page, and to know whether another follows.
    pub fn items_needed(&self) -> usize {
        (self.page() as usize)
            .saturating_mul(PAGE_SIZE)
            .saturating_add(1)
    }

    /// This page of a list, and the links to its neighbours.
    pub fn paged<T>(
        &self,
        fetch: impl FnOnce(Window) -> Result<Vec<T>>,
    ) -> Result<(Vec<T>, Markup)> {
        let page = self.page();
        let mut items = fetch(Window {
            skip: (page as usize - 1).saturating_mul(PAGE_SIZE),
            limit: PAGE_SIZE + 1,
        })?;
        let has_more = items.len() > PAGE_SIZE;
        items.truncate(PAGE_SIZE);
        let pager = html! {
            @if items.is_empty() && page > 1 {
                p.empty {
                    "The list ends before page " (page) ". "
                    a href=(self.link(self.path)) { "Go to its start." }
                }
            } @else if has_more || page > 1 {
                nav.pager aria-label="Pages" {
                    @if page > 1 {
                        a.button rel="prev" href=(self.link_to_page(page - 1)) { "Previous" }
                    }
                    span.quiet { "Page " (page) }
                    @if has_more {
                        a.button rel="next" href=(self.link_to_page(page.saturating_add(1))) {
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
        self.page() == 1
    }
}
