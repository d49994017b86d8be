//! Random histories of a registry, against a model of what the owner has accepted.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use crate::common::PASSES;
use crate::support::Project;
use crate::yard::{YARD, declared};

type Actions = BTreeSet<&'static str>;
const ACTIONS: [&str; 3] = ["ask", "operate", "write_note"];

#[derive(Clone, Debug)]
enum Step {
    Allow(&'static str),
    Deny(&'static str),
    Accept,
    Grant,
    Revoke,
    ByHand(Actions),
    ByExecutor(Actions),
    Pull(Actions),
    /// Git brings back the file from before its last change.
    Revert,
}

fn step() -> impl Strategy<Value = Step> {
    let actions = || subsequence(ACTIONS.to_vec(), 1..=3).prop_map(Actions::from_iter);
    prop_oneof![
        select(&ACTIONS).prop_map(Step::Allow),
        select(&ACTIONS).prop_map(Step::Deny),
        Just(Step::Accept),
        Just(Step::Grant),
        Just(Step::Grant),
        Just(Step::Revoke),
        actions().prop_map(Step::ByHand),
        actions().prop_map(Step::ByExecutor),
        actions().prop_map(Step::Pull),
        Just(Step::Revert),
    ]
}

/// A project, and what the model expects of it.
struct World {
    project: Project,
    written: Actions,
    earlier: Actions,
    in_force: Actions,
    /// The gate whose grant works.
    grant: Option<String>,
    serial: usize,
}

impl World {
    fn new() -> Self {
        let project = declared(YARD);
        project.turn_isolation_off();
        let all = Actions::from(ACTIONS);
        let world = Self {
            project,
            written: all.clone(),
            earlier: all.clone(),
            in_force: all,
            grant: None,
            serial: 0,
        };
        world.project.set_registry(&world.text(&world.written));
        world.project.git("init -b main");
        world.commit();
        world.project.install("yard");
        world
    }

    /// The registry with these actions. Those that it has already keep their order.
    fn text(&self, actions: &Actions) -> String {
        let registry = self.project.registry();
        let (head, rest) = registry.split_once("allowed_actions: [").unwrap();
        let (old, tail) = rest.split_once(']').unwrap();
        let old: Vec<&str> = old
            .split(',')
            .map(str::trim)
            .filter(|it| actions.contains(it))
            .collect();
        let new = actions.iter().copied().filter(|it| !old.contains(it));
        let list: Vec<&str> = old.iter().copied().chain(new).collect();
        format!("{head}allowed_actions: [{}]{tail}", list.join(", "))
    }

    fn commit(&self) {
        self.project.git("add -f .loopx/registry.yaml");
        self.project.git("commit --allow-empty -m Change");
    }

    /// The file now has `actions`. What was added counts only if the owner added it.
    fn edited(&mut self, actions: Actions, by_owner: bool) {
        let mut in_force = &self.in_force & &actions;
        in_force.extend(actions.difference(&self.written).filter(|_| by_owner));
        self.earlier = std::mem::replace(&mut self.written, actions);
        self.put_in_force(in_force);
    }

    fn put_in_force(&mut self, actions: Actions) {
        if std::mem::replace(&mut self.in_force, actions) != self.in_force {
            self.grant = None;
        }
    }

    fn pull(&mut self, actions: Actions) {
        self.commit();
        self.project.git("switch -C theirs");
        self.project.set_registry(&self.text(&actions));
        self.commit();
        self.project.git("switch main");
        self.project.git("pull . theirs");
        self.edited(actions, false);
    }

    fn propose(&mut self, action: &str, kind: &str, mut effect: Value) -> Value {
        self.serial += 1;
        effect["key"] = format!("k{}", self.serial).into();
        self.project.call(
            &self
                .project
                .proposing(json!([{"action": action, kind: effect}])),
        )
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Allow(action) => {
                self.project.ok(&format!(
                    "pack enable misbehaving --allow {action} --as-owner"
                ));
                self.edited(&self.written | &Actions::from([action]), true);
            }
            Step::Deny(action) => {
                self.project.ok(&format!(
                    "pack enable misbehaving --deny {action} --as-owner"
                ));
                self.edited(&self.written - &Actions::from([action]), true);
            }
            Step::Accept => {
                self.project.ok("registry accept --as-owner");
                self.put_in_force(self.written.clone());
            }
            Step::Grant if self.grant.is_none() => {
                let grant = json!({"provider": "yard", "operations": ["launch"], "target": "t", "uses": 99, "valid_seconds": 9_999});
                let asked = self.propose(
                    "ask",
                    "open_gate",
                    json!({"question": "Go?", "grant": grant}),
                );
                self.check("ask", &asked, true);
                if asked["ok"] == true {
                    self.grant = Some(self.project.open_gate());
                    self.project.approve();
                }
            }
            Step::Grant => {}
            Step::Revoke => {
                if let Some(gate) = self.grant.take() {
                    self.project
                        .ok(&format!("gate revoke --gate-id {gate} --as-owner"));
                }
            }
            Step::ByHand(actions) => {
                self.project.set_registry(&self.text(&actions));
                self.edited(actions, true);
            }
            Step::ByExecutor(actions) => {
                self.project.write("../next.yaml", self.text(&actions));
                let todo = self.project.add_todo(PASSES);
                self.project.call(&format!(
                    "turn run --todo-id {todo} -- cp ../next.yaml .loopx/registry.yaml"
                ));
                self.edited(actions, false);
            }
            Step::Pull(actions) => self.pull(actions),
            Step::Revert => self.pull(self.earlier.clone()),
        }
    }

    #[track_caller]
    fn check(&self, action: &str, reply: &Value, has_grant: bool) {
        let expected = match (
            self.in_force.contains(action),
            self.written.contains(action),
        ) {
            (true, _) if has_grant => Value::Null,
            (true, _) => "owner_gate_required".into(),
            (false, true) => "authority_pending".into(),
            (false, false) => "action_not_allowed".into(),
        };
        assert_eq!(reply["error_code"], expected, "{action}: {reply}");
    }

    fn call_the_pack(&mut self) {
        let put = self.project.call("misbehaving put --goal-id g --key a");
        self.check("write_note", &put, true);
        let call = json!({"provider": "yard", "operation": "launch", "target": "t"});
        let launch = self.propose("operate", "call_provider", call);
        self.check("operate", &launch, self.grant.is_some());
    }
}

fn play(steps: impl IntoIterator<Item = Step>) {
    let mut world = World::new();
    for step in [Step::Grant].into_iter().chain(steps) {
        world.take(step);
        world.call_the_pack();
    }
}

#[test]
#[ignore = "needs git"]
fn a_merged_branch_that_undoes_the_owners_narrowing_is_held() {
    play([Step::ByHand(["ask"].into()), Step::Revert]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, max_shrink_iters: 30, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    #[ignore = "needs git"]
    fn nothing_is_admitted_beyond_what_the_owner_accepted_and_no_ended_grant_works_again(
        steps in prop::collection::vec(step(), 16),
    ) {
        play(steps);
    }
}
