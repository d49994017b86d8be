//! Writes domain rows, one per key, with their history and index entries.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use loopx_kernel::actor::Owner;
use loopx_kernel::pack::manifest::{Collection, Index};
use loopx_kernel::pack::rows::{Row, WriteStatus, key_texts};
use loopx_kernel::{Code, Error, GoalId, Object, Result};
use rusqlite::params;
use serde_json::Value;

use crate::connection::failed;
use crate::records::{id_at, json_at};
use crate::{Snapshot, Store, Tx};

/// What identifies a ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LedgerName<'a> {
    pub goal_id: &'a GoalId,
    pub pack: &'a str,
    pub collection: &'a str,
}

/// One collection of one pack in one goal.
#[derive(Clone, Debug)]
pub struct Ledger {
    pub goal_id: GoalId,
    pub pack: String,
    pub collection: String,
    pub row_count: u32,
    pub(crate) id: i64,
    pub(crate) indexes: Vec<Index>,
    pub(crate) version: i64,
    /// The version that the JSONL file shows, with the number of its last row and its length.
    pub(crate) projected: i64,
    pub(crate) projected_last: i64,
    pub(crate) projected_bytes: i64,
    /// The file's metadata when it was written, which tells whether someone has changed it.
    pub(crate) stamp: String,
}

/// A row as the store has it.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredRow {
    /// Canonical JSON.
    pub key: String,
    pub schema_id: String,
    pub body: String,
}

impl From<&Row> for StoredRow {
    fn from(row: &Row) -> Self {
        Self {
            key: row.key_text(),
            schema_id: row.schema_id().into(),
            body: row.value().to_string(),
        }
    }
}

impl LedgerName<'_> {
    /// The path of its JSONL file, relative to the `.loopx` folder.
    pub fn path(&self) -> PathBuf {
        Path::new("domain-state")
            .join(self.goal_id.as_str())
            .join(self.pack)
            .join(format!("{}.jsonl", self.collection))
    }
}

impl Ledger {
    pub fn name(&self) -> LedgerName<'_> {
        LedgerName {
            goal_id: &self.goal_id,
            pack: &self.pack,
            collection: &self.collection,
        }
    }
}

const LEDGERS: &str = "SELECT goal_id, pack, collection, row_count, id, indexes, version, \
                       projected, projected_last, projected_bytes, stamp FROM ledgers";

fn ledger(row: &rusqlite::Row<'_>) -> rusqlite::Result<Ledger> {
    Ok(Ledger {
        goal_id: id_at(row, 0)?,
        pack: row.get(1)?,
        collection: row.get(2)?,
        row_count: row.get(3)?,
        id: row.get(4)?,
        indexes: json_at(row, 5)?,
        version: row.get(6)?,
        projected: row.get(7)?,
        projected_last: row.get(8)?,
        projected_bytes: row.get(9)?,
        stamp: row.get(10)?,
    })
}

/// The note that keeps `stored_bytes` from reading every row each time.
fn size_note(goal_id: &GoalId, pack: &str) -> String {
    format!("stored:{goal_id}:{pack}")
}

impl Store {
    /// The size of a pack's rows in a goal, with their earlier versions.
    pub fn stored_bytes(&self, goal_id: &GoalId, pack: &str) -> Result<u64> {
        if let Some(noted) = self
            .note(&size_note(goal_id, pack))?
            .and_then(|it| it.parse().ok())
        {
            return Ok(noted);
        }
        let sql = "SELECT coalesce(sum(octet_length(body) + (SELECT \
                   coalesce(sum(octet_length(body)), 0) FROM row_history WHERE row = n)), 0) FROM \
                   domain_rows WHERE ledger IN (SELECT id FROM ledgers WHERE goal_id = ? AND pack \
                   = ?)";
        let bytes = self.one(sql, [goal_id.as_str(), pack], |row| row.get::<_, i64>(0))?;
        Ok(bytes.unwrap_or(0).cast_unsigned())
    }
    pub fn ledgers(&self) -> Result<Vec<Ledger>> {
        self.all(
            &format!("{LEDGERS} ORDER BY goal_id, pack, collection"),
            [],
            ledger,
        )
    }

    pub fn ledger(&self, name: LedgerName<'_>) -> Result<Option<Ledger>> {
        self.one(
            &format!("{LEDGERS} WHERE goal_id = ? AND pack = ? AND collection = ?"),
            [name.goal_id, name.pack, name.collection],
            ledger,
        )
    }

    pub fn has_ledger(&self, name: LedgerName<'_>) -> Result<bool> {
        let sql = "SELECT 1 FROM ledgers WHERE goal_id = ? AND pack = ? AND collection = ?";
        Ok(self
            .one(sql, [name.goal_id, name.pack, name.collection], |_| Ok(()))?
            .is_some())
    }

