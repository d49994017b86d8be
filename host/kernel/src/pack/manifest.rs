//! `pack_manifest_v0`: all that a pack declares about itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::proposal::EffectKind;
use crate::provider::Operation;
use crate::registry::Autonomy;

pub const MANIFEST_SCHEMA: &str = "pack_manifest_v0";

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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Command {
    /// Lower case, with dashes.
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub arguments: Vec<Argument>,
    /// A flag that takes one value may be repeated, and the last counts. Otherwise that is a usage error.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub last_flag_wins: bool,
}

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Collection {
    /// In snake case. It is projected to `<name>.jsonl`.
    pub name: String,
    /// Every kind of row that the pack can read here, older versions included.
    pub schemas: Vec<RowSchema>,
    #[serde(default)]
    pub indexes: Vec<Index>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RowSchema {
    /// What a row of this kind has as its `schema_version`.
    pub id: String,
    pub schema: Value,
    pub key: Vec<KeyField>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KeyField {
    /// Its name in `domain_state_key`.
    pub name: String,
    /// A JSON pointer into the row. Where nothing is, the field is null.
    pub pointer: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Index {
    pub name: String,
    /// JSON pointers. Rows sort by these values (null, booleans, numbers, strings), then by age.
    pub fields: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Action {
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub effects: Vec<EffectKind>,
    /// Where its `put_row` may write.
    #[serde(default)]
    pub collections: Vec<String>,
    /// What its `call_provider` may ask for.
    #[serde(default)]
    pub operations: Vec<Operation>,
}

impl Manifest {
    pub fn command(&self, name: &str) -> Option<&Command> {
        self.commands.iter().find(|command| command.name == name)
    }

    pub fn collection(&self, name: &str) -> Option<&Collection> {
        self.collections
            .iter()
            .find(|collection| collection.name == name)
    }

    pub fn action(&self, name: &str) -> Option<&Action> {
        self.actions.iter().find(|action| action.name == name)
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
    /// The autonomy at which all that the action declares is possible.
    pub fn autonomy(&self) -> Autonomy {
        let effects = self.effects.iter().map(|effect| effect.autonomy());
        effects
            .chain(self.operations.iter().map(|operation| operation.autonomy()))
            .max()
            .unwrap_or_default()
    }

    /// What the action lets a pack do, in the host's words.
    pub fn powers(&self) -> Vec<String> {
        let operations: Vec<String> = self.operations.iter().map(Operation::to_string).collect();
        let describe = |effect: &EffectKind| match effect {
            EffectKind::Suggest => "make suggestions".into(),
            EffectKind::PutRow => format!("write rows to {}", self.collections.join(", ")),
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
