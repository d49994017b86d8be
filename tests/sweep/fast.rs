//! The example sweep with five seeds, and a shell script in place of training. The script counts
//! its own starts.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use super::support::eventually;
use super::*;

const PROMOTE: &str = "Promote large_forest of sweep forests and sync it to production?";

fn project() -> Project {
    let registry = edited(
        &example_file("sweep/registry.yaml"),
        "python3, train.py",
        "sh, job.sh",
    );
    let registry = edited(
        &registry,
        " seeds: 4",
        " seeds: 5\n          max_parallel: 5",
    );
    let project = Project::with(&edited(&registry, "id: digits", "id: g"));
    project.write("job.sh", include_str!("job.sh"));
    project
}

impl Project {
    fn edit_registry(&self, from: &str, to: &str) {
        self.set_registry(&edited(&self.registry(), from, to));
    }

    /// How many jobs began, and how many different runs they were.
    fn started(&self) -> (usize, usize) {
        let log = self.read("started");
        (
            log.lines().count(),
            log.lines().collect::<BTreeSet<_>>().len(),
        )
    }

    fn remove(&self, path: &str) {
        fs::remove_file(self.root.join(path)).unwrap();
    }

    fn job(&self, key: &str) -> Value {
        let jobs = self.ok("job list --limit 100")["jobs"].take();
        jobs.as_array()
            .unwrap()
            .iter()
            .find(|job| job["key"] == key)
            .unwrap_or_else(|| panic!("{jobs}"))
            .clone()
    }
}

