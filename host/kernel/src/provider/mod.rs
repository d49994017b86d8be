//! Providers as the registry declares them, and what they report.

mod entry;
mod params;

use std::fmt;

pub(crate) use entry::check_capabilities;
pub use entry::{
    BodyFormat, CREDENTIAL_PLACEHOLDER, Credential, DEFAULT_TARGET, OperationEntry, ProviderEntry,
    ProviderKind, Resources,
};
pub use params::{Bounds, Param, ParamKind, check_params, placeholder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::name_of;
use crate::registry::Autonomy;
use crate::{Code, Error};

/// What a provider can be asked to do. `poll` and `fetch` read; the others write.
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
    /// Whether it changes anything outside loopx.
    pub fn is_write(self) -> bool {
        !matches!(self, Self::Poll | Self::Fetch)
    }

    /// Whether a success leaves a job to poll.
    pub fn starts_job(self) -> bool {
        matches!(self, Self::Launch | Self::Restart | Self::Sync)
    }

    /// The lowest autonomy that allows it.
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

/// The setup stage of a provider, executor or validator on this machine.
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

/// Whether a provider, executor or validator can be used on this machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Readiness {
    pub state: ProviderState,
    /// What keeps it from being ready.
    pub missing: Vec<String>,
}

impl Readiness {
    /// The error for using it before it is ready. `what` is "provider", "executor" or "validator".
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

/// The state of a provider's job.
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
    /// Whether the job is queued or running.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }

    /// Whether the job is known to have ended. `Unknown` is neither active nor ended.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Stopped)
    }
}

/// Why a job failed, or why it cannot start, if its provider knows more than an exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobCause {
    OutOfMemory,
    /// It reached its time limit.
    Timeout,
    Preempted,
    NodeFailure,
    /// The node could not start it or set up its environment.
    LaunchFailed,
    /// The node does not have the project at the host's path.
    ProjectNotVisible,
    /// It asks for more than the cluster offers or allows.
    Unschedulable,
    /// A user or an administrator holds it in the queue.
    Held,
    /// The nodes that it needs are down, drained or reserved.
    NodesUnavailable,
}

/// A job's state in words, such as `failed (out_of_memory)`.
pub fn describe_job(state: JobState, cause: Option<JobCause>) -> String {
    match cause {
        Some(cause) => format!("{} ({})", name_of(&state), name_of(&cause)),
        None => name_of(&state),
    }
}

/// Whether an artifact's path is a pattern.
pub fn is_glob(path: &str) -> bool {
    path.contains(['*', '?'])
}

/// What a poll found. It holds no raw output of the job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JobReport {
    pub state: JobState,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<JobCause>,
    pub exit_code: Option<i32>,
    pub workspace_created: bool,
    /// Which of the provider's `artifacts` exist, marker files included.
    pub artifacts: Vec<String>,
}
