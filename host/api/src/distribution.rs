//! Publishing packs, and fetching those that the registry pins.

use std::path::PathBuf;

use clap::Args;
use loopx_kernel::registry::PublicKey;
use loopx_kernel::{Code, Error};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Addition, RegistryAccepted};

verbs! {
    "pack push": PushPack -> PushedPack, Shell;
    "pack sync": SyncPacks -> SyncedPacks, Owner;
    "pack outdated": CheckPackTags -> TagReport, Shell, fails by TagReport::failure;
}

/// Publish a component to an OCI registry, with Docker's stored login.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct PushPack {
    /// The component.
    pub file: PathBuf,
    /// Where to publish it.
    #[arg(value_name = "oci://HOST/NAME:TAG")]
    pub destination: String,
    /// Sign it with this cosign private key, whose password is in COSIGN_PASSWORD.
    #[arg(long, value_name = "KEY")]
    pub sign: Option<PathBuf>,
}

/// Fetch the pinned packs, then accept the registry as `registry accept` does (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct SyncPacks {}

/// Say which pinned packs' tags have moved, and what each upgrade would allow.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct CheckPackTags {}

/// A pack that was published.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PushedPack {
    pub pack: String,
    pub version: String,
    /// The component's digest.
    pub sha256: String,
    /// Its address, with the digest of its OCI manifest.
    pub source: String,
    /// The key that verifies its signature, as `trusted_keys` takes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public_key: Option<PublicKey>,
}

/// What `pack sync` fetched, and what the owner accepted.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SyncedPacks {
    pub packs: Vec<SyncedPack>,
    #[serde(flatten)]
    pub acceptance: RegistryAccepted,
}

/// A pinned pack that is now on this machine.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SyncedPack {
    pub pack: String,
    pub sha256: String,
    /// Whether the project had no good copy of it before.
    pub fetched: bool,
    /// Whether its signature was checked against `trusted_keys`.
    pub verified: bool,
}

/// How each pin compares with its tag.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TagReport {
    pub packs: Vec<PinnedTag>,
}

/// One pin, and what its tag names now.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PinnedTag {
    pub pack: String,
    pub status: TagStatus,
    /// For a tag that has moved: the address to give to `pack add`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latest: Option<String>,
    /// What adding that would change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub addition: Option<Addition>,
    /// Why the tag could not be read, or why its component cannot be added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<Error>,
}

/// How a tag compares with its pin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TagStatus {
    /// It names the pinned component.
    Current,
    /// It names another component.
    Moved,
    /// The pack came from a file, a URL or a bare digest.
    Untagged,
    /// It could not be read.
    Unknown,
}

impl TagReport {
    fn failure(&self) -> Option<Error> {
        let unknown = self
            .packs
            .iter()
            .filter(|it| it.status == TagStatus::Unknown);
        let names: Vec<&str> = unknown.map(|it| it.pack.as_str()).collect();
        let message = format!(
            "the tags of these packs were not read: {}",
            names.join(", ")
        );
        (!names.is_empty()).then(|| Error::new(Code::CheckFailed, message, "Follow each hint."))
    }
}
