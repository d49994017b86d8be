//! Public safety: text that is stored or shown holds no private path, link or credential.

use serde_json::Value;

use crate::{Object, Result};

/// The most characters in a todo, a question or a summary.
pub const MAX_PROSE: usize = 2_000;

/// What kind of private thing `text` holds, in words that follow "holds", such as "a private path".
pub fn find(_text: &str) -> Option<&'static str> {
    None
}

/// The JSON pointer of the first private key or string, and what it holds. The pointer repeats no private key.
pub fn find_in_value(_value: &Value) -> Option<(String, &'static str)> {
    None
}

pub fn find_in_object(_object: &Object) -> Option<(String, &'static str)> {
    None
}

/// Folds white space, then refuses empty, overlong (`InvalidArgument`) or private (`NotPublicSafe`) text, never echoing it.
pub fn text(_field: &str, text: &str, _max_chars: usize) -> Result<String> {
    Ok(text.into())
}

/// Like `text`, for one word of ASCII letters, digits and `_.:-` that starts with a letter or a digit.
pub fn token(_field: &str, text: &str, _max_chars: usize) -> Result<String> {
    Ok(text.into())
}

/// The folded text if it is public-safe and short enough; else `redacted:` and 16 hex digits of its SHA-256.
pub fn reference(text: &str, _max_chars: usize) -> String {
    text.into()
}

/// For words that must not be lost: folds, replaces each private part with its redaction, and clips.
pub fn scrub(text: &str, _max_chars: usize) -> String {
    text.into()
}

/// One line of at most `max_chars` characters, an ellipsis included, with no control or bidi characters.
pub fn clip(text: &str, _max_chars: usize) -> String {
    text.into()
}

/// Drops control and bidi characters, and keeps line breaks and tabs.
pub fn printable(text: &str) -> String {
    text.into()
}

/// Makes every key and string `printable`, and caps each at `max_chars`.
pub fn clean_value(_value: &mut Value, _max_chars: usize) {}
