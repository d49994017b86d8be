//! Whether runs are alike enough to compare: in length, in evaluation samples and in statistic.

use super::{Blocker, Code};
use crate::board::{Board, Step};
use crate::run::{Run, Status};
use crate::words::{name_of, number, some_of};

/// Lengths and sample counts within this fraction are equal. Loggers that write at the end of an
/// episode stop at slightly different steps.
const SLACK: f64 = 0.01;

/// A run's length in epochs, in steps, and as the step of its last value.
#[derive(Clone, Copy, Default)]
struct Length([Option<f64>; 3]);

impl Length {
    fn of(run: &Run, board: &Board) -> Self {
        let reading = run.reading(&board.primary_metric);
        let last_value = reading.and_then(|it| it.step);
        let is_last = board.step == Step::Last && run.trials.is_none();
        Self([
            run.extent.epochs,
            run.extent.steps,
            last_value.filter(|_| is_last),
        ])
    }

    fn longest(runs: &[&Run], board: &Board) -> Self {
        let mut longest = Self::default();
        for run in runs {
            for (most, own) in longest.0.iter_mut().zip(Self::of(run, board).0) {
                *most = most.iter().copied().chain(own).reduce(f64::max);
            }
        }
        longest
    }

    /// How far it got by a measure in which it falls short of `other`, such as `epoch 3 of 8`.
    /// Arms may differ in batch size, so across arms it must fall short by every shared measure.
    fn shortfall(self, other: Self, by_every_measure: bool) -> Option<String> {
        let mut found = None;
        for (position, unit) in ["epoch", "step", "step"].into_iter().enumerate() {
            match self.0[position].zip(other.0[position]) {
                Some((own, most)) if is_short_of(own, most) => {
                    found = found.or_else(|| Some(progress(unit, own, most)));
                }
                Some(_) if by_every_measure => return None,
                _ => {}
            }
        }
        found
    }
}

fn is_short_of(own: f64, most: f64) -> bool {
    own < most && most - own >= SLACK * most.abs()
}

fn progress(unit: &str, own: f64, most: f64) -> String {
    format!("{unit} {} of {}", number(own), number(most))
}

fn is_complete(run: &Run) -> bool {
    // A row without an extent does not say whether its file or `--status` finished it.
    let was_finished = run.extent.is_unknown() && run.status == Status::Finished;
    run.extent.stopped_early || run.extent.vouched || was_finished
}

/// The runs that stopped short of their own plan or of other runs, each with how far it got.
pub fn short_runs<'a>(board: &Board, arms: [&[&'a Run]; 2]) -> Vec<(&'a Run, String)> {
    let longest = arms.map(|runs| Length::longest(runs, board));
    let mut short = Vec::new();
    for (position, runs) in arms.into_iter().enumerate() {
        for run in runs.iter().filter(|run| !is_complete(run)) {
            let length = Length::of(run, board);
            let of_plan = (run.extent.steps.zip(run.extent.planned_steps))
                .filter(|(own, planned)| is_short_of(*own, *planned))
                .map(|(own, planned)| progress("step", own, planned));
            let of_other_arm = || {
                let shortfall = length.shortfall(longest[1 - position], true);
                shortfall.filter(|_| !board.budgets_may_differ)
            };
            // Folds differ a little in size, as arms may.
            let shortfall = of_plan
                .or_else(|| length.shortfall(longest[position], run.fold))
                .or_else(of_other_arm);
            short.extend(shortfall.map(|text| (*run, text)));
        }
    }
    short
}

pub fn length_blocker(short: &[(&Run, String)]) -> Option<Blocker> {
    let remedy = "run them again in full; if they are complete, ingest them with \
                  --status finished, or set budgets_may_differ on the board";
    blocker("cut short", short, remedy)
}

pub fn samples_blocker(runs: &[&Run]) -> Option<Blocker> {
    let most = runs.iter().filter_map(|run| run.extent.samples).max()?;
    let fewer = runs.iter().filter_map(|run| {
        let own = run.extent.samples?;
        let is_other_fold = run.fold && own + 1 == most;
        (is_short_of(own as f64, most as f64) && !is_other_fold)
            .then(|| (*run, format!("{own} of {most}")))
    });
    let remedy = "evaluate every run on the same samples";
    let fewer: Vec<_> = fewer.collect();
    blocker("evaluated on fewer samples", &fewer, remedy)
}

pub fn statistic_blocker(runs: &[&Run]) -> Option<Blocker> {
    let mut known = runs
        .iter()
        .filter_map(|run| Some((*run, run.extent.statistic?)));
    let (first, expected) = known.next()?;
    let others: Vec<_> = known
        .filter(|(_, own)| *own != expected)
        .map(|(run, own)| (run, name_of(own)))
        .collect();
    let fault = format!(
        "{} gives its {} value, unlike",
        first.label(),
        name_of(expected)
    );
    let remedy = "ingest files that hold the same statistic, such as whole histories";
    blocker(&fault, &others, remedy)
}

fn blocker(fault: &str, runs: &[(&Run, String)], remedy: &str) -> Option<Blocker> {
    let labels: Vec<String> = runs
        .iter()
        .map(|(run, detail)| format!("{} ({detail})", run.label()))
        .collect();
    let message = format!("{fault}: {}; {remedy}", some_of(&labels, 3));
    (!runs.is_empty()).then(|| Blocker::new(Code::UnlikeRuns, message))
}
