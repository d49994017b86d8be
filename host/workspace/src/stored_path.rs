//! A path that JSON can hold, whatever its bytes.

use std::ffi::OsString;
use std::ops::Deref;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// It is stored percent-encoded, since a file's name need not be UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct StoredPath(pub PathBuf);

impl From<String> for StoredPath {
    fn from(encoded: String) -> Self {
        Self(OsString::from_vec(percent_decode_str(&encoded).collect()).into())
    }
}

impl From<StoredPath> for String {
    fn from(path: StoredPath) -> Self {
        percent_encode(path.as_os_str().as_bytes(), ESCAPED).to_string()
    }
}

impl From<&Path> for StoredPath {
    fn from(path: &Path) -> Self {
        Self(path.into())
    }
}

impl Deref for StoredPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for StoredPath {
    fn as_ref(&self) -> &Path {
        self
    }
}
