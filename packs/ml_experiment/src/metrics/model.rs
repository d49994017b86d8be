//! What a caller asks of a metric file, and what it gets back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ReadError;

/// What to read. The default reads every metric and selects no step.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Read only these metrics (and the selected one); empty means all. A name that the file lacks
    /// is not an error until [`MetricFile::metric`] is asked for it.
    pub wanted: Vec<String>,
    /// Read the file's first other columns too, beside the wanted ones.
    pub others: bool,
    /// The column that counts steps, whatever its name.
    pub step_column: Option<String>,
    /// Choose one step by this metric, and read the other metrics at that step.
    pub select: Option<Selection>,
    /// Settles `1,234`, where the file does not. Commands offer it as `--decimal point|comma`.
    pub decimal: Option<Decimal>,
}

/// How to choose the step, or the trial, that stands for a run.
#[derive(Clone, Debug)]
pub struct Selection {
    pub metric: String,
    pub higher_is_better: bool,
    /// The best step rather than the last. In a table of trials the best one is always chosen.
    pub best: bool,
}

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decimal {
    Point,
    Comma,
}

/// What one file holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MetricFile {
    /// The name given to [`read`](super::read).
    pub name: String,
    /// Such as `hf_trainer_state` or `csv`; docs/reference/metric-files.md lists them.
    pub format: &'static str,
    /// The wanted metrics, in the file's order.
    pub metrics: Vec<Metric>,
    /// Names in the file that were not wanted, or that count steps or describe another metric.
    pub other_names: Vec<String>,
    /// Wanted names whose values cannot be read. Each blocks only itself.
    pub unreadable: Vec<(String, ReadError)>,
    /// Only where the file says so.
    pub status: Option<RunStatus>,
    /// Only where the file states exactly one.
    pub seed: Option<i64>,
    /// Only where the file states exactly one.
    pub fold: Option<i64>,
    /// Its `split` is `holdout` on every row.
    pub is_holdout: bool,
    /// Why `status` is unfinished, where only its length says so. People also stop runs on purpose.
    pub falls_short: Option<String>,
    /// The file shows that early stopping ended the run.
    pub stopped_early: bool,
    pub planned_steps: Option<f64>,
    /// How many samples each task of an evaluation suite had.
    pub task_samples: Vec<(String, u64)>,
    /// Evenly spaced points of the selected metric, as `[step, value]`.
    pub curve: Vec<[f64; 2]>,
    pub warnings: Vec<Warning>,
}

/// One metric over a whole file. Only finite values are ever a [`Point`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metric {
    /// As the file spells it.
    pub name: String,
    /// How many finite values there are.
    pub count: u64,
    pub non_finite: u64,
    pub first: Option<Point>,
    /// The latest finite value. Mind `diverged`: something non-finite may have followed it.
    pub last: Option<Point>,
    pub min: Option<Point>,
    pub max: Option<Point>,
    /// The latest value is NaN or infinite. Never set for a table of trials.
    pub diverged: bool,
    /// Its rows are of several phases, folds, tasks, models or trials.
    pub several_splits: bool,
    /// What had to be guessed to read it as one run's history. Each is also a warning of the file.
    pub guesses: Vec<Warning>,
    /// Its last value ends the file, with no line end and fewer digits than the one before.
    pub may_be_cut: bool,
    /// How far the run had got at its latest value.
    pub length: Length,
    /// How many samples it was evaluated on, where the file says.
    pub samples: Option<u64>,
    /// The standard error, where the file has one.
    pub stderr: Option<f64>,
    /// The value at the step that [`Options::select`] chose: for the selected metric, the run's
    /// result. `None` where there is no finite value at that step, and for every metric when the
    /// last step counts and the selected metric diverged. Another metric with `guesses`
    /// has one only on the selected metric's own row.
    pub selected: Option<Point>,
    /// The selected trial's value in each fold, in fold order (`cv_results_`).
    pub folds: Vec<f64>,
}

/// A history that numbers neither steps nor epochs has as many steps as rows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Length {
    pub steps: Option<f64>,
    pub epochs: Option<f64>,
}

/// A finite value, with its step, epoch or trial number where the file has one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub value: f64,
    pub step: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    Finished,
    Unfinished,
    Failed,
}

/// Something that the reader worked around and the user should know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Warning {
    /// Such as `torn_last_line` or `steps_restart`; docs/reference/metric-files.md lists them.
    pub code: &'static str,
    pub message: String,
}

impl Metric {
    pub fn best(&self, higher_is_better: bool) -> Option<Point> {
        if higher_is_better { self.max } else { self.min }
    }
}

impl MetricFile {
    /// The metric of this name. Letter case and padding may differ where only one metric fits.
    /// The error names the near ones, or the line that keeps this metric from being read.
    pub fn metric(&self, name: &str) -> Result<&Metric, ReadError> {
        super::names::resolve(self, name)
    }
}
