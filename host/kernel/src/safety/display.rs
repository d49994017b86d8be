//! Text that cannot steer a terminal or reorder what stands around it.

use serde_json::Value;

/// One line of at most `max_chars` characters, an ellipsis included, with no control or bidi characters.
pub fn clip(text: &str, max_chars: usize) -> String {
    let spaced = text.chars().map(|c| if matches!(c, '\n' | '\t' | '\u{2028}' | '\u{2029}') { ' ' } else { c });
    cap(spaced.filter(|c| !is_unprintable(*c)), max_chars)
}

/// Drops control and bidi characters, and keeps line breaks and tabs.
pub fn printable(text: &str) -> String {
    printable_chars(text).collect()
}

/// Makes every key and string `printable`, and caps each at `max_chars`.
pub fn clean_value(value: &mut Value, max_chars: usize) {
    match value {
        Value::String(text) => *text = cap(printable_chars(text), max_chars),
        Value::Array(items) => items.iter_mut().for_each(|item| clean_value(item, max_chars)),
        Value::Object(object) => {
            for (key, mut item) in std::mem::take(object) {
                clean_value(&mut item, max_chars);
                // A disguised key does not replace the one that it imitates.
                object.entry(cap(printable_chars(&key), max_chars)).or_insert(item);
            }
        }
        _ => {}
    }
}

/// Joins the words with single spaces. Redaction digests depend on this being Python's `" ".join(text.split())`.
pub(super) fn fold(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || ('\u{1c}'..='\u{1f}').contains(&c));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

pub(super) fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn printable_chars(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| matches!(c, '\n' | '\t') || !is_unprintable(*c))
}

fn cap(mut chars: impl Iterator<Item = char>, max_chars: usize) -> String {
    let mut kept: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() && kept.pop().is_some() {
        kept.push('…');
    }
    kept
}
