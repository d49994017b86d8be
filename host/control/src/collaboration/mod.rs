//! Requests from an agent to a conversation or to another agent.
//!
//! A request is accepted in one commit and queued in the next. Its route is checked when it is accepted, again before
//! the receiver gets it, and again before the answer is published.

mod conversations;
mod grants;
mod input;
mod queue;
mod receiving;
mod routes;
mod sending;
mod unattended;
mod views;

pub use conversations::{ConversationDetail, ConversationSpec, MessageView};
pub use input::ReceiverInput;
pub use queue::{Handled, QueueReport};
pub use receiving::{Inbox, Reading};
pub use sending::{Accepted, Correction, Destination, NewRequest};
pub use views::{
    Collaboration, ConversationView, GrantView, RecipientView, RequestState, RequestSummary,
    RequestView, RevisionView,
};
