//! Jobs, polls and channels, which the operator sets up and the host calls.
//!
//! A reply that proposes a [`ProviderCall`] is not the last. The host commits it, makes the calls,
//! and runs the same export again in a fresh instance, with all the [`Observation`]s so far, at
//! most `limits.rounds` times. Only the last reply's body counts. So look for an observation first,
//! and propose the call only when there is none.
//!
//! A write needs an approved gate whose grant matches its provider, operation, target, parameters
//! and content. It happens once for each key: a repeat returns the receipt and uses nothing, and
//! the same key with another payload is a `conflict`.
//!
//! ```
//! use loopx_sdk::prelude::*;
//!
//! const WATCH: Action = Action::new("watch_job", "Poll a job").calls(&[Operation::Poll]);
//!
//! fn state(job_id: &str, cx: &Context) -> Result<Reply> {
//!     match cx.observation("state") {
//!         Some(seen) => Reply::new(&json!({"state": seen.job.as_ref().map(|job| job.state)})),
//!         None => {
//!             let poll = ProviderCall::new("cluster", Operation::Poll, "state").job(job_id);
//!             Ok(Reply::default().with(WATCH.call(poll)))
//!         }
//!     }
//! }
//! assert_eq!(state("fx-1", &Context::default())?.proposals.len(), 1);
//! # Ok::<(), Failure>(())
//! ```

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{File, Object, Value};

/// What a provider can be asked to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Operation {
    /// Read the state of a job, or the operator's URL.
    Poll,
    /// Read an artifact of a job.
    Fetch,
    /// Start a job.
    Launch,
    /// Stop a job.
    Stop,
    /// Start a job again.
    Restart,
    /// Start the operator's job that publishes a result.
    Sync,
    /// Send a file to a channel.
    Deliver,
    /// An operation from a newer host.
    #[default]
    #[serde(other)]
    Unknown,
}

impl Operation {
    /// Whether it needs `autonomy: delivery` and a grant.
    pub fn is_write(self) -> bool {
        !matches!(self, Self::Poll | Self::Fetch)
    }
}

/// A provider, without its addresses, commands and credentials.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Provider {
    /// Its name in the registry.
    pub name: String,
    /// Its kind, such as `process` or `directory`.
    pub kind: String,
    /// The parameters of each operation that it offers. A call gives all of them.
    pub operations: BTreeMap<Operation, BTreeMap<String, Param>>,
    /// Where a channel can deliver.
    pub targets: Vec<String>,
    /// What can be fetched from a job.
    pub artifacts: Vec<String>,
}

impl Provider {
    /// Whether it offers `operation`.
    pub fn offers(&self, operation: Operation) -> bool {
        self.operations.contains_key(&operation)
    }
}

/// A parameter of an operator's template.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Param {
    /// `integer`, `number`, `boolean`, `token` or `text`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The least value allowed.
    pub min: Option<f64>,
    /// The greatest value allowed.
    pub max: Option<f64>,
    /// If any, the only values allowed.
    pub values: Vec<Value>,
}

/// The values that a grant allows for one parameter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Bounds {
    /// The least value allowed.
    pub min: Option<f64>,
    /// The greatest value allowed.
    pub max: Option<f64>,
    /// If any, the only values allowed.
    pub values: Vec<Value>,
}

impl Bounds {
    /// From `min` to `max`, both included. An infinite end is open.
    pub fn range(min: f64, max: f64) -> Self {
        Self {
            min: Some(min),
            max: Some(max),
            values: Vec::new(),
        }
    }

