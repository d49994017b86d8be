//! Steps that go back or repeat: a resumed run, an appended one, or rows in another order.
//!
//! The first pass notes each rewind. A second pass then leaves out the values that were rewound
//! over, as TensorBoard does.

use super::{
    error::quote,
    series::{Position, Series},
    sheet::Sheet,
};

/// The warning that a metric's steps go back.
pub const STEPS_RESTART: &str = "steps_restart";
const REPEATED_STEP: &str = "repeated_step";
/// No run is resumed this often.
const MAX_REWINDS: usize = 10_000;

#[derive(Clone, Copy)]
struct Rewind {
    row: u64,
    line: u64,
    from: Position,
    to: Position,
    /// It goes back to where the run began.
    is_restart: bool,
}

/// How one metric's steps follow each other.
#[derive(Clone, Default)]
pub struct Order {
    first: Option<Position>,
    /// Each goes back less far than the one before it.
    rewinds: Vec<Rewind>,
    back_count: u64,
    repeat_count: u64,
    /// The latest repeat's line and step, and how many values came before it.
    repeat: (u64, f64, u64),
    /// Some values have a step and some have none.
    pub partly_stepped: bool,
    /// The step begins again in each epoch.
    pub counts_per_epoch: bool,
    /// In the second pass: a step that was gone back to had been logged before.
    is_confirmed: bool,
}

/// What an earlier pass found.
#[derive(Default)]
pub struct Revision {
    /// By column. Empty where nothing is left out.
    orders: Vec<Order>,
    /// In successive halving: the column of resources, and those of the last round.
    last_round: Option<(usize, f64)>,
    /// The rows are in no order, and are read by their steps.
    pub by_step: bool,
}

impl Order {
    /// Call before a value is added whose step is not simply later than the one before.
    #[inline(never)]
    pub fn note(&mut self, series: &Series, value: f64, at: &Position, row: u64, line: u64) {
        let (before, count) = (&series.latest_at, series.len());
        if count == 0 || at.axis != before.axis {
            self.partly_stepped |= count > 0 && at.has_step() != before.has_step();
            self.first = Some(*at);
            return;
        }
        if at.in_later_epoch(before) {
            self.counts_per_epoch = true;
            return;
        }
        let goes_back = at.step < before.step || before.in_later_epoch(at);
        if !at.has_step() || (!goes_back && value.to_bits() == series.latest.to_bits()) {
            return;
        }
        let first = self.first.unwrap_or(*at);
        let mut is_restart = false;
        if goes_back {
            self.back_count += 1;
            let spacing = (before.step - first.step) / (count - 1).max(1) as f64;
            let is_near = !self.counts_per_epoch && at.step < first.step + spacing / 2.0;
            is_restart = is_near || !at.is_after(&first);
        } else {
            self.repeat_count += 1;
            self.repeat = (line, at.step, count);
        }
        while let Some(covered) = self.rewinds.pop_if(|earlier| !at.is_after(&earlier.to)) {
            is_restart |= covered.is_restart;
        }
        if self.rewinds.len() < MAX_REWINDS {
            self.rewinds.push(Rewind {
                row,
                line,
                from: *before,
                to: *at,
                is_restart,
            });
        }
    }

    /// Whether steps repeat in a way that resuming does not explain.
    fn has_several_values_a_step(&self, series: &Series) -> bool {
        let ends_repeated = self.repeat.2 + 1 == series.len();
        self.repeat_count > 0
            && (ends_repeated
                || self.repeat_count * 4 >= series.len()
                || self.rewinds.len() == MAX_REWINDS)
    }

    fn is_rewound_over(&mut self, row: u64, at: &Position) -> bool {
        let next = self.rewinds.partition_point(|rewind| rewind.row <= row);
        let Some(rewind) = self.rewinds.get(next) else {
            return false;
        };
        let is_over = at.axis == rewind.to.axis && !rewind.to.is_after(at);
        self.is_confirmed |= is_over && !at.is_after(&rewind.to);
        is_over
    }

    pub fn goes_back(&self) -> bool {
        self.back_count > 0
    }
}

