//! Todos: the verbs that move them, and the watch on those that wait for outside work.

mod checklist;
pub mod decisions;
pub mod definitions;
pub mod import;
pub mod monitors;
pub mod records;
pub mod verbs;
