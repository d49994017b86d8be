//! Public safety: stored or shared text must hold no private path, link or credential. A command's
//! `output` goes only to its caller, so it keeps its paths and links.
//!
//! The filter matches syntactic patterns, in time linear in the text.

mod credentials;
mod declared;
mod display;
mod findings;
mod links;
mod paths;
mod scan;
mod secret_names;
mod secret_values;
#[cfg(test)]
mod tests;
mod tokens;

use serde_json::Value;

pub use self::declared::{REDACTED, Secrets, without_scheme};
pub use self::display::{clean_object, clean_value, clip, printable, visible};
use self::display::{fold, is_clean, is_unprintable};
use self::findings::{Finding, is_bare_word};
use self::scan::Scan;
use crate::schema::pointer_step;
use crate::{Code, Error, Object, Result, digest};

/// The most characters in a todo, a question or a summary.
pub const MAX_PROSE: usize = 2_000;

const PATH: &str = "a private path";
const LINK: &str = "a link or a remote location";
const CREDENTIAL: &str = "a credential";

/// Describes the first private thing in `text`, such as "a private path".
pub fn find(text: &str) -> Option<&'static str> {
    if is_bare_word(text) {
        return None;
    }
    Scan::new(text).findings().next().map(|(_, kind)| kind)
}

/// The JSON pointer and the kind of the first private key or string. Private keys in the pointer
/// are redacted.
pub fn find_in_value(value: &Value) -> Option<(String, &'static str)> {
    match value {
        Value::String(text) => find(text).map(|kind| (String::new(), kind)),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
            find_in_value(item).map(|(rest, kind)| (format!("/{index}{rest}"), kind))
        }),
        Value::Object(object) => find_in_object(object),
        _ => None,
    }
}

/// Like [`find_in_value`], for an object.
pub fn find_in_object(object: &Object) -> Option<(String, &'static str)> {
    object.iter().find_map(|(key, value)| {
        if let Some(kind) = find(key) {
            return Some((pointer_step(&redaction(key)), kind));
        }
        let named_secret = value
            .as_str()
            .is_some_and(|text| credentials::is_pair(key, text));
        let (rest, kind) = if named_secret {
            (String::new(), CREDENTIAL)
        } else {
            find_in_value(value)?
        };
        Some((pointer_step(&clip(key, 200)) + &rest, kind))
    })
}

/// Folds white space, then refuses empty, overlong or private text, never echoing it.
pub fn text(field: &str, text: &str, max_chars: usize) -> Result<String> {
    let folded = fold(text);
    let length = folded.chars().count();
    if length == 0 {
        return Err(Error::invalid(
            format!("{field} is empty"),
            format!("Give {field} a value."),
        ));
    }
    if length > max_chars {
        let message = format!("{field} has {length} characters, and the most is {max_chars}");
        return Err(Error::new(Code::LimitExceeded, message, "Shorten it."));
    }
    if let Some(kind) = find(&folded) {
        return Err(not_public_safe(field, kind));
    }
    if let Some(control) = folded.chars().find(|c| is_unprintable(*c)) {
        let message = format!(
            "{field} holds the control character U+{:04X}",
            u32::from(control)
        );
        return Err(Error::invalid(
            message,
            "Remove it; it may have come with pasted or coloured text.",
        ));
    }
    Ok(folded)
}

/// Refuses a text that holds a credential, and names its line. Paths and links pass.
pub fn check_no_credential(field: &str, text: &str) -> Result<()> {
    let Some((found, _)) = Scan::new(text).credentials().next() else {
        return Ok(());
    };
    let line = text
        .get(..found.start)
        .unwrap_or_default()
        .matches('\n')
        .count()
        + 1;
    let place = if text.contains('\n') {
        format!("line {line} of {field}")
    } else {
        field.into()
    };
    Err(not_public_safe(&place, CREDENTIAL))
}

/// The text without its credentials. Paths, links and line breaks stay.
pub fn hide_credentials(text: &str) -> String {
    without_credentials(text).unwrap_or_else(|| text.into())
}

