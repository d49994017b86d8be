//! Todos: the verbs that move them, and the watch on those that wait for outside work.

pub mod monitors;
pub mod records;
pub mod verbs;
