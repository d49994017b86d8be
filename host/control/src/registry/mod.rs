//! The project's registry file: reading it, and the owner's edits.

pub mod editor;
pub mod source;
