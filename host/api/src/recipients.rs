//! Recipients, their grants and their requests, as they are shown.

use loopx_kernel::collaboration::{Address, Conclusion, Member};
use loopx_kernel::{ConversationId, RequestId, Time};
use schemars::JsonSchema;
use serde::Serialize;

/// Every recipient, and every agent that could be granted one.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Collaboration {
    /// Every conversation, then every agent that is registered or has a grant or a request.
    pub recipients: Vec<RecipientView>,
    /// The agents that a grant can name as its source.
    pub sources: Vec<Member>,
}

/// A conversation or an agent, with its grants and requests.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct RecipientView {
    pub address: Address,
    pub available: bool,
    /// Why it is not available.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// None for an agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<ConversationView>,
    /// Those that are not revoked.
    pub grants: Vec<GrantView>,
    /// The newest, and all that are open; newest first.
    pub requests: Vec<RequestView>,
    /// How many it has received in all.
    pub request_count: usize,
}

/// A conversation's binding, and whether it is available.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ConversationView {
    pub conversation_id: ConversationId,
    pub address: Address,
    pub topic: String,
    pub executor: String,
    pub available: bool,
    /// Why it is not available.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Messages and requests that are queued or running.
    pub waiting_count: usize,
}

/// The owner's permission for one agent to send requests to one address.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct GrantView {
    pub from: Member,
    pub to: Address,
    pub granted_at: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revoked_at: Option<Time>,
    /// Why it lets nothing through now, such as a newer binding.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub void: Option<String>,
}

/// Where a request's current revision stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RequestState {
    /// Stored, but its place in the queue is not.
    Accepted,
    Queued,
    /// The receiver has it.
    Running,
    /// It waits until `reason` is mended.
    Held,
    Failed,
    /// The sender has not read the conclusion yet.
    Answered,
    Read,
    Cancelled,
}

/// A request without its brief and its conclusion.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct RequestSummary {
    pub request_id: RequestId,
    pub from: Member,
    pub to: Address,
    pub revision: u32,
    pub purpose: String,
    pub state: RequestState,
    /// Why it waits or has failed, and what to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// A request in full.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct RequestView {
    #[serde(flatten)]
    pub summary: RequestSummary,
    pub brief: String,
    pub accepted_at: Time,
    /// Of the current revision only.
    pub conclusion: Option<Conclusion>,
    /// Oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_revisions: Vec<RevisionView>,
}

/// An earlier revision of a request.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct RevisionView {
    pub revision: u32,
    pub purpose: String,
    /// For the owner only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brief: Option<String>,
    /// None if it was superseded first.
    pub conclusion: Option<Conclusion>,
}
