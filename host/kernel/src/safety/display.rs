//! Removes terminal control and bidirectional characters from text.

use serde_json::Value;

use crate::Object;

/// Truncates to one printable line of at most `max_chars` characters, including any ellipsis.
pub fn clip(text: &str, max_chars: usize) -> String {
    let spaced = text.chars().map(|c| {
        if matches!(c, '\n' | '\t' | '\u{2028}' | '\u{2029}') {
            ' '
        } else {
            c
        }
    });
    cap(spaced.filter(|c| !is_unprintable(*c)), max_chars)
}

/// Drops control and bidi characters, and keeps line breaks and tabs.
pub fn printable(text: &str) -> String {
    printable_chars(text).collect()
}

/// Writes control and bidi characters as `<U+001B>`, for a text of which nothing may be hidden.
/// Tabs and line breaks stay, those of Windows too.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        if is_unprintable(c) && !matches!(c, '\n' | '\t') && !text[at..].starts_with("\r\n") {
            shown += &format!("<U+{:04X}>", u32::from(c));
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Makes every key and string `printable`, and caps each at `max_chars`.
pub fn clean_value(value: &mut Value, max_chars: usize) {
    match value {
        Value::String(text) if !is_clean(text, max_chars) => {
            *text = cap(printable_chars(text), max_chars)
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| clean_value(item, max_chars)),
        Value::Object(object) => clean_object(object, max_chars),
        _ => {}
    }
}

/// Applies [`clean_value`] to an object's keys and values.
pub fn clean_object(object: &mut Object, max_chars: usize) {
    object
        .values_mut()
        .for_each(|item| clean_value(item, max_chars));
    if !object.keys().all(|key| is_clean(key, max_chars)) {
        for (key, item) in std::mem::take(object) {
            // If two keys are equal after cleaning, keep the first.
            object
                .entry(cap(printable_chars(&key), max_chars))
                .or_insert(item);
        }
    }
}

pub(super) fn is_clean(text: &str, max_chars: usize) -> bool {
    text.len() <= max_chars && text.bytes().all(is_plain)
}

/// Whether the byte is printable ASCII, which allows a fast path for most text.
pub(super) fn is_plain(byte: u8) -> bool {
    matches!(byte, b' '..=b'~')
}

/// Joins the words with single spaces. Redaction digests depend on this being Python's
/// `" ".join(text.split())`.
pub(super) fn fold(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || ('\u{1c}'..='\u{1f}').contains(&c));
    let mut folded = String::with_capacity(text.len());
    for word in words.filter(|word| !word.is_empty()) {
        folded.extend([if folded.is_empty() { "" } else { " " }, word]);
    }
    folded
}

pub(super) fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn printable_chars(text: &str) -> impl Iterator<Item = char> {
    text.chars()
        .filter(|c| matches!(c, '\n' | '\t') || !is_unprintable(*c))
}

fn cap(mut chars: impl Iterator<Item = char>, max_chars: usize) -> String {
    let mut kept: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() && kept.pop().is_some() {
        kept.push('…');
    }
    kept
}
