//! A full disk, a read-only folder and a closed pipe each give a clear error, and lose nothing.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;

use crate::support::{reply, text, words};
use crate::{ml_project, write};

#[test]
fn a_full_disk_loses_and_tears_nothing() {
    let project = ml_project();
    project.ok(&write("a"));
    let registry = project.registry();
    for line in [
        write("b"),
        "goal add --goal-id h --objective x --as-owner".into(),
    ] {
        let mut limited = project.program("sh");
        limited
            .args([
                "-c",
                "ulimit -f 0; exec \"$LOOPX\" --format json \"$@\"",
                "sh",
            ])
            .args(words(&line));
        let refusal = reply(&limited.output().unwrap());
        assert!(text(&refusal["hint"]).contains("disk space"), "{refusal}");
    }
    assert_eq!(
        (
            project.registry(),
            project.rows("ml_experiment", "ledger").len()
        ),
        (registry, 1)
    );
    assert_eq!(project.ok(&write("b"))["ledger_write"]["row_count"], 2);
}

#[test]
fn a_commit_that_fails_after_a_file_has_changed_is_no_refusal() {
    let project = ml_project();
    let failing = |line: &str| {
        reply(
            &project
                .command(line)
                .env("LOOPX_TEST_FAIL", "file_replaced")
                .output()
                .unwrap(),
        )
    };
    assert_eq!(failing(&write("a"))["error_code"], "store_failed");
    for line in [
        format!("{} --ledger-path own.jsonl", write("a")),
        "goal add --goal-id h --objective x --as-owner".into(),
    ] {
        let reply = failing(&line);
        assert!(
            reply["ok"] == true && text(&reply["warnings"][0]).contains("not in the journal"),
            "{reply}"
        );
    }
    assert_eq!(
        (
            project.read("own.jsonl").lines().count(),
            project.rows("ml_experiment", "ledger").len()
        ),
        (1, 0)
    );
    assert!(project.registry().contains("id: h"));
}

#[test]
fn a_read_only_project_refuses_writes_and_can_still_be_read() {
    let project = ml_project();
    project.set_registry(crate::support::PLAIN);
    project.add_todo("");
    // Root may write anywhere, so the commands run as someone else, from a copy that they can
    // reach.
    let binary = project.home.path().join("loopx");
    fs::copy(env!("CARGO_BIN_EXE_loopx"), &binary).unwrap();
    let chmod = |mode| {
        assert!(
            project
                .program("chmod")
                .args(["-R", mode])
                .arg(project.home.path())
                .status()
                .unwrap()
                .success()
        )
    };
    chmod("a+rX,a-w");
    let call = |line| {
        let mut command = project.program(&binary);
        if binary.metadata().unwrap().uid() == 0 {
            command.uid(65_534);
        }
        reply(
            &command
                .args(words(line))
                .arg("--format=json")
                .output()
                .unwrap(),
        )
    };
    let (refusal, listed) = (call("todo add --text x"), call("todo list"));
    chmod("u+w");
    assert!(text(&refusal["hint"]).contains("access"), "{refusal}");
    assert_eq!(
        listed["todos"].as_array().map(Vec::len),
        Some(1),
        "{listed}"
    );
}

#[test]
fn a_closed_pipe_is_reported_and_the_write_stands() {
    let project = ml_project();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = project
        .command(&write("a"))
        .stdout(writer)
        .output()
        .unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1)
            && complaint.contains("stdout")
            && complaint.contains("was carried out"),
        "{complaint}"
    );
    assert_eq!(project.rows("ml_experiment", "ledger").len(), 1);
}
