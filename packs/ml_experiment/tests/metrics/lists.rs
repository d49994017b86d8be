//! JSON lists and tables of results, which may or may not be a history.

use super::*;

#[test]
fn a_list_in_a_summary_is_no_history() {
    for text in [
        r#"{"_step": 5, "acc": 0.5, "recall": [0.75, 0.25]}"#,
        r#"{"eval_samples_per_second": 5, "acc": [0.5], "recall": [0.75, 0.25]}"#,
    ] {
        assert_eq!(
            (last(&read(text), "acc"), refusal(text, "recall").code),
            (0.5, "unknown_metric"),
            "{text}"
        );
    }
    assert_eq!(
        metric(r#"{"_step": [4, 5], "acc": [0.75, 0.5]}"#, "acc").last,
        at(5, 0.5)
    );
}

#[test]
fn a_list_with_no_sign_of_a_history_is_noted() {
    assert_eq!(
        warnings(&read(r#"{"forest": {"f1": [0.75, 0.01]}}"#)),
        ["list_without_steps"]
    );
    for text in [
        r#"{"loss": [2, 1], "val_acc": [0.5, 0.75]}"#,
        r#"{"history": {"acc": [0.5, 0.75]}}"#,
        r#"{"step": [1, 2], "acc": [0.5, 0.75]}"#,
        r#"{"classes": ["a", "b"], "acc": 0.5}"#,
    ] {
        assert_eq!(warnings(&read(text)), [""; 0], "{text}");
    }
}

#[test]
fn a_history_may_count_from_one_and_classes_stay_names() {
    let history = metric(
        r#"{"loss": {"1": 2, "2": 1}, "acc": {"1": 0.75, "2": 0.5}}"#,
        "acc",
    );
    assert_eq!((history.count, history.last.unwrap().value), (2, 0.5));
    assert_eq!(
        last(
            &read(r#"{"recall": {"1": 0.25, "2": 0.5}, "f1": {"1": 0.5, "2": 0.75}}"#),
            "f1/1"
        ),
        0.5
    );
}

#[test]
fn a_list_of_one_value_in_a_record_is_that_value() {
    let file = read(
        "{\"step\": [1], \"acc\": [0.75], \"ids\": [1, 2]}\n{\"step\": [2], \"acc\": [0.5], \"x\": [[1]]}\n",
    );
    assert_eq!(
        (names(&file), file.metrics[0].last, warnings(&file)),
        (vec!["acc"], at(2, 0.5), vec![])
    );
    assert_eq!(
        refusal("{\"acc\": [0.75]}\n{\"acc\": [0.5, 0.25]}\n", "acc").code,
        "not_a_number"
    );
    let trials = r#"[{"number": 0, "values": [0.5], "state": "COMPLETE"}, {"number": 1, "values": [1], "state": 2}]"#;
    assert_eq!(metric(trials, "values").max, at(0, 0.5));
}

#[test]
fn a_markdown_rule_is_no_header() {
    let one = "|Tasks|Metric| |Value|\n|-----|------|---|----:|\n|sums|acc|^|0.5|\n| |em|^|0.25|\n";
    let file = read(one);
    assert_eq!(
        (last(&file, "acc"), last(&file, "em"), warnings(&file)),
        (0.5, 0.25, vec![])
    );
    assert!(metric(format!("{one}|maps|acc|^|0.5|\n| |em|^|0.75|\n"), "em").several_splits);
}
