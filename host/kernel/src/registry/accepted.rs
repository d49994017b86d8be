//! The authority that is in force when a registry asks for more than the owner has accepted.

use serde_json::{Value, json};

use super::widening::{Manifests, changes_settings, gained_powers, is_within};
use super::{Goal, PackEntry, Registry};
use crate::Object;
use crate::actor::OPERATOR;
use crate::quota::Quota;

/// The lists that an edit changes item by item. Any other value is replaced whole.
const SETS: [&str; 7] = [
    "trusted_keys",
    "agents",
    "read_scope",
    "write_scope",
    "allowed_actions",
    "providers",
    "capability_requirements",
];

impl Registry {
    /// This registry, without whatever it allows beyond `accepted`. Its narrowings all apply.
    ///
    /// A changed pin goes back to the accepted one, unless its component is known and gives no
    /// allowed action more power.
    #[must_use]
    pub fn limited_to(&self, accepted: &Self, manifests: Manifests<'_>) -> Self {
        let mut limited = self.clone();
        limited.trusted_keys = match (&self.trusted_keys, &accepted.trusted_keys) {
            (Some(new), Some(old)) => Some(common(new, old)),
            (new, old) => new.as_ref().or(old.as_ref()).cloned(),
        };

        for (name, pin) in &mut limited.packs {
            let Some(old) = accepted
                .packs
                .get(name)
                .filter(|old| old.sha256 != pin.sha256)
            else {
                continue;
            };
            let Some(old_manifest) = manifests(&old.sha256) else {
                continue;
            };
            let is_no_wider = manifests(&pin.sha256)
                .is_some_and(|new| gained_powers(self, Some(&old_manifest), &new).is_empty());
            if !is_no_wider {
                *pin = old.clone();
            }
        }
        for (pack, entry) in &mut limited.domain_packs {
            *entry = entry.limited_to(&accepted.authority(pack, None).entry);
        }
        let ids = if self.goals.is_empty() {
            &accepted.goals
        } else {
            &self.goals
        };
        limited.goals = ids
            .iter()
            .filter_map(|goal| {
                let (wanted, old) = (self.goal(&goal.id).ok()?, accepted.goal(&goal.id).ok()?);
                let mut goal = wanted.limited_to(&old);
                for pack in self.domain_packs.keys().chain(wanted.domain_packs.keys()) {
                    let old = accepted.authority(pack, Some(&goal.id)).entry;
                    let entry = self.authority(pack, Some(&goal.id)).entry.limited_to(&old);
                    if wanted.domain_packs.contains_key(pack)
                        || limited.domain_packs.get(pack) != Some(&entry)
                    {
                        goal.domain_packs.insert(pack.clone(), entry);
                    }
                }
                Some(goal)
            })
            .collect();
        // An empty list would accept every goal id, so one goal stays, in which nothing can be
        // done.
        if let (true, Some(goal)) = (limited.goals.is_empty(), accepted.goals.first()) {
            let disabled = self
                .domain_packs
                .keys()
                .map(|pack| (pack.clone(), PackEntry::default()));
            limited.goals.push(Goal {
                id: goal.id.clone(),
                agents: vec![OPERATOR.into()],
                quota: Some(Quota {
                    slots: 0,
                    window_hours: 24.0,
                }),
                domain_packs: disabled.collect(),
                ..Goal::default()
            });
        }
        limited
    }

    /// This registry with the same edit that turned `from` into `to`.
    ///
    /// The owner's edit of a file is accepted this way, without the changes that were held in it.
    #[must_use]
    pub fn with_edit(&self, from: &Self, to: &Self) -> Self {
        let mut merged = merge("", &by_goal_id(self), &by_goal_id(from), &by_goal_id(to));
        let mut goals = merged["goals"].take();
        // A goal that was held as a whole stays held, whatever is edited inside it.
        let is_held =
            |goal: &&Goal| from.listed_goal(&goal.id).is_some() && self.goal(&goal.id).is_err();
        let listed = to
            .goals
            .iter()
            .filter(|goal| !is_held(goal))
            .chain(&self.goals);
        let goals = listed.filter_map(|goal| goals.as_object_mut()?.remove(goal.id.as_str()));
        merged["goals"] = goals.collect();
        match serde_json::from_value::<Self>(merged) {
            Ok(merged) if !merged.goals.is_empty() || to.goals.is_empty() => merged,
            _ => self.clone(),
        }
    }
}

