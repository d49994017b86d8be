//! Turns. Each phase is one commit, so that recovery runs only what is missing.

pub mod admission;
pub mod agent_turns;
pub mod driver;
mod execute;
pub mod history;
mod in_place;
mod input;
mod isolated;
pub mod locks;
pub mod prerequisites;
pub mod progress;
pub mod recovery;
pub mod retries;
pub mod run;
mod validate;

mod writeback;
