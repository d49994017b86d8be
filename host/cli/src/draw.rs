//! How a reply looks to a person.

use loopx_api::fields_of;
use loopx_kernel::safety;
use serde::Serialize;
use serde_json::Value;

/// A reply as Markdown.
pub trait Draw: Serialize + Sized {
    /// Whether it is still printed when it reports a failure, before the error.
    const DRAWN_ON_FAILURE: bool = false;

    /// Makes the drawing safe for a terminal.
    const SANITIZE: fn(&str) -> String = safety::printable;

    /// By default, its fields as a list.
    fn draw(&self) -> String {
        loopx_render::object(&fields_of(self))
    }
}

/// For a response that can only be an error.
impl Draw for () {}

/// A table of some of the items' fields, or `empty` if there are none. Empty columns are left out.
/// The column `a/b` is headed `a`, and shows that field's `b`.
pub fn table(items: &[impl Serialize], columns: &[&str], empty: &str) -> String {
    let items: Vec<Value> = items.iter().map(|item| fields_of(item).into()).collect();
    let at = |item: &Value, column: &str| {
        item.pointer(&format!("/{column}"))
            .map(cell)
            .unwrap_or_default()
    };
    let is_filled = |column: &&str| items.iter().any(|item| !at(item, column).is_empty());
    let filled: Vec<&str> = columns.iter().copied().filter(is_filled).collect();
    let rows: Vec<Vec<String>> = items
        .iter()
        .map(|item| filled.iter().map(|column| at(item, column)).collect())
        .collect();
    let headings: Vec<&str> = filled
        .iter()
        .filter_map(|column| column.split('/').next())
        .collect();
    if rows.is_empty() {
        format!("{empty}\n")
    } else {
        loopx_render::table(&headings, &rows)
    }
}

fn cell(value: &Value) -> String {
    let text = |item: &Value| item.as_str().map_or_else(|| item.to_string(), Into::into);
    match value {
        Value::Null => String::new(),
        Value::String(text) => safety::clip(text, 120),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join("; "),
        other => other.to_string(),
    }
}
