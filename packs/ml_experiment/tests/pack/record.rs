//! What an experiment remembers: its board, its looks and its holdouts.

use super::*;

fn holdout() -> Value {
    json!({"split": "holdout"})
}

fn add_seed(lab: &mut Lab, folder: &str, seed: u32, [baseline, wide]: [f64; 2]) -> Option<Failure> {
    let step = folder.len();
    let paths = [("baseline", baseline), ("wide", wide)].map(|(arm, auc)| {
        let path = format!("{folder}/{arm}/seed{seed}.csv");
        lab.host
            .file(&path, format!("step,auc,latency\n{step},{auc},20\n"));
        path
    });
    let flags = json!({"experiment_id": "exp", "file": paths});
    lab.host.command("ingest", flags).err()
}

#[test]
fn the_next_rounds_baseline_changes_no_verdict_and_retires_nothing() {
    let mut lab = with_a_gain();
    lab.arm("deep", 0.83, json!({}));
    lab.ok(
        "hypothesis",
        json!({"hypothesis_id": "deep", "mechanism_family": "size"}),
    );
    let before = lab.comparison("deep");
    lab.board(json!({"baseline": "wide"}));
    assert_eq!(lab.comparison("deep"), before);
    let reviewed = lab.ok("hypothesis", json!({"review": true}));
    assert_eq!(reviewed["hypotheses"][0]["status"], "supported");

    let adopted = lab.ok("adopt-board", json!({"baseline_arm": "wide"}));
    assert_eq!(
        adopted["changes"],
        json!(["baseline from baseline to wide"])
    );
    assert_eq!(lab.comparison("deep")["primary_metric_status"], "regressed");
}

#[test]
fn an_experiment_without_a_row_keeps_the_baseline_of_its_verdicts() {
    let mut lab = Lab::without_board();
    lab.arm("baseline", 0.8, json!({}))
        .arm("wide", 0.85, json!({}));
    lab.ok(
        "compare",
        json!({"metric": "auc", "direction": "higher_is_better"}),
    );
    assert!(lab.host.collection("experiments").is_empty());
    lab.board(json!({"baseline": "wide"}));
    assert_eq!(lab.comparison("wide")["baseline_arm"], "baseline");
}

#[test]
fn a_baseline_that_had_no_runs_is_not_kept() {
    let mut lab = Lab::new();
    lab.arm("control", 0.8, json!({}))
        .arm("wide", 0.85, json!({}));
    assert_blocked(&lab.comparison("wide"), "missing_baseline");
    lab.board(json!({"baseline": "control"}));
    assert_eq!(lab.comparison("wide")["promotion_eligible"], true);
}

#[test]
fn a_changed_board_judges_nothing_until_it_is_adopted() {
    let mut lab = with_a_gain();
    lab.board(json!({"min_effect": 0.2}));
    let comparison = lab.comparison("wide");
    assert_blocked(&comparison, "board_changed");
    says(
        &comparison["blockers"][0]["message"],
        "min_effect from 0.01 to 0.2",
    );
    assert_eq!(comparison["lane"], "evaluation");
    assert_eq!(
        lab.refused("hypothesis", json!({"review": true})).code,
        "board_changed"
    );
    assert_eq!(lab.refused("replan", json!({})).code, "board_changed");
    lab.board(json!({}));
    assert_eq!(lab.comparison("wide")["promotion_eligible"], true);

    lab.board(json!({"min_effect": 0.2}));
    lab.ok("adopt-board", json!({}));
    assert_eq!(lab.comparison("wide")["primary_metric_status"], "flat");
    assert_eq!(
        lab.host.collection("experiments")[0]["board_changes"],
        json!(["2030-01-01: min_effect from 0.01 to 0.2"])
    );
}

#[test]
fn each_batch_that_changes_a_comparison_is_a_look_whether_or_not_anyone_compares() {
    let mut lab = with_a_gain();
    let look = |lab: &mut Lab, arm| {
        let it = lab.comparison(arm);
        let penalty = it["p_adjusted"].as_f64().unwrap() / it["p_value"].as_f64().unwrap();
        (it["look"].as_u64().unwrap(), penalty.round())
    };
    lab.arm("wide", 0.85, json!({"code_ref": "main"}));
    assert_eq!(look(&mut lab, "wide"), (1, 1.0));
    add_seed(&mut lab, "runs", 6, [0.8, 0.85]);
    assert_eq!(look(&mut lab, "wide"), (2, 5.0));
    add_seed(&mut lab, "runs", 7, [0.8, 0.851]);
    add_seed(&mut lab, "runs", 8, [0.8, 0.852]);
    assert_eq!(look(&mut lab, "wide"), (4, 10.0));
    lab.arm("late", 0.81, json!({}));
    assert_eq!(
        [look(&mut lab, "wide"), look(&mut lab, "late")],
        [(4, 20.0), (5, 10.0)]
    );
}

#[test]
fn batches_below_the_boards_fewest_seeds_are_no_looks() {
    let mut lab = Lab::new();
    lab.board(json!({"min_seeds": 5}));
    for (seed, noise) in (1..).zip(NOISE) {
        add_seed(&mut lab, "runs", seed, [0.8, 0.85 + noise]);
    }
    assert_eq!(lab.comparison("wide")["look"], 1);
}

