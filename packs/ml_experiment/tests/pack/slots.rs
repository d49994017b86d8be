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
fn a_bare_name_does_not_show_that_a_file_is_the_same() {
    let mut lab = Lab::new();
    lab.ingest("m.csv", RUN, json!({"arm": "wide", "seed": 1}));
    assert_eq!(
        lab.ingest("m.csv", RUN, json!({"arm": "wide", "seed": 1}))["unchanged"],
        1
    );
    lab.conflicts("m.csv", LONGER, json!({"arm": "wide", "seed": 1}));
    assert_eq!(
        lab.ingest(
            "m.csv",
            LONGER,
            json!({"arm": "wide", "seed": 1, "replace": true})
        )["updated"],
        1
    );
    assert_eq!(
        lab.ingest("m.csv", RUN, json!({"arm": "wide", "seed": 2}))["inserted"],
        1
    );

    lab.conflicts("m.csv", RUN, json!({"arm": "wide", "seed": 3}));
    lab.ingest(
        "m.csv",
        RUN,
        json!({"arm": "wide", "file": ["m.csv", "m.csv"], "seed": [3, 2], "replace": true}),
    );
    assert_eq!(lab.seeds(), json!([[1, 2, 3], []]));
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
