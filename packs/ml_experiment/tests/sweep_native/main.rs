//! Sweeps through the SDK's native harness, against a cluster in memory.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod faults;
mod flow;
mod observe;
mod setup;
mod upkeep;

use std::cell::RefCell;
use std::rc::Rc;

use loopx_pack_ml_experiment::MlExperiment;
use loopx_sdk::provider::{JobState, Operation, ProviderCall};
use loopx_sdk::records::{Gate, GateStatus};
use loopx_sdk::testing::{Answer, Harness};
use loopx_sdk::turn::{Candidate, ResultKind};
use loopx_sdk::{Value, json};

/// The same for every key in every run of the tests, and between -0.005 and 0.005.
fn noise(key: &str) -> f64 {
    let digest = loopx_sdk::testing::digest(key.as_bytes());
    f64::from(u16::from_str_radix(&digest[..4], 16).unwrap()) / 6_553_500.0 - 0.005
}

/// Keys read `exp/ARM/SPLIT/seedN/attemptN`, and an arm's name sets its score.
fn cluster(call: &ProviderCall) -> Answer {
    let parts: Vec<&str> = call.key.split('/').collect();
    match call.operation {
        Operation::Poll => Answer::Job(JobState::Succeeded, vec!["metrics".into(), "done".into()]),
        Operation::Fetch => {
            let seed: i32 = parts[3].trim_start_matches("seed").parse().unwrap();
            let gain = match (parts[1], parts[2]) {
                ("good", _) | ("lucky", "eval") => 0.05,
                ("bad", _) => -0.05,
                ("noisy", _) => 0.06 + if seed == 1 { -0.13 } else { 0.02 },
                ("erratic", _) => 0.01 + 0.1 * f64::from(seed % 2 * 2 - 1),
                _ => 0.0,
            };
            let auc = 0.7 + gain + noise(&parts[..4].join("/"));
            Answer::File(json!({"seed": seed, "auc": auc}).to_string().into())
        }
        _ => Answer::Done,
    }
}

fn merged(mut base: Value, changes: Value) -> Value {
    base.as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    base
}

fn trainer() -> Value {
    let token = json!({"type": "token"});
    let launch =
        json!({"model": token, "data": token, "seed": {"type": "integer", "min": 0, "max": 99}});
    let operations = json!({"launch": launch, "sync": {"model": token, "job_id": token},
        "poll": {}, "fetch": {}, "stop": {}, "restart": {}});
    json!({"name": "trainer", "artifacts": ["metrics", "done"], "operations": operations})
}

/// How a turn ended, which a test need not look at.
struct Turn(Candidate);

struct Lab {
    host: Harness<MlExperiment>,
    settings: Value,
    todo: String,
    /// The operation and key of each write that reached the cluster.
    writes: Rc<RefCell<Vec<(Operation, String)>>>,
}

impl Lab {
    fn new(candidates: &[&str]) -> Self {
        let mut host = Harness::new();
        host.provider(trainer()).unwrap();
        let todo = host.add_todo("Run the sweep", json!({}));
        let arms = ["baseline"]
            .iter()
            .chain(candidates)
            .map(|arm| (arm.to_string(), json!({"model": arm})));
        let sweep = json!({"experiment_id": "exp", "arms": arms.collect::<Value>(),
            "terminal_marker": "done", "eval": {"data": "validation"}, "holdout": {"data": "test"}});
        let board =
            json!({"primary_metric": "auc", "direction": "higher_is_better", "min_effect": 0.015});
        let mut lab = Self {
            host,
            settings: json!({"board": board, "sweep": sweep}),
            todo,
            writes: Rc::default(),
        };
        lab.host.settings(lab.settings.clone());
        lab.misbehave(|_| None);
        lab
    }

    /// Has the launch approved.
    fn approved(candidates: &[&str]) -> Self {
        let mut lab = Self::new(candidates);
        lab.run();
        lab.approve();
        lab
    }

    /// Like the host, this voids every grant.
    fn edit(&mut self, section: &str, changes: Value) -> &mut Self {
        self.settings[section] = if changes.is_null() {
            changes
        } else {
            merged(self.settings[section].take(), changes)
        };
        self.host.settings(self.settings.clone());
        self.void_grants("the pack's registry entry changed");
        self
    }

    fn void_grants(&mut self, why: &str) {
        self.host
            .state
            .gates
            .iter_mut()
            .filter(|gate| gate.grant.is_some())
            .for_each(|gate| gate.void = Some(why.into()));
    }

    fn misbehave(
        &mut self,
        mut answer: impl FnMut(&ProviderCall) -> Option<Answer> + 'static,
    ) -> &mut Self {
        let writes = self.writes.clone();
        self.host.on_call(move |call| {
            writes.borrow_mut().extend(
                call.operation
                    .is_write()
                    .then(|| (call.operation, call.key.clone())),
            );
            answer(call).unwrap_or_else(|| cluster(call))
        });
        self
    }

    fn step(&mut self) -> Turn {
        Turn(self.host.step(&self.todo).unwrap().candidate.unwrap())
    }

    /// Steps until the todo waits for something other than time or its jobs.
    fn run(&mut self) -> Turn {
        for _ in 0..40 {
            let turn = self.step();
            if turn.0.result_kind != ResultKind::Wait
                || self.open_gate().is_some()
                || self.syncing()
            {
                return turn;
            }
        }
        panic!("the sweep does not end");
    }

    fn syncing(&self) -> bool {
        let last = self.host.state.receipts.last();
        last.is_some_and(|it| {
            it.operation == Operation::Sync && it.job_state.is_some_and(JobState::is_active)
        })
    }

    fn open_gate(&self) -> Option<Gate> {
        self.host
            .state
            .gates
            .iter()
            .find(|gate| gate.status == GateStatus::Open)
            .cloned()
    }

    fn question(&self) -> String {
        self.open_gate().expect("a gate should be open").question
    }

    fn approve(&mut self) -> &mut Self {
        self.host
            .approve(&self.open_gate().unwrap().gate_id)
            .unwrap();
        self
    }

    fn accept(&mut self) -> &mut Self {
        self.host.accept(&self.todo).unwrap();
        self
    }

    /// The keys of one operation's writes that contain `part`.
    fn sent(&self, operation: Operation, part: &str) -> Vec<String> {
        let writes = self.writes.borrow();
        writes
            .iter()
            .filter(|(it, key)| *it == operation && key.contains(part))
            .map(|(_, key)| key.clone())
            .collect()
    }

    fn launches(&self, part: &str) -> usize {
        self.sent(Operation::Launch, part).len()
    }
}

#[track_caller]
fn says(text: impl AsRef<str>, words: &str) {
    assert!(
        text.as_ref().contains(words),
        "{:?} should say {words:?}",
        text.as_ref()
    );
}

#[track_caller]
fn ends(Turn(candidate): Turn, kind: ResultKind, words: &str) {
    assert_eq!(candidate.result_kind, kind, "{}", candidate.summary);
    says(candidate.summary, words);
}

/// Whether `call` is this operation, on a run whose key contains `part`.
fn is(call: &ProviderCall, operation: Operation, part: &str) -> bool {
    call.operation == operation && call.key.contains(part)
}

fn job(state: JobState) -> Answer {
    Answer::Job(state, Vec::new())
}
