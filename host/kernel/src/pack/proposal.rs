//! What a pack may ask for. Unknown fields are refused, because one might be a condition that this
//! host would not enforce.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::provider::{Bounds, Operation};
use crate::registry::Autonomy;
use crate::result_event::{Outcome, TerminalState};
use crate::todo::{Priority, Resume, ValidationKind};
use crate::{EffectRef, Object, TodoId};

/// An effect that a pack asks for, under one of its declared actions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    pub action: String,
    #[serde(flatten)]
    pub effect: Effect,
}

/// A change that a pack can propose.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Suggest(String),
    PutRow { collection: String, row: Arc<Value> },
    DeleteRow(RowDeletion),
    RecordResult(ResultReport),
    OpenGate(GateRequest),
    DraftTodo(TodoDraft),
    MoveTodo(TodoMove),
    CallProvider(ProviderCall),
    Other { kind: String },
}

/// The kind of an effect, as an action declares it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EffectKind {
    Suggest,
    PutRow,
    DeleteRow,
    RecordResult,
    OpenGate,
    DraftTodo,
    MoveTodo,
    CallProvider,
    /// A kind from a newer loopx.
    #[serde(other)]
    Unknown,
}

/// One of the pack's own rows, to be deleted if it exists.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RowDeletion {
    pub collection: String,
    /// The row's key fields.
    pub key: Object,
}

/// A pack's part of a `result_event_v0`. The host adds the other fields.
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

/// A question for the owner, optionally with a grant to approve.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GateRequest {
    /// While a gate with this key is open, asking again opens no other.
    pub key: String,
    pub question: String,
    /// One of the pack's todos, to block until the owner decides.
    pub todo_id: Option<TodoId>,
    pub grant: Option<GrantRequest>,
}

/// The provider writes that a pack asks the owner to allow.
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

/// A todo that a pack proposes. It runs only after the owner accepts it.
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

/// A change to the status or claim of one of the pack's own todos.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "move", rename_all = "snake_case", deny_unknown_fields)]
pub enum TodoMove {
    Claim {
        todo_id: TodoId,
    },
    Defer {
        todo_id: TodoId,
        until: Resume,
    },
    Monitor {
        todo_id: TodoId,
        jobs: Vec<EffectRef>,
    },
    Complete {
        todo_id: TodoId,
        evidence: String,
    },
    Supersede {
        todo_id: TodoId,
        reason: String,
    },
}

/// A read or a write through a provider.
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
    pub job_id: Option<EffectRef>,
    /// Which of the provider's `artifacts` to fetch.
    pub artifact: Option<String>,
    /// The handle of the file to send.
    pub content: Option<u32>,
}

impl Effect {
    /// The kind of this effect.
    pub fn kind(&self) -> EffectKind {
        match self {
            Self::Suggest(_) => EffectKind::Suggest,
            Self::PutRow { .. } => EffectKind::PutRow,
            Self::DeleteRow(_) => EffectKind::DeleteRow,
            Self::RecordResult(_) => EffectKind::RecordResult,
            Self::OpenGate(_) => EffectKind::OpenGate,
            Self::DraftTodo(_) => EffectKind::DraftTodo,
            Self::MoveTodo(_) => EffectKind::MoveTodo,
            Self::CallProvider(_) => EffectKind::CallProvider,
            Self::Other { .. } => EffectKind::Unknown,
        }
    }

    /// The lowest autonomy that allows this effect.
    pub fn autonomy(&self) -> Autonomy {
        match self {
            Self::CallProvider(call) => call.operation.autonomy(),
            other => other.kind().autonomy(),
        }
    }
}

impl EffectKind {
    /// Whether an action with this effect must name its collections.
    pub fn changes_rows(self) -> bool {
        matches!(self, Self::PutRow | Self::DeleteRow)
    }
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
    /// The todo that is moved.
    pub fn todo_id(&self) -> &TodoId {
        let (Self::Claim { todo_id }
        | Self::Defer { todo_id, .. }
        | Self::Monitor { todo_id, .. }
        | Self::Complete { todo_id, .. }
        | Self::Supersede { todo_id, .. }) = self;
        todo_id
    }
}
