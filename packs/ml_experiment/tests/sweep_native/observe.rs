//! `observe`, at advisory.

use loopx_sdk::Autonomy;

use super::*;

#[test]
fn it_records_the_jobs_that_have_ended_and_starts_none() {
    let mut lab = Lab::approved(&["good"]);
    lab.step();
    lab.host.context.contract.autonomy = Autonomy::Advisory;
    lab.misbehave(|call| {
        is(call, Operation::Poll, "good/eval/seed2").then(|| job(JobState::Running))
    });
    let output = lab.host.command("observe", json!({})).unwrap().output;
    assert_eq!(output["states"], json!({"done": 3, "running": 1, "due": 6}));
    assert_eq!(
        [0, 1, 4].map(|line| &output["runs"][line]["state"]),
        ["running", "done", "due"]
    );
    let run = lab.host.collection("runs")[0].clone();
    assert_eq!(
        (&run["status"], &run["lineage"]["task_id"]),
        (&json!("finished"), &json!("fx-1"))
    );
    assert_eq!(
        run["metrics"]["auc"]["value"],
        0.7 + noise("exp/baseline/eval/seed1")
    );
    assert_eq!(lab.writes.borrow().len(), 4);
}

/// Run `rN` has seed N, and only `r3` still runs.
fn with_tracker() -> Lab {
    let mut lab = Lab::new(&["good"]);
    lab.host.context.contract.autonomy = Autonomy::Advisory;
    lab.host
        .provider(json!({"name": "mlflow", "operations": {"poll": {"id": {"type": "token"}}}}))
        .unwrap();
    lab.misbehave(|call| {
        let Some(seed) = call.params["id"].as_str()?.strip_prefix(['r', 's']) else {
            return Some(Answer::Failed("it answered 404".into()));
        };
        let data =
            json!({"metrics": [{"key": "auc", "value": 0.75, "step": 3}], "params": [{"key": "seed", "value": seed}]});
        let status = if seed == "3" { "RUNNING" } else { "FINISHED" };
        Some(Answer::File(json!({"run": {"info": {"status": status}, "data": data}}).to_string().into()))
    });
    lab
}

fn flags(more: Value) -> Value {
    merged(json!({"experiment_id": "tracked", "arm": "wide"}), more)
}

#[test]
fn a_trackers_runs_keep_their_state_seed_and_id() {
    let mut lab = with_tracker();
    for _ in 0..2 {
        let output = lab
            .host
            .command("observe", flags(json!({"run_id": ["r1", "r3"]})))
            .unwrap()
            .output;
        assert_eq!(output["states"], json!({"finished": 1, "unfinished": 1}));
    }
    let runs = lab.host.collection("runs");
    let kept: Value = runs
        .iter()
        .map(|run| json!([run["seed"], run["lineage"]["task_id"], run["status"]]))
        .collect();
    assert_eq!(
        kept,
        json!([[1, "r1", "finished"], [3, "r3", "unfinished"]])
    );
}

#[test]
fn a_trackers_run_is_never_counted_twice_or_under_another_seed() {
    let mut lab = with_tracker();
    lab.host
        .command("observe", flags(json!({"run_id": ["r1"]})))
        .unwrap();
    for (more, code) in [
        (json!({"run_id": ["r1"], "arm": "narrow"}), "run_conflict"),
        (json!({"run_id": ["s1"]}), "run_conflict"),
        (json!({"run_id": ["r2", "s2"]}), "ambiguous_run"),
        (json!({"run_id": ["r2"], "seed": [4]}), "wrong_seed"),
        (json!({"run_id": ["r2", "gone"]}), "poll_failed"),
        (
            json!({"run_id": ["r2"], "provider": "trainer"}),
            "no_tracker",
        ),
        (json!({}), "invalid_argument"),
    ] {
        assert_eq!(
            lab.host.command("observe", flags(more)).unwrap_err().code,
            code
        );
        assert_eq!(lab.host.collection("runs").len(), 1);
    }
    lab.host
        .command("observe", flags(json!({"run_id": ["s1"], "replace": true})))
        .unwrap();
    assert_eq!(lab.host.collection("runs")[0]["lineage"]["task_id"], "s1");
}

#[test]
fn a_trackers_run_that_has_logged_nothing_is_recorded_unless_it_claims_to_be_finished() {
    for (status, recorded) in [
        ("RUNNING", Ok("unfinished")),
        ("FAILED", Ok("failed")),
        ("FINISHED", Err("no_metrics")),
    ] {
        let mut lab = with_tracker();
        let reply = json!({"run": {"info": {"status": status}, "data": {}}}).to_string();
        lab.misbehave(move |_| Some(Answer::File(reply.clone().into())));
        let observed = lab
            .host
            .command("observe", flags(json!({"run_id": ["r1"]})));
        let state = observed
            .map(|reply| reply.output["runs"][0]["state"].clone())
            .map_err(|failure| failure.code);
        assert_eq!(state, recorded.map(Value::from).map_err(String::from));
    }
}

#[test]
fn a_deleted_run_has_failed() {
    let mut lab = with_tracker();
    let info = json!({"status": "FINISHED", "lifecycle_stage": "deleted"});
    let data = json!({"metrics": [{"key": "auc", "value": 0.75}]});
    let reply = json!({"run": {"info": info, "data": data}}).to_string();
    lab.misbehave(move |_| Some(Answer::File(reply.clone().into())));
    let observed = lab
        .host
        .command("observe", flags(json!({"run_id": ["r1"]})));
    assert_eq!(observed.unwrap().output["states"], json!({"failed": 1}));
}