    /// How many rows of each schema a ledger has.
    pub fn count_by_schema(&self, ledger: &Ledger) -> Result<BTreeMap<String, u32>> {
        let sql = "SELECT schema_id, count(*) FROM domain_rows WHERE ledger = ? AND schema_id != \
                   '' GROUP BY 1";
        let counts = self.all(sql, [ledger.id], |row| <(String, u32)>::try_from(row))?;
        Ok(counts.into_iter().collect())
    }

    /// The ledgers of one pack, in every goal.
    pub fn ledgers_of(&self, pack: &str) -> Result<Vec<Ledger>> {
        let sql = format!("{LEDGERS} WHERE pack = ? ORDER BY goal_id, collection");
        self.all(&sql, [pack], ledger)
    }

    /// Whether the ledger's file, in the `.loopx` folder given, has lines that the store has never
    /// seen.
    pub fn needs_import(&self, folder: &Path, name: LedgerName<'_>) -> Result<bool> {
        // Check the file first: a ledger that another process writes is in the store before its
        // file exists.
        let has_lines = folder
            .join(name.path())
            .metadata()
            .is_ok_and(|file| file.len() > 0);
        Ok(has_lines && !self.has_ledger(name)?)
    }

    /// Refuses a ledger that needs an import.
    pub fn check_imported(&self, folder: &Path, name: LedgerName<'_>) -> Result<()> {
        let LedgerName { goal_id, pack, .. } = name;
        if self.needs_import(folder, name)? {
            return Err(Error::new(
                Code::LedgerNeedsImport,
                format!(
                    ".loopx/{} has rows that the store has never seen, so it was left as it is",
                    name.path().display()
                ),
                format!(
                    "The owner can run `loopx state import --goal-id {goal_id} --pack {pack}`."
                ),
            ));
        }
        Ok(())
    }

    /// A snapshot, taken after rebuilding any indexes that differ from the pack's manifest.
    pub fn indexed_snapshot(
        &self,
        goal_id: &GoalId,
        pack: &str,
        collections: &[Collection],
    ) -> Result<Snapshot<'_>> {
        let snapshot = self.snapshot()?;
        let sql = "SELECT collection, indexes FROM ledgers WHERE goal_id = ? AND pack = ?";
        let built: Vec<(String, Vec<Index>)> = self.all(sql, [goal_id.as_str(), pack], |row| {
            Ok((row.get(0)?, json_at(row, 1)?))
        })?;
        let is_outdated = |declared: &&Collection| {
            built
                .iter()
                .any(|(name, indexes)| *name == declared.name && *indexes != declared.indexes)
        };
        if !collections.iter().any(|declared| is_outdated(&declared)) {
            return Ok(snapshot);
        }
        drop(snapshot);
        self.write(|tx| {
            collections
                .iter()
                .filter(is_outdated)
                .try_for_each(|declared| {
                    tx.open_ledger(
                        LedgerName {
                            goal_id,
                            pack,
                            collection: &declared.name,
                        },
                        declared,
                    )
                    .map(drop)
                })
        })?;
        self.snapshot()
    }
}

