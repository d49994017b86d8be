//! Ray with a second node, which alone has a GPU.

use std::env;

use loopx_kernel::intent::Job;
use loopx_kernel::provider::{JobCause, JobState, Operation};
use serde_json::{Value, json};

use super::{hide_from_nodes, log_of, output_of};
use crate::jobs::ended;
use crate::support::{Project, says};

fn project(launch: Value) -> Project {
    Project::new(json!({
        "kind": "ray",
        "url": env::var("LOOPX_TEST_RAY_URL").unwrap(),
        "credential": {"env": "RAY_AUTH_TOKEN"},
        "timeout_seconds": 120,
        "operations": {"launch": launch},
    }))
}

fn start(project: &Project) -> Job {
    project.start(&project.call(Operation::Launch, "one", Value::Null))
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_job_that_needs_a_gpu_runs_on_the_node_that_has_one() {
    let project = project(json!({
        "command": ["sh", "-c", "echo \"$GREETING from GPU $CUDA_VISIBLE_DEVICES\""],
        "resources": {"gpus": 1, "cpus": 0.5, "memory_mib": 64, "custom": {"second_node": 1}},
        "runtime_env": {"env_vars": {"GREETING": "hello"}},
    }));
    let job = start(&project);
    assert_eq!(ended(&project, &job).state, JobState::Succeeded);
    assert_eq!(log_of(&project, &job).text, "hello from GPU 0\n");

    let url = format!("{}/api/jobs/{}", project.entry.url.unwrap(), job.job_id);
    let token = env::var("RAY_AUTH_TOKEN").unwrap();
    let details = output_of(&["curl", "--fail", "--oauth2-bearer", &token, &url]);
    let details: Value = serde_json::from_str(&details).unwrap();
    assert_eq!(
        details["driver_agent_http_address"],
        "http://127.0.0.2:9002"
    );
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_node_that_cannot_see_the_project_says_so() {
    let mut project = project(json!({"command": ["true"], "resources": {"gpus": 1}}));
    let _folder = hide_from_nodes(&mut project);
    let job = start(&project);
    assert_eq!(
        ended(&project, &job).cause,
        Some(JobCause::ProjectNotVisible)
    );
    says(
        log_of(&project, &job).message,
        &["cannot see the project at"],
    );
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_broken_runtime_env_is_the_cause_and_rays_message_is_kept() {
    let project = project(json!({"command": ["true"], "runtime_env": {"conda": "missing"}}));
    let job = start(&project);
    assert_eq!(ended(&project, &job).cause, Some(JobCause::LaunchFailed));
    says(log_of(&project, &job).message, &["conda"]);
}
