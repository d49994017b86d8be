//! A turn's change set: its files and its patch.

use loopx_api::{ChangedFile, DiffTurn, Standing};
use loopx_kernel::{Result, TurnId};
use maud::{Markup, html};

use crate::act::{Act, buttons};
use crate::page_context::PageContext;
use crate::parts::{Tone, badge, count, exact_text, label_of};
use crate::{excerpt, layout};

const FILES_LISTED: usize = 100;

/// `moves` are offered beside the heading, if any file can be moved.
pub fn section(context: &PageContext<'_>, turn_id: &TurnId, moves: &[Act]) -> Result<Markup> {
    let ask = |stat| {
        context.ask(DiffTurn {
            turn_id: turn_id.clone(),
            stat,
            goal_id: None,
        })
    };
    // A patch that is too large still has a list of files.
    let (diff, error) = match ask(false) {
        Ok(diff) => (Some(diff), None),
        Err(error) => (ask(true).ok(), Some(error)),
    };
    let mut files = diff.iter().flat_map(|diff| &diff.files);
    let can_move = files.any(|file| file.standing == Standing::InScope);
    let start = context.query.number("diff")?.unwrap_or(0);
    Ok(html! {
        section #diff.box {
            header.section {
                div.line {
                    h2 { "Changes" }
                    @let changed = diff.as_ref().filter(|diff| !diff.files.is_empty());
                    @if let Some(changes) = changed.and_then(|diff| diff.changes.as_ref()) {
                        (badge(Tone::Plain, label_of(&changes.state)))
                    }
                }
                @if can_move { div.line { (buttons(context, moves, turn_id)) } }
            }
            @if let Some(error) = error { (layout::error(context, &error)) }
            @if let Some(diff) = diff {
                @if diff.files.is_empty() { p.quiet { "There are no changes to show." } }
                ul { @for it in diff.files.iter().take(FILES_LISTED) { (file(it)) } }
                @if diff.files.len() > FILES_LISTED {
                    p.quiet { (count(diff.files.len() - FILES_LISTED, "more file")) " not listed." }
                }
                @if let Some(patch) = diff.patch.filter(|patch| !patch.is_empty()) {
                    @let patch = context.redact(&patch);
                    (excerpt::pager(context, "diff", start, patch.len()))
                    (lines(excerpt::part(&patch, start)))
                }
            }
        }
    })
}

fn file(file: &ChangedFile) -> Markup {
    html! {
        li.line {
            span { (exact_text(&file.path)) }
            span.meta {
                @match (file.bytes_before, file.bytes_after) {
                    (None, _) => span { "new" },
                    (_, None) => span { "deleted" },
                    _ => {},
                }
                @match file.lines_added.zip(file.lines_removed) {
                    Some((added, removed)) => span { "+" (added) " −" (removed) },
                    None => span { "binary" },
                }
            }
            @match file.standing {
                Standing::InScope => {},
                Standing::OutOfScope => (badge(Tone::Bad, "Outside write_scope")),
                Standing::Skipped => (badge(Tone::Plain, "Ignored by git, never applied")),
            }
        }
    }
}

fn lines(patch: &str) -> Markup {
    // `---` and `+++` name a file only before its first hunk.
    let mut in_header = false;
    let lines = patch.split_inclusive('\n').map(|line| {
        in_header = line.starts_with("diff ") || (in_header && !line.starts_with("@@"));
        let text = exact_text(line);
        html! {
            @if line.starts_with("diff ") { strong { (text) } }
            @else if in_header || line.starts_with("@@") { span.quiet { (text) } }
            @else if line.starts_with('+') { ins { (text) } }
            @else if line.starts_with('-') { del { (text) } }
            @else { span { (text) } }
        }
    });
    html! {
        div.scroll.listing tabindex="0" role="group" aria-label="The patch" {
            pre.diff { @for line in lines { (line) } }
        }
    }
}
