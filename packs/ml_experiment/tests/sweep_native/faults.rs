//! Jobs, providers and grants that go wrong.

use loopx_sdk::provider::Operation::{Fetch, Launch, Poll, Restart, Stop, Sync};
use loopx_sdk::provider::ReceiptState;
use loopx_sdk::turn::ResultKind::{
    HostFailure, RepairRequired, UserActionRequired, ValidatedCompletion, Wait,
};

use super::*;

const WON: &str = "good passed its holdout";

#[test]
fn a_failed_job_is_restarted() {
    let mut lab = Lab::approved(&["good"]);
    lab.misbehave(|call| is(call, Poll, "good/eval/seed2/attempt1").then(|| job(JobState::Failed)));
    ends(lab.run(), Wait, WON);
    assert_eq!(
        (lab.launches(""), lab.sent(Restart, "")),
        (20, vec!["exp/good/eval/seed2/attempt2".into()])
    );
}

#[test]
fn an_arm_that_keeps_failing_is_given_up_and_named() {
    let mut lab = Lab::approved(&["good", "broken"]);
    lab.misbehave(|call| is(call, Poll, "broken").then(|| job(JobState::Failed)));
    ends(lab.run(), Wait, WON);
    says(lab.question(), "Not judged: broken seed 1 (its job failed");
    assert_eq!(
        [
            lab.sent(Restart, "seed1/").len(),
            lab.launches("broken/eval/seed5")
        ],
        [2, 0]
    );
}

#[test]
fn a_failing_baseline_stops_the_sweep_until_restarts_is_raised() {
    let mut lab = Lab::approved(&["good"]);
    lab.misbehave(|call| {
        is(call, Launch, "baseline/eval/seed1").then(|| Answer::Failed("queue_full".into()))
    });
    ends(lab.run(), RepairRequired, "baseline seed 1 (queue_full");
    assert_eq!(lab.launches("baseline/eval/seed1"), 3);
    lab.misbehave(|_| None)
        .edit("sweep", json!({"restarts": 3}))
        .accept()
        .run();
    ends(lab.approve().run(), Wait, WON);
    assert_eq!(lab.launches(""), 23);
}

