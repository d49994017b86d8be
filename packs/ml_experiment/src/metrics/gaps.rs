//! pandas writes NaN as an empty cell or a null, which is also how a sparse log says nothing.

use super::{
    error::quote,
    kind::Kind,
    names::{EPOCH, Role},
    number::{self, Cell, Mark},
    sheet::{Column, Sheet},
};

/// The warning that the metric which chooses the step may have ended in NaN.
pub const EMPTY_TO_THE_END: &str = "empty_to_the_end";

/// Where a column's values begin and stop. Rows count from 0.
#[derive(Default)]
pub struct Gaps {
    /// The row of its first value, if that is a finite number.
    first_row: Option<u64>,
    nulls: u64,
    /// The row of its first null, and how many finite values came before.
    first_null: (u64, u64),
}

impl Column {
    #[inline(never)]
    pub fn note_first(&mut self, text: &[u8], mark: Mark, row: u64) {
        let cell = number::parse(text, mark);
        if cell != Cell::Missing {
            self.role = Role::Metric;
            self.gaps.first_row =
                matches!(cell, Cell::Number(value) if value.is_finite()).then_some(row);
        }
    }

    #[inline(never)]
    pub fn note_null(&mut self, row: u64) {
        if self.gaps.nulls == 0 {
            self.gaps.first_null = (row, self.series.count);
        }
        self.gaps.nulls += 1;
    }
}

impl Sheet<'_> {
    pub fn report_empty_end(&mut self) {
        let Some((choice, (id, _))) = self.choice.as_ref().and_then(|it| Some((it, it.primary?)))
        else {
            return;
        };
        let (
            Column {
                name, series, gaps, ..
            },
            format,
        ) = (&self.columns[id], self.file.format);
        let (empty, from_row) = if format.starts_with("json") && gaps.nulls > 0 {
            let is_at_end = series.count > 0
                && gaps.first_null.1 == series.count
                && choice.has_moved_on(series);
            (if is_at_end { gaps.nulls } else { 0 }, gaps.first_null.0)
        } else if format.starts_with("json") || format == "log" {
            // A key that a record lacks is no NaN.
            return;
        } else {
            (
                choice.empty_to_the_end(series, matches!(format, "csv" | "tsv")),
                series.count + series.non_finite,
            )
        };
        // `to_csv(index=False)` writes a row of NaN as nothing but separators. With a step or an
        // index to keep, such rows can only be a spreadsheet's padding.
        let is_bare = !self.has_role(&|role| matches!(role, Role::Axis(_) | Role::Index));
        let is_history = series.len() > 1 || self.has(&|name| name.contains("loss"));
        let is_emptied = self.empty_rows > 0 && is_bare && is_history;
        // Where another metric begins, a row is of another kind: a final test, or Lightning's next
        // training step.
        let is_sparse = (empty == 1 || series.latest_at.axis < EPOCH)
            && self
                .columns
                .iter()
                .any(|column| column.gaps.first_row == Some(from_row));
        let is_wide = self.kind == Kind::Log && !self.has_keys();
        let writes_nan = matches!(format, "hf_trainer_state" | "tensorboard");
        if is_wide && !writes_nan && (is_emptied || (empty > 0 && !is_sparse)) {
            let name = quote(name.as_bytes());
            let doubt = "which is how pandas writes NaN: the run may have diverged";
            self.warn(
                EMPTY_TO_THE_END,
                format_args!("{name} is on every row, and then empty to the end, {doubt}"),
            );
        }
    }
}
