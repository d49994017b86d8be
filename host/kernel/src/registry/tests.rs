use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use super::*;

fn entry() -> impl Strategy<Value = Value> {
    let list = |items: &[&'static str]| subsequence(items.to_vec(), 0..=items.len());
    let levels = select(&["suggest_only", "advisory", "delivery"]);
    (
        any::<bool>(),
        levels,
        list(&["a", "b"]),
        list(&["x", "y"]),
        list(&["gpu", "net"]),
        1..3_u32,
        0..3_u32,
    )
        .prop_map(
            |(enabled, autonomy, actions, providers, needs, rounds, setting)| {
                let mut entry = json!({
                    "enabled": enabled, "autonomy": autonomy, "allowed_actions": actions,
                    "providers": providers, "capability_requirements": needs,
                    "limits": {"rounds": rounds, "stored_mib": rounds * 4096},
                });
                if setting > 0 {
                    entry["size"] = setting.into();
                }
                entry
            },
        )
}

fn entries() -> impl Strategy<Value = Value> {
    prop::option::of(entry()).prop_map(|entry| entry.map_or(json!({}), |entry| json!({"p": entry})))
}

fn goal(id: &'static str) -> impl Strategy<Value = Option<Value>> {
    let globs = || subsequence(vec!["**", "out/**", "out/a/*.md", "src"], 0..3);
    let quota = prop::option::of(
        (0..3, 1..3).prop_map(|(slots, hours)| json!({"slots": slots, "window_hours": hours})),
    );
    let parts = (
        subsequence(vec!["a1", "a2"], 0..=2),
        globs(),
        globs(),
        quota,
        entries(),
    );
    prop::option::of(parts.prop_map(move |(agents, read, write, quota, packs)| {
        json!({"id": id, "agents": agents, "read_scope": read, "write_scope": write,
               "quota": quota, "domain_packs": packs})
    }))
}

fn registry() -> impl Strategy<Value = Registry> {
    let keys = prop::option::of(subsequence(vec!["k1", "k2"], 0..=2));
    (goal("g"), goal("h"), entries(), keys).prop_map(|(g, h, packs, keys)| {
        let goals: Vec<Value> = g.into_iter().chain(h).collect();
        serde_json::from_value(json!({"goals": goals, "domain_packs": packs, "trusted_keys": keys}))
            .unwrap()
    })
}

/// What a registry allows, found by asking it, and not by comparing its settings.
fn allowed(registry: &Registry) -> std::collections::BTreeSet<String> {
    let mut facts = std::collections::BTreeSet::new();
    for signer in ["k1", "k2", "nobody"] {
        let keys = registry.trusted_keys.as_ref();
        let is_trusted = keys.is_none_or(|keys| keys.contains(&signer.into()));
        facts.extend(is_trusted.then(|| format!("signed by {signer}")));
    }
    for goal in ["g", "h", "other"]
        .iter()
        .filter_map(|id| registry.goal(&(*id).into()).ok())
    {
        let mut note =
            |holds: bool, fact: String| facts.extend(holds.then(|| format!("{} {fact}", goal.id)));
        for agent in ["a1", "a2", "a3"] {
            note(
                goal.check_agent(Some(&agent.into())).is_ok(),
                format!("agent {agent}"),
            );
        }
        for (kind, globs) in [("read", &goal.read_scope), ("write", &goal.write_scope)] {
            let scope = crate::scope::Scope::new(globs).unwrap();
            for path in ["top", "out/b", "out/a/c.md", "src/d"] {
                note(scope.covers(path), format!("{kind} {path}"));
            }
        }
        for slots in 1..4 {
            note(
                goal.quota.is_none_or(|quota| quota.slots >= slots),
                format!("slots {slots}"),
            );
        }
        let entry = registry.authority("p", Some(&goal.id)).entry;
        let mut pack =
            |holds: bool, fact: &str| note(entry.enabled && holds, format!("pack {fact}"));
        pack(true, "enabled");
        pack(entry.autonomy == Autonomy::Delivery, "delivers");
        pack(entry.limits.rounds > 1, "has two rounds");
        pack(
            !entry.capability_requirements.contains(&"gpu".into()),
            "needs no gpu",
        );
        entry
            .allowed_actions
            .iter()
            .chain(&entry.providers)
            .for_each(|name| pack(true, name));
    }
    facts
}

fn wider(before: &Registry, after: &Registry) -> Vec<Widening> {
    widenings(before, after, &|_| None)
}

proptest! {
    #[test]
    fn a_limited_registry_allows_only_what_both_do(wanted in registry(), accepted in registry()) {
        let limited = wanted.limited_to(&accepted, &|_| None);
        prop_assert_eq!(allowed(&limited), &allowed(&wanted) & &allowed(&accepted));
    }

    #[test]
    fn whatever_is_newly_allowed_is_a_widening(before in registry(), after in registry()) {
        prop_assert!(allowed(&after).is_subset(&allowed(&before)) || !wider(&before, &after).is_empty());
        prop_assert_eq!(wider(&after, &after), []);
        prop_assert_eq!(after.limited_to(&after, &|_| None), after);
    }

    #[test]
    fn an_edit_of_the_accepted_registry_is_taken_whole(from in registry(), to in registry()) {
        prop_assert_eq!(from.with_edit(&from, &to), to);
    }
}

#[test]
fn an_edit_does_not_bring_in_what_was_held() {
    let with = |actions: &[&str], scope: &str| -> Registry {
        let packs = json!({"p": {"enabled": true, "allowed_actions": actions}});
        serde_json::from_value(
            json!({"goals": [{"id": "g", "write_scope": [scope], "domain_packs": packs}]}),
        )
        .unwrap()
    };
    let (accepted, held) = (with(&["a"], "out/**"), with(&["a", "b"], "**"));
    let edited = with(&["a", "b", "c"], "**");
    assert_eq!(
        accepted.with_edit(&held, &edited),
        with(&["a", "c"], "out/**")
    );
}
