//! What this machine knows about one effect: a folder of marker files, and a lock for whoever is at work on it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use crate::fault::{Answer, Fault};
use crate::{Provider, os};

const LOCK: &str = "lock";

pub(crate) struct Record {
    pub folder: PathBuf,
    patience: Duration,
}

impl Record {
    pub fn of(provider: &Provider, effect_ref: &str) -> Self {
        Self {
            folder: provider.site.local.join("effects").join(effect_ref),
            patience: provider.timeout(),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        fs::read_to_string(self.path(name))
            .ok()?
            .trim()
            .parse()
            .ok()
    }

    /// Sets a marker that survives a power cut.
    pub fn mark(&self, name: &str) -> Answer<()> {
        self.create(name)
            .and_then(|_| self.sync())
            .map_err(Fault::io("keep a record of the effect"))
    }

    /// Keeps a short text that survives a power cut.
    pub fn keep(&self, name: &str, text: &str) -> io::Result<()> {
        let mut file = self.create(name)?;
        file.set_len(0)?;
        file.write_all(text.as_bytes())?;
        file.sync_all().and_then(|()| self.sync())
    }

    pub fn sync(&self) -> io::Result<()> {
        self.folder.ancestors().take(2).try_for_each(os::sync_dir)
    }

    pub fn create(&self, name: &str) -> io::Result<File> {
        fs::create_dir_all(&self.folder)?;
        File::options()
            .create(true)
            .read(true)
            .append(true)
            .open(self.path(name))
    }

    /// Takes the lock, unless `settled` comes to hold first. A child that inherits the file keeps the lock.
    pub fn lock_unless(&self, settled: impl Fn() -> bool) -> Answer<Option<File>> {
        let lock = self
            .create(LOCK)
            .map_err(Fault::io("keep a record of the effect"))?;
        let mut taken = false;
        self.wait_for("an earlier attempt is still under way", || {
            taken = acquired(lock.try_lock())?;
            Ok(taken || settled())
        })?;
        Ok((taken && !settled()).then_some(lock))
    }

    /// Whether any process is at work on the effect. The system frees the lock when the last of them ends.
    pub fn is_locked(&self) -> Answer<bool> {
        match File::open(self.path(LOCK)) {
            Ok(lock) => Ok(!acquired(lock.try_lock_shared())?),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(cause) => Err(Fault::io("read the record of the effect")(cause)),
        }
    }

    /// Asks again and again, ever more slowly, for as long as one call may take.
    pub fn wait_for(&self, otherwise: &str, mut holds: impl FnMut() -> Answer<bool>) -> Answer<()> {
        let started = Instant::now();
        while !holds()? {
            if started.elapsed() >= self.patience || os::interrupted() {
                return Err(Fault::unsure(otherwise));
            }
            thread::sleep(
                (started.elapsed() / 2).clamp(Duration::from_millis(1), Duration::from_millis(500)),
            );
        }
        Ok(())
    }
}

fn acquired(attempt: Result<(), TryLockError>) -> Answer<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(cause)) => Err(Fault::io("lock the record of the effect")(cause)),
    }
}
