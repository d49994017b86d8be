//! Gates block what they cover, also in the middle of a turn, and only the owner decides them.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::common::{PASSES, WORK, each, says, script, with_todo};
use crate::support::together;
use crate::yard::{YARD, declared};

#[test]
fn a_gate_blocks_every_move_of_what_it_covers() {
    for covers in ["--todo-id todo-1", ""] {
        let project = with_todo();
        project.add_todo(PASSES);
        project.ok(&format!("gate open --question 'Go on?' {covers}"));
        let moves = [
            "accept",
            "claim",
            "release",
            "defer --until 1d",
            "monitor --handle h",
            "complete",
            "supersede",
        ];
        for line in moves
            .map(|verb| format!("todo {verb}"))
            .iter()
            .chain([&"turn begin".into()])
        {
            let refusal = project.refused(
                &format!("{line} --todo-id todo-1 --as-owner"),
                "owner_gate_required",
            );
            assert_eq!(refusal["gate_id"], "gate-1");
        }
        project.refused(
            &format!("turn run --todo-id todo-1 {WORK}"),
            "owner_gate_required",
        );
        assert_eq!(
            project.call(&format!("turn run {WORK}"))["ok"],
            !covers.is_empty()
        );
        assert_eq!(
            project.ok("quota should-run")["reason_code"],
            "owner_gate_required"
        );
        project.approve();
        project.ends_in(
            "validated_completion",
            &format!("turn run --todo-id todo-1 {WORK}"),
        );
    }
}

#[test]
fn a_gate_is_asked_once_and_decided_once_by_the_owner() {
    let project = with_todo();
    together(3, |_| {
        project.ok("gate open --todo-id todo-1 --question 'Go on?' --agent-id a1")
    });
    assert_eq!(project.open_gate(), "gate-1");
    for verb in ["approve", "reject"] {
        let line = format!("gate {verb} --gate-id gate-1");
        project.refused(&line, "owner_only");
        assert_eq!(
            project.call_with("LOOPX_AGENT_ID", "a1", &format!("{line} --as-owner"))["error_code"],
            "owner_only"
        );
    }
    let decided = together(4, |n| {
        project.call(&format!(
            "gate {} --gate-id gate-1 --as-owner",
            ["approve", "reject"][n % 2]
        ))
    });
    assert_eq!(
        decided.iter().filter(|reply| reply["ok"] == true).count(),
        1
    );
}

#[test]
fn executors_and_validations_cannot_speak_for_the_owner() {
    let project = with_todo();
    project.ok("gate open --todo-id todo-1 --question 'Go on?'");
    let approve = "\"$LOOPX\" gate approve --gate-id gate-1 --as-owner 2>> $OUTSIDE/said; true";
    project.add_todo(&format!("--validation-command '{approve}'"));
    project.ends_in(
        "validated_completion",
        &format!("turn run --as-owner {}", script(approve)),
    );
    assert_eq!(project.read("../said").matches("owner_only").count(), 2);
    assert_eq!(project.open_gate(), "gate-1");
}

#[test]
fn a_no_sets_nothing_free() {
    let project = with_todo();
    project.add_todo(PASSES);
    project.ok("gate open --todo-id todo-1 --question 'Go on?'");
    project.ok("todo defer --todo-id todo-2 --until-gate gate-1");
    project.ok("gate reject --gate-id gate-1 --note 'Too risky' --as-owner");
    assert_eq!(
        each(&project.ok("todo list")["todos"], "status"),
        ["review", "review"]
    );
    says(
        &project.refused(&format!("turn run {WORK}"), "not_runnable")["error"],
        "Too risky",
    );

    project.ok("gate open --question 'Is the goal still wanted?'");
    project.ok("gate reject --gate-id gate-2 --as-owner");
    assert_eq!(project.ok("status")["goal_status"], "paused");
}

#[test]
fn a_no_to_a_draft_leaves_it_in_the_owners_hands() {
    let project = declared(YARD);
    project.ok(&project
        .proposing(json!([{"action": "plan", "draft_todo": {"key": "k", "text": "Try again"}}])));
    project.ok("gate open --todo-id todo-1 --question 'Run it?' --agent-id a1");
    project.ok("gate reject --gate-id gate-1 --as-owner");
    project.refused(
        "todo supersede --todo-id todo-1 --text Copy --agent-id a1",
        "owner_only",
    );
    assert_eq!(project.status_of("todo-1"), "draft");
}

#[test]
fn no_agent_can_sign_the_journal_as_the_owner() {
    let project = with_todo();
    for line in [
        "todo claim --todo-id todo-1 --agent-id owner",
        "gate open --question Why --agent-id Owner",
    ] {
        project.refused(line, "invalid_argument");
    }
}

#[test]
fn a_gate_opened_mid_turn_holds_the_work_until_the_owner_decides() {
    for covers in ["--todo-id todo-1", ""] {
        for (verb, kind, status, spent) in [
            ("approve", "validated_completion", "done", 1),
            ("reject", "replan_required", "review", 0),
        ] {
            let project = with_todo();
            let turn = project.linger("t1", "--agent-id a1", "true");
            project.ok(&format!("gate open --question 'Are you sure?' {covers}"));
            assert_eq!(
                project.let_go("t1", turn)["turn"]["result_kind"],
                "writeback_failed"
            );
            project.ends_in("writeback_failed", "turn resume");
            assert_eq!(
                (project.status_of("todo-1"), project.slots()),
                ("open".into(), (0, 1))
            );
            project.ok(&format!("gate {verb} --gate-id gate-1 --as-owner"));
            project.ends_in(kind, "turn resume --turn-id t1");
            assert_eq!(
                (project.status_of("todo-1"), project.slots(), project.runs()),
                (status.into(), (spent, 0), 1)
            );
        }
    }
}

