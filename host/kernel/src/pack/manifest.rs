//! `pack_manifest_v0`: all that a pack declares about itself.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::needs::Needs;
use super::proposal::EffectKind;
use crate::provider::Operation;
use crate::registry::Autonomy;

/// The `schema_version` of a [`Manifest`].
pub const MANIFEST_SCHEMA: &str = "pack_manifest_v0";

/// What a pack declares: its settings, commands, collections and actions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Manifest {
    /// Always `pack_manifest_v0`.
    pub schema_version: String,
    /// In snake case. The command line spells it with dashes.
    pub name: String,
    pub version: String,
    #[serde(default)]
    pub description: String,
    /// The JSON Schema of the pack's own keys in its registry entry. Absent means none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<Value>,
    #[serde(default)]
    pub commands: Vec<Command>,
    #[serde(default)]
    pub collections: Vec<Collection>,
    #[serde(default)]
    pub actions: Vec<Action>,
    #[serde(default, skip_serializing_if = "Needs::is_empty")]
    pub needs: Needs,
}

/// A command that a pack adds to the command line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Command {
    /// Lower case, with dashes.
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub arguments: Vec<Argument>,
    /// If true, the last value of a repeated flag wins. Otherwise repeating it is a usage error.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub last_flag_wins: bool,
}

/// An argument of a pack's command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Argument {
    /// In snake case: `task_id` is the flag `--task-id`.
    pub name: String,
    #[serde(rename = "type")]
    pub kind: ArgumentKind,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub required: bool,
    /// Repeatable; the pack gets a list. Numbers may also be separated by commas.
    #[serde(default)]
    pub many: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    /// With `many`: the pack has a default of its own, so it gets no list if the caller gives none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub own_default: bool,
    /// The values of a `choice` or a `switch`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
    /// The most characters in a `token`, `text` or `ref`; 160 unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_length: Option<usize>,
}

/// The type of an argument, which decides how the host checks and converts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ArgumentKind {
    /// One public-safe word.
    Token,
    /// Public-safe words, with white space folded.
    Text,
    /// Like `text`, but what is not public-safe arrives as `redacted:` and a digest.
    Ref,
    /// A path. The pack gets `{handle, name, size}`.
    File,
    Integer,
    /// A finite number.
    Number,
    /// True when present.
    Flag,
    /// One of `choices`.
    Choice,
    /// One of `choices`, each a flag of its own: `lower_is_better` is `--lower-is-better`.
    Switch,
}

/// A named set of rows that a pack stores for each goal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Collection {
    /// In snake case. It is projected to `<name>.jsonl`.
    pub name: String,
    /// Every kind of row that the pack can read here.
    pub schemas: Vec<RowSchema>,
    /// The ids of older schemas, whose rows the export `migrate` rewrites in an upgrade.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub migrates: Vec<String>,
    #[serde(default)]
    pub indexes: Vec<Index>,
}

/// One kind of row: its JSON Schema, and the fields that make up its key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RowSchema {
    /// What a row of this kind has as its `schema_version`.
    pub id: String,
    pub schema: Value,
    pub key: Vec<KeyField>,
}

/// One part of a row's key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KeyField {
    /// Its name in `domain_state_key`.
    pub name: String,
    /// A JSON pointer into the row. If the row has no value there, the field is null.
    pub pointer: String,
}

/// An order in which a collection's rows can be queried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Index {
    pub name: String,
    /// JSON pointers. Rows sort by these values (null, booleans, numbers, strings), then by age.
    pub fields: Vec<String>,
}

/// A named group of effects that the owner can allow in `allowed_actions`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Action {
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub effects: Vec<EffectKind>,
    /// Where its `put_row` and `delete_row` may act.
    #[serde(default)]
    pub collections: Vec<String>,
    /// What its `call_provider` may ask for.
    #[serde(default)]
    pub operations: Vec<Operation>,
}

