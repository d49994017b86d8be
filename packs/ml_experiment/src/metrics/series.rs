//! The running summary of one metric.

use super::{Metric, Point, names::TRIAL};

/// Where a row lies in its run. NaN stands for "not given", and compares false with everything.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub step: f64,
    /// Which kind of count `step` is, since step 3 is not epoch 3.
    pub axis: u8,
    pub epoch: f64,
    pub clock: f64,
    /// The row has fewer cells than the header.
    pub is_short: bool,
}

impl Position {
    pub const NONE: Self = Self {
        step: f64::NAN,
        axis: u8::MAX,
        epoch: f64::NAN,
        clock: 0.0,
        is_short: false,
    };

    #[inline(always)]
    pub fn same_step(&self, other: &Self) -> bool {
        self.step == other.step && self.axis == other.axis
    }

    /// A step may begin again in each epoch.
    #[inline(always)]
    pub fn same_moment(&self, other: &Self) -> bool {
        self.same_step(other) && !self.in_later_epoch(other) && !other.in_later_epoch(self)
    }

    /// A trial's number is no step.
    pub fn has_step(&self) -> bool {
        self.axis < TRIAL
    }

    /// By epoch where both have one, and then by step.
    pub fn is_after(&self, other: &Self) -> bool {
        self.in_later_epoch(other) || (self.step > other.step && !other.in_later_epoch(self))
    }

    /// Whether the epoch rose, which lets a count of batches begin again.
    pub fn in_later_epoch(&self, earlier: &Self) -> bool {
        self.epoch > earlier.epoch
    }
}

/// A value and its step.
#[derive(Clone, Copy, Debug)]
pub struct Sample(pub f64, pub f64);

impl Sample {
    const NONE: Self = Self(f64::NAN, f64::NAN);

    pub fn point(self) -> Option<Point> {
        self.0.is_finite().then(|| Point {
            value: self.0,
            step: self.1.is_finite().then_some(self.1),
        })
    }
}

pub struct Series {
    pub count: u64,
    pub non_finite: u64,
    /// How many values were lower than the one before.
    pub falls: u64,
    first: Sample,
    last: Sample,
    min: Sample,
    max: Sample,
    /// The latest value, finite or not.
    pub latest: f64,
    pub latest_at: Position,
    /// The values in the latest moment and in the chosen one, each with its moment's number.
    pub current: (u64, f64),
    pub kept: (u64, f64),
    /// `current` came from the selected metric's own row, so that no other row replaces it.
    pub pinned: bool,
    pub kept_pinned: bool,
}

impl Series {
    pub const EMPTY: Self = Self {
        count: 0,
        non_finite: 0,
        falls: 0,
        first: Sample::NONE,
        last: Sample::NONE,
        min: Sample(f64::INFINITY, f64::NAN),
        max: Sample(f64::NEG_INFINITY, f64::NAN),
        latest: 0.0,
        latest_at: Position::NONE,
        current: (0, f64::NAN),
        kept: (0, f64::NAN),
        pinned: false,
        kept_pinned: false,
    };

    /// Of equal values the earliest is the best.
    #[inline(always)]
    pub fn push(&mut self, value: f64, at: &Position) {
        self.latest = value;
        self.latest_at = *at;
        if !value.is_finite() {
            self.non_finite += 1;
            return;
        }
        let sample = Sample(value, at.step);
        if self.count == 0 {
            self.first = sample;
        }
        self.count += 1;
        self.falls += u64::from(value < self.last.0);
        self.last = sample;
        if value < self.min.0 {
            self.min = sample;
        }
        if value > self.max.0 {
            self.max = sample;
        }
    }

    /// Adds a value in MLflow's order: by step, then time, then value, wherever its line is.
    pub fn push_by_step(&mut self, value: f64, at: &Position) {
        let (first, last, latest, latest_at) = (self.first, self.last, self.latest, self.latest_at);
        self.push(value, at);
        if at.step < first.1 && value.is_finite() {
            self.first = Sample(value, at.step);
        }
        if (at.step, at.clock, value) < (latest_at.step, latest_at.clock, latest) {
            (self.latest, self.latest_at) = (latest, latest_at);
            if latest.is_finite() || at.step < last.1 {
                self.last = last;
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0 && self.non_finite == 0
    }

    pub fn len(&self) -> u64 {
        self.count + self.non_finite
    }

    /// NaN without a finite value, like `last`.
    pub fn first(&self) -> f64 {
        self.first.0
    }

    pub fn first_step(&self) -> f64 {
        self.first.1
    }

    pub fn last(&self) -> f64 {
        self.last.0
    }

    pub fn min(&self) -> f64 {
        self.min.0
    }

    pub fn max(&self) -> f64 {
        self.max.0
    }

    pub fn varies(&self) -> bool {
        self.min.0 < self.max.0
    }

    /// The mean number of steps from one value to the next; zero for a single value.
    pub fn spacing(&self) -> f64 {
        ((self.last.1 - self.first.1) / self.count.saturating_sub(1).max(1) as f64).abs()
    }

    pub fn summary(&self, name: &str) -> Metric {
        Metric {
            name: name.to_owned(),
            count: self.count,
            non_finite: self.non_finite,
            first: self.first.point(),
            last: self.last.point(),
            min: self.min.point(),
            max: self.max.point(),
            diverged: !self.latest.is_finite(),
            ..Metric::default()
        }
    }
}
