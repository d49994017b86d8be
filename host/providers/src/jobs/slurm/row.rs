//! One job in the output of squeue or sacct, and what its state and reason mean.

use loopx_kernel::provider::{JobCause, JobState};

use crate::jobs::Status;

/// The reasons for which a job waits until someone changes it or the cluster.
const NEVER_STARTS: [&str; 9] = [
    "AccountNotAllowed",
    "BadConstraints",
    "DependencyNeverSatisfied",
    "InvalidAccount",
    "InvalidQOS",
    "PartitionConfig",
    "PartitionNodeLimit",
    "PartitionTimeLimit",
    "QOSNotAllowed",
];
const NO_NODES: [&str; 5] = [
    "NodeDown",
    "Nodes required for job are DOWN",
    "PartitionDown",
    "PartitionInactive",
    "ReqNodeNotAvail",
];

pub(super) struct Row {
    pub id: u64,
    /// Slurm's own word, such as `PENDING`.
    state: String,
    reason: String,
}

impl Row {
    /// Parses `id|state|reason`. Accounting gives no reason.
    pub fn parse(line: &str) -> Option<Self> {
        let mut fields = line.trim().splitn(3, '|');
        Some(Self {
            id: fields.next()?.parse().ok()?,
            // Accounting writes "CANCELLED by 1000".
            state: fields.next()?.split(' ').next()?.into(),
            reason: fields.next().unwrap_or_default().into(),
        })
    }

    pub fn to_line(&self) -> String {
        format!("{}|{}|{}", self.id, self.state, self.reason)
    }

    pub fn state(&self) -> JobState {
        match self.state.as_str() {
            "COMPLETED" => JobState::Succeeded,
            "CANCELLED" => JobState::Stopped,
            "FAILED" | "TIMEOUT" | "OUT_OF_MEMORY" | "NODE_FAIL" | "BOOT_FAIL" | "DEADLINE"
            | "PREEMPTED" => JobState::Failed,
            "RUNNING" | "COMPLETING" | "SUSPENDED" | "STOPPED" | "SIGNALING" | "STAGE_OUT"
            | "RESIZING" => JobState::Running,
            // Pending, configuring and the kinds of hold. Counting a new state as active never ends
            // a job early.
            _ => JobState::Queued,
        }
    }

    /// Whether Slurm has yet to notice the job's end. COMPLETING can last for minutes.
    pub fn is_before_end(&self) -> bool {
        self.state().is_active() && self.state != "COMPLETING"
    }

    fn cause(&self) -> Option<JobCause> {
        let reason = self.reason.as_str();
        // Limits such as QOSMaxWallDurationPerJobLimit hold however empty the cluster is.
        let is_over_limit = reason.contains("Max") && reason.contains("PerJob");
        Some(match self.state.as_str() {
            "OUT_OF_MEMORY" => JobCause::OutOfMemory,
            "TIMEOUT" | "DEADLINE" => JobCause::Timeout,
            "PREEMPTED" => JobCause::Preempted,
            "NODE_FAIL" | "BOOT_FAIL" => JobCause::NodeFailure,
            "FAILED" if reason == "JobLaunchFailure" => JobCause::LaunchFailed,
            "FAILED" | "PENDING" if NEVER_STARTS.contains(&reason) || is_over_limit => {
                JobCause::Unschedulable
            }
            "PENDING" if reason.starts_with("JobHeld") || reason.ends_with("held") => {
                JobCause::Held
            }
            "PENDING" if NO_NODES.iter().any(|it| reason.starts_with(it)) => {
                JobCause::NodesUnavailable
            }
            _ => return None,
        })
    }

    /// `has_started` says whether the job's script has claimed its record.
    pub fn status(&self, has_started: bool) -> Status {
        let mut message = format!("Slurm job {} is {}", self.id, self.state);
        if !matches!(self.reason.as_str(), "" | "None") {
            message += &format!(" ({})", self.reason);
        }
        let (state, cause) = match (self.state(), self.cause()) {
            // The row is older than the start.
            (JobState::Queued, _) if has_started => (JobState::Running, None),
            (JobState::Failed, None | Some(JobCause::LaunchFailed)) if !has_started => {
                message += ". The node wrote nothing in the project: check that it has the \
                            project at the same path, and may write there";
                (JobState::Failed, self.cause())
            }
            other => other,
        };
        Status {
            state,
            cause,
            message: Some(message + "."),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_and_a_reason_give_a_cause() {
        use JobCause::*;
        use JobState::{Failed, Queued, Stopped};
        for (line, state, cause) in [
            ("7|OUT_OF_MEMORY|OutOfMemory", Failed, Some(OutOfMemory)),
            ("7|TIMEOUT", Failed, Some(Timeout)),
            ("7|PREEMPTED|None", Failed, Some(Preempted)),
            ("7|NODE_FAIL|NodeDown", Failed, Some(NodeFailure)),
            ("7|FAILED|NonZeroExitCode", Failed, None),
            ("7|CANCELLED by 1000", Stopped, None),
            ("7|PENDING|Priority", Queued, None),
            ("7|PENDING|QOSMaxJobsPerUserLimit", Queued, None),
            ("7|PENDING|QOSMaxGRESPerJob", Queued, Some(Unschedulable)),
            ("7|PENDING|launch failed requeued held", Queued, Some(Held)),
            (
                "7|PENDING|ReqNodeNotAvail, a|b",
                Queued,
                Some(NodesUnavailable),
            ),
        ] {
            let status = Row::parse(line).unwrap().status(false);
            assert_eq!((status.state, status.cause), (state, cause), "{line}");
        }
    }
}
