use super::*;

#[test]
fn a_winner_needs_a_fresh_holdout() {
    let mut lab = with_a_gain();
    let reply = lab.host.command("compare", json!({})).unwrap();
    let event = &reply.proposals[1].to_json()["record_result"]["domain_extension"];
    assert_eq!(
        (&event["kind"], &event["test"]),
        (&json!("ml_experiment_result_v0"), &json!("paired"))
    );
    assert_eq!(
        (&event["decision_status"], &event["lane"]),
        (&json!("candidate_not_winner_yet"), &json!("holdout"))
    );
    assert!(
        lab.host
            .command("compare", json!({}))
            .unwrap()
            .proposals
            .is_empty()
    );

    let holdout = json!({"split": "holdout", "eval_window": "2027w10"});
    lab.arm("baseline", 0.79, holdout.clone())
        .arm("wide", 0.84, holdout.clone());
    assert_eq!(
        lab.comparison("wide")["decision_status"],
        "promotion_candidate"
    );

    let same = json!({"eval_window": "2027w10"});
    lab.arm("wide", 0.84, holdout)
        .arm("baseline", 0.8, same.clone())
        .arm("wide", 0.85, same);
    assert_blocked(
        &lab.ok("compare", json!({}))["holdout"],
        "holdout_not_fresh",
    );
}

#[test]
fn one_bad_run_holds_its_arm_back() {
    for (contents, flags, code) in [
        (
            "step,auc,latency\n1,0.9,20\n2,nan,20\n",
            json!({}),
            "diverged_runs",
        ),
        (
            "step,auc,latency\n1,0.85,20\n",
            json!({"status": "unfinished"}),
            "unfinished_runs",
        ),
        (
            "step,loss\n1,3\n",
            json!({"status": "failed"}),
            "failed_runs",
        ),
        (
            "step,auc,latency\n1,0.85,20\n",
            json!({"eval_window": "2027w11"}),
            "unmatched_windows",
        ),
        (
            "step,auc,latency\n1,0.85,20\n",
            json!({"train_window": "a", "eval_window": "a"}),
            "eval_overlaps_train",
        ),
        (
            "step,auc,latency\n4,0.85,nan\n",
            json!({}),
            "guardrail_unknown",
        ),
        (
            "step,auc,latency\n4,0.85,50\n",
            json!({}),
            "guardrail_failed",
        ),
    ] {
        let mut lab = with_a_gain();
        lab.ingest("runs/wide/seed6.csv", contents, flags);
        let comparison = lab.comparison("wide");
        assert_blocked(&comparison, code);
        assert_ne!(comparison["lane"], "retired", "{code}");
    }
}

#[test]
fn only_the_board_promotes() {
    for (changes, code) in [
        (json!({"min_seeds": 6}), "too_few_seeds"),
        (json!({"train_only": ["AUC"]}), "train_only_metric"),
        (json!({"step": "best"}), "board_changed"),
    ] {
        let mut lab = with_a_gain();
        lab.board(changes);
        lab.ok("adopt-board", json!({}));
        assert_blocked(&lab.comparison("wide"), code);
    }
    let reply = with_a_gain()
        .host
        .command("compare", json!({"min_effect": 0.001}))
        .unwrap();
    assert_blocked(&reply.output["comparison"], "not_the_board");
    assert!(reply.proposals.is_empty());
}

#[test]
fn without_a_board_nothing_is_crowned() {
    let mut lab = Lab::without_board();
    lab.arm("baseline", 0.8, json!({}))
        .arm("wide", 0.85, json!({}));
    assert_eq!(lab.refused("compare", json!({})).code, "no_board");
    assert!(
        lab.refused("compare", json!({"metric": "auc"}))
            .hint
            .contains("--higher-is-better")
    );
    let comparison = &lab.ok(
        "compare",
        json!({"metric": "auc", "direction": "higher_is_better"}),
    )["comparison"];
    assert_eq!(comparison["primary_metric_status"], "improved");
    assert_blocked(comparison, "no_board");
    assert_eq!(lab.ok("card", json!({}))["best_route"], Value::Null);
    lab.board(json!({}));
    assert_eq!(lab.comparison("wide")["promotion_eligible"], true);
}

#[test]
fn a_guardrail_may_reach_its_tolerance() {
    let mut lab = with_a_gain();
    assert_eq!(
        lab.arm("wide", 0.85, json!({"latency": 22}))
            .comparison("wide")["guardrail_status"],
        "clean"
    );
    let over = lab
        .arm("wide", 0.85, json!({"latency": 22.1}))
        .comparison("wide");
    assert_eq!(
        (&over["decision_status"], &over["lane"]),
        (&json!("blocked_by_guardrail"), &json!("retired"))
    );
}

