//! Compares two registries, field by field.

use loopx_kernel::registry::{Goal, Registry};
use loopx_kernel::{Object, digest, safety};
use serde::Serialize;
use serde_json::{Value, json};

/// Each setting that differs, as `field: {from, to}`.
pub fn diff(before: &Registry, after: &Registry) -> Object {
    let (before, after) = (settings(before), settings(after));
    let fields = after
        .keys()
        .chain(before.keys().filter(|field| !after.contains_key(*field)));
    let changed = fields.filter(|field| before.get(*field) != after.get(*field));
    changed
        .map(|field| {
            (
                field.clone(),
                json!({"from": before.get(field), "to": after.get(field)}),
            )
        })
        .collect()
}

/// Every setting that differs from its default, by field.
/// Commands and addresses appear only as digests.
fn settings(registry: &Registry) -> Object {
    let mut settings = Object::new();
    for goal in &registry.goals {
        let own = Goal {
            objective: loopx_kernel::private_text::title_of(&goal.objective),
            domain_packs: Default::default(),
            ..goal.clone()
        };
        add_non_defaults(&mut settings, &format!("goals[{}]", goal.id), &own);
    }
    let on_goals = registry
        .goals
        .iter()
        .map(|goal| (format!("goals[{}].", goal.id), &goal.domain_packs));
    for (parent, entries) in on_goals.chain([(String::new(), &registry.domain_packs)]) {
        for (pack, entry) in entries {
            let field = format!("{parent}domain_packs.{pack}");
            settings.insert(format!("{field}.enabled"), entry.enabled.into());
            add_non_defaults(&mut settings, &field, entry);
        }
    }
    if let Some(keys) = &registry.trusted_keys {
        let fingerprints = keys.iter().map(|key| key.fingerprint());
        settings.insert("trusted_keys".into(), fingerprints.collect());
    }
    let whole = json!(registry);
    for section in ["packs", "providers", "executors", "validators"] {
        for (name, entry) in whole[section].as_object().into_iter().flatten() {
            settings.insert(format!("{section}.{name}"), short_digest(entry));
        }
    }
    settings
}

fn add_non_defaults<T: Default + Serialize>(settings: &mut Object, field: &str, entry: &T) {
    let (entry, default) = (json!(entry), json!(T::default()));
    for (key, value) in entry
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, value)| default.get(key) != Some(value))
    {
        let shown = if safety::find_in_value(value).is_some() {
            short_digest(value)
        } else {
            value.clone()
        };
        settings.insert(format!("{field}.{key}"), shown);
    }
}

fn short_digest(value: &Value) -> Value {
    digest::short(&digest::of_json(value)).into()
}
