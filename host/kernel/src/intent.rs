//! Provider writes. They cannot be rolled back, so each is stored before it is attempted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::provider::{JobCause, JobState, Operation};
use crate::record::Record;
use crate::{EffectRef, GateId, GoalId, Object, Time, TodoId, TurnId, digest};

/// How far a provider write has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IntentState {
    Pending,
    Dispatching,
    Done,
    Failed,
    /// The provider cannot say whether it happened. It is not sent again without `job resolve`.
    Unknown,
    Cancelled,
}

/// The state of one provider write, as its pack sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    pub effect_ref: EffectRef,
    pub key: String,
    pub provider: String,
    pub operation: Operation,
    pub state: IntentState,
    pub target: String,
    pub params: Object,
    /// The approval that it used.
    pub gate_id: GateId,
    pub todo_id: Option<TodoId>,
    pub content_digest: Option<String>,
    /// The job that it started, or stopped.
    pub job_id: Option<EffectRef>,
    /// The job's state at the last poll.
    pub job_state: Option<JobState>,
    /// Why the job failed, or cannot start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job_cause: Option<JobCause>,
    /// The provider's own name for the job or the message.
    pub external_id: Option<String>,
    pub error: Option<String>,
    pub updated_at: Time,
}

/// A stored provider write: its receipt, and what is needed to send it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    #[serde(flatten)]
    pub receipt: Receipt,
    pub goal_id: GoalId,
    pub pack: String,
    pub action: String,
    pub turn_id: Option<TurnId>,
    pub payload_digest: String,
    /// The job that a stop or a restart is about.
    pub subject: Option<Job>,
    pub content: Option<Content>,
    pub created_at: Time,
}

/// What a provider needs in order to poll, stop or restart a job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// The `effect_ref` of the write that started it.
    pub job_id: EffectRef,
    pub external_id: Option<String>,
    /// The template, `launch` or `sync`, that it was started from, and its parameters.
    pub template: Operation,
    pub params: Object,
}

/// A file to send. It is stored under its digest when it is proposed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Content {
    pub name: String,
    pub size: u64,
    pub digest: String,
}

/// The id of a provider write. Proposing the same write again gives the same id.
pub fn effect_ref(
    store_id: &str,
    goal_id: &GoalId,
    pack: &str,
    provider: &str,
    operation: Operation,
    key: &str,
) -> EffectRef {
    let mut hash = digest::of_json(&(store_id, goal_id, pack, provider, operation, key));
    hash.truncate(24);
    format!("fx-{hash}").into()
}

impl Intent {
    /// Whether the write is done, failed or cancelled.
    pub fn is_settled(&self) -> bool {
        matches!(
            self.receipt.state,
            IntentState::Done | IntentState::Failed | IntentState::Cancelled
        )
    }

    /// The job that this write started.
    pub fn job(&self) -> Option<Job> {
        let receipt = &self.receipt;
        (receipt.state == IntentState::Done && receipt.operation.starts_job()).then(|| {
            let restarted = self.subject.as_ref();
            Job {
                job_id: receipt.effect_ref.clone(),
                external_id: receipt.external_id.clone(),
                template: restarted.map_or(receipt.operation, |job| job.template),
                params: restarted.map_or(&receipt.params, |job| &job.params).clone(),
            }
        })
    }
}

impl Record for Intent {
    type Id = EffectRef;

    const KIND: &'static str = "intent";
    const NOUN: &'static str = "job";

    fn id(&self) -> &EffectRef {
        &self.receipt.effect_ref
    }

    fn scope(&self) -> &str {
        &self.goal_id
    }

    fn is_live(&self) -> bool {
        !self.is_settled() || self.receipt.job_state.is_some_and(JobState::is_active)
    }
}
