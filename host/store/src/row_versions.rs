//! Reads each row's versions, and rewrites rows in place, for a pack's upgrades and rollbacks.

use std::collections::HashMap;

use loopx_kernel::actor::Owner;
use loopx_kernel::pack::version::{PackVersion, VersionChange};
use loopx_kernel::record::Record;
use loopx_kernel::{Code, Error, Result};
use rusqlite::params;

use crate::records::json_at;
use crate::{Ledger, Store, StoredRow, Tx};

/// One version of one row.
#[derive(Clone, Debug, PartialEq)]
pub struct RowVersion {
    /// The row's number, which is its place in its ledger for life.
    pub n: i64,
    /// The store's version that wrote it.
    pub version: i64,
    /// None if it was deleted.
    pub row: Option<StoredRow>,
}

fn row_version(row: &rusqlite::Row<'_>) -> rusqlite::Result<RowVersion> {
    let (n, version, key, schema_id, body) = row.try_into()?;
    let stored = StoredRow {
        key,
        schema_id,
        body,
    };
    Ok(RowVersion {
        n,
        version,
        row: Some(stored).filter(|stored| !stored.schema_id.is_empty()),
    })
}

impl Store {
    /// The present version of each of the ledger's rows, deleted ones too, oldest row first.
    /// Each is read when it is reached, so the rows can be rewritten meanwhile.
    pub fn row_versions(
        &self,
        ledger: &Ledger,
    ) -> Result<impl Iterator<Item = Result<RowVersion>>> {
        let sql = "SELECT n FROM domain_rows WHERE ledger = ? ORDER BY n";
        let numbers: Vec<i64> = self.all(sql, [ledger.id], |row| row.get(0))?;
        let sql = "SELECT n, version, key, schema_id, body FROM domain_rows WHERE n = ?";
        let read = |n: i64| self.one(sql, [n], row_version).transpose();
        Ok(numbers.into_iter().filter_map(read))
    }

    /// The version that `later` replaced, if any.
    pub fn version_before(&self, later: &RowVersion) -> Result<Option<RowVersion>> {
        let sql = "SELECT row, version, key, schema_id, body FROM row_history WHERE row = ? AND \
                   replaced = ?";
        self.one(sql, [later.n, later.version], row_version)
    }

    /// The store's versions at which the pack's component changed. Rows of those versions were
    /// written by a migration or a rollback, and not by the pack's work.
    pub fn component_changes(&self, pack: &str) -> Result<HashMap<i64, VersionChange>> {
        // The last of those that one transaction stored is the one that it made.
        let sql = "SELECT version, body FROM records WHERE kind = ? AND scope = ? ORDER BY n";
        let changes = self.all(sql, [PackVersion::KIND, pack], |row| {
            Ok((row.get(0)?, json_at::<PackVersion>(row, 1)?.change))
        })?;
        let is_change = |(_, change): &(i64, _)| *change != VersionChange::Found;
        Ok(changes.into_iter().filter(is_change).collect())
    }
}

/// A change to many rows of one ledger, in which rows may take each other's keys.
pub struct Rewrite<'a> {
    tx: &'a Tx<'a>,
    ledger: &'a Ledger,
    /// The rows that get a new key in `finish`.
    rekeyed: Vec<(i64, String)>,
}

impl Rewrite<'_> {
    /// Replaces a row, or with `None` deletes it.
    pub fn set(&mut self, old: &RowVersion, mut new: Option<StoredRow>) -> Result<()> {
        let old_key = old.row.as_ref().map(|row| &row.key);
        if let Some(row) = new.as_mut().filter(|row| Some(&row.key) != old_key) {
            let key = std::mem::replace(&mut row.key, old.n.to_string());
            self.rekeyed.push((old.n, key));
        }
        self.tx.replace_row(self.ledger, old.n, new.as_ref())
    }

    /// Deletes each row whose new key another row has, and gives those keys.
    pub fn finish(self) -> Result<Vec<String>> {
        let mut taken = Vec::new();
        for (n, key) in self.rekeyed.into_iter().rev() {
            let sql = "UPDATE OR IGNORE domain_rows SET key = ? WHERE n = ?";
            if self.tx.run(sql, params![key, n])? == 0 {
                self.tx.replace_row(self.ledger, n, None)?;
                taken.push(key);
            }
        }
        Ok(taken)
    }
}

impl Tx<'_> {
    /// Starts to rewrite a ledger's rows.
    pub fn rewrite<'a>(&'a self, ledger: &'a Ledger) -> Rewrite<'a> {
        Rewrite {
            tx: self,
            ledger,
            rekeyed: Vec::new(),
        }
    }

    /// Takes over the pack's rows from `copy`, a scratch copy that was made at version `base`.
    /// It refuses if the pack has written since then.
    pub fn adopt_rows(&self, _: Owner, pack: &str, copy: &Store, base: i64) -> Result<()> {
        for ledger in self.ledgers_of(pack)? {
            if ledger.version > base {
                let message = format!("pack `{pack}` wrote rows meanwhile, so nothing was changed");
                let hint = "Run the command again. If the pack is busy, pause its goals first.";
                return Err(Error::new(Code::Conflict, message, hint));
            }
            let mut rewrite = self.rewrite(&ledger);
            for (old, new) in self.row_versions(&ledger)?.zip(copy.row_versions(&ledger)?) {
                let (old, new) = (old?, new?);
                if old.row != new.row {
                    rewrite.set(&old, new.row)?;
                }
            }
            if !rewrite.finish()?.is_empty() {
                return Err(Error::internal("two rows of a copy have one key"));
            }
        }
        Ok(())
    }
}
