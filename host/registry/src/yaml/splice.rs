//! The smallest changes of text that replace, add or remove one entry.

use std::ops::Range;

use super::draft::{Draft, Style};
use super::node::{Entry, Node};
use super::source::{
    after, column, line_end, line_start, next_line, rest, skip_space, slice, starts_line,
};

pub type Splice = (Range<usize>, String);

/// A node, and where it stands.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub node: &'a Node,
    /// The collection and the entry that hold it, unless it is the whole document.
    holder: Option<(&'a Node, &'a Entry)>,
}

impl<'a> Place<'a> {
    pub fn root(node: &'a Node) -> Self {
        Self { node, holder: None }
    }

    pub fn child(self, entry: &'a Entry) -> Self {
        Self {
            node: &entry.node,
            holder: Some((self.node, entry)),
        }
    }
}

pub struct Splicer<'a> {
    pub text: &'a str,
    pub style: Style,
}

impl Splicer<'_> {
    /// The text with the splices, which do not overlap.
    pub fn apply(&self, mut splices: Vec<Splice>) -> String {
        splices.sort_by_key(|(range, _)| range.start);
        let (mut changed, mut done) = (String::new(), 0);
        for (range, new) in splices {
            changed.extend([slice(self.text, done, range.start), &new]);
            done = range.end;
        }
        changed + rest(self.text, done)
    }

    pub fn replace(&self, Place { node, holder }: Place, draft: &Draft) -> Splice {
        let text = self.text;
        let Some((parent, entry)) = holder else {
            return self.replace_root(node, draft);
        };
        let is_absent = node.start == node.end;
        let is_beside = parent.is_flow() || node.start <= line_end(text, entry.slot);
        if parent.is_flow() || (is_beside && draft.is_inline()) {
            return (
                node.start..node.end,
                format!("{}{}", if is_absent { " " } else { "" }, draft.flow()),
            );
        }
        let (column, end) = (column(text, entry.start), line_end(text, node.end));
        let mut new = if parent.is_map() {
            self.style.under_key(draft, column)
        } else {
            format!(" {}", self.style.at_cursor(draft, column + 2))
        };
        let comment = if is_beside {
            slice(text, node.end, end)
        } else {
            slice(text, entry.slot, line_end(text, entry.slot))
        };
        new.insert_str(line_end(&new, 0), comment.trim_ascii_end());
        (entry.slot..end, new)
    }

    fn replace_root(&self, node: &Node, draft: &Draft) -> Splice {
        let mut new = self.style.at_cursor(draft, 0);
        if node.start == node.end {
            new += self.style.newline;
        }
        if line_start(self.text, node.start) < node.start {
            new.insert_str(0, self.style.newline);
        }
        (node.start..node.end, new)
    }

    /// Adds the entries of `draft` at the end of a collection of the same kind.
    pub fn extend(&self, place: Place, draft: &Draft) -> Vec<Splice> {
        let (text, node) = (self.text, place.node);
        let insert = |at: usize, new: String| (at..at, new);
        let Some(last) = node.written().last() else {
            let has_comment = slice(text, node.start, node.end).contains('#');
            return vec![if has_comment {
                insert(node.end - 1, format!(" {}", draft.flow_entries()))
            } else {
                self.replace(place, draft)
            }];
        };
        let (end, column) = (last.node.end, column(text, last.start));
        let new_line = self.style.new_line(column);
        if !node.is_flow() {
            return vec![insert(
                self.after_comments(end, column),
                new_line + &self.style.block(draft, column),
            )];
        }
        let (new, comma) = (draft.flow_entries(), after(text, end, ','));
        let end_of_line = line_end(text, comma.unwrap_or(end));
        match comma {
            _ if !starts_line(text, last.start) => vec![insert(end, format!(", {new}"))],
            _ if node.end <= end_of_line => vec![insert(end, format!(",{new_line}{new}"))],
            Some(_) => vec![insert(end_of_line, format!("{new_line}{new},"))],
            None => vec![
                insert(end, ",".into()),
                insert(end_of_line, new_line + &new),
            ],
        }
    }

    /// The end of the line, or of the comments under it that stand further in than `indent` and so
    /// belong to it.
    fn after_comments(&self, at: usize, indent: usize) -> usize {
        let mut end = line_end(self.text, at);
        loop {
            let comment = skip_space(self.text, end);
            if !rest(self.text, comment).starts_with('#') || column(self.text, comment) <= indent {
                return end;
            }
            end = line_end(self.text, comment);
        }
    }

    pub fn remove(&self, place: Place, entry: &Entry) -> Splice {
        let (text, node) = (self.text, place.node);
        if node.written().len() == 1 {
            let empty = if node.is_map() {
                Draft::Map(Vec::new())
            } else {
                Draft::List(Vec::new())
            };
            let (range, mut new) = self.replace(place, &empty);
            if !node.is_flow() {
                let above = slice(text, range.start, entry.start).lines().skip(1);
                above
                    .filter(|line| line.trim_ascii().starts_with('#'))
                    .for_each(|comment| new.extend([self.style.newline, comment]));
            }
            return (range, new);
        }
        let comma = after(text, entry.node.end, ',').filter(|_| node.is_flow());
        let end = comma.unwrap_or(entry.node.end);
        let end_of_line = line_end(text, end);
        let range = if starts_line(text, entry.start) && (!node.is_flow() || self.ends_line(end)) {
            line_start(text, entry.start)..next_line(text, end)
        } else if !node.is_flow() {
            // The first entry after a dash: what comes next moves up.
            entry.start..skip_space(text, end_of_line)
        } else if comma.is_some() {
            entry.start..if self.ends_line(end) {
                end
            } else {
                skip_space(text, end)
            }
        } else {
            let before = node
                .written()
                .iter()
                .rev()
                .nth(1)
                .map_or(entry.start, |previous| previous.node.end);
            (if slice(text, before, entry.start).contains('#') {
                entry.start
            } else {
                before
            })..end
        };
        (range, String::new())
    }

    /// Whether nothing but a comment follows on the line.
    fn ends_line(&self, at: usize) -> bool {
        slice(self.text, at, line_end(self.text, at))
            .trim_ascii()
            .chars()
            .next()
            .is_none_or(|next| next == '#')
    }
}
