//! CSV, TSV and their kin: Lightning, Keras, Ultralytics, Optuna, scikit-learn and plain tables.

mod markdown;

use super::{
    ReadError,
    cells::{Cells, closing_quote},
    error::quote,
    json,
    kind::{self, Kind},
    layout::{self, Layout},
    names::{self, Role},
    number::{self, Cell, Mark},
    sheet::Sheet,
    source::{BOM, Line, MAX_RECORD, Source, is_remark, refuse_conflict, trim},
};

/// Stands for a column with no name that is not an index.
const UNNAMED: usize = usize::MAX;

struct Table<'s, 'a> {
    sheet: &'s mut Sheet<'a>,
    cells: Cells,
    /// The sheet's column for each place in a row.
    columns: Vec<usize>,
    /// Places up to the last named one.
    width: usize,
    has_steps: bool,
    /// The first row began with a digit, so a row that begins with `Total` or `mean` is none of the
    /// data.
    is_numbered: bool,
    /// The length of the final cell of the row before.
    end_length: usize,
    /// The places of an index, and of W&B's dictionaries, which `Sheet::set` does not take as such.
    special: Vec<(usize, usize)>,
    layout: &'s Layout,
    /// In Markdown, the column that numbers the tables, and how many have begun.
    tables: Option<(usize, usize)>,
    /// In Markdown, the labels of the row before, which an empty cell repeats.
    labels: Vec<Vec<u8>>,
}

pub fn read(source: &mut Source, sheet: &mut Sheet, layout: &Layout) -> Result<(), ReadError> {
    let separator = layout.separator;
    if sheet.mark == Mark::Unknown {
        sheet.mark = layout.mark;
    }
    sheet.file.format = if separator == b'\t' { "tsv" } else { "csv" };
    let cells = Cells::default();
    let mut table = Table {
        sheet,
        cells,
        columns: Vec::new(),
        width: 0,
        has_steps: false,
        is_numbered: false,
        end_length: 0,
        special: Vec::new(),
        layout,
        tables: None,
        labels: Vec::new(),
    };
    if layout.is_ruled {
        return table.read_markdown(source);
    }
    // A record whose quotes span lines, and the line where it began.
    let (mut open, mut opened_at) = (Vec::new(), 0);
    while let Some(mut line) = source.line()? {
        refuse_conflict(line.text, line.number)?;
        let joined;
        if open.is_empty() {
            if line.number == layout.header_line {
                line.text = layout::without_hash(line.text);
            } else if line.number < layout.header_line || is_remark(line.text) {
                continue;
            }
        } else {
            open.push(b' ');
            open.extend_from_slice(line.text);
            if open.len() > MAX_RECORD / 64 {
                break;
            }
            if closing_quote(line.text, 0).is_none() {
                continue;
            }
            joined = std::mem::take(&mut open);
            (line.text, line.number) = (&joined, opened_at);
        }
        if !table.cells.split(line.text, separator) {
            if !line.ended {
                table.sheet.warn_torn("line", line.number);
                break;
            }
            (open, opened_at) = (line.text.to_vec(), line.number);
        } else if line.number == layout.header_line {
            table.header(&line)?;
        } else {
            table.record(&line)?;
        }
    }
    if open.is_empty() {
        return Ok(());
    }
    let message = format!("line {opened_at} opens a quote that is never closed");
    Err(ReadError::malformed(
        message,
        "Close the quote, or delete it.",
    ))
}

