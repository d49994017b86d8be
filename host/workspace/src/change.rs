//! One changed path, and what the write scope makes of it.

use std::path::Path;

use loopx_kernel::Result;
use loopx_kernel::scope::{Scope, may_match_below};
use serde::{Deserialize, Serialize};

use crate::entry::Entry;
use crate::stored_path::StoredPath;

/// What kind of path it is, whatever the scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Ordinary,
    /// Git ignores it, and does not track it.
    Ignored,
    /// It lies in an ignored folder of build output.
    Build,
    /// It lies in `.git` or `.loopx`.
    Reserved,
    /// The registry, a credential's file or a hidden path. No scope covers these.
    Protected,
    /// An ignored folder that was too large to copy, and so changed in the project itself.
    Linked,
}

/// One path that a command created, changed or deleted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub(crate) path: StoredPath,
    /// What the project had when the command ended.
    pub(crate) before: Option<Entry>,
    pub(crate) after: Option<Entry>,
    pub(crate) class: Class,
    /// The project changed this path too while the command ran.
    pub(crate) is_stale: bool,
    /// It is in the part that was applied, or is about to be.
    pub(crate) is_staged: bool,
}

/// What becomes of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It reaches the project once the work is validated.
    Apply,
    /// It is no fault, and does not reach the project.
    Skip,
    /// It fails the turn.
    Fault,
}

/// The paths that a turn may change.
pub struct WriteScope {
    globs: Vec<String>,
    scope: Scope,
}

impl WriteScope {
    pub fn new(globs: &[String]) -> Result<Self> {
        Ok(Self {
            globs: globs.into(),
            scope: Scope::new(globs)?,
        })
    }

    pub(crate) fn covers(&self, path: &Path) -> bool {
        self.scope.covers(&path.to_string_lossy())
    }

    pub(crate) fn reaches_below(&self, folder: &Path) -> bool {
        let folder = folder.to_string_lossy();
        self.globs.iter().any(|glob| may_match_below(glob, &folder))
    }
}

impl Change {
    /// The path, relative to the project.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it only makes or removes a folder, or changes a folder's mode.
    pub fn is_folder(&self) -> bool {
        self.before.iter().chain(&self.after).all(Entry::is_folder)
    }

    pub fn fate(&self, scope: &WriteScope) -> Fate {
        match self.class {
            Class::Build => Fate::Apply,
            Class::Reserved => Fate::Skip,
            Class::Protected | Class::Linked => Fate::Fault,
            // A folder holds no data. The files in it are judged on their own.
            _ if self.is_folder() => {
                let is_new_mode = self.before.is_some() && self.after.is_some();
                let is_allowed = scope.covers(&self.path)
                    || if is_new_mode {
                        scope.covers(&self.path.join("*"))
                    } else {
                        scope.reaches_below(&self.path)
                    };
                if is_allowed { Fate::Apply } else { Fate::Skip }
            }
            _ if scope.covers(&self.path) && self.after != Some(Entry::Special) => Fate::Apply,
            Class::Ignored => Fate::Skip,
            Class::Ordinary => Fate::Fault,
        }
    }

    /// The path, and why it is a fault where the scope does not explain that.
    pub fn describe(&self) -> String {
        let name = self.path.to_string_lossy();
        match self.class {
            Class::Linked => format!("{name} (too large to copy, so it changed in the project)"),
            Class::Ordinary if self.after == Some(Entry::Special) => {
                format!("{name} (a FIFO, socket or device, which no scope covers)")
            }
            _ => name.into(),
        }
    }
}
