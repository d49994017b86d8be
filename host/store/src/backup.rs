//! Copying the store, and checking a store or a copy for damage.

use loopx_kernel::journal::JournalEntry;
use loopx_kernel::names::is_id;
use loopx_kernel::{Result, Time, safety};
use rusqlite::params;

use crate::connection::failed;
use crate::{JournalQuery, Store};

/// The prefixes of the ids that a pack sees, and may make an effect's key from.
const IDS_IN_KEYS: [&str; 3] = ["todo", "gate", "result"];
const MIN_IDS_SKIPPED: i64 = 1_000;

/// Every stored name that becomes part of a path.
const NAMES_IN_PATHS: &str = "
    SELECT goal_id FROM goal_pages UNION SELECT goal_id FROM ledgers
    UNION SELECT pack FROM ledgers UNION SELECT collection FROM ledgers
    UNION SELECT body ->> '$.subject.job_id' FROM records WHERE kind = 'intent'
    UNION SELECT field.value FROM records, json_each(body) AS field
          WHERE field.key IN ('goal_id', 'todo_id', 'turn_id', 'effect_ref', 'job_id', \
                              'message_id', 'conversation_id')";

/// Queries that return a row if the store is damaged, each with its error text.
const INVARIANTS: [(&str, &str); 6] = [
    (
        "SELECT 1 FROM records LEFT JOIN todo_lanes ON record = n WHERE kind = 'todo' AND live = \
         (record IS NULL)",
        "its index of unfinished todos is wrong",
    ),
    (
        "SELECT 1 FROM pragma_foreign_key_check",
        "a row or a history has lost what it belongs to",
    ),
    (
        "SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM meta WHERE key = 'store_id')",
        "it has no id",
    ),
    (
        "SELECT 1 FROM records WHERE NOT json_valid(body)",
        "a record is not JSON",
    ),
    (
        "SELECT 1 FROM domain_rows WHERE NOT json_valid(body)",
        "a row is not JSON",
    ),
    (
        "SELECT 1 FROM ledgers WHERE row_count != (SELECT count(*) FROM domain_rows WHERE ledger \
         = ledgers.id AND schema_id != '')",
        "a ledger has lost rows",
    ),
];

impl Store {
    /// Reads all of the store, and gives the first fault in it.
    pub fn damage(&self) -> Result<Option<String>> {
        let _snapshot = self.snapshot()?;
        let verdict: Option<String> =
            self.one("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        if let Some(fault) = verdict.filter(|verdict| verdict != "ok") {
            return Ok(Some(safety::clip(&fault, 200)));
        }
        if self.layout()? != Self::in_memory()?.layout()? {
            return Ok(Some("its tables are not those of a loopx store".into()));
        }
        for (sql, fault) in INVARIANTS {
            if self.one(sql, [], |_| Ok(()))?.is_some() {
                return Ok(Some(fault.into()));
            }
        }
        let mut malformed = None;
        self.each(NAMES_IN_PATHS, [], |row| {
            let name: Option<String> = row.get(0).map_err(failed)?;
            malformed = malformed.take().or(name.filter(|name| !is_id(name)));
            Ok(())
        })?;
        Ok(malformed.map(|name| format!("`{}` is not a well-formed id", safety::clip(&name, 60))))
    }

    /// Tables, indexes and triggers, without the comments and spacing that a migration's text may
    /// lose.
    fn layout(&self) -> Result<Vec<String>> {
        let sql = "SELECT type || ' ' || name || ' ' || coalesce(
                       (SELECT group_concat(name) FROM pragma_table_info(item.name)), '')
                   FROM sqlite_schema AS item WHERE name NOT LIKE 'sqlite_%' ORDER BY 1";
        self.all(sql, [], |row| row.get(0))
    }

    /// How many ids each prefix, such as `todo`, has given out.
    pub fn ids_used(&self) -> Result<Vec<(String, i64)>> {
        self.all(
            "SELECT name, value FROM counters WHERE name != 'version'",
            [],
            |row| Ok((row.get(0)?, row.get(1)?)),
        )
    }

    /// Advances the id counters of a restored copy past ids that the lost original may have used.
    ///
    /// It skips one id per second since the last journal entry, so two restores of one backup do
    /// not issue the same ids either.
    pub fn skip_ids(&self, now: Time, lost_entries: i64) -> Result<()> {
        let last = self
            .journal(JournalQuery {
                limit: 1,
                ..JournalQuery::default()
            })?
            .pop();
        let seconds = last.map_or(0, |entry| {
            (now.millis() - entry.recorded_at.millis()).max(0) / 1_000
        });
        let sql =
            "INSERT INTO counters VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = value + ?2";
        let skipped = MIN_IDS_SKIPPED + seconds + lost_entries.max(0);
        self.write(|tx| {
            IDS_IN_KEYS
                .iter()
                .try_for_each(|name| tx.run(sql, params![name, skipped]).map(drop))
        })
    }

    /// Prepares a copy to become the project's store: resets its projections, and raises its id
    /// counters to `ids_used`. `entry` is journaled with a number above `after_seq`.
    pub fn adopt(
        &self,
        ids_used: &[(String, i64)],
        entry: &JournalEntry,
        after_seq: i64,
    ) -> Result<()> {
        self.write(|tx| {
            for (name, count) in ids_used {
                let sql = "INSERT INTO counters VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = \
                           max(value, ?2)";
                tx.run(sql, params![name, count])?;
            }
            tx.batch(
                "UPDATE ledgers SET projected = 0, projected_last = 0, projected_bytes = 0, stamp \
                 = '';
                 UPDATE goal_pages SET projected = 0",
            )?;
            let seq = tx.log(entry)?;
            tx.run(
                "UPDATE journal SET seq = max(seq, ?2 + 1) WHERE seq = ?1",
                [seq, after_seq],
            )
        })?;
        self.batch("PRAGMA journal_mode = WAL")
    }
}
