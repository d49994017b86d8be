//! What changes in the registry when one component takes another's place.

use loopx_api::{AdditionStatus, Upgrade};
use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::pack::version::Dropped;
use loopx_kernel::registry::{PackEntry, Registry};
use loopx_kernel::schema::Violation;
use loopx_kernel::{Code, Error, GoalId, Result};
use loopx_registry::typed;
use loopx_registry::yaml::{Document, Edit, Step};
use serde_json::json;

use super::settings::steps;

fn commands(manifest: &Manifest) -> impl Iterator<Item = &String> {
    manifest.commands.iter().map(|command| &command.name)
}

/// `old` is the pinned component's manifest, if that loads.
pub(super) fn describe_upgrade(
    registry: &Registry,
    old: Option<&Manifest>,
    new: &Manifest,
    newly_asked: &[String],
    dropped: &[Dropped],
) -> Upgrade {
    let is_allowed = |action: &String| {
        registry
            .pack_entries()
            .any(|(pack, entry, _)| pack == new.name && entry.allowed_actions.contains(action))
    };
    let is_wider = |action: &String| {
        newly_asked
            .iter()
            .any(|power| power.starts_with(&format!("{action}:")))
    };
    let actions = new.actions.iter().map(|action| action.name.clone());
    let only_in = |one: &Manifest, other: &Manifest| {
        commands(one)
            .filter(|name| other.command(name).is_none())
            .cloned()
            .collect()
    };
    Upgrade {
        from_version: old.map(|old| old.version.clone()),
        widened_actions: actions
            .filter(|action| is_allowed(action) && is_wider(action))
            .collect(),
        commands_added: old.map(|old| only_in(new, old)).unwrap_or_default(),
        commands_removed: old.map(|old| only_in(old, new)).unwrap_or_default(),
        dropped: dropped.iter().map(Dropped::to_string).collect(),
        put_back: Vec::new(),
    }
}

/// Whether two packs have only their name in common.
pub(super) fn share_only_a_name(old: &Manifest, new: &Manifest) -> bool {
    let declared = old.commands.len() + old.collections.len() + old.actions.len();
    declared > 0
        && commands(old).all(|name| new.command(name).is_none())
        && old
            .collections
            .iter()
            .all(|collection| new.collection(&collection.name).is_none())
        && old
            .actions
            .iter()
            .all(|action| new.action(&action.name).is_none())
}

/// The pack's entries, each with its goal and its JSON pointer.
fn entries_of(registry: &Registry, pack: &str) -> Vec<(PackEntry, Option<GoalId>, String)> {
    let goal_at = |pointer: &str| {
        let index: usize = pointer
            .strip_prefix("/goals/")?
            .split('/')
            .next()?
            .parse()
            .ok()?;
        Some(registry.goals.get(index)?.id.clone())
    };
    let own = registry.pack_entries().filter(|(name, ..)| *name == pack);
    own.map(|(_, entry, pointer)| (entry.clone(), goal_at(&pointer), pointer))
        .collect()
}

fn has_setting(manifest: &Manifest, key: &str) -> bool {
    let schema = manifest.settings.as_ref();
    schema.is_some_and(|schema| schema["properties"].get(key).is_some())
}

/// The edits that put back what upgrades have dropped and this manifest declares, each with its
/// description. `dropped` has the newest first.
pub(super) fn put_back(
    registry: &Registry,
    manifest: &Manifest,
    dropped: &[Dropped],
) -> (Vec<Edit>, Vec<String>) {
    let mut found = Vec::new();
    for (mut entry, goal_id, pointer) in entries_of(registry, &manifest.name) {
        let at = |key: &str| [steps(&pointer), vec![Step::from(key)]].concat();
        for part in dropped.iter().filter(|part| part.goal_id == goal_id) {
            let name = &part.name;
            let edit = match &part.value {
                Some(value)
                    if has_setting(manifest, name) && !entry.settings.contains_key(name) =>
                {
                    entry.settings.insert(name.clone(), value.clone());
                    Edit::Set(at(name), value.clone())
                }
                None if manifest.action(name).is_some()
                    && !entry.allowed_actions.contains(name) =>
                {
                    entry.allowed_actions.push(name.clone());
                    Edit::Append(at("allowed_actions"), json!(name))
                }
                _ => continue,
            };
            found.push((edit, part.to_string()));
        }
    }
    found.into_iter().unzip()
}

/// The edits that make the pack's entries fit its manifest, and what they drop.
pub(super) fn fit_entries(
    mut document: Document,
    manifest: &Manifest,
    status: AdditionStatus,
) -> Result<(Vec<Edit>, Vec<Dropped>)> {
    let entries = |document: &mut Document| {
        typed(document)
            .map(|registry| entries_of(&registry, &manifest.name))
            .map_err(|violation| entry_mismatch(document, manifest, &violation))
    };
    for (.., pointer) in entries(&mut document)? {
        manifest
            .settings
            .iter()
            .for_each(|settings| document.coerce(&pointer, settings));
    }
    let (mut edits, mut dropped) = (Vec::new(), Vec::new());
    for (mut entry, goal_id, pointer) in entries(&mut document)? {
        let at = |key: &str| [steps(&pointer), vec![Step::from(key)]].concat();
        let mut note = |name: &String, value| {
            let (goal_id, name) = (goal_id.clone(), name.clone());
            dropped.push(Dropped {
                goal_id,
                name,
                value,
            });
        };
        if status == AdditionStatus::Added && entry.enabled {
            entry.enabled = false;
            edits.push(Edit::Set(at("enabled"), false.into()));
        }
        if status == AdditionStatus::Upgraded {
            let gone: Vec<String> = entry
                .allowed_actions
                .extract_if(.., |name| manifest.action(name).is_none())
                .collect();
            gone.iter().for_each(|name| note(name, None));
            edits.extend(
                (!gone.is_empty())
                    .then(|| Edit::Set(at("allowed_actions"), json!(entry.allowed_actions))),
            );
            entry.settings.retain(|key, value| {
                let known = has_setting(manifest, key);
                if !known {
                    note(key, Some(value.clone()));
                    edits.push(Edit::Remove(at(key)));
                }
                known
            });
        }
        entry
            .check_against(manifest)
            .map_err(|violation| entry_mismatch(&document, manifest, &violation.under(&pointer)))?;
    }
    Ok((edits, dropped))
}

fn entry_mismatch(document: &Document, manifest: &Manifest, violation: &Violation) -> Error {
    let (Manifest { name, version, .. }, line) = (manifest, document.line_of(&violation.pointer));
    let message = format!(
        "line {line} of the registry does not fit {name} {version}: {}",
        violation.message
    );
    let hint = format!(
        "{} Write the entry as this component wants it, then add it again.",
        violation.hint
    );
    Error::new(Code::RegistryInvalid, message, hint).with("line", line)
}
