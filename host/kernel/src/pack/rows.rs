//! Domain rows: the host checks them, and derives their keys and index positions.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Number, Value};

use super::manifest::{Collection, Index, RowSchema};
use super::manifest_check::HOST_NAME;
use crate::names::suggestion;
use crate::nesting::{MAX_DEPTH, is_too_deep};
use crate::{Code, Error, Object, Result, digest, safety, schema};

/// The field that holds a row's key in a ledger line.
pub const KEY_FIELD: &str = "domain_state_key";
/// The largest row, as compact JSON.
pub const MAX_ROW_BYTES: usize = 256 << 10;

/// A row that fits its schema and is public-safe.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    schema_id: String,
    key: Object,
    /// Shared with the proposal that it came from.
    value: Arc<Value>,
}

impl Row {
    /// Checks `value` against the collection's schemas and the safety filter, and derives its key.
    pub fn check(collection: &Collection, value: Value) -> Result<Self> {
        Self::check_shared(collection, value.into())
    }

    pub(crate) fn check_shared(collection: &Collection, value: Arc<Value>) -> Result<Self> {
        Self::check_unnamed(collection, value.clone()).map_err(|error| Error {
            message: format!("{} {error}", describe_row(collection, &value)),
            ..error
        })
    }

    /// An error's message lacks its subject.
    fn check_unnamed(collection: &Collection, mut value: Arc<Value>) -> Result<Self> {
        let invalid = |message, hint: String| Error::new(Code::SchemaInvalid, message, hint);
        let mut has_key = false;
        for field in value.as_object().into_iter().flat_map(Object::keys) {
            has_key |= field == KEY_FIELD;
            if field.starts_with(HOST_NAME) {
                let hint = format!(
                    "Names that start with `{HOST_NAME}` are the host's. Rename the field."
                );
                return Err(invalid(
                    format!("has the field `{}`", safety::scrub(field, 60)),
                    hint,
                ));
            }
        }
        if has_key {
            Arc::make_mut(&mut value)
                .as_object_mut()
                .map(|fields| fields.shift_remove(KEY_FIELD));
        }
        let schema_id = value
            .get("schema_version")
            .and_then(Value::as_str)
            .unwrap_or_default()
            .to_owned();
        let Some(declared) = collection.schema(&schema_id) else {
            let hint = if collection.migrates.contains(&schema_id) {
                "That is an older shape. Import it under the version that wrote it, then upgrade."
                    .into()
            } else {
                suggestion(&schema_id, collection.schemas.iter().map(|it| &it.id))
            };
            return Err(invalid(
                format!(
                    "has the unknown `schema_version` `{}`",
                    safety::scrub(&schema_id, 60)
                ),
                hint,
            ));
        };
        if is_too_large(&value) {
            return Err(invalid(
                format!("is larger than {} KiB", MAX_ROW_BYTES >> 10),
                "Store a summary, not raw data.".into(),
            ));
        }
        if is_too_deep(&value) {
            return Err(invalid(
                format!("nests deeper than {MAX_DEPTH} levels"),
                "Store a flatter row.".into(),
            ));
        }
        if let Some((pointer, shape)) = safety::find_in_value(&value) {
            let message = format!("holds {shape} at `{pointer}`");
            return Err(Error::new(
                Code::NotPublicSafe,
                message,
                "Rows may be shared. Store an alias in its place; a pack can pass the text \
                 through `redact` first.",
            ));
        }
        let conformed = schema::conform(&declared.schema, &value).map_err(|violation| {
            invalid(
                format!(
                    "breaks `{schema_id}` at `{}`: {}",
                    violation.pointer, violation.message
                ),
                violation.hint,
            )
        })?;
        let value = conformed.map_or(value, Arc::new);
        Ok(Self {
            key: declared.key_of(&value),
            schema_id,
            value,
        })
    }

    /// The row's `schema_version`.
    pub fn schema_id(&self) -> &str {
        &self.schema_id
    }

    /// The row's key fields, by name.
    pub fn key(&self) -> &Object {
        &self.key
    }

    /// The key as canonical JSON, so that equal keys have equal text.
    pub fn key_text(&self) -> String {
        digest::canonical(&self.key)
    }

