//! Todos: the units of work in a goal.

mod decision;
mod dependencies;
mod frontier;
mod lifecycle;
mod replacement;
mod verdict;

pub use frontier::{Blocker, Board, Column, Idle, UnmetPrerequisite};
pub use lifecycle::{DEFAULT_LEASE_SECONDS, Move};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use verdict::Settlement;

use crate::record::Record;
use crate::result_event::{EvidenceFile, ValidationStatus};
use crate::worker::Retry;
use crate::{AgentId, EffectRef, GateId, GoalId, Object, Time, TodoId};

/// A unit of work in a goal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Todo {
    pub todo_id: TodoId,
    pub goal_id: GoalId,
    /// The first line of its text, without private paths and links.
    pub text: String,
    /// The digest of its whole text, if that is more than the line above.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text_digest: Option<String>,
    pub status: TodoStatus,
    pub priority: Priority,
    pub created_at: Time,
    /// A todo with none is not runnable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validation: Option<Validation>,
    /// The agent that chose the validation, and so may change it. Absent if anyone else did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validation_set_by: Option<AgentId>,
    /// The todos that must end before it can run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<TodoId>,
    /// The agent that chose all of those, and so may remove them. Absent if anyone else did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_set_by: Option<AgentId>,
    /// The registry's executor that works on it, in place of the goal's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executor: Option<String>,
    /// When a worker may try it again, after turns that got nowhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<Retry>,
    /// Capabilities that some ready provider or executor must offer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requires: Vec<String>,
    /// The pack that it is assigned to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pack: Option<String>,
    /// The key under which its pack drafted it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Data for whoever works on it.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub input: Object,
    /// On a done todo, who completed it and when.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<Claim>,
    /// When its deferral ends. A draft is deferred once accepted; in review, this wait failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resume: Option<Resume>,
    /// The agent that deferred it, and so may shorten the wait. Absent if anyone else did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deferred_by: Option<AgentId>,
    /// The outside work that it waits for while monitoring.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handle: Option<ArtifactHandle>,
    /// Why it is in its status, or how far it got.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
    /// The project files that the evidence names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence_files: Vec<EvidenceFile>,
    /// Once it is done: whether a check passed, or the work was only attested.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validation_status: Option<ValidationStatus>,
    /// Once it has ended: the todo that follows it, or `none`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub successor: Option<String>,
}

/// Where a todo is in its lifecycle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    /// Proposed by a pack or an agent; not runnable until the owner accepts it.
    Draft,
    #[default]
    Open,
    Deferred,
    Monitoring,
    /// Stopped until the owner accepts it again, or someone supersedes it.
    Review,
    Done,
    Superseded,
}

/// P0 runs first.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Priority {
    P0,
    P1,
    #[default]
    P2,
    P3,
    P4,
}

/// How a todo's work is checked: an entry of `validation_surface_map_v0`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Validation {
    pub kind: ValidationKind,
    /// With no check, the work must name its evidence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
}

/// The kind of evidence that shows a todo is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ValidationKind {
    CodeTests,
    DocumentScan,
    ExternalEvidence,
    ReviewPacket,
    BlockerWriteback,
}

/// A command whose exit status answers a question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// A name under the registry's `validators`.
    Validator(String),
    /// The digest of a shell command. Its text is kept with the project's local files.
    Command(String),
}

/// An agent's lease on a todo. Others cannot take the todo until it expires.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    pub agent_id: AgentId,
    pub expires_at: Time,
}

/// When waiting ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Resume {
    At(Time),
    AfterSeconds(u64),
    /// When this todo has ended.
    Todo(TodoId),
    /// When this gate is approved.
    Gate(GateId),
    /// When any of these jobs has ended.
    Jobs(Vec<EffectRef>),
}

/// The `schema_version` of an [`ArtifactHandle`].
pub const HANDLE_SCHEMA: &str = "observable_artifact_handle_v0";

