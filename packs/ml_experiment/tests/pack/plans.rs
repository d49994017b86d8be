use super::*;

fn hypothesis(lab: &mut Lab, id: &str, family: &str, flags: Value) -> Value {
    lab.ok(
        "hypothesis",
        merged(
            json!({"hypothesis_id": id, "mechanism_family": family}),
            flags,
        ),
    )
}

/// A winner, an open question, a loser, the loser's twin and two fresh ideas.
fn history() -> Lab {
    let mut lab = Lab::new();
    for (id, family) in [
        ("wide", "size"),
        ("prune_0.5", "pruning"),
        ("prune_0.6", "pruning"),
        ("mixup", "augment"),
        ("ema", "averaging"),
    ] {
        hypothesis(&mut lab, id, family, json!({}));
    }
    for (arm, auc) in [
        ("baseline", 0.8),
        ("wide", 0.85),
        ("maybe", 0.806),
        ("prune_0.5", 0.7),
    ] {
        lab.arm(arm, auc, json!({}));
    }
    lab
}

#[test]
fn a_plan_starts_with_the_holdout_and_skips_near_neighbours() {
    let mut lab = history();
    let plan = &lab.ok("replan", json!({}))["replan"];
    assert_eq!(
        column(&plan["batch"], "arm"),
        json!(["wide", "maybe", "mixup", "ema"])
    );
    assert_eq!(
        column(&plan["batch"], "kind"),
        json!(["holdout", "confirm", "explore", "explore"])
    );
    assert_eq!(
        plan["excluded"],
        json!([{"arm": "prune_0.6", "near": "prune_0.5"}])
    );
    assert_eq!(
        (
            &plan["batch"][0]["seeds"],
            &plan["batch"][0]["baseline_seeds"]
        ),
        (&json!([6, 7, 8, 9, 10]), &json!([6, 7, 8, 9, 10]))
    );
    assert_eq!(
        (
            &plan["batch"][2]["seeds"],
            &plan["batch"][2]["baseline_seeds"]
        ),
        (&json!([1, 2, 3, 4, 5]), &json!([]))
    );
    lab.ok("replan", json!({}));
    assert_eq!(lab.host.state.todos.len(), 4);
}

#[test]
fn a_plan_fits_the_remaining_quota() {
    let mut lab = history();
    for (slots, arms) in [
        (0, json!([])),
        (1, json!(["wide"])),
        (3, json!(["wide", "maybe", "mixup"])),
    ] {
        lab.host.context.remaining_slots = Some(slots);
        let plan = &lab.ok("replan", json!({}))["replan"];
        assert_eq!(
            (column(&plan["batch"], "arm"), &plan["deferred"]),
            (arms, &json!(4 - slots))
        );
    }
}

#[test]
fn a_faulty_comparison_is_repaired_and_not_given_more_seeds() {
    let mut lab = history();
    lab.arm("maybe", 0.806, json!({"eval_window": "other"}));
    assert_eq!(
        lab.ok("replan", json!({}))["replan"]["batch"][1]["kind"],
        "repair"
    );
}

#[test]
fn a_review_writes_evidence_once_and_follows_each_hypothesis_own_rules() {
    let mut lab = history();
    hypothesis(&mut lab, "spared", "other", json!({"retire_on": "flat"}));
    hypothesis(
        &mut lab,
        "costly",
        "other",
        json!({"route": "maybe", "max_seeds": 5}),
    );
    lab.arm("spared", 0.7, json!({}));
    assert_eq!(
        lab.refused(
            "hypothesis",
            json!({"review": true, "hypothesis_id": "wide"})
        )
        .code,
        "invalid_argument"
    );
    let changed = &lab.ok("hypothesis", json!({"review": true}))["hypotheses"];
    assert_eq!(
        column(changed, "hypothesis_id"),
        json!(["wide", "costly", "prune_0.5", "spared"])
    );
    assert_eq!(
        column(changed, "status"),
        json!(["supported", "retired", "retired", "weakened"])
    );
    assert_eq!(lab.ok("hypothesis", json!({"review": true}))["count"], 0);
    let shown = lab.ok("hypothesis", json!({"hypothesis_id": "prune_0.5"}));
    assert!(
        shown["hypothesis"]["negative_evidence"][0]
            .as_str()
            .unwrap()
            .contains("regressed, -0.1")
    );
    assert_eq!(
        hypothesis(&mut lab, "prune_0.4", "pruning", json!({}))["near_retired"],
        json!(["prune_0.5"])
    );
    assert!(
        lab.refused("hypothesis", json!({"hypothesis_id": "wied"}))
            .hint
            .contains("from: wide")
    );
}

#[test]
fn a_retired_hypothesis_stops_its_arm_and_a_dead_end_outlives_its_experiment() {
    let mut lab = history();
    lab.ok(
        "hypothesis",
        json!({"hypothesis_id": "wide", "status": "retired"}),
    );
    assert_blocked(&lab.comparison("wide"), "hypothesis_retired");
    let plan = &lab.ok("replan", json!({"experiment_id": "next"}))["replan"];
    assert_eq!(column(&plan["batch"], "arm"), json!(["mixup", "ema"]));
}

