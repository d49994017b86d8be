//! Host-side access to the outside: commands, jobs, polls and channels.

pub mod command;
pub mod os;
