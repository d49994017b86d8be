//! Guardrails are read at the step chosen for the primary metric.

use super::*;

fn chosen(text: &str, best: bool) -> (Option<Point>, Option<Point>) {
    let file = try_read(text, &selecting("acc", best)).unwrap();
    (
        file.metric("acc").unwrap().selected,
        file.metric("cost").unwrap().selected,
    )
}

#[test]
fn a_guardrail_may_sit_on_any_line_of_the_step() {
    for text in [
        "step,acc,cost\n1,0.5,10\n2,0.75,20\n3,0.25,30\n",
        "step,acc,cost\n1,,10\n1,0.5,\n2,,20\n2,0.75,\n3,,30\n3,0.25,\n",
        "step,acc,cost\n1,0.5,\n1,,10\n2,0.75,\n2,,20\n3,0.25,\n3,,30\n",
        "step,acc,cost\n1,,10\n2,,20\n3,,30\n1,0.5,\n2,0.75,\n3,0.25,\n",
    ] {
        assert_eq!(chosen(text, true), (at(2, 0.75), at(2, 20.0)), "{text}");
        assert_eq!(chosen(text, false), (at(3, 0.25), at(3, 30.0)), "{text}");
    }
}

#[test]
fn a_guardrail_is_never_borrowed_from_another_step_or_run() {
    assert_eq!(
        chosen("step,acc,cost\n1,0.5,10\n2,0.75,\n3,0.25,30\n", true),
        (at(2, 0.75), None)
    );
    assert_eq!(
        chosen("step,acc,cost\n1,0.5,10\n2,0.75,nan\n", true),
        (at(2, 0.75), None)
    );
    assert_eq!(
        chosen("step,acc,cost\n1,0.5,10\n2,0.5,20\n1,0.75,\n", true),
        (at(1, 0.75), None)
    );
    assert_eq!(
        chosen("step,acc,cost\n1,0.75,10\n1,0.5,20\n", true),
        (at(1, 0.75), at(1, 10.0))
    );
}

#[test]
fn a_guardrail_is_not_read_on_another_clock() {
    // The cost counts iterations, and the accuracy epochs.
    let log = "step,acc,cost\n2,,40\n4,,30\n1,0.5,\n6,,20\n8,,10\n2,0.75,\n";
    assert_eq!(chosen(log, false), (at(2, 0.75), None));
    let with_epochs =
        "epoch,step,acc,cost\n1,2,,40\n1,4,,30\n,1,0.5,\n2,6,,20\n2,8,,10\n,2,0.75,\n";
    assert_eq!(chosen(with_epochs, false), (at(2, 0.75), at(2, 10.0)));
    // Training and validation each count their own batches.
    let per_epoch =
        "epoch,step,acc,cost\n1,2,,40\n1,3,,30\n1,2,0.5,\n2,2,,20\n2,3,,10\n2,2,0.75,\n";
    assert_eq!(chosen(per_epoch, true), (at(2, 0.75), None));
}

#[test]
fn a_guardrail_of_several_phases_counts_only_on_the_chosen_row() {
    for best in [false, true] {
        let apart = "step,phase,metric,value\n1,val,acc,0.75\n1,val,cost,90\n1,train,cost,10\n";
        assert_eq!(chosen(apart, best), (at(1, 0.75), None));
        assert_eq!(
            chosen(&apart.replace("train,cost", "train,loss"), best).1,
            at(1, 90.0)
        );
        let own = "step,phase,acc,cost\n1,val,0.75,90\n1,train,,10\n2,train,,5\n";
        assert_eq!(chosen(own, best).1, at(1, 90.0));
        assert_eq!(
            chosen(&own.replace("0.75,90", "0.75,\n1,val,,90"), best).1,
            None
        );
    }
}

#[test]
fn a_diverged_run_has_a_best_step_but_no_last_one() {
    let text = "step,acc,cost\n1,0.5,10\n2,inf,20\n";
    assert_eq!(chosen(text, true), (at(1, 0.5), at(1, 10.0)));
    assert_eq!(chosen(text, false), (None, None));
}

#[test]
fn of_equal_values_the_earliest_is_best() {
    assert_eq!(
        chosen("step,acc,cost\n1,0.5,10\n2,0.5,20\n", true),
        (at(1, 0.5), at(1, 10.0))
    );
}

#[test]
fn named_values_without_steps_are_one_moment() {
    let point = |value| Some(Point { value, step: None });
    for text in [
        "metric,value\nacc,0.75\nother,1\ncost,20\n",
        "metric,value,n\ncost,20,5\nacc,0.75,5\n",
        r#"[{"key": "acc", "value": 0.75}, {"key": "cost", "value": 20}]"#,
    ] {
        assert_eq!(chosen(text, false), (point(0.75), point(20.0)), "{text}");
        assert!(read(text).warnings.is_empty(), "{text}");
    }
    let twice = "metric,value\ncost,10\nacc,0.75\ncost,20\nacc,0.5\n";
    assert_eq!(
        (chosen(twice, true).1, chosen(twice, false).1),
        (None, None)
    );
}