#[test]
fn rivals_raise_the_bar_even_when_one_arm_is_asked_for() {
    let mut lab = Lab::new();
    lab.arm("baseline", 0.8, json!({}))
        .arm("wide", 0.811, json!({}));
    assert_eq!(lab.comparison("wide")["primary_metric_status"], "improved");
    for rival in 0..19 {
        lab.ingest(
            &format!("runs/r{rival}/seed1.csv"),
            "step,auc,latency\n1,0.8,20\n",
            json!({}),
        );
    }
    let comparison = lab.comparison("wide");
    assert_eq!(
        (
            &comparison["candidates"],
            &comparison["primary_metric_status"]
        ),
        (&json!(20), &json!("inconclusive"))
    );
    assert!(comparison["seeds_needed"].as_u64() > Some(0));
}

#[test]
fn folds_pair_up_in_the_corrected_test() {
    let mut lab = Lab::new();
    lab.board(json!({"primary_metric": "mean_test_score", "guardrails": []}));
    let header = "params,split0_test_score,split1_test_score,split2_test_score,\
                  mean_test_score,rank_test_score\n";
    lab.ingest(
        "baseline/cv_results.csv",
        &format!("{header}a,0.6,0.7,0.8,0.7,1\n"),
        json!({}),
    );
    lab.ingest(
        "svm/cv_results.csv",
        &format!("{header}a,0.1,0.1,0.1,0.1,2\nb,0.65,0.76,0.84,0.75,1\n"),
        json!({}),
    );
    let comparison = lab.comparison("svm");
    assert_eq!(
        (&comparison["test"], &comparison["promotion_eligible"]),
        (&json!("corrected_resampled"), &json!(false))
    );
}

#[test]
fn values_are_judged_with_no_registry() {
    let mut lab = Lab::without_board();
    (lab.host.context.contract.enabled, lab.host.context.writes) = (false, false);
    let flags = json!({"baseline_values": [3.0, 3.1, 2.9], "candidate_values": [2.0, 2.2, 2.1],
        "direction": "lower_is_better"});
    for (changes, status) in [
        (json!({}), "improved"),
        (json!({"direction": "higher_is_better"}), "regressed"),
        (json!({"min_effect": 0.9}), "improved"),
        (json!({"min_effect": 1.0}), "inconclusive"),
        (json!({"min_effect": 2.0}), "flat"),
        (json!({"candidates": 500}), "inconclusive"),
        (json!({"candidate_values": [2.0]}), "inconclusive"),
        (
            json!({"candidate_values": [2.0], "candidate_stderr": 0.1}),
            "improved",
        ),
    ] {
        let reply = lab.ok("compare", merged(flags.clone(), changes.clone()));
        assert_eq!(
            reply["comparison"]["primary_metric_status"], status,
            "{changes}"
        );
    }
    for changes in [
        json!({"direction": null}),
        json!({"candidate_values": []}),
        json!({"candidate_values": [1, 2], "paired": true}),
        json!({"min_effect": -1}),
        json!({"baseline_stderr": 0.1}),
    ] {
        assert_eq!(
            lab.refused("compare", merged(flags.clone(), changes)).code,
            "invalid_argument"
        );
    }
}

#[test]
fn seeds_that_change_nothing_are_one_run() {
    let flags = json!({"baseline_values": [0.8, 0.8, 0.8], "candidate_values": [0.9, 0.9, 0.9],
        "guardrail_status": "clean"});
    assert_blocked(
        &Lab::new().ok("compare", flags)["comparison"],
        "no_variation",
    );
}

#[test]
fn an_absolute_tolerance_is_in_the_metrics_own_unit() {
    for (tolerance, eligible) in [(6, true), (4, false)] {
        let mut lab = Lab::new();
        lab.board(
            json!({"guardrails": [{"metric": "latency", "direction": "lower_is_better",
                "tolerance": tolerance}]}),
        );
        lab.arm("baseline", 0.8, json!({}))
            .arm("wide", 0.85, json!({"latency": 25}));
        assert_eq!(
            lab.comparison("wide")["promotion_eligible"],
            eligible,
            "{tolerance}"
        );
    }
}

#[test]
fn train_windows_differ_only_where_the_board_allows_it() {
    let mut lab = Lab::new();
    let windows = |train: &str| json!({"train_window": train, "eval_window": "2027w10"});
    lab.arm("baseline", 0.8, windows("2027w01"))
        .arm("wide", 0.85, windows("2027w02"));
    assert_blocked(&lab.comparison("wide"), "unmatched_windows");
    lab.board(json!({"train_windows_may_differ": true}));
    lab.ok("adopt-board", json!({}));
    assert_eq!(lab.comparison("wide")["promotion_eligible"], true);
}

