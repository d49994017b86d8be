//! Starting a project, checking it and reading its journal.

use clap::Args;
use loopx_kernel::journal::JournalEntry;
use loopx_kernel::result_event::ResultEvent;
use loopx_kernel::{Code, Error, GoalId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::count;

verbs! {
    "init": Init -> Initialized, Shell;
    "doctor": RunDoctor -> DoctorReport, Shell, fails by DoctorReport::failure;
    "log": ShowLog -> LogReply, Anyone;
}

/// Create .loopx/registry.yaml in this folder.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct Init {}

/// Check the registry, store, pins, providers, cache and projections.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct RunDoctor {}

/// Show the journal, newest last.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ShowLog {
    /// Only this goal's entries, and the whole project's.
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// Only one kind: authority, pack_call, todo, gate, turn, turn_phase, job, delivery and so on.
    #[arg(long)]
    pub kind: Option<String>,
    /// How many.
    #[arg(long, value_name = "N", default_value_t = 30)]
    #[serde(default = "count::<30>")]
    pub limit: usize,
    /// Only entries before this `seq`.
    #[arg(long, value_name = "SEQ")]
    pub before: Option<i64>,
    /// Include each entry's detail.
    #[arg(long)]
    #[serde(default)]
    pub detail: bool,
    /// Show the goal's results (result_event_v0) instead.
    #[arg(long, conflicts_with_all = ["kind", "before", "detail"])]
    #[serde(default)]
    pub results: bool,
}

/// What `init` found or made.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Initialized {
    /// False if the registry existed already.
    pub created: bool,
    /// The registry's path.
    pub registry: String,
}

/// The journal's entries, or a goal's results.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum LogReply {
    /// Oldest first.
    Entries {
        entries: Vec<JournalEntry>,
        /// Whether the entries include their detail.
        #[serde(skip)]
        detailed: bool,
    },
    /// Oldest first.
    Results { results: Vec<ResultEvent> },
}

impl LogReply {
    /// The entries, oldest first. There are none if results were asked for.
    pub fn into_entries(self) -> Vec<JournalEntry> {
        match self {
            Self::Entries { entries, .. } => entries,
            Self::Results { .. } => Vec::new(),
        }
    }
}

/// Everything that `doctor` checked.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DoctorReport {
    pub checks: Vec<DoctorCheck>,
}

impl DoctorReport {
    fn failure(&self) -> Option<Error> {
        let failed = self
            .checks
            .iter()
            .filter(|check| check.status == CheckStatus::Failed);
        let mut names: Vec<&str> = failed.map(|check| check.name).collect();
        names.dedup();
        let message = format!("these checks failed: {}", names.join(", "));
        let hint = "Follow each failed check's hint, then run `loopx doctor` again.";
        (!names.is_empty()).then(|| Error::new(Code::CheckFailed, message, hint))
    }
}

/// A part that is in order, or one finding in it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DoctorCheck {
    pub name: &'static str,
    pub status: CheckStatus,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

/// How one of `doctor`'s checks ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Ok,
    /// Worth knowing, but it keeps nothing from working.
    Warning,
    Failed,
    /// It needs a part that failed.
    Skipped,
}
