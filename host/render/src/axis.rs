//! A range of numbers laid over a row or a column of cells.

use crate::width::{pad, width};

pub struct Axis {
    pub low: f64,
    pub high: f64,
    /// Enough significant digits to tell the values apart.
    digits: usize,
}

impl Axis {
    /// The axis over finite `values`, if there are any.
    pub fn over(values: impl Iterator<Item = f64>) -> Option<Self> {
        let (low, high) = values
            .map(|value| (value, value))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        let narrowness = if low < high {
            (low.abs().max(high.abs()) / (high - low)).log10()
        } else {
            0.0
        };
        Some(Self {
            low,
            high,
            digits: (narrowness as usize + 3).clamp(4, 15),
        })
    }

    /// Which of `cells` holds `value`; the middle one, if the range is a single point.
    pub fn cell(&self, value: f64, cells: usize) -> usize {
        // Halved, because the span of two finite numbers can overflow.
        let share = (value / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0);
        let share = if share.is_finite() {
            share.clamp(0.0, 1.0)
        } else {
            0.5
        };
        (share * cells.saturating_sub(1) as f64).round() as usize
    }

    pub fn label(&self, value: f64) -> String {
        if value == 0.0 {
            return "0".into();
        }
        let rounded = format!("{value:.*e}", self.digits - 1)
            .parse()
            .ok()
            .filter(|rounded: &f64| rounded.is_finite());
        match value.abs() {
            1e3..1e9 if self.digits <= value.abs().log10() as usize => format!("{value:.0}"),
            1e-4..1e9 => rounded.unwrap_or(value).to_string(),
            _ => rounded.map_or_else(|| format!("{value:.3e}"), |rounded| format!("{rounded:e}")),
        }
    }

    /// The labels of both ends, to stand under a row of `cells`.
    pub fn ends(&self, cells: usize) -> String {
        let (low, high) = (self.label(self.low), self.label(self.high));
        if self.low == self.high {
            return format!("{low:^cells$}");
        }
        format!(
            "{} {high}",
            pad(&low, cells.saturating_sub(width(&high) + 1))
        )
    }
}
