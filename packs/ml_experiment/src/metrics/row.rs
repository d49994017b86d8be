//! What a finished row means: a step of a run, a trial of a search, or one named value.

use std::mem;

use super::{
    Decimal, ReadError,
    kind::Kind,
    names::{EPOCH, Role},
    number::{self, Cell, Mark},
    series::Position,
    sheet::Sheet,
};

/// Where each row names its own values and has no step, the first value of each name belongs to
/// one moment, so that guardrails can be read. This step is never shown.
const SHARED_MOMENT: f64 = f64::INFINITY;

pub struct Row {
    pub cells: Vec<(usize, f64)>,
    pub problems: Vec<(usize, ReadError)>,
    pub at: Position,
    /// Its step is a word, such as `mean`.
    pub step_is_text: bool,
    /// It repeats an earlier step, as LightGBM's best iteration does.
    pub is_recap: bool,
    /// The latest totals in progress such as `3/100`, of steps and of epochs. Rows keep them.
    pub plan: (f64, f64),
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
    name: Vec<u8>,
    value: Vec<u8>,
    stderr: Vec<u8>,
    pub value_column: Option<usize>,
    /// Where its value is its line's last cell: whether the line has an end.
    pub value_ends: Option<bool>,
}

impl Row {
    pub fn new() -> Self {
        Self {
            cells: Vec::new(),
            problems: Vec::new(),
            at: Position::NONE,
            step_is_text: false,
            is_recap: false,
            plan: (f64::NAN, f64::NAN),
            key_prefix: Vec::new(),
            labelled: false,
            seed: None,
            state: None,
            pruned: false,
            trial: 0,
            split: 0,
            key: Vec::new(),
            name: Vec::new(),
            value: Vec::new(),
            stderr: Vec::new(),
            value_column: None,
            value_ends: None,
        }
    }

