//! JSON to and from text, and the objects that the SDK adds a field to.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Failure, Object, Result, Value};

#[inline(never)]
pub(crate) fn parse(text: &str) -> Result<Value> {
    Ok(serde_json::from_str(text)?)
}

#[inline(never)]
pub(crate) fn decode<T: DeserializeOwned>(value: &Value) -> serde_json::Result<T> {
    T::deserialize(value)
}

#[inline(never)]
pub(crate) fn text(value: &impl Serialize) -> String {
    // Only a map whose keys are not strings can fail, and the SDK's types have none.
    serde_json::to_string(value).unwrap_or_default()
}

/// The object that `value` is, or else a failure that says `what` it was meant for.
#[inline(never)]
pub(crate) fn object(value: serde_json::Result<Value>, what: &str) -> Result<Object> {
    match value? {
        Value::Object(fields) => Ok(fields),
        _ => Err(Failure::bug(format!("{what} must be a JSON object"))),
    }
}

/// Sets a field, and makes it the first.
#[inline(never)]
pub(crate) fn lead_with(mut fields: Object, name: &str, value: &str) -> Object {
    fields.shift_insert(0, name.into(), value.into());
    fields
}
