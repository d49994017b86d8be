//! The host's side of the JSON that crosses the pack interface.

pub mod arguments;
pub mod context;
pub mod limits;
pub mod manifest;
pub mod manifest_check;
pub mod needs;
pub mod proposal;
pub mod reply;
pub mod rows;
pub mod settings;
pub mod version;
pub mod view;
pub mod view_limits;
