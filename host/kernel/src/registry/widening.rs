//! Compares two registries: what does one allow that the other does not?

use std::collections::BTreeSet;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Goal, PackEntry, Registry};
use crate::digest;
use crate::pack::manifest::Manifest;
use crate::safety::scrub;

/// Finds the manifest of the component with this SHA-256, if it is known.
pub type Manifests<'a> = &'a dyn Fn(&str) -> Option<Arc<Manifest>>;

/// One thing that a registry allows, and another does not.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Widening {
    /// The setting, such as `goals[g].write_scope`.
    pub field: String,
    /// What it allows, in the host's words.
    pub text: String,
}

/// All that `after` allows and `before` does not. Swap the two to get what is taken away.
pub fn widenings(before: &Registry, after: &Registry, manifests: Manifests<'_>) -> Vec<Widening> {
    let mut found = Found::default();
    if after.goals.is_empty() && !before.goals.is_empty() {
        found.add(
            "goals",
            "any goal id is accepted, with no quota and for any agent".into(),
        );
    }
    for (pack, entry) in &after.domain_packs {
        let old = before.authority(pack, None).entry;
        found.entry(&format!("domain_packs.{pack}"), pack, &old, entry);
    }
    for goal in &after.goals {
        found.goal(before, after, goal);
    }
    found.trusted_keys(before, after);
    for name in after.packs.keys() {
        found.pin(before, after, name, manifests);
    }
    found.commands(before, after);
    found.0
}

/// What the pack's allowed actions can do in `new`, and could not in `old`.
pub(super) fn gained_powers(
    registry: &Registry,
    old: Option<&Manifest>,
    new: &Manifest,
) -> Vec<String> {
    let entries = registry
        .pack_entries()
        .filter(|(pack, ..)| *pack == new.name);
    let allowed: BTreeSet<&String> = entries.flat_map(|(_, it, _)| &it.allowed_actions).collect();
    let gains = new.powers_beyond(old).into_iter();
    let gains = gains.filter(|(action, _)| allowed.contains(action));
    gains
        .map(|(action, power)| format!("its action `{action}` may {power}"))
        .collect()
}

/// Whether one of `globs` covers all that `glob` does. False when unsure.
pub(crate) fn is_within(glob: &str, globs: &[String]) -> bool {
    let covers = |wide: &String| {
        let is_folder = wide.ends_with('/') || !wide.contains(['*', '?', '[', '{']);
        let folder = wide
            .strip_suffix("/**")
            .or(is_folder.then(|| wide.trim_end_matches('/')));
        let below = folder.and_then(|folder| glob.strip_prefix(folder));
        wide == glob || wide == "**" || below.is_some_and(|rest| rest.starts_with('/'))
    };
    globs.iter().any(covers)
}

/// Whether the pack would work under other settings. The host cannot tell which are wider.
pub(super) fn changes_settings(old: &PackEntry, new: &PackEntry) -> bool {
    let mut settings = new.settings.iter();
    settings.any(|(key, value)| old.settings.get(key) != Some(value))
        || (new.enabled && old.settings != new.settings)
}

fn added<'a, T: PartialEq>(old: &'a [T], new: &'a [T]) -> impl Iterator<Item = &'a T> {
    new.iter().filter(|item| !old.contains(item))
}

#[derive(Default)]
struct Found(Vec<Widening>);

impl Found {
    fn add(&mut self, field: impl Into<String>, text: String) {
        self.0.push(Widening {
            field: field.into(),
            text: scrub(&text, 300),
        });
    }

