//! Every verb that needs a person, against every kind of caller, on every face.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::client::Server;
use crate::support::{Project, reply, text, words};

const REGISTRY: &str = "goals: [{id: g, agents: [a1, a2]}]\n\
                        executors: {resume: {command: [echo, '{thread_id}']}}\n";

/// Each verb with its flags, and whether the project has what the owner needs to run it.
const CALLS: &[(&str, &str, bool)] = &[
    ("goal add", "--goal-id h --objective More", true),
    ("goal pause", "", true),
    ("goal resume", "", false),
    ("goal close", "", true),
    ("todo accept", "--todo-id todo-1", true),
    ("todo drop", "--todo-id todo-1", true),
    ("turn apply", "--turn-id t1", false),
    ("turn undo", "--turn-id t1", false),
    ("executor add", "codex", true),
    ("gate approve", "--gate-id gate-1", true),
    ("gate reject", "--gate-id gate-1", true),
    ("gate revoke", "--gate-id gate-1", false),
    ("registry accept", "", true),
    ("job stop", "--job-id fx-1", false),
    ("job resolve", "--job-id fx-1 --done", false),
    ("pack add", "pack.wasm", false),
    ("pack rollback", "stranger", false),
    ("pack sync", "", true),
    ("pack remove", "stranger", false),
    ("pack enable", "document_delivery", true),
    ("pack disable", "document_delivery", true),
    ("provider install", "resume", true),
    ("provider enable", "resume", true),
    ("provider disable", "resume", true),
    ("state import", "--file project.backup", true),
    (
        "conversation add",
        "--conversation-id other --thread-id t2 --executor resume",
        true,
    ),
    (
        "conversation say",
        "--conversation-id design --text Hello",
        true,
    ),
    (
        "conversation grant",
        "--from g/a2 --to conversation:design",
        true,
    ),
    (
        "conversation revoke",
        "--from g/a1 --to conversation:design",
        true,
    ),
    ("conversation show", "", true),
];
/// Those that only the dashboard sends.
const DASHBOARD_VERBS: [&str; 2] = ["serve", "serve recipients"];

fn project() -> Project {
    let project = Project::with(REGISTRY);
    for line in [
        "todo add --text Wait --validation code_tests",
        "todo add --text Ask --validation code_tests",
        "todo defer --todo-id todo-1 --until 2d",
        "gate open --todo-id todo-2 --question May?",
        "provider install resume --as-owner",
        "conversation add --conversation-id design --thread-id t1 --executor resume --as-owner",
        "conversation grant --from g/a1 --to conversation:design --as-owner",
        "state export --file project.backup",
    ] {
        project.ok(line);
    }
    project
}

/// All that an owner's verb could change.
fn state(project: &Project) -> (Value, Value, String) {
    (
        project.ok("log --limit 1000"),
        project.ok("provider list"),
        project.registry(),
    )
}

fn verbs_that_need(project: &Project, authorities: &[&str]) -> BTreeSet<String> {
    let api = project.ok("schema api");
    let verbs = api["schema"]["properties"].as_object().unwrap().iter();
    let wanted = verbs.filter(|(_, verb)| authorities.contains(&text(&verb["x-authority"])));
    wanted.map(|(name, _)| name.clone()).collect()
}

fn refuse_on_the_command_line(project: &Project, line: &str, is_valid: bool) {
    let agents = [
        ("--agent-id a1", None),
        ("", Some(("LOOPX_AGENT_ID", "a1"))),
        ("--agent-id ''", Some(("LOOPX_AGENT_ID", "a1"))),
        ("", Some(("LOOPX_TURN_ID", "turn-1"))),
    ];
    for (flags, variable) in agents {
        for claim in ["", "--as-owner"] {
            let mut command = project.command(&format!("{line} {flags} {claim}"));
            let answer = reply(&command.envs(variable).output().unwrap());
            assert_eq!(
                answer["error_code"], "owner_only",
                "{line} {flags} {variable:?}"
            );
        }
    }
    // An operator with no terminal gets as far as the terms, and cannot confirm them.
    let answer = project.call(line);
    assert_eq!(answer["ok"], false, "{line}");
    assert!(
        !is_valid || answer["error_code"] == "owner_only",
        "{line}: {answer}"
    );
}

