//! Conversations, source grants and requests.

mod address;
mod conversation;
mod message;
mod outstanding;
pub mod prose;
mod request;
mod route;
#[cfg(test)]
mod tests;

pub use address::{Address, Member, Recipient};
pub use conversation::{Binding, Conversation};
pub use message::{Body, Message, MessageState};
pub use outstanding::Outstanding;
pub use request::{Conclusion, Decision, Operation, Request, Revision};
pub use route::{RouteFacts, SourceGrant};
