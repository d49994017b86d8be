//! The registry, the use cases and the turn driver. Every face of loopx goes through [`Project`].

pub mod authoring;
pub mod backup;
mod checks;
pub mod collaboration;
mod crash;
pub mod doctor;
mod evidence;
pub mod gates;
pub mod goals;
mod host;
mod local;
mod monitors;
pub mod outside;
pub mod overview;
pub mod packs;
mod project;
pub mod registry_file;
pub mod schemas;
pub mod state;
pub mod todos;
pub mod turns;

pub use checks::CheckRequest;
pub use host::{BuiltIn, Host, Progress};
pub use loopx_providers::os;
pub use loopx_store::{Entry, JournalQuery};
pub use monitors::Watch;
pub use project::{Location, Project};
