//! The world outside: what the owner has installed, the calls made to it, and the jobs left running.

mod dispatch;
pub mod installs;
pub mod jobs;
