//! The named columns that every format's reader fills, cell by cell.

use std::collections::BTreeMap;

use super::{
    MetricFile, Options, ReadError, Warning,
    choice::Choice,
    error::quote,
    gaps::Gaps,
    kind::{Kind, Trials},
    names::{self, Role},
    number::{self, Cell, Mark},
    row::Row,
    series::Series,
    source::{decode, trim},
};

const MAX_COLUMNS: usize = 100_000;
const MAX_NAME: usize = 1000;
/// After this many cells of text, a column is not looked at again.
const ENOUGH_TEXT: u8 = 100;

pub struct Column {
    pub name: String,
    raw_name: Vec<u8>,
    /// The column that came next the last time: records repeat their keys in order.
    follower: usize,
    pub role: Role,
    /// Its values are summed up.
    pub read: bool,
    /// It was asked for by name.
    pub asked: bool,
    pub series: Series,
    pub texts: u8,
    pub problem: Option<ReadError>,
    /// The latest [`Row`]'s hash of its split.
    pub split: u32,
    pub several_splits: bool,
    pub gaps: Gaps,
}

pub struct Sheet<'a> {
    pub options: &'a Options,
    pub columns: Vec<Column>,
    index: BTreeMap<Vec<u8>, usize>,
    previous: usize,
    pub mark: Mark,
    pub kind: Kind,
    pub row: Row,
    pub choice: Option<Choice<'a>>,
    /// The facts about the whole file that are known so far.
    pub file: MetricFile,
    pub rows: u64,
    /// A state is that of its row's trial or run, not of the whole file.
    pub rows_have_states: bool,
    pub trials: Trials,
    /// The split of the latest row that named its metric.
    pub split: u32,
    pub several_seeds: bool,
    /// No metric's step has gone back.
    pub in_order: bool,
    /// Repeated steps need no further warning.
    pub repeats: bool,
}

impl<'a> Sheet<'a> {
    pub fn new(name: &str, options: &'a Options) -> Self {
        Self {
            options,
            columns: Vec::new(),
            index: BTreeMap::new(),
            previous: 0,
            mark: options.decimal.map_or(Mark::Unknown, Mark::Stated),
            kind: Kind::Undecided,
            row: Row::new(),
            choice: options.select.as_ref().map(Choice::new),
            file: MetricFile {
                name: name.to_owned(),
                ..MetricFile::default()
            },
            rows: 0,
            rows_have_states: false,
            trials: Trials::default(),
            split: 0,
            several_seeds: false,
            in_order: true,
            repeats: false,
        }
    }

    /// Records the first warning of each kind.
    pub fn warn(&mut self, code: &'static str, message: std::fmt::Arguments) {
        if !self
            .file
            .warnings
            .iter()
            .any(|warning| warning.code == code)
        {
            self.file.warnings.push(Warning {
                code,
                message: message.to_string(),
            });
        }
    }

    pub fn warn_torn(&mut self, unit: &str, number: u64) {
        let fix = "the run may still be writing, or may have been killed";
        self.warn(
            "torn_last_line",
            format_args!("{unit} {number}, the last, is cut short and was left out: {fix}"),
        );
    }

    pub fn find(&self, name: &[u8]) -> Option<usize> {
        self.index.get(name).copied()
    }

    pub fn knows(&self, name: &[u8]) -> bool {
        self.find(name).is_some()
    }

    /// Whether any column's name, in lower case, passes the test.
    pub fn has(&self, test: &dyn Fn(&str) -> bool) -> bool {
        self.columns
            .iter()
            .any(|column| test(&names::loose(&column.name)))
    }

    /// The column of this name. Its role is read from `name[own_from..]`, the part inside its
    /// record; `None` makes it a metric whatever it is called.
    #[inline(always)]
    pub fn column(&mut self, name: &[u8], own_from: Option<usize>) -> Result<usize, ReadError> {
        let guess = self
            .columns
            .get(self.previous)
            .map_or(0, |column| column.follower);
        if self
            .columns
            .get(guess)
            .is_none_or(|column| column.raw_name != name)
        {
            return self.look_up(name, own_from);
        }
        self.previous = guess;
        Ok(guess)
    }

    fn look_up(&mut self, name: &[u8], own_from: Option<usize>) -> Result<usize, ReadError> {
        let found = match self.find(name) {
            Some(found) => found,
            None => self.add(name, own_from)?,
        };
        self.columns[self.previous].follower = found;
        self.previous = found;
        Ok(found)
    }

