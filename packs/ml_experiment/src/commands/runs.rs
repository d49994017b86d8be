//! `runs`: what is recorded, the best first. A rank is no verdict.

use loopx_sdk::prelude::*;

use crate::board::{Board, Direction};
use crate::compact::{moved, object, reply, sort};
use crate::run::{Params, Run, Split, Status};
use crate::study::Study;
use crate::window::Window;
use crate::words::{self, name_of, or_dash};
use crate::{stats, stored};

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The experiment; the latest unless given.
    experiment_id: Option<Token>,
    /// List only this arm's runs.
    arm: Option<Token>,
    /// Eval unless given.
    split: Option<Split>,
    /// List only the runs with this parameter, as NAME=VALUE.
    param: Vec<Text>,
    /// List only the runs that were trained on this data.
    train_window: Option<Text>,
    /// List only the runs that were evaluated on this data.
    eval_window: Option<Text>,
    /// List only the runs whose code reference begins with this.
    code_ref: Option<Ref>,
    /// List only the runs with this status.
    status: Option<Status>,
    /// List only the runs that got at least this far, in epochs where they count any, else steps.
    min_length: Option<f64>,
    /// List only the runs that got at most this far.
    max_length: Option<f64>,
    /// List only the runs that were evaluated on this many samples.
    samples: Option<u64>,
    /// The metric to show, in place of the board's.
    metric: Option<Text>,
    /// Which way is better. Where no board says, the runs are not ranked without it.
    direction: Option<Switch<Direction>>,
    /// The most arms and the most runs to list; 10 unless given.
    limit: Option<usize>,
}

pub fn run(given: &Arguments, official: Option<&Board>, cx: &Context) -> Result<Reply> {
    let mut study = stored::existing_study(cx, given.experiment_id.as_deref())?;
    let names = arms(&study, given.arm.as_deref())?;
    let metric = given
        .metric
        .as_deref()
        .or(official.map(|board| &*board.primary_metric));
    let direction = direction(given, metric, official, &study)?;
    let (is_named, metric) = (metric.is_some(), metric.unwrap_or_default());
    let filter = Filter::of(given)?;
    study.runs.retain(|run| filter.admits(run));
    study.withdrawn.retain(|run| filter.admits(run));
    // What has no value goes last. Without a metric, that keeps the order of recording.
    let rank = |value: Option<f64>| {
        direction
            .zip(value)
            .map_or(f64::INFINITY, |(direction, it)| -direction.gain(it))
    };
    let (split, limit) = (given.split.unwrap_or_default(), given.limit.unwrap_or(10));

    let mut arms: Vec<Value> = names
        .iter()
        .filter_map(|arm| summary(arm, &study.runs_of(arm, split), metric))
        .collect();
    sort(&mut arms, |a, b| {
        rank(a["mean"].as_f64()).total_cmp(&rank(b["mean"].as_f64()))
    });
    let mut runs: Vec<&Run> = names
        .iter()
        .flat_map(|arm| study.runs_of(arm, split))
        .collect();
    let counted = |run: &Run| {
        run.any_value(metric)
            .filter(|_| run.has_ended_well() && !run.has_diverged(metric))
    };
    sort(&mut runs, |a, b| {
        rank(counted(a)).total_cmp(&rank(counted(b)))
    });
    let is_asked = |run: &&Run| run.split == split && names.contains(&run.arm);
    // No limit hides these.
    let withdrawn: Vec<Value> = study
        .withdrawn
        .iter()
        .filter(is_asked)
        .map(|run| line(run, metric))
        .collect();
    let (arm_count, run_count) = (arms.len(), runs.len());
    arms.truncate(limit);
    let mut digests = Vec::new();
    let with_file = |run| {
        let mut line = line(run, metric);
        line["file_changed"] = json!(has_file_changed(run, &mut digests, cx));
        line
    };
    let runs: Vec<Value> = runs.into_iter().take(limit).map(with_file).collect();

    let order = match direction {
        Some(_) => format!("by {metric}"),
        None if is_named => format!("with {metric}, unranked: say which way is better"),
        None => "unranked: add a board, or give --metric".into(),
    };
    let card = Card::new(format!(
        "{}, {} runs {order}",
        study.experiment_id,
        split.name()
    ));
    let card = table(
        card,
        format!("{} of {arm_count} arms", arms.len()),
        &["arm", "run_count", "counted", "mean", "sd"],
        &arms,
    );
    // A column that is empty for every run is left out.
    let is_filled = |name: &&str| {
        runs.iter()
            .chain(&withdrawn)
            .any(|run| cell(run, name) != "-")
    };
    let optional = [
        "step",
        "extent",
        "params",
        "train_window",
        "eval_window",
        "code_ref",
    ];
    let mut columns = vec!["arm", "seed", "value", "status"];
    columns.extend(optional.into_iter().filter(is_filled).chain(["file"]));
    let card = table(
        card,
        format!("{} of {run_count} runs", runs.len()),
        &columns,
        &runs,
    );
    let card = if withdrawn.is_empty() {
        card
    } else {
        table(card, "Withdrawn".into(), &columns, &withdrawn)
    };
    let output = object! {
        "experiment_id": study.experiment_id,
        "split": split,
        "metric": is_named.then_some(metric),
        "arm_count": arm_count,
        "run_count": run_count,
        "arms": arms,
        "runs": runs,
        "withdrawn": withdrawn,
    };
    Ok(reply(output, card))
}

