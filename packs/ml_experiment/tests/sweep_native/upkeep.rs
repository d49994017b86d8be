//! Grids, reruns and edits of the training code.

use loopx_sdk::provider::Operation::{Launch, Poll, Restart};
use loopx_sdk::turn::ResultKind::{RepairRequired, Wait};

use super::*;

const WON: &str = "good passed its holdout";

#[test]
fn arms_inherit_from_the_baseline_and_a_grid_makes_more() {
    let mut lab = Lab::new(&[]);
    let mut provider = trainer();
    provider["operations"]["launch"]["lr"] = json!({"type": "number"});
    lab.host.context.providers.clear();
    lab.host.provider(provider).unwrap();
    let arms = json!({"baseline": {"model": "a", "lr": 0.1}, "slow": {"lr": 0.001}});
    let grid = json!({"model": ["a", "b"], "lr": [0.1, 0.01]});
    lab.edit(
        "sweep",
        json!({"arms": arms, "grid": grid, "max_parallel": 5}),
    )
    .run();
    lab.approve().step();
    let launched: Vec<String> = (lab.host.state.receipts.iter())
        .map(|it| format!("{} {} {}", it.key, it.params["model"], it.params["lr"]))
        .map(|line| line.replace("/eval/seed1/attempt1", "").replace('"', ""))
        .collect();
    let expected = [
        "exp/baseline a 0.1",
        "exp/slow a 0.001",
        "exp/lr-0.1_model-b b 0.1",
        "exp/lr-0.01_model-a a 0.01",
        "exp/lr-0.01_model-b b 0.01",
    ];
    assert_eq!(launched, expected);
}

#[test]
fn accepting_the_todo_runs_the_failed_seed_again_under_the_same_grant() {
    for restarts in [0, 1] {
        let mut lab = Lab::new(&["good"]);
        lab.edit("sweep", json!({"restarts": restarts})).run();
        lab.misbehave(|call| is(call, Poll, "baseline/eval/seed2").then(|| job(JobState::Failed)));
        let Turn(end) = lab.approve().run();
        assert_eq!(end.result_kind, RepairRequired);
        for words in [
            "baseline seed 2 (its job failed",
            "log: .loopx/local/",
            "todo accept",
        ] {
            says(&end.summary, words);
        }
        let failed = |lab: &mut Lab| lab.host.command("observe", json!({})).unwrap().output;
        assert_eq!(failed(&mut lab)["states"]["failed"], 1);
        ends(lab.misbehave(|_| None).accept().run(), Wait, WON);
        assert_eq!(
            (lab.launches("") + lab.sent(Restart, "").len()),
            21 + restarts
        );
        assert_eq!(lab.host.state.gates.len(), 2);
    }
}

#[test]
fn rerun_brings_back_an_arm_that_was_given_up() {
    let mut lab = Lab::new(&["good", "bad"]);
    lab.edit("sweep", json!({"restarts": 0})).run();
    lab.misbehave(|call| is(call, Poll, "good/eval/seed1/attempt1").then(|| job(JobState::Failed)));
    lab.approve().step();
    says(lab.step().0.summary, "Failed: good seed 1 (its job failed");
    let mut rerun = |seed: u32| {
        lab.host
            .command("rerun", json!({"arm": "good", "seed": seed}))
    };
    says(rerun(2).unwrap_err().hint, "good seed 1");
    rerun(1).unwrap();
    ends(lab.run(), Wait, WON);
    assert_eq!(
        (
            lab.sent(Launch, "attempt2").len(),
            lab.host.state.gates.len()
        ),
        (1, 2)
    );
}

#[test]
fn an_edit_of_the_training_code_stops_the_sweep_until_it_is_approved_or_undone() {
    for is_approved in [true, false] {
        let mut lab = Lab::approved(&["good"]);
        lab.host.file("train.py", "epochs = 3");
        lab.step();
        lab.host.file("train.py", "epochs = 8");
        ends(lab.run(), Wait, "training code changed");
        assert_eq!(lab.launches(""), 4);
        if is_approved {
            lab.approve();
        } else {
            for contents in ["epochs = 8", "epochs = 3"] {
                lab.host.reject(&lab.open_gate().unwrap().gate_id).unwrap();
                lab.host.file("train.py", contents);
                lab.accept().step();
            }
        }
        ends(lab.run(), Wait, WON);
        lab.host.file("train.py", "epochs = 9");
        ends(lab.approve().run(), Wait, "being synced");
    }
}

#[test]
fn the_promotion_gate_closes_the_experiment_and_opens_with_what_was_not_judged() {
    let mut lab = Lab::approved(&["good", "broken"]);
    lab.misbehave(|call| is(call, Poll, "broken").then(|| job(JobState::Failed)));
    lab.run();
    assert!(
        lab.question()
            .starts_with("Not judged: broken. Promote good")
    );
    let listed = lab
        .approve()
        .host
        .command("experiments", json!({}))
        .unwrap()
        .output;
    assert_eq!(listed["experiments"][0]["decision"]["arm"], "good");
}
