//! What a pack's author runs.

use std::path::{Path, PathBuf};

use clap::Args;
use loopx_kernel::names::from_name;
use loopx_kernel::{Code, Error, GoalId, Time, TodoId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

verbs! {
    "pack new": NewPack -> CreatedPack, Shell;
    "pack build": BuildPack -> Built, Shell;
    "pack test": TestPack -> TestReport, Shell, fails by TestReport::failure;
    "pack replay": ReplayCalls -> Replay, Shell;
}

/// Write a folder with a working pack and a passing scenario.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct NewPack {
    /// The pack's name, and the folder to make.
    pub name: PathBuf,
    /// rust, typescript or python.
    #[arg(long, value_name = "LANGUAGE", default_value = "rust")]
    #[arg(value_parser = from_name::<Language>)]
    pub lang: Language,
}

/// Build a pack with its ordinary toolchain, and print the component's path and digest.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct BuildPack {
    /// The pack's folder.
    #[arg(default_value = ".")]
    pub dir: PathBuf,
}

/// Build a pack, and run its scenarios under the real limits and policy.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct TestPack {
    /// The pack's folder, with its `scenarios/*.yaml`; or one of those files, to run it alone.
    #[arg(default_value = ".")]
    pub dir: PathBuf,
    /// Run only the scenario of this name (repeatable).
    #[arg(long, value_name = "NAME")]
    #[serde(default)]
    pub scenario: Vec<String>,
    /// Write each `expect` that is missing or out of date.
    #[arg(long)]
    #[serde(default)]
    pub update: bool,
    /// Test this component, and build nothing.
    #[arg(long, value_name = "FILE")]
    pub component: Option<PathBuf>,
    /// Test this built-in or added pack, and build nothing.
    #[arg(long, value_name = "NAME", conflicts_with = "component")]
    pub pack: Option<String>,
}

/// Run journaled calls again on the state as it was then, and list what would change.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ReplayCalls {
    /// Only this pack's calls.
    pub name: Option<String>,
    /// Only this goal's calls.
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// Run them on this component, in place of the one that made them.
    #[arg(long, value_name = "FILE")]
    pub with: Option<PathBuf>,
    /// Run them under this registry, in place of the one of their time.
    #[arg(long, value_name = "FILE")]
    pub with_registry: Option<PathBuf>,
    /// Only the newest N calls.
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
}

/// A language in which `pack new` can write a pack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    Rust,
    #[serde(rename = "typescript")]
    TypeScript,
    Python,
}

/// A new pack's folder.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CreatedPack {
    pub pack: String,
    pub folder: String,
    /// The command line that reaches its commands once it is added.
    pub run_as: String,
}

/// A component that was built.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Built {
    #[serde(serialize_with = "serialize_lossy")]
    pub component: PathBuf,
    pub sha256: String,
}

fn serialize_lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    path.to_string_lossy().serialize(serializer)
}

/// How a pack's scenarios went.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TestReport {
    pub pack: String,
    pub scenarios: Vec<ScenarioReport>,
}

impl TestReport {
    fn failure(&self) -> Option<Error> {
        let failed = self
            .scenarios
            .iter()
            .filter(|report| !report.passed)
            .count();
        let message = format!("{failed} of {} scenarios failed", self.scenarios.len());
        let hint =
            "Mend the pack or the scenario. If the new answers are right, run again with --update.";
        (failed > 0).then(|| Error::new(Code::CheckFailed, message, hint))
    }
}

/// How one scenario file went.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct ScenarioReport {
    pub file: String,
    pub passed: bool,
    /// Why the scenario could not be set up or finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub calls: Vec<CallReport>,
}

/// How one call in a scenario went.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct CallReport {
    pub call: String,
    pub line: usize,
    pub passed: bool,
    pub fuel: u64,
    pub memory_bytes: u64,
    /// The keys of its provider calls that were not made, since it has no `replies`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unanswered: Vec<String>,
    /// The todos that had a draft's key already. Nothing was drafted in their place.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub already_drafted: Vec<TodoId>,
    /// Its `expect` was written anew.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub updated: bool,
    /// `before` is what was expected.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
    /// For a call that did not pass: its error, such as a panic's message and line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// For a call that did not pass: what the pack logged.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub log: String,
}

/// One place where two JSON values differ. A side with no value is left out.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Difference {
    /// A JSON pointer.
    pub pointer: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

/// The most calls of each kind that a replay lists. Further ones are only counted.
pub const MAX_REPLAY_FINDINGS: usize = 100;

/// The totals of a replay, and the calls that changed or were skipped.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Replay {
    pub total: usize,
    pub identical: usize,
    pub changed: usize,
    pub not_replayable: usize,
    /// The newest of the calls that changed, oldest first.
    pub changes: Vec<Finding<ChangedCall>>,
    pub skips: Vec<Finding<SkippedCall>>,
}

/// One journaled call that a replay reports.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding<T> {
    /// Its place in the journal.
    pub seq: i64,
    pub recorded_at: Time,
    pub goal_id: Option<GoalId>,
    pub call: String,
    #[serde(flatten)]
    pub what: T,
}

/// How a replayed call differs from its record.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ChangedCall {
    /// In `verdict` (`admitted` or an error code), `proposals` and `reply`.
    pub differences: Vec<Difference>,
    /// Why it would be refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// Why a call could not be replayed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SkippedCall {
    pub reason: String,
}
