//! What loopx asks of git: where a repository is, what it tracks, and one commit.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::change::Class;
use crate::change_set::ChangeSet;
use crate::disk;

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
fn output_of(git: &mut Command, input: &[u8]) -> Result<Vec<u8>, String> {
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

fn listed_files(tree: &Path, options: &[&str]) -> BTreeSet<PathBuf> {
    let list = |_| {
        output_of(
            command(tree)
                .args(["ls-files", "-z", "--cached"])
                .args(options),
            &[],
        )
        .ok()
    };
    let names = Repository::around(tree).and_then(list).unwrap_or_default();
    names
        .split(|byte| *byte == 0)
        .filter(|name| !name.is_empty())
        .map(|name| OsStr::from_bytes(name).into())
        .collect()
}

/// The files below `tree` that git tracks, those of submodules too.
pub(crate) fn tracked_files(tree: &Path) -> BTreeSet<PathBuf> {
    listed_files(tree, &["--recurse-submodules"])
}

/// The files that git tracks although an ignore rule matches them.
pub(crate) fn tracked_ignored_files(tree: &Path) -> BTreeSet<PathBuf> {
    listed_files(tree, &["--ignored", "--exclude-standard"])
}

/// A file's bytes at a revision. The empty revision is the index.
pub(crate) fn file_at(tree: &Path, revision: &str, path: &str) -> Option<Vec<u8>> {
    output_of(
        command(tree).args(["cat-file", "blob", &format!("{revision}:./{path}")]),
        &[],
    )
    .ok()
}

/// A commit that [`ChangeSet::commit`] made, or had no need to make.
#[derive(Default)]
pub struct Committed {
    pub id: Option<String>,
    /// The submodules whose changed files it left out.
    pub left_out: BTreeSet<PathBuf>,
}

impl ChangeSet {
    /// Commits the applied paths as they now are in the project, and nothing else that is staged.
    /// Files that git ignores are left out. Doing it twice makes one commit.
    pub fn commit(&self, message: &str) -> Result<Committed, String> {
        let tree = self.tree();
        let repository =
            Repository::around(tree).ok_or("the project is not in a git repository")?;
        let unfinished = [
            "MERGE_HEAD",
            "CHERRY_PICK_HEAD",
            "REVERT_HEAD",
            "rebase-merge",
            "rebase-apply",
        ];
        if unfinished
            .iter()
            .any(|name| repository.own.join(name).exists())
        {
            return Err("a merge or a rebase is under way".into());
        }
        let (mut committed, mut present, mut gone) = (Committed::default(), Vec::new(), Vec::new());
        for change in self
            .changes
            .iter()
            .filter(|it| it.is_staged && it.class == Class::Ordinary && !it.is_folder())
        {
            let path = change.path();
            if let Some(nested) = disk::parents(path)
                .into_iter()
                .find(|parent| disk::exists(&tree.join(parent).join(".git")))
            {
                committed.left_out.insert(nested.into());
                continue;
            }
            let is_there = disk::beneath(tree, path)
                .is_some_and(|file| disk::exists(&file) && !disk::is_folder(&file));
            if is_there { &mut present } else { &mut gone }
                .extend([path.as_os_str().as_bytes(), b"\0"].concat());
        }

        let scratch = tempfile::tempdir().map_err(|cause| cause.to_string())?;
        let own_index = scratch.path().join("index");
        let git = |index: Option<&Path>, arguments: &[&str], input: &[u8]| {
            let output = output_of(
                command(tree)
                    .envs(index.map(|index| ("GIT_INDEX_FILE", index)))
                    .args(arguments),
                input,
            )?;
            Ok::<_, String>(String::from_utf8_lossy(&output).trim().to_owned())
        };
        let head = git(None, &["rev-parse", "--verify", "HEAD"], &[]).ok();
        git(
            Some(&own_index),
            &["read-tree", head.as_deref().unwrap_or("--empty")],
            &[],
        )?;
        let before = git(Some(&own_index), &["write-tree"], &[])?;
        for index in [None, Some(own_index.as_path())] {
            git(
                index,
                &["update-index", "--force-remove", "-z", "--stdin"],
                &gone,
            )?;
            git(
                index,
                &["update-index", "--add", "--replace", "-z", "--stdin"],
                &present,
            )?;
        }
        let after = git(Some(&own_index), &["write-tree"], &[])?;
        if after == before {
            return Ok(committed);
        }

        let has_identity = git(None, &["var", "GIT_COMMITTER_IDENT"], &[]).is_ok();
        let mut arguments = if has_identity {
            vec![]
        } else {
            vec!["-c", "user.name=loopx", "-c", "user.email=loopx@localhost"]
        };
        arguments.extend(["commit-tree", &after]);
        arguments.extend(head.iter().flat_map(|head| ["-p", head]));
        let id = git(None, &arguments, message.as_bytes())?;
        let reason = format!("commit: {}", message.lines().next().unwrap_or_default());
        git(
            None,
            &[
                "update-ref",
                "-m",
                &reason,
                "HEAD",
                &id,
                head.as_deref().unwrap_or_default(),
            ],
            &[],
        )?;
        Ok(Committed {
            id: Some(id),
            ..committed
        })
    }
}
