//! A run's values and extent. What the reader had to guess is refused here.

use loopx_sdk::prelude::*;

use super::{Assumption, Recipe, ending::Ending};
use crate::board::{Board, Step};
use crate::metrics::{Length, Metric, MetricFile, STEPS_RESTART, Warning, names};
use crate::run::{Choice, DIVERGED, Extent, Reading, Run, Statistic, Status};

/// A run is compact: it is no copy of its file.
const MAX_METRICS: usize = 32;
const MAX_FOLDS: usize = 1_000;
/// The code of a refusal that a table's columns may settle.
pub const AMBIGUOUS: &str = "ambiguous_run";

/// Fills in all that `run` takes from `found` but its status, and gives notes and the ending.
pub fn fill(found: &MetricFile, recipe: Recipe, run: &mut Run) -> Result<(Vec<String>, Ending)> {
    check_is_one_run(found, recipe.board)?;
    let mut notes: Vec<String> = found.warnings.iter().map(|it| it.message.clone()).collect();
    run.warnings = found.warnings.iter().map(|it| it.code.into()).collect();
    // A run that has not ended well may never have reached its first evaluation.
    let must_have_values = Ending::of(found, false).is_clean()
        && matches!(run.status, Status::Finished | Status::Unknown);
    let wanted = recipe.wanted();
    let mut judged: Vec<&Metric> = Vec::new();
    for name in &wanted {
        let is_primary = recipe
            .board
            .is_some_and(|board| board.primary_metric == *name);
        let is_named = is_primary || recipe.metrics.contains(name);
        let metric = match found.metric(name) {
            Ok(metric) => metric,
            Err(error) if is_named && must_have_values => return Err(error.into_failure()),
            Err(_) => {
                let is_expected = !recipe.board.is_some_and(|board| board.is_train_only(name));
                notes.extend(is_expected.then(|| format!("it has no readable {name}")));
                continue;
            }
        };
        let guess = open_guess(metric, recipe);
        if let Some(guess) = guess.filter(|_| is_primary || recipe.board.is_none()) {
            return Err(refusal(found, guess));
        }
        let mut reading = reading(metric, recipe.board.is_some());
        if is_primary {
            if metric.diverged {
                notes.push(format!("{name} ended non-finite: the run diverged"));
                run.warnings.push(DIVERGED.into());
            }
        } else if let Some(why) = why_unknown(metric, name, guess, recipe) {
            notes.push(format!("{name} is unknown, as {why}"));
            reading = Reading::default();
        }
        run.metrics.insert(name.clone(), reading);
        judged.push(metric);
    }
    if wanted.is_empty() {
        judged = keep_all(found, recipe, run, &mut notes)?;
    } else {
        keep_others(found, &judged, recipe, run);
    }
    run.extent = match recipe.board {
        Some(board) => extent_by_board(found, board, run)?,
        None => extent_of_all(found, &judged),
    };
    if recipe.assume.contains(&Assumption::History) && run.extent.epochs.is_none() {
        run.extent.steps.get_or_insert(1.0);
    }
    if recipe.assume.contains(&Assumption::SameSamples) {
        run.extent.samples = None;
    }
    for rule in recipe.board.iter().flat_map(|board| &board.guardrails) {
        if run.reading(&rule.metric).is_none() {
            run.missing_guardrails.push(rule.metric.clone());
        }
    }
    run.chosen_by = recipe.board.map(Choice::of);
    run.lineage.format = Some(found.format.into());
    let may_be_cut = recipe.may_be_open && judged.iter().any(|metric| metric.may_be_cut);
    Ok((notes, Ending::of(found, may_be_cut)))
}

fn check_is_one_run(file: &MetricFile, board: Option<&Board>) -> Result<()> {
    let name = &file.name;
    if file.warnings.iter().any(|it| it.code == "several_seeds") {
        let hint =
            "Name the columns that tell its runs apart, with --arm-column and --seed-column.";
        return Err(Failure::new(
            AMBIGUOUS,
            format!("{name} holds several seeds"),
            hint,
        ));
    }
    if board.is_none() && is_search(file) {
        let message = format!("{name} is a search, and only a board says which trial is best");
        let hint = "Add a `board` to the pack's entry in the registry. \
                    To record each trial as a run, give --arm-column.";
        return Err(Failure::new("no_board", message, hint));
    }
    Ok(())
}