#[test]
fn one_approval_runs_to_the_promotion_gate_and_a_second_syncs() {
    let project = project();
    project.install("trainer");
    let todo = project.add_todo("--pack ml_experiment");
    says(&project.run_to_gate(), "Run sweep forests");
    assert_eq!((project.started(), project.spent()), ((0, 0), 0));
    says(
        &project.approve()["terms"],
        "seed: at least 1 and at most 15",
    );

    project.write("fail-large_forest-2", "");
    says(&project.run_to_gate(), PROMOTE);
    assert_eq!((project.started(), project.spent()), ((26, 25), 6));
    assert_eq!(
        project.job("forests/large_forest/eval/seed2/attempt2")["operation"],
        "restart"
    );
    let ledger = project.rows("ml_experiment", "hypotheses");
    let statuses: Value = ledger
        .iter()
        .map(|row| (text(&row["route"]), row["status"].clone()))
        .collect();
    assert_eq!(
        statuses,
        json!({"large_forest": "supported", "single_tree": "retired"})
    );
    says(&project.run_to_gate(), PROMOTE);
    assert!(!project.root.join("production").exists());

    project.approve();
    project.run_to_end(&todo);
    assert!(
        project
            .read("production/metrics.json")
            .starts_with(r#"{"seed": 11, "accuracy": 0.80"#)
    );
    assert_eq!((project.started(), project.spent()), ((26, 25), 8));
}

#[test]
fn a_host_killed_among_five_launches_ends_with_five_jobs() {
    for point in ["before_receipt#3", "after_receipt#3", "intents_stored"] {
        let project = project();
        project.approved_sweep();
        project.write("hold", "");
        project.crash(point, "turn run");
        project.ok("turn resume");
        eventually("five jobs began", || project.started().0 >= 5);
        assert_eq!(
            (
                project.started(),
                project.names_in(".loopx/local/jobs").len()
            ),
            ((5, 5), 5),
            "{point}"
        );
        project.remove("hold");
        if point == "before_receipt#3" {
            says(&project.run_to_gate(), PROMOTE);
            assert_eq!((project.started(), project.spent()), ((25, 25), 5));
        }
    }
}

#[test]
fn a_resumed_turn_launches_no_second_wave_under_its_one_slot() {
    let project = project();
    project.approved_sweep();
    project.crash("after_receipt#5", "turn run");
    eventually("the first wave ended", || {
        project.ok("job poll");
        let jobs = project.ok("job list")["jobs"].take();
        jobs.as_array()
            .unwrap()
            .iter()
            .all(|job| job["job_state"] == "succeeded")
    });
    project.ok("turn resume");
    assert_eq!(project.ok("job list")["jobs"].as_array().unwrap().len(), 5);
    says(&project.run_to_gate(), PROMOTE);
    assert_eq!((project.started(), project.spent()), ((25, 25), 5));
}

#[test]
fn a_host_killed_again_and_again_repeats_nothing() {
    let project = project();
    let todo = project.approved_sweep();
    for point in [
        "intents_stored",
        "before_send#2",
        "validation",
        "before_receipt#3",
        "durable_writeback",
    ] {
        project.crash(point, "turn run --until-idle");
    }
    says(&project.run_to_gate(), PROMOTE);
    project.approve();
    project.crash("before_receipt", "turn run");
    project.run_to_end(&todo);
    assert_eq!(
        (
            project.started(),
            project.names_in(".loopx/local/jobs").len()
        ),
        ((25, 25), 26)
    );
}

#[test]
fn at_advisory_no_job_starts_and_observe_collects_those_that_did() {
    let project = project();
    let todo = project.approved_sweep();
    project.ok("turn run");
    project.edit_registry("autonomy: delivery", "autonomy: advisory");
    let observe = || project.ok("ml-experiment observe --goal-id g");
    eventually("the first wave was read", || {
        observe()["states"] == json!({"due": 10, "done": 5})
    });
    let runs = project.rows("ml_experiment", "runs");
    let run = runs
        .iter()
        .find(|run| run["arm"] == "baseline" && run["seed"] == 1)
        .unwrap();
    assert_eq!(run["metrics"]["accuracy"]["value"], 0.707);
    assert_eq!(
        run["lineage"]["task_id"],
        project.job("forests/baseline/eval/seed1/attempt1")["job_id"]
    );

    let refusal = project.call("turn run --until-idle");
    says(&refusal["error"], "the owner must set `autonomy: delivery`");
    assert_eq!(
        (project.todo(&todo)["status"].take(), project.started()),
        (json!("review"), (5, 5))
    );
}

#[test]
fn a_board_edited_after_approval_is_asked_about_again() {
    let project = project();
    project.approved_sweep();
    project.edit_registry("min_effect: 0.01", "min_effect: 0.02");
    says(
        &project.run_to_gate(),
        "no longer holds: the pack's registry entry changed",
    );
    assert_eq!(project.started(), (0, 0));
}

#[test]
fn a_board_edited_in_the_middle_of_a_wave_stops_its_launches_until_the_owner_approves_again() {
    let project = project();
    let todo = project.approved_sweep();
    project.crash("after_receipt#2", "turn run");
    project.edit_registry("min_effect: 0.01", "min_effect: 0.02");
    says(
        &project.run_to_gate(),
        "no longer holds: the pack's registry entry changed",
    );
    assert_eq!(project.names_in(".loopx/local/jobs").len(), 2);
    project.approve();
    says(&project.run_to_gate(), PROMOTE);
    assert_eq!(project.started(), (25, 25));

    project.approve();
    project.edit_registry("min_effect: 0.02", "min_effect: 0.03");
    says(&project.run_to_gate(), PROMOTE);
    assert!(!project.root.join("production").exists());
    project.approve();
    project.run_to_end(&todo);
    assert!(project.root.join("production/DONE").exists());
}

#[test]
fn the_grant_follows_the_sweeps_settings() {
    let project = project();
    project.edit_registry(
        "max_parallel: 5",
        "holdout_seeds: 7\n          approval_hours: 2",
    );
    project.install("trainer");
    project.add_todo("--pack ml_experiment");
    project.run_to_gate();
    let grant = project.approve()["grant"].take();
    assert_eq!(
        (
            &grant["valid_seconds"],
            grant["params"]["seed"]["max"].as_f64()
        ),
        (&json!(7_200), Some(17.0))
    );
}

#[test]
fn a_retired_arms_job_is_stopped_and_one_that_the_owner_stopped_waits_for_the_owner() {
    let project = project();
    project.approved_sweep();
    project.write("hold", "");
    project.ok("turn run");
    eventually("five jobs began", || project.started().0 == 5);
    project.ok(
        "ml-experiment hypothesis --goal-id g --hypothesis-id forests:single_tree --status retired",
    );
    let job = project.job("forests/baseline/eval/seed1/attempt1");
    project.ok(&format!(
        "job stop --job-id {} --as-owner",
        text(&job["job_id"])
    ));
    project.ok("turn run --until-idle --max-turns 1");
    project.ok("job poll");
    assert_eq!(
        project.job("forests/single_tree/eval/seed1/attempt1")["job_state"],
        "stopped"
    );
    project.remove("hold");
    says(
        &project.run_to_gate(),
        "Launch 1 run again? No result came of baseline seed 1 (its job was stopped",
    );
    assert_eq!(project.started(), (5, 5));
    project.approve();
    says(&project.run_to_gate(), PROMOTE);
    assert_eq!(project.started(), (22, 21));
}

#[test]
fn an_edited_script_stops_the_sweep_and_a_failed_seed_names_its_log() {
    let project = project();
    project.edit_registry("read_scope: [train.py]", "read_scope: [job.sh]");
    project.edit_registry("max_parallel: 5", "max_parallel: 5\n          restarts: 0");
    let todo = project.approved_sweep();
    project.write("fail-small_forest-1", "");
    let refusal = project.call("turn run --until-idle --max-wait 10m");
    let job = project.job("forests/baseline/eval/seed1/attempt1");
    let log = format!("job log --job-id {}", text(&job["job_id"]));
    says(
        &refusal["error"],
        "baseline seed 1 (its job failed with exit code 1",
    );
    says(&refusal["error"], &log);
    assert_eq!(project.ok(&log)["job_state"], "failed");

    project.write("job.sh", concat!(include_str!("job.sh"), "# Mended.\n"));
    project.ok(&format!("todo accept --todo-id {todo} --as-owner"));
    says(&project.run_to_gate(), "The training code changed");
    project.approve();
    says(&project.run_to_gate(), PROMOTE);
    assert_eq!(project.started(), (26, 25));
}

#[test]
fn a_glob_names_a_metric_file_whose_name_the_job_chooses() {
    let project = project();
    project.edit_registry("metrics: metrics.json", "metrics: 'events.out.*'");
    let script = edited(include_str!("job.sh"), "metrics.json", "events.out.$$");
    project.write("job.sh", script);
    project.approved_sweep();
    says(&project.run_to_gate(), PROMOTE);
    assert_eq!(project.started(), (25, 25));
}

#[test]
fn a_misspelt_setting_is_refused_with_its_place() {
    let project = project();
    project.edit_registry("max_parallel", "max_paralel");
    let refusal = project.refused("ml-experiment observe --goal-id g", "registry_invalid");
    assert!(refusal.to_string().contains("max_parallel"), "{refusal}");
}
