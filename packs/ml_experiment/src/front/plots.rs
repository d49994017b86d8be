//! The plots and tables of a card.

use loopx_sdk::prelude::*;
use loopx_sdk::view::{Interval, Mark, Series};

use crate::board::Board;
use crate::run::{Run, Split};
use crate::stats;
use crate::study::{Standing, Study};
use crate::verdict::Verdict;
use crate::words::{name_of, or_dash, some_of};

const MOST_INTERVALS: usize = 12;
/// As many as the host draws.
const MOST_CURVES: usize = 8;

/// The leading candidates on the evaluation, and on the holdout.
pub fn standings(card: Card, board: &Board, standings: &[Standing]) -> Card {
    let evals: Vec<&Verdict> = standings.iter().map(|it| &it.eval).collect();
    let holdouts: Vec<&Verdict> = standings
        .iter()
        .filter_map(|it| it.holdout.as_ref())
        .collect();
    intervals(
        intervals(card, board, "Difference", &evals),
        board,
        "Holdout difference",
        &holdouts,
    )
}

/// Each difference from the baseline, against zero and the minimum effect.
pub fn intervals(card: Card, board: &Board, what: &str, verdicts: &[&Verdict]) -> Card {
    let interval = |verdict: &&Verdict| {
        let test = verdict.test?;
        let blocker = verdict
            .blockers()
            .first()
            .map(|blocker| format!(", {}", name_of(blocker.code)));
        let note = format!("{}{}", name_of(verdict.status), blocker.unwrap_or_default());
        Some(Interval::new(verdict.arm(), test.delta, test.low, test.high).note(note))
    };
    let drawn: Vec<Interval> = verdicts
        .iter()
        .filter_map(interval)
        .take(MOST_INTERVALS)
        .collect();
    let mut marks = vec![Mark::new("baseline", 0.0)];
    marks.extend(
        (board.min_effect > 0.0)
            .then(|| Mark::new("minimum effect", board.direction.gain(board.min_effect))),
    );
    let better = board.direction.word();
    card.intervals(
        format!(
            "{what} in {}, 95% intervals ({better} is better)",
            board.primary_metric
        ),
        drawn,
        marks,
    )
}

pub fn guardrails(card: Card, verdict: &Verdict) -> Card {
    let checks = &verdict.evidence.guardrails;
    if checks.is_empty() {
        return card;
    }
    let rows: Vec<Vec<String>> = checks
        .iter()
        .map(|it| {
            vec![
                it.metric.clone(),
                or_dash(it.baseline),
                or_dash(it.candidate),
                or_dash(it.tolerance),
                name_of(it.status),
            ]
        })
        .collect();
    card.table(
        format!("Guardrails of {}", verdict.arm()),
        ["metric", "baseline", "candidate", "tolerance", "status"],
        rows,
    )
}

pub fn withdrawn(card: Card, labels: &[String]) -> Card {
    if labels.is_empty() {
        card
    } else {
        card.fact("Withdrawn", some_of(labels, 5))
    }
}

/// The primary metric over training, for the baseline and the leading candidates.
pub fn learning_curves(card: Card, board: &Board, study: &Study, standings: &[Standing]) -> Card {
    let arms = [board.baseline()]
        .into_iter()
        .chain(standings.iter().map(Standing::arm));
    let series: Vec<Series> = arms
        .filter_map(|arm| mean_curve(arm, &study.runs_of(arm, Split::Eval)))
        .take(MOST_CURVES)
        .collect();
    if series.is_empty() {
        return card;
    }
    card.lines(
        "Learning curves, mean over seeds",
        "step",
        &board.primary_metric,
        series,
    )
}

/// The mean at the steps that all runs share. With too few of those, the first run's own curve.
fn mean_curve(arm: &str, runs: &[&Run]) -> Option<Series> {
    let drawn: Vec<&&Run> = runs.iter().filter(|run| run.curve.len() > 1).collect();
    let first = drawn.first()?;
    let mean_at = |[step, _]: &[f64; 2]| {
        let value = |run: &&&Run| Some(run.curve.iter().find(|point| point[0] == *step)?[1]);
        let values: Vec<f64> = drawn.iter().map(value).collect::<Option<_>>()?;
        Some([*step, stats::mean(&values)?])
    };
    let points: Vec<[f64; 2]> = first.curve.iter().filter_map(mean_at).collect();
    Some(if 2 * points.len() > first.curve.len() {
        Series::new(arm, points)
    } else {
        Series::new(first.label(), first.curve.clone())
    })
}

/// The best candidate's mean and the baseline's, as the runs came in.
pub fn progress(card: Card, board: &Board, study: &Study) -> Card {
    const MOST_POINTS: usize = 100;
    let metric = &board.primary_metric;
    let counted = study
        .runs
        .iter()
        .filter(|run| run.split == Split::Eval && run.has_ended_well());
    let values: Vec<(&str, f64)> = counted
        .filter_map(|run| Some((run.arm.as_str(), run.value(metric)?)))
        .collect();
    let stride = values.len().div_ceil(MOST_POINTS).max(1);
    let mut means: Vec<(&str, f64, f64)> = Vec::new();
    let (mut best, mut baseline) = (Vec::new(), Vec::new());
    for (number, (arm, value)) in (1_usize..).zip(&values) {
        match means.iter_mut().find(|(name, ..)| name == arm) {
            Some((_, runs, mean)) => {
                (*runs, *mean) = (*runs + 1.0, *mean + (value - *mean) / (*runs + 1.0))
            }
            None => means.push((arm, 1.0, *value)),
        }
        if (values.len() - number).is_multiple_of(stride) {
            let of = |wanted: bool| {
                means
                    .iter()
                    .filter(move |it| (it.0 == board.baseline()) == wanted)
                    .map(|it| it.2)
            };
            let top = of(false).reduce(if board.direction.is_higher() {
                f64::max
            } else {
                f64::min
            });
            best.extend(top.map(|mean| [number as f64, mean]));
            baseline.extend(of(true).map(|mean| [number as f64, mean]));
        }
    }
    if best.len() < 2 {
        return card;
    }
    let series = [
        Series::new("best candidate", best),
        Series::new(board.baseline(), baseline),
    ];
    card.lines("Best mean over time", "runs recorded", metric, series)
}
