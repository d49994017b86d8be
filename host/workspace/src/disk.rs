//! File operations that never follow a link.

use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use loopx_kernel::error::IoContext;
use loopx_kernel::{Error, Result};
use loopx_store::files::{self, Durability};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Above this many files, flushing their whole file system is quicker.
const MAX_SINGLE_FLUSHES: usize = 64;

pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

pub fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// The folders that a relative path lies in, the outermost first.
pub fn parents(path: &Path) -> Vec<&Path> {
    let mut parents: Vec<_> = path
        .ancestors()
        .skip(1)
        .filter(|it| !it.as_os_str().is_empty())
        .collect();
    parents.reverse();
    parents
}

/// `path` in `tree`, if only real folders lead there.
pub fn beneath(tree: &Path, path: &Path) -> Option<PathBuf> {
    parents(path)
        .iter()
        .all(|parent| is_folder(&tree.join(parent)))
        .then(|| tree.join(path))
}

/// Like `beneath`, and makes the folders that are missing.
pub fn make_way(tree: &Path, path: &Path) -> io::Result<PathBuf> {
    for parent in parents(path) {
        let folder = tree.join(parent);
        if !is_folder(&folder) {
            fs::create_dir(folder)?;
        }
    }
    Ok(tree.join(path))
}

/// The names in a folder, in order.
pub fn names_in(folder: &Path) -> io::Result<Vec<OsString>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

/// When the file or its attributes last changed, in nanoseconds. No program can set this back.
pub fn changed_at(metadata: &Metadata) -> i64 {
    metadata
        .ctime()
        .saturating_mul(1_000_000_000)
        .saturating_add(metadata.ctime_nsec())
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Lets its owner read a file, or do anything in a folder.
pub fn open_up(path: &Path, metadata: &Metadata) -> io::Result<()> {
    let needed = if metadata.is_dir() { 0o700 } else { 0o400 };
    if metadata.is_symlink() || metadata.mode() & needed == needed {
        return Ok(());
    }
    set_mode(path, metadata.mode() | needed)
}

/// Copies a file with its mode, and with its owner where this user may set that. The copy counts
/// as modified now, so that build tools do not take older output for its own.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to)?;
    let (source, copy) = (from.metadata()?, File::open(to)?);
    fchown(&copy, Some(source.uid()), Some(source.gid())).ok();
    copy.set_modified(SystemTime::now())
}

/// Gives a file a second name, or copies it where that cannot be done.
pub fn link(from: &Path, to: &Path) -> io::Result<()> {
    fs::hard_link(from, to).or_else(|_| copy(from, to))
}

/// Renames a file or a link, also onto another file system.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(cause) if cause.kind() == ErrorKind::CrossesDevices => {}
        renamed => return renamed,
    }
    let (draft, source) = (to.with_file_name(".loopx-moving"), from.symlink_metadata()?);
    fs::remove_file(&draft).ok();
    let copied = if source.is_symlink() {
        std::os::unix::fs::symlink(fs::read_link(from)?, &draft)
    } else if source.is_file() {
        copy(from, &draft).and_then(|()| {
            let copy = File::open(&draft)?;
            copy.set_modified(source.modified()?)
                .and_then(|()| copy.sync_all())
        })
    } else {
        Err(ErrorKind::CrossesDevices.into())
    };
    copied
        .and_then(|()| fs::rename(&draft, to))
        .inspect_err(|_| drop(fs::remove_file(&draft)))?;
    fs::remove_file(from)
}

/// Makes these files and folders durable. Those that cannot be opened are skipped.
pub fn flush(paths: &[PathBuf]) -> io::Result<()> {
    let mut opened = paths.iter().filter_map(|path| File::open(path).ok());
    #[cfg(target_os = "linux")]
    if paths.len() > MAX_SINGLE_FLUSHES {
        return opened
            .next()
            .map_or(Ok(()), |file| Ok(rustix::fs::syncfs(file)?));
    }
    opened.try_for_each(|file| file.sync_all())
}

/// Calls `visit` for everything below `top`, a folder before its contents, until it returns false.
/// Says whether it never did.
pub fn all_below(top: &Path, visit: &mut dyn FnMut(&Path, &Metadata) -> bool) -> bool {
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else {
                continue;
            };
            if !visit(&entry.path(), &metadata) {
                return false;
            }
            folders.extend(metadata.is_dir().then(|| entry.path()));
        }
    }
    true
}

/// The bytes in all files below a folder.
pub fn size_of_tree(top: &Path) -> u64 {
    let mut size = 0;
    all_below(top, &mut |_, metadata| {
        size += if metadata.is_file() {
            metadata.len()
        } else {
            0
        };
        true
    });
    size
}

/// Removes a folder if it is there, whatever the modes inside it.
pub fn remove_tree(top: &Path) -> Result<()> {
    if fs::remove_dir_all(top).is_ok() || !exists(top) {
        return Ok(());
    }
    all_below(top, &mut |path, metadata| {
        if metadata.is_dir() {
            open_up(path, metadata).ok();
        }
        true
    });
    fs::remove_dir_all(top).doing("remove", top)
}

pub fn write_json(path: &Path, value: &impl Serialize, durability: Durability) -> Result<()> {
    files::replace(
        path,
        &serde_json::to_vec(value).map_err(Error::internal)?,
        durability,
    )
}

/// None if the file is missing or damaged.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}
