//! The registry's YAML file: reading it with line numbers, editing it, and comparing two. No I/O.

mod diff;
mod file;
mod problems;
mod shape;
pub mod yaml;

pub use diff::diff;
pub use file::{RegistryFile, TEMPLATE, parse_unchecked};
pub use problems::{MAX_PROBLEMS, problems};
pub use shape::typed;
