//! The places that a third-party component can come from.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use loopx_kernel::{Error, Result, safety};

use crate::{BUNDLE_SUFFIX, OciReference};

/// The argument of `pack add`, or the `source` of a pin.
#[derive(Clone)]
pub enum PackSource {
    File(PathBuf),
    Url(PackUrl),
    Oci(OciReference),
}

impl FromStr for PackSource {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((scheme, rest)) = text.split_once("://") else {
            return Ok(Self::File(text.into()));
        };
        match scheme.to_ascii_lowercase().as_str() {
            "http" | "https" => Ok(Self::Url(PackUrl(text.into()))),
            "oci" => OciReference::parse(rest).map(Self::Oci),
            _ => Err(Error::invalid(
                "only http, https and oci URLs can be fetched",
                "Give a path, or such a URL.",
            )),
        }
    }
}

/// An HTTP or HTTPS URL. It is displayed without its user, password, query and fragment, and
/// without any segment that looks like a secret.
#[derive(Clone)]
pub struct PackUrl(String);

impl PackUrl {
    /// Downloads at most `max_bytes`.
    pub fn download(&self, max_bytes: u64) -> Result<Vec<u8>> {
        loopx_providers::download(&self.0, max_bytes)
    }

    /// Where the file's signature bundle is.
    #[must_use]
    pub fn bundle(&self) -> Self {
        let (path, query) = self.split_query();
        Self(format!("{path}{BUNDLE_SUFFIX}{query}"))
    }

    fn split_query(&self) -> (&str, &str) {
        let at = self.0.find(['?', '#']);
        self.0.split_at(at.unwrap_or(self.0.len()))
    }
}

impl fmt::Display for PackUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, rest) = self.split_query().0.split_once("://").unwrap_or_default();
        let mut segments = rest.split('/');
        let host = segments.next().and_then(|it| it.rsplit('@').next());
        write!(f, "{scheme}://{}", host.unwrap_or_default())?;
        segments.try_for_each(|it| write!(f, "/{}", safety::find(it).map_or(it, |_| "redacted")))
    }
}
