//! Random scenarios, for the cases that nobody thought of. `PROPTEST_CASES` sets how many.

use loopx_conformance::{Effect, Script, Until};
use loopx_sdk::turn::Candidate;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;

use crate::both::{Both, Step};

const TODO: &str = "todo-[11223]";
const GATE: &str = "gate-[1-3]";
const JOB: &str = "fx-[12]";
const KEY: &str = "[a-c]";

fn until() -> impl Strategy<Value = Until> {
    prop_oneof![
        Just(Until::Tomorrow),
        TODO.prop_map(Until::Todo),
        GATE.prop_map(Until::Gate),
        vec(JOB, 0..2).prop_map(Until::Jobs),
    ]
}

fn addition() -> impl Strategy<Value = Effect> {
    let gate = (KEY, option::of(TODO), option::of(1..3_u32));
    prop_oneof![
        3 => gate.prop_map(|(key, todo_id, uses)| Effect::Gate { key, todo_id, uses }),
        1 => KEY.prop_map(|key| Effect::Draft { key }),
        1 => KEY.prop_map(Effect::Put),
        1 => KEY.prop_map(Effect::Delete),
    ]
}

/// Claims are left out: the harness has no leases.
fn effect() -> impl Strategy<Value = Effect> {
    prop_oneof![
        4 => addition(),
        2 => (TODO, until()).prop_map(|(id, until)| Effect::Defer(id, until)),
        1 => (TODO, vec(JOB, 1)).prop_map(|(id, jobs)| Effect::Monitor(id, jobs)),
        1 => TODO.prop_map(Effect::Complete),
        1 => TODO.prop_map(Effect::Supersede),
    ]
}

fn calls() -> impl Strategy<Value = Vec<Effect>> {
    let call = prop_oneof![
        4 => (KEY, 2..7_u32).prop_map(|(key, seed)| Effect::Launch { key, seed }),
        1 => JOB.prop_map(|job_id| Effect::Poll { job_id }),
    ];
    prop_oneof![2 => Just(Vec::new()), 1 => vec(call, 1..3)]
}

fn candidate() -> impl Strategy<Value = Candidate> {
    let plain = vec![
        Candidate::progress("Half way"),
        Candidate::progress("Half way").evidence("report.md"),
        Candidate::completion("Done").evidence("report.md"),
        Candidate::completion("Done").successor_text("Next"),
        Candidate::wait_for_gate("Later"),
        Candidate::ask_owner("Sure?"),
        Candidate::replan("Wrong task"),
        Candidate::repair("Broken"),
        Candidate::invalid("Not so"),
        Candidate::failed("Could not"),
    ];
    prop_oneof![
        3 => prop::sample::select(plain),
        1 => until().prop_map(|until| Candidate::wait("Later", until.into())),
    ]
}

fn script(effect: impl Strategy<Value = Effect>) -> impl Strategy<Value = Script> {
    (calls(), vec(effect, 0..3)).prop_map(|(calls, effects)| Script {
        calls,
        effects,
        ..Script::default()
    })
}

/// A turn moves no other todo: if a gate blocks that move, the host keeps the turn for
/// `turn resume`, which the harness lacks.
fn step() -> impl Strategy<Value = Step> {
    let turn = (TODO, script(addition()), candidate());
    let submit = (
        TODO,
        candidate(),
        script(addition()),
        option::of(candidate()),
    );
    prop_oneof![
        3 => script(effect()).prop_map(Step::Command),
        3 => turn.prop_map(|(id, script, candidate)| {
            Step::Turn(id, Script { candidate: Some(candidate), ..script })
        }),
        1 => submit.prop_map(|(id, claim, script, verdict)| {
            Step::Submit(id, claim, Script { verdict, ..script })
        }),
        2 => TODO.prop_map(Step::Accept),
        3 => GATE.prop_map(Step::Approve),
        1 => GATE.prop_map(Step::Reject),
    ]
}

/// Whether the step avoids what the harness lacks. With no clock, it runs a todo that is still
/// waiting, and cannot tell whether a new wait cuts an older one short. With no leases, it lets a
/// command move a todo that the agent of an earlier turn still holds.
fn is_comparable(step: &Step, earlier: &[Step], both: &mut Both) -> bool {
    let had_turn = |todo_id: &String| {
        earlier
            .iter()
            .any(|step| matches!(step, Step::Turn(id, _) | Step::Submit(id, ..) if id == todo_id))
    };
    match step {
        Step::Turn(id, _) | Step::Submit(id, ..) => !both.is_waiting(id),
        Step::Command(script) => script.effects.iter().all(|effect| match effect {
            Effect::Defer(id, _) | Effect::Monitor(id, _) => !had_turn(id) && !both.is_waiting(id),
            Effect::Complete(id) | Effect::Supersede(id) => !had_turn(id),
            _ => true,
        }),
        _ => true,
    }
}

proptest! {
    // Each step runs the binary three times.
    #![proptest_config(ProptestConfig {
        cases: 8,
        max_shrink_iters: 64,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_harness_and_the_host_agree(steps in vec(step(), 1..30)) {
        let mut both = Both::new();
        for (index, step) in steps.iter().enumerate() {
            if is_comparable(step, &steps[..index], &mut both) {
                both.take(step);
            }
        }
    }
}
