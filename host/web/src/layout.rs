//! The frame around every page.

use loopx_kernel::{Error, safety};
use maud::{DOCTYPE, Markup, html};

use crate::page_context::PageContext;
use crate::parts::{sentence, words};

pub struct Page {
    pub title: String,
    /// From the heading to the tabs.
    pub head: Markup,
    pub body: Markup,
    /// The journal's words for the decision that led here.
    pub done: Option<String>,
}

impl Page {
    pub fn titled(title: &str, body: Markup) -> Self {
        Self {
            title: title.into(),
            head: html! { h1 { (title) } },
            body,
            done: None,
        }
    }
}

pub fn error(error: &Error) -> Markup {
    html! {
        div.notice.bad role="alert" {
            p { strong { (words(&sentence(&safety::clip(&error.message, 2_000)))) } }
            p { (words(&error.hint)) }
            p.meta { code { (error.code) } }
        }
    }
}

/// The whole page. One with a `stamp` keeps itself up to date.
pub fn document(context: &PageContext<'_>, page: &Page, stamp: Option<&str>) -> String {
    let warnings = context.take_warnings();
    let in_collaboration = context.path.starts_with("/collaboration");
    let folder = context
        .server
        .location
        .root
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (page.title) " · loopx" }
                link rel="icon" href=(context.link("/icon.svg"));
                link rel="stylesheet" href=(context.link("/style.css"));
                script type="module" src=(context.link("/live.js")) {}
            }
            body {
                a.skip.button href="#main" { "Skip to the content" }
                header.bar {
                    span.brand { "loopx" span.folder { (folder) } }
                    nav aria-label="Project" {
                        a href=(context.link("/"))
                            aria-current=[(!in_collaboration).then_some("true")] {
                            "Goals"
                        }
                        a href=(context.link("/collaboration"))
                            aria-current=[in_collaboration.then_some("true")]
                        {
                            "Collaboration"
                        }
                    }
                    span.badge.mode { @if context.is_owner() { "Owner" } @else { "Read-only" } }
                }
                main #main tabindex="-1" data-stamp=[stamp] {
                    (page.head)
                    @if let Some(done) = &page.done { p.notice.good role="status" { (done) } }
                    @for warning in &warnings { p.notice.warn { (words(warning)) } }
                    (page.body)
                }
                div.toasts role="status" {
                    p #stale hidden {
                        "There is newer state. " a href=(context.here()) { "Refresh" }
                    }
                    p #offline hidden {
                        "This page is no longer live. Run " code { "loopx serve" }
                        " and open its link."
                    }
                }
            }
        }
    };
    // Markup is escaped already; this drops the characters that could reorder the host's words
    // around a user's.
    context.redact(&safety::printable(&document.into_string()))
}
