//! Opening the store, its format version, and running SQL on it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use loopx_kernel::error::IoContext;
use loopx_kernel::{Code, Error, Result, Time};
use loopx_os::FileId;
use rusqlite::backup::{Backup, StepResult};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Row};

use crate::files::Lock;
use crate::transaction::Writer;
use crate::{holder, restore};

/// Migration `i` upgrades format `i` to `i + 1`. Never change a released one.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
    include_str!("migrations/3.sql"),
];
pub const FORMAT_VERSION: usize = MIGRATIONS.len();

/// The lock for creating and migrating. The file remains when a store is deleted.
const CREATION_LOCK: &str = "local/locks/migrate";

const IF_DAMAGED: &str = "If the store is damaged, the owner can run `loopx state import --file \
                          BACKUP`. With no backup, move `.loopx/state.db*` away and run `loopx \
                          init`; `loopx doctor` then lists the ledgers whose rows can be imported \
                          again.";

pub(crate) const IF_BUSY: &str =
    "Another process has held the store for a minute; stop it or try again.";

pub struct Store {
    pub(crate) db: Connection,
    /// The project's `.loopx` folder; none for a store in memory.
    folder: Option<PathBuf>,
    /// The store's file and its log, as they were when it was opened.
    files: [Option<FileId>; 2],
    /// Keeps a restore from replacing the files under this connection.
    _shared_lock: Option<Lock>,
    pub(crate) writer: Writer,
}

pub(crate) fn failed(cause: rusqlite::Error) -> Error {
    let hint = match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            "Free some disk space and run the command again; nothing was half written."
        }
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
            "Give this user write access to the `.loopx` folder."
        }
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => IF_BUSY,
        _ => IF_DAMAGED,
    };
    Error::new(
        Code::StoreFailed,
        format!("the store `.loopx/{}` failed: {cause}", Store::FILE),
        hint,
    )
    .caused_by(cause)
}

pub(crate) fn wal_path(folder: &Path) -> PathBuf {
    folder.join(format!("{}-wal", Store::FILE))
}

fn files_in(folder: &Path) -> [Option<FileId>; 2] {
    [
        FileId::at(&folder.join(Store::FILE)),
        FileId::at(&wal_path(folder)),
    ]
}

/// Closes the store and the local files to other users, where this user owns them.
pub(crate) fn make_private(folder: &Path) {
    for name in ["local", Store::FILE, "state.db-wal", "state.db-shm"] {
        loopx_os::make_private(&folder.join(name)).ok();
    }
}

fn size_of(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|file| file.len())
}

/// Waits a minute in all, for a checkpoint or another program.
fn wait_while_busy(attempts: i32) -> bool {
    std::thread::sleep(Duration::from_micros(500) * (attempts.unsigned_abs() + 1).min(40));
    attempts < 3_020
}

impl Store {
    pub const FILE: &str = "state.db";

    /// A store outside any project's folder.
    fn on(db: Connection) -> Self {
        db.set_prepared_statement_cache_capacity(64);
        // SQLite would plan a statement again for each `kind` and `LIMIT` that is bound to it.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)
            .ok();
        Self {
            db,
            folder: None,
            files: [None; 2],
            _shared_lock: None,
            writer: Writer::default(),
        }
    }

    /// Opens, creates or migrates the store in a project's `.loopx` folder.
    pub fn open(folder: &Path) -> Result<Self> {
        Self::open_as(restore::lock_shared(folder)?, folder)
    }

    pub(crate) fn open_as(_shared_lock: Option<Lock>, folder: &Path) -> Result<Self> {
        // SQLite would treat the store as new, and delete the log.
        if size_of(&wal_path(folder)).is_some_and(|size| size > 0)
            && size_of(&folder.join(Self::FILE)) == Some(0)
        {
            return Err(Self::damaged("it is empty, and its log is not"));
        }
        holder::claim(folder)?;
        let mut db = Connection::open(folder.join(Self::FILE)).map_err(failed)?;
        make_private(folder);
        db.busy_handler(Some(wait_while_busy)).map_err(failed)?;
        // SQLite would delete its two side files, without which a read-only folder cannot be read.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
            .map_err(failed)?;
        let mut store = Self::on(db);
        (store.folder, store._shared_lock) = (Some(folder.into()), _shared_lock);
        let format = store.format_version()?;
        if (1..FORMAT_VERSION).contains(&format) && !loopx_os::can_write_in(folder) {
            return store.migrated_in_memory();
        }
        if format < FORMAT_VERSION {
            // SQLite does not wait for a lock while it switches to WAL.
            let _lock = Lock::wait(&folder.join(CREATION_LOCK))?;
            // Whoever was first may be writing by now, and waiting for a lock that the caller
            // holds.
            if store.format_version()? < FORMAT_VERSION {
                store.batch("PRAGMA journal_mode = WAL")?;
                store.migrate(MIGRATIONS)?;
            }
        }
        store.files = files_in(folder);
        Ok(store)
    }

