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
mod audit;
mod debugging;
mod distribution;
mod migrations;
mod needs;
mod new;
mod numbers;
mod oci_registry;
mod pins;
mod replay;
mod rollback;
mod scenario_providers;
mod scenarios;
mod schemas;
mod scripted;
mod signatures;
mod upgrade;
mod wire;
