//! One request: its fresh view of the project, its links, and which part of a long list it asks for.

use std::fmt::Display;

use loopx_control::Project;
use loopx_kernel::actor::Actor;
use loopx_kernel::{Result, digest};
use maud::{Markup, html};
use serde::Deserialize;

pub const PAGE_SIZE: usize = 20;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Params {
    /// From 1.
    page: u32,
    /// The journal entry of the decision that was just made.
    pub done: Option<i64>,
}

pub struct Visit<'a> {
    pub project: Project,
    pub token: &'a str,
    pub path: &'a str,
    pub params: Params,
}

impl Visit<'_> {
    pub fn is_owner(&self) -> bool {
        self.project.actor() == Actor::Owner
    }

    /// `path` is made of ids, which need no escaping.
    pub fn link(&self, path: impl Display) -> String {
        format!("{path}?token={}", self.token)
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

    /// Differs when a page may have: after a write or an edit of the registry, and each minute, as leases run out.
    pub fn stamp(&self) -> String {
        let registry = self.project.registry().map(|registry| registry.digest());
        let store = self
            .project
            .store()
            .and_then(|store| Ok((store.version()?, store.last_seq()?)));
        digest::short(&digest::of_json(&(
            registry,
            store,
            self.project.now().millis() / 60_000,
        )))
        .into()
    }

    /// How much of a list must be read to draw this page, and to know whether another follows.
    pub fn reach(&self) -> usize {
        (self.page() as usize)
            .saturating_mul(PAGE_SIZE)
            .saturating_add(1)
    }

    /// This page of a list, and the links to its neighbours. `fetch` is told how many to skip, and the most to give.
    pub fn paged<T>(
        &self,
        fetch: impl FnOnce(usize, usize) -> Result<Vec<T>>,
    ) -> Result<(Vec<T>, Markup)> {
        let page = self.page();
        let mut items = fetch((page as usize - 1).saturating_mul(PAGE_SIZE), PAGE_SIZE + 1)?;
        let has_more = items.len() > PAGE_SIZE;
        items.truncate(PAGE_SIZE);
        let pager = html! {
            @if items.is_empty() && page > 1 {
                p.empty {
                    "The list ends before page " (page) ". " a href=(self.link(self.path)) { "Go to its start." }
                }
            } @else if has_more || page > 1 {
                nav.pager aria-label="Pages" {
                    @if page > 1 { a.button rel="prev" href=(self.link_to_page(page - 1)) { "Previous" } }
                    span.quiet { "Page " (page) }
                    @if has_more { a.button rel="next" href=(self.link_to_page(page.saturating_add(1))) { "Next" } }
                }
            }
        };
        Ok((items, pager))
    }

    /// Like `paged`, for a list that is read from its start. `fetch` is told how long it must at least be.
    pub fn paged_from_start<T>(
        &self,
        fetch: impl FnOnce(usize) -> Result<Vec<T>>,
    ) -> Result<(Vec<T>, Markup)> {
        self.paged(|skip, most| {
            Ok(fetch(self.reach())?
                .into_iter()
                .skip(skip)
                .take(most)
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
