//! From a metric file to a stored run.

pub mod naming;
pub mod slots;

use loopx_sdk::prelude::*;

use crate::actions::INGEST;
use crate::board::{Board, Step};
use crate::metrics::{
    self, Decimal, EMPTY_TO_THE_END, Metric, MetricFile, Options, ReadError, RunStatus, Selection,
};
use crate::run::{Choice, DIVERGED, Reading, Run, Status};
use crate::stored;
use crate::study::Study;
use crate::words::name_of;

pub const COUNTS_AS_UNFINISHED: &str =
    "it counts as unfinished; if it did not diverge, ingest it with --status finished";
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

/// Fills `run` from `file`, and gives what a person should know about it. A seed that `run` already
/// has stays; the second value is the seed that the file states.
pub fn read_run(file: &File, recipe: Recipe, run: &mut Run) -> Result<(Vec<String>, Option<i64>)> {
    let board = recipe.board;
    let mut wanted = recipe.metrics.to_vec();
    if let Some(board) = board {
        wanted.push(board.primary_metric.clone());
        wanted.extend(
            board
                .guardrails
                .iter()
                .map(|rule| rule.metric.clone())
                .chain(board.train_only.clone()),
        );
    }
    let select = board.map(|board| Selection {
        metric: board.primary_metric.clone(),
        higher_is_better: board.direction.is_higher(),
        best: board.step == Step::Best,
    });
    let options = Options {
        wanted: wanted.clone(),
        select,
        decimal: recipe.decimal,
    };
    let found =
        metrics::read(file.reader(), file.name(), &options).map_err(ReadError::into_failure)?;
    check_is_one_run(&found, board)?;

    let mut notes: Vec<String> = found
        .warnings
        .iter()
        .map(|warning| warning.message.clone())
        .collect();
    run.warnings = found
        .warnings
        .iter()
        .map(|warning| warning.code.into())
        .collect();
    let given = run.status;
    run.status = match (found.status, given) {
        (Some(RunStatus::Failed), _) | (_, Status::Failed) => Status::Failed,
        // A checkpoint states no status. It only falls short of `max_steps`, and people stop there on purpose.
        (Some(RunStatus::Unfinished), Status::Finished) if found.format == "hf_trainer_state" => {
            run.warnings.push("finished_early".into());
            given
        }
        (Some(RunStatus::Unfinished), _) => Status::Unfinished,
        (_, Status::Unknown) if run.has_warning(EMPTY_TO_THE_END) => {
            notes.push(COUNTS_AS_UNFINISHED.into());
            Status::Unfinished
        }
        (Some(RunStatus::Finished), Status::Unknown) => Status::Finished,
        // The writer was cut off, or is still writing.
        (None, Status::Unknown) if run.has_warning("torn_last_line") => Status::Unfinished,
        _ => given,
    };
    if given != Status::Unknown && given != run.status {
        notes.push(format!(
            "it says that the run is {}, which --status cannot change",
            name_of(run.status)
        ));
    }
    if wanted.is_empty() {
        let kept = found
            .metrics
            .iter()
            .take(MAX_METRICS)
            .filter(|it| !it.several_splits);
        run.metrics
            .extend(kept.map(|it| (it.name.clone(), reading(it, false))));
        if found.metrics.len() > MAX_METRICS {
            notes.push(format!(
                "only its first {MAX_METRICS} metrics were kept; name others with --metric"
            ));
        }
    }
    for (position, name) in wanted.iter().enumerate() {
        if wanted[..position].contains(name) {
            continue;
        }
        let is_primary = board.is_some_and(|board| board.primary_metric == *name);
        match found.metric(name) {
            Ok(metric) if metric.several_splits && (is_primary || board.is_none()) => {
                let message = format!(
                    "{}: {name} has rows for several values of {}",
                    found.name, found.labels
                );
                let hint = "Keep only the rows to judge by, or give each phase or task its own metric, such as \
                            val_auc. Save each model, run or fold as a file, with its own --arm or --seed. A search \
                            needs one row a trial, and a `state` column. If all rows are one curve, rename the \
                            column that labels them.";
                return Err(Failure::new("ambiguous_run", message, hint));
            }
            Ok(metric) => {
                if is_primary && is_search(&found) && metric.count > 1 {
                    run.trials = usize::try_from(metric.count).ok();
                }
                if metric.several_splits && metric.selected.is_none() {
                    let fix = "keep only the rows to judge by, or give each phase its own metric";
                    notes.push(format!(
                        "{name} is unknown, as it has no value on the primary metric's row; {fix}"
                    ));
                }
                if is_primary && metric.diverged {
                    notes.push(format!("{name} ended non-finite: the run diverged"));
                    run.warnings.push(DIVERGED.into());
                }
                run.metrics
                    .insert(name.clone(), reading(metric, board.is_some()));
            }
            // A run that has not ended well may never have reached its first evaluation.
            Err(error) if (is_primary || recipe.metrics.contains(name)) && run.has_ended_well() => {
                return Err(error.into_failure());
            }
            Err(_) if board.is_some_and(|board| board.is_train_only(name)) => {}
            Err(_) => notes.push(format!("it has no readable {name}")),
        }
    }
    for rule in board.iter().flat_map(|board| &board.guardrails) {
        if run.reading(&rule.metric).is_none() {
            run.missing_guardrails.push(rule.metric.clone());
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
    if file
        .warnings
        .iter()
        .any(|warning| warning.code == "several_seeds")
    {
        return Err(Failure::new(
            "ambiguous_run",
            format!("{name} holds several seeds"),
            "Save each seed in its own file.",
        ));
    }
    if board.is_none() && is_search(file) {
        let message = format!("{name} is a search, and only a board says which trial is best");
        return Err(Failure::new(
            "no_board",
            message,
            "Add a `board` to the pack's entry in the registry.",
        ));
    }
    Ok(())
}

fn is_search(file: &MetricFile) -> bool {
    matches!(file.format, "optuna_trials" | "sklearn_cv_results")
}

fn reading(metric: &Metric, selected: bool) -> Reading {
    let point = if selected {
        metric.selected
    } else {
        metric.last.filter(|_| !metric.diverged)
    };
    Reading {
        value: point.map(|point| point.value),
        step: point.and_then(|point| point.step),
        stderr: metric.stderr,
        folds: if metric.folds.len() > MAX_FOLDS {
            Vec::new()
        } else {
            metric.folds.clone()
        },
    }
}

/// Puts `run` into `study`, and proposes its row unless it is already stored as it is.
pub fn record(
    cx: &Context,
    study: &mut Study,
    mut run: Run,
    proposals: &mut Vec<Proposal>,
) -> Result<Change> {
    let old = study.runs.iter_mut().find(|old| old.is_same_slot(&run));
    run.recorded_at = old
        .as_ref()
        .map(|old| old.recorded_at.clone())
        .unwrap_or_default();
    if old.as_deref() == Some(&run) {
        return Ok(Change::Unchanged);
    }
    run.recorded_at = cx.now.clone();
    proposals.push(INGEST.put(&run)?);
    if let Some(old) = old {
        *old = run;
        return Ok(Change::Updated);
    }
    study.withdrawn.retain(|old| !old.is_same_slot(&run));
    study.runs.push(run);
    stored::check_size(study).map(|()| Change::Inserted)
}
