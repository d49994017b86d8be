//! `ml_experiment_v0`: what an experiment remembers beside its runs.
//!
//! Verdicts are derived from the runs. This row holds what the runs cannot show: the board that
//! they were judged by, how often they could have been looked at, and which holdouts are final.

pub mod changes;
pub mod decision;
mod looks;

use std::collections::BTreeMap;

use loopx_sdk::prelude::*;

use crate::board::Board;
use crate::run::Split;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Experiment {
    pub experiment_id: String,
    /// The arm that the others are compared with. It is kept from the first comparison on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<String>,
    /// The board that it is judged by, but for the baseline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub board: Option<Board>,
    /// Each change of its board, with the date.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub board_changes: Vec<String>,
    /// The experiment that its baseline's runs were copied from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follows: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arms: Vec<ArmRecord>,
    /// For a sweep: a hash of the training code that its jobs have run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<u32>,
    /// For a sweep: how often a run may fail beyond `restarts`, by the run's key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub reruns: BTreeMap<String, u32>,
    /// For a sweep: the keys of the failed runs that put its todo in review.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stopped_by: Vec<String>,
}

/// What is remembered of one candidate on one split.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ArmRecord {
    pub arm: String,
    pub split: Split,
    /// The number of its latest look. An arm that joins later starts from the highest so far.
    pub looks: Option<u32>,
    /// A hash of the values that were compared at that look.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values_hash: Option<u32>,
    /// For a holdout: the seeds that `replan` planned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planned_size: Option<u32>,
    #[serde(rename = "final", skip_serializing_if = "Option::is_none")]
    pub final_holdout: Option<FinalHoldout>,
}

/// A holdout as it was judged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FinalHoldout {
    pub seeds: Vec<Option<i64>>,
    pub baseline_seeds: Vec<Option<i64>>,
    pub values_hash: u32,
    pub p_adjusted: Option<f64>,
    pub finding: String,
}

impl Row for Experiment {
    const COLLECTION: &str = "experiments";
    const SCHEMA: &str = "ml_experiment_v0";
    const KEY: &[Key] = &[Key::field("experiment_id")];
}

impl Experiment {
    pub fn new(experiment_id: &str) -> Self {
        Self {
            experiment_id: experiment_id.into(),
            ..Self::default()
        }
    }

    pub fn arm(&self, arm: &str, split: Split) -> Option<&ArmRecord> {
        self.arms
            .iter()
            .find(|it| it.split == split && it.arm == arm)
    }

    pub fn arm_mut(&mut self, arm: &str, split: Split) -> &mut ArmRecord {
        let is_it = |it: &ArmRecord| it.split == split && it.arm == arm;
        let position = self.arms.iter().position(is_it).unwrap_or_else(|| {
            self.arms.push(ArmRecord {
                arm: arm.into(),
                split,
                ..ArmRecord::default()
            });
            self.arms.len() - 1
        });
        &mut self.arms[position]
    }

    pub fn final_holdout(&self, arm: &str) -> Option<&FinalHoldout> {
        self.arm(arm, Split::Holdout)?.final_holdout.as_ref()
    }

    /// Takes `board` for its own, and gives what that changes.
    pub fn adopt(&mut self, board: &Board, now: &str) -> Vec<String> {
        let mut changes = match &self.board {
            Some(old) => old.differences(board),
            None => Vec::new(),
        };
        let baseline = board.baseline();
        if let Some(old) = self.baseline.as_ref().filter(|old| *old != baseline) {
            changes.push(format!("baseline from {old} to {baseline}"));
        }
        if !changes.is_empty() {
            let line = format!("{}: {}", crate::words::date(now), changes.join(", "));
            self.board_changes.push(line);
        }
        self.pin(board);
        changes
    }

    fn pin(&mut self, board: &Board) {
        self.baseline = Some(board.baseline().into());
        self.board = Some(Board {
            baseline: None,
            ..board.clone()
        });
    }
}
