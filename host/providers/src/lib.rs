//! Host-side access to the outside: commands, jobs, polls and channels.

mod channels;
pub mod command;
mod credentials;
mod exec;
mod fault;
mod http;
mod jobs;
pub mod network;
mod provider;
mod record;
mod settings;
mod template;
#[cfg(test)]
mod test_tls;
mod tls;
mod web;

pub use credentials::{Credentials, credential_path};
pub use jobs::{LogPage, read_job_log};
pub use loopx_os as os;
pub use provider::{Environment, Lookup, Outcome, Provider, Reading};
pub use web::download;
