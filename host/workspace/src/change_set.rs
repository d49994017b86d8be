//! The paths that a command changed, with their content before and after.
//!
//! A change set is a folder. `changes.json` lists the paths, and `new/` and `old/` hold the files
//! under their own names.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use loopx_kernel::Result;
use loopx_kernel::error::IoContext;
use loopx_kernel::scope::is_reserved;
use loopx_os::FileId;
use loopx_store::files::Durability;
use serde::{Deserialize, Serialize};

use crate::change::{Change, Class, Fate, WriteScope};
use crate::disk;
use crate::entry::{Entry, are_alike};
use crate::stored_path::StoredPath;

const MANIFEST: &str = "changes.json";
/// The largest file that is shown line by line. No earlier version of a larger one is copied.
pub(crate) const MAX_TEXT_BYTES: u64 = 8 << 20;

#[derive(Serialize, Deserialize)]
struct Manifest {
    worktree: Option<StoredPath>,
    changes: Vec<Change>,
}

/// Changes to one tree, each folder before its contents.
#[derive(Clone, Debug)]
pub struct ChangeSet {
    pub(crate) folder: PathBuf,
    root: PathBuf,
    /// The git worktree that they are for, unless that is the project's own folder.
    worktree: Option<StoredPath>,
    pub(crate) changes: Vec<Change>,
}

impl ChangeSet {
    /// An empty one, in place of whatever `folder` holds. Nothing is written until it is saved.
    pub(crate) fn create(folder: &Path, root: &Path, tree: &Path) -> Result<Self> {
        disk::remove_tree(folder)?;
        Ok(Self {
            folder: folder.into(),
            root: root.into(),
            worktree: (tree != root).then(|| tree.into()),
            changes: Vec::new(),
        })
    }

    /// The one that is saved in `folder`, for the project in `root`.
    pub fn open(folder: &Path, root: &Path) -> Option<Self> {
        let Manifest { worktree, changes } = disk::read_json(&folder.join(MANIFEST))?;
        Some(Self {
            folder: folder.into(),
            root: root.into(),
            worktree,
            changes,
        })
    }

    /// Writes the list of paths, which completes the change set. An empty one gets no files.
    pub(crate) fn save(&self, durability: Durability) -> Result<()> {
        if self.changes.is_empty() {
            return Ok(());
        }
        if durability == Durability::Synced {
            let files = self.changes.iter().filter(|it| {
                it.class != Class::Reserved
                    && it
                        .after
                        .as_ref()
                        .is_some_and(|after| after.size().is_some())
            });
            let files: Vec<_> = files.map(|change| self.new_content(change)).collect();
            disk::flush(&files).doing("write", &self.folder)?;
        }
        let manifest = Manifest {
            worktree: self.worktree.clone(),
            changes: self.changes.clone(),
        };
        disk::write_json(&self.folder.join(MANIFEST), &manifest, durability)
    }

    /// The folder that the changes are for.
    pub fn tree(&self) -> &Path {
        self.worktree.as_deref().unwrap_or(&self.root)
    }

    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The folder with the command's version of each file.
    pub fn new_files(&self) -> PathBuf {
        self.folder.join("new")
    }

    pub(crate) fn new_content(&self, change: &Change) -> PathBuf {
        self.new_files().join(&change.path)
    }

    pub(crate) fn old_content(&self, change: &Change) -> PathBuf {
        self.folder.join("old").join(&change.path)
    }

    /// The changes that fail a turn.
    pub fn faults(&self, scope: &WriteScope) -> Vec<String> {
        self.changes
            .iter()
            .filter(|change| change.fate(scope) == Fate::Fault)
            .map(Change::describe)
            .collect()
    }

    /// Whether the project has changed each path that fails the turn. The command may then have
    /// written nothing but the bytes that it found.
    pub fn are_faults_stale(&self, scope: &WriteScope) -> bool {
        let mut faults = self
            .changes
            .iter()
            .filter(|change| change.fate(scope) == Fate::Fault);
        faults.all(|change| {
            change.is_stale
                && change.class == Class::Ordinary
                && change.before.is_some()
                && change.after.is_some()
        })
    }

    /// The changes that are no fault and will not be applied. A folder stands for its contents.
    pub fn skipped(&self, scope: &WriteScope) -> Vec<String> {
        let mut skipped: Vec<&Path> = Vec::new();
        for change in self
            .changes
            .iter()
            .filter(|change| change.fate(scope) == Fate::Skip)
        {
            let is_git = |folder: &&Path| {
                folder
                    .file_name()
                    .and_then(OsStr::to_str)
                    .is_some_and(is_reserved)
            };
            let path = disk::parents(change.path())
                .into_iter()
                .find(is_git)
                .unwrap_or(change.path());
            if !skipped.last().is_some_and(|last| path.starts_with(last)) {
                skipped.push(path);
            }
        }
        skipped
            .iter()
            .map(|path| path.to_string_lossy().into())
            .collect()
    }

