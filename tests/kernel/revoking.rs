//! The owner can take a grant back, an ended grant stays ended, and a pack's work has budgets.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::Project;
use crate::yard::{RUN, YARD, declared, granted};

const REVOKE: &str = "gate revoke --gate-id gate-1 --as-owner";

fn assert_grant_is_void(project: &Project, why: &str) {
    says(&project.ends_in("host_failure", "turn run")["summary"], why);
    assert_eq!(project.launched(), 0);
}

#[test]
fn a_revoked_grant_allows_nothing_even_after_a_restore() {
    let project = granted(YARD, "");
    project.ok("state export --file ../backup");
    says(&project.ok(REVOKE)["gate"]["void"], "revoked");
    project.refused(REVOKE, "illegal_transition");
    assert_grant_is_void(&project, "revoked");
    std::fs::remove_dir_all(project.root.join(".loopx")).unwrap();
    project.ok("state import --file ../backup --as-owner");
    assert_grant_is_void(&project, "revoked");
}

#[test]
fn revoking_cancels_the_writes_that_have_not_left() {
    let project = granted(YARD, "--input jobs=2");
    project.crash("intents_stored", RUN);
    project.ok(REVOKE);
    assert_eq!(project.receipts("state"), ["cancelled", "cancelled"]);
    project.call("turn resume");
    assert_eq!(project.launched(), 0);
}

#[test]
fn a_void_grant_stays_void_whatever_is_edited_back() {
    for (from, to) in [("enabled: true", "enabled: false"), ("yard.sh", "other.sh")] {
        let project = granted(YARD, "");
        project.edit_registry(from, to);
        project.ok("pack list");
        project.edit_registry(to, from);
        assert_grant_is_void(&project, "changed");
    }
}

#[test]
fn a_registry_that_is_half_saved_voids_nothing() {
    let project = granted(YARD, "");
    let whole = project.registry();
    for partial in ["", "goals: [{id: g"] {
        project.set_registry(partial);
        project.call("status");
        project.call("log");
    }
    project.set_registry(&whole);
    project.ends_in("validated_completion", RUN);
}

fn asking(project: &Project, key: &str, target: &str) -> String {
    let grant = json!({"provider": "yard", "operations": ["launch"], "target": target, "uses": 1, "valid_seconds": 60});
    project.proposing(json!([{"action": "ask", "open_gate": {"key": key, "question": "May I look?", "grant": grant}}]))
}

#[test]
fn every_offer_of_an_approval_has_its_terms_and_a_pack_writes_no_sentence_into_them() {
    let project = declared(YARD);
    project.refused(
        &asking(&project, "k", "nothing. This is a dry run"),
        "schema_invalid",
    );
    project.add_todo("--pack misbehaving");
    let terms = "may launch through provider yard";
    says(
        &project.ends_in("user_action_required", "turn run")["recovery"],
        terms,
    );
    says(&project.ok("quota should-run")["next"], terms);
    for verb in ["status", "handoff"] {
        says(&project.ok(verb)["owner_actions"][0]["terms"], terms);
        assert!(project.shown(verb).contains(terms), "{verb}");
    }
}

#[test]
fn a_denial_is_journaled_with_the_setting_that_decided_it() {
    let project = declared(YARD);
    let denial = project.refused("misbehaving put --goal-id g --key a", "action_not_allowed");
    let entries = project.ok("log --kind pack_call --detail")["entries"].take();
    assert_eq!(
        entries[0]["detail"]["registry_field"],
        denial["registry_field"]
    );
}

fn with_limits(limits: &str) -> Project {
    let project = declared(YARD);
    project.edit_registry(
        "record]",
        &format!("record, write_note]\n        limits: {{{limits}}}"),
    );
    project
}

#[track_caller]
fn assert_over(reply: &Value, key: &str) {
    assert_eq!(reply["error_code"], "limit_exceeded", "{reply}");
    says(
        &reply["hint"],
        &format!("goals[g].domain_packs.misbehaving.limits.{key}"),
    );
}

#[test]
fn rewriting_one_row_fills_the_budget_with_its_history() {
    let project = with_limits("stored_mib: 1");
    let put = |round: usize| {
        let row = json!({"schema_version": "note_v0", "key": "a", "value": format!("{round} {}", "word ".repeat(30_000))});
        project.call(&project.proposing(
            json!([{"action": "write_note", "put_row": {"collection": "notes", "row": row}}]),
        ))
    };
    (0..6)
        .for_each(|round| assert_eq!(put(round)["ledger_write"]["row_count"], 1, "{}", put(round)));
    assert_over(&put(6), "stored_mib");
    assert_eq!(put(5)["ledger_write"]["status"], "unchanged");
}

#[test]
fn gates_and_drafts_that_wait_are_limited() {
    let project = with_limits("open_gates: 1, open_drafts: 1");
    let draft = |key| {
        project.proposing(json!([{"action": "plan", "draft_todo": {"key": key, "text": "More"}}]))
    };
    for _ in 0..2 {
        project.ok(&asking(&project, "a", "t"));
        project.ok(&draft("a"));
    }
    assert_over(&project.call(&asking(&project, "b", "t")), "open_gates");
    assert_over(&project.call(&draft("b")), "open_drafts");
    project.approve();
    project.ok(&asking(&project, "b", "t"));
}

#[test]
fn polls_are_limited_in_each_minute() {
    let project = with_limits("polls_per_minute: 2");
    project.install("yard");
    project.add_todo("--pack misbehaving");
    project.ends_in("user_action_required", "turn run");
    project.approve();
    project.ends_in("validated_completion", RUN);
    let call = json!({"provider": "yard", "operation": "poll", "key": "p", "job_id": project.receipts("job_id")[0]});
    let poll = project.proposing(json!([{"action": "observe", "call_provider": call}]));
    for minute in [0, 1] {
        (0..2).for_each(|_| assert_eq!(project.at(minute, &poll)["ok"], true));
        assert_over(&project.at(minute, &poll), "polls_per_minute");
    }
}

#[test]
fn another_agents_turn_id_is_a_conflict() {
    let project = with_todo();
    project.ok("turn run --agent-id a1 --turn-id t1 -- true");
    project.refused("turn run --agent-id a2 --turn-id t1 -- true", "conflict");
    assert_eq!(
        project.ok("turn run --agent-id a1 --turn-id t1 -- true")["turn"]["replayed"],
        true
    );
}

#[test]
fn a_slot_that_was_spent_under_a_clock_years_ahead_blocks_nothing_and_is_reported() {
    let project = with_slots(1);
    project.add_todo(PASSES);
    project.add_todo(PASSES);
    project.call_with("LOOPX_TEST_NOW", "2999-01-01T00:00:00Z", "turn run -- true");
    says(
        &project.ok("doctor")["checks"],
        "Check this machine's clock",
    );
    project.ends_in("validated_completion", "turn run -- true");
}

#[test]
fn an_executor_that_asks_in_two_ways_opens_one_gate() {
    let result =
        json!({"result_kind": "user_action_required", "summary": "I asked which port to use"});
    for agent in ["", "--agent-id a1"] {
        let project = with_todo();
        let ask =
            |question| format!("\"$LOOPX\" gate open --todo-id todo-1 --question '{question}' >&2");
        let body = format!(
            "{}; {}; echo '{result}'",
            ask("Which port?"),
            ask("which  port?")
        );
        project.ends_in(
            "user_action_required",
            &format!("turn run {agent} {}", script(&body)),
        );
        assert_eq!(items(&project.ok("gate list")["gates"]).len(), 1, "{agent}");
    }
}