#[test]
fn an_agent_that_asks_mid_turn_has_not_finished() {
    let project = with_todo();
    let ask = script("\"$LOOPX\" gate open --todo-id \"$LOOPX_TODO_ID\" --question 'Which one?'");
    project.ends_in(
        "user_action_required",
        &format!("turn run --agent-id a1 {ask}"),
    );
    assert_eq!(
        (project.open_gate(), project.slots()),
        ("gate-1".into(), (0, 0))
    );
}

#[test]
fn a_turn_that_is_resumed_behind_a_gate_starts_no_executor() {
    let project = with_todo();
    project.crash("admission", &format!("turn run --turn-id t1 {WORK}"));
    project.ok("gate open --question 'Stop?'");
    project.ends_in("host_failure", "turn resume --turn-id t1");
    assert_eq!((project.runs(), project.slots()), (0, (0, 0)));
}

/// util-linux's `script` gives the command a real terminal.
#[test]
#[ignore = "needs util-linux's script"]
fn on_a_terminal_the_owner_is_asked_and_an_agent_is_not() {
    let project = with_todo();
    project.ok("gate open --question 'Ship on Friday?'");
    let on_terminal = |flags: &str, typed: &str| {
        let line = format!("\"$LOOPX\" gate approve --gate-id gate-1 {flags}");
        let mut script = project.program("script");
        script
            .args(["-qec", &line, "/dev/null"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut script = script.spawn().unwrap();
        let mut keyboard = script.stdin.take().unwrap();
        keyboard.write_all(typed.as_bytes()).unwrap();
        let output = script.wait_with_output().unwrap();
        (
            output.status.success(),
            String::from_utf8_lossy(&output.stdout).into_owned(),
        )
    };
    let (approved, screen) = on_terminal("--agent-id a1", "");
    assert!(
        !approved && screen.contains("owner_only") && !screen.contains("[y/N]"),
        "{screen}"
    );
    let (approved, screen) = on_terminal("", "\n");
    assert!(
        !approved && screen.contains("Ship on Friday?") && screen.contains("[y/N]"),
        "{screen}"
    );
    assert!(on_terminal("", "y\n").0);
    assert_eq!(
        each(&project.ok("gate list")["gates"], "status"),
        ["approved"]
    );
}

#[test]
fn a_copy_does_not_undo_a_no_and_a_new_plan_hears_it() {
    let project = with_todo();
    project.ok("gate open --todo-id todo-1 --question 'Go on?'");
    project.ok("gate reject --gate-id gate-1 --note 'Too risky' --as-owner");
    for same in [
        "--priority P0",
        "--text 'Write the report'",
        "--validation-command true --validation-timeout 59m",
    ] {
        project.refused(
            &format!("todo supersede --todo-id todo-1 {same} --agent-id a1"),
            "owner_only",
        );
    }
    project.ok("todo supersede --todo-id todo-1 --text 'Write an outline' --agent-id a1");
    says(&project.ok("turn begin --agent-id a1"), "Too risky");
}

#[test]
fn a_gate_about_something_else_swallows_no_result() {
    for (flags, status, gates) in [
        (
            "--result-kind user_action_required --summary 'May I drop the table?'",
            "open",
            1,
        ),
        (
            r#"--candidate '{"result_kind": "wait", "resume": {"after_seconds": 86400}}'"#,
            "deferred",
            0,
        ),
        ("--result-kind replan_required", "review", 0),
    ] {
        let project = with_todo();
        project.ok("turn begin --agent-id a1 --turn-id t");
        project.ok("gate open --question 'Is the wording fine?'");
        project.ok(&format!("turn submit --agent-id a1 --turn-id t {flags}"));
        project.ok("gate approve --gate-id gate-1 --as-owner");
        assert_eq!(project.status_of("todo-1"), status);
        assert_eq!(
            each(&project.ok("gate list --decided 0")["gates"], "question"),
            vec!["May I drop the table?"; gates]
        );
    }
}

#[test]
fn an_agent_keeps_its_turn_while_the_owner_decides() {
    for (verb, kind) in [
        ("approve", "validated_completion"),
        ("reject", "replan_required"),
    ] {
        let project = with_todo();
        project.at(0, "turn begin --agent-id a1 --turn-id t");
        project.at(1, "gate open --todo-id todo-1 --question 'Go on?'");
        assert_eq!(
            project.at(50, "todo claim --todo-id todo-1 --agent-id a2")["error_code"],
            "owner_gate_required"
        );
        assert_eq!(
            project.at(50, "todo claim --todo-id todo-1 --agent-id a1")["ok"],
            true
        );
        project.at(90, &format!("gate {verb} --gate-id gate-1 --as-owner"));
        assert_eq!(
            project.at(91, "turn submit --agent-id a1 --turn-id t --summary Done")["turn"]["result_kind"],
            kind
        );
    }
}

#[test]
fn a_no_to_the_goal_does_not_admit_the_write_that_waited() {
    let project = declared(YARD);
    let write = project
        .proposing(json!([{"action": "plan", "draft_todo": {"key": "k", "text": "Try again"}}]));
    project.ok("gate open --question 'May I plan?'");
    project.refused(&write, "owner_gate_required");
    project.ok("gate reject --gate-id gate-1 --as-owner");
    project.refused(&write, "illegal_transition");
    assert_eq!(project.ok("quota should-run")["goal_status"], "paused");
    project.ok("goal resume --as-owner");
    project.ok(&write);
}