fn not_public_safe(field: &str, kind: &str) -> Error {
    let hint = match kind {
        PATH => "Use a path relative to the project, such as runs/7/out.json, or a short alias.",
        LINK => "Use a short alias, such as board:main, in place of the address.",
        _ => "Leave the secret out, or name the variable that holds it, such as $API_TOKEN.",
    };
    Error::new(Code::NotPublicSafe, format!("{field} holds {kind}"), hint)
}

/// Redacts the credentials in every key and string, and keeps paths and links.
pub fn redact_credentials(object: &mut Object) {
    for (key, value) in object.iter_mut() {
        match value {
            Value::String(text) if credentials::is_pair(key, text) => *text = redaction(text),
            _ => redact_credentials_in(value),
        }
    }
    if object.keys().any(|key| without_credentials(key).is_some()) {
        let rename = |(key, value): (String, _)| (without_credentials(&key).unwrap_or(key), value);
        *object = std::mem::take(object).into_iter().map(rename).collect();
    }
}

fn redact_credentials_in(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Some(redacted) = without_credentials(text) {
                *text = redacted;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(redact_credentials_in),
        Value::Object(object) => redact_credentials(object),
        _ => {}
    }
}

/// None if the text holds no credential.
fn without_credentials(text: &str) -> Option<String> {
    if is_bare_word(text) {
        return None;
    }
    let scan = Scan::new(text);
    let mut parts = scan.credentials().peekable();
    parts
        .peek()
        .is_some()
        .then(|| redact_parts(text, parts, usize::MAX))
}

/// Like `text`, for one word of ASCII letters, digits and `_.:-` that starts with a letter or a
/// digit.
pub fn token(field: &str, text: &str, max_chars: usize) -> Result<String> {
    let word = self::text(field, text, max_chars)?;
    if word.starts_with(|first: char| first.is_ascii_alphanumeric())
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.:-".contains(c))
    {
        return Ok(word);
    }
    Err(Error::invalid(
        format!("{field} is not a single plain word"),
        "Use ASCII letters, digits and _ . : - with no spaces, and start with a letter or a digit.",
    ))
}

/// The folded text if it is public-safe and short enough; else `redacted:` and 16 hex digits of its
/// SHA-256.
pub fn reference(text: &str, max_chars: usize) -> String {
    let folded = fold(text);
    let fit = folded.chars().count() <= max_chars
        && !folded.contains(is_unprintable)
        && find(&folded).is_none();
    if fit { folded } else { redaction(&folded) }
}

/// Folds white space, redacts each private part and truncates. Unlike [`text`], it never fails.
pub fn scrub(text: &str, max_chars: usize) -> String {
    let folded = fold(text);
    if is_clean(&folded, max_chars) && find(&folded).is_none() {
        return folded;
    }
    let mut scrubbed = folded.clone();
    // Redacting or truncating can create a new match, so scan the result again.
    for _ in 0..3 {
        let redacted = redact_parts(&scrubbed, Scan::new(&scrubbed).findings(), max_chars);
        scrubbed = clip(&fold(&printable(&redacted)), max_chars);
        if find(&scrubbed).is_none() {
            return scrubbed;
        }
    }
    clip(&redaction(&folded), max_chars)
}

/// The text with each private part redacted, and nothing else changed.
pub fn redact(text: &str) -> String {
    let mut redacted = text.to_owned();
    // Redacting can create a new match.
    for _ in 0..4 {
        if find(&redacted).is_none() {
            return redacted;
        }
        redacted = redact_parts(&redacted, Scan::new(&redacted).findings(), usize::MAX);
    }
    redaction(text)
}

/// Stops early once more than `enough` parts are replaced, since the caller clips the rest away.
fn redact_parts(text: &str, parts: impl Iterator<Item = Finding>, enough: usize) -> String {
    let mut redacted = String::new();
    let mut done = 0;
    for (count, (part, _)) in parts.enumerate() {
        if count > enough {
            return redacted;
        }
        redacted += text.get(done..part.start).unwrap_or_default();
        done = part.end;
        redacted += &redaction(text.get(part).unwrap_or_default());
    }
    redacted + text.get(done..).unwrap_or_default()
}

fn redaction(text: &str) -> String {
    format!("redacted:{:.16}", digest::of_bytes(text))
}
