//! Packs: loading them, calling them, and what the owner lets them do.

pub(crate) mod catalog;
pub mod command;
mod commit;
mod facts;
mod file_search;
pub(crate) mod files;
pub(crate) mod invocation;
pub mod permissions;
mod reads;
pub mod record;
pub mod views;

pub use catalog::Pack;
