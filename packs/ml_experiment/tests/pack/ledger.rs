use super::*;

fn task(changes: Value) -> Value {
    let flags = json!({"task_id": "job-9", "task_name": "deeper tower",
        "train_window": "2027w01-2027w09", "eval_window": "2027w09",
        "code_ref": "main@9f2", "model_name": "tower"});
    merged(flags, changes)
}

fn result(changes: Value) -> Value {
    let flags = json!({"experiment_id": "depth", "state": "Completed", "baseline_value": -4,
        "candidate_value": -3, "guardrail_status": "clean"});
    task(merged(flags, changes))
}

#[test]
fn only_a_finished_clean_gain_on_unseen_data_promotes() {
    let mut lab = Lab::without_board();
    let mut cases = vec![
        (json!({}), "promote_to_larger_window_or_handoff"),
        (
            json!({"state": "Unknown"}),
            "promote_to_larger_window_or_handoff",
        ),
        (
            json!({"state": "Stopped"}),
            "needs_repair_before_conclusion",
        ),
        (
            json!({"failure_label": "oom"}),
            "needs_repair_before_conclusion",
        ),
        (
            json!({"direction": "lower_is_better"}),
            "no_promote_metric_regressed",
        ),
        (
            json!({"guardrail_status": "failed"}),
            "no_promote_guardrail_failed",
        ),
        (
            json!({"guardrail_status": null}),
            "inconclusive_guardrail_review",
        ),
        (json!({"candidate_value": -4}), "retire_or_replan"),
        (
            json!({"eval_window": "2027-02-28"}),
            "no_promote_eval_overlaps_train",
        ),
        (
            json!({"baseline_value": null, "candidate_value": null}),
            "monitor_until_aligned_eval",
        ),
    ];
    let unfinished = [
        "Creating",
        "Waiting",
        "Queueing",
        "Deploying",
        "Running",
        "Stopping",
    ];
    cases.extend(unfinished.map(|state| (json!({"state": state}), "monitor_until_aligned_eval")));
    for (changes, outcome) in cases {
        let decision = &lab.ok("volc-result-ledger", result(changes.clone()))["decision"];
        assert_eq!(decision["outcome"], outcome, "{changes}");
        assert_eq!(
            decision["promotion_eligible"],
            outcome.starts_with("promote"),
            "{changes}"
        );
    }
    assert_eq!(lab.host.collection("ledger").len(), 1);
}

#[test]
fn a_task_and_its_result_are_two_rows_under_two_actions() {
    let mut lab = Lab::without_board();
    lab.host.context.contract.allowed_actions = vec!["observe_external_jobs".into()];
    let packet = lab.ok(
        "volc-task-packet",
        task(json!({"metric_ref": ["eval.json", "redacted:00112233445566ff"]})),
    );
    assert_eq!(
        column(&packet["metric_artifacts"], "kind"),
        json!(["alias", "redacted_ref"])
    );
    assert_eq!(
        packet["pack"]["allowed_actions"],
        json!(["observe_external_jobs"])
    );
    assert_eq!(
        lab.refused("volc-result-ledger", result(json!({}))).code,
        "action_not_allowed"
    );
    lab.host.context.contract.allowed_actions = vec!["classify_results".into()];
    let row = lab.ok("volc-result-ledger", result(json!({})));
    assert_eq!(
        row["comparison"]["primary_metric_delta"]["relative_delta"],
        0.25
    );
    assert_eq!(
        (
            lab.host.collection("ledger").len(),
            &row["verdict_basis"]["runs_per_arm"]
        ),
        (2, &json!(1))
    );
}

#[test]
fn half_a_comparison_and_impossible_windows_are_refused() {
    let mut lab = Lab::without_board();
    assert!(
        lab.refused(
            "volc-result-ledger",
            result(json!({"baseline_value": null}))
        )
        .hint
        .contains("both")
    );
    assert!(
        lab.refused("volc-task-packet", task(json!({"train_window": "2027w54"})))
            .message
            .contains("--train-window")
    );
}

#[test]
fn a_preview_proposes_nothing_and_distrusts_training_days() {
    let flags = json!({"experiment_id": "e", "primary_metric": "m", "baseline_value": 1,
        "candidate_value": 2,
        "guardrail_status": "clean",
        "train_window": "2027w08", "eval_window": "2027w09", "hypothesis_id": "h",
        "mechanism_family": "f", "route": "r"});
    let mut lab = Lab::without_board();
    let reply = lab.host.command("preview", flags.clone()).unwrap();
    assert_eq!(
        (
            &reply.output["result"]["decision_status"],
            reply.proposals.len()
        ),
        (&json!("candidate_not_winner_yet"), 0)
    );
    assert_eq!(
        lab.ok("preview", merged(flags, json!({"eval_window": "2027w08"})))["result"]["decision_status"],
        "inconclusive"
    );
}

#[test]
fn the_view_reads_only_the_latest_tasks_and_plans_avoid_their_dead_ends() {
    let mut lab = Lab::new();
    for number in 0..30 {
        lab.ok(
            "volc-result-ledger",
            result(json!({"task_id": format!("job-{number}"), "candidate_value": -5})),
        );
    }
    let view = lab.host.view().unwrap();
    assert_eq!(
        (&view["lanes"][4]["count"], &view["handoff"]["latest_task"]),
        (&json!(10), &json!("job-29"))
    );
    lab.ok(
        "hypothesis",
        json!({"hypothesis_id": "deeper_tower_v2", "mechanism_family": "depth"}),
    );
    assert_eq!(
        column(
            &lab.ok("replan", json!({"experiment_id": "next"}))["replan"]["excluded"],
            "arm"
        ),
        json!(["deeper_tower_v2"])
    );
}

#[test]
fn a_board_that_names_the_metric_is_obeyed() {
    let promote = "promote_to_larger_window_or_handoff";
    let lower = || json!({"primary_metric": "loss", "direction": "lower_is_better"});
    for (board, metric, candidate, outcome) in [
        (lower(), "loss", 0.9, "no_promote_metric_regressed"),
        (lower(), "Loss", 0.2, promote),
        (lower(), "loss", 0.295, "retire_or_replan"),
        (lower(), "other", 0.9, promote),
        (lower(), "latency", 0.2, "no_promote_not_primary_metric"),
        (
            json!({"train_only": ["fit"]}),
            "fit",
            0.9,
            "no_promote_not_primary_metric",
        ),
        (
            json!({"min_seeds": 3}),
            "auc",
            0.9,
            "no_promote_too_few_seeds",
        ),
    ] {
        let mut lab = Lab::new();
        lab.board(board);
        let flags =
            json!({"primary_metric": metric, "baseline_value": 0.3, "candidate_value": candidate});
        let reply = lab.ok("volc-result-ledger", result(flags));
        assert_eq!(
            reply["decision"]["outcome"], outcome,
            "{metric} {candidate}"
        );
    }
    let against = result(json!({"primary_metric": "auc", "direction": "lower_is_better"}));
    assert_eq!(
        Lab::new().refused("volc-result-ledger", against).code,
        "invalid_argument"
    );
}