impl Goal {
    /// Without its pack entries.
    fn limited_to(&self, accepted: &Self) -> Self {
        let mut agents = match (self.agents.is_empty(), accepted.agents.is_empty()) {
            (_, true) => self.agents.clone(),
            (true, false) => accepted.agents.clone(),
            (false, false) => common(&self.agents, &accepted.agents),
        };
        // An empty list would admit every agent.
        if agents.is_empty() && !accepted.agents.is_empty() {
            agents.push(OPERATOR.into());
        }
        let quota = match (self.quota, accepted.quota) {
            (Some(new), Some(old)) => Some(Quota {
                slots: new.slots.min(old.slots),
                window_hours: new.window_hours.max(old.window_hours),
            }),
            (new, old) => new.or(old),
        };
        Self {
            id: self.id.clone(),
            objective: self.objective.clone(),
            agents,
            read_scope: common_globs(&self.read_scope, &accepted.read_scope),
            write_scope: common_globs(&self.write_scope, &accepted.write_scope),
            quota,
            isolation: accepted.isolation.and(self.isolation),
            executor: self.executor.as_ref().and(accepted.executor.clone()),
            notify: self
                .notify
                .as_ref()
                .zip(accepted.notify.as_ref())
                .map(|(new, old)| if new.is_within(old) { new } else { old }.clone()),
            commit: accepted.commit && self.commit,
            domain_packs: Default::default(),
        }
    }
}

impl PackEntry {
    fn limited_to(&self, accepted: &Self) -> Self {
        let mut required = self.capability_requirements.clone();
        if !accepted
            .capability_requirements
            .iter()
            .all(|it| required.contains(it))
        {
            required.retain(|it| !accepted.capability_requirements.contains(it));
            required.splice(..0, accepted.capability_requirements.iter().cloned());
        }
        let settings = if changes_settings(accepted, self) {
            accepted
        } else {
            self
        };
        Self {
            enabled: self.enabled && accepted.enabled,
            autonomy: self.autonomy.min(accepted.autonomy),
            allowed_actions: common(&self.allowed_actions, &accepted.allowed_actions),
            capability_requirements: required,
            providers: common(&self.providers, &accepted.providers),
            limits: self.limits.min(accepted.limits),
            settings: settings.settings.clone(),
        }
    }
}

fn common<T: Clone + PartialEq>(wanted: &[T], accepted: &[T]) -> Vec<T> {
    wanted
        .iter()
        .filter(|item| accepted.contains(item))
        .cloned()
        .collect()
}

/// The globs of each list that the other covers.
fn common_globs(wanted: &[String], accepted: &[String]) -> Vec<String> {
    let mut globs: Vec<_> = wanted
        .iter()
        .filter(|it| is_within(it, accepted))
        .cloned()
        .collect();
    for glob in accepted {
        if is_within(glob, wanted) && !is_within(glob, &globs) {
            globs.push(glob.clone());
        }
    }
    globs
}

/// The registry as JSON, with its goals in a map.
fn by_goal_id(registry: &Registry) -> Value {
    let goals = registry
        .goals
        .iter()
        .map(|goal| (goal.id.to_string(), json!(goal)));
    let mut value = json!(registry);
    value["goals"] = goals.collect::<Object>().into();
    value
}

/// A three-way merge of the values under `key`, in which `to` wins wherever it differs from `from`.
fn merge(key: &str, ours: &Value, from: &Value, to: &Value) -> Value {
    match (from, to) {
        _ if from == to => ours.clone(),
        _ if ours == from => to.clone(),
        (Value::Object(before), Value::Object(after)) => {
            let own = ours.as_object().into_iter().flat_map(Object::keys);
            let keys = after.keys().chain(before.keys()).chain(own);
            let merged =
                keys.map(|key| (key.clone(), merge(key, &ours[key], &from[key], &to[key])));
            merged
                .filter(|(_, value)| !value.is_null())
                .collect::<Object>()
                .into()
        }
        (Value::Array(before), Value::Array(after)) if SETS.contains(&key) => {
            let own = ours.as_array().into_iter().flatten();
            let kept = own.filter(|item| after.contains(item) || !before.contains(item));
            kept.chain(after.iter().filter(|item| !before.contains(item)))
                .cloned()
                .collect()
        }
        _ => to.clone(),
    }
}