    /// Notes a cell that describes the row. True if it is not also a value of its own column.
    #[inline(always)]
    pub fn take(&mut self, role: Role, column: usize, text: &[u8], mark: Mark) -> bool {
        let Role::Axis(axis) = role else {
            return self.take_label(role, column, text, mark);
        };
        let step = match number::parse(text, mark) {
            doubtful @ (Cell::Text | Cell::Ambiguous) => {
                self.unusual_step(doubtful, text, axis, mark)
            }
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
            Role::Index if number(text).is_some() => return true,
            Role::Index => self.split = self.split.wrapping_add(hash(text)),
            Role::Name => text.clone_into(&mut self.name),
            Role::Stderr => text.clone_into(&mut self.stderr),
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

    /// Progress may be written as `3/100`. Only an epoch has fractions, so the mark in a step's
    /// `1,234` groups thousands.
    #[inline(never)]
    fn unusual_step(&mut self, cell: Cell, text: &[u8], axis: u8, mark: Mark) -> Cell {
        if let Some(at) = text.iter().position(|&byte| byte == b'/')
            && let Cell::Number(total) = number::parse(&text[at + 1..], mark)
        {
            *(if axis == EPOCH {
                &mut self.plan.1
            } else {
                &mut self.plan.0
            }) = total;
            return number::parse(&text[..at], mark);
        }
        if cell != Cell::Ambiguous || axis == EPOCH {
            return cell;
        }
        let decimal = if text.contains(&b',') {
            Decimal::Point
        } else {
            Decimal::Comma
        };
        number::parse(text, Mark::Stated(decimal))
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.cells.clear();
        self.at = Position::NONE;
        self.step_is_text = false;
        if self.labelled || !self.problems.is_empty() {
            self.problems.clear();
            for text in [&mut self.key, &mut self.name, &mut self.stderr] {
                text.clear();
            }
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

impl Sheet<'_> {
    pub fn end_row(&mut self, line: u64) -> Result<(), ReadError> {
        if let Some(records) = &mut self.records {
            records.end_row(line, self.row.at.is_short)?;
            self.latest_key_prefix.clone_from(&self.row.key_prefix);
            self.rows += 1;
            self.row.clear();
            return Ok(());
        }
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
        if (has_state && !self.read_state()) || (is_search && self.row.pruned) {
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
        if self.row.value_column.is_some() && self.row.key.is_empty() {
            mem::swap(&mut self.row.key, &mut self.row.name);
        }
        self.row.split = self.row.split.wrapping_add(hash(&self.row.name));
        if let Some(mut id) = self.row.value_column {
            let may_be_cut = self.columns[id].may_be_cut;
            if !self.row.key.is_empty() && !is_search {
                // A table of results names each task on its first row only.
                if self.row.at.step.is_nan() && self.row.split == 0 {
                    self.row.split = self.split;
                }
                self.split = self.row.split;
                let mut key = mem::take(&mut self.row.key);
                key.splice(..0, self.row.key_prefix.iter().copied());
                id = self.column(&key, None)?;
                if !self.row.stderr.is_empty() {
                    key.extend_from_slice(b"_stderr");
                    let (id, stderr) = (self.column(&key, None)?, mem::take(&mut self.row.stderr));
                    self.set_value(id, &stderr, line);
                }
                self.row.key = key;
                if self.row.at.step.is_nan() && self.columns[id].series.is_empty() {
                    self.row.at.step = SHARED_MOMENT;
                }
            }
            let value = mem::take(&mut self.row.value);
            self.set_value(id, &value, line);
            self.columns[id].may_be_cut |= may_be_cut;
            if let Some(ended) = self.row.value_ends.take() {
                self.note_line_end(id, &value, line, ended);
            }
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
                column.several_splits |= is_mixed && !column.role.is_label();
            }
        }
        Ok(true)
    }

    /// In a printed log, a line of names that are all new belongs to the shared moment.
    pub fn share_moment(&mut self) {
        let is_first = |&(id, _): &(usize, f64)| {
            self.columns[id].role.is_label() || self.columns[id].series.is_empty()
        };
        if self.row.at.step.is_nan() && self.row.cells.iter().all(is_first) {
            self.row.at.step = SHARED_MOMENT;
        }
    }

    #[inline(always)]
    fn add_cells(&mut self, line: u64) {
        let (is_search, mut by_step) = (self.kind.is_search(), self.kind == Kind::LogByStep);
        if let Some(revision) = &self.revision {
            by_step |= revision.by_step;
            self.revise_row();
        }
        let is_recap = mem::take(&mut self.row.is_recap);
        if is_recap {
            by_step = true;
            self.drop_repeats();
        }
        let mut at = self.row.at;
        if is_search && at.step.is_nan() {
            at.step = self.rows as f64;
        }
        if let Some(choice) = &mut self.choice {
            choice.begin_row(&self.row.cells, &at, is_search, by_step);
        }
        for &(id, value) in &self.row.cells {
            let column = &mut self.columns[id];
            let series = &mut column.series;
            let before = &series.latest_at;
            // MLflow says which of one step's values is the latest, so those are in order.
            if (at.step <= before.step || at.axis != before.axis)
                && !(is_search || is_recap || (by_step && at.same_step(before)))
            {
                column.order.note(series, value, &at, self.rows, line);
            }
            if by_step {
                series.push_by_step(value, &at);
            } else {
                series.push(value, &at);
            }
            if let Some(choice) = &mut self.choice {
                choice.note(id, series, value, &at, column.is_judged);
            }
        }
    }

    /// Takes from a recap the values whose step was logged in its turn.
    #[inline(never)]
    fn drop_repeats(&mut self) {
        let step = self.row.at.step;
        self.row.cells.retain(|&(id, _)| {
            let series = &self.columns[id].series;
            let offset = step - series.first_step();
            let is_logged = offset == 0.0 || offset % series.spacing() == 0.0;
            !(is_logged && offset >= 0.0 && step <= series.latest_at.step)
        });
    }
}