#[test]
fn dreams_combine_extend_transfer_and_archive() {
    let mut lab = Lab::new();
    hypothesis(
        &mut lab,
        "distil",
        "teacher",
        json!({"status": "supported", "portability": "portable"}),
    );
    lab.arm("baseline", 0.8, json!({"param": ["width=64", "act=relu"]}))
        .arm("wide", 0.86, json!({"param": ["width=256", "act=relu"]}))
        .arm("gelu", 0.84, json!({"param": ["width=64", "act=gelu"]}))
        .arm("tanh", 0.7, json!({"param": ["width=64", "act=tanh"]}));
    let dreams = &lab.ok("dream", json!({}))["dream"]["proposals"];
    assert_eq!(
        column(dreams, "kind"),
        json!(["combination", "direction", "transfer", "archive"])
    );
    assert_eq!(dreams[0]["params"], json!({"act": "gelu", "width": "256"}));
    assert_eq!(
        (&dreams[1]["params"]["width"], &dreams[3]["route"]),
        (&json!("1024"), &json!("tanh"))
    );
    assert!(
        dreams[0]["evidence"][0]
            .as_str()
            .unwrap()
            .starts_with("wide: improved")
    );
    assert_eq!(lab.host.state.todos.len(), 4);

    hypothesis(
        &mut lab,
        "huge",
        "size",
        json!({"status": "retired", "param": ["width=800", "act=relu"]}),
    );
    assert_eq!(
        column(&lab.ok("dream", json!({}))["dream"]["proposals"], "kind"),
        json!(["combination", "transfer", "archive"])
    );
}

#[test]
fn a_direction_comes_only_from_arms_that_differ_in_one_parameter() {
    let mut lab = Lab::new();
    let params = |lr: f64, act: &str| json!({"param": [format!("lr={lr}"), format!("act={act}")]});
    lab.arm("baseline", 0.8, params(0.003, "relu"))
        .arm("fast", 0.83, params(0.01, "relu"))
        .arm("gelu", 0.9, params(0.001, "gelu"));
    let directions = |lab: &mut Lab| {
        let mut dreams = lab.ok("dream", json!({}))["dream"]["proposals"].take();
        dreams
            .as_array_mut()
            .unwrap()
            .retain(|it| it["kind"] == "direction");
        column(&dreams, "route")
    };
    assert_eq!(directions(&mut lab), json!([]));
    lab.arm("fast_gelu", 0.95, params(0.01, "gelu"));
    assert_eq!(directions(&mut lab), json!(["lr_0.1"]));
}

fn drafts(lab: &Lab) -> Vec<String> {
    let todos = lab.host.state.todos.iter();
    let drafts = todos.filter(|todo| todo.status == loopx_sdk::records::TodoStatus::Draft);
    drafts
        .map(|todo| todo.text.split(". ").next().unwrap().into())
        .collect()
}

#[test]
fn a_new_plan_replaces_stale_drafts_and_a_verdict_withdraws_finished_ones() {
    let mut lab = Lab::new();
    lab.arm("baseline", 0.8, json!({"param": "width=64"})).arm(
        "wide",
        0.85,
        json!({"param": "width=256"}),
    );
    let plan = |seeds: &str| {
        let arms = format!("wide (width=256) with seeds {seeds}; baseline (width=64)");
        [format!("Run on the holdout: {arms} with seeds {seeds}")]
    };
    lab.ok("replan", json!({}));
    assert_eq!(drafts(&lab), plan("6, 7, 8, 9, 10"));
    lab.ingest(
        "runs/baseline/seed9.csv",
        "step,auc,latency\n4,0.8,20\n",
        json!({}),
    );
    for _ in 0..2 {
        lab.ok("replan", json!({}));
        assert_eq!(
            (drafts(&lab), lab.host.state.todos.len()),
            (plan("10, 11, 12, 13, 14").into(), 2)
        );
    }
    let holdout = json!({"split": "holdout"});
    lab.arm("baseline", 0.8, holdout.clone())
        .arm("wide", 0.85, holdout);
    lab.ok("compare", json!({}));
    assert!(drafts(&lab).is_empty());
}

#[test]
fn a_turn_completes_an_accepted_draft_once_its_runs_are_in() {
    let mut lab = Lab::new();
    hypothesis(&mut lab, "wide", "size", json!({}));
    lab.arm("baseline", 0.8, json!({})).ok("replan", json!({}));
    let todo = lab.host.state.todos[0].todo_id.clone();
    lab.host.accept(&todo).unwrap();
    assert_eq!(lab.host.step(&todo).unwrap().candidate, None);
    lab.arm("wide", 0.85, json!({}));
    let done = lab.host.step(&todo).unwrap().candidate.unwrap();
    assert_eq!(
        done.result_kind,
        loopx_sdk::turn::ResultKind::ValidatedCompletion
    );
}
