//! The named columns that every format's reader fills, cell by cell.

use std::collections::BTreeMap;

use super::{
    MetricFile, Options, ReadError, Warning,
    choice::Choice,
    error::quote,
    extent,
    gaps::Gaps,
    kind::{Kind, Trials},
    names::{self, Role},
    number::{self, Cell, Mark},
    order::{Order, Revision},
    records::Records,
    row::Row,
    series::Series,
    source::trim,
};

const MAX_COLUMNS: usize = 100_000;
const MAX_NAME: usize = 1000;
/// How many columns are read beside the wanted ones, as other metrics or as signs of a history.
const MAX_OTHERS: usize = 200;
/// After this many cells of text, a column is not looked at again.
const ENOUGH_TEXT: u8 = 100;

pub struct Column {
    pub name: String,
    raw_name: Vec<u8>,
    own_from: Option<usize>,
    /// The column that came next the last time: records repeat their keys in order.
    follower: usize,
    pub role: Role,
    /// Its values are summed up.
    pub read: bool,
    /// It was asked for by name.
    pub asked: bool,
    /// It was asked for, or all metrics were.
    pub is_judged: bool,
    /// It may say how far the run got.
    pub is_extent: bool,
    /// It is read only until the rows turn out to have steps.
    is_evidence: bool,
    /// The same for the columns of one table, one list of records, or lists of one length.
    pub group: u64,
    pub is_list: bool,
    pub series: Series,
    pub order: Order,
    pub guesses: Vec<Warning>,
    pub texts: u8,
    /// Its first cell of text, and whether another has differed.
    pub text: Vec<u8>,
    text_varies: bool,
    /// The length of its latest cell that ended a line.
    end_length: usize,
    pub may_be_cut: bool,
    pub problem: Option<ReadError>,
    /// The latest [`Row`]'s hash of its split.
    pub split: u32,
    pub several_splits: bool,
    pub gaps: Gaps,
}

impl Column {
    /// An index has text only where it labels its rows.
    pub fn varies(&self) -> bool {
        if self.role == Role::Index {
            return !self.text.is_empty();
        }
        self.text_varies || self.series.varies()
    }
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
    /// Where set, rows are kept as text and not read.
    pub records: Option<Records>,
    pub revision: Option<Revision>,
    /// The [`Column::group`] of the columns that are added next.
    pub group: u64,
    /// Its rows are one run's, out of a table of several.
    pub is_one_of_many: bool,
    pub has_repeated_header: bool,
    pub has_empty_cells: bool,
    /// How many rows of nothing but separators have followed the latest row.
    pub empty_rows: u64,
    pub latest_key_prefix: Vec<u8>,
}

