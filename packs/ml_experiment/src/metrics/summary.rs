//! Turns the filled columns into the caller's result.

use super::{
    Length, MetricFile, Point, ReadError, RunStatus, Warning,
    error::quote,
    kind::Kind,
    names::{self, Role},
    sheet::Sheet,
};

const MAX_WARNINGS: usize = 20;
/// How many metrics that were not asked for get their count of samples.
const MAX_COUNTED: usize = 32;

impl Sheet<'_> {
    pub fn finish(mut self) -> Result<MetricFile, ReadError> {
        self.check_states()?;
        self.report_whole_file();
        self.check_step_column()?;
        let in_order =
            self.revision
                .as_ref()
                .is_none_or(|revision| revision.by_step)
                && (self.revision.is_some()
                    || !self.columns.iter().any(|it| {
                        it.is_judged && (it.order.goes_back() || it.order.counts_per_epoch)
                    }));
        self.report_order();
        self.report_histories();
        self.report_short_row();
        self.report_empty_end();
        self.report_extent();
        let is_search = self.kind.is_search();
        let series: Vec<_> = self.columns.iter().map(|column| &column.series).collect();
        let selected = match &self.choice {
            Some(choice) => choice.values(&series, in_order),
            None => vec![None; self.columns.len()],
        };
        let primary = self
            .choice
            .as_ref()
            .and_then(|choice| Some(choice.primary?.0));
        if let Some((choice, id)) = self.choice.as_ref().zip(primary).filter(|_| !is_search) {
            let column = &self.columns[id];
            let at = &column.series.latest_at;
            let counts_rows =
                !at.has_step() || column.order.counts_per_epoch || column.series.spacing() == 0.0;
            self.file.curve = choice.curve(&column.series, counts_rows);
        }
        let counts = self.sample_counts();
        let resources = self
            .resources_column()
            .map(|id| self.columns[id].series.max());
        let (stderrs, folds) = (self.standard_errors(&selected), self.folds(&selected));
        let mut file = self.file.clone();
        let has_keys = self.has_keys();
        let is_described = |metric: String| self.knows(metric.as_bytes());
        for (id, column) in self.columns.iter().enumerate() {
            let name = &column.name;
            let describes = names::stderr_of(name).is_some_and(is_described);
            // Where rows name their own metrics, `value` is no metric.
            if column.role == Role::Value
                && has_keys
                && column.series.is_empty()
                && column.problem.is_none()
            {
                continue;
            }
            let is_other = self.options.others && column.read && !column.role.is_label();
            if !(column.is_judged || is_other) || (describes && !column.asked) {
                if matches!(
                    column.role,
                    Role::Metric | Role::Unseen | Role::Value | Role::Split
                ) && !describes
                    && !name.is_empty()
                {
                    file.other_names.push(name.clone());
                }
            } else if let Some(problem) = &column.problem {
                let problem = problem.clone().in_file(&file.name);
                // A column of nothing but text is a label, and no fault.
                if column.is_judged && (!column.series.is_empty() || problem.code != "not_a_number")
                {
                    file.warnings.push(Warning {
                        code: "unreadable_metric",
                        message: problem.message.clone(),
                    });
                }
                file.unreadable.push((name.clone(), problem));
            } else if column.asked || !column.series.is_empty() {
                let mut metric = column.series.summary(name);
                let is_own = self
                    .choice
                    .as_ref()
                    .is_some_and(|choice| choice.is_on_chosen_row(&column.series));
                metric.selected = selected[id]
                    .filter(|_| is_own || column.guesses.is_empty() || primary == Some(id));
                metric.diverged &= !is_search;
                metric.several_splits = column.several_splits;
                metric.guesses.clone_from(&column.guesses);
                metric.may_be_cut = column.may_be_cut;
                metric.length = if is_search {
                    Length {
                        steps: resources.filter(|it| it.is_finite()),
                        epochs: None,
                    }
                } else {
                    column.length()
                };
                if column.asked || file.metrics.len() < MAX_COUNTED {
                    if metric.length == Length::default() && self.may_begin_history(column) {
                        metric.length.steps = Some(1.0);
                    }
                    metric.samples = self.samples_of(name, &counts);
                }
                metric.stderr = stderrs[id];
                if !folds.is_empty() {
                    let key = names::loose(name);
                    let own = folds
                        .iter()
                        .filter(|((metric, _), _)| *metric == key)
                        .map(|(_, value)| *value);
                    metric.folds = own.collect::<Option<_>>().unwrap_or_default();
                }
                file.metrics.push(metric);
            }
        }
        file.warnings.truncate(MAX_WARNINGS);
        // A run that says it has not ended well may simply not have logged anything yet.
        let may_be_empty = matches!(file.status, Some(RunStatus::Unfinished | RunStatus::Failed));
        if !may_be_empty
            && (self.rows == 0 || (self.options.wanted.is_empty() && file.metrics.is_empty()))
        {
            let cause = file
                .warnings
                .first()
                .map(|warning| format!(" ({})", warning.message))
                .unwrap_or_default();
            return Err(ReadError::new(
                "no_metrics",
                format!("it holds no metric values{cause}"),
                "Check that the run has logged something, and that this is its metric file.",
            ));
        }
        Ok(file)
    }

    /// Each column's standard error: the one at the chosen step, or else the only one.
    fn standard_errors(&self, selected: &[Option<Point>]) -> Vec<Option<f64>> {
        let mut stderrs = vec![None; self.columns.len()];
        for (column, point) in self.columns.iter().zip(selected) {
            if let Some(id) =
                names::stderr_of(&column.name).and_then(|metric| self.find(metric.as_bytes()))
            {
                let series = &column.series;
                let only = (series.count == 1 && series.non_finite == 0).then_some(series.latest);
                let value = if self.choice.is_some() {
                    point.map(|point| point.value)
                } else {
                    only
                };
                stderrs[id] = value.filter(|value| *value >= 0.0 && column.problem.is_none());
            }
        }
        stderrs
    }

    /// The chosen trial's value in each fold, in the order of the metrics' names and the folds'
    /// numbers.
    fn folds(&self, selected: &[Option<Point>]) -> Vec<((String, u32), Option<f64>)> {
        let mut folds: Vec<((String, u32), Option<f64>)> = Vec::new();
        for (column, point) in self.columns.iter().zip(selected) {
            if let Some(fold) = names::fold_of(&column.name) {
                folds.insert(
                    folds.partition_point(|(other, _)| *other < fold),
                    (fold, point.map(|point| point.value)),
                );
            }
        }
        folds
    }

    /// Whether rows name their own metrics.
    pub fn has_keys(&self) -> bool {
        self.has_role(&|role| role == Role::Key)
            || (self.has_role(&|role| role == Role::Name)
                && self.has_role(&|role| role == Role::Value))
    }

    fn check_step_column(&self) -> Result<(), ReadError> {
        let named = self.options.step_column.iter();
        named
            .map(|name| self.named_by_flag("--step-column", name))
            .try_for_each(|found| found.map(drop))
    }

    /// A spreadsheet drops empty cells from a row's end, but a script that skips a value drops one
    /// from anywhere. The first also leaves empty cells inside rows, or drops only notes.
    fn report_short_row(&mut self) {
        let Some(choice) = self.choice.as_ref().filter(|it| it.chose_short_row()) else {
            return;
        };
        let ends_in_numbers = self
            .columns
            .last()
            .is_some_and(|it| it.text.is_empty() && !it.series.is_empty());
        if let Some((id, _)) = choice
            .primary
            .filter(|_| ends_in_numbers && !self.has_empty_cells)
        {
            let doubt = "so its values may stand under the wrong names";
            self.guess(
                id,
                "short_row",
                format!("the chosen row has too few cells, {doubt}"),
            );
        }
    }

    /// Without this, a search whose word for success is unknown would pass for one in which every
    /// trial failed.
    fn check_states(&self) -> Result<(), ReadError> {
        let Some(state) = self
            .trials
            .unknown_state
            .as_ref()
            .filter(|_| !self.trials.any_completed)
        else {
            return Ok(());
        };
        Err(ReadError::new(
            "no_metrics",
            format!(
                "no trial is known to have completed, and the state {} is not recognised",
                quote(state)
            ),
            "Write `COMPLETE` for each trial that completed.",
        ))
    }

    fn report_whole_file(&mut self) {
        match self.kind {
            Kind::Optuna => self.file.format = "optuna_trials",
            Kind::CvResults => self.file.format = "sklearn_cv_results",
            _ => {}
        }
        if self.kind == Kind::Optuna
            && !self.has_role(&|role| matches!(role, Role::State | Role::Pruned))
        {
            self.warn(
                "no_trial_states",
                format_args!("its rows are trials, and with no `state` column all count"),
            );
        }
        if self.several_seeds {
            self.file.seed = None;
            if !self.kind.is_search() {
                self.warn(
                    "several_seeds",
                    format_args!("its rows have different seeds, so it holds several runs"),
                );
            }
        }
        let (left_out, rows) = (self.trials.left_out, self.rows);
        if left_out > 0 && rows > 1 {
            self.warn(
                "trials_left_out",
                format_args!("{left_out} of {rows} trials did not complete, and were left out"),
            );
        }
    }
}
