//! Each tool's own layout.

use loopx_pack_ml_experiment::metrics::RunStatus::{Failed, Finished, Unfinished};

use super::*;

pub const TRAINER_STATE: &str = r#"{"global_step": 40, "log_history": [
  {"epoch": 0.5, "grad_norm": Infinity, "loss": 2.5, "step": 10},
  {"epoch": 1.0, "eval_bleu": 21.5, "eval_loss": 1.25, "step": 20},
  {"epoch": 2.0, "eval_bleu": 20.25, "eval_loss": NaN, "step": 40},
  {"epoch": 2.0, "loss": 1.5, "step": 40}], "max_steps": 80}"#;

pub const TRIALS: &str = "number,values_0,values_1,params_depth,state\n\
    0,0.61,12,3,COMPLETE\n1,0.99,1,4,PRUNED\n2,,,5,FAIL\n3,0.72,30,6,TrialState.COMPLETE\n\
        4,0.98,2,7,RUNNING\n\
    5,0.70,9,8,COMPLETE\n";

#[test]
fn trainer_state_gives_each_metric_its_own_steps() {
    let file = read(TRAINER_STATE);
    assert_eq!(
        (file.format, names(&file)),
        (
            "hf_trainer_state",
            vec!["grad_norm", "loss", "eval_bleu", "eval_loss"]
        )
    );
    let (bleu, loss) = (
        file.metric("eval_bleu").unwrap(),
        file.metric("eval_loss").unwrap(),
    );
    assert_eq!(
        (bleu.count, bleu.last, bleu.max, bleu.diverged),
        (2, at(40, 20.25), at(20, 21.5), false)
    );
    assert_eq!(
        (loss.count, loss.non_finite, loss.last, loss.diverged),
        (1, 1, at(20, 1.25), true)
    );
    assert_eq!(file.metric("grad_norm").unwrap().max, None);
}

