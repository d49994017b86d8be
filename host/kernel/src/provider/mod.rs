//! Providers as the registry declares them, and what they report.

mod entry;
mod params;

use std::fmt;

pub(crate) use entry::check_capabilities;
pub use entry::{Credential, DEFAULT_TARGET, OperationEntry, ProviderEntry, ProviderKind};
pub use params::{Bounds, Param, ParamKind, check_params, placeholder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::name_of;
use crate::registry::Autonomy;
use crate::{Code, Error};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Poll,
    Fetch,
    Launch,
    Stop,
    Restart,
    Sync,
    Deliver,
}

impl Operation {
    pub fn is_write(self) -> bool {
        !matches!(self, Self::Poll | Self::Fetch)
    }

    /// Whether a success leaves a job to poll.
    pub fn starts_job(self) -> bool {
        matches!(self, Self::Launch | Self::Restart | Self::Sync)
    }

    pub fn autonomy(self) -> Autonomy {
        if self.is_write() {
            Autonomy::Delivery
        } else {
            Autonomy::Advisory
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&name_of(self))
    }
}

/// How far a provider, executor or validator has come on this machine.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum ProviderState {
    #[default]
    Declared,
    Installed,
    Enabled,
    Ready,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Readiness {
    pub state: ProviderState,
    /// What keeps it from being ready.
    pub missing: Vec<String>,
}

impl Readiness {
    /// `what` is "provider", "executor" or "validator".
    pub fn refusal(&self, what: &str, name: &str) -> Error {
        let hint = match self.state {
            ProviderState::Declared => {
                format!("The owner can run `loopx provider install {name}`.")
            }
            ProviderState::Installed => {
                format!("The owner can run `loopx provider enable {name}`.")
            }
            _ => "Supply what is missing; `loopx provider list` checks again.".into(),
        };
        let message = format!(
            "{what} `{name}` is {}, not ready: {}",
            name_of(&self.state),
            self.missing.join("; ")
        );
        Error::new(Code::CapabilityNotReady, message, hint)
            .with("registry_field", format!("{what}s.{name}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Queued,
    Running,
    Succeeded,
    Failed,
    Stopped,
    /// The provider cannot say what became of the job.
    Unknown,
}

impl JobState {
    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }

    /// A job whose state is unknown is not active, but may not have ended either.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Stopped)
    }
}

/// What a poll found. It holds no raw output of the job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JobReport {
    pub state: JobState,
    pub exit_code: Option<i32>,
    pub workspace_created: bool,
    /// Which of the provider's `artifacts` exist, marker files included.
    pub artifacts: Vec<String>,
}
