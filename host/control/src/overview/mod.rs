//! Descriptions of a goal: for people, for agents and for whoever takes over.

pub mod activity;
pub mod board;
pub mod goal;
pub mod handoff;
pub mod inbox;
pub mod page;
pub mod should_run;
pub mod status;
