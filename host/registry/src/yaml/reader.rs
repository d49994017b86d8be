//! Builds nodes from the parser's events, and refuses what is too large before any alias is
//! expanded.

use std::collections::HashMap;
use std::sync::Arc;

use loopx_kernel::safety::scrub;
use serde_saphyr::granit_parser::{
    ErrorKind, Event, Marker, Options, Parser, ScalarStyle, ScanError, Span, StrInput,
    StructureStyle, Tag,
};

use super::node::{Entry, Kind, Node, Size};
use super::source::{self, after, skip_trivia};
use super::{MAX_DEPTH, MAX_EXPANDED_BYTES, MAX_NODES, YamlError, scalar};

type Read<T> = Result<T, YamlError>;

/// Common in text copied from a web page. YAML does not treat it as white space.
const NO_BREAK_SPACE: char = '\u{a0}';

/// `text` has no byte order mark.
pub fn read(text: &str) -> Read<Arc<Node>> {
    source::check(text)?;
    let mut options = Options::default();
    options.emit_anchor_events = true;
    options.set_emit_comments(false);
    let parser = Parser::new_from_str_with_options(text, options);
    Reader {
        text,
        parser,
        cursor: 0,
        anchors: HashMap::new(),
        nodes: 0,
        bytes: 0,
    }
    .document()
}

struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    /// The end of what has been read. Events give no offsets for dashes, colons or commas, so the
    /// reader looks for them from here.
    cursor: usize,
    anchors: HashMap<usize, Arc<Node>>,
    nodes: usize,
    bytes: usize,
}

impl<'a> Reader<'a> {
    fn document(&mut self) -> Read<Arc<Node>> {
        let mut root = None;
        while let Some(event) = self.parser.next_event() {
            let (Event::DocumentStart { explicit, .. }, span) =
                event.map_err(|error| explain(&error, self.text))?
            else {
                continue;
            };
            if explicit {
                self.cursor = offset(span.end);
            }
            let first = self.next()?;
            let node = self.node(first, 0)?;
            // A stray `---` with nothing under it is no second document.
            if node.start < node.end && root.replace(node).is_some() {
                let hint = "Remove this `---`, and join the two parts.";
                return Err(YamlError::new(
                    span.start.line(),
                    "the file holds more than one document",
                    hint,
                ));
            }
        }
        let (end, kind) = (
            self.text.len(),
            Kind::Scalar {
                text: String::new(),
                plain: true,
            },
        );
        Ok(root.unwrap_or_else(|| {
            Arc::new(Node {
                kind,
                start: end,
                end,
                line: 1,
                size: Size::default(),
            })
        }))
    }

    fn next(&mut self) -> Read<(Event<'a>, Span)> {
        let event = self
            .parser
            .next_event()
            .ok_or_else(|| YamlError::new(1, "the file ends too soon", "Complete it."))?;
        event.map_err(|error| explain(&error, self.text))
    }

    fn skip_past(&mut self, sign: char) {
        self.cursor = after(self.text, self.cursor, sign).unwrap_or(self.cursor);
    }

