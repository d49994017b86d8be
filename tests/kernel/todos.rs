//! The lifecycles of todos and goals, leases and the quota's window.

use crate::common::{PASSES, WORK, each, printing, says, with_slots, with_todo};
use crate::support::{PLAIN, Project, text, together};
use serde_json::json;

const MOVES: [(&str, &str, &str); 7] = [
    ("accept", "--as-owner", "open"),
    ("claim", "", "open"),
    ("release", "", "open"),
    ("defer", "--until 2d", "deferred"),
    ("monitor", "--handle ci-7", "monitoring"),
    ("complete", "", "done"),
    ("supersede", "", "superseded"),
];

#[test]
fn each_state_allows_its_moves_and_names_them_otherwise() {
    let replan = format!(
        "turn run --todo-id ID {}",
        printing(json!({"result_kind": "replan_required"}))
    );
    let states = [
        (
            "open",
            "todo release --todo-id ID",
            "claim, release, defer, monitor, complete, supersede",
        ),
        (
            "deferred",
            "todo defer --todo-id ID --until 1d",
            "accept, defer, supersede",
        ),
        (
            "monitoring",
            "todo monitor --todo-id ID --handle ci-1",
            "release, defer, monitor, complete, supersede",
        ),
        ("review", &replan, "accept, supersede"),
        ("done", "todo complete --todo-id ID", ""),
        ("superseded", "todo supersede --todo-id ID", ""),
    ];
    let project = Project::with(PLAIN);
    for (state, reach, legal) in states {
        let fresh = || {
            let id = project.add_todo(PASSES);
            project.ok(&reach.replace("ID", &id));
            id
        };
        let unmoved = fresh();
        for (verb, flags, after) in MOVES {
            if legal.contains(verb) {
                assert_eq!(
                    project.ok(&format!("todo {verb} --todo-id {} {flags}", fresh()))["todo"]["status"],
                    after
                );
            } else {
                let refusal = project.refused(
                    &format!("todo {verb} --todo-id {unmoved} {flags}"),
                    "illegal_transition",
                );
                says(&refusal["error"], &format!("it is {state}"));
                says(
                    &refusal["hint"],
                    if legal.is_empty() { "no moves" } else { legal },
                );
            }
        }
        assert_eq!(project.status_of(&unmoved), state);
    }
}

#[test]
fn bad_input_is_refused_with_a_way_on() {
    let project = with_todo();
    says(
        &project.refused("todo claim --todo-id todo-11", "not_found")["hint"],
        "todo-1",
    );
    says(
        &project.refused("todo list --goal-id gg", "unknown_goal")["hint"],
        "`g`",
    );
    for (line, code) in [
        ("todo add --text ' '", "invalid_argument"),
        (
            "todo add --text 'Log in with password=hunter22'",
            "not_public_safe",
        ),
        ("todo add --text x --priority P9", "usage"),
        (
            "todo add --text x --validation-command ' '",
            "invalid_argument",
        ),
        ("todo add --text x --validator nobody", "not_found"),
        ("todo add --text x --pack nobody", "not_found"),
        ("todo claim --todo-id todo-1 --lease 0", "usage"),
        (
            "todo defer --todo-id todo-1 --until soon",
            "invalid_argument",
        ),
        (
            "todo defer --todo-id todo-1 --until 20310131",
            "invalid_argument",
        ),
        (
            "todo defer --todo-id todo-1 --until-todo todo-1",
            "invalid_argument",
        ),
        (
            "todo defer --todo-id todo-1 --until-gate gate-9",
            "not_found",
        ),
        (
            "todo complete --todo-id todo-1 --successor todo-1",
            "invalid_argument",
        ),
        (
            "todo monitor --todo-id todo-1 --handle h --terminal-marker ../done",
            "out_of_scope",
        ),
        (
            "todo monitor --todo-id todo-1 --handle h --terminal-marker out/password=hunter22",
            "not_public_safe",
        ),
        ("turn run --turn-id ../up -- true", "invalid_argument"),
        ("turn run --timeout 0 -- true", "usage"),
        ("turn run", "usage"),
    ] {
        project.refused(line, code);
    }
    assert_eq!(
        each(&project.ok("todo list")["todos"], "column"),
        ["runnable"]
    );
    assert_eq!(
        std::fs::read_dir(project.root.join(".loopx/local/turns"))
            .unwrap()
            .count(),
        0
    );
    project.ok("todo claim --todo-id todo-1 --lease 18446744073709551615");
    project.refused("todo claim --todo-id todo-1 --agent-id a1", "claim_held");
}

