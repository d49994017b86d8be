//! Packs in OCI registries.

mod artifact;
mod failure;
mod login;
mod reference;
mod repository;
mod signatures;
#[cfg(test)]
mod tests;
mod transport;

pub use artifact::{Artifact, Metadata};
pub use reference::OciReference;
pub use repository::{Access, Repository};
pub use transport::Timeouts;
