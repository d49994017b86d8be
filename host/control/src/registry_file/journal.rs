//! Records each change of the registry in the journal, field by field.

use loopx_kernel::registry::{Goal, Registry};
use loopx_kernel::{Object, Result, digest, safety};
use loopx_store::Tx;
use serde::Serialize;
use serde_json::{Value, json};

use super::typed;
use crate::{Entry, Project, yaml};

/// The digest of the registry as last journaled. Its bytes are kept with the local files.
const SEEN_NOTE: &str = "registry";

impl Project {
    /// Journals a change that was made by hand, if there is one.
    pub fn notice_registry(&self) -> Result<()> {
        let registry = self.registry()?;
        if registry.exists() && self.store()?.note(SEEN_NOTE)? != Some(registry.digest()) {
            self.write(|_| Ok(()))?;
        }
        Ok(())
    }

    pub(crate) fn journal_registry(&self, tx: &Tx<'_>) -> Result<()> {
        self.journal_change(tx, "file")
    }

    pub(super) fn journal_change(&self, tx: &Tx<'_>, actor: &str) -> Result<()> {
        let (new, seen) = (self.registry()?, tx.note(SEEN_NOTE)?);
        if seen == Some(new.digest()) {
            return Ok(());
        }
        let old = seen
            .and_then(|digest| self.earlier_registry(&digest))
            .unwrap_or_default();
        let changes = changes(&settings(&old), &settings(&new));
        tx.set_note(SEEN_NOTE, &self.local().keep(new.bytes())?)?;
        if !changes.is_empty() {
            let words: Vec<String> = changes
                .iter()
                .map(|(field, change)| format!("{field} = {}", change["to"]))
                .collect();
            let entry = self.entry(None, "authority", safety::clip(&words.join("; "), 400));
            tx.log(&Entry {
                actor: actor.into(),
                detail: changes.into(),
                ..entry
            })?;
        }
        Ok(())
    }

    fn earlier_registry(&self, digest: &str) -> Option<Registry> {
        let text = yaml::decode(&self.local().kept(digest).ok()?).ok()?;
        typed(&mut yaml::parse(&text).ok()?).ok()
    }
}

fn changes(before: &Object, after: &Object) -> Object {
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

/// Every setting that differs from its default, by field. Commands and addresses appear only as digests.
fn settings(registry: &Registry) -> Object {
    let mut settings = Object::new();
    for goal in &registry.goals {
        let own = Goal {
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
