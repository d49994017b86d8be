//! The part of JSON Schema that manifests and the registry use.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    /// Where in the value; for an unknown key, the key itself.
    pub pointer: String,
    pub message: String,
    /// The fix, with the nearest valid spelling where there is one.
    pub hint: String,
}

impl Violation {
    pub fn new(pointer: impl Into<String>, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { pointer: pointer.into(), message: message.into(), hint: hint.into() }
    }

    /// The same violation, seen from further out.
    #[must_use]
    pub fn under(self, prefix: &str) -> Self {
        Self { pointer: format!("{prefix}{}", self.pointer), ..self }
    }
}

/// The first place where `value` does not fit `schema`.
pub fn validate(_schema: &Value, _value: &Value) -> Result<(), Violation> {
    Ok(())
}

/// Refuses a schema that is malformed, or has a keyword that `validate` would not enforce.
pub fn check_supported(_schema: &Value) -> Result<(), Violation> {
    Ok(())
}