#[test]
fn a_lease_can_be_renewed_and_expires() {
    let project = with_todo();
    let claim = |minute, agent| {
        project.at(
            minute,
            &format!("todo claim --todo-id todo-1 --lease 10m --agent-id {agent}"),
        )
    };
    assert_eq!(
        claim(0, "a1")["todo"]["claim"]["expires_at"],
        "2031-01-01T00:10:00.000Z"
    );
    for verb in [
        "claim",
        "release",
        "complete",
        "supersede",
        "defer --until 1d",
        "monitor --handle h",
    ] {
        assert_eq!(
            project.at(9, &format!("todo {verb} --todo-id todo-1 --agent-id a2"))["error_code"],
            "claim_held"
        );
    }
    assert_eq!(claim(9, "a1")["ok"], true);
    assert_eq!(claim(18, "a2")["error_code"], "claim_held");
    assert_eq!(claim(19, "a2")["ok"], true);
    assert_eq!(
        project.at(20, &format!("turn run --todo-id todo-1 --as-owner {WORK}"))["error_code"],
        "claim_held"
    );
    assert_eq!(
        project.at(20, "todo release --todo-id todo-1 --as-owner")["ok"],
        true
    );
}

#[test]
fn a_slot_comes_free_as_the_window_rolls() {
    let project = with_slots(2);
    (0..4).for_each(|_| drop(project.add_todo(PASSES)));
    let run = |minute| project.at(minute, &format!("turn run {WORK}"));
    assert_eq!(
        (run(0)["ok"].take(), run(60)["ok"].take()),
        (json!(true), json!(true))
    );
    assert_eq!(run(1_439)["error_code"], "quota_exhausted");
    let advice = project.at(1_439, "quota should-run");
    assert_eq!(
        (&advice["ok"], &advice["should_run"]),
        (&json!(true), &json!(false))
    );
    assert_eq!(advice["quota"]["next_slot_at"], "2031-01-02T00:00:00.000Z");
    assert_eq!(run(1_440)["ok"], true);
    says(&run(1_441)["hint"], "2031-01-02T01:00:00Z");
    assert_eq!(project.runs(), 3);
}

#[test]
fn a_deferral_ends_with_its_time_or_its_todo() {
    let project = with_todo();
    (0..2).for_each(|_| drop(project.add_todo(PASSES)));
    let columns = |minute| {
        each(
            &project.at(minute, "todo list --ended 0")["todos"],
            "column",
        )
        .join(" ")
    };
    project.at(0, "todo defer --todo-id todo-1 --until 90m");
    project.ok("todo defer --todo-id todo-2 --until-todo todo-3");
    project.refused(
        "todo defer --todo-id todo-3 --until-todo todo-2",
        "invalid_argument",
    );
    project.refused("todo accept --todo-id todo-2 --agent-id a1", "owner_only");
    assert_eq!(
        (columns(89), columns(90)),
        (
            "waiting waiting runnable".into(),
            "runnable waiting runnable".into()
        )
    );
    project.ok("todo supersede --todo-id todo-3 --text 'Another way'");
    says(&project.todo("todo-2")["reason"], "until todo-4 ends");
    project.ok("todo complete --todo-id todo-4");
    assert_eq!(columns(90), "runnable runnable");
}

#[test]
fn a_todo_that_waits_says_why_and_how_it_goes_on() {
    let project = with_todo();
    project.at(
        0,
        "todo defer --todo-id todo-1 --until 1d --note 'The figures are late'",
    );
    assert_eq!(
        project.todo("todo-1")["reason"],
        "is deferred until 2031-01-02T00:00:00Z: The figures are late"
    );
    project.at(0, "todo defer --todo-id todo-1 --until 2d");
    assert_eq!(
        project.todo("todo-1")["reason"],
        "is deferred until 2031-01-03T00:00:00Z"
    );
    project.ok("todo accept --todo-id todo-1 --as-owner");
    project.ok("todo monitor --todo-id todo-1 --handle ci-7");
    says(&project.ok("quota should-run")["next"], "no marker or poll");
}