#[test]
fn a_holdout_inside_either_arms_training_data_is_not_fresh() {
    for (window, lane) in [
        ("2027w02", "holdout"),
        ("2027w05", "holdout"),
        ("2027w11", "promotion_candidate"),
    ] {
        let mut lab = Lab::new();
        lab.board(json!({"train_windows_may_differ": true}));
        let windows = |train: &str| json!({"train_window": train, "eval_window": "2027w10"});
        lab.arm("baseline", 0.8, windows("2027w01-w04"))
            .arm("wide", 0.85, windows("2027w04-w08"));
        let holdout = json!({"split": "holdout", "eval_window": window});
        lab.arm("baseline", 0.79, holdout.clone())
            .arm("wide", 0.84, holdout);
        assert_eq!(lab.comparison("wide")["lane"], lane, "{window}");
    }
}

#[test]
fn neither_split_is_eligible_where_the_other_forbids_it() {
    let holdout = json!({"split": "holdout"});
    let mut lab = with_a_gain();
    lab.arm("baseline", 0.79, holdout.clone())
        .arm("wide", 0.7, holdout.clone());
    let comparison = lab.comparison("wide");
    assert_blocked(&comparison, "holdout_failed");
    assert_eq!(
        (&comparison["lane"], &comparison["decision_status"]),
        (&json!("retired"), &json!("needs_replan"))
    );
    assert!(
        lab.host
            .collection("results")
            .iter()
            .all(|row| row["promotion_eligible"] == false)
    );
    assert!(
        lab.ok("card", json!({}))["why"]
            .as_str()
            .unwrap()
            .contains("on the holdout")
    );

    let mut lab = Lab::new();
    lab.arm("baseline", 0.8, json!({}))
        .arm("wide", 0.8, json!({}));
    lab.arm("baseline", 0.79, holdout.clone())
        .arm("wide", 0.84, holdout);
    assert_blocked(&lab.ok("compare", json!({}))["holdout"], "eval_not_won");
}

#[test]
fn a_run_that_diverges_after_its_best_step_holds_its_arm_back() {
    let mut lab = Lab::new();
    lab.board(json!({"step": "best"}));
    lab.arm("baseline", 0.8, json!({}))
        .arm("wide", 0.85, json!({}));
    lab.ingest(
        "runs/wide/seed6.csv",
        "step,auc,latency\n1,0.85,20\n2,nan,20\n",
        json!({}),
    );
    let comparison = lab.comparison("wide");
    assert_blocked(&comparison, "diverged_runs");
    assert_eq!(comparison["candidate"]["n"], 6);
}

#[test]
fn a_side_look_at_values_is_not_recorded() {
    let flags = json!({"baseline_values": [1, 2, 3], "candidate_values": [5, 6, 8],
        "direction": "higher_is_better"});
    for (metric, events) in [("auc", 1), ("other", 0)] {
        let reply = Lab::new()
            .host
            .command("compare", merged(flags.clone(), json!({"metric": metric})))
            .unwrap();
        assert_eq!(reply.proposals.len(), events, "{metric}");
    }
}

#[test]
fn every_trial_of_a_search_is_a_candidate() {
    let mut lab = Lab::new();
    lab.board(json!({"primary_metric": "mean_test_score", "guardrails": []}));
    let header = "params,split0_test_score,split1_test_score,split2_test_score,mean_test_score\n";
    lab.ingest(
        "baseline/cv_results.csv",
        &format!("{header}a,0.6,0.7,0.8,0.7\n"),
        json!({}),
    );
    let others = "a,0.6,0.7,0.8,0.7\n".repeat(49);
    lab.ingest(
        "svm/cv_results.csv",
        &format!("{header}{others}b,0.65,0.76,0.84,0.75\n"),
        json!({}),
    );
    let comparison = lab.comparison("svm");
    assert_eq!(
        (&comparison["candidates"], &comparison["promotion_eligible"]),
        (&json!(50), &json!(false))
    );
}

#[test]
fn a_search_on_every_seed_needs_a_baseline_that_searched_as_much() {
    for (baseline_trials, blockers) in [(1, json!(["unequal_search"])), (9, json!([]))] {
        let mut lab = Lab::new();
        lab.board(json!({"guardrails": []}));
        for (arm, trials, best) in [("baseline", baseline_trials, 0.8), ("tuned", 10, 0.9)] {
            for (seed, noise) in NOISE.iter().enumerate() {
                let row = |n| format!("{n},{},COMPLETE\n", best + noise * f64::from(trials - n));
                let file = format!(
                    "number,auc,state\n{}",
                    (0..trials).map(row).collect::<String>()
                );
                lab.ingest(&format!("runs/{arm}/seed{seed}.csv"), &file, json!({}));
            }
        }
        assert_eq!(
            column(&lab.comparison("tuned")["blockers"], "code"),
            blockers
        );
    }
}
