use super::*;

const RUN: &str = "step,auc,latency\n1,0.7,10\n2,0.9,30\n3,0.8,20\n";

#[test]
fn ingesting_again_changes_nothing_and_forgets_nothing() {
    let mut lab = Lab::new();
    let first = lab.ingest(
        "runs/wide/seed4.csv",
        RUN,
        json!({"eval_window": "2027w09", "status": "finished", "param": "lr=1"}),
    );
    assert_eq!(
        (&first["inserted"], &first["seeds_by_arm"]),
        (&json!(1), &json!({"wide": {"eval": [4]}}))
    );
    lab.host.context.now = "2031-01-01T00:00:00Z".into();
    let again = lab
        .host
        .command(
            "ingest",
            json!({"experiment_id": "exp", "file": "runs/wide/seed4.csv"}),
        )
        .unwrap();
    assert_eq!(
        (&again.output["unchanged"], again.proposals.len()),
        (&json!(1), 0)
    );
    assert_eq!(
        lab.ingest("runs/wide/seed4.csv", &format!("{RUN}4,0.6,5\n"), json!({}))["updated"],
        1
    );
    let [run] = lab.host.collection("runs")[..] else {
        panic!("one run")
    };
    assert_eq!(
        (&run["metrics"]["auc"]["value"], &run["eval_window"]),
        (&json!(0.6), &json!("2027w09"))
    );
}

#[test]
fn guardrails_are_read_at_the_chosen_step() {
    for (step, auc, latency) in [("last", 0.8, 20.0), ("best", 0.9, 30.0)] {
        let mut lab = Lab::new();
        lab.board(json!({"step": step}));
        lab.ingest("runs/wide/seed1.csv", RUN, json!({}));
        let metrics = &lab.host.collection("runs")[0]["metrics"];
        assert_eq!(
            (&metrics["auc"]["value"], &metrics["latency"]["value"]),
            (&json!(auc), &json!(latency))
        );
    }
}

#[test]
fn doubt_about_a_run_is_refused_and_stores_nothing() {
    let mut lab = Lab::new();
    lab.ingest("runs/wide/seed1.csv", RUN, json!({}));
    for path in [
        "runs/wide/net_seed2.csv",
        "runs/metrics.csv",
        "a/history.csv",
        "a/metrics.csv",
        "old/wide/seed1.csv",
    ] {
        lab.host.file(path, "step,auc\n1,0.5\n");
    }
    lab.host.file("runs/deep/seed1.csv", "step,loss\n1,0.5\n");
    for (flags, code) in [
        (json!({"file": "runs/wide/net_seed2.csv"}), "ambiguous_run"),
        (json!({"file": "runs/metrics.csv"}), "ambiguous_run"),
        (
            json!({"file": ["a/history.csv", "a/metrics.csv"]}),
            "ambiguous_run",
        ),
        (
            json!({"file": ["a/history.csv", "a/metrics.csv"], "seed": 1}),
            "invalid_argument",
        ),
        (json!({"file": "old/wide/seed1.csv"}), "run_conflict"),
        (
            json!({"file": "runs/wide/seed1.csv", "seed": 2}),
            "run_conflict",
        ),
        (
            json!({"file": ["a/metrics.csv", "runs/deep/seed1.csv"]}),
            "unknown_metric",
        ),
        (json!({}), "invalid_argument"),
    ] {
        assert_eq!(
            lab.refused(
                "ingest",
                merged(json!({"experiment_id": "exp"}), flags.clone())
            )
            .code,
            code,
            "{flags}"
        );
    }
    assert_eq!(lab.host.collection("runs").len(), 1);
    let flags = json!({"experiment_id": "exp", "file": "runs/wide/net_seed2.csv",
        "pattern": "{arm}/*seed{seed}.csv"});
    assert_eq!(
        lab.ok("ingest", flags)["seeds_by_arm"],
        json!({"wide": {"eval": [2]}})
    );
}

