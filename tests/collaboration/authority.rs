//! Grants, bindings and lineage, before input and before publication.

use serde_json::{Value, json};

use crate::scene::{REGISTRY, ROUTE, RUN, THREAD, ask, revise, scene};
use crate::support::text;

#[test]
fn revocation_before_input_holds_the_request_and_not_the_queue() {
    let project = scene().asked();
    project.ok("conversation say --conversation-id design --text Hello --as-owner");
    project.ok(&format!("conversation revoke {ROUTE}"));
    assert_eq!(
        project.ok(RUN)["queue"]["held"][0]["message_id"],
        "request-1.1"
    );
    assert_eq!(
        project
            .calls()
            .iter()
            .map(|call| &call["role"])
            .collect::<Vec<_>>(),
        ["owner"]
    );
    project.refused(&revise("second", "--brief Second"), "grant_required");
    project.ok(&format!("conversation grant {ROUTE}"));
    project.ok(RUN);
    assert_eq!(project.read_back()["conclusion"]["text"], "answer 2");
}

#[test]
fn revocation_between_answer_and_publication_withholds_the_answer() {
    let project = scene().asked();
    project.run_with(|| drop(project.ok(&format!("conversation revoke {ROUTE}"))));
    project.ok(RUN);
    let held = project.read_back();
    assert_eq!(
        (&held["state"], &held["conclusion"]),
        (&json!("held"), &Value::Null)
    );
    project.ok("doctor");
    project.ok(&format!("conversation grant {ROUTE}"));
    project.ok(RUN);
    assert_eq!(
        (
            &project.read_back()["conclusion"]["text"],
            project.calls().len()
        ),
        (&json!("answer 1"), 1)
    );
}

#[test]
fn a_request_is_held_while_its_executor_is_disabled() {
    let project = scene().asked();
    project.ok("provider disable resume --as-owner");
    let held = project.read_back();
    assert!(
        held["state"] == "held" && text(&held["reason"]).contains("provider enable resume"),
        "{held}"
    );
    project.refused(RUN, "capability_not_ready");
    project.ok("provider enable resume --as-owner");
    assert_eq!(project.read_back()["state"], "queued");
}

#[test]
fn a_source_that_leaves_its_goal_gets_no_answer() {
    let project = scene().asked();
    project.run_with(|| project.set_registry(&REGISTRY.replace("a1, ", "")));
    let shown = project.ok("conversation show --conversation-id design --as-owner");
    assert_eq!(shown["requests"][0]["state"], "held");
}

#[test]
fn a_grant_is_exact_and_the_owners_alone() {
    let project = scene();
    let add = "conversation add --conversation-id later --executor resume --as-owner --thread-id";
    project.refused(&format!("{add} {}", THREAD.to_uppercase()), "conflict");
    project.ok(&format!("{add} other"));
    let found = project.ok("inbox discover --agent-id a1")["recipients"].take();
    assert_eq!(
        found[1],
        json!({"address": "conversation:later@1", "available": true, "granted": false})
    );
    for (to, code) in [
        ("conversation:later@1", "grant_required"),
        ("agent:g/a2@1", "grant_required"),
        ("conversation:nobody@1", "not_found"),
        ("conversation:design@2", "stale_address"),
        ("conversation:design", "invalid_argument"),
    ] {
        project.refused(&ask("x", to), code);
    }
    project.refused(
        &ask("x", "conversation:design@1").replace("a1", "a2"),
        "grant_required",
    );
    project.refused(
        "conversation grant --from 'g/*' --to conversation:design --as-owner",
        "invalid_argument",
    );
    project.refused(
        "conversation grant --from g/a1 --to 'conversation:*' --as-owner",
        "invalid_argument",
    );
    let say = "say --conversation-id design --text x";
    for verb in [
        &format!("grant {ROUTE}"),
        &format!("revoke {ROUTE}"),
        "show",
        say,
    ] {
        project.refused(&format!("conversation {verb} --agent-id a1"), "owner_only");
    }
    let brief = |brief: &str| ask("x", "conversation:design@1").replace("First", brief);
    project.refused(&brief(&"长".repeat(16_001)), "limit_exceeded");
    project.refused(&brief("/home/me/.ssh/config"), "not_public_safe");
    assert_eq!(project.ok("inbox list --agent-id a1")["sent"], json!([]));
    project.asked().refused(
        "inbox read --agent-id a2 --request-id request-1",
        "not_found",
    );
}

#[test]
fn a_changed_binding_holds_a_request_until_it_is_granted_and_readdressed() {
    let project = scene().asked();
    project.set_registry(&REGISTRY.replace("[sh,", "[sh, -u,"));
    project.refused(RUN, "stale_address");
    assert_eq!(
        project.ok("conversation list")["conversations"][0]["available"],
        false
    );
    project.ok(&format!("conversation revoke {ROUTE}"));

    project.install("resume");
    let add =
        "conversation add --conversation-id design --thread-id other --executor resume --as-owner";
    project.refused(add, "conflict");
    project.ok(&format!("{add} --rebind"));
    project.refused(
        &revise("move", "--to conversation:design@2"),
        "grant_required",
    );
    project.ok(&format!("conversation grant {ROUTE}"));
    project.ok(RUN);
    assert_eq!(project.calls().len(), 0);
    project.ok(&revise("move", "--to conversation:design@2"));
    project.ok(RUN);
    assert_eq!(project.read("threads"), "other conversation.design\n");
}

#[test]
fn an_agent_answers_the_current_revision_and_what_it_passes_on_follows_the_parent() {
    let project = scene();
    project.ok("conversation grant --from g/a1 --to agent:g/a2 --as-owner");
    project.ok("conversation grant --from g/a2 --to conversation:design --as-owner");
    project.ok(&ask("first", "agent:g/a2@1"));
    assert_eq!(
        project.ok("inbox read --agent-id a2 --request-id request-1")["input"]["role"],
        "collaborator"
    );
    project.ok(&revise("second", "--brief Second"));
    let answer = "inbox answer --agent-id a2 --request-id request-1 --decision defer --conclusion Later --revision";
    project.refused(&format!("{answer} 1"), "conflict");
    project.refused(&format!("{answer} 2").replace("a2", "a1"), "not_found");
    project.ok(&format!("{answer} 2"));
    project.ok(&format!("{answer} 2"));
    project.refused(
        &format!("{answer} 2").replace("Later", "Never"),
        "illegal_transition",
    );
    assert_eq!(project.read_back()["conclusion"]["decision"], "defer");

    project.ok(&revise("third", ""));
    project.ok(&(ask("onward", "conversation:design@1").replace("a1", "a2")
        + " --parent-request-id request-1"));
    project.ok("conversation revoke --from g/a1 --to agent:g/a2 --as-owner");
    assert_eq!(
        project.ok("inbox list --agent-id a2")["received"],
        json!([])
    );
    project.refused(&format!("{answer} 3"), "grant_required");
    assert_eq!(
        project.ok(RUN)["queue"]["held"][0]["message_id"],
        "request-2.1"
    );
    assert_eq!(project.calls().len(), 0);
}
