//! The local record of one provider write: a folder of marker files, and a lock.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use loopx_os::Cancellation;

use crate::fault::{CallResult, Fault};
use crate::{Environment, Provider, os};

const LOCK: &str = "lock";

pub(crate) struct Record {
    pub folder: PathBuf,
    timeout: Duration,
    cancellation: Cancellation,
}

impl Record {
    pub fn of(provider: &Provider, effect_ref: &str) -> Self {
        Self::new(provider.environment, effect_ref, provider.timeout())
    }

    /// `timeout` limits each wait.
    pub fn new(environment: &Environment, effect_ref: &str, timeout: Duration) -> Self {
        Self {
            folder: environment.local.join("effects").join(effect_ref),
            timeout,
            cancellation: environment.cancellation.clone(),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        let bytes = fs::read(self.path(name)).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        self.text(name)?.trim().parse().ok()
    }

    /// Sets a marker that survives a power cut.
    pub fn mark(&self, name: &str) -> CallResult<()> {
        self.create(name)
            .and_then(|_| self.sync())
            .map_err(Fault::io("keep a record of the effect"))
    }

    /// Keeps a short text that survives a power cut. A concurrent reader sees it whole.
    pub fn keep(&self, name: &str, text: &str) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::Builder::new()
            .suffix(".part")
            .tempfile_in(&self.folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(self.path(name))?;
        self.sync()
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

    /// Takes the lock, unless `settled` becomes true first. A child process can inherit the lock.
    pub fn lock_unless(&self, settled: impl Fn() -> bool) -> CallResult<Option<File>> {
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

    /// Whether any process holds the lock. The system frees it when the last holder exits.
    pub fn is_locked(&self) -> CallResult<bool> {
        match File::open(self.path(LOCK)) {
            Ok(lock) => Ok(!acquired(lock.try_lock_shared())?),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(cause) => Err(Fault::io("read the record of the effect")(cause)),
        }
    }

    /// Polls `holds` with backoff, up to the call's time limit.
    pub fn wait_for(
        &self,
        timeout_message: &str,
        mut holds: impl FnMut() -> CallResult<bool>,
    ) -> CallResult<()> {
        let started = Instant::now();
        while !holds()? {
            if started.elapsed() >= self.timeout || self.cancellation.is_cancelled() {
                return Err(Fault::unsure(timeout_message));
            }
            thread::sleep(
                (started.elapsed() / 2).clamp(Duration::from_millis(1), Duration::from_millis(500)),
            );
        }
        Ok(())
    }
}

fn acquired(attempt: Result<(), TryLockError>) -> CallResult<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(cause)) => Err(Fault::io("lock the record of the effect")(cause)),
    }
}
