//! Knows which commands are running for agents in this project.
//!
//! Each has a locked file in `.loopx/local/running`, named `PID.NUMBER.AGENT` after the loopx
//! process that started it. A file without its lock is left from a crash.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use loopx_kernel::{AgentId, Result};
use loopx_os as os;
use loopx_store::files::Lock;

use crate::location::Location;

/// Marks a command as running until it is dropped.
pub(crate) struct Running {
    path: PathBuf,
    _lock: Lock,
}

fn folder(location: &Location) -> PathBuf {
    location.folder().join("local/running")
}

fn marks(location: &Location) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder(location))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

impl Running {
    pub fn begin(location: &Location, agent_id: &str) -> Result<Self> {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        let (pid, number) = (std::process::id(), STARTED.fetch_add(1, Ordering::Relaxed));
        let path = folder(location).join(format!("{pid}.{number}.{agent_id}"));
        Ok(Self {
            _lock: Lock::wait(&path)?,
            path,
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

/// Whether a command is running, or ran until a crash that nobody has looked at since.
pub(crate) fn any_ran(location: &Location) -> bool {
    marks(location).next().is_some()
}

/// Deletes the marks that crashes left. Call it once the registry has been looked at.
pub(crate) fn forget_crashed(location: &Location) {
    for path in marks(location) {
        if let Ok(Some(_lock)) = Lock::attempt(&path) {
            fs::remove_file(&path).ok();
        }
    }
}

/// The agent whose command started this process, whatever has become of its environment.
pub fn agent_above(location: &Location) -> Option<AgentId> {
    marks(location).find_map(|path| {
        let mut parts = path.file_name()?.to_str()?.splitn(3, '.');
        let (pid, agent_id) = (parts.next()?.parse::<u32>().ok()?, parts.nth(1)?);
        let is_above = os::ancestors().any(|ancestor| ancestor == pid);
        (is_above && matches!(Lock::attempt(&path), Ok(None))).then(|| agent_id.into())
    })
}
