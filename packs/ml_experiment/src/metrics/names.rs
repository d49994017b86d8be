//! What a name in a file means, and which name the user meant.

use super::{Metric, MetricFile, ReadError, error::quote, source::narrow};

/// How many names a message lists.
const MAX_NAMED: usize = 5;
/// Names that count a run's progress, the finest first.
const AXES: [&str; 21] = [
    "global_step",
    "step",
    "_step",
    "current_steps",
    "total_timesteps",
    "timestep",
    "num_updates",
    "iteration",
    "iter",
    "itr",
    "training_iteration",
    "epoch",
    "round",
    "boosting_round",
    "episode",
    "generation",
    "timesteps",
    "number",
    "trial",
    "trial_number",
    "trial_id",
];
pub const STEP: u8 = 1;
pub const EPOCH: u8 = 11;
/// This axis and the later ones number trials, and order nothing outside a search.
pub const TRIAL: u8 = 17;

// Lists of words are strings, which take less code than arrays.
/// Names that say what a row was measured on, or of.
const SPLITS: &str = "phase split mode stage subset hf_subset set dataset task tasks task_name \
                      prompt_name language lang class category model model_name classifier \
                      estimator run run_id run_name config arm method variant experiment table \
                      configuration algorithm algo optimizer arch architecture backbone max_depth \
                      n_estimators n_layers num_layers hidden_size";
const FOLDS: &str = "fold fold_id fold_idx cv_fold kfold";
pub const TRAINING: &str = "train training";
pub const VALIDATION: &str = "val valid validation dev eval test";
const MEASUREMENTS: &str = "loss losses logloss mlogloss acc accs accuracy accuracies auc auroc f1 \
                            precision recall mae mse rmse mape r2 error err ppl perplexity bleu \
                            rouge wer cer iou miou dice map reward score ndcg mrr top1 top5 psnr \
                            ssim kl entropy latency grad";
/// With one of these words, a name such as `loss_weight` or `train_size` is a setting.
const SETTINGS: &str = "size sizes weight samples fraction split ratio type fn function steps clip";
/// The columns that trackers add of their own.
const BOOKKEEPING: &str = "user notes tags created sweep source_type source_name experiment_id \
                           artifact_uri lifecycle_stage pid hostname node_ip logdir done split \
                           checkpoint_dir_name iterations_since_restore fit_order id fit_time";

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
    /// A key beside a `value` column, and otherwise like `Split`.
    Name,
    /// The standard error of the row's value.
    Stderr,
    /// A data frame's index, which is like `Split` where it is text.
    Index,
}

impl Role {
    pub fn is_label(self) -> bool {
        matches!(
            self,
            Self::Split | Self::Trial(_) | Self::Name | Self::Index
        )
    }
}

/// Whether a list of words, separated by spaces, has this one.
#[inline(never)]
pub fn is_in(word: &str, list: &str) -> bool {
    list.as_bytes()
        .split(|&byte| byte == b' ')
        .any(|own| own == word.as_bytes())
}

pub fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|letter: char| !letter.is_ascii_alphanumeric())
}

pub fn is_fold(name: &str) -> bool {
    is_in(name, FOLDS)
}

/// Whether a loose name is that of something measured, and not of something set.
pub fn is_measurement(name: &str) -> bool {
    let has = |list| words(name).any(|word| is_in(word, list));
    (has(MEASUREMENTS) || has(TRAINING) || has(VALIDATION))
        && !has(SETTINGS)
        && !name.ends_with("score_time")
}

/// Whether a loose name is that of something which a run does not change.
pub fn is_setting(name: &str) -> bool {
    let is_run_name =
        name.ends_with("_name") && !name.contains("checkpoint") && !name.contains("file");
    is_run_name && !is_in(name, SPLITS) && name != "metric_name"
        || is_in(
            name,
            "dropout batch_size weight_decay hidden_dim hidden_units units num_leaves",
        )
}

/// scikit-learn's `fit_time` is none, as its rows are folds.
pub fn is_time(name: &str) -> bool {
    let times = "time timestamp date datetime seconds secs elapsed duration runtime";
    words(name).any(|word| is_in(word, times)) && !name.ends_with("fit_time")
}

