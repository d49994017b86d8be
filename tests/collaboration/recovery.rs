//! Revisions, the queue, and writes that are lost.

use serde_json::{Value, json};

use crate::scene::{RUN, THREAD, ask, revise, scene};
use crate::support::{eventually, reply, text, together};

#[test]
fn a_correction_after_the_answer_runs_once_whatever_is_lost() {
    let project = scene().asked();
    project.ok(RUN);
    let first = project.read_back();
    assert_eq!(
        (&first["state"], &first["conclusion"]["text"]),
        (&json!("read"), &json!("answer 1"))
    );

    let correction = revise("second", "--brief Second");
    let lost = reply(
        &project
            .command(&correction)
            .env("LOOPX_TEST_FAIL", "request_queue")
            .output()
            .unwrap(),
    );
    assert!(
        text(&lost["hint"]).contains("repeat operation `second`"),
        "{lost}"
    );
    let waiting = project.read_back();
    assert_eq!(
        (&waiting["state"], &waiting["conclusion"]),
        (&json!("accepted"), &Value::Null)
    );

    for retry in together(4, |_| project.ok(&correction)) {
        assert_eq!(
            (&retry["replayed"], &retry["request"]["revision"]),
            (&json!(true), &json!(2))
        );
        assert_eq!(retry["request"]["state"], "queued");
    }
    project.crash("conversation_publish", RUN);
    assert_eq!(project.read_back()["state"], "held");
    // A turn that takes the message's id must not replace the saved answer.
    project.add_todo("--validation code_tests --validation-command true");
    project.ok("turn run --turn-id request-1.2 -- echo unrelated");
    together(3, |_| project.ok(RUN));

    let second = project.read_back();
    assert_eq!(second["conclusion"]["text"], "answer 2");
    let intact = json!([{"revision": 1, "purpose": "Review", "conclusion": first["conclusion"]}]);
    assert_eq!(second["earlier_revisions"], intact);
    let shown = project.ok("conversation show --conversation-id design --as-owner");
    assert_eq!(
        shown["requests"][0]["earlier_revisions"][0]["brief"],
        "First"
    );
    assert_eq!(
        project.read("threads"),
        format!("{THREAD} conversation.design\n").repeat(2)
    );
    assert_eq!(
        (
            &project.calls()[1]["brief"],
            &project.calls()[1]["thread_id"]
        ),
        (&json!("Second"), &json!(THREAD))
    );
}

#[test]
fn a_correction_before_dispatch_makes_one_call() {
    let project = scene().asked();
    project.ok(&revise("second", "--brief Second"));
    project.ok(RUN);
    assert_eq!(
        project
            .calls()
            .iter()
            .map(|call| &call["revision"])
            .collect::<Vec<_>>(),
        [2]
    );
    project.refused(&revise("second", "--brief Third"), "conflict");
}

#[test]
fn a_turn_that_is_superseded_while_it_runs_publishes_nothing() {
    let project = scene().asked();
    let report = project.run_with(|| {
        assert_eq!(project.read_back()["state"], "running");
        project.ok("doctor");
        project.ok(&revise("second", "--brief Second"));
        assert_eq!(project.ok(RUN)["queue"]["busy"], true);
    });
    assert_eq!(report["queue"]["handled"][0]["state"], "superseded");
    let request = project.read_back();
    assert_eq!(request["conclusion"]["text"], "answer 2");
    assert_eq!(request["earlier_revisions"][0]["conclusion"], Value::Null);
}

#[test]
fn cancelling_interrupts_the_executor() {
    let project = scene().asked();
    let report = project.run_with(|| {
        project.ok("conversation say --conversation-id design --text Next --as-owner");
        project.ok("inbox cancel --agent-id a1 --request-id request-1");
        eventually("the queue went on", || {
            project.read("threads").lines().count() == 2
        });
    });
    assert_eq!(report["queue"]["handled"][0]["state"], "cancelled");
    assert_eq!(project.read_back()["conclusion"], Value::Null);
    project.refused(&revise("second", ""), "illegal_transition");
}

#[test]
fn the_owner_and_collaborators_share_one_queue_and_are_told_apart() {
    let project = scene();
    project
        .ok("conversation say --conversation-id design --text 'See /home/me/notes.md' --as-owner");
    project.crash("request_queue", &ask("first", "conversation:design@1"));
    project.ok(&ask("first", "conversation:design@1"));
    project.ok("conversation say --conversation-id design --text Later --as-owner");
    project.ok(RUN);
    let calls = project.calls();
    assert_eq!(
        calls.iter().map(|call| &call["role"]).collect::<Vec<_>>(),
        ["owner", "collaborator", "owner"]
    );
    assert_eq!(calls[0]["text"], "See /home/me/notes.md");
    assert_eq!(calls[1]["from"], "g/a1");
    assert!(text(&calls[1]["instructions"]).contains("not from the owner"));
    let shown = project.shown("conversation show --conversation-id design --as-owner");
    assert!(
        shown.contains("answer 3") && !shown.contains("/home/me"),
        "{shown}"
    );
}

#[test]
fn a_crash_during_the_call_repeats_it_only_when_the_owner_says_so() {
    let project = scene().asked();
    project.crash("conversation_executed", RUN);
    project.refused(RUN, "turn_failed");
    project.ok(RUN);
    assert_eq!(
        (project.calls().len(), &project.read_back()["state"]),
        (1, &json!("failed"))
    );
    project.refused(
        &format!("{RUN} --retry request-1.1 --agent-id a1"),
        "owner_only",
    );
    project.ok(&format!("{RUN} --retry request-1.1 --as-owner"));
    assert_eq!(project.read_back()["conclusion"]["text"], "answer 2");
}

#[test]
fn a_malformed_answer_fails_its_revision_and_keeps_the_request() {
    let project = scene().asked();
    let garbage = [
        "",
        "Sure!",
        "{\"decision\":",
        r#"{"decision":"obey","conclusion":"x"}"#,
        r#"{"decision":"adopt"}"#,
    ];
    for (index, answer) in garbage.into_iter().enumerate() {
        project.write("answer", answer);
        assert!(
            text(&project.refused(RUN, "turn_failed")["error"]).contains("not usable"),
            "{answer}"
        );
        project.ok(&revise(&format!("again{index}"), ""));
    }
    project.write(
        "answer",
        json!({"decision": "no_change", "conclusion": "结论：\n\n  见 /home/me/a.txt"}).to_string(),
    );
    project.ok(RUN);
    let conclusion = &project.read_back()["conclusion"];
    assert!(
        text(&conclusion["text"]).starts_with("结论：\n\n  见 redacted:"),
        "{conclusion}"
    );
}
