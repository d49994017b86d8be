//! Returns a pack's rows to the newest versions that a component can read: earlier ones for a
//! rollback, and for any component the work that a rollback left behind.

use std::collections::HashMap;

use loopx_api::{MAX_NAMED_ROWS, RowChanges};
use loopx_kernel::Result;
use loopx_kernel::pack::manifest::Collection;
use loopx_kernel::pack::rows::describe_key;
use loopx_kernel::pack::version::VersionChange;
use loopx_store::{Ledger, Rewrite, RowVersion, StoredRow, Tx};

use super::versions::why_unreadable;

/// One ledger's rows, as a component is about to take them over.
pub(super) struct Restoration<'a> {
    tx: &'a Tx<'a>,
    ledger: &'a Ledger,
    /// The ledger's collection in the component, if that has it.
    declared: Option<&'a Collection>,
    /// By the store's version. Rows of all other versions are the pack's own work.
    component_changes: HashMap<i64, VersionChange>,
}

impl<'a> Restoration<'a> {
    pub fn new(
        tx: &'a Tx<'a>,
        ledger: &'a Ledger,
        declared: Option<&'a Collection>,
    ) -> Result<Self> {
        Ok(Self {
            tx,
            ledger,
            declared,
            component_changes: tx.component_changes(&ledger.pack)?,
        })
    }

    /// Restores the rows, and has `migrate` bring those of older schemas up to date.
    pub fn run(
        &self,
        change: VersionChange,
        changes: &mut RowChanges,
        migrate: impl FnOnce(&mut RowChanges) -> Result<()>,
    ) -> Result<()> {
        let (mut old_shapes, mut own_shapes) =
            (self.tx.rewrite(self.ledger), self.tx.rewrite(self.ledger));
        for current in self.tx.row_versions(self.ledger)? {
            let current = current?;
            let (row, skipped_work) = match change {
                VersionChange::RolledBack => self.newest_usable(&current)?,
                _ => (self.work_under(&current)?.or(current.row.clone()), false),
            };
            if row == current.row {
                continue;
            }
            if let Some(lost) = current.row.as_ref().filter(|_| skipped_work) {
                let what = if row.is_some() {
                    "its later changes"
                } else {
                    "the whole row"
                };
                self.leave_behind(&lost.key, what, changes);
            }
            changes.restored += u64::from(row.is_some());
            if row.as_ref().is_some_and(|row| self.is_migrated(row)) {
                old_shapes.set(&current, row)?;
            } else {
                own_shapes.set(&current, row)?;
            }
        }
        // A migration may change keys, so keys of the two shapes must not be compared.
        self.finish(old_shapes, changes)?;
        migrate(changes)?;
        self.finish(own_shapes, changes)
    }

    fn finish(&self, rewrite: Rewrite<'_>, changes: &mut RowChanges) -> Result<()> {
        for key in rewrite.finish()? {
            changes.restored -= 1;
            self.leave_behind(&key, "a second row that had this key", changes);
        }
        Ok(())
    }

    fn leave_behind(&self, key: &str, what: &str, changes: &mut RowChanges) {
        changes.left_behind += 1;
        if changes.left_behind_rows.len() < MAX_NAMED_ROWS {
            let key = serde_json::from_str(key).unwrap_or_default();
            let row = describe_key(&self.ledger.collection, &key);
            let named = format!("{row}, in goal {}: {what}", self.ledger.goal_id);
            changes.left_behind_rows.push(named);
        }
    }

    fn is_migrated(&self, row: &StoredRow) -> bool {
        self.declared
            .is_some_and(|it| it.migrates.contains(&row.schema_id))
    }

    fn is_readable(&self, row: &StoredRow) -> Result<bool> {
        Ok(why_unreadable(self.declared, row)?.is_none())
    }

    /// The row's newest version that the component can read or migrate, and whether the pack's own
    /// work came after it. A row that the pack deleted stays deleted.
    fn newest_usable(&self, current: &RowVersion) -> Result<(Option<StoredRow>, bool)> {
        let (mut next, mut skipped_work) = (Some(current.clone()), false);
        while let Some(version) = next {
            let is_work = !self.component_changes.contains_key(&version.version);
            let is_usable = match &version.row {
                Some(row) if !self.is_migrated(row) => self.is_readable(row)?,
                _ => is_work,
            };
            if is_usable {
                return Ok((self.work_under(&version)?.or(version.row), skipped_work));
            }
            skipped_work |= is_work;
            next = self.tx.version_before(&version)?;
        }
        Ok((None, skipped_work))
    }

    /// If a rollback wrote `copy`, the work that it left behind, where the component can use that.
    fn work_under(&self, copy: &RowVersion) -> Result<Option<StoredRow>> {
        if self.component_changes.get(&copy.version) != Some(&VersionChange::RolledBack) {
            return Ok(None);
        }
        let mut next = self.tx.version_before(copy)?;
        while let Some(version) = next {
            match (self.component_changes.get(&version.version), &version.row) {
                (None, Some(row)) if self.is_migrated(row) || self.is_readable(row)? => {
                    return Ok(version.row);
                }
                (None, _) => break,
                // The copy is of a migration's result, and no work came between.
                (Some(change), row) if *change != VersionChange::RolledBack && *row == copy.row => {
                    break;
                }
                _ => next = self.tx.version_before(&version)?,
            }
        }
        Ok(None)
    }
}
