//! Stand-ins for `json!` and `sort_by` that are compiled once, not at each use. The component's
//! size sets how long its first call takes.

use std::cmp::Ordering;

use serde::Serialize;
use serde_json::Value;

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

#[inline(never)]
pub fn from_fields(fields: &[(&str, &dyn Field)]) -> Value {
    Value::Object(fields.iter().map(|(key, value)| ((*key).to_owned(), Field::to_value(*value))).collect())
}

/// A stable sort.
pub fn sort<T>(items: &mut Vec<T>, compare: impl Fn(&T, &T) -> Ordering) {
    let order = sorted_positions(items.len(), &|a, b| compare(&items[a], &items[b]));
    let mut old: Vec<Option<T>> = items.drain(..).map(Some).collect();
    items.extend(order.into_iter().filter_map(|position| old[position].take()));
}

#[inline(never)]
fn sorted_positions(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut positions: Vec<usize> = (0..count).collect();
    positions.sort_by(|a, b| compare(*a, *b));
    positions
}
