//! Turns the filled columns into the caller's result.

use std::collections::BTreeMap;

use super::{
    MetricFile, ReadError, RunStatus, Warning,
    names::{self, Role},
    row::Kind,
    sheet::Sheet,
};

impl Sheet<'_> {
    pub fn finish(mut self) -> Result<MetricFile, ReadError> {
        self.report_whole_file();
        let is_search = self.kind.is_search();
        let selected = match &self.choice {
            Some(choice) => choice.values(self.columns.iter().map(|column| &column.series), self.in_order),
            None => vec![None; self.columns.len()],
        };
        let mut stderrs = BTreeMap::new();
        let mut folds = BTreeMap::new();
        for (column, point) in self.columns.iter().zip(&selected) {
            let value = point.map(|point| point.value);
            if let Some(metric) = names::stderr_of(&column.name) {
                let series = &column.series;
                let only = (series.count == 1 && series.non_finite == 0).then_some(series.latest);
                let value = if self.choice.is_some() { value } else { only };
                stderrs.insert(metric, value.filter(|value| *value >= 0.0 && column.problem.is_none()));
            } else if let Some(fold) = names::fold_of(&column.name) {
                folds.insert(fold, value);
            }
        }
        let mut file = std::mem::take(&mut self.file);
        file.trials = self.choice.take().map(|choice| choice.trials).unwrap_or_default();
        let has_keys = self.columns.iter().any(|column| column.role == Role::Key);
        let is_described = |metric: String| self.knows(metric.as_bytes());
        for (column, selected) in self.columns.iter().zip(selected) {
            let name = &column.name;
            let describes = names::stderr_of(name).is_some_and(is_described);
            // Where rows name their own metrics, `value` is no metric.
            if column.role == Role::Value && has_keys && column.series.is_empty() && column.problem.is_none() {
                continue;
            }
            if !column.read || (describes && !column.asked) {
                if matches!(column.role, Role::Metric | Role::Value) && !describes && !name.is_empty() {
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
                metric.selected = selected;
                metric.diverged &= !is_search;
                metric.stderr = stderrs.get(name).copied().flatten();
                if !folds.is_empty() {
                    let key = names::loose(name);
                    let own = folds.range((key.clone(), 0)..=(key, u32::MAX)).map(|(_, value)| *value);
                    metric.folds = own.collect::<Option<_>>().unwrap_or_default();
                }
                file.metrics.push(metric);
            }
        }
        file.warnings.truncate(20);
        // A run that says it has not ended well may simply not have logged anything yet.
        let may_be_empty = matches!(file.status, Some(RunStatus::Unfinished | RunStatus::Failed));
        if (self.rows == 0 && !may_be_empty) || (self.options.wanted.is_empty() && file.metrics.is_empty()) {
            let cause = file.warnings.first().map(|warning| format!(" ({})", warning.message)).unwrap_or_default();
            return Err(ReadError::new(
                "no_metrics",
                format!("it holds no metric values{cause}"),
                "Check that the run has logged something, and that this is its metric file.",
            ));
        }
        Ok(file)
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
