//! `turn begin` and `turn submit`: an agent that is its own executor.

use crate::common::{PASSES, WORK, says, with_slots, with_todo};
use crate::support::text;

const BEGIN: &str = "turn begin --turn-id t1 --agent-id a1";
const SUBMIT: &str = "turn submit --turn-id t1 --agent-id a1";

#[test]
fn a_begun_turn_holds_its_todo_and_a_slot_until_it_is_submitted() {
    let project = with_slots(1);
    (0..2).for_each(|_| drop(project.add_todo(PASSES)));
    assert_eq!(project.ok(BEGIN)["input"]["todo_id"], "todo-1");
    assert_eq!(project.ok(BEGIN)["input"]["todo_id"], "todo-1");
    assert_eq!(
        project.ok("quota should-run --agent-id a1")["next"],
        "loopx turn submit --turn-id t1 --agent-id a1"
    );
    project.refused(&format!("turn run --agent-id a2 {WORK}"), "quota_exhausted");
    says(
        &project.refused("todo complete --todo-id todo-1 --agent-id a1", "conflict")["hint"],
        "turn submit",
    );
    for line in [BEGIN, SUBMIT, "turn resume --turn-id t1"] {
        project.refused(&line.replace("a1", "a2"), "conflict");
    }
    project.ends_in("validated_completion", &format!("{SUBMIT} --summary Done"));
    assert_eq!(
        project.ends_in("validated_completion", &format!("{SUBMIT} --summary Done"))["replayed"],
        true
    );
    project.refused(&format!("{SUBMIT} --summary Other"), "conflict");
    assert_eq!(project.slots(), (1, 0));
}

#[test]
fn a_candidate_that_cannot_be_used_leaves_the_turn_open() {
    let project = with_todo();
    project.ok(BEGIN);
    for flags in [
        "--candidate '{'",
        "--candidate '{}'",
        "--result-kind writeback_failed",
        "--result-kind wait",
        r#"--candidate '{"result_kind": "wait", "resume": {"todo": "todo-1"}}'"#,
    ] {
        says(
            &project.refused(&format!("{SUBMIT} {flags}"), "invalid_argument")["hint"],
            "still open",
        );
    }
    project.ends_in(
        "wait",
        &format!(r#"{SUBMIT} --candidate '{{"result_kind": "wait", "resume": {{"after_seconds": 600}}}}'"#),
    );
}

#[test]
fn the_refusal_of_a_candidate_repeats_no_private_words() {
    let project = with_todo();
    project.ok(BEGIN);
    let line = format!(r#"{SUBMIT} --candidate '{{"result_kind": "/home/ann/plan"}}'"#);
    assert!(
        !project
            .refused(&line, "invalid_argument")
            .to_string()
            .contains("/home/ann")
    );
}

#[test]
fn a_lease_that_ends_fails_the_turn_and_frees_its_slot() {
    for late in [SUBMIT, BEGIN, "turn resume --turn-id t1"] {
        let project = with_todo();
        project.at(0, &format!("{BEGIN} --lease 10m"));
        project.at(9, "todo claim --todo-id todo-1 --lease 10m --agent-id a1");
        assert_eq!(
            project.at(18, "quota should-run --agent-id a2")["reason_code"],
            "claim_held"
        );
        let turn = project.at(19, late)["turn"].take();
        assert_eq!(
            (text(&turn["result_kind"]), text(&turn["slot"])),
            ("host_failure", "released"),
            "{late}"
        );
    }
}

#[test]
fn a_late_submission_does_not_undo_the_next_agents_turn() {
    let project = with_todo();
    project.at(0, &format!("{BEGIN} --lease 10m"));
    assert_eq!(
        project.at(10, "turn begin --turn-id t2 --agent-id a2")["ok"],
        true
    );
    assert_eq!(
        project.at(11, SUBMIT)["turn"]["result_kind"],
        "host_failure"
    );
    assert_eq!(
        project.at(12, "turn submit --turn-id t2 --agent-id a2")["turn"]["result_kind"],
        "validated_completion"
    );
    assert_eq!(project.at(12, "quota status")["quota"]["spent_slots"], 1);
}

#[test]
fn releasing_gives_the_turn_up() {
    let project = with_todo();
    project.ok(BEGIN);
    project.ok("todo release --todo-id todo-1 --agent-id a1");
    assert_eq!(project.slots(), (0, 0));
}

#[test]
fn the_scope_is_checked_from_begin_to_submit() {
    let project = with_todo();
    project.ok(BEGIN);
    project.write("src/stray", "x");
    project.ok(BEGIN);
    says(
        &project.ends_in("repair_required", SUBMIT)["summary"],
        "src/stray",
    );
}
