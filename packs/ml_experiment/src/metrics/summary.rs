//! Turns the filled columns into the caller's result.

use super::{
    MetricFile, Point, ReadError, RunStatus, Warning,
    error::quote,
    names::{self, Role},
    row::Kind,
    sheet::Sheet,
};

const MAX_WARNINGS: usize = 20;

impl Sheet<'_> {
    pub fn finish(mut self) -> Result<MetricFile, ReadError> {
        self.report_whole_file();
        self.report_splits();
        self.report_empty_end();
        let is_search = self.kind.is_search();
        let selected = match &self.choice {
            Some(choice) => choice.values(self.columns.iter().map(|column| &column.series), self.in_order),
            None => vec![None; self.columns.len()],
        };
        let (stderrs, folds) = (self.standard_errors(&selected), self.folds(&selected));
        let mut file = std::mem::take(&mut self.file);
        let has_keys = self.columns.iter().any(|column| column.role == Role::Key);
        let is_described = |metric: String| self.knows(metric.as_bytes());
        for (id, column) in self.columns.iter().enumerate() {
            let name = &column.name;
            let describes = names::stderr_of(name).is_some_and(is_described);
            // Where rows name their own metrics, `value` is no metric.
            if column.role == Role::Value && has_keys && column.series.is_empty() && column.problem.is_none() {
                continue;
            }
            if !column.read || (describes && !column.asked) {
                if matches!(column.role, Role::Metric | Role::Value | Role::Split) && !describes && !name.is_empty() {
                    file.other_names.push(name.clone());
                }
            } else if let Some(problem) = &column.problem {
                let problem = problem.clone().in_file(&file.name);
                // A column of nothing but text is a label, and no fault.
                if !column.series.is_empty() || problem.code != "not_a_number" {
                    file.warnings.push(Warning { code: "unreadable_metric", message: problem.message.clone() });
                }
                file.unreadable.push((name.clone(), problem));
            } else if column.asked || !column.series.is_empty() {
                let mut metric = column.series.summary(name);
                metric.selected = selected[id];
                metric.diverged &= !is_search;
                metric.several_splits = column.several_splits;
                metric.stderr = stderrs[id];
                if !folds.is_empty() {
                    let key = names::loose(name);
                    let own = folds.iter().filter(|((metric, _), _)| *metric == key).map(|(_, value)| *value);
                    metric.folds = own.collect::<Option<_>>().unwrap_or_default();
                }
                file.metrics.push(metric);
            }
        }
        file.warnings.truncate(MAX_WARNINGS);
        // A run that says it has not ended well may simply not have logged anything yet.
        let may_be_empty = matches!(file.status, Some(RunStatus::Unfinished | RunStatus::Failed));
        if !may_be_empty && (self.rows == 0 || (self.options.wanted.is_empty() && file.metrics.is_empty())) {
            let cause = file.warnings.first().map(|warning| format!(" ({})", warning.message)).unwrap_or_default();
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
            if let Some(id) = names::stderr_of(&column.name).and_then(|metric| self.find(metric.as_bytes())) {
                let series = &column.series;
                let only = (series.count == 1 && series.non_finite == 0).then_some(series.latest);
                let value = if self.choice.is_some() { point.map(|point| point.value) } else { only };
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
                folds.insert(folds.partition_point(|(other, _)| *other < fold), (fold, point.map(|point| point.value)));
            }
        }
        folds
    }

    fn report_splits(&mut self) {
        let Some(mixed) = self.columns.iter().find(|column| column.several_splits) else { return };
        let name = quote(mixed.name.as_bytes());
        let labels = names::list(self.columns.iter().filter(|it| it.role == Role::Split).map(|it| &it.name));
        self.warn("several_splits", format_args!("{name} has rows for several values of {labels}"));
    }

    /// pandas writes NaN as an empty cell, which is also how a sparse log says nothing.
    fn report_empty_end(&mut self) {
        let Some((choice, (id, _))) = self.choice.as_ref().and_then(|it| Some((it, it.primary?))) else { return };
        let empty = choice.empty_to_the_end(&self.columns[id].series, matches!(self.file.format, "csv" | "tsv"));
        let is_wide = self.kind == Kind::Log && self.columns.iter().all(|column| column.role != Role::Key);
        // Lightning and Hugging Face end with a row of test results or of totals.
        if is_wide && empty > u64::from(self.has(&|name| name.contains("test") || name == "train_runtime")) {
            let name = quote(self.columns[id].name.as_bytes());
            let doubt = "which is how pandas writes NaN: the run may have diverged";
            self.warn("empty_to_the_end", format_args!("{name} is on every row, and then empty to the end, {doubt}"));
        }
    }

    fn report_whole_file(&mut self) {
        match self.kind {
            Kind::Optuna => self.file.format = "optuna_trials",
            Kind::CvResults => self.file.format = "sklearn_cv_results",
            _ => {}
        }
        if self.kind == Kind::Optuna && !self.columns.iter().any(|column| column.role == Role::State) {
            self.warn(
                "no_trial_states",
                format_args!("there is no `state` column, so pruned trials cannot be left out"),
            );
        }
        if self.kind == Kind::CvResults && self.knows(b"n_resources") {
            let fix = "early rounds had fewer resources, so keep only the rows of the last `iter`";
            self.warn("halving_search", format_args!("all rounds of this halving search were read; {fix}"));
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
        let (left_out, rows) = (self.trials_left_out, self.rows);
        if left_out > 0 {
            self.warn(
                "trials_left_out",
                format_args!("{left_out} of {rows} trials were pruned, failed or unfinished, and were left out"),
            );
        }
    }
}