#[test]
fn a_full_column_that_goes_empty_is_reported_and_a_sparse_one_is_not() {
    for (text, warns) in [
        ("epoch,acc,lr\n1,0.5,1\n2,0.75,1\n3,,1\n", true),
        ("acc,lr\n0.5,1\n,1\n", true),
        ("epoch,acc,test_acc\n1,0.5,\n2,,\n3,,0.1\n", true),
        (
            "{\"step\": 1, \"acc\": 0.5}\n{\"step\": 2, \"acc\": null}\n",
            true,
        ),
        ("epoch,acc,test_acc\n1,0.5,0.5\n2,,\n", true),
        ("epoch,acc,test_acc,lr\n1,0.5,0.5,1\n2,,0.1,1\n", true),
        ("epoch,acc,note\n1,0.5,\n2,,overflow\n", true),
        (
            r#"{"acc": [0.5, 0.75, null], "sizes": [4, 4], "test_acc": 0.1}"#,
            true,
        ),
        (
            r#"{"acc": {"0": 0.5, "1": null}, "loss": {"0": 2, "1": null}}"#,
            true,
        ),
        (r#"[{"acc": 0.5}, {"acc": null}]"#, true),
        (
            r#"{"acc": [null, 0.5, null, 0.75, null], "loss": [5, 4, 3, 2, 1]}"#,
            false,
        ),
        (
            r#"{"acc": [0.5, null, 0.75, null], "loss": [4, 3, 2, 1]}"#,
            false,
        ),
        (
            r#"[{"acc": 0.5, "test_acc": null}, {"acc": null, "test_acc": 0.5}]"#,
            false,
        ),
        (
            r#"[{"step": 9, "acc": 0.5}, {"step": 9, "acc": null, "loss": 2}]"#,
            false,
        ),
        (
            r#"{"log_history": [{"step": 4, "acc": 0.5}, {"step": 5, "loss": 2}, {"step": 6,
        "loss": 1}]}"#,
            false,
        ),
        ("epoch,acc,loss\n0,0.5,4\n1,,3\n2,0.75,2\n3,,1\n", false),
        (
            "epoch,step,acc,loss\n0,19,0.5,\n1,39,0.75,\n2,44,,2\n2,49,,1\n",
            false,
        ),
        ("acc,loss\n0.5,2\n0.75,1\n,\n,\n", true),
        ("acc\n0.5\n0.75\n\"\"\n", true),
        ("acc\tloss\n0.5\t2\n0.75\t1\n\t\n", true),
        ("epoch,acc\n1,0.5\n2,0.75\n,\n,\n", false),
        (",acc,loss\n0,0.5,2\n1,0.75,1\n,,\n", false),
        ("acc,f1\n0.5,0.5\n,\n", false),
        ("epoch,acc,lr\n1,0.5,1\n2,0.75,1\n", false),
        ("step,acc,test_acc\n1,0.5,\n2,0.75,\n3,,0.7\n", false),
        ("step,acc,loss\n1,,3\n2,0.75,\n3,,2\n4,,1\n", false),
        ("step,acc,loss\n1,0.75,\n1,,3\n2,,2\n3,,1\n", false),
        (r#"{"acc": [0.5, 0.75], "lr": 1}"#, false),
        (
            r#"{"epoch": [1, 2], "acc": [0.5, 0.75], "train_samples_per_second": 44}"#,
            false,
        ),
        (
            "{\"epoch\": 1, \"acc\": 0.5}\n{\"epoch\": 2, \"status\": \"finished\"}\n",
            false,
        ),
    ] {
        let file = try_read(
            text,
            &Options {
                wanted: vec!["acc".into()],
                ..selecting("acc", false)
            },
        )
        .unwrap();
        assert_eq!(
            warnings(&file).contains(&"empty_to_the_end"),
            warns,
            "{text}"
        );
    }
}

#[test]
fn a_trial_that_is_not_known_to_be_complete_is_never_best() {
    for text in [
        "trial,epoch,acc,status\n0,10,0.5,COMPLETE\n1,3,0.75,FAIL\n",
        "trial,epoch,acc,status\n0,10,0.5,COMPLETE\n1,3,0.75,RUNNING\n",
        "number,acc,trial_state\n0,0.5,COMPLETE\n1,0.75,PRUNED\n",
        "number,acc,state\n0,0.5,1\n1,0.75,CANCELED\n2,0.75,STALLED\n",
        "Name,State,acc\nb,crashed,0.75\na,finished,0.5\n",
        "trial_id,acc,status\n0,0.5,TERMINATED\n1,0.75,ERROR\n",
    ] {
        let file = try_read(text, &selecting("acc", true)).unwrap();
        assert_eq!(
            file.metric("acc").unwrap().selected.unwrap().value,
            0.5,
            "{text}"
        );
    }
    let log = read("trial,epoch,acc,status\n7,1,0.75,running\n7,2,0.5,finished\n");
    assert_eq!((log.format, log.metric("acc").unwrap().count), ("csv", 2));
}
