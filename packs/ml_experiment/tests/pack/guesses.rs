//! A guess is refused, and the flag that the refusal names settles it.

use super::*;

const PATH: &str = "runs/wide/seed1.txt";

#[test]
fn the_named_flag_settles_each_guess() {
    let subsets = r#"[{"hf_subset": "de", "auc": 0.75}, {"hf_subset": "fr", "auc": 0.5}]"#;
    for (contents, named, flags) in [
        (
            ",auc\nvalid,0.75\ntrain,0.9\n",
            "--where index=valid",
            json!({"where": "index=valid"}),
        ),
        (
            ",auc\n0,0.5\nmacro avg,0.75\nweighted avg,0.9\n",
            "--where 'index=macro avg'",
            json!({"where": "index=macro avg"}),
        ),
        (
            subsets,
            "--where hf_subset=de",
            json!({"where": "hf_subset=de"}),
        ),
        (
            "[val] epoch=1 auc=0.75\n[train] epoch=1 auc=0.9\n",
            "--where phase=val",
            json!({"where": "phase=val"}),
        ),
        (
            "|auc|\n|-|\n|0.75|\n\n|auc|\n|-|\n|0.5|\n",
            "--where table=1",
            json!({"where": "table=1"}),
        ),
        (
            "net,epoch,auc\na,12,0.5\nb,7,0.75\n",
            "--where",
            json!({"where": "net=b"}),
        ),
        (
            "auc\n0.5\n0.75\n",
            "--assume history",
            json!({"assume": "history"}),
        ),
        (
            r#"{"auc": [0.5, 0.75]}"#,
            "--assume history",
            json!({"assume": "history"}),
        ),
        (
            "tick,auc\n20,0.75\n10,0.5\n",
            "--step-column",
            json!({"step_column": "tick"}),
        ),
        (
            "epoch,auc\n1,0.5\n2,0.9\n1,0.5\n2,0.75\n",
            "--assume last_run",
            json!({"assume": "last_run"}),
        ),
        (
            "epoch,auc,f1\n1,0.5,0.5\n2,0.75\n",
            "--assume padded_rows",
            json!({"assume": "padded_rows"}),
        ),
    ] {
        let mut lab = Lab::new();
        lab.host.file(PATH, contents);
        let refusal = lab.refused("ingest", json!({"experiment_id": "exp", "file": PATH}));
        assert!(
            refusal.code == "ambiguous_run" && refusal.hint.contains(named),
            "{contents}: {refusal:?}"
        );
        lab.ingest(PATH, contents, flags);
        assert_eq!(
            lab.host.collection("runs")[0]["metrics"]["auc"]["value"],
            0.75,
            "{contents}"
        );
    }
}

#[test]
fn an_mlflow_file_is_not_taken_for_another_folders_metric() {
    let mut lab = Lab::new();
    lab.board(json!({"primary_metric": "val/loss"}));
    let path = "/mlruns/0/run/metrics/train/loss";
    lab.host.file(path, "1700000000001 0.5 1\n");
    let flags = json!({"experiment_id": "exp", "file": path, "arm": "wide", "split": "eval"});
    assert!(
        lab.refused("ingest", flags.clone())
            .hint
            .contains("--assume file_name")
    );
    assert_eq!(
        lab.ok("ingest", merged(flags, json!({"assume": "file_name"})))["inserted"],
        1
    );
}

#[test]
fn mlflows_latest_value_is_not_its_best() {
    let mut lab = Lab::new();
    lab.board(json!({"step": "best"}));
    let data = json!({"metrics": [{"key": "auc", "value": 0.75, "step": 3}]});
    lab.host.file(
        PATH,
        json!({"run": {"info": {"status": "FINISHED"}, "data": data}}).to_string(),
    );
    let flags = json!({"experiment_id": "exp", "file": PATH});
    assert_eq!(lab.refused("ingest", flags).code, "no_history");
}

#[test]
fn a_doubtful_end_is_unfinished_until_it_is_vouched_for() {
    for contents in [
        "epoch,auc\n1,0.9123\n2,0",
        "loss,auc\n3,0.5\n2,0.6\n1,0.7\n,\n",
    ] {
        let mut lab = Lab::new();
        let notes = lab.ingest(PATH, contents, json!({}))["notes"].to_string();
        assert!(notes.contains("--status finished"), "{notes}");
        assert_eq!(lab.host.collection("runs")[0]["status"], "unfinished");
        lab.ingest(PATH, contents, json!({"status": "finished"}));
        assert_eq!(lab.ingest(PATH, contents, json!({}))["unchanged"], 1);
        assert_eq!(lab.host.collection("runs")[0]["extent"]["vouched"], true);
    }
}

#[test]
fn a_guardrails_best_value_is_not_its_value_at_the_chosen_step() {
    let mut lab = Lab::new();
    lab.ingest(
        PATH,
        r#"{"_step": 9, "auc": 0.5, "latency": {"min": 1}}"#,
        json!({}),
    );
    assert_eq!(
        lab.host.collection("runs")[0]["metrics"]["latency"]["value"],
        Value::Null
    );
}

#[test]
fn percentages_with_and_without_their_sign_do_not_mix() {
    let mut lab = Lab::new();
    lab.ingest("runs/baseline/seed1.csv", "auc\n85%\n", json!({}));
    lab.host.file(PATH, "auc\n84\n");
    let flags = json!({"experiment_id": "exp", "file": PATH});
    assert_eq!(lab.refused("ingest", flags).code, "ambiguous_number");
}

#[test]
fn a_count_of_training_samples_can_be_set_aside() {
    for (flags, samples) in [
        (json!({}), json!(50)),
        (json!({"assume": "same_samples"}), Value::Null),
        (json!({"param_column": "n_samples"}), Value::Null),
    ] {
        let mut lab = Lab::new();
        lab.ingest(PATH, "n_samples,auc\n50,0.5\n", flags);
        assert_eq!(lab.host.collection("runs")[0]["extent"]["samples"], samples);
    }
}