impl Sheet<'_> {
    /// What a second pass must leave out, if one is needed.
    pub fn revision(&self) -> Option<Revision> {
        if self.kind.is_search() {
            let id = self.resources_column()?;
            let series = &self.columns[id].series;
            return series.varies().then(|| Revision {
                last_round: Some((id, series.max())),
                ..Revision::default()
            });
        }
        let (mut orders, mut is_needed) = (Vec::new(), false);
        for column in &self.columns {
            let order = &column.order;
            let is_rewound = !order.rewinds.is_empty()
                && !column.several_splits
                && !order.has_several_values_a_step(&column.series);
            is_needed |= is_rewound && column.is_judged;
            orders.push(if is_rewound {
                order.clone()
            } else {
                Order::default()
            });
        }
        is_needed.then(|| Revision {
            orders,
            ..Revision::default()
        })
    }

    /// After the second pass: if no step was logged twice, the rows were only out of order.
    /// Two runs whose steps differ also share none, but go back just once.
    pub fn reordering(&self, first_pass: &Self) -> Option<Revision> {
        let orders = &self.revision.as_ref()?.orders;
        let is_rerun = orders
            .iter()
            .zip(&first_pass.columns)
            .any(|(order, column)| {
                let restarts = order.rewinds.first().is_some_and(|it| it.is_restart);
                let is_rare = order.back_count * 3 < column.series.len()
                    && self.options.step_column.is_none();
                column.is_judged && (order.is_confirmed || (restarts && is_rare))
            });
        (!orders.is_empty() && !is_rerun).then(|| Revision {
            by_step: true,
            ..Revision::default()
        })
    }

    /// Takes from the current row what the earlier pass ruled out.
    #[inline(never)]
    pub fn revise_row(&mut self) {
        let (Some(revision), row) = (&mut self.revision, &mut self.row) else {
            return;
        };
        if revision
            .last_round
            .is_some_and(|last| !row.cells.contains(&last))
        {
            row.cells.clear();
        }
        row.cells.retain(|(id, _)| {
            let order = revision.orders.get_mut(*id);
            !order.is_some_and(|order| order.is_rewound_over(self.rows, &row.at))
        });
    }

    /// Says what was done about the order of each metric's steps.
    pub fn report_order(&mut self) {
        let revision = self.revision.take().unwrap_or_default();
        if let Some((_, resources)) = revision.last_round {
            let what = "only the last round of this halving search was read";
            self.warn(
                "halving_search",
                format_args!("{what}, with {resources} resources"),
            );
        }
        if revision.by_step {
            return self.report_reordering();
        }
        let unit = if self.file.format == "tensorboard" {
            "record"
        } else {
            "line"
        };
        for id in 0..self.columns.len() {
            let column = &self.columns[id];
            if !column.is_judged || column.several_splits {
                continue;
            }
            let (name, end) = (quote(column.name.as_bytes()), column.series.latest_at);
            if column.order.has_several_values_a_step(&column.series) {
                let (line, step, _) = column.order.repeat;
                let what = format!("{unit} {line}: {name} has a second value for step {step}");
                let cause = "as when rows are of several runs, phases or batches";
                self.guess(id, REPEATED_STEP, format!("{what}, {cause}"));
                continue;
            }
            let rewinds = revision.orders.get(id).map_or(&[][..], |it| &it.rewinds);
            let (Some(first), Some(last)) = (rewinds.first(), rewinds.last()) else {
                continue;
            };
            let (line, from, to) = (first.line, first.from.step, first.to.step);
            let what =
                format!("{unit} {line}: the steps of {name} restart, from {from} back to {to}");
            if first.is_restart {
                let cause = "as when another run is appended; only the last run was read";
                self.guess(id, STEPS_RESTART, format!("{what}, {cause}"));
            } else {
                let cause =
                    "as when a run is resumed; the values that it went back over were left out";
                self.warn(STEPS_RESTART, format_args!("{what}, {cause}"));
            }
            if !last.is_restart && last.from.is_after(&end) {
                let (from, end) = (last.from.step, end.step);
                self.fall_short(format!("it went back from step {from}, and ends at {end}"));
            }
        }
    }
}
