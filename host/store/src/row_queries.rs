//! Reading domain rows: by key, or counted and paged in the order of an index.

use loopx_kernel::names::not_found;
use loopx_kernel::pack::context::{Page, RowQuery, page_size};
use loopx_kernel::pack::rows::{key_texts, sort_bytes};
use loopx_kernel::{Error, Object, Result};
use rusqlite::params;

use crate::records::sql_count;
use crate::{Ledger, Store};

/// A page ends early past this size, so that large rows cannot fill the host's memory.
const PAGE_BYTES: usize = 4 << 20;

/// The positions strictly between two byte strings.
struct Range(Vec<u8>, Vec<u8>);

impl Range {
    fn of(ledger: &Ledger, query: &RowQuery) -> Result<Self> {
        let declared = |name: &String| {
            let index = ledger.indexes.iter().find(|index| index.name == *name);
            index.ok_or_else(|| {
                not_found(
                    "index",
                    name,
                    ledger.indexes.iter().map(|index| &index.name),
                )
            })
        };
        if query.prefix.len()
            > query
                .index
                .as_ref()
                .map(declared)
                .transpose()?
                .map_or(0, |index| index.fields.len())
        {
            return Err(Error::invalid(
                "the query's `prefix` is longer than its index",
                "Give at most one value a field.",
            ));
        }
        let prefix = sort_bytes(&query.prefix);
        let mut range = Self(prefix.clone(), [prefix, vec![0xFF]].concat());
        if let Some(after) = &query.after {
            let after = hex::decode(after).map_err(|_| {
                Error::invalid(
                    "`after` is not a cursor",
                    "Pass the `next` of the page before.",
                )
            })?;
            if query.descending {
                range.1 = range.1.min(after)
            } else {
                range.0 = range.0.max(after)
            }
        }
        Ok(range)
    }
}

/// Without an index, a position is the row's number.
fn row_number(position: &[u8]) -> Option<i64> {
    position.try_into().ok().map(i64::from_be_bytes)
}

impl Store {
    /// The row with these key fields.
    pub fn row(&self, ledger: &Ledger, key: &Object) -> Result<Option<String>> {
        let sql = "SELECT body FROM domain_rows WHERE ledger = ? AND key = ?";
        let find = |key| self.one(sql, params![ledger.id, key], |row| row.get(0));
        let texts = key_texts(key).into_iter();
        texts.map(find).find_map(Result::transpose).transpose()
    }

    pub fn count_rows(&self, ledger: &Ledger, query: &RowQuery) -> Result<u64> {
        let Range(low, high) = Range::of(
            ledger,
            &RowQuery {
                after: None,
                ..query.clone()
            },
        )?;
        if query.prefix.is_empty() {
            return Ok(ledger.row_count.into());
        }
        let sql = "SELECT count(*) FROM row_index WHERE ledger = ? AND name = ? AND position > ? \
                   AND position < ?";
        Ok(self
            .one(sql, params![ledger.id, query.index, low, high], |row| {
                row.get::<_, u32>(0)
            })?
            .unwrap_or(0)
            .into())
    }

    pub fn page_of_rows(&self, ledger: &Ledger, query: &RowQuery) -> Result<Page> {
        let (Range(low, high), size) = (Range::of(ledger, query)?, page_size(query.limit));
        let (order, limit) = (
            if query.descending { "DESC" } else { "ASC" },
            sql_count(size + 1),
        );
        let found: Vec<(Vec<u8>, i64)> = if let Some(index) = &query.index {
            let sql = format!(
                "SELECT position, row FROM row_index WHERE ledger = ? AND name = ? AND position > \
                 ? AND position < ?
                 ORDER BY position {order} LIMIT ?"
            );
            self.all(&sql, params![ledger.id, index, low, high, limit], |row| {
                Ok((row.get(0)?, row.get(1)?))
            })?
        } else {
            let sql = format!(
                "SELECT n FROM domain_rows WHERE ledger = ? AND n > ? AND n < ? AND schema_id != \
                 '' ORDER BY n {order} LIMIT ?"
            );
            let (low, high) = (
                row_number(&low).unwrap_or(0),
                row_number(&high).unwrap_or(i64::MAX),
            );
            self.all(&sql, params![ledger.id, low, high, limit], |row| {
                row.get(0).map(|n: i64| (n.to_be_bytes().into(), n))
            })?
        };
        let (mut page, mut bytes) = (Page::default(), 0);
        for (position, n) in &found {
            let body: String = self
                .one("SELECT body FROM domain_rows WHERE n = ?", [n], |row| {
                    row.get(0)
                })?
                .unwrap_or_default();
            bytes += body.len();
            page.items.push(body);
            if page.items.len() == size || bytes > PAGE_BYTES {
                page.next = (page.items.len() < found.len()).then(|| hex::encode(position));
                break;
            }
        }
        Ok(page)
    }
}

