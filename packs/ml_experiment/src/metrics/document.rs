//! The single values and lists of numbers in a JSON document, by the tool that wrote it.

use super::{
    ReadError, RunStatus,
    names::{self, Role},
    row::{self, Kind},
    sheet::Sheet,
    source::decode,
};

/// A value or a list of values, under its keys joined by slashes.
pub struct Entry {
    pub path: String,
    line: u64,
    is_list: bool,
    count: usize,
    /// Each value's text, ended by a line feed.
    values: Vec<u8>,
}

impl Entry {
    pub fn new(path: &[u8], line: u64, is_list: bool) -> Self {
        Self { path: decode(path), line, is_list, count: 0, values: Vec::new() }
    }

    pub fn push(&mut self, text: &[u8]) {
        self.values.extend(text.iter().map(|&byte| byte.max(b' ')));
        self.values.push(b'\n');
        self.count += 1;
    }

    fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.values.split(|&byte| byte == b'\n')
    }

    pub fn text(&self) -> String {
        decode(self.values().next().unwrap_or_default())
    }
}

pub fn read(entries: Vec<Entry>, sheet: &mut Sheet) -> Result<(), ReadError> {
    let entries = recognise(entries, sheet);
    fill(&entries, sheet)
}

/// Notes the tool that wrote the document, and gives the entries that are its metrics.
fn recognise(mut entries: Vec<Entry>, sheet: &mut Sheet) -> Vec<Entry> {
    let text = |path: &str| entries.iter().find(|entry| entry.path == path).map(Entry::text);
    let has = |test: &dyn Fn(&str) -> bool| entries.iter().any(|entry| test(&entry.path));
    let mlflow_status =
        text("run/info/status").or_else(|| text("info/status").filter(|_| sheet.file.format == "mlflow_run"));
    if sheet.file.format == "hf_trainer_state" {
        let number = |path| text(path).and_then(|text| text.parse::<f64>().ok());
        // Early stopping ends a run before `max_steps`, with the closing summary or the stop flag.
        let stopped = sheet.knows(b"train_runtime")
            || text("stateful_callbacks/TrainerControl/args/should_training_stop").is_some_and(|flag| flag == "true");
        sheet.file.status = match (number("global_step"), number("max_steps").filter(|steps| *steps > 0.0)) {
            (Some(step), Some(last)) if step < last && !stopped => Some(RunStatus::Unfinished),
            (Some(_), Some(_)) => Some(RunStatus::Finished),
            _ => stopped.then_some(RunStatus::Finished),
        };
        entries.retain(|entry| entry.path == "best_metric");
    } else if let Some(status) = mlflow_status {
        sheet.file.format = "mlflow_run";
        sheet.file.status = row::status(status.to_ascii_lowercase().as_bytes());
        keep_under(&mut entries, &["run/data/metrics/", "data/metrics/"]);
    } else if has(&|path| path.starts_with("results/") && path.matches('/').count() >= 2)
        && has(&|path| {
            path.starts_with("versions/")
                || (path.starts_with("results/") && (path.contains("_stderr") || path.contains(',')))
        })
    {
        sheet.file.format = "lm_eval";
        keep_under(&mut entries, &["results/"]);
    } else if has(&|path| matches!(path, "_step" | "_runtime" | "_timestamp") || path.starts_with("_wandb")) {
        sheet.file.format = "wandb_summary";
        entries.retain(|entry| !entry.path.starts_with("_wandb"));
    } else if has(&|path| path.ends_with("_samples_per_second")) {
        sheet.file.format = "hf_results";
    } else if let Some(columns) = data_frame(&entries) {
        entries = columns;
    }
    entries
}

/// Lists of one length share their rows; the single values are one more row.
fn fill(entries: &[Entry], sheet: &mut Sheet) -> Result<(), ReadError> {
    let mut groups: Vec<((bool, usize), Vec<&Entry>)> = Vec::new();
    for entry in entries {
        let shape = (!entry.is_list, entry.count);
        match groups.binary_search_by_key(&shape, |group| group.0) {
            Ok(place) => groups[place].1.push(entry),
            Err(place) => groups.insert(place, (shape, vec![entry])),
        }
    }
    let mut seen = Vec::new();
    for ((is_single, count), group) in groups {
        if is_single && sheet.kind == Kind::Undecided {
            sheet.kind = Kind::Log;
        }
        let mut columns = Vec::new();
        for entry in group {
            let own_from = if is_single { 0 } else { entry.path.rfind('/').map_or(0, |slash| slash + 1) };
            let name = if entry.path.is_empty() { "value" } else { &entry.path };
            // A lone `value` is a metric by that name, whatever stands beside it.
            let is_label = is_single && matches!(names::role(name), Role::Key | Role::Value);
            let id = sheet.column(name.as_bytes(), (!is_label).then_some(own_from))?;
            seen.resize(sheet.columns.len(), false);
            if std::mem::replace(&mut seen[id], true) {
                sheet.refuse_duplicate(id, entry.line);
            }
            columns.push((id, entry.line, entry.values()));
        }
        for _ in 0..count {
            let mut row_line = 0;
            for (id, line, values) in &mut columns {
                sheet.set(*id, values.next().unwrap_or_default(), *line);
                row_line = *line;
            }
            sheet.end_row(row_line)?;
        }
    }
    Ok(())
}

/// Keeps the entries under one of these prefixes, by their names inside it.
fn keep_under(entries: &mut Vec<Entry>, prefixes: &[&str]) {
    entries.retain_mut(|entry| {
        let prefix = prefixes.iter().find(|prefix| entry.path.starts_with(**prefix));
        prefix.inspect(|prefix| drop(entry.path.drain(..prefix.len()))).is_some()
    });
}

/// The columns of what pandas writes by default: `{"loss": {"0": 0.9, "1": 0.7}}`, with its rows in any order.
fn data_frame(entries: &[Entry]) -> Option<Vec<Entry>> {
    let (mut columns, mut rows): (Vec<Entry>, Vec<usize>) = Default::default();
    for entry in entries.iter().filter(|entry| !names::is_search_parameter(&entry.path)) {
        let (name, row) = entry.path.rsplit_once('/').filter(|_| !entry.is_list)?;
        let row = row.parse().ok()?;
        if columns.last().is_none_or(|column| column.path != name) {
            columns.push(Entry::new(name.as_bytes(), entry.line, true));
        }
        if columns.len() == 1 {
            rows.push(row);
        }
        let column = columns.last_mut().filter(|column| rows.get(column.count) == Some(&row))?;
        column.push(entry.values().next()?);
    }
    // Other numbers are more likely names, as in `{"recall": {"5": 0.4, "10": 0.6}}`.
    (columns.len() > 1 && rows.iter().all(|row| *row < rows.len())).then_some(columns)
}
