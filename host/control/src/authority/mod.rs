//! Only the owner widens authority.
//!
//! The user's state folder remembers what they have accepted. When the registry changes, its
//! narrowings apply at once. So do its widenings, unless an executor or git may have made them.

pub mod executors;
mod git;
pub mod holds;
pub mod trust;
pub mod verbs;
