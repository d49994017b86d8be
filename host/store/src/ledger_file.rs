//! Ledger files that are not projections: one to import, or the caller's own `--ledger-path`.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use loopx_kernel::error::IoContext;
use loopx_kernel::pack::manifest::Collection;
use loopx_kernel::pack::rows::{KEY_FIELD, MAX_ROW_BYTES, Row, ledger_line};
use loopx_kernel::policy::{Admitted, Change};
use loopx_kernel::{Code, Error, Result, digest};
use serde_json::Value;

use crate::files::{self, Durability};
use crate::{RowWrite, WriteStatus};

/// Other writers pad their JSON with spaces.
const MAX_LINE_BYTES: u64 = 4 * MAX_ROW_BYTES as u64;

fn bad_line(path: &Path, number: usize, why: &str, hint: &str) -> Error {
    Error::new(
        Code::ImportInvalid,
        format!("{} line {number}: {why}", path.display()),
        format!("{hint} Nothing was changed."),
    )
}

/// Visits the number, text and value of each line that is not blank.
fn each_line(path: &Path, mut visit: impl FnMut(usize, &str, Value) -> Result<()>) -> Result<()> {
    let mut file = BufReader::new(File::open(path).doing("read", path)?);
    let mut bytes = Vec::new();
    for number in 1.. {
        bytes.clear();
        let length = file.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).doing("read", path)?;
        if length == 0 {
            break;
        }
        let bad = |why: &str, hint| bad_line(path, number, why, hint);
        if length as u64 == MAX_LINE_BYTES {
            return Err(bad("it is longer than 1 MiB", "A ledger has one compact row on each line."));
        }
        let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
        let text = text
            .ok_or_else(|| bad("it is not UTF-8 text", "Save the file as UTF-8."))?
            .trim_start_matches('\u{feff}')
            .trim();
        if !text.is_empty() {
            let torn = || bad("it is not one whole JSON object", "Mend or delete that line; a crash may have torn it.");
            visit(number, text, serde_json::from_str::<Value>(text).ok().filter(Value::is_object).ok_or_else(torn)?)?;
        }
    }
    Ok(())
}

/// Visits each row, once it has passed the checks that a pack's own rows pass.
pub fn each_row(path: &Path, collection: &Collection, mut visit: impl FnMut(Row) -> Result<()>) -> Result<()> {
    each_line(path, |number, _, value| {
        visit(
            Row::check(collection, value)
                .map_err(|fault| Error { code: fault.code, ..bad_line(path, number, &fault.message, &fault.hint) })?,
        )
    })
}

/// Upserts a reply's rows into the caller's own file. Its other lines stay as they are.
pub fn upsert(path: &Path, admitted: &Admitted<'_>) -> Result<Vec<RowWrite>> {
    let mut rows = Vec::new();
    for change in admitted.changes() {
        match change {
            Change::Row { collection, row } => {
                rows.extend(admitted.collection(collection).map(|collection| (collection, row)))
            }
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
    let Some((collection, _)) = rows.first() else { return Ok(Vec::new()) };
    if rows.iter().any(|(other, _)| other.name != collection.name) {
        return Err(Error::new(
            Code::Usage,
            "--ledger-path takes one collection, and this command writes several",
            "Use --goal-id alone.",
        ));
    }
    // The folder is locked, since the file itself is replaced and a lock file would be litter.
    let folder = files::create_parent(path)?;
    let lock = File::open(folder).doing("lock", folder)?;
    lock.lock().doing("lock", folder)?;

    let mut writes: Vec<_> = rows
        .iter()
        .map(|(_, row)| RowWrite { status: WriteStatus::Inserted, key: row.key().clone(), row_count: 0 })
        .collect();
    let newest = |key: &str| rows.iter().rposition(|(_, row)| row.key_text() == key);
    let line_of = |index: usize| ledger_line(&rows[index].1.key_text(), &rows[index].1.value().to_string());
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
                let key = stated.or_else(|| Row::check(collection, old.clone()).ok().map(|row| row.key_text()));
                let Some(index) = key.and_then(|key| newest(&key)) else { return write(&format!("{text}\n")) };
                writes[index].status =
                    if old == *rows[index].1.value() { WriteStatus::Unchanged } else { WriteStatus::Updated };
                if std::mem::replace(&mut placed[index], true) { Ok(()) } else { write(&line_of(index)) }
            })?;
        }
        let is_new = |index: &usize| !placed[*index] && newest(&rows[*index].1.key_text()) == Some(*index);
        (0..rows.len()).filter(is_new).try_for_each(|index| write(&line_of(index)))
    })?;
    Ok(writes.into_iter().map(|write| RowWrite { row_count: count, ..write }).collect())
}

/// Whether the file's first row has one of the collection's schemas.
pub fn starts_like(path: &Path, collection: &Collection) -> Result<bool> {
    let mut fits = None;
    let read = each_line(path, |_, _, row| {
        fits = Some(collection.schemas.iter().any(|schema| row["schema_version"] == *schema.id));
        Err(Error::internal("one row is enough"))
    });
    fits.map_or_else(|| read.map(|()| false), Ok)
}
