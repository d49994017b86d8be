//! Turns. Each phase is one commit, so that recovery runs only what is missing.

pub mod admission;
pub mod agent_turns;
pub mod driver;
mod execute;
pub mod history;
mod in_place;
mod isolated;
pub mod locks;
pub mod prerequisites;
mod progress;
pub mod recovery;
pub mod until_idle;
mod validate;

mod writeback;
