//! Sorts a table's rows into runs by the columns that the user names, and reads each run as if it
//! were a file of its own.

use std::collections::BTreeMap;

use unicode_normalization::UnicodeNormalization;

use super::{
    MetricFile, Options, ReadError, Warning,
    error::quote,
    kind::Kind,
    names::{self, Role},
    number::{self, Cell},
    records::{Record, Records, hash},
    sheet::Sheet,
    source::narrow,
};

/// As many as an experiment holds.
const MAX_GROUPS: usize = 2_000;
const MAX_PARAMS: usize = 64;
const MAX_PARAM_BYTES: usize = 160;

/// Which rows to read, and what tells their runs apart.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grouping {
    pub arm_columns: Vec<String>,
    /// With arm columns it defaults to a column of seeds or folds.
    pub seed_column: Option<String>,
    pub param_columns: Vec<String>,
    /// Columns and values. A row must have one of the values given for each column.
    pub filters: Vec<(String, String)>,
}

/// The rows of one run.
#[derive(Debug)]
pub struct Group {
    /// Each arm column's name and value.
    pub arm: Vec<(String, String)>,
    /// The seed column's name and value.
    pub seed: Option<(String, String)>,
    pub params: Vec<(String, String)>,
    /// A hash of its rows, which the table's other rows do not change.
    pub digest: u64,
    /// Its first line.
    pub line: u64,
    pub file: MetricFile,
}

impl Grouping {
    /// Whether one file can give several runs.
    pub fn splits(&self) -> bool {
        !self.arm_columns.is_empty() || self.seed_column.is_some()
    }
}

struct Table<'t, 'a> {
    sheet: &'t Sheet<'a>,
    records: &'t Records,
    arms: Vec<usize>,
    seed: Option<usize>,
    /// The columns that were named as parameters.
    params: Vec<usize>,
}

/// `sheet` has the columns and the facts of the whole file, and `records` its rows.
pub fn read(
    sheet: &Sheet,
    records: &Records,
    grouping: &Grouping,
    options: &Options,
) -> Result<Vec<Group>, ReadError> {
    let all = |flag, asked: &[String]| -> Result<Vec<usize>, ReadError> {
        asked
            .iter()
            .map(|name| sheet.named_by_flag(flag, name))
            .collect()
    };
    let arms = all("--arm-column", &grouping.arm_columns)?;
    let seed = match &grouping.seed_column {
        Some(name) => Some(sheet.named_by_flag("--seed-column", name)?),
        None => sheet
            .seed_column(records)
            .filter(|id| !arms.is_empty() && !arms.contains(id)),
    };
    let table = Table {
        sheet,
        records,
        arms,
        seed,
        params: all("--param-column", &grouping.param_columns)?,
    };
    let mut rows = table.filter(grouping)?;
    let totals = table.take_totals(&mut rows);
    let runs = table.sort(&rows, grouping.splits())?;
    let params = table.param_columns(&runs);
    let mut groups = Vec::new();
    for rows in &runs {
        let first = rows[0];
        let named = |&id: &usize| (sheet.columns[id].name.clone(), table.text(first, id));
        let mut digest = 0;
        for (id, text) in rows.iter().flat_map(|row| records.cells(row)) {
            if sheet.columns[id].role != Role::Index {
                digest = hash(digest, text);
            }
        }
        let param = |id: &usize| {
            let (name, value) = named(id);
            let is_kept =
                (1..=MAX_PARAM_BYTES).contains(&value.len()) && table.is_constant(rows, *id);
            is_kept.then(|| (names::parameter(&name).unwrap_or(&name).to_owned(), value))
        };
        let fill = &mut |run: &mut Sheet| table.replay(rows, run, grouping.splits());
        groups.push(Group {
            arm: table.arms.iter().map(named).collect(),
            seed: seed.as_ref().map(named),
            params: params.iter().filter_map(param).take(MAX_PARAMS).collect(),
            digest,
            line: first.line,
            file: super::read_with(&sheet.file.name, options, fill)?,
        });
    }
    let Some(last) = groups.last_mut() else {
        return Err(ReadError::new(
            "no_metrics",
            "no row of it is a run",
            "Check the columns' names.",
        ));
    };
    if let Some(line) = totals {
        let message = format!("line {line} is a row of totals, and was left out");
        last.file.warnings.push(Warning {
            code: "row_skipped",
            message,
        });
    }
    Ok(groups)
}

