//! Notices a store that has gone or has lost commits.
//!
//! The user's state folder, which no clean-up of the project reaches, remembers for each project
//! folder which store it had and how far that store's journal had come.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use loopx_kernel::{Code, Error, Result, digest};
use loopx_os as os;
use loopx_store::Store;

use crate::context::RequestContext;

const FILE: &str = "last-seen";

/// The place of the project in `root`, relative to the user's state folder.
pub(crate) fn project_folder(root: &Path) -> PathBuf {
    Path::new("projects").join(&digest::of_bytes(root.as_os_str().as_encoded_bytes())[..32])
}

#[derive(PartialEq)]
pub(super) struct LastSeen {
    pub store_id: String,
    /// The journal's last entry when a command last ended.
    pub seq: i64,
}

/// Remembers the store, and refuses one that is lost or behind.
pub struct StoreWatch<'a> {
    pub(crate) context: &'a RequestContext<'a>,
}

impl StoreWatch<'_> {
    /// This project's place in the user's state folder.
    pub(super) fn own_state_folder(&self) -> Option<PathBuf> {
        Some(
            self.context
                .host
                .state_folder
                .as_ref()?
                .join(project_folder(&self.context.location.root)),
        )
    }

    pub(super) fn last_seen(&self) -> Option<LastSeen> {
        let line = fs::read_to_string(self.own_state_folder()?.join(FILE)).ok()?;
        let (store_id, seq) = line.lines().next()?.split_once(' ')?;
        Some(LastSeen {
            store_id: store_id.into(),
            seq: seq.parse().ok()?,
        })
    }

    /// Records the store's id and journal position. It is not synced: a stale record only detects
    /// fewer losses.
    pub(crate) fn remember_store(&self, store: &Store) -> io::Result<()> {
        let (Some(folder), Ok(store_id), Ok(seq)) =
            (self.own_state_folder(), store.id(), store.last_seq())
        else {
            return Ok(());
        };
        let seen = LastSeen { store_id, seq };
        if self.last_seen().as_ref() == Some(&seen) {
            return Ok(());
        }
        os::create_private_dir(&folder)?;
        // One write of a fixed length, so that readers never find the file empty.
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(folder.join(FILE))?;
        file.write_all(format!("{} {:020}\n", seen.store_id, seen.seq).as_bytes())
    }

    /// Whether the project had a store, and has none now.
    pub(crate) fn has_lost_store(&self) -> bool {
        let (folder, was_seen) = (self.context.location.folder(), self.last_seen().is_some());
        let had_one =
            was_seen || Store::was_created(&folder) || !self.context.location.root.is_dir();
        (had_one && !Store::exists(&folder)) || (was_seen && Store::is_blank(&folder))
    }

    pub(crate) fn check_store_is_not_lost(&self) -> Result<()> {
        if !self.has_lost_store() {
            return Ok(());
        }
        let root = &self.context.location.root;
        if !root.is_dir() {
            let message = format!("the project's folder {} is gone", root.display());
            let hint = "If it was moved or renamed, start loopx again in its new place.";
            return Err(Error::new(Code::StoreMissing, message, hint));
        }
        let message = format!(
            "this project had a store, and `.loopx/{}` is gone",
            Store::FILE
        );
        let hint = self.recovery_hint("start afresh");
        Err(Error::new(Code::StoreMissing, message, hint))
    }

    /// Opens or creates the store, unless it is lost or behind.
    pub(crate) fn open_checked_store(&self) -> Result<Store> {
        self.check_store_is_not_lost()?;
        let seen = self.last_seen();
        let store = Store::open(&self.context.location.folder())?;
        match entries_lost(&store, seen.as_ref())? {
            0 => Ok(store),
            lost => {
                let message = format!(
                    "the store lacks its last {lost} acknowledged change(s): it is an older copy, \
                     or `.loopx/{}-wal` was deleted",
                    Store::FILE
                );
                let hint = self.recovery_hint("go on without them");
                Err(Error::new(Code::StoreBehind, message, hint))
            }
        }
    }

    fn recovery_hint(&self, init_would: &str) -> String {
        let automatic = self
            .last_seen()
            .and_then(|seen| self.backup_path(&seen.store_id));
        let automatic = automatic.filter(|path| path.exists());
        let file =
            automatic.and_then(|path| Some(shlex::try_quote(path.to_str()?).ok()?.into_owned()));
        format!(
            "The owner can restore it with `loopx state import --file {}`, or {init_would} with \
             `loopx init`.",
            file.as_deref().unwrap_or("BACKUP")
        )
    }

    /// The automatic backup's path. It has the store's id, so a new store keeps the old backup.
    pub(super) fn backup_path(&self, store_id: &str) -> Option<PathBuf> {
        Some(self.own_state_folder()?.join(format!("{store_id}.backup")))
    }
}

/// How many journal entries the store had when it was last seen, and lacks now.
pub(super) fn entries_lost(store: &Store, seen: Option<&LastSeen>) -> Result<i64> {
    match seen {
        Some(seen) if seen.store_id == store.id()? => Ok((seen.seq - store.last_seq()?).max(0)),
        _ => Ok(0),
    }
}
