//! Tries another component on a copy of the store. Only rows that pass reach the store itself.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use loopx_api::{RowChanges, RowCount, ViewChange};
use loopx_kernel::actor::Owner;
use loopx_kernel::pack::limits::{Limit, Limits, MIB};
use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::pack::version::{Dropped, PackVersion, VersionChange};
use loopx_kernel::registry::Registry;
use loopx_kernel::{Code, Error, GoalId, Result};
use loopx_registry::RegistryFile;
use loopx_store::{LedgerName, Store, Tx};

use super::Pack;
use super::catalog::Catalog;
use super::invocation::PackRunner;
use super::migration::Migration;
use super::row_rollback::Restoration;
use super::versions::{find_unreadable_rows, store_once, versions_of};
use super::view_probe::{RowKind, Shown, ViewProbe};
use crate::context::RequestContext;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

/// A component that is to take over a pack's rows.
pub(crate) struct Successor<'a> {
    pub pack: &'a Arc<Pack>,
    /// The registry as it will be, with the component's pin.
    pub registry: Rc<RegistryFile>,
    pub change: VersionChange,
    pub dropped: Vec<Dropped>,
    /// The owner accepts that rows of an older shape may go out of sight.
    pub keep_old_rows: bool,
}

/// A change of component that has passed every check, and is not stored yet.
pub(crate) struct Rehearsal {
    /// The pack's history afterwards.
    versions: Vec<PackVersion>,
    /// The copy with the new rows, and the version at which it was made.
    copy: Option<(Store, i64)>,
    /// None if the rows stay with their component, or never had one.
    pub changes: Option<RowChanges>,
}

impl Rehearsal {
    /// Stores the rows and the history.
    pub fn commit(&self, owner: Owner, tx: &Tx<'_>) -> Result<()> {
        for version in &self.versions {
            if !store_once(tx, version)? {
                let message = format!("pack `{}` was replaced meanwhile", version.pack);
                return Err(Error::new(
                    Code::Conflict,
                    message,
                    "Run the command again.",
                ));
            }
        }
        match (&self.copy, self.versions.last()) {
            (Some((copy, base)), Some(last)) => tx.adopt_rows(owner, &last.pack, copy, *base),
            _ => Ok(()),
        }
    }

    /// What the owner's consent is bound to. A view may show the time, so it is left out.
    pub fn subject(&self) -> Option<RowChanges> {
        let views = Vec::new();
        self.changes
            .clone()
            .map(|changes| RowChanges { views, ..changes })
    }
}

/// Rehearses upgrades and rollbacks.
pub struct Rehearsals<'a> {
    pub(crate) context: &'a RequestContext<'a>,

    pub(crate) catalog: &'a Catalog<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) runner: &'a PackRunner<'a>,
}

