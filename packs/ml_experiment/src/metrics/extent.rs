//! What a file says of how far its run got: the plan, the samples, and early stopping.

use super::{
    Length, RunStatus,
    names::{self, EPOCH, Role},
    sheet::{Column, Sheet},
};

const PLANNED_STEPS: &str = "total_steps max_steps max_iters max_iter max_iterations total_iters";
const PLANNED_EPOCHS: &str = "total_epochs max_epochs num_epochs n_epochs num_train_epochs epochs";
const SAMPLES: &str = "n n_samples num_samples samples sample_count n_examples num_examples \
                       n_questions num_questions n_eval n_test support effective_num_docs";
const LIMITS: &str = "limit eval_limit max_eval_samples";
const STOPPED: &str = "early_stopped stopped_early is_early_stopped stopped_epoch stop_reason";
const RESOURCES: &str = "n_resources budget resource";

/// Whether this module needs the column, whichever metrics were asked for.
pub fn is_needed(name: &str) -> bool {
    let name = names::loose(name);
    let own = names::own(&name);
    own.ends_with("_samples")
        || names::is_in(own, "lifecycle_stage correct total")
        || [
            PLANNED_STEPS,
            PLANNED_EPOCHS,
            SAMPLES,
            LIMITS,
            STOPPED,
            RESOURCES,
        ]
        .iter()
        .any(|list| names::is_in(own, list))
}

impl Column {
    /// Its one value, if that is a positive whole number.
    fn constant(&self) -> Option<f64> {
        let value = self.series.first();
        (!self.series.varies() && value >= 1.0 && value.fract() == 0.0).then_some(value)
    }

    /// Where its latest value lies.
    pub fn length(&self) -> Length {
        let (at, count) = (&self.series.latest_at, self.series.len());
        let epochs = Some(at.epoch).filter(|epoch| epoch.is_finite());
        // MLflow gives step 0 to every value that was logged without one.
        let is_counted = at.axis < names::TRIAL && (count < 2 || self.series.spacing() != 0.0);
        let steps = if at.axis == EPOCH || self.order.counts_per_epoch {
            None
        } else if is_counted || epochs.is_some() {
            Some(at.step)
        } else {
            (count > 1).then_some(count as f64)
        };
        Length { steps, epochs }
    }
}

