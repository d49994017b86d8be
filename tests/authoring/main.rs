//! Writing, testing, adding and replaying packs, through the binary and real components.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

#[path = "../support/mod.rs"]
mod support;

mod add;
mod new;
mod numbers;
mod pins;
mod replay;
mod scenarios;
mod schemas;
mod scripted;
mod upgrade;
mod wire;
