//! Turns: one bounded piece of work on a todo that is assigned to the pack.
//!
//! `loopx turn run` calls [`step`](crate::Pack::step) first. With a [`Candidate`], that is the
//! turn's result. With [`TurnReply::pass`], the caller's executor (`--executor NAME` or
//! `-- COMMAND`) does the work, and the host calls [`validate`](crate::Pack::validate) with its
//! [`Submission`]. The last reply's proposals are committed in one transaction with the turn's
//! writeback.
//!
//! | Candidate | Quota | The todo |
//! | --- | --- | --- |
//! | [`progress`](Candidate::progress) | one slot | stays open |
//! | [`completion`](Candidate::completion) | one slot | is done |
//! | [`wait`](Candidate::wait) | none | resumes later |
//! | [`wait_for_gate`](Candidate::wait_for_gate) | none | resumes when its gate is approved |
//! | [`ask_owner`](Candidate::ask_owner) | none | is blocked by a new gate |
//! | [`replan`](Candidate::replan) | none | is in review until `todo accept` |
//! | [`repair`](Candidate::repair) | none | is in review until `todo accept` |
//! | [`invalid`](Candidate::invalid), [`failed`](Candidate::failed) | none | stays open |
//!
//! A turn that made a provider write, and then waits, asks the owner or replans, spends a slot too.
//!
//! ```
//! use loopx_sdk::prelude::*;
//! use loopx_sdk::turn::ResultKind;
//!
//! #[derive(Deserialize, JsonSchema)]
//! struct Reports;
//!
//! impl Pack for Reports {
//!     const NAME: &str = "reports";
//!     const VERSION: &str = "1.0.0";
//!     type Command = ();
//!
//!     fn validate(&self, _: Submission, cx: &Context) -> Result<TurnReply> {
//!         Ok(match cx.open_file("out/report.md") {
//!             Ok(report) => Candidate::completion("It exists").evidence(report.name()).into(),
//!             Err(missing) => Candidate::invalid(missing.message).into(),
//!         })
//!     }
//! }
//!
//! let mut host = loopx_sdk::testing::Harness::<Reports>::new();
//! let todo = host.add_todo("Write the report", json!({}));
//! let verdict = host.validate(&todo, Candidate::completion("Done, trust me"))?;
//! assert_eq!(verdict.result_kind(), Some(ResultKind::ValidationFailed));
//! # Ok::<(), Failure>(())
//! ```

use serde::{Deserialize, Serialize};

use crate::{Object, Proposal, Value, json};

/// The answer of `step` or `validate`. A [`Candidate`] converts into one.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TurnReply {
    /// The turn's result.
    pub candidate: Option<Candidate>,
    /// Admitted together or not at all.
    pub proposals: Vec<Proposal>,
}

impl TurnReply {
    /// No result. From `step`, the executor works, unless a provider call asks for another round.
    /// From `validate`, the submitted candidate and the todo's own validation decide.
    pub fn pass() -> Self {
        Self::default()
    }

    /// Adds a proposal.
    #[must_use]
    #[inline(never)]
    pub fn with(mut self, proposal: Proposal) -> Self {
        self.proposals.push(proposal);
        self
    }

    /// Adds proposals.
    #[must_use]
    #[inline(never)]
    pub fn with_all(mut self, proposals: impl IntoIterator<Item = Proposal>) -> Self {
        self.proposals.extend(proposals);
        self
    }

    /// The kind of its candidate.
    pub fn result_kind(&self) -> Option<ResultKind> {
        self.candidate
            .as_ref()
            .map(|candidate| candidate.result_kind)
    }
}

impl From<Candidate> for TurnReply {
    fn from(candidate: Candidate) -> Self {
        Self {
            candidate: Some(candidate),
            proposals: Vec::new(),
        }
    }
}

/// What an executor says of its work. It is a claim until the host has validated it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[must_use]
pub struct Candidate {
    /// How the work ended.
    pub result_kind: ResultKind,
    /// What happened.
    pub summary: String,
    /// Where to see the work: a project path or another public-safe reference.
    pub evidence: Option<String>,
    /// What should follow.
    pub next_action: Option<String>,
    /// For a completion: the text of a todo to follow it, which starts as a draft.
    pub successor_text: Option<String>,
    /// The executor's fields for the pack that validates the work.
    pub data: Object,
    /// Kept as JSON, so that a condition from a newer host passes through.
    pub(crate) resume: Option<Value>,
}

impl Candidate {
    #[inline(never)]
    fn new(result_kind: ResultKind, summary: impl Into<String>) -> Self {
        Self {
            result_kind,
            summary: summary.into(),
            ..Self::default()
        }
    }

    /// `validated_progress`: the work moved, and there is more.
    pub fn progress(summary: impl Into<String>) -> Self {
        Self::new(ResultKind::ValidatedProgress, summary)
    }

    /// `validated_completion`: the todo is done.
    pub fn completion(summary: impl Into<String>) -> Self {
        Self::new(ResultKind::ValidatedCompletion, summary)
    }

