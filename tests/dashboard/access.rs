//! Who gets an answer, and who may decide.

use std::io::Read;
use std::process::Command;

use crate::client::{Form, Server};
use crate::support::{PLAIN, Project};

fn with_gate() -> Project {
    let project = Project::with(PLAIN);
    project.ok("gate open --question 'Ship it?'");
    project
}

#[test]
fn nothing_is_read_without_this_runs_token() {
    let project = with_gate();
    let (server, other) = (Server::start(&project, ""), Server::start(&project, ""));
    assert!(server.page("/").contains("Ship it?"));
    for path in [
        "/",
        "/goals/g",
        "/collaboration",
        "/stamp",
        "/live.js",
        "/gates/gate-1/draft",
        "/nowhere",
    ] {
        for token in [
            "",
            "?token=",
            &format!("?token={}", other.token),
            &format!("?token={}", &server.token[..47]),
        ] {
            let refused = server.send(&format!("GET {path}{token}"), &[("Host", &server.host)], "");
            assert_eq!(refused.status, 403, "{path}{token}");
            assert!(refused.body.contains("loopx serve") && !refused.body.contains(&server.token));
        }
    }
}

#[test]
fn only_its_own_host_names_are_answered() {
    let project = with_gate();
    let server = Server::start(&project, "");
    let (request, port) = (
        format!("GET /?token={}", server.token),
        server.host.split_once(':').unwrap().1,
    );
    let status = |host: &str| server.send(&request, &[("Host", host)], "").status;
    assert_eq!(status(&format!("localhost:{port}")), 200);
    for host in [
        &format!("other.test:{port}"),
        &format!("localhost.other.test:{port}"),
        "127.0.0.1:1",
        "127.0.0.1",
    ] {
        assert_eq!(status(host), 403, "{host}");
    }
    assert_eq!(server.send(&request, &[], "").status, 403);
}

#[test]
fn a_decision_must_come_from_its_own_origin() {
    let project = with_gate();
    let server = Server::start(&project, "--as-owner");
    let (form, host) = (
        server.decision("approve_gate", "gate-1"),
        ("Host", server.host.as_str()),
    );
    let target = server.target(&form.path);
    for origin in [
        "null",
        "http://other.test",
        "http://127.0.0.1:1",
        &format!("https://{}", server.host),
    ] {
        assert_eq!(
            server
                .send(
                    &format!("POST {target}"),
                    &[host, ("Origin", origin)],
                    &form.body
                )
                .status,
            403,
            "{origin}"
        );
        assert_eq!(
            server
                .send(&format!("GET {target}"), &[host, ("Origin", origin)], "")
                .status,
            403,
            "{origin}"
        );
    }
    assert_eq!(
        server
            .send(&format!("POST {target}"), &[host], &form.body)
            .status,
        403
    );
    server.page(&format!("{}&{}", form.path, form.body));
    assert_eq!(project.open_gate(), "gate-1");
    assert_eq!(server.post(&form).status, 303);
}

#[test]
fn every_answer_carries_the_policy_and_no_cookie() {
    let project = with_gate();
    let server = Server::start(&project, "");
    let refused = server.send("GET /", &[], "");
    for answer in [
        server.get("/"),
        server.get("/style.css"),
        server.get("/nowhere"),
        server.post(&Form {
            path: "/".into(),
            body: String::new(),
        }),
        refused,
    ] {
        let policy = answer.header("content-security-policy");
        assert!(
            policy.starts_with("default-src 'none'") && policy.contains("frame-ancestors 'none'")
        );
        assert!(!policy.contains("unsafe") && !policy.contains('*'));
        assert_eq!(
            (
                answer.header("referrer-policy"),
                answer.header("cache-control")
            ),
            ("same-origin", "no-store")
        );
        assert_eq!(answer.header("set-cookie"), "");
    }
}

