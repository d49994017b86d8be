//! The sign of one difference.

use loopx_sdk::prelude::*;

use crate::board::Direction;
use crate::compact::object;
use crate::stats::saturate;
use crate::words::{number, signed};

/// A difference below this is flat, and a baseline below it has no relative change.
const NEGLIGIBLE: f64 = 1e-12;

pub struct Delta {
    /// The baseline's and the candidate's.
    values: Option<(f64, f64)>,
    direction: Direction,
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
    pub fn new(values: Option<(f64, f64)>, direction: Option<Switch<Direction>>) -> Self {
        Self {
            values,
            direction: direction.map_or(Direction::HigherIsBetter, |switch| switch.0),
        }
    }

    fn difference(&self) -> Option<f64> {
        self.values
            .map(|(baseline, candidate)| saturate(candidate - baseline))
    }

    pub fn sign(&self) -> Sign {
        match self.difference() {
            None => Sign::Pending,
            Some(delta) if delta.abs() < NEGLIGIBLE => Sign::Flat,
            Some(delta) if self.direction.gain(delta) > 0.0 => Sign::Improved,
            Some(_) => Sign::Regressed,
        }
    }

    pub fn to_json(&self) -> Value {
        let (baseline, candidate) = self.values.unzip();
        let size = baseline.map(f64::abs).filter(|size| *size >= NEGLIGIBLE);
        object! {
            "baseline_value": baseline,
            "candidate_value": candidate,
            "delta": self.difference(),
            "relative_delta": self.difference().zip(size).map(|(delta, size)| saturate(delta / size)),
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
