//! The sandbox, on the real components in `tests/packs`.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod cache;
mod calls;
mod contained;
mod harness;
mod loading;
#[path = "../../../../tests/support/packs.rs"]
mod packs;
mod refused;
