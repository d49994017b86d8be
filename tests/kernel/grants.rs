//! What a pack may do outside: only at `delivery`, and only inside a grant that still holds.

use serde_json::{Value, json};

use crate::common::{WORK, printing, says};
use crate::support::{Project, eventually};
use crate::yard::{RUN, YARD, declared, granted};

const PRINTER: &str = "{kind: process, operations: {launch: {command: [sh, job.sh, '{seed}', '{note}'], \
                       params: {seed: {type: integer, min: 0, max: 99}, note: {type: text}}}}}";

/// Two launches with a seed up to 5, within an hour of minute 0.
fn with_grant() -> Project {
    let project = declared(PRINTER);
    project.write("job.sh", "printf '%s|' \"$@\" >> ../arguments");
    project.install("yard");
    let grant = json!({"provider": "yard", "operations": ["launch"], "target": "board-1", "uses": 2,
                       "valid_seconds": 3_600, "params": {"seed": {"min": 0, "max": 5}}});
    project.ok(&project.proposing(
        json!([{"action": "ask", "open_gate": {"key": "k", "question": "Go?", "grant": grant}}]),
    ));
    says(
        &project.ok("gate list")["gates"][0]["terms"],
        "launch through provider yard for target board-1",
    );
    assert_eq!(
        launch(&project, 0, &[call("a", 1, "x")])["error_code"],
        "owner_gate_required"
    );
    project.at(0, "gate approve --gate-id gate-1 --as-owner");
    project
}

fn call(key: &str, seed: u32, note: &str) -> Value {
    let params = json!({"seed": seed, "note": note});
    json!({"provider": "yard", "operation": "launch", "key": key, "target": "board-1", "params": params})
}

fn launch(project: &Project, minute: u64, calls: &[Value]) -> Value {
    let proposals = calls
        .iter()
        .map(|call| json!({"action": "operate", "call_provider": call}));
    project.at(minute, &project.proposing(proposals.collect()))
}

#[test]
fn a_grant_holds_for_its_target_bounds_uses_and_time() {
    let project = with_grant();
    let mut elsewhere = call("a", 1, "x");
    elsewhere["target"] = "board-2".into();
    for (minute, calls, code, why) in [
        (1, vec![elsewhere], "owner_gate_required", "board-2"),
        (
            1,
            vec![call("a", 6, "x")],
            "out_of_scope",
            "outside the grant",
        ),
        (
            1,
            vec![call("a", 1, "x"), call("b", 1, "x"), call("c", 1, "x")],
            "owner_gate_required",
            "used up",
        ),
        (
            60,
            vec![call("a", 1, "x")],
            "owner_gate_required",
            "expired",
        ),
    ] {
        let refusal = launch(&project, minute, &calls);
        assert_eq!(refusal["error_code"], code, "{refusal}");
        says(&refusal["error"], why);
    }
    assert!(project.receipts("key").is_empty());
    assert_eq!(
        launch(&project, 59, &[call("a", 1, "x"), call("b", 5, "x")])["ok"],
        true
    );
    says(
        &launch(&project, 59, &[call("c", 1, "x")])["error"],
        "used up",
    );
    assert_eq!(project.receipts("key"), ["a", "b"]);
}

#[test]
fn a_repeated_key_gives_its_receipt_and_another_payload_is_a_conflict() {
    let project = with_grant();
    project.edit_registry("slots: 20", "slots: 1");
    for minute in [1, 2, 600] {
        assert_eq!(launch(&project, minute, &[call("a", 1, "x")])["ok"], true);
    }
    assert_eq!(
        launch(&project, 3, &[call("a", 2, "x")])["error_code"],
        "conflict"
    );
    assert_eq!(
        launch(&project, 3, &[call("b", 2, "x")])["error_code"],
        "quota_exhausted"
    );
    assert_eq!(project.ok("gate list")["gates"][0]["grant"]["used"], 1);
    eventually("the job ran", || !project.read("../arguments").is_empty());
    assert_eq!(project.read("../arguments"), "1|x|");
}

#[test]
fn a_parameter_is_one_whole_argument_or_is_refused() {
    let project = with_grant();
    for note in ["two\nlines", "carriage\rreturn", "nul\0", "--option"] {
        let refusal = launch(&project, 1, &[call("a", 1, note)]);
        assert!(
            ["out_of_scope", "schema_invalid"]
                .iter()
                .any(|code| refusal["error_code"] == *code),
            "{refusal}"
        );
    }
    let note = "a b; touch pwned $(touch pwned) `touch pwned` 'q' \"q\" * {seed}";
    assert_eq!(launch(&project, 1, &[call("a", 1, note)])["ok"], true);
    eventually("the job ran", || !project.read("../arguments").is_empty());
    assert_eq!(project.read("../arguments"), format!("1|{note}|"));
    assert!(!project.root.join("pwned").exists());
}

