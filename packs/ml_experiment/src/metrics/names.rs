//! What a name in a file means, and which name the user meant.

use super::{Metric, MetricFile, ReadError, error::quote, source::narrow};

/// How many names a message lists.
const MAX_NAMED: usize = 5;
/// Names that count a run's progress, the finest first.
const AXES: [&str; 14] = [
    "global_step",
    "step",
    "_step",
    "current_steps",
    "iteration",
    "iter",
    "training_iteration",
    "epoch",
    "round",
    "episode",
    "number",
    "trial",
    "trial_number",
    "trial_id",
];
/// Names that say what a row was measured on, or of. One string is less code than a list.
const SPLITS: &str = "phase split mode stage subset dataset fold fold_id fold_idx cv_fold kfold task tasks task_name \
                      prompt_name model model_name classifier estimator run run_id run_name";
pub const STEP: u8 = 1;
pub const EPOCH: u8 = 7;
/// This axis and the later ones number trials, and order nothing outside a search.
const TRIAL: u8 = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Metric,
    /// A metric that has had no value yet.
    Unseen,
    /// With its place in `AXES`.
    Axis(u8),
    /// Likewise.
    Trial(u8),
    Clock,
    Seed,
    State,
    /// In a search, says whether the row's trial was pruned.
    Pruned,
    /// Says which data, model or run the row was measured on.
    Split,
    /// Names the row's metric, in a table with one value a row.
    Key,
    Value,
}

pub fn role(name: &str) -> Role {
    let name = loose(name);
    if let Some(rank) = AXES.iter().position(|axis| *axis == name) {
        return if (rank as u8) < TRIAL {
            Role::Axis(rank as u8)
        } else {
            Role::Trial(rank as u8)
        };
    }
    match name.split_once('/').unwrap_or(("", &name)) {
        ("", "timestamp" | "_timestamp" | "_runtime" | "wall_time") => Role::Clock,
        ("", "state" | "status" | "trial_state" | "trial_status") => Role::State,
        ("", "pruned" | "is_pruned") => Role::Pruned,
        ("", name) if SPLITS.split(' ').any(|split| split == name) => Role::Split,
        ("", "key" | "metric" | "metric_name" | "tag") => Role::Key,
        ("", "value") => Role::Value,
        (parent, "seed" | "random_seed" | "random_state")
            if parent.is_empty() || is_settings(parent) =>
        {
            Role::Seed
        }
        _ => Role::Metric,
    }
}

pub fn is_settings(name: &str) -> bool {
    matches!(
        name,
        "config" | "configs" | "args" | "params" | "hparams" | "hyperparameters"
    )
}

/// Whether a JSON path lies in scikit-learn's parameter columns, whose cells may be lists and objects.
pub fn is_search_parameter(path: &str) -> bool {
    path.starts_with("param_") || path.starts_with("params/")
}

/// The last key of a JSON path.
pub fn own(path: &str) -> &str {
    &path[path.rfind('/').map_or(0, |slash| slash + 1)..]
}

/// Without the differences that saving a file by hand brings.
pub fn loose(name: &str) -> String {
    let plain = |letter: char| {
        if letter.is_whitespace() {
            '_'
        } else {
            narrow(letter)
        }
    };
    name.trim()
        .chars()
        .map(plain)
        .flat_map(char::to_lowercase)
        .collect()
}

/// How well a file's name fits the one asked for; lower is better.
pub fn fit(name: &str, asked: &str) -> Option<u8> {
    if name == asked {
        return Some(0);
    }
    let (name, asked) = (loose(name), loose(asked));
    let dotted = name.replace('/', ".");
    let rest = name.strip_prefix(&asked).or(dotted.strip_prefix(&asked));
    match rest {
        Some("") => Some(1),
        // lm-evaluation-harness's filter, and the ways in which W&B sums up a metric.
        Some(rest) if rest.starts_with(',') => Some(2),
        Some(rest) => {
            let summary = rest.strip_prefix(['/', '.'])?;
            matches!(summary, "max" | "min" | "mean" | "last" | "best").then_some(2)
        }
        None => (asked.strip_suffix(",none") == Some(&name)).then_some(2),
    }
}

/// The metric whose standard error this name holds.
pub fn stderr_of(name: &str) -> Option<String> {
    let (metric, filter) = name.rsplit_once("_stderr")?;
    (filter.is_empty() || filter.starts_with(',')).then(|| format!("{metric}{filter}"))
}

/// The metric of which this name holds one fold, and that fold's number.
pub fn fold_of(name: &str) -> Option<(String, u32)> {
    let name = loose(name);
    let (parent, own) = name.split_at(if name.starts_with("split") {
        0
    } else {
        name.len() - own(&name).len()
    });
    let (fold, metric) = own.strip_prefix("split")?.split_once('_')?;
    Some((format!("{parent}mean_{metric}"), fold.parse().ok()?))
}

pub fn resolve<'a>(file: &'a MetricFile, asked: &str) -> Result<&'a Metric, ReadError> {
    let readable = file.metrics.iter().map(|metric| (&metric.name, Ok(metric)));
    let unreadable = file
        .unreadable
        .iter()
        .map(|(name, error)| (name, Err(error)));
    let mut fits: Vec<_> = readable
        .chain(unreadable)
        .filter_map(|(name, found)| Some((fit(name, asked)?, name, found)))
        .collect();
    let closest = fits.iter().map(|found| found.0).min();
    fits.retain(|found| Some(found.0) == closest);
    let shown = quote(asked.as_bytes());
    let error = match fits.as_slice() {
        [(_, _, found)] => return found.map_err(ReadError::clone),
        [] => ReadError::new(
            "unknown_metric",
            format!("there is no metric {shown}"),
            suggest(file, asked),
        ),
        _ => ReadError::new(
            "ambiguous_metric",
            format!(
                "{shown} could be {}",
                list(fits.iter().map(|found| found.1))
            ),
            "Give one of these names exactly.",
        ),
    };
    Err(error.in_file(&file.name))
}

fn suggest(file: &MetricFile, asked: &str) -> String {
    let short = |name: &str| loose(name).chars().take(100).collect::<String>();
    let asked = short(asked);
    let names = file
        .metrics
        .iter()
        .map(|metric| &metric.name)
        .chain(&file.other_names);
    // Ordered by likeness, then by place in the file.
    let mut nearest: Vec<(f64, &String)> = Vec::new();
    for name in names.take(20_000) {
        let known = short(name);
        let likeness =
            strsim::jaro_winkler(&known, &asked) + f64::from(u8::from(known.contains(&asked)));
        nearest.insert(
            nearest.iter().take_while(|near| near.0 >= likeness).count(),
            (likeness, name),
        );
        nearest.truncate(MAX_NAMED);
    }
    if nearest.is_empty() {
        return "The file holds no other metric.".into();
    }
    format!(
        "The nearest names: {}. `metrics --file` without `--metric` lists more.",
        list(nearest.into_iter().map(|near| near.1))
    )
}

pub fn list<'a>(names: impl Iterator<Item = &'a String>) -> String {
    names
        .take(MAX_NAMED)
        .map(|name| quote(name.as_bytes()))
        .collect::<Vec<_>>()
        .join(", ")
}
