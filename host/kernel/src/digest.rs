//! SHA-256 digests, of bytes and of JSON values.

use serde::Serialize;
use sha2::{Digest, Sha256};

/// The SHA-256 of `bytes`, in lower-case hex.
pub fn of_bytes(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Compact JSON with sorted keys, so that equal values have equal text.
pub fn canonical(value: &impl Serialize) -> String {
    let mut value = serde_json::to_value(value).unwrap_or_default();
    value.sort_all_objects();
    value.to_string()
}

/// The SHA-256 of the value's [`canonical`] JSON.
pub fn of_json(value: &impl Serialize) -> String {
    of_bytes(canonical(value))
}

/// Whether `text` is 64 lower-case hex digits.
pub fn is_digest(text: &str) -> bool {
    text.len() == 64
        && text
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// The start of a digest, for people to read.
pub fn short(digest: &str) -> &str {
    digest.get(..12).unwrap_or(digest)
}
