//! Atomically replaces the state in a `.loopx` folder.
//!
//! The new files are staged in a draft folder, and renaming that folder commits the restore. The
//! remaining steps only move files, and the next process finishes them after a crash.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use loopx_kernel::error::IoContext;
use loopx_kernel::{Code, Error, Result};

use crate::Store;
use crate::files::{self, Lock, create_parent};

pub const REGISTRY: &str = "registry.yaml";
/// Providers' records of their writes. They may be newer than a backup, so a restore only adds.
pub const EFFECTS: &str = "local/effects";
pub const TURNS: &str = "local/turns";
pub const CHANGE_SETS: &str = "local/changes";
pub const MESSAGES: &str = "local/messages";

const DRAFT: &str = "restore-draft";
const DECIDED: &str = "restoring";
/// Each open store holds this lock shared, and a restore holds it exclusively.
const USERS_LOCK: &str = "local/locks/users";
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
/// The files and folders that belong to the store being replaced.
const OUTGOING: [&str; 8] = [
    "state.db-wal",
    "state.db-shm",
    "state.db-journal",
    Store::FILE,
    "domain-state",
    "goals",
    TURNS,
    MESSAGES,
];

pub struct Restore {
    folder: PathBuf,
    _exclusive_lock: Lock,
}

impl Restore {
    /// Waits a moment for others to close the store.
    pub fn begin(folder: &Path) -> Result<Self> {
        let (users, started) = (inside(folder, USERS_LOCK)?, Instant::now());
        crate::holder::claim(folder)?;
        crate::connection::make_private(folder);
        let _exclusive_lock = loop {
            if let Some(lock) = Lock::attempt(&users)? {
                break lock;
            }
            if started.elapsed() > LOCK_TIMEOUT {
                let hint = "Let its turn end, or stop it, then run the command again. Nothing was \
                            changed.";
                return Err(Error::new(
                    Code::Conflict,
                    "another loopx is using this project",
                    hint,
                ));
            }
            std::thread::sleep(Duration::from_millis(5));
        };
        let restore = Self {
            folder: folder.into(),
            _exclusive_lock,
        };
        complete_restore(folder)?;
        restore.discard();
        Ok(restore)
    }

    /// Opens the store that is about to be replaced. Close it before calling `decide`.
    pub fn outgoing(&self) -> Option<Result<Store>> {
        Store::exists(&self.folder).then(|| Store::open_as(None, &self.folder))
    }

    /// Where to put the file that is to become `.loopx/<name>`.
    pub fn draft(&self, name: &str) -> Result<PathBuf> {
        inside(&self.folder, name)?;
        let path = inside(&self.folder, Path::new(DRAFT).join("new").join(name))?;
        create_parent(&path)?;
        loopx_os::make_private(&self.folder.join(DRAFT)).ok();
        Ok(path)
    }

    /// Commits the restore. From here on it completes, even if this process dies.
    pub fn decide(&self) -> Result<()> {
        let draft = self.folder.join(DRAFT);
        sync_folders(&draft)?;
        fs::rename(&draft, self.folder.join(DECIDED)).doing("move", &draft)?;
        sync(&self.folder)
    }

    /// Moves the files into place. Returns the folder that holds the replaced ones, if any.
    pub fn finish(self) -> Result<Option<PathBuf>> {
        complete_restore(&self.folder)
    }

    fn discard(&self) {
        // Leftovers are harmless, and the next restore removes them.
        fs::remove_dir_all(self.folder.join(DRAFT)).ok();
    }
}

impl Drop for Restore {
    fn drop(&mut self) {
        self.discard();
    }
}

pub(crate) fn is_under_way(folder: &Path) -> bool {
    folder.join(DECIDED).is_dir()
}

/// Takes the shared lock that keeps restores out, and finishes an interrupted restore.
pub(crate) fn lock_shared(folder: &Path) -> Result<Option<Lock>> {
    // If the lock file cannot be created, the folder is read-only and no restore can run.
    let lock = Lock::share(&folder.join(USERS_LOCK)).ok();
    if is_under_way(folder) {
        let _lock = Lock::wait(&inside(folder, "local/locks/restore")?)?;
        complete_restore(folder)?;
    }
    Ok(lock)
}