/// Which way the metric is better, if the flags or the board say.
fn direction(
    given: &Arguments,
    metric: Option<&str>,
    board: Option<&Board>,
    study: &Study,
) -> Result<Option<Direction>> {
    let has = |run: &Run, name: &str| run.reading(name).is_some() || run.any_value(name).is_some();
    let is_unknown = |name: &&str| study.runs.iter().all(|run| !has(run, name));
    let unknown = given.metric.as_deref().filter(is_unknown);
    if unknown.is_some() || (metric.is_none() && given.direction.is_some()) {
        let names = study
            .runs
            .iter()
            .flat_map(|run| run.metrics.keys().chain(run.other_metrics.keys()));
        let choices = words::choices(
            unknown.unwrap_or_default(),
            &names.cloned().collect::<Vec<_>>(),
        );
        return Err(match unknown {
            Some(name) => Failure::new("unknown_metric", format!("no run has `{name}`"), choices),
            None => Failure::new(
                "no_board",
                "no board names the primary metric",
                format!("Give --metric. {choices}"),
            ),
        });
    }
    let of_board = board.and_then(|board| {
        let guardrails = board
            .guardrails
            .iter()
            .map(|rule| (&rule.metric, rule.direction));
        let mut all = [(&board.primary_metric, board.direction)]
            .into_iter()
            .chain(guardrails);
        all.find(|it| Some(it.0.as_str()) == metric).map(|it| it.1)
    });
    Ok(given.direction.map(|it| it.0).or(of_board))
}

struct Filter<'a> {
    given: &'a Arguments,
    params: Params,
    windows: [Option<Window>; 2],
}

impl<'a> Filter<'a> {
    fn of(given: &'a Arguments) -> Result<Self> {
        let window = |flag, label: &Option<Text>| {
            label
                .as_ref()
                .map(|it| Window::of_flag(flag, it))
                .transpose()
        };
        Ok(Self {
            given,
            params: super::params(&given.param)?,
            windows: [
                window("train-window", &given.train_window)?,
                window("eval-window", &given.eval_window)?,
            ],
        })
    }

    fn admits(&self, run: &Run) -> bool {
        let (given, extent) = (self.given, &run.extent);
        let has_param = |(name, value): (&String, &String)| {
            let number = value.parse::<f64>().ok();
            run.params
                .get(name)
                .is_some_and(|own| own == value || (number.is_some() && own.parse().ok() == number))
        };
        let has_windows = || {
            let own = run.windows();
            let mut pairs = self.windows.iter().zip([own.train, own.eval]);
            pairs.all(|(asked, own)| {
                asked
                    .as_ref()
                    .is_none_or(|asked| own.is_some_and(|own| own.matches(asked)))
            })
        };
        let (length, code_ref) = (
            extent.epochs.or(extent.steps),
            run.lineage.code_ref.as_ref(),
        );
        self.params.iter().all(has_param)
            && given
                .code_ref
                .as_ref()
                .is_none_or(|it| code_ref.is_some_and(|own| own.starts_with(it.as_str())))
            && given.status.is_none_or(|status| status == run.status)
            && given
                .min_length
                .is_none_or(|least| length.is_some_and(|it| it >= least))
            && given
                .max_length
                .is_none_or(|most| length.is_some_and(|it| it <= most))
            && given
                .samples
                .is_none_or(|samples| extent.samples == Some(samples))
            && (self.windows.iter().all(Option::is_none) || has_windows())
    }
}

