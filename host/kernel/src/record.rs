//! The trait for values that the store keeps.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A value that the store keeps as JSON, with its history.
pub trait Record: Serialize + DeserializeOwned {
    /// The type of its id.
    type Id: AsRef<str> + ?Sized;

    /// Part of the stored format: never renamed.
    const KIND: &'static str;
    /// What an error calls it.
    const NOUN: &'static str = Self::KIND;
    /// Whether a change to it shows on a goal's page.
    const SCOPE_IS_GOAL: bool = true;

    /// Unique among all records of this kind.
    fn id(&self) -> &Self::Id;

    /// What the record is listed under: its goal, for most kinds.
    fn scope(&self) -> &str;

    /// Whether it is still active. Live records can be listed without reading the others.
    fn is_live(&self) -> bool;
}
