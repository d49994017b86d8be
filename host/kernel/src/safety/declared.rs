//! Finds and redacts the credentials that the registry declares, by exact value.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde_json::Value;

use super::{CREDENTIAL, not_public_safe};
use crate::Result;

/// What stands in place of a declared credential.
pub const REDACTED: &str = "[credential]";
/// A shorter value would be found in most ordinary text.
const MIN_BYTES: usize = 4;
/// In a multi-line or JSON credential, lines and words this long also count as secrets.
const MIN_LINE_BYTES: usize = 12;
const MIN_WORD_BYTES: usize = 20;

/// Texts that must not be stored or shown.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} secret(s)", self.0.len())
    }
}

/// What follows `Basic` or `Bearer`, if the secret starts with one of them.
pub fn without_scheme(secret: &str) -> Option<&str> {
    ["Basic ", "Bearer "]
        .iter()
        .find_map(|scheme| secret.strip_prefix(scheme))
        .map(str::trim_start)
}

impl Secrets {
    /// Adds a credential's value, in each spelling that a program is likely to print.
    pub fn add(&mut self, value: &str) {
        let value = value.trim_start_matches('\u{feff}').trim();
        let mut parts = vec![without_scheme(value).unwrap_or(value)];
        if value.contains('\n') || value.starts_with('{') {
            let words = value.split(|c: char| c.is_whitespace() || "\"'=,".contains(c));
            parts.extend(
                value
                    .lines()
                    .map(str::trim)
                    .filter(|line| line.len() >= MIN_LINE_BYTES),
            );
            parts.extend(words.filter(|word| word.len() >= MIN_WORD_BYTES));
        }
        for part in parts.into_iter().filter(|part| part.len() >= MIN_BYTES) {
            let json = Value::from(part).to_string();
            self.0.extend([
                part.into(),
                json[1..json.len() - 1].into(),
                percent_encoded(part),
            ]);
        }
        self.0.sort();
        self.0.dedup();
    }

    /// Whether there is nothing to look for.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The ranges of `bytes` that hold secrets, in order. Overlapping ranges are merged.
    pub fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = Vec::new();
        for secret in &self.0 {
            found.extend(memchr::memmem::find_iter(bytes, secret).map(|at| at..at + secret.len()));
        }
        found.sort_by_key(|range| range.start);
        found.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        found
    }

    /// Whether `bytes` hold a secret.
    pub fn occur_in(&self, bytes: impl AsRef<[u8]>) -> bool {
        self.0
            .iter()
            .any(|secret| memchr::memmem::find(bytes.as_ref(), secret.as_bytes()).is_some())
    }

    /// The length of the prefix that is safe to emit. The rest may be the start of a secret.
    pub fn safe_prefix_len(&self, bytes: &[u8]) -> usize {
        let longest = self.0.iter().map(String::len).max().unwrap_or(0);
        let starts_one = |at: &usize| {
            let rest = &bytes[*at..];
            self.0
                .iter()
                .any(|secret| secret.len() > rest.len() && secret.as_bytes().starts_with(rest))
        };
        let tail = bytes.len().saturating_sub(longest)..bytes.len();
        let Some(open) = tail.into_iter().find(starts_one) else {
            return bytes.len();
        };
        self.find(bytes)
            .into_iter()
            .find(|found| found.contains(&open))
            .map_or(open, |found| found.start)
    }

    /// The bytes with [`REDACTED`] in place of each secret.
    pub fn redact_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let found = self.find(bytes);
        if found.is_empty() {
            return bytes.into();
        }
        let (mut redacted, mut done) = (Vec::new(), 0);
        for range in found {
            redacted.extend_from_slice(&bytes[done..range.start]);
            redacted.extend_from_slice(REDACTED.as_bytes());
            done = range.end;
        }
        [&redacted, &bytes[done..]].concat().into()
    }

    /// The text with [`REDACTED`] in place of each secret.
    pub fn redact(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.redact_bytes(text.as_bytes())).into_owned()
    }

    /// Redacts every key and string.
    pub fn redact_value(&self, value: &mut Value) {
        match value {
            _ if self.is_empty() => {}
            Value::String(text) => *text = self.redact(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_value(item)),
            Value::Object(object) => {
                for (key, mut item) in std::mem::take(object) {
                    self.redact_value(&mut item);
                    object.insert(self.redact(&key), item);
                }
            }
            _ => {}
        }
    }

    /// Refuses a text that holds a secret.
    pub fn check(&self, field: &str, text: &str) -> Result<()> {
        if self.occur_in(text) {
            Err(not_public_safe(field, CREDENTIAL))
        } else {
            Ok(())
        }
    }

    /// Like [`text`](super::text), and refuses a secret too.
    pub fn text(&self, field: &str, text: &str, max_chars: usize) -> Result<String> {
        self.check(field, text)?;
        super::text(field, text, max_chars)
    }

    /// Like [`reference`](super::reference), without the secrets.
    pub fn reference(&self, text: &str, max_chars: usize) -> String {
        super::reference(&self.redact(text), max_chars)
    }
}

fn percent_encoded(text: &str) -> String {
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn secrets(values: &[&str]) -> Secrets {
        let mut secrets = Secrets::default();
        values.iter().for_each(|value| secrets.add(value));
        secrets
    }

    #[test]
    fn a_value_is_found_in_the_spellings_that_programs_print() {
        let secrets = secrets(&[
            "Bearer pl\"um/kettle\n",
            "{\"key\": \"0123456789abcdefghijk\"}",
        ]);
        let text =
            r#"pl"um/kettle, "pl\"um/kettle", ?t=pl%22um%2Fkettle, 0123456789abcdefghijk, key"#;
        let expected = r#"[credential], "[credential]", ?t=[credential], [credential], key"#;
        assert_eq!(secrets.redact(text), expected);
    }

    #[test]
    fn overlapping_values_leave_no_part() {
        assert_eq!(
            secrets(&["abcdef", "defghi"]).redact("-abcdefghi-"),
            "-[credential]-"
        );
    }

    proptest! {
        #[test]
        fn a_stream_is_redacted_like_the_whole(
            text in "(abca|bcabd|[a-d]){0,20}", size in 1..9_usize
        ) {
            let secrets = secrets(&["abca", "bcabd"]);
            let (mut held, mut out) = (Vec::new(), Vec::new());
            for chunk in text.as_bytes().chunks(size) {
                held.extend_from_slice(chunk);
                let settled: Vec<u8> = held.drain(..secrets.safe_prefix_len(&held)).collect();
                out.extend_from_slice(&secrets.redact_bytes(&settled));
            }
            out.extend_from_slice(&secrets.redact_bytes(&held));
            prop_assert_eq!(String::from_utf8(out).unwrap(), secrets.redact(&text));
        }
    }
}