impl Table<'_, '_> {
    fn header(&mut self, line: &Line) -> Result<(), ReadError> {
        self.columns.clear();
        self.special.clear();
        let mut seen = Vec::new();
        let index = self.layout.has_bare_index.then_some(&b""[..]);
        let cells: Vec<&[u8]> = index
            .into_iter()
            .chain(self.cells.iter(line.text))
            .collect();
        let has = |role| {
            cells
                .iter()
                .any(|it| names::role(&String::from_utf8_lossy(it)) == role)
        };
        let is_unnamed = |name: &[u8]| name.is_empty() || name.starts_with(b"Unnamed: ");
        let mut before: &[u8] = b"";
        for (place, name) in cells.iter().enumerate() {
            let mut name = name.strip_prefix(BOM).unwrap_or(name).to_vec();
            if is_unnamed(&name) && (!before.is_empty() || place > 2) {
                self.columns.push(UNNAMED);
                continue;
            }
            if is_unnamed(&name) {
                // The names that pandas gives an index.
                let is_first = place == 0 && !has(Role::Index);
                name = if is_first {
                    "index".into()
                } else {
                    format!("level_{place}").into()
                };
            } else if name.eq_ignore_ascii_case(b"stderr") && !has(Role::Value) {
                name = [before, b"_stderr"].concat();
            } else {
                before = cells[place];
            }
            let name = &name[..];
            let id = self.sheet.column(name, Some(0))?;
            seen.resize(self.sheet.columns.len(), false);
            if std::mem::replace(&mut seen[id], true) {
                self.sheet.refuse_duplicate(id, line.number);
            }
            let is_special = self.sheet.columns[id].role == Role::Index
                || matches!(name, b"summary" | b"config");
            self.special.extend(is_special.then_some((place, id)));
            self.columns.push(if is_special { UNNAMED } else { id });
        }
        let last = self.columns.iter().rposition(|&id| id != UNNAMED);
        self.width = last
            .max(self.special.last().map(|it| it.0))
            .map_or(0, |last| last + 1);
        if self.sheet.has(&|name| name.starts_with("metrics/"))
            && self
                .sheet
                .has(&|name| name.starts_with("lr/") || name == "x/lr0")
        {
            self.sheet.file.format = "ultralytics_results";
        }
        Ok(())
    }

    #[inline(always)]
    fn record(&mut self, line: &Line) -> Result<(), ReadError> {
        let (text, bounds) = (line.text, &self.cells.bounds);
        let has_digit = bounds.iter().any(|&(start, end)| {
            start < end && text[end - 1].is_ascii_digit() && text[start] <= b'9'
        });
        if !has_digit && self.is_not_data(line)? {
            return Ok(());
        }
        let first = self
            .cells
            .bounds
            .first()
            .map_or(text, |&(start, end)| &text[start..end]);
        if self.layout.has_bare_index && first.starts_with(b"[") && text.ends_with(b"columns]") {
            return Ok(());
        }
        if self.sheet.rows == 0 {
            self.is_numbered = matches!(first, [b'0'..=b'9', ..]);
        } else if self.is_numbered && matches!(first, [b'A'..=b'z', ..]) && names::is_total(first) {
            self.skip(line, "begins as a row of totals does");
            return Ok(());
        }
        if (self.cells.bounds.len() != self.columns.len() || !line.ended) && !self.fits(line)? {
            return Ok(());
        }
        // Only a trial's empty state says something.
        let skips_empty = self.sheet.kind == Kind::Log;
        for (&id, &(start, end)) in self.columns.iter().zip(&self.cells.bounds) {
            if id == UNNAMED {
                continue;
            }
            self.sheet.has_empty_cells |= start == end;
            if start < end || !skips_empty {
                self.sheet.set(id, &text[start..end], line.number);
            }
        }
        if !self.special.is_empty() {
            self.set_special(line)?;
        }
        if let Some((id, count)) = self.tables {
            self.set_labels(line, id, count);
        }
        let count = self.cells.bounds.len();
        if let Some(&(start, end)) = self.cells.bounds.last() {
            self.end_length = end - start;
            if let Some(&id) = self
                .columns
                .get(count - 1)
                .filter(|id| **id != UNNAMED && start < end)
            {
                if self.sheet.row.value_column == Some(id) {
                    self.sheet.row.value_ends = Some(line.ended);
                } else {
                    self.sheet
                        .note_line_end(id, &text[start..end], line.number, line.ended);
                }
            }
        }
        self.sheet.empty_rows = 0;
        if self.sheet.row.at.step.is_finite() {
            self.has_steps = true;
        } else if self.has_steps && self.sheet.row.step_is_text {
            self.sheet.discard_row();
            self.skip(line, "has a word for its step, as a row of totals has");
            return Ok(());
        }
        self.sheet.end_row(line.number)
    }

    #[inline(never)]
    fn set_special(&mut self, line: &Line) -> Result<(), ReadError> {
        for &(place, id) in &self.special {
            let (text, column) = (self.cells.get(line.text, place), &self.sheet.columns[id]);
            let is_count = column.role == Role::Index && text.iter().all(u8::is_ascii_digit);
            if text.starts_with(b"{") && column.role != Role::Index {
                let (name, text) = (
                    column.name.clone(),
                    String::from_utf8_lossy(text).replace("\"\"", "\""),
                );
                json::read_object(text.as_bytes(), &name, self.sheet, line.number)?;
            } else if !is_count || self.sheet.records.is_some() {
                self.sheet.set(id, text, line.number);
            }
        }
        Ok(())
    }