impl Rehearsals<'_> {
    /// The registry in force; while the file is invalid, whatever can be read of it.
    fn registry_before(&self) -> Result<Registry> {
        match self.registry.current() {
            Ok(registry) => Ok(Registry::clone(&registry)),
            Err(_) => Ok(self.registry.unchecked()?.0),
        }
    }

    /// The pack's versions, oldest first. The rows belong to the last.
    pub(crate) fn history(&self, name: &str) -> Result<Vec<PackVersion>> {
        let registry = self.registry_before()?;
        let manifest = self.catalog.known_manifest(&registry, name);
        let pinned = registry.packs.get(name).zip(manifest.as_deref());
        versions_of(self.storage.store()?, name, pinned, self.context.now())
    }

    /// The component of an earlier version, if the project has it.
    fn load(&self, version: &PackVersion) -> Result<Arc<Pack>> {
        let mut registry = self.registry_before()?;
        registry
            .packs
            .insert(version.pack.clone(), version.pin.clone());
        self.catalog.pinned(&registry, &version.pack)
    }

    /// Refuses a component that would lose or hide a row, or whose view fails.
    pub(crate) fn rehearse(&self, next: Successor<'_>) -> Result<Rehearsal> {
        let (name, manifest) = (next.pack.name(), &*next.pack.manifest);
        let (mut versions, store) = (self.history(name)?, self.storage.store()?);
        let last = versions.last().cloned();
        if last
            .as_ref()
            .is_some_and(|last| last.pin.sha256 == next.pack.digest)
        {
            find_unreadable_rows(store, manifest)?.map_or(Ok(()), Err)?;
            return Ok(Rehearsal {
                versions,
                copy: None,
                changes: None,
            });
        }
        let pin = next.registry.packs.get(name).cloned();
        let pin = pin.ok_or_else(|| Error::internal("a new component has no pin"))?;
        let mut version = PackVersion::new(
            versions.len(),
            manifest,
            pin,
            next.change,
            self.context.now(),
        );
        version.dropped.clone_from(&next.dropped);
        versions.push(version);
        if last.is_none() && store.ledgers_of(name)?.is_empty() {
            return Ok(Rehearsal {
                versions,
                copy: None,
                changes: None,
            });
        }
        let _progress = (self.context.envelope.progress.begin)("Trying it on a copy of the rows");
        let copy = store.scratch_copy()?;
        let base = copy.version()?;
        let changes = self.try_on(&copy, last.as_ref(), &next)?;
        Ok(Rehearsal {
            versions,
            copy: Some((copy, base)),
            changes: Some(changes),
        })
    }

    fn try_on(
        &self,
        copy: &Store,
        last: Option<&PackVersion>,
        next: &Successor<'_>,
    ) -> Result<RowChanges> {
        let (name, manifest) = (next.pack.name(), &*next.pack.manifest);
        let is_rollback = next.change == VersionChange::RolledBack;
        let counts_before = count_rows(copy, name)?;
        let goals = goals_to_view(copy, &next.registry, name)?;
        let probe =
            |pack: Arc<Pack>, registry| ViewProbe::new(self.runner, copy, pack, registry, &goals);

        let old_registry = self
            .registry
            .current()
            .unwrap_or_else(|_| next.registry.clone());
        let old = last.and_then(|last| self.load(last).ok());
        let old = old.map(|pack| probe(pack, old_registry)).transpose()?;
        let mut at_risk = Vec::new();
        if let Some(last) = last.filter(|_| !is_rollback && !next.keep_old_rows) {
            for kind in counts_before.keys() {
                if may_be_hidden(kind, last, manifest, old.as_ref())? {
                    at_risk.push(kind);
                }
            }
        }

        let mut changes = RowChanges::default();
        self.change_rows(copy, next, &mut changes)?;
        find_unreadable_rows(copy, manifest)?.map_or(Ok(()), Err)?;

        let new = probe(next.pack.clone(), next.registry.clone())?;
        for (goal_id, after) in &new.shown {
            let before = old.as_ref().and_then(|old| old.shown.get(goal_id));
            if !is_rollback && before.is_some_and(|before| before.0.is_ok()) {
                check_view(next, goal_id, after)?;
            }
            let (before, after) = (before.map(Shown::summary), after.summary());
            if !after.is_empty() || before.as_ref().is_some_and(|it| !it.is_empty()) {
                changes.views.push(ViewChange {
                    goal_id: goal_id.clone(),
                    before,
                    after,
                });
            }
        }
        for kind in at_risk {
            if !new.shows(kind)? {
                return Err(would_hide(manifest, kind, counts_before[kind]));
            }
        }

        let counts_after = count_rows(copy, name)?;
        let kinds: BTreeSet<_> = counts_before.keys().chain(counts_after.keys()).collect();
        let count = |kind: &RowKind| RowCount {
            goal_id: kind.goal_id.clone(),
            collection: kind.collection.clone(),
            schema: kind.schema.clone(),
            before: counts_before.get(kind).copied().unwrap_or(0),
            after: counts_after.get(kind).copied().unwrap_or(0),
        };
        changes.counts = kinds.into_iter().map(count).collect();
        Ok(changes)
    }

    fn change_rows(
        &self,
        copy: &Store,
        next: &Successor<'_>,
        changes: &mut RowChanges,
    ) -> Result<()> {
        let (pack, secrets) = (&**next.pack, &self.registry.credentials().secrets);
        for ledger in copy.ledgers_of(pack.name())? {
            let declared = pack.manifest.collection(&ledger.collection);
            let authority = next.registry.authority(pack.name(), Some(&ledger.goal_id));
            let (context, limits): (_, Limits) = (self.context, authority.entry.limits);
            let migration = declared.map(|collection| Migration {
                context,
                pack,
                collection,
                limits,
                secrets,
            });
            let migrated = changes.migrated;
            copy.write(|tx| {
                Restoration::new(tx, &ledger, declared)?.run(next.change, changes, |changes| {
                    migration.map_or(Ok(()), |it| it.run(tx, &ledger, changes))
                })
            })
            .map_err(|error| authority.qualify_limit_hint(error))?;
            let stored = copy.stored_bytes(&ledger.goal_id, pack.name())?;
            if changes.migrated > migrated && stored > limits.stored_mib.saturating_mul(MIB) {
                return Err(authority.overrun(Limit::Stored));
            }
        }
        Ok(())
    }
}