    /// The row itself, without [`KEY_FIELD`].
    pub fn value(&self) -> &Value {
        &self.value
    }
}

impl RowSchema {
    fn key_of(&self, row: &Value) -> Object {
        let value = |pointer| row.pointer(pointer).cloned().unwrap_or_default();
        let fields = self.key.iter();
        fields
            .map(|field| (field.name.clone(), value(&field.pointer)))
            .collect()
    }
}

/// Names a row that may be invalid, by its key if it has one.
fn describe_row(collection: &Collection, row: &Value) -> String {
    let schema = collection.schema(row["schema_version"].as_str().unwrap_or_default());
    match schema {
        Some(schema) => describe_key(&collection.name, &schema.key_of(row)),
        None => format!("a row of `{}`", collection.name),
    }
}

/// Names a row in public-safe words, such as "the row of `runs` with arm=wide, seed=1".
pub fn describe_key(collection: &str, key: &Object) -> String {
    let field = |(name, value): (&String, &Value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
        safety::scrub(&format!("{name}={text}"), 80)
    };
    let fields: Vec<String> = key.iter().take(16).map(field).collect();
    format!("the row of `{collection}` with {}", fields.join(", "))
}

/// The texts under which a row with this key may be stored. A row that was written with `1.0` in an
/// integer field is stored with `1`, and is found by either.
pub fn key_texts(key: &Object) -> Vec<String> {
    let mut whole = key.clone();
    for value in whole.values_mut() {
        if let Some(integer) = value.as_number().and_then(schema::as_integer) {
            *value = integer.into();
        }
    }
    let mut texts = vec![digest::canonical(key), digest::canonical(&whole)];
    texts.dedup();
    texts
}

/// What storing a row did to its collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WriteStatus {
    Inserted,
    Updated,
    Unchanged,
}

/// Whether `value` exceeds [`MAX_ROW_BYTES`] as compact JSON.
pub fn is_too_large(value: &Value) -> bool {
    // An upper bound that avoids serialising most values: an escaped byte takes at most 6 bytes,
    // and a number at most 24.
    fn max_json_bytes(value: &Value) -> usize {
        match value {
            Value::String(text) => 2 + 6 * text.len(),
            Value::Array(items) => {
                2 + items
                    .iter()
                    .map(|item| 1 + max_json_bytes(item))
                    .sum::<usize>()
            }
            Value::Object(fields) => {
                2 + fields
                    .iter()
                    .map(|(key, item)| 4 + 6 * key.len() + max_json_bytes(item))
                    .sum::<usize>()
            }
            _ => 24,
        }
    }
    max_json_bytes(value) > MAX_ROW_BYTES && value.to_string().len() > MAX_ROW_BYTES
}

/// A ledger's line for a row, with its line break. `row` is a JSON object with at least one field.
pub fn ledger_line(key: &str, row: &str) -> String {
    format!(
        "{{\"{KEY_FIELD}\":{key},{}\n",
        row.get(1..).unwrap_or_default()
    )
}

impl Index {
    /// The row's sort key in this index.
    pub fn position(&self, row: &Value) -> Vec<u8> {
        sort_bytes(
            self.fields
                .iter()
                .map(|pointer| row.pointer(pointer).unwrap_or(&Value::Null)),
        )
    }
}

/// Encodes values so that byte order matches value order.
///
/// The encoding of a list starts with that of each of its prefixes, and no value's encoding starts
/// with 0xFF.
pub fn sort_bytes<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for value in values {
        match value {
            Value::Null => bytes.push(1),
            Value::Bool(truth) => bytes.extend([2, u8::from(*truth)]),
            Value::Number(number) => {
                let (float, excess) = float_and_excess(number);
                // Adding zero turns -0.0 into 0.0.
                let bits = (float + 0.0).to_bits();
                bytes.push(3);
                bytes.extend(
                    (if bits >> 63 == 1 {
                        !bits
                    } else {
                        bits | 1 << 63
                    })
                    .to_be_bytes(),
                );
                // 0xFF sorts it after every key that starts with the float, and keeps it out of
                // prefix queries for that float.
                if excess > 0 {
                    bytes.push(0xFF);
                    bytes.extend(excess.to_be_bytes());
                }
            }
            other => {
                let text = other
                    .as_str()
                    .map_or_else(|| digest::canonical(other), str::to_owned);
                // UTF-8 has no 0xFF, so adding 1 to each byte frees zero as a terminator.
                bytes.push(4);
                bytes.extend(text.bytes().map(|byte| byte.saturating_add(1)));
                bytes.push(0);
            }
        }
    }
    bytes
}