#[cfg(test)]
mod tests {
    use loopx_kernel::actor::Actor;
    use loopx_kernel::pack::manifest::Collection;
    use loopx_kernel::pack::rows::Row;
    use serde_json::{Value, json};

    use super::*;
    use crate::LedgerName;

    fn collection(fields: &[&str]) -> Collection {
        let schemas =
            json!([{"id": "v0", "schema": {}, "key": [{"name": "id", "pointer": "/id"}]}]);
        serde_json::from_value(
            json!({"name": "c", "schemas": schemas, "indexes": [{"name": "i", "fields": fields}]}),
        )
        .unwrap()
    }

    /// Every id that the query finds, read two at a time.
    fn ids(store: &Store, mut query: Value) -> Vec<i64> {
        let ledger = store
            .ledger(LedgerName {
                goal_id: &"g".into(),
                pack: "p",
                collection: "c",
            })
            .unwrap()
            .unwrap();
        let mut ids = Vec::new();
        query["limit"] = 2.into();
        loop {
            let typed = serde_json::from_value(query.clone()).unwrap();
            let page = store.page_of_rows(&ledger, &typed).unwrap();
            ids.extend(page.items.iter().map(|row| {
                serde_json::from_str::<Value>(row).unwrap()["id"]
                    .as_i64()
                    .unwrap()
            }));
            let Some(next) = page.next else {
                assert_eq!(store.count_rows(&ledger, &typed).unwrap(), ids.len() as u64);
                return ids;
            };
            query["after"] = next.into();
        }
    }

    #[test]
    fn a_row_is_found_by_the_key_that_it_was_written_with() {
        for kind in ["integer", "number"] {
            let mut declared = collection(&["/id"]);
            declared.schemas[0].schema = json!({"properties": {"id": {"type": kind}}});
            let row = Row::check(&declared, json!({"schema_version": "v0", "id": 1.0})).unwrap();
            let (store, owner) = (Store::in_memory().unwrap(), Actor::Owner.owner("").unwrap());
            store
                .write(|tx| tx.import_row(owner, &"g".into(), "p", &declared, &row))
                .unwrap();
            let (ledgers, key) = (store.ledgers().unwrap(), json!({"id": 1.0}));
            let found = store.row(&ledgers[0], key.as_object().unwrap());
            assert!(found.unwrap().is_some(), "{kind}");
        }
    }

    #[test]
    fn pages_follow_the_index_through_updates_and_upgrades() {
        let (store, declared) = (
            Store::in_memory().unwrap(),
            collection(&["/group", "/score"]),
        );
        // The last moves row 1 to another group.
        for (id, group, score) in [
            (1, "a", 5),
            (2, "ab", 1),
            (3, "a", -7),
            (4, "a", 10),
            (5, "a", 2),
            (1, "b", 0),
        ] {
            let row = Row::check(
                &declared,
                json!({"schema_version": "v0", "id": id, "group": group, "score": score}),
            )
            .unwrap();
            store
                .write(|tx| {
                    tx.import_row(
                        Actor::Owner.owner("test")?,
                        &"g".into(),
                        "p",
                        &declared,
                        &row,
                    )
                })
                .unwrap();
        }
        assert_eq!(ids(&store, json!({})), [1, 2, 3, 4, 5]);
        assert_eq!(ids(&store, json!({"descending": true})), [5, 4, 3, 2, 1]);
        assert_eq!(ids(&store, json!({"index": "i"})), [3, 5, 4, 2, 1]);
        assert_eq!(
            ids(
                &store,
                json!({"index": "i", "prefix": ["a"], "descending": true})
            ),
            [4, 5, 3]
        );

        let _snapshot = store
            .indexed_snapshot(&"g".into(), "p", &[collection(&["/score"])])
            .unwrap();
        assert_eq!(ids(&store, json!({"index": "i"})), [3, 1, 2, 5, 4]);
    }
}
