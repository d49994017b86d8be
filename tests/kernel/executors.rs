//! Executors and validators that misbehave, and named ones that the owner has not installed.

use crate::common::{Lifeline, PASSES, WORK, answer, says, script, with_todo};
use crate::support::{PLAIN, Project};

#[test]
fn garbage_and_floods_fail_the_turn_and_spend_nothing() {
    let project = with_todo();
    for (body, why) in [
        (
            "echo '{\"result_kind\": \"validated_completion\"'",
            "not one whole JSON",
        ),
        (
            "echo '{\"result_kind\": \"quota_spend_failed\"}'",
            "only the host",
        ),
        (
            "echo '{\"result_kind\": \"wait\", \"spent\": 0}'",
            "unknown field",
        ),
        ("printf '\\377\\000\\nok\\n'", "not text"),
        (
            "printf '{\"result_kind\": \"repair_required\", \"summary\": \"%0200000d\"}' 1",
            "larger than 64 KiB",
        ),
        ("yes", "output limit"),
        ("yes >&2", "output limit"),
        ("kill -SEGV $$", "signal 11"),
    ] {
        says(
            &project.ends_in(
                "host_failure",
                &format!("turn run --max-output-mib 1 {}", script(body)),
            )["summary"],
            why,
        );
    }
    says(
        &project.ends_in("host_failure", "turn run -- ./no-such-program")["summary"],
        "did not start",
    );
    assert_eq!(
        (project.slots(), project.status_of("todo-1")),
        ((0, 0), "open".into())
    );
}

#[test]
fn a_hung_executor_ends_with_its_whole_group() {
    let project = with_todo();
    let (host, lifeline) = Lifeline::around(
        &project,
        &format!("turn run --timeout 3s {}", script(Lifeline::HANG)),
    );
    lifeline.assert_cut();
    says(&answer(host)["turn"]["summary"], "time limit");
    assert_eq!(project.slots(), (0, 0));
}

#[test]
fn a_hung_validation_ends_with_its_whole_group() {
    let project = Project::with(PLAIN);
    project.add_todo(&format!(
        "--validation-timeout 3s --validation-command \"{}\"",
        Lifeline::HANG
    ));
    let (host, lifeline) = Lifeline::around(&project, &format!("turn run {WORK}"));
    lifeline.assert_cut();
    assert_eq!(answer(host)["turn"]["result_kind"], "validation_failed");
}

#[test]
fn ctrl_c_ends_the_executors_group_and_the_loop() {
    for (flags, code) in [("", "turn_failed"), ("--until-idle", "interrupted")] {
        let project = with_todo();
        let (host, lifeline) = Lifeline::around(
            &project,
            &format!("turn run {flags} {}", script(Lifeline::HANG)),
        );
        project.interrupt(&host);
        lifeline.assert_cut();
        assert_eq!(answer(host)["error_code"], code);
        assert_eq!((project.runs(), project.slots()), (1, (0, 0)));
    }
}

#[test]
fn ctrl_c_during_validation_keeps_the_work() {
    let project = Project::with(PLAIN);
    project.add_todo(&format!(
        "--validation-command \"test -e out/quick && exit; {}\"",
        Lifeline::HANG
    ));
    let (host, lifeline) = Lifeline::around(&project, &format!("turn run --turn-id t1 {WORK}"));
    project.interrupt(&host);
    lifeline.assert_cut();
    assert_eq!(answer(host)["error_code"], "interrupted");
    project.write("out/quick", "");
    project.ends_in("validated_completion", "turn resume --turn-id t1");
    assert_eq!(project.runs(), 1);
}

#[test]
fn an_executor_that_calls_for_its_own_turn_is_refused_and_does_not_hang() {
    let project = with_todo();
    let calls = "for verb in resume submit run; do \"$LOOPX\" turn $verb --turn-id \"$LOOPX_TURN_ID\" 2>> out/said; done; true";
    project.ends_in(
        "validated_completion",
        &format!("turn run --timeout 100 {}", script(calls)),
    );
    assert_eq!(project.read("out/said").matches("(conflict)").count(), 3);
}

const NAMED: &str = "
executors:
  writer: {command: [sh, -c, 'mkdir -p out; echo $LOOPX_AGENT_ID >> out/runs'], capabilities: [prose]}
validators:
  suite: {command: [sh, -c, 'echo checked >> $OUTSIDE/checks']}
";

#[test]
fn a_named_executor_runs_only_as_it_was_installed() {
    let project = Project::with(&format!("{PLAIN}{NAMED}"));
    project.add_todo(&format!("--requires prose {PASSES}"));
    project.add_todo(PASSES);
    let run = "turn run --executor writer --agent-id a1";
    says(
        &project.refused("turn run --executor writr", "not_found")["hint"],
        "writer",
    );
    says(
        &project.refused(run, "capability_not_ready")["hint"],
        "provider install writer",
    );
    project.refused("provider install writer --agent-id a1", "owner_only");
    project.ok("provider install writer --as-owner");
    assert_eq!(
        project.ends_in("validated_completion", run)["todo_id"],
        "todo-1"
    );

    project.ok("provider disable writer --as-owner");
    project.refused(run, "capability_not_ready");
    project.ok("provider enable writer --as-owner");
    project.edit_registry("echo $LOOPX", "echo edited $LOOPX");
    says(
        &project.refused(run, "capability_not_ready")["error"],
        "changed",
    );
    assert_eq!(project.read("out/runs"), "a1\n");
}

#[test]
fn a_todo_whose_validator_is_not_installed_is_not_offered() {
    let project = Project::with(&format!("{PLAIN}{NAMED}"));
    project.add_todo("--validator suite --priority P0");
    project.refused("todo complete --todo-id todo-1", "capability_not_ready");
    assert_eq!(
        project.ok("quota should-run")["reason_code"],
        "capability_not_ready"
    );
    project.add_todo(PASSES);
    assert_eq!(
        project.ends_in("validated_completion", &format!("turn run {WORK}"))["todo_id"],
        "todo-2"
    );

    project.ok("provider install suite --as-owner");
    project.crash("typed_result", &format!("turn run --turn-id t1 {WORK}"));
    project.edit_registry("echo checked", "echo edited");
    project.ends_in("validation_failed", "turn resume --turn-id t1");
    assert_eq!(project.read("../checks"), "");
    project.ok("provider install suite --as-owner");
    project.ends_in("validated_completion", &format!("turn run {WORK}"));
    assert_eq!(project.read("../checks"), "edited\n");
}

#[test]
fn the_operators_commands_can_call_loopx_in_a_goal_that_lists_its_agents() {
    let project = Project::with(&format!("{PLAIN}    agents: [a1]\n"));
    project.add_todo("--validation-command '\"$LOOPX\" todo list'");
    project.ends_in(
        "validated_completion",
        &format!("turn run {}", script("\"$LOOPX\" status > out/seen")),
    );
}

#[test]
fn a_conversations_executor_runs_no_turn() {
    let project = Project::with(&format!(
        "{PLAIN}executors: {{resume: {{command: [echo, my-thread]}}}}\n"
    ));
    project.install("resume");
    project.add_todo(PASSES);
    project.ok("conversation add --conversation-id c --thread-id my-thread --executor resume --topic Plans --as-owner");
    project.refused("turn run --executor resume --agent-id a2", "out_of_scope");
}
