//! Asking a conversation or another agent for help, and answering.

use clap::Args;
use loopx_kernel::collaboration::{Address, Decision};
use loopx_kernel::names::from_name;
use loopx_kernel::{GoalId, MessageId, RequestId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::count;
use crate::{RequestSummary, RequestView};

verbs! {
    "inbox discover": DiscoverRecipients -> DestinationList, Anyone;
    "inbox request": SendRequest -> Accepted, Anyone;
    "inbox revise": ReviseRequest -> Accepted, Anyone;
    "inbox cancel": CancelRequest -> RequestReply, Anyone;
    "inbox list": ListInbox -> Inbox, Anyone;
    "inbox read": ReadRequest -> Reading, Anyone;
    "inbox answer": AnswerRequest -> RequestReply, Anyone;
}

/// List the addresses that can be asked. It grants nothing.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct DiscoverRecipients {
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// Ask a conversation or another agent for help.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct SendRequest {
    /// An address from discover.
    #[arg(long, value_name = "ADDRESS")]
    pub to: String,
    /// What you need, in one line.
    #[arg(long, value_name = "TEXT")]
    pub purpose: String,
    /// All that the receiver needs to know, with no links, private paths or secrets.
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub brief: String,
    /// The request that you received, if this one serves it.
    #[arg(long, value_name = "ID")]
    pub parent_request_id: Option<RequestId>,
    /// A new name of your choice. Repeating the call with it does nothing twice.
    #[arg(long, value_name = "ID")]
    pub operation_id: String,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// Correct a request, answered or not. What is not given stays.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ReviseRequest {
    /// The request.
    #[arg(long, value_name = "ID")]
    pub request_id: RequestId,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// The recipient's new address, after its binding changed.
    #[arg(long, value_name = "ADDRESS")]
    pub to: Option<String>,
    /// The new purpose.
    #[arg(long, value_name = "TEXT")]
    pub purpose: Option<String>,
    /// The new brief, whole.
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub brief: Option<String>,
    /// A new name of your choice. Repeating the call with it does nothing twice.
    #[arg(long, value_name = "ID")]
    pub operation_id: String,
}

/// Withdraw an unanswered request, and interrupt the work on it.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct CancelRequest {
    /// The request.
    #[arg(long, value_name = "ID")]
    pub request_id: RequestId,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// List what you have sent, and what waits for your answer.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ListInbox {
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// How many finished requests. Open and unread ones are always listed.
    #[arg(long, value_name = "N", default_value_t = 20)]
    #[serde(default = "count::<20>")]
    pub limit: usize,
}

/// Read the conclusions of a request that you sent, or a request that you received.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ReadRequest {
    /// The request.
    #[arg(long, value_name = "ID")]
    pub request_id: RequestId,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// Answer a request that you received.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct AnswerRequest {
    /// The request.
    #[arg(long, value_name = "ID")]
    pub request_id: RequestId,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// The revision that you read.
    #[arg(long, value_name = "N")]
    pub revision: u32,
    /// adopt, defer, reject or no_change.
    #[arg(long, value_parser = from_name::<Decision>)]
    pub decision: Decision,
    /// What the sender should know.
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub conclusion: String,
}

/// Everyone whom the caller could ask.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DestinationList {
    pub recipients: Vec<Destination>,
}

/// The request after the change.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RequestReply {
    pub request: RequestSummary,
}

/// An address that the caller could send a request to.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Destination {
    pub address: Address,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub topic: String,
    pub available: bool,
    /// Whether the owner has granted the caller this address.
    pub granted: bool,
}

/// A request or a revision that was stored.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Accepted {
    pub request: RequestSummary,
    /// True when the operation had been accepted before.
    pub replayed: bool,
}

/// The requests that an agent has sent and received.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Inbox {
    /// Those that are open or unread, newest first; then the last to be read or cancelled.
    pub sent: Vec<RequestSummary>,
    /// Those that the caller may answer now, oldest first.
    pub received: Vec<RequestSummary>,
}

/// What `inbox read` returns.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    /// For the sender.
    Request(RequestView),
    /// For the receiver.
    Input(ReceiverInput),
}

/// `receiver_input_v0`: all that a conversation's executor, or an agent that is asked, is told.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ReceiverInput {
    /// Always `receiver_input_v0`.
    pub schema_version: &'static str,
    pub message_id: MessageId,
    /// The native thread to resume. An agent has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread_id: Option<String>,
    #[serde(flatten)]
    pub text: ReceivedText,
}

/// The owner's message, or a collaborator's request.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum ReceivedText {
    Owner {
        text: String,
    },
    Collaborator {
        instructions: String,
        /// `GOAL/AGENT`.
        from: String,
        request_id: RequestId,
        /// A later revision replaces the earlier ones.
        revision: u32,
        purpose: String,
        brief: String,
    },
}