    /// Only these values.
    pub fn one_of(values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Self {
            values: values.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// Whether `value` is inside the bounds.
    pub fn holds(&self, value: &Value) -> bool {
        let number = value.as_f64();
        let equal_float =
            |other: &Value| (other.is_f64() || value.is_f64()) && other.as_f64() == number;
        let in_range = self.min.is_none_or(|min| number >= Some(min))
            && self
                .max
                .is_none_or(|max| number.is_some_and(|number| number <= max));
        in_range
            && (self.values.is_empty()
                || self
                    .values
                    .iter()
                    .any(|other| other == value || equal_float(other)))
    }
}

/// A request to a provider, for [`Action::call`](crate::Action::call).
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[must_use]
#[non_exhaustive]
pub struct ProviderCall {
    /// A provider that the pack's entry lists.
    pub provider: String,
    /// What to do.
    pub operation: Operation,
    /// Names the call in observations. A write happens once for each key, such as
    /// `exp7/seed3/attempt1`.
    pub key: String,
    /// The values for the operator's template.
    pub params: Object,
    /// A write's target, as in its grant.
    pub target: Option<String>,
    /// What to poll, fetch from, stop or restart.
    pub job_id: Option<String>,
    /// What to fetch.
    pub artifact: Option<String>,
    pub(crate) content: Option<u32>,
}

impl ProviderCall {
    /// A call with no parameters.
    #[inline(never)]
    pub fn new(provider: impl Into<String>, operation: Operation, key: impl Into<String>) -> Self {
        Self {
            provider: provider.into(),
            operation,
            key: key.into(),
            ..Self::default()
        }
    }

    /// Sets one parameter.
    #[inline(never)]
    pub fn param(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.params.insert(name.into(), value.into());
        self
    }

    /// Sets a write's target.
    #[inline(never)]
    pub fn target(self, target: impl Into<String>) -> Self {
        Self {
            target: Some(target.into()),
            ..self
        }
    }

    /// Names a job, by [`Receipt::job_id`].
    #[inline(never)]
    pub fn job(self, job_id: impl Into<String>) -> Self {
        Self {
            job_id: Some(job_id.into()),
            ..self
        }
    }

    /// Names one of [`Provider::artifacts`].
    pub fn artifact(self, artifact: impl Into<String>) -> Self {
        Self {
            artifact: Some(artifact.into()),
            ..self
        }
    }

    /// Sets the file to send.
    pub fn content(self, file: &File) -> Self {
        Self {
            content: Some(file.handle),
            ..self
        }
    }
}

/// What came of a [`ProviderCall`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Observation {
    /// As in the call.
    pub provider: String,
    /// As in the call.
    pub operation: Operation,
    /// As in the call.
    pub key: String,
    /// For a write: its receipt.
    pub receipt: Option<Receipt>,
    /// For a poll of a job: what it found.
    pub job: Option<JobReport>,
    /// For a fetch, or a poll of a URL: the bytes that came back.
    pub file: Option<File>,
    /// Why a read gave nothing.
    pub error: Option<String>,
}

/// The host's record of one provider write. It outlives the call: see
/// [`Context::receipts`](crate::Context::receipts).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Receipt {
    /// The write's name, the same however often it is proposed.
    pub effect_ref: String,
    /// As in the call.
    pub key: String,
    /// As in the call.
    pub provider: String,
    /// As in the call.
    pub operation: Operation,
    /// Whether it happened.
    pub state: ReceiptState,
    /// As in the call.
    pub target: String,
    /// As in the call.
    pub params: Object,
    /// The approval that it used.
    pub gate_id: String,
    /// The todo of the turn that proposed it.
    pub todo_id: Option<String>,
    /// The SHA-256 of what was sent.
    pub content_digest: Option<String>,
    /// The job that it started, or stopped.
    pub job_id: Option<String>,
    /// The job's state when it was last polled.
    pub job_state: Option<JobState>,
    /// Its [`JobReport::cause`] at that poll.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_cause: Option<String>,
    /// The provider's own name for the job or the message.
    pub external_id: Option<String>,
    /// Why it is not done.
    pub error: Option<String>,
    /// When it last changed, in RFC 3339 and UTC.
    pub updated_at: String,
}

/// Whether a provider write happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReceiptState {
    /// Admitted, and not yet tried.
    Pending,
    /// Being tried.
    Dispatching,
    /// It happened.
    Done,
    /// It did not happen. Another try needs another key.
    Failed,
    /// It lost its authority before it was tried. Its key is free again.
    Cancelled,
    /// It may have happened; only the owner's `job resolve` can say. A state from a newer host also
    /// reads as this.
    #[default]
    #[serde(other)]
    Unknown,
}

/// What a poll found. It holds no raw output of the job.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct JobReport {
    /// The job's state.
    pub state: JobState,
    /// Why it failed or cannot start, if the provider knows: `out_of_memory`, `timeout`,
    /// `preempted`, `node_failure`, `launch_failed`, `project_not_visible`, `unschedulable`, `held`
    /// or `nodes_unavailable`. A newer host may have more words.
    pub cause: Option<String>,
    /// Its exit code, once it has ended and if the provider knows it.
    pub exit_code: Option<i32>,
    /// Whether its workspace exists.
    pub workspace_created: bool,
    /// Which of the provider's artifacts exist, marker files included.
    pub artifacts: Vec<String>,
}

/// The state of a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum JobState {
    /// Not started.
    Queued,
    /// Started.
    Running,
    /// Ended with success.
    Succeeded,
    /// Ended with a failure.
    Failed,
    /// Ended on request.
    Stopped,
    /// The provider cannot say. A state from a newer host also reads as this.
    #[default]
    #[serde(other)]
    Unknown,
}

impl JobState {
    /// Whether it is queued or running.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}
