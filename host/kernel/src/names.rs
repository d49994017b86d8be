//! Validating ids and names, and suggesting corrections for typos.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::safety::clip;
use crate::{Code, Error, Result};

/// The most bytes in an id.
pub const MAX_ID: usize = 96;

/// Whether `text` is a well-formed id, which is safe as a folder name and as a shell word.
pub fn is_id(text: &str) -> bool {
    text.len() <= MAX_ID
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// Whether `text` is a well-formed name for a pack, action, collection or argument.
pub fn is_snake_case(text: &str) -> bool {
    text.len() <= 64
        && text.starts_with(|first: char| first.is_ascii_lowercase())
        && text
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
}

/// Refuses a malformed id. `what` names it in the error, such as "goal id".
pub fn check_id(what: &str, text: &str) -> Result<()> {
    if is_id(text) {
        return Ok(());
    }
    Err(Error::invalid(
        format!("`{}` is not a well-formed {what}", clip(text, 60)),
        format!(
            "Use up to {MAX_ID} letters, digits, dots, dashes and underscores, and start with a \
             letter or a digit."
        ),
    ))
}

/// The name under which a unit variant is serialised.
pub fn name_of(value: &impl Serialize) -> String {
    match serde_json::to_value(value) {
        Ok(serde_json::Value::String(name)) => name,
        _ => String::new(),
    }
}

/// The unit variant that is serialised as `name`.
pub fn from_name<T: DeserializeOwned>(name: &str) -> std::result::Result<T, String> {
    serde_json::from_value(name.into())
        .map_err(|error| error.to_string().replace("variant", "value"))
}

/// Up to three of `known` that look like `wanted`, the likeliest first.
pub fn nearest<S: AsRef<str>>(wanted: &str, known: impl IntoIterator<Item = S>) -> Vec<String> {
    let wanted = clip(wanted, MAX_ID).to_lowercase();
    let mut scored: Vec<(f64, String)> = known
        .into_iter()
        .map(|name| {
            (
                strsim::normalized_damerau_levenshtein(&wanted, &name.as_ref().to_lowercase()),
                name.as_ref().to_owned(),
            )
        })
        .filter(|(likeness, _)| *likeness >= 0.5)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(3).map(|(_, name)| name).collect()
}

/// A sentence that offers the near names, or else the first few known ones.
pub fn suggestion<S: AsRef<str>>(wanted: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<S> = known.into_iter().collect();
    let near = nearest(wanted, &known);
    if !near.is_empty() {
        return format!("Did you mean `{}`?", near.join("` or `"));
    }
    let listed: Vec<&str> = known.iter().take(12).map(AsRef::as_ref).collect();
    match listed.len() {
        0 => "There are none.".into(),
        shown if shown < known.len() => {
            format!(
                "Choose from: {}, and {} more.",
                listed.join(", "),
                known.len() - shown
            )
        }
        _ => format!("Choose from: {}.", listed.join(", ")),
    }
}

/// A `NotFound` error that suggests similar names from `known`.
pub fn not_found<S: AsRef<str>>(
    what: &str,
    wanted: &str,
    known: impl IntoIterator<Item = S>,
) -> Error {
    Error::new(
        Code::NotFound,
        format!("there is no {what} `{}`", clip(wanted, MAX_ID)),
        suggestion(wanted, known),
    )
}
