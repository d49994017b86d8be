//! From a metric file to a stored run.

pub mod naming;

use loopx_sdk::prelude::*;

use crate::actions::INGEST;
use crate::board::{Board, Step};
use crate::metrics::{self, Decimal, Metric, MetricFile, Options, ReadError, RunStatus, Selection};
use crate::run::{Choice, Reading, Run, Status};
use crate::stored;
use crate::study::Study;

/// A run is compact: it is no copy of its file.
const MAX_METRICS: usize = 32;
const MAX_FOLDS: usize = 1_000;

/// How to read a file.
#[derive(Clone, Copy, Default)]
pub struct Recipe<'a> {
    pub board: Option<&'a Board>,
    /// Metrics to keep beside the board's. With neither, the file's first few are kept.
    pub metrics: &'a [String],
    pub decimal: Option<Decimal>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Inserted,
    Updated,
    Unchanged,
}

/// Fills `run` from `file`, and gives what a person should know about it. A seed or a status that
/// `run` already has stays; the second value is the seed that the file states.
pub fn read_run(file: &File, recipe: Recipe, run: &mut Run) -> Result<(Vec<String>, Option<i64>)> {
    let board = recipe.board;
    let mut wanted = recipe.metrics.to_vec();
    if let Some(board) = board {
        wanted.push(board.primary_metric.clone());
        wanted.extend(board.guardrails.iter().map(|rule| rule.metric.clone()).chain(board.train_only.clone()));
    }
    let select = board.map(|board| Selection {
        metric: board.primary_metric.clone(),
        higher_is_better: board.direction.is_higher(),
        best: board.step == Step::Best,
    });
    let options = Options { wanted: wanted.clone(), select, decimal: recipe.decimal };
    let found = metrics::read(file.reader(), file.name(), &options).map_err(ReadError::into_failure)?;
    check_is_one_run(&found, board)?;

    let mut notes: Vec<String> = found.warnings.iter().map(|warning| warning.message.clone()).collect();
    run.warnings = found.warnings.iter().map(|warning| warning.code.into()).collect();
    if run.status == Status::Unknown {
        run.status = match found.status {
            Some(RunStatus::Finished) => Status::Finished,
            Some(RunStatus::Unfinished) => Status::Unfinished,
            Some(RunStatus::Failed) => Status::Failed,
            // The writer was cut off, or is still writing.
            None if run.warnings.iter().any(|code| code == "torn_last_line") => Status::Unfinished,
            None => Status::Unknown,
        };
    }
    if wanted.is_empty() {
        run.metrics.extend(found.metrics.iter().take(MAX_METRICS).map(|it| (it.name.clone(), reading(it, false))));
        if found.metrics.len() > MAX_METRICS {
            notes.push(format!("only its first {MAX_METRICS} metrics were kept; name others with --metric"));
        }
    }
    for (position, name) in wanted.iter().enumerate() {
        if wanted[..position].contains(name) {
            continue;
        }
        let is_primary = board.is_some_and(|board| board.primary_metric == *name);
        match found.metric(name) {
            Ok(metric) => {
                if is_primary && metric.diverged {
                    notes.push(format!("{name} ended non-finite: the run diverged"));
                    run.warnings.push("diverged".into());
                }
                run.metrics.insert(name.clone(), reading(metric, board.is_some()));
            }
            // A run that has not ended well may never have reached its first evaluation.
            Err(error) if (is_primary || recipe.metrics.contains(name)) && run.has_ended_well() => {
                return Err(error.into_failure());
            }
            Err(_) if board.is_some_and(|board| board.is_train_only(name)) => {}
            Err(_) => notes.push(format!("it has no readable {name}")),
        }
    }
    run.chosen_by = board.map(Choice::of);
    run.seed = run.seed.or(found.seed);
    run.lineage.file = Some(file.name().into());
    run.lineage.digest = Some(file.digest()?);
    run.lineage.format = Some(found.format.into());
    Ok((notes, found.seed))
}

fn check_is_one_run(file: &MetricFile, board: Option<&Board>) -> Result<()> {
    let name = &file.name;
    if file.warnings.iter().any(|warning| warning.code == "several_seeds") {
        return Err(Failure::new(
            "ambiguous_run",
            format!("{name} holds several seeds"),
            "Save each seed in its own file.",
        ));
    }
    if board.is_none() && matches!(file.format, "optuna_trials" | "sklearn_cv_results") {
        let message = format!("{name} is a search, and only a board says which trial is best");
        return Err(Failure::new("no_board", message, "Add a `board` to the pack's entry in the registry."));
    }
    Ok(())
}

fn reading(metric: &Metric, selected: bool) -> Reading {
    let point = if selected { metric.selected } else { metric.last.filter(|_| !metric.diverged) };
    Reading {
        value: point.map(|point| point.value),
        step: point.and_then(|point| point.step),
        stderr: metric.stderr,
        folds: if metric.folds.len() > MAX_FOLDS { Vec::new() } else { metric.folds.clone() },
    }
}

/// Puts `run` into `study`, and proposes its row unless it is already stored as it is.
pub fn record(cx: &Context, study: &mut Study, mut run: Run, proposals: &mut Vec<Proposal>) -> Result<Change> {
    let old = study.runs.iter_mut().find(|old| old.is_same_slot(&run));
    run.recorded_at = old.as_ref().map(|old| old.recorded_at.clone()).unwrap_or_default();
    if old.as_deref() == Some(&run) {
        return Ok(Change::Unchanged);
    }
    run.recorded_at = cx.now.clone();
    proposals.push(INGEST.put(&run)?);
    if let Some(old) = old {
        *old = run;
        return Ok(Change::Updated);
    }
    study.runs.push(run);
    stored::check_size(study).map(|()| Change::Inserted)
}
