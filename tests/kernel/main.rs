//! Goals, todos, gates, quota, turns and delivery, through the binary and real components.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stdout,
    reason = "a test fails by panicking, and prints what may explain that"
)]

#[path = "../support/mod.rs"]
mod support;

mod authority_model;
mod bars;
mod common;
mod crashes;
mod credentials;
mod documents;
mod executors;
mod gates;
mod grants;
mod holds;
mod isolation;
mod launches;
mod model;
mod overview;
mod own_turns;
mod providers;
mod results;
mod revoking;
mod scope;
mod tickets;
mod todos;
mod trace;
mod until_idle;
mod worker;
mod yard;
