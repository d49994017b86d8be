//! Where a pack comes from: a file, a URL or an OCI registry. Also who has signed it.

mod oci;
mod signing;
mod source;

pub use oci::{Access, Artifact, Metadata, OciReference, Repository, Timeouts};
pub use signing::{BUNDLE_SUFFIX, MAX_BUNDLE_BYTES, SigningKey, verify_file};
pub use source::{PackSource, PackUrl};
