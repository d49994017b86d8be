//! Installing and switching providers, executors and validators.

use clap::Args;
use loopx_kernel::provider::Readiness;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

verbs! {
    "provider list": ListProviders -> ProviderList, Anyone;
    "provider install": InstallProvider -> ProviderReply, Owner;
    "provider enable": EnableProvider -> ProviderReply, Owner;
    "provider disable": DisableProvider -> ProviderReply, Owner;
}

/// List providers, executors and validators, with each one's state and what it lacks.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ListProviders {}

/// Let this exact registry entry run on this machine (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct InstallProvider {
    /// Its name in the registry.
    pub name: String,
}

/// Switch an installed entry on (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct EnableProvider {
    /// Its name in the registry.
    pub name: String,
}

/// Switch it off again (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct DisableProvider {
    /// Its name in the registry.
    pub name: String,
}

/// Everything that the registry declares.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ProviderList {
    pub providers: Vec<ProviderReport>,
}

/// The provider, executor or validator after the change.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ProviderReply {
    pub provider: ProviderReport,
}

/// How far a provider, an executor or a validator is from being ready.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ProviderReport {
    pub name: String,
    /// A provider's kind, or `executor` or `validator`.
    pub kind: String,
    #[serde(flatten)]
    pub readiness: Readiness,
    pub capabilities: Vec<String>,
}
