//! The policy against an independent reading of the registry, on random registries and replies.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use super::*;
use crate::gate::{GateStatus, Grant};
use crate::provider::{Operation, ProviderState};
use crate::registry::Autonomy;
use crate::{Code, Time, digest};

const ACTIONS: [&str; 4] = ["note", "look", "operate", "plan"];

fn manifest() -> Manifest {
    let schemas =
        json!([{"id": "note_v0", "schema": {}, "key": [{"name": "id", "pointer": "/id"}]}]);
    let manifest = json!({
        "schema_version": "pack_manifest_v0", "name": "p", "version": "1",
        "collections": [
            {"name": "notes", "schemas": schemas}, {"name": "other", "schemas": schemas}
        ],
        "actions": [
            {"name": "note", "effects": ["put_row"], "collections": ["notes"]},
            {"name": "look", "effects": ["call_provider"], "operations": ["poll"]},
            {"name": "operate", "effects": ["call_provider", "open_gate"],
                "operations": ["launch"]},
            {"name": "plan", "effects": ["draft_todo", "record_result"]},
        ],
    });
    Manifest::parse("p", &manifest.to_string()).unwrap()
}

/// Each effect, with the one action that declares it and the autonomy that it needs.
fn effects() -> Vec<(Value, Option<&'static str>, Autonomy)> {
    let row = |collection| {
        json!({"put_row": {"collection": collection,
        "row": {"schema_version": "note_v0", "id": 1}}})
    };
    let call = |operation| {
        json!({"call_provider": {"provider": "jobs",
        "operation": operation, "key": "k", "target": "t"}})
    };
    let result = json!({"terminal_state": "done",
        "outcome_classification": "outcome_progress", "summary": "s"});
    vec![
        (json!({"suggest": "s"}), None, Autonomy::SuggestOnly),
        (row("notes"), Some("note"), Autonomy::Advisory),
        (row("other"), None, Autonomy::Advisory),
        (
            json!({"record_result": result}),
            Some("plan"),
            Autonomy::Advisory,
        ),
        (
            json!({"draft_todo": {"key": "k", "text": "t"}}),
            Some("plan"),
            Autonomy::Advisory,
        ),
        (
            json!({"open_gate": {"key": "k", "question": "q"}}),
            Some("operate"),
            Autonomy::Advisory,
        ),
        (call("poll"), Some("look"), Autonomy::Advisory),
        (call("launch"), Some("operate"), Autonomy::Delivery),
        (call("sync"), None, Autonomy::Delivery),
        (
            json!({"other": {"kind": "teleport"}}),
            None,
            Autonomy::Advisory,
        ),
    ]
}

#[derive(Clone, Debug)]
struct World {
    enabled: bool,
    autonomy: Autonomy,
    allowed: Vec<&'static str>,
    listed: bool,
    ready: bool,
    granted: bool,
    free_slot: bool,
}

