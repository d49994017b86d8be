//! What a finished row means: a step of a run, a trial of a search, or one named value.

use std::mem;

use super::{
    Decimal, ReadError,
    error::quote,
    kind::Kind,
    names::{EPOCH, Role},
    number::{self, Cell, Mark},
    series::Position,
    sheet::Sheet,
};

pub struct Row {
    pub cells: Vec<(usize, f64)>,
    pub problems: Vec<(usize, ReadError)>,
    pub at: Position,
    /// Its step is a word, such as `mean`.
    pub step_is_text: bool,
    /// Put before the name of a value that its row names.
    pub key_prefix: Vec<u8>,
    /// Some of the fields below are set.
    labelled: bool,
    seed: Option<i64>,
    pub state: Option<Vec<u8>>,
    pruned: bool,
    /// A hash of its trial's number or name; zero without any.
    pub trial: u32,
    /// A hash of its phase, fold and the like; zero without any.
    split: u32,
    key: Vec<u8>,
    value: Vec<u8>,
    value_column: Option<usize>,
}

impl Row {
    pub fn new() -> Self {
        Self {
            cells: Vec::new(),
            problems: Vec::new(),
            at: Position::NONE,
            step_is_text: false,
            key_prefix: Vec::new(),
            labelled: false,
            seed: None,
            state: None,
            pruned: false,
            trial: 0,
            split: 0,
            key: Vec::new(),
            value: Vec::new(),
            value_column: None,
        }
    }

    /// Notes a cell that describes the row. True if it is not also a value of its own column.
    #[inline(always)]
    pub fn take(&mut self, role: Role, column: usize, text: &[u8], mark: Mark) -> bool {
        let Role::Axis(axis) = role else {
            return self.take_label(role, column, text, mark);
        };
        let step = match number::parse(text, mark) {
            doubtful @ (Cell::Text | Cell::Ambiguous) => unusual_step(doubtful, text, axis, mark),
            other => other,
        };
        match step {
            Cell::Number(step) if step.is_finite() => {
                if axis == EPOCH {
                    self.at.epoch = step;
                }
                if axis < self.at.axis {
                    (self.at.step, self.at.axis) = (step, axis);
                }
            }
            other => self.step_is_text |= matches!(other, Cell::Text),
        }
        false
    }

    fn take_label(&mut self, role: Role, column: usize, text: &[u8], mark: Mark) -> bool {
        let number = |text| match number::parse(text, mark) {
            Cell::Number(value) => Some(value),
            _ => None,
        };
        match role {
            Role::Metric | Role::Unseen | Role::Axis(_) => {}
            Role::Trial(axis) => {
                self.trial = self.trial.wrapping_add(hash(text));
                if let Some(step) =
                    number(text).filter(|step| step.is_finite() && axis < self.at.axis)
                {
                    (self.at.step, self.at.axis) = (step, axis);
                }
            }
            Role::Pruned => {
                self.pruned = matches!(
                    &*text.to_ascii_lowercase(),
                    b"true" | b"yes" | b"1" | b"1.0"
                )
            }
            Role::Clock => self.at.clock = number(text).unwrap_or(0.0),
            Role::Seed => {
                self.seed = number(text)
                    .filter(|seed| seed.fract() == 0.0 && seed.abs() < 9e15)
                    .map(|s| s as i64);
            }
            Role::State => self.state = Some(text.to_vec()),
            Role::Split => self.split = self.split.wrapping_add(hash(text)),
            Role::Key if number::parse(text, mark) == Cell::Text => text.clone_into(&mut self.key),
            Role::Key => {}
            Role::Value => {
                text.clone_into(&mut self.value);
                self.value_column = Some(column);
            }
        }
        self.labelled = true;
        role == Role::Value
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.cells.clear();
        self.at = Position::NONE;
        self.step_is_text = false;
        if self.labelled || !self.problems.is_empty() {
            self.problems.clear();
            self.key.clear();
            (self.split, self.trial, self.pruned) = (0, 0, false);
            (self.labelled, self.seed, self.state, self.value_column) = (false, None, None, None);
        }
    }
}

/// Zero for a label that is empty.
fn hash(label: &[u8]) -> u32 {
    let mix = |hash: u32, byte: &u8| {
        (hash ^ u32::from(byte.to_ascii_lowercase())).wrapping_mul(16_777_619)
    };
    if label == b"null" {
        0
    } else {
        label.iter().fold(0, mix)
    }
}

/// Progress may be written as `3/100`. Only an epoch has fractions, so the mark in a step's `1,234` groups thousands.
#[inline(never)]
fn unusual_step(cell: Cell, text: &[u8], axis: u8, mark: Mark) -> Cell {
    let (text, mark) = match text.iter().position(|&byte| byte == b'/') {
        Some(at) if text.len() > at + 1 && text[at + 1..].iter().all(u8::is_ascii_digit) => {
            (&text[..at], mark)
        }
        _ if cell == Cell::Ambiguous && axis != EPOCH => (
            text,
            Mark::Stated(if text.contains(&b',') {
                Decimal::Point
            } else {
                Decimal::Comma
            }),
        ),
        _ => return cell,
    };
    number::parse(text, mark)
}

