//! The `sweep` setting. It is part of the pack's registry entry, so editing it voids every grant.

use std::ops::RangeInclusive;

use loopx_sdk::Object;
use loopx_sdk::prelude::*;
use schemars::{Schema, SchemaGenerator};

use super::setup::MAX_ARMS;
use crate::compact::{self, object};
use crate::run::{Params, Split};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["experiment_id", "arms"]))]
pub struct Sweep {
    /// The experiment that its runs belong to.
    pub experiment_id: String,
    /// Needed only where several listed providers can launch.
    pub provider: Option<String>,
    /// The baseline's parameters, and those in which each other arm differs from it.
    #[schemars(schema_with = "arms")]
    pub arms: Object,
    /// Lists of values by parameter. Each combination is a further arm.
    #[schemars(schema_with = "grid")]
    pub grid: Object,
    /// Globs for the training code, inside read_scope. A change to it stops the sweep.
    pub code: Vec<String>,
    /// The parameters that choose the evaluation data.
    #[schemars(schema_with = "parameters")]
    pub eval: Object,
    /// The parameters that choose the holdout data.
    #[schemars(schema_with = "parameters")]
    pub holdout: Object,
    /// The seeds that every arm starts with.
    #[schemars(range(min = 2, max = 100))]
    pub seeds: u32,
    /// The most evaluation seeds an arm; twice `seeds` unless given.
    #[schemars(range(min = 2, max = 100))]
    pub max_seeds: Option<u32>,
    /// As many as `seeds` unless given.
    #[schemars(range(min = 2, max = 100))]
    pub holdout_seeds: Option<u32>,
    /// The most jobs at once.
    #[schemars(range(min = 1, max = 100))]
    pub max_parallel: u32,
    /// How often one run is tried again after it has failed.
    #[schemars(range(max = 10))]
    pub restarts: u32,
    /// The provider's artifact that holds a job's metrics.
    pub metrics: String,
    /// The provider's artifact that a job writes last.
    pub terminal_marker: Option<String>,
    /// How long an approval holds.
    #[schemars(range(min = 1, max = 8784))]
    pub approval_hours: u32,
}

fn parameters(_: &mut SchemaGenerator) -> Schema {
    map_of(object! { "type": ["string", "number", "boolean"] })
}

fn arms(generator: &mut SchemaGenerator) -> Schema {
    map_of(parameters(generator).to_value())
}

fn grid(_: &mut SchemaGenerator) -> Schema {
    let value = object! { "type": ["string", "number", "boolean"] };
    map_of(object! { "type": "array", "minItems": 1, "items": value })
}

fn map_of(values: Value) -> Schema {
    Schema::try_from(object! { "type": "object", "additionalProperties": values })
        .unwrap_or_default()
}

impl Default for Sweep {
    fn default() -> Self {
        Self {
            experiment_id: String::new(),
            provider: None,
            arms: Object::new(),
            grid: Object::new(),
            code: Vec::new(),
            eval: Object::new(),
            holdout: Object::new(),
            seeds: 5,
            max_seeds: None,
            holdout_seeds: None,
            max_parallel: 4,
            restarts: 2,
            metrics: "metrics".into(),
            terminal_marker: None,
            approval_hours: 24,
        }
    }
}

impl Sweep {
    /// The same sweep with every arm written out: the grid's too, and each with all its parameters.
    pub fn expanded(&self, baseline: &str) -> Result<Self, String> {
        let over_baseline = |own: Object| {
            let mut params = self.arm(baseline);
            params.extend(own);
            Value::Object(params)
        };
        let mut arms = Object::new();
        for name in self.arms.keys() {
            arms.insert(name.clone(), over_baseline(self.arm(name)));
        }
        for (name, own) in self.grid_points()? {
            let params = over_baseline(own);
            if !arms.values().any(|other| *other == params)
                && arms.insert(name.clone(), params).is_some()
            {
                return Err(format!(
                    "Two arms would be named `{name}`. Rename or drop one."
                ));
            }
        }
        Ok(Self {
            arms,
            ..self.clone()
        })
    }

    /// Each combination of the grid's values, under a name such as `depth-2_width-256`.
    fn grid_points(&self) -> Result<Vec<(String, Object)>, String> {
        let mut axes: Vec<(&String, &Value)> = self.grid.iter().collect();
        compact::sort(&mut axes, |a, b| a.0.cmp(b.0));
        let mut points = vec![(String::new(), Object::new()); usize::from(!axes.is_empty())];
        for (name, values) in axes {
            let values = values.as_array().map_or(&[][..], Vec::as_slice);
            if points.len().saturating_mul(values.len()) > MAX_ARMS {
                return Err(format!(
                    "`sweep.grid` makes more than {MAX_ARMS} arms. Split it."
                ));
            }
            for (start, own) in std::mem::take(&mut points) {
                for value in values {
                    let label = format!("{start}_{name}-{}", compact::plain(value))
                        .trim_start_matches('_')
                        .replace(
                            |c: char| !c.is_ascii_alphanumeric() && !"_.".contains(c),
                            "-",
                        );
                    let mut params = own.clone();
                    params.insert(name.clone(), value.clone());
                    points.push((label, params));
                }
            }
        }
        Ok(points)
    }

    /// The most seeds that an arm can have on a split.
    pub fn most_seeds(&self, split: Split) -> u32 {
        match split {
            Split::Eval => self.max_seeds.unwrap_or(self.seeds.saturating_mul(2)),
            Split::Holdout => self.holdout_seeds.unwrap_or(self.seeds),
        }
    }

    /// The holdout's seeds follow all that the evaluation could ever use.
    pub fn seed_range(&self, split: Split) -> RangeInclusive<i64> {
        let before = if split == Split::Holdout {
            self.most_seeds(Split::Eval).into()
        } else {
            0
        };
        before + 1..=before + i64::from(self.most_seeds(split))
    }

    /// If every arm stayed undecided to its last seed, and then won.
    pub fn most_jobs(&self) -> usize {
        let seeds = self
            .most_seeds(Split::Eval)
            .saturating_add(self.most_seeds(Split::Holdout));
        self.arms.len().saturating_mul(seeds as usize)
    }

    pub fn approval_seconds(&self) -> u64 {
        u64::from(self.approval_hours) * 3_600
    }

    pub fn arm(&self, arm: &str) -> Object {
        self.arms
            .get(arm)
            .and_then(Value::as_object)
            .cloned()
            .unwrap_or_default()
    }

    pub fn split(&self, split: Split) -> &Object {
        if split == Split::Holdout {
            &self.holdout
        } else {
            &self.eval
        }
    }

    /// An arm's parameters as its runs and its hypothesis keep them.
    pub fn run_params(&self, arm: &str) -> Params {
        let mut params = Params::new();
        for (name, value) in self.arm(arm) {
            params.insert(name, compact::plain(&value));
        }
        params
    }
}
