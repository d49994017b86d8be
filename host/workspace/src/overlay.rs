//! The overlay's upper folder: fills it with earlier work, and reads a command's writes from it.
//!
//! There a deletion is a character device numbered 0, a "whiteout". A folder that replaces the
//! project's own, and does not add to it, is marked as opaque.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, lchown};
use std::path::Path;

use rustix::fs::{XattrFlags, lgetxattr, lremovexattr, lsetxattr};
use rustix::process::{getegid, geteuid};

use crate::change_set::ChangeSet;
use crate::entry::Entry;
use crate::rules::Rules;
use crate::workspace::Touched;
use crate::{LOOPX_FOLDER, disk};

const OPAQUE: &str = "user.overlay.opaque";
/// It marks a file that began as the project's.
const ORIGIN: &str = "user.overlay.origin";

/// Why an overlay of `tree`, with its upper folder in `folder`, would not work, if that shows
/// without mounting one.
pub fn obstacle(tree: &Path, folder: &Path) -> Option<&'static str> {
    let is_own =
        |found: Metadata| (found.uid(), found.gid()) == (geteuid().as_raw(), getegid().as_raw());
    if !geteuid().is_root() && !tree.metadata().is_ok_and(is_own) {
        Some("the project belongs to another user or group")
    } else if has_mount_below(tree) {
        Some("another file system is mounted inside the project")
    } else if lsetxattr(folder, "user.loopx", b"", XattrFlags::empty()).is_err() {
        Some("the project's file system has no extended attributes")
    } else {
        None
    }
}

fn has_mount_below(tree: &Path) -> bool {
    // The kernel writes these four bytes in octal.
    let escape = |byte: &u8| {
        if b" \t\n\\".contains(byte) {
            format!("\\{byte:03o}").into_bytes()
        } else {
            vec![*byte]
        }
    };
    let prefix: Vec<u8> = tree
        .as_os_str()
        .as_bytes()
        .iter()
        .chain(b"/")
        .flat_map(escape)
        .collect();
    let table = fs::read("/proc/self/mountinfo").unwrap_or_default();
    let mut points = table
        .split(|byte| *byte == b'\n')
        .filter_map(|line| line.split(|byte| *byte == b' ').nth(4));
    points.any(|point| point.starts_with(&prefix))
}

/// Makes a folder in the upper one, with the mode and the owner of the project's.
pub fn mirror_folder(tree: &Path, upper: &Path, folder: &Path) -> io::Result<()> {
    let place = upper.join(folder);
    if disk::is_folder(&place) {
        return Ok(());
    }
    fs::create_dir(&place)?;
    let Some(found) = tree
        .join(folder)
        .symlink_metadata()
        .ok()
        .filter(Metadata::is_dir)
    else {
        return Ok(());
    };
    lchown(&place, Some(found.uid()), Some(found.gid())).ok();
    disk::set_mode(&place, found.mode())
}

/// Makes the overlay show these changes.
pub fn seed(tree: &Path, upper: &Path, set: &ChangeSet) -> io::Result<()> {
    for change in &set.changes {
        disk::parents(&change.path)
            .into_iter()
            .try_for_each(|folder| mirror_folder(tree, upper, folder))?;
    }
    for change in set.changes.iter().rev() {
        let (place, lower) = (upper.join(&change.path), tree.join(&change.path));
        if change.after.as_ref().is_some_and(Entry::is_folder) {
            mirror_folder(tree, upper, &change.path)?;
            continue;
        }
        // A deleted folder stays for what others have put in it since.
        let is_deleted = |name: &_| {
            place
                .join(name)
                .symlink_metadata()
                .is_ok_and(|it| is_whiteout(&it))
        };
        if disk::is_folder(&lower) && !disk::names_in(&lower)?.iter().all(is_deleted) {
            continue;
        }
        if disk::is_folder(&place) {
            fs::remove_dir_all(&place)?;
        }
        if change.after.is_none() && disk::exists(&lower) {
            make_whiteout(&place)?;
        }
    }
    let mut made = Default::default();
    for change in set
        .changes
        .iter()
        .filter(|change| !disk::exists(&upper.join(&change.path)))
    {
        set.write_new(change, &upper.join(&change.path), &mut made)?;
    }
    set.set_folder_modes(upper)
}

