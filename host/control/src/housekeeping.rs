//! Deletes local files that have outlived their use.

use std::fs;
use std::path::{Path, PathBuf};

use loopx_kernel::Result;
use loopx_kernel::record::Record;
use loopx_kernel::time::Time;
use loopx_kernel::todo::Todo;
use loopx_kernel::turn::Turn;
use loopx_store::files::Lock;
use loopx_workspace::{Workspace, remove_tree, size_of_tree};

use crate::commands::CHECK_PREFIX;
use crate::context::RequestContext;
use crate::packs::record::JOURNAL_KIND;
use crate::storage::Storage;

const HOUR_SECONDS: u64 = 3_600;
/// How long the change sets of finished todos are kept, and how much of them.
const CHANGE_SET_SECONDS: u64 = 14 * 24 * HOUR_SECONDS;
const CHANGE_SET_BYTES: u64 = 2 << 30;
/// How long logs are kept once nothing needs them, and how much of the turns' logs.
const LOG_SECONDS: u64 = 30 * 24 * HOUR_SECONDS;
const LOG_BYTES: u64 = 1 << 30;
/// How long the journal keeps a pack's call that only polled.
const POLL_ENTRY_SECONDS: u64 = 7 * 24 * HOUR_SECONDS;
/// The store's note with the time of the last round.
const LAST_ROUND: &str = "housekeeping";

/// Prunes what is no longer needed.
pub struct Housekeeping<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) storage: &'a Storage<'a>,
}

fn entries_in(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| (entry.file_name().to_string_lossy().into(), entry.path()))
}

fn modified_at(path: &Path) -> Time {
    let since_1970 = path
        .symlink_metadata()
        .and_then(|found| found.modified())
        .ok()
        .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    Time::from_millis(
        since_1970
            .and_then(|since| since.as_millis().try_into().ok())
            .unwrap_or(0),
    )
}

impl Housekeeping<'_> {
    /// Does a round, at most once an hour. A failure is only a warning.
    pub(crate) fn run_if_due(&self) {
        let round = || {
            let (store, now) = (self.storage.durable_store()?, self.context.now());
            if store.has_elapsed(LAST_ROUND, HOUR_SECONDS, now)? {
                store.note_time(LAST_ROUND, now)?;
                let poll_cutoff =
                    Time::from_millis(now.millis() - POLL_ENTRY_SECONDS.cast_signed() * 1_000);
                store.write_unsynced(|tx| {
                    tx.prune_journal(JOURNAL_KIND, "only_polled", poll_cutoff)
                })?;
                self.context.host.cache().drop_unused();
                self.prune_logs()?;
                self.prune_turn_folders(
                    &self.context.local().change_sets(),
                    CHANGE_SET_SECONDS,
                    CHANGE_SET_BYTES,
                )?;
                self.prune_workspaces()?;
            }
            Ok::<_, loopx_kernel::Error>(())
        };
        round().unwrap_or_else(|error| {
            self.context
                .warn(format!("old files were not deleted: {error}"))
        });
    }

    /// When the turn with this folder ended. None while it or its todo is unfinished.
    fn ended_at(&self, turn_id: &str, folder: &Path) -> Result<Option<Time>> {
        let store = self.storage.store()?;
        // A store that was restored may not know the turn.
        let Some(turn) = store.find::<Turn>(&turn_id.into())? else {
            return Ok(Some(modified_at(folder)));
        };
        let is_needed = turn
            .change_state()
            .is_some_and(|state| state != state.after_move(true))
            || store.get::<Todo>(&turn.todo_id)?.is_live();
        Ok(turn.finished_at.filter(|_| !is_needed))
    }

    fn is_older(&self, time: Time, seconds: u64) -> bool {
        time.plus_seconds(seconds) < self.context.now()
    }

    /// Deletes the folders in `parent` of finished todos' turns: those past `seconds`, and the
    /// oldest of the others past `bytes`.
    fn prune_turn_folders(&self, parent: &Path, seconds: u64, bytes: u64) -> Result<()> {
        let mut ended = Vec::new();
        for (turn_id, folder) in entries_in(parent) {
            ended.extend(self.ended_at(&turn_id, &folder)?.map(|at| (at, folder)));
        }
        ended.sort();
        let mut total = 0;
        // The newest stays whatever its size, so that the last turn can be read and undone.
        for (index, (at, folder)) in ended.into_iter().rev().enumerate() {
            total += size_of_tree(&folder);
            if (self.is_older(at, seconds) || (index > 0 && total > bytes))
                && !Lock::is_held(&folder.join("lock"))
            {
                remove_tree(&folder)?;
            }
        }
        Ok(())
    }

    fn prune_logs(&self) -> Result<()> {
        let local = self.context.local().0;
        self.prune_turn_folders(&local.join("turns"), LOG_SECONDS, LOG_BYTES)?;
        let of_messages =
            entries_in(&local.join("messages")).map(|(_, folder)| folder.join("executor.log"));
        let logs = entries_in(&local.join("checks"))
            .chain(entries_in(&local.join("providers")))
            .map(|(_, path)| path);
        for log in logs.chain(of_messages).filter(|path| {
            path.to_string_lossy()
                .trim_end_matches(".old")
                .ends_with(".log")
        }) {
            if self.is_older(modified_at(&log), LOG_SECONDS) {
                fs::remove_file(log).ok();
            }
        }
        Ok(())
    }

    /// A crash leaves a workspace behind, and so does one whose changes could not be read.
    fn prune_workspaces(&self) -> Result<()> {
        for (name, folder) in entries_in(&self.context.local().workspaces()) {
            if !name.starts_with(CHECK_PREFIX) {
                if self
                    .ended_at(&name, &folder)?
                    .is_some_and(|at| self.is_older(at, CHANGE_SET_SECONDS))
                {
                    Workspace::remove(&folder)?;
                }
            } else if folder.join("workspace").exists()
                && Lock::attempt(&folder.join("lock"))?.is_some()
            {
                Workspace::remove(&folder.join("workspace")).and_then(|()| remove_tree(&folder))?;
            }
        }
        Ok(())
    }
}
