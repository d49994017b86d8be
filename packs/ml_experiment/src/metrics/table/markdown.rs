//! Markdown, which may hold several tables between its prose.

use super::{Table, UNNAMED};
use crate::metrics::{
    ReadError, layout,
    names::Role,
    number::{self, Cell},
    source::{Line, Source, refuse_conflict, trim},
};

impl Table<'_, '_> {
    /// Each line above a rule begins a table. Lines without a bar are prose.
    pub(super) fn read_markdown(&mut self, source: &mut Source) -> Result<(), ReadError> {
        while let Some(line) = source.line()? {
            refuse_conflict(line.text, line.number)?;
            let (text, number, ended) = (trim(line.text).to_vec(), line.number, line.ended);
            if !text.contains(&b'|') {
                // lm-evaluation-harness prints its settings above its table.
                let prose = String::from_utf8_lossy(&text);
                let limit = prose
                    .split_once(", limit: ")
                    .and_then(|it| it.1.split(',').next()?.parse().ok());
                if let Some(limit) = limit {
                    self.sheet.note_limit(limit);
                }
                continue;
            }
            if number < self.layout.header_line || layout::is_rule(&text) {
                continue;
            }
            let ended = ended || text.ends_with(b"|");
            if !ended && self.columns.len() > self.width {
                // The header has a closing bar, and this row has lost its own.
                self.sheet.warn_torn("line", number);
                break;
            }
            let line = Line {
                text: text.strip_prefix(b"|").unwrap_or(&text),
                number,
                ended,
            };
            if !self.cells.split(line.text, b'|') {
                let message = format!("line {number} opens a quote that is never closed");
                return Err(ReadError::malformed(
                    message,
                    "Close the quote, or delete it.",
                ));
            }
            for (start, end) in &mut self.cells.bounds {
                // The best result is often set in bold.
                if let [b'*', b'*', _, .., b'*', b'*'] = line.text[*start..*end] {
                    (*start, *end) = (*start + 2, *end - 2);
                }
            }
            let is_number = |cell| matches!(number::parse(cell, self.sheet.mark), Cell::Number(_));
            let has_numbers = self.cells.iter(line.text).any(is_number);
            if number == self.layout.header_line
                || (!has_numbers && layout::is_rule(source.peek_line()?))
            {
                let count = self.tables.map_or(1, |(_, count)| count + 1);
                self.header(&line)?;
                let id = self.sheet.column(b"table", Some(0))?;
                self.sheet.columns[id].is_judged = false;
                self.tables = Some((id, count));
                self.labels = vec![Vec::new(); self.columns.len()];
            } else if has_numbers || self.cells.bounds.len() >= self.width {
                self.record(&line)?;
            }
        }
        Ok(())
    }

    /// Gives the row its table's number in column `id`, and the labels that it leaves empty.
    pub(super) fn set_labels(&mut self, line: &Line, id: usize, count: usize) {
        self.sheet
            .set(id, count.to_string().as_bytes(), line.number);
        for (place, (&id, label)) in self.columns.iter().zip(&mut self.labels).enumerate() {
            if id == UNNAMED || self.sheet.columns[id].role != Role::Split {
                continue;
            }
            match self.cells.get(line.text, place) {
                [] => self.sheet.set(id, label, line.number),
                text => text.clone_into(label),
            }
        }
    }
}
