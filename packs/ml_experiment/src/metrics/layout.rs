//! Finds a table's separator, header and decimal mark in its first lines.

use super::{
    Decimal, ReadError,
    cells::Cells,
    error::quote,
    log,
    names::{self, Role},
    number::{self, Cell, Mark},
    source::{FIRST_LINES, is_remark, trim},
};

/// How many cells of each line are looked at.
const SAMPLED_CELLS: usize = 200;

pub struct Layout {
    pub separator: u8,
    pub header_line: u64,
    pub mark: Mark,
    /// The header spans the rows below it.
    is_sure: bool,
    /// The header has a rule under it, as in Markdown.
    pub is_ruled: bool,
    /// The rows begin with an index that the header leaves out, as when pandas prints a table.
    pub has_bare_index: bool,
    /// The places of the lines that hold numbers and fit the header.
    rows: Vec<usize>,
}

impl Layout {
    /// Whether more lines hold named numbers than are rows. Settings above a header do not count.
    pub fn is_log(&self, lines: &[&[u8]]) -> bool {
        // XGBoost's `[3]` reads as a number, and spaces set apart the numbers in any line.
        let is_row = |at: &usize| {
            self.separator != b' ' && self.rows.contains(at) && !lines[*at].starts_with(b"[")
        };
        let start = if self.is_sure {
            self.header_line as usize - 1
        } else {
            0
        };
        let named: Vec<usize> = (start..lines.len())
            .filter(|at| !is_row(at) && log::has_values(lines[*at]))
            .collect();
        let rows = self.rows.iter().filter(|at| !named.contains(at)).count();
        // A long preamble may hide a log's first values.
        named.len() > rows || (rows == 0 && lines.len() == FIRST_LINES)
    }
}

#[derive(Default)]
struct Shape {
    line: usize,
    /// Cells up to the last that is not empty.
    width: usize,
    filled: usize,
    numbers: usize,
    fractions: usize,
    names_a_step: bool,
    bracketed: bool,
    remark: bool,
    is_ruled: bool,
    is_indented: bool,
}

pub fn find(lines: &[&[u8]]) -> Result<Layout, ReadError> {
    let stated = lines
        .first()
        .and_then(|line| match line.strip_prefix(b"\"").unwrap_or(line) {
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, ..] => Some(*separator),
            _ => None,
        });
    // Of equal readings the first wins, because commas also occur inside numbers.
    let mut best: Option<((bool, usize), Layout)> = None;
    for separator in stated.map_or(b"\t;|, ".to_vec(), |separator| vec![separator]) {
        if separator == b' ' && best.as_ref().is_some_and(|((sure, _), _)| *sure) {
            break;
        }
        if separator != b',' && !lines.iter().any(|line| line.contains(&separator)) {
            continue;
        }
        let (shapes, mark) = measure(lines, usize::from(stated.is_some()), separator);
        let ruled = shapes
            .iter()
            .find(|shape| shape.is_ruled && separator == b'|');
        let printed = printed_header(&shapes).filter(|_| separator == b' ');
        if let Some((header, sure)) = ruled
            .or(printed)
            .map(|it| (it, true))
            .or_else(|| header(&shapes))
        {
            let width = header.width + usize::from(printed.is_some());
            let is_row = |shape: &&Shape| {
                shape.line > header.line && shape.numbers > 0 && shape.width <= width
            };
            let numbers = shapes
                .iter()
                .filter(|shape| shape.line > header.line)
                .map(|shape| shape.numbers)
                .sum();
            // Splitting prose on spaces finds numbers anywhere, so only a sure reading counts.
            if (sure || separator != b' ')
                && best
                    .as_ref()
                    .is_none_or(|(score, _)| (sure, numbers) > *score)
            {
                best = Some((
                    (sure, numbers),
                    Layout {
                        separator,
                        header_line: header.line as u64 + 1,
                        mark,
                        is_sure: sure,
                        is_ruled: ruled.is_some(),
                        has_bare_index: printed.is_some(),
                        rows: shapes
                            .iter()
                            .filter(is_row)
                            .map(|shape| shape.line)
                            .collect(),
                    },
                ));
            }
        }
    }
    best.map(|(_, layout)| layout).ok_or_else(|| {
        let (at, line) = lines
            .iter()
            .copied()
            .enumerate()
            .find(|(_, line)| !trim(line).is_empty())
            .unwrap_or_default();
        ReadError::new(
            "no_header",
            format!(
                "no line names the columns; line {} is {}",
                at + 1,
                quote(line)
            ),
            "Add a first line with a name for each column.",
        )
    })
}

