use loopx_sdk::Confidence;

use super::*;

#[test]
fn every_arm_is_in_one_lane_and_status_stays_short() {
    let mut lab = Lab::new();
    assert_eq!(
        lab.host.view().unwrap(),
        json!({"lanes": [], "card": null, "handoff": {}})
    );
    let holdout = json!({"split": "holdout"});
    let long = "x".repeat(60);
    for (arm, auc) in [
        ("baseline", 0.8),
        (&long, 0.85),
        ("next", 0.86),
        ("maybe", 0.806),
        ("bad", 0.7),
    ] {
        lab.arm(arm, auc, json!({}));
    }
    lab.arm("busy", 0.9, json!({"status": "unfinished"}))
        .arm("baseline", 0.8, holdout.clone())
        .arm(&long, 0.85, holdout);
    let view = lab.host.view().unwrap();
    assert_eq!(
        column(&view["lanes"], "name"),
        json!([
            "execution",
            "evaluation",
            "holdout",
            "promotion_candidate",
            "retired"
        ])
    );
    assert_eq!(
        column(&view["lanes"], "items"),
        json!([["busy"], ["maybe"], ["next"], [long], ["bad"]])
    );
    assert_eq!(
        column(&view["card"]["blocks"], "type"),
        json!(["facts", "intervals", "intervals", "table", "lines", "lines"])
    );
    assert_eq!(
        column(&view["card"]["blocks"][1]["marks"], "value"),
        json!([0.0, 0.01])
    );
    assert_eq!(lab.ok("card", json!({}))["winner"], true);

    lab.host.context.detailed = false;
    let short = lab.host.view().unwrap().to_string();
    assert!(short.len() < 950, "{} bytes: {short}", short.len());

    lab.host
        .context
        .contract
        .allowed_actions
        .retain(|action| action != "classify_results");
    assert_eq!(
        column(&lab.host.view().unwrap()["lanes"], "name"),
        json!(["execution", "evaluation"])
    );
}

#[test]
fn the_card_says_what_is_missing_and_follows_the_latest_experiment() {
    let mut lab = Lab::new();
    lab.arm("baseline", 0.8, json!({}))
        .arm("maybe", 0.806, json!({}));
    let card = lab.ok("card", json!({}));
    assert_eq!(
        (&card["winner"], &card["why"]),
        (
            &json!(false),
            &json!("the difference is below the minimum effect of 0.01")
        )
    );
    assert!(
        card["pending_evidence"]
            .as_str()
            .unwrap()
            .contains("seeds more an arm")
    );
    lab.host.context.now = "2031-01-01T00:00:00Z".into();
    lab.arm("baseline", 0.8, json!({"experiment_id": "later"}));
    assert_eq!(
        lab.host.view().unwrap()["handoff"]["experiment_id"],
        "later"
    );
}

fn detect(
    objective: &str,
    todos: &[&str],
    handle: &str,
    artifact: &str,
) -> Option<(Confidence, Vec<String>)> {
    let mut lab = Lab::without_board();
    let goal = lab.host.context.goal.as_mut().unwrap();
    (goal.objective, goal.todo_texts) = (
        objective.into(),
        todos.iter().map(|text| text.to_string()).collect(),
    );
    (goal.handles, goal.artifact_refs) = (vec![handle.into()], vec![artifact.into()]);
    lab.host
        .detect()
        .unwrap()
        .map(|signals| (signals.confidence, signals.reason_codes))
}

#[test]
fn each_signal_is_detected_on_its_own() {
    let todos = ["Halve the learning rate", "Score it on the holdout"];
    for (found, reason) in [
        (
            detect("Ship", &[], "", "out/trainer_state.json"),
            "experiment_board_reference",
        ),
        (
            detect("Lower val_loss", &[], "", ""),
            "primary_metric_label",
        ),
        (detect("Ship", &[], "slurm-4411", ""), "external_job_handle"),
        (detect("Ship", &todos, "", ""), "repeated_result_todos"),
        (
            detect("Advise on our ML experiments", &[], "", ""),
            "owner_request",
        ),
    ] {
        assert_eq!(found.unwrap().1, [reason]);
    }
    assert_eq!(
        detect("Raise NDCG@10", &todos, "raysubmit_7", "")
            .unwrap()
            .0,
        Confidence::High
    );
}

#[test]
fn ordinary_engineering_is_left_alone() {
    let todos = [
        "Train the support team on the data model",
        "Add a guardrail against packet loss, and record a baseline of the metrics",
        "Make F1 open the help; recall the auction release",
        "Upgrade Slurm and evaluate the experiment flag's accuracy",
        "Win over the last holdout team",
    ];
    assert_eq!(
        detect(
            "Classify tickets and cut test time",
            &todos,
            "ci-run-88",
            "reports/metrics.json"
        ),
        None
    );
}
