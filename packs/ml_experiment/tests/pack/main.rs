//! The pack through the SDK's native harness.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod compare;
mod front;
mod guesses;
mod ingest;
mod layouts;
mod ledger;
mod likeness;
mod plans;
mod record;
mod report;
mod rounds;
mod simulation;
mod slots;
mod tables;

use loopx_pack_ml_experiment::MlExperiment;
use loopx_sdk::testing::Harness;
use loopx_sdk::{Failure, Value, json};

/// Five seeds' noise. Arms use it in different orders, so that pairing gains nothing.
const NOISE: [f64; 5] = [0.002, -0.003, 0.0, 0.004, -0.003];

struct Lab {
    host: Harness<MlExperiment>,
}

fn merged(mut base: Value, changes: Value) -> Value {
    base.as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    base
}

impl Lab {
    fn without_board() -> Self {
        Self {
            host: Harness::new(),
        }
    }

    fn new() -> Self {
        let mut lab = Self::without_board();
        lab.board(json!({}));
        lab
    }

    fn board(&mut self, changes: Value) {
        let guardrail =
            json!({"metric": "latency", "direction": "lower_is_better", "tolerance_percent": 10});
        let board = json!({"primary_metric": "auc", "direction": "higher_is_better",
            "min_effect": 0.01, "guardrails": [guardrail]});
        self.host.settings(json!({"board": merged(board, changes)}));
    }

    fn ok(&mut self, command: &str, arguments: Value) -> Value {
        self.host
            .command(command, arguments)
            .unwrap_or_else(|failure| panic!("{command}: {failure}"))
            .output
            .into()
    }

    fn refused(&mut self, command: &str, arguments: Value) -> Failure {
        self.host
            .command(command, arguments)
            .expect_err("it should be refused")
    }

    /// Records five seeds of an arm around `auc`. `flags` may also hold its `latency`.
    fn arm(&mut self, arm: &str, auc: f64, flags: Value) -> &mut Self {
        let mut flags = merged(json!({"experiment_id": "exp", "latency": 20}), flags);
        let latency = flags.as_object_mut().unwrap().remove("latency").unwrap();
        let folder = if flags["split"] == "holdout" {
            "holdout"
        } else {
            "runs"
        };
        for seed in 0..5 {
            let value = auc + NOISE[(seed + if arm == "baseline" { 0 } else { 2 }) % 5];
            let file = format!(
                "step,auc,latency\n1,0.5,99\n{},{value},{latency}\n",
                folder.len()
            );
            self.host
                .file(&format!("{folder}/{arm}/seed{}.csv", seed + 1), file);
        }
        self.ok(
            "ingest",
            merged(flags, json!({"glob": format!("{folder}/{arm}/*.csv")})),
        );
        self
    }

    fn ingest(&mut self, path: &str, contents: &str, flags: Value) -> Value {
        self.host.file(path, contents);
        self.ok(
            "ingest",
            merged(json!({"experiment_id": "exp", "file": path}), flags),
        )
    }

    fn comparison(&mut self, arm: &str) -> Value {
        self.ok("compare", json!({"arm": arm}))["comparison"].take()
    }
}

fn with_a_gain() -> Lab {
    let mut lab = Lab::new();
    lab.arm("baseline", 0.8, json!({}))
        .arm("wide", 0.85, json!({}));
    lab
}

#[track_caller]
fn says(text: &Value, words: &str) {
    let is_said = text.as_str().is_some_and(|text| text.contains(words));
    assert!(is_said, "{text} should say {words:?}");
}

fn column(list: &Value, field: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

fn assert_blocked(comparison: &Value, code: &str) {
    assert_eq!(comparison["promotion_eligible"], false, "{comparison}");
    assert_eq!(comparison["blockers"][0]["code"], code, "{comparison}");
}

#[test]
fn the_saved_manifest_is_fresh() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/manifest.json");
    let derived = format!("{:#}\n", loopx_sdk::manifest::<MlExperiment>().unwrap());
    if std::env::var_os("LOOPX_REFRESH").is_some()
        && std::fs::read_to_string(path).unwrap() != derived
    {
        std::fs::write(path, &derived).unwrap();
    }
    let is_fresh = std::fs::read_to_string(path).unwrap() == derived;
    assert!(
        is_fresh,
        "{path} is stale: run `LOOPX_REFRESH=1 cargo test --workspace fresh`"
    );
}
