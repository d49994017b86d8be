//! Keeps each ledger's JSONL file equal to its rows in the store.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use loopx_kernel::Result;
use loopx_kernel::error::IoContext;
use loopx_kernel::pack::rows::ledger_line;
use rusqlite::{Row, params};

use crate::connection::failed;
use crate::files::{self, Durability, Lock};
use crate::{Ledger, Store};

/// With this many changed rows, the file is written afresh.
const MAX_SPLICED: i64 = 64;

/// A fingerprint of the file's metadata, which changes when the file is written or replaced.
fn stamp(file: &Metadata) -> String {
    format!(
        "{} {:?} {:?}",
        file.len(),
        file.modified().ok(),
        file.created().ok()
    )
}

fn is_untouched(ledger: &Ledger, path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|file| stamp(&file) == ledger.stamp)
}

enum FileMatch {
    Same,
    /// The file ends early, after this many matching bytes.
    Prefix(usize),
    Different,
}

impl Store {
    /// The ledgers whose files are missing, behind the store, or changed.
    pub fn stale_ledgers(&self) -> Result<Vec<Ledger>> {
        let Some(folder) = self.folder() else {
            return Ok(Vec::new());
        };
        let is_stale = |ledger: &Ledger| {
            ledger.version > ledger.projected
                || !is_untouched(ledger, &folder.join(ledger.name().path()))
        };
        Ok(self.ledgers()?.into_iter().filter(is_stale).collect())
    }

    /// Reads every ledger file, and marks as stale those edited without a change of metadata.
    pub fn audit_ledgers(&self) -> Result<()> {
        let Some(folder) = self.folder() else {
            return Ok(());
        };
        let _lock = Lock::wait(&self.lock_path("ledgers"))?;
        for ledger in self.ledgers()? {
            let path = folder.join(ledger.name().path());
            if is_untouched(&ledger, &path) && !self.was_projected(&ledger, &path)? {
                self.write_unsynced(|tx| {
                    tx.run("UPDATE ledgers SET stamp = '' WHERE id = ?", [ledger.id])
                })?;
            }
        }
        Ok(())
    }

    /// Brings every ledger file up to date, and gives a warning for each that had to be kept aside.
    pub fn project_ledgers(&self) -> Result<Vec<String>> {
        let (Some(folder), false) = (self.folder(), self.stale_ledgers()?.is_empty()) else {
            return Ok(Vec::new());
        };
        let _lock = Lock::wait(&self.lock_path("ledgers"))?;
        let mut warnings = Vec::new();
        for stale in self.stale_ledgers()? {
            let snapshot = self.snapshot()?;
            let ledger = self.ledger(stale.name())?.unwrap_or(stale);
            let path = folder.join(ledger.name().path());
            warnings.extend(self.update_file(&ledger, &path)?);
            let last = self.one(
                "SELECT max(n) FROM domain_rows WHERE ledger = ?",
                [ledger.id],
                |row| row.get::<_, Option<i64>>(0),
            )?;
            drop(snapshot);
            let file = path.metadata().doing("read", &path)?;
            let values = params![
                ledger.version,
                last.flatten().unwrap_or(0),
                file.len().cast_signed(),
                stamp(&file),
                ledger.id
            ];
            let sql = "UPDATE ledgers SET projected = ?, projected_last = ?, projected_bytes = ?, \
                       stamp = ? WHERE id = ?";
            self.write_unsynced(|tx| tx.run(sql, values))?;
        }
        Ok(warnings)
    }

