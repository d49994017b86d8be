//! Types, lifecycles, policy, quota and public safety, with no I/O and no clock.

pub mod actor;
pub mod collaboration;
pub mod digest;
pub mod error;
pub mod gate;
pub mod goal;
pub mod hints;
mod ids;
pub mod intent;
pub mod journal;
pub mod markdown;
pub mod names;
pub mod nesting;
pub mod notification;
pub mod pack;
pub mod policy;
pub mod private_text;
pub mod provider;
pub mod quota;
pub mod record;
pub mod registry;
pub mod result_event;
pub mod safety;
pub mod schema;
pub mod scope;
pub mod time;
pub mod todo;
pub mod turn;
pub mod worker;

pub use error::{Code, Error, Result};
pub use ids::*;
pub use time::Time;

/// A JSON object that keeps its keys in insertion order.
pub type Object = serde_json::Map<String, serde_json::Value>;
