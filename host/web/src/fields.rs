//! The fields of a query string or a posted form.

use std::collections::BTreeMap;

use loopx_kernel::names::from_name;
use loopx_kernel::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct Fields(pub BTreeMap<String, String>);

fn malformed(name: &str, why: impl std::fmt::Display) -> Error {
    let message = format!("`{name}` cannot be read: {why}");
    Error::invalid(message, "Use the page's own links and buttons.")
}

impl Fields {
    /// The value as it was sent. Empty if there is none.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// The value, unless it is blank. A browser sends each line break as CRLF, which becomes LF.
    pub fn text(&self, name: &str) -> Option<String> {
        let value = self.get(name);
        (!value.trim().is_empty()).then(|| value.replace("\r\n", "\n"))
    }

    pub fn number(&self, name: &str) -> Result<Option<usize>> {
        let parse = |text: String| text.parse().map_err(|why| malformed(name, why));
        self.text(name).map(parse).transpose()
    }

    /// The enum variant that the value names.
    pub fn choice<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let parse = |text: String| from_name(&text).map_err(|why| malformed(name, why));
        self.text(name).map(parse).transpose()
    }

    /// Like `choice`, for a field that must be there.
    pub fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.choice(name)?
            .ok_or_else(|| malformed(name, "it is missing"))
    }

    #[must_use]
    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.0.insert(name.into(), value.to_string());
        self
    }
}
