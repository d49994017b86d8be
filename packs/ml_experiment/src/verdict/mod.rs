//! `ml_experiment_result_v0`: whether a candidate beats the baseline, and whether that may promote it.

mod blocker;
pub mod evidence;
mod guardrail;
mod report;

pub use blocker::{Blocker, Code};
pub use guardrail::{GuardrailCheck, GuardrailStatus};
use serde::Serialize;

use crate::board::Board;
use crate::stats::{self, ALPHA, Sample, Test};
use crate::window::Fairness;

pub const SCHEMA: &str = "ml_experiment_result_v0";
/// A difference that misses a limit by this fraction misses it only through binary rounding.
const ROUNDING: f64 = 1e-9;
/// What an arm with no measure of its noise is asked to reach first.
const FIRST_SEEDS: usize = 3;

/// All that is known about one candidate against the baseline.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub arm: String,
    pub baseline: Sample,
    pub candidate: Sample,
    pub paired: bool,
    pub guardrails: Vec<GuardrailCheck>,
    pub fairness: Fairness,
    pub blockers: Vec<Blocker>,
}

#[derive(Clone, Debug)]
pub struct Verdict {
    /// With every blocker, those found while judging too.
    pub evidence: Evidence,
    pub test: Option<Test>,
    /// After Holm's correction for `candidates`.
    pub p_adjusted: Option<f64>,
    pub candidates: usize,
    pub status: MetricStatus,
    /// While inconclusive: about how many more seeds an arm would settle it.
    pub seeds_needed: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MetricStatus {
    Improved,
    Regressed,
    Flat,
    Inconclusive,
}

/// Judges candidates that compete against one baseline. `candidates` counts those left out of `family` too.
pub fn judge(board: &Board, family: Vec<Evidence>, candidates: usize) -> Vec<Verdict> {
    let candidates = candidates.max(family.len());
    let tests: Vec<Option<Test>> = family
        .iter()
        .map(|it| stats::test(&it.baseline, &it.candidate, it.paired))
        .collect();
    let p_values: Vec<f64> = tests.iter().flatten().map(|test| test.p).collect();
    let conclude = |(mut evidence, test): (Evidence, Option<Test>)| {
        add_blockers(board, &mut evidence, test.is_some());
        let p_adjusted = test.map(|test| stats::holm(test.p, &p_values, candidates));
        let void = evidence
            .blockers
            .iter()
            .any(|blocker| blocker.code.voids_test());
        let status = match test.zip(p_adjusted) {
            Some((test, p)) if !void => classify(board, &test, p),
            _ => MetricStatus::Inconclusive,
        };
        let settled = test
            .zip(p_adjusted)
            .is_some_and(|(test, p)| classify(board, &test, p) != MetricStatus::Inconclusive);
        let have = evidence.seeds();
        let wanted = match test {
            None => Some(FIRST_SEEDS.max(have + 1)),
            Some(_) if settled => None,
            Some(test) => test
                .runs_to_settle(board.min_effect, candidates)
                .map(|runs| runs.max(have + 1)),
        };
        let seeds_needed = Some(
            wanted
                .unwrap_or(0)
                .max(board.min_seeds)
                .saturating_sub(have),
        )
        .filter(|more| *more > 0);
        Verdict {
            evidence,
            test,
            p_adjusted,
            candidates,
            status,
            seeds_needed,
        }
    };
    family.into_iter().zip(tests).map(conclude).collect()
}

fn classify(board: &Board, test: &Test, p_adjusted: f64) -> MetricStatus {
    let excludes_zero = p_adjusted < ALPHA && (test.low > 0.0 || test.high < 0.0);
    if excludes_zero && test.delta.abs() >= board.min_effect * (1.0 - ROUNDING) {
        if board.direction.gain(test.delta) > 0.0 {
            MetricStatus::Improved
        } else {
            MetricStatus::Regressed
        }
    } else if -board.min_effect < test.low && test.high < board.min_effect {
        MetricStatus::Flat
    } else {
        MetricStatus::Inconclusive
    }
}

fn add_blockers(board: &Board, evidence: &mut Evidence, tested: bool) {
    let metric = &board.primary_metric;
    let have = evidence.seeds();
    let constant = |sample: &Sample| stats::standard_deviation(&sample.values) == Some(0.0);
    let mut add = |code, message: String| evidence.blockers.push(Blocker::new(code, message));
    if board.is_train_only(metric) {
        add(
            Code::TrainOnlyMetric,
            format!("the board lists {metric} as train-only; judge by an evaluation metric"),
        );
    }
    if have > 0 && have < board.min_seeds {
        add(
            Code::TooFewSeeds,
            format!(
                "the board asks for {} seeds an arm, and one has {have}",
                board.min_seeds
            ),
        );
    } else if have > 0 && !tested {
        add(
            Code::TooFewSeeds,
            "one run without a standard error says nothing about noise".into(),
        );
    }
    if constant(&evidence.baseline) && constant(&evidence.candidate) {
        let message = "every seed gave the same value, so each arm is one run; vary the data split with the seed";
        add(Code::NoVariation, message.into());
    }
    if have > 0 {
        evidence.blockers.extend(
            evidence
                .guardrails
                .iter()
                .filter_map(GuardrailCheck::blocker),
        );
    }
}

impl Evidence {
    /// The seeds or folds of the smaller arm.
    pub fn seeds(&self) -> usize {
        self.baseline.values.len().min(self.candidate.values.len())
    }
}

impl Verdict {
    pub fn arm(&self) -> &str {
        &self.evidence.arm
    }

    pub fn blockers(&self) -> &[Blocker] {
        &self.evidence.blockers
    }

    pub fn is_blocked_by(&self, code: Code) -> bool {
        self.blockers().iter().any(|blocker| blocker.code == code)
    }

    /// A gain that nothing stands in the way of.
    pub fn promotes(&self) -> bool {
        self.status == MetricStatus::Improved && self.blockers().is_empty()
    }

    /// Whether a bad result is the candidate's fault, and not the comparison's.
    pub fn is_sound(&self) -> bool {
        self.blockers()
            .iter()
            .all(|blocker| blocker.code.leaves_comparison_sound())
    }

    /// The difference of the means, with or without a test.
    pub fn delta(&self) -> Option<f64> {
        let means = || {
            stats::mean(&self.evidence.candidate.values)
                .zip(stats::mean(&self.evidence.baseline.values))
        };
        self.test
            .map(|test| test.delta)
            .or_else(|| means().map(|(after, before)| stats::saturate(after - before)))
    }

    pub fn guardrail_status(&self) -> GuardrailStatus {
        if self.is_blocked_by(Code::GuardrailFailed) {
            GuardrailStatus::Failed
        } else if self.is_blocked_by(Code::GuardrailUnknown) {
            GuardrailStatus::Unknown
        } else {
            self.evidence
                .guardrails
                .iter()
                .map(|check| check.status)
                .max()
                .unwrap_or_default()
        }
    }
}
