//! Turns the filled columns into the caller's result.

use super::{
    MetricFile, Point, ReadError, RunStatus, Warning,
    error::quote,
    kind::Kind,
    names::{self, Role},
    sheet::Sheet,
};

const MAX_WARNINGS: usize = 20;

impl Sheet<'_> {
    pub fn finish(mut self) -> Result<MetricFile, ReadError> {
        self.release()?;
        self.check_states()?;
        self.report_whole_file();
        self.report_splits();
        self.report_empty_end();
        let is_search = self.kind.is_search();
        let selected = match &self.choice {
            Some(choice) => choice.values(
                self.columns.iter().map(|column| &column.series),
                self.in_order,
            ),
            None => vec![None; self.columns.len()],
        };
        let (stderrs, folds) = (self.standard_errors(&selected), self.folds(&selected));
        let mut file = std::mem::take(&mut self.file);
        let has_keys = self.has_role(&|role| role == Role::Key);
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
            if !column.read || (describes && !column.asked) {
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
                if !column.series.is_empty() || problem.code != "not_a_number" {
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
                metric.selected = selected[id].filter(|_| is_own || !column.several_splits);
                metric.diverged &= !is_search;
                metric.several_splits = column.several_splits;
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

    /// The chosen trial's value in each fold, in the order of the metrics' names and the folds' numbers.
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

    fn report_splits(&mut self) {
        let Some(mixed) = self.columns.iter().find(|column| column.several_splits) else {
            return;
        };
        let name = quote(mixed.name.as_bytes());
        let labels = self
            .columns
            .iter()
            .filter(|it| matches!(it.role, Role::Split | Role::Trial(_)));
        let labels = names::list(labels.map(|it| &it.name));
        self.warn(
            "several_splits",
            format_args!("{name} has rows for several values of {labels}"),
        );
        self.file.labels = labels;
    }

    /// Without this, a search whose word for success is unknown would pass for one in which every trial failed.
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
                format_args!("its rows were read as trials; with no `state` column, pruned ones cannot be left out"),
            );
        }
        if self.kind == Kind::CvResults && self.has(&|name| names::own(name) == "n_resources") {
            let fix = "early rounds had fewer resources, so keep only the rows of the last `iter`";
            self.warn(
                "halving_search",
                format_args!("all rounds of this halving search were read; {fix}"),
            );
        }
        if self.several_seeds {
            self.file.seed = None;
            if !self.kind.is_search() {
                self.warn(
                    "several_seeds",
                    format_args!("rows with different seeds were read as one run; save each seed in its own file"),
                );
            }
        }
        let (left_out, rows) = (self.trials.left_out, self.rows);
        if left_out > 0 {
            self.warn(
                "trials_left_out",
                format_args!("{left_out} of {rows} trials were pruned, failed or unfinished, and were left out"),
            );
        }
    }
}
