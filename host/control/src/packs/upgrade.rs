//! What changes when one component takes another's place, and whether it may.

use loopx_api::{AdditionStatus, Upgrade};
use loopx_kernel::pack::context::{MAX_PAGE, RowQuery};
use loopx_kernel::pack::manifest::{Collection, Manifest};
use loopx_kernel::pack::rows::Row;
use loopx_kernel::registry::{PackEntry, Registry};
use loopx_kernel::schema::Violation;
use loopx_kernel::{Code, Error, Result};
use loopx_registry::typed;
use loopx_registry::yaml::{Document, Edit, Step};
use loopx_store::{Ledger, Store};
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
    dropped: Vec<String>,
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
        dropped,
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

/// The edits that make the pack's entries fit its manifest, and a description of what they drop.
pub(super) fn fit_entries(
    mut document: Document,
    manifest: &Manifest,
    status: AdditionStatus,
) -> Result<(Vec<Edit>, Vec<String>)> {
    let entries = |document: &mut Document| -> Result<Vec<(PackEntry, String)>> {
        let registry =
            typed(document).map_err(|violation| entry_mismatch(document, manifest, &violation))?;
        let own = registry
            .pack_entries()
            .filter(|(pack, ..)| *pack == manifest.name);
        Ok(own
            .map(|(_, entry, pointer)| (entry.clone(), pointer))
            .collect())
    };
    for (_, pointer) in entries(&mut document)? {
        manifest
            .settings
            .iter()
            .for_each(|settings| document.coerce(&pointer, settings));
    }
    let (mut edits, mut dropped) = (Vec::new(), Vec::new());
    for (mut entry, pointer) in entries(&mut document)? {
        let at = |key: &str| [steps(&pointer), vec![Step::from(key)]].concat();
        let line = document.line_of(&pointer);
        if status == AdditionStatus::Added && entry.enabled {
            entry.enabled = false;
            edits.push(Edit::Set(at("enabled"), false.into()));
        }
        if status == AdditionStatus::Upgraded {
            let gone: Vec<String> = entry
                .allowed_actions
                .extract_if(.., |name| manifest.action(name).is_none())
                .collect();
            dropped.extend(
                gone.iter()
                    .map(|name| format!("the action {name}, in the entry at line {line}")),
            );
            edits.extend(
                (!gone.is_empty())
                    .then(|| Edit::Set(at("allowed_actions"), json!(entry.allowed_actions))),
            );
            entry.settings.retain(|key, _| {
                let known = manifest
                    .settings
                    .as_ref()
                    .is_some_and(|schema| schema["properties"].get(key).is_some());
                if !known {
                    dropped.push(format!("the setting {key}, in the entry at line {line}"));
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

fn declares(manifest: &Manifest, collection: &str, id: &str) -> bool {
    manifest
        .collection(collection)
        .is_some_and(|collection| collection.schemas.iter().any(|schema| schema.id == id))
}

/// Why the first row that does not fit this declaration fails, if there is one.
fn first_unreadable_row(
    store: &Store,
    ledger: &Ledger,
    collection: &Collection,
) -> Result<Option<String>> {
    let mut query = RowQuery {
        limit: Some(MAX_PAGE),
        ..RowQuery::default()
    };
    loop {
        let page = store.page_of_rows(ledger, &query)?;
        for body in &page.items {
            match Row::check(
                collection,
                serde_json::from_str(body).map_err(Error::internal)?,
            ) {
                // The safety filter may have become stricter since the row was stored. That is not
                // the pack's fault.
                Err(error) if error.code == Code::NotPublicSafe => {}
                Err(error) => return Ok(Some(error.message)),
                Ok(row) if store.row(ledger, &row.key_text())?.as_ref() != Some(body) => {
                    return Ok(Some(format!("`{}` has other key fields", row.schema_id())));
                }
                Ok(_) => {}
            }
        }
        query.after = page.next;
        if query.after.is_none() {
            return Ok(None);
        }
    }
}

/// The refusal for a component that cannot read its pack's stored rows, if it cannot.
///
/// All rows are checked: they outlive a removed pack, and a pull can change the pin.
pub(crate) fn find_unreadable_rows(store: &Store, new: &Manifest) -> Result<Option<Error>> {
    for ledger in store
        .ledgers()?
        .iter()
        .filter(|ledger| ledger.pack == new.name)
    {
        let (ids, name) = (store.schema_ids(ledger)?, ledger.collection.as_str());
        let why = match (
            ids.iter().find(|id| !declares(new, name, id)),
            new.collection(name),
        ) {
            (Some(id), _) => Some(format!("it does not declare the schema `{id}`")),
            (None, Some(collection)) => first_unreadable_row(store, ledger, collection)?,
            _ => None,
        };
        if let Some(why) = why {
            let Manifest {
                name: pack,
                version,
                ..
            } = new;
            let goal_id = &ledger.goal_id;
            let message = format!(
                "{pack} {version} cannot read the rows of `{name}` in goal `{goal_id}`: {why}"
            );
            let hint = "The pack's author must keep each old schema as it was, and give a new \
                        shape a new schema id.";
            return Ok(Some(Error::new(Code::PackIncompatible, message, hint)));
        }
    }
    Ok(None)
}
