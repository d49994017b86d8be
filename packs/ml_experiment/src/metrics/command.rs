//! `metrics`: shows what a file holds.

use loopx_sdk::{Object, prelude::*};

use super::{Decimal, Metric, MetricFile, Options, Point, ReadError, Selection, Warning};
use crate::board::Direction;

/// A longer list costs an agent more than it tells.
const MAX_LISTED: usize = 300;

/// Show what a metric file holds, or one metric's last and best values.
#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// A file that a training tool wrote. Its format is recognised by its content.
    file: File,
    /// The metric to show. Without it, all are listed.
    metric: Option<Text>,
    /// Which way the metric improves. Without it there is no best value.
    direction: Option<Switch<Direction>>,
    /// The decimal mark, for a file in which 1,234 could be read both ways.
    decimal: Option<Decimal>,
    /// The column that counts steps, where its name does not say so.
    step_column: Option<Text>,
}

impl ReadError {
    /// Keeps the code and the hint, which `?` would lose.
    pub fn into_failure(self) -> Failure {
        Failure::new(self.code, self.message, self.hint)
    }
}

pub fn run(arguments: Arguments) -> Result<Reply> {
    let Arguments {
        file,
        metric,
        direction,
        decimal,
        step_column,
    } = arguments;
    let metric = metric.map(String::from);
    let higher = direction.map(|direction| direction.is_higher());
    if metric.is_none() && higher.is_some() {
        return Err(Failure::invalid(
            "a direction belongs to one metric",
            "Add `--metric NAME`, or give no direction.",
        ));
    }
    let select = metric
        .clone()
        .zip(higher)
        .map(|(metric, higher_is_better)| Selection {
            metric,
            higher_is_better,
            best: true,
        });
    let options = Options {
        wanted: metric.iter().cloned().collect(),
        select,
        decimal,
        step_column: step_column.map(String::from),
        others: false,
    };
    let found =
        super::read(file.reader(), file.name(), &options).map_err(ReadError::into_failure)?;

    let mut reply = Object::new();
    put(&mut reply, "file", Some(found.name.as_str()));
    put(&mut reply, "format", Some(found.format));
    put(
        &mut reply,
        "run_status",
        found.status.map(|status| json!(status)),
    );
    put(&mut reply, "seed", found.seed);
    let mut warnings = found.warnings.clone();
    match metric {
        Some(name) => {
            let metric = found.metric(&name).map_err(ReadError::into_failure)?;
            if metric.diverged {
                let message =
                    "the latest value is NaN or infinite; `last` is the last finite one".into();
                warnings.push(Warning {
                    code: "diverged",
                    message,
                });
            }
            put(&mut reply, "metric", Some(in_full(metric, higher)));
        }
        None => list(&found, &mut reply),
    }
    put(&mut reply, "notes", Some(json!(warnings)));
    Reply::new(&reply)
}

fn put(object: &mut Object, key: &str, value: Option<impl Into<Value>>) {
    object.extend(value.map(|value| (key.to_owned(), value.into())));
}

fn value(point: Option<Point>) -> Value {
    point.map(|point| point.value).into()
}

fn step(point: Option<Point>) -> Option<Value> {
    let step = point?.step?;
    Some(if step.fract() == 0.0 && step.abs() < 1e15 {
        (step as i64).into()
    } else {
        step.into()
    })
}

fn in_brief(metric: &Metric) -> Object {
    let mut shown = Object::new();
    put(&mut shown, "name", Some(metric.name.as_str()));
    put(&mut shown, "count", Some(metric.count));
    put(&mut shown, "last", Some(value(metric.last)));
    put(
        &mut shown,
        "min",
        (metric.count > 1).then(|| value(metric.min)),
    );
    put(
        &mut shown,
        "max",
        (metric.count > 1).then(|| value(metric.max)),
    );
    put(&mut shown, "stderr", metric.stderr);
    put(
        &mut shown,
        "non_finite",
        Some(metric.non_finite).filter(|count| *count > 0),
    );
    put(&mut shown, "diverged", metric.diverged.then_some(true));
    shown
}

fn in_full(metric: &Metric, higher_is_better: Option<bool>) -> Object {
    let best = higher_is_better.and_then(|higher| metric.best(higher));
    let mut shown = in_brief(metric);
    for (key, point) in [
        ("min", metric.min),
        ("max", metric.max),
        ("first", metric.first),
        ("best", best),
    ] {
        put(&mut shown, key, Some(value(point)));
    }
    put(&mut shown, "best_step", step(best));
    put(&mut shown, "last_step", step(metric.last));
    put(&mut shown, "non_finite", Some(metric.non_finite));
    put(&mut shown, "diverged", Some(metric.diverged));
    put(
        &mut shown,
        "folds",
        Some(metric.folds.as_slice()).filter(|folds| !folds.is_empty()),
    );
    shown
}

fn list(found: &MetricFile, reply: &mut Object) {
    let listed: Vec<_> = found
        .metrics
        .iter()
        .take(MAX_LISTED)
        .map(in_brief)
        .collect();
    put(reply, "metrics", Some(listed));
    put(
        reply,
        "not_listed",
        found
            .metrics
            .len()
            .checked_sub(MAX_LISTED)
            .filter(|count| *count > 0),
    );
}
