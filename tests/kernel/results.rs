//! Each result kind, what it costs, and its one recovery.

use serde_json::{Value, json};

use crate::common::{PHASES, WORK, items, printing, says, script, with_todo};
use crate::support::{PLAIN, Project, text};

fn run(candidate: Value) -> String {
    format!("turn run {}", printing(candidate))
}

#[test]
fn progress_costs_a_slot_and_the_next_turn_hears_of_it() {
    let project = with_todo();
    let progress = json!({"result_kind": "validated_progress", "summary": "Half done", "next_action": "Add tables"});
    project.ends_in("validated_progress", &run(progress));
    assert_eq!(project.todo("todo-1")["claim"]["agent_id"], "operator");
    project.ends_in(
        "validated_completion",
        &format!("turn run {}", script("cat > out/input")),
    );
    let input: Value = serde_json::from_str(&project.read("out/input")).unwrap();
    assert_eq!(input["last_result"], "Half done. Next: Add tables");
    assert_eq!(
        (&input["schema_version"], &input["write_scope"]),
        (&json!("turn_input_v0"), &json!(["out/**"]))
    );
    assert_eq!(project.spent(), 2);
}

#[test]
fn a_wait_is_free_and_needs_a_condition_that_can_come() {
    let project = with_todo();
    for resume in [
        Value::Null,
        json!({"todo": "todo-1"}),
        json!({"gate": "gate-7"}),
        json!({"jobs": []}),
    ] {
        project.ends_in(
            "host_failure",
            &run(json!({"result_kind": "wait", "resume": resume})),
        );
    }
    let waited = project.at(
        0,
        &run(json!({"result_kind": "wait", "resume": {"after_seconds": 600}})),
    );
    assert_eq!(
        (
            text(&waited["turn"]["result_kind"]),
            text(&waited["turn"]["slot"])
        ),
        ("wait", "released")
    );
    assert_eq!(project.at(9, "quota should-run")["should_run"], false);
    assert_eq!(project.at(10, "quota should-run")["should_run"], true);
}

#[test]
fn a_question_opens_a_gate_whose_answer_reaches_the_next_turn() {
    let project = with_todo();
    project.ends_in(
        "user_action_required",
        &run(json!({"result_kind": "user_action_required", "summary": "Red or blue?"})),
    );
    says(
        &project.refused(&format!("turn run {WORK}"), "owner_gate_required")["error"],
        "Red or blue?",
    );
    project.ok("gate approve --gate-id gate-1 --note Blue --as-owner");
    project.ends_in(
        "validated_completion",
        &format!("turn run {}", script("cat > out/input")),
    );
    assert!(project.read("out/input").contains("approved gate-1: Blue"));
    assert_eq!(project.spent(), 1);
}

#[test]
fn replan_and_repair_wait_in_review_for_their_recovery() {
    for (kind, recovery, flags) in [
        ("replan_required", "todo supersede", "--text Other"),
        ("repair_required", "todo accept", "--as-owner"),
    ] {
        let project = with_todo();
        says(
            &project.ends_in(
                kind,
                &run(json!({"result_kind": kind, "summary": "No data"})),
            )["recovery"],
            recovery,
        );
        says(
            &project.refused(&format!("turn run {WORK}"), "not_runnable")["error"],
            "No data",
        );
        project.ok(&format!("{recovery} --todo-id todo-1 {flags}"));
        project.ends_in("validated_completion", &format!("turn run {WORK}"));
        assert_eq!(project.slots(), (1, 0));
    }
}

