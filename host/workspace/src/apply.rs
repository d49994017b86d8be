//! Moves a change set into the project, or back out, whole or not at all.
//!
//! Each changed file has two versions, and the one that is not in the project is parked in the
//! change set's folder. A move swaps them. What is parked shows how far a move has come, so it can
//! be repeated after a crash, and an undo is the same move with the sides exchanged.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use loopx_kernel::error::IoContext;
use loopx_kernel::{Error, Result};
use loopx_store::files::Durability;

use crate::change::{Change, WriteScope};
use crate::change_set::{ChangeSet, with_parent};
use crate::disk;
use crate::entry::Entry;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Apply,
    Undo,
}

/// Why a change set was not moved. The project is as it was.
#[derive(Debug)]
pub enum Obstacle {
    /// The project has changed these paths.
    Conflict(Vec<String>),
    Failed(Error),
}

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Direction {
    fn reversed(self) -> Self {
        match self {
            Self::Apply => Self::Undo,
            Self::Undo => Self::Apply,
        }
    }

    /// What the project has at the path once the move is done.
    fn result(self, change: &Change) -> Option<&Entry> {
        match self {
            Self::Apply => change.after.as_ref(),
            Self::Undo => change.before.as_ref(),
        }
    }

    /// The folder in which those results wait.
    fn parking(self) -> &'static str {
        match self {
            Self::Apply => "staged",
            Self::Undo => "replaced",
        }
    }
}

impl ChangeSet {
    /// Readies the part inside the scope for [`Self::transfer`], and says how many paths that is.
    /// It takes the disk space that the move will need, and does not touch the project.
    pub fn stage(&mut self, scope: &WriteScope) -> Result<usize, Obstacle> {
        if !self.tree().is_dir() {
            return Err(Error::io("open", self.tree(), ErrorKind::NotFound.into()).into());
        }
        let (mut part, conflicts) = self.applicable(self.tree(), scope);
        if !conflicts.is_empty() {
            return Err(Obstacle::Conflict(conflicts));
        }
        let staged = self.folder.join(Direction::Apply.parking());
        disk::remove_tree(&staged)?;
        disk::remove_tree(&self.folder.join(Direction::Undo.parking()))?;
        let (mut made, count) = (HashMap::new(), part.changes.len());
        for change in &mut part.changes {
            let content = self.new_content(change);
            let Some(after) = change.after.as_mut().filter(|after| !after.is_folder()) else {
                continue;
            };
            after.add_digest(&content).doing("read", &content)?;
            let place = staged.join(&change.path);
            let written = self.write_new(change, with_parent(&place)?, &mut made);
            written
                .doing("prepare", &change.path)
                .inspect_err(|_| drop(disk::remove_tree(&staged)))?;
        }
        disk::flush(&Vec::from_iter(made.into_values())).doing("write", &staged)?;

        let mut part = part.changes.into_iter().peekable();
        for change in &mut self.changes {
            match part.next_if(|next| next.path == change.path) {
                Some(staged) => {
                    *change = Change {
                        is_staged: true,
                        ..staged
                    }
                }
                None => change.is_staged = false,
            }
        }
        self.save(Durability::Synced)?;
        Ok(count)
    }

    fn staged(&self) -> impl DoubleEndedIterator<Item = &Change> {
        self.changes.iter().filter(|change| change.is_staged)
    }

    /// The files and links in the part that was applied.
    pub fn staged_files(&self) -> Vec<String> {
        self.staged()
            .filter(|change| !change.is_folder())
            .map(Change::describe)
            .collect()
    }

    /// The paths that the applied part deleted.
    pub fn staged_deletions(&self) -> Vec<PathBuf> {
        self.staged()
            .filter(|change| change.after.is_none())
            .map(|change| change.path().into())
            .collect()
    }

    /// The applied paths that no longer are as the change set left them.
    pub fn changed_since_applied(&self) -> Vec<String> {
        let has_changed = |change: &&Change| {
            let place =
                disk::beneath(self.tree(), &change.path).filter(|place| disk::exists(place));
            match (&change.after, place) {
                (_, None) if change.is_folder() => false,
                (_, Some(place)) if change.is_folder() => !disk::is_folder(&place),
                (Some(after), Some(place)) => !after.is_at(&place),
                (after, place) => after.is_some() || place.is_some(),
            }
        };
        self.staged()
            .filter(has_changed)
            .map(Change::describe)
            .collect()
    }

    /// Moves the staged part. `after_each` is called between the steps, for crash tests.
    ///
    /// The inner error means that the move was taken back. After the outer one it must be repeated.
    pub fn transfer(
        &self,
        direction: Direction,
        after_each: &dyn Fn() -> Result<()>,
    ) -> Result<Result<(), Obstacle>> {
        let moved = Move {
            set: self,
            direction,
            is_rollback: false,
        }
        .run(after_each);
        if moved.is_err()
            && let Err(Obstacle::Failed(error)) = (Move {
                set: self,
                direction: direction.reversed(),
                is_rollback: true,
            })
            .run(&|| Ok(()))
        {
            return Err(error);
        }
        let folders: BTreeSet<_> = self
            .staged()
            .filter_map(|change| Some(self.tree().join(change.path.parent()?)))
            .collect();
        disk::flush(&Vec::from_iter(folders)).doing("write", self.tree())?;
        Ok(moved)
    }
}

