//! Which component a pack's stored rows belong to, and whether another can read them.

use loopx_kernel::pack::manifest::{Collection, Manifest};
use loopx_kernel::pack::rows::Row;
use loopx_kernel::pack::version::{PackVersion, VersionChange};
use loopx_kernel::record::Record;
use loopx_kernel::registry::{Pin, Registry};
use loopx_kernel::{Code, Error, Result, Time};
use loopx_store::{Ledger, Store, StoredRow, Tx};

use super::Pack;

/// Whether the component can take over the rows as they are. This reads no row if `last` is known.
fn needs_no_upgrade(
    store: &Store,
    last: Option<&PackVersion>,
    manifest: &Manifest,
) -> Result<bool> {
    let ledgers = store.ledgers_of(&manifest.name)?;
    if let Some(last) = last {
        return Ok(last.has_shape_of(manifest) || ledgers.iter().all(|it| it.row_count == 0));
    }
    for ledger in &ledgers {
        let declared = manifest.collection(&ledger.collection);
        let is_declared = |id: &String| declared.is_some_and(|it| it.schema(id).is_some());
        if !store.count_by_schema(ledger)?.keys().all(is_declared) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The pack's versions, oldest first. They end with the pinned one, stored or not, unless its
/// upgrade is still to be made.
pub(crate) fn versions_of(
    store: &Store,
    name: &str,
    pinned: Option<(&Pin, &Manifest)>,
    now: Time,
) -> Result<Vec<PackVersion>> {
    let mut versions = store.list::<PackVersion>(name)?;
    if let Some((pin, manifest)) = pinned
        && versions
            .last()
            .is_none_or(|last| last.pin.sha256 != pin.sha256)
        && needs_no_upgrade(store, versions.last(), manifest)?
    {
        let change = VersionChange::Found;
        versions.push(PackVersion::new(
            versions.len(),
            manifest,
            pin.clone(),
            change,
            now,
        ));
    }
    Ok(versions)
}

/// Refuses to let a third-party component at rows that are not its own yet, as after an edit of its
/// pin. Gives its version, if the store has no record of it.
pub(crate) fn check_version(
    store: &Store,
    registry: &Registry,
    pack: &Pack,
    now: Time,
) -> Result<Option<PackVersion>> {
    let (name, version) = (pack.name(), &pack.manifest.version);
    let Some(pin) = registry.packs.get(name) else {
        return Ok(None);
    };
    if pin.sha256 != pack.digest {
        let message = format!("pack `{name}` was replaced while it ran");
        return Err(Error::new(
            Code::Conflict,
            message,
            "Run the command again.",
        ));
    }
    if store
        .newest::<PackVersion>(name, 0, 1)?
        .iter()
        .any(|last| last.pin.sha256 == pin.sha256)
    {
        return Ok(None);
    }
    let last = versions_of(store, name, Some((pin, &pack.manifest)), now)?.pop();
    last.filter(|last| last.pin.sha256 == pin.sha256)
        .map(Some)
        .ok_or_else(|| {
            let message = format!("{name} {version} is pinned, but its rows are another version's");
            let hint = format!(
                "The owner can run `loopx registry accept` to upgrade them, or `loopx pack \
                 rollback {name}` if this version is the older one."
            );
            Error::new(Code::PackIncompatible, message, hint)
        })
}

/// Stores a version, unless another has taken its place. Says whether the store now has its pin
/// there.
pub(super) fn store_once(tx: &Tx<'_>, version: &PackVersion) -> Result<bool> {
    match tx.find::<PackVersion>(version.id())? {
        Some(stored) => Ok(stored.pin.sha256 == version.pin.sha256),
        None => tx.put(version).map(|()| true),
    }
}

/// Why a component that declares this collection cannot read the row, if it cannot.
pub(super) fn why_unreadable(
    declared: Option<&Collection>,
    stored: &StoredRow,
) -> Result<Option<String>> {
    let id = &stored.schema_id;
    let Some(collection) = declared.filter(|it| it.schema(id).is_some()) else {
        return Ok(Some(format!(
            "it does not declare the schema `{id}`, and has no migration for it"
        )));
    };
    let value = serde_json::from_str(&stored.body).map_err(Error::internal)?;
    Ok(match Row::check(collection, value) {
        // The safety filter may have become stricter since the row was stored. That is not the
        // pack's fault.
        Err(error) if error.code == Code::NotPublicSafe => None,
        Err(error) => Some(error.message),
        Ok(row) if row.key_text() != stored.key => Some(format!("`{id}` has other key fields")),
        Ok(_) => None,
    })
}

/// The refusal for a component that cannot read its pack's stored rows, if it cannot.
///
/// All rows are checked: they outlive a removed pack, and a pull can change the pin.
pub(crate) fn find_unreadable_rows(store: &Store, new: &Manifest) -> Result<Option<Error>> {
    for ledger in store.ledgers_of(&new.name)? {
        for version in store.row_versions(&ledger)? {
            if let Some(row) = version?.row
                && let Some(why) = why_unreadable(new.collection(&ledger.collection), &row)?
            {
                return Ok(Some(cannot_read(new, &ledger, &why)));
            }
        }
    }
    Ok(None)
}

fn cannot_read(Manifest { name, version, .. }: &Manifest, ledger: &Ledger, why: &str) -> Error {
    let Ledger {
        goal_id,
        collection,
        ..
    } = ledger;
    let message = format!(
        "{name} {version} cannot read the rows of `{collection}` in goal `{goal_id}`: {why}"
    );
    let hint = format!(
        "The pack's author must give a new shape a new schema id, and supply a migration from the \
         old one. To return to an older version, use `loopx pack rollback {name}`."
    );
    Error::new(Code::PackIncompatible, message, hint)
}
