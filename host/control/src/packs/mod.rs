//! Packs: loading them, calling them, and what the owner lets them do.

mod budgets;
pub mod catalog;
pub mod command;
mod commit;
pub mod component;
mod facts;
mod file_search;
pub mod files;
pub(crate) mod inspect;
pub(crate) mod install;
pub mod invocation;
pub mod migration;
pub(crate) mod outdated;
mod reads;
pub mod record;
pub(crate) mod rehearsal;
pub(crate) mod rollback;
mod row_rollback;
pub(crate) mod settings;
pub(crate) mod sync;
mod trace;
pub(crate) mod upgrade;
pub(crate) mod versions;
mod view_probe;
pub(crate) mod views;

pub use catalog::Pack;
