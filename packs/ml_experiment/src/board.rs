//! The pack's registry settings. The board is the only source of what counts as better.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Who may name the primary metric.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MetricAuthority {
    #[default]
    ExplicitBoardOnly,
}

/// What must hold before a job is launched.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LaunchRequirement {
    #[default]
    BoardSelectedAndVerified,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Board {
    /// As the metric files spell it.
    #[schemars(length(min = 1))]
    pub primary_metric: String,
    pub direction: Direction,
    /// The smallest difference that matters, in the metric's own units.
    #[serde(default)]
    #[schemars(range(min = 0))]
    pub min_effect: f64,
    #[serde(default)]
    pub guardrails: Vec<Guardrail>,
    /// Metrics measured on training data. They can be guardrails, and never promote.
    #[serde(default)]
    pub train_only: Vec<String>,
    /// The fewest seeds or folds that each arm needs.
    #[serde(default)]
    #[schemars(range(max = 1000))]
    pub min_seeds: usize,
    /// Which step stands for a run.
    #[serde(default)]
    pub step: Step,
    /// The arm that the others are compared with; `baseline` unless given.
    pub baseline: Option<String>,
    /// Set this where the training data is what the experiment varies.
    #[serde(default)]
    pub train_windows_may_differ: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Guardrail {
    #[schemars(length(min = 1))]
    pub metric: String,
    pub direction: Direction,
    /// How much worse than the baseline it may be, in its own units.
    #[schemars(range(min = 0))]
    pub tolerance: Option<f64>,
    /// The same, in percent of the baseline's mean. With both, the stricter one holds.
    #[schemars(range(min = 0))]
    pub tolerance_percent: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    HigherIsBetter,
    LowerIsBetter,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    #[default]
    Last,
    Best,
}

impl Board {
    /// A board with nothing but a metric, for comparisons that the registry's board does not cover.
    pub fn of_metric(metric: &str, direction: Direction) -> Self {
        Self {
            primary_metric: metric.into(),
            direction,
            min_effect: 0.0,
            guardrails: Vec::new(),
            train_only: Vec::new(),
            min_seeds: 0,
            step: Step::Last,
            baseline: None,
            train_windows_may_differ: false,
        }
    }

    pub fn baseline(&self) -> &str {
        self.baseline.as_deref().unwrap_or("baseline")
    }

    pub fn is_train_only(&self, metric: &str) -> bool {
        self.train_only
            .iter()
            .any(|name| name.eq_ignore_ascii_case(metric))
    }
}

impl Guardrail {
    pub fn allowance(&self, baseline: f64) -> f64 {
        let relative = self
            .tolerance_percent
            .map(|percent| percent / 100.0 * baseline.abs());
        self.tolerance
            .into_iter()
            .chain(relative)
            .reduce(f64::min)
            .unwrap_or(0.0)
    }
}

impl Direction {
    pub fn is_higher(self) -> bool {
        self == Self::HigherIsBetter
    }

    /// A difference, turned so that more is better.
    pub fn gain(self, delta: f64) -> f64 {
        if self.is_higher() { delta } else { -delta }
    }
}
