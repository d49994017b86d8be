//! A scenario for each of the host's rules that the harness repeats.

use loopx_conformance::Effect::{
    self, Claim, Complete, Defer, Monitor, Suggest, Supersede, Undeclared,
};
use loopx_conformance::{Script, Until};
use loopx_sdk::records::TodoStatus;
use loopx_sdk::turn::Candidate;

use crate::both::Both;
use crate::both::Step::{self, Accept, Approve, Reject};

/// Takes each step, which must have the outcome beside it.
#[track_caller]
fn run(steps: impl IntoIterator<Item = (Step, &'static str)>) -> Both {
    let mut both = Both::new();
    for (step, outcome) in steps {
        assert_eq!(both.take(&step), outcome, "{step:?}");
    }
    both
}

fn todo(n: u32) -> String {
    format!("todo-{n}")
}

fn gate(n: u32) -> String {
    format!("gate-{n}")
}

fn ask(key: &str, todo_id: Option<String>, uses: Option<u32>) -> Effect {
    let key = key.into();
    Effect::Gate { key, todo_id, uses }
}

fn launch(key: &str, seed: u32) -> Effect {
    let key = key.into();
    Effect::Launch { key, seed }
}

fn script(effects: impl IntoIterator<Item = Effect>) -> Script {
    let is_call = |effect: &Effect| matches!(effect, Effect::Launch { .. } | Effect::Poll { .. });
    let (calls, effects) = effects.into_iter().partition(is_call);
    Script {
        calls,
        effects,
        ..Script::default()
    }
}

fn command(effects: impl IntoIterator<Item = Effect>) -> Step {
    Step::Command(script(effects))
}

fn turn(n: u32, effects: impl IntoIterator<Item = Effect>, candidate: Candidate) -> Step {
    let candidate = Some(candidate);
    Step::Turn(
        todo(n),
        Script {
            candidate,
            ..script(effects)
        },
    )
}

fn progress() -> Candidate {
    Candidate::progress("Half way")
}

fn wait(until: Until) -> Candidate {
    Candidate::wait("Later", until.into())
}

fn statuses(both: &Both) -> Vec<TodoStatus> {
    both.harness
        .state
        .todos
        .iter()
        .map(|todo| todo.status)
        .collect()
}

#[test]
fn a_todos_grant_serves_only_its_own_turns() {
    let both = run([
        (command([ask("k", Some(todo(1)), Some(3))]), "ok"),
        (Approve(gate(1)), "ok"),
        (turn(2, [launch("a", 1)], progress()), "owner_gate_required"),
        (command([launch("a", 1)]), "owner_gate_required"),
        (turn(1, [launch("a", 6)], progress()), "out_of_scope"),
        (
            turn(1, [launch("a", 1)], Candidate::completion("Done")),
            "ok",
        ),
    ]);
    let state = &both.harness.state;
    assert_eq!(state.receipts.len(), 1);
    assert_eq!(state.gates[0].void.as_deref(), Some("todo-1 has ended"));
}

#[test]
fn a_write_uses_a_grant_once() {
    run([
        (command([ask("k", None, Some(0))]), "schema_invalid"),
        (command([ask("k", None, Some(2))]), "ok"),
        (command([launch("a", 1)]), "owner_gate_required"),
        (Approve(gate(1)), "ok"),
        (Approve(gate(1)), "illegal_transition"),
        (command([launch("a", 1), launch("a", 1)]), "ok"),
        (command([launch("a", 2)]), "conflict"),
        (
            command([launch("b", 1), launch("c", 1)]),
            "owner_gate_required",
        ),
        (
            command([Effect::Poll {
                job_id: "fx-1".into(),
            }]),
            "ok",
        ),
        (
            command([Effect::Poll {
                job_id: "fx-2".into(),
            }]),
            "out_of_scope",
        ),
    ]);
}

#[test]
fn a_todo_makes_only_legal_moves() {
    let both = run([
        (command([Effect::Draft { key: "d".into() }]), "ok"),
        (command([Complete(todo(3))]), "illegal_transition"),
        (command([Claim(todo(3))]), "illegal_transition"),
        (turn(3, [], progress()), "not_runnable"),
        (turn(1, [Complete(todo(1))], progress()), "claim_held"),
        (command([Monitor(todo(1), vec![])]), "schema_invalid"),
        (
            command([Monitor(todo(1), vec!["fx-1".into()])]),
            "out_of_scope",
        ),
        (command([Defer(todo(1), Until::Todo(todo(2)))]), "ok"),
        (
            command([Defer(todo(2), Until::Todo(todo(1)))]),
            "invalid_argument",
        ),
        (command([Complete(todo(1))]), "illegal_transition"),
        (command([Claim(todo(2)), Complete(todo(2))]), "ok"),
        (command([Supersede(todo(2))]), "out_of_scope"),
        (
            command([ask("k", Some(todo(1)), None), Supersede(todo(1))]),
            "owner_gate_required",
        ),
        (command([ask("k", Some(todo(3)), None)]), "ok"),
        (command([Supersede(todo(3))]), "owner_gate_required"),
        (Accept(todo(3)), "owner_gate_required"),
        (Reject(gate(1)), "ok"),
    ]);
    assert_eq!(
        statuses(&both),
        [TodoStatus::Open, TodoStatus::Done, TodoStatus::Draft]
    );
}

#[test]
fn validated_work_and_outside_writes_each_cost_a_slot() {
    let mut both = run([
        (command([ask("k", None, Some(9))]), "ok"),
        (Approve(gate(1)), "ok"),
    ]);
    let owner = || Candidate::ask_owner("Go on?");
    for (step, spent) in [
        (command([launch("a", 1), launch("b", 1)]), 1),
        (command([launch("a", 1)]), 1),
        (turn(1, [], progress()), 2),
        (turn(1, [launch("c", 1)], Candidate::failed("Broke")), 2),
        (turn(1, [launch("d", 4)], wait(Until::Tomorrow)), 2),
        (Accept(todo(1)), 2),
        (turn(1, [launch("e", 5)], owner()), 3),
        (
            turn(2, [launch("f", 1)], wait(Until::Jobs(vec!["fx-1".into()]))),
            4,
        ),
    ] {
        assert_eq!(both.take(&step), "ok");
        assert_eq!(both.harness.state.spent, spent, "{step:?}");
    }
}

#[test]
fn a_wait_needs_a_gate_or_something_that_can_end() {
    let no_resume = || Candidate::wait_for_gate("Later");
    let both = run([
        (
            turn(1, [Effect::Draft { key: "kept".into() }], no_resume()),
            "schema_invalid",
        ),
        (turn(1, [], wait(Until::Todo(todo(9)))), "schema_invalid"),
        (turn(1, [], wait(Until::Todo(todo(1)))), "schema_invalid"),
        (turn(1, [], wait(Until::Jobs(vec![]))), "schema_invalid"),
        (turn(1, [], wait(Until::Gate(gate(1)))), "schema_invalid"),
        (turn(1, [ask("k", Some(todo(1)), None)], no_resume()), "ok"),
        (turn(2, [], wait(Until::Gate(gate(1)))), "ok"),
        (turn(2, [], progress()), "owner_gate_required"),
        (Reject(gate(1)), "ok"),
    ]);
    assert_eq!(
        statuses(&both),
        [TodoStatus::Review, TodoStatus::Review, TodoStatus::Draft]
    );
}

#[test]
fn a_successor_is_a_draft_with_the_same_input() {
    let completion = Candidate::completion("Done").successor_text("Publish it");
    let both = run([
        (turn(1, [], completion.evidence("report.md")), "ok"),
        (turn(3, [], progress()), "not_runnable"),
        (Accept(todo(3)), "ok"),
        (turn(1, [], progress()), "illegal_transition"),
    ]);
    let todos = &both.harness.state.todos;
    assert_eq!(todos[0].successor, Some(todo(3)));
    assert_eq!(
        (&*todos[2].text, todos[2].input_str("topic")),
        ("Publish it", Some("tides"))
    );
}

#[test]
fn a_gate_holds_a_completion_back_and_the_owner_is_asked_once() {
    let both = run([
        (
            turn(
                1,
                [ask("a", Some(todo(1)), None)],
                Candidate::completion("Done"),
            ),
            "ok",
        ),
        (Approve(gate(1)), "ok"),
        (
            turn(
                1,
                [ask("b", Some(todo(1)), None)],
                Candidate::ask_owner("Sure?"),
            ),
            "ok",
        ),
        (Approve(gate(2)), "ok"),
        (turn(1, [], Candidate::ask_owner("Sure?")), "ok"),
        (turn(2, [], Candidate::ask_owner("Sure?")), "ok"),
        (Reject(gate(4)), "ok"),
    ]);
    assert_eq!(statuses(&both), [TodoStatus::Open, TodoStatus::Review]);
}

#[test]
fn an_executors_claim_needs_evidence_or_the_packs_verdict() {
    let submit = |n, claim, verdict| {
        let script = script([Effect::Draft { key: "d".into() }]);
        Step::Submit(todo(n), claim, Script { verdict, ..script })
    };
    let done = || Candidate::completion("Done");
    let mut both = run([
        (submit(1, done(), None), "validation_failed"),
        (
            submit(1, Candidate::replan("Wrong task"), Some(done())),
            "ok",
        ),
    ]);
    assert_eq!(statuses(&both), [TodoStatus::Review, TodoStatus::Open]);
    assert_eq!(
        both.take(&submit(2, done().evidence("report.md"), None)),
        "ok"
    );
    assert_eq!(
        statuses(&both),
        [TodoStatus::Review, TodoStatus::Done, TodoStatus::Draft]
    );
}

#[test]
fn only_a_suggestion_needs_no_declaration() {
    run([
        (command([Suggest]), "ok"),
        (
            command([Complete(todo(9)), Undeclared]),
            "effect_not_declared",
        ),
    ]);
}

#[test]
fn a_row_that_is_written_again_after_its_deletion_is_the_newest() {
    let (put, delete) = (
        |key: &str| Effect::Put(key.into()),
        |key: &str| Effect::Delete(key.into()),
    );
    let mut both = run([
        (Step::Command(script([put("a"), put("b"), put("c")])), "ok"),
        (
            Step::Command(script([delete("a"), delete("missing")])),
            "ok",
        ),
        (
            Step::Command(script([delete("b"), Effect::DeleteMalformed])),
            "schema_invalid",
        ),
        (
            Step::Command(script([put("a"), put("d"), delete("d")])),
            "ok",
        ),
    ]);
    let rows = both
        .harness
        .command("records", serde_json::json!({}))
        .unwrap()
        .output["rows"]
        .take();
    assert_eq!(rows.to_string(), r#"[{"key":"b"},{"key":"c"},{"key":"a"}]"#);
}
