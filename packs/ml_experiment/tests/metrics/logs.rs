//! Logs and tables as tools print them.

use super::*;

fn wanted(text: &str, name: &str) -> MetricFile {
    let options = Options {
        wanted: vec![name.into()],
        ..selecting(name, true)
    };
    try_read(text, &options).unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[test]
fn printed_histories_agree() {
    for (name, head, line) in [
        ("valid-auc", "", "[STEP]\ttrain-auc:0.9\tvalid-auc:VALUE"),
        (
            "test-auc",
            "",
            "[STEP]\ttrain-auc:0.9+0.01\ttest-auc:VALUE+0.02",
        ),
        (
            "valid_0's auc",
            "[LightGBM] [Info] Number of positive: 25, number of negative: 14\n",
            "[STEP]\ttraining's auc: 0.9\tvalid_0's auc: VALUE + 0.01",
        ),
        (
            "valid_bleu",
            "2031-01-02 10:00:00 | INFO | cli | {'task': <Task at 0x1>}\n",
            r#"2031-01-02 10:00:00 | INFO | valid | {"epoch": STEP, "valid_bleu": "VALUE"}"#,
        ),
        (
            "bleu",
            "",
            "10:00:00 | INFO | valid | epoch 00STEP | valid on 'valid' subset | bleu VALUE",
        ),
        (
            "acc",
            "lr: 0.1\n",
            "2031-01-02 10:00:00,123 INFO step=STEP, acc=VALUE, device=cuda:0",
        ),
        (
            "val_acc",
            "",
            "Epoch STEP/2\n9/9 [====] - 1s 2ms/step - acc: 0.9 - val_acc: VALUE",
        ),
        (
            "val_acc",
            "",
            "Epoch [STEP/2] Train Loss: 1 Acc: 0.9 | Val Loss: 2 Acc: VALUE",
        ),
        ("test", "", "STEP:\tlearn: 0.9\ttest: VALUE\ttotal: 50ms"),
        ("val_loss", "", "step STEP: train loss 0.9, val loss VALUE"),
        (
            "acc",
            "",
            "\u{1b}[32mepoch\u{1b}[0m STEP acc: tensor(VALUE, device='cuda:0')",
        ),
        (
            "eval_f1",
            "",
            "{'eval_f1': VALUE, 'epoch': STEP}\n 50%|###  | 5/10 [00:01<00:01]",
        ),
        ("val", "", "STEP val VALUE\nSTEP train 0.9"),
        ("val", "step name value\n", "STEP val VALUE\nSTEP train 0.9"),
        ("acc", "   epoch   acc\n", "0      STEP  VALUE"),
        ("acc", "        acc  loss\nepoch\n", "STEP   VALUE  0.9"),
        (
            "reward",
            "reward,time/iterations,time/total_timesteps\n",
            "VALUE,9,STEP",
        ),
        ("bbox/1", "", r#"{"epoch": STEP, "bbox": [0.9, VALUE]}"#),
        (
            "acc",
            "Step,run-1 - acc,run-1 - acc__MIN\n",
            "STEP,VALUE,0.1",
        ),
    ] {
        let line = |step, value| line.replace("STEP", step).replace("VALUE", value);
        let text = format!("{head}{}\n{}\n", line("1", "0.75"), line("2", "0.5"));
        let file = wanted(&text, name);
        let found = file
            .metric(name)
            .unwrap_or_else(|error| panic!("{text}: {error:?}"));
        assert_eq!(
            (
                found.count,
                found.selected,
                found.last,
                warnings(&file),
                file.status
            ),
            (2, at(1, 0.75), at(2, 0.5), vec![], None),
            "{text}"
        );
    }
}

#[test]
fn the_best_iteration_is_no_restart() {
    let log = "[5]\tv's auc: 0.5\n[10]\tv's auc: 0.75\n[15]\tv's auc: 0.625\n";
    for (recap, best, count, stopped_early) in [
        (
            "Early stopping, best iteration is:\n[8]\tv's auc: 0.875\n",
            at(8, 0.875),
            4,
            true,
        ),
        (
            "Did not meet early stopping. Best iteration is:\n[10]\tv's auc: 0.75\n",
            at(10, 0.75),
            3,
            false,
        ),
    ] {
        let file = wanted(&format!("{log}{recap}"), "v's auc");
        let auc = file.metric("v's auc").unwrap();
        assert_eq!(
            (
                auc.selected,
                auc.last,
                auc.count,
                file.stopped_early,
                warnings(&file)
            ),
            (best, at(15, 0.625), count, stopped_early, vec![])
        );
    }
}

#[test]
fn phases_that_share_a_name_are_not_one_history() {
    let log = "[train] epoch=1 acc=0.9\n[val] epoch=1 acc=0.5\n";
    assert!(metric(log, "acc").several_splits);
    assert_eq!(
        refusal("epoch 1 top acc: 0.5, all acc: 0.9\n", "acc").code,
        "ambiguous_metric"
    );
}

#[test]
fn settings_above_a_table_make_it_no_log() {
    for text in [
        "lr: 0.1\ndepth: 3\nseed: 4\nepoch,acc\n1,0.5\n",
        "config,acc\nlr=0.1,0.5\n",
    ] {
        assert_eq!(
            (read(text).format, last(&read(text), "acc")),
            ("csv", 0.5),
            "{text}"
        );
    }
}

#[test]
fn a_printed_frame_is_read_whole_or_not_at_all() {
    let frame = "   train-auc  test-auc\n0        0.8       0.5\n1        0.9       0.6\n";
    assert_eq!(
        last(
            &read(format!("{frame}\n[2 rows x 2 columns]\n")),
            "test-auc"
        ),
        0.6
    );
    let elided = format!("{frame}..       ...       ...\n99       1.0       0.7\n");
    assert_eq!(refusal(elided, "test-auc").code, "not_a_number");
}

#[test]
fn markdown_may_hold_several_tables() {
    let text = "# Results\n\nSome words.\n\n\
        | epoch | acc |\n|---|--:|\n| 1 | 0.5 |\n| 2 | **0.75** |\n\n\
        And the cost, at batch size 8:\n\n\
        | latency | memory | power |\n|:--|--|--|\n| 20 | 3 | 4 |\n";
    let file = read(text);
    assert_eq!(
        (last(&file, "acc"), last(&file, "latency"), warnings(&file)),
        (0.75, 20.0, vec![])
    );
}

#[test]
fn a_stderr_column_belongs_to_its_value() {
    for text in [
        "|Tasks|Metric|Value| |Stderr|\n|-|-|-|-|-|\n|sums|acc|0.5|±|0.02|\n| |em|0.25|±|0.03|\n",
        "acc,Stderr\n0.5,0.02\n",
    ] {
        assert_eq!(
            wanted(text, "acc").metric("acc").unwrap().stderr,
            Some(0.02),
            "{text}"
        );
    }
}

#[test]
fn an_item_of_a_documents_list_is_one_value() {
    let file = wanted(r#"{"acc": [0.75, 0.01]}"#, "acc/0");
    assert_eq!((last(&file, "acc/0"), warnings(&file)), (0.75, vec![]));
}

#[test]
fn a_limited_evaluation_falls_short() {
    let table = "|Tasks|Metric|Value|\n|-|-|-|\n|sums|acc|0.5|\n";
    for (text, is_limited) in [
        (
            format!("hf (pretrained=net), limit: 20.0, num_fewshot: 0\n{table}"),
            true,
        ),
        (
            format!("hf (pretrained=net), limit: None, num_fewshot: 0\n{table}"),
            false,
        ),
        (r#"{"acc": 0.5, "args": {"limit": 20}}"#.into(), true),
        (r#"{"acc": 0.5, "limit": 20, "n": 20}"#.into(), false),
    ] {
        assert_eq!(
            wanted(&text, "acc").falls_short.is_some(),
            is_limited,
            "{text}"
        );
    }
    let counted = metric(r#"{"acc": 0.5, "correct": 10, "total": 20}"#, "acc");
    assert_eq!(counted.samples, Some(20));
}
