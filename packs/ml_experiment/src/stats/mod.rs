//! The statistics behind a verdict: t-tests, Holm's correction and alpha spending.

mod spending;
mod student;

pub use spending::level;
use student::{critical, two_sided_p};

/// The two-sided error rate of every test and interval.
pub const ALPHA: f64 = 0.05;
/// The normal quantile for 80% power, used to estimate the seeds still needed.
const POWER_QUANTILE: f64 = 0.8416;
const MOST_SEEDS: f64 = 10_000.0;

/// One arm's finite results.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample {
    pub values: Vec<f64>,
    /// The standard error of a lone value. With several values their spread is used instead.
    pub stderr: Option<f64>,
    /// For cross-validation: a fold's test size over its training size. Folds share training data,
    /// so this much of their variance never averages out (Nadeau and Bengio's correction).
    pub test_to_train: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Welch,
    Paired,
    /// The corrected resampled t-test, for folds.
    CorrectedResampled,
    /// Both arms are one value with a standard error.
    Normal,
}

/// A test of candidate minus baseline. Every field is finite but `df`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Test {
    pub method: Method,
    pub delta: f64,
    pub low: f64,
    pub high: f64,
    pub p: f64,
    pub df: f64,
    /// The standard deviation of the difference between one run of each arm.
    spread: f64,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::Welch => "welch",
            Self::Paired => "paired",
            Self::CorrectedResampled => "corrected_resampled",
            Self::Normal => "z",
        }
    }
}

/// Keeps a result that overflowed inside what JSON can carry.
pub fn saturate(value: f64) -> f64 {
    value.clamp(f64::MIN, f64::MAX)
}

/// A power of two near the largest magnitude. Dividing by it is exact, and keeps squares in range.
fn scale_of(values: impl Iterator<Item = f64>) -> f64 {
    const EXPONENT: u64 = 0x7ff << 52;
    f64::from_bits(
        values
            .map(f64::abs)
            .fold(f64::MIN_POSITIVE, f64::max)
            .to_bits()
            & EXPONENT,
    )
}

/// The mean of `value - origin`, and the sample variance. Constant values give exactly zero.
fn moments(values: &[f64], scale: f64, origin: f64) -> (f64, f64) {
    let first = values.first().map_or(0.0, |value| value / scale);
    let count = values.len() as f64;
    let offset = values
        .iter()
        .map(|value| value / scale - first)
        .sum::<f64>()
        / count;
    let squares: f64 = values
        .iter()
        .map(|value| (value / scale - first - offset).powi(2))
        .sum();
    (first - origin + offset, squares / (count - 1.0).max(1.0))
}

pub fn mean(values: &[f64]) -> Option<f64> {
    let scale = scale_of(values.iter().copied());
    (!values.is_empty()).then(|| saturate(moments(values, scale, 0.0).0 * scale))
}

pub fn standard_deviation(values: &[f64]) -> Option<f64> {
    let scale = scale_of(values.iter().copied());
    (values.len() > 1).then(|| saturate(moments(values, scale, 0.0).1.sqrt() * scale))
}

impl Sample {
    pub fn of(values: Vec<f64>) -> Self {
        Self {
            values,
            ..Self::default()
        }
    }

    /// The scores of a cross-validation with `k` folds, which may have been repeated.
    pub fn of_folds(values: Vec<f64>, k: usize) -> Self {
        Self {
            test_to_train: 1.0 / (k.max(2) - 1) as f64,
            ..Self::of(values)
        }
    }

    /// The mean less `origin`, the variance of one run and the degrees of freedom.
    fn estimate(&self, scale: f64, origin: f64) -> Option<(f64, f64, f64)> {
        let (mean, variance) = moments(&self.values, scale, origin);
        match self.values.len() {
            0 => None,
            1 => self
                .stderr
                .filter(|error| *error > 0.0)
                .map(|error| (mean, (error / scale).powi(2), f64::INFINITY)),
            count => Some((mean, variance, count as f64 - 1.0)),
        }
    }
}

