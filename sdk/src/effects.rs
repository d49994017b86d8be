//! The bodies of proposals: results, gates and todos. An [`Action`](crate::Action) turns each into
//! a proposal.
//!
//! ```
//! use loopx_sdk::prelude::*;
//! use loopx_sdk::provider::Bounds;
//!
//! const ASK: Action = Action::new("ask", "Ask for a sweep").opens_gates().records_results();
//!
//! let grant = GrantRequest::new("cluster", [Operation::Launch], "sweep-7")
//!     .uses(5)
//!     .param("seed", Bounds::range(1., 5.));
//! let gate = ASK.open_gate(GateRequest::new("sweep-7", "Launch five seeds?").grant(grant));
//! let report = ResultReport::new(TerminalState::Blocked, Outcome::Inconclusive, "Too few seeds");
//! let result = ASK.record(report);
//! assert_eq!(gate.to_json()["open_gate"]["grant"]["uses"], 5);
//! assert_eq!(result.to_json()["record_result"]["terminal_state"], "blocked");
//! ```

use std::collections::BTreeMap;

use serde::Serialize;

use crate::json::{into_object, prepend_field};
use crate::provider::{Bounds, Operation};
use crate::records::Priority;
use crate::turn::Resume;
use crate::{File, Object, Result, Value};

/// A `result_event_v0`, less what the host derives: its id, time, spend and `validation_status`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[must_use]
#[non_exhaustive]
pub struct ResultReport {
    /// How the work ended.
    pub terminal_state: TerminalState,
    /// Whether it moved the goal.
    pub outcome_classification: Outcome,
    /// What happened.
    pub summary: String,
    /// Where to see it.
    pub evidence_pointer: Option<String>,
    /// What should follow.
    pub next_action: Option<String>,
    /// The pack's own fields, under a `kind`.
    pub domain_extension: Option<Object>,
}

impl ResultReport {
    /// A report without an extension.
    #[inline(never)]
    pub fn new(
        terminal_state: TerminalState,
        outcome_classification: Outcome,
        summary: impl Into<String>,
    ) -> Self {
        let (evidence_pointer, next_action, domain_extension) = (None, None, None);
        let summary = summary.into();
        Self {
            terminal_state,
            outcome_classification,
            summary,
            evidence_pointer,
            next_action,
            domain_extension,
        }
    }

    /// Says where to see the work.
    pub fn evidence(self, pointer: impl Into<String>) -> Self {
        Self {
            evidence_pointer: Some(pointer.into()),
            ..self
        }
    }

    /// Says what should follow.
    pub fn next_action(self, action: impl Into<String>) -> Self {
        Self {
            next_action: Some(action.into()),
            ..self
        }
    }

    /// Adds the fields of a struct or an object, whose schema `kind` names.
    pub fn extension(self, kind: &str, fields: &impl Serialize) -> Result<Self> {
        let extension = prepend_field(
            into_object(serde_json::to_value(fields), "a domain extension")?,
            "kind",
            kind,
        );
        Ok(Self {
            domain_extension: Some(extension),
            ..self
        })
    }
}

/// How a piece of work ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TerminalState {
    /// It is finished.
    Done,
    /// It goes on.
    InProgress,
    /// It waits for something.
    Blocked,
    /// It went wrong.
    Failed,
}

/// Whether a piece of work moved the goal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Outcome {
    /// It did.
    #[serde(rename = "outcome_progress")]
    Progress,
    /// It did not.
    #[serde(rename = "outcome_no_progress")]
    NoProgress,
    /// The evidence does not say.
    #[serde(rename = "outcome_inconclusive")]
    Inconclusive,
}

/// A question for the owner.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[must_use]
pub struct GateRequest {
    pub(crate) key: String,
    pub(crate) question: String,
    pub(crate) todo_id: Option<String>,
    pub(crate) grant: Option<GrantRequest>,
}

impl GateRequest {
    /// A request for a gate. While a gate with this key is open, asking again opens no other.
    #[inline(never)]
    pub fn new(key: impl Into<String>, question: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            question: question.into(),
            todo_id: None,
            grant: None,
        }
    }

    /// Blocks one of the pack's todos until the owner decides. A rejection puts the todo in review.
    /// The gate's grant then serves only that todo's turns.
    pub fn blocking(self, todo_id: impl Into<String>) -> Self {
        Self {
            todo_id: Some(todo_id.into()),
            ..self
        }
    }

    /// Asks for provider writes. The host words the terms that the owner sees.
    pub fn grant(self, grant: GrantRequest) -> Self {
        Self {
            grant: Some(grant),
            ..self
        }
    }
}