#[test]
fn a_job_without_its_files_or_with_anothers_gives_no_result() {
    let marked = |names: &[&str]| {
        Answer::Job(
            JobState::Succeeded,
            names.iter().map(|it| it.to_string()).collect(),
        )
    };
    for (operation, answer, reason) in [
        (Poll, marked(&["metrics"]), "no_terminal_marker"),
        (Poll, marked(&["done"]), "no_metrics_file"),
        (
            Fetch,
            Answer::File(br#"{"seed": 77, "auc": 0.99}"#.into()),
            "wrong_seed",
        ),
        (
            Fetch,
            Answer::File(br#"{"status": "running", "auc": 0.99}"#.into()),
            "metrics_unfinished",
        ),
        (
            Fetch,
            Answer::File(br#"{"loss": 0.1}"#.into()),
            "unknown_metric",
        ),
    ] {
        let mut lab = Lab::approved(&["good"]);
        lab.misbehave(move |call| is(call, operation, "good/eval/seed1").then(|| answer.clone()));
        ends(lab.run(), RepairRequired, &format!("good seed 1 ({reason}"));
        assert_eq!(
            (lab.sent(Restart, "").len(), lab.launches("holdout")),
            (2, 0)
        );
    }
}

#[test]
fn a_corrected_board_reads_the_files_again_and_trains_nothing_again() {
    let mut lab = Lab::new(&["good"]);
    lab.edit("board", json!({"primary_metric": "acu"})).run();
    ends(lab.approve().run(), RepairRequired, "no job has given acu");
    assert_eq!(lab.writes.borrow().len(), 4);
    lab.edit("board", json!({"primary_metric": "auc"}))
        .accept()
        .run();
    ends(lab.approve().run(), Wait, WON);
    assert_eq!(lab.writes.borrow().len(), 20);
}

#[test]
fn one_job_without_the_metric_is_restarted_and_two_are_a_misfit() {
    for (part, kind, words, restarts) in [
        ("baseline/eval/seed1/attempt1", Wait, WON, 1),
        ("", RepairRequired, "no job has given auc", 1),
    ] {
        let mut lab = Lab::new(&["good"]);
        lab.edit("sweep", json!({"max_parallel": 1})).run();
        lab.misbehave(move |call| {
            is(call, Fetch, part).then(|| Answer::File(br#"{"loss": 0.1}"#.into()))
        });
        ends(lab.approve().run(), kind, words);
        assert_eq!(lab.sent(Restart, "").len(), restarts);
    }
}

#[test]
fn two_todos_keep_their_own_approvals_and_sync_once() {
    for outcome in [JobState::Succeeded, JobState::Failed] {
        let mut lab = Lab::approved(&["good"]);
        lab.run();
        let first = lab.todo.clone();
        let second = lab.host.add_todo("Run it again", json!({}));
        lab.todo = second.clone();
        lab.step();
        lab.approve().approve().todo = first.clone();
        ends(lab.step(), Wait, "being synced");
        lab.todo = second;
        ends(lab.step(), Wait, "being synced");
        lab.host.state.receipts.last_mut().unwrap().job_state = Some(outcome);
        if outcome == JobState::Failed {
            lab.step();
            says(lab.question(), "did not succeed");
        } else {
            ends(lab.step(), ValidatedCompletion, "promoted good");
            lab.todo = first;
            ends(lab.step(), ValidatedCompletion, "promoted good");
        }
        assert_eq!(lab.sent(Sync, "").len(), 1);
    }
}

fn guardrail(metric: &str) -> Value {
    json!({"guardrails": [{"metric": metric, "direction": "lower_is_better", "tolerance": 99}]})
}

#[test]
fn a_misspelt_or_added_guardrail_is_named_and_read_from_the_same_files() {
    let mut lab = Lab::new(&["good"]);
    lab.edit("board", guardrail("sede")).run();
    ends(
        lab.approve().run(),
        RepairRequired,
        "lacks the guardrail sede",
    );
    assert_eq!(lab.writes.borrow().len(), 4);
    lab.edit("board", json!({"guardrails": []})).accept().run();
    ends(lab.approve().run(), Wait, WON);
    ends(
        lab.approve().edit("board", guardrail("seed")).run(),
        Wait,
        WON,
    );
    assert_eq!(lab.writes.borrow().len(), 20);
}

#[test]
fn a_candidate_without_its_guardrail_is_neither_retired_nor_passed_over() {
    let mut lab = Lab::new(&["good"]);
    lab.edit("board", guardrail("seed"))
        .edit("sweep", json!({"max_seeds": 5}))
        .run();
    lab.misbehave(|call| {
        is(call, Fetch, "good/eval/seed1").then(|| Answer::File(br#"{"auc": 0.75}"#.into()))
    });
    ends(
        lab.approve().run(),
        RepairRequired,
        "Not judged: good (guardrail seed",
    );
}

#[test]
fn a_sweeps_run_cannot_be_withdrawn() {
    let mut lab = Lab::approved(&["good"]);
    lab.run();
    let flags = json!({"experiment_id": "exp", "withdraw": true, "arm": "good", "seed": 1});
    assert_eq!(
        lab.host.command("ingest", flags).unwrap_err().code,
        "run_conflict"
    );
}

#[test]
fn the_jobs_of_a_retired_or_diverged_arm_are_stopped() {
    for diverges in [false, true] {
        let mut lab = Lab::approved(&["good"]);
        lab.step();
        if !diverges {
            lab.host
                .command(
                    "hypothesis",
                    json!({"hypothesis_id": "exp:good", "status": "retired"}),
                )
                .unwrap();
        }
        let mut stopped = false;
        lab.misbehave(move |call| {
            stopped |= call.operation == Stop;
            let diverged = (diverges && is(call, Fetch, "good"))
                .then(|| Answer::File(br#"{"auc": NaN}"#.into()));
            let state = if stopped {
                JobState::Stopped
            } else {
                JobState::Running
            };
            diverged.or(is(call, Poll, "good/eval/seed2").then(|| job(state)))
        });
        let end = lab.run();
        assert_eq!(lab.sent(Stop, ""), ["exp/good/eval/seed2/attempt1/stop"]);
        assert_eq!(lab.launches("good"), 2);
        if diverges {
            ends(end, RepairRequired, "it diverged")
        } else {
            ends(end, ValidatedCompletion, "no winner")
        }
    }
}

#[test]
fn a_lost_or_stopped_job_is_launched_again_only_on_the_owners_word() {
    for state in [JobState::Unknown, JobState::Stopped] {
        let mut lab = Lab::approved(&["good"]);
        lab.misbehave(move |call| is(call, Poll, "good/eval/seed1").then(|| job(state)));
        for attempts in 1..=2 {
            lab.run();
            says(
                lab.question(),
                "Launch 1 run again? No result came of good seed 1",
            );
            lab.host.reject(&lab.open_gate().unwrap().gate_id).unwrap();
            lab.accept().run();
            assert_eq!(lab.launches("good/eval/seed1"), attempts);
            lab.approve();
        }
        lab.misbehave(move |call| is(call, Poll, "good/eval/seed1/attempt2").then(|| job(state)));
        ends(lab.run(), Wait, WON);
        assert_eq!(lab.launches(""), 22);
    }
}

#[test]
fn a_forgotten_job_counts_if_it_left_its_terminal_marker() {
    let mut lab = Lab::approved(&["good"]);
    lab.misbehave(|call| {
        is(call, Poll, "")
            .then(|| Answer::Job(JobState::Unknown, vec!["metrics".into(), "done".into()]))
    });
    ends(lab.run(), Wait, WON);
    assert_eq!(lab.writes.borrow().len(), 20);
}

#[test]
fn a_launch_in_doubt_is_not_repeated_until_it_is_resolved() {
    let mut lab = Lab::approved(&["good"]);
    lab.misbehave(|call| is(call, Launch, "baseline/eval/seed1").then_some(Answer::Unknown));
    ends(lab.run(), UserActionRequired, "whether it started fx-1");
    ends(lab.approve().run(), UserActionRequired, "job resolve");
    assert_eq!(lab.launches(""), 4);
    lab.host.state.receipts[0].state = ReceiptState::Cancelled;
    ends(lab.misbehave(|_| None).approve().run(), Wait, WON);
    assert_eq!(
        lab.sent(Launch, "baseline/eval/seed1/"),
        ["exp/baseline/eval/seed1/attempt1"; 2]
    );
}

#[test]
fn cancelled_launches_are_not_retried_in_the_same_turn() {
    let mut lab = Lab::approved(&["good"]);
    lab.misbehave(|call| is(call, Launch, "").then_some(Answer::Cancelled));
    ends(lab.step(), Wait, "its grant lapsed");
    assert_eq!(lab.launches(""), 4);
    ends(lab.misbehave(|_| None).run(), Wait, WON);
    assert_eq!(lab.launches("attempt2"), 0);
}

#[test]
fn a_fetch_that_fails_costs_no_job() {
    let mut lab = Lab::approved(&["good"]);
    lab.misbehave(|call| is(call, Fetch, "good").then(|| Answer::Failed("it timed out".into())));
    ends(lab.run(), HostFailure, "it timed out");
    ends(lab.misbehave(|_| None).run(), Wait, WON);
    assert_eq!(lab.writes.borrow().len(), 20);
}

#[test]
fn a_grant_that_expires_or_runs_out_is_asked_for_again() {
    let mut lab = Lab::approved(&["good"]);
    lab.host.state.gates[0].grant.as_mut().unwrap().uses = 6;
    lab.run();
    says(lab.question(), "used up");
    assert_eq!(lab.launches(""), 6);
    lab.approve().step();
    lab.void_grants("it expired");
    lab.run();
    says(lab.question(), "it expired");
    ends(lab.approve().run(), Wait, WON);
    assert_eq!(lab.launches(""), 20);
}

#[test]
fn a_rejection_starts_nothing() {
    let mut lab = Lab::new(&["good"]);
    lab.run();
    lab.host.reject("gate-1").unwrap();
    ends(lab.accept().run(), Wait, "approval");
    assert_eq!(lab.launches(""), 0);
    lab.approve().run();
    lab.host.reject("gate-3").unwrap();
    ends(lab.accept().run(), Wait, WON);
    assert_eq!(lab.sent(Sync, "").len(), 0);
}

#[test]
fn a_failed_sync_needs_a_new_approval() {
    let mut lab = Lab::approved(&["good"]);
    lab.run();
    lab.approve().run();
    lab.host.state.receipts.last_mut().unwrap().job_state = Some(JobState::Failed);
    lab.run();
    says(lab.question(), "did not succeed");
    assert_eq!(lab.sent(Sync, "").len(), 1);
    lab.approve().run();
    assert_eq!(lab.sent(Sync, "")[1], "exp/good/sync/attempt2");
}

#[test]
fn a_mended_artifact_path_is_read_without_training_again() {
    let mut lab = Lab::new(&["good"]);
    lab.edit("sweep", json!({"restarts": 0})).run();
    let unnamed = Answer::Job(JobState::Succeeded, vec!["done".into()]);
    lab.misbehave(move |call| (call.operation == Poll).then(|| unnamed.clone()));
    ends(lab.approve().run(), RepairRequired, "no_metrics_file");
    ends(lab.misbehave(|_| None).accept().run(), Wait, WON);
    assert_eq!(lab.launches("attempt2"), 0);
}

#[test]
fn a_failed_job_is_named_with_its_cause() {
    let mut lab = Lab::new(&["good"]);
    lab.edit("sweep", json!({"restarts": 0})).run();
    lab.misbehave(|call| is(call, Poll, "baseline/eval/seed2").then(|| job(JobState::Failed)));
    lab.approve().run();
    for receipt in &mut lab.host.state.receipts {
        receipt.job_cause = Some("out_of_memory".into());
    }
    let words = "baseline seed 2 (its job failed: out_of_memory";
    let observed = lab.host.command("observe", json!({})).unwrap().output;
    says(json!(observed).to_string(), words);
}