#[test]
fn runs_rank_by_the_board_and_a_diverged_run_is_listed_last() {
    let mut lab = Lab::new();
    lab.ingest(
        "runs/hot/seed1.csv",
        "step,auc,latency\n1,0.99,1\n2,nan,1\n",
        json!({"metric": "auc"}),
    );
    lab.arm("baseline", 0.8, json!({}))
        .arm("wide", 0.85, json!({}));
    let listed = lab.ok("runs", json!({"limit": 20}));
    assert_eq!(
        column(&listed["arms"], "arm"),
        json!(["wide", "baseline", "hot"])
    );
    assert_eq!(
        (&listed["runs"][0]["arm"], &listed["runs"][10]["status"]),
        (&json!("wide"), &json!("diverged"))
    );
    assert_eq!(column(&listed["arms"], "run_count"), json!([5, 5, 1]));
    let warnings = listed["runs"][10]["warnings"].as_array().unwrap();
    assert_eq!(
        warnings.iter().filter(|code| *code == "diverged").count(),
        1,
        "{warnings:?}"
    );
    assert!(
        lab.refused("runs", json!({"experiment_id": "epx"}))
            .hint
            .contains("exp")
    );
}

#[test]
fn windows_report_their_coverage_and_what_they_share() {
    let flags = json!({"train_window": "2027w08", "eval_window": "2027-03-01",
        "missing_hours": "2027-03-01T00..2027-03-01T06",
        "baseline_eval_window": "20270301"});
    let window = &Lab::without_board().ok("window", flags)["window"];
    assert_eq!(
        (
            &window["eval"]["coverage"],
            &window["intersection"]["hours"]
        ),
        (&json!(0.75), &json!(18))
    );
    assert_eq!(
        (&window["fairness"], &window["conclusion_eligible"]),
        (&json!("different_missing_hours"), &json!(false))
    );
    assert_eq!(window["train_eval_overlap"]["hours"], 0);
}

#[test]
fn a_metric_of_several_phases_or_folds_is_refused() {
    let mut lab = Lab::new();
    for contents in [
        "epoch,phase,auc\n1,train,0.99\n1,val,0.6\n",
        "fold,auc\n0,0.9\n1,0.6\n",
        "Model,auc\ntree,0.9\nnet,0.6\n",
        "task,metric,value\nsums,auc,0.9\nmaps,auc,0.6\n",
        "run_id,epoch,auc\na,1,0.9\nb,2,0.6\n",
        "split,metric,value\ntrain,auc,0.99\ntest,auc,0.6\n",
        "{\"mode\": \"train\", \"auc\": 0.99}\n{\"mode\": \"val\", \"auc\": 0.6}\n",
    ] {
        lab.host.file("runs/wide/seed1.csv", contents);
        let flags = json!({"experiment_id": "exp", "file": "runs/wide/seed1.csv"});
        assert_eq!(
            lab.refused("ingest", flags).code,
            "ambiguous_run",
            "{contents}"
        );
    }
    lab.ingest(
        "runs/wide/seed1.csv",
        "model,run,task,epoch,auc\nnet,7,sums,1,0.9\nnet,7,sums,2,0.6\n",
        json!({}),
    );
    let honest =
        "epoch,fold,phase,auc,latency\n1,3,train,,9\n1,3,val,0.5,5\n2,3,train,,9\n2,3,val,0.6,6\n";
    lab.ingest("runs/wide/seed1.csv", honest, json!({}));
    assert_eq!(
        lab.host.collection("runs")[0]["metrics"]["latency"]["value"],
        6.0
    );

    let mut lab = Lab::without_board();
    lab.ingest("runs/wide/seed1.csv", honest, json!({}));
    assert_eq!(
        lab.host.collection("runs")[0]["metrics"].get("latency"),
        None
    );
}

