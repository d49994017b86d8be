//! The pack's registry settings. The board is the only source of what counts as better.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::compact;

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// Set this where the arms train for different lengths on purpose.
    #[serde(default)]
    pub budgets_may_differ: bool,
    /// The folds in one round of a repeated cross-validation.
    #[schemars(range(min = 2, max = 1000))]
    pub cv_folds: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// A board with only a metric, for comparisons that the registry's board does not cover.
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
            budgets_may_differ: false,
            cv_folds: None,
        }
    }

    pub fn baseline(&self) -> &str {
        self.baseline.as_deref().unwrap_or("baseline")
    }

    pub fn with_baseline(&self, arm: &str) -> Self {
        Self {
            baseline: Some(arm.into()),
            ..self.clone()
        }
    }

    /// Each key but the baseline in which `new` differs, such as `min_effect from 0.01 to 0.02`.
    pub fn differences(&self, new: &Self) -> Vec<String> {
        let [old, new] = [self, new].map(compact::Field::to_value);
        let keys = old.as_object().into_iter().flat_map(|fields| fields.keys());
        keys.filter(|key| *key != "baseline" && old[key] != new[key])
            .map(|key| match [&old[key], &new[key]].map(compact::plain) {
                _ if old[key].is_array() => key.clone(),
                [old, new] => format!("{key} from {old} to {new}"),
            })
            .collect()
    }

    /// The `k` of a cross-validation that gave this many scores. More than ten are usually
    /// repeats, and too small a `k` only makes the test stricter.
    pub fn folds_among(&self, scores: usize) -> usize {
        self.cv_folds
            .unwrap_or(if scores > 10 { 5 } else { scores })
    }

    pub fn is_primary(&self, metric: &str) -> bool {
        self.primary_metric.eq_ignore_ascii_case(metric)
    }

    /// For the primary metric or a guardrail.
    pub fn direction_of(&self, metric: &str) -> Option<Direction> {
        let mut guardrails = self.guardrails.iter();
        let guardrail = guardrails.find(|rule| rule.metric.eq_ignore_ascii_case(metric));
        let primary = self.is_primary(metric).then_some(self.direction);
        primary.or(guardrail.map(|rule| rule.direction))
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

    /// `higher` or `lower`.
    pub fn word(self) -> &'static str {
        if self.is_higher() { "higher" } else { "lower" }
    }

    /// A difference, turned so that more is better.
    pub fn gain(self, delta: f64) -> f64 {
        if self.is_higher() { delta } else { -delta }
    }
}