    /// A copy in today's format that can only be read, of a store that cannot be written to.
    fn migrated_in_memory(&self) -> Result<Self> {
        let copy = self.scratch_copy()?;
        copy.migrate(MIGRATIONS)?;
        copy.batch("PRAGMA query_only = ON").map(|()| copy)
    }

    /// A private copy with no projections, which is gone once it is dropped. SQLite keeps it in
    /// memory while it is small.
    pub fn scratch_copy(&self) -> Result<Self> {
        let mut db = Connection::open("").map_err(failed)?;
        self.copy_to(&mut db).map(|()| Self::on(db))
    }

    fn copy_to(&self, copy: &mut Connection) -> Result<()> {
        let step = Backup::new(&self.db, copy).and_then(|backup| backup.step(-1));
        if step.map_err(failed)? == StepResult::Done {
            return Ok(());
        }
        let message = "the store was too busy to be copied";
        Err(Error::new(Code::StoreFailed, message, "Try again."))
    }

    pub fn exists(folder: &Path) -> bool {
        folder.join(Self::FILE).exists() || restore::is_under_way(folder)
    }

    /// Whether the folder shows that a store was once made in it.
    pub fn was_created(folder: &Path) -> bool {
        folder.join(CREATION_LOCK).exists()
    }

    /// Whether the store's file is there and has been emptied.
    pub fn is_blank(folder: &Path) -> bool {
        size_of(&folder.join(Self::FILE)) == Some(0) && size_of(&wal_path(folder)).unwrap_or(0) == 0
    }

    /// Renames the write-ahead log of a deleted store, so that a new store does not replay it.
    pub fn move_log_aside(folder: &Path) -> Result<()> {
        match size_of(&wal_path(folder)) {
            Some(1..) => crate::files::move_aside(&wal_path(folder), "old").map(drop),
            _ => Ok(()),
        }
    }

    /// Fails if the store's files were deleted or replaced, since commits to them would be lost.
    pub fn check_not_replaced(&self) -> Result<()> {
        let is_open = self.files[0].is_some();
        if !is_open
            || self
                .folder
                .as_deref()
                .is_none_or(|folder| files_in(folder) == self.files)
        {
            return Ok(());
        }
        let message = "the store was deleted, moved or replaced while this command ran";
        let hint = "Keep `git stash --all` and `git clean -x` away from `.loopx`. Then run `loopx \
                    doctor`.";
        Err(Error::new(Code::StoreMissing, message, hint))
    }

    /// Copies the log's commits into the store's own file, so that a copy of that file alone is
    /// complete. If others are using the store, the last of them does this.
    pub fn checkpoint(&self) {
        if self.has_log() {
            self.batch("PRAGMA wal_checkpoint(PASSIVE)").ok();
        }
    }

    /// Whether the write-ahead log is non-empty and safe to checkpoint.
    fn has_log(&self) -> bool {
        let size = self
            .folder
            .as_ref()
            .and_then(|folder| size_of(&wal_path(folder)));
        size.is_some_and(|size| size > 0)
            && self.check_not_replaced().is_ok()
            && self.format_version().is_ok()
    }

    /// Copies a consistent snapshot of the store to an unnamed file in `folder`.
    pub fn copy_in(&self, folder: &Path) -> Result<File> {
        let named = tempfile::NamedTempFile::new_in(folder).doing("write", folder)?;
        let mut copy = Connection::open(named.path()).map_err(failed)?;
        copy.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            .map_err(failed)?;
        let file = named.into_file();
        self.copy_to(&mut copy).map(|()| file)
    }

    /// Opens and migrates a copy that nobody else uses. It has no projections.
    pub fn open_copy(path: &Path) -> Result<Self> {
        let store = Self::on(Connection::open(path).map_err(failed)?);
        if store.format_version()? == 0 {
            return Err(Self::damaged("loopx did not make it"));
        }
        store.migrate(MIGRATIONS).map(|()| store)
    }

