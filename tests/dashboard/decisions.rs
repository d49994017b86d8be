//! The owner's decisions, and their refusal once their subject has changed.

use std::fs;

use crate::client::{Form, Server};
use crate::support::{PLAIN, Project, eventually, packs, text};

const DELIVERING: &str = "\
goals:
  - id: g
    read_scope: ['out/**']
    domain_packs:
      document_delivery:
        {enabled: true, autonomy: delivery, providers: [outbox], allowed_actions: [record_draft, request_approval]}
providers:
  outbox: {kind: directory, path: outbox, targets: {team: team}}
executors:
  writer: {command: [cat, candidate.json]}
";

/// The job runs until it is stopped, or its project is deleted.
const LAUNCHING: &str = "\
goals:
  - id: g
providers:
  runner:
    kind: process
    operations:
      launch: {command: [sh, -c, 'while test -d .loopx; do sleep 1; done']}
";

#[test]
fn a_gate_is_decided_once_as_the_owner_with_the_note() {
    let project = Project::with(PLAIN);
    project.ok("gate open --question 'Ship it?'");
    let server = Server::start(&project, "--as-owner");
    let [approve, reject] =
        ["approve_gate", "reject_gate"].map(|act| server.decision(act, "gate-1"));
    let private = server.post(&reject.with("note", "use password=hunter22"));
    assert!(private.body.contains("use password=hunter22</textarea>"));
    assert!(
        private.status == 400 && private.body.contains("not_public_safe"),
        "{}",
        private.body
    );

    let decided = server.post(&reject.with("note", "还不行\r\nLater"));
    assert!(
        server
            .page(decided.header("location"))
            .contains("gate-1 was rejected")
    );
    assert_eq!(server.post(&approve).status, 409);
    let gate = project.ok("gate list")["gates"][0].take();
    assert_eq!(
        (text(&gate["status"]), text(&gate["note"])),
        ("rejected", "还不行\nLater")
    );
    assert_eq!(
        project.ok("log --kind gate --limit 1")["entries"][0]["actor"],
        "owner"
    );
    assert!(server.page("/goals/g").contains("act=resume_goal"));
}

#[test]
fn a_todo_that_changed_since_the_page_was_drawn_is_not_accepted() {
    let project = Project::with(PLAIN);
    let id = project.add_todo("--validation review_packet");
    let to_review = || {
        project.ok(&format!(
            "gate open --todo-id {id} --question 'May it run?'"
        ));
        project.ok(&format!(
            "gate reject --gate-id {} --as-owner",
            project.open_gate()
        ));
    };
    to_review();
    let server = Server::start(&project, "--as-owner");
    let stale = server.decision("accept_todo", &id);
    to_review();
    let refused = server.post(&stale);
    assert!(
        refused.status == 409 && refused.body.contains("changed since you looked"),
        "{}",
        refused.body
    );
    for incomplete in [
        Form {
            body: String::new(),
            ..stale.clone()
        },
        Form {
            path: stale.path.replace("accept", "complete"),
            ..stale.clone()
        },
    ] {
        assert_eq!(server.post(&incomplete).status, 400);
    }
    assert_eq!(project.todo(&id)["status"], "review");
    assert_eq!(
        server.post(&server.decision("accept_todo", &id)).status,
        303
    );
    assert_eq!(project.todo(&id)["status"], "open");
}

