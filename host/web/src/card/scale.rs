//! Places numbers along a side of a plot, in percent, so that the plot fills any width and its text
//! keeps its size.

use loopx_render::Axis;
use maud::{Markup, html};

/// The room left around the data, as a share of its range.
const MARGIN: f64 = 0.05;
/// How many characters of labels fit under a plot on a phone.
const LABEL_ROOM: usize = 36;

pub struct Scale {
    axis: Axis,
    /// Round values in the range, rising.
    pub ticks: Vec<f64>,
}

impl Scale {
    /// None if there are no `values`, which are finite.
    pub fn over(values: impl Iterator<Item = f64> + Clone) -> Option<Self> {
        let mut axis = Axis::over(values.clone())?;
        let (low, high) = (axis.low, axis.high);
        let whole = values.into_iter().all(|value| value.fract() == 0.0);
        let margin = high * MARGIN - low * MARGIN;
        (axis.low, axis.high) = ((low - margin).max(f64::MIN), (high + margin).min(f64::MAX));
        let fits = |ticks: &Vec<f64>| {
            let widest = ticks
                .iter()
                .map(|tick| axis.label(*tick).len())
                .max()
                .unwrap_or_default();
            (2..=6).contains(&ticks.len()) && (widest + 1) * ticks.len() <= LABEL_ROOM
        };
        let unit = 10_f64.powf((margin * 2.0).log10().floor());
        let steps = [1.0, 2.0, 5.0, 10.0, 20.0, 50.0].map(|times| unit * times);
        let round = steps
            .into_iter()
            .filter(|step| !whole || *step >= 1.0)
            .map(|step| multiples(&axis, step))
            .find(fits);
        Some(Self {
            ticks: round.unwrap_or_else(|| {
                if low < high {
                    vec![low, high]
                } else {
                    vec![low]
                }
            }),
            axis,
        })
    }

    /// From 0 to 100.
    pub fn place(&self, value: f64) -> f64 {
        self.axis.cell(value, 10_001) as f64 / 100.0
    }

    pub fn percent(&self, value: f64) -> String {
        format!("{}%", self.place(value))
    }

    pub fn label(&self, value: f64) -> String {
        self.axis.label(value)
    }

    /// A faint upright line at each tick.
    pub fn grid(&self) -> Markup {
        html! {
            @for tick in &self.ticks {
                line.grid x1=(self.percent(*tick)) x2=(self.percent(*tick)) y2="100%" {}
            }
        }
    }

    /// The ticks' labels, to stand under a plot. One that would stick out is turned inwards.
    pub fn ruler(&self) -> Markup {
        html! {
            svg.ruler width="100%" height="22" aria-hidden="true" {
                @for tick in &self.ticks {
                    @let (label, place) = (self.label(*tick), self.place(*tick));
                    @let reach = label.len() as f64 * 1.3 - 3.0;
                    @let anchor = if place < reach { "start" }
                        else if place > 100.0 - reach { "end" }
                        else { "middle" };
                    text x=(self.percent(*tick)) y="17" text-anchor=(anchor) { (label) }
                }
            }
        }
    }
}

/// The first few multiples of `step` on the axis; none where floats cannot tell them apart.
fn multiples(axis: &Axis, step: f64) -> Vec<f64> {
    let first = (axis.low / step).ceil();
    let ticks = (0..8).map(|index| (first + f64::from(index)) * step);
    let ticks: Vec<f64> = ticks
        .filter(|tick| (axis.low..=axis.high).contains(tick))
        .collect();
    if ticks.is_sorted_by(|a, b| a < b) {
        ticks
    } else {
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use proptest::num::f64::{NEGATIVE, NORMAL, POSITIVE, SUBNORMAL, ZERO};
    use proptest::prelude::*;

    use super::*;

    fn labels(values: &[f64]) -> Vec<String> {
        let scale = Scale::over(values.iter().copied()).unwrap();
        scale.ticks.iter().map(|tick| scale.label(*tick)).collect()
    }

    #[test]
    fn ticks_are_round() {
        assert_eq!(labels(&[-0.028, 0.104]), ["0", "0.05", "0.1"]);
        assert_eq!(labels(&[1.0, 3.0]), ["1", "2", "3"]);
        assert_eq!(
            labels(&[0.100_001, 0.100_003]),
            ["0.100001", "0.100002", "0.100003"]
        );
        assert_eq!(labels(&[7.5, 7.5]), ["7.5"]);
    }

    proptest! {
        #[test]
        fn any_finite_values_are_placed_in_order(
            values in prop::collection::vec(POSITIVE | NEGATIVE | NORMAL | SUBNORMAL | ZERO, 1..4),
        ) {
            let scale = Scale::over(values.iter().copied()).unwrap();
            let mut all = [values, scale.ticks.clone()].concat();
            all.sort_by(f64::total_cmp);
            let places: Vec<f64> = all.iter().map(|value| scale.place(*value)).collect();
            prop_assert!(!scale.ticks.is_empty() && all.iter().all(|value| value.is_finite()));
            prop_assert!(places.is_sorted());
            prop_assert!(places.iter().all(|place| (0.0..=100.0).contains(place)));
        }
    }
}