#[test]
fn a_holdout_without_a_plan_is_final_at_its_first_verdict() {
    let mut lab = with_a_gain();
    for (seed, wide) in [(11, 0.84), (12, 0.79), (13, 0.83)] {
        assert_eq!(add_seed(&mut lab, "holdout", seed, [0.8, wide]), None);
    }
    // `card` may have shown a verdict, so no value can be swapped even now.
    let swapped = add_seed(&mut lab, "holdout", 12, [0.8, 0.85]);
    assert_eq!(swapped.unwrap().code, "holdout_final");
    let comparison = lab.comparison("wide");
    assert_blocked(&comparison, "holdout_failed");
    assert_eq!(comparison["lane"], "retired");
    let added = add_seed(&mut lab, "holdout", 14, [0.8, 0.85]);
    assert_eq!(added.unwrap().code, "holdout_final");
    assert_eq!(lab.ok("replan", json!({}))["replan"]["batch"], json!([]));
}

#[test]
fn a_planned_holdout_is_judged_once_at_its_size() {
    let mut lab = with_a_gain();
    lab.ok("replan", json!({}));
    for (seed, noise) in (6..10).zip(NOISE) {
        add_seed(&mut lab, "holdout", seed, [0.8, 0.85 + noise]);
        assert_eq!(lab.comparison("wide")["lane"], "holdout");
    }
    assert_eq!(
        lab.ok("replan", json!({}))["replan"]["batch"][0]["seeds"],
        json!([10])
    );
    add_seed(&mut lab, "holdout", 10, [0.8, 0.85]);
    let added = add_seed(&mut lab, "holdout", 11, [0.8, 0.85]);
    assert_eq!(added.unwrap().code, "holdout_final");
    let verdict = &lab.ok("compare", json!({}))["holdout"];
    assert_eq!(
        (&verdict["lane"], &verdict["look"]),
        (&json!("promotion_candidate"), &json!(1))
    );
}

#[test]
fn a_failed_holdout_can_be_neither_overwritten_nor_withdrawn_without_trace() {
    let mut lab = with_a_gain();
    lab.arm("baseline", 0.8, holdout())
        .arm("wide", 0.7, holdout());
    assert_blocked(&lab.comparison("wide"), "holdout_failed");
    lab.host
        .file("holdout/wide/seed1.csv", "step,auc,latency\n7,0.9,20\n");
    let better = json!({"experiment_id": "exp", "file": "holdout/wide/seed1.csv", "replace": true});
    assert_eq!(lab.refused("ingest", better.clone()).code, "holdout_final");

    let all =
        json!({"experiment_id": "exp", "withdraw": true, "arm": "wide", "seed": [1, 2, 3, 4, 5]});
    lab.ok("ingest", merged(all, holdout()));
    assert_eq!(lab.refused("ingest", better).code, "holdout_final");
    let verdict = &lab.ok("compare", json!({}))["holdout"];
    assert_blocked(verdict, "holdout_changed");
    says(&verdict["blockers"][0]["message"], "regressed, -0.1");
}

#[test]
fn a_final_holdout_is_untouched_by_a_later_arms() {
    let mut lab = with_a_gain();
    lab.arm("deep", 0.84, json!({}));
    lab.arm("baseline", 0.8, holdout())
        .arm("wide", 0.85, holdout());
    let verdict = |lab: &mut Lab| lab.ok("compare", json!({"arm": "wide"}))["holdout"].take();
    let before = verdict(&mut lab);
    lab.ingest(
        "holdout/baseline/seed9.csv",
        "step,auc,latency\n7,0.9,20\n",
        json!({}),
    );
    lab.arm("deep", 0.84, holdout());
    let after = verdict(&mut lab);
    assert_eq!(
        [&after["p_adjusted"], &after["lane"]],
        [&before["p_adjusted"], &before["lane"]]
    );
}

#[test]
fn a_corrected_ingest_takes_its_evidence_with_it() {
    for is_retired_by_hand in [false, true] {
        let mut lab = Lab::new();
        let wide = json!({"hypothesis_id": "wide", "mechanism_family": "size"});
        lab.ok(
            "hypothesis",
            merged(wide.clone(), json!({"positive_evidence": "a paper"})),
        );
        lab.arm("baseline", 0.8, json!({}))
            .arm("wide", 0.7, json!({}));
        lab.ok("compare", json!({}));
        lab.ok("hypothesis", json!({"review": true}));
        if is_retired_by_hand {
            lab.ok(
                "hypothesis",
                merged(wide.clone(), json!({"status": "retired"})),
            );
        }
        lab.arm("wide", 0.85, json!({"replace": true}));
        let hypothesis = &lab.ok("hypothesis", wide)["hypothesis"];
        assert_eq!(
            [
                &hypothesis["positive_evidence"],
                &hypothesis["negative_evidence"]
            ],
            [&json!(["a paper"]), &json!([])]
        );
        assert_eq!(
            hypothesis["status"],
            if is_retired_by_hand {
                "retired"
            } else {
                "active"
            }
        );
        assert_eq!(lab.host.collection("results")[0]["withdrawn"], true);
        assert_eq!(
            lab.comparison("wide")["promotion_eligible"],
            !is_retired_by_hand
        );
    }
}
