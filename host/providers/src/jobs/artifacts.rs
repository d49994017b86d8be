//! Finds and reads the files that an entry's `artifacts` name, by path or by glob.

use std::path::Path;

use loopx_kernel::provider::is_glob;
use loopx_kernel::scope::{Scope, may_match_below};
use walkdir::{DirEntry, WalkDir};

use super::Run;
use crate::fault::{CallResult, Fault};
use crate::os;

/// How many matches of an ambiguous glob the provider's log names.
const MAX_NAMED: usize = 10;

pub(super) fn exists(workspaces: &Path, run: &Run, path: &str) -> bool {
    let opens = |file: &String| os::open_beneath(workspaces, Path::new(&place(run, file))).is_ok();
    candidates(run, path, 1).iter().any(opens)
}

pub(super) fn read(run: &Run, name: &str, path: &str) -> CallResult<Vec<u8>> {
    let (provider, what) = (run.provider, format!("artifact `{name}`"));
    match candidates(run, path, MAX_NAMED).as_slice() {
        [file] => provider.read_file(&what, &provider.folder()?, &place(run, file)),
        [] => Err(Fault::refused(format!(
            "cannot read {what}: no file matches its glob"
        ))),
        files => {
            provider.note(&format!("{what} of {} matches", run.id), &files.join(", "));
            Err(Fault::refused(format!(
                "{what} matches several files, which the provider's log names; narrow its glob"
            )))
        }
    }
}

/// A file is opened from the folder above, so that a workspace that became a link is refused too.
fn place(run: &Run, file: &str) -> String {
    format!("{}/{file}", run.id)
}

/// The path itself, or for a glob up to `most` of the regular files that it matches.
fn candidates(run: &Run, path: &str, most: usize) -> Vec<String> {
    let Some(scope) = is_glob(path).then(|| Scope::new(&[path]).ok()).flatten() else {
        return vec![path.into()];
    };
    let relative = |entry: &DirEntry| {
        let relative = entry.path().strip_prefix(&run.workspace).ok()?;
        relative.to_str().map(String::from)
    };
    let is_worth_entering = |entry: &DirEntry| {
        !entry.file_type().is_dir() || relative(entry).is_some_and(|it| may_match_below(path, &it))
    };
    WalkDir::new(&run.workspace)
        .follow_root_links(false)
        .min_depth(1)
        .into_iter()
        .filter_entry(is_worth_entering)
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .filter_map(|entry| relative(&entry))
        .filter(|file| scope.covers(file))
        .take(most)
        .collect()
}
