//! What its sender still has to hear of, so that it is found without reading all that was ever sent.

use serde::{Deserialize, Serialize};

use super::{Message, MessageState, Request};
use crate::record::Record;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outstanding {
    /// The request's or the message's.
    pub id: String,
    scope: String,
    pub settled: bool,
}

impl Outstanding {
    /// Listed under its sender until it is cancelled, or its conclusion is read.
    pub fn request(request: &Request) -> Self {
        let settled = request.cancelled_at.is_some() || request.current.read_at.is_some();
        Self {
            id: request.request_id.clone(),
            scope: request.from.to_string(),
            settled,
        }
    }

    /// Listed under its conversation while it has failed.
    pub fn owners_message(message: &Message) -> Self {
        let settled = message.state != MessageState::Failed;
        Self {
            id: message.message_id.clone(),
            scope: message.scope().into(),
            settled,
        }
    }
}

impl Record for Outstanding {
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
