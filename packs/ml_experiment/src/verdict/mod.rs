//! `ml_experiment_result_v0`: whether a candidate beats the baseline, and may be promoted.

mod blocker;
pub mod evidence;
mod guardrail;
mod likeness;
mod output;

pub use blocker::{Blocker, Code};
pub use guardrail::{GuardrailCheck, GuardrailStatus};
use serde::Serialize;

use crate::board::Board;
use crate::stats::{self, ALPHA, Sample, Test};
use crate::window::Fairness;

pub const SCHEMA: &str = "ml_experiment_result_v0";
/// A difference that misses a limit by this fraction misses it only through binary rounding.
pub const ROUNDING: f64 = 1e-9;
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
    /// The arm and seed of each run that crashed, diverged or was cut short.
    pub reruns: Vec<(String, i64)>,
    /// Which look at the experiment this is, counted from 1.
    pub look: u32,
    /// For a holdout: the seeds that were planned.
    pub planned_size: usize,
    /// For a final holdout: its corrected p-value, which later candidates do not change.
    pub final_p: Option<f64>,
}

impl Default for Evidence {
    fn default() -> Self {
        Self {
            arm: String::new(),
            baseline: Sample::default(),
            candidate: Sample::default(),
            paired: false,
            guardrails: Vec::new(),
            fairness: Fairness::Unstated,
            blockers: Vec::new(),
            reruns: Vec::new(),
            look: 1,
            planned_size: 0,
            final_p: None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Verdict {
    /// With every blocker, those found while judging too.
    pub evidence: Evidence,
    pub test: Option<Test>,
    /// After Holm's correction for `candidates`, and scaled to the level of its look.
    pub p_adjusted: Option<f64>,
    pub candidates: usize,
    pub status: MetricStatus,
    /// While inconclusive: about how many more seeds an arm would have settled it at this look.
    pub seeds_needed: Option<usize>,
    /// The same at the stricter level of the next look, which further seeds will be.
    pub seeds_for_next_look: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MetricStatus {
    Improved,
    Regressed,
    Flat,
    Inconclusive,
}

/// Judges candidates that compete against one baseline. `candidates` also counts those that
/// `family` leaves out.
pub fn judge(board: &Board, family: Vec<Evidence>, candidates: usize) -> Vec<Verdict> {
    let candidates = candidates.max(family.len());
    let test = |mut evidence: Evidence| {
        let test = stats::test(&evidence.baseline, &evidence.candidate, evidence.paired);
        add_blockers(board, &mut evidence, test.is_some());
        Verdict {
            evidence,
            test,
            p_adjusted: None,
            candidates,
            status: MetricStatus::Inconclusive,
            seeds_needed: None,
            seeds_for_next_look: None,
        }
    };
    let mut verdicts: Vec<Verdict> = family.into_iter().map(test).collect();
    // A faulty comparison's small p-value must not lower the bar for its rivals.
    let p_values: Vec<f64> = (verdicts.iter().filter(|it| it.is_conclusive()))
        .filter_map(|it| Some(it.test?.p))
        .collect();
    for verdict in &mut verdicts {
        let look = verdict.evidence.look as usize;
        let mut status = MetricStatus::Inconclusive;
        if let Some(test) = verdict.test {
            let holm = stats::holm(test.p, &p_values, candidates);
            let p = (holm * (ALPHA / stats::level(look))).min(1.0);
            let p = verdict.evidence.final_p.unwrap_or(p);
            (verdict.p_adjusted, status) = (Some(p), classify(board, &test, p));
        }
        if verdict.is_conclusive() {
            verdict.status = status;
        }
        let next_look = look + usize::from(verdict.is_conclusive());
        [verdict.seeds_needed, verdict.seeds_for_next_look] =
            [look, next_look].map(|look| more_seeds(board, verdict, status, look));
    }
    verdicts
}

/// `status` is what the test says, whether or not a blocker voids it.
fn more_seeds(
    board: &Board,
    verdict: &Verdict,
    status: MetricStatus,
    look: usize,
) -> Option<usize> {
    let evidence = &verdict.evidence;
    let has_bad_runs = evidence.blockers.iter().any(|it| it.code.is_about_runs());
    if has_bad_runs || evidence.final_p.is_some() {
        return None;
    }
    let have = evidence.seeds();
    let wanted = match verdict.test {
        _ if evidence.planned_size > 0 => evidence.planned_size,
        None => FIRST_SEEDS.max(have + 1),
        Some(_) if status != MetricStatus::Inconclusive => 0,
        Some(test) => test
            .runs_to_settle(
                board.min_effect,
                stats::level(look) / verdict.candidates as f64,
            )
            .map_or(0, |runs| runs.max(have + 1)),
    };
    Some(wanted.max(board.min_seeds).saturating_sub(have)).filter(|more| *more > 0)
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
    let planned = evidence.planned_size;
    // A crashed seed needs a rerun, which its own blocker asks for.
    let counts_seeds = have > 0 && !evidence.blockers.iter().any(|it| it.code.is_about_runs());
    let constant = |sample: &Sample| stats::standard_deviation(&sample.values) == Some(0.0);
    let mut add = |code, message: String| evidence.blockers.push(Blocker::new(code, message));
    if board.is_train_only(metric) {
        add(
            Code::TrainOnlyMetric,
            format!("the board lists {metric} as train-only; judge by an evaluation metric"),
        );
    }
    if counts_seeds && have < board.min_seeds {
        add(
            Code::TooFewSeeds,
            format!(
                "the board asks for {} seeds an arm, and one has {have}",
                board.min_seeds
            ),
        );
    } else if counts_seeds && have < planned {
        add(
            Code::TooFewSeeds,
            format!("the holdout is planned with {planned} seeds an arm, and one has {have}"),
        );
    } else if counts_seeds && !tested {
        add(
            Code::TooFewSeeds,
            "one run without a standard error says nothing about noise".into(),
        );
    }
    if constant(&evidence.baseline) && constant(&evidence.candidate) {
        let message = "every seed gave the same value, so each arm is one run; \
                       vary the data split with the seed";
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

    /// Changes when the values that are tested do.
    pub fn values_hash(&self) -> u32 {
        let arms = [&self.baseline, &self.candidate].into_iter();
        let numbers = arms.flat_map(|it| it.values.iter().chain(&it.stderr).chain([&f64::NAN]));
        crate::compact::hash(
            numbers
                .flat_map(|it| it.to_le_bytes())
                .chain([self.paired.into()]),
        )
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

    /// Whether it has a test that no blocker voids.
    pub fn is_conclusive(&self) -> bool {
        self.test.is_some() && !self.blockers().iter().any(|it| it.code.voids_test())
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
