//! Reads the items of a Markdown checklist.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// One list item with a box.
#[derive(Debug, PartialEq)]
pub(super) struct Item {
    pub line: usize,
    pub is_ticked: bool,
    /// All that the item holds, without its indentation and the items nested in it.
    pub text: String,
    /// The index of the item that it is nested in.
    pub parent: Option<usize>,
}

/// Where an item is in the source.
struct Span {
    whole: Range<usize>,
    /// Where its box starts and ends.
    marker: Range<usize>,
    is_ticked: bool,
    parent: Option<usize>,
    nested: Vec<Range<usize>>,
}

fn spans(source: &str) -> Vec<Span> {
    // For each list item that is open: its range, and its index if it has a box.
    let mut open: Vec<(Range<usize>, Option<usize>)> = Vec::new();
    let mut spans: Vec<Span> = Vec::new();
    for (event, range) in Parser::new_ext(source, Options::ENABLE_TASKLISTS).into_offset_iter() {
        match event {
            Event::Start(Tag::Item) => open.push((range, None)),
            Event::End(TagEnd::Item) => drop(open.pop()),
            Event::TaskListMarker(is_ticked) => {
                let parent = open.iter().rev().find_map(|(_, index)| *index);
                let Some((whole, index)) = open.last_mut() else {
                    continue;
                };
                *index = Some(spans.len());
                parent
                    .into_iter()
                    .for_each(|parent| spans[parent].nested.push(whole.clone()));
                spans.push(Span {
                    whole: whole.clone(),
                    marker: range,
                    is_ticked,
                    parent,
                    nested: Vec::new(),
                });
            }
            _ => {}
        }
    }
    spans
}

pub(super) fn items(source: &str) -> Vec<Item> {
    let (mut line, mut counted) = (1, 0);
    let item = |span: Span| {
        line += source[counted..span.marker.start].matches('\n').count();
        counted = span.marker.start;
        Item {
            line,
            is_ticked: span.is_ticked,
            text: text_of(source, &span),
            parent: span.parent,
        }
    };
    spans(source).into_iter().map(item).collect()
}

/// The numbers of the lines that are in no item, though they have a bullet or an empty box.
pub(super) fn near_misses(source: &str) -> Vec<usize> {
    let mut ranges = spans(source)
        .into_iter()
        .filter(|span| span.parent.is_none())
        .map(|span| span.whole)
        .peekable();
    let (mut missed, mut end) = (Vec::new(), 0);
    for (index, line) in source.split_inclusive('\n').enumerate() {
        let start = end + (line.len() - line.trim_start().len());
        end += line.len();
        while ranges.next_if(|range| range.end <= start).is_some() {}
        let has_bullet = ["- ", "* ", "+ ", "-[", "*["]
            .iter()
            .any(|bullet| line.trim_start().starts_with(bullet));
        if (has_bullet || line.contains("[ ]"))
            && ranges.peek().is_none_or(|range| range.start >= end)
        {
            missed.push(index + 1);
        }
    }
    missed
}

fn text_of(source: &str, span: &Span) -> String {
    let line_start = |at: usize| source[..at].rfind('\n').map_or(0, |end| end + 1);
    let (mut own, mut from) = (String::new(), span.marker.end);
    for nested in &span.nested {
        own += source
            .get(from..line_start(nested.start))
            .unwrap_or_default();
        from = nested.end;
    }
    own += source.get(from..span.whole.end).unwrap_or_default();
    let indent = span.marker.start - line_start(span.marker.start);
    let lines = own.lines().map(|line| {
        &line[line
            .bytes()
            .take(indent)
            .take_while(|byte| b" \t".contains(byte))
            .count()..]
    });
    lines.collect::<Vec<_>>().join("\n").trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_keeps_its_body_and_its_code_and_loses_its_nested_items() {
        let source = "# Plan\n\n- [ ] Ship\n  See the notes:\n\n  ```\n  - [ ] not an item\n      \
                      deep\n  ```\n  - [x] Build\n  - plain\n    - [ ] Test\n\n1. [ ] Tell\n* no \
                      box\n";
        let item = |line, is_ticked, text: &str, parent| Item {
            line,
            is_ticked,
            text: text.into(),
            parent,
        };
        let expected = [
            item(
                3,
                false,
                "Ship\nSee the notes:\n\n```\n- [ ] not an item\n    deep\n```\n- plain",
                None,
            ),
            item(10, true, "Build", Some(0)),
            item(12, false, "Test", Some(0)),
            item(14, false, "Tell", None),
        ];
        assert_eq!(items(source), expected);
        assert_eq!(
            near_misses(&format!("{source}- [] Ask\n\n[ ] Pay\n")),
            [15, 16, 18]
        );
        assert_eq!(items(&source.replace('\n', "\r\n")), expected);
    }
}
