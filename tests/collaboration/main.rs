//! Requests between agents and conversations, with a real process as the executor.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod authority;
mod limits;
mod recovery;
mod scene;
#[path = "../support/mod.rs"]
mod support;
mod waiting;
