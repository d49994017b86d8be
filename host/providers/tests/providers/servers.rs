//! Real Ray, Slurm, MLflow, Squid and HTTPS servers, which `.ci/servers` starts.

mod https;
mod ray;
mod slurm;

use std::time::Duration;
use std::{env, fs};

use loopx_kernel::intent::Job;
use loopx_kernel::provider::{Credential, JobState, Operation};
use loopx_providers::{LogPage, Lookup, Reading, read_job_log};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::jobs::{self, launch};
use crate::support::{Project, eventually, says};

fn ray() -> Project {
    let url = env::var("LOOPX_TEST_RAY_URL").unwrap();
    jobs::project(json!({"kind": "ray", "url": url, "credential": {"env": "RAY_AUTH_TOKEN"}}))
}

fn slurm() -> Project {
    jobs::project(json!({"kind": "slurm"}))
}

/// Moves the project to a folder that only the Ray head and this host can see.
fn hide_from_nodes(project: &mut Project) -> TempDir {
    let folder = tempfile::tempdir_in(env::var("LOOPX_TEST_UNSHARED_DIR").unwrap()).unwrap();
    project.environment.root = folder.path().into();
    project.environment.local = folder.path().join(".loopx/local");
    folder
}

fn log_of(project: &Project, job: &Job) -> LogPage {
    read_job_log(&project.environment, &job.job_id, 0, true).unwrap()
}

fn output_of(argv: &[&str]) -> String {
    let output = std::process::Command::new(argv[0])
        .args(&argv[1..])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs .ci/servers"]
fn ray_runs_once_and_reports() {
    jobs::runs_once_and_reports(&ray());
}

#[test]
#[ignore = "needs .ci/servers"]
fn ray_stops_and_restarts() {
    jobs::stops_and_restarts(&ray());
}

#[test]
#[ignore = "needs .ci/servers"]
fn ray_survives_a_killed_host() {
    jobs::survives_crashes(&ray(), 5, Duration::from_millis(15));
}

#[test]
#[ignore = "needs .ci/servers"]
fn ray_with_a_wrong_token_or_path_is_not_ready_and_never_says_absent() {
    let (mut wrong_token, mut wrong_path) = (ray(), ray());
    wrong_token.entry.credential = Some(Credential::File("secret".into()));
    wrong_path
        .entry
        .url
        .as_mut()
        .unwrap()
        .push_str("/elsewhere");
    for (project, why) in [(wrong_token, "`credential`"), (wrong_path, "404")] {
        let call = launch(&project, "one", "0");
        says(project.provider().missing(), &[why]);
        says(project.write(&call), &["Failed", why]);
        says(project.look_up(&call), &["Unknown", why]);
    }
}

#[test]
#[ignore = "needs .ci/servers"]
fn slurm_runs_stops_and_reports_even_after_it_has_forgotten() {
    let (finished, stopped) = (slurm(), slurm());
    let (good, long) = (
        jobs::runs_once_and_reports(&finished),
        jobs::stops_and_restarts(&stopped),
    );
    eventually(|| {
        let queue = output_of(&["squeue", "--states=all", "--format=%j"]);
        !queue.contains(good.job_id.as_str()) && !queue.contains(long.job_id.as_str())
    });
    assert_eq!(
        (finished.poll(&good).state, stopped.poll(&long).state),
        (JobState::Succeeded, JobState::Stopped)
    );
    let call = launch(&finished, "good", "0");
    assert_eq!(
        finished.look_up(&call),
        Lookup::Done {
            external_id: good.external_id.clone().unwrap()
        }
    );

    // What is left if sbatch lost its answer, and the job was cancelled and forgotten before it
    // began.
    let record = finished
        .environment
        .local
        .join("effects")
        .join(good.job_id.as_str());
    ["started", "submitted", "exit"]
        .iter()
        .for_each(|name| fs::remove_file(record.join(name)).unwrap());
    fs::remove_file(record.join("slurm_end")).unwrap();
    fs::remove_dir_all(finished.environment.local.join("jobs")).unwrap();
    says(finished.look_up(&call), &["Unknown", "forgets"]);
    assert_eq!(finished.poll(&good).state, JobState::Unknown);
}

#[test]
#[ignore = "needs .ci/servers"]
fn slurm_gets_each_job_once_from_a_killed_host() {
    for id in jobs::survives_crashes(&slurm(), 12, Duration::from_millis(8)) {
        let count = || {
            fs::read_to_string(env::var("LOOPX_TEST_SLURM_LOG").unwrap())
                .unwrap()
                .matches(&format!("Name={id}"))
                .count()
        };
        eventually(|| {
            output_of(&["squeue", "--noheader", "--name", &id]).is_empty() && count() > 0
        });
        assert_eq!(count(), 1);
    }
}

#[test]
#[ignore = "needs .ci/servers"]
fn slurm_applies_the_operators_options() {
    let refusing =
        jobs::project(json!({"kind": "slurm", "sbatch_options": ["--partition=nowhere"]}));
    says(
        refusing.write(&launch(&refusing, "one", "0")),
        &["Failed", "sbatch"],
    );
    says(refusing.log(), &["nvalid partition"]);

    let holding = jobs::project(json!({"kind": "slurm", "sbatch_options": ["--hold"]}));
    let job = holding.start(&launch(&holding, "one", "0"));
    says(holding.poll(&job), &["Queued", "workspace_created: false"]);
    holding.done(&holding.call_on(Operation::Stop, &job));
    assert_eq!(holding.poll(&job).state, JobState::Stopped);
}

#[test]
#[ignore = "needs .ci/servers"]
fn mlflow_answers_a_poll() {
    let api = format!(
        "{}/api/2.0/mlflow/runs",
        env::var("LOOPX_TEST_MLFLOW_URL").unwrap()
    );
    let post = |verb: &str, body: Value| -> Value {
        let reply = output_of(&[
            "curl",
            "--fail",
            "--json",
            &body.to_string(),
            &format!("{api}/{verb}"),
        ]);
        serde_json::from_str(&reply).unwrap()
    };
    let run_id = post("create", json!({"experiment_id": "0"}))["run"]["info"]["run_id"].clone();
    post(
        "log-metric",
        json!({"run_id": run_id, "key": "score", "value": 0.8125, "timestamp": 1}),
    );

    let poll = json!({"url": format!("{api}/get?run_id={{run_id}}"), "params": {"run_id": {"type": "token"}}});
    let project = Project::new(json!({"kind": "http", "operations": {"poll": poll}}));
    assert_eq!(project.provider().missing(), [""; 0]);
    let read =
        |run_id: Value| project.read(&project.call(Operation::Poll, "", json!({"run_id": run_id})));
    let Ok(Reading::Bytes(reply)) = read(run_id) else {
        panic!("no reply")
    };
    assert_eq!(
        serde_json::from_slice::<Value>(&reply).unwrap()["run"]["data"]["metrics"][0]["value"],
        0.8125
    );
    says(read(json!("0123abcd")), &["ProviderFailed", "404"]);
}
