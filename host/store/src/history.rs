//! The state as it was at an earlier version.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::{GoalId, Result};
use rusqlite::types::Value as Cell;
use rusqlite::{params, params_from_iter};

use crate::records::json_at;
use crate::rows::{INDEX_ROW, UNINDEX_ROW};
use crate::{LedgerName, Store, Tx};

/// A record or a row, by its `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    Record(i64),
    Row(i64),
}

/// A copy in memory of all records and one pack's rows, which can be moved to any version.
/// A move costs as much as what changed in between.
pub struct History<'a> {
    source: &'a Store,
    manifest: Manifest,
    copy: Store,
    version: i64,
    /// For each item and version, its rowid in the history table, or `None` for the current body.
    bodies: BTreeMap<(Item, i64), Option<i64>>,
    changes: BTreeSet<(i64, Item)>,
    /// By goal: the times of all spends, oldest first, and how many of them the copy has.
    spends: HashMap<GoalId, (Vec<i64>, usize)>,
}

const BODIES: &str = "
    SELECT 0, n, version, NULL FROM records
    UNION ALL SELECT 0, record, version, rowid FROM record_history
    UNION ALL SELECT 1, n, r.version, NULL FROM domain_rows r JOIN ledgers l ON l.id = ledger \
                      WHERE pack = ?1
    UNION ALL SELECT 1, n, h.version, h.rowid FROM row_history h
        JOIN domain_rows ON n = h.row JOIN ledgers l ON l.id = ledger WHERE pack = ?1";
const RECORD: &str = "
    SELECT n, kind, id, scope, coalesce(h.live, r.live), coalesce(h.version, r.version), \
                      coalesce(h.body, r.body)
    FROM records r LEFT JOIN record_history h ON h.rowid = ?2 WHERE n = ?1";
const ROW: &str = "
    SELECT goal_id, collection, coalesce(h.key, r.key), coalesce(h.schema_id, r.schema_id),
        coalesce(h.body, r.body)
    FROM domain_rows r JOIN ledgers l ON l.id = ledger LEFT JOIN row_history h ON h.rowid = ?2 \
                   WHERE n = ?1";

impl Store {
    /// The number of a goal's spends. Spends have no version, so replay uses this count.
    pub fn count_spends(&self, goal_id: &GoalId) -> Result<u32> {
        Ok(self
            .one(
                "SELECT count(*) FROM spends WHERE goal_id = ?",
                [goal_id.as_str()],
                |row| row.get(0),
            )?
            .unwrap_or(0))
    }
}

impl<'a> History<'a> {
    /// Starts empty. Rows get the indexes of `manifest`. Hold a snapshot of `source` while this
    /// lives.
    pub fn new(source: &'a Store, manifest: &Manifest) -> Result<Self> {
        let bodies = source.all(BODIES, [&manifest.name], |row| {
            let item = if row.get(0)? {
                Item::Row(row.get(1)?)
            } else {
                Item::Record(row.get(1)?)
            };
            Ok(((item, row.get(2)?), row.get(3)?))
        })?;
        let (copy, id) = (Store::in_memory()?, source.id()?);
        copy.write(|tx| tx.set_note("store_id", &id))?;
        Ok(Self {
            source,
            manifest: manifest.clone(),
            copy,
            version: 0,
            changes: bodies
                .iter()
                .map(|((item, version), _)| (*version, *item))
                .collect(),
            bodies: bodies.into_iter().collect(),
            spends: HashMap::new(),
        })
    }

    /// The store as it was when `version` had just been committed.
    pub fn at(&mut self, version: i64) -> Result<&Store> {
        let (low, high) = (self.version.min(version), self.version.max(version));
        let since = self
            .changes
            .range((low.saturating_add(1), Item::Record(i64::MIN))..);
        let changed: BTreeSet<Item> = since
            .take_while(|(at, _)| *at <= high)
            .map(|(_, item)| *item)
            .collect();
        self.copy.write(|tx| {
            // A key may pass from one row to another, so all are freed first.
            for item in &changed {
                if let Item::Row(n) = item {
                    tx.run("UPDATE domain_rows SET key = n WHERE n = ?", [n])?;
                }
            }
            changed.iter().try_for_each(|&item| {
                let body = self
                    .bodies
                    .range((item, i64::MIN)..=(item, version))
                    .next_back()
                    .map(|(_, place)| *place);
                match item {
                    Item::Record(n) => self.set_record(tx, n, body),
                    Item::Row(n) => self.set_row(tx, n, body),
                }
            })
        })?;
        self.version = version;
        Ok(&self.copy)
    }

    /// Leaves the copy with the goal's first `count` spends.
    pub fn keep_spends(&mut self, goal_id: &GoalId, count: u32) -> Result<()> {
        if !self.spends.contains_key(goal_id) {
            let times = self.source.all(
                "SELECT at FROM spends WHERE goal_id = ? ORDER BY at",
                [goal_id.as_str()],
                |row| row.get(0),
            )?;
            self.spends.insert(goal_id.clone(), (times, 0));
        }
        let Some((times, held)) = self.spends.get_mut(goal_id) else {
            return Ok(());
        };
        let wanted = times.len().min(count as usize);
        self.copy.write(|tx| {
            for (index, at) in times
                .iter()
                .enumerate()
                .take(wanted.max(*held))
                .skip(wanted.min(*held))
            {
                let id = format!("{goal_id} {index}");
                if index < wanted {
                    tx.run(
                        "INSERT INTO spends VALUES (?, ?, ?)",
                        params![id, goal_id.as_str(), at],
                    )?;
                } else {
                    tx.run("DELETE FROM spends WHERE id = ?", [id])?;
                }
            }
            Ok(())
        })?;
        *held = wanted;
        Ok(())
    }