#[test]
fn an_entry_edited_after_approval_voids_the_grant() {
    for (from, to) in [
        ("kind: exec", "kind: exec, max_mib: 2"),
        ("plan, record]", "plan]"),
    ] {
        let project = granted(YARD, "");
        project.edit_registry(from, to);
        project.install("yard");
        says(&project.ok("gate list")["gates"][0]["void"], "changed");
        says(&project.ends_in("host_failure", RUN)["summary"], "void");
        assert_eq!(project.launched(), 0);
    }
}

#[test]
fn at_advisory_no_job_starts_whatever_the_pack_proposes() {
    let project = declared(YARD);
    project.edit_registry("delivery", "advisory");
    project.install("yard");
    project.add_todo("--pack misbehaving --input jobs=5");
    project.ends_in("user_action_required", "turn run");
    project.approve();
    says(
        &project.ends_in("host_failure", RUN)["summary"],
        "autonomy_too_low",
    );
    project.refused(
        "misbehaving disguised-launch --goal-id g",
        "autonomy_too_low",
    );
    for operation in ["launch", "stop", "restart", "sync", "deliver"] {
        let call =
            json!({"provider": "yard", "operation": operation, "key": "k", "target": "board"});
        project.refused(
            &project.proposing(json!([{"action": "operate", "call_provider": call}])),
            "autonomy_too_low",
        );
    }
    assert_eq!(
        (
            project.launched(),
            project.receipts("key").len(),
            project.spent()
        ),
        (0, 0, 0)
    );
}

#[test]
fn below_advisory_a_pack_takes_no_part_in_a_turn() {
    for (from, to, code) in [
        ("enabled: true", "enabled: false", "pack_disabled"),
        ("delivery", "suggest_only", "autonomy_too_low"),
    ] {
        let project = granted(YARD, "");
        project.crash("validation", RUN);
        project.edit_registry(from, to);
        says(&project.ends_in("host_failure", RUN)["summary"], code);
        says(
            &project.refused("turn run", code)["hint"],
            "loopx pack enable misbehaving --goal-id g",
        );
        assert_eq!(project.ok("quota should-run")["reason_code"], code);
    }
}

#[test]
fn a_packs_new_work_waits_for_the_owner() {
    let project = declared(YARD);
    project.ok(&project
        .proposing(json!([{"action": "plan", "draft_todo": {"key": "k", "text": "Try again"}}])));
    project.refused(&format!("turn run --todo-id todo-1 {WORK}"), "not_runnable");
    project.refused("todo accept --todo-id todo-1 --agent-id a1", "owner_only");
    project.refused(
        "todo supersede --todo-id todo-1 --text Copy --agent-id a1",
        "owner_only",
    );
    project.ok("todo accept --todo-id todo-1 --as-owner");
    project.refused(
        "todo complete --todo-id todo-1 --evidence out/x --agent-id a1",
        "out_of_scope",
    );

    project.ok("turn begin --turn-id t1");
    let verdict = json!({"result_kind": "validated_completion", "successor_text": "And again"});
    let candidate = json!({"result_kind": "validated_progress", "data": {"verdict": verdict}});
    project.ends_in(
        "validated_completion",
        &format!("turn submit --turn-id t1 --candidate '{candidate}'"),
    );
    assert_eq!(project.status_of("todo-2"), "draft");
    project.refused(&format!("turn run {}", printing(verdict)), "not_runnable");
}

#[test]
fn a_gate_holds_from_the_proposal_that_opens_it() {
    let project = with_grant();
    let todo_id = project.add_todo("--pack misbehaving --validation external_evidence");
    let gate = json!({"action": "ask", "open_gate": {"key": "first", "question": "Done?", "todo_id": todo_id}});
    let done = json!({"action": "plan", "move_todo": {"move": "complete", "todo_id": todo_id, "evidence": "run-7"}});
    project.refused(
        &project.proposing(json!([gate, done])),
        "owner_gate_required",
    );
    assert_eq!(project.status_of(&todo_id), "open");
    project.ok(&project.proposing(json!([done])));
}

#[test]
fn a_todos_grant_serves_no_other_caller() {
    let project = granted(YARD, "");
    let target = project.ok("gate list")["gates"][0]["grant"]["target"].take();
    let call = json!({"provider": "yard", "operation": "launch", "key": "aside", "target": target});
    let refusal = project.refused(
        &project.proposing(json!([{"action": "operate", "call_provider": call}])),
        "owner_gate_required",
    );
    says(&refusal["error"], "only the turns of todo-1");
    project.ends_in("validated_completion", RUN);
    assert_eq!(project.launched(), 1);
}
