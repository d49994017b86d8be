//! From a metric file to a stored run.
//!
//! `naming` and `table` say whose run it is, `values` and `ending` what it holds, and `slots`
//! and `versions` which stored run it updates.

pub mod ending;
pub mod naming;
pub mod slots;
pub mod table;
pub mod values;
pub mod versions;

use loopx_sdk::prelude::*;

use crate::actions::INGEST;
use crate::board::{Board, Step};
use crate::metrics::{self, Decimal, Options, ReadError, Selection};
use crate::run::Run;
use crate::stored;
use crate::study::Study;

/// Reading every column of a larger file would take most of a call's fuel.
const MAX_BYTES_FOR_OTHERS: u64 = 32 << 20;

/// How to read a file.
#[derive(Clone, Copy, Default)]
pub struct Recipe<'a> {
    pub board: Option<&'a Board>,
    /// Metrics to judge beside the board's. With neither, the file's first few are kept.
    pub metrics: &'a [String],
    pub decimal: Option<Decimal>,
    pub step_column: Option<&'a str>,
    pub assume: &'a [Assumption],
    /// The file is read from disk, where its run may still be writing it.
    pub may_be_open: bool,
}

/// What a file leaves open, and its owner knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Assumption {
    History,
    LastRun,
    PaddedRows,
    FileName,
    SameSamples,
    SeparateRuns,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Inserted,
    Updated,
    Unchanged,
}

impl Recipe<'_> {
    /// The metrics to judge, the primary one first.
    fn wanted(&self) -> Vec<String> {
        let mut wanted: Vec<String> = Vec::new();
        let of_board = self.board.into_iter().flat_map(|board| {
            let guardrails = board.guardrails.iter().map(|rule| &rule.metric);
            [&board.primary_metric]
                .into_iter()
                .chain(guardrails)
                .chain(&board.train_only)
        });
        for name in of_board.chain(self.metrics) {
            wanted.extend((!wanted.contains(name)).then(|| name.clone()));
        }
        wanted
    }

    pub fn options(&self, file: &File) -> Options {
        Options {
            wanted: self.wanted(),
            others: file.size() <= MAX_BYTES_FOR_OTHERS,
            step_column: self.step_column.map(Into::into),
            select: self.board.map(|board| Selection {
                metric: board.primary_metric.clone(),
                higher_is_better: board.direction.is_higher(),
                best: board.step == Step::Best,
            }),
            decimal: self.decimal,
        }
    }
}

/// Fills `run` from `file`, and gives what a person should know about it. A seed that `run` already
/// has stays; the second value is the seed that the file states.
pub fn read_run(file: &File, recipe: Recipe, run: &mut Run) -> Result<(Vec<String>, Option<i64>)> {
    let found = metrics::read(file.reader(), file.name(), &recipe.options(file))
        .map_err(ReadError::into_failure)?;
    let (mut notes, ending) = values::fill(&found, recipe, run)?;
    notes.extend(ending.apply(run.status, run));
    run.seed = run.seed.or(found.seed);
    run.lineage.file = Some(file.name().into());
    run.lineage.digest = Some(file.digest()?);
    Ok((notes, found.seed))
}

/// Puts `run` into `study`, and proposes its row unless it is already stored as it is.
pub fn record(
    cx: &Context,
    study: &mut Study,
    run: Run,
    proposals: &mut Vec<Proposal>,
) -> Result<Change> {
    let position = study.runs.iter().position(|old| old.is_same_slot(&run));
    let change = record_at(cx, study, position, run, proposals)?;
    if change == Change::Inserted {
        stored::check_size(study)?;
    }
    Ok(change)
}

/// Like `record`, for a caller that knows where the run's slot is and checks the study's size.
fn record_at(
    cx: &Context,
    study: &mut Study,
    position: Option<usize>,
    mut run: Run,
    proposals: &mut Vec<Proposal>,
) -> Result<Change> {
    let Some(old) = position.and_then(|position| study.runs.get_mut(position)) else {
        run.recorded_at.clone_from(&cx.now);
        proposals.push(INGEST.put(&run)?);
        study.withdrawn.retain(|old| !old.is_same_slot(&run));
        study.runs.push(run);
        return Ok(Change::Inserted);
    };
    // A table changes with each new row, and the runs in its other rows do not.
    let is_table_changed = old.lineage.table_digest != run.lineage.table_digest;
    old.lineage
        .table_digest
        .clone_from(&run.lineage.table_digest);
    run.recorded_at.clone_from(&old.recorded_at);
    let change = if *old == run {
        Change::Unchanged
    } else {
        Change::Updated
    };
    if change == Change::Updated {
        run.recorded_at.clone_from(&cx.now);
        *old = run;
    }
    if change == Change::Updated || (is_table_changed && proposals.len() < slots::MAX_CHANGES / 2) {
        proposals.push(INGEST.put(old)?);
    }
    Ok(change)
}