impl Tx<'_> {
    /// Stores a row that the owner imports. A pack's rows go through `apply`.
    pub fn import_row(
        &self,
        _: Owner,
        goal_id: &GoalId,
        pack: &str,
        collection: &Collection,
        row: &Row,
    ) -> Result<WriteStatus> {
        let ledger = self.open_ledger(
            LedgerName {
                goal_id,
                pack,
                collection: &collection.name,
            },
            collection,
        )?;
        self.put_row(&ledger, row)
    }

    pub(crate) fn open_ledger(
        &self,
        name: LedgerName<'_>,
        collection: &Collection,
    ) -> Result<Ledger> {
        self.run(
            "INSERT OR IGNORE INTO ledgers (goal_id, pack, collection) VALUES (?, ?, ?)",
            [name.goal_id, name.pack, name.collection],
        )?;
        let mut ledger = self
            .ledger(name)?
            .ok_or_else(|| Error::internal("a new ledger is missing"))?;
        if ledger.indexes != collection.indexes {
            ledger.indexes.clone_from(&collection.indexes);
            let declared = serde_json::to_string(&ledger.indexes).map_err(Error::internal)?;
            self.run(
                "UPDATE ledgers SET indexes = ? WHERE id = ?",
                params![declared, ledger.id],
            )?;
            self.run("DELETE FROM row_index WHERE ledger = ?", [ledger.id])?;
            self.each(
                "SELECT n, body FROM domain_rows WHERE ledger = ? AND schema_id != ''",
                [ledger.id],
                |row| {
                    self.index(
                        INDEX_ROW,
                        &ledger,
                        row.get(0).map_err(failed)?,
                        &json_at(row, 1).map_err(failed)?,
                    )
                },
            )?;
        }
        Ok(ledger)
    }

    pub(crate) fn put_row(&self, ledger: &Ledger, row: &Row) -> Result<WriteStatus> {
        let stored = StoredRow::from(row);
        let sql = "SELECT n, body FROM domain_rows WHERE ledger = ? AND key = ?";
        let old = self.one(sql, params![ledger.id, stored.key], |old| {
            Ok((old.get::<_, i64>(0)?, json_at::<Value>(old, 1)?))
        })?;
        match old {
            Some((_, old)) if old == *row.value() => Ok(WriteStatus::Unchanged),
            Some((n, _)) => {
                self.replace_row(ledger, n, Some(&stored))?;
                Ok(WriteStatus::Updated)
            }
            None => {
                let version = self.note_change(ledger, stored.body.len(), 1)?;
                let StoredRow {
                    key,
                    schema_id,
                    body,
                } = stored;
                let sql = "INSERT INTO domain_rows (ledger, key, schema_id, version, body) VALUES \
                           (?, ?, ?, ?, ?)";
                self.run(sql, params![ledger.id, key, schema_id, version, body])?;
                self.index(INDEX_ROW, ledger, self.last_insert(), row.value())?;
                Ok(WriteStatus::Inserted)
            }
        }
    }

    /// Says whether there was a row with this key.
    pub(crate) fn delete_row(&self, ledger: &Ledger, key: &Object) -> Result<bool> {
        let sql = "SELECT n FROM domain_rows WHERE ledger = ? AND key = ?";
        for key in key_texts(key) {
            if let Some(n) = self.one(sql, params![ledger.id, key], |row| row.get(0))? {
                return self.replace_row(ledger, n, None).map(|()| true);
            }
        }
        Ok(false)
    }

    /// Gives row `n` its next version, or with `None` a tombstone. The earlier one is kept.
    pub(crate) fn replace_row(
        &self,
        ledger: &Ledger,
        n: i64,
        new: Option<&StoredRow>,
    ) -> Result<()> {
        let tombstone = StoredRow {
            key: n.to_string(),
            schema_id: String::new(),
            body: Value::Null.to_string(),
        };
        let StoredRow {
            key,
            schema_id,
            body,
        } = new.unwrap_or(&tombstone);
        let read = || {
            let sql = "SELECT body FROM domain_rows WHERE n = ? AND schema_id != ''";
            self.one(sql, [n], |row| json_at::<Value>(row, 0))
        };
        let old = read()?;
        let added = i64::from(new.is_some()) - i64::from(old.is_some());
        let version = self.note_change(ledger, body.len(), added)?;
        old.map_or(Ok(()), |old| self.index(UNINDEX_ROW, ledger, n, &old))?;
        let sql = "INSERT INTO row_history SELECT n, version, ?2, schema_id, body, key FROM \
                   domain_rows WHERE n = ?1 AND version < ?2";
        self.run(sql, [n, version])?;
        let sql =
            "UPDATE domain_rows SET key = ?, schema_id = ?, version = ?, body = ? WHERE n = ?";
        self.run(sql, params![key, schema_id, version, body, n])?;
        read()?.map_or(Ok(()), |new| self.index(INDEX_ROW, ledger, n, &new))
    }

    /// Counts a change that is about to be made, and gives its version.
    fn note_change(&self, ledger: &Ledger, bytes: usize, rows: i64) -> Result<i64> {
        let stored = self.stored_bytes(&ledger.goal_id, &ledger.pack)? + bytes as u64;
        self.set_note(
            &size_note(&ledger.goal_id, &ledger.pack),
            &stored.to_string(),
        )?;
        let version = self.new_version()?;
        let sql = "UPDATE ledgers SET version = ?, row_count = row_count + ? WHERE id = ?";
        self.run(sql, [version, rows, ledger.id]).map(|_| version)
    }

    pub(crate) fn index(&self, sql: &str, ledger: &Ledger, n: i64, row: &Value) -> Result<()> {
        ledger.indexes.iter().try_for_each(|index| {
            let position = [index.position(row), n.to_be_bytes().into()].concat();
            self.run(sql, params![ledger.id, index.name, position, n])
                .map(drop)
        })
    }
}

pub(crate) const INDEX_ROW: &str = "INSERT INTO row_index VALUES (?, ?, ?, ?)";
pub(crate) const UNINDEX_ROW: &str =
    "DELETE FROM row_index WHERE ledger = ? AND name = ? AND position = ? AND row = ?";