/// `None` where the pack cannot open the file: it is gone, or outside the goal's `read_scope`.
fn has_file_changed<'a>(
    run: &'a Run,
    digests: &mut Vec<(&'a str, Option<String>)>,
    cx: &Context,
) -> Option<bool> {
    let lineage = &run.lineage;
    // A provider's file has a name too, but it is no path in the project.
    let is_local = !lineage.external
        && (lineage.fingerprint.is_some()
            || lineage.table_digest.is_some()
            || lineage.task_id.is_none());
    let path = lineage.file.as_deref().filter(|_| is_local)?;
    if digests.iter().all(|known| known.0 != path) {
        digests.push((path, cx.open_file(path).and_then(|file| file.digest()).ok()));
    }
    let now = digests.iter().find(|known| known.0 == path)?.1.as_ref()?;
    Some(now != lineage.table_digest.as_ref().or(lineage.digest.as_ref())?)
}

fn arms(study: &Study, only: Option<&str>) -> Result<Vec<String>> {
    let mut all = study.arms();
    for run in &study.withdrawn {
        if !all.contains(&run.arm) {
            all.push(run.arm.clone());
        }
    }
    match only {
        None => Ok(all),
        Some(arm) if all.iter().any(|known| known == arm) => Ok(vec![arm.into()]),
        Some(arm) => Err(Failure::new(
            "no_runs",
            format!("there is no arm `{arm}`"),
            words::choices(arm, &all),
        )),
    }
}

fn summary(arm: &str, runs: &[&Run], metric: &str) -> Option<Value> {
    let values: Vec<f64> = runs
        .iter()
        .filter(|run| run.has_ended_well() && !run.has_diverged(metric))
        .filter_map(|run| run.any_value(metric))
        .collect();
    let (mean, sd) = (stats::mean(&values), stats::standard_deviation(&values));
    let summary = object! {
        "arm": arm,
        "run_count": runs.len(),
        "counted": values.len(),
        "mean": mean,
        "sd": sd,
    };
    (!runs.is_empty()).then_some(summary)
}

fn line(run: &Run, metric: &str) -> Value {
    let reading = run.reading(metric);
    let diverged = run.has_ended_well() && run.has_diverged(metric);
    let mut line = object! {
        "arm": run.arm,
        "seed": run.seed,
        "value": run.any_value(metric),
        "step": reading.and_then(|reading| reading.step),
        "status": if diverged { "diverged".into() } else { name_of(run.status) },
        "file": run.lineage.file,
    };
    let mut metrics = object! {};
    for name in run.metrics.keys().chain(run.other_metrics.keys()) {
        metrics[name] = json!(run.any_value(name));
    }
    let more = object! {
        "fold": run.fold.then_some(true),
        "params": Some(&run.params).filter(|it| !it.is_empty()),
        "train_window": run.train_window,
        "eval_window": run.eval_window,
        "code_ref": run.lineage.code_ref,
        "extent": Some(&run.extent).filter(|it| !it.is_unknown()),
        "metrics": moved(metrics),
        "warnings": Some(&run.warnings).filter(|it| !it.is_empty()),
    };
    for (name, value) in more
        .as_object()
        .into_iter()
        .flatten()
        .filter(|it| !it.1.is_null())
    {
        line[name] = value.clone();
    }
    line
}

/// One field of a line, as people read it.
fn cell(line: &Value, name: &str) -> String {
    let plain = |value: &Value| match value {
        Value::String(text) => text.clone(),
        Value::Number(whole) if !whole.is_f64() => whole.to_string(),
        other => or_dash(other.as_f64()),
    };
    let field = |(name, value): (&String, &Value)| match (name.as_str(), value) {
        ("statistic", _) => (value != "last").then(|| plain(value)),
        (_, Value::Bool(_)) => Some(name.replace('_', " ")),
        (_, Value::Number(_)) => Some(format!("{} {}", name.replace('_', " "), plain(value))),
        _ => Some(format!("{name}={}", plain(value))),
    };
    let text = match &line[name] {
        Value::Object(fields) => fields
            .iter()
            .filter_map(field)
            .collect::<Vec<_>>()
            .join(", "),
        value if name == "file" && line["file_changed"] == true => {
            format!("{} (changed since)", plain(value))
        }
        value => plain(value),
    };
    if text.is_empty() { "-".into() } else { text }
}

fn table(card: Card, title: String, columns: &[&str], rows: &[Value]) -> Card {
    let rows: Vec<Vec<String>> = rows
        .iter()
        .map(|row| columns.iter().map(|name| cell(row, name)).collect())
        .collect();
    card.table(title, columns, rows)
}
