//! Random commands on a simulated clock, against a model that is small enough to believe.

use std::collections::BTreeSet;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use serde_json::json;

use crate::common::{PASSES, each, items, printing, script};
use crate::support::{PLAIN, Project};

const SLOTS: usize = 2;
const WINDOW: u64 = 120;
const TURN_LEASE: u64 = 60;

/// The error code that the model expects.
type Verdict = Result<(), &'static str>;

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Open,
    Deferred(u64),
    Review,
    Done,
}

#[derive(Clone, Copy, Default)]
struct Todo {
    state: State,
    /// The agent, and the minute at which its lease ends.
    claim: Option<(usize, u64)>,
    /// The number of its open gate.
    gate: Option<usize>,
}

#[derive(Default)]
struct Model {
    now: u64,
    todos: Vec<Todo>,
    gates: usize,
    paused: bool,
    spends: Vec<u64>,
    runs: usize,
}

fn unless(refused: bool, code: &'static str) -> Verdict {
    if refused { Err(code) } else { Ok(()) }
}

impl Model {
    fn pass(&mut self, minutes: u64) {
        self.now += minutes;
        self.spends.retain(|at| at + WINDOW > self.now);
        for todo in &mut self.todos {
            todo.claim.take_if(|(_, until)| *until <= self.now);
            if matches!(todo.state, State::Deferred(until) if until <= self.now) {
                todo.state = State::Open;
            }
        }
    }

    /// `wrong_state` is the code for a todo whose state does not allow the command.
    fn may(&self, index: usize, agent: usize, allowed: bool, wrong_state: &'static str) -> Verdict {
        let todo = self.todos[index];
        unless(
            self.paused || todo.state == State::Done,
            "illegal_transition",
        )?;
        unless(todo.gate.is_some(), "owner_gate_required")?;
        unless(!allowed, wrong_state)?;
        unless(
            todo.claim.is_some_and(|(holder, _)| holder != agent),
            "claim_held",
        )
    }

    fn may_run(&self, index: usize, agent: usize) -> Verdict {
        self.may(
            index,
            agent,
            self.todos[index].state == State::Open,
            "not_runnable",
        )?;
        unless(self.spends.len() >= SLOTS, "quota_exhausted")
    }

    fn shift(&mut self, index: usize, agent: usize, allowed: bool, to: Todo) -> Verdict {
        self.may(index, agent, allowed, "illegal_transition")
            .map(|()| self.todos[index] = to)
    }

    fn turn(&mut self, index: usize, agent: usize, kind: &str) -> Verdict {
        self.may_run(index, agent)?;
        self.runs += 1;
        let todo = &mut self.todos[index];
        let lease = Some((
            agent,
            todo.claim
                .map_or(0, |(_, until)| until)
                .max(self.now + TURN_LEASE),
        ));
        (todo.state, todo.claim) = match kind {
            "validated_completion" => (State::Done, None),
            "validated_progress" => (State::Open, lease),
            "replan_required" => (State::Review, None),
            _ => (State::Open, todo.claim.and(lease)),
        };
        self.spends
            .extend(kind.starts_with("validated").then_some(self.now));
        unless(kind == "host_failure", "turn_failed")
    }