#[test]
fn the_draft_shown_is_the_bytes_that_would_be_sent() {
    let (project, draft) = (Project::with(DELIVERING), "<h1>Pay\u{202e} 10</h1>\n");
    let path = project.write("out/report.html", draft);
    let data = serde_json::json!({"path": "out/report.html", "digest": loopx_kernel::digest::of_bytes(draft)});
    project.write(
        "candidate.json",
        serde_json::json!({"result_kind": "validated_progress", "data": data}).to_string(),
    );
    ["outbox", "writer"]
        .into_iter()
        .for_each(|name| project.install(name));
    project.add_todo("--pack document_delivery");
    project.ok("turn run --executor writer");
    fs::write(path, "edited afterwards").unwrap();

    let server = Server::start(&project, "--as-owner");
    let page = server.page("/decide?act=approve_gate&id=gate-1");
    assert!(
        page.contains("&lt;h1&gt;Pay<mark>U+202E</mark> 10&lt;/h1&gt;"),
        "{page}"
    );
    assert!(page.contains(text(&project.ok("gate list")["gates"][0]["terms"])));
    let download = server.get("/gates/gate-1/draft");
    assert_eq!(
        (download.body.as_str(), download.header("content-type")),
        (draft, "application/octet-stream")
    );

    let form = server.decision("approve_gate", "gate-1");
    project.set_registry(&DELIVERING.replace("team: team", "team: everyone"));
    assert!(
        server
            .page("/goals/g/decisions")
            .contains("would grant nothing")
    );
    assert_eq!(server.post(&form).status, 409);
    let form = server.decision("approve_gate", "gate-1");
    assert!(server.post(&form).body.contains("gate-1 grants nothing"));
}

#[test]
fn a_job_is_stopped_only_as_it_was_shown() {
    let project = Project::with(LAUNCHING);
    fs::copy(
        packs::component("misbehaving"),
        project.root.join("pack.wasm"),
    )
    .unwrap();
    project.ok("pack add pack.wasm --as-owner");
    project
        .ok("pack enable misbehaving --autonomy delivery --allow-all --provider runner --as-owner");
    project.install("runner");
    project.add_todo("--pack misbehaving");
    project.ok("turn run");
    project.ok("gate approve --gate-id gate-1 --as-owner");
    project.ok("turn run");
    let id = text(&project.ok("job list")["jobs"][0]["effect_ref"]).to_owned();
    let state = || project.ok(&format!("job poll --job-id {id}"))["jobs"][0]["job_state"].take();

    let server = Server::start(&project, "--as-owner");
    let while_queued = server.decision("stop_job", &id);
    eventually("the job runs", || state() == "running");
    assert_eq!(server.post(&while_queued).status, 409);
    assert_eq!(state(), "running");
    assert_eq!(server.post(&server.decision("stop_job", &id)).status, 303);
    eventually("the job has stopped", || state() == "stopped");
    assert!(!server.page("/goals/g/jobs").contains("act=stop_job"));

    let authority = server.page("/goals/g/authority");
    assert!(
        authority.contains("Admitted") && authority.contains("Ask runner to launch"),
        "{authority}"
    );
}

#[test]
fn a_source_is_granted_and_revoked_only_as_it_was_shown() {
    let project = Project::with("goals:\n  - {id: g, agents: [a1, a2]}\n");
    let (server, path) = (
        Server::start(&project, "--as-owner"),
        "/collaboration/agent/g/a2",
    );
    let form = |act| server.decision(act, "agent:g/a2@1&source=g/a1");
    let grant = form("grant_source");
    assert_eq!(server.post(&grant).status, 303);
    let revoke = form("revoke_source");
    assert_eq!(server.post(&revoke).status, 303);
    assert!(server.page(path).contains("No source may send requests."));
    assert_eq!(server.post(&grant).status, 303);
    assert_eq!(
        server.post(&revoke).status,
        409,
        "the earlier page showed another grant"
    );
    assert_eq!(
        project.ok("log --kind source_grant")["entries"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[test]
fn a_conversation_that_was_bound_anew_is_not_granted_from_an_earlier_page() {
    let project =
        Project::with("goals: [{id: g, agents: [a1]}]\nexecutors: {chat: {command: [cat]}}\n");
    project.install("chat");
    let bind =
        "conversation add --conversation-id design --executor chat --rebind --as-owner --thread-id";
    project.ok(&format!("{bind} first"));
    let server = Server::start(&project, "--as-owner");
    let form = |address| server.decision("grant_source", &format!("{address}&source=g/a1"));
    let stale = form("conversation:design@1");
    project.ok(&format!("{bind} second"));
    let refused = server.post(&stale);
    assert!(
        refused.status == 409 && refused.body.contains("changed since you looked"),
        "{}",
        refused.body
    );
    let granted = || project.ok("inbox discover --agent-id a1")["recipients"][0]["granted"].take();
    assert_eq!(granted(), false);
    assert_eq!(server.post(&form("conversation:design@2")).status, 303);
    assert_eq!(granted(), true);
}