#[test]
fn superseding_never_leaves_two_todos_waiting_for_each_other() {
    let project = with_todo();
    (0..2).for_each(|_| drop(project.add_todo(PASSES)));
    project.ok("todo defer --todo-id todo-2 --until-todo todo-1");
    project.ok("todo defer --todo-id todo-3 --until-todo todo-2");
    let refusal = project.refused(
        "todo supersede --todo-id todo-1 --successor todo-3",
        "invalid_argument",
    );
    says(&refusal, "todo-2 -> todo-3 -> todo-2");
    assert_eq!(project.ok("quota should-run")["todo_id"], "todo-1");
}

#[test]
fn completing_by_hand_validates_and_records_the_successor() {
    let project = Project::with(PLAIN);
    project.add_todo("--validation-command 'test -e out/report' --priority P1");
    project.refused(
        "todo complete --todo-id todo-1 --evidence out/report",
        "validation_failed",
    );
    project.write("out/report", "x");
    let done = project
        .ok("todo complete --todo-id todo-1 --agent-id a1 --successor-text 'Proofread it'")["todo"]
        .take();
    assert_eq!(
        (text(&done["successor"]), text(&done["claim"]["agent_id"])),
        ("todo-2", "a1")
    );
    assert_eq!(project.todo("todo-2")["priority"], "P1");
    assert_eq!(
        project.ok("todo complete --todo-id todo-2")["todo"]["successor"],
        "none"
    );

    project.add_todo("--validation review_packet");
    project.refused("todo complete --todo-id todo-3", "validation_failed");
    project.ok("todo complete --todo-id todo-3 --evidence out/report");
    assert_eq!(project.spent(), 0);
}

#[test]
fn a_replacement_inherits_each_part_of_the_validation_that_is_not_given() {
    let project = Project::with(PLAIN);
    project.add_todo("--validation-command false");
    project.ok("todo supersede --todo-id todo-1 --validation document_scan");
    project.refused(
        "todo complete --todo-id todo-2 --evidence out/x",
        "validation_failed",
    );
    project.ok("todo supersede --todo-id todo-2 --validation-command true");
    let surfaces = project.ok("todo list --validation")["surfaces"].take();
    assert_eq!(
        surfaces,
        json!([{"todo_id": "todo-3", "kind": "document_scan", "checked_by": "command"}])
    );
}

#[test]
fn the_frontier_is_own_claims_then_priority_then_age() {
    let project = Project::with(PLAIN);
    project.add_todo("--priority P0");
    project.add_todo(&format!("--priority P0 --requires gpu {PASSES}"));
    for priority in ["P4", "P1", "P1"] {
        project.add_todo(&format!("--priority {priority} {PASSES}"));
    }
    project.refused(&format!("turn run --todo-id todo-1 {WORK}"), "not_runnable");
    project.refused(
        &format!("turn run --todo-id todo-2 {WORK}"),
        "capability_not_ready",
    );
    project.ok("todo claim --todo-id todo-3 --agent-id a1");
    assert_eq!(
        project.ok("quota should-run --agent-id a1")["todo_id"],
        "todo-3"
    );
    let turn = project.ends_in(
        "validated_completion",
        &format!("turn run --agent-id a2 {WORK}"),
    );
    assert_eq!(
        (text(&turn["todo_id"]), text(&turn["next_todo_id"])),
        ("todo-4", "todo-5")
    );
}

#[test]
fn only_the_owner_pauses_resumes_and_closes_a_goal() {
    let project = with_todo();
    for caller in ["", "--agent-id a1", "--agent-id a1 --as-owner"] {
        project.refused(&format!("goal pause {caller}"), "owner_only");
    }
    project.refused("goal resume --as-owner", "illegal_transition");
    project.ok("goal pause --as-owner");
    says(
        &project.refused(&format!("turn run {WORK}"), "illegal_transition")["hint"],
        "goal resume",
    );
    project.refused("todo claim --todo-id todo-1", "illegal_transition");
    project.ok("goal resume --as-owner");
    let turn = project.linger("t1", "", "true");
    project.ok("goal close --as-owner");
    says(&project.let_go("t1", turn)["turn"]["summary"], "closed");
    for line in [
        "goal resume --as-owner",
        "todo add --text more",
        "gate open --question why",
    ] {
        project.refused(line, "illegal_transition");
    }
    assert_eq!(
        (project.status_of("todo-1"), project.slots()),
        ("open".into(), (0, 0))
    );
}

