//! An index of the requests and messages that still need their sender's attention.

use serde::{Deserialize, Serialize};

use super::{Message, MessageState, Request};
use crate::record::Record;

/// An index entry, which lets a sender find open items without reading all that it sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outstanding {
    /// The id of the request or the message.
    pub id: String,
    scope: String,
    pub settled: bool,
}

impl Outstanding {
    /// The entry for a request. It is live until the request is cancelled or its answer is read.
    pub fn request(request: &Request) -> Self {
        let settled = request.cancelled_at.is_some() || request.current.read_at.is_some();
        Self {
            id: request.request_id.to_string(),
            scope: request.from.to_string(),
            settled,
        }
    }

    /// The entry for a message from the owner. It is live while the message is `Failed`.
    pub fn owners_message(message: &Message) -> Self {
        let settled = message.state != MessageState::Failed;
        Self {
            id: message.message_id.to_string(),
            scope: message.scope().into(),
            settled,
        }
    }
}

impl Record for Outstanding {
    type Id = str;

    const KIND: &'static str = "outstanding";
    const SCOPE_IS_GOAL: bool = false;

    fn id(&self) -> &str {
        &self.id
    }

    fn scope(&self) -> &str {
        &self.scope
    }

    fn is_live(&self) -> bool {
        !self.settled
    }
}