    fn node(&mut self, (event, span): (Event<'a>, Span), depth: usize) -> Read<Arc<Node>> {
        let (before, nodes_before, bytes_before) = (self.cursor, self.nodes, self.bytes);
        let anchor = event.anchor_id();
        if anchor.is_some() {
            // The anchor's own event comes after that of its node.
            self.cursor = offset(self.next()?.1.end);
        }
        self.cursor = self
            .cursor
            .max(span.tag_span().map_or(0, |tag| offset(tag.end)));
        let line = span.start.line();
        let is_tagged_text = is_tagged_text(event.tag(), line)?;
        let kind = match event {
            Event::Scalar { value, style, .. } => {
                self.scalar(&value, style, span, is_tagged_text)?
            }
            Event::SequenceStart { style, .. } | Event::MappingStart { style, .. } => {
                self.count(
                    Size {
                        nodes: 1,
                        bytes: 0,
                        depth: depth + 1,
                    },
                    line,
                )?;
                let flow = style == StructureStyle::Flow;
                if matches!(event, Event::MappingStart { .. }) {
                    Kind::Map {
                        flow,
                        entries: self.map(flow, depth + 1)?,
                    }
                } else {
                    Kind::List {
                        flow,
                        entries: self.list(flow, depth + 1)?,
                    }
                }
            }
            _ => {
                let target = event
                    .alias_id()
                    .and_then(|id| self.anchors.get(&id))
                    .cloned()
                    .ok_or_else(|| {
                        YamlError::new(
                            line,
                            "this alias stands inside the value that it names",
                            "Write the value out.",
                        )
                    })?;
                self.count(
                    Size {
                        depth: depth + target.size.depth,
                        ..target.size
                    },
                    line,
                )?;
                self.cursor = offset(span.end);
                Kind::Alias(target)
            }
        };
        let depth = match &kind {
            Kind::Scalar { .. } => 0,
            Kind::Alias(target) => target.size.depth,
            Kind::List { entries, .. } | Kind::Map { entries, .. } => {
                1 + entries
                    .iter()
                    .map(|entry| entry.node.size.depth)
                    .max()
                    .unwrap_or(0)
            }
        };
        let size = Size {
            nodes: self.nodes - nodes_before,
            bytes: self.bytes - bytes_before,
            depth,
        };
        let start = if self.cursor > before {
            skip_trivia(self.text, before).min(self.cursor)
        } else {
            self.cursor
        };
        let node = Arc::new(Node {
            kind,
            start,
            end: self.cursor,
            line,
            size,
        });
        self.anchors
            .extend(anchor.map(|id| (id, Arc::clone(&node))));
        Ok(node)
    }

    fn scalar(
        &mut self,
        value: &str,
        style: ScalarStyle,
        span: Span,
        is_tagged_text: bool,
    ) -> Read<Kind> {
        let line = span.start.line();
        self.count(
            Size {
                nodes: 1,
                bytes: value.len(),
                depth: 0,
            },
            line,
        )?;
        let is_absent = matches!(style, ScalarStyle::Plain { implicit: true, .. });
        if !is_absent {
            self.cursor = source::slice(self.text, 0, offset(span.end))
                .trim_ascii_end()
                .len();
        }
        let plain = matches!(style, ScalarStyle::Plain { .. }) && !is_tagged_text;
        if plain && scalar::is_not_finite(value) {
            let hint = "Write a finite number, or put it in quotes if it is text.";
            return Err(YamlError::new(
                line,
                format!("`{}` is not a finite number", scrub(value, 60)),
                hint,
            ));
        }
        Ok(Kind::Scalar {
            text: if is_absent {
                String::new()
            } else {
                value.into()
            },
            plain,
        })
    }

    fn list(&mut self, flow: bool, depth: usize) -> Read<Vec<Entry>> {
        self.entries(flow.then_some(['[', ']']), |reader, first, start| {
            if !flow {
                reader.skip_past('-');
            }
            let (slot, node) = (reader.cursor, reader.node(first, depth)?);
            Ok(Entry {
                key: String::new(),
                merges: false,
                start,
                slot,
                line: node.line,
                node,
            })
        })
    }

    fn map(&mut self, flow: bool, depth: usize) -> Read<Vec<Entry>> {
        let mut lines = HashMap::new();
        self.entries(flow.then_some(['{', '}']), |reader, first, start| {
            let name = reader.node(first, depth)?;
            let line = name.line;
            let Kind::Scalar { text: key, plain } = &name.target().kind else {
                let hint = "Put text that starts with `{` or `[` in quotes.";
                return Err(YamlError::new(
                    line,
                    "a list or a map stands where a key belongs",
                    hint,
                ));
            };
            if *plain && key.starts_with(NO_BREAK_SPACE) {
                return Err(no_break_space(line));
            }
            let merges = *plain && key == "<<";
            if let Some(earlier) = lines.insert((key.clone(), merges), line) {
                let message = format!(
                    "the key `{}` is given twice, on lines {earlier} and {line}",
                    scrub(key, 60)
                );
                return Err(YamlError::new(line, message, "Keep one of them."));
            }
            reader.skip_past(':');
            let (slot, first) = (reader.cursor, reader.next()?);
            let node = reader.node(first, depth)?;
            if merges && !node.merge_sources().into_iter().all(Node::is_map) {
                return Err(YamlError::new(
                    line,
                    "`<<` takes a map, or a list of maps",
                    "Write it as `<<: *name`.",
                ));
            }
            Ok(Entry {
                key: key.clone(),
                merges,
                start,
                slot,
                line,
                node,
            })
        })
    }

    /// Reads to the collection's end. `entry` gets each entry's first event and its offset.
    fn entries(
        &mut self,
        brackets: Option<[char; 2]>,
        mut entry: impl FnMut(&mut Self, (Event<'a>, Span), usize) -> Read<Entry>,
    ) -> Read<Vec<Entry>> {
        // The map in `[key: value]` has no brackets of its own.
        let brackets = brackets.filter(|[open, _]| after(self.text, self.cursor, *open).is_some());
        brackets.inspect(|[open, _]| self.skip_past(*open));
        let mut entries = Vec::new();
        loop {
            let first = self.next()?;
            if matches!(
                first.0,
                Event::SequenceEnd { .. } | Event::MappingEnd { .. }
            ) {
                brackets.inspect(|[_, close]| self.skip_past(*close));
                return Ok(entries);
            }
            let start = skip_trivia(self.text, self.cursor);
            entries.push(entry(self, first, start)?);
            brackets.inspect(|_| self.skip_past(','));
        }
    }

    fn count(&mut self, size: Size, line: usize) -> Read<()> {
        self.nodes += size.nodes;
        self.bytes += size.bytes;
        let excess = if size.depth > MAX_DEPTH {
            return Err(too_deep(line));
        } else if self.nodes > MAX_NODES {
            format!("{MAX_NODES} keys and values")
        } else if self.bytes > MAX_EXPANDED_BYTES {
            format!("{} MiB of text", MAX_EXPANDED_BYTES >> 20)
        } else {
            return Ok(());
        };
        let message = format!("with its aliases written out, the file holds more than {excess}");
        Err(YamlError::new(
            line,
            message,
            "Remove what is no longer used, and aliases of aliases.",
        ))
    }
}

fn offset(marker: Marker) -> usize {
    marker.byte_offset().unwrap_or_default()
}

fn too_deep(line: usize) -> YamlError {
    YamlError::new(
        line,
        format!("the file nests more than {MAX_DEPTH} levels deep"),
        "Flatten it.",
    )
}

fn no_break_space(line: usize) -> YamlError {
    YamlError::new(
        line,
        "a no-break space (U+00A0) stands where a space belongs",
        "Type the line's spaces anew.",
    )
}

/// Whether the line has one in its indentation, or right after its dash or its key's colon.
fn has_misplaced_no_break_space(line: &str) -> bool {
    let entry = line.trim_start_matches([' ', '-']);
    let after_key = entry
        .trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_')
        .strip_prefix(':');
    after_key.unwrap_or(entry).starts_with(NO_BREAK_SPACE)
}

/// Other tools give their own tags a meaning, such as `!include`, that must not be dropped in
/// silence.
fn is_tagged_text(tag: Option<&Tag>, line: usize) -> Read<bool> {
    let Some(tag) = tag else { return Ok(false) };
    match tag.core_suffix() {
        Some(name @ ("str" | "int" | "float" | "bool" | "null" | "seq" | "map")) => {
            Ok(name == "str")
        }
        _ => {
            let message = format!("the tag `{}` is not supported", scrub(&tag.original(), 60));
            Err(YamlError::new(
                line,
                message,
                "Put text that starts with `!` in quotes.",
            ))
        }
    }
}

fn explain(error: &ScanError, text: &str) -> YamlError {
    use ErrorKind as Is;
    let line = error.marker().line();
    // The parser notices on that line or the next.
    let mut nearby = text.lines().zip(1..).skip(line.saturating_sub(2)).take(2);
    if let Some((_, line)) = nearby.find(|(text, _)| has_misplaced_no_break_space(text)) {
        return no_break_space(line);
    }
    let hint = match error.kind() {
        Is::RecursionLimitExceeded => return too_deep(line),
        Is::TabNotAllowed
        | Is::TabInBlockIndentation
        | Is::TabInIndentation
        | Is::TabInPlainScalar
        | Is::TabAtBlockScalarStart => {
            // The parser may point at the value above the tab.
            let has_tab = |(text, number): &(&str, usize)| {
                *number >= line && text.trim_start_matches(' ').starts_with('\t')
            };
            let line = text
                .lines()
                .zip(1..)
                .find(has_tab)
                .map_or(line, |(_, number)| number);
            return YamlError::new(line, "a tab is used for indentation", "Indent with spaces.");
        }
        Is::UnknownAnchor | Is::MissingAnchorOrAliasName => {
            "Put text that starts with `*` or `&` in quotes, or define the anchor further up."
        }
        Is::UnknownQuotedScalarEscape | Is::InvalidQuotedScalarHexEscape => {
            "Put text that holds a backslash in single quotes."
        }
        Is::UnclosedQuotedScalar | Is::InvalidQuotedScalarIndent => "Close the quotes.",
        Is::UnclosedFlowCollection { .. }
        | Is::MismatchedFlowCollectionEnd { .. }
        | Is::ExpectedFlowMappingSeparator
        | Is::ExpectedFlowSequenceSeparator => {
            "Check the brackets and commas, here and just above."
        }
        _ => {
            "Check the indentation here and just above, and put text that holds `: ` or starts \
             with a symbol in quotes."
        }
    };
    YamlError::new(
        line,
        format!("this is not valid YAML: {}", scrub(&error.info(), 200)),
        hint,
    )
}
