//! The console over plain HTTP. `.ci/browser` runs the tests in `browser/`, which need Chromium.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod access;
mod authority;
mod client;
mod decisions;
mod output;
mod pages;
#[path = "../support/mod.rs"]
mod support;
mod todos;
mod visits;
