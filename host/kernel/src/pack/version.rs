//! The components that have had a pack's rows in this store, one after another.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::manifest::Manifest;
use crate::record::Record;
use crate::registry::Pin;
use crate::{GoalId, Time, digest};

/// One period in which a component was in use. It never changes once it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PackVersion {
    id: String,
    pub pack: String,
    /// Counted from 1, for each pack.
    pub number: usize,
    pub version: String,
    pub pin: Pin,
    pub change: VersionChange,
    pub since: Time,
    /// Each kind of row that it declares: a collection, and a schema's id.
    pub schemas: Vec<(String, String)>,
    /// A digest of those declarations.
    shape: String,
    /// What left the registry when it came, for a rollback to put back.
    pub dropped: Vec<Dropped>,
}

/// How a component came into use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum VersionChange {
    /// By `pack add`.
    Added,
    /// By `registry accept` or `pack sync`.
    Accepted,
    RolledBack,
    /// The registry had its pin, and its rows needed no change.
    Found,
}

/// A part of a registry entry that a newer component did not declare.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dropped {
    /// None for the project-wide entry.
    pub goal_id: Option<GoalId>,
    pub name: String,
    /// A setting's value. None for an action.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
}

impl fmt::Display for Dropped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.value.is_some() {
            "setting"
        } else {
            "action"
        };
        match &self.goal_id {
            Some(goal_id) => write!(f, "the {kind} {}, for goal {goal_id}", self.name),
            None => write!(f, "the {kind} {}, for the project", self.name),
        }
    }
}

impl PackVersion {
    /// The version that follows `earlier` others.
    pub fn new(
        earlier: usize,
        manifest: &Manifest,
        pin: Pin,
        change: VersionChange,
        since: Time,
    ) -> Self {
        let schemas = manifest.collections.iter().flat_map(|collection| {
            let ids = collection.schemas.iter().map(|schema| schema.id.clone());
            ids.map(|id| (collection.name.clone(), id))
        });
        Self {
            id: format!("{}@{}", manifest.name, earlier + 1),
            pack: manifest.name.clone(),
            number: earlier + 1,
            version: manifest.version.clone(),
            pin,
            change,
            since,
            schemas: schemas.collect(),
            shape: shape_of(manifest),
            dropped: Vec::new(),
        }
    }

    /// Whether the manifest declares its rows exactly as this version did.
    pub fn has_shape_of(&self, manifest: &Manifest) -> bool {
        self.shape == shape_of(manifest)
    }

    /// Whether it declared this kind of row.
    pub fn declares(&self, collection: &str, id: &str) -> bool {
        self.schemas
            .iter()
            .any(|(name, own)| name == collection && own == id)
    }
}

/// It is stored, so it covers only fields that every later manifest will have.
fn shape_of(manifest: &Manifest) -> String {
    let kinds = manifest.collections.iter().flat_map(|collection| {
        let schemas = collection.schemas.iter();
        schemas.map(|it| (&collection.name, &it.id, &it.schema, &it.key))
    });
    digest::of_json(&kinds.collect::<Vec<_>>())
}

impl Record for PackVersion {
    type Id = str;

    const KIND: &'static str = "pack_version";
    const SCOPE_IS_GOAL: bool = false;

    fn id(&self) -> &str {
        &self.id
    }

    fn scope(&self) -> &str {
        &self.pack
    }

    fn is_live(&self) -> bool {
        false
    }
}