impl Sheet<'_> {
    pub fn end_row(&mut self, line: u64) -> Result<(), ReadError> {
        if self.kind == Kind::Undecided && !self.decide(line)? {
            return Ok(());
        }
        if !self.row.labelled || self.read_labels(line)? {
            if !self.row.problems.is_empty() {
                for (id, problem) in self.row.problems.drain(..) {
                    self.columns[id].problem.get_or_insert(problem);
                }
            }
            self.add_cells(line);
        }
        self.rows += 1;
        self.row.clear();
        Ok(())
    }

    /// False if the row is a trial that did not complete.
    fn read_labels(&mut self, line: u64) -> Result<bool, ReadError> {
        let (is_search, repeats_a_trial) = (self.kind.is_search(), self.repeats_a_trial());
        let has_state = self.rows_have_states || self.row.state.is_some();
        if (has_state && !self.read_state(line)) || (is_search && self.row.pruned) {
            self.trials.left_out += 1;
            return Ok(false);
        }
        if let Some(seed) = self.row.seed {
            self.several_seeds |= self
                .file
                .seed
                .replace(seed)
                .is_some_and(|known| known != seed);
        }
        if let Some(mut id) = self.row.value_column {
            if !self.row.key.is_empty() && !is_search {
                // A table of results names each task on its first row only.
                if self.row.at.step.is_nan() && self.row.split == 0 {
                    self.row.split = self.split;
                }
                self.split = self.row.split;
                let mut key = mem::take(&mut self.row.key);
                key.splice(..0, self.row.key_prefix.iter().copied());
                id = self.column(&key, None)?;
                self.row.key = key;
                // Without steps, the first value of each name belongs to one moment. An infinite step is never shown.
                if self.row.at.step.is_nan() && self.columns[id].series.is_empty() {
                    self.row.at.step = f64::INFINITY;
                }
            }
            let value = mem::take(&mut self.row.value);
            self.set_value(id, &value, line);
            self.row.value = value;
        }
        let split = if is_search {
            0
        } else {
            self.row.split.wrapping_add(self.row.trial)
        };
        if split != 0 || repeats_a_trial {
            for &(id, _) in &self.row.cells {
                let column = &mut self.columns[id];
                let before = mem::replace(&mut column.split, split);
                let is_mixed = repeats_a_trial || (before != 0 && before != split);
                column.several_splits |=
                    is_mixed && !matches!(column.role, Role::Split | Role::Trial(_));
            }
        }
        Ok(true)
    }

    #[inline(always)]
    fn add_cells(&mut self, line: u64) {
        let (is_search, by_step) = (self.kind.is_search(), self.kind == Kind::LogByStep);
        let mut at = self.row.at;
        if is_search && at.step.is_nan() {
            at.step = self.rows as f64;
        }
        if let Some(choice) = &mut self.choice {
            choice.begin_row(&self.row.cells, &at, is_search, by_step);
        }
        let mut out_of_order = None;
        for &(id, value) in &self.row.cells {
            let series = &mut self.columns[id].series;
            let before = &series.latest_at;
            if at.step <= before.step
                && at.axis == before.axis
                && out_of_order.is_none_or(|_| at.step < before.step)
            {
                out_of_order = Some((id, *before));
            }
            if by_step {
                series.push_by_step(value, &at);
            } else {
                series.push(value, &at);
            }
            if let Some(choice) = &mut self.choice {
                choice.note(id, series, value, &at);
            }
        }
        if let Some((id, before)) = out_of_order
            && !is_search
            && (at.step < before.step || !self.repeats)
        {
            self.report_order(id, &before, &at, line);
        }
    }

    #[inline(never)]
    fn report_order(&mut self, id: usize, before: &Position, at: &Position, line: u64) {
        let (goes_back, by_step) = (at.step < before.step, self.kind == Kind::LogByStep);
        self.in_order &= !goes_back;
        self.repeats |= by_step;
        let code = if goes_back {
            "steps_restart"
        } else {
            "repeated_step"
        };
        let told = self
            .file
            .warnings
            .iter()
            .any(|warning| warning.code == code);
        if told || at.step.is_infinite() || at.in_later_epoch(before) || (by_step && !goes_back) {
            return;
        }
        let name = quote(self.columns[id].name.as_bytes());
        let unit = if self.file.format == "tensorboard" {
            "record"
        } else {
            "line"
        };
        let last = if by_step {
            "the highest step"
        } else {
            "the last one written"
        };
        let (from, to) = (before.step, at.step);
        let what = if goes_back {
            format!(
                "the steps of {name} restart, from {from} back to {to}, as when a run is resumed or another is appended"
            )
        } else {
            self.repeats = true;
            format!(
                "{name} has a second value for step {to}, as when it is measured again or on another split"
            )
        };
        self.warn(
            code,
            format_args!(
                "{unit} {line}: {what}; `best` is taken over all values, and `last` is {last}"
            ),
        );
    }
}