impl Manifest {
    /// The command with this name.
    pub fn command(&self, name: &str) -> Option<&Command> {
        self.commands.iter().find(|command| command.name == name)
    }

    /// The collection with this name.
    pub fn collection(&self, name: &str) -> Option<&Collection> {
        self.collections
            .iter()
            .find(|collection| collection.name == name)
    }

    /// The action with this name.
    pub fn action(&self, name: &str) -> Option<&Action> {
        self.actions.iter().find(|action| action.name == name)
    }
}

impl Collection {
    /// The kind of row with this id.
    pub fn schema(&self, id: &str) -> Option<&RowSchema> {
        self.schemas.iter().find(|schema| schema.id == id)
    }
}

impl RowSchema {
    /// The names of its key fields.
    pub fn key_names(&self) -> BTreeSet<&str> {
        self.key.iter().map(|field| field.name.as_str()).collect()
    }
}

impl Argument {
    /// The flags that set this argument, without their dashes.
    pub fn flags(&self) -> Vec<String> {
        let names = if self.kind == ArgumentKind::Switch {
            self.choices.as_slice()
        } else {
            std::slice::from_ref(&self.name)
        };
        names.iter().map(|name| name.replace('_', "-")).collect()
    }
}

impl Action {
    /// The lowest autonomy that allows all of the action's effects and operations.
    pub fn autonomy(&self) -> Autonomy {
        let effects = self.effects.iter().map(|effect| effect.autonomy());
        effects
            .chain(self.operations.iter().map(|operation| operation.autonomy()))
            .max()
            .unwrap_or_default()
    }

    /// A description of each of the action's effects, written by the host and not by the pack.
    pub fn powers(&self) -> Vec<String> {
        let operations: Vec<String> = self.operations.iter().map(Operation::to_string).collect();
        let describe = |effect: &EffectKind| match effect {
            EffectKind::Suggest => "make suggestions".into(),
            EffectKind::PutRow => format!("write rows to {}", self.collections.join(", ")),
            EffectKind::DeleteRow => format!("delete rows from {}", self.collections.join(", ")),
            EffectKind::RecordResult => "record results".into(),
            EffectKind::OpenGate => "ask the owner".into(),
            EffectKind::DraftTodo => "draft todos".into(),
            EffectKind::MoveTodo => "move its own todos".into(),
            EffectKind::CallProvider => format!("ask a provider to {}", operations.join(", ")),
            EffectKind::Unknown => "use an effect that this loopx does not know, and denies".into(),
        };
        self.effects.iter().map(describe).collect()
    }
}

impl Manifest {
    /// What its actions can do and those of `old` cannot, as each action's name and one power.
    pub fn powers_beyond(&self, old: Option<&Self>) -> Vec<(String, String)> {
        let before = old.map(Self::single_powers).unwrap_or_default();
        self.single_powers()
            .into_iter()
            .filter(|power| !before.contains(power))
            .collect()
    }

    /// Each effect, collection and operation of each action, on its own.
    fn single_powers(&self) -> Vec<(String, String)> {
        let mut powers = Vec::new();
        for action in &self.actions {
            for effect in &action.effects {
                let alone = Action {
                    effects: vec![*effect],
                    ..action.clone()
                };
                let parts: Vec<Action> = match effect {
                    EffectKind::PutRow | EffectKind::DeleteRow => action
                        .collections
                        .iter()
                        .map(|one| Action {
                            collections: vec![one.clone()],
                            ..alone.clone()
                        })
                        .collect(),
                    EffectKind::CallProvider => action
                        .operations
                        .iter()
                        .map(|one| Action {
                            operations: vec![*one],
                            ..alone.clone()
                        })
                        .collect(),
                    _ => vec![alone],
                };
                let named = |power| (action.name.clone(), power);
                powers.extend(parts.iter().flat_map(Action::powers).map(named));
            }
        }
        powers
    }
}

impl AsRef<Self> for Manifest {
    fn as_ref(&self) -> &Self {
        self
    }
}
