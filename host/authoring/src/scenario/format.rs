//! `pack_scenario_v0`: a project's state, calls on it, and what must come of them.

use std::collections::BTreeMap;

use loopx_kernel::names::name_of;
use loopx_kernel::pack::context::Observation;
use loopx_kernel::provider::{JobCause, JobState};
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
    /// Rows that are stored before the first call, by collection. Those of an older schema go
    /// through the pack's migration.
    #[serde(default)]
    pub rows: BTreeMap<String, Vec<Object>>,
    /// Project files, by relative path.
    #[serde(default)]
    pub files: BTreeMap<String, Content>,
    /// Todos that are assigned to the pack. Their ids are `todo-1`, `todo-2` and so on.
    #[serde(default)]
    pub todos: Vec<ScenarioTodo>,
    /// Each sees what the ones before it stored.
    #[schemars(length(min = 1))]
    pub calls: Vec<Call>,
}

/// A file's text, or where to copy it from.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum Content {
    Text(String),
    Copy {
        /// A file or a folder in the pack's folder, by its path from the scenario's file.
        from: String,
    },
}

/// What a provider answers. Give one key; a write that succeeds needs none.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderReply {
    /// For a fetch, or a poll of a URL: the reply's text, or `{from: FILE}`.
    pub body: Option<Content>,
    /// The same, as a value that is written as JSON.
    pub json: Option<Value>,
    /// Why the call fails.
    pub error: Option<String>,
}

/// The state that a launched job has reached.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JobProgress {
    pub state: JobState,
    pub cause: Option<JobCause>,
    /// 0 for a job that has succeeded, unless given.
    pub exit_code: Option<i32>,
    /// Which of the provider's `artifacts` exist.
    #[serde(default)]
    pub artifacts: Vec<String>,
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
    /// What providers answer, by a call's key or else its provider's name. With this key, even
    /// empty, or with `jobs`, the pack is called again until it asks no provider.
    pub replies: Option<BTreeMap<String, ProviderReply>>,
    /// How far jobs have come before the call, by the key of their launch. Until then they run.
    #[serde(default)]
    pub jobs: BTreeMap<String, JobProgress>,
    /// Project files that are written before the call.
    #[serde(default)]
    pub files: BTreeMap<String, Content>,
    /// Gates that the owner rejects before the call.
    #[serde(default)]
    pub reject: Vec<String>,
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
    /// Those of every round. Each is an `action` and one effect, such as `put_row`.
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