    fn goal(&mut self, before: &Registry, after: &Registry, new: &Goal) {
        let (id, known) = (&new.id, before.goal(&new.id).ok());
        let field = |key: &str| format!("goals[{id}].{key}");
        if known.is_none() {
            self.add(format!("goals[{id}]"), format!("there is a goal `{id}`"));
        }
        let old = known.unwrap_or_default();
        if !old.agents.is_empty() {
            if new.agents.is_empty() {
                self.add(field("agents"), "any agent may act on the goal".into());
            }
            for agent in added(&old.agents, &new.agents) {
                self.add(
                    field("agents"),
                    format!("agent `{agent}` may act on the goal"),
                );
            }
        }
        for glob in new
            .read_scope
            .iter()
            .filter(|it| !is_within(it, &old.read_scope))
        {
            self.add(field("read_scope"), format!("packs may read `{glob}`"));
        }
        for glob in new
            .write_scope
            .iter()
            .filter(|it| !is_within(it, &old.write_scope))
        {
            self.add(field("write_scope"), format!("turns may change `{glob}`"));
        }
        match (old.quota, new.quota) {
            (Some(_), None) => self.add(field("quota"), "turns are not limited".into()),
            (Some(old), Some(new))
                if new.slots > old.slots || new.window_hours < old.window_hours =>
            {
                let (slots, hours) = (new.slots, new.window_hours);
                self.add(
                    field("quota"),
                    format!("{slots} slots may be spent in {hours} hours"),
                );
            }
            _ => {}
        }
        if old.isolation.is_none() && new.isolation.is_some() {
            self.add(field("isolation"), "executors run without isolation".into());
        }
        if let Some(executor) = new
            .executor
            .as_ref()
            .filter(|_| new.executor != old.executor)
        {
            self.add(
                field("executor"),
                format!("executor `{executor}` works on the goal's todos"),
            );
        }
        if let Some(notify) = new
            .notify
            .as_ref()
            .filter(|new| !old.notify.as_ref().is_some_and(|old| new.is_within(old)))
        {
            self.add(
                field("notify"),
                format!(
                    "notifications go to `{}` of provider `{}`",
                    notify.target(),
                    notify.provider
                ),
            );
        }
        if new.commit && !old.commit {
            self.add(field("commit"), "turns make git commits".into());
        }
        // An entry that neither registry has on the goal was compared for the whole project.
        let packs: BTreeSet<_> = new
            .domain_packs
            .keys()
            .chain(old.domain_packs.keys())
            .collect();
        for pack in packs {
            if new.domain_packs.contains_key(pack) || after.domain_packs.contains_key(pack) {
                let (old, new) = (
                    before.authority(pack, Some(id)),
                    after.authority(pack, Some(id)),
                );
                self.entry(
                    &field(&format!("domain_packs.{pack}")),
                    pack,
                    &old.entry,
                    &new.entry,
                );
            }
        }
    }

    fn entry(&mut self, parent: &str, pack: &str, old: &PackEntry, new: &PackEntry) {
        let mut add = |key: &str, text: String| {
            self.add(format!("{parent}.{key}"), format!("pack `{pack}` {text}"))
        };
        if new.enabled && !old.enabled {
            add("enabled", "is enabled".into());
        }
        if new.autonomy > old.autonomy {
            add("autonomy", format!("has autonomy `{}`", new.autonomy));
        }
        for action in added(&old.allowed_actions, &new.allowed_actions) {
            add("allowed_actions", format!("may take the action `{action}`"));
        }
        for provider in added(&old.providers, &new.providers) {
            add("providers", format!("may call provider `{provider}`"));
        }
        for capability in added(&new.capability_requirements, &old.capability_requirements) {
            add(
                "capability_requirements",
                format!("may call providers without `{capability}`"),
            );
        }
        for ((key, old), (_, new)) in old.limits.by_name().into_iter().zip(new.limits.by_name()) {
            if new > old {
                add(
                    &format!("limits.{key}"),
                    format!("has a limit of {new}, up from {old}"),
                );
            }
        }
        if changes_settings(old, new) {
            let keys: BTreeSet<_> = old.settings.keys().chain(new.settings.keys()).collect();
            for key in keys
                .into_iter()
                .filter(|key| old.settings.get(*key) != new.settings.get(*key))
            {
                let value = new
                    .settings
                    .get(key)
                    .map_or("unset".into(), ToString::to_string);
                add(key, format!("works with `{key}` as {value}"));
            }
        }
    }

    fn trusted_keys(&mut self, before: &Registry, after: &Registry) {
        let mut add = |text| self.add("trusted_keys", text);
        match (&before.trusted_keys, &after.trusted_keys) {
            (None, _) => {}
            (Some(_), None) => add("packs need no signature".into()),
            (Some(old), Some(new)) => added(old, new).for_each(|key| {
                let fingerprint = key.fingerprint();
                add(format!(
                    "packs may be signed by the key whose SHA-256 is {fingerprint}"
                ));
            }),
        }
    }

    fn pin(&mut self, before: &Registry, after: &Registry, name: &str, manifests: Manifests<'_>) {
        let digest_in = |registry: &Registry| Some(registry.packs.get(name)?.sha256.clone());
        let (old, Some(new)) = (digest_in(before), digest_in(after)) else {
            return;
        };
        if old.as_ref() == Some(&new) {
            return;
        }
        let field = format!("packs.{name}");
        self.add(
            &field,
            format!("pack `{name}` runs the component {}", digest::short(&new)),
        );
        let old = old.and_then(|digest| manifests(&digest));
        for gain in manifests(&new)
            .iter()
            .flat_map(|new| gained_powers(after, old.as_deref(), new))
        {
            self.add(&field, gain);
        }
    }

    /// These run only once the owner has installed them, so they are listed and never held.
    fn commands(&mut self, before: &Registry, after: &Registry) {
        let (before, after) = (serde_json::json!(before), serde_json::json!(after));
        for section in ["providers", "executors", "validators"] {
            for (name, entry) in after[section].as_object().into_iter().flatten() {
                if before[section].get(name) != Some(entry) {
                    let short = digest::short(&digest::of_json(entry)).to_owned();
                    let text = format!("`{name}` may run as entry {short}, once it is installed");
                    self.add(format!("{section}.{name}"), text);
                }
            }
        }
    }
}
