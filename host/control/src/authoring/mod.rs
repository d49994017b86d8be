//! Writing, testing, adding and upgrading packs.

mod component;
mod install;
mod upgrade;

pub use install::{Addition, AdditionStatus};
pub use upgrade::Upgrade;
