//! Which tables are searches, which are one trial's log, and which could be either.

use super::*;

/// The format, the value that stands for the run when the last step counts, and whether that is in
/// doubt.
fn judged(text: &str, name: &str) -> (&'static str, f64, bool) {
    let file = try_read(text, &selecting(name, false)).unwrap();
    let metric = file.metric(name).unwrap();
    (
        file.format,
        metric.selected.unwrap().value,
        metric.several_splits,
    )
}

#[test]
fn one_trials_log_is_no_search() {
    for text in [
        "trial_id,epoch,acc,status\n4,1,0.75,completed\n4,2,0.5,completed\n",
        "trial_id,epoch,acc,params_lr,status\nb_4,1,0.75,1,running\nb_4,2,0.5,1,completed\n",
        "trial_number,acc,status\n4,0.75,completed\n4,0.5,completed\n",
    ] {
        assert_eq!(judged(text, "acc"), ("csv", 0.5, false), "{text}");
        assert_eq!(metric(text, "acc").count, 2, "{text}");
    }
    assert_eq!(
        judged("trial_id,epoch,acc,status\n4,9,0.5,completed\n", "acc"),
        ("csv", 0.5, false)
    );
    assert_eq!(
        judged("number,acc,state\n0,0.5,COMPLETE\n", "acc"),
        ("optuna_trials", 0.5, false)
    );
}

#[test]
fn a_search_is_read_as_its_best_completed_trial() {
    for text in [
        "trial,epoch,acc,state\n0,2,0.9,PRUNED\n1,9,0.75,COMPLETE\n2,9,0.5,COMPLETE\n",
        "trial_id,epoch,model,acc,status\na,9,tree,0.75,TERMINATED\nb,9,net,0.5,TERMINATED\n",
        "trial,acc,status\n1,0.9,StatusType.CRASHED\n2,0.75,StatusType.SUCCESS\n3,0.5,Done.\n",
        "trial_number,rate,model,acc\n5,0.1,tree,0.75\n6,0.2,net,0.5\n",
        "trial,acc,pruned\n0,0.75,False\n1,0.9,True\n2,0.5,False\n",
    ] {
        assert_eq!(
            judged(text, "acc"),
            ("optuna_trials", 0.75, false),
            "{text}"
        );
    }
    assert_eq!(
        warnings(&read("trial_number,acc\n5,0.75\n6,0.5\n")),
        ["no_trial_states"]
    );
    assert_eq!(
        judged("epoch,acc,pruned\n1,0.75,False\n2,0.5,True\n", "acc"),
        ("csv", 0.5, false)
    );
}

#[test]
fn rows_of_several_trials_that_are_no_search_are_in_doubt() {
    for text in [
        "trial,epoch,acc,status\n0,1,0.5,done\n0,2,0.6,done\n1,1,0.7,done\n",
        "trial,epoch,acc,status\n0,1,0.5,done\n1,1,0.6,done\n0,2,0.7,done\n",
        "trial,epoch,acc,status\n0,1,0.5,done\n1,1,0.6,done\n1,2,0.7,done\n",
        "trial,acc\n0,0.75\n1,0.5\n",
    ] {
        assert!(judged(text, "acc").2, "{text}");
    }
}

#[test]
fn an_unknown_word_for_success_is_named() {
    let error = refusal("trial,acc,status\n0,0.5,FAIL\n1,0.75,Converged\n", "acc");
    assert!(
        error.message.contains("`Converged`") && error.hint.contains("COMPLETE"),
        "{error:?}"
    );
    assert_eq!(
        refusal("trial,acc,status\n0,0.5,FAIL\n1,0.75,PRUNED\n", "loss").code,
        "unknown_metric"
    );
    assert_eq!(
        last(
            &read("metric,value,status\nacc,0.5,pass\ncost,2,pass\n"),
            "acc"
        ),
        0.5
    );
}

#[test]
fn cv_results_under_a_key_are_a_search() {
    let text = r#"{"best": {"layers": [4, 4]}, "best_score": 0.875, "grid": {"param_w": [null, {"0": 1}, null],
        "params": [{"C": 1}, {"C": 2}, {"C": 3}], "split0_test_f1": [0.5, 0.75, 0.25],
        "mean_test_f1": [0.5, 0.875, 0.25], "rank_test_f1": [2, 1, 3]}}"#;
    assert_eq!(
        judged(text, "grid/mean_test_f1"),
        ("sklearn_cv_results", 0.875, false)
    );
    let file = try_read(text, &selecting("grid/mean_test_f1", false)).unwrap();
    assert_eq!(file.metric("grid/mean_test_f1").unwrap().folds, [0.75]);
    assert_eq!(
        last(
            &read(r#"{"train": {"loss": [2, 1], "param_norm": [3, 4]}}"#),
            "train/param_norm"
        ),
        4.0
    );
}

#[test]
fn a_filtered_frame_of_trials_may_have_lists_and_objects_as_cells() {
    let text = r#"{"number": {"3": 3, "7": 7}, "value": {"3": 0.75, "7": 0.5}, "params_sizes": {"3": [4, 4], "7": 8},
        "user_attrs_log": {"3": [{"epoch": 1}], "7": {"a": 1}}, "user_attrs_cost": {"3": 2, "7": 3},
        "state": {"3": "COMPLETE", "7": "COMPLETE"}}"#;
    assert_eq!(judged(text, "value"), ("optuna_trials", 0.75, false));
    assert_eq!(names(&read(text)), ["value", "user_attrs_cost"]);
}
