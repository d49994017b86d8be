//! Sweeps on a cluster that works.

use loopx_sdk::provider::Operation::{Launch, Restart, Stop, Sync};
use loopx_sdk::turn::ResultKind::{ValidatedCompletion, ValidationFailed, Wait};

use super::*;

#[test]
fn one_approval_runs_to_the_promotion_gate_and_sync_needs_another() {
    let mut lab = Lab::new(&["good", "bad"]);
    ends(lab.run(), Wait, "approval");
    assert!(lab.writes.borrow().is_empty() && lab.host.collection("runs").is_empty());
    let grant = lab.open_gate().unwrap().grant.unwrap();
    assert_eq!(
        (grant.operations, grant.uses),
        (vec![Launch, Restart, Stop], 60)
    );
    assert_eq!(grant.params["model"].values, ["baseline", "good", "bad"]);
    assert_eq!(grant.params["data"].values, ["validation", "test"]);
    assert_eq!(
        (grant.params["seed"].min, grant.params["seed"].max),
        (Some(1.0), Some(15.0))
    );

    ends(lab.approve().run(), Wait, "good passed its holdout");
    assert_eq!(
        [
            lab.launches("/eval/"),
            lab.launches("/holdout/"),
            lab.launches("bad/holdout")
        ],
        [15, 10, 0]
    );
    assert_eq!(
        lab.sent(Launch, "good/holdout")[0],
        "exp/good/holdout/seed11/attempt1"
    );
    assert_eq!(
        (lab.host.state.gates.len(), lab.sent(Sync, "").len()),
        (2, 0)
    );
    let ledger: Vec<&Value> = lab
        .host
        .collection("hypotheses")
        .into_iter()
        .map(|row| &row["status"])
        .collect();
    assert_eq!(ledger, ["supported", "retired"]);
    let grant = lab.open_gate().unwrap().grant.unwrap();
    assert_eq!(
        (grant.operations, grant.uses, &grant.params["model"].values),
        (vec![Sync], 1, &vec![json!("good")])
    );

    ends(lab.approve().run(), Wait, "being synced");
    lab.host.state.receipts.last_mut().unwrap().job_state = Some(JobState::Succeeded);
    ends(lab.run(), ValidatedCompletion, "promoted good");
    assert_eq!(lab.sent(Sync, ""), ["exp/good/sync/attempt1"]);
}

#[test]
fn a_wave_is_never_larger_than_max_parallel_and_waits_for_the_last() {
    let mut lab = Lab::approved(&["good"]);
    lab.misbehave(|call| {
        is(call, Operation::Poll, "good/eval/seed2").then(|| job(JobState::Running))
    });
    for _ in 0..3 {
        lab.step();
    }
    assert_eq!(
        (lab.launches(""), json!(lab.step().0)["resume"].clone()),
        (4, json!({"jobs": ["fx-4"]}))
    );
    lab.misbehave(|_| None).step();
    assert_eq!(lab.launches(""), 8);
}

#[test]
fn an_undecided_leader_gets_more_seeds_before_its_holdout() {
    let mut lab = Lab::approved(&["noisy", "bad"]);
    ends(lab.run(), Wait, "noisy passed its holdout");
    assert_eq!(
        [
            lab.launches("noisy/eval"),
            lab.launches("baseline/eval"),
            lab.launches("bad/")
        ],
        [10, 10, 5]
    );
    assert_eq!(lab.host.state.gates.len(), 2);
}

#[test]
fn an_undecided_arm_behind_a_winner_gets_none() {
    let mut lab = Lab::approved(&["good", "erratic"]);
    ends(lab.run(), Wait, "good passed its holdout");
    assert_eq!(lab.launches("erratic"), 5);
}

#[test]
fn a_sweep_without_a_winner_ends_at_its_seed_budget() {
    let mut lab = Lab::approved(&["erratic", "same"]);
    ends(lab.run(), ValidatedCompletion, "no winner");
    assert_eq!(
        [
            lab.launches("erratic"),
            lab.launches("same"),
            lab.launches("holdout")
        ],
        [10, 5, 0]
    );
}

#[test]
fn a_winner_that_fails_its_holdout_is_never_offered() {
    let mut lab = Lab::approved(&["lucky"]);
    ends(
        lab.run(),
        ValidatedCompletion,
        "no winner. lucky on holdout: flat",
    );
    assert_eq!(
        (lab.launches("lucky/holdout"), lab.host.state.gates.len()),
        (5, 1)
    );
}

#[test]
fn without_sync_the_promotion_gate_grants_nothing() {
    let mut lab = Lab::approved(&["good"]);
    lab.host
        .context
        .contract
        .allowed_actions
        .retain(|name| name != "sync_to_production");
    lab.run();
    assert_eq!(lab.open_gate().unwrap().grant, None);
    ends(
        lab.approve().run(),
        ValidatedCompletion,
        "promoted good. On the holdout: improved",
    );
    assert_eq!(lab.sent(Sync, "").len(), 0);
}

#[test]
fn an_approved_sync_is_not_sent_once_the_board_no_longer_passes_the_winner() {
    let mut lab = Lab::approved(&["good"]);
    lab.run();
    lab.approve().settings["board"]["min_effect"] = json!(0.2);
    lab.host.settings(lab.settings.clone());
    ends(lab.run(), ValidatedCompletion, "no winner");
    assert_eq!(lab.sent(Sync, "").len(), 0);
}

#[test]
fn a_second_todo_asks_for_its_own_grants_and_repeats_no_job() {
    let mut lab = Lab::approved(&["good"]);
    lab.step();
    lab.todo = lab.host.add_todo("Run it again", json!({}));
    ends(lab.run(), Wait, "approval");
    assert_eq!(lab.launches(""), 4);
    ends(lab.approve().run(), Wait, "passed its holdout");
    lab.approve().todo = lab.host.add_todo("And again", json!({}));
    ends(lab.run(), Wait, "passed its holdout");
    assert_eq!((lab.launches(""), lab.sent(Sync, "").len()), (20, 0));
}

#[test]
fn an_executor_can_complete_a_draft_and_no_sweep() {
    let mut lab = Lab::new(&["good"]);
    let claim = || Candidate::completion("Done").evidence("nothing.md");
    ends(
        Turn(
            lab.host
                .validate(&lab.todo, claim())
                .unwrap()
                .candidate
                .unwrap(),
        ),
        ValidationFailed,
        "loopx turn run",
    );
    let draft = lab.host.add_todo("Run more seeds", json!({}));
    lab.host.todo(&draft).unwrap().key = Some("confirm:exp:good:5".into());
    assert_eq!(
        lab.host.validate(&draft, claim()).unwrap(),
        Default::default()
    );
}

#[test]
fn drafts_and_goals_without_a_sweep_are_left_to_the_executor() {
    let mut lab = Lab::new(&["good"]);
    lab.host.todo(&lab.todo).unwrap().key = Some("confirm:exp:good:5".into());
    assert_eq!(lab.host.step(&lab.todo).unwrap(), Default::default());
    let mut lab = Lab::new(&["good"]);
    lab.edit("sweep", Value::Null);
    assert_eq!(lab.host.step(&lab.todo).unwrap(), Default::default());
}
