//! Makes one git commit of a change set that has been moved.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::apply::Direction;
use crate::change::{Change, Class};
use crate::change_set::ChangeSet;
use crate::disk;
use crate::git::{Repository, command, output_of};

/// A commit that [`ChangeSet::commit`] made, or had no need to make.
#[derive(Default)]
pub struct Committed {
    pub id: Option<String>,
    /// The files and submodules whose changes it left out, each with the reason.
    pub left_out: BTreeMap<PathBuf, &'static str>,
}

impl ChangeSet {
    /// Commits what the move changed in the project, and none of the owner's own edits.
    /// Files that git ignores are left out. Doing it twice makes one commit.
    pub fn commit(&self, direction: Direction, message: &str) -> Result<Committed, String> {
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
        // For git's index and for the commit: the entries of files that the owner has edited too.
        let mut merged = [Vec::new(), Vec::new()];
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
                committed
                    .left_out
                    .insert(nested.into(), "it is a repository of its own");
                continue;
            }
            let is_there = disk::beneath(tree, path)
                .is_some_and(|file| disk::exists(&file) && !disk::is_folder(&file));
            match ["", "HEAD"].map(|revision| self.merged_entry(change, direction, revision)) {
                _ if !is_there => {}
                [Ok(None), Ok(None)] => {}
                [Ok(staged), Ok(own)] => {
                    merged[0].extend(staged.unwrap_or_default());
                    merged[1].extend(own.unwrap_or_default());
                }
                _ => {
                    committed
                        .left_out
                        .insert(path.into(), "they overlap edits that are not committed");
                    continue;
                }
            }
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
        for (index, merged) in [None, Some(own_index.as_path())].into_iter().zip(merged) {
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
            git(index, &["update-index", "-z", "--index-info"], &merged)?;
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

    /// If the file was not as `revision` has it before the move: a line for `git update-index`,
    /// with the move's edits made to that version. The empty revision is the index.
    fn merged_entry(
        &self,
        change: &Change,
        direction: Direction,
        revision: &str,
    ) -> Result<Option<Vec<u8>>, String> {
        let (tree, path) = (self.tree(), change.path());
        let (old, new) = (self.old_content(change), self.new_content(change));
        let (from, to) = if direction == Direction::Apply {
            (old, new)
        } else {
            (new, old)
        };
        let Ok((from_bytes, to_bytes)) =
            fs::read(&from).and_then(|bytes| Ok((bytes, fs::read(&to)?)))
        else {
            return Ok(None);
        };
        let mut name = OsString::from(format!("{revision}:./"));
        name.push(path);
        let stored = output_of(command(tree).args(["cat-file", "--filters"]).arg(name), &[]);
        let Some(stored) = stored
            .ok()
            .filter(|bytes| ![&from_bytes, &to_bytes].contains(&bytes))
        else {
            return Ok(None);
        };
        let merged = output_of(
            command(tree)
                .args(["merge-file", "--stdout", "/dev/stdin"])
                .args([from, to]),
            &stored,
        )?;
        let id = output_of(
            command(tree)
                .args(["hash-object", "-w", "--stdin", "--path"])
                .arg(path),
            &merged,
        )?;
        let is_executable = tree
            .join(path)
            .metadata()
            .is_ok_and(|file| file.mode() & 0o100 != 0);
        let mode: &[u8] = if is_executable {
            b"100755 "
        } else {
            b"100644 "
        };
        // These lines name files from the repository's top.
        let prefix = output_of(command(tree).args(["rev-parse", "--show-prefix"]), &[])?;
        Ok(Some(
            [
                mode,
                id.trim_ascii(),
                b"\t",
                prefix.trim_ascii_end(),
                path.as_os_str().as_bytes(),
                b"\0",
            ]
            .concat(),
        ))
    }
}
