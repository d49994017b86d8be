//! Providers: what the owner has installed, the calls made to them, and the jobs left running.

pub mod dispatch;
pub mod jobs;
pub mod providers;
pub(crate) mod simulated;
