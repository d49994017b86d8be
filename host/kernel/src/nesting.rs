//! How deeply stored JSON may nest.

use serde_json::Value;

/// Well below the parser's 128 levels, so a value still parses inside a record or a reply.
pub const MAX_DEPTH: usize = 64;

/// Whether `value` nests deeper than [`MAX_DEPTH`].
pub fn is_too_deep(value: &Value) -> bool {
    exceeds(value, MAX_DEPTH)
}

/// Like [`is_too_deep`], with 32 more levels for an envelope around such values.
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
