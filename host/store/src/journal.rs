//! The journal: what happened, in order, and who did it.

use loopx_kernel::journal::JournalEntry;
use loopx_kernel::{GoalId, Result, Time};
use rusqlite::params;

use crate::records::{json_at, sql_count};
use crate::{Store, Tx};

#[derive(Clone, Copy, Debug, Default)]
pub struct JournalQuery<'a> {
    /// Entries about the whole project are always included.
    pub goal_id: Option<&'a GoalId>,
    pub kind: Option<&'a str>,
    /// Only entries with a lower `seq`.
    pub before: Option<i64>,
    pub limit: usize,
}

impl Store {
    /// Newest first.
    pub fn journal(&self, query: JournalQuery<'_>) -> Result<Vec<JournalEntry>> {
        let of_kind = if query.kind.is_some() {
            "kind = ?2"
        } else {
            "?2 IS NULL"
        };
        let sql = format!(
            "SELECT seq, at, goal_id, actor, kind, summary, detail FROM journal
             WHERE (?1 IS NULL OR goal_id IS NULL OR goal_id = ?1) AND {of_kind} AND seq < ?3 \
             ORDER BY seq DESC LIMIT ?4"
        );
        self.all(
            &sql,
            params![
                query.goal_id.map(GoalId::as_str),
                query.kind,
                query.before.unwrap_or(i64::MAX),
                sql_count(query.limit)
            ],
            |row| {
                Ok(JournalEntry {
                    seq: row.get(0)?,
                    recorded_at: Time::from_millis(row.get(1)?),
                    goal_id: row.get::<_, Option<String>>(2)?.map(Into::into),
                    actor: row.get(3)?,
                    kind: row.get(4)?,
                    summary: row.get(5)?,
                    detail: json_at(row, 6)?,
                })
            },
        )
    }

    /// Zero for an empty journal.
    pub fn last_seq(&self) -> Result<i64> {
        Ok(self
            .one("SELECT coalesce(max(seq), 0) FROM journal", [], |row| {
                row.get(0)
            })?
            .unwrap_or(0))
    }
}

impl Tx<'_> {
    /// Deletes the entries of this kind from before `time` whose detail has `flag` set. The last
    /// entry stays, as its number tells a store that has lost commits.
    pub fn prune_journal(&self, kind: &str, flag: &str, time: Time) -> Result<usize> {
        let sql = "DELETE FROM journal WHERE kind = ? AND at < ? AND detail ->> ? AND seq < \
                   (SELECT max(seq) FROM journal)";
        self.run(sql, params![kind, time.millis(), flag])
    }
    pub fn log(&self, entry: &JournalEntry) -> Result<i64> {
        self.run(
            "INSERT INTO journal (at, goal_id, actor, kind, summary, detail) VALUES (?, ?, ?, ?, \
             ?, ?)",
            params![
                entry.recorded_at.millis(),
                entry.goal_id.as_deref(),
                entry.actor,
                entry.kind,
                entry.summary,
                entry.detail.to_string()
            ],
        )?;
        Ok(self.last_insert())
    }
}