#[test]
fn a_checkpoint_is_unfinished_unless_training_stopped_early() {
    let callbacks = |waited: u32| {
        let patience = format!(
            r#"{{"args": {{"early_stopping_patience": 2}},
            "attributes": {{"early_stopping_patience_counter": {waited}}}}}"#
        );
        let control = r#"{"args": {"should_training_stop": true}}"#;
        let both = format!(r#""EarlyStoppingCallback": {patience}, "TrainerControl": {control}"#);
        TRAINER_STATE.replace("80", &format!(r#"80, "stateful_callbacks": {{{both}}}"#))
    };
    let closed = |state: &str| state.replace(r#""loss": 1.5"#, r#""train_runtime": 9"#);
    let with_best = TRAINER_STATE.replace("80", r#"80, "best_metric": 21.5"#);
    for (state, status, stopped_early) in [
        (TRAINER_STATE.into(), Unfinished, false),
        (TRAINER_STATE.replace("80", "40"), Finished, false),
        (callbacks(2), Finished, true),
        (callbacks(1), Unfinished, false),
        (closed(&callbacks(0)), Unfinished, false),
        (closed(TRAINER_STATE), Finished, false),
        (closed(&with_best), Finished, true),
    ] {
        let file = read(&state);
        assert_eq!(
            (file.status, file.stopped_early),
            (Some(status), stopped_early),
            "{state}"
        );
    }
}

#[test]
fn an_evaluation_after_training_is_not_the_last_step() {
    let state = r#"{"log_history": [{"step": 1, "eval_f1": 0.75}, {"step": 2, "eval_f1": 0.5},
        {"step": 2, "train_runtime": 9}, {"step": 2, "eval_f1": 0.75, "test_f1": 0.25}]}"#;
    let file = read(state);
    assert_eq!(
        (
            last(&file, "eval_f1"),
            last(&file, "test_f1"),
            warnings(&file)
        ),
        (0.5, 0.25, vec![])
    );
}

#[test]
fn empty_and_na_cells_are_no_values() {
    let loss = metric(
        "epoch,loss,val_loss\n0,0.9,NA\n1,0.8,0.85\n2,0.7,\n",
        "val_loss",
    );
    assert_eq!(
        (loss.count, loss.non_finite, loss.last, loss.diverged),
        (1, 0, at(1, 0.85), false)
    );
}

#[test]
fn ultralytics_rows_that_lack_cells_are_not_misaligned() {
    let file = read(
        "   epoch,   metrics/mAP50(B),   lr/pg0\n       1,   0.31,   0.01\n       2,   0.009\n",
    );
    assert_eq!(
        (file.format, warnings(&file)),
        ("ultralytics_results", vec!["row_skipped"])
    );
    assert_eq!(last(&file, "metrics/mAP50(B)"), 0.31);
}

#[test]
fn mlflow_latest_is_the_highest_step_then_time_then_value() {
    for (lines, latest) in [
        ("1700000000001 0.5 7\n1700000000002 0.25 3\n", at(7, 0.5)),
        ("1700000000002 0.5\n1700000000001 0.75\n", at(0, 0.5)),
        ("1700000000001 0.75 1\n1700000000001 0.5 1\n", at(1, 0.75)),
        (
            "1700000000001 0.5 2 eval 8d3c\n1700000000002 0.75 1 eval 8d3c\n",
            at(2, 0.5),
        ),
        ("1700000000001 0.5 2\n1700000000002 nan 1\n", at(2, 0.5)),
        (
            "key,value,step,timestamp\nscore,0.5,7,1\nscore,0.25,3,2\n",
            at(7, 0.5),
        ),
    ] {
        let file = try_read(lines, &selecting("score", false)).unwrap();
        let score = file.metric("score").unwrap();
        assert_eq!(
            (score.last, score.selected, score.diverged),
            (latest, latest, false),
            "{lines}"
        );
    }
    let diverged = metric("1700000000001 nan 9\n1700000000002 0.5 1\n", "score");
    assert_eq!((diverged.last, diverged.diverged), (at(1, 0.5), true));
}

#[test]
fn an_mlflow_metric_is_named_by_its_path_in_the_run() {
    let path = format!("mlruns/0/{}/metrics/train/loss", "a".repeat(32));
    let file = metrics::read(
        &b"1700000000001 0.5 1\n"[..],
        &path,
        &selecting("loss", true),
    )
    .unwrap();
    assert_eq!(names(&file), ["train/loss"]);
}

#[test]
fn an_mlflow_reply_gives_metrics_status_and_seed() {
    let file = read(
        r#"{"run": {"data": {"params": [{"key": "lr", "value": "0.1"}, {"value": "17",
        "key": "seed"}],
        "metrics": [{"value": 0.75, "key": "f1", "timestamp": 1, "step": "4"}, {"key": "a",
        "value": "NaN"},
                    {"key": "b", "value": "-Infinity"}, {"key": "c",
        "value": 1.7976931348623157e308}],
        "tags": [{"key": "build", "value": "12"}]}, "info": {"status": "KILLED",
        "start_time": 5}}}"#,
    );
    assert_eq!(
        (file.format, file.status, file.seed),
        ("mlflow_run", Some(Failed), Some(17))
    );
    assert_eq!(names(&file), ["f1", "a", "b", "c"]);
    assert_eq!(file.metrics[0].last, at(4, 0.75));
    assert!(
        file.metrics[1..]
            .iter()
            .all(|metric| metric.diverged && metric.count == 0)
    );
}

#[test]
fn a_wandb_summary_hides_its_internals() {
    let file = read(
        r#"{"_step": 8, "_runtime": 3.5, "_wandb": {"runtime": 3}, "val/acc": {"max": 0.875},
        "val/loss": {"min": 0.5, "max": 2}, "table": {"nrows": 4, "_type": "table-file",
        "size": 9}}"#,
    );
    assert_eq!(
        (file.format, names(&file)),
        (
            "wandb_summary",
            vec!["val/acc/max", "val/loss/min", "val/loss/max"]
        )
    );
    assert_eq!(file.metric("val/acc").unwrap().last, at(8, 0.875));
    assert_eq!(
        file.metric("val/loss").unwrap_err().code,
        "ambiguous_metric"
    );
}

#[test]
fn nested_keys_are_joined_by_slashes() {
    let file = read(
        r#"{"eval": {"auc": 0.75, "loss": "nan"}, "step": 3, "config": {"seed": 5},
        "status": "running"}"#,
    );
    assert_eq!(
        (last(&file, "eval/auc"), last(&file, "eval.auc")),
        (0.75, 0.75)
    );
    assert!(file.metric("eval/loss").unwrap().diverged);
    assert_eq!((file.seed, file.status), (Some(5), Some(Unfinished)));
    assert_eq!(file.metric("auc").unwrap_err().code, "unknown_metric");
}

