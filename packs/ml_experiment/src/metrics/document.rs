//! The single values and lists of numbers in a JSON document, by the tool that wrote it.

use super::{
    ReadError, RunStatus,
    error::quote,
    frame,
    kind::{self, Kind},
    names::{self, Role},
    sheet::Sheet,
    source::decode,
};

/// A value or a list of values, under its keys joined by slashes.
pub struct Entry {
    pub path: String,
    pub line: u64,
    pub is_list: bool,
    pub count: usize,
    /// Each value's text, ended by a line feed.
    values: Vec<u8>,
}

impl Entry {
    pub fn new(path: &[u8], line: u64, is_list: bool) -> Self {
        Self {
            path: decode(path),
            line,
            is_list,
            count: 0,
            values: Vec::new(),
        }
    }

    pub fn push(&mut self, text: &[u8]) {
        self.values.extend(text.iter().map(|&byte| byte.max(b' ')));
        self.values.push(b'\n');
        self.count += 1;
    }

    pub fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.values.split(|&byte| byte == b'\n')
    }

    pub fn text(&self) -> String {
        decode(self.values().next().unwrap_or_default())
    }
}

pub fn read(entries: Vec<Entry>, sheet: &mut Sheet) -> Result<(), ReadError> {
    let mut entries = recognise(entries, sheet);
    // In a summary, a list holds classes or bins, and no history.
    if matches!(
        sheet.file.format,
        "lm_eval" | "wandb_summary" | "hf_results"
    ) {
        keep_lists_of(&mut entries, 1);
    }
    fill(&entries, sheet)
}

/// Notes the tool that wrote the document, and gives the entries that are its metrics.
fn recognise(mut entries: Vec<Entry>, sheet: &mut Sheet) -> Vec<Entry> {
    let text = |path: &str| {
        entries
            .iter()
            .find(|entry| entry.path == path)
            .map(Entry::text)
    };
    let has = |test: &dyn Fn(&str) -> bool| {
        entries
            .iter()
            .any(|entry| entry.count == 1 && test(&entry.path))
    };
    let mlflow_status = text("run/info/status")
        .or_else(|| text("info/status").filter(|_| sheet.file.format == "mlflow_run"));
    if sheet.file.format == "hf_trainer_state" {
        let number = |path| text(path).and_then(|text| text.parse::<f64>().ok());
        // Early stopping ends a run before `max_steps`, with the closing summary or the stop flag.
        let stopped = sheet.knows(b"train_runtime")
            || text("stateful_callbacks/TrainerControl/args/should_training_stop")
                .is_some_and(|flag| flag == "true");
        sheet.file.status = match (
            number("global_step"),
            number("max_steps").filter(|steps| *steps > 0.0),
        ) {
            (Some(step), Some(last)) if step < last && !stopped => Some(RunStatus::Unfinished),
            (Some(_), Some(_)) => Some(RunStatus::Finished),
            _ => stopped.then_some(RunStatus::Finished),
        };
        entries.retain(|entry| entry.path == "best_metric");
    } else if let Some(status) = mlflow_status {
        sheet.file.format = "mlflow_run";
        sheet.file.status = kind::status(status.as_bytes());
        keep_under(&mut entries, &["run/data/metrics/", "data/metrics/"]);
    } else if has(&|path| path.starts_with("results/") && path.matches('/').count() >= 2)
        && has(&|path| {
            path.starts_with("versions/")
                || (path.starts_with("results/")
                    && (path.contains("_stderr") || path.contains(',')))
        })
    {
        sheet.file.format = "lm_eval";
        keep_under(&mut entries, &["results/"]);
    } else if has(&|path| {
        matches!(path, "_step" | "_runtime" | "_timestamp") || path.starts_with("_wandb")
    }) {
        sheet.file.format = "wandb_summary";
        entries.retain(|entry| !entry.path.starts_with("_wandb"));
    } else if has(&|path| path.ends_with("_samples_per_second"))
        && !entries
            .iter()
            .any(|entry| entry.count > 1 && matches!(names::role(&entry.path), Role::Axis(_)))
    {
        sheet.file.format = "hf_results";
    } else if let Some(columns) = frame::columns(&entries) {
        entries = columns;
    } else if let Some(ranks) = entries
        .iter()
        .find(|entry| entry.count > 1 && names::own(&entry.path).starts_with("rank_test_"))
    {
        // Beside `cv_results_` there may be other lists, such as a best parameter's.
        let candidates = ranks.count;
        keep_lists_of(&mut entries, candidates);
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
        sheet.release()?;
        if is_single && sheet.kind == Kind::Undecided {
            sheet.kind = Kind::Log;
        }
        let (mut columns, mut is_history) = (Vec::new(), false);
        for entry in group {
            let own_from = if is_single {
                0
            } else {
                entry.path.len() - names::own(&entry.path).len()
            };
            let name = if entry.path.is_empty() {
                "value"
            } else {
                &entry.path
            };
            // A lone `value` is a metric by that name, whatever stands beside it.
            let is_label = is_single && matches!(names::role(name), Role::Key | Role::Value);
            let id = sheet.column(name.as_bytes(), (!is_label).then_some(own_from))?;
            seen.resize(sheet.columns.len(), false);
            if std::mem::replace(&mut seen[id], true) {
                sheet.refuse_duplicate(id, entry.line);
            }
            is_history |= matches!(
                sheet.columns[id].role,
                Role::Axis(_) | Role::Trial(_) | Role::Key | Role::Split
            ) || ["loss", "history", "epoch"]
                .iter()
                .any(|word| names::loose(name).contains(word));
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
        let doubtful = columns
            .iter()
            .map(|column| &sheet.columns[column.0])
            .find(|column| column.series.count > 1);
        if let Some(column) =
            doubtful.filter(|_| !is_history && !is_single && !sheet.kind.is_search())
        {
            let name = quote(column.name.as_bytes());
            let doubt = "if it holds classes, folds, or a mean and its spread, save the value to judge by on its own";
            sheet.warn(
                "list_without_steps",
                format_args!("the list {name} was read as a history; {doubt}"),
            );
        }
    }
    Ok(())
}

/// Drops the lists of any other length.
fn keep_lists_of(entries: &mut Vec<Entry>, count: usize) {
    entries.retain(|entry| entry.count == 1 || entry.count == count);
}

/// Keeps the entries under one of these prefixes, by their names inside it.
fn keep_under(entries: &mut Vec<Entry>, prefixes: &[&str]) {
    entries.retain_mut(|entry| {
        let prefix = prefixes
            .iter()
            .find(|prefix| entry.path.starts_with(**prefix));
        prefix
            .inspect(|prefix| drop(entry.path.drain(..prefix.len())))
            .is_some()
    });
}
