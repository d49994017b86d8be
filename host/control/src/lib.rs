//! The services that carry out loopx's requests. Every front end goes through [`Project::run`].

#[macro_use]
mod handler;

mod authority;
mod backup;
mod change_sets;
mod collaboration;
mod commands;
mod context;
pub mod crash;
mod dashboard;
mod doctor;
mod evidence;
mod executors;
mod gates;
mod goals;
mod host;
mod housekeeping;
mod journal;
mod local;
mod location;
mod notifications;
mod outside;
mod overview;
pub mod packs;
mod project;
mod registry;
mod services;
mod state;
mod storage;
mod stores;
mod texts;
mod todos;
mod turns;
mod worker;
mod workspaces;

pub use authority::executors::agent_above;
pub use context::{Envelope, Progress, RequestContext};
pub use host::{BuiltIn, Host};
pub use location::Location;
pub use loopx_sandbox::{COMPILER_FLAG, run_compiler};
pub use outside::simulated::SimulatedRead;
pub use overview::page::status_text;
pub use project::Project;
pub use services::{Served, Services};
pub use stores::KeptStore;
pub use turns::admission::new_turn_id;
