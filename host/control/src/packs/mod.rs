//! Packs: loading them, calling them, and what the owner lets them do.

mod budgets;
pub mod catalog;
pub mod command;
mod commit;
pub mod component;
mod facts;
mod file_search;
pub mod files;
pub(crate) mod install;
pub mod invocation;
pub(crate) mod outdated;
mod reads;
pub mod record;
pub(crate) mod settings;
pub(crate) mod sync;
pub(crate) mod upgrade;
pub(crate) mod views;

pub use catalog::Pack;