#[test]
fn lm_eval_metrics_carry_their_standard_errors() {
    let new = r#"{"configs": {"sums": {"metric_list": [{"metric": "em", "weight": 1}]}},
        "results": {"sums": {
        "alias": "sums", "acc,none": 0.5, "acc_stderr,none": 0.02, "em,strict": 0.25,
        "em_stderr,strict": "N/A",
        "em,loose": 0.375, "em_stderr,loose": 0.01}}, "n-shot": {"sums": 5}}"#;
    let old = r#"{"results": {"sums": {"acc": 0.5, "acc_stderr": 0.02}}, "versions": {"sums": 0}}"#;
    for text in [new, old] {
        let options = Options {
            wanted: vec!["sums/acc".into()],
            ..selecting("sums/acc", false)
        };
        let file = try_read(text, &options).unwrap();
        assert_eq!(
            (file.format, file.metric("sums/acc").unwrap().stderr),
            ("lm_eval", Some(0.02))
        );
        assert_eq!(last(&file, "sums/acc,none"), 0.5);
    }
    assert_eq!(
        names(&read(new)),
        ["sums/acc,none", "sums/em,strict", "sums/em,loose"]
    );
    assert_eq!(metric(new, "sums/em,strict").stderr, None);
    assert_eq!(refusal(new, "sums/em").code, "ambiguous_metric");
}

#[test]
fn only_completed_trials_count() {
    let file = try_read(TRIALS, &selecting("values_0", false)).unwrap();
    assert_eq!(
        (file.format, file.status, warnings(&file)),
        ("optuna_trials", None, vec!["trials_left_out"])
    );
    let first = file.metric("values_0").unwrap();
    assert_eq!(
        (first.count, first.first, first.max, first.last),
        (3, at(0, 0.61), at(3, 0.72), at(5, 0.70))
    );
    assert_eq!(file.metric("values_1").unwrap().selected, at(3, 30.0));

    let records = r#"[{"number": 0, "value": 0.9, "state": "FAIL"}, {"number": 1, "value": 0.4,
        "state": "COMPLETE"}]"#;
    assert_eq!(metric(records, "value").max, at(1, 0.4));
}

#[test]
fn cv_results_give_the_best_candidates_folds() {
    let table = ",params,split1_test_score,split0_test_score,mean_test_score\n\
        0,\"{'C': 1, 'tol': 2}\",0.5,0.7,0.6\n1,\"{'C': 2,\n 'tol': 2}\",0.9,0.7,0.8\n\
        2,{},nan,0.99,nan\n";
    let options = Options {
        wanted: vec!["mean_test_score".into()],
        ..selecting("mean_test_score", false)
    };
    let file = try_read(table, &options).unwrap();
    let score = file.metric("mean_test_score").unwrap();
    assert_eq!(
        (file.format, score.selected, &score.folds),
        ("sklearn_cv_results", at(1, 0.8), &vec![0.7, 0.9])
    );
    assert_eq!(
        (score.count, score.non_finite, score.diverged),
        (2, 1, false)
    );
}

#[test]
fn cv_results_are_a_search_in_every_form_even_with_objects_as_parameters() {
    for text in [
        r#"{"param_weights": [null, {"0": 1, "1": 2}, null], "params": [{"C": 1}, {"C": 2},
        {"C": 3}],
        "split0_test_score": [0.5, 0.75, 0.25], "mean_test_score": [0.5, 0.875, 0.25]}"#,
        r#"{"mean_fit_time": {"0": 1, "1": 2, "2": 3}, "param_weights": {"0": null, "1": {"0": 1,
        "1": 2}, "2": null},
        "params": {"0": {"C": 1}, "1": {"C": 2, "layers": [4, 4]}, "2": {"C": 3}},
        "split0_test_score": {"0": 0.5, "1": 0.75, "2": 0.25}, "mean_test_score": {"0": 0.5,
        "1": 0.875, "2": 0.25}}"#,
        "params;split0_test_score;mean_test_score\n-;-;-\n{};0.5;0.5\n{};0.75;0.875\n\
        {};0.25;0.25\n",
    ] {
        let file = try_read(text, &selecting("mean_test_score", false)).unwrap();
        let score = file.metric("mean_test_score").unwrap();
        assert_eq!(
            (file.format, score.selected, &score.folds),
            ("sklearn_cv_results", at(1, 0.875), &vec![0.75])
        );
    }
}