    pub fn damaged(fault: &str) -> Error {
        Error::new(
            Code::StoreFailed,
            format!("the store `.loopx/{}` is damaged: {fault}", Self::FILE),
            IF_DAMAGED,
        )
    }

    /// An empty store with no projections.
    pub fn in_memory() -> Result<Self> {
        let store = Self::on(Connection::open_in_memory().map_err(failed)?);
        store.migrate(MIGRATIONS)?;
        Ok(store)
    }

    fn format_version(&self) -> Result<usize> {
        let found = self
            .one("PRAGMA user_version", [], |row| row.get::<_, u32>(0))?
            .unwrap_or(0) as usize;
        if found > FORMAT_VERSION {
            let message = format!(
                "the store has format {found}, and this loopx reads up to format {FORMAT_VERSION}"
            );
            return Err(Error::new(
                Code::StoreTooNew,
                message,
                "Upgrade loopx. The store was not changed.",
            ));
        }
        Ok(found)
    }

    fn migrate(&self, migrations: &[&str]) -> Result<()> {
        self.write(|tx| {
            let format = tx.format_version()?;
            migrations
                .iter()
                .skip(format)
                .try_for_each(|sql| tx.batch(sql))?;
            if format == 1 {
                tx.index_all_todos()?;
            }
            tx.batch(&format!("PRAGMA user_version = {}", migrations.len()))
        })
    }

    /// Counts the transactions that changed a record or a row.
    pub fn version(&self) -> Result<i64> {
        Ok(self
            .one(
                "SELECT value FROM counters WHERE name = 'version'",
                [],
                |row| row.get(0),
            )?
            .unwrap_or(0))
    }

    /// Random, and the same for the life of the store and its backups.
    pub fn id(&self) -> Result<String> {
        Ok(self.note("store_id")?.unwrap_or_default())
    }

    /// Reads a key from the `meta` table, which has no history.
    pub fn note(&self, key: &str) -> Result<Option<String>> {
        self.one("SELECT value FROM meta WHERE key = ?", [key], |row| {
            row.get(0)
        })
    }

    /// Whether `seconds` have passed since the time that is noted under `key`, if one is.
    pub fn has_elapsed(&self, key: &str, seconds: u64, now: Time) -> Result<bool> {
        let last = self
            .note(key)?
            .and_then(|millis| millis.parse().ok())
            .map(Time::from_millis);
        Ok(last.is_none_or(|last| now < last || last.plus_seconds(seconds) <= now))
    }

    /// Notes a time under `key`, without waiting for the disk.
    pub fn note_time(&self, key: &str, now: Time) -> Result<()> {
        self.write_unsynced(|tx| tx.set_note(key, &now.millis().to_string()))
    }

    pub(crate) fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    pub(crate) fn lock_path(&self, name: &str) -> PathBuf {
        self.folder
            .clone()
            .unwrap_or_default()
            .join("local/locks")
            .join(name)
    }

    pub(crate) fn batch(&self, sql: &str) -> Result<()> {
        self.db.execute_batch(sql).map_err(failed)
    }

    pub(crate) fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        self.db
            .prepare_cached(sql)
            .and_then(|mut query| query.query_row(params, read).optional())
            .map_err(failed)
    }

    pub(crate) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.db
            .prepare_cached(sql)
            .and_then(|mut query| query.query_map(params, read)?.collect())
            .map_err(failed)
    }

    /// Visits each result without keeping any.
    pub(crate) fn each(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut query = self.db.prepare_cached(sql).map_err(failed)?;
        let mut rows = query.query(params).map_err(failed)?;
        while let Some(row) = rows.next().map_err(failed)? {
            visit(row)?;
        }
        Ok(())
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if self.has_log() && self.db.busy_timeout(Duration::ZERO).is_ok() {
            self.batch("PRAGMA wal_checkpoint(TRUNCATE)").ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_migration_keeps_the_data_and_a_failed_one_changes_nothing() {
        let store = Store::in_memory().unwrap();
        let id = store.id().unwrap();
        let with = |sql| [MIGRATIONS, &[sql]].concat();
        assert!(store.migrate(&with("DELETE FROM meta; NOT SQL")).is_err());
        assert_eq!(
            (store.id().unwrap(), store.format_version().unwrap()),
            (id.clone(), FORMAT_VERSION)
        );
        store
            .migrate(&with("ALTER TABLE journal ADD COLUMN later TEXT"))
            .unwrap();
        assert_eq!(store.id().unwrap(), id);
        assert_eq!(store.format_version().unwrap_err().code, Code::StoreTooNew);
    }
}
