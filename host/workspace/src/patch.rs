//! A change set as a patch in git's format.

use std::fmt::Write;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use crate::change::{Change, Class};
use crate::change_set::{ChangeSet, MAX_TEXT_BYTES};
use crate::entry::Entry;

/// After this long, a file's diff is correct but no longer the shortest.
const DIFF_TIME: Duration = Duration::from_secs(2);

/// One changed file.
pub struct FileDiff<'a> {
    pub change: &'a Change,
    /// Whether it is in the part that was applied, if the change set was.
    pub is_staged: bool,
    /// The sizes before and after. None where there was, or is, no file.
    pub sizes: (Option<u64>, Option<u64>),
    /// The lines added and removed. None if it is not shown line by line.
    pub lines: Option<(usize, usize)>,
    pub patch: String,
}

/// A path as git writes it: in quotes, with escapes, if it has unusual bytes.
fn quoted(prefix: &str, path: &Path) -> String {
    let is_plain = |name: &&str| {
        !name.contains(['"', '\\', '\t', '\n']) && loopx_kernel::safety::printable(name) == *name
    };
    if let Some(name) = path.to_str().filter(is_plain) {
        return format!("{prefix}{name}");
    }
    let escape = |byte: &u8| match byte {
        b' '..=b'~' if !b"\"\\".contains(byte) => char::from(*byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    format!(
        "\"{prefix}{}\"",
        path.as_os_str()
            .as_bytes()
            .iter()
            .map(escape)
            .collect::<String>()
    )
}

fn git_mode(entry: &Entry) -> &'static str {
    match entry {
        Entry::Link { .. } => "120000",
        Entry::File { mode, .. } if mode & 0o100 != 0 => "100755",
        _ => "100644",
    }
}

/// The text of one side. None if it is binary, too large, or was not kept.
fn text_of(entry: Option<&Entry>, content: &Path) -> Option<String> {
    match entry {
        None => Some(String::new()),
        Some(Entry::Link { target }) => target.to_str().map(Into::into),
        Some(Entry::File { size, .. }) if *size <= MAX_TEXT_BYTES => fs::read_to_string(content)
            .ok()
            .filter(|text| !text.contains('\0')),
        Some(_) => None,
    }
}

impl ChangeSet {
    /// The changed files and links, but for those in `.git`.
    pub fn diffs(&self) -> impl Iterator<Item = FileDiff<'_>> {
        let shown = self
            .changes
            .iter()
            .filter(|change| !change.is_folder() && change.class != Class::Reserved);
        shown.map(|change| {
            let [before, after] = [&change.before, &change.after]
                .map(|side| side.as_ref().filter(|entry| !entry.is_folder()));
            let size = |entry: &Entry| entry.size().unwrap_or(0);
            let mut diff = FileDiff {
                change,
                is_staged: change.is_staged,
                sizes: (before.map(size), after.map(size)),
                lines: Some((0, 0)),
                patch: String::new(),
            };
            let is_link = |entry: &Entry| matches!(entry, Entry::Link { .. });
            // Git writes a file that became a link as a deletion and an addition.
            if before
                .zip(after)
                .is_some_and(|(before, after)| is_link(before) != is_link(after))
            {
                self.write_diff(&mut diff, before, None);
                self.write_diff(&mut diff, None, after);
            } else {
                self.write_diff(&mut diff, before, after);
            }
            diff
        })
    }

    fn write_diff(&self, diff: &mut FileDiff<'_>, before: Option<&Entry>, after: Option<&Entry>) {
        let FileDiff {
            change,
            lines,
            patch,
            ..
        } = diff;
        let (old_name, new_name) = (quoted("a/", change.path()), quoted("b/", change.path()));
        writeln!(patch, "diff --git {old_name} {new_name}").ok();
        match (before.map(git_mode), after.map(git_mode)) {
            (None, Some(new)) => writeln!(patch, "new file mode {new}"),
            (Some(old), None) => writeln!(patch, "deleted file mode {old}"),
            (Some(old), Some(new)) if old != new => {
                writeln!(patch, "old mode {old}\nnew mode {new}")
            }
            _ => Ok(()),
        }
        .ok();
        let name = |side: Option<&Entry>, name: String| side.map_or("/dev/null".into(), |_| name);
        let (old_name, new_name) = (name(before, old_name), name(after, new_name));

        let (old_file, new_file) = (self.old_content(change), self.new_content(change));
        let (Some(old), Some(new)) = (text_of(before, &old_file), text_of(after, &new_file)) else {
            let [from, to] = [before, after].map(|side| side.and_then(Entry::size).unwrap_or(0));
            *lines = None;
            if before.is_some() && from <= MAX_TEXT_BYTES && !old_file.exists() {
                writeln!(
                    patch,
                    "Files {old_name} and {new_name} differ (the earlier content was not kept; \
                     now {to} bytes)"
                )
                .ok();
            } else {
                writeln!(
                    patch,
                    "Binary files {old_name} and {new_name} differ ({from} -> {to} bytes)"
                )
                .ok();
            }
            return;
        };
        // Git ends a line only at a line feed.
        let [old, new] = [&old, &new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
        let text_diff = TextDiff::configure()
            .timeout(DIFF_TIME)
            .newline_terminated(true)
            .diff_slices(&old, &new);
        let count = |tag| {
            text_diff
                .iter_all_changes()
                .filter(|line| line.tag() == tag)
                .count()
        };
        *lines = lines.map(|(added, removed)| {
            (
                added + count(ChangeTag::Insert),
                removed + count(ChangeTag::Delete),
            )
        });
        // A tab ends a name that has a space in it.
        let [old_name, new_name] = [old_name, new_name].map(|name| {
            if name.contains(' ') {
                name + "\t"
            } else {
                name
            }
        });
        write!(
            patch,
            "{}",
            text_diff.unified_diff().header(&old_name, &new_name)
        )
        .ok();
    }
}
