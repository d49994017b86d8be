//! The metric readers, on files made for these tests.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod command;
mod damage;
mod formats;
mod fuzz;
mod histories;
mod lists;
mod logs;
mod saved;
mod searches;
mod selection;

use loopx_pack_ml_experiment::metrics::{
    self, Metric, MetricFile, Options, Point, ReadError, Selection,
};

const EVENTS: &[u8] = include_bytes!("fixtures/scalars.tfevents");

fn try_read(bytes: impl AsRef<[u8]>, options: &Options) -> Result<MetricFile, ReadError> {
    metrics::read(bytes.as_ref(), "score", options)
}

fn read(bytes: impl AsRef<[u8]>) -> MetricFile {
    try_read(bytes, &Options::default()).unwrap()
}

fn metric(bytes: impl AsRef<[u8]>, name: &str) -> Metric {
    read(bytes).metric(name).unwrap().clone()
}

/// Why this metric cannot be read, whether the fault is its own or the file's.
fn refusal(bytes: impl AsRef<[u8]>, name: &str) -> ReadError {
    let options = Options {
        wanted: vec![name.into()],
        ..Options::default()
    };
    try_read(bytes, &options)
        .and_then(|file| file.metric(name).cloned())
        .unwrap_err()
}

/// Selects by a metric for which higher is better.
fn selecting(metric: &str, best: bool) -> Options {
    Options {
        select: Some(Selection {
            metric: metric.into(),
            higher_is_better: true,
            best,
        }),
        ..Options::default()
    }
}

fn at(step: impl Into<f64>, value: f64) -> Option<Point> {
    Some(Point {
        value,
        step: Some(step.into()),
    })
}

fn last(file: &MetricFile, name: &str) -> f64 {
    file.metric(name).unwrap().last.unwrap().value
}

fn names(file: &MetricFile) -> Vec<&str> {
    file.metrics
        .iter()
        .map(|metric| metric.name.as_str())
        .collect()
}

fn warnings(file: &MetricFile) -> Vec<&str> {
    file.warnings.iter().map(|warning| warning.code).collect()
}
