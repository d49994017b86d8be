//! `runs`: what is recorded, the best first. A rank is no verdict.

use loopx_sdk::prelude::*;

use super::Overrides;
use crate::board::{Board, Direction};
use crate::compact::{object, reply, sort};
use crate::run::{Run, Split};
use crate::study::Study;
use crate::verdict::evidence::usable;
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
    /// The metric to rank by, in place of the board's.
    metric: Option<Text>,
    /// Which way is better. Needed where no board says.
    direction: Option<Switch<Direction>>,
    /// The most arms and the most runs to list; 10 unless given.
    limit: Option<usize>,
}

pub fn run(given: &Arguments, official: Option<&Board>, cx: &Context) -> Result<Reply> {
    let study = stored::existing_study(cx, given.experiment_id.as_deref())?;
    let overrides = Overrides {
        metric: given.metric.as_deref(),
        direction: given.direction.map(|it| it.0),
        ..Overrides::default()
    };
    let can_rank = official.is_some() || given.metric.is_some() || given.direction.is_some();
    let board = can_rank
        .then(|| super::rules_for(&study, &overrides, official))
        .transpose()?
        .map(|rules| rules.board);
    let metric = board.as_ref().map_or("", |board| &board.primary_metric);
    // What has no value goes last. Without a metric, that keeps the order of recording.
    let rank = |value: Option<f64>| {
        board
            .as_ref()
            .zip(value)
            .map_or(f64::INFINITY, |(board, it)| -board.direction.gain(it))
    };
    let (split, limit) = (given.split.unwrap_or_default(), given.limit.unwrap_or(10));

    let names = arms(&study, given.arm.as_deref())?;
    let mut arms: Vec<Value> = names
        .iter()
        .filter_map(|arm| summary(arm, &study.runs_of(arm, split), metric))
        .collect();
    sort(&mut arms, |a, b| {
        rank(a["mean"].as_f64()).total_cmp(&rank(b["mean"].as_f64()))
    });
    let mut runs: Vec<Value> = names
        .iter()
        .flat_map(|arm| study.runs_of(arm, split))
        .map(|run| line(run, metric))
        .collect();
    let counted = |run: &Value| {
        run["value"]
            .as_f64()
            .filter(|_| run["status"] == "finished" || run["status"] == "unknown")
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
    runs.truncate(limit);

    let order = if can_rank {
        format!("by {metric}")
    } else {
        "unranked: add a board, or give --metric".into()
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
    let columns = ["arm", "seed", "value", "step", "status", "file"];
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
        "metric": can_rank.then_some(metric),
        "arm_count": arm_count,
        "run_count": run_count,
        "arms": arms,
        "runs": runs,
        "withdrawn": withdrawn,
    };
    Ok(reply(output, card))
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
    let values: Vec<f64> = usable(runs, metric)
        .iter()
        .filter_map(|run| run.value(metric))
        .collect();
    let (mean, sd) = (stats::mean(&values), stats::standard_deviation(&values));
    (!runs.is_empty())
        .then(|| object! { "arm": arm, "run_count": runs.len(), "counted": values.len(), "mean": mean, "sd": sd })
}

fn line(run: &Run, metric: &str) -> Value {
    let reading = run.reading(metric);
    let diverged = run.has_ended_well() && run.has_diverged(metric);
    let mut line = object! {
        "arm": run.arm,
        "seed": run.seed,
        "value": run.value(metric),
        "step": reading.and_then(|reading| reading.step),
        "status": if diverged { "diverged".into() } else { name_of(run.status) },
        "file": run.lineage.file,
    };
    if !run.warnings.is_empty() {
        line["warnings"] = json!(run.warnings);
    }
    line
}

fn table(card: Card, title: String, columns: &[&str], rows: &[Value]) -> Card {
    let cell = |value: &Value| match value {
        Value::String(text) => text.clone(),
        Value::Number(whole) if !whole.is_f64() => whole.to_string(),
        other => or_dash(other.as_f64()),
    };
    let rows: Vec<Vec<String>> = rows
        .iter()
        .map(|row| columns.iter().map(|name| cell(&row[name])).collect())
        .collect();
    card.table(title, columns, rows)
}
