//! Finds what changed in the project itself, by listing its files before and after.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use loopx_kernel::error::IoContext;
use loopx_kernel::scope::is_reserved;
use loopx_kernel::{Result, TurnId, digest};
use loopx_os::change_stamp;
use loopx_store::files::Durability;
use serde::{Deserialize, Serialize};

use crate::change::{Change, Class, WriteScope};
use crate::change_set::{ChangeSet, MAX_TEXT_BYTES, with_parent};
use crate::entry::Entry;
use crate::rules::Rules;
use crate::stored_path::StoredPath;
use crate::{disk, git};

/// The most that one listing reads. Any other file counts as changed once it is written to.
const MAX_READ_BYTES: u64 = 256 << 20;
const MAX_READ_FILES: usize = 20_000;
/// The most files whose earlier content is fetched from git.
const MAX_FETCHED: usize = 200;

/// The project's files that git does not ignore, at one moment.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Listing {
    /// The registry's digest.
    pub registry: String,
    /// The unfinished turns that nobody was working on.
    pub stopped: Vec<TurnId>,
    /// The paths that are left out, such as the folders that providers write to.
    skipped: Vec<PathBuf>,

    /// Each file's stamp.
    files: BTreeMap<String, u128>,
    /// The content of most, so that the same bytes written again are no change.
    contents: BTreeMap<String, Entry>,
}

/// The watched files, by the names that a listing has for them.
fn walk(tree: &Path, skipped: &[PathBuf]) -> BTreeMap<String, PathBuf> {
    let (mut walk, pruned) = (ignore::WalkBuilder::new(tree), skipped.to_owned());
    let is_in_repository = tree
        .ancestors()
        .skip(1)
        .any(|above| above.join(".git").exists());
    walk.hidden(false)
        .ignore(false)
        .require_git(false)
        .parents(is_in_repository);
    walk.filter_entry(move |entry| {
        !is_reserved(&entry.file_name().to_string_lossy())
            && !pruned.iter().any(|path| entry.path() == path)
    });
    let files = walk
        .build()
        .flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    let paths = files.filter_map(|entry| Some(entry.path().strip_prefix(tree).ok()?.to_owned()));
    let is_watched = |path: &PathBuf| {
        !path.iter().any(|name| is_reserved(&name.to_string_lossy()))
            && !skipped.iter().any(|it| tree.join(path).starts_with(it))
    };
    let tracked = git::tracked_ignored_files(tree)
        .into_iter()
        .filter(is_watched);
    paths
        .chain(tracked)
        .map(|path| (path.to_string_lossy().into(), path))
        .collect()
}

fn stamp_at(path: &Path) -> Option<u128> {
    path.symlink_metadata()
        .ok()
        .filter(|found| !found.is_dir())
        .as_ref()
        .map(change_stamp)
}

impl Listing {
    /// Lists `tree`. Files that are as `earlier` has them are not read again.
    pub fn take(tree: &Path, skipped: Vec<PathBuf>, mut earlier: Self) -> Self {
        let mut listing = Self::default();
        let (mut bytes_read, mut files_read) = (0, 0);
        for (name, path) in walk(tree, &skipped) {
            let place = tree.join(path);
            let Some(stamp) = stamp_at(&place) else {
                continue;
            };
            let known = earlier
                .contents
                .remove(&name)
                .filter(|_| earlier.files.get(&name) == Some(&stamp));
            let content = known.or_else(|| {
                let has_room = bytes_read < MAX_READ_BYTES && files_read < MAX_READ_FILES;
                let mut entry = has_room.then(|| Entry::at(&place).ok().flatten())??;
                let size =
                    Some(entry.size().unwrap_or(0)).filter(|size| *size <= MAX_TEXT_BYTES)?;
                (bytes_read, files_read) = (bytes_read + size, files_read + 1);
                entry.add_digest(&place).ok().map(|()| entry)
            });
            listing
                .contents
                .extend(content.map(|content| (name.clone(), content)));
            listing.files.insert(name, stamp);
        }
        Self { skipped, ..listing }
    }

    pub fn open(file: &Path) -> Option<Self> {
        disk::read_json(file)
    }

    pub fn save(&self, file: &Path) -> Result<()> {
        disk::write_json(file, self, Durability::Synced)
    }

    /// Saves what has changed since the listing, as a change set in `folder`.
    pub fn collect(
        &self,
        root: &Path,
        tree: &Path,
        scope: &WriteScope,
        folder: &Path,
    ) -> Result<ChangeSet> {
        let (mut set, rules) = (
            ChangeSet::create(folder, root, tree)?,
            Rules::new(tree, None, scope, &[]),
        );
        let mut paths = walk(tree, &self.skipped);
        // A file that is no longer listed may only have become ignored.
        for name in self.files.keys() {
            paths.entry(name.clone()).or_insert_with(|| name.into());
        }
        for (name, path) in paths {
            let (place, stamp) = (tree.join(&path), self.files.get(&name).copied());
            let known = self.contents.get(&name);
            if stamp_at(&place) == stamp
                || known.is_some_and(|known| known.is_at(&place))
                || rules.class(&path, false) == Class::Build
            {
                continue;
            }
            let unread = Entry::File {
                mode: 0,
                size: 0,
                modified: (0, 0),
                digest: None,
            };
            let before = stamp.map(|_| known.cloned().unwrap_or(unread));
            let after = Entry::at(&place)
                .doing("read", &path)?
                .filter(|after| !after.is_folder());
            let change = Change {
                path: StoredPath(path),
                before,
                after,
                class: Class::Ordinary,
                is_stale: false,
                is_staged: true,
            };
            if change
                .after
                .as_ref()
                .and_then(Entry::size)
                .is_some_and(|size| size <= MAX_TEXT_BYTES)
            {
                fs::copy(&place, with_parent(&set.new_content(&change))?).ok();
            }
            if let Some(Entry::File {
                digest: Some(wanted),
                ..
            }) = known.filter(|_| set.changes.len() < MAX_FETCHED)
            {
                let mut versions = ["", "HEAD"]
                    .into_iter()
                    .filter_map(|revision| git::file_at(tree, revision, &name));
                if let Some(bytes) = versions.find(|bytes| digest::of_bytes(bytes) == *wanted) {
                    fs::write(with_parent(&set.old_content(&change))?, bytes).ok();
                }
            }
            set.changes.push(change);
        }
        set.changes.sort_by(|one, other| one.path.cmp(&other.path));
        set.save(Durability::Derived).map(|()| set)
    }
}
