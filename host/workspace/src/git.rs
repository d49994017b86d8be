//! What loopx asks of git: where a repository is, and what it tracks.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A working tree, and git's folders for it.
pub struct Repository {
    pub top: PathBuf,
    /// It has this working tree's `HEAD` and index.
    pub own: PathBuf,
    /// It has the objects and branches. Only a linked worktree's differs from `own`.
    pub common: PathBuf,
}

/// The path that one of git's one-line files holds.
fn path_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    let line = fs::read(file).ok()?;
    let path = OsStr::from_bytes(line.strip_prefix(prefix.as_bytes())?.trim_ascii_end());
    file.parent()?.join(path).canonicalize().ok()
}

impl Repository {
    /// The repository that holds this folder. It runs no program.
    pub fn around(folder: &Path) -> Option<Self> {
        let top = folder
            .ancestors()
            .find(|above| above.join(".git").exists())?;
        let dot_git = top.join(".git");
        let own = if dot_git.is_dir() {
            dot_git
        } else {
            path_in(&dot_git, "gitdir: ")?
        };
        let common = path_in(&own.join("commondir"), "").unwrap_or_else(|| own.clone());
        Some(Self {
            top: top.into(),
            own,
            common,
        })
    }

    /// For a linked worktree: the main checkout, if that lists this worktree as its own.
    pub fn main_checkout(&self) -> Option<&Path> {
        let is_linked = self.own != self.common
            && self.own.starts_with(&self.common)
            && self.common.ends_with(".git");
        self.common.parent().filter(|_| {
            is_linked && path_in(&self.own.join("gitdir"), "") == Some(self.top.join(".git"))
        })
    }
}

/// `git` in a folder. The repository may be someone else's, or an agent may have written its
/// hooks, so it runs no hook, monitor or download.
pub fn command(folder: &Path) -> Command {
    let mut git = Command::new("git");
    for setting in [
        "core.fsmonitor=false",
        "core.hooksPath=/dev/null",
        "log.showSignature=false",
    ] {
        git.args(["-c", setting]);
    }
    git.current_dir(folder)
        .env("GIT_NO_LAZY_FETCH", "1")
        .stdin(Stdio::null());
    // A hook that runs loopx sets these, relative to another folder.
    git.env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .env_remove("GIT_INDEX_FILE");
    git
}

/// The command's stdout, or else why it failed.
pub(crate) fn output_of(git: &mut Command, input: &[u8]) -> Result<Vec<u8>, String> {
    let ran = tempfile::tempfile().and_then(|mut stdin| {
        stdin.write_all(input)?;
        stdin.rewind()?;
        git.stdin(stdin).output()
    });
    match ran.map_err(|cause| format!("cannot run git: {cause}"))? {
        output if output.status.success() => Ok(output.stdout),
        output => Err(String::from_utf8_lossy(&output.stderr).trim().into()),
    }
}

fn listed_files(tree: &Path, index: Option<&Path>, options: &[&str]) -> BTreeSet<PathBuf> {
    let list = |_| {
        let mut git = command(tree);
        git.envs(index.map(|index| ("GIT_INDEX_FILE", index)));
        output_of(git.args(["ls-files", "-z", "--cached"]).args(options), &[]).ok()
    };
    let names = Repository::around(tree).and_then(list).unwrap_or_default();
    names
        .split(|byte| *byte == 0)
        .filter(|name| !name.is_empty())
        .map(|name| OsStr::from_bytes(name).into())
        .collect()
}

/// The files below `tree` that an earlier index lists.
pub(crate) fn files_in_index(tree: &Path, index: &Path) -> BTreeSet<PathBuf> {
    listed_files(tree, Some(index), &[])
}

/// The files below `tree` that git tracks, those of submodules too.
pub(crate) fn tracked_files(tree: &Path) -> BTreeSet<PathBuf> {
    listed_files(tree, None, &["--recurse-submodules"])
}

/// The files that git tracks although an ignore rule matches them.
pub(crate) fn tracked_ignored_files(tree: &Path) -> BTreeSet<PathBuf> {
    listed_files(tree, None, &["--ignored", "--exclude-standard"])
}

/// A file's bytes at a revision. The empty revision is the index.
pub(crate) fn file_at(tree: &Path, revision: &str, path: &str) -> Option<Vec<u8>> {
    output_of(
        command(tree).args(["cat-file", "blob", &format!("{revision}:./{path}")]),
        &[],
    )
    .ok()
}
