//! Transactions, and how writers take turns.

use std::cell::{Cell, OnceCell};
use std::fs::File;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use loopx_kernel::{Code, Error, Result};
use rusqlite::Params;

use crate::Store;
use crate::connection::{IF_BUSY, failed, wal_path};
use crate::files::Lock;

const MAX_WAIT: Duration = Duration::from_secs(60);

/// A connection's state as one writer among several.
#[derive(Default)]
pub(crate) struct Writer {
    has_waited: Cell<bool>,
    waiter: Cell<Option<Waiter>>,
    /// The write-ahead log, if syncing it is no longer left to SQLite.
    log: OnceCell<File>,
}

/// A thread that takes a lock each time it is asked to, since the system's wait has no time limit.
struct Waiter {
    asks: Sender<()>,
    locks: Receiver<Result<Lock>>,
}

impl Waiter {
    /// Once it is dropped, it frees a lock that comes too late, and ends.
    fn start(path: PathBuf) -> Result<Self> {
        let ((asks, asked), (sender, locks)) = (channel(), channel());
        let serve = move || {
            while asked.recv().is_ok() && sender.send(Lock::wait(&path)).is_ok() {}
        };
        let started = std::thread::Builder::new().spawn(serve);
        started
            .map(|_| Self { asks, locks })
            .map_err(Error::internal)
    }
}

/// A write transaction. Reads through it see its changes.
pub struct Tx<'a> {
    store: &'a Store,
    version: Cell<Option<i64>>,
}

/// While this lives, all reads see one state.
pub struct Snapshot<'a>(Option<&'a Store>);

impl Store {
    /// Commits all that `work` did, durably, or none of it.
    pub fn write<T>(&self, work: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        let value = self.commit(work)?;
        let synced = self.writer.log.get().map_or(Ok(()), File::sync_data);
        synced.map(|()| value).map_err(|cause| {
            let message = format!("the change was made, but may not be on the disk: {cause}");
            let hint = "Check the disk and its free space, then run `loopx doctor`.";
            Error::new(Code::StoreFailed, message, hint)
        })
    }

    /// Like `write`, without waiting for the disk. Use it for data that can be recomputed.
    pub fn write_unsynced<T>(&self, work: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        if self.writer.log.get().is_some() {
            return self.commit(work);
        }
        self.batch("PRAGMA synchronous = NORMAL")?;
        let done = self.commit(work);
        self.batch("PRAGMA synchronous = FULL")?;
        done
    }

    /// From now on, `write` lets the next writer in before it waits for the disk. Others can then
    /// read a commit just before it is durable, so it must hold nothing that they would act on
    /// without a write of their own, which syncs both.
    pub fn overlap_syncs(&self) {
        if let (None, Some(folder)) = (self.writer.log.get(), self.folder())
            && let Ok(log) = File::options().append(true).open(wal_path(folder))
            && self.batch("PRAGMA synchronous = NORMAL").is_ok()
        {
            self.writer.log.get_or_init(|| log);
        }
    }

    /// Whether a write on this connection has had to wait for another's.
    pub fn has_waited(&self) -> bool {
        self.writer.has_waited.get()
    }

    fn commit<T>(&self, work: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        self.check_not_replaced()?;
        let _turn = self.wait_for_turn(MAX_WAIT)?;
        self.one("BEGIN IMMEDIATE", [], |_| Ok(()))?;
        let done = work(&Tx {
            store: self,
            version: Cell::new(None),
        })
        .and_then(|value| {
            self.one("COMMIT", [], |_| Ok(()))?;
            self.check_not_replaced().map(|()| value)
        });
        if !self.db.is_autocommit() {
            // The first error is the one to report; closing the connection also rolls back.
            self.batch("ROLLBACK").ok();
        }
        done
    }

