//! Asks git whether it changed the registry, and what the registry was at a revision.

use std::path::Path;

use loopx_kernel::digest;
use serde::{Deserialize, Serialize};

/// How far a repository's `HEAD` had come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Position {
    /// The length of its reflog.
    moves: usize,
    head: String,
}

/// The repository that holds one file.
pub(super) struct Git<'a> {
    folder: &'a Path,
    /// As `REVISION:./NAME` spells it.
    name: String,
}

impl<'a> Git<'a> {
    /// None if the file is in no repository.
    pub fn around(file: &'a Path) -> Option<Self> {
        let folder = file
            .parent()
            .filter(|it| it.ancestors().any(|up| up.join(".git").exists()))?;
        Some(Self {
            folder,
            name: format!("./{}", file.file_name()?.to_str()?),
        })
    }

    fn run(&self, arguments: &[&str]) -> Option<Vec<u8>> {
        let output = loopx_workspace::git::command(self.folder)
            .args(arguments)
            .output()
            .ok()?;
        output.status.success().then_some(output.stdout)
    }

    fn text(&self, arguments: &[&str]) -> String {
        String::from_utf8_lossy(&self.run(arguments).unwrap_or_default()).into_owned()
    }

    /// The file at a revision. The empty revision is the index.
    pub fn file_at(&self, revision: &str) -> Option<Vec<u8>> {
        self.run(&[
            "cat-file",
            "blob",
            "--end-of-options",
            &format!("{revision}:{}", self.name),
        ])
    }

    pub fn has_revision(&self, revision: &str) -> bool {
        self.run(&["rev-parse", "--verify", "--end-of-options", revision])
            .is_some()
    }

    /// Each commit that `HEAD` has been at, oldest first, with how it got there.
    fn moves(&self) -> Vec<(String, String)> {
        let log = self.text(&["log", "--walk-reflogs", "--format=%H %gs", "HEAD", "--"]);
        let moves = log.lines().rev().filter_map(|line| line.split_once(' '));
        moves
            .map(|(commit, how)| (commit.into(), how.into()))
            .collect()
    }

    pub fn position(&self) -> Position {
        let mut moves = self.moves();
        Position {
            moves: moves.len(),
            head: moves.pop().unwrap_or_default().0,
        }
    }

    /// Whether a pull, merge, checkout or the like has changed the file since `since`, when its
    /// digest was `seen`. The user's own commits change no file.
    pub fn changed_file(&self, since: &Position, seen: &str) -> bool {
        let at_head = self.file_at("HEAD");
        self.took_file_from_a_commit(at_head.as_deref())
            || (at_head
                .as_ref()
                .is_some_and(|bytes| digest::of_bytes(bytes) != seen)
                && self.moved_onto(at_head, since))
    }

    /// Whether `HEAD` has another file than the user's own commits since then would have left
    /// there.
    fn moved_onto(&self, at_head: Option<Vec<u8>>, since: &Position) -> bool {
        let mut own = (since.moves > 0)
            .then(|| self.file_at(&since.head))
            .flatten();
        let moves = self.moves();
        // A reflog that has expired, or is that of a new clone, does not say who made a commit.
        let lines_up = since.moves == 0
            || moves
                .get(since.moves - 1)
                .is_some_and(|it| it.0 == since.head);
        let (mut before, mut has_committed_edit) = (own.clone(), false);
        for (commit, how) in moves.iter().skip(since.moves).filter(|_| lines_up) {
            let is_commit = ["commit:", "commit (initial)", "commit (amend)"]
                .iter()
                .any(|it| how.starts_with(it));
            let after = self.file_at(commit);
            if is_commit && before == own {
                has_committed_edit |= after != own;
                own.clone_from(&after);
            } else if after != before && has_committed_edit {
                // Such as a merge of a branch that was written here.
                return true;
            }
            before = after;
        }
        own != at_head
    }

    /// As `git checkout BRANCH -- FILE` and `git merge --squash` do, without moving `HEAD`.
    fn took_file_from_a_commit(&self, at_head: Option<&[u8]>) -> bool {
        if self
            .file_at("")
            .is_none_or(|staged| Some(&staged[..]) == at_head)
        {
            return false;
        }
        let blob = self.text(&["rev-parse", &format!(":{}", self.name)]);
        let find = format!("--find-object={}", blob.trim());
        !self
            .text(&["log", "--all", "-1", "--format=%H", "--no-patch", &find])
            .is_empty()
    }
}