/// Splits a number into the greatest float not above it and a remainder. The remainder is below
/// 2^11, and nonzero only for integers beyond 2^53.
fn float_and_excess(number: &Number) -> (f64, u16) {
    let nearest = number.as_f64().unwrap_or_default();
    let Some(integer) = number.as_i128() else {
        return (nearest, 0);
    };
    let float = if nearest as i128 > integer {
        nearest.next_down()
    } else {
        nearest
    };
    (float, (integer - float as i128) as u16)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn size_is_that_of_the_written_json() {
        let escaped = |count| json!("\u{1}".repeat(count));
        let longest_numbers = |count| json!(vec![-2.225_073_858_507_201_4e-308; count]);
        let (texts, numbers) = ((MAX_ROW_BYTES - 2) / 6, (MAX_ROW_BYTES - 1) / 25);
        assert!(!is_too_large(&escaped(texts)) && is_too_large(&escaped(texts + 1)));
        assert!(
            !is_too_large(&longest_numbers(numbers)) && is_too_large(&longest_numbers(numbers + 1))
        );
        assert!(!is_too_large(&json!("a".repeat(MAX_ROW_BYTES - 2))));
    }

    fn checked(row: Value) -> Result<Row> {
        let schema =
            json!({"properties": {"seed": {"type": "integer"}, "score": {"type": "number"}}});
        let schemas =
            json!([{"id": "v0", "schema": schema, "key": [{"name": "seed", "pointer": "/seed"}]}]);
        Row::check(
            &serde_json::from_value(json!({"name": "runs", "schemas": schemas})).unwrap(),
            row,
        )
    }

    #[test]
    fn a_whole_float_in_an_integer_field_makes_the_same_row() {
        let row = checked(json!({"schema_version": "v0", "seed": 1.0, "score": 2.0})).unwrap();
        assert_eq!(row.key_text(), r#"{"seed":1}"#);
        assert_eq!(
            row.value().to_string(),
            r#"{"schema_version":"v0","seed":1,"score":2.0}"#
        );
    }

    #[test]
    fn a_row_leaves_the_hosts_names_free() {
        assert!(checked(json!({"schema_version": "v0", "by": {"loopx_version": 1}})).is_ok());
        assert_eq!(
            checked(json!({"schema_version": "v0", "loopx_version": 1}))
                .unwrap_err()
                .code,
            Code::SchemaInvalid
        );
    }

    #[test]
    fn integers_that_no_float_holds_sort_exactly() {
        let edge = 1_i64 << 53;
        let ordered = json!([
            i64::MIN,
            i64::MIN + 1,
            -edge - 1,
            -edge,
            edge,
            edge + 1,
            edge + 2,
            u64::MAX,
            2e19
        ]);
        let bytes: Vec<_> = ordered
            .as_array()
            .unwrap()
            .iter()
            .map(|value| sort_bytes([value]))
            .collect();
        // A query for one value ends at its bytes and 0xFF.
        assert!(
            bytes
                .windows(2)
                .all(|pair| [&pair[0][..], &[0xFF]].concat() < pair[1])
        );
        assert_eq!(
            sort_bytes([&json!(edge + 2)]),
            sort_bytes([&json!((edge + 2) as f64)])
        );
    }

    #[test]
    fn bytes_sort_as_values_do() {
        let ordered = json!([
            null, false, true, -1e300, -2, -0.5, 0, 1e-9, 2, 10, "", "a", "a\u{0}", "ab", "b", "é"
        ]);
        let bytes: Vec<_> = ordered
            .as_array()
            .unwrap()
            .iter()
            .map(|value| sort_bytes([value]))
            .collect();
        assert!(bytes.is_sorted_by(|a, b| a < b));
        assert_eq!(sort_bytes([&json!(-0.0)]), sort_bytes([&json!(0)]));
        assert!(!sort_bytes([&json!("ab")]).starts_with(&sort_bytes([&json!("a")])));
    }
}
