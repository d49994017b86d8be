//! Which rows are a history, and what is left of one whose steps go back.

use super::*;

fn guesses(text: &str, name: &str) -> Vec<&'static str> {
    let options = Options {
        wanted: vec![name.into()],
        others: true,
        ..selecting(name, false)
    };
    let file = try_read(text, &options).unwrap();
    file.metric(name)
        .unwrap()
        .guesses
        .iter()
        .map(|it| it.code)
        .collect()
}

#[test]
fn rows_without_steps_are_a_history_where_they_show_training() {
    for text in [
        "loss,acc\n3,0.5\n2,0.6\n1,0.7\n",
        ",loss,acc,val_loss,kappa,val_kappa,lr\n0,3,0.5,3,1,1,0.1\n1,2,0.6,4,2,2,0.01\n",
        "train_acc,acc,val_acc,seconds,model\n0.5,0.5,0.5,3,net\n0.7,0.6,0.6,4,net\n",
        "{\"loss\": 3, \"acc\": 0.5}\n{\"loss\": 2, \"acc\": 0.6}\n{\"loss\": 1, \"acc\": 0.7}\n",
        r#"{"loss": [3, 2, 1], "acc": [0.5, 0.6, 0.7], "classes": ["a", "b"]}"#,
        "epoch,acc,note\n1,0.5,warm\n2,0.6,cool\n",
    ] {
        assert_eq!(guesses(text, "acc"), [""; 0], "{text}");
    }
}

#[test]
fn other_rows_are_a_guess() {
    for (text, code) in [
        ("acc\n0.9\n0.5\n0.6\n", "rows_without_steps"),
        (
            "locale,acc,loss\nde,0.9,3\nfr,0.5,2\nit,0.6,1\n",
            "rows_without_steps",
        ),
        (
            "depth,loss,val_loss,acc\n2,3,3,0.5\n4,2,2,0.6\n8,1,1,0.7\n",
            "rows_without_steps",
        ),
        (
            "lr,loss,val_loss,acc\n0.1,3,3,0.5\n0.2,2,2,0.6\n0.3,1,1,0.7\n",
            "rows_without_steps",
        ),
        (
            "fit_time,train_acc,test_acc,acc\n1,0.9,0.5,0.5\n2,1,0.6,0.6\n",
            "rows_without_steps",
        ),
        ("epoch,acc\n1,0.5\n2,0.6\n,0.9\n", "rows_without_steps"),
        (",acc,loss\nvalid,0.7,2\ntrain,0.9,1\n", "several_splits"),
        (
            ",acc,support\n0,0.7,5\n1,0.8,5\nmacro avg,0.75,10\n",
            "rows_without_steps",
        ),
        ("language,epoch,acc\nde,1,0.9\nfr,2,0.5\n", "several_splits"),
        (
            r#"{"acc": [0.9, 0.01], "loss": [0.5, 0.02], "val_loss": [0.6, 0.03]}"#,
            "list_without_steps",
        ),
        ("epoch,acc\n1,0.9\n1,0.5\n2,0.95\n2,0.6\n", "repeated_step"),
        (
            "loss,acc\n0.52,0.9\n0.5,0.8\n0.51,0.7\n",
            "rows_without_steps",
        ),
        (
            "train_loss,val_loss,acc\n0.5,0.6,0.9\n0.6,0.7,0.8\n0.4,0.6,0.7\n",
            "rows_without_steps",
        ),
        (
            "dropout,epoch,acc\n0.1,5,0.9\n0.2,10,0.5\n",
            "several_settings",
        ),
        (
            "trial_name,epoch,acc\na,5,0.9\nb,10,0.5\n",
            "several_settings",
        ),
        ("depth,epoch,acc\n2,10,0.9\n4,10,0.5\n", "repeated_step"),
        ("State,acc\ncrashed,0.9\nfinished,0.5\n", "mixed_states"),
        ("epoch,acc,f1\n1,0.5,0.5\n2,0.9\n", "short_row"),
    ] {
        assert_eq!(guesses(text, "acc"), [code], "{text}");
    }
}

#[test]
fn values_that_a_run_went_back_over_cannot_be_best() {
    for (rows, code, is_guess) in [
        (
            "1,0.1\n2,0.2\n3,0.9\n4,0.9\n3,0.5\n4,0.4\n",
            "steps_restart",
            false,
        ),
        (
            "1,0.1\n2,0.2\n3,0.9\n3,0.5\n4,0.4\n",
            "steps_restart",
            false,
        ),
        (
            "1,0.1\n2,0.9\n3,0.9\n1,0.1\n2,0.2\n3,0.5\n4,0.4\n",
            "steps_restart",
            true,
        ),
        (
            "1.2,0.1\n2.2,0.9\n3.2,0.9\n1.4,0.1\n3,0.5\n4,0.4\n",
            "steps_restart",
            true,
        ),
    ] {
        let file = try_read(format!("step,acc\n{rows}"), &selecting("acc", true)).unwrap();
        let acc = file.metric("acc").unwrap();
        assert_eq!(
            (
                acc.selected,
                acc.last,
                warnings(&file),
                !acc.guesses.is_empty()
            ),
            (at(3, 0.5), at(4, 0.4), vec![code], is_guess),
            "{rows}"
        );
    }
    let behind = read("step,acc\n1,0.1\n2,0.2\n3,0.3\n4,0.4\n2,0.25\n");
    assert!(behind.falls_short.unwrap().contains("from step 4"));
}

#[test]
fn rows_in_another_order_are_read_by_their_steps() {
    for rows in [
        "10,0.4\n3,0.5\n2,0.9\n1,0.1\n",
        "2,0.9\n10,0.4\n3,0.5\n1,0.1\n",
        "1,0.1\n3,0.5\n2,0.9\n10,0.4\n",
    ] {
        let file = try_read(format!("step,acc\n{rows}"), &selecting("acc", false)).unwrap();
        let acc = file.metric("acc").unwrap();
        assert_eq!(
            (acc.selected, acc.max, warnings(&file)),
            (at(10, 0.4), at(2, 0.9), vec![]),
            "{rows}"
        );
    }
}
