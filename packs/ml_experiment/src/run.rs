//! `ml_run_v0`: what is kept of one training run.

use std::collections::BTreeMap;

use loopx_sdk::prelude::*;

use crate::board::{Board, Direction, Step};
use crate::window::{Window, Windows};

/// Hyperparameters by name. Those that read as numbers are compared as numbers.
pub type Params = BTreeMap<String, String>;

/// A run's warning when the metric that chose its step ended non-finite.
pub const DIVERGED: &str = "diverged";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub experiment_id: String,
    pub arm: String,
    pub split: Split,
    pub seed: Option<i64>,
    /// It is one fold of a cross-validation, and `seed` is the fold's number.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fold: bool,
    pub status: Status,
    /// The metrics that can be judged.
    #[serde(default)]
    pub metrics: BTreeMap<String, Reading>,
    /// The file's other metrics, which are shown and never judged. Each is the value at the
    /// chosen step, or else the last one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub other_metrics: BTreeMap<String, f64>,
    /// Evenly spaced points of the primary metric's history, as `[step, value]`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub curve: Vec<[f64; 2]>,
    #[serde(default, skip_serializing_if = "Extent::is_unknown")]
    pub extent: Extent,
    /// How its step was chosen. Absent where each metric is simply its last value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chosen_by: Option<Choice>,
    /// For a search: how many trials its best one was chosen from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trials: Option<usize>,
    /// The board's guardrails that its file lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing_guardrails: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub train_window: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eval_window: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hypothesis_id: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub params: Params,
    #[serde(default)]
    pub lineage: Lineage,
    /// The codes of what its reader worked around.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// It was recorded by mistake. It is still listed, and no longer judged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdrawn: bool,
    /// When it last changed, in RFC 3339.
    #[serde(default)]
    pub recorded_at: String,
}

/// Candidates are selected on `eval` runs, and a winner is confirmed on `holdout` runs.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    #[default]
    Eval,
    Holdout,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Finished,
    Unfinished,
    Failed,
    #[default]
    Unknown,
}

/// How much training and evaluation stand behind a run's value. Only like runs can be compared.
/// A field is absent where the file does not say, and in rows that an older version stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Extent {
    /// The step of the primary metric's last value, whichever step was chosen. In a history that
    /// numbers neither steps nor epochs, the number of rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<f64>,
    /// The last epoch that it reached. With another batch size, equal epochs take unequal steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epochs: Option<f64>,
    /// The steps that it set out to take. Absent if it took them, but was last evaluated sooner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planned_steps: Option<f64>,
    /// How many samples the primary metric was evaluated on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub samples: Option<u64>,
    /// Which statistic of the run the primary metric's value is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub statistic: Option<Statistic>,
    /// The file shows that early stopping ended the run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stopped_early: bool,
    /// `--status finished` said that the run is complete at this length.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub vouched: bool,
}

/// `Best` and `Worst` follow the board's direction: `acc/max` is `Best` where higher is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Statistic {
    /// The last value of a history, or a file's only value.
    Last,
    Best,
    Worst,
    Mean,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reading {
    /// Null where the metric was not finite.
    pub value: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folds: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Choice {
    pub metric: String,
    pub direction: Direction,
    pub step: Step,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Lineage {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The file lies outside the project, so `file` is only its name.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub external: bool,
    /// Of the file, or of the run's own rows in a table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// For a run that is part of a table: the digest of the whole file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table_digest: Option<String>,
    /// The file's size and a hash of its ends, which show whether it has only grown since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code_ref: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
}

impl Row for Run {
    const COLLECTION: &str = "runs";
    const SCHEMA: &str = "ml_run_v0";
    const KEY: &[Key] = &[
        Key::field("experiment_id"),
        Key::field("arm"),
        Key::field("split"),
        Key::field("seed"),
    ];
    const INDEXES: &[Index] = &[
        Index::new("by_experiment", &["/experiment_id"]),
        Index::new("by_time", &["/recorded_at"]),
    ];
}

impl Split {
    pub fn name(self) -> &'static str {
        if self == Self::Eval {
            "eval"
        } else {
            "holdout"
        }
    }
}

impl Extent {
    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }
}

