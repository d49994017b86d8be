//! Reads the files that training tools write, as a stream and in bounded memory.
//!
//! `source` gives bytes and lines. A format's reader (`table`, `json`, `log`, `mlflow`,
//! `tensorboard`) fills a `sheet` one `row` at a time, and `summary` makes the result. What the
//! file leaves open (`history`, `order`) is marked as a guess. `groups` sorts a table of several
//! runs first.
//!
//! The `metrics` command is the variant `Metrics(metrics::command::Arguments)`, which
//! [`command::run`] answers. It needs no action, because it only renders.

mod cells;
mod choice;
pub mod command;
mod document;
mod error;
mod extent;
mod frame;
mod gaps;
mod groups;
mod history;
mod json;
mod kind;
mod layout;
mod log;
mod mlflow;
mod model;
pub(crate) mod names;
mod number;
mod order;
mod pairs;
mod records;
mod row;
mod series;
mod sheet;
mod source;
mod suggest;
mod summary;
mod table;
mod tensorboard;
mod tokens;
mod tools;

use std::io::Read;

pub use error::ReadError;
pub use gaps::EMPTY_TO_THE_END;
pub use groups::{Group, Grouping};
pub use model::{
    Decimal, Length, Metric, MetricFile, Options, Point, RunStatus, Selection, Warning,
};
pub(crate) use order::STEPS_RESTART;
use records::Records;
pub(crate) use records::hash;
use sheet::Sheet;
use source::{Source, is_remark, refuse_conflict, trim};

/// Reads one file, whose format is recognised by its content. `name` is the file's path or name:
/// it appears in messages, and names the metric in an MLflow metric file, which holds no name.
/// Each clone of `source` must give the whole file, as one whose steps go back is read again.
///
/// With [`Options::select`], a run's result is `file.metric(primary)?.selected`, and a guardrail's
/// value at the same step is `file.metric(guardrail)?.selected`.
pub fn read(
    source: impl Read + Clone,
    name: &str,
    options: &Options,
) -> Result<MetricFile, ReadError> {
    read_with(name, options, &mut |sheet| fill(&mut source.clone(), sheet))
        .map_err(|error| error.in_file(name))
}

/// Reads a file that holds several runs, or only some of a file's rows.
pub fn read_groups(
    mut source: impl Read,
    name: &str,
    options: &Options,
    grouping: &Grouping,
) -> Result<Vec<Group>, ReadError> {
    keep_records(&mut source, name, options)
        .and_then(|(sheet, records)| groups::read(&sheet, &records, grouping, options))
        .map_err(|error| error.in_file(name))
}

/// The columns that seem to tell the file's runs apart.
pub fn suggest_grouping(mut source: impl Read, name: &str, options: &Options) -> Option<Grouping> {
    let (sheet, records) = keep_records(&mut source, name, options).ok()?;
    suggest::grouping(&sheet, &records)
}

fn keep_records<'a>(
    bytes: &mut dyn Read,
    name: &str,
    options: &'a Options,
) -> Result<(Sheet<'a>, Records), ReadError> {
    let mut sheet = Sheet::new(name, options, None);
    sheet.records = Some(Records::default());
    fill(bytes, &mut sheet)?;
    let records = sheet.records.take().unwrap_or_default();
    Ok((sheet, records))
}

/// Fills a sheet, and another where the first shows that rows must be left out or reordered.
fn read_with(
    name: &str,
    options: &Options,
    fill: &mut dyn FnMut(&mut Sheet) -> Result<(), ReadError>,
) -> Result<MetricFile, ReadError> {
    let mut pass = |revision| {
        let mut sheet = Sheet::new(name, options, revision);
        fill(&mut sheet)?;
        sheet.release().map(|()| sheet)
    };
    let first = pass(None)?;
    let Some(revision) = first.revision() else {
        return first.finish();
    };
    let second = pass(Some(revision))?;
    match second.reordering(&first) {
        Some(revision) => pass(Some(revision))?.finish(),
        None => second.finish(),
    }
}

fn fill(bytes: &mut dyn Read, sheet: &mut Sheet) -> Result<(), ReadError> {
    let mut source = Source::open(bytes)?;
    if tensorboard::recognises(source.rest()) {
        return tensorboard::read(&mut source, sheet);
    }
    refuse_other_kinds(trim(source.rest()))?;
    let lines = source.first_lines();
    for (number, line) in (1..).zip(&lines) {
        refuse_conflict(line, number)?;
    }
    let mut filled = lines
        .iter()
        .filter(|line| !trim(line).is_empty() && !is_remark(line));
    let first = filled.next().copied().unwrap_or_default();
    // Hugging Face's trainer prints dictionaries between its progress bars.
    let is_printed = first.starts_with(b"{'")
        && trim(first).ends_with(b"}")
        && filled.any(|line| !trim(line).starts_with(b"{"));
    if json::recognises(first) && !is_printed {
        return json::read(&mut source, sheet);
    }
    if mlflow::recognises(first, lines.first().is_some_and(|line| is_remark(line))) {
        return mlflow::read(&mut source, sheet);
    }
    if log::is_triple(first) {
        return log::read(&mut source, sheet, true);
    }
    match layout::find(&lines) {
        Ok(layout) if !layout.is_log(&lines) => table::read(&mut source, sheet, &layout),
        Ok(_) => log::read(&mut source, sheet, false),
        Err(no_header) => {
            log::read(&mut source, sheet, false)?;
            if sheet.rows == 0 {
                Err(no_header)
            } else {
                Ok(())
            }
        }
    }
}

/// Names the files that are most often given by mistake.
fn refuse_other_kinds(head: &[u8]) -> Result<(), ReadError> {
    const EXPORT: &str = "Export the metrics as CSV, JSON or JSON Lines, in UTF-8.";
    let (what, hint) = match head {
        [] => {
            return Err(ReadError::new(
                "no_metrics",
                "it is empty",
                "Check that the run has logged something.",
            ));
        }
        [0x8B, ..] | [b'B', b'Z', b'h', _, b'1', ..] | [0xFD, b'7', b'z', ..] => {
            ("compressed", "Unpack it first.")
        }
        [b'P', b'K', 3, 4, ..] => ("a zip archive, such as a workbook or a checkpoint", EXPORT),
        _ if head.starts_with(b"version https://git-lfs") => {
            ("a Git LFS pointer", "Fetch the file with `git lfs pull`.")
        }
        [b'<', b'!' | b'?' | b'h', ..] => ("HTML or XML", EXPORT),
        // A progress bar writes backspaces, which are byte 8.
        _ if head.iter().take(512).filter(|&&byte| byte < 8).count() > 1 => {
            ("binary, and not a TensorBoard event file", EXPORT)
        }
        _ => return Ok(()),
    };
    Err(ReadError::new(
        "unknown_format",
        format!("it is {what}"),
        hint,
    ))
}