    /// With no `body`, the record did not exist yet.
    fn set_record(&self, tx: &Tx<'_>, n: i64, body: Option<Option<i64>>) -> Result<()> {
        tx.run("DELETE FROM records WHERE n = ?", [n])?;
        let Some(place) = body else { return Ok(()) };
        let cells: Option<Vec<Cell>> = self.source.one(RECORD, params![n, place], |row| {
            (0..7).map(|column| row.get(column)).collect()
        })?;
        let sql = "INSERT INTO records (n, kind, id, scope, live, version, body) VALUES (?, ?, ?, \
                   ?, ?, ?, ?)";
        tx.run(sql, params_from_iter(cells.unwrap_or_default()))
            .map(drop)
    }

    fn set_row(&self, tx: &Tx<'_>, n: i64, body: Option<Option<i64>>) -> Result<()> {
        let found = self.source.one(ROW, params![n, body.flatten()], |row| {
            Ok((
                <(String, String, String, String, String)>::try_from(row)?,
                json_at(row, 4)?,
            ))
        })?;
        let Some(((goal_id, collection, key, schema_id, text), value)) = found else {
            return Ok(());
        };
        let Some(declared) = self.manifest.collection(&collection) else {
            return Ok(());
        };
        let name = LedgerName {
            goal_id: &goal_id.into(),
            pack: &self.manifest.name,
            collection: &collection,
        };
        let ledger = tx.open_ledger(name, declared)?;
        let old = tx.one(
            "DELETE FROM domain_rows WHERE n = ? RETURNING body",
            [n],
            |row| json_at(row, 0),
        )?;
        old.iter()
            .try_for_each(|old| tx.index(UNINDEX_ROW, &ledger, n, old))?;
        let exists = body.is_some() && !schema_id.is_empty();
        if exists {
            let sql = "INSERT INTO domain_rows (n, ledger, key, schema_id, version, body) VALUES \
                       (?, ?, ?, ?, 0, ?)";
            tx.run(sql, params![n, ledger.id, key, schema_id, text])?;
            tx.index(INDEX_ROW, &ledger, n, &value)?;
        }
        let change = i64::from(exists) - i64::from(old.is_some());
        tx.run(
            "UPDATE ledgers SET row_count = row_count + ? WHERE id = ?",
            [change, ledger.id],
        )
        .map(drop)
    }
}

#[cfg(test)]
mod tests {
    use loopx_kernel::Time;
    use loopx_kernel::actor::Actor;
    use loopx_kernel::pack::context::RowQuery;
    use loopx_kernel::pack::rows::Row;
    use loopx_kernel::todo::{Todo, TodoStatus};
    use serde_json::{Value, json};

    use super::*;

    /// All that a pack or the policy could learn.
    fn seen(store: &Store) -> Value {
        let ledger = store
            .ledger(LedgerName {
                goal_id: &"g".into(),
                pack: "p",
                collection: "notes",
            })
            .unwrap()
            .unwrap();
        let pages = [None, Some("by_value".into())].map(|index| {
            store
                .page_of_rows(
                    &ledger,
                    &RowQuery {
                        index,
                        limit: Some(3),
                        ..RowQuery::default()
                    },
                )
                .unwrap()
        });
        let quota = store
            .quota_use(&"g".into(), None, Time::from_millis(100))
            .unwrap();
        json!([
            pages,
            ledger.row_count,
            store.live::<Todo>("g").unwrap(),
            store.list::<Todo>("g").unwrap(),
            quota
        ])
    }

    #[test]
    fn every_version_reads_as_it_did_in_whatever_order_it_is_visited() {
        let manifest: Manifest = serde_json::from_value(json!({
            "schema_version": "", "name": "p", "version": "1",
            "collections": [{"name": "notes",
                "indexes": [{"name": "by_value", "fields": ["/value"]}],
                "schemas": [{"id": "v0", "schema": {},
                    "key": [{"name": "key", "pointer": "/key"}]}]}]}))
        .unwrap();
        let (store, notes) = (Store::in_memory().unwrap(), &manifest.collections[0]);
        let mut states = Vec::new();
        for step in 0..24 {
            let row = Row::check(
                notes,
                json!({"schema_version": "v0", "key": step % 7, "value": step * 5 % 11}),
            );
            let status = if step % 3 == 0 {
                TodoStatus::Done
            } else {
                TodoStatus::Open
            };
            let todo = Todo {
                todo_id: format!("t{}", step % 4).into(),
                goal_id: "g".into(),
                status,
                ..Todo::default()
            };
            let write = |tx: &Tx<'_>| {
                tx.import_row(Actor::Owner.owner("")?, &"g".into(), "p", notes, &row?)?;
                if step % 5 == 4 {
                    let key = json!({"key": step % 3});
                    tx.delete_row(&tx.ledgers()?[0], key.as_object().unwrap())?;
                }
                tx.spend(&step.to_string(), &"g".into(), Time::from_millis(step))?;
                tx.put(&todo)
            };
            store.write(write).unwrap();
            states.push((
                store.version().unwrap(),
                store.count_spends(&"g".into()).unwrap(),
                seen(&store),
            ));
        }
        let mut past = History::new(&store, &manifest).unwrap();
        for index in (0..24)
            .chain((0..24).rev())
            .chain((0..24).map(|step| step * 13 % 24))
        {
            let (version, spends, state) = &states[index];
            past.keep_spends(&"g".into(), *spends).unwrap();
            assert_eq!(
                seen(past.at(*version).unwrap()),
                *state,
                "version {version}"
            );
        }
        assert_eq!(past.at(0).unwrap().list::<Todo>("g").unwrap(), []);
    }
}
