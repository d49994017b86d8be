//! Seeing and steering what packs have started or sent.

use clap::{ArgGroup, Args};
use loopx_kernel::intent::Receipt;
use loopx_kernel::provider::{JobCause, JobState};
use loopx_kernel::{EffectRef, GoalId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::count;

verbs! {
    "job list": ListJobs -> JobList, Anyone;
    "job poll": PollJobs -> PolledJobs, Anyone;
    "job log": ShowJobLog -> JobLog, Shell;
    "job stop": StopJob -> JobReply, Owner;
    "job resolve": ResolveJob -> JobReply, Owner;
}

/// List launches and deliveries with their receipts, newest first.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ListJobs {
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// How many.
    #[arg(long, value_name = "N", default_value_t = 50)]
    #[serde(default = "count::<50>")]
    pub limit: usize,
}

/// Finish what a crash left, and ask the providers about active jobs.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct PollJobs {
    /// The job [default: all that are active].
    #[arg(long, value_name = "ID")]
    pub job_id: Option<EffectRef>,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// Show a job's output, and what its scheduler says about it.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ShowJobLog {
    /// Its `effect_ref`.
    #[arg(long, value_name = "ID")]
    pub job_id: EffectRef,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// Start at this byte, such as an earlier reply's `next_offset`.
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[serde(default)]
    pub offset: u64,
    /// Go on printing until the job has ended.
    #[arg(long)]
    #[serde(skip)]
    pub follow: bool,
}

/// Stop a job. It needs no pack, grant or quota (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct StopJob {
    /// Its `effect_ref`.
    #[arg(long, value_name = "ID")]
    pub job_id: EffectRef,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// Say what became of a write whose provider cannot tell (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
#[command(group = ArgGroup::new("fate").required(true))]
pub struct ResolveJob {
    /// Its `effect_ref`.
    #[arg(long, value_name = "ID")]
    pub job_id: EffectRef,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// It happened.
    #[arg(long, group = "fate")]
    #[serde(default)]
    pub done: bool,
    /// It did not, and the pack may try again.
    #[arg(long, group = "fate")]
    #[serde(default)]
    pub not_done: bool,
    /// The provider's own id of the job or the message.
    #[arg(long, value_name = "ID", conflicts_with = "not_done")]
    pub external_id: Option<String>,
}

/// A goal's launches and deliveries, newest first.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct JobList {
    pub jobs: Vec<Receipt>,
}

/// The jobs that were polled, as they are now.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PolledJobs {
    pub jobs: Vec<Receipt>,
}

/// The job after the change.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct JobReply {
    pub job: Receipt,
}

/// Up to 1 MiB of a job's output, and the job's state.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct JobLog {
    pub job_id: EffectRef,
    pub job_state: JobState,
    pub job_cause: Option<JobCause>,
    /// The scheduler's own words about the job.
    pub message: Option<String>,
    pub text: String,
    /// The `offset` that gives what follows `text`.
    pub next_offset: u64,
    /// Whether more output is there already.
    pub has_more: bool,
    /// The size of the whole output so far.
    pub total_bytes: u64,
}
