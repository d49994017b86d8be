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
use crate::{GoalId, Object, Time, TodoId};

/// The `schema_version` of a [`Context`].
pub const CONTEXT_SCHEMA: &str = "pack_context_v0";

/// What the host tells a pack at the start of each call.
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
    /// The results of provider calls in earlier rounds of this command or turn, oldest first.
    pub observations: Vec<Observation>,
    /// For `view`: true when there is room for plots and tables, false for a few lines in `status`.
    pub detailed: bool,
}

/// Public-safe goal metadata.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GoalFacts {
    pub id: GoalId,
    pub objective: String,
    /// For `detect`: the text of recent todos.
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

/// The result of one provider call, which the pack gets in the next round.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Observation {
    pub provider: String,
    pub operation: Operation,
    pub key: String,
    /// For a write: its receipt.
    pub receipt: Option<Receipt>,
    /// For a poll of a job: its state.
    pub job: Option<JobReport>,
    /// For a fetch or a poll of a URL: the response body.
    pub file: Option<FileFacts>,
    /// Why a read failed.
    pub error: Option<String>,
}

impl Observation {
    /// The observation of a write.
    pub fn of_write(receipt: Receipt) -> Self {
        Self {
            provider: receipt.provider.clone(),
            operation: receipt.operation,
            key: receipt.key.clone(),
            receipt: Some(receipt),
            job: None,
            file: None,
            error: None,
        }
    }
}

/// A file that the host has opened for the pack, which reads it by `handle`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileFacts {
    pub handle: u32,
    pub name: String,
    pub size: u64,
    /// It lies outside the project or is a pipe, so `name` is only its bare name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub external: bool,
}

/// The input of `validate`: an executor's result, and the host's record of its run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Submission {
    pub candidate: Candidate,
    /// Written by the host, not by the executor.
    pub receipt: ExecutorReceipt,
}

/// The most items in one page of a query.
pub const MAX_PAGE: usize = 1_000;

/// Selects a page of rows from one of the pack's collections.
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
    pub todo_id: Option<TodoId>,
    pub after: Option<String>,
    /// 100 unless given, and at most 1,000.
    pub limit: Option<usize>,
}

/// One page of query results. `next` is the cursor for the following page.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Page {
    /// JSON documents.
    pub items: Vec<String>,
    pub next: Option<String>,
}

/// The page size for a query's `limit`: 100 by default, clamped to 1..=[`MAX_PAGE`].
pub fn page_size(limit: Option<usize>) -> usize {
    limit.unwrap_or(100).clamp(1, MAX_PAGE)
}
