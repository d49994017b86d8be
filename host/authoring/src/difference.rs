//! Where two JSON values differ, field by field.

use loopx_api::Difference;
use loopx_kernel::safety::{self, MAX_PROSE};
use loopx_kernel::schema::pointer_step;
use serde_json::Value;

const MAX_DIFFERENCES: usize = 50;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Match {
    Exact,
    /// Only the fields that `before` names count. Null stands for absent too, and 2 for 2.0.
    Named,
}

/// The first few, in the order of the fields.
pub(super) fn between(before: &Value, after: &Value, how: Match) -> Vec<Difference> {
    let mut found = Vec::new();
    walk(String::new(), Some(before), Some(after), how, &mut found);
    found
}

fn walk(
    pointer: String,
    before: Option<&Value>,
    after: Option<&Value>,
    how: Match,
    found: &mut Vec<Difference>,
) {
    match (before, after) {
        _ if found.len() >= MAX_DIFFERENCES || before == after => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            let added = new
                .keys()
                .filter(|key| how == Match::Exact && !old.contains_key(*key));
            for key in old.keys().chain(added) {
                let inner = pointer.clone() + &pointer_step(key);
                walk(inner, old.get(key), new.get(key), how, found);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            for index in 0..old.len().max(new.len()) {
                let inner = format!("{pointer}/{index}");
                walk(inner, old.get(index), new.get(index), how, found);
            }
        }
        (Some(Value::Null), None) if how == Match::Named => {}
        (Some(Value::Number(old)), Some(Value::Number(new)))
            if how == Match::Named
                && old.is_f64() != new.is_f64()
                && old.as_f64() == new.as_f64() => {}
        _ => found.push(Difference {
            // With its first slash, the filter would take it for a private path.
            pointer: format!(
                "/{}",
                safety::scrub(pointer.strip_prefix('/').unwrap_or_default(), 300)
            ),
            before: before.map(shown),
            after: after.map(shown),
        }),
    }
}

/// A value that is safe to print. A denied proposal may hold a secret.
fn shown(value: &Value) -> Value {
    if let Some((_, shape)) = safety::find_in_value(value) {
        return format!("(not shown: it holds {shape})").into();
    }
    let mut value = value.clone();
    safety::clean_value(&mut value, MAX_PROSE);
    value
}
