//! Records of any kind, with their history, and the quota that is read from them.

use loopx_kernel::names::not_found;
use loopx_kernel::quota::{self, Quota, QuotaUse};
use loopx_kernel::record::Record;
use loopx_kernel::todo::Todo;
use loopx_kernel::turn::{Slot, Turn};
use loopx_kernel::{Error, GoalId, Result, Time};
use rusqlite::types::Type;
use rusqlite::{Row, params};
use serde::de::DeserializeOwned;

use crate::{Store, Tx};

pub(crate) fn json_at<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    let unreadable = |cause| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, cause);
    let text = row
        .get_ref(column)?
        .as_str()
        .map_err(|cause| unreadable(cause.into()))?;
    serde_json::from_str(text).map_err(|cause| unreadable(cause.into()))
}

fn body<R: Record>(row: &Row<'_>) -> rusqlite::Result<R> {
    json_at(row, 0)
}

/// Reads a text column as a typed id.
pub(crate) fn id_at<Id: From<String>>(row: &Row<'_>, column: usize) -> rusqlite::Result<Id> {
    row.get::<_, String>(column).map(Id::from)
}

pub(crate) fn sql_count(count: usize) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

impl Store {
    pub fn find<R: Record>(&self, id: &R::Id) -> Result<Option<R>> {
        self.one(
            "SELECT body FROM records WHERE kind = ? AND id = ?",
            [R::KIND, id.as_ref()],
            body,
        )
    }

    /// Like `find`, with an error that names the near ids.
    pub fn get<R: Record>(&self, id: &R::Id) -> Result<R> {
        if let Some(record) = self.find(id)? {
            return Ok(record);
        }
        let sql = "SELECT id FROM records WHERE kind = ? ORDER BY live DESC, n DESC LIMIT 2000";
        Err(not_found(
            R::NOUN,
            id.as_ref(),
            self.all(sql, [R::KIND], |row| row.get::<_, String>(0))?,
        ))
    }

    /// Oldest first.
    pub fn live<R: Record>(&self, scope: &str) -> Result<Vec<R>> {
        self.all(
            "SELECT body FROM records WHERE kind = ? AND scope = ? AND live = 1 ORDER BY n",
            [R::KIND, scope],
            body,
        )
    }

    /// Live or not, oldest first.
    pub fn list<R: Record>(&self, scope: &str) -> Result<Vec<R>> {
        self.all(
            "SELECT body FROM records WHERE kind = ? AND scope = ? ORDER BY n",
            [R::KIND, scope],
            body,
        )
    }

    /// One page of `list`, newest first.
    pub fn newest<R: Record>(&self, scope: &str, skip: usize, limit: usize) -> Result<Vec<R>> {
        let sql = "SELECT body FROM records WHERE n IN
                   (SELECT n FROM records WHERE kind = ? AND scope = ? ORDER BY n DESC LIMIT ? \
                   OFFSET ?) ORDER BY n DESC";
        self.all(
            sql,
            params![R::KIND, scope, sql_count(limit), sql_count(skip)],
            body,
        )
    }

    /// The records that are not live, the last to end first.
    pub fn ended<R: Record>(&self, scope: &str, limit: usize) -> Result<Vec<R>> {
        let sql = "SELECT body FROM records WHERE kind = ? AND scope = ? AND live = 0 ORDER BY \
                   version DESC, n DESC LIMIT ?";
        self.all(sql, params![R::KIND, scope, sql_count(limit)], body)
    }

    pub fn count_ended<R: Record>(&self, scope: &str) -> Result<usize> {
        let sql = "SELECT count(*) FROM records WHERE kind = ? AND scope = ? AND live = 0";
        Ok(self
            .one(sql, [R::KIND, scope], |row| row.get::<_, u32>(0))?
            .unwrap_or(0) as usize)
    }

    /// The records that were live at some time after `version`.
    pub fn live_since<R: Record>(&self, scope: &str, version: i64) -> Result<Vec<R>> {
        let sql =
            "SELECT body FROM records WHERE kind = ? AND scope = ? AND live = 0 AND version > ?";
        let mut records = self.live(scope)?;
        records.extend(self.all(sql, params![R::KIND, scope, version], body::<R>)?);
        Ok(records)
    }

    /// The records that name `pack` as theirs, oldest first.
    pub fn of_pack<R: Record>(&self, scope: &str, pack: &str) -> Result<Vec<R>> {
        self.all(
            "SELECT body FROM records WHERE kind = ? AND scope = ? AND body ->> 'pack' = ? ORDER \
             BY n",
            [R::KIND, scope, pack],
            body,
        )
    }

    /// The scopes that have a record of this kind.
    pub fn scopes<R: Record>(&self) -> Result<Vec<String>> {
        self.all(
            "SELECT DISTINCT scope FROM records WHERE kind = ? ORDER BY scope",
            [R::KIND],
            |row| row.get(0),
        )
    }