    /// Queues on a file lock, since SQLite's own can only be polled. The turn also covers SQLite's
    /// automatic checkpoint, which could otherwise never catch up with busy writers. Where the lock
    /// cannot be made, SQLite's alone decides.
    fn wait_for_turn(&self, limit: Duration) -> Result<Option<Lock>> {
        let path = self.lock_path("writers");
        match self.folder().map(|_| Lock::attempt(&path)) {
            Some(Ok(None)) => self.writer.has_waited.set(true),
            free_or_none => return Ok(free_or_none.and_then(|lock| lock.ok()?)),
        }
        let waiter = self.writer.waiter.take();
        let waiter = waiter.map_or_else(|| Waiter::start(path), Ok)?;
        waiter.asks.send(()).map_err(Error::internal)?;
        let lock = waiter.locks.recv_timeout(limit).map_err(|_| {
            let message = format!("the store `.loopx/{}` is locked", Self::FILE);
            Error::new(Code::StoreFailed, message, IF_BUSY)
        })?;
        self.writer.waiter.set(Some(waiter));
        lock.map(Some)
    }

    /// Like `write`, but undoes all that `work` did.
    pub fn try_out<T>(&self, work: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        let _snapshot = self.snapshot()?;
        work(&Tx {
            store: self,
            version: Cell::new(None),
        })
    }

    pub fn snapshot(&self) -> Result<Snapshot<'_>> {
        if !self.db.is_autocommit() {
            return Ok(Snapshot(None));
        }
        self.one("BEGIN", [], |_| Ok(()))?;
        Ok(Snapshot(Some(self)))
    }
}

impl Tx<'_> {
    pub(crate) fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.db
            .prepare_cached(sql)
            .and_then(|mut statement| statement.execute(params))
            .map_err(failed)
    }

    pub(crate) fn last_insert(&self) -> i64 {
        self.db.last_insert_rowid()
    }

    fn count(&self, name: &str) -> Result<i64> {
        let sql = "INSERT INTO counters VALUES (?, 1) ON CONFLICT DO UPDATE SET value = value + 1 \
                   RETURNING value";
        Ok(self.one(sql, [name], |row| row.get(0))?.unwrap_or(1))
    }

    /// The version that this transaction's changes carry.
    pub(crate) fn new_version(&self) -> Result<i64> {
        let version = self
            .version
            .get()
            .map_or_else(|| self.count("version"), Ok)?;
        self.version.set(Some(version));
        Ok(version)
    }

    /// The next of `todo-1`, `todo-2` and so on.
    pub fn new_id<Id: From<String>>(&self, prefix: &str) -> Result<Id> {
        Ok(format!("{prefix}-{}", self.count(prefix)?).into())
    }

    pub fn set_note(&self, key: &str, value: &str) -> Result<()> {
        self.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", [key, value])
            .map(drop)
    }
}

impl Deref for Tx<'_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        self.store
    }
}

impl Drop for Snapshot<'_> {
    fn drop(&mut self) {
        self.0.map(|store| store.one("ROLLBACK", [], |_| Ok(())));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_writer_gives_up_on_one_that_is_stuck_and_leaves_the_queue_free() {
        let folder = tempfile::tempdir().unwrap();
        let [stuck, waiter] = [(); 2].map(|()| Store::open(folder.path()).unwrap());
        let limit = Duration::from_millis(50);
        let refusal = stuck.write(|_| Ok(waiter.wait_for_turn(limit).err()));
        assert_eq!(refusal.unwrap().unwrap().hint, IF_BUSY);
        waiter.write(|tx| tx.set_note("key", "later")).unwrap();
        assert_eq!(stuck.note("key").unwrap().unwrap(), "later");
    }

    #[test]
    fn busy_writers_lose_nothing_and_keep_the_log_short() {
        let (folder, writers, commits) = (tempfile::tempdir().unwrap(), 8, 250);
        let store = Store::open(folder.path()).unwrap();
        let write = |overlaps: bool| {
            let own = Store::open(folder.path()).unwrap();
            overlaps.then(|| own.overlap_syncs());
            for _ in 0..commits {
                own.write(|tx| tx.set_note("key", &tx.new_id::<String>("n")?.repeat(5_000)))
                    .unwrap();
            }
            wal_path(folder.path()).metadata().unwrap().len()
        };
        let longest = std::thread::scope(|scope| {
            let threads = Vec::from_iter((0..writers).map(|n| scope.spawn(move || write(n > 1))));
            threads.into_iter().map(|it| it.join().unwrap()).max()
        });
        assert_eq!(store.ids_used().unwrap(), [("n".into(), writers * commits)]);
        assert!(longest.unwrap() < 16 << 20, "{longest:?}");
    }
}
