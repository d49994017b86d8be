//! `loopx mcp`, spoken to line by line. `drive.py` does the same with the official client.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

#[path = "../support/mod.rs"]
mod support;

mod contention;
mod long_calls;

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};
use support::{PLAIN, Project, repository, text, words};

struct Client {
    server: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Client {
    fn of(project: &Project) -> Self {
        Self::start(project.plain("mcp --agent-id a1"))
    }

    fn start(mut command: std::process::Command) -> Self {
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut client = Self {
            lines: BufReader::new(server.stdout.take().unwrap()).lines(),
            server,
        };
        let me = json!({"name": "test", "version": "0"});
        client.ask(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": me}),
        );
        client
    }

    fn send(&mut self, line: &[u8]) {
        let stdin = self.server.stdin.as_mut().unwrap();
        stdin.write_all(&[line, b"\n"].concat()).unwrap();
    }

    fn receive(&mut self) -> Value {
        serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap()
    }

    fn exchange(&mut self, line: &[u8]) -> Value {
        self.send(line);
        self.receive()
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.exchange(request.to_string().as_bytes())["result"].take()
    }

    fn call(&mut self, name: &str, arguments: Value) -> Value {
        let result = self.ask("tools/call", json!({"name": name, "arguments": arguments}));
        let reply: Value = serde_json::from_str(text(&result["content"][0]["text"])).unwrap();
        assert_eq!(result["isError"] == true, reply["ok"] == false, "{result}");
        reply
    }

    /// Calls the tool for a command of two words and its flags.
    fn follow(&mut self, command: &str) -> Value {
        let words = words(command);
        let flags = words[3..]
            .chunks(2)
            .map(|flag| (flag[0][2..].replace('-', "_"), flag[1].clone()));
        self.call(&words[1..3].join("_"), flags.collect())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        assert!(self.server.wait().unwrap().success() || std::thread::panicking());
    }
}

#[test]
fn a_server_needs_an_agent() {
    Project::with(PLAIN).refused("mcp --as-owner", "usage");
}

#[test]
fn bad_lines_are_answered_and_the_server_goes_on() {
    let project = Project::with(PLAIN);
    let mut client = Client::of(&project);
    let long =
        json!({"jsonrpc": "2.0", "id": 9, "method": "ping", "params": {"x": "x".repeat(2 << 20)}})
            .to_string();
    let deep = "[".repeat(100_000);
    let lines: [(&[u8], i32, Value); 7] = [
        (b"hello", -32700, Value::Null),
        (b"\xff\xfe", -32700, Value::Null),
        (deep.as_bytes(), -32700, Value::Null),
        (
            br#"{"jsonrpc":"2.0","id":"a","method":"#,
            -32700,
            json!("a"),
        ),
        (br#"{"id":7}"#, -32600, json!(7)),
        (b"[]", -32600, Value::Null),
        (long.as_bytes(), -32600, json!(9)),
    ];
    for (line, code, id) in lines {
        let answer = client.exchange(line);
        assert_eq!(
            (&answer["error"]["code"], &answer["id"]),
            (&json!(code), &id),
            "{answer}"
        );
    }
    assert_eq!(
        client.call("quota_should_run", json!({})),
        project.ok("quota should-run --agent-id a1")
    );
}

#[test]
fn no_owner_verb_and_no_command_can_be_reached() {
    let project = Project::with(PLAIN);
    let mut client = Client::of(&project);
    let tools = client.ask("tools/list", json!({}))["tools"].take();
    assert_eq!(tools.as_array().unwrap().len(), 12);
    assert!(
        tools.to_string().len() < 12_000,
        "{}",
        tools.to_string().len()
    );
    assert!(
        text(&tools[3]["inputSchema"]["properties"]["validation"]["description"])
            .contains("code_tests")
    );
    for (tool, arguments, code) in [
        ("gate_approve", json!({}), "not_found"),
        (
            "todo",
            json!({"action": "accept", "todo_id": "todo-1"}),
            "usage",
        ),
        (
            "todo",
            json!({"action": "add", "text": "x", "validation_command": "true"}),
            "usage",
        ),
        (
            "todo",
            json!({"action": "add", "text": "x", "priority": "urgent"}),
            "usage",
        ),
        ("turn_run", json!({"command": ["true"]}), "usage"),
        (
            "turn_submit",
            json!({"turn_id": "turn-1", "candidate": "-"}),
            "usage",
        ),
        (
            "conversation_run",
            json!({"conversation_id": "design", "retry": "message-1"}),
            "usage",
        ),
        ("status", json!({"agent_id": "a2"}), "usage"),
    ] {
        assert_eq!(
            client.call(tool, arguments.clone())["error_code"],
            code,
            "{tool} {arguments}"
        );
    }
    assert_eq!(
        client.call("todo", json!({"action": "add", "text": "--as-owner"}))["todo"]["text"],
        "--as-owner"
    );
    project.set_registry("goals: [{id: g, agents: [a2]}]");
    assert_eq!(
        client.call("status", json!({}))["error_code"],
        "unknown_agent"
    );
}

#[test]
fn an_empty_argument_is_absent_and_tickets_can_be_worked() {
    let project = Project::with(PLAIN);
    let mut client = Client::of(&project);
    let import = json!({"action": "import", "content": "- [ ] Build\n- [ ] Ship", "goal_id": "", "priority": null});
    assert_eq!(
        client.call("todo", import)["added"],
        json!(["todo-1", "todo-2"])
    );
    client.call(
        "todo",
        json!({"action": "edit", "todo_id": "todo-2", "after": ["todo-1"], "text": ""}),
    );
    let shown = client.call(
        "todo",
        json!({"action": "show", "todo_id": "todo-2", "note": ""}),
    );
    assert_eq!(
        [&shown["title"], &shown["waits_for"][0]["text"]],
        ["Ship", "Build"]
    );
}

#[test]
fn one_of_several_goals_can_be_named() {
    let project = Project::with("goals: [{id: first}, {id: second}]");
    let mut client = Client::of(&project);
    for tool in ["status", "handoff", "quota_should_run"] {
        assert_eq!(
            client.call(tool, json!({"goal_id": "second"}))["goal_id"],
            "second",
            "{tool}"
        );
    }
}

#[test]
fn each_tool_stands_alone_with_a_title_and_annotations() {
    let project = Project::with(&format!(
        "{PLAIN}domain_packs: {{ml_experiment: {{enabled: true}}}}"
    ));
    let mut client = Client::of(&project);
    let tools = client.ask("tools/list", json!({}))["tools"].take();
    let mut read_only = Vec::new();
    for tool in tools.as_array().unwrap() {
        let (hints, name) = (&tool["annotations"], text(&tool["name"]));
        assert!(
            !text(&tool["title"]).is_empty() && hints["destructiveHint"].is_boolean(),
            "{tool}"
        );
        for (argument, schema) in tool["inputSchema"]["properties"].as_object().unwrap() {
            assert!(schema["description"].is_string(), "{name} {argument}");
        }
        read_only.extend((hints["readOnlyHint"] == true && !name.contains("__")).then_some(name));
    }
    assert_eq!(read_only, ["status", "handoff"]);
    let described = client.call(
        "pack",
        json!({"pack": "ml_experiment", "command": "replan"}),
    );
    assert_eq!(
        described["schema"]["properties"]["goal_id"]["description"],
        "The goal to record it in. Without it nothing is written"
    );

    assert_eq!(client.call("pack", json!({})), project.ok("pack list"));
    let commands = client.call("pack", json!({"pack": "ml_experiment"}))["commands"].take();
    assert!(
        commands
            .as_array()
            .unwrap()
            .iter()
            .any(|command| command["name"] == "replan"),
        "{commands}"
    );
}

#[test]
fn following_the_advice_delivers_a_document() {
    let registry =
        std::fs::read_to_string(repository().join("examples/document-delivery/registry.yaml"))
            .unwrap();
    let project =
        Project::with(&registry.replace("[python3, write_report.py]", "[cat, candidate.json]"));
    project.write("out/report.md", "Report");
    let data = json!({"path": "out/report.md", "digest": loopx_kernel::digest::of_bytes("Report")});
    project.write(
        "candidate.json",
        json!({"result_kind": "validated_progress", "data": data}).to_string(),
    );
    ["outbox", "writer"]
        .into_iter()
        .for_each(|name| project.install(name));
    let todo = project.add_todo("--pack document_delivery");
    let mut client = Client::of(&project);

    let advice = client.call("quota_should_run", json!({}));
    assert!(text(&client.follow(text(&advice["next"]))["error"]).contains("--executor"));
    assert!(
        text(&advice["reason"]).contains("--executor (one of: writer)"),
        "{advice}"
    );
    client.follow(&format!("{} --executor writer", text(&advice["next"])));
    project.ok(&format!(
        "gate approve --gate-id {} --as-owner",
        project.open_gate()
    ));
    let advice = client.call("quota_should_run", json!({}));
    assert!(
        text(&client.follow(text(&advice["next"]))["turn"]["summary"])
            .contains("delivery_completed")
    );
    assert_eq!(project.todo(&todo)["status"], "done");

    let own = project.add_todo("--validation review_packet");
    assert_eq!(
        client.call("quota_should_run", json!({}))["next"],
        format!("loopx turn begin --todo-id {own}")
    );
}

#[test]
fn an_agent_gets_a_conversations_answer_by_itself() {
    let executor = r#"{command: [echo, '{"decision":"adopt","conclusion":"Ship it"}']}"#;
    let project = Project::with(&format!(
        "goals: [{{id: g, agents: [a1]}}]\nexecutors: {{chat: {executor}}}"
    ));
    project.install("chat");
    project
        .ok("conversation add --conversation-id design --thread-id t1 --executor chat --as-owner");
    project.ok("conversation grant --from g/a1 --to conversation:design --as-owner");
    let mut client = Client::of(&project);
    let request = json!({"action": "request", "to": "conversation:design@1", "operation_id": "o1", "purpose": "Review",
        "brief": "Please"});
    let sent = client.call("inbox", request);
    client.follow(text(&sent["request"]["reason"]).split('`').nth(1).unwrap());
    let read = client.call(
        "inbox",
        json!({"action": "read", "request_id": "request-1"}),
    );
    assert_eq!(read["request"]["conclusion"]["text"], "Ship it");
    assert_eq!(
        client.call("inbox", json!({"action": "list", "limit": 0}))["sent"],
        json!([])
    );
}
