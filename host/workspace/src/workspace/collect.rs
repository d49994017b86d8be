//! Turns what a command left in a workspace into a change set.

use std::fs::{self, File};
use std::io::{self};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use loopx_kernel::error::IoContext;
use loopx_kernel::{Code, Error, Result};
use loopx_store::files::Durability;
use loopx_store::restore::REGISTRY;

use super::{GIT_INDEX, GIVEN_REGISTRY, MAX_CHANGES, Seed, Touched, Workspace};
use crate::change::{Change, Class, Fate, WriteScope};
use crate::change_set::{ChangeSet, MAX_TEXT_BYTES, with_parent};
use crate::copy::Copy;
use crate::entry::{Entry, are_alike};
use crate::rules::Rules;
use crate::stored_path::StoredPath;
use crate::{LOOPX_FOLDER, disk, overlay};

impl Workspace {
    /// Saves the command's changes: those to build folders in `build`, and the others in `work` if
    /// that is given. It can be repeated.
    ///
    /// `deleted_meanwhile` are the paths that other turns have deleted since this one began.
    #[tracing::instrument(name = "collect_changes", skip_all)]
    pub fn collect(
        &self,
        root: &Path,
        scope: &WriteScope,
        deleted_meanwhile: &[PathBuf],
        work: Option<&Path>,
        build: &Path,
    ) -> Result<Seed> {
        let (tree, written) = (&*self.state.tree, &self.written());
        let rules = &Rules::new(tree, Some(written), scope, &self.state.protected);
        let mut touched = self.touched(rules).doing("read", written)?;
        touched.sort_by(|one, other| one.path.cmp(&other.path));
        let mut work = work
            .map(|folder| ChangeSet::create(folder, root, tree))
            .transpose()?;
        let mut build = ChangeSet::create(build, root, tree)?;

        // In an overlay, a file that is saved by renaming looks new, though the project had it.
        let (index, tracked) = (self.folder.join(GIT_INDEX), std::cell::OnceCell::new());
        let was_tracked = |path: &Path| {
            let nearest = path
                .ancestors()
                .find_map(|above| tree.join(above).symlink_metadata().ok());
            nearest.is_some_and(|folder| disk::changed_at(&folder) > self.state.began)
                && index.exists()
                && tracked
                    .get_or_init(|| crate::git::files_in_index(tree, &index))
                    .contains(path)
        };

        for Touched {
            path,
            after,
            is_stale,
        } in touched
        {
            let before = Entry::in_tree(tree, &path).doing("read", &path)?;
            let class = rules.class(&path, before.iter().chain(&after).any(Entry::is_folder));
            let Some(set) = (if class == Class::Build {
                Some(&mut build)
            } else {
                work.as_mut()
            }) else {
                continue;
            };
            let (old, new) = (tree.join(&path), written.join(&path));
            // A copy has build output only in place of a link, so all of it is needed to seed
            // another.
            let may_be_alike = class != Class::Build
                || (self.state.baseline.is_none()
                    && after.as_ref().is_none_or(|after| after.size().is_none()));
            if may_be_alike && are_alike((before.as_ref(), &old), (after.as_ref(), &new)) {
                continue;
            }
            let may_be_deleted = before.is_none() && class == Class::Ordinary;
            let is_stale = is_stale
                || (before.is_none() && deleted_meanwhile.contains(&path))
                || (may_be_deleted && was_tracked(&path));
            self.keep(
                set,
                Change {
                    path: StoredPath(path),
                    before,
                    after,
                    class,
                    is_stale,
                    is_staged: false,
                },
                &new,
                scope,
            )?;
        }
        if let Some(work) = &mut work {
            self.add_guarded_changes(work, scope)?;
            if work.changes.len() > MAX_CHANGES {
                let message =
                    format!("more than {MAX_CHANGES} paths changed outside build folders");
                return Err(Error::new(
                    Code::LimitExceeded,
                    message,
                    "Have git ignore build output, or set `isolation: none`.",
                ));
            }
            work.save(Durability::Synced)?;
        }
        build.save(Durability::Derived)?;
        Ok(Seed {
            work,
            build: Some(build),
        })
    }

    fn touched(&self, rules: &Rules<'_>) -> io::Result<Vec<Touched>> {
        let (tree, written) = (&*self.state.tree, &self.written());
        disk::open_up(written, &written.metadata()?)?;
        if let Some(baseline) = &self.state.baseline {
            return Copy {
                tree,
                copy: written,
                rules,
            }
            .read(baseline);
        }
        let mut reader = overlay::Reader {
            tree,
            upper: written,
            began: self.state.began,
            rules,
            found: Vec::new(),
        };
        reader.read("".as_ref(), false).map(|()| reader.found)
    }

    /// Adds a change to the set, with the content that is at `new` and in the project.
    fn keep(
        &self,
        set: &mut ChangeSet,
        mut change: Change,
        new: &Path,
        scope: &WriteScope,
    ) -> Result<()> {
        if let Some(Entry::File { .. }) = change.after {
            let kept = set.new_content(&change);
            disk::link(new, with_parent(&kept)?).doing("write", &kept)?;
            if change.class == Class::Build {
                // It was built from the project as that was at the start, and must not look newer.
                let began =
                    SystemTime::UNIX_EPOCH + Duration::from_nanos(self.state.began.unsigned_abs());
                let backdate =
                    |file: File| file.set_modified(file.metadata()?.modified()?.min(began));
                File::open(&kept).and_then(backdate).ok();
            }
        }
        let is_shown = change.class != Class::Build
            && change.class != Class::Protected
            && change.fate(scope) != Fate::Skip;
        let (old, kept) = (set.tree().join(&change.path), set.old_content(&change));
        if let Some(before) = change
            .before
            .as_mut()
            .filter(|it| is_shown && it.size().is_some_and(|size| size <= MAX_TEXT_BYTES))
            && fs::copy(old, with_parent(&kept)?).is_ok()
        {
            before.add_digest(&kept).doing("read", &kept)?;
        }
        set.changes.push(change);
        Ok(())
    }

    /// Adds an edit of the registry's copy, and writes through a copy's links.
    fn add_guarded_changes(&self, work: &mut ChangeSet, scope: &WriteScope) -> Result<()> {
        let change = |path: PathBuf, before, after, class| Change {
            path: StoredPath(path),
            before,
            after,
            class,
            is_stale: false,
            is_staged: false,
        };
        let (given, left) = (
            self.folder.join(GIVEN_REGISTRY),
            self.stand_in().join(REGISTRY),
        );
        if left.is_file() && fs::read(&left).ok() != fs::read(&given).ok() {
            let [before, after] = [&given, &left].map(|file| Entry::at(file).ok().flatten());
            let edit = change(
                Path::new(LOOPX_FOLDER).join(REGISTRY),
                before,
                after,
                Class::Protected,
            );
            fs::copy(&given, with_parent(&work.old_content(&edit))?).doing("read", &given)?;
            self.keep(work, edit, &left, scope)?;
        }
        let linked = self
            .state
            .baseline
            .iter()
            .flat_map(|it| &it.linked_data)
            .filter(|_| !self.state.has_namespaces);
        for path in linked {
            let (folder, is_old) = (self.state.tree.join(path), |found: &_| {
                disk::changed_at(found) <= self.state.began
            });
            if !folder.metadata().is_ok_and(|found| is_old(&found))
                || !disk::all_below(&folder, &mut |_, found| is_old(found))
            {
                work.changes.retain(|other| !other.path.starts_with(path));
                work.changes
                    .push(change(path.0.clone(), None, None, Class::Linked));
            }
        }
        work.changes.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(())
    }
}
