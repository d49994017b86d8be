//! A private copy of the project, for systems that refuse an overlay.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Component, Path, PathBuf};

use loopx_kernel::scope::is_reserved;
use loopx_os::change_stamp;
use serde::{Deserialize, Serialize};

use crate::change::Class;
use crate::entry::Entry;
use crate::git::Repository;
use crate::rules::Rules;
use crate::stored_path::StoredPath;
use crate::workspace::Touched;
use crate::{LOOPX_FOLDER, disk};

/// An ignored folder past either size is linked in, not copied.
const MAX_IGNORED_BYTES: u64 = 64 << 20;
const MAX_IGNORED_FILES: usize = 10_000;
const MAX_SIBLINGS: usize = 1_000;

/// What the copy held before the command ran.
#[derive(Default, Serialize, Deserialize)]
pub struct Baseline {
    /// For each path, the stamps of the project's file and of its copy.
    stamps: BTreeMap<StoredPath, (u128, u128)>,
    pub linked_builds: Vec<StoredPath>,
    pub linked_data: Vec<StoredPath>,
}

pub struct Copy<'a> {
    pub tree: &'a Path,
    pub copy: &'a Path,
    pub rules: &'a Rules<'a>,
}

/// A folder's own times change with its contents, which are compared one by one.
fn stamp(metadata: &Metadata) -> u128 {
    if metadata.is_dir() {
        metadata.mode().into()
    } else {
        change_stamp(metadata)
    }
}

fn is_large(folder: &Path) -> bool {
    let (mut bytes, mut files) = (0, 0);
    !disk::all_below(folder, &mut |_, metadata| {
        (bytes, files) = (bytes + metadata.len(), files + 1);
        bytes <= MAX_IGNORED_BYTES && files <= MAX_IGNORED_FILES
    })
}

/// Whether a link at `path` with this relative target leads out of the project.
fn climbs_out(path: &Path, target: &Path) -> bool {
    target
        .components()
        .take_while(|part| *part == Component::ParentDir)
        .count()
        > disk::parents(path).len()
}

