//! `pack_scenario_v0`: a project's state, calls on it, and what must come of them.

use std::collections::BTreeMap;

use loopx_kernel::names::name_of;
use loopx_kernel::pack::context::Observation;
use loopx_kernel::registry::Registry;
use loopx_kernel::turn::Candidate;
use loopx_kernel::{Object, Time, TodoId, safety};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One scenario of `loopx pack test`. It runs in a scratch project of its own.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// The time of every call: 2030-01-01T00:00:00Z unless given.
    pub now: Option<Time>,
    /// A whole registry, whose first goal is used. Without one, the goal `test` may read every
    /// file and has the pack enabled at `advisory`, with every action that this is enough for.
    #[schemars(with = "Option<Registry>")]
    pub registry: Option<Value>,
    /// Keys to set in the pack's entry of the default registry: its settings, `allowed_actions`,
    /// `limits` and so on.
    #[serde(default)]
    pub entry: Object,
    /// Rows that are stored before the first call, by collection.
    #[serde(default)]
    pub rows: BTreeMap<String, Vec<Object>>,
    /// The text of project files, by relative path.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    /// Todos that are assigned to the pack. Their ids are `todo-1`, `todo-2` and so on.
    #[serde(default)]
    pub todos: Vec<ScenarioTodo>,
    /// Each sees what the ones before it stored.
    #[schemars(length(min = 1))]
    pub calls: Vec<Call>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScenarioTodo {
    pub text: String,
    #[serde(default)]
    pub input: Object,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// `command` unless given.
    #[serde(default)]
    pub export: Export,
    /// For `command`: its name.
    pub command: Option<String>,
    /// For `command`: by their names in snake case. A file is named by its path under `files`.
    #[serde(default)]
    pub arguments: Object,
    /// For `step` and `validate`: `todo-1` unless given.
    pub todo_id: Option<TodoId>,
    /// For `validate`: what the executor submitted.
    pub candidate: Option<Candidate>,
    /// For `validate`: the executor's name in the receipt. Nothing is run.
    pub executor: Option<String>,
    /// What providers answered in earlier rounds. No provider is ever called.
    #[serde(default)]
    pub observations: Vec<Observation>,
    /// Gates that the owner approves before the call, such as `gate-1`.
    #[serde(default)]
    pub approve: Vec<String>,
    /// Todos that the owner accepts before the call.
    #[serde(default)]
    pub accept: Vec<String>,
    /// `loopx pack test --update` writes it.
    #[expect(
        dead_code,
        reason = "it is compared as written; the type is for the schema"
    )]
    expect: Option<Expectation>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Export {
    #[default]
    Command,
    Step,
    Validate,
    View,
    Detect,
}

/// Of an object, only the fields that are named are compared. A list must have the same length.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(
    dead_code,
    reason = "it is compared as written; the type is for the schema"
)]
struct Expectation {
    /// `admitted` unless given, or an `error_code` such as `action_not_allowed` or `pack_refused`.
    verdict: Option<String>,
    /// Words that the error's message must contain.
    error: Option<String>,
    /// A command's `output`, or the whole reply of another export.
    output: Option<Value>,
    /// A command's card.
    card: Option<Value>,
    /// Each is an `action` and one effect, such as `put_row`.
    proposals: Option<Vec<Object>>,
}

impl Call {
    /// A key that was given, and that this export would ignore.
    pub(super) fn ignored_key(&self) -> Option<&'static str> {
        let keys: [(_, _, &[Export]); 5] = [
            ("command", self.command.is_some(), &[Export::Command]),
            ("arguments", !self.arguments.is_empty(), &[Export::Command]),
            (
                "todo_id",
                self.todo_id.is_some(),
                &[Export::Step, Export::Validate],
            ),
            ("candidate", self.candidate.is_some(), &[Export::Validate]),
            ("executor", self.executor.is_some(), &[Export::Validate]),
        ];
        keys.into_iter()
            .find(|(_, given, exports)| *given && !exports.contains(&self.export))
            .map(|(key, ..)| key)
    }

    pub(super) fn name(&self) -> String {
        safety::clip(
            &self
                .command
                .clone()
                .unwrap_or_else(|| name_of(&self.export)),
            80,
        )
    }
}