impl Choice {
    pub fn of(board: &Board) -> Self {
        Self {
            metric: board.primary_metric.clone(),
            direction: board.direction,
            step: board.step,
        }
    }
}

impl Run {
    /// A run with no metrics yet.
    pub fn new(experiment_id: &str, arm: &str, split: Split, seed: Option<i64>) -> Self {
        let (experiment_id, arm) = (experiment_id.into(), arm.into());
        Self {
            experiment_id,
            arm,
            split,
            seed,
            ..Self::default()
        }
    }

    pub fn is_same_slot(&self, other: &Self) -> bool {
        (self.split, self.seed, &self.arm) == (other.split, other.seed, &other.arm)
    }

    /// Whether its values can be judged. A run whose end is not known is judged on its values.
    pub fn has_ended_well(&self) -> bool {
        matches!(self.status, Status::Finished | Status::Unknown)
    }

    /// Letter case may differ, as it may in the file.
    pub fn reading(&self, metric: &str) -> Option<&Reading> {
        let other_case = || {
            self.metrics
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(metric))
        };
        self.metrics
            .get(metric)
            .or_else(|| other_case().map(|(_, reading)| reading))
    }

    pub fn value(&self, metric: &str) -> Option<f64> {
        self.reading(metric)?.value
    }

    /// A judged metric's value, or else another metric's.
    pub fn any_value(&self, metric: &str) -> Option<f64> {
        let mut others = self.other_metrics.iter();
        let other = || {
            others
                .find(|it| it.0.eq_ignore_ascii_case(metric))
                .map(|it| *it.1)
        };
        self.reading(metric)
            .map_or_else(other, |reading| reading.value)
    }

    /// Whether the metric ended non-finite, even if its best step came before that.
    pub fn has_diverged(&self, metric: &str) -> bool {
        let chose_step = self
            .chosen_by
            .as_ref()
            .is_some_and(|choice| choice.metric == metric);
        self.reading(metric)
            .is_some_and(|reading| reading.value.is_none())
            || (chose_step && self.has_warning(DIVERGED))
    }

    pub fn has_warning(&self, code: &str) -> bool {
        self.warnings.iter().any(|own| own == code)
    }

    /// Whether each of the board's guardrails was looked for in its file.
    pub fn covers_guardrails(&self, board: &Board) -> bool {
        let looked_for = |name| {
            self.reading(name).is_some() || self.missing_guardrails.iter().any(|it| it == name)
        };
        board.guardrails.iter().all(|rule| looked_for(&rule.metric))
    }

    /// Whether reading its file under this board would choose the same step.
    pub fn fits(&self, board: &Board) -> bool {
        self.chosen_by
            .as_ref()
            .map_or(board.step == Step::Last, |choice| {
                *choice == Choice::of(board)
            })
    }

    /// A guardrail's value, if it was read at the step that stands for the run.
    pub fn guardrail_value(&self, metric: &str, primary: &str) -> Option<f64> {
        let reading = self.reading(metric)?;
        let same_step = self.chosen_by.is_some() || reading.step == self.reading(primary)?.step;
        reading.value.filter(|_| same_step)
    }

    pub fn windows(&self) -> Windows {
        let parse = |label: &String| Window::parse(label).unwrap_or_else(|_| Window::opaque(label));
        Windows {
            train: self.train_window.as_ref().map(parse),
            eval: self.eval_window.as_ref().map(parse),
        }
    }

    /// What the keys of a sweep's writes for this run begin with.
    pub fn key_prefix(&self) -> String {
        format!(
            "{}/{}/{}/seed{}/",
            self.experiment_id,
            self.arm,
            self.split.name(),
            self.seed.unwrap_or_default()
        )
    }

    /// Such as `wide seed 3`.
    pub fn label(&self) -> String {
        self.seed.map_or_else(
            || self.arm.clone(),
            |seed| format!("{} seed {seed}", self.arm),
        )
    }
}
