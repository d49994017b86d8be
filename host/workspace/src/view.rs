//! The project's files as someone sees them: as they are, as a turn would leave them, or from
//! inside a workspace. Paths here are the project's own, wherever the bytes are.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::change_set::ChangeSet;
use crate::entry::Entry;
use crate::relay::Binding;

const MAX_LINKS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Folder,
    Link,
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FileView {
    root: PathBuf,
    /// Changes that are not applied, by path, each with the file that has its bytes.
    proposed: Arc<BTreeMap<PathBuf, (Option<Entry>, PathBuf)>>,
    caller: Option<Caller>,
}

/// A process inside a workspace.
#[derive(Clone, Debug, PartialEq)]
struct Caller {
    /// Its folder in `/proc`.
    process: Option<PathBuf>,
    has_own_mounts: bool,
    copy: Option<PathBuf>,
    cwd: PathBuf,
}

impl FileView {
    /// The files in `root`, as they are.
    pub fn of(root: &Path) -> Self {
        Self {
            root: root.into(),
            proposed: Arc::default(),
            caller: None,
        }
    }

    /// The files as they would be with these changes applied.
    pub fn with_changes(set: &ChangeSet) -> Self {
        let changes = set.changes.iter().map(|it| {
            (
                set.tree().join(&it.path),
                (it.after.clone(), set.new_content(it)),
            )
        });
        Self {
            proposed: Arc::new(changes.collect()),
            ..Self::of(set.tree())
        }
    }

    pub(crate) fn of_caller(binding: &Binding) -> Self {
        let caller = Caller {
            process: binding.caller_pid.map(|pid| format!("/proc/{pid}").into()),
            has_own_mounts: binding.has_own_mounts,
            copy: binding.copy.as_deref().map(Into::into),
            cwd: binding.cwd.0.clone(),
        };
        Self {
            caller: Some(caller),
            ..Self::of(&binding.tree)
        }
    }

    /// The folder in which work is done: the project's, or a git worktree of it.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether it shows the disk as this process sees it.
    pub fn is_plain(&self) -> bool {
        self.caller.is_none() && self.proposed.is_empty()
    }

    /// The absolute form of a path that the caller gave. It resolves no link.
    pub fn absolute(&self, path: &Path) -> io::Result<PathBuf> {
        let Some(caller) = &self.caller else {
            return std::path::absolute(path);
        };
        let path = std::path::absolute(caller.cwd.join(path))?;
        let in_copy = caller
            .copy
            .as_ref()
            .and_then(|copy| path.strip_prefix(copy).ok());
        Ok(in_copy.map_or(path.clone(), |inside| self.root.join(inside)))
    }

    /// Where this process finds a path that has no links in it.
    pub fn on_disk(&self, path: &Path) -> PathBuf {
        if let Some((_, content)) = self.proposed.get(path) {
            return content.clone();
        }
        let Some(caller) = &self.caller else {
            return path.into();
        };
        let in_copy = caller.copy.as_ref().zip(path.strip_prefix(&self.root).ok());
        let path = in_copy.map_or(path.into(), |(copy, inside)| copy.join(inside));
        match (&caller.process, path.strip_prefix("/")) {
            (Some(process), Ok(relative)) if caller.has_own_mounts => {
                process.join("root").join(relative)
            }
            _ => path,
        }
    }

    /// Where this process finds the file that the caller means by `path`.
    pub fn locate(&self, path: &Path) -> io::Result<PathBuf> {
        match self.stream(path) {
            _ if self.is_plain() => Ok(path.into()),
            Some(stream) => Ok(stream),
            None => Ok(self.on_disk(&self.canonicalize(path)?)),
        }
    }

    /// For a caller in a workspace: where this process finds its `/dev/stdin` or `/dev/fd/N`.
    pub fn stream(&self, path: &Path) -> Option<PathBuf> {
        let caller = self.caller.as_ref()?;
        let numbered = || {
            Some(
                caller
                    .process
                    .as_ref()?
                    .join("fd")
                    .join(path.strip_prefix("/dev/fd").ok()?),
            )
        };
        if path == Path::new("/dev/stdin") {
            Some(path.into())
        } else {
            numbered()
        }
    }

    /// Opens a regular file by its name in the project. A link that has taken the place of a
    /// folder or of the file since the name was resolved is not followed.
    pub fn open_beneath(&self, name: &Path) -> io::Result<fs::File> {
        let path = self.root.join(name);
        if self.proposed.contains_key(&path)
            || self.caller.as_ref().is_some_and(|it| it.copy.is_some())
        {
            return fs::File::open(self.on_disk(&path));
        }
        loopx_os::open_beneath(&self.on_disk(&self.root), name)
    }

    /// What is at a path whose folders are no links.
    pub fn kind(&self, path: &Path) -> Option<FileKind> {
        self.entry(path).map(|entry| match entry {
            Entry::File { .. } => FileKind::File,
            Entry::Folder { .. } => FileKind::Folder,
            Entry::Link { .. } => FileKind::Link,
            Entry::Special => FileKind::Other,
        })
    }

    fn entry(&self, path: &Path) -> Option<Entry> {
        if let Some((entry, _)) = self.proposed.get(path) {
            return entry.clone();
        }
        // A new folder shows nothing of the link that it replaces.
        if path
            .ancestors()
            .skip(1)
            .any(|above| self.proposed.contains_key(above) && !crate::disk::is_folder(above))
        {
            return None;
        }
        match Entry::at(&self.on_disk(path)).ok()?? {
            // A copy has such a link in place of each folder that it shares with the project.
            Entry::Link { target } if self.caller.is_some() && *target == *path => {
                Entry::at(path).ok()?
            }
            entry => Some(entry),
        }
    }

    /// What a path leads to.
    pub fn kind_behind(&self, path: &Path) -> Option<FileKind> {
        self.kind(&self.canonicalize(path).ok()?)
    }

    /// The names in a folder that has no links in its path, each with its kind.
    pub fn entries(&self, folder: &Path) -> Vec<(OsString, FileKind)> {
        let on_disk = if self.proposed.contains_key(folder) {
            folder.into()
        } else {
            self.on_disk(folder)
        };
        let listed = fs::read_dir(on_disk)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name());
        let below = self
            .proposed
            .range(folder.to_owned()..)
            .map(|(path, _)| path)
            .take_while(|path| path.starts_with(folder));
        let added = below
            .filter(|path| path.parent() == Some(folder))
            .filter_map(|path| Some(path.file_name()?.to_owned()));
        let names: std::collections::BTreeSet<_> = listed.chain(added).collect();
        names
            .into_iter()
            .filter_map(|name| self.kind(&folder.join(&name)).map(|kind| (name, kind)))
            .collect()
    }

    /// Like [`fs::canonicalize`].
    pub fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        if self.is_plain() {
            return path.canonicalize();
        }
        let mut path = self.absolute(path)?;
        'links: for _ in 0..MAX_LINKS {
            let (mut real, mut rest) = (PathBuf::from("/"), path.components());
            while let Some(part) = rest.next() {
                match part {
                    Component::Normal(name) => {
                        match self.entry(&real.join(name)).ok_or(ErrorKind::NotFound)? {
                            Entry::Link { target } => {
                                path = self.absolute(
                                    &real
                                        .join(target)
                                        .components()
                                        .chain(rest)
                                        .collect::<PathBuf>(),
                                )?;
                                continue 'links;
                            }
                            _ => real.push(name),
                        }
                    }
                    Component::ParentDir => drop(real.pop()),
                    _ => {}
                }
            }
            return Ok(real);
        }
        Err(rustix::io::Errno::LOOP.into())
    }
}