    /// `wait`: nothing can be done until `resume` holds.
    #[inline(never)]
    pub fn wait(summary: impl Into<String>, resume: Resume) -> Self {
        Self {
            resume: Some(json!(resume)),
            ..Self::wait_for_gate(summary)
        }
    }

    /// `wait`, while an open gate blocks the todo. The same reply may open that gate.
    pub fn wait_for_gate(summary: impl Into<String>) -> Self {
        Self::new(ResultKind::Wait, summary)
    }

    /// `user_action_required`: the host opens a gate with this question.
    pub fn ask_owner(question: impl Into<String>) -> Self {
        Self::new(ResultKind::UserActionRequired, question)
    }

    /// `replan_required`: the todo is the wrong thing to do.
    pub fn replan(summary: impl Into<String>) -> Self {
        Self::new(ResultKind::ReplanRequired, summary)
    }

    /// `repair_required`: someone must mend what the summary names.
    pub fn repair(summary: impl Into<String>) -> Self {
        Self::new(ResultKind::RepairRequired, summary)
    }

    /// `validation_failed`: the work does not hold up.
    pub fn invalid(summary: impl Into<String>) -> Self {
        Self::new(ResultKind::ValidationFailed, summary)
    }

    /// `host_failure`: the work could not be done.
    pub fn failed(summary: impl Into<String>) -> Self {
        Self::new(ResultKind::HostFailure, summary)
    }

    /// Says where to see the work.
    #[inline(never)]
    pub fn evidence(self, evidence: impl Into<String>) -> Self {
        Self {
            evidence: Some(evidence.into()),
            ..self
        }
    }

    /// Says what should follow.
    #[inline(never)]
    pub fn next_action(self, action: impl Into<String>) -> Self {
        Self {
            next_action: Some(action.into()),
            ..self
        }
    }

    /// Follows a completion with a new todo. It is a draft until the owner accepts it.
    pub fn successor_text(self, text: impl Into<String>) -> Self {
        Self {
            successor_text: Some(text.into()),
            ..self
        }
    }

    /// Adds a field to `data`.
    pub fn data(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.data.insert(name.into(), value.into());
        self
    }

    /// The field of `data` of this name, if it is a string.
    pub fn data_str(&self, name: &str) -> Option<&str> {
        self.data.get(name)?.as_str()
    }

    /// A reply with this candidate and a proposal.
    #[inline(never)]
    pub fn with(self, proposal: Proposal) -> TurnReply {
        TurnReply::from(self).with(proposal)
    }
}

/// How a turn's work ended. [`Candidate`] has a constructor for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ResultKind {
    /// [`Candidate::progress`].
    ValidatedProgress,
    /// [`Candidate::completion`].
    ValidatedCompletion,
    /// [`Candidate::wait`].
    Wait,
    /// [`Candidate::ask_owner`].
    UserActionRequired,
    /// [`Candidate::replan`].
    ReplanRequired,
    /// [`Candidate::repair`].
    RepairRequired,
    /// [`Candidate::failed`].
    HostFailure,
    /// [`Candidate::invalid`].
    ValidationFailed,
    /// A kind from a newer host.
    #[default]
    #[serde(other)]
    Unknown,
}

impl ResultKind {
    /// Whether it claims progress or completion, and so would spend a slot.
    pub fn is_validated(self) -> bool {
        matches!(self, Self::ValidatedProgress | Self::ValidatedCompletion)
    }
}

/// When waiting ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Resume {
    /// At this RFC 3339 time.
    At(String),
    /// After this long.
    AfterSeconds(u64),
    /// When this todo has ended.
    Todo(String),
    /// When this gate is approved.
    Gate(String),
    /// When any of these jobs has ended.
    Jobs(Vec<String>),
}

/// What `validate` judges.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Submission {
    /// The executor's claim.
    pub candidate: Candidate,
    /// Written by the host, not by the executor.
    pub receipt: ExecutorReceipt,
}

/// The host's own record that an executor ran.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ExecutorReceipt {
    /// The turn in which it ran.
    pub turn_id: String,
    /// What ran.
    pub executor: Executor,
    /// Its exit code, if it was a process.
    pub exit_code: Option<i32>,
    /// When it ended, in RFC 3339 and UTC.
    pub finished_at: String,
}

/// What did a turn's work.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Value")]
#[non_exhaustive]
pub enum Executor {
    /// A name under the registry's `executors`, which the owner has installed.
    Named(String),
    /// The digest of a command line that the caller gave.
    Command(String),
    /// A pack.
    Pack(String),
    /// The agent that called `turn begin`.
    Agent(String),
    /// A kind from a newer host.
    #[default]
    Unknown,
}

impl From<Value> for Executor {
    fn from(value: Value) -> Self {
        match value.as_object().and_then(|fields| fields.iter().next()) {
            Some((kind, Value::String(name))) => match kind.as_str() {
                "named" => Self::Named(name.clone()),
                "command" => Self::Command(name.clone()),
                "pack" => Self::Pack(name.clone()),
                "agent" => Self::Agent(name.clone()),
                _ => Self::Unknown,
            },
            _ => Self::Unknown,
        }
    }
}
