//! Which run a file is, and withdrawing one.

use super::*;

const RUN: &str = "step,auc,latency\n1,0.7,10\n";
const LONGER: &str = "step,auc,latency\n1,0.7,10\n2,0.8,10\n";

impl Lab {
    fn conflicts(&mut self, path: &str, contents: &str, flags: Value) {
        self.host.file(path, contents);
        let flags = merged(json!({"experiment_id": "exp", "file": path}), flags);
        assert_eq!(self.refused("ingest", flags).code, "run_conflict");
    }

    /// The seeds that count, and the withdrawn ones.
    fn seeds(&mut self) -> Value {
        let listed = self.ok("runs", json!({}));
        json!([
            column(&listed["runs"], "seed"),
            column(&listed["withdrawn"], "seed")
        ])
    }

    fn withdraw(&mut self, arm: &str, seeds: Value) -> Value {
        self.ok(
            "ingest",
            json!({"experiment_id": "exp", "withdraw": true, "arm": arm, "seed": seeds}),
        )
    }
}

#[test]
fn a_file_outside_the_project_is_known_by_its_bytes() {
    let (mut lab, path) = (Lab::new(), "/scratch/holdout/m.csv");
    let other = "step,auc,latency\n1,0.6,10\n";
    let flags =
        |seed: i64, more| merged(json!({"arm": "wide", "split": "eval", "seed": seed}), more);
    lab.host.file(path, RUN);
    let no_split = json!({"experiment_id": "exp", "file": path, "arm": "wide"});
    assert_eq!(lab.refused("ingest", no_split).code, "unknown_split");

    lab.ingest(path, RUN, flags(1, json!({})));
    assert_eq!(lab.ingest(path, LONGER, flags(1, json!({})))["updated"], 1);
    lab.conflicts(path, other, flags(1, json!({})));
    lab.ingest(path, other, flags(1, json!({"replace": true})));
    assert_eq!(lab.ingest(path, RUN, flags(2, json!({})))["inserted"], 1);
    lab.conflicts(path, RUN, flags(3, json!({})));
    lab.ingest(path, RUN, flags(3, json!({"assume": "separate_runs"})));
    assert_eq!(lab.seeds(), json!([[2, 3, 1], []]));
}

#[test]
fn one_file_is_one_arm() {
    let (mut lab, path) = (Lab::new(), "runs/wide/seed1.csv");
    lab.ingest(path, RUN, json!({}));
    lab.conflicts(path, RUN, json!({"arm": "deep"}));
    lab.conflicts(path, LONGER, json!({"arm": "deep"}));
    lab.ingest(path, RUN, json!({"arm": "deep", "replace": true}));
    let listed = lab.ok("runs", json!({}));
    assert_eq!(
        (
            column(&listed["runs"], "arm"),
            column(&listed["withdrawn"], "arm")
        ),
        (json!(["deep"]), json!(["wide"]))
    );
}