fn measure(lines: &[&[u8]], skipped: usize, separator: u8) -> (Vec<Shape>, Mark) {
    let (mut shapes, mut cells) = (Vec::new(), Cells::default());
    let (mut points, mut commas) = (false, false);
    for (line, &text) in lines.iter().enumerate().skip(skipped) {
        let mut shape = Shape {
            line,
            remark: is_remark(text),
            is_ruled: lines.get(line + 1).is_some_and(|next| is_rule(next)),
            is_indented: text.starts_with(b" "),
            ..Shape::default()
        };
        let text = without_hash(text);
        cells.split(text, separator);
        for (at, cell) in cells
            .iter(text)
            .enumerate()
            .filter(|(_, cell)| !cell.is_empty())
        {
            shape.width = at + 1;
            shape.filled += 1;
            if shape.filled > SAMPLED_CELLS {
                continue;
            }
            if number::parse(cell, Mark::Unknown) == Cell::Text {
                shape.names_a_step |= shape.numbers == 0
                    && matches!(
                        names::role(&String::from_utf8_lossy(cell)),
                        Role::Axis(_) | Role::Trial(_)
                    );
                shape.bracketed |= matches!(cell, [b'(' | b'[' | b'-' | b':' | b'%', ..]);
            } else {
                let shown = number::mark_shown(cell).filter(|_| !shape.remark);
                points |= shown == Some(Decimal::Point);
                commas |= shown == Some(Decimal::Comma);
                shape.numbers += 1;
                shape.fractions += usize::from(cell.contains(&b'.') || cell.contains(&b','));
            }
        }
        let is_markup = text.starts_with(b"```") || is_rule(text);
        if shape.filled > 0 && !is_markup && (!shape.remark || shape.numbers == 0) {
            shapes.push(shape);
        }
    }
    let mark = match (points, commas) {
        (true, false) => Mark::Seen(Decimal::Point),
        (false, true) => Mark::Seen(Decimal::Comma),
        _ => Mark::Unknown,
    };
    (shapes, mark)
}

/// Whether this is the line under a Markdown table's header.
pub fn is_rule(line: &[u8]) -> bool {
    line.contains(&b'|')
        && line.contains(&b'-')
        && line
            .iter()
            .all(|byte| matches!(byte, b'|' | b'-' | b':' | b'+' | ..=b' '))
}

/// NumPy writes the header as a comment.
pub fn without_hash(line: &[u8]) -> &[u8] {
    line.strip_prefix(b"# ").unwrap_or(line)
}

/// The header of a table that pandas printed: indented, and one name short of its rows.
fn printed_header(shapes: &[Shape]) -> Option<&Shape> {
    let first = shapes
        .iter()
        .position(|shape| shape.fractions > 0 && shape.numbers * 2 >= shape.filled)?;
    let is_header = |shape: &&Shape| {
        shape.is_indented && shape.numbers == 0 && shape.width + 1 == shapes[first].width
    };
    // The index's own name may stand on a line between them.
    shapes[first.saturating_sub(2)..first]
        .iter()
        .find(is_header)
}

/// The header, and whether it spans the rows below it.
fn header(shapes: &[Shape]) -> Option<(&Shape, bool)> {
    let widths: Vec<_> = shapes
        .iter()
        .filter(|shape| shape.numbers > 0)
        .map(|shape| shape.width)
        .collect();
    let usual = widths
        .iter()
        .max_by_key(|&width| widths.iter().filter(|other| *other == width).count());
    let usual = usual.copied().unwrap_or(0);
    // Titles and group names are narrower than the header or come before it; units come after it.
    let rank = |shape: &Shape| {
        (
            shape.width >= usual,
            shape.names_a_step,
            !shape.remark,
            shape.filled,
            !shape.bracketed,
        )
    };
    let mut best: Option<&Shape> = None;
    for shape in shapes {
        if shape.numbers == 0 {
            best = best.filter(|best| rank(best) > rank(shape)).or(Some(shape));
        } else if let Some(best) =
            best.filter(|best| best.width >= usual && best.filled * 2 >= usual)
        {
            return Some((best, true));
        }
    }
    // Some names are whole numbers, as classes are; or the rows are too wide, which reading
    // reports.
    let first = shapes
        .iter()
        .find(|shape| shape.width >= usual.min(2) || shape.names_a_step);
    let named = |shape: &&Shape| shape.fractions == 0 && shape.numbers < shape.filled;
    first
        .filter(named)
        .or(shapes.first().filter(named))
        .map(|shape| (shape, false))
}
