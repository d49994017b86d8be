//! The keys in `trusted_keys`.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::digest;

/// The DER of a SubjectPublicKeyInfo for ECDSA P-256, up to the point.
const DER_PREFIX: &[u8] = b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\
                            \x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";
const POINT_BYTES: usize = 65;

/// An ECDSA P-256 public key: the text of a `cosign.pub`, with or without its first and last line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct PublicKey(String);

impl From<&str> for PublicKey {
    /// Keeps only the base64, so that two spellings of a key are equal.
    fn from(text: &str) -> Self {
        let text: String = text.split_whitespace().collect();
        let body = text.trim_start_matches("-----BEGINPUBLICKEY-----");
        Self(body.trim_end_matches("-----ENDPUBLICKEY-----").into())
    }
}

impl<'de> Deserialize<'de> for PublicKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|text| text.as_str().into())
    }
}

impl PublicKey {
    /// The key with this uncompressed point.
    pub fn from_point(point: &[u8]) -> Self {
        Self(BASE64_STANDARD.encode([DER_PREFIX, point].concat()))
    }

    /// Its SubjectPublicKeyInfo. Empty if the text is not base64.
    pub fn der(&self) -> Vec<u8> {
        BASE64_STANDARD.decode(&self.0).unwrap_or_default()
    }

    /// Its uncompressed point, or None if the text is no such key.
    pub fn point(&self) -> Option<Vec<u8>> {
        let point = self.der().strip_prefix(DER_PREFIX)?.to_vec();
        (point.len() == POINT_BYTES).then_some(point)
    }

    /// The SHA-256 of its DER.
    pub fn fingerprint(&self) -> String {
        digest::of_bytes(self.der())
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
