//! Helpers that keep the component small, as its size sets how long its first call takes.
//!
//! The stand-ins for `json!` and `sort_by` are compiled once, not at each use. `#[inline(never)]`
//! serves the same end throughout the pack.

use std::cell::Cell;
use std::cmp::Ordering;

use loopx_sdk::prelude::*;

/// A JSON object with literal keys.
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::compact::from_fields(&[$(($key, &$value)),*])
    };
}
pub(crate) use object;

pub trait Field {
    fn to_value(&self) -> Value;
}

impl<T: Serialize> Field for T {
    fn to_value(&self) -> Value {
        // Only a map with keys that are not strings can fail, and the pack has none.
        serde_json::to_value(self).unwrap_or_default()
    }
}

/// A field's value that is moved into its object, where any other is copied.
pub struct Moved(Cell<Value>);

pub fn moved(value: Value) -> Moved {
    Moved(Cell::new(value))
}

impl Field for Moved {
    fn to_value(&self) -> Value {
        self.0.take()
    }
}

#[inline(never)]
pub fn from_fields(fields: &[(&str, &dyn Field)]) -> Value {
    Value::Object(
        fields
            .iter()
            .map(|(key, value)| ((*key).to_owned(), Field::to_value(*value)))
            .collect(),
    )
}

/// `Value`'s own `Display` would bring a second writer of JSON.
pub fn text(value: &Value) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// Like `text`, but a string has no quotes.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| text(value), Into::into)
}

/// FNV-1a. Hashes are stored, and the standard library's may change between releases.
pub fn hash(bytes: impl IntoIterator<Item = u8>) -> u32 {
    bytes.into_iter().fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}

/// A command's answer. Unlike `Reply::new`, it does not copy the object.
#[inline(never)]
pub fn reply(output: Value, card: Card) -> Reply {
    let mut reply = Reply::default().card(card);
    if let Value::Object(fields) = output {
        reply.output = fields;
    }
    reply
}

/// Keeps `run` from being inlined. One huge function compiles slowly, and on only one core.
#[inline(never)]
pub fn apart<T>(run: impl FnOnce() -> T) -> T {
    run()
}

/// A stable sort.
pub fn sort<T>(items: &mut Vec<T>, compare: impl Fn(&T, &T) -> Ordering) {
    let order = sorted_positions(items.len(), &|a, b| compare(&items[a], &items[b]));
    let mut old: Vec<Option<T>> = items.drain(..).map(Some).collect();
    items.extend(
        order
            .into_iter()
            .filter_map(|position| old[position].take()),
    );
}

#[inline(never)]
fn sorted_positions(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut positions: Vec<usize> = (0..count).collect();
    positions.sort_by(|a, b| compare(*a, *b));
    positions
}
