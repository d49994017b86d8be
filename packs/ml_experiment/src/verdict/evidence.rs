//! Turns stored runs into the evidence for one comparison.

use super::{Blocker, Code, Evidence, GuardrailCheck, likeness};
use crate::board::Board;
use crate::metrics::EMPTY_TO_THE_END;
use crate::run::{Run, Status};
use crate::stats::Sample;
use crate::window::{Fairness, Windows};
use crate::words::some_of;

/// Leaves out the seeds that only the baseline has, if it has all of the candidate's.
pub fn pair_up(baseline: &mut Vec<&Run>, candidate: &[&Run]) {
    let has = |runs: &[&Run], run: &Run| {
        run.seed.is_some() && runs.binary_search_by_key(&run.seed, |it| it.seed).is_ok()
    };
    if candidate.len() > 1 && candidate.iter().all(|run| has(baseline, run)) {
        baseline.retain(|run| has(candidate, run));
    }
}

/// `baseline` and `candidate` are each one arm's runs on one split, in the order of their seeds.
pub fn gather(board: &Board, arm: &str, baseline: &[&Run], candidate: &[&Run]) -> Evidence {
    let metric = &board.primary_metric;
    let all: Vec<&Run> = baseline.iter().chain(candidate).copied().collect();
    let mut blockers = run_blockers(board, &all);
    if baseline.is_empty() {
        let message = format!(
            "the baseline `{}` has no runs here; ingest them",
            board.baseline()
        );
        blockers.insert(0, Blocker::new(Code::MissingBaseline, message));
    }
    let fairness = fairness(&all);
    blockers.extend(window_blocker(fairness, board));
    blockers.extend(unequal_search(baseline, candidate));

    let [baseline, candidate] = [baseline, candidate].map(|runs| usable(runs, metric));
    let short = likeness::short_runs(board, [&baseline, &candidate]);
    let judged = [baseline.as_slice(), &candidate].concat();
    blockers.extend(likeness::length_blocker(&short));
    blockers.extend(likeness::samples_blocker(&judged));
    blockers.extend(likeness::statistic_blocker(&judged));
    let crashed = all.iter().filter(|run| {
        run.status == Status::Failed || (run.has_ended_well() && run.has_diverged(metric))
    });
    let reruns = (crashed.chain(short.iter().map(|(run, _)| run)))
        .filter_map(|run| Some((run.arm.clone(), run.seed?)))
        .collect();

    let (before, after) = (sample(&baseline, board), sample(&candidate, board));
    // Decided from the labels alone: picking the test by its result would raise the error rate.
    let paired = before.values.len() == after.values.len()
        && baseline
            .iter()
            .map(|run| (run.seed, run.fold))
            .eq(candidate.iter().map(|run| (run.seed, run.fold)))
        && (baseline.len() == 1 || baseline.iter().all(|run| run.seed.is_some()));
    let guardrails = board.guardrails.iter().map(|rule| {
        let values = |runs: &[&Run]| {
            runs.iter()
                .map(|run| run.guardrail_value(&rule.metric, metric))
                .collect()
        };
        GuardrailCheck::of(rule, values(&baseline), values(&candidate), paired)
    });
    let guardrails = guardrails.collect();
    Evidence {
        arm: arm.into(),
        baseline: before,
        candidate: after,
        paired,
        guardrails,
        fairness,
        blockers,
        reruns,
        ..Evidence::default()
    }
}

/// The runs that have ended with a finite value.
pub fn usable<'a>(runs: &[&'a Run], metric: &str) -> Vec<&'a Run> {
    runs.iter()
        .filter(|run| run.has_ended_well() && run.value(metric).is_some())
        .copied()
        .collect()
}

/// A lone run is measured by its folds or its standard error, and several runs by their spread.
pub fn sample(runs: &[&Run], board: &Board) -> Sample {
    let metric = &board.primary_metric;
    let values: Vec<f64> = runs.iter().filter_map(|run| run.value(metric)).collect();
    let of_folds = |values: Vec<f64>| {
        let k = board.folds_among(values.len());
        Sample::of_folds(values, k)
    };
    match runs {
        [only] => match only.reading(metric) {
            Some(reading) if reading.folds.len() > 1 => of_folds(reading.folds.clone()),
            reading => Sample {
                stderr: reading.and_then(|it| it.stderr),
                ..Sample::of(values)
            },
        },
        _ if runs.iter().any(|run| run.fold) => of_folds(values),
        _ => Sample::of(values),
    }
}

