//! Follows the step that stands for a run, so that one pass can read every metric at that step.
//!
//! A *moment* is a run of adjacent rows that share a step. The choice only ever moves to the
//! current moment, so each series need keep just two values.

use super::{
    Point, Selection,
    names::EPOCH,
    series::{Position, Sample, Series},
};

/// How many values are remembered for logs that write one metric after another.
const MAX_HISTORY: usize = 200_000;

/// The most points of a curve. It has at least half as many, if the run has.
const MAX_CURVE: usize = 32;

pub struct Choice<'a> {
    pub selection: &'a Selection,
    /// The selected metric's column, and how well its name fits.
    pub primary: Option<(usize, u8)>,
    moment: u64,
    moment_at: Position,
    moment_has_primary: bool,
    row_has_primary: bool,
    /// The moment of the first row without the selected metric.
    first_gap: u64,
    /// Zero until a moment is chosen.
    chosen: u64,
    chosen_at: Position,
    chosen_value: f64,
    /// Column, position and value.
    history: Vec<(usize, Position, f64)>,
    /// Every `stride`th value of the selected metric, of which `seen` have come.
    curve: Vec<[f64; 2]>,
    stride: u64,
    seen: u64,
}

impl<'a> Choice<'a> {
    pub fn new(selection: &'a Selection) -> Self {
        Self {
            selection,
            primary: None,
            moment: 0,
            moment_at: Position::NONE,
            moment_has_primary: false,
            row_has_primary: false,
            first_gap: u64::MAX,
            chosen: 0,
            chosen_at: Position::NONE,
            chosen_value: f64::NAN,
            history: Vec::new(),
            curve: Vec::new(),
            stride: 1,
            seen: 0,
        }
    }

    /// Takes this column as the selected metric, unless another's name fits better.
    pub fn offer(&mut self, column: usize, fit: u8) {
        if self.primary.is_none_or(|(_, known)| fit < known) {
            self.primary = Some((column, fit));
            (self.chosen, self.chosen_value) = (0, f64::NAN);
            (self.curve, self.stride, self.seen) = (Vec::new(), 1, 0);
        }
    }

    /// Call before `note` for each row.
    #[inline(always)]
    pub fn begin_row(
        &mut self,
        cells: &[(usize, f64)],
        at: &Position,
        is_trial: bool,
        by_step: bool,
    ) {
        let primary = self.primary.map_or(usize::MAX, |(column, _)| column);
        let value = cells
            .iter()
            .find(|cell| cell.0 == primary)
            .map(|cell| cell.1);
        self.row_has_primary = value.is_some();
        if is_trial
            || !(at.same_moment(&self.moment_at) || (self.row_has_primary && self.ends_epoch(at)))
            || (self.row_has_primary && self.moment_has_primary)
        {
            self.moment += 1;
            self.moment_at = *at;
            self.moment_has_primary = false;
        }
        let Some(value) = value else {
            self.first_gap = self.first_gap.min(self.moment);
            return;
        };
        self.moment_has_primary = true;
        if self.seen & (self.stride - 1) == 0 {
            self.extend_curve(value, at);
        }
        self.seen += 1;
        let (held, held_at) = (self.chosen_value, &self.chosen_at);
        let wins = if self.selection.best || is_trial {
            let better = if self.selection.higher_is_better {
                value > held
            } else {
                value < held
            };
            value.is_finite() && (better || self.chosen == 0)
        } else {
            !(by_step && (at.step, at.clock, value) < (held_at.step, held_at.clock, held))
        };
        if wins {
            (self.chosen, self.chosen_at, self.chosen_value) = (self.moment, *at, value);
        }
    }

    /// Whether a row counts only epochs, and its epoch is that of the steps just before it.
    /// MMEngine writes such a row's epoch as its `step`.
    #[inline(always)]
    fn ends_epoch(&self, at: &Position) -> bool {
        let before = &self.moment_at;
        at.step == before.epoch
            && (at.axis == EPOCH
                || (at.epoch.is_nan() && (at.step < before.step || before.axis == EPOCH)))
    }