fn count_rows(store: &Store, pack: &str) -> Result<BTreeMap<RowKind, u32>> {
    let mut counts = BTreeMap::new();
    for ledger in store.ledgers_of(pack)? {
        for (schema, count) in store.count_by_schema(&ledger)? {
            let LedgerName {
                goal_id,
                collection,
                ..
            } = ledger.name();
            let (goal_id, collection) = (goal_id.clone(), collection.into());
            counts.insert(
                RowKind {
                    goal_id,
                    collection,
                    schema,
                },
                count,
            );
        }
    }
    Ok(counts)
}

/// The goals in which the pack is enabled or has rows.
fn goals_to_view(store: &Store, registry: &Registry, pack: &str) -> Result<BTreeSet<GoalId>> {
    let listed = registry.goals.iter().map(|goal| goal.id.clone());
    let enabled = listed
        .chain(store.goal_ids()?)
        .filter(|id| registry.authority(pack, Some(id)).entry.enabled);
    let with_rows = store
        .ledgers_of(pack)?
        .into_iter()
        .map(|ledger| ledger.goal_id);
    Ok(enabled
        .chain(with_rows)
        .filter(|id| registry.goal(id).is_ok())
        .collect())
}

/// Whether the new manifest keeps this kind of row, and adds one that may take its place: one with
/// the same key, or any if the old view showed these rows.
fn may_be_hidden(
    kind: &RowKind,
    last: &PackVersion,
    new: &Manifest,
    old_view: Option<&ViewProbe<'_>>,
) -> Result<bool> {
    let Some(kept) = new
        .collection(&kind.collection)
        .and_then(|it| it.schema(&kind.schema))
    else {
        return Ok(false);
    };
    let declared = new.collections.iter().flat_map(|collection| {
        collection
            .schemas
            .iter()
            .map(|schema| (&collection.name, schema))
    });
    let added: Vec<_> = declared
        .filter(|(name, it)| !last.declares(name, &it.id))
        .collect();
    if added
        .iter()
        .any(|(name, it)| **name == kind.collection && it.key_names() == kept.key_names())
    {
        return Ok(true);
    }
    old_view
        .filter(|_| !added.is_empty())
        .map_or(Ok(false), |view| view.shows(kind))
}

fn would_hide(Manifest { name, version, .. }: &Manifest, kind: &RowKind, count: u32) -> Error {
    let RowKind {
        goal_id,
        collection,
        schema,
    } = kind;
    let message = format!(
        "{name} {version} would hide {count} row(s) of `{collection}` in goal `{goal_id}`: it has \
         a new kind of row, no migration from `{schema}`, and a view that does not show them"
    );
    let hint = "The pack's author can supply a migration. If the pack does still use these rows, \
                the owner can run `loopx pack add` with --keep-old-rows.";
    Error::new(Code::PackIncompatible, message, hint)
}

/// A pack that is not enabled has no settings, so it may refuse.
fn check_view(next: &Successor<'_>, goal_id: &GoalId, shown: &Shown) -> Result<()> {
    let Manifest { name, version, .. } = &*next.pack.manifest;
    let is_enabled = next.registry.authority(name, Some(goal_id)).entry.enabled;
    match shown.0.clone() {
        Err(error) if is_enabled || error.code != Code::PackRefused => {
            let message = format!(
                "the view of {name} {version} fails in goal `{goal_id}`, so nothing was changed: \
                 {error}"
            );
            Err(Error { message, ..error })
        }
        _ => Ok(()),
    }
}
