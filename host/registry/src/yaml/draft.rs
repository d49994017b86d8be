//! A value on its way into the file, and how it is laid out there.

use serde_json::Value;

use super::node::{Kind, Node};
use super::{scalar, source};

/// Keys and scalars are already YAML.
pub enum Draft {
    Scalar(String),
    List(Vec<Draft>),
    Map(Vec<(String, Draft)>),
}

impl From<&Value> for Draft {
    fn from(value: &Value) -> Self {
        match value {
            Value::String(text) => Self::Scalar(scalar::write(text)),
            Value::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Object(object) => Self::Map(
                object
                    .iter()
                    .map(|(key, item)| (scalar::write(key), item.into()))
                    .collect(),
            ),
            _ => Self::Scalar(value.to_string()),
        }
    }
}

impl From<&Node> for Draft {
    fn from(node: &Node) -> Self {
        let entries = node.entries().into_iter();
        match &node.kind {
            Kind::Alias(target) => Self::from(&**target),
            Kind::List { .. } => Self::List(entries.map(|item| Self::from(&*item.node)).collect()),
            Kind::Map { .. } => Self::Map(
                entries
                    .map(|entry| (scalar::write(&entry.key), Self::from(&*entry.node)))
                    .collect(),
            ),
            Kind::Scalar { text, plain: true } if text.is_empty() => Self::Scalar("null".into()),
            // `yes` and `007` stay as spelt, since a schema may yet decide what they mean.
            Kind::Scalar { text, plain: true }
                if text != "-"
                    && !text.starts_with("--")
                    && text
                        .chars()
                        .all(|c| c.is_ascii_alphanumeric() || "_.+-~".contains(c)) =>
            {
                Self::Scalar(text.clone())
            }
            Kind::Scalar { text, .. } => Self::Scalar(scalar::write(text)),
        }
    }
}

impl Draft {
    pub fn entry(key: &str, value: Self) -> Self {
        Self::Map(vec![(scalar::write(key), value)])
    }

    /// Scalars, lists of scalars and empty maps stay on their key's line.
    pub fn is_inline(&self) -> bool {
        match self {
            Self::Scalar(_) => true,
            Self::List(items) => items.iter().all(|item| matches!(item, Self::Scalar(_))),
            Self::Map(entries) => entries.is_empty(),
        }
    }

    pub fn flow(&self) -> String {
        match self {
            Self::Scalar(text) => text.clone(),
            Self::List(_) => format!("[{}]", self.flow_entries()),
            Self::Map(_) => format!("{{{}}}", self.flow_entries()),
        }
    }

    /// Flow style without the outer brackets.
    pub fn flow_entries(&self) -> String {
        match self {
            Self::Scalar(text) => text.clone(),
            Self::List(items) => items.iter().map(Self::flow).collect::<Vec<_>>().join(", "),
            Self::Map(entries) => entries
                .iter()
                .map(|(key, value)| format!("{key}: {}", value.flow()))
                .collect::<Vec<_>>()
                .join(", "),
        }
    }
}

/// The line ending and indentation that the file uses.
pub struct Style {
    pub newline: &'static str,
    map_indent: usize,
    /// How far a dash is indented from its key; often 0.
    list_indent: usize,
}

impl Style {
    pub fn of(text: &str, root: &Node) -> Self {
        let first_break = source::rest(text, source::line_end(text, 0));
        let newline = ["\r\n", "\r"]
            .into_iter()
            .find(|newline| first_break.starts_with(newline))
            .unwrap_or("\n");
        let (map_indent, list_indent) = (
            indent_of(text, root, Node::is_map),
            indent_of(text, root, Node::is_list),
        );
        let map_indent = map_indent
            .or(list_indent)
            .filter(|indent| *indent > 0)
            .unwrap_or(2);
        Self {
            newline,
            map_indent,
            list_indent: list_indent.unwrap_or(map_indent),
        }
    }

    pub fn new_line(&self, column: usize) -> String {
        format!("{}{}", self.newline, " ".repeat(column))
    }

    /// Block style, for a place where the cursor already stands at `column`.
    pub fn block(&self, draft: &Draft, column: usize) -> String {
        let lines: Vec<String> = match draft {
            Draft::Scalar(text) => return text.clone(),
            Draft::List(items) => items
                .iter()
                .map(|item| format!("- {}", self.at_cursor(item, column + 2)))
                .collect(),
            Draft::Map(entries) => entries
                .iter()
                .map(|(key, value)| format!("{key}:{}", self.under_key(value, column)))
                .collect(),
        };
        lines.join(&self.new_line(column))
    }

    /// A value that starts where the cursor stands: after a dash, or as the whole document.
    pub fn at_cursor(&self, draft: &Draft, column: usize) -> String {
        if draft.is_inline() {
            draft.flow()
        } else {
            self.block(draft, column)
        }
    }

    /// What follows the colon of a key at `column`.
    pub fn under_key(&self, draft: &Draft, column: usize) -> String {
        if draft.is_inline() {
            return format!(" {}", draft.flow());
        }
        let column = column
            + if matches!(draft, Draft::List(_)) {
                self.list_indent
            } else {
                self.map_indent
            };
        self.new_line(column) + &self.block(draft, column)
    }
}

/// How far the first such block collection is indented from its key.
fn indent_of(text: &str, node: &Node, wanted: fn(&Node) -> bool) -> Option<usize> {
    node.written()
        .iter()
        .filter(|entry| !entry.node.is_flow())
        .find_map(|entry| {
            let first = entry.node.written().first()?;
            if node.is_map() && wanted(&entry.node) {
                return source::column(text, first.start)
                    .checked_sub(source::column(text, entry.start));
            }
            indent_of(text, &entry.node, wanted)
        })
}
