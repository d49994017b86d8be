//! Small JSON helpers.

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
pub(crate) fn to_string(value: &impl Serialize) -> String {
    // Only a map whose keys are not strings can fail, and the SDK's types have none.
    serde_json::to_string(value).unwrap_or_default()
}

/// Refuses any value but an object. `what` names the value in the failure.
#[inline(never)]
pub(crate) fn into_object(value: serde_json::Result<Value>, what: &str) -> Result<Object> {
    match value? {
        Value::Object(fields) => Ok(fields),
        _ => Err(Failure::bug(format!("{what} must be a JSON object"))),
    }
}

/// Sets a field, and makes it the first.
#[inline(never)]
pub(crate) fn prepend_field(mut fields: Object, name: &str, value: &str) -> Object {
    fields.shift_insert(0, name.into(), value.into());
    fields
}