/// `observable_artifact_handle_v0`: long work elsewhere, and how to see that it has ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ArtifactHandle {
    /// Always `observable_artifact_handle_v0`.
    pub schema_version: String,
    /// The work's name where it runs, such as a CI run id.
    pub handle: String,
    /// The one command allowed to poll it. Success means that it has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub poll: Option<Check>,
    pub poll_seconds: u64,
    /// Why the poll could not run, the last time that it was tried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub poll_fault: Option<String>,
    /// Project files, any of which means that it has ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub terminal_markers: Vec<String>,
    /// Provider jobs. The todo wakes when any of them ends.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<EffectRef>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifact_refs: Vec<String>,
    /// The globs inside which markers may lie.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub read_boundary: Vec<String>,
}

impl ArtifactHandle {
    /// A handle that waits for any of these provider jobs.
    pub fn of_jobs(jobs: Vec<EffectRef>) -> Self {
        let handle = format!("{} provider job(s)", jobs.len());
        Self {
            schema_version: HANDLE_SCHEMA.into(),
            handle,
            poll_seconds: 1,
            jobs,
            ..Self::default()
        }
    }

    /// Whether the host can see for itself that the work has ended.
    pub fn is_watched(&self) -> bool {
        self.poll.is_some() || !self.terminal_markers.is_empty() || !self.jobs.is_empty()
    }
}

impl Todo {
    /// The command that validates it, if it has one.
    pub fn check(&self) -> Option<&Check> {
        self.validation.as_ref()?.check.as_ref()
    }

    /// How a done todo was validated. Todos stored by version 0.1 lack the field, so for those it
    /// is inferred from their validation.
    pub fn effective_validation_status(&self) -> Option<ValidationStatus> {
        let is_checked = self.check().is_some() || self.pack.is_some();
        let implied = if is_checked {
            ValidationStatus::Validated
        } else {
            ValidationStatus::Attested
        };
        (self.status == TodoStatus::Done).then(|| self.validation_status.unwrap_or(implied))
    }

    /// A new todo with this one's text, priority, validation, requirements, executor, pack and
    /// input.
    #[must_use]
    pub fn follow_up(&self) -> Self {
        Self::default().with_definition_of(self.clone())
    }

    /// This todo with the other's text, priority, validation, requirements, executor, pack and
    /// input.
    #[must_use]
    pub fn with_definition_of(self, other: Self) -> Self {
        let Self {
            goal_id,
            text,
            text_digest,
            priority,
            validation,
            validation_set_by,
            requires,
            executor,
            pack,
            input,
            ..
        } = other;
        Self {
            goal_id,
            text,
            text_digest,
            priority,
            validation,
            validation_set_by,
            requires,
            executor,
            pack,
            input,
            ..self
        }
    }

    /// The todo once the outside work that it monitored has ended. `note` says how that was seen.
    #[must_use]
    pub fn woken(self, note: String) -> Self {
        Self {
            status: TodoStatus::Open,
            handle: None,
            note: Some(note),
            ..self
        }
    }

    /// The todo once the work that completed it has left the project. One that is not done stays
    /// as it is.
    #[must_use]
    pub fn reopened(self, note: String) -> Self {
        if self.status != TodoStatus::Done {
            return self;
        }
        Self {
            status: TodoStatus::Open,
            note: Some(note),
            claim: None,
            evidence: None,
            evidence_files: Vec::new(),
            validation_status: None,
            successor: None,
            ..self
        }
    }

    /// The todo without its claim.
    #[must_use]
    pub fn unclaimed(self) -> Self {
        Self {
            claim: None,
            ..self
        }
    }

    /// Whether the same check, or the same pack, judges both.
    pub fn has_same_validation(&self, other: &Self) -> bool {
        (&self.validation, &self.pack) == (&other.validation, &other.pack)
    }
}

impl Record for Todo {
    type Id = TodoId;

    const KIND: &'static str = "todo";

    fn id(&self) -> &TodoId {
        &self.todo_id
    }

    fn scope(&self) -> &str {
        &self.goal_id
    }

    fn is_live(&self) -> bool {
        !matches!(self.status, TodoStatus::Done | TodoStatus::Superseded)
    }
}
