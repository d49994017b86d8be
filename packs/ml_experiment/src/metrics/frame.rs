//! What pandas' `to_json()` writes by default: `{"loss": {"0": 0.9, "1": 0.7}}`, with its rows in
//! any order.

use super::{
    document::Entry,
    names::{self, Role},
};

/// Whether a JSON path lies in those of Optuna's columns whose cells may be lists and objects.
pub fn is_attribute(path: &str) -> bool {
    ["params_", "user_attrs_", "system_attrs_"]
        .iter()
        .any(|start| path.starts_with(start))
}

/// Its columns, if the document is a data frame.
pub fn columns(entries: &[Entry]) -> Option<Vec<Entry>> {
    let (mut columns, mut rows): (Vec<Entry>, Vec<usize>) = Default::default();
    for entry in entries
        .iter()
        .filter(|entry| !names::is_search_parameter(&entry.path))
    {
        if add(entry, &mut columns, &mut rows).is_none() && !is_attribute(&entry.path) {
            return None;
        }
    }
    columns.retain(|column| column.count == rows.len() || !is_attribute(&column.path));
    let has = |test: &dyn Fn(&str) -> bool| columns.iter().any(|column| test(&column.path));
    let counts_from = |first: usize| rows.iter().all(|row| row.wrapping_sub(first) < rows.len());
    // Other numbers are more likely names, as in `{"recall": {"5": 0.4, "10": 0.6}}`.
    let is_frame = counts_from(0)
        || (counts_from(1) && has(&|name| name.contains("loss")))
        || has(&|name| {
            name.starts_with("mean_test_")
                || matches!(
                    names::role(name),
                    Role::Axis(_) | Role::Trial(_) | Role::State
                )
        });
    (columns.len() > 1 && is_frame).then_some(columns)
}

/// Adds a cell, unless it is no single value, or its row is not the one that the first column had
/// there.
fn add(entry: &Entry, columns: &mut Vec<Entry>, rows: &mut Vec<usize>) -> Option<()> {
    let (name, row) = entry.path.rsplit_once('/').filter(|_| !entry.is_list)?;
    let row = row.parse().ok()?;
    if columns.last().is_none_or(|column| column.path != name) {
        columns.push(Entry::new(name.as_bytes(), entry.line, true));
    }
    if columns.len() == 1 {
        rows.push(row);
    }
    let column = columns
        .last_mut()
        .filter(|column| rows.get(column.count) == Some(&row))?;
    column.push(entry.values().next()?);
    Some(())
}
