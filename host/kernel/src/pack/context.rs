//! `pack_context_v0`: what the host tells a pack, and the queries that a pack can make.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::intent::Receipt;
use crate::provider::{JobReport, Operation, Param, ProviderKind};
use crate::registry::Autonomy;
use crate::todo::Todo;
use crate::turn::{Candidate, ExecutorReceipt};
use crate::{Object, Time};

pub const CONTEXT_SCHEMA: &str = "pack_context_v0";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Context {
    /// Always `pack_context_v0`.
    pub schema_version: String,
    pub now: Time,
    /// Also seeds WASI's randomness.
    pub seed: u64,
    pub goal: Option<GoalFacts>,
    pub contract: Contract,
    /// The pack's own keys in its registry entry. Empty unless it is enabled.
    pub settings: Object,
    /// False when the call only renders, and its proposals are dropped.
    pub writes: bool,
    /// Free quota slots, not counting the one that this turn holds. Null without a quota.
    pub remaining_slots: Option<u32>,
    /// The providers that the pack's entry lists.
    pub providers: Vec<ProviderFacts>,
    /// For `step` and `validate`: the turn's todo.
    pub todo: Option<Todo>,
    /// What came of the provider calls in earlier rounds of this command or turn, oldest first.
    pub observations: Vec<Observation>,
    /// For `view`: true when there is room for plots and tables, false for a few lines in `status`.
    pub detailed: bool,
}

/// Public-safe goal metadata.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GoalFacts {
    pub id: String,
    pub objective: String,
    /// For `detect`: the words of recent todos.
    pub todo_texts: Vec<String>,
    /// For `detect`: the handles that todos monitor.
    pub handles: Vec<String>,
    /// For `detect`: artifact and evidence references on todos.
    pub artifact_refs: Vec<String>,
}

/// What the registry allows this pack in this goal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Contract {
    pub enabled: bool,
    pub autonomy: Autonomy,
    pub allowed_actions: Vec<String>,
    pub capability_requirements: Vec<String>,
}

/// A provider without its addresses, commands and credentials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProviderFacts {
    pub name: String,
    pub kind: ProviderKind,
    /// The parameters of each operation that it offers.
    pub operations: BTreeMap<Operation, BTreeMap<String, Param>>,
    pub targets: Vec<String>,
    pub artifacts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Observation {
    pub provider: String,
    pub operation: Operation,
    pub key: String,
    /// Of a write.
    pub receipt: Option<Receipt>,
    /// Of polling a job.
    pub job: Option<JobReport>,
    /// Of a fetch, or of polling a URL: the reply.
    pub file: Option<FileFacts>,
    /// Why a read gave nothing.
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileFacts {
    pub handle: u32,
    pub name: String,
    pub size: u64,
    /// It lies outside the project or is a pipe, so `name` is only its bare name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub external: bool,
}

/// What `validate` judges.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Submission {
    pub candidate: Candidate,
    /// Written by the host, not by the executor.
    pub receipt: ExecutorReceipt,
}

pub const MAX_PAGE: usize = 1_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RowQuery {
    /// A declared index. Without one, rows come in the order of their first write.
    pub index: Option<String>,
    /// Values that the index's first fields must equal.
    pub prefix: Vec<Value>,
    pub descending: bool,
    pub after: Option<String>,
    /// 100 unless given, and at most 1,000.
    pub limit: Option<usize>,
}

/// Selects among a pack's own todos, gates or receipts, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RecordQuery {
    pub key_prefix: Option<String>,
    pub todo_id: Option<String>,
    pub after: Option<String>,
    /// 100 unless given, and at most 1,000.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Page {
    /// JSON documents.
    pub items: Vec<String>,
    pub next: Option<String>,
}

pub fn page_size(limit: Option<usize>) -> usize {
    limit.unwrap_or(100).clamp(1, MAX_PAGE)
}
