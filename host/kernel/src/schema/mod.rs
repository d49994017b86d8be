//! The part of JSON Schema that manifests and the registry use.
//!
//! Schemas come from untrusted packs, so the steps and the depth of every check are bounded.

mod fault;
#[cfg(all(test, feature = "schema-oracle"))]
mod oracle;
mod scalars;
mod supported;
#[cfg(test)]
mod tests;
mod validator;

use serde_json::Value;

pub use self::scalars::{as_integer, has_type};
pub use self::supported::check_supported;
pub use self::validator::{conform, validate};

/// The most schemas that [`forms`] follows for one value.
pub const MAX_FORMS: usize = 256;

/// Where and why a value is invalid, and how to fix it.
#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    /// Where in the value; for an unknown key, the key itself.
    pub pointer: String,
    pub message: String,
    /// The fix, with the nearest valid spelling where there is one.
    pub hint: String,
}

impl Violation {
    /// A violation at the JSON pointer `pointer`.
    pub fn new(
        pointer: impl Into<String>,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self {
            pointer: pointer.into(),
            message: message.into(),
            hint: hint.into(),
        }
    }

    /// The same violation, with `prefix` prepended to its pointer.
    #[must_use]
    pub fn under(self, prefix: &str) -> Self {
        Self {
            pointer: format!("{prefix}{}", self.pointer),
            ..self
        }
    }
}

/// `key` as one step of a JSON pointer, with its slash.
pub fn pointer_step(key: &str) -> String {
    format!("/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// What a `$ref` names: the root, or one of its definitions.
pub fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    if reference == "#" {
        return Some(root);
    }
    let (section, name) = reference.strip_prefix("#/")?.split_once('/')?;
    if !matches!(section, "$defs" | "definitions") || name.contains('/') {
        return None;
    }
    let definitions = root.get(section)?;
    if !name.contains(['%', '~']) {
        return definitions.get(name);
    }
    let mut parts = name.split('%');
    let mut decoded = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (digits, rest) = part.split_at_checked(2)?;
        decoded.extend(hex::decode(digits).ok()?.into_iter().chain(rest.bytes()));
    }
    definitions.get(
        String::from_utf8(decoded)
            .ok()?
            .replace("~1", "/")
            .replace("~0", "~"),
    )
}

/// The schemas, with all that they refer to and branch into. Packs supply them, so they may be
/// circular or huge, and the list stops at [`MAX_FORMS`].
pub fn forms<'a>(root: &'a Value, mut schemas: Vec<&'a Value>) -> Vec<&'a Value> {
    let mut next = 0;
    while let Some(schema) = schemas.get(next).copied() {
        let branches = ["allOf", "anyOf", "oneOf"]
            .into_iter()
            .filter_map(|keyword| schema[keyword].as_array())
            .flatten();
        let referred = schema["$ref"]
            .as_str()
            .and_then(|reference| resolve(root, reference));
        let room = MAX_FORMS.saturating_sub(schemas.len());
        schemas.extend(referred.into_iter().chain(branches).take(room));
        next += 1;
    }
    schemas
}

/// The names under a schema's `type`, which holds one or a list.
pub fn type_names(types: &Value) -> impl Iterator<Item = &str> {
    types
        .as_array()
        .map_or(std::slice::from_ref(types), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
}
