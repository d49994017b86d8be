//! Reads the files that training tools write, in one pass and in bounded memory.
//!
//! `source` gives bytes and lines. A format's reader (`table`, `json`, `mlflow`, `tensorboard`)
//! fills a `sheet` one `row` at a time, and `summary` makes the result.
//!
//! The `metrics` command is the variant `Metrics(metrics::command::Arguments)`, which
//! [`command::run`] answers. It needs no action, because it only renders.

mod cells;
mod choice;
pub mod command;
mod document;
mod error;
mod frame;
mod gaps;
mod json;
mod kind;
mod layout;
mod mlflow;
mod model;
mod names;
mod number;
mod row;
mod series;
mod sheet;
mod source;
mod summary;
mod table;
mod tensorboard;
mod tokens;

use std::io::Read;

pub use error::ReadError;
pub use gaps::EMPTY_TO_THE_END;
pub use model::{Decimal, Metric, MetricFile, Options, Point, RunStatus, Selection, Warning};
use sheet::Sheet;
use source::{Source, is_remark, refuse_conflict, trim};

/// Reads one file, whose format is recognised by its content. `name` is the file's path or name:
/// it appears in messages, and names the metric in an MLflow metric file, which holds no name.
///
/// With [`Options::select`], a run's result is `file.metric(primary)?.selected`, and a guardrail's
/// value at the same step is `file.metric(guardrail)?.selected`.
pub fn read(mut source: impl Read, name: &str, options: &Options) -> Result<MetricFile, ReadError> {
    read_any(&mut source, Sheet::new(name, options)).map_err(|error| error.in_file(name))
}

fn read_any(bytes: &mut dyn Read, mut sheet: Sheet) -> Result<MetricFile, ReadError> {
    let mut source = Source::open(Box::new(bytes))?;
    if tensorboard::recognises(source.rest()) {
        tensorboard::read(&mut source, &mut sheet)?;
        return sheet.finish();
    }
    let mut source = source.into_text()?;
    refuse_other_kinds(trim(source.rest()))?;
    let lines = source.first_lines();
    for (number, line) in (1..).zip(&lines) {
        refuse_conflict(line, number)?;
    }
    let first = lines
        .iter()
        .find(|line| !trim(line).is_empty() && !is_remark(line))
        .copied()
        .unwrap_or_default();
    let reader = if json::recognises(first) {
        json::read
    } else if mlflow::recognises(first, lines.first().is_some_and(|line| is_remark(line))) {
        mlflow::read
    } else {
        table::read
    };
    reader(&mut source, &mut sheet)?;
    sheet.finish()
}

/// Names the files that are most often given by mistake.
fn refuse_other_kinds(head: &[u8]) -> Result<(), ReadError> {
    const EXPORT: &str = "Export the metrics as CSV, JSON or JSON Lines.";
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
        _ if head.iter().take(512).filter(|&&byte| byte < 9).count() > 1 => {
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