    fn add(&mut self, raw_name: &[u8], own_from: Option<usize>) -> Result<usize, ReadError> {
        let id = self.columns.len();
        if id == MAX_COLUMNS {
            return Err(ReadError::too_large("more than 100,000 names"));
        }
        if raw_name.len() > MAX_NAME {
            return Err(ReadError::too_large("a name of more than 1,000 bytes"));
        }
        let name = decode(raw_name).trim().to_owned();
        if str::from_utf8(raw_name).is_err() {
            let shown = quote(name.as_bytes());
            self.warn(
                "not_utf8",
                format_args!("the name {shown} is not UTF-8 and was read as Latin-1"),
            );
        }
        let own = own_from.and_then(|from| raw_name.get(from..));
        let role = own.map_or(Role::Metric, |own| names::role(&decode(own)));
        let options = self.options;
        let wanted = || {
            options
                .wanted
                .iter()
                .chain(options.select.iter().map(|selection| &selection.metric))
        };
        let is_asked = |name: &str| wanted().any(|asked| names::fit(name, asked).is_some());
        let asked = is_asked(&name);
        let described = names::stderr_of(&name).or_else(|| Some(names::fold_of(&name)?.0));
        let read = asked
            || (options.wanted.is_empty()
                && !matches!(
                    role,
                    Role::Axis(_) | Role::Trial(_) | Role::Clock | Role::Seed
                ))
            || described.is_some_and(|metric| is_asked(&metric));
        if let Some(choice) = &mut self.choice
            && let Some(fit) = names::fit(&name, &choice.selection.metric)
        {
            choice.offer(id, fit);
        }
        self.index.insert(raw_name.to_vec(), id);
        self.columns.push(Column {
            name,
            raw_name: raw_name.to_vec(),
            follower: 0,
            role: if role == Role::Metric {
                Role::Unseen
            } else {
                role
            },
            read,
            asked,
            series: Series::EMPTY,
            texts: 0,
            problem: None,
            split: 0,
            several_splits: false,
            gaps: Gaps::default(),
        });
        Ok(id)
    }

    /// Puts a cell, with no padding, into the current row.
    #[inline(always)]
    pub fn set(&mut self, id: usize, text: &[u8], line: u64) {
        let column = &mut self.columns[id];
        match column.role {
            Role::Metric => {}
            Role::Unseen => column.note_first(text, self.mark, self.rows),
            Role::Clock if self.kind != Kind::LogByStep => {}
            role if self.row.take(role, id, text, self.mark) => return,
            _ => {}
        }
        if column.read && column.texts < ENOUGH_TEXT {
            match number::parse(text, self.mark) {
                Cell::Number(value) => self.row.cells.push((id, value)),
                Cell::Missing => column.note_null(self.rows),
                other => self.set_unusual(id, other, text, line),
            }
        }
    }

    /// Like `set`, for a column whose role is already dealt with.
    pub fn set_value(&mut self, id: usize, text: &[u8], line: u64) {
        if self.columns[id].read {
            self.set_unusual(id, number::parse(trim(text), self.mark), text, line);
        }
    }

    fn set_unusual(&mut self, id: usize, cell: Cell, text: &[u8], line: u64) {
        let column = &mut self.columns[id];
        match cell {
            Cell::Missing => {}
            Cell::Number(value) => self.row.cells.push((id, value)),
            Cell::Percent(value) => {
                self.row.cells.push((id, value));
                self.warn(
                    "percent",
                    format_args!("line {line}: percentages are read as fractions, here {value}"),
                );
            }
            _ if column.problem.is_some() => column.texts = column.texts.saturating_add(1),
            _ => {
                let place = format!(
                    "line {line} has {} for {}",
                    quote(text),
                    quote(column.name.as_bytes())
                );
                let problem = if cell == Cell::Ambiguous {
                    ReadError::new(
                        "ambiguous_number",
                        format!("{place}, whose mark may separate thousands or decimals"),
                        "Name the decimal mark with `--decimal point` or `--decimal comma`.",
                    )
                } else {
                    let hint = "Write a plain number there, or leave it empty.";
                    ReadError::new(
                        "not_a_number",
                        format!("{place}, which is not a number"),
                        hint,
                    )
                };
                self.row.problems.push((id, problem));
            }
        }
    }

    /// Blocks a column whose name stands for two things.
    pub fn refuse_duplicate(&mut self, id: usize, line: u64) {
        let column = &mut self.columns[id];
        if column.problem.is_none() {
            let message = format!(
                "line {line} has the name {} twice",
                quote(column.name.as_bytes())
            );
            column.problem = Some(ReadError::new(
                "ambiguous_metric",
                message,
                "Rename or delete one of the two.",
            ));
        }
    }
}
