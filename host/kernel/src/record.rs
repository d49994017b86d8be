//! What the store needs to know of a thing in order to keep it, with its history.

use serde::Serialize;
use serde::de::DeserializeOwned;

pub trait Record: Serialize + DeserializeOwned {
    /// Part of the stored format: never renamed.
    const KIND: &'static str;
    /// Whether a change to it shows on a goal's page.
    const SCOPE_IS_GOAL: bool = true;

    /// Unique among all records of this kind.
    fn id(&self) -> &str;

    /// What the record is listed under: its goal, for most kinds.
    fn scope(&self) -> &str;

    /// Whether it can still change what happens next. Live records are listed without reading the rest.
    fn is_live(&self) -> bool;
}