impl<'t> Table<'t, '_> {
    fn number(&self, text: &[u8]) -> Option<f64> {
        match number::parse(text, self.sheet.mark) {
            Cell::Number(value) => Some(value),
            _ => None,
        }
    }

    /// A cell, with its accents composed, and a decimal point whichever mark the file has.
    fn text(&self, row: &Record, column: usize) -> String {
        let cell = self.records.cell(row, column);
        let text = String::from_utf8_lossy(cell)
            .nfc()
            .map(narrow)
            .collect::<String>()
            .replace("\"\"", "\"");
        if self.sheet.mark.is_comma() && self.number(cell).is_some() {
            return text.replace(',', ".");
        }
        text
    }

    fn is_constant(&self, rows: &[&Record], column: usize) -> bool {
        let mut cells = rows.iter().map(|row| self.records.cell(row, column));
        let first = cells.next();
        cells.all(|cell| Some(cell) == first)
    }

    fn filter(&self, grouping: &Grouping) -> Result<Vec<&'t Record>, ReadError> {
        let all = &self.records.rows;
        let own = &all[..all.len().saturating_sub(self.records.last_is_shared.into())];
        let mut rows: Vec<&Record> = own.iter().collect();
        for (name, value) in &grouping.filters {
            let id = self.sheet.named_by_flag("--where", name)?;
            let wanted = || {
                grouping
                    .filters
                    .iter()
                    .filter(|it| it.0 == *name)
                    .map(|it| it.1.as_bytes())
            };
            let mut known: Vec<String> = Vec::new();
            rows.retain(|row| {
                let cell = self.records.cell(row, id);
                if known.len() < 5 && !known.iter().any(|it| it.as_bytes() == cell) {
                    known.push(self.text(row, id));
                }
                let number = self.number(cell);
                wanted().any(|it| {
                    it.eq_ignore_ascii_case(cell) || (number.is_some() && number == self.number(it))
                })
            });
            if rows.is_empty() {
                let hint = format!("Its values include {}.", names::list(known.iter()));
                return Err(ReadError::new(
                    "no_metrics",
                    format!("no row has {name}={value}"),
                    hint,
                ));
            }
        }
        Ok(rows)
    }

    /// Leaves out the rows that sum up others, and gives the first one's line. An arm may be called
    /// `mean`, but it has a seed.
    fn take_totals(&self, rows: &mut Vec<&Record>) -> Option<u64> {
        let mut first = None;
        rows.retain(|row| {
            let seed = self.seed.map(|id| self.records.cell(row, id));
            let is_total_arm = |id: &usize| {
                let arm = self.records.cell(row, *id);
                arm.eq_ignore_ascii_case(b"total") || (seed == Some(b"") && names::is_total(arm))
            };
            let is_total = seed.is_some_and(names::is_total) || self.arms.iter().any(is_total_arm);
            first = first.or(is_total.then_some(row.line));
            !is_total
        });
        first
    }

    /// Each run's rows, in the order of their first ones.
    fn sort(&self, rows: &[&'t Record], splits: bool) -> Result<Vec<Vec<&'t Record>>, ReadError> {
        let columns = &self.sheet.columns;
        let split = columns
            .iter()
            .position(|it| splits && it.name.eq_ignore_ascii_case("split"));
        let mut places: BTreeMap<Vec<u8>, usize> = BTreeMap::new();
        let mut runs: Vec<Vec<&Record>> = Vec::new();
        for row in rows {
            let cell = |id: usize| self.records.cell(row, id);
            let has_no_seed = self.seed.is_some_and(|id| cell(id).is_empty());
            let has_no_arm =
                !self.arms.is_empty() && self.arms.iter().all(|id| cell(*id).is_empty());
            if has_no_arm || has_no_seed {
                // A tracker's parent runs hold no results.
                let is_value = |(id, _): (usize, &[u8])| {
                    columns[id].is_judged && columns[id].role == Role::Unseen
                };
                if has_no_arm && !self.records.cells(row).any(is_value) {
                    continue;
                }
                let empty = self
                    .arms
                    .first()
                    .filter(|_| has_no_arm)
                    .or(self.seed.as_ref());
                let name = empty
                    .map(|id| quote(columns[*id].name.as_bytes()))
                    .unwrap_or_default();
                return Err(ReadError::new(
                    "ambiguous_run",
                    format!(
                        "line {} has no {name}, so it is not known whose row it is",
                        row.line
                    ),
                    "Fill in the cell, or choose the rows to read with --where.",
                ));
            }
            let mut key = vec![u8::from(
                split.is_some_and(|id| cell(id).eq_ignore_ascii_case(b"holdout")),
            )];
            for id in self.arms.iter().chain(&self.seed) {
                key.extend(self.text(row, *id).bytes().chain([b'\n']));
            }
            let place = *places.entry(key).or_insert(runs.len());
            if place == MAX_GROUPS {
                return Err(ReadError::too_large("more than 2,000 runs"));
            }
            runs.resize_with(runs.len().max(place + 1), Vec::new);
            runs[place].push(row);
        }
        Ok(runs)
    }

    /// The columns that were asked for, those that a tracker marks as parameters, and those that
    /// keep one value through all the seeds of each arm.
    fn param_columns(&self, runs: &[Vec<&Record>]) -> Vec<usize> {
        let (columns, asked) = (&self.sheet.columns, &self.params);
        let is_marked = |id: usize| names::parameter(&columns[id].name).is_some();
        let mut first_rows: BTreeMap<Vec<u8>, usize> = BTreeMap::new();
        let (mut varies, mut has_seeds) = (vec![false; columns.len()], false);
        for (place, rows) in runs.iter().enumerate() {
            let arm = self
                .arms
                .iter()
                .flat_map(|id| self.records.cell(rows[0], *id).iter().chain(b"\n"));
            let first = *first_rows.entry(arm.copied().collect()).or_insert(place);
            has_seeds |= first != place;
            let mut expected = vec![&b""[..]; columns.len()];
            self.records
                .cells(runs[first][0])
                .for_each(|(id, text)| expected[id] = text);
            for (id, text) in rows.iter().flat_map(|row| self.records.cells(row)) {
                varies[id] |= text != expected[id];
            }
        }
        let can_infer = has_seeds && !(0..columns.len()).any(is_marked);
        let is_param = |&id: &usize| {
            let (column, name) = (&columns[id], names::loose(&columns[id].name));
            let is_setting = matches!(column.role, Role::Unseen | Role::Split)
                && !column.asked
                && !names::is_measurement(&name)
                && !names::is_bookkeeping(&name);
            let is_number = || {
                runs.iter()
                    .all(|rows| self.number(self.records.cell(rows[0], id)).is_some())
            };
            if self.arms.contains(&id) {
                return self.arms.len() > 1 || is_marked(id) || is_number();
            }
            let is_seed = self.seed == Some(id) || column.role == Role::Seed;
            !is_seed && (is_marked(id) || (can_infer && is_setting && !varies[id]))
        };
        let found = (0..columns.len())
            .filter(|id| !asked.contains(id))
            .filter(is_param);
        asked.iter().copied().chain(found).collect()
    }

    /// Fills `run` as a reader would from a file of only these rows.
    fn replay(&self, rows: &[&Record], run: &mut Sheet, splits: bool) -> Result<(), ReadError> {
        let (whole, all) = (self.sheet, &self.records.rows);
        let shared = all.last().filter(|_| self.records.last_is_shared);
        let end = all
            .iter()
            .rev()
            .nth(shared.iter().len())
            .map(|row| row.line);
        let has_end = !splits || rows.last().map(|row| row.line) == end;
        run.is_one_of_many = splits;
        run.empty_rows = if splits { 0 } else { whole.empty_rows };
        run.file = whole.file.clone();
        run.file.warnings.retain(|_| has_end);
        (run.mark, run.has_empty_cells) = (whole.mark, whole.has_empty_cells);
        run.row.key_prefix.clone_from(&whole.latest_key_prefix);
        // A search's one row is a run.
        run.kind = if splits && rows.len() == 1 {
            Kind::Log
        } else {
            whole.kind
        };
        let mut ids = Vec::new();
        for (id, column) in whole.columns.iter().enumerate() {
            let is_key =
                self.arms.contains(&id) || self.params.contains(&id) || self.seed == Some(id);
            ids.push(if is_key {
                None
            } else {
                Some(run.copy_column(column, has_end)?)
            });
        }
        for row in rows.iter().copied().chain(shared) {
            for (id, text) in self.records.cells(row) {
                ids[id].inspect(|id| run.set(*id, text, row.line));
            }
            if whole.file.format == "log" {
                run.share_moment();
            }
            run.row.at.is_short = row.is_short;
            if run.row.step_is_text && !run.row.at.has_step() && run.rows > 0 {
                run.discard_row();
            } else {
                run.end_row(row.line)?;
            }
        }
        Ok(())
    }
}
