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
mod distribution;
mod new;
mod numbers;
mod oci_registry;
mod pins;
mod replay;
mod scenarios;
mod schemas;
mod scripted;
mod signatures;
mod upgrade;
mod wire;
