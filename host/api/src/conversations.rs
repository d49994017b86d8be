//! Binding conversations, granting sources and running queues.

use clap::Args;
use loopx_kernel::collaboration::MessageState;
use loopx_kernel::{Code, ConversationId, Error, MessageId, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::count;
use crate::{Collaboration, ConversationView, GrantView, RecipientView};

verbs! {
    "conversation add": AddConversation -> ConversationReply, Owner;
    "conversation list": ListConversations -> ConversationList, Anyone;
    "conversation say": SayToConversation -> MessageReply, Owner;
    "conversation grant": GrantSource -> GrantReply, Owner;
    "conversation revoke": RevokeSource -> GrantReply, Owner;
    "conversation run": RunConversation -> QueueReply, Anyone, fails by QueueReply::failure;
    "conversation show": ShowConversation -> ShownConversation, Owner;
}

/// Bind a name to an agent's existing thread, and to the executor that resumes it (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct AddConversation {
    /// The conversation.
    #[arg(long, value_name = "ID")]
    pub conversation_id: ConversationId,
    /// The thread's id in the agent's own program.
    #[arg(long, value_name = "ID")]
    pub thread_id: String,
    /// One of the registry's executors. Its argument {thread_id} becomes the thread's id.
    #[arg(long, value_name = "NAME")]
    pub executor: String,
    /// What it can help with. Every listed agent can see this.
    #[arg(long, value_name = "TEXT")]
    pub topic: Option<String>,
    /// Replace its binding. It gets a new address, which no earlier grant covers, and your queued
    /// messages fail.
    #[arg(long)]
    #[serde(default)]
    pub rebind: bool,
}

/// List the conversations, and whether each is available.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ListConversations {}

/// Queue a message of your own (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct SayToConversation {
    /// The conversation.
    #[arg(long, value_name = "ID")]
    pub conversation_id: ConversationId,
    /// Your words.
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub text: String,
}

/// Let one agent send requests to one recipient (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct GrantSource {
    /// The source.
    #[arg(long, value_name = "GOAL/AGENT")]
    pub from: String,
    /// conversation:NAME or agent:GOAL/AGENT.
    #[arg(long, value_name = "RECIPIENT")]
    pub to: String,
}

/// Take a grant back. Its unanswered requests are held (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct RevokeSource {
    /// The source.
    #[arg(long, value_name = "GOAL/AGENT")]
    pub from: String,
    /// conversation:NAME or agent:GOAL/AGENT.
    #[arg(long, value_name = "RECIPIENT")]
    pub to: String,
}

/// Give the executor what is queued, in order, and publish its answers.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct RunConversation {
    /// The conversation.
    #[arg(long, value_name = "ID")]
    pub conversation_id: ConversationId,
    /// First queue this failed message again (owner).
    #[arg(long, value_name = "MESSAGE_ID")]
    pub retry: Option<MessageId>,
}

/// Show a conversation's grants, requests and messages (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ShowConversation {
    /// The conversation [default: the grants and requests of every recipient, agents too].
    #[arg(long, value_name = "ID")]
    pub conversation_id: Option<ConversationId>,
    /// How many requests and messages.
    #[arg(long, value_name = "N", default_value_t = 10)]
    #[serde(default = "count::<10>")]
    pub limit: usize,
}

/// The conversation after the change.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ConversationReply {
    pub conversation: ConversationView,
}

/// Every conversation.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ConversationList {
    pub conversations: Vec<ConversationView>,
}

/// The owner's message, now queued.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MessageReply {
    pub message: MessageView,
    #[serde(skip)]
    pub conversation_id: ConversationId,
}

/// The source grant after the change.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GrantReply {
    pub grant: GrantView,
}

/// One conversation, or every recipient.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ShownConversation {
    /// A conversation was named.
    One(Box<ConversationDetail>),
    /// None was.
    All(Collaboration),
}

/// What running a queue did.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct QueueReply {
    pub queue: QueueReport,
}

impl QueueReply {
    fn failure(&self) -> Option<Error> {
        let QueuedMessage {
            message_id, reason, ..
        } = self
            .queue
            .handled
            .iter()
            .find(|handled| handled.state == MessageState::Failed)?;
        let hint = format!(
            "Nothing is lost. The owner can add `--retry {message_id}` to call the executor \
             again, and a request's sender can use `loopx inbox revise`."
        );
        let message = format!(
            "{message_id} failed: {}",
            reason.as_deref().unwrap_or_default()
        );
        Some(Error::new(Code::TurnFailed, message, hint))
    }
}

/// The messages that a run handled or held. It has no message text, since anyone may run a queue,
/// and an agent sees only its own requests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct QueueReport {
    pub conversation_id: ConversationId,
    pub handled: Vec<QueuedMessage>,
    /// What stays in the queue, and why.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<QueuedMessage>,
    /// Another process is running the queue, and will go on to its end.
    pub busy: bool,
}

/// A message's state after a run of its queue.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct QueuedMessage {
    pub message_id: MessageId,
    pub state: MessageState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// A conversation with its thread and its latest messages.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ConversationDetail {
    #[serde(flatten)]
    pub recipient: RecipientView,
    pub thread_id: String,
    /// The end of its queue, oldest first.
    pub messages: Vec<MessageView>,
}

/// One message in a conversation's queue.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct MessageView {
    pub message_id: MessageId,
    /// `owner` or `collaborator`.
    pub role: &'static str,
    pub state: MessageState,
    pub queued_at: Time,
    /// The owner's words. A collaborator's are with its request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<String>,
    /// Why it waits or has failed, and what to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}
