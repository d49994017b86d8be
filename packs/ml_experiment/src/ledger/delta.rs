//! The sign of one difference.

use loopx_sdk::prelude::*;

use crate::board::{Board, Direction};
use crate::compact::object;
use crate::stats::saturate;
use crate::verdict::ROUNDING;
use crate::words::{number, signed};

/// A difference below this is flat, and a baseline below it has no relative change.
const NEGLIGIBLE: f64 = 1e-12;

pub struct Delta {
    /// The baseline's and the candidate's.
    values: Option<(f64, f64)>,
    direction: Direction,
    min_effect: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    Pending,
    Flat,
    Improved,
    Regressed,
}

impl Delta {
    /// A board that names `metric` says which way is better, and how much matters.
    pub fn new(
        values: Option<(f64, f64)>,
        metric: &str,
        flag: Option<Switch<Direction>>,
        board: Option<&Board>,
    ) -> Result<Self> {
        let flag = flag.map(|switch| switch.0);
        let official = board.and_then(|board| board.direction_of(metric));
        if let Some(official) = official.filter(|it| flag.is_some_and(|flag| flag != *it)) {
            return Err(Failure::invalid(
                format!("the board says that {} {metric} is better", official.word()),
                "Drop the direction's flag, or change the board.",
            ));
        }
        let board = board.filter(|board| board.is_primary(metric));
        Ok(Self {
            values,
            direction: official.or(flag).unwrap_or(Direction::HigherIsBetter),
            min_effect: board.map_or(0.0, |board| board.min_effect * (1.0 - ROUNDING)),
        })
    }

    fn difference(&self) -> Option<f64> {
        self.values
            .map(|(baseline, candidate)| saturate(candidate - baseline))
    }

    pub fn sign(&self) -> Sign {
        match self.difference() {
            None => Sign::Pending,
            Some(delta) if delta.abs() < NEGLIGIBLE.max(self.min_effect) => Sign::Flat,
            Some(delta) if self.direction.gain(delta) > 0.0 => Sign::Improved,
            Some(_) => Sign::Regressed,
        }
    }

    pub fn to_json(&self) -> Value {
        let (baseline, candidate) = self.values.unzip();
        let size = baseline.map(f64::abs).filter(|size| *size >= NEGLIGIBLE);
        let relative = self.difference().zip(size);
        object! {
            "baseline_value": baseline,
            "candidate_value": candidate,
            "delta": self.difference(),
            "relative_delta": relative.map(|(delta, size)| saturate(delta / size)),
            "higher_is_better": self.direction.is_higher(),
            "primary_metric_status": self.sign(),
        }
    }

    pub fn in_words(&self) -> String {
        let sign = crate::words::name_of(self.sign());
        match self.values.zip(self.difference()) {
            Some(((before, after), delta)) => {
                format!(
                    "{sign}, {} to {} ({})",
                    number(before),
                    number(after),
                    signed(delta)
                )
            }
            None => sign,
        }
    }
}