#[test]
fn only_the_last_round_of_a_halving_search_can_win() {
    for text in [
        "iter,n_resources,params,mean_test_score\n0,20,a,0.9\n1,60,a,0.5\n1,60,b,0.75\n",
        "iter,n_resources,params,mean_test_score\n1,60,b,0.75\n0,20,a,0.9\n1,60,a,0.5\n",
        "trial,budget,mean_test_score,state\n0,1,0.9,done\n1,9,0.75,done\n2,9,0.5,done\n",
    ] {
        let file = try_read(text, &selecting("mean_test_score", true)).unwrap();
        let score = file.metric("mean_test_score").unwrap();
        assert_eq!(
            (score.selected.unwrap().value, score.count, warnings(&file)),
            (0.75, 2, vec!["halving_search"]),
            "{text}"
        );
    }
}

#[test]
fn a_sorted_data_frame_is_a_table_and_other_numbered_keys_are_names() {
    let sorted = r#"{"number": {"1": 1, "0": 0}, "value": {"1": 0.75, "0": 0.5},
        "state": {"1": "PRUNED", "0": "COMPLETE"}}"#;
    assert_eq!(metric(sorted, "value").max, at(0, 0.5));
    let file = read(r#"{"recall": {"1": 0.25, "5": 0.5}, "ndcg": {"1": 0.25, "5": 0.375}}"#);
    assert_eq!(last(&file, "ndcg/5"), 0.375);
}

#[test]
fn a_lightning_log_is_not_taken_for_ultralytics() {
    assert_eq!(
        read("epoch,lr-Adam,metrics/acc,step\n0,0.1,0.75,9\n").format,
        "csv"
    );
}

#[test]
fn tensorboard_scalars_are_read_in_both_encodings() {
    let file = try_read(EVENTS, &selecting("val/acc", true)).unwrap();
    assert_eq!(
        (file.format, names(&file), warnings(&file)),
        ("tensorboard", vec!["val/acc", "val/loss"], vec![])
    );
    let (acc, loss) = (&file.metrics[0], &file.metrics[1]);
    assert_eq!(
        (acc.first, acc.selected, acc.last),
        (at(0, 0.5), at(200, 0.875), at(400, 0.75))
    );
    assert_eq!((loss.selected, loss.diverged), (at(200, 0.25), true));
}

#[test]
fn plain_layouts_of_one_history_agree() {
    for text in [
        "epoch\tacc\n1\t0.75\n2\t0.5\n",
        "# epoch acc\n1  0.75\n2  0.5\n",
        "| epoch | acc |\n| --- | --- |\n| 1 | 0.75 |\n| 2 | 0.5 |\n",
        "acc,training_iteration,trial_id\n0.75,1,a_0\n0.5,2,a_0\n",
        "epoch,acc\n1,\"\"\"[0.75]\"\"\"\n2,\"\"\"[0.5]\"\"\"\n",
        "epoch,acc\n1/2,0.75\n2/2,0.5\n",
        "step,metric,value\n1,acc,0.75\n1,loss,3\n2,acc,0.5\n",
        "{\"step\": 1, \"acc\": 0.75, \"ids\": [[1], 2]}\n{\"acc\": 0.5, \"step\": 2}\n",
        r#"[{"epoch": 1, "acc": 0.75}, {"epoch": 2, "acc": 0.5},]"#,
        r#"{"acc": [0.75, 0.5], "batch_loss": [3, 2, 1], "epoch": [1, 2]}"#,
        r#"{"epoch": {"0": 1, "1": 2}, "acc": {"0": 0.75, "1": 0.5}}"#,
        "// notes\n{'epoch': [1, 2], '\\u0061cc': [0.75, 0.5]}",
    ] {
        let acc = metric(text, "acc");
        assert_eq!(
            (acc.count, acc.max, acc.last),
            (2, at(1, 0.75), at(2, 0.5)),
            "{text}"
        );
    }
}