/// Finishes an interrupted restore, for callers that read the folder without opening the store.
pub fn settle(folder: &Path) -> Result<()> {
    if is_under_way(folder) {
        lock_shared(folder).map(drop)
    } else {
        Ok(())
    }
}

/// Completes a committed restore. It can be rerun: finished steps are skipped.
fn complete_restore(folder: &Path) -> Result<Option<PathBuf>> {
    if !is_under_way(folder) {
        return Ok(None);
    }
    let (new, old) = (
        Path::new(DECIDED).join("new"),
        Path::new(DECIDED).join("old"),
    );
    let present = |name: &Path| folder.join(name).symlink_metadata().is_ok();
    let move_entry = |from: &Path, to: &Path| {
        let (from, to) = (inside(folder, from)?, inside(folder, to)?);
        let parent = create_parent(&to)?;
        fs::rename(&from, &to)
            .doing("move", &from)
            .and_then(|()| sync(parent))
    };
    if present(&new.join(Store::FILE)) {
        // Copy instead of moving, since a project without a registry cannot be found.
        if let Ok(registry) = fs::read(folder.join(REGISTRY)) {
            files::replace(
                &inside(folder, old.join(REGISTRY))?,
                &registry,
                files::Durability::Synced,
            )?;
        }
        for name in OUTGOING
            .map(Path::new)
            .into_iter()
            .filter(|name| present(name))
        {
            move_entry(name, &old.join(name))?;
        }
        move_entry(&new.join(Store::FILE), Path::new(Store::FILE))?;
    }
    for name in files::all_in(&inside(folder, &new)?)? {
        if present(&name) {
            if name.starts_with(EFFECTS)
                || are_equal(&folder.join(&name), &folder.join(&new).join(&name))
            {
                continue;
            }
            if name != Path::new(REGISTRY) || !present(&old.join(REGISTRY)) {
                move_entry(&name, &old.join(&name))?;
            }
        }
        move_entry(&new.join(&name), &name)?;
    }
    let mut free = (1_u64..)
        .map(|number| PathBuf::from(format!("replaced-{number}")))
        .filter(|name| !present(name));
    let aside = if present(&old) { free.next() } else { None };
    loopx_os::make_private(&folder.join(&old)).ok();
    aside.iter().try_for_each(|aside| move_entry(&old, aside))?;
    fs::remove_dir_all(folder.join(DECIDED)).doing("remove", &folder.join(DECIDED))?;
    Ok(aside.map(|aside| folder.join(aside)))
}

/// The path of `name` in `folder`, if no link on the way could lead out of it.
fn inside(folder: &Path, name: impl AsRef<Path>) -> Result<PathBuf> {
    let parents = name
        .as_ref()
        .ancestors()
        .skip(1)
        .filter(|parent| !parent.as_os_str().is_empty());
    let mut parents = parents.map(|parent| folder.join(parent));
    match parents.find(|parent| parent.symlink_metadata().is_ok_and(|entry| !entry.is_dir())) {
        None => Ok(folder.join(name)),
        Some(link) => Err(Error::new(
            Code::Conflict,
            format!(
                "{} is a link or a file, and a restore writes only into real folders",
                link.display()
            ),
            "Move it away, then run the command again.",
        )),
    }
}

fn are_equal(one: &Path, other: &Path) -> bool {
    let compare = || -> std::io::Result<bool> {
        let (mut one, mut other) = (
            BufReader::new(File::open(one)?),
            BufReader::new(File::open(other)?),
        );
        loop {
            let (left, right) = (one.fill_buf()?, other.fill_buf()?);
            let length = left.len().min(right.len());
            if length == 0 || left[..length] != right[..length] {
                return Ok(left.is_empty() && right.is_empty());
            }
            one.consume(length);
            other.consume(length);
        }
    };
    one.is_file() && compare().unwrap_or(false)
}

fn sync(folder: &Path) -> Result<()> {
    loopx_os::sync_dir(folder).doing("sync", folder)
}

fn sync_folders(top: &Path) -> Result<()> {
    let files = files::all_in(top)?;
    let folders: std::collections::BTreeSet<&Path> = files
        .iter()
        .flat_map(|file| file.ancestors().skip(1))
        .collect();
    folders
        .into_iter()
        .try_for_each(|folder| sync(&top.join(folder)))
}