    #[inline(never)]
    fn extend_curve(&mut self, value: f64, at: &Position) {
        if self.curve.len() == MAX_CURVE - 1 {
            self.curve = self.curve.iter().copied().step_by(2).collect();
            self.stride *= 2;
        }
        if self.seen & (self.stride - 1) == 0 {
            self.curve.push([at.step, value]);
        }
    }

    /// The selected metric's finite points by step, with its last; none for a single value.
    pub fn curve(&self, series: &Series, counts_rows: bool) -> Vec<[f64; 2]> {
        let mut points = self.curve.clone();
        if counts_rows {
            (0..)
                .zip(&mut points)
                .for_each(|(place, point)| point[0] = (place * self.stride + 1) as f64);
        }
        let end = if counts_rows {
            self.seen as f64
        } else {
            series.latest_at.step
        };
        points.retain(|point| point[0] != end);
        points.push([end, series.latest]);
        points.retain(|point| self.seen > 1 && point.iter().all(|it| it.is_finite()));
        crate::compact::sort(&mut points, |a, b| a[0].total_cmp(&b[0]));
        points
    }

    pub fn chose_short_row(&self) -> bool {
        self.chosen_at.is_short
    }

    #[inline(always)]
    pub fn note(
        &mut self,
        column: usize,
        series: &mut Series,
        value: f64,
        at: &Position,
        is_judged: bool,
    ) {
        if series.current.0 == self.chosen && self.chosen != self.moment {
            (series.kept, series.kept_pinned) = (series.current, series.pinned);
        }
        if !(series.pinned && series.current.0 == self.moment) {
            series.current = (self.moment, value);
            series.pinned = self.row_has_primary;
        }
        if is_judged && !self.row_has_primary && self.history.len() <= MAX_HISTORY {
            self.history.push((column, *at, value));
        }
    }

    /// How many moments lack the selected metric, if it was on every row before them and on none
    /// since.
    pub fn empty_to_the_end(&self, primary: &Series, may_lack_steps: bool) -> u64 {
        let (from, to) = (primary.latest_at.step, self.moment_at.step);
        let goes_on = to > from || (may_lack_steps && from.is_nan() && to.is_nan());
        let stopped = primary.count > 0 && primary.current.0 < self.first_gap;
        if stopped && goes_on {
            self.moment - primary.current.0
        } else {
            0
        }
    }

    pub fn has_moved_on(&self, series: &Series) -> bool {
        self.moment > series.current.0
    }

    /// Whether the series has a value on the very row that was chosen.
    pub fn is_on_chosen_row(&self, series: &Series) -> bool {
        if series.current.0 == self.chosen {
            series.pinned
        } else {
            series.kept.0 == self.chosen && series.kept_pinned
        }
    }

    /// Each column's value at the chosen step. With `in_order`, a step names one place in the run,
    /// so that a value written elsewhere in the file counts too.
    pub fn values(&self, series: &[&Series], in_order: bool) -> Vec<Option<Point>> {
        let in_moment = |series: &Series| {
            [series.current, series.kept]
                .into_iter()
                .find(|held| held.0 == self.chosen)
                .map(|held| held.1)
        };
        let mut values: Vec<_> = series.iter().copied().map(in_moment).collect();
        let primary = self.primary.map(|(id, _)| series[id]);
        if let Some(primary) = primary.filter(|_| in_order && self.history.len() <= MAX_HISTORY) {
            let chosen = &self.chosen_at;
            for (column, at, value) in self.history.iter().rev() {
                if at.same_moment(chosen) && shares_clock(series[*column], primary) {
                    values[*column].get_or_insert(*value);
                }
            }
        }
        let stands = self.chosen_value.is_finite();
        values
            .into_iter()
            .map(|value| Sample(value.filter(|_| stands)?, self.chosen_at.step).point())
            .collect()
    }
}

/// One log may count iterations for its loss and epochs for its score, and call both `step`.
/// Counts of the same thing end within one interval of each other.
fn shares_clock(one: &Series, other: &Series) -> bool {
    let gap = (one.latest_at.step - other.latest_at.step).abs();
    gap == 0.0 || gap < one.spacing().max(other.spacing())
}
