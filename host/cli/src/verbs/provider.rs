//! `provider`.

use clap::Subcommand;
use loopx_control::Project;
use loopx_kernel::Result;

use crate::reply::Reply;

#[derive(Subcommand)]
pub enum ProviderVerb {
    /// List providers, executors and validators, with each one's state and what it lacks.
    List,
    /// Let this exact registry entry run on this machine (owner).
    Install { name: String },
    /// Switch an installed entry on (owner).
    Enable { name: String },
    /// Switch it off again (owner).
    Disable { name: String },
}

impl ProviderVerb {
    pub fn run(self, project: &Project) -> Result<Reply> {
        let report = match self {
            Self::List => {
                let columns = ["name", "kind", "state", "missing", "capabilities"];
                return Ok(Reply::of("providers", project.list_providers()?).tabulated(
                    "providers",
                    &columns,
                    "The registry declares none.",
                ));
            }
            Self::Install { name } => project.install_provider(&name),
            Self::Enable { name } => project.switch_provider(&name, true),
            Self::Disable { name } => project.switch_provider(&name, false),
        };
        Ok(Reply::of("provider", report?))
    }
}
