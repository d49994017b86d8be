//! A recipient's queue: owner messages and request revisions, in order of arrival.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Recipient, Request};
use crate::record::Record;
use crate::{MessageId, RequestId, Time};

/// An entry in a recipient's queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    pub message_id: MessageId,
    recipient: String,
    pub body: Body,
    pub state: MessageState,
    pub queued_at: Time,
    /// Why it failed.
    pub fault: Option<String>,
}

/// What a message carries: text from the owner, or a reference to a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "from", rename_all = "snake_case")]
pub enum Body {
    /// `text` and `reply` are redacted. The original text is kept locally, under `digest`.
    Owner {
        text: String,
        digest: String,
        reply: Option<String>,
    },
    Collaborator {
        request_id: RequestId,
        revision: u32,
        digest: String,
    },
}

/// How far the delivery of a message has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MessageState {
    Queued,
    /// The receiver has the input, or may have it.
    Running,
    Done,
    Failed,
    Superseded,
    Cancelled,
}

impl Message {
    /// A message in the `Queued` state.
    pub fn new(message_id: MessageId, to: &Recipient, body: Body, now: Time) -> Self {
        Self {
            message_id,
            recipient: to.to_string(),
            body,
            state: MessageState::Queued,
            queued_at: now,
            fault: None,
        }
    }

    /// The message that delivers a request's current revision.
    pub fn continuing(request: &Request, now: Time) -> Self {
        let current = &request.current;
        let body = Body::Collaborator {
            request_id: request.request_id.clone(),
            revision: current.number,
            digest: current.digest(),
        };
        Self::new(request.message_id(), &current.to.recipient, body, now)
    }

    /// The request that it delivers, or `None` for a message from the owner.
    pub fn request_id(&self) -> Option<&RequestId> {
        match &self.body {
            Body::Owner { .. } => None,
            Body::Collaborator { request_id, .. } => Some(request_id),
        }
    }

    /// The message with a new state and failure reason.
    #[must_use]
    pub fn moved(self, state: MessageState, fault: Option<String>) -> Self {
        Self {
            state,
            fault,
            ..self
        }
    }
}

impl Record for Message {
    type Id = MessageId;

    const KIND: &'static str = "message";
    const SCOPE_IS_GOAL: bool = false;

    fn id(&self) -> &MessageId {
        &self.message_id
    }

    fn scope(&self) -> &str {
        &self.recipient
    }

    fn is_live(&self) -> bool {
        matches!(self.state, MessageState::Queued | MessageState::Running)
    }
}
