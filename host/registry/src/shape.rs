//! From a YAML document to the registry's types.

use loopx_kernel::provider::Credential;
use loopx_kernel::registry::Registry;
use loopx_kernel::schema::{self, Violation};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::yaml::Document;

/// Reads a document into the registry's types. Most files deserialise as they are. Only the others
/// pay for the schema, which coerces their scalars or explains their mistake.
pub fn typed(document: &mut Document) -> Result<Registry, Violation> {
    if document.value.is_null() {
        return Ok(Registry::default());
    }
    if let Some(registry) = Registry::deserialize(&document.value)
        .ok()
        .filter(|read| same_shape(&document.value, &json!(read)))
    {
        return Ok(registry);
    }
    let schema = schemars::schema_for!(Registry).to_value();
    document.coerce("", &schema);
    schema::validate(&schema, &document.value)
        .map_err(|violation| reworded(violation, &document.value))?;
    Registry::deserialize(&document.value).map_err(|cause| {
        Violation::new(
            "",
            cause.to_string(),
            "`loopx schema registry` describes every key.",
        )
    })
}

/// Whether serde read maps as maps and lists as lists. It would also fill a struct from a list, and
/// take `{word: }` for `word`.
fn same_shape(written: &Value, read: &Value) -> bool {
    match (written, read) {
        (Value::Object(written), Value::Object(read)) => written
            .iter()
            .all(|(key, written)| read.get(key).is_none_or(|read| same_shape(written, read))),
        (Value::Array(written), Value::Array(read)) => written
            .iter()
            .zip(read)
            .all(|(written, read)| same_shape(written, read)),
        (Value::Object(_) | Value::Array(_), _) => false,
        _ => true,
    }
}

/// Words the mistakes whose fix is hard to guess from the schema's complaint.
fn reworded(violation: Violation, whole: &Value) -> Violation {
    let steps: Vec<&str> = violation.pointer.split('/').skip(1).collect();
    let is_lone_key = |value: &Value| {
        value
            .as_object()
            .is_some_and(|map| map.values().eq([&Value::Null]))
    };
    match steps.as_slice() {
        [
            "providers" | "executors" | "validators",
            _,
            "credential",
            ..,
        ] => Credential::malformed(&violation.pointer),
        // YAML reads an unquoted `{seed}` as a map.
        [.., "command", _] if whole.pointer(&violation.pointer).is_some_and(is_lone_key) => {
            Violation {
                hint: "Put a placeholder in quotes, as in \"{seed}\".".into(),
                ..violation
            }
        }
        _ => violation,
    }
}
