//! Ledger files that are not projections: one to import, or the caller's own `--ledger-path`.

mod lines;

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use loopx_kernel::error::IoContext;
use loopx_kernel::pack::manifest::Collection;
use loopx_kernel::pack::rows::{KEY_FIELD, Row, WriteStatus, ledger_line};
use loopx_kernel::policy::{Admitted, Change};
use loopx_kernel::{Code, Error, Result, digest};

use self::lines::{bad_line, each_line, first_value};
use crate::RowWrite;
use crate::files::{self, Durability};

/// Visits each row, once it has passed the checks that a pack's own rows pass.
pub fn each_row(
    path: &Path,
    collection: &Collection,
    mut visit: impl FnMut(Row) -> Result<()>,
) -> Result<()> {
    each_line(path, |number, _, value| {
        visit(Row::check(collection, value).map_err(|fault| Error {
            code: fault.code,
            ..bad_line(path, number, &fault.message, &fault.hint)
        })?)
    })
}

/// The rows of a reply. Fails if the reply has other changes, or rows of several collections.
pub fn rows_of<'a>(admitted: &'a Admitted<'_>) -> Result<Vec<(&'a Collection, &'a Row)>> {
    let mut rows = Vec::new();
    for change in admitted.changes() {
        match change {
            Change::Row { collection, row } => rows.extend(
                admitted
                    .collection(collection)
                    .map(|collection| (collection, row)),
            ),
            Change::Suggestion(_) => {}
            _ => {
                return Err(Error::new(
                    Code::Usage,
                    "--ledger-path takes only rows, and this command does more",
                    "Use --goal-id alone.",
                ));
            }
        }
    }
    // A file holds one collection. The rest, such as a pack's own bookkeeping, belongs to a goal.
    let first = rows.first().map(|(collection, _)| &collection.name);
    rows.retain(|(collection, _)| Some(&collection.name) == first);
    Ok(rows)
}

/// Upserts a reply's rows into the caller's own file. Its other lines stay as they are.
pub fn upsert(path: &Path, admitted: &Admitted<'_>) -> Result<Vec<RowWrite>> {
    let rows = rows_of(admitted)?;
    let Some((collection, _)) = rows.first() else {
        return Ok(Vec::new());
    };
    // Lock the folder: the file itself is replaced, and a lock file would be left behind.
    let folder = files::create_parent(path)?;
    let lock = File::open(folder).doing("lock", folder)?;
    lock.lock().doing("lock", folder)?;

    let mut writes: Vec<_> = rows
        .iter()
        .map(|(_, row)| RowWrite {
            collection: collection.name.clone(),
            status: WriteStatus::Inserted,
            key: row.key().clone(),
            row_count: 0,
        })
        .collect();
    let last_with_key: HashMap<String, usize> = rows
        .iter()
        .map(|(_, row)| row.key_text())
        .zip(0..)
        .collect();
    let newest = |key: &str| last_with_key.get(key).copied();
    let line_of = |index: usize| {
        ledger_line(
            &rows[index].1.key_text(),
            &rows[index].1.value().to_string(),
        )
    };
    let mut count = 0;
    files::replace_with(path, Durability::Synced, |file| {
        let mut write = |line: &str| {
            count += 1;
            file.write_all(line.as_bytes()).doing("write", path)
        };
        let mut placed = vec![false; rows.len()];
        if path.exists() {
            each_line(path, |_, text, mut old| {
                let stated = old
                    .as_object_mut()
                    .and_then(|fields| fields.shift_remove(KEY_FIELD))
                    .map(|key| digest::canonical(&key));
                let key = stated.or_else(|| {
                    Row::check(collection, old.clone())
                        .ok()
                        .map(|row| row.key_text())
                });
                let Some(index) = key.and_then(|key| newest(&key)) else {
                    return write(&format!("{text}\n"));
                };
                writes[index].status = if old == *rows[index].1.value() {
                    WriteStatus::Unchanged
                } else {
                    WriteStatus::Updated
                };
                if std::mem::replace(&mut placed[index], true) {
                    Ok(())
                } else {
                    write(&line_of(index))
                }
            })?;
        }
        let is_new =
            |index: &usize| !placed[*index] && newest(&rows[*index].1.key_text()) == Some(*index);
        (0..rows.len())
            .filter(is_new)
            .try_for_each(|index| write(&line_of(index)))
    })?;
    Ok(writes
        .into_iter()
        .map(|write| RowWrite {
            row_count: count,
            ..write
        })
        .collect())
}

/// The first of `collections` that has the schema of the file's first row.
pub fn collection_of<'a>(path: &Path, collections: &[&'a Collection]) -> Result<&'a Collection> {
    let unusable = |why: &str, hint| {
        Error::new(
            Code::ImportInvalid,
            format!("{} {why}", path.display()),
            hint,
        )
    };
    let row = first_value(path)?.ok_or_else(|| unusable("has no rows", "Name a ledger file."))?;
    let fits = |collection: &&Collection| {
        collection
            .schemas
            .iter()
            .any(|schema| row["schema_version"] == *schema.id)
    };
    collections.iter().copied().find(fits).ok_or_else(|| {
        unusable(
            "begins with a row that fits none of the pack's collections",
            "Check its `schema_version`, and --pack.",
        )
    })
}