/// The provider writes that approving a gate would allow.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[must_use]
pub struct GrantRequest {
    pub(crate) provider: String,
    pub(crate) operations: Vec<Operation>,
    pub(crate) target: String,
    pub(crate) params: BTreeMap<String, Bounds>,
    pub(crate) uses: u32,
    pub(crate) valid_seconds: u64,
    pub(crate) content: Option<u32>,
}

impl GrantRequest {
    /// A grant for one write, within a day of the approval. `target` is one of a channel's targets;
    /// for other providers it is a label that each call must repeat.
    #[inline(never)]
    pub fn new(
        provider: impl Into<String>,
        operations: impl IntoIterator<Item = Operation>,
        target: impl Into<String>,
    ) -> Self {
        let (provider, operations, target) = (
            provider.into(),
            operations.into_iter().collect(),
            target.into(),
        );
        Self {
            provider,
            operations,
            target,
            params: BTreeMap::new(),
            uses: 1,
            valid_seconds: 86_400,
            content: None,
        }
    }

    /// Sets the number of writes.
    pub fn uses(self, uses: u32) -> Self {
        Self { uses, ..self }
    }

    /// Sets how long it holds after the approval.
    pub fn valid_seconds(self, valid_seconds: u64) -> Self {
        Self {
            valid_seconds,
            ..self
        }
    }

    /// Narrows the provider's own bounds on a parameter.
    #[inline(never)]
    pub fn param(mut self, name: impl Into<String>, bounds: Bounds) -> Self {
        self.params.insert(name.into(), bounds);
        self
    }

    /// Binds it to the bytes that `file` has now.
    pub fn content(self, file: &File) -> Self {
        Self {
            content: Some(file.handle),
            ..self
        }
    }
}

/// A todo for the owner to accept. It is assigned to the pack.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[must_use]
pub struct TodoDraft {
    pub(crate) key: String,
    pub(crate) text: String,
    pub(crate) priority: Priority,
    validation: Option<ValidationKind>,
    pub(crate) input: Object,
}

impl TodoDraft {
    /// A draft. A later draft with the same key adds no second todo.
    #[inline(never)]
    pub fn new(key: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            text: text.into(),
            priority: Priority::P2,
            validation: None,
            input: Object::new(),
        }
    }

    /// Sets how soon it runs.
    pub fn priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    /// Says how its work is checked.
    pub fn validation(self, kind: ValidationKind) -> Self {
        Self {
            validation: Some(kind),
            ..self
        }
    }

    /// Adds data for whoever works on it.
    #[inline(never)]
    pub fn input(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.input.insert(name.into(), value.into());
        self
    }
}

/// How a todo's work is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ValidationKind {
    /// By running tests.
    CodeTests,
    /// By reading a document.
    DocumentScan,
    /// By evidence from outside, such as a job's metrics.
    ExternalEvidence,
    /// By a review.
    ReviewPacket,
    /// By a written account of what blocks it.
    BlockerWriteback,
}

/// A change to one of the pack's todos. The host's own rules for todos still apply.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[must_use]
pub struct TodoMove {
    pub(crate) todo_id: String,
    #[serde(flatten)]
    pub(crate) to: Move,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "move", rename_all = "snake_case")]
pub(crate) enum Move {
    Claim,
    Defer { until: Resume },
    Monitor { jobs: Vec<String> },
    Complete { evidence: String },
    Supersede { reason: String },
}

impl TodoMove {
    /// Takes the todo's lease.
    pub fn claim(todo_id: impl Into<String>) -> Self {
        Self {
            todo_id: todo_id.into(),
            to: Move::Claim,
        }
    }

    /// Defers the todo.
    pub fn defer(todo_id: impl Into<String>, until: Resume) -> Self {
        Self {
            todo_id: todo_id.into(),
            to: Move::Defer { until },
        }
    }

    /// Defers the todo until one of these jobs has ended.
    pub fn monitor(todo_id: impl Into<String>, jobs: Vec<String>) -> Self {
        Self {
            todo_id: todo_id.into(),
            to: Move::Monitor { jobs },
        }
    }

    /// Completes the todo.
    pub fn complete(todo_id: impl Into<String>, evidence: impl Into<String>) -> Self {
        Self {
            todo_id: todo_id.into(),
            to: Move::Complete {
                evidence: evidence.into(),
            },
        }
    }

    /// Ends the todo without completing it.
    pub fn supersede(todo_id: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            todo_id: todo_id.into(),
            to: Move::Supersede {
                reason: reason.into(),
            },
        }
    }
}
