//! One part of a long log or diff, with links to the parts around it.

use std::ops::Range;

use loopx_kernel::Result;
use maud::{Markup, html};

use crate::page_context::PageContext;
use crate::parts::number;

pub const PART_BYTES: usize = 64 << 10;
/// A part starts with a whole line, unless that line began more than this many bytes earlier.
const LONGEST_WHOLE_LINE: usize = 1 << 10;

/// The part of `text` that starts near byte `start`. It ends where the next part starts.
pub fn part(text: &str, start: usize) -> &str {
    let cut = |at: usize| {
        let at = text.floor_char_boundary(at);
        let line_start = text[..at].rfind('\n').map(|end| end + 1);
        line_start
            .filter(|start| at < text.len() && at - start <= LONGEST_WHOLE_LINE)
            .unwrap_or(at)
    };
    &text[cut(start)..cut(start.saturating_add(PART_BYTES))]
}

/// Says which bytes of `total` are shown, unless all are. The query's `param` is the start.
pub fn pager(context: &PageContext<'_>, param: &str, start: usize, total: usize) -> Markup {
    let Range { start, end } = start.min(total)..start.saturating_add(PART_BYTES).min(total);
    let link = |label: &str, start: usize| {
        html! {
            a href={ (context.here_with(param, start)) "#" (param) } { (label) }
        }
    };
    html! {
        @if start > 0 || end < total {
            p.meta.parts {
                span {
                    "Only a part is shown: bytes " (number(start)) " to " (number(end)) " of "
                    (number(total)) "."
                }
                @if start > 0 {
                    (link("Start", 0)) (link("Earlier", start.saturating_sub(PART_BYTES)))
                }
                @if end < total { (link("Later", end)) (link("End", total - PART_BYTES)) }
            }
        }
    }
}

/// Where the query wants a log of `total` bytes to start. By default its end is shown.
pub fn log_start(context: &PageContext<'_>, param: &str, total: usize) -> Result<usize> {
    Ok(context
        .query
        .number(param)?
        .unwrap_or(total.saturating_sub(PART_BYTES)))
}

/// A program's output without its colours, with a line for each state of a progress bar.
pub fn output(label: &str, text: &str, starts_at_end: bool) -> Markup {
    let plain = anstream::adapter::strip_str(text).to_string();
    html! {
        div.scroll.listing.at-end[starts_at_end] tabindex="0" role="group" aria-label=(label) {
            // A browser drops the first line break of a `pre`.
            pre { "\n" (plain.replace("\r\n", "\n").replace('\r', "\n")) }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{PART_BYTES, part};

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(32))]
        #[test]
        fn the_parts_add_up_to_the_text(unit in "[a实\n]{1,9}", filler in 0..1500_usize) {
            let line = unit + &"验".repeat(filler);
            let text = line.repeat(3 * PART_BYTES / line.len());
            let starts = (0..text.len()).step_by(PART_BYTES);
            let joined: String = starts.map(|start| part(&text, start)).collect();
            prop_assert!(joined == text);
            prop_assert_eq!(part(&text, usize::MAX), "");
        }
    }
}
