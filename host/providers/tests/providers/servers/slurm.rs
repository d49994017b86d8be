//! Slurm jobs that wait, are refused or are killed, and why.

use loopx_kernel::provider::{JobCause, JobState, Operation};
use loopx_providers::Lookup;
use serde_json::json;

use super::{hide_from_nodes, log_of, output_of, slurm};
use crate::jobs::{self, ended, grandchild, launch};
use crate::support::{eventually, is_host, passes_with, says};

#[test]
#[ignore = "needs .ci/servers"]
fn a_job_that_cannot_start_is_queued_with_its_reason() {
    for (options, cause, words) in [
        (
            &["--partition=drained"][..],
            JobCause::NodesUnavailable,
            "PENDING (",
        ),
        (
            &["--partition=short", "--time=30"],
            JobCause::Unschedulable,
            "PartitionTimeLimit",
        ),
        (
            &["--cpus-per-task=100"],
            JobCause::Unschedulable,
            "PartitionConfig",
        ),
    ] {
        let project = jobs::project(json!({"kind": "slurm", "sbatch_options": options}));
        let job = project.start(&launch(&project, "one", "0"));
        eventually(|| {
            project.poll(&job).cause.is_some()
                && log_of(&project, &job).message.unwrap().contains(words)
        });
        let report = project.poll(&job);
        assert_eq!(
            (report.state, report.cause),
            (JobState::Queued, Some(cause))
        );
        project.done(&project.call_on(Operation::Stop, &job));
    }
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_job_that_only_the_real_submission_refuses_is_not_in_doubt() {
    let project = jobs::project(json!({"kind": "slurm", "sbatch_options": ["--mem=100T"]}));
    let call = launch(&project, "one", "0");
    says(project.write(&call), &["Failed", "sbatch"]);
    says(project.log(), &["Memory specification"]);
    assert_eq!(project.look_up(&call), Lookup::Absent);
}

#[test]
#[ignore = "needs .ci/servers"]
fn variables_cannot_set_reserved_options_but_can_set_others() {
    if !is_host() {
        return passes_with(&[
            ("SBATCH_ARRAY_INX", "1-3"),
            ("SBATCH_WAIT", "1"),
            ("SBATCH_CLUSTERS", "other"),
            ("SLURM_CLUSTERS", "other"),
            ("SBATCH_PARTITION", "short"),
        ]);
    }
    let project = slurm();
    let job = project.start(&launch(&project, "one", "wait"));
    let listed = output_of(&[
        "env",
        "-u",
        "SLURM_CLUSTERS",
        "squeue",
        "--noheader",
        "--format=%i %P",
        "--name",
        &job.job_id,
    ]);
    project.done(&project.call_on(Operation::Stop, &job));
    assert_eq!(listed, format!("{} short\n", job.external_id.unwrap()));
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_time_limit_is_the_cause_and_slurms_line_is_in_the_output() {
    let project = jobs::project(json!({"kind": "slurm", "sbatch_options": ["--time=30"]}));
    let job = project.start(&launch(&project, "one", "wait"));
    grandchild(&project, &job);
    let id = format!("JobId={}", job.external_id.as_ref().unwrap());
    output_of(&["scontrol", "update", &id, "EndTime=now+1"]);
    // This cluster forgets a job sooner than the back-off ends, so ask each time.
    eventually(|| {
        std::fs::write(project.environment.local.join("providers/it.squeue"), "").unwrap();
        !project.poll(&job).state.is_active()
    });
    let report = project.poll(&job);
    assert_eq!(
        (report.state, report.cause),
        (JobState::Failed, Some(JobCause::Timeout))
    );
    says(log_of(&project, &job).text, &["DUE TO TIME LIMIT"]);
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_node_that_cannot_see_the_project_is_explained() {
    let mut project = slurm();
    let _folder = hide_from_nodes(&mut project);
    let job = project.start(&launch(&project, "one", "0"));
    assert_eq!(ended(&project, &job).cause, Some(JobCause::LaunchFailed));
    says(
        log_of(&project, &job).message,
        &["JobLaunchFailure", "same path"],
    );
}
