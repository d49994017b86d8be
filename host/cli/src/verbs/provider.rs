//! `provider`.

use std::process::ExitCode;

use clap::Subcommand;
use loopx_api::{
    AddExecutor, DisableProvider, EnableProvider, InstallProvider, ListProviders, ProviderList,
    ProviderReply,
};

use crate::client::Client;
use crate::draw::{Draw, table};

#[derive(Subcommand)]
pub enum ProviderVerb {
    List(ListProviders),
    Install(InstallProvider),
    Enable(EnableProvider),
    Disable(DisableProvider),
}

impl ProviderVerb {
    pub fn run(self, client: &Client) -> ExitCode {
        match self {
            Self::List(request) => client.send(request),
            Self::Install(request) => client.send(request),
            Self::Enable(request) => client.send(request),
            Self::Disable(request) => client.send(request),
        }
    }
}

impl Draw for ProviderReply {}

impl Draw for ProviderList {
    fn draw(&self) -> String {
        table(
            &self.providers,
            &["name", "kind", "state", "missing", "capabilities"],
            "The registry declares none.",
        )
    }
}
#[derive(Subcommand)]
pub enum ExecutorVerb {
    Add(AddExecutor),
}

impl ExecutorVerb {
    pub fn run(self, client: &Client) -> ExitCode {
        match self {
            Self::Add(request) => client.send(request),
        }
    }
}