#[test]
fn a_claim_of_success_counts_only_once_it_is_validated() {
    let project = Project::with(PLAIN);
    project.add_todo("--validation-command 'echo not yet; test -e out/report'");
    let claim = json!({"result_kind": "validated_completion", "evidence": "out/report"});
    let failed = project.ends_in("validation_failed", &run(claim.clone()));
    let log = text(&failed["summary"]).rsplit(' ').next().unwrap();
    assert_eq!(project.read(log), "not yet\n", "{failed}");
    project.ends_in(
        "host_failure",
        &format!("turn run {}", script("touch out/report; exit 3")),
    );
    assert_eq!(
        (project.slots(), project.todo("todo-1")["claim"].take()),
        ((0, 0), Value::Null)
    );

    project.ends_in(
        "validated_completion",
        &format!("turn run --turn-id checked {WORK}"),
    );
    project.add_todo("--validation review_packet");
    project.ends_in("validation_failed", &format!("turn run {WORK}"));
    project.ends_in(
        "validated_completion",
        &format!("turn run --turn-id named {}", printing(claim)),
    );
    for (turn, status) in [("checked", "validated"), ("named", "attested")] {
        let event = project.ok(&format!("turn show --turn-id {turn}"))["results"][0].take();
        assert_eq!(
            (
                text(&event["schema_version"]),
                text(&event["validation_status"])
            ),
            ("result_event_v0", status)
        );
    }
}

#[test]
fn a_failed_phase_of_the_host_is_resumed_without_the_executor() {
    for (phase, kind, status, slots) in [
        ("durable_writeback", "writeback_failed", "open", (0, 1)),
        ("quota_spend", "quota_spend_failed", "done", (0, 1)),
        (
            "scheduler_apply",
            "terminal_closeout_failed",
            "done",
            (1, 0),
        ),
        ("closeout", "terminal_closeout_failed", "done", (1, 0)),
    ] {
        let project = with_todo();
        let failed = project.call_with(
            "LOOPX_TEST_FAIL",
            &format!("before_{phase}"),
            &format!("turn run --turn-id t1 {WORK}"),
        );
        assert_eq!(
            (
                text(&failed["error_code"]),
                text(&failed["turn"]["result_kind"])
            ),
            ("turn_failed", kind)
        );
        says(&failed["hint"], "loopx turn resume --turn-id t1");
        assert_eq!(
            (project.status_of("todo-1"), project.slots()),
            (status.into(), slots)
        );
        assert_eq!(
            project.ok("quota should-run")["next"],
            "loopx turn resume --turn-id t1"
        );

        project.ends_in("validated_completion", "turn resume --turn-id t1");
        let shown = project.ok("turn show --turn-id t1");
        assert_eq!(shown["turn"]["completed_phases"], json!(PHASES));
        assert_eq!(
            (
                project.runs(),
                items(&shown["results"]).len(),
                project.slots()
            ),
            (1, 1, (1, 0))
        );
    }
}

#[test]
fn a_repeated_turn_gives_its_receipt_even_after_a_successor() {
    let project = with_todo();
    let done = json!({"result_kind": "validated_completion", "successor_text": "Proofread it"});
    let line = format!("turn run --turn-id t1 {}", printing(done));
    let mut first = project.ends_in("validated_completion", &line);
    assert_eq!(
        (text(&first["next_todo_id"]), &first["replayed"]),
        ("todo-2", &json!(false))
    );
    first["replayed"] = true.into();
    assert_eq!(project.ok(&line)["turn"], first);
    project.refused(
        &format!("turn run --turn-id t1 --todo-id todo-2 {WORK}"),
        "conflict",
    );

    project.ends_in("host_failure", "turn run --turn-id t2 -- false");
    assert_eq!(
        project.ends_in("host_failure", &format!("turn run --turn-id t2 {WORK}"))["replayed"],
        true
    );
    assert_eq!(
        (project.runs(), project.spent(), project.status_of("todo-2")),
        (1, 1, "open".into())
    );
}

#[test]
fn an_executors_private_words_stay_in_the_local_folder() {
    let project = with_todo();
    let words = json!({"result_kind": "validated_completion", "summary": "See /home/ann/x.txt", "evidence": "/home/ann/y", "data": {"files": ["/home/ann/z"]}});
    project.ends_in(
        "validated_completion",
        &format!("turn run --turn-id t1 {}", printing(words)),
    );
    let public = ["turn show --turn-id t1", "status", "handoff", "log"]
        .map(|line| project.ok(line).to_string())
        .concat();
    assert!(
        !public.contains("/home/ann") && !public.contains("out/runs"),
        "{public}"
    );
    assert!(
        project
            .read(".loopx/local/turns/t1/executor.log")
            .contains("/home/ann/x.txt")
    );
}
