//! Requests from an agent to a conversation or to another agent.
//!
//! A request is accepted in one commit and queued in the next. Its route is checked three times:
//! when it is accepted, before the receiver gets it, and before the answer is published.

pub mod conversations;
pub mod grants;
mod input;
pub mod mailbox;
pub mod queue;
pub mod receiving;
pub mod routes;
pub mod sending;
pub mod unattended;
pub mod views;