/// None where an arm has no measure of its noise, or paired arms differ in length.
pub fn test(baseline: &Sample, candidate: &Sample, paired: bool) -> Option<Test> {
    let all = baseline
        .values
        .iter()
        .chain(&candidate.values)
        .chain(&baseline.stderr)
        .chain(&candidate.stderr);
    let scale = scale_of(all.copied());
    let (n_base, n_cand) = (baseline.values.len() as f64, candidate.values.len() as f64);
    let test_to_train = baseline.test_to_train.max(candidate.test_to_train);
    let (method, delta, variance, run_variance, df) = if paired && n_base > 1.0 {
        if baseline.values.len() != candidate.values.len() {
            return None;
        }
        let pairs = baseline.values.iter().zip(&candidate.values);
        let differences: Vec<f64> = pairs
            .map(|(base, cand)| cand / scale - base / scale)
            .collect();
        let (delta, variance) = moments(&differences, 1.0, 0.0);
        (
            Method::Paired,
            delta,
            variance / n_base + variance * test_to_train,
            variance,
            n_base - 1.0,
        )
    } else {
        let origin = baseline.values.first()? / scale;
        let (base, base_variance, base_df) = baseline.estimate(scale, origin)?;
        let (cand, cand_variance, cand_df) = candidate.estimate(scale, origin)?;
        let base_part = base_variance / n_base + base_variance * baseline.test_to_train;
        let cand_part = cand_variance / n_cand + cand_variance * candidate.test_to_train;
        let variance = base_part + cand_part;
        let share = if variance > 0.0 {
            base_part / variance
        } else {
            0.5
        };
        let df = 1.0 / (share.powi(2) / base_df + (1.0 - share).powi(2) / cand_df);
        let method = if n_base + n_cand > 2.0 {
            Method::Welch
        } else {
            Method::Normal
        };
        (
            method,
            cand - base,
            variance,
            base_variance + cand_variance,
            df,
        )
    };
    let error = variance.sqrt();
    let margin = critical(ALPHA, df) * error;
    Some(Test {
        method: if test_to_train > 0.0 {
            Method::CorrectedResampled
        } else {
            method
        },
        delta: saturate(delta * scale),
        low: saturate((delta - margin) * scale),
        high: saturate((delta + margin) * scale),
        p: if delta == 0.0 {
            1.0
        } else {
            two_sided_p(delta / error, df)
        },
        df,
        spread: saturate(run_variance.sqrt() * scale),
    })
}

impl Test {
    /// About how many runs an arm would settle the comparison at the level `alpha`, if the observed
    /// difference is the true one. None where nothing would: with no difference and no minimum
    /// effect, or with folds, which more folds do not make independent.
    pub fn runs_to_settle(&self, min_effect: f64, alpha: f64) -> Option<usize> {
        let size = self.delta.abs();
        let target = if size >= min_effect {
            size
        } else {
            (min_effect - size).max(min_effect / 2.0)
        };
        let z = critical(alpha, f64::INFINITY);
        // Guenther's term stands in for the t distribution's wider tails.
        let small_sample = z * z
            / if self.method == Method::Paired {
                2.0
            } else {
                4.0
            };
        let runs = ((z + POWER_QUANTILE) * (self.spread / target)).powi(2) + small_sample;
        (target > 0.0 && self.method != Method::CorrectedResampled)
            .then(|| runs.ceil().min(MOST_SEEDS) as usize)
    }
}

/// Holm's adjustment of `p` among the p-values of `family`. `candidates` may exceed the family's
/// length: a candidate that has no test yet still competes.
pub fn holm(p: f64, family: &[f64], candidates: usize) -> f64 {
    let mut smaller: Vec<f64> = family.iter().copied().filter(|it| *it < p).collect();
    crate::compact::sort(&mut smaller, f64::total_cmp);
    let steps = smaller.into_iter().chain([p]).enumerate();
    steps
        .map(|(rank, p)| p * candidates.saturating_sub(rank) as f64)
        .fold(p, f64::max)
        .min(1.0)
}

#[cfg(test)]
mod tests;