impl<'a> Sheet<'a> {
    pub fn new(name: &str, options: &'a Options, revision: Option<Revision>) -> Self {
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
            records: None,
            revision,
            group: 0,
            is_one_of_many: false,
            has_repeated_header: false,
            has_empty_cells: false,
            empty_rows: 0,
            latest_key_prefix: Vec::new(),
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

    /// Notes that a column's values stand for the run only if a guess is right.
    pub fn guess(&mut self, id: usize, code: &'static str, message: String) {
        if self.columns[id].is_judged {
            self.warn(code, format_args!("{message}"));
        }
        self.columns[id].guesses.push(Warning { code, message });
    }

    /// Call for a cell that ends its line. If the file ends there too, the number may be cut.
    #[inline(always)]
    pub fn note_line_end(&mut self, id: usize, text: &[u8], line: u64, ended: bool) {
        let before = std::mem::replace(&mut self.columns[id].end_length, text.len());
        if !ended && text.len() < before {
            self.note_short_end(id, text, before, line);
        }
    }

    #[inline(never)]
    fn note_short_end(&mut self, id: usize, text: &[u8], before: usize, line: u64) {
        let column = &mut self.columns[id];
        // Losing digits past the seventh changes no verdict, but losing an exponent does.
        let has_exponent = (f64::MIN_POSITIVE..1e-4).contains(&column.series.latest.abs());
        let is_precise =
            text.len() > 8 && text.contains(&b'.') && (!has_exponent || before - text.len() < 2);
        if is_precise || !matches!(text.last(), Some(b'0'..=b'9' | b'.')) {
            return;
        }
        column.may_be_cut = true;
        if column.is_judged {
            let doubt = "is shorter than the one before, so it may be cut short";
            let message = format!(
                "line {line} has no line end, and its {} {doubt}",
                quote(text)
            );
            self.warn("maybe_torn_last_line", format_args!("{message}"));
        }
    }

    /// The rows have steps, so no further column is needed to tell whether they are a history.
    pub fn drop_evidence(&mut self) {
        for column in self.columns.iter_mut().filter(|column| column.is_evidence) {
            column.read = false;
        }
    }

    /// Adds the column of another sheet of the same file, without its values.
    pub fn copy_column(&mut self, other: &Column, has_end: bool) -> Result<usize, ReadError> {
        self.group = other.group;
        let id = self.column(&other.raw_name, other.own_from)?;
        let column = &mut self.columns[id];
        (column.is_list, column.may_be_cut) = (other.is_list, other.may_be_cut && has_end);
        column.problem.clone_from(&other.problem);
        Ok(id)
    }

    pub fn discard_row(&mut self) {
        self.row.clear();
        self.records.iter_mut().for_each(Records::discard_row);
    }

    /// Whether an item of the list at this path was asked for, as in `bbox/0`.
    pub fn wants_item_of(&self, path: &[u8]) -> bool {
        self.options.wanted.iter().any(|name| {
            let item = name
                .rsplit_once(['/', '.'])
                .filter(|(_, index)| index.parse::<u32>().is_ok());
            item.is_some_and(|(list, _)| names::fit(&String::from_utf8_lossy(path), list).is_some())
        })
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
        let name = String::from_utf8_lossy(raw_name).trim().to_owned();
        if str::from_utf8(raw_name).is_err() {
            let shown = quote(name.as_bytes());
            self.warn(
                "not_utf8",
                format_args!("the name {shown} is not UTF-8; save the file as UTF-8 to use it"),
            );
        }
        let own = own_from.and_then(|from| raw_name.get(from..));
        let own = own.map(String::from_utf8_lossy);
        let mut role = own.as_deref().map_or(Role::Metric, names::role);
        let options = self.options;
        if let (Some(step), Some(own)) = (&options.step_column, &own) {
            let is_it = [&name, &**own]
                .iter()
                .any(|name| names::loose(name) == names::loose(step));
            role = match role {
                Role::Axis(names::EPOCH) => role,
                _ if is_it => Role::Axis(names::STEP),
                Role::Axis(_) => Role::Metric,
                _ => role,
            };
        }
        let wanted = || {
            options
                .wanted
                .iter()
                .chain(options.select.iter().map(|selection| &selection.metric))
        };
        let is_asked = |name: &str| wanted().any(|asked| names::fit(name, asked).is_some());
        let asked = is_asked(&name);
        let described = names::stderr_of(&name).or_else(|| Some(names::fold_of(&name)?.0));
        let is_value = !matches!(
            role,
            Role::Axis(_) | Role::Clock | Role::Seed | Role::Stderr
        );
        let is_judged = asked
            || (options.wanted.is_empty()
                && is_value
                && !matches!(role, Role::Trial(_) | Role::Index));
        let is_extent = extent::is_needed(&name);
        let is_other = is_value && id < MAX_OTHERS;
        let is_needed = is_judged
            || is_extent
            || role.is_label()
            || (is_other && options.others)
            || described.is_some_and(|metric| is_asked(&metric));
        let is_evidence = !is_needed && is_other && !self.row.at.has_step();
        if let Some(choice) = &mut self.choice
            && let Some(fit) = names::fit(&name, &choice.selection.metric)
        {
            choice.offer(id, fit);
        }
        self.index.insert(raw_name.to_vec(), id);
        self.columns.push(Column {
            name,
            raw_name: raw_name.to_vec(),
            own_from,
            follower: 0,
            role: if role == Role::Metric {
                Role::Unseen
            } else {
                role
            },
            read: is_needed || is_evidence,
            asked,
            is_judged,
            is_extent,
            is_evidence,
            group: self.group,
            is_list: false,
            order: Order::default(),
            guesses: Vec::new(),
            text: Vec::new(),
            text_varies: false,
            end_length: 0,
            may_be_cut: false,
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
        if let Some(records) = &mut self.records {
            return records.put(id, text);
        }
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
        if let Some(records) = &mut self.records {
            records.put(id, text);
        } else if self.columns[id].read {
            self.set_unusual(id, number::parse(trim(text), self.mark), text, line);
        }
    }

    fn set_unusual(&mut self, id: usize, cell: Cell, text: &[u8], line: u64) {
        let column = &mut self.columns[id];
        if cell == Cell::Text && column.text.is_empty() {
            column.text = text.to_vec();
        }
        column.text_varies |= cell == Cell::Text && !column.text.eq_ignore_ascii_case(text);
        match cell {
            Cell::Missing => {}
            Cell::Number(value) => self.row.cells.push((id, value)),
            Cell::Percent(value) => {
                self.row.cells.push((id, value));
                if column.is_judged {
                    self.warn(
                        "percent",
                        format_args!(
                            "line {line}: percentages are read as fractions, here {value}"
                        ),
                    );
                }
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
