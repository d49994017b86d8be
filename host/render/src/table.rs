//! Tables whose columns line up.

use loopx_kernel::markdown::inline;

use crate::width::{pad, width};

/// A longer cell overflows its column, so that one cell does not pad every row.
const MAX_PADDING: usize = 100;

/// Escapes every cell. A short row is filled with empty cells, and cells beyond the last column are
/// left out.
pub fn table(columns: &[&str], rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<String>> = rows
        .iter()
        .map(|row| row.iter().map(|cell| inline(cell)).collect())
        .collect();
    aligned(columns, &rows)
}

/// Like `table`, for cells that are already Markdown.
pub fn aligned(columns: &[&str], rows: &[Vec<String>]) -> String {
    if columns.is_empty() {
        return String::new();
    }
    let header: Vec<String> = columns.iter().map(|column| inline(column)).collect();
    let widest = |index: usize| {
        rows.iter()
            .chain([&header])
            .filter_map(|row| row.get(index))
            .map(|cell| width(cell))
            .max()
    };
    let widths: Vec<usize> = (0..header.len())
        .map(|index| widest(index).unwrap_or(0).clamp(3, MAX_PADDING))
        .collect();
    let rule: Vec<String> = widths.iter().map(|columns| "-".repeat(*columns)).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().map(String::as_str).chain(std::iter::repeat(""));
        let padded: Vec<String> = cells
            .zip(&widths)
            .map(|(cell, columns)| pad(cell, *columns))
            .collect();
        format!("| {} |\n", padded.join(" | "))
    };
    [&header, &rule].into_iter().chain(rows).map(line).collect()
}
