//! Read models of a goal: for people, for agents and for whoever takes over.

mod board;
mod handoff;
mod inbox;
mod page;
mod should_run;
mod status;

pub use board::{BoardItem, Columns, ValidationMap};
pub use handoff::{Handoff, HintPreview};
pub use inbox::InboxNotice;
pub use page::status_text;
pub use should_run::ShouldRun;
pub use status::{OwnerAction, Status};
