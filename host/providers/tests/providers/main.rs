//! Providers against real processes, folders and servers. `.ci/servers` runs the ignored tests.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod artifacts;
mod command;
mod directory;
mod entries;
mod exec;
mod jobs;
mod log;
mod process;
mod proxies;
mod requests;
mod servers;
mod smtp;
mod support;
mod web;
