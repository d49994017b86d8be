//! What a pack may ask for. Bodies refuse unknown fields: a condition that this host would
//! ignore must not be admitted as if it held.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Object;
use crate::provider::{Bounds, Operation};
use crate::registry::Autonomy;
use crate::result_event::{Outcome, TerminalState};
use crate::todo::{Priority, Resume, ValidationKind};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    pub action: String,
    #[serde(flatten)]
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Suggest(String),
    PutRow { collection: String, row: Arc<Value> },
    RecordResult(ResultReport),
    OpenGate(GateRequest),
    DraftTodo(TodoDraft),
    MoveTodo(TodoMove),
    CallProvider(ProviderCall),
    Other { kind: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EffectKind {
    Suggest,
    PutRow,
    RecordResult,
    OpenGate,
    DraftTodo,
    MoveTodo,
    CallProvider,
    /// A kind from a newer loopx.
    #[serde(other)]
    Unknown,
}

/// A `result_event_v0` less what the host derives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResultReport {
    pub terminal_state: TerminalState,
    pub outcome_classification: Outcome,
    pub summary: String,
    pub evidence_pointer: Option<String>,
    pub next_action: Option<String>,
    /// An object whose `kind` names its schema.
    pub domain_extension: Option<Object>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GateRequest {
    /// While a gate with this key is open, asking again opens no other.
    pub key: String,
    pub question: String,
    /// One of the pack's todos, to block until the owner decides.
    pub todo_id: Option<String>,
    pub grant: Option<GrantRequest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GrantRequest {
    pub provider: String,
    pub operations: Vec<Operation>,
    /// One of a channel's `targets`; for other providers, a label that each call must repeat.
    pub target: String,
    /// Narrower bounds than the provider's own, by parameter.
    #[serde(default)]
    pub params: BTreeMap<String, Bounds>,
    pub uses: u32,
    /// Counted from the approval.
    pub valid_seconds: u64,
    /// The handle of the file to be sent.
    pub content: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TodoDraft {
    /// A pack drafts each key once.
    pub key: String,
    pub text: String,
    #[serde(default)]
    pub priority: Priority,
    pub validation: Option<ValidationKind>,
    /// Data for whoever works on the todo.
    #[serde(default)]
    pub input: Object,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "move", rename_all = "snake_case", deny_unknown_fields)]
pub enum TodoMove {
    Claim { todo_id: String },
    Defer { todo_id: String, until: Resume },
    Monitor { todo_id: String, jobs: Vec<String> },
    Complete { todo_id: String, evidence: String },
    Supersede { todo_id: String, reason: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProviderCall {
    pub provider: String,
    pub operation: Operation,
    /// Names the call in observations. A write happens once for each key.
    pub key: String,
    #[serde(default)]
    pub params: Object,
    /// A write's target, as in its grant.
    pub target: Option<String>,
    /// The `job_id` of a receipt: what to poll, fetch from, stop or restart.
    pub job_id: Option<String>,
    /// Which of the provider's `artifacts` to fetch.
    pub artifact: Option<String>,
    /// The handle of the file to send.
    pub content: Option<u32>,
}

impl Effect {
    pub fn kind(&self) -> EffectKind {
        match self {
            Self::Suggest(_) => EffectKind::Suggest,
            Self::PutRow { .. } => EffectKind::PutRow,
            Self::RecordResult(_) => EffectKind::RecordResult,
            Self::OpenGate(_) => EffectKind::OpenGate,
            Self::DraftTodo(_) => EffectKind::DraftTodo,
            Self::MoveTodo(_) => EffectKind::MoveTodo,
            Self::CallProvider(_) => EffectKind::CallProvider,
            Self::Other { .. } => EffectKind::Unknown,
        }
    }

    pub fn autonomy(&self) -> Autonomy {
        match self {
            Self::CallProvider(call) => call.operation.autonomy(),
            other => other.kind().autonomy(),
        }
    }
}

impl EffectKind {
    /// The least autonomy that this kind of effect can need.
    pub fn autonomy(self) -> Autonomy {
        if self == Self::Suggest {
            Autonomy::SuggestOnly
        } else {
            Autonomy::Advisory
        }
    }
}

impl TodoMove {
    pub fn todo_id(&self) -> &str {
        let (Self::Claim { todo_id }
        | Self::Defer { todo_id, .. }
        | Self::Monitor { todo_id, .. }
        | Self::Complete { todo_id, .. }
        | Self::Supersede { todo_id, .. }) = self;
        todo_id
    }
}