    fn skip(&mut self, line: &Line, why: &str) {
        let shown = quote(trim(line.text));
        self.sheet.warn(
            "row_skipped",
            format_args!("line {}, {shown}, {why}, and was left out", line.number),
        );
    }

    /// Deals with a row that is empty, a second header, or words under the first header.
    fn is_not_data(&mut self, line: &Line) -> Result<bool, ReadError> {
        if trim(line.text) == b"=======" && self.sheet.rows > 0 {
            return Err(ReadError::conflict(line.number));
        }
        let filled = || self.cells.iter(line.text).filter(|cell| !cell.is_empty());
        if filled().next().is_none() {
            let is_row = self.cells.bounds.len() == self.width
                && (self.width > 1 || !trim(line.text).is_empty());
            self.sheet.empty_rows += u64::from(is_row && self.layout.separator != b' ');
            return Ok(true);
        }
        if let (true, 0, [(start, end)]) = (
            self.layout.has_bare_index,
            self.sheet.rows,
            &self.cells.bounds[..],
        ) {
            // pandas prints the name of its index under the header.
            self.columns[0] = self.sheet.column(&line.text[*start..*end], Some(0))?;
            self.special.retain(|it| it.0 > 0);
            return Ok(true);
        }
        let values = filled().map(|cell| number::parse(cell, self.sheet.mark));
        let mut values = values.filter(|value| *value != Cell::Missing).peekable();
        // A row of units may be all dashes.
        if (values.peek().is_none() && self.sheet.rows > 0)
            || values.any(|value| value != Cell::Text)
        {
            return Ok(false);
        }
        drop(values);
        let known = filled()
            .filter(|cell| self.sheet.knows(cell.strip_prefix(BOM).unwrap_or(cell)))
            .count();
        if known > 0 && (known * 2 >= filled().count() || known * 2 >= self.width) && line.ended {
            if self.sheet.rows > 0 {
                self.sheet.has_repeated_header = true;
                self.sheet.warn(
                    "repeated_header",
                    format_args!(
                        "line {} is another header, which later rows follow",
                        line.number
                    ),
                );
            }
            self.header(line)?;
        } else if self.sheet.rows == 0 {
            self.skip(line, "holds no number");
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Whether to read a row that has too many or too few cells, or no line end.
    fn fits(&mut self, line: &Line) -> Result<bool, ReadError> {
        let (count, width, number) = (self.cells.bounds.len(), self.width, line.number);
        if self
            .cells
            .iter(line.text)
            .skip(self.columns.len())
            .any(|cell| !cell.is_empty())
        {
            return Err(ReadError::malformed(
                format!(
                    "line {number} has {count} cells, but the header has {width}: {}",
                    quote(trim(line.text))
                ),
                "Name every column, put quotes around cells that hold the separator, \
                 or split lines that ran together.",
            ));
        }
        let end = self.cells.iter(line.text).next_back().unwrap_or_default();
        let shorter =
            !line.ended && self.sheet.rows > 0 && end.len() < self.end_length && count <= width;
        let last = self
            .columns
            .last()
            .and_then(|&id| self.sheet.columns.get(id));
        let is_state = last.is_some_and(|column| column.role == Role::State);
        // A step gets no shorter as it grows.
        let is_step =
            last.is_some_and(|it| matches!(it.role, Role::Axis(_))) && !end.contains(&b'.');
        let broken = match end {
            []
            | [b'-']
            | [.., b'0'..=b'9', b'.' | b'e' | b'E']
            | [.., b'0'..=b'9', b'e' | b'E', b'-' | b'+'] => true,
            _ => is_step || (is_state && kind::status(end).is_none()),
        };
        // A first row has none before it to be shorter than.
        let lacks_step = is_step && end.is_empty() && self.sheet.rows == 0;
        if !line.ended && (count < width || lacks_step || (broken && (shorter || is_state))) {
            self.sheet.warn_torn("line", number);
            return Ok(false);
        }
        if count < width {
            // Ultralytics leaves cells out of the middle of a row when it skips validation.
            if self.sheet.file.format == "ultralytics_results" {
                self.skip(line, "has too few cells");
                return Ok(false);
            }
            if self.layout.separator == b' ' {
                return Err(ReadError::malformed(
                    format!(
                        "line {number} has {count} of {width} cells, \
                         and spaces do not show which are empty"
                    ),
                    "Write NA for each missing value, or save the table with commas.",
                ));
            }
            self.sheet.row.at.is_short = true;
            let effect = "they were read as the first columns";
            self.sheet.warn(
                "short_row",
                format_args!("line {number} has {count} of {width} cells; {effect}"),
            );
        }
        Ok(true)
    }
}
