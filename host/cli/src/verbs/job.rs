//! `job`.

use clap::{ArgGroup, Args, Subcommand};
use loopx_control::Project;
use loopx_control::outside::jobs::Resolution;
use loopx_kernel::Result;
use loopx_kernel::intent::Intent;

use crate::args::GoalFlag;
use crate::reply::Reply;

#[derive(Subcommand)]
pub enum JobVerb {
    /// List launches and deliveries with their receipts, newest first.
    List {
        #[command(flatten)]
        goal: GoalFlag,
        /// How many.
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: usize,
    },
    /// Finish what a crash left, and ask the providers about active jobs.
    Poll {
        /// The job [default: all that are active].
        #[arg(long, value_name = "ID")]
        job_id: Option<String>,
        #[command(flatten)]
        goal: GoalFlag,
    },
    /// Stop a job. It needs no pack, grant or quota (owner).
    Stop(Which),
    /// Say what became of a write whose provider cannot tell (owner).
    #[command(group = ArgGroup::new("fate").required(true))]
    Resolve {
        #[command(flatten)]
        which: Which,
        /// It happened.
        #[arg(long, group = "fate")]
        done: bool,
        /// It did not, and the pack may try again.
        #[arg(long, group = "fate")]
        not_done: bool,
        /// The provider's own id of the job or the message.
        #[arg(long, value_name = "ID", conflicts_with = "not_done")]
        external_id: Option<String>,
    },
}

#[derive(Args)]
pub struct Which {
    /// Its `effect_ref`.
    #[arg(long, value_name = "ID")]
    job_id: String,
    #[command(flatten)]
    goal: GoalFlag,
}

fn listed(intents: Vec<Intent>, empty: &str) -> Reply {
    let receipts: Vec<_> = intents.into_iter().map(|intent| intent.receipt).collect();
    Reply::of("jobs", receipts).tabulated(
        "jobs",
        &[
            "effect_ref",
            "provider",
            "operation",
            "key",
            "state",
            "job_state",
            "error",
        ],
        empty,
    )
}

impl JobVerb {
    pub fn run(self, project: &Project) -> Result<Reply> {
        let intent = match self {
            Self::List { goal, limit } => {
                return Ok(listed(
                    project.list_jobs(goal.id(), 0, limit)?,
                    "Nothing has been launched or sent.",
                ));
            }
            Self::Poll { job_id, goal } => {
                return Ok(listed(
                    project.poll_jobs(goal.id(), job_id.as_deref())?,
                    "No job is active.",
                ));
            }
            Self::Stop(Which { job_id, goal }) => project.stop_job(goal.id(), &job_id),
            Self::Resolve {
                which,
                done,
                external_id,
                ..
            } => project.resolve_job(
                which.goal.id(),
                &which.job_id,
                if done {
                    Resolution::Done { external_id }
                } else {
                    Resolution::NotDone
                },
            ),
        };
        Ok(Reply::of("job", intent?.receipt))
    }
}
