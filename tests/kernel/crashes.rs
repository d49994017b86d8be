//! The host dies at each phase; recovery does only what is missing.

use serde_json::json;

use crate::common::{
    Lifeline, PASSES, PHASES, WORK, each, items, printing, says, script, with_slots, with_todo,
};
use crate::support::{PLAIN, Project, together};

#[test]
fn a_crash_after_any_phase_ends_in_one_run_one_writeback_and_one_charge() {
    let work =
        printing(json!({"result_kind": "validated_completion", "successor_text": "Proofread it"}));
    let line = format!("turn run --turn-id t1 {work}");
    for (done, point) in ["admission"].into_iter().chain(PHASES).enumerate() {
        let project = Project::with(PLAIN);
        project.add_todo("--validation-command 'echo checked >> $OUTSIDE/checks'");
        project.crash(point, &line);
        assert_eq!(
            project.ok("turn show --turn-id t1")["turn"]["completed_phases"],
            json!(PHASES[..done]),
            "{point}"
        );

        let recovery = if done % 2 == 0 {
            &line
        } else {
            "turn resume --turn-id t1"
        };
        together(2, |_| project.ends_in("validated_completion", recovery));
        let shown = project.ok("turn show --turn-id t1");
        assert_eq!(shown["turn"]["completed_phases"], json!(PHASES), "{point}");
        let counts = (
            project.runs(),
            project.read("../checks").lines().count(),
            items(&shown["results"]).len(),
        );
        assert_eq!((counts, project.slots()), ((1, 1, 1), (1, 0)), "{point}");
        assert_eq!(
            each(&project.ok("todo list")["todos"], "status"),
            ["open", "done"],
            "{point}"
        );
        assert!(
            project
                .read(".loopx/goals/g/ACTIVE_GOAL_STATE.md")
                .contains("## Done (1)"),
            "{point}"
        );
    }
}

#[test]
fn the_next_turn_finishes_a_stopped_one_before_it_takes_a_slot() {
    let project = with_slots(1);
    (0..2).for_each(|_| drop(project.add_todo(PASSES)));
    project.crash(
        "durable_writeback",
        &format!("turn run --turn-id t1 {WORK}"),
    );
    says(&project.ok("handoff")["risks"], "t1");
    says(
        &project.refused(&format!("turn run {WORK}"), "quota_exhausted")["warnings"],
        "t1",
    );
    assert_eq!((project.runs(), project.slots()), (1, (1, 0)));
}

#[test]
fn a_host_killed_mid_executor_takes_the_executor_along_and_spends_nothing() {
    let project = with_todo();
    let (mut host, lifeline) = Lifeline::around(
        &project,
        &format!("turn run --turn-id t1 {}", script(Lifeline::HANG)),
    );
    assert_eq!(
        project.ok("turn resume")["turns"],
        json!([]),
        "a live turn is not taken for a dead one"
    );
    project.refused("todo complete --todo-id todo-1", "conflict");
    host.kill().unwrap();
    host.wait().unwrap();
    lifeline.assert_cut();

    project.ends_in("host_failure", &format!("turn run --turn-id t1 {WORK}"));
    assert_eq!((project.runs(), project.slots()), (1, (0, 0)));
    project.ends_in(
        "validated_completion",
        &format!("turn run --agent-id a2 {WORK}"),
    );
}

#[test]
fn another_agent_can_claim_the_todo_of_a_turn_that_died_at_admission() {
    let project = with_todo();
    project.crash("admission", &format!("turn run --agent-id a1 {WORK}"));
    project.ok("todo claim --todo-id todo-1 --agent-id a2");
    assert_eq!((project.runs(), project.slots()), (0, (0, 0)));
}