    /// Takes one step, and gives the command line for it.
    fn step(
        &mut self,
        (choice, pick, agent, minutes): (usize, usize, usize, u64),
    ) -> (String, Verdict) {
        // Most commands go to the last few todos, as the early ones soon end.
        let index = self.todos.len().saturating_sub(1 + pick);
        let Some(&todo) = self.todos.get(index).filter(|_| choice > 1) else {
            self.todos.push(Todo::default());
            return (format!("todo add --text Work {PASSES}"), Ok(()));
        };
        let (open, fresh, later) = (
            todo.state == State::Open,
            Todo::default(),
            self.now + 3 * minutes,
        );
        let deferred = matches!(todo.state, State::Deferred(_));
        let id = format!("--todo-id todo-{}", index + 1);
        let on = format!("{id} --agent-id a{agent}");
        match (choice, todo.gate) {
            _ if self.paused && choice % 2 == 0 => {
                self.paused = false;
                ("goal resume --as-owner".into(), Ok(()))
            }
            (2, _) => {
                let was_paused = std::mem::replace(&mut self.paused, true);
                (
                    "goal pause --as-owner".into(),
                    unless(was_paused, "illegal_transition"),
                )
            }
            (3..=5, _) => (
                format!("todo claim {on} --lease {}m", 3 * minutes),
                self.shift(
                    index,
                    agent,
                    open,
                    Todo {
                        claim: Some((agent, later)),
                        ..fresh
                    },
                ),
            ),
            (6, _) => (
                format!("todo release {on}"),
                self.shift(index, agent, open, fresh),
            ),
            (7, _) => (
                format!("todo defer {on} --until {}m", 3 * minutes),
                self.shift(
                    index,
                    agent,
                    open || deferred,
                    Todo {
                        state: State::Deferred(later),
                        ..fresh
                    },
                ),
            ),
            (8, _) => (
                format!("todo complete {on}"),
                self.shift(
                    index,
                    agent,
                    open,
                    Todo {
                        state: State::Done,
                        ..fresh
                    },
                ),
            ),
            (9, _) => (
                format!("todo accept {id} --as-owner"),
                self.shift(index, agent, !open, fresh),
            ),
            (10..=11, None) => {
                let verdict = unless(todo.state == State::Done, "illegal_transition").map(|()| {
                    self.gates += 1;
                    self.todos[index].gate = Some(self.gates);
                });
                (format!("gate open {on} --question Why"), verdict)
            }
            (10, Some(gate)) => {
                self.todos[index] = Todo {
                    state: State::Review,
                    ..fresh
                };
                (
                    format!("gate reject --gate-id gate-{gate} --as-owner"),
                    Ok(()),
                )
            }
            (11..=13, Some(gate)) => {
                self.todos[index].gate = None;
                (
                    format!("gate approve --gate-id gate-{gate} --as-owner"),
                    Ok(()),
                )
            }
            (12, _) => (
                format!("turn run {on} {}", script("false")),
                self.turn(index, agent, "host_failure"),
            ),
            _ => {
                let kinds = [
                    "validated_progress",
                    "validated_completion",
                    "validated_progress",
                    "replan_required",
                ];
                let kind = kinds[choice % 4];
                (
                    format!("turn run {on} {}", printing(json!({"result_kind": kind}))),
                    self.turn(index, agent, kind),
                )
            }
        }
    }

    fn compare(&self, project: &Project, story: &str) {
        let listed = project.at(self.now, "todo list --ended 0")["todos"].take();
        let live = || self.todos.iter().filter(|todo| todo.state != State::Done);
        let state = |todo: &Todo| match todo.state {
            State::Deferred(_) => "deferred",
            State::Review => "review",
            _ => "open",
        };
        let holder = |todo: &Todo| {
            todo.claim
                .map_or(String::new(), |(agent, _)| format!("a{agent}"))
        };
        assert_eq!(
            each(&listed, "status"),
            live().map(state).collect::<Vec<_>>(),
            "{story}"
        );
        let claims = items(&listed)
            .iter()
            .map(|todo| todo["claim"].clone())
            .collect();
        assert_eq!(
            each(&claims, "agent_id"),
            live().map(holder).collect::<Vec<_>>(),
            "{story}"
        );
        let advice = project.at(self.now, "quota should-run --agent-id a0");
        assert_eq!(
            advice["should_run"],
            (0..self.todos.len()).any(|index| self.may_run(index, 0).is_ok()),
            "{story}"
        );
        assert_eq!(advice["quota"]["spent_slots"], self.spends.len(), "{story}");
        assert_eq!(project.runs(), self.runs, "{story}");
    }
}

#[test]
fn the_binary_does_what_the_model_does() {
    let steps = proptest::collection::vec((0..19usize, 0..3usize, 0..2usize, 1..12u64), 80);
    let (mut runner, mut seen) = (TestRunner::deterministic(), BTreeSet::new());
    for _ in 0..4 {
        let project = Project::with(
            &PLAIN.replace("20, window_hours: 24", &format!("{SLOTS}, window_hours: 2")),
        );
        let (mut model, mut story) = (Model::default(), String::new());
        for (count, step) in steps
            .new_tree(&mut runner)
            .unwrap()
            .current()
            .into_iter()
            .enumerate()
        {
            model.pass(step.3);
            let (line, verdict) = model.step(step);
            story += &format!("minute {}: {line}\n", model.now);
            let reply = project.at(model.now, &line);
            assert_eq!(
                reply["error_code"].as_str(),
                verdict.err(),
                "{story}{reply}"
            );
            seen.extend(verdict.err());
            if count % 8 == 7 {
                model.compare(&project, &story);
            }
        }
    }
    assert_eq!(
        seen.len(),
        6,
        "the steps must reach each refusal of the model, and reached {seen:?}"
    );
}
