//! One entry under the registry's `providers`.

mod check;
mod http;
mod ray;
mod template;

use std::collections::BTreeMap;

pub(crate) use check::check_capabilities;
pub use http::{BodyFormat, CREDENTIAL_PLACEHOLDER};
pub use ray::Resources;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, Param};
use crate::Object;
use crate::schema::Violation;

/// The one target of a channel that lists none.
pub const DEFAULT_TARGET: &str = "default";

/// The kind of system that a provider talks to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProviderKind {
    Process,
    Ray,
    Slurm,
    Http,
    Exec,
    Directory,
    Webhook,
    Smtp,
}

/// A provider: an outside system that packs can read from or write to.
// Installs and grants hold a digest of this, so a key that is not set must serialise to nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProviderEntry {
    pub kind: ProviderKind,
    /// Named capabilities that it offers, beside those of its kind.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub capabilities: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credential: Option<Credential>,
    /// Lets the credential travel over `http://` to a host other than this machine.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_http: bool,
    /// The time limit for one call; 30 unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u64>,
    /// The size limit for one reply, fetched file or sent file; 64 unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_mib: Option<u64>,
    /// The server of a `ray`, `webhook` or `smtp` provider.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Where a `webhook` tells whether it has a delivery, with `{effect_ref}` in its path or query.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub readback: Option<String>,
    /// More headers for each HTTP request. `{credential}` in a value stands for the secret.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// What a `webhook` posts; `bytes` unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<BodyFormat>,
    /// The host name with which an `smtp` channel greets its server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub helo_name: Option<String>,
    /// An `smtp` channel's sender.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Who an `smtp` channel logs in as; `credential` is the password.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<String>,
    /// A `slurm` provider's options for every job, such as `--time=30`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sbatch_options: Vec<String>,
    /// A `directory` channel's folder, or where a job provider makes its workspaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The program behind an `exec` provider.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// A channel's targets by name: a subfolder, a label or a mail address.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub targets: BTreeMap<String, String>,
    /// Files in a job's workspace, by name, that a poll looks for and a fetch can read. A path
    /// with `*` or `?` is a glob.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub artifacts: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub operations: BTreeMap<Operation, OperationEntry>,
}

/// The command or URL template of one operation, and its parameters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OperationEntry {
    /// A job's arguments. One that is exactly `{name}` is filled with that parameter.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// An `http` provider's URL, with `{name}` for a whole path segment or query value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub params: BTreeMap<String, Param>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    /// A `ray` job's runtime environment, as Ray defines it.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub runtime_env: Object,
}

/// Where to read a secret. It is read at each call and never stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Credential {
    Env(String),
    File(String),
}

impl OperationEntry {
    /// The placeholder that the host fills with the job's own folder.
    pub const WORKSPACE: &str = "workspace";
}

impl ProviderKind {
    fn is_channel(self) -> bool {
        matches!(self, Self::Directory | Self::Webhook | Self::Smtp)
    }
}

impl ProviderEntry {
    fn runs_jobs(&self) -> bool {
        self.operations
            .keys()
            .any(|operation| operation.starts_job())
    }

    /// The declared and the implied operations, each with its parameters.
    pub fn offered(&self) -> BTreeMap<Operation, BTreeMap<String, Param>> {
        let mut offered: BTreeMap<_, _> = self
            .operations
            .iter()
            .map(|(name, entry)| (*name, entry.params.clone()))
            .collect();
        let implied: &[Operation] = if self.kind.is_channel() {
            &[Operation::Deliver]
        } else if self.runs_jobs() {
            &[
                Operation::Poll,
                Operation::Fetch,
                Operation::Stop,
                Operation::Restart,
            ]
        } else {
            &[]
        };
        for operation in implied {
            offered.entry(*operation).or_default();
        }
        offered
    }

    /// The capabilities that its operations imply, followed by the declared ones.
    pub fn all_capabilities(&self) -> Vec<String> {
        let offered = self.offered();
        let polls = offered
            .keys()
            .any(|operation| !operation.is_write())
            .then_some("external_evidence_poll");
        let delivers = offered
            .contains_key(&Operation::Deliver)
            .then_some("channel_delivery");
        let built_in: Vec<&str> = polls.into_iter().chain(delivers).collect();
        let others = self
            .capabilities
            .iter()
            .map(String::as_str)
            .filter(|name| !built_in.contains(name));
        built_in
            .iter()
            .copied()
            .chain(others)
            .map(str::to_owned)
            .collect()
    }

    /// Every URL that the provider may call.
    pub fn urls(&self) -> impl Iterator<Item = &String> {
        let of_operations = self
            .operations
            .values()
            .flat_map(|operation| &operation.url);
        self.url.iter().chain(&self.readback).chain(of_operations)
    }

    /// The names that a delivery can be sent to.
    pub fn target_names(&self) -> Vec<String> {
        if self.targets.is_empty() && self.offered().contains_key(&Operation::Deliver) {
            return vec![DEFAULT_TARGET.into()];
        }
        self.targets.keys().cloned().collect()
    }

    /// Checks the rules that the schema cannot express. Pointers are relative to this entry.
    pub fn check(&self) -> Result<(), Violation> {
        check::check(self)
    }
}