#[cfg(target_os = "linux")]
fn make_whiteout(place: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, FileType, Mode, mknodat};
    Ok(mknodat(
        CWD,
        place,
        FileType::CharacterDevice,
        Mode::empty(),
        0,
    )?)
}

#[cfg(not(target_os = "linux"))]
fn make_whiteout(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

fn is_whiteout(metadata: &Metadata) -> bool {
    metadata.file_type().is_char_device() && metadata.rdev() == 0
}

/// Reads the upper folder. Of the project it reads only what was deleted.
pub struct Reader<'a> {
    pub tree: &'a Path,
    pub upper: &'a Path,
    /// When the workspace was made, by the clock of the file system.
    pub began: i64,
    pub rules: &'a Rules<'a>,
    pub found: Vec<Touched>,
}

impl Reader<'_> {
    /// `is_opaque` says that the folder hides the project's folder of its name.
    pub fn read(&mut self, folder: &Path, is_opaque: bool) -> io::Result<()> {
        let names = disk::names_in(&self.upper.join(folder))?;
        for path in names
            .iter()
            .map(|name| folder.join(name))
            .filter(|path| path != Path::new(LOOPX_FOLDER))
        {
            let place = self.upper.join(&path);
            let metadata = place.symlink_metadata()?;
            if is_whiteout(&metadata) {
                self.deleted(&path)?;
                continue;
            }
            let after = Entry::at(&place)?;
            disk::open_up(&place, &metadata)?;
            let was_copied = metadata.is_file() && lremovexattr(&place, ORIGIN).is_ok();
            let is_stale = self
                .lower(&path)
                .map_or(was_copied, |lower| self.is_newer(&path, &lower));
            self.found.push(Touched {
                path: path.clone(),
                after,
                is_stale,
            });
            if metadata.is_dir() {
                let mut mark = [0];
                self.read(
                    &path,
                    is_opaque
                        || (lgetxattr(&place, OPAQUE, &mut mark[..]).is_ok() && mark == *b"y"),
                )?;
            } else {
                self.deleted_in(&path, &[])?;
            }
        }
        if is_opaque {
            self.deleted_in(folder, &names)
        } else {
            Ok(())
        }
    }

    fn lower(&self, path: &Path) -> Option<Metadata> {
        disk::beneath(self.tree, path)?.symlink_metadata().ok()
    }

    /// Moving a folder into place changes none of its files, and of its own times only the ctime.
    fn is_newer(&self, path: &Path, lower: &Metadata) -> bool {
        let was_moved = |folder: Metadata| {
            let modified_at = folder
                .mtime()
                .saturating_mul(1_000_000_000)
                .saturating_add(folder.mtime_nsec());
            disk::changed_at(&folder) > self.began.max(modified_at)
        };
        disk::changed_at(lower) > self.began
            || disk::parents(path)
                .into_iter()
                .filter_map(|folder| self.tree.join(folder).symlink_metadata().ok())
                .any(was_moved)
    }

    fn deleted(&mut self, path: &Path) -> io::Result<()> {
        let Some(lower) = self.lower(path) else {
            return Ok(());
        };
        self.found.push(Touched {
            path: path.into(),
            after: None,
            is_stale: self.is_newer(path, &lower),
        });
        if lower.is_dir() && !self.rules.skips_all_below(path) {
            self.deleted_in(path, &[])
        } else {
            Ok(())
        }
    }

    /// Notes all that the project has in this folder as deleted, but for the sorted names in
    /// `kept`.
    fn deleted_in(&mut self, folder: &Path, kept: &[std::ffi::OsString]) -> io::Result<()> {
        if !self.lower(folder).is_some_and(|lower| lower.is_dir()) {
            return Ok(());
        }
        let names = disk::names_in(&self.tree.join(folder))?;
        names
            .iter()
            .filter(|name| kept.binary_search(name).is_err())
            .try_for_each(|name| self.deleted(&folder.join(name)))
    }
}
