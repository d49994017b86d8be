//! `turn run --until-idle`, and todos that wait for work elsewhere.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::common::{PASSES, WORK, answer, each, printing, says, script, with_slots, with_todo};
use crate::support::text;

fn ending(report: &Value) -> (&str, u64) {
    (
        text(&report["stopped_by"]),
        report["turn_count"].as_u64().unwrap(),
    )
}

#[test]
fn it_stops_at_quota_a_gate_a_limit_and_an_empty_frontier() {
    let project = with_slots(2);
    (0..5).for_each(|_| drop(project.add_todo(PASSES)));
    project.ok("gate open --todo-id todo-5 --question 'This too?'");
    let run = |flags: &str| project.ok(&format!("turn run --until-idle {flags} {WORK}"));
    assert_eq!(ending(&run("--max-turns 1")), ("max_turns", 1));
    assert_eq!(ending(&run("")), ("quota", 1));
    project.edit_registry("slots: 2", "slots: 9");
    let one = run("--todo-id todo-4");
    assert_eq!(
        (ending(&one), text(&one["reason"])),
        (("idle", 1), "todo-4 is done")
    );
    assert_eq!(ending(&run("")), ("gate", 1));
    project.approve();
    assert_eq!(ending(&run("")), ("idle", 1));
    assert_eq!((project.runs(), project.spent()), (5, 5));
}

#[test]
fn it_backs_off_then_leaves_a_failing_todo_and_does_the_rest() {
    let project = with_todo();
    project.add_todo(PASSES);
    let line = format!(
        "turn run --until-idle {}",
        script("test $LOOPX_TODO_ID = todo-2")
    );
    let output = project.command(&line).output().unwrap();
    let (report, progress) = (
        crate::support::reply(&output),
        String::from_utf8_lossy(&output.stderr),
    );
    assert_eq!(
        (ending(&report), text(&report["error_code"])),
        (("failures", 4), "turn_failed")
    );
    let mut todos = each(&report["turns"], "todo_id");
    todos.sort_unstable();
    assert_eq!(todos, ["todo-1", "todo-1", "todo-1", "todo-2"]);
    assert!(progress.contains("again in 2 s"), "{progress}");
    assert_eq!(project.spent(), 1);
}

#[test]
fn a_todo_that_can_never_start_does_not_keep_it_spinning() {
    let project = with_todo();
    for kept in std::fs::read_dir(project.root.join(".loopx/local/content")).unwrap() {
        std::fs::write(kept.unwrap().path(), "edited").unwrap();
    }
    assert_eq!(
        ending(&project.refused(&format!("turn run --until-idle {WORK}"), "conflict")),
        ("failures", 0)
    );
}

#[test]
fn a_wait_for_nothing_is_not_repeated_at_once() {
    let project = with_todo();
    let wait = printing(json!({"result_kind": "wait", "resume": {"after_seconds": 0}}));
    assert!(
        project
            .shown(&format!("turn run --until-idle --max-turns 1 {wait}"))
            .contains("again in 1 s")
    );
}

#[test]
fn a_gate_opened_mid_turn_stops_it_as_a_gate() {
    let project = with_todo();
    let line = format!(
        "turn run --until-idle {}",
        script("\"$LOOPX\" gate open --question 'Sure?'")
    );
    assert_eq!(ending(&project.ok(&line)), ("gate", 1));
    project.approve();
    assert_eq!(ending(&project.ok(&line)), ("idle", 0));
    assert_eq!(
        (project.runs(), project.status_of("todo-1")),
        (1, "done".into())
    );
}

#[test]
fn it_waits_for_a_marker_and_spends_nothing_meanwhile() {
    let project = with_todo();
    let monitored =
        project.ok("todo monitor --todo-id todo-1 --handle ci-7 --terminal-marker in/DONE");
    assert_eq!(
        monitored["todo"]["handle"]["schema_version"],
        "observable_artifact_handle_v0"
    );
    assert_eq!(
        ending(&project.ok(&format!("turn run --until-idle --max-wait 0 {WORK}"))),
        ("max_wait", 0)
    );

    let mut command = project.command(&format!("turn run --until-idle {WORK}"));
    let mut host = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut progress = BufReader::new(host.stderr.take().unwrap()).lines();
    assert_eq!(
        progress.next().unwrap().unwrap(),
        "waiting: todo-1 is monitoring ci-7"
    );
    assert_eq!((project.runs(), project.slots()), (0, (0, 0)));
    project.write("in/DONE", "");
    assert_eq!(ending(&answer(host)), ("idle", 1));
}

#[test]
fn a_poll_runs_no_more_often_than_asked_and_not_behind_a_gate() {
    let project = with_todo();
    let poll = "--poll-command 'echo x >> $OUTSIDE/polls; test -e $OUTSIDE/ended' --poll-every 10m";
    project.ok(&format!(
        "todo monitor --todo-id todo-1 --handle ci-7 {poll}"
    ));
    let ask = |minute| {
        (
            project.at(minute, "quota should-run")["should_run"] == true,
            project.read("../polls").lines().count(),
        )
    };
    assert_eq!(
        [ask(0), ask(9), ask(10)],
        [(false, 1), (false, 1), (false, 2)]
    );
    project.write("../ended", "");
    project.ok("gate open --question 'Hold on?'");
    assert_eq!(ask(20), (false, 2));
    project.approve();
    assert_eq!(ask(20), (true, 3));
    says(
        &project.at(20, "turn begin")["input"]["note"],
        "ci-7 has ended",
    );
}