fn run_blockers(board: &Board, runs: &[&Run]) -> Vec<Blocker> {
    let metric = &board.primary_metric;
    let fault = |run: &Run| match (run.status, run.reading(metric)) {
        (Status::Unfinished, _) => Some(Code::UnfinishedRuns),
        (Status::Failed, _) => Some(Code::FailedRuns),
        (_, None) => Some(Code::MetricMissing),
        _ if run.has_diverged(metric) => Some(Code::DivergedRuns),
        _ => (!run.fits(board)).then_some(Code::BoardChanged),
    };
    let faults: Vec<(Code, String)> = runs
        .iter()
        .filter_map(|run| Some((fault(run)?, run.label())))
        .collect();
    let kinds = [
        if runs
            .iter()
            .any(|run| run.status == Status::Unfinished && run.has_warning(EMPTY_TO_THE_END))
        {
            let remedy =
                "ingest again at the end, with --status finished if empty values are no NaN";
            (Code::UnfinishedRuns, "still running, or diverged", remedy)
        } else {
            (
                Code::UnfinishedRuns,
                "still running",
                "ingest again at the end, or run again what was killed",
            )
        },
        (Code::FailedRuns, "failed", "repair and run again"),
        (
            Code::DivergedRuns,
            "diverged",
            "find the cause and run again",
        ),
        (
            Code::MetricMissing,
            "recorded without this metric",
            "ingest again",
        ),
        (
            Code::BoardChanged,
            "read under another board",
            "ingest again",
        ),
    ];
    let describe = |(code, what, remedy)| {
        let labels: Vec<String> = faults
            .iter()
            .filter(|fault| fault.0 == code)
            .map(|fault| fault.1.clone())
            .collect();
        (!labels.is_empty())
            .then(|| Blocker::new(code, format!("{what}: {}; {remedy}", some_of(&labels, 3))))
    };
    kinds.into_iter().filter_map(describe).collect()
}

/// The best of many trials is lucky on every seed, so more seeds only make its luck look real.
fn unequal_search(baseline: &[&Run], candidate: &[&Run]) -> Option<Blocker> {
    let trials = |runs: &[&Run]| runs.iter().filter_map(|run| run.trials).fold(1, usize::max);
    let (ours, theirs) = (trials(candidate), trials(baseline));
    (candidate.len() > 1 && ours / 2 >= theirs).then(|| {
        let remedy = "run the chosen settings on several seeds, as a new experiment";
        Blocker::new(
            Code::UnequalSearch,
            format!(
                "its runs are the best of {ours} trials, and the baseline's of {theirs}; {remedy}"
            ),
        )
    })
}

/// The worst fairness between the first run and any other, within arms too.
fn fairness(runs: &[&Run]) -> Fairness {
    let windows = windows(runs);
    let worst = windows
        .first()
        .and_then(|first| windows.iter().map(|other| first.fairness_to(other)).max());
    worst.unwrap_or(Fairness::Unstated)
}

fn windows(runs: &[&Run]) -> Vec<Windows> {
    let mut distinct = runs.to_vec();
    distinct.dedup_by(|a, b| a.train_window == b.train_window && a.eval_window == b.eval_window);
    distinct.iter().map(|run| run.windows()).collect()
}

pub fn window_blocker(fairness: Fairness, board: &Board) -> Option<Blocker> {
    let (code, message) = match fairness {
        _ if fairness.allows_conclusion(board.train_windows_may_differ) => return None,
        Fairness::EvalOverlapsTrain => (
            Code::EvalOverlapsTrain,
            "the evaluation window overlaps the training window; evaluate on unseen data",
        ),
        Fairness::DifferentTrainWindows => (
            Code::UnmatchedWindows,
            "the runs trained on different windows; align them, or set \
             train_windows_may_differ on the board",
        ),
        _ => (
            Code::UnmatchedWindows,
            "the runs were evaluated on different windows; evaluate them on the same one",
        ),
    };
    Some(Blocker::new(code, message))
}

/// A holdout confirms nothing if it is the very file that the candidate was selected on, or data
/// that either arm's evaluation runs were trained or evaluated on.
pub fn stale_holdout(baseline: &[&Run], eval: &[&Run], holdout: &[&Run]) -> Option<Blocker> {
    let seen = [windows(baseline), windows(eval)];
    let seen = || {
        seen.iter()
            .flatten()
            .flat_map(|it| [&it.train, &it.eval])
            .flatten()
    };
    let same_data = windows(holdout)
        .iter()
        .flat_map(|it| &it.eval)
        .any(|window| seen().any(|used| used.overlaps(window)));
    // Coarse metrics can make one file equal another by chance, but not every one.
    let is_copy = |run: &&Run| {
        run.lineage.digest.is_some()
            && eval
                .iter()
                .any(|old| old.lineage.digest == run.lineage.digest)
    };
    let message = "the holdout repeats data that the arms were trained or selected on; \
                   evaluate on unseen data";
    (same_data || (!holdout.is_empty() && holdout.iter().all(is_copy)))
        .then(|| Blocker::new(Code::HoldoutNotFresh, message))
}