/// Tries each verb as a tool of its own, and as an action of its group's tool.
fn refuse_over_mcp(project: &Project, verbs: &BTreeSet<String>) {
    let mut server = project.plain("mcp --agent-id a1 --as-owner");
    let mut server = server
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = server.stdin.take().unwrap();
    let mut answers = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut ask = |method: &str, params: Value| -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        writeln!(input, "{request}").unwrap();
        serde_json::from_str(&answers.next().unwrap().unwrap()).unwrap()
    };
    let client = json!({"name": "test", "version": "1"});
    ask(
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
    );
    let mut code = |name: &str, arguments: Value| {
        let answer = ask("tools/call", json!({"name": name, "arguments": arguments}));
        let json: Value =
            serde_json::from_str(text(&answer["result"]["content"][0]["text"])).unwrap();
        json["error_code"].clone()
    };
    assert_eq!(code("todo", json!({"action": "list"})), Value::Null);
    for verb in verbs {
        assert_eq!(
            code(&verb.replace(' ', "_"), json!({})),
            "not_found",
            "{verb}"
        );
        if let [group, action] = &words(verb)[..] {
            let refusal = code(group, json!({"action": action, "todo_id": "todo-1"}));
            assert!(
                refusal == "not_found" || refusal == "usage",
                "{verb}: {refusal}"
            );
        }
    }
    server.kill().unwrap();
    server.wait().unwrap();
}

/// Posts the owner's own forms, with their valid digests, to dashboards that others started.
fn refuse_on_the_dashboard(project: &Project) {
    let owners = Server::start(project, "--as-owner");
    let forms = [
        owners.decision("approve_gate", "gate-1"),
        owners.decision("reject_gate", "gate-1"),
        owners.decision("grant_source", "conversation:design@1&source=g/a2"),
        owners.decision("revoke_source", "conversation:design@1&source=g/a1"),
        owners.decision("accept_todo", "todo-1"),
        owners.decision("drop_todo", "todo-1"),
        owners.decision("pause_goal", "g"),
        owners.decision("accept_registry", ""),
        owners.decision("enable_executor", "resume"),
        owners.form("/goals/g/todos/new").with("text", "More"),
        owners.form("/todos/todo-1/edit").with("text", "Other"),
    ];
    for flags in ["", "--agent-id a1", "--agent-id a1 --as-owner"] {
        let server = Server::start(project, flags);
        assert_eq!(server.announced["read_only"], true, "{flags}");
        for form in &forms {
            assert_eq!(server.post(form).status, 403, "{flags}: {form:?}");
            assert_eq!(server.get(&form.path).status, 403, "{flags}: {form:?}");
        }
        let status = if flags.is_empty() { 200 } else { 403 };
        assert_eq!(server.get("/collaboration").status, status, "{flags}");
    }
}

#[test]
fn no_owner_verb_runs_for_anyone_else_on_any_face() {
    let project = project();
    let tried = CALLS
        .iter()
        .map(|(verb, ..)| *verb)
        .chain(DASHBOARD_VERBS)
        .map(String::from);
    assert_eq!(
        verbs_that_need(&project, &["owner", "person"]),
        tried.collect()
    );

    let before = state(&project);
    for (verb, flags, is_valid) in CALLS {
        refuse_on_the_command_line(&project, &format!("{verb} {flags}"), *is_valid);
    }
    refuse_over_mcp(
        &project,
        &verbs_that_need(&project, &["owner", "person", "shell"]),
    );
    refuse_on_the_dashboard(&project);
    assert_eq!(state(&project), before);
}

#[test]
fn the_owner_can_make_the_calls_that_the_others_are_refused() {
    for (verb, flags, _) in CALLS.iter().filter(|(.., is_valid)| *is_valid) {
        project().ok(&format!("{verb} {flags} --as-owner"));
    }
}

#[test]
fn a_verb_needs_the_owner_exactly_if_its_help_says_so() {
    let project = Project::empty();
    let owners = verbs_that_need(&project, &["owner", "person"]);
    let api = project.ok("schema api")["schema"].take();
    let definitions = &api["$defs"];
    for (name, verb) in api["properties"].as_object().unwrap() {
        let request = text(&verb["properties"]["request"]["$ref"])
            .rsplit('/')
            .next()
            .unwrap();
        let says_owner = text(&definitions[request]["description"]).ends_with("(owner).");
        let needs_owner = owners.contains(name) && !DASHBOARD_VERBS.contains(&name.as_str());
        assert_eq!(says_owner, needs_owner, "{name}");
    }
}