#[test]
fn a_history_that_ends_empty_promotes_only_once_it_is_called_finished() {
    let mut lab = Lab::new();
    lab.arm("baseline", 0.8, json!({}))
        .arm("wide", 0.85, json!({}));
    let history = "epoch,auc,latency,status\n1,0.85,20,done\n2,,20,done\n";
    assert!(
        lab.ingest("runs/wide/seed1.csv", history, json!({}))["notes"]
            .to_string()
            .contains("--status finished")
    );
    assert_blocked(&lab.comparison("wide"), "unfinished_runs");
    lab.ingest(
        "runs/wide/seed1.csv",
        history,
        json!({"status": "finished"}),
    );
    assert_eq!(
        lab.ingest("runs/wide/seed1.csv", history, json!({}))["unchanged"],
        1
    );
    assert_eq!(lab.comparison("wide")["promotion_eligible"], true);
}

#[test]
fn a_flag_cannot_finish_a_run_whose_file_says_otherwise() {
    let checkpoint =
        r#"{"global_step": 1, "max_steps": 9, "log_history": [{"step": 1, "auc": 0.8}]}"#;
    for (contents, given, want) in [
        (r#"{"status": "FAILED", "auc": 0.8}"#, "finished", "failed"),
        (
            r#"{"status": "RUNNING", "auc": 0.8}"#,
            "finished",
            "unfinished",
        ),
        (r#"{"status": "RUNNING", "auc": 0.8}"#, "failed", "failed"),
        (
            r#"{"status": "FINISHED", "auc": 0.8}"#,
            "unfinished",
            "unfinished",
        ),
        (checkpoint, "finished", "finished"),
    ] {
        let mut lab = Lab::new();
        let notes = lab.ingest("runs/wide/seed1.json", contents, json!({"status": given}))["notes"]
            .to_string();
        assert_eq!(lab.host.collection("runs")[0]["status"], want, "{contents}");
        assert_eq!(notes.contains("--status"), given != want, "{notes}");
    }
}

#[test]
fn a_run_records_how_far_it_got() {
    let progress =
        |step: u32| format!("{{\"current_steps\": {step}, \"total_steps\": 1000, \"auc\": 0.5}}\n");
    for (contents, status, extent) in [
        (RUN.into(), "unknown", json!({"steps": 3.0})),
        (
            "epoch,step,auc\n1,9,0.5\n2,19,0.6\n3,29,\n3,30,0.7\n".into(),
            "unknown",
            json!({"steps": 30.0, "epochs": 3.0}),
        ),
        (
            "epoch,step,auc\n1,9,0.5\n2,9,0.6\n".into(),
            "unknown",
            json!({"epochs": 2.0}),
        ),
        (
            "loss,auc\n3,0.5\n2,0.6\n1,0.7\n".into(),
            "unknown",
            json!({"steps": 3.0}),
        ),
        (
            progress(100) + &progress(200),
            "unfinished",
            json!({"steps": 200.0, "planned_steps": 1000.0}),
        ),
        (
            progress(500) + &progress(1000),
            "unknown",
            json!({"steps": 1000.0, "planned_steps": 1000.0}),
        ),
        (
            "epoch,auc\n1/3,0.5\n2/3,0.6\n".into(),
            "unfinished",
            json!({"epochs": 2.0}),
        ),
        (
            "step,max_steps,auc\n0,2,0.5\n1,2,0.6\n".into(),
            "unknown",
            json!({"steps": 1.0}),
        ),
        (
            "epoch,max_epochs,auc,early_stopped\n1,9,0.5,false\n2,9,0.6,true\n".into(),
            "unknown",
            json!({"epochs": 2.0, "stopped_early": true}),
        ),
        (
            r#"{"auc": 0.5, "n_samples": 20}"#.into(),
            "unknown",
            json!({"samples": 20}),
        ),
        (
            r#"{"auc": {"max": 0.5}, "_runtime": 2}"#.into(),
            "unknown",
            json!({"statistic": "best"}),
        ),
    ] {
        let mut lab = Lab::new();
        lab.ingest("runs/wide/seed1.txt", &contents, json!({}));
        let run = lab.host.collection("runs")[0];
        let extent = merged(json!({"statistic": "last"}), extent);
        assert_eq!(
            (&run["status"], &run["extent"]),
            (&json!(status), &extent),
            "{contents}"
        );
    }
}

#[test]
fn an_evaluation_suite_states_its_samples_or_its_limit() {
    let results = r#""results": {"quiz": {"acc,none": 0.5}, "all": {"acc,none": 0.5}}"#;
    let counts =
        r#""n-samples": {"quiz": {"original": 900, "effective": 20}, "maps": {"effective": 5}}"#;
    for (metric, more, status, samples) in [
        ("quiz/acc", counts, "unknown", json!(20)),
        ("all/acc", counts, "unknown", json!(25)),
        (
            "quiz/acc",
            r#""config": {"limit": 20}"#,
            "unfinished",
            Value::Null,
        ),
        (
            "quiz/acc",
            r#""config": {"limit": null}"#,
            "unknown",
            Value::Null,
        ),
    ] {
        let mut lab = Lab::new();
        lab.board(json!({"primary_metric": metric}));
        lab.ingest(
            "runs/wide/results.json",
            &format!("{{{results}, {more}}}"),
            json!({}),
        );
        let run = lab.host.collection("runs")[0];
        assert_eq!(
            (&run["status"], &run["extent"]["samples"]),
            (&json!(status), &samples),
            "{more}"
        );
    }
}

#[test]
fn folds_are_known_by_their_path_their_column_or_a_flag() {
    for (path, contents, flags, fold) in [
        ("runs/wide/fold3.csv", RUN, json!({}), json!(true)),
        (
            "runs/wide/seed42/fold_3/metrics.csv",
            RUN,
            json!({}),
            json!(true),
        ),
        (
            "runs/wide/metrics.csv",
            "fold,auc\n3,0.5\n",
            json!({}),
            json!(true),
        ),
        (
            "runs/wide/seed3.csv",
            RUN,
            json!({"folds": true}),
            json!(true),
        ),
        ("runs/wide/seed3.csv", RUN, json!({}), Value::Null),
    ] {
        let mut lab = Lab::new();
        lab.ingest(path, contents, flags);
        let run = lab.host.collection("runs")[0];
        assert_eq!(
            (&run["arm"], &run["seed"], &run["fold"]),
            (&json!("wide"), &json!(3), &fold),
            "{path}"
        );
    }
}

#[test]
fn a_long_history_keeps_a_short_curve_with_both_ends() {
    let mut lab = Lab::new();
    let rows: String = (1..=1000)
        .map(|step| format!("{step},{step}.5\n"))
        .collect();
    lab.ingest(
        "runs/wide/seed1.csv",
        &format!("step,auc\n{rows}"),
        json!({}),
    );
    let curve = lab.host.collection("runs")[0]["curve"].as_array().unwrap();
    assert!((16..=32).contains(&curve.len()), "{curve:?}");
    assert_eq!(
        (&curve[0], &curve[curve.len() - 1]),
        (&json!([1.0, 1.5]), &json!([1000.0, 1000.5]))
    );
}

#[test]
fn runs_shows_and_filters_by_what_was_recorded() {
    let mut lab = Lab::new();
    let contents = "epoch,auc,latency,loss\n1,0.5,9,0.75\n2,0.6,9,0.625\n";
    let flags = json!({"param": "lr=0.10", "eval_window": "2027-03-01", "code_ref": "abc123"});
    lab.ingest("runs/wide/seed1.csv", contents, flags);
    lab.ingest("runs/deep/seed1.csv", RUN, json!({"param": "lr=0.2"}));
    for filter in [
        json!({"param": "lr=0.1"}),
        json!({"eval_window": "20270301"}),
        json!({"code_ref": "abc"}),
        json!({"max_length": 2}),
    ] {
        let listed = lab.ok("runs", merged(json!({"metric": "loss"}), filter.clone()));
        assert_eq!(column(&listed["runs"], "value"), json!([0.625]), "{filter}");
    }
    lab.host.file("runs/deep/seed1.csv", contents);
    let runs = &lab.ok("runs", json!({}))["runs"];
    assert_eq!(column(runs, "file_changed"), json!([true, false]));
    assert_eq!(
        runs[1]["metrics"],
        json!({"auc": 0.6, "latency": 9.0, "loss": 0.625})
    );
}
