//! The frame around every page.

use loopx_kernel::{Code, Error, safety};
use maud::{DOCTYPE, Markup, html};

use crate::act;
use crate::page_context::PageContext;
use crate::parts::{sentence, words};

pub struct Page {
    pub title: String,
    /// From the heading to the tabs.
    pub head: Markup,
    pub body: Markup,
    /// Whether it shows output that is still being written.
    pub is_growing: bool,
}

impl Page {
    pub fn new(title: &str, head: Markup, body: Markup) -> Self {
        Self {
            title: title.into(),
            head,
            body,
            is_growing: false,
        }
    }

    pub fn titled(title: &str, body: Markup) -> Self {
        Self::new(title, html! { h1 { (title) } }, body)
    }
}

pub fn error(context: &PageContext<'_>, error: &Error) -> Markup {
    // The mistake may be in any goal, and a broken registry cannot say which an agent may see.
    let (message, hint) = if error.code == Code::RegistryInvalid && context.is_agent() {
        (
            "the registry has a mistake",
            "The owner can find it with `loopx registry check`.",
        )
    } else {
        (error.message.as_str(), error.hint.as_str())
    };
    html! {
        div.notice.bad role="alert" {
            p { strong { (words(&sentence(&safety::clip(message, 2_000)))) } }
            p { (words(hint)) }
            p.meta { code { (error.code) } }
        }
    }
}

/// The whole page. One with a `stamp` keeps itself up to date.
pub fn document(context: &PageContext<'_>, page: &Page, stamp: Option<&str>) -> String {
    let warnings = context.take_warnings();
    let sections = [
        ("/", "Home"),
        ("/decisions", "Decisions"),
        ("/collaboration", "Collaboration"),
    ];
    let section = context.path.split('/').nth(1).unwrap_or_default();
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
                        @for (path, label) in sections {
                            @let current = (path[1..] == *section).then_some("true");
                            a href=(context.link(path)) aria-current=[current] { (label) }
                        }
                    }
                    span.badge.mode { @if context.is_owner() { "Owner" } @else { "Read-only" } }
                }
                main #main tabindex="-1" data-stamp=[stamp] {
                    (page.head)
                    @if let Some(done) = act::done(context) {
                        p.notice.good role="status" { (done) }
                    }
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