impl Copy<'_> {
    pub fn create(&self) -> io::Result<Baseline> {
        let mut baseline = Baseline::default();
        fs::create_dir(self.copy)?;
        self.copy_folder(Path::new(""), &mut baseline)?;
        self.link_siblings();
        // A rule such as `target/` does not match a link.
        if let Ok(mut exclude) = fs::File::options()
            .append(true)
            .open(self.copy.join(".git/info/exclude"))
        {
            for path in baseline.linked_builds.iter().chain(&baseline.linked_data) {
                exclude.write_all(&[b"\n/", path.as_os_str().as_bytes()].concat())?;
            }
        }
        for (path, stamps) in &mut baseline.stamps {
            stamps.1 = stamp(&self.copy.join(path).symlink_metadata()?);
        }
        Ok(baseline)
    }

    /// Links to what lies beside the project, so that a path such as `../lib` still leads there.
    fn link_siblings(&self) {
        let siblings = self
            .tree
            .parent()
            .and_then(|parent| fs::read_dir(parent).ok())
            .into_iter()
            .flatten()
            .flatten();
        for sibling in siblings
            .filter(|sibling| !sibling.file_name().to_str().is_some_and(is_reserved))
            .take(MAX_SIBLINGS)
        {
            // The project's own name is taken by the copy.
            symlink(
                sibling.path(),
                self.copy.with_file_name(sibling.file_name()),
            )
            .ok();
        }
    }

    fn copy_folder(&self, folder: &Path, baseline: &mut Baseline) -> io::Result<()> {
        for path in disk::names_in(&self.tree.join(folder))?
            .iter()
            .map(|name| folder.join(name))
        {
            match self.copy_entry(&path, baseline) {
                // It has just been deleted, or the command could not have read it either.
                Err(cause)
                    if matches!(
                        cause.kind(),
                        ErrorKind::NotFound | ErrorKind::PermissionDenied
                    ) => {}
                copied => copied?,
            }
        }
        Ok(())
    }

    fn copy_entry(&self, path: &Path, baseline: &mut Baseline) -> io::Result<()> {
        let (from, to) = (self.tree.join(path), self.copy.join(path));
        let metadata = from.symlink_metadata()?;
        if path == Path::new(LOOPX_FOLDER) || self.rules.is_hidden(path) {
            return Ok(());
        } else if path.ends_with(".git") {
            return self.copy_git(path, &metadata, baseline);
        } else if metadata.is_symlink() {
            symlink(self.link_target(path, fs::read_link(&from)?), &to)?;
        } else if metadata.is_file() {
            disk::copy(&from, &to)?;
        } else if !metadata.is_dir() {
            return Ok(());
        } else if let Some(linked) = match self.rules.class(path, true) {
            Class::Build => Some(&mut baseline.linked_builds),
            Class::Ignored if is_large(&from) => Some(&mut baseline.linked_data),
            _ => None,
        } {
            linked.push(path.into());
            symlink(&from, &to)?;
        } else {
            fs::create_dir(&to)?;
            baseline.stamps.insert(path.into(), (stamp(&metadata), 0));
            self.copy_folder(path, baseline)?;
            disk::set_mode(&to, metadata.mode())?;
        }
        baseline.stamps.insert(path.into(), (stamp(&metadata), 0));
        Ok(())
    }

    /// A link into the project leads into the copy, and one out of it to the same place as before.
    fn link_target(&self, path: &Path, target: PathBuf) -> PathBuf {
        let link = self.tree.join(path);
        let absolute = match link.parent() {
            _ if target.is_absolute() => target,
            Some(folder) if climbs_out(path, &target) => folder.join(target),
            _ => return target,
        };
        let real = absolute.canonicalize().unwrap_or_else(|_| absolute.clone());
        match real.strip_prefix(self.tree) {
            Ok(inside) if !inside.starts_with("..") => self.copy.join(inside),
            _ => absolute,
        }
    }

    /// Gives the copy a repository of its own, so that no commit or reset reaches the project's.
    fn copy_git(
        &self,
        path: &Path,
        metadata: &Metadata,
        baseline: &mut Baseline,
    ) -> io::Result<()> {
        let (from, to) = (self.tree.join(path), self.copy.join(path));
        match from.parent().and_then(Repository::around) {
            // A submodule's file names a folder that is copied too.
            Some(it) if metadata.is_file() && it.own.starts_with(self.tree) => {
                disk::copy(&from, &to)?
            }
            Some(it) => {
                copy_git_folder(&it.common, &to)?;
                for name in ["HEAD", "index"]
                    .iter()
                    .filter(|name| it.own != it.common && it.own.join(name).exists())
                {
                    fs::copy(it.own.join(name), to.join(name))?;
                }
                // A submodule's repository names its working tree, which would be the project's.
                if it.own.join("config").exists() && !it.own.starts_with(self.tree) {
                    crate::git::command(self.copy)
                        .args(["config", "--unset", "--file"])
                        .arg(to.join("config"))
                        .arg("core.worktree")
                        .output()
                        .ok();
                }
            }
            None => return Ok(()),
        }
        baseline.stamps.insert(path.into(), (0, 0));
        disk::all_below(&to, &mut |file, _| {
            baseline.stamps.extend(
                file.strip_prefix(self.copy)
                    .map(|file| (file.into(), (0, 0))),
            );
            true
        });
        Ok(())
    }

    /// The paths at which the copy differs from its baseline.
    pub fn read(&self, baseline: &Baseline) -> io::Result<Vec<Touched>> {
        let mut unseen: BTreeMap<&Path, _> = baseline
            .stamps
            .iter()
            .map(|(path, stamps)| (&**path, *stamps))
            .collect();
        let is_stale = |path: &Path, earlier: Option<u128>| {
            disk::beneath(self.tree, path)
                .and_then(|place| place.symlink_metadata().ok())
                .as_ref()
                .map(stamp)
                != earlier
        };
        let (mut found, mut folders) = (Vec::new(), vec![PathBuf::new()]);
        while let Some(folder) = folders.pop() {
            let paths = disk::names_in(&self.copy.join(&folder))?
                .into_iter()
                .map(|name| folder.join(name));
            for path in paths.filter(|path| path != Path::new(LOOPX_FOLDER)) {
                let place = self.copy.join(&path);
                let (metadata, stamps) = (place.symlink_metadata()?, unseen.remove(path.as_path()));
                if stamps.is_none_or(|(_, copied)| copied != stamp(&metadata)) {
                    let after = Entry::at(&place)?.map(|entry| self.as_in_project(entry));
                    found.push(Touched {
                        is_stale: is_stale(&path, stamps.map(|it| it.0)),
                        path: path.clone(),
                        after,
                    });
                }
                if metadata.is_dir() || stamps.is_none_or(|(_, copied)| copied != stamp(&metadata))
                {
                    disk::open_up(&place, &metadata)?;
                }
                folders.extend(metadata.is_dir().then_some(path));
            }
        }
        self.account_for_links(baseline, &mut found);
        let deleted = unseen.into_iter().map(|(path, (original, _))| Touched {
            path: path.into(),
            after: None,
            is_stale: is_stale(path, Some(original)),
        });
        Ok(found.into_iter().chain(deleted).collect())
    }

    /// A link that stands for a folder is no file of the command's, wherever it has been moved. If
    /// the command removed one of a build folder, it removed all that was in that folder.
    fn account_for_links(&self, baseline: &Baseline, found: &mut Vec<Touched>) {
        let mut moved = Vec::new();
        found.retain(|touched| {
            let mut linked = baseline.linked_builds.iter().chain(&baseline.linked_data);
            let own = linked.find(|path| matches!(&touched.after, Some(Entry::Link { target }) if **target == self.tree.join(path)));
            moved.extend(own);
            own.is_none()
        });
        let is_removed =
            |path: &&StoredPath| !moved.contains(path) && !self.copy.join(path).is_symlink();
        for folder in baseline.linked_builds.iter().filter(is_removed) {
            disk::all_below(&self.tree.join(folder), &mut |file, _| {
                let is_gone = |path: &&Path| {
                    !disk::beneath(self.copy, path).is_some_and(|place| disk::exists(&place))
                };
                let gone = file.strip_prefix(self.tree).ok().filter(is_gone);
                found.extend(gone.map(|path| Touched {
                    path: path.into(),
                    after: None,
                    is_stale: false,
                }));
                true
            });
        }
    }

    /// A link that leads into the copy is meant to lead into the project.
    fn as_in_project(&self, entry: Entry) -> Entry {
        match &entry {
            Entry::Link { target } => {
                target
                    .strip_prefix(self.copy)
                    .map_or(entry.clone(), |inside| Entry::Link {
                        target: StoredPath(self.tree.join(inside)),
                    })
            }
            _ => entry,
        }
    }
}

/// Copies one of git's folders. The objects are borrowed, which git does without writing to them.
fn copy_git_folder(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    let is_repository = from.join("HEAD").is_file() && from.join("objects").is_dir();
    for name in disk::names_in(from)? {
        let (source, copy) = (from.join(&name), to.join(&name));
        match name.to_str().filter(|_| is_repository) {
            Some("objects") => {
                fs::create_dir_all(copy.join("info"))?;
                fs::write(copy.join("info/alternates"), source.as_os_str().as_bytes())?;
            }
            Some("worktrees" | "lfs") => {}
            _ if disk::is_folder(&source) => copy_git_folder(&source, &copy)?,
            _ if source.is_file() && source.extension().is_none_or(|end| end != "lock") => {
                fs::copy(&source, &copy).map(drop)?
            }
            _ => {}
        }
    }
    Ok(())
}
