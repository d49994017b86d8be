//! Locks, and files that are replaced whole or not at all.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use loopx_kernel::error::IoContext;
use loopx_kernel::{Error, Result};

/// A lock that the system releases when its process dies.
pub struct Lock(File);

impl Lock {
    pub fn wait(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        file.lock().doing("lock", path)?;
        Ok(Self(file))
    }

    /// Waits for a shared lock.
    pub(crate) fn share(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        file.lock_shared().doing("lock", path)?;
        Ok(Self(file))
    }

    /// None while someone else holds it.
    pub fn attempt(path: &Path) -> Result<Option<Self>> {
        let file = Self::open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(Error::io("lock", path, cause)),
        }
    }

    /// Whether someone holds the lock at this path. It creates nothing.
    pub fn is_held(path: &Path) -> bool {
        File::open(path)
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    fn open(path: &Path) -> Result<File> {
        create_parent(path)?;
        File::options()
            .create(true)
            .read(true)
            .append(true)
            .open(path)
            .doing("create", path)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A child between fork and exec shares the descriptor, so closing alone may not release it.
        self.0.unlock().ok();
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// Flushed to disk, for a file that is the only copy of its data.
    Synced,
    /// Not flushed, for a file that can be regenerated.
    Derived,
}

pub fn create_parent(path: &Path) -> Result<&Path> {
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    fs::create_dir_all(folder).doing("create", folder)?;
    Ok(folder)
}

/// The regular files below `top`, relative to it and in order. Links are not followed, and an
/// absent folder has none.
pub fn all_in(top: &Path) -> Result<Vec<PathBuf>> {
    let (mut found, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        let path = top.join(&folder);
        let entries = match fs::read_dir(&path) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => continue,
            listed => listed.doing("read", &path)?,
        };
        for entry in entries {
            let entry = entry.doing("read", &path)?;
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => folders.push(folder.join(entry.file_name())),
                Ok(kind) if kind.is_file() => found.push(folder.join(entry.file_name())),
                _ => {}
            }
        }
    }
    found.sort();
    Ok(found)
}

pub fn replace(path: &Path, bytes: &[u8], durability: Durability) -> Result<()> {
    replace_with(path, durability, |file| {
        file.write_all(bytes).doing("write", path)
    })
}

/// Keeps the old file's permissions. A link at `path` is replaced, not followed.
pub fn replace_with(
    path: &Path,
    durability: Durability,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let folder = create_parent(path)?;
    let create = |path: &Path| File::options().write(true).create_new(true).open(path);
    let draft = tempfile::Builder::new()
        .prefix(".loopx-")
        .suffix(".tmp")
        .make_in(folder, create)
        .doing("write", path)?;
    if let Some(old) = path.symlink_metadata().ok().filter(|old| old.is_file()) {
        draft
            .as_file()
            .set_permissions(old.permissions())
            .doing("write", path)?;
    }
    let mut buffered = BufWriter::with_capacity(256 << 10, draft.as_file());
    write(&mut buffered)?;
    buffered.flush().doing("write", path)?;
    drop(buffered);
    if durability == Durability::Synced {
        draft.as_file().sync_all().doing("write", path)?;
    }
    // After the swap, dropping the temporary file deletes the old contents.
    if durability == Durability::Derived && path.is_file() && loopx_os::swap(draft.path(), path) {
        return Ok(());
    }
    draft
        .persist(path)
        .map_err(|failure| Error::io("replace", path, failure.error))?;
    if durability == Durability::Synced {
        loopx_os::sync_dir(folder).doing("sync", folder)?;
    }
    Ok(())
}

/// Makes a new file for this user alone. It has no name until it is whole, so a process that dies
/// leaves nothing behind.
pub fn create(path: &Path, write: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    let folder = create_parent(path)?;
    let mut draft = tempfile::tempfile_in(folder).doing("write", path)?;
    write(&draft)?;
    draft.sync_all().doing("write", path)?;
    let named = loopx_os::link_unnamed(&draft, path).or_else(|_| {
        let mut file = loopx_os::create_private_file(path)?;
        let copied = draft
            .rewind()
            .and_then(|()| io::copy(&mut draft, &mut file));
        copied
            .and_then(|_| file.sync_all())
            .inspect_err(|_| drop(fs::remove_file(path)))
    });
    named.doing("write", path)?;
    // Some file systems have no modes.
    loopx_os::make_private(path).ok();
    loopx_os::sync_dir(folder).doing("sync", folder)
}

/// Moves a file to the first free name of `<name>.<label>-1`, `-2` and so on.
pub(crate) fn move_aside(path: &Path, label: &str) -> Result<PathBuf> {
    let numbered = |number: u64| path.with_added_extension(format!("{label}-{number}"));
    let aside = (1..)
        .map(numbered)
        .find(|aside| aside.symlink_metadata().is_err())
        .unwrap_or_default();
    fs::rename(path, &aside).doing("move", path).map(|()| aside)
}

/// Moves aside a projection that was edited outside loopx, and returns a warning.
pub(crate) fn move_edited_aside(path: &Path) -> Result<String> {
    let aside = move_aside(path, "changed")?;
    let name = |path: &Path| {
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    Ok(format!(
        "{} was changed outside loopx; it is kept as {}, and was rebuilt from the store",
        name(path),
        name(&aside)
    ))
}