    /// Every goal that has state.
    pub fn goal_ids(&self) -> Result<Vec<GoalId>> {
        self.all(
            "SELECT goal_id FROM goal_pages UNION SELECT goal_id FROM ledgers",
            [],
            |row| id_at(row, 0),
        )
    }

    /// The records whose `field` holds a time at or after `since`, oldest first.
    pub fn since<R: Record>(&self, scope: &str, field: &str, since: Time) -> Result<Vec<R>> {
        let sql =
            "SELECT body FROM records WHERE kind = ? AND scope = ? AND body ->> ? >= ? ORDER BY n";
        self.all(
            sql,
            [
                R::KIND,
                scope,
                field,
                serde_json::json!(since).as_str().unwrap_or_default(),
            ],
            body,
        )
    }

    /// How many slots the goal has spent at or after `since`.
    pub fn count_spends_since(&self, goal_id: &GoalId, since: Time) -> Result<u32> {
        let sql = "SELECT count(*) FROM spends WHERE goal_id = ? AND at >= ?";
        Ok(self
            .one(sql, params![goal_id.as_str(), since.millis()], |row| {
                row.get(0)
            })?
            .unwrap_or(0))
    }

    pub fn quota_use(&self, goal_id: &GoalId, quota: Option<Quota>, now: Time) -> Result<QuotaUse> {
        let _snapshot = self.snapshot()?;
        let sql = "SELECT at FROM spends WHERE goal_id = ? AND at > ? AND at <= ? ORDER BY at";
        let latest = quota::latest_believable(now).millis();
        let spends = self.all(
            sql,
            params![
                goal_id.as_str(),
                quota::window_start(quota, now).millis(),
                latest
            ],
            |row| row.get(0).map(Time::from_millis),
        )?;
        let reserved = self
            .live::<Turn>(goal_id)?
            .iter()
            .filter(|turn| turn.slot == Slot::Reserved)
            .count();
        Ok(QuotaUse::new(
            quota,
            &spends,
            u32::try_from(reserved).unwrap_or(u32::MAX),
        ))
    }

    /// How many slots were spent under a clock that was far ahead.
    pub fn count_future_spends(&self, now: Time) -> Result<u32> {
        let (sql, latest) = (
            "SELECT count(*) FROM spends WHERE at > ?",
            quota::latest_believable(now),
        );
        Ok(self
            .one(sql, [latest.millis()], |row| row.get(0))?
            .unwrap_or(0))
    }

    /// Every record of this kind, in all scopes.
    pub fn every<R: Record>(&self) -> Result<Vec<R>> {
        self.all(
            "SELECT body FROM records WHERE kind = ? ORDER BY n",
            [R::KIND],
            body,
        )
    }

    /// The live records of this kind, in all scopes.
    pub fn every_live<R: Record>(&self) -> Result<Vec<R>> {
        self.all(
            "SELECT body FROM records WHERE kind = ? AND live = 1 ORDER BY n",
            [R::KIND],
            body,
        )
    }
}

impl Tx<'_> {
    pub fn put<R: Record>(&self, record: &R) -> Result<()> {
        let (version, body) = (
            self.new_version()?,
            serde_json::to_string(record).map_err(Error::internal)?,
        );
        self.run(
            "INSERT INTO record_history SELECT n, version, ?3, live, body FROM records WHERE kind \
             = ?1 AND id = ?2 AND version < ?3",
            params![R::KIND, record.id().as_ref(), version],
        )?;
        self.run(
            "INSERT INTO records (kind, id, scope, live, version, body) VALUES (?1, ?2, ?3, ?4, \
             ?5, ?6)
             ON CONFLICT DO UPDATE SET scope = ?3, live = ?4, version = ?5, body = ?6",
            params![
                R::KIND,
                record.id().as_ref(),
                record.scope(),
                record.is_live(),
                version,
                body
            ],
        )?;
        if R::KIND == Todo::KIND {
            self.index_todo(record.id().as_ref())?;
        }
        if R::SCOPE_IS_GOAL {
            let sql = "INSERT INTO goal_pages (goal_id, version) VALUES (?1, ?2) ON CONFLICT DO \
                       UPDATE SET version = ?2";
            self.run(sql, params![record.scope(), version])?;
        }
        Ok(())
    }

    /// Charges one slot. The same `id` is never charged twice.
    pub fn spend(&self, id: &str, goal_id: &GoalId, at: Time) -> Result<()> {
        self.run(
            "INSERT OR IGNORE INTO spends VALUES (?, ?, ?)",
            params![id, goal_id.as_str(), at.millis()],
        )
        .map(drop)
    }
}