struct Move<'a> {
    set: &'a ChangeSet,
    direction: Direction,
    /// A rollback stops for no conflict: it parks whatever it finds.
    is_rollback: bool,
}

/// Why one step failed.
enum Stop {
    Conflict,
    Io(io::Error),
}

impl From<io::Error> for Stop {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

impl Move<'_> {
    fn run(&self, after_each: &dyn Fn() -> Result<()>) -> Result<(), Obstacle> {
        let step = |change: &Change, act: fn(&Self, &Change) -> Result<(), Stop>| match act(
            self, change,
        ) {
            Err(Stop::Conflict) if !self.is_rollback => {
                Err(Obstacle::Conflict(vec![change.describe()]))
            }
            Err(Stop::Io(cause)) => Err(Error::io("change", &change.path, cause).into()),
            _ => Ok(after_each()?),
        };
        let staged = || self.set.staged();
        staged().try_for_each(|change| step(change, Self::open_folder))?;
        staged()
            .rev()
            .try_for_each(|change| step(change, Self::remove))?;
        staged().try_for_each(|change| step(change, Self::add))?;
        staged()
            .rev()
            .try_for_each(|change| step(change, Self::set_folder_mode))
    }

    /// What the project has at the path before the move, and after it.
    fn sides<'c>(&self, change: &'c Change) -> (Option<&'c Entry>, Option<&'c Entry>) {
        (
            self.direction.reversed().result(change),
            self.direction.result(change),
        )
    }

    fn parked(&self, side: Direction, change: &Change) -> PathBuf {
        self.set.folder.join(side.parking()).join(&change.path)
    }

    /// The folder that is at the change's path now, if one is.
    fn folder_at(&self, change: &Change) -> Option<PathBuf> {
        disk::beneath(self.set.tree(), &change.path).filter(|place| disk::is_folder(place))
    }

    fn open_folder(&self, change: &Change) -> Result<(), Stop> {
        // If this fails, the step that needs it says so.
        self.folder_at(change)
            .map(|folder| disk::open_up(&folder, &folder.metadata()?));
        Ok(())
    }

    fn remove(&self, change: &Change) -> Result<(), Stop> {
        match (self.sides(change), self.folder_at(change)) {
            ((Some(Entry::Folder { .. }), new), Some(folder))
                if !new.is_some_and(Entry::is_folder) =>
            {
                match fs::remove_dir(folder) {
                    // It stays for what others have put in it, unless a file needs its place.
                    Err(cause) if cause.kind() == ErrorKind::DirectoryNotEmpty => {
                        new.map_or(Ok(()), |_| Err(Stop::Conflict))
                    }
                    removed => Ok(removed?),
                }
            }
            ((Some(old), None), _) => self.park(change, old),
            _ => Ok(()),
        }
    }

    fn add(&self, change: &Change) -> Result<(), Stop> {
        let (old, Some(new)) = self.sides(change) else {
            return Ok(());
        };
        let waiting = self.parked(self.direction, change);
        if !new.is_folder() && !disk::exists(&waiting) {
            return Ok(());
        }
        old.map_or(Ok(()), |old| self.park(change, old))?;
        let place = match disk::make_way(self.set.tree(), &change.path) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => return Err(Stop::Conflict),
            place => place?,
        };
        match (disk::exists(&place), new) {
            (false, Entry::Folder { .. }) => fs::create_dir(place)?,
            (false, _) => {
                disk::rename(&waiting, &place)?;
                // Otherwise a build tool would take newer output for this version's.
                if let Entry::File {
                    digest: Some(_), ..
                } = new
                {
                    File::open(&place)
                        .and_then(|file| file.set_modified(SystemTime::now()))
                        .ok();
                }
            }
            (true, _) if !new.is_at(&place) => return Err(Stop::Conflict),
            (true, Entry::Folder { .. }) => {}
            // A move between file systems was cut off after its copy.
            (true, _) => fs::remove_file(waiting)?,
        }
        Ok(())
    }

    /// Takes the old version of a file out of the project.
    fn park(&self, change: &Change, old: &Entry) -> Result<(), Stop> {
        if old.is_folder() {
            return Ok(());
        }
        let parked = self.parked(self.direction.reversed(), change);
        let place =
            disk::beneath(self.set.tree(), &change.path).filter(|place| disk::exists(place));
        match (disk::exists(&parked), place) {
            // A move between file systems was cut off after its copy.
            (true, Some(place)) if old.is_at(&place) => Ok(fs::remove_file(place)?),
            (true, _) => Ok(()),
            (false, Some(place))
                if old.is_at(&place) || (self.is_rollback && !disk::is_folder(&place)) =>
            {
                fs::create_dir_all(parked.parent().unwrap_or(Path::new("")))?;
                Ok(disk::rename(&place, &parked)?)
            }
            (false, _) => Err(Stop::Conflict),
        }
    }

    fn set_folder_mode(&self, change: &Change) -> Result<(), Stop> {
        match (self.sides(change).1, self.folder_at(change)) {
            (Some(new @ Entry::Folder { mode }), Some(folder))
                if Entry::at(&folder)?.as_ref() != Some(new) =>
            {
                Ok(disk::set_mode(&folder, *mode)?)
            }
            _ => Ok(()),
        }
    }
}
