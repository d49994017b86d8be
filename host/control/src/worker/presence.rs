//! Shows that a worker is alive, by a file that it keeps locked.

use std::fs;
use std::path::PathBuf;

use loopx_kernel::{GoalId, Result};
use loopx_store::files::Lock;

use crate::context::RequestContext;

/// Its file is named `PID.GOAL`, with no goal for a worker that has them all.
pub(super) struct Presence {
    path: PathBuf,
    _lock: Lock,
}

fn files(context: &RequestContext<'_>) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(context.local().0.join("workers"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

impl Presence {
    pub fn announce(context: &RequestContext<'_>, goal_id: Option<&GoalId>) -> Result<Self> {
        // One at a time, or a file could be deleted just before its lock is taken.
        let _starting = Lock::wait(&context.local().lock("workers"))?;
        files(context)
            .filter(|path| !Lock::is_held(path))
            .for_each(|left| drop(fs::remove_file(left)));
        let path = context.local().0.join("workers").join(format!(
            "{}.{}",
            std::process::id(),
            goal_id.map_or("", GoalId::as_str)
        ));
        Ok(Self {
            _lock: Lock::wait(&path)?,
            path,
        })
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

/// Whether a worker is running for this goal.
pub(crate) fn is_alive(context: &RequestContext<'_>, goal_id: &GoalId) -> bool {
    files(context).any(|path| {
        let goal = path
            .file_name()
            .and_then(|name| Some(name.to_str()?.split_once('.')?.1));
        goal.is_some_and(|goal| goal.is_empty() || *goal_id == goal) && Lock::is_held(&path)
    })
}