    /// The part inside the scope that can be applied to `tree` as it is now, and the paths that
    /// conflict. A change that the tree has already is in neither.
    pub fn applicable(&self, tree: &Path, scope: &WriteScope) -> (Self, Vec<String>) {
        let (mut fitting, mut conflicts) = (Vec::new(), Vec::new());
        let mut new_folders = BTreeSet::new();
        for change in self
            .changes
            .iter()
            .filter(|change| change.fate(scope) == Fate::Apply)
        {
            let (path, place) = (change.path(), tree.join(&change.path));
            let now = Entry::in_tree(tree, path).unwrap_or(Some(Entry::Special));
            if are_alike(
                (now.as_ref(), &place),
                (change.after.as_ref(), &self.new_content(change)),
            ) {
                continue;
            }
            let is_as_before = match (&change.before, &now) {
                (Some(before), Some(_)) if !before.is_folder() => {
                    !change.is_stale && before.is_at(&place)
                }
                (_, None | Some(Entry::Folder { .. })) if change.is_folder() => true,
                (Some(_), Some(now)) => now.is_folder(),
                (None, None) => !change.is_stale,
                _ => false,
            };
            // A file or a link may have taken the place of a folder above it.
            let blocker = disk::parents(path)
                .into_iter()
                .find(|parent| !disk::is_folder(&tree.join(parent)));
            let has_way = blocker.is_none_or(|parent| {
                new_folders.contains(parent) || !disk::exists(&tree.join(parent))
            });
            if !is_as_before || !has_way {
                conflicts.push(change.describe());
                continue;
            }
            new_folders.extend(
                change
                    .after
                    .as_ref()
                    .is_some_and(Entry::is_folder)
                    .then_some(path),
            );
            fitting.push(Change {
                before: if change.is_folder() {
                    now
                } else {
                    change.before.clone()
                },
                ..change.clone()
            });
        }

        // A file can only take the place of a folder that will be empty.
        let paths: BTreeSet<PathBuf> = fitting.iter().map(|change| change.path().into()).collect();
        let is_blocked = |change: &mut Change| {
            let replaces_folder =
                !change.is_folder() && change.before.as_ref().is_some_and(Entry::is_folder);
            let goes_too = &mut |path: &Path, _: &_| {
                path.strip_prefix(tree)
                    .is_ok_and(|path| paths.contains(path))
            };
            replaces_folder && !disk::all_below(&tree.join(&change.path), goes_too)
        };
        conflicts.extend(
            fitting
                .extract_if(.., is_blocked)
                .map(|change| change.describe()),
        );
        let worktree = (tree != self.root).then(|| tree.into());
        (
            Self {
                folder: self.folder.clone(),
                root: self.root.clone(),
                worktree,
                changes: fitting,
            },
            conflicts,
        )
    }

    /// The same changes, saved in another folder.
    pub fn copy_to(&self, folder: &Path) -> Result<Self> {
        let copy = Self {
            changes: self.changes.clone(),
            ..Self::create(folder, &self.root, self.tree())?
        };
        for change in &self.changes {
            for (from, to) in [
                (self.new_content(change), copy.new_content(change)),
                (self.old_content(change), copy.old_content(change)),
            ] {
                if from.is_file() {
                    disk::link(&from, with_parent(&to)?).doing("write", &to)?;
                }
            }
        }
        copy.save(Durability::Synced).map(|()| copy)
    }

    /// Makes the file or the link that a change leaves, at `place`. `made` has the files so far, so
    /// that hard links among them stay hard links.
    pub(crate) fn write_new(
        &self,
        change: &Change,
        place: &Path,
        made: &mut HashMap<FileId, PathBuf>,
    ) -> io::Result<()> {
        let content = self.new_content(change);
        match &change.after {
            Some(Entry::Link { target }) => symlink(target, place),
            // Build output can be large, and need not stay as it was.
            Some(Entry::File { .. }) if change.class == Class::Build => disk::link(&content, place),
            Some(Entry::File { mode, .. }) => {
                let id = FileId::of(&content.metadata()?);
                if made
                    .get(&id)
                    .is_some_and(|first| fs::hard_link(first, place).is_ok())
                {
                    return Ok(());
                }
                made.insert(id, place.into());
                disk::copy(&content, place).and_then(|()| disk::set_mode(place, *mode))
            }
            _ => Ok(()),
        }
    }

    /// Sets the modes of the folders that the changes leave in `top`, the deepest first.
    pub(crate) fn set_folder_modes(&self, top: &Path) -> io::Result<()> {
        for change in self.changes.iter().rev() {
            if let (Some(Entry::Folder { mode }), Some(place)) =
                (&change.after, disk::beneath(top, &change.path))
                && disk::is_folder(&place)
            {
                disk::set_mode(&place, *mode)?;
            }
        }
        Ok(())
    }

    /// Makes the changes in `top`, over whatever is there. Nothing is kept for an undo, and a
    /// change behind a link is skipped.
    pub(crate) fn write_over(&self, top: &Path) -> io::Result<()> {
        for change in self.changes.iter().rev() {
            match disk::beneath(top, &change.path) {
                Some(place) if !disk::is_folder(&place) => drop(fs::remove_file(place)),
                // A folder stays if anything is left in it.
                Some(place) if !change.after.as_ref().is_some_and(Entry::is_folder) => {
                    drop(fs::remove_dir(place))
                }
                _ => {}
            }
        }
        let mut made = HashMap::new();
        for change in &self.changes {
            let Some(after) = &change.after else { continue };
            match disk::make_way(top, &change.path) {
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
                Err(cause) => return Err(cause),
                Ok(place) if disk::exists(&place) => {}
                Ok(place) if after.is_folder() => fs::create_dir(place)?,
                Ok(place) => self.write_new(change, &place, &mut made)?,
            }
        }
        self.set_folder_modes(top)
    }

    /// Moves build output into the project, and deletes this change set.
    pub fn merge(self) -> Result<()> {
        self.write_over(self.tree())
            .doing("write build output to", self.tree())?;
        disk::remove_tree(&self.folder)
    }
}

/// The path, once its folder exists.
pub(crate) fn with_parent(path: &Path) -> Result<&Path> {
    loopx_store::files::create_parent(path).map(|_| path)
}
