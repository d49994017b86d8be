//! Writing, testing, adding and upgrading packs.

mod build;
mod component;
mod difference;
mod install;
pub mod replay;
mod scaffold;
pub mod scenario;
mod upgrade;

pub use build::{Built, Rebuild, build};
pub use difference::Difference;
pub use install::{Addition, AdditionStatus};
pub use scaffold::{Language, Sources, scaffold};
pub use upgrade::Upgrade;
