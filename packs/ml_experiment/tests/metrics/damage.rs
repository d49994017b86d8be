//! Files that were cut, merged, appended to or mistaken for others.

use super::*;

#[test]
fn conflict_markers_are_refused_by_line() {
    let long = format!("step,acc\n{}", "1,0.5\n".repeat(300));
    let lines = "{\"acc\": 0.5}\n".repeat(300);
    for (text, line) in [
        ("<<<<<<< ours\nacc\n1\n".to_owned(), 1),
        ("{\n\"acc\": 1,\n=======\n".to_owned(), 3),
        (format!("{long}>>>>>>> theirs\n"), 302),
        (format!("{lines}<<<<<<< ours\n"), 301),
    ] {
        let error = refusal(text, "acc");
        assert_eq!(error.code, "conflict_markers");
        assert!(
            error.message.starts_with(&format!("score: line {line} ")),
            "{error}"
        );
    }
}

#[test]
fn a_torn_last_line_is_reported_and_left_out() {
    for text in [
        "step,score,loss\n1,0.5,2.25\n2,0.9",
        "step,score,loss\n1,0.5,2.25\n2,0.9,",
        "step,score,loss\n1,0.5,2.25\n2,0.9,1.",
        "step,score,note\n1,0.5,a\n2,0.9,\"cu",
        "score,step\n0.5,01\n0.9,1",
        "number,score,state\n1,0.5,COMPLETE\n2,0.9,PRU",
        "{\"step\": 1, \"score\": 0.5}\n{\"step\": 2, \"score\": 0.9, \"lo",
        "{\"step\": 1, \"score\": 0.5}\n{\"step\": 2, \"score\": 0.9\n",
        "1700000000001 0.5 1\n1700000000002 0.9",
    ] {
        let file = read(text);
        assert_eq!(
            (file.metric("score").unwrap().max, warnings(&file)),
            (at(1, 0.5), vec!["torn_last_line"]),
            "{text}"
        );
    }
}

#[test]
fn a_last_value_that_may_be_cut_is_marked() {
    for (text, may_be_cut) in [
        ("step,acc\n1,0.9123\n2,0", true),
        ("step,acc\n1,0.5\n2,0.7123\n3,0.6", true),
        ("1 acc 0.7123\n2 acc 0.", true),
        ("step=1 acc=0.7123\nstep=2 acc=0.", true),
        ("step,acc\n1,1.2345678e-05\n2,1.2345678", true),
        ("step,acc\n1,0.5\n2,0.75", false),
        ("step,acc\n1,0.712345678912\n2,0.81234567891", false),
        ("step,acc,loss\n1,0.5,0.7123\n2,0.5,0.6", false),
    ] {
        assert_eq!(metric(text, "acc").may_be_cut, may_be_cut, "{text}");
    }
    let file = read("step,acc\n1,0.5125\n2,0.6125\n3,0.7");
    assert_eq!(
        (last(&file, "acc"), warnings(&file)),
        (0.7, vec!["maybe_torn_last_line"])
    );
}

#[test]
fn event_files_are_checksummed() {
    let torn = read(&EVENTS[..EVENTS.len() - 5]);
    assert_eq!(
        (torn.metric("val/loss").unwrap().diverged, warnings(&torn)),
        (false, vec!["torn_last_line"])
    );
    let mut flipped = EVENTS.to_vec();
    flipped[20] ^= 1;
    assert!(
        refusal(flipped, "val/acc")
            .message
            .contains("record 1 fails its checksum")
    );
}

#[test]
fn steps_that_restart_or_repeat_are_reported() {
    let appended = read("epoch,acc\n0,0.5\n1,0.75\nloss,acc,epoch\n2,0.25,0\n");
    assert_eq!(warnings(&appended), ["repeated_header", "steps_restart"]);
    assert!(
        appended.warnings[1]
            .message
            .starts_with("line 5: the steps of `acc` restart, from 1 back to 0")
    );
    assert_eq!(
        (last(&appended, "acc"), last(&appended, "loss")),
        (0.25, 2.0)
    );

    assert_eq!(
        warnings(&read("epoch,phase,loss\n1,train,0.5\n1,val,0.75\n")),
        ["several_splits"]
    );
    assert_eq!(
        warnings(&read("name,state,acc\na,crashed,0.9\nb,finished,0.5\n")),
        ["trials_left_out", "mixed_states"]
    );
    assert_eq!(
        warnings(&read("seed,acc\n1,0.5\n2,0.75\n")),
        ["several_seeds", "rows_without_steps"]
    );
    assert_eq!(
        warnings(&read("epoch,step,loss\n1,1,0.5\n1,2,0.4\n2,1,0.3\n")),
        [""; 0]
    );
}

#[test]
fn a_bad_cell_blocks_only_its_own_metric() {
    let table = "epoch,acc,loss\n1,0.5,3\n2,about 0.9,2\n";
    assert_eq!(
        refusal(table, "acc").message,
        "score: line 3 has `about 0.9` for `acc`, which is not a number"
    );
    let file = read(table);
    assert_eq!(
        (names(&file), warnings(&file)),
        (vec!["loss"], vec!["unreadable_metric"])
    );
}

#[test]
fn what_cannot_be_read_is_named() {
    let deep = format!("{}1", "{\"a\":".repeat(100_000));
    let cases: [(&[u8], &str, &str); 15] = [
        (b"", "no_metrics", "empty"),
        (b"epoch,acc\n", "no_metrics", "no metric values"),
        (b"1,0.5\n2,0.75\n", "no_header", "line 1"),
        (
            b"epoch,acc\n1,0,5\n2,0,75\n",
            "malformed_metric_file",
            "line 2 has 3 cells",
        ),
        (
            b"epoch,acc\n1,\"0.5\n2,0.75\n",
            "malformed_metric_file",
            "line 2 opens a quote",
        ),
        (
            b"{\"acc\": 1}\n{\"acc\": 0.\n{\"acc\": 2}\n",
            "malformed_metric_file",
            "begins at line 2",
        ),
        (
            b"{\"log_history\": [\n{\"acc\": 0.5}",
            "truncated_metric_file",
            "line 2",
        ),
        (
            b"1700000000001 0.5 2 x\n",
            "malformed_metric_file",
            "line 1",
        ),
        (
            br#"{"metrics": [{"key": "acc", "value": 1}], "next_page_token": "a"}"#,
            "truncated_metric_file",
            "one page",
        ),
        (b"a\0c\0c\0\n\0", "unknown_format", "binary"),
        (b"\x1F\x8B\x08\0\0\0", "unknown_format", "compressed"),
        (b"\x89PNG\r\n\x1A\n\0\0\0\rIHDR", "unknown_format", "binary"),
        (
            b"version https://git-lfs.github.com/spec/v1\nsize 12\n",
            "unknown_format",
            "LFS",
        ),
        (deep.as_bytes(), "metric_file_too_large", "64 deep"),
        (b"{\"acc\": true}", "not_a_number", "`true`"),
    ];
    for (bytes, code, words) in cases {
        let error = refusal(bytes, "acc");
        assert!(
            error.code == code && error.message.contains(words),
            "{words}: {error:?}"
        );
    }
}
