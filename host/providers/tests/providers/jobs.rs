//! What every scheduler must do, with one entry that differs only in its `kind` and server.

use std::fs;
use std::time::Duration;

use loopx_kernel::intent::Job;
use loopx_kernel::policy::Call;
use loopx_kernel::provider::{JobReport, JobState, Operation};
use loopx_providers::{Lookup, Reading};
use serde_json::{Value, json};

use crate::support::{
    Project, SHELL_TEXT, crash_during_writes, eventually, is_alive, pid_in, says,
};

/// Notes its run in the project, writes its text as an artifact, and then exits or waits.
const SCRIPT: &str = r#"echo "$LOOPX_JOB_ID" >>runs; [ "$1" = "$LOOPX_WORKSPACE" ] && printf %s "$2" >"$1/out.txt"
[ "$3" != wait ] || { sleep 600 & echo $! >"$1/pid"; wait; }; exit "$3""#;

pub fn project(mut entry: Value) -> Project {
    let template = json!({
        "command": ["sh", "-c", SCRIPT, "job", "{workspace}", "{text}", "{then}"],
        "params": {"text": {"type": "text"}, "then": {"type": "token"}},
    });
    entry["operations"] = json!({"launch": template, "sync": template});
    entry["artifacts"] = json!({"out": "out.txt", "other": "deep/other"});
    entry["timeout_seconds"] = json!(120);
    Project::new(entry)
}

pub fn launch(project: &Project, key: &str, then: &str) -> Call {
    project.call(
        Operation::Launch,
        key,
        json!({"text": SHELL_TEXT, "then": then}),
    )
}

pub fn ended(project: &Project, job: &Job) -> JobReport {
    eventually(|| !project.poll(job).state.is_active());
    project.poll(job)
}

pub fn grandchild(project: &Project, job: &Job) -> String {
    pid_in(
        &project
            .environment
            .local
            .join("jobs")
            .join(job.job_id.as_str())
            .join("pid"),
    )
}

fn runs(project: &Project) -> Vec<String> {
    fs::read_to_string(project.path("runs"))
        .unwrap_or_default()
        .lines()
        .map(String::from)
        .collect()
}

pub fn runs_once_and_reports(project: &Project) -> Job {
    assert_eq!(project.provider().missing(), [""; 0]);
    let call = launch(project, "good", "0");
    assert_eq!(project.provider().preflight(&call), Ok(()));
    assert!(!project.environment.local.exists());
    assert_eq!(project.look_up(&call), Lookup::Absent);

    let job = project.start(&call);
    assert_eq!(project.start(&call), job);
    let report = JobReport {
        state: JobState::Succeeded,
        cause: None,
        exit_code: Some(0),
        workspace_created: true,
        artifacts: vec!["out".into()],
    };
    assert_eq!(ended(project, &job), report);
    assert_eq!(project.start(&call), job);
    assert_eq!(
        project.look_up(&call),
        Lookup::Done {
            external_id: job.external_id.clone().unwrap()
        }
    );
    assert_eq!(
        project.fetch(&job, "out"),
        Ok(Reading::Bytes(SHELL_TEXT.into()))
    );
    says(
        project.fetch(&job, "other"),
        &["ProviderFailed", "cannot read artifact `other`"],
    );
    assert!(!project.path("owned").exists());

    project.done(&project.call_on(Operation::Stop, &job));
    assert_eq!(project.poll(&job), report);
    let failing = project.start(&Call {
        operation: Operation::Sync,
        ..launch(project, "bad", "3")
    });
    assert_eq!(
        ended(project, &failing),
        JobReport {
            state: JobState::Failed,
            exit_code: Some(3),
            ..report
        }
    );
    assert_eq!(
        runs(project),
        [job.job_id.as_str(), failing.job_id.as_str()]
    );
    job
}

pub fn stops_and_restarts(project: &Project) -> Job {
    let first = project.start(&launch(project, "long", "wait"));
    let first_child = grandchild(project, &first);
    eventually(|| project.poll(&first).state == JobState::Running);

    let restart = project.call_on(Operation::Restart, &first);
    assert_eq!(project.look_up(&restart), Lookup::Absent);
    let second = project.start(&restart);
    assert_eq!(project.poll(&first).state, JobState::Stopped);
    eventually(|| !is_alive(&first_child));
    let second_child = grandchild(project, &second);
    assert_eq!(project.start(&restart), second);

    let stop = project.call_on(Operation::Stop, &second);
    assert_eq!(project.look_up(&stop), Lookup::Absent);
    let external_id = project.done(&stop);
    assert_eq!(project.look_up(&stop), Lookup::Done { external_id });
    assert_eq!(project.poll(&second).state, JobState::Stopped);
    eventually(|| !is_alive(&second_child));
    assert_eq!(
        runs(project),
        [first.job_id.as_str(), second.job_id.as_str()]
    );
    second
}

/// Returns the ids of the jobs, each of which ran once.
pub fn survives_crashes(project: &Project, rounds: u32, step: Duration) -> Vec<String> {
    let calls = crash_during_writes(project, rounds, step, |key| launch(project, key, "0"));
    for call in &calls {
        let job = Job {
            job_id: call.effect_ref.clone(),
            external_id: None,
            template: call.operation,
            params: call.params.clone(),
        };
        assert_eq!(ended(project, &job).state, JobState::Succeeded);
    }
    let (mut ids, mut ran): (Vec<_>, _) = (
        calls
            .into_iter()
            .map(|call| call.effect_ref.to_string())
            .collect(),
        runs(project),
    );
    ids.sort();
    ran.sort();
    assert_eq!(ran, ids);
    ids
}