    fn update_file(&self, ledger: &Ledger, path: &Path) -> Result<Option<String>> {
        if is_untouched(ledger, path) {
            let sql = "SELECT n, key, body FROM domain_rows INDEXED BY rows_by_version
                       WHERE ledger = ? AND version > ? AND n <= ? LIMIT ?";
            let read = |row: &Row<'_>| {
                Ok((
                    row.get(0)?,
                    ledger_line(&row.get::<_, String>(1)?, &row.get::<_, String>(2)?),
                ))
            };
            let mut changed = self.all(
                sql,
                [
                    ledger.id,
                    ledger.projected,
                    ledger.projected_last,
                    MAX_SPLICED,
                ],
                read,
            )?;
            changed.sort();
            // Splicing finds a row's line by counting the rows before it.
            let sql = "SELECT 1 FROM domain_rows WHERE ledger = ? AND schema_id = '' LIMIT 1";
            let had_deletions = self.one(sql, [ledger.id], |_| Ok(()))?.is_some();
            let is_shifted = had_deletions || (!changed.is_empty() && self.was_revived(ledger)?);
            return match changed.len() as i64 {
                0 => self.append(ledger, path),
                1..MAX_SPLICED if !is_shifted => self.splice(ledger, path, &changed),
                _ => self.rewrite(ledger, path),
            }
            .map(|()| None);
        }
        let foreign = path.symlink_metadata().is_ok() && !self.was_projected(ledger, path)?;
        // A file that is there before the first projection is the one that was imported.
        let warning = match (foreign, ledger.projected) {
            (false, _) => None,
            (true, 0) => files::move_aside(path, "imported").map(|_| None)?,
            (true, _) => Some(files::move_edited_aside(path)?),
        };
        self.rewrite(ledger, path).map(|()| warning)
    }

    /// Whether a row that was deleted has come back since the last projection, as in a rollback.
    fn was_revived(&self, ledger: &Ledger) -> Result<bool> {
        let sql = "SELECT 1 FROM domain_rows AS new INDEXED BY rows_by_version
                   JOIN row_history AS old ON row = n AND replaced > ?2
                   WHERE ledger = ?1 AND new.version > ?2 AND old.schema_id = '' LIMIT 1";
        Ok(self
            .one(sql, [ledger.id, ledger.projected], |_| Ok(()))?
            .is_some())
    }

    fn rewrite(&self, ledger: &Ledger, path: &Path) -> Result<()> {
        files::replace_with(path, Durability::Derived, |file| {
            self.write_ledger(ledger, file, path)
        })
    }

    /// Copying the old file around the `changed` lines is quicker than reading every row.
    fn splice(&self, ledger: &Ledger, path: &Path, changed: &[(i64, String)]) -> Result<()> {
        let mut old = BufReader::with_capacity(256 << 10, File::open(path).doing("read", path)?);
        files::replace_with(path, Durability::Derived, |new| {
            let (mut previous, mut kept) = (0, Vec::new());
            for (n, line) in changed {
                let sql = "SELECT count(*) FROM domain_rows INDEXED BY rows_in_order WHERE ledger \
                           = ? AND n > ? AND n < ?";
                for _ in 0..self
                    .one(sql, [ledger.id, previous, *n], |row| row.get::<_, i64>(0))?
                    .unwrap_or(0)
                {
                    kept.clear();
                    old.read_until(b'\n', &mut kept)
                        .and_then(|_| new.write_all(&kept))
                        .doing("write", path)?;
                }
                old.skip_until(b'\n')
                    .and_then(|_| new.write_all(line.as_bytes()))
                    .doing("write", path)?;
                previous = *n;
            }
            io::copy(&mut old, new).doing("write", path)?;
            self.each_line(ledger, ledger.projected_last, ledger.version, |line| {
                new.write_all(line.as_bytes()).doing("write", path)
            })
        })
    }

    fn append(&self, ledger: &Ledger, path: &Path) -> Result<()> {
        let mut file = File::options()
            .append(true)
            .open(path)
            .doing("write", path)?;
        let appended = self.each_line(ledger, ledger.projected_last, ledger.version, |line| {
            file.write_all(line.as_bytes()).doing("write", path)
        });
        if appended.is_err() {
            // A full disk must not leave half a line.
            file.set_len(ledger.projected_bytes.cast_unsigned()).ok();
        }
        appended
    }

    /// Whether loopx wrote the file's contents, in the last projection or in one that crashed.
    fn was_projected(&self, ledger: &Ledger, path: &Path) -> Result<bool> {
        if !path.is_file() {
            return Ok(false);
        }
        // The crashed projection may be of any later version. Each comparison reads the file, so
        // try only the newest few.
        let sql = "SELECT version FROM domain_rows WHERE ledger = ?1 AND version > ?2
                   UNION SELECT old.version FROM domain_rows AS new JOIN row_history AS old ON row \
                   = n
                         WHERE ledger = ?1 AND new.version > ?2 AND old.version > ?2
                   ORDER BY 1 DESC LIMIT 32";
        let unrecorded: Vec<i64> =
            self.all(sql, [ledger.id, ledger.projected], |row| row.get(0))?;
        for version in unrecorded.into_iter().chain([ledger.projected]) {
            match self.file_match(ledger, version, path)? {
                FileMatch::Same => return Ok(true),
                FileMatch::Prefix(bytes)
                    if bytes as u64 >= ledger.projected_bytes.cast_unsigned() =>
                {
                    return Ok(true);
                }
                _ => {}
            }
        }
        Ok(false)
    }

    fn file_match(&self, ledger: &Ledger, version: i64, path: &Path) -> Result<FileMatch> {
        let mut file = BufReader::new(File::open(path).doing("read", path)?);
        let (mut file_match, mut matched, mut found) = (FileMatch::Same, 0, Vec::new());
        self.each_line(ledger, 0, version, |line| {
            if matches!(file_match, FileMatch::Same) {
                found.clear();
                matched += file
                    .by_ref()
                    .take(line.len() as u64)
                    .read_to_end(&mut found)
                    .doing("read", path)?;
                if found != line.as_bytes() {
                    file_match = if line.as_bytes().starts_with(&found) {
                        FileMatch::Prefix(matched)
                    } else {
                        FileMatch::Different
                    };
                }
            }
            Ok(())
        })?;
        Ok(if file.read(&mut [0]).doing("read", path)? > 0 {
            FileMatch::Different
        } else {
            file_match
        })
    }

    /// Writes the ledger's lines. `path` names `out` in errors.
    pub fn write_ledger(&self, ledger: &Ledger, out: &mut dyn Write, path: &Path) -> Result<()> {
        self.each_line(ledger, 0, i64::MAX, |line| {
            out.write_all(line.as_bytes()).doing("write", path)
        })
    }

    /// The lines of the rows past row number `after`, as they were at `version`.
    fn each_line(
        &self,
        ledger: &Ledger,
        after: i64,
        version: i64,
        mut visit: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        let sql = "SELECT coalesce(old.key, new.key), coalesce(old.body, new.body)
                   FROM domain_rows AS new INDEXED BY rows_in_order
                   LEFT JOIN row_history AS old
                     ON new.version > ?3 AND row = n AND old.version <= ?3 AND replaced > ?3
                   WHERE ledger = ?1 AND n > ?2
                     AND iif(new.version <= ?3, new.schema_id, old.schema_id) != ''
                   ORDER BY n";
        self.each(sql, [ledger.id, after, version], |row| {
            let text = |column| {
                row.get_ref(column)
                    .map(|value| value.as_str().ok())
                    .map_err(failed)
            };
            text(0)?
                .zip(text(1)?)
                .map_or(Ok(()), |(key, body)| visit(&ledger_line(key, body)))
        })
    }
}
