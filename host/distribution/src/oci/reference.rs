//! `oci://HOST/NAME:TAG@DIGEST`.

use std::fmt;

use loopx_kernel::{Error, Result, digest};
use oci_client::Reference;

/// An artifact's address. If it has both a tag and a digest, the digest decides what is fetched.
#[derive(Clone, Debug)]
pub struct OciReference(pub(super) Reference);

/// The hex digits of an OCI digest, if that is a SHA-256.
pub(crate) fn sha256_hex(oci_digest: &str) -> Option<&str> {
    oci_digest
        .strip_prefix("sha256:")
        .filter(|hex| digest::is_digest(hex))
}

/// The digest of these bytes, as OCI spells it.
pub(super) fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", digest::of_bytes(bytes))
}

impl OciReference {
    /// Parses what follows `oci://`. No error repeats the text, which may hold a password.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        const HINT: &str = "Write oci://HOST/NAME:TAG with the name in lower case, such as \
                            oci://ghcr.io/acme/audit:1.0.0.";
        let (host, name) = text.split_once('/').unwrap_or((text, ""));
        if host.contains('@') && !name.is_empty() {
            let hint = "Leave them out, and run `docker login HOST`.";
            let message = "an OCI address cannot hold a user or a password";
            return Err(Error::invalid(message, hint));
        }
        // Without a host, the parser would choose Docker Hub.
        if name.is_empty() || !(host.contains(['.', ':']) || host == "localhost") {
            let message = "the OCI address needs both a host and a name";
            return Err(Error::invalid(message, HINT));
        }
        match text.parse::<Reference>() {
            Ok(parsed) if parsed.digest().is_none_or(|it| sha256_hex(it).is_some()) => {
                Ok(Self(parsed))
            }
            _ => Err(Error::invalid("the OCI address is malformed", HINT)),
        }
    }

    /// The digest of the manifest that it names, if it names one.
    pub fn digest(&self) -> Option<&str> {
        self.0.digest()
    }

    /// The same address without its digest, if it has a tag.
    pub fn tag_only(&self) -> Option<Self> {
        Some(Self(self.sibling(self.0.tag()?)))
    }

    /// The same address, fixed to this manifest.
    pub(super) fn pinned_to(&self, digest: &str) -> Self {
        let (host, name) = (self.0.registry().into(), self.0.repository().into());
        Self(match self.0.tag() {
            Some(tag) => Reference::with_tag_and_digest(host, name, tag.into(), digest.into()),
            None => Reference::with_digest(host, name, digest.into()),
        })
    }

    /// Another tag in the same repository.
    pub(super) fn sibling(&self, tag: &str) -> Reference {
        let (host, name) = (self.0.registry(), self.0.repository());
        Reference::with_tag(host.into(), name.into(), tag.into())
    }
}

impl fmt::Display for OciReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oci://{}", self.0)
    }
}
