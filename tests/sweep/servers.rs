//! examples/sweep with real scikit-learn, on each scheduler, and a real MLflow. `.ci/servers`
//! provides them.

use std::env;
use std::process::Command;

use serde_json::json;

use super::support::eventually;
use super::*;

/// Three arms and then two, with four seeds each, and one sync.
const JOBS: usize = 21;

fn curl(arguments: &[&str]) -> Value {
    let output = Command::new("curl")
        .args(["--fail", "--silent", "--show-error"])
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Runs the example with `kind` in place of its one line that names the scheduler, and gives the
/// jobs' ids.
fn run_example(kind: &str) -> Vec<String> {
    let project = Project::with(&edited(
        &example_file("sweep/registry.yaml"),
        "kind: process",
        kind,
    ));
    project.write("train.py", example_file("digits/train.py"));
    let todo = project.approved_sweep();
    let question = project.run_to_gate();
    says(&question, "Promote large_forest");
    says(&question, "on the holdout: improved");
    assert!(!project.root.join("production").exists());
    let retired =
        &project.ok("ml-experiment compare --goal-id digits --arm single_tree")["comparison"];
    assert_eq!(
        (
            text(&retired["lane"]),
            text(&retired["primary_metric_status"])
        ),
        ("retired", "regressed")
    );

    assert_eq!(project.approve()["gate_id"], "gate-2");
    project.run_to_end(&todo);
    let synced: Value = serde_json::from_str(&project.read("production/metrics.json")).unwrap();
    assert_eq!(
        (text(&synced["model"]), text(&synced["split"])),
        ("large_forest", "holdout")
    );
    let jobs = project.names_in(".loopx/local/jobs");
    assert_eq!((jobs.len(), project.spent()), (JOBS, 7));
    jobs
}

#[test]
#[ignore = "needs .ci/servers"]
fn the_example_trains_as_local_processes() {
    run_example("kind: process");
}

#[test]
#[ignore = "needs .ci/servers"]
fn the_example_trains_on_ray_through_squid() {
    let url = env::var("LOOPX_TEST_RAY_URL").unwrap();
    // Only Squid can resolve this name. `.ci/servers` sets HTTP_PROXY for these tests.
    let jobs = run_example(
        "kind: ray\n    url: http://ray.test:8265\n    allow_http: true\n    \
         credential: {env: RAY_AUTH_TOKEN}",
    );
    let passed = std::fs::read_to_string(env::var("LOOPX_TEST_SQUID_LOG").unwrap()).unwrap();
    let submissions = passed.matches("POST http://ray.test:8265/api/jobs/ ");
    assert_eq!(submissions.count(), JOBS);
    let token = format!(
        "Authorization: Bearer {}",
        env::var("RAY_AUTH_TOKEN").unwrap()
    );
    let listed = curl(&["--header", &token, &format!("{url}/api/jobs/")]);
    let is_ours = |job: &&Value| {
        jobs.iter().any(|id| job["submission_id"] == **id) && job["status"] == "SUCCEEDED"
    };
    assert_eq!(
        listed.as_array().unwrap().iter().filter(is_ours).count(),
        JOBS
    );
}

#[test]
#[ignore = "needs .ci/servers"]
fn the_example_trains_on_slurm() {
    let jobs = run_example("kind: slurm");
    let finished = || {
        let log = std::fs::read_to_string(env::var("LOOPX_TEST_SLURM_LOG").unwrap()).unwrap();
        jobs.iter()
            .map(|id| log.matches(&format!("Name={id}")).count())
            .sum::<usize>()
    };
    eventually("Slurm logged every job", || finished() >= JOBS);
    assert_eq!(finished(), JOBS);
}

const TRACKED: &str = "\
goals:
  - id: g
    domain_packs:
      ml_experiment:
        enabled: true
        autonomy: advisory
        allowed_actions: [observe_external_jobs, ingest_metrics]
        capability_requirements: [external_evidence_poll]
        providers: [mlflow]
        board: {primary_metric: val/auc, direction: higher_is_better}
providers:
  mlflow:
    kind: http
    operations:
      poll:
        url: API/get?run_id={run_id}
        params: {run_id: {type: token}}
";

#[test]
#[ignore = "needs .ci/servers"]
fn observe_follows_a_run_in_mlflow() {
    let api = format!(
        "{}/api/2.0/mlflow/runs",
        env::var("LOOPX_TEST_MLFLOW_URL").unwrap()
    );
    let post =
        |verb: &str, body: Value| curl(&["--json", &body.to_string(), &format!("{api}/{verb}")]);
    let run_id = post("create", json!({"experiment_id": "0"}))["run"]["info"]["run_id"].take();
    let log = |step: u32, value: f64| {
        post(
            "log-metric",
            json!({"run_id": run_id, "key": "val/auc", "value": value, "step": step, "timestamp": 1}),
        );
    };
    let project = Project::with(&edited(TRACKED, "API", &api));
    project.install("mlflow");
    let line = |id: &str| {
        format!("ml-experiment observe --goal-id g --experiment-id e --arm wide --run-id {id}")
    };
    let observe = || {
        project.ok(&line(text(&run_id)));
        let runs = project.rows("ml_experiment", "runs");
        assert_eq!(
            (runs.len(), &runs[0]["seed"], &runs[0]["lineage"]["task_id"]),
            (1, &json!(7), &run_id)
        );
        json!([runs[0]["status"], runs[0]["metrics"]["val/auc"]["value"]])
    };

    post(
        "log-parameter",
        json!({"run_id": run_id, "key": "seed", "value": "7"}),
    );
    assert_eq!(observe(), json!(["unfinished", null]));
    log(1, 0.625);
    assert_eq!(observe(), json!(["unfinished", 0.625]));
    log(2, 0.8125);
    post("update", json!({"run_id": run_id, "status": "FINISHED"}));
    assert_eq!(observe(), json!(["finished", 0.8125]));
    says(
        &project.refused(&line("0123abcd"), "pack_refused")["error"],
        "404",
    );
}
