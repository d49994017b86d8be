//! How deeply stored JSON may nest.

use serde_json::Value;

/// Well short of the parser's 128 levels, so that a value still parses inside a record, a line or a reply.
pub const MAX_DEPTH: usize = 64;

pub fn is_too_deep(value: &Value) -> bool {
    exceeds(value, MAX_DEPTH)
}

/// For a value that wraps ones of [`MAX_DEPTH`], and is itself wrapped before it is stored.
pub fn is_too_deep_to_wrap(value: &Value) -> bool {
    exceeds(value, MAX_DEPTH + 32)
}

fn exceeds(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(|item| exceeds(item, levels - 1)),
        Value::Object(fields) => {
            levels == 0 || fields.values().any(|field| exceeds(field, levels - 1))
        }
        _ => false,
    }
}