#[test]
fn without_the_owners_word_it_is_read_only_whatever_is_posted() {
    let project = with_gate();
    let owners = Server::start(&project, "--as-owner");
    assert_eq!(owners.announced["read_only"], false);
    let form = owners.decision("approve_gate", "gate-1");
    for flags in ["", "--agent-id a1", "--agent-id a1 --as-owner"] {
        let server = Server::start(&project, flags);
        assert_eq!(server.announced["read_only"], true, "{flags}");
        let page = server.page("/goals/g");
        assert!(!page.contains("/decide") && page.contains("loopx gate approve --gate-id gate-1"));
        assert_eq!(server.post(&form).status, 403);
    }
    assert_eq!(project.open_gate(), "gate-1");
}

#[test]
fn an_agent_is_shown_only_its_goals_even_in_errors() {
    let registry = "goals:\n  - {id: g, agents: [a1]}\n  - {id: theirs, agents: [a2]}\n";
    let project = Project::with(registry);
    project.ok("todo add --goal-id theirs --text Secret --validation-command true");
    project.ok("turn run --goal-id theirs --turn-id t1 -- echo Secret");
    project.ok("gate open --goal-id theirs --question Secret?");
    let server = Server::start(&project, "--agent-id a1");
    assert_eq!(server.get("/goals/theirs").status, 403);
    assert_eq!(server.get("/goals/theirs/authority").status, 403);
    let check = |path, status| {
        let answer = server.get(path);
        assert_eq!(answer.status, status, "{path}");
        assert!(
            !answer.body.contains("theirs") && !answer.body.contains("Secret"),
            "{}",
            answer.body
        );
    };
    check("/", 200);
    check("/decisions", 200);
    check("/goals/nowhere", 404);
    check("/goals/their", 404);
    for path in [
        "/gates/gate-1/draft",
        "/todos/todo-1",
        "/turns/t1",
        "/collaboration",
    ] {
        check(path, 403);
    }
    for line in [
        "todo list",
        "todo list --goal-id their",
        "todo show --todo-id todo-1 --goal-id g",
    ] {
        let refusal = project.call(&format!("{line} --agent-id a1"));
        assert!(
            refusal["ok"] == false && !refusal.to_string().contains("theirs"),
            "{refusal}"
        );
    }
    assert!(
        Server::start(&project, "")
            .get("/goals/their")
            .body
            .contains("theirs")
    );
    project.set_registry(&format!("{registry}  - {{id: theirs}}\n"));
    check("/", 500);
}

#[test]
fn a_decision_returns_only_to_one_of_the_consoles_pages() {
    let project = Project::with(PLAIN);
    let server = Server::start(&project, "--as-owner");
    for (act, back, start) in [
        ("pause_goal", "/goals/g/todos", "/goals/g/todos?token="),
        ("resume_goal", "//other.test/goals/g", "/?token="),
    ] {
        let done = server.post(&server.decision(act, &format!("g&back={back}")));
        assert!(done.header("location").starts_with(start), "{}", done.head);
    }
}

#[test]
fn a_brief_is_shown_only_to_the_owner() {
    let project = Project::with("goals:\n  - {id: g, agents: [a1, a2]}\n");
    project.ok("conversation grant --from g/a1 --to agent:g/a2 --as-owner");
    project.ok("inbox request --agent-id a1 --to agent:g/a2@1 --operation-id o --purpose Caching --brief 'For 1 TB'");
    for (flags, is_shown) in [("--as-owner", true), ("", false)] {
        let page = Server::start(&project, flags).page("/collaboration/agent/g/a2");
        assert_eq!(
            (page.contains("Caching"), page.contains("For 1 TB")),
            (true, is_shown)
        );
    }
}

#[test]
fn a_taken_port_is_an_error_and_ctrl_c_is_a_clean_end() {
    let project = with_gate();
    let mut server = Server::start(&project, "");
    project.refused(
        &format!("serve --port {}", server.host.split_once(':').unwrap().1),
        "io_failed",
    );
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -INT {}", server.child.id())])
            .status()
            .unwrap()
            .success()
    );
    let mut rest = String::new();
    server
        .child
        .stdout
        .take()
        .unwrap()
        .read_to_string(&mut rest)
        .unwrap();
    assert_eq!(
        (server.child.wait().unwrap().code(), rest.as_str()),
        (Some(0), "")
    );
}
