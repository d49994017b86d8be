//! One set of scenarios, run on the SDK's harness and on the real host. After every step the two
//! must agree on its outcome, on the pack's records and on the slots spent.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

#[path = "../../../tests/support/mod.rs"]
mod support;

mod both;
mod random;
mod scenarios;
