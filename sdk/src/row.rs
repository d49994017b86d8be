//! How a Rust type is declared as a kind of row.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::json::{into_object, prepend_field};
use crate::{Result, Value};

pub(crate) const VERSION_FIELD: &str = "schema_version";
/// Every collection has this index: one type's rows, in the order of their first write.
pub(crate) const BY_AGE: Index = Index::new("by_schema", &[]);

/// A kind of row: the state that a pack keeps in a goal.
///
/// List it in [`Pack::ROWS`](crate::Pack::ROWS), write it with [`Action::put`](crate::Action::put)
/// and read it with [`Context::rows`](crate::Context::rows). The SDK adds and removes the row's
/// `schema_version`. Several types may share a collection; a new version of a row is a new type,
/// to which the old one [migrates](crate::Migrate).
///
/// The host checks each row against the derived schema. It does not know `pattern`, so use strings
/// as map keys. No field at the top of a row may start with `loopx`. JSON has no NaN or infinity:
/// keep such a value in an `Option<f64>`, where it reads back as `None`.
///
/// ```
/// use loopx_sdk::prelude::*;
///
/// #[derive(Serialize, Deserialize, JsonSchema)]
/// struct Run {
///     arm: String,
///     seed: u32,
///     score: f64,
/// }
///
/// impl Row for Run {
///     const COLLECTION: &str = "runs";
///     const SCHEMA: &str = "run_v0";
///     const KEY: &[Key] = &[Key::field("arm"), Key::field("seed")];
///     const INDEXES: &[Index] = &[Index::new("by_score", &["/arm", "/score"])];
/// }
///
/// let run = Run { arm: "wide".into(), seed: 1, score: 0.9 };
/// assert_eq!(run.to_json()?["schema_version"], "run_v0");
/// # Ok::<(), Failure>(())
/// ```
pub trait Row: Serialize + DeserializeOwned + JsonSchema {
    /// In snake case. The host projects it to `<collection>.jsonl`.
    const COLLECTION: &'static str;
    /// The row's `schema_version`.
    const SCHEMA: &'static str;
    /// What identifies a row within its collection. Writing a key again replaces the row, whatever
    /// its type.
    const KEY: &'static [Key];
    /// The orders in which rows can be counted and read.
    const INDEXES: &'static [Index] = &[];

    /// The row as it is stored, `schema_version` first.
    fn to_json(&self) -> Result<Value> {
        Ok(prepend_field(
            into_object(serde_json::to_value(self), "a row")?,
            VERSION_FIELD,
            Self::SCHEMA,
        )
        .into())
    }
}

/// One field of a [`Row`]'s key.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub(crate) name: &'static str,
    pointer: Option<&'static str>,
}

impl Key {
    /// A field at the top of the row.
    pub const fn field(name: &'static str) -> Self {
        Self {
            name,
            pointer: None,
        }
    }

    /// A value deeper in the row, such as `Key::at("run_id", "/run/id")`. Where nothing is, the
    /// field is null.
    pub const fn at(name: &'static str, pointer: &'static str) -> Self {
        Self {
            name,
            pointer: Some(pointer),
        }
    }

    pub(crate) fn pointer(&self) -> String {
        self.pointer
            .map_or_else(|| format!("/{}", self.name), Into::into)
    }
}

/// An order of [`Row`]s. They sort by its values (null, booleans, numbers, strings), then by age.
#[derive(Clone, Copy, Debug)]
pub struct Index {
    pub(crate) name: &'static str,
    pub(crate) fields: &'static [&'static str],
}

impl Index {
    /// An index over JSON pointers into the row. Within a collection, a name always has the same
    /// fields.
    pub const fn new(name: &'static str, fields: &'static [&'static str]) -> Self {
        Self { name, fields }
    }
}

/// An entry of [`Pack::ROWS`](crate::Pack::ROWS).
#[derive(Clone, Copy, Debug)]
pub struct RowType {
    pub(crate) collection: &'static str,
    pub(crate) id: &'static str,
    pub(crate) key: &'static [Key],
    pub(crate) indexes: &'static [Index],
    pub(crate) schema: fn(SchemaGenerator) -> Schema,
}

impl RowType {
    /// Declares `R`.
    pub const fn of<R: Row>() -> Self {
        let schema = SchemaGenerator::into_root_schema_for::<R>;
        Self {
            collection: R::COLLECTION,
            id: R::SCHEMA,
            key: R::KEY,
            indexes: R::INDEXES,
            schema,
        }
    }
}
