//! Rows that are stored as they are printed, and may hold more than their schema names.

use schemars::Schema;
use serde_json::Value;

use crate::compact::object;

/// Declares a row type around a JSON object that must hold a string at each of these pointers.
macro_rules! open_row {
    ($(#[$doc:meta])* $name:ident, $pointers:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub serde_json::Value);

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                $crate::open_row::schema(&$pointers)
            }
        }
    };
}
pub(crate) use open_row;

pub fn schema(pointers: &[&str]) -> Schema {
    let mut root = object! {};
    for pointer in pointers {
        let mut node = &mut root;
        for name in pointer.split('/').skip(1) {
            node["type"] = "object".into();
            let mut required = node["required"].as_array().cloned().unwrap_or_default();
            required.extend((!required.contains(&name.into())).then(|| name.into()));
            node["required"] = required.into();
            node = &mut node["properties"][name];
        }
        *node = object! { "type": "string" };
    }
    Schema::try_from(root).unwrap_or_default()
}

#[inline(never)]
pub fn text<'a>(row: &'a Value, pointer: &str) -> &'a str {
    row.pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or_default()
}

/// The fields of `first`, then those of `second`.
#[inline(never)]
pub fn joined(mut first: Value, second: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (first.as_object_mut(), second) {
        fields.extend(more);
    }
    first
}
