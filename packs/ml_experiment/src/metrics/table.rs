//! CSV, TSV and their kin: Lightning, Keras, Ultralytics, Optuna, scikit-learn and plain tables.

use super::{
    ReadError,
    cells::{Cells, closing_quote},
    error::quote,
    kind::{self, Kind},
    layout,
    names::Role,
    number::{self, Cell, Mark},
    sheet::Sheet,
    source::{BOM, Line, MAX_RECORD, Source, is_remark, refuse_conflict, trim},
};

/// Stands for a column with no name, such as a data frame's index.
const UNNAMED: usize = usize::MAX;

struct Table<'s, 'a> {
    sheet: &'s mut Sheet<'a>,
    cells: Cells,
    /// The sheet's column for each place in a row.
    columns: Vec<usize>,
    /// Places up to the last named one.
    width: usize,
    has_steps: bool,
    /// The first row began with a digit, so a row that begins with `Total` or `mean` is none of the data.
    is_numbered: bool,
    /// The length of the shortest final cell so far, by which a cut one is known.
    shortest_end: usize,
}

pub fn read(source: &mut Source, sheet: &mut Sheet) -> Result<(), ReadError> {
    let layout = layout::find(&source.first_lines())?;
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
        shortest_end: usize::MAX,
    };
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

fn names_a_total(cell: &[u8]) -> bool {
    let words = ["total", "sum", "mean", "average", "avg", "median", "std"];
    words
        .iter()
        .any(|word| word.as_bytes().eq_ignore_ascii_case(cell))
}

impl Table<'_, '_> {
    fn header(&mut self, line: &Line) -> Result<(), ReadError> {
        self.columns.clear();
        let mut seen = Vec::new();
        for name in self.cells.iter(line.text) {
            let name = name.strip_prefix(BOM).unwrap_or(name);
            if name.is_empty() || name.starts_with(b"Unnamed: ") {
                self.columns.push(UNNAMED);
                continue;
            }
            let id = self.sheet.column(name, Some(0))?;
            seen.resize(self.sheet.columns.len(), false);
            if std::mem::replace(&mut seen[id], true) {
                self.sheet.refuse_duplicate(id, line.number);
            }
            self.columns.push(id);
        }
        self.width = self
            .columns
            .iter()
            .rposition(|&id| id != UNNAMED)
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
        if self.sheet.rows == 0 {
            self.is_numbered = matches!(first, [b'0'..=b'9', ..]);
        } else if self.is_numbered && matches!(first, [b'A'..=b'z', ..]) && names_a_total(first) {
            self.skip(line, "begins as a row of totals does");
            return Ok(());
        }
        if (self.cells.bounds.len() != self.columns.len() || !line.ended) && !self.fits(line)? {
            return Ok(());
        }
        // Only a trial's empty state says something.
        let skips_empty = self.sheet.kind == Kind::Log;
        for (&id, &(start, end)) in self.columns.iter().zip(&self.cells.bounds) {
            if (start < end || !skips_empty) && id != UNNAMED {
                self.sheet.set(id, &text[start..end], line.number);
            }
        }
        if let Some(&(start, end)) = self.cells.bounds.last() {
            self.shortest_end = self.shortest_end.min(end - start);
        }
        if self.sheet.row.at.step.is_finite() {
            self.has_steps = true;
        } else if self.has_steps && self.sheet.row.step_is_text {
            self.sheet.row.clear();
            self.skip(line, "has a word for its step, as a row of totals has");
            return Ok(());
        }
        self.sheet.end_row(line.number)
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
        if filled().next().is_none() || (self.sheet.rows == 0 && layout::is_rule(line.text)) {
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
                let effect = "as when runs are appended to one file; all rows were read as one run";
                self.sheet.warn(
                    "repeated_header",
                    format_args!("line {} is another header, {effect}", line.number),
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
                "Name every column, put quotes around cells that hold the separator, or split lines that ran together.",
            ));
        }
        let end = self.cells.iter(line.text).next_back().unwrap_or_default();
        let shorter =
            !line.ended && self.sheet.rows > 0 && end.len() < self.shortest_end && count <= width;
        let is_state = self
            .columns
            .last()
            .and_then(|&id| self.sheet.columns.get(id))
            .is_some_and(|c| c.role == Role::State);
        let broken = match end {
            []
            | [b'-']
            | [.., b'0'..=b'9', b'.' | b'e' | b'E']
            | [.., b'0'..=b'9', b'e' | b'E', b'-' | b'+'] => true,
            _ => is_state && kind::status(end).is_none(),
        };
        if !line.ended && (count < width || (broken && (shorter || is_state))) {
            self.sheet.warn_torn("line", number);
            return Ok(false);
        }
        if shorter && self.sheet.rows > 1 && end.last().is_some_and(u8::is_ascii_digit) {
            let doubt =
                "is shorter than all above it; it was read as it stands, but may be cut short";
            self.sheet.warn(
                "maybe_torn_last_line",
                format_args!(
                    "line {number} has no line end, and its {} {doubt}",
                    quote(end)
                ),
            );
        }
        if count < width {
            // Ultralytics leaves cells out of the middle of a row when it skips validation.
            if self.sheet.file.format == "ultralytics_results" {
                self.skip(line, "has too few cells");
                return Ok(false);
            }
            let effect = "they were read as the first columns";
            self.sheet.warn(
                "short_row",
                format_args!("line {number} has {count} of {width} cells; {effect}"),
            );
        }
        Ok(true)
    }
}