#[test]
fn only_a_file_that_has_grown_keeps_its_labels() {
    let state = |values: &str| format!(r#"{{"step": [1, 2, 3], "auc": [{values}]}}"#);
    for (before, after, keeps) in [
        (RUN.to_owned(), LONGER.to_owned(), true),
        (LONGER.into(), LONGER.replace('\n', "\r\n"), true),
        (state("0.5, 0.6, null"), state("0.5, 0.6, 0.7"), true),
        (LONGER.into(), LONGER.replace("0.8", "0.9"), false),
        (RUN.into(), LONGER.replace("0.7", "0.6"), false),
        (LONGER.into(), RUN.into(), false),
        (state("0.5, 0.6, null"), state("0.5, 0.65, 0.7"), false),
    ] {
        let (mut lab, path) = (Lab::new(), "runs/wide/seed1.log");
        lab.ingest(
            path,
            &before,
            json!({"eval_window": "v1", "code_ref": "abc", "param": "lr=1"}),
        );
        let notes = lab.ingest(path, &after, json!({}))["notes"].to_string();
        let run = &lab.ok("runs", json!({}))["runs"][0];
        for label in ["eval_window", "code_ref", "params"] {
            assert_eq!(run.get(label).is_some(), keeps, "{label}: {after}");
        }
        assert_eq!(notes.contains("--eval-window"), !keeps, "{notes}");
    }
}

#[test]
fn flags_for_new_files_relabel_no_old_one() {
    for old_window in [json!("v1"), Value::Null] {
        let mut lab = Lab::new();
        let first = if old_window.is_null() {
            json!({})
        } else {
            json!({"eval_window": "v1"})
        };
        lab.ingest("runs/baseline/seed1.csv", RUN, first);
        lab.host.file("runs/wide/seed1.csv", LONGER);
        let flags = json!({"experiment_id": "exp", "glob": "runs/*/*.csv", "eval_window": "v2"});
        assert_eq!(lab.ok("ingest", flags)["unchanged"], 1);
        let runs = &lab.ok("runs", json!({}))["runs"];
        assert_eq!(column(runs, "eval_window"), json!(["v2", old_window]));
    }
    let (mut lab, path) = (Lab::new(), "runs/wide/seed1.csv");
    lab.ingest(path, RUN, json!({}));
    assert_eq!(
        lab.ingest(path, RUN, json!({"code_ref": "abc"}))["updated"],
        1
    );
    lab.conflicts(path, RUN, json!({"code_ref": "def"}));
    assert_eq!(
        lab.ingest(path, RUN, json!({"code_ref": "def", "replace": true}))["updated"],
        1
    );
}

#[test]
fn a_whole_arm_can_be_withdrawn() {
    let mut lab = Lab::new();
    lab.arm("baseline", 0.8, json!({}))
        .arm("wide", 0.85, json!({}));
    lab.ingest("runs/wide/metrics.csv", RUN, json!({}));
    let all = json!({"experiment_id": "exp", "withdraw": true, "arm": "wide"});
    let one = merged(all.clone(), json!({"file": "runs/wide/metrics.csv"}));
    assert_eq!(lab.ok("ingest", one)["withdrawn"], json!(["wide"]));
    assert_eq!(
        lab.ok("ingest", all)["withdrawn"].as_array().unwrap().len(),
        5
    );
    assert_eq!(
        column(&lab.ok("runs", json!({}))["arms"], "arm"),
        json!(["baseline"])
    );
}

#[test]
fn one_file_is_one_seed() {
    let (mut lab, path) = (Lab::new(), "runs/wide/metrics.csv");
    lab.ingest(path, RUN, json!({}));
    lab.ingest(path, RUN, json!({"seed": 1, "replace": true}));
    assert_eq!(lab.seeds(), json!([[1], [null]]));
    lab.conflicts(path, RUN, json!({"seed": 2}));
    lab.conflicts(path, LONGER, json!({}));
    lab.conflicts(
        path,
        LONGER,
        json!({"file": [path, path], "seed": [2, 3], "replace": true}),
    );
    lab.ingest(path, "seed,auc\n2,0.6\n", json!({}));
    assert_eq!(lab.seeds(), json!([[1, 2], [null]]));
}

#[test]
fn a_file_may_be_rewritten_for_each_given_seed() {
    let (mut lab, path) = (Lab::new(), "out/metrics.csv");
    for seed in 1..=3 {
        let flags = json!({"arm": "wide", "seed": seed, "replace": seed == 3});
        let notes =
            lab.ingest(path, &format!("auc,latency\n0.7{seed},10\n"), flags)["notes"].to_string();
        assert_eq!(notes.contains("both runs count"), seed > 1, "{notes}");
    }
    lab.conflicts(
        path,
        "auc,latency\n0.71,10\n",
        json!({"arm": "wide", "seed": 4}),
    );
    assert_eq!(lab.seeds(), json!([[3, 2, 1], []]));
}

#[test]
fn a_withdrawn_run_is_not_judged_and_stays_in_sight() {
    let mut lab = Lab::new();
    lab.arm("baseline", 0.8, json!({}))
        .arm("wide", 0.85, json!({}));
    lab.ingest(
        "runs/wide/seed6.csv",
        "step,auc,latency\n1,nan,20\n",
        json!({}),
    );
    assert_eq!(
        lab.withdraw("wide", json!(6))["withdrawn"],
        json!(["wide seed 6"])
    );
    assert_eq!(lab.withdraw("wide", json!(6))["withdrawn"], json!([]));
    let reply = lab.ok("compare", json!({}));
    assert_eq!(
        (&reply["comparison"]["candidate"]["n"], &reply["withdrawn"]),
        (&json!(5), &json!(["wide seed 6 on eval"]))
    );
    assert_eq!(lab.seeds()[1], json!([6]));
    let unknown = json!({"experiment_id": "exp", "withdraw": true, "arm": "wide", "seed": 7});
    assert_eq!(lab.refused("ingest", unknown).code, "no_runs");

    lab.ingest("runs/wide/seed6.csv", RUN, json!({}));
    assert_eq!(lab.seeds()[1], json!([]));
}

#[test]
fn a_withdrawn_arm_still_competes_unless_its_files_went_to_another() {
    let mut lab = Lab::new();
    lab.arm("baseline", 0.8, json!({}))
        .arm("wide", 0.85, json!({}));
    lab.ingest("runs/wdie/seed6.csv", RUN, json!({}));
    lab.withdraw("wdie", json!(6));
    assert_eq!(lab.comparison("wide")["candidates"], 2);
    lab.ingest("runs/wdie/seed6.csv", RUN, json!({"arm": "wide"}));
    assert_eq!(lab.comparison("wide")["candidates"], 1);
    assert_eq!(
        lab.ok("runs", json!({"arm": "wdie"}))["withdrawn"][0]["seed"],
        6
    );
}