impl Sheet<'_> {
    /// The columns of these names, at the top of the file or among its settings.
    fn named<'s>(&'s self, list: &'s str) -> impl Iterator<Item = (usize, &'s Column)> {
        self.columns.iter().enumerate().filter(move |(_, column)| {
            column.is_extent && {
                let name = names::loose(&column.name);
                let own = names::parameter(&name).unwrap_or(&name);
                names::is_in(own, list)
            }
        })
    }

    /// The column that says what each trial of a halving search was given.
    pub fn resources_column(&self) -> Option<usize> {
        let is_resources = |column: &Column| {
            column.is_extent && names::is_in(&names::loose(names::own(&column.name)), RESOURCES)
        };
        self.columns.iter().position(is_resources)
    }

    /// Makes the run unfinished until its owner vouches for it.
    pub fn fall_short(&mut self, reason: String) {
        if self.file.status.is_none() {
            self.file.status = Some(RunStatus::Unfinished);
            self.file.falls_short = Some(reason);
        }
    }

    pub fn report_extent(&mut self) {
        let has_stopped = self.named(STOPPED).any(|(_, column)| {
            let word = column.text.to_ascii_lowercase();
            let is_reason = column.name.ends_with("reason");
            column.series.max() > 0.0
                || word.starts_with(b"early")
                || (!is_reason && (column.varies() || word == b"true" || word == b"yes"))
        });
        self.file.stopped_early |= has_stopped;
        let is_deleted =
            |it: &Column| it.name.ends_with("lifecycle_stage") && it.text == b"deleted";
        if self.columns.iter().any(is_deleted) {
            self.mark_deleted();
        }
        for column in self.columns.iter().filter(|it| it.role == Role::Split) {
            let name = names::loose(&column.name);
            if names::is_fold(&name) && !column.varies() && !column.series.is_empty() {
                self.file.fold = Some(column.series.first() as i64);
            }
            self.file.is_holdout |=
                name == "split" && !column.varies() && column.text.eq_ignore_ascii_case(b"holdout");
        }
        if self.kind.is_search() {
            return;
        }
        let limit = self.named(LIMITS).find_map(|(_, column)| column.constant());
        if let Some(limit) = limit.filter(|_| self.named(SAMPLES).next().is_none()) {
            self.note_limit(limit);
        }
        let plan = |list, stated: f64| {
            let column = self.named(list).find_map(|(_, column)| column.constant());
            Some(stated).filter(|it| it.is_finite()).or(column)
        };
        let steps = plan(PLANNED_STEPS, self.row.plan.0);
        let epochs = plan(PLANNED_EPOCHS, self.row.plan.1);
        // Episodes and rounds are not the steps that were planned.
        let in_steps = |column: &Column| {
            let counts_steps = column.series.latest_at.axis < EPOCH;
            column.length().steps.filter(|_| counts_steps)
        };
        let short_of_steps = self.shortfall(steps, "steps", &in_steps);
        let short_of_epochs = self.shortfall(epochs, "epochs", &|column| column.length().epochs);
        if self.columns.iter().any(|column| in_steps(column).is_some()) {
            self.file.planned_steps = self.file.planned_steps.or(steps);
        }
        // Of two limits, the first to be reached ends the run.
        if let (Some(Some(reason)), Some(Some(_)) | None) | (None, Some(Some(reason))) =
            (short_of_steps, short_of_epochs)
            && !self.file.stopped_early
        {
            self.fall_short(reason);
        }
    }

    /// A file that states a limit and no count cannot be held against a full evaluation.
    pub fn note_limit(&mut self, limit: f64) {
        self.fall_short(format!("its evaluation had a limit of {limit} samples"));
    }

    /// MLflow keeps a deleted run's values and state, though its owner has disowned them.
    pub fn mark_deleted(&mut self) {
        self.file.status = Some(RunStatus::Failed);
        let effect = "it counts as failed until it is restored or withdrawn";
        self.warn("deleted_run", format_args!("the run was deleted; {effect}"));
    }

    /// `None` without a plan or a count to hold against it, and `Some(None)` if it was reached.
    #[allow(
        clippy::option_option,
        reason = "the three cases are matched in one place"
    )]
    fn shortfall(
        &self,
        planned: Option<f64>,
        unit: &str,
        count: &dyn Fn(&Column) -> Option<f64>,
    ) -> Option<Option<String>> {
        let planned = planned?;
        let counts = self.columns.iter().filter_map(|it| Some((count(it)?, it)));
        let (reached, column) = counts.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let series = &column.series;
        // A count from 0 ends one short, and a log of every nth step up to n - 1 short.
        let has_own_count = reached == series.latest_at.step && series.len() > 1;
        let may_count_from_zero = !has_own_count || series.first_step() != series.spacing();
        let left = planned - reached - f64::from(u8::from(may_count_from_zero));
        let slack = if has_own_count {
            series.spacing().min(planned / 10.0)
        } else {
            0.0
        };
        let is_short = left > 0.0 && left >= slack;
        Some(is_short.then(|| format!("it reached {reached} of {planned} {unit}")))
    }

    /// How many samples a metric was evaluated on, by a count that stands beside it.
    pub fn samples_of(&self, metric: &str, counts: &[(String, u64)]) -> Option<u64> {
        let name = names::loose(metric);
        let parent = &name[..name.len() - names::own(&name).len()];
        let phase = names::own(&name).split('_').next().unwrap_or_default();
        let beside = |test: &dyn Fn(&str) -> bool| {
            let is_it = |name: &str| name.strip_prefix(parent).is_some_and(test);
            counts
                .iter()
                .find(|count| is_it(&count.0))
                .map(|count| count.1)
        };
        let stated = &self.file.task_samples;
        let of_task = stated
            .iter()
            .find(|(task, _)| parent.strip_suffix('/') == Some(task));
        let of_all = || stated.iter().map(|it| it.1).reduce(u64::saturating_add);
        let is_evaluation = |own: &str| {
            own.strip_suffix("_samples")
                .is_some_and(|it| names::is_in(it, names::VALIDATION))
        };
        (of_task.map(|task| task.1).or_else(of_all))
            .or_else(|| beside(&|own| own.strip_suffix("_samples") == Some(phase)))
            .or_else(|| beside(&|own| names::is_in(own, SAMPLES)))
            .or_else(|| beside(&is_evaluation))
            .or_else(|| beside(&|own| own == "correct").and(beside(&|own| own == "total")))
            .or_else(|| {
                counts
                    .iter()
                    .find(|it| names::is_in(&it.0, SAMPLES))
                    .map(|it| it.1)
            })
    }

    /// Every column that may be a count of samples, by its loose name.
    pub fn sample_counts(&self) -> Vec<(String, u64)> {
        let counts = self.columns.iter().filter(|column| column.is_extent);
        counts
            .filter_map(|column| Some((names::loose(&column.name), column.constant()? as u64)))
            .take(1000)
            .collect()
    }
}