pub fn is_bookkeeping(name: &str) -> bool {
    is_in(name, BOOKKEEPING) || is_time(name) || name.starts_with('_') || name.starts_with("tags.")
}

/// Whether a cell names a row that sums up the others.
pub fn is_total(cell: &[u8]) -> bool {
    let words = ["total", "sum", "mean", "average", "avg", "median", "std"];
    words
        .iter()
        .any(|word| word.as_bytes().eq_ignore_ascii_case(cell))
}

/// The parameter in a column that MLflow, Ray Tune, W&B, Optuna or scikit-learn marks as one.
pub fn parameter(name: &str) -> Option<&str> {
    let nested = name
        .split_once(['/', '.'])
        .filter(|(parent, _)| is_settings(parent));
    (nested.map(|(_, own)| own))
        .or_else(|| name.strip_prefix("params_"))
        .or_else(|| name.strip_prefix("param_"))
}

/// A metric's name without the prefix that a tracker's export gives it.
pub fn unprefixed(name: &str) -> &str {
    let prefixes = ["metrics.", "summary.", "summary/"];
    prefixes
        .iter()
        .find_map(|it| name.strip_prefix(it))
        .unwrap_or(name)
}

/// The statistic in a name such as `acc/max`, where `acc` was asked for.
pub fn statistic<'a>(name: &'a str, asked: &str) -> Option<&'a str> {
    let (metric, statistic) = name.rsplit_once(['/', '.'])?;
    (is_in(statistic, "max min mean last best") && fit(metric, asked).is_some())
        .then_some(statistic)
}

pub fn role(name: &str) -> Role {
    let name = loose(name);
    // As Stable-Baselines3, W&B and fairseq spell their counts.
    let count = match name.split_once('/') {
        Some(("time" | "train" | "trainer", own)) => own,
        _ if name.ends_with("_num_updates") => "num_updates",
        _ => &name,
    };
    if let Some(rank) = AXES.iter().position(|axis| *axis == count) {
        return if (rank as u8) < TRIAL {
            Role::Axis(rank as u8)
        } else {
            Role::Trial(rank as u8)
        };
    }
    match name.split_once(['/', '.']).unwrap_or(("", &name)) {
        ("", "timestamp" | "_timestamp" | "_runtime" | "wall_time") => Role::Clock,
        ("info", "status") | ("", "state" | "status" | "trial_state" | "trial_status") => {
            Role::State
        }
        ("", "pruned" | "is_pruned") => Role::Pruned,
        ("", name) if is_in(name, SPLITS) || is_fold(name) => Role::Split,
        ("info", "run_id") => Role::Split,
        ("", "name") => Role::Name,
        ("", "index" | "level_0" | "level_1" | "level_2") => Role::Index,
        ("", "stderr" | "std_err" | "std_error" | "standard_error") => Role::Stderr,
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

/// Whether a JSON path lies in scikit-learn's parameter columns, whose cells may be lists and
/// objects.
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
    // A tracker's export, or a chart of W&B's, whose columns are `RUN - METRIC`.
    let exported = name
        .rsplit_once("_-_")
        .map_or(unprefixed(&name), |(_, own)| own);
    if exported.len() < name.len() && name != asked {
        return fit(exported, &asked).map(|fit| fit + 3);
    }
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
    let names = file
        .metrics
        .iter()
        .map(|metric| &metric.name)
        .chain(&file.other_names);
    let nearest = nearest(names, asked);
    if nearest.is_empty() {
        return "The file holds no other metric.".into();
    }
    format!("The nearest names: {nearest}. `metrics --file` without `--metric` lists more.")
}

/// The names most like the one asked for, as a list.
pub fn nearest<'a>(names: impl Iterator<Item = &'a String>, asked: &str) -> String {
    let short = |name: &str| loose(name).chars().take(100).collect::<String>();
    let asked = short(asked);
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
    list(nearest.into_iter().map(|near| near.1))
}

pub fn list<'a>(names: impl Iterator<Item = &'a String>) -> String {
    names
        .take(MAX_NAMED)
        .map(|name| quote(name.as_bytes()))
        .collect::<Vec<_>>()
        .join(", ")
}
