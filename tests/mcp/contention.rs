//! Several writers at once, when a server keeps its connection and puts its upkeep off.

use std::fs;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use loopx_store::Store;
use serde_json::json;

use super::Client;
use crate::support::{PLAIN, Project, eventually, together, words};

const PAGE: &str = ".loopx/goals/g/ACTIVE_GOAL_STATE.md";

/// Adds a todo while another connection holds the write lock.
fn add_behind_a_writer(project: &Project, client: &mut Client, text: &str) {
    let store = Store::open(&project.root.join(".loopx")).unwrap();
    let params = json!({"name": "todo", "arguments": {"action": "add", "text": text}});
    let hold = store.write(|_| {
        client.post(1, params);
        sleep(Duration::from_millis(500));
        Ok(())
    });
    hold.unwrap();
    drop(store);
    assert_eq!(client.receive()["result"]["isError"], false);
}

#[test]
fn upkeep_that_was_put_off_is_done_with_no_further_call() {
    let project = Project::with(PLAIN);
    project.add_todo("");
    let mut client = Client::of(&project);
    add_behind_a_writer(&project, &mut client, "Second");
    eventually("the page has the todo", || {
        project.read(PAGE).contains("Second")
    });
    let log = project.root.join(".loopx/state.db-wal");
    eventually("the store is closed", || log.metadata().unwrap().len() == 0);

    add_behind_a_writer(&project, &mut client, "Third");
    drop(client);
    assert!(project.read(PAGE).contains("Third"));
}

#[test]
fn a_warning_from_upkeep_that_was_put_off_goes_to_the_clients_log() {
    let project = Project::with(PLAIN);
    project.add_todo("");
    project.write(PAGE, "My own notes");
    let mut server = project.plain("mcp --agent-id a1");
    server.stderr(fs::File::create(project.root.join("../log")).unwrap());
    let mut client = Client::start(server);
    add_behind_a_writer(&project, &mut client, "Second");
    drop(client);
    let log = project.read("../log");
    assert!(log.contains("ACTIVE_GOAL_STATE.md.changed-1"), "{log}");
}

#[test]
fn a_kept_connection_does_not_hide_a_deleted_store() {
    let project = Project::with(PLAIN);
    project.add_todo("");
    let mut client = Client::of(&project);
    add_behind_a_writer(&project, &mut client, "Second");
    fs::remove_file(project.root.join(".loopx/state.db")).unwrap();
    let reply = client.call("todo", json!({"action": "list"}));
    assert_eq!(reply["error_code"], "store_missing", "{reply}");
}

#[test]
#[ignore = "needs strace"]
fn a_write_on_a_kept_connection_is_synced_before_it_is_answered() {
    let project = Project::with(PLAIN);
    project.add_todo("");
    let server = project.plain("mcp --agent-id a1");
    let mut traced = Command::new("strace");
    traced
        .args(words(
            "-f -y -s 4096 -e write,pwrite64,fdatasync -o ../trace",
        ))
        .arg(server.get_program())
        .args(server.get_args())
        .env_clear()
        .envs(server.get_envs().filter_map(|(k, v)| Some((k, v?))))
        .current_dir(&project.root);
    let mut client = Client::start(traced);
    let add = |text| json!({"name": "todo", "arguments": {"action": "add", "text": text}});
    let store = Store::open(&project.root.join(".loopx")).unwrap();
    let hold = store.write(|_| {
        client.post(1, add("Second"));
        sleep(Duration::from_millis(200));
        Ok(())
    });
    hold.unwrap();
    client.receive();
    client.post(2, add("Third"));
    client.receive();
    drop(client);

    let trace = project.read("../trace");
    let calls: Vec<_> = trace
        .lines()
        .skip_while(|call| !(call.contains("state.db-wal>") && call.contains("Third")))
        .take_while(|call| !call.contains("write(1<"))
        .filter(|call| call.contains("state.db-wal>"))
        .map(|call| call.contains("fdatasync("))
        .collect();
    assert!(calls.contains(&true), "{calls:?}");
}

#[test]
fn agents_that_race_for_each_todo_complete_it_once() {
    let (project, todos) = (Project::with(PLAIN), 20);
    project.write(
        "backlog.md",
        (0..todos)
            .map(|n| format!("- [ ] Part {n}\n"))
            .collect::<String>(),
    );
    project.ok("todo import --file backlog.md --validation external_evidence");
    let completed = together(6, |agent| {
        let mut client = Client::start(project.plain(&format!("mcp --agent-id a{agent}")));
        let wins = |number: &usize| {
            let id = format!("todo-{number}");
            if client.call("todo", json!({"action": "claim", "todo_id": id}))["ok"] == false {
                return false;
            }
            let done = json!({"action": "complete", "todo_id": id, "evidence": "run-1"});
            assert_eq!(client.call("todo", done)["ok"], true);
            true
        };
        (1..=todos).filter(wins).count()
    });
    assert_eq!(completed.iter().sum::<usize>(), todos);
    assert!(project.read(PAGE).contains("## Done (20)"));
    project.ok("doctor");
}