/// An effect's position in `effects`, under an action's name.
type Proposed = (usize, &'static str);

impl World {
    fn open() -> Self {
        let allowed = ACTIONS.into();
        Self {
            enabled: true,
            autonomy: Autonomy::Delivery,
            allowed,
            listed: true,
            ready: true,
            granted: true,
            free_slot: true,
        }
    }

    fn narrowed_by(&self, other: &Self) -> Self {
        Self {
            enabled: self.enabled && other.enabled,
            autonomy: self.autonomy.min(other.autonomy),
            allowed: self
                .allowed
                .iter()
                .copied()
                .filter(|action| other.allowed.contains(action))
                .collect(),
            listed: self.listed && other.listed,
            free_slot: self.free_slot && other.free_slot,
            ..self.clone()
        }
    }

    fn allows(&self, (effect, action): Proposed) -> bool {
        let (body, declared_by, needs) = effects().swap_remove(effect);
        let reaches_provider = body.get("call_provider").is_none() || (self.listed && self.ready);
        let may_write = needs < Autonomy::Delivery || (self.granted && self.free_slot);
        let permitted = self.enabled && self.autonomy >= needs && self.allowed.contains(&action);
        needs == Autonomy::SuggestOnly
            || (permitted && declared_by == Some(action) && reaches_provider && may_write)
    }

    fn registry(&self) -> Registry {
        let providers: &[&str] = if self.listed { &["jobs"] } else { &[] };
        let entry = json!({"enabled": self.enabled, "autonomy": self.autonomy,
            "allowed_actions": self.allowed, "providers": providers});
        let operations = json!({"launch": {"command": ["true"]}, "sync": {"command": ["true"]}});
        serde_json::from_value(json!({
            // The project-wide entry allows the most it can; the goal's entry must override it.
            "domain_packs": {"p": {"enabled": true, "autonomy": "advisory",
                "allowed_actions": ACTIONS, "providers": ["jobs"]}},
            "goals": [{"id": "g", "domain_packs": {"p": entry}}],
            "providers": {"jobs": {"kind": "process", "operations": operations}},
        }))
        .unwrap()
    }

    fn facts(&self, registry: &Registry) -> Facts {
        let grant = Grant {
            ended: None,
            provider: "jobs".into(),
            operations: vec![Operation::Launch, Operation::Sync],
            target: "t".into(),
            params: BTreeMap::new(),
            uses: 1,
            used: 0,
            valid_seconds: 60,
            expires_at: Some(Time::default().plus_seconds(60)),
            content: None,
            pack_digest: registry.authority("p", Some(&"g".into())).digest(),
            provider_digest: digest::of_json(&registry.providers["jobs"]),
        };
        let status = if self.granted {
            GateStatus::Approved
        } else {
            GateStatus::Rejected
        };
        let gate = json!({
            "gate_id": "gate-1", "goal_id": "g", "status": status, "question": "q",
            "opened_by": "pack:p",
            "opened_at": Time::default(), "pack": "p", "grant": grant,
        });
        let state = if self.ready {
            ProviderState::Ready
        } else {
            ProviderState::Enabled
        };
        Facts {
            board: Board {
                goal_id: "g".into(),
                ..Board::default()
            },
            quota: QuotaUse {
                slots: Some(1),
                remaining_slots: Some(self.free_slot.into()),
                ..QuotaUse::default()
            },
            providers: [(
                "jobs".into(),
                Readiness {
                    state,
                    missing: Vec::new(),
                },
            )]
            .into(),
            gates: vec![serde_json::from_value(gate).unwrap()],
            ..Facts::default()
        }
    }

    fn evaluate(&self, reply: &[Proposed]) -> Result<Vec<Change>> {
        let registry = self.registry();
        evaluate(&registry, &self.facts(&registry), &proposals(reply))
    }
}

fn proposals(reply: &[Proposed]) -> Vec<Proposal> {
    let proposal = |(effect, action): &Proposed| Proposal {
        action: (*action).into(),
        effect: serde_json::from_value(effects().swap_remove(*effect).0).unwrap(),
    };
    reply.iter().map(proposal).collect()
}

fn evaluate(registry: &Registry, facts: &Facts, proposals: &[Proposal]) -> Result<Vec<Change>> {
    let manifest = manifest();
    admit(
        Proposer {
            manifest: &manifest,
            registry,
            goal_id: Some(&"g".into()),
        },
        facts,
        proposals,
    )
    .map(|admitted| admitted.changes)
}

fn world() -> impl Strategy<Value = World> {
    let mostly = || prop::bool::weighted(0.85);
    let autonomy = select(vec![
        Autonomy::SuggestOnly,
        Autonomy::Advisory,
        Autonomy::Delivery,
        Autonomy::Delivery,
    ]);
    let allowed = prop_oneof![Just(ACTIONS.to_vec()), subsequence(ACTIONS.to_vec(), 0..=4)];
    (
        mostly(),
        autonomy,
        allowed,
        mostly(),
        mostly(),
        mostly(),
        mostly(),
    )
        .prop_map(
            |(enabled, autonomy, allowed, listed, ready, granted, free_slot)| World {
                enabled,
                autonomy,
                allowed,
                listed,
                ready,
                granted,
                free_slot,
            },
        )
}

/// Mostly uses the action that declares each effect, or nearly every reply would be denied.
fn reply() -> impl Strategy<Value = Vec<Proposed>> {
    let any_name = select([ACTIONS.as_slice(), &["undeclared"]].concat());
    let proposal = (0..effects().len(), any_name, prop::bool::weighted(0.8));
    let named = proposal.prop_map(|(effect, name, honest)| {
        (
            effect,
            effects()[effect].1.filter(|_| honest).unwrap_or(name),
        )
    });
    prop::collection::vec(named, 1..4)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1_500, failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn admits_exactly_what_the_registry_allows(world in world(), reply in reply()) {
        let verdict = world.evaluate(&reply);
        let allowed = reply.iter().all(|proposed| world.allows(*proposed));
        prop_assert_eq!(verdict.is_ok(), allowed, "{:?}", verdict);
        prop_assert!(verdict.map_or_else(
            |denial| !denial.hint.is_empty(),
            |changes| changes.len() == reply.len()
        ));
    }

    #[test]
    fn narrowing_the_registry_never_admits_more(wide in world(), cut in world(), reply in reply()) {
        let narrow = wide.narrowed_by(&cut);
        prop_assert!(wide.evaluate(&reply).is_ok() || narrow.evaluate(&reply).is_err());
    }
}

const LAUNCH: Proposed = (7, "operate");

#[test]
fn denials_come_in_order_and_name_their_field() {
    let mut world = World {
        enabled: false,
        autonomy: Autonomy::Advisory,
        allowed: vec![],
        listed: false,
        ready: false,
        granted: false,
        free_slot: false,
    };
    type Mend = fn(&mut World);
    let steps: [(Code, Option<&str>, Mend); 7] = [
        (
            Code::PackDisabled,
            Some("goals[g].domain_packs.p.enabled"),
            |world| world.enabled = true,
        ),
        (
            Code::AutonomyTooLow,
            Some("goals[g].domain_packs.p.autonomy"),
            |world| world.autonomy = Autonomy::Delivery,
        ),
        (
            Code::ActionNotAllowed,
            Some("goals[g].domain_packs.p.allowed_actions"),
            |world| world.allowed = vec!["operate"],
        ),
        (
            Code::CapabilityNotReady,
            Some("goals[g].domain_packs.p.providers"),
            |world| world.listed = true,
        ),
        (Code::CapabilityNotReady, Some("providers.jobs"), |world| {
            world.ready = true
        }),
        (Code::OwnerGateRequired, None, |world| world.granted = true),
        (
            Code::QuotaExhausted,
            Some("goals[g].quota.slots"),
            |world| world.free_slot = true,
        ),
    ];
    let hint =
        "The owner can run `loopx pack enable p --goal-id g --autonomy delivery --allow operate`.";
    assert_eq!(world.evaluate(&[LAUNCH]).unwrap_err().hint, hint);
    for (code, field, mend) in steps {
        let denial = world.evaluate(&[LAUNCH]).unwrap_err();
        assert_eq!(
            (
                denial.code,
                denial.details.get("registry_field").and_then(Value::as_str)
            ),
            (code, field)
        );
        mend(&mut world);
    }
    assert!(matches!(
        world.evaluate(&[LAUNCH]).unwrap()[..],
        [Change::Write(_)]
    ));
}

#[test]
fn one_reply_cannot_use_a_grant_more_often_than_it_allows() {
    let (world, mut two) = (World::open(), proposals(&[LAUNCH, LAUNCH]));
    let registry = world.registry();
    assert!(matches!(
        evaluate(&registry, &world.facts(&registry), &two).unwrap()[..],
        [Change::Write(_), Change::Repeat(_)]
    ));
    if let Effect::CallProvider(call) = &mut two[1].effect {
        call.key = "another".into();
    }
    assert!(
        evaluate(&registry, &world.facts(&registry), &two)
            .unwrap_err()
            .message
            .contains("used up")
    );
}

#[test]
fn a_grant_dies_with_the_entries_that_it_was_given_under() {
    let world = World::open();
    let (granted_under, launch) = (world.registry(), proposals(&[LAUNCH]));
    let mut facts = world.facts(&granted_under);

    let mut other_settings = granted_under.clone();
    other_settings.goals[0]
        .domain_packs
        .get_mut("p")
        .unwrap()
        .settings
        .insert("board".into(), json!("new"));
    let mut other_provider = granted_under.clone();
    other_provider
        .providers
        .get_mut("jobs")
        .unwrap()
        .timeout_seconds = Some(1);
    for registry in [other_settings, other_provider] {
        assert!(
            evaluate(&registry, &facts, &launch)
                .unwrap_err()
                .message
                .contains("changed")
        );
    }
    facts.board.now = Time::default().plus_seconds(60);
    assert!(
        evaluate(&granted_under, &facts, &launch)
            .unwrap_err()
            .message
            .contains("expired")
    );
}
