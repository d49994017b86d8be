//! Several experiments, and the owner's decisions.

use super::*;

fn with_a_winner() -> Lab {
    let (mut lab, holdout) = (with_a_gain(), json!({"split": "holdout"}));
    lab.arm("baseline", 0.79, holdout.clone())
        .arm("wide", 0.84, holdout);
    lab
}

fn approve(lab: &mut Lab) {
    let gate_id = lab.host.state.gates.last().unwrap().gate_id.clone();
    lab.host.approve(&gate_id).unwrap();
}

#[test]
fn only_the_owners_approval_closes_an_experiment() {
    let mut lab = with_a_winner();
    says(
        &lab.ok("decide", json!({}))["question"],
        "Promote wide and close experiment exp?",
    );
    assert_eq!(
        lab.ok("experiments", json!({}))["experiments"][0]["status"],
        "open"
    );
    approve(&mut lab);
    lab.board(json!({"min_effect": 0.2}));
    let listed = &lab.ok("experiments", json!({}))["experiments"][0];
    assert_eq!(
        [&listed["status"], &listed["baseline"]],
        ["closed", "baseline"]
    );
    assert_eq!(
        [&listed["decision"]["outcome"], &listed["decision"]["arm"]],
        ["promoted", "wide"]
    );
    says(&listed["verdict"], "wide: improved, +0.05");
    let handoff = &lab.host.view().unwrap()["handoff"];
    assert_eq!(
        [&handoff["decision_status"], &handoff["pending_evidence"]],
        ["promoted", "nothing"]
    );

    lab.host
        .file("runs/late/seed1.csv", "step,auc,latency\n4,0.9,20\n");
    let late = json!({"experiment_id": "exp", "file": "runs/late/seed1.csv"});
    assert_eq!(lab.refused("ingest", late).code, "experiment_closed");
}

#[test]
fn an_arm_that_has_not_won_is_promoted_only_by_name_and_with_a_warning() {
    let mut lab = with_a_gain();
    assert_eq!(lab.refused("decide", json!({})).code, "no_winner");
    let asked = lab.ok("decide", json!({"arm": "wide"}));
    assert!(
        asked["question"]
            .as_str()
            .unwrap()
            .starts_with("wide has had no holdout.")
    );
}

#[test]
fn the_next_round_starts_from_the_champion_or_the_old_baseline() {
    for (flags, baseline, delta) in [
        (json!({}), "wide", 0.03),
        (json!({"reject": true}), "baseline", 0.08),
    ] {
        let (mut lab, second) = (with_a_winner(), json!({"experiment_id": "second"}));
        assert_eq!(lab.refused("next-round", second.clone()).code, "no_winner");
        lab.ok("decide", flags);
        approve(&mut lab);
        assert_eq!(lab.ok("next-round", second.clone())["run_count"], 5);
        let comparison = lab.arm("wider", 0.88, second).comparison("wider");
        assert_eq!(
            [&comparison["baseline_arm"], &comparison["lane"]],
            [baseline, "holdout"]
        );
        assert!((comparison["delta"].as_f64().unwrap() - delta).abs() < 1e-9);
        let listed = lab.ok("experiments", json!({}))["experiments"].take();
        assert_eq!(column(&listed, "follows"), json!(["exp", null]));
    }
}

#[test]
fn the_card_covers_every_open_experiment_and_no_empty_one() {
    let mut lab = with_a_gain();
    lab.arm("baseline", 0.8, json!({"experiment_id": "other"}));
    lab.arm("baseline", 0.8, json!({"experiment_id": "typo"}));
    let withdraw = json!({"withdraw": true, "arm": "baseline", "seed": [1, 2, 3, 4, 5]});
    lab.ok("ingest", merged(withdraw, json!({"experiment_id": "typo"})));
    let handoff = &lab.host.view().unwrap()["handoff"];
    assert_eq!(handoff["experiment_id"], "other");
    assert_eq!(
        column(&handoff["other_open_experiments"], "best_route"),
        json!(["wide"])
    );
    let listed = lab.ok("experiments", json!({}))["experiments"].take();
    assert_eq!(column(&listed, "experiment_id"), json!(["other", "exp"]));
}

#[test]
fn ties_and_unjudged_rivals_come_before_the_question() {
    let mut lab = with_a_winner();
    lab.arm("twin", 0.85, json!({}))
        .arm("twin", 0.84, json!({"split": "holdout"}));
    lab.arm("crashed", 0.9, json!({"status": "failed"}));
    let card = lab.ok("card", json!({}));
    assert_eq!(
        [&card["tied_with"], &card["not_judged"]],
        [&json!(["twin"]), &json!(["crashed"])]
    );
    assert_eq!(lab.refused("decide", json!({})).code, "no_winner");
    let question = lab.ok("decide", json!({"arm": "twin"}))["question"].take();
    assert!(
        question
            .as_str()
            .unwrap()
            .starts_with("Not judged: crashed. Tied with wide. Promote twin")
    );
}

#[test]
fn the_digits_example_finds_what_its_report_says() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/digits");
    let read = |path: &str| std::fs::read_to_string(folder.join(path)).unwrap();
    let mut lab = Lab::new();
    let guardrail = json!({"metric": "worst_class_recall", "direction": "higher_is_better",
        "tolerance": 0.05});
    lab.board(json!({"primary_metric": "accuracy", "min_seeds": 5, "guardrails": [guardrail]}));
    let mut ingest = |arms: &[(&str, u32)], param: Value| {
        let seeds = |(arm, first): &(&str, u32)| {
            let paths = (*first..first + 5).map(|seed| format!("runs/{arm}/seed{seed}.json"));
            paths.collect::<Vec<_>>()
        };
        let paths: Vec<String> = arms.iter().flat_map(seeds).collect();
        for path in &paths {
            lab.host.file(path, read(path));
        }
        lab.ok(
            "ingest",
            json!({"experiment_id": "forest", "file": paths, "param": param}),
        );
    };
    ingest(&[("large_forest", 1)], json!("trees=100"));
    ingest(&[("baseline", 1), ("reseeded", 6)], json!("trees=5"));
    ingest(
        &[("baseline/holdout", 11), ("large_forest/holdout", 11)],
        json!([]),
    );
    lab.ok("decide", json!({}));
    approve(&mut lab);
    lab.ok("next-round", json!({"experiment_id": "shape"}));
    let table = json!({"experiment_id": "shape", "arm_column": "model", "seed_column": "seed",
        "param_column": ["trees", "depth"]});
    lab.ingest("runs/shape.csv", &read("runs/shape.csv"), table);
    let report = lab.ok("report", json!({"all": true, "as": "markdown"}));
    let lines = report["document"].as_array().unwrap().iter();
    let is_row = |line: &&str| line.starts_with('|');
    let rows: Vec<&str> = lines.filter_map(Value::as_str).filter(is_row).collect();
    assert_eq!(
        rows,
        read("report.md").lines().filter(is_row).collect::<Vec<_>>()
    );
}
