//! Signatures in cosign's formats, made with a key pair. No transparency log is used.

mod key;
#[cfg(test)]
mod tests;

use base64::prelude::{BASE64_STANDARD, Engine};
pub use key::SigningKey;
use loopx_kernel::registry::PublicKey;
use loopx_kernel::{Code, Error, Result, digest};
use ring::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use serde_json::{Value, json};

/// What is added to a file's name or URL to find its signature.
pub const BUNDLE_SUFFIX: &str = ".sigstore.json";
/// The largest signature that is read.
pub const MAX_BUNDLE_BYTES: u64 = 1 << 20;

pub(crate) const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
/// What sets `cosign sign` apart from an attestation, such as a scan's report.
pub(crate) const PREDICATE_TYPE: &str = "https://sigstore.dev/cosign/sign/v1";
const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const LEGACY_TYPE: &str = "cosign container image signature";

/// What a signature proves. Of several, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Unsigned,
    OtherKey,
    OtherDigest,
    Trusted,
}

impl Verdict {
    fn of(is_by_trusted_key: bool, is_of_subject: bool) -> Self {
        match (is_by_trusted_key, is_of_subject) {
            (true, true) => Self::Trusted,
            (_, false) => Self::OtherDigest,
            (false, true) => Self::OtherKey,
        }
    }

    /// `fix` says how `subject` gets a signature.
    pub fn require_trusted(self, subject: &str, fix: &str) -> Result<()> {
        let message = match self {
            Self::Trusted => return Ok(()),
            Self::Unsigned => format!("{subject} is not signed"),
            Self::OtherKey => format!("{subject} is signed, but by none of the `trusted_keys`"),
            Self::OtherDigest => format!("the signature of {subject} is for another digest"),
        };
        let hint = format!("{fix}, with a key that the registry's `trusted_keys` list.");
        Err(Error::new(Code::PackNotTrusted, message, hint).with("registry_field", "trusted_keys"))
    }
}

fn decode(base64: &Value) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(base64.as_str()?).ok()
}

fn is_signed_by(keys: &[PublicKey], message: &[u8], signature: &[u8]) -> bool {
    keys.iter().filter_map(PublicKey::point).any(|point| {
        let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, point);
        key.verify(message, signature).is_ok()
    })
}

/// The bytes that are signed for a DSSE envelope: its "pre-authentication encoding".
fn dsse_message(payload: &[u8]) -> Vec<u8> {
    let (type_length, length) = (PAYLOAD_TYPE.len(), payload.len());
    let head = format!("DSSEv1 {type_length} {PAYLOAD_TYPE} {length} ");
    [head.as_bytes(), payload].concat()
}

/// The bundle that `cosign sign` makes for the manifest with this OCI digest.
pub(crate) fn make_bundle(manifest_digest: &str, key: &SigningKey) -> Result<String> {
    let statement = json!({
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"digest": {"sha256": manifest_digest.trim_start_matches("sha256:")}}],
        "predicateType": PREDICATE_TYPE,
        "predicate": {},
    })
    .to_string();
    let signature = key.sign(&dsse_message(statement.as_bytes()))?;
    let hint = ring::digest::digest(&ring::digest::SHA256, &key.public_key().der());
    let bundle = json!({
        "mediaType": BUNDLE_TYPE,
        "verificationMaterial": {"publicKey": {"hint": BASE64_STANDARD.encode(hint)}},
        "dsseEnvelope": {
            "payload": BASE64_STANDARD.encode(statement),
            "payloadType": PAYLOAD_TYPE,
            "signatures": [{"sig": BASE64_STANDARD.encode(signature)}],
        },
    });
    Ok(bundle.to_string())
}

/// Checks a bundle of `cosign sign` against a manifest's OCI digest.
pub(crate) fn check_bundle(bundle: &[u8], manifest_digest: &str, keys: &[PublicKey]) -> Verdict {
    let check = || {
        let bundle: Value = serde_json::from_slice(bundle).ok()?;
        let envelope = &bundle["dsseEnvelope"];
        let payload = decode(&envelope["payload"])?;
        // A Sigstore bundle has exactly one signature.
        let signature = decode(&envelope["signatures"][0]["sig"])?;
        let statement: Value = serde_json::from_slice(&payload).ok()?;
        let hex = manifest_digest.strip_prefix("sha256:")?;
        let mut subjects = statement["subject"].as_array()?.iter();
        (statement["predicateType"] == PREDICATE_TYPE).then(|| {
            Verdict::of(
                is_signed_by(keys, &dsse_message(&payload), &signature),
                subjects.any(|it| it["digest"]["sha256"] == hex),
            )
        })
    };
    check().unwrap_or(Verdict::Unsigned)
}

/// Checks a "simple signing" payload of cosign 2 against a manifest's OCI digest.
pub(crate) fn check_legacy(
    payload: &[u8],
    signature: &str,
    manifest_digest: &str,
    keys: &[PublicKey],
) -> Verdict {
    let claims: Value = serde_json::from_slice(payload).unwrap_or_default();
    match BASE64_STANDARD.decode(signature) {
        Ok(signature) if claims["critical"]["type"] == LEGACY_TYPE => Verdict::of(
            is_signed_by(keys, payload, &signature),
            claims["critical"]["image"]["docker-manifest-digest"] == manifest_digest,
        ),
        _ => Verdict::Unsigned,
    }
}

/// Fails unless `bundle`, as `cosign sign-blob` writes it, shows that one of `keys` signed
/// `component`. `name` is the component's path or public URL.
pub fn verify_file(
    name: &str,
    component: &[u8],
    bundle: Result<Vec<u8>>,
    keys: &[PublicKey],
) -> Result<()> {
    let check = |bundle: &[u8]| {
        let bundle: Value = serde_json::from_slice(bundle).ok()?;
        let signed = &bundle["messageSignature"];
        Some(Verdict::of(
            is_signed_by(keys, component, &decode(&signed["signature"])?),
            hex::encode(decode(&signed["messageDigest"]["digest"])?) == digest::of_bytes(component),
        ))
    };
    let verdict = bundle.as_deref().ok().and_then(check);
    let fix = format!(
        "Add it from an OCI registry, or ask its author for the file that `cosign sign-blob \
         --bundle {name}{BUNDLE_SUFFIX}` writes"
    );
    let checked = verdict
        .unwrap_or(Verdict::Unsigned)
        .require_trusted(name, &fix);
    checked.map_err(|mut refusal| {
        match (bundle, verdict) {
            (Err(cause), _) => refusal.message += &format!(" ({name}{BUNDLE_SUFFIX}: {cause})"),
            (_, None) => refusal.message += &format!(" ({name}{BUNDLE_SUFFIX} is no such bundle)"),
            _ => {}
        }
        refusal
    })
}
