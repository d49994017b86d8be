//! Calls that take long, come in bursts, or are cut off.

use serde_json::{Value, json};

use crate::Client;
use crate::support::{PLAIN, Project, eventually, text};

/// A project whose executor `slow` stays until the file `go` exists.
fn slow_project() -> Project {
    let slow = "[sh, -c, 'echo >> $OUTSIDE/runs; until [ -e $OUTSIDE/go ]; do sleep 0.05; done']";
    let project = Project::with(&format!("{PLAIN}executors: {{slow: {{command: {slow}}}}}"));
    project.install("slow");
    project.add_todo("--validation-command true");
    project
}

fn reply_in(answer: &Value) -> Value {
    serde_json::from_str(text(&answer["result"]["content"][0]["text"])).unwrap()
}

impl Client {
    pub(crate) fn post(&mut self, id: usize, params: Value) {
        let request = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
        self.send(request.to_string().as_bytes());
    }

    /// Starts the turn `t` as call 7, and waits for its executor.
    fn start_turn(&mut self, project: &Project, meta: Value) {
        let arguments = json!({"executor": "slow", "turn_id": "t"});
        self.post(
            7,
            json!({"name": "turn_run", "arguments": arguments, "_meta": meta}),
        );
        eventually("the executor began", || {
            project.root.join("../runs").exists()
        });
    }
}

#[test]
fn a_turn_returns_early_and_is_asked_again() {
    let project = slow_project();
    let mut client = Client::of(&project);
    let early = client.call("turn_run", json!({"executor": "slow", "wait_seconds": 0}));
    assert_eq!(early["running"], true, "{early}");
    let again = json!({"turn_id": early["turn"]["turn_id"]});
    project.write("../go", "");
    for _ in 0..2 {
        assert_eq!(
            client.call("turn_run", again.clone())["turn"]["result_kind"],
            "validated_completion"
        );
    }
    assert_eq!(project.read("../runs"), "\n");
}

#[test]
fn a_long_call_reports_progress_blocks_no_other_and_can_be_cancelled() {
    let project = slow_project();
    let mut client = Client::of(&project);
    client.start_turn(&project, json!({"progressToken": "p"}));
    assert_eq!(client.receive()["params"]["progressToken"], "p");
    client.post(8, json!({"name": "status"}));
    while client.receive()["id"] != 8 {}
    client
        .send(br#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}"#);
    eventually("the turn ended", || {
        project.ok("turn show --turn-id t")["turn"]["result_kind"] == "host_failure"
    });
}

#[test]
fn a_call_in_flight_is_answered_after_stdin_closes() {
    let project = slow_project();
    let mut client = Client::of(&project);
    client.start_turn(&project, json!({}));
    drop(client.server.stdin.take());
    // The protocol library would give up after 5 s.
    std::thread::sleep(std::time::Duration::from_secs(6));
    project.write("../go", "");
    assert_eq!(
        reply_in(&client.receive())["turn"]["result_kind"],
        "validated_completion"
    );
}

#[test]
fn a_burst_waits_its_turn_with_few_files_open() {
    let project = Project::with(PLAIN);
    let mut server = project.program("sh");
    server.args(["-c", "ulimit -n 128; exec \"$LOOPX\" mcp --agent-id a1"]);
    let mut client = Client::start(server);
    for id in 0..500 {
        client.post(
            id,
            json!({"name": "todo", "arguments": {"action": "add", "text": "One"}}),
        );
    }
    for _ in 0..500 {
        let reply = reply_in(&client.receive());
        assert_eq!(reply["ok"], true, "{reply}");
    }
    assert_eq!(
        project.ok("todo list")["todos"].as_array().unwrap().len(),
        500
    );
}