#[test]
fn a_goal_keeps_out_other_agents_and_other_goals_todos() {
    let project = with_todo();
    project.ok("goal add --goal-id h --objective Other --agent a1 --as-owner");
    project.refused("todo list", "usage");
    project.refused(
        "todo add --goal-id h --text x --agent-id a2",
        "unknown_agent",
    );
    project.add_todo(&format!("--goal-id h --agent-id a1 {PASSES}"));
    project.refused(
        &format!("turn run --todo-id todo-2 --agent-id a2 {WORK}"),
        "unknown_agent",
    );
    project.refused("todo claim --todo-id todo-1 --goal-id h", "not_found");
    project.refused(
        "todo defer --todo-id todo-1 --until-todo todo-2",
        "not_found",
    );
    let goals = project.ok("status")["goals"].take();
    assert_eq!(
        (each(&goals, "goal_id"), each(&goals, "status")),
        (vec!["g", "h"], vec!["active", "active"])
    );
}

#[test]
fn races_have_one_winner() {
    let project = with_slots(3);
    (0..8).for_each(|_| drop(project.add_todo(PASSES)));
    let winners = |line: &str| {
        let won = together(6, |n| {
            project.call(&line.replace("AGENT", &format!("a{n}")))["ok"] == true
        });
        won.into_iter().filter(|won| *won).count()
    };
    assert_eq!(winners("todo claim --todo-id todo-1 --agent-id AGENT"), 1);
    assert_eq!(
        winners("todo complete --todo-id todo-2 --agent-id AGENT --successor-text Next"),
        1
    );
    assert_eq!(
        winners(&format!(
            "turn run --todo-id todo-3 --agent-id AGENT {WORK}"
        )),
        1
    );
    assert_eq!(
        winners(&format!("turn run --todo-id todo-4 --turn-id same {WORK}")),
        6
    );
    assert_eq!(winners(&format!("turn run --agent-id AGENT {WORK}")), 1);
    assert_eq!((project.runs(), project.slots()), (3, (3, 0)));
    assert_eq!(each(&project.ok("todo list")["todos"], "todo_id").len(), 9);
}

#[test]
fn the_journal_shows_an_agent_only_its_own_goals() {
    let project = Project::with("goals: [{id: g, agents: [a1]}, {id: k, agents: [a2]}]");
    project.add_todo("--goal-id k");
    project.add_todo("--goal-id g");
    assert_eq!(
        each(
            &project.ok("log --kind todo --limit 1 --agent-id a2")["entries"],
            "goal_id"
        ),
        ["k"]
    );
    assert_eq!(
        each(&project.ok("log --kind todo")["entries"], "goal_id"),
        ["k", "g"]
    );
}

#[test]
fn a_swapped_validation_is_in_the_journal_and_the_advice_works_as_given() {
    let project = with_todo();
    project.ok("todo supersede --todo-id todo-1 --validation-command 'test -d .'");
    says(
        &project.ok("log"),
        "todo-2 replaces todo-1, with another validation",
    );
    project.refused(
        "todo monitor --todo-id todo-2 --handle run --terminal-marker 'out/*.done'",
        "invalid_argument",
    );
    project.ok("todo claim --todo-id todo-2 --agent-id a1");
    let advice = project.ok("quota should-run --agent-id a1")["next"].take();
    let line = advice
        .as_str()
        .unwrap()
        .replace("loopx ", "")
        .replace("COMMAND", "true");
    let turn = project.ends_in("validated_completion", &line);
    let shown = project.ok(&format!("turn show --turn-id {}", turn["turn_id"]))["turn"].take();
    assert_eq!(
        (&shown["finished"], &shown["summary"]),
        (&turn["finished"], &turn["summary"])
    );
}
