//! Any JSON reply, as bullets and tables.

use loopx_kernel::Object;
use loopx_kernel::markdown::{inline, is_plain_code};
use serde_json::Value;

use crate::table::aligned;
use crate::width::width;

/// A wider table would wrap in most terminals, so its rows become a numbered list.
const MAX_TABLE_WIDTH: usize = 110;

/// Leaves out whatever is null or empty.
pub fn object(reply: &Object) -> String {
    match fields(reply)
        .map(|(key, value)| field("", "- ", key, value))
        .collect::<String>()
        .trim_end()
    {
        "" => "Nothing to show.\n".into(),
        drawn => format!("{drawn}\n"),
    }
}

fn fields(object: &Object) -> impl Iterator<Item = (&str, &Value)> {
    object
        .iter()
        .filter(|(_, value)| !is_empty(value))
        .map(|(key, value)| (key.as_str(), value))
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(object) => object.values().all(is_empty),
        _ => value.is_null(),
    }
}

fn field(indent: &str, marker: &str, key: &str, value: &Value) -> String {
    let head = format!("{indent}{marker}{}", inline(&format!("{key}:")));
    match one_line(value) {
        Some(line) => format!("{head} {line}\n"),
        None => format!(
            "{head}\n{}",
            nested(&format!("{indent}{}", " ".repeat(marker.len())), value)
        ),
    }
}

fn nested(indent: &str, value: &Value) -> String {
    match value {
        Value::Array(items) => as_table(indent, items).unwrap_or_else(|| {
            items
                .iter()
                .zip(1..)
                .map(|(value, number)| item(indent, &format!("{number}. "), value))
                .collect()
        }),
        _ => value
            .as_object()
            .into_iter()
            .flat_map(fields)
            .map(|(key, value)| field(indent, "- ", key, value))
            .collect(),
    }
}

/// A map's first field stands beside the number if it fits on a line, since it is most often the
/// id.
fn item(indent: &str, marker: &str, value: &Value) -> String {
    if let Some(line) = one_line(value) {
        return format!(
            "{indent}{marker}{}\n",
            if line.is_empty() { "none" } else { &line }
        );
    }
    let inner = format!("{indent}{}", " ".repeat(marker.len()));
    let mut fields = value.as_object().into_iter().flat_map(fields);
    match fields.next().filter(|(_, first)| one_line(first).is_some()) {
        Some((key, first)) => {
            field(indent, marker, key, first)
                + &fields
                    .map(|(key, value)| field(&inner, "- ", key, value))
                    .collect::<String>()
        }
        None => format!("{indent}{marker}item\n{}", nested(&inner, value)),
    }
}

fn as_table(indent: &str, items: &[Value]) -> Option<String> {
    let mut columns: Vec<&str> = Vec::new();
    for item in items {
        for (key, _) in fields(item.as_object()?) {
            if !columns.contains(&key) {
                columns.push(key);
            }
            if columns.len() > MAX_TABLE_WIDTH {
                return None;
            }
        }
    }
    let rows: Option<Vec<Vec<String>>> = items
        .iter()
        .map(|item| columns.iter().map(|key| one_line(&item[key])).collect())
        .collect();
    let lines: Vec<String> = aligned(&columns, &rows?)
        .lines()
        .map(|line| format!("{indent}{line}\n"))
        .collect();
    let fits = !lines.is_empty()
        && lines
            .iter()
            .all(|line| width(line.trim_end()) <= MAX_TABLE_WIDTH);
    fits.then(|| format!("\n{}\n", lines.concat()))
}

/// A scalar, a list of scalars or an empty value, as Markdown.
fn one_line(value: &Value) -> Option<String> {
    match value {
        _ if is_empty(value) => Some(String::new()),
        Value::Array(items) => Some(
            items
                .iter()
                .map(scalar)
                .collect::<Option<Vec<_>>>()?
                .join(", "),
        ),
        _ => scalar(value),
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::Array(_) | Value::Object(_) => None,
        // A glob reads better as code than with each star escaped.
        Value::String(text) if text.contains('*') && !text.contains(' ') && is_plain_code(text) => {
            Some(format!("`{text}`"))
        }
        Value::String(text) => Some(inline(text)),
        _ => Some(value.to_string()),
    }
}