fn is_search(file: &MetricFile) -> bool {
    matches!(file.format, "optuna_trials" | "sklearn_cv_results")
}

/// The assumption that settles a guess, and what to do about it.
fn remedy(guess: &Warning) -> (Assumption, &'static str) {
    match guess.code {
        STEPS_RESTART => (
            Assumption::LastRun,
            "If the last run is the one to judge, give --assume last_run. \
             If the rows are only out of order, give --step-column.",
        ),
        "short_row" => (
            Assumption::PaddedRows,
            "If its cells belong to the first columns, give --assume padded_rows.",
        ),
        "name_assumed" => (
            Assumption::FileName,
            "If this is that metric's file, give --assume file_name.",
        ),
        "list_without_steps" => (
            Assumption::History,
            "If it is a history, give --assume history. To judge one item, name it, as in NAME/0.",
        ),
        _ => (
            Assumption::History,
            "Choose the rows to judge with --where COLUMN=VALUE, or name the columns that tell \
             runs apart with --arm-column and --seed-column. If the rows are one run's history, \
             give --step-column or --assume history.",
        ),
    }
}

fn open_guess<'a>(metric: &'a Metric, recipe: Recipe) -> Option<&'a Warning> {
    metric
        .guesses
        .iter()
        .find(|guess| !recipe.assume.contains(&remedy(guess).0))
}

fn refusal(file: &MetricFile, guess: &Warning) -> Failure {
    Failure::new(
        AMBIGUOUS,
        format!("{}: {}", file.name, guess.message),
        remedy(guess).1,
    )
}

/// Why a metric that is not the primary one has no value for the run.
fn why_unknown(
    metric: &Metric,
    asked: &str,
    guess: Option<&Warning>,
    recipe: Recipe,
) -> Option<String> {
    let statistic = names::statistic(&metric.name, asked);
    if statistic.is_some_and(|it| !matches!(it, "last" | "mean")) {
        let name = &metric.name;
        return Some(format!(
            "{name} is of another step; to judge by it, give its whole name"
        ));
    }
    let is_missing = recipe.board.is_some() && metric.selected.is_none();
    guess.filter(|_| is_missing).map(|guess| {
        format!(
            "it has no value on the primary metric's row, and {}",
            guess.message
        )
    })
}

fn reading(metric: &Metric, selected: bool) -> Reading {
    let point = if selected {
        metric.selected
    } else {
        metric.last.filter(|_| !metric.diverged)
    };
    let folds = Some(&metric.folds).filter(|folds| folds.len() <= MAX_FOLDS);
    Reading {
        value: point.map(|point| point.value),
        step: point.and_then(|point| point.step),
        stderr: metric.stderr,
        folds: folds.cloned().unwrap_or_default(),
    }
}

/// The file's metrics that are no parameters. Where they are too many, measurements come first.
fn results<'a>(found: &'a MetricFile, run: &Run) -> Vec<&'a Metric> {
    let is_result = |metric: &&Metric| {
        names::parameter(&metric.name).is_none() && !run.params.contains_key(&metric.name)
    };
    let all = found.metrics.iter().filter(is_result);
    let is_first = |metric: &&Metric| {
        found.metrics.len() <= MAX_METRICS || names::is_measurement(&names::loose(&metric.name))
    };
    let (mut first, rest): (Vec<_>, Vec<_>) = all.partition(is_first);
    first.extend(rest);
    first
}

