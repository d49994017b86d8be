//! The JSON documents of known tools: what they say of the run, and which entries are metrics.

use super::{
    ReadError, RunStatus,
    document::Entry,
    frame, kind,
    names::{self, Role},
    sheet::Sheet,
    tokens::CUT_SHORT,
};

/// Notes the tool that wrote the document, and gives the entries that are its metrics.
pub fn recognise(mut entries: Vec<Entry>, sheet: &mut Sheet) -> Result<Vec<Entry>, ReadError> {
    if text(&entries, "next_page_token").is_some() {
        let hint = "Fetch every page and join their lists, or ask with a larger `max_results`.";
        return Err(ReadError::new(
            CUT_SHORT,
            "it is one page of a longer reply",
            hint,
        ));
    }
    let text = |path: &str| text(&entries, path);
    let has = |test: &dyn Fn(&str) -> bool| {
        entries
            .iter()
            .any(|entry| entry.count == 1 && test(&entry.path))
    };
    let mlflow_status = text("run/info/status")
        .or_else(|| text("info/status").filter(|_| sheet.file.format == "mlflow_run"));
    if sheet.file.format == "hf_trainer_state" {
        read_trainer_state(&entries, sheet);
        entries.retain(|entry| entry.path == "best_metric");
    } else if let Some(status) = mlflow_status {
        sheet.file.format = "mlflow_run";
        sheet.file.status = kind::status(status.as_bytes());
        let stage = text("run/info/lifecycle_stage").or_else(|| text("info/lifecycle_stage"));
        if stage.is_some_and(|stage| stage == "deleted") {
            sheet.mark_deleted();
        }
        keep_under(&mut entries, &["run/data/metrics/", "data/metrics/"]);
    } else if has(&|path| path.starts_with("results/") && path.matches('/').count() >= 2)
        && has(&|path| {
            path.starts_with("versions/")
                || (path.starts_with("results/")
                    && (path.contains("_stderr") || path.contains(',')))
        })
    {
        sheet.file.format = "lm_eval";
        read_sample_counts(&entries, sheet);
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
    // In a summary, a list holds classes or bins, and no history.
    if matches!(
        sheet.file.format,
        "lm_eval" | "wandb_summary" | "hf_results"
    ) {
        keep_lists_of(&mut entries, 1);
    }
    Ok(entries)
}

fn text(entries: &[Entry], path: &str) -> Option<String> {
    let found = entries.iter().find(|entry| entry.path == path);
    found
        .map(Entry::text)
        .filter(|text| !matches!(text.as_str(), "" | "null"))
}

fn number(entries: &[Entry], path: &str) -> Option<f64> {
    text(entries, path)?
        .parse()
        .ok()
        .filter(|it: &f64| it.is_finite())
}

/// A preempted trainer also sets `should_training_stop` and writes its closing summary, so only
/// the callback's own count shows early stopping. Versions before 4.41 save no callbacks.
fn read_trainer_state(entries: &[Entry], sheet: &mut Sheet) {
    let callback = |key| {
        number(
            entries,
            &format!("stateful_callbacks/EarlyStoppingCallback/{key}"),
        )
    };
    let patience = callback("args/early_stopping_patience");
    let waited = callback("attributes/early_stopping_patience_counter");
    let saves_callbacks = entries
        .iter()
        .any(|it| it.path.starts_with("stateful_callbacks/"));
    let has_ended = !saves_callbacks && sheet.knows(b"train_runtime");
    let is_stopped = waited
        .zip(patience)
        .is_some_and(|(waited, patience)| waited >= patience)
        || (has_ended && text(entries, "best_metric").is_some());
    let planned = number(entries, "max_steps").filter(|steps| *steps > 0.0);
    sheet.file.planned_steps = planned;
    match number(entries, "global_step").zip(planned) {
        Some((step, planned)) if step < planned && !is_stopped && !has_ended => {
            sheet.fall_short(format!("it reached {step} of {planned} steps"));
        }
        None if !is_stopped && !has_ended => {}
        progress => {
            sheet.file.status = Some(RunStatus::Finished);
            sheet.file.stopped_early =
                is_stopped && progress.is_none_or(|(step, planned)| step < planned);
        }
    }
}

/// The counts of lm-evaluation-harness and lighteval. Older files state only a limit.
fn read_sample_counts(entries: &[Entry], sheet: &mut Sheet) {
    for entry in entries {
        let between = |start, end| entry.path.strip_prefix(start)?.strip_suffix(end);
        let task = between("n-samples/", "/effective")
            .or_else(|| between("config_tasks/", "/effective_num_docs"));
        let count = task.and_then(|task| Some((names::loose(task), entry.text().parse().ok()?)));
        sheet.file.task_samples.extend(count);
    }
    let limit =
        number(entries, "config/limit").or_else(|| number(entries, "config_general/max_samples"));
    if let Some(limit) = limit.filter(|_| sheet.file.task_samples.is_empty()) {
        sheet.note_limit(limit);
    }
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
