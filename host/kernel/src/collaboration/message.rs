//! A recipient's one queue: the owner's messages and the requests' continuations, in order of arrival.

use serde::{Deserialize, Serialize};

use super::{Recipient, Request};
use crate::Time;
use crate::record::Record;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub message_id: String,
    recipient: String,
    pub body: Body,
    pub state: MessageState,
    pub queued_at: Time,
    /// Why it failed.
    pub fault: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "from", rename_all = "snake_case")]
pub enum Body {
    /// `text` and `reply` are scrubbed. The words as the owner gave them are kept locally, under `digest`.
    Owner {
        text: String,
        digest: String,
        reply: Option<String>,
    },
    Collaborator {
        request_id: String,
        revision: u32,
        digest: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    pub fn new(message_id: String, to: &Recipient, body: Body, now: Time) -> Self {
        Self {
            message_id,
            recipient: to.to_string(),
            body,
            state: MessageState::Queued,
            queued_at: now,
            fault: None,
        }
    }

    /// The continuation of a request's current revision.
    pub fn continuing(request: &Request, now: Time) -> Self {
        let current = &request.current;
        let body = Body::Collaborator {
            request_id: request.request_id.clone(),
            revision: current.number,
            digest: current.digest(),
        };
        Self::new(request.message_id(), &current.to.recipient, body, now)
    }

    pub fn request_id(&self) -> Option<&str> {
        match &self.body {
            Body::Owner { .. } => None,
            Body::Collaborator { request_id, .. } => Some(request_id),
        }
    }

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
    const KIND: &'static str = "message";
    const SCOPE_IS_GOAL: bool = false;

    fn id(&self) -> &str {
        &self.message_id
    }

    fn scope(&self) -> &str {
        &self.recipient
    }

    fn is_live(&self) -> bool {
        matches!(self.state, MessageState::Queued | MessageState::Running)
    }
}