/// With nothing to say which metrics will be judged, each keeps its last value.
fn keep_all<'a>(
    found: &'a MetricFile,
    recipe: Recipe,
    run: &mut Run,
    notes: &mut Vec<String>,
) -> Result<Vec<&'a Metric>> {
    let mut kept = results(found, run);
    let guess = kept.iter().find_map(|metric| open_guess(metric, recipe));
    kept.retain(|metric| open_guess(metric, recipe).is_none());
    if let Some(guess) = guess {
        if kept.is_empty() {
            return Err(refusal(found, guess));
        }
        notes.push("the metrics that had to be guessed at were left out".into());
    }
    if kept.len() > MAX_METRICS {
        kept.truncate(MAX_METRICS);
        notes.push(format!(
            "only {MAX_METRICS} of its metrics were kept; name others with --metric"
        ));
    }
    for metric in &kept {
        let name = names::unprefixed(&metric.name);
        run.metrics
            .entry(name.into())
            .or_insert(reading(metric, false));
    }
    Ok(kept)
}

fn keep_others(found: &MetricFile, judged: &[&Metric], recipe: Recipe, run: &mut Run) {
    for metric in results(found, run) {
        let is_sound =
            open_guess(metric, recipe).is_none() && !metric.diverged && !is_search(found);
        let point = metric.selected.or(metric.last.filter(|_| is_sound));
        // What a log prints before its first step is settings and prose.
        let is_prose =
            found.format == "log" && !found.curve.is_empty() && metric.length == Length::default();
        let is_other = !is_prose
            && judged.iter().all(|it| it.name != metric.name)
            && !names::is_in(&metric.name, "pid experiment_id")
            && run.other_metrics.len() < MAX_METRICS;
        if let Some(point) = point.filter(|_| is_other) {
            run.other_metrics
                .insert(names::unprefixed(&metric.name).into(), point.value);
        }
    }
}

/// A run has the length of its primary metric: steps past its last value are not judged.
fn extent_by_board(found: &MetricFile, board: &Board, run: &mut Run) -> Result<Extent> {
    let name = &board.primary_metric;
    let Ok(metric) = found.metric(name) else {
        return Ok(extent_of_all(found, &[]));
    };
    let is_best = board.step == Step::Best;
    if is_best && found.format == "mlflow_run" && Ending::of(found, false).is_clean() {
        let message =
            format!("MLflow's reply holds only the latest {name}, and the board asks for the best");
        let hint = "Ingest the metric's history, from `metrics/get-history` or `mlruns`, \
                    or set `step: last` on the board.";
        return Err(Failure::new("no_history", message, hint));
    }
    let statistic = match names::statistic(&metric.name, name) {
        _ if is_search(found) => None,
        Some("mean") => Some(Statistic::Mean),
        Some("best") => Some(Statistic::Best),
        Some(end @ ("max" | "min")) if (end == "max") == board.direction.is_higher() => {
            Some(Statistic::Best)
        }
        Some("max" | "min") => Some(Statistic::Worst),
        _ if is_best && metric.count + metric.non_finite > 1 => Some(Statistic::Best),
        _ => Some(Statistic::Last),
    };
    if is_search(found) && metric.count > 1 {
        run.trials = usize::try_from(metric.count).ok();
    }
    run.curve.clone_from(&found.curve);
    Ok(Extent {
        statistic,
        ..extent_of_all(found, &[metric])
    })
}

fn extent_of_all(found: &MetricFile, metrics: &[&Metric]) -> Extent {
    let furthest = |count: fn(&Metric) -> Option<f64>| {
        metrics
            .iter()
            .filter_map(|metric| count(metric))
            .reduce(f64::max)
    };
    let steps = furthest(|metric| metric.length.steps);
    // A run that kept to its plan may have had its last evaluation some steps before the end.
    let is_comparable = |planned: &f64| {
        found.falls_short.is_some() || found.stopped_early || steps >= Some(*planned)
    };
    Extent {
        steps,
        epochs: furthest(|metric| metric.length.epochs),
        planned_steps: found.planned_steps.filter(is_comparable),
        samples: metrics.iter().filter_map(|metric| metric.samples).min(),
        stopped_early: found.stopped_early,
        ..Extent::default()
    }
}
