//! The SQLite store and its file projections. All SQL is here.

mod apply;
mod backup;
mod board;
mod connection;
pub mod files;
mod goal_page;
mod history;
mod holder;
mod journal;
pub mod ledger_file;
mod projection;
mod records;
pub mod restore;
mod row_queries;
mod row_versions;
mod rows;
mod transaction;

pub use apply::{Applied, RowWrite};
pub use board::FRONT_LENGTH;
pub use connection::{FORMAT_VERSION, Store};
pub use history::History;
pub use journal::JournalQuery;
pub use row_versions::{Rewrite, RowVersion};
pub use rows::{Ledger, LedgerName, StoredRow};
pub use transaction::{Snapshot, Tx};
