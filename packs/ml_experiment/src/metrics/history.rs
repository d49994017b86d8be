//! Whether a metric's rows are a history. Rows of languages, classes, folds or configurations look
//! much the same, and their last row is no result.

use super::{
    error::quote,
    kind::Kind,
    names::{self, Role},
    sheet::{Column, Sheet},
};

/// More rows than this, each at a later step, are a history whatever else varies.
const MAX_CONFIGURATIONS: u64 = 20;

impl Sheet<'_> {
    /// Marks each metric that has several rows and no sign that they follow each other in time.
    pub fn report_histories(&mut self) {
        self.report_labels();
        if self.kind.is_search() {
            return;
        }
        let is_setting = |it: &&Column| it.varies() && names::is_setting(&names::loose(&it.name));
        let setting = self
            .columns
            .iter()
            .find(is_setting)
            .map(|it| quote(it.name.as_bytes()));
        let setting = setting.filter(|_| self.options.step_column.is_none());
        // One answer serves all the columns of a table, or all the lists of one length.
        let mut known: Option<(u64, bool)> = None;
        for id in 0..self.columns.len() {
            let column = &self.columns[id];
            let is_value = matches!(column.role, Role::Metric | Role::Unseen | Role::Value);
            if !is_value
                || (column.is_extent && !column.asked)
                || column.several_splits
                || column.series.is_empty()
            {
                continue;
            }
            let name = quote(column.name.as_bytes());
            if column.order.partly_stepped {
                let doubt = "so it is not known which is the last";
                let message =
                    format!("some values of {name} have a step and some have none, {doubt}");
                self.guess(id, "rows_without_steps", message);
                continue;
            }
            if column.series.latest_at.has_step() {
                let is_short = (2..=MAX_CONFIGURATIONS).contains(&column.series.len());
                if let Some(setting) = setting.as_ref().filter(|_| is_short) {
                    let message =
                        format!("its rows differ in {setting}, as in a table of configurations");
                    self.guess(id, "several_settings", message);
                }
                continue;
            }
            if self.trials.left_out > 0 && self.rows > 1 {
                let message = "its rows have states and no steps, as in a table of several runs";
                self.guess(id, "mixed_states", message.into());
                continue;
            }
            if column.series.len() == 1 {
                continue;
            }
            let group = column.group;
            let answer = known.filter(|known| known.0 == group);
            let answer = answer.unwrap_or_else(|| (group, self.shows_history(column)));
            known = Some(answer);
            if answer.1 {
                continue;
            }
            let (code, what, others) = if column.is_list {
                (
                    "list_without_steps",
                    "list",
                    "classes, folds, or a mean and its spread",
                )
            } else {
                (
                    "rows_without_steps",
                    "column",
                    "subsets, folds or configurations",
                )
            };
            let message = format!("the {what} {name} has no steps, and may hold {others}");
            self.guess(id, code, message);
        }
    }

    /// Whether a lone value without a step may be the first of a history that was cut short.
    pub fn may_begin_history(&self, column: &Column) -> bool {
        let is_log =
            matches!(self.file.format, "csv" | "tsv") || self.file.name.ends_with(".jsonl");
        let has_loss = || !self.has_keys() && self.has(&|name| name.contains("loss"));
        !self.is_one_of_many
            && column.series.len() == 1
            && (column.is_list || (is_log && has_loss()))
    }

    /// Marks each metric whose rows are of several phases, folds, tasks or models.
    fn report_labels(&mut self) {
        let is_label = |column: &&Column| column.role.is_label() && column.varies();
        let labels = names::list(self.columns.iter().filter(is_label).map(|it| &it.name));
        let labels = if labels.is_empty() {
            "its trial number".into()
        } else {
            labels
        };
        for id in 0..self.columns.len() {
            if self.columns[id].several_splits {
                let name = quote(self.columns[id].name.as_bytes());
                let message = format!("{name} has rows for several values of {labels}");
                self.guess(id, "several_splits", message);
            }
        }
    }

    /// Steps in no order are a history's only if no setting varies beside them. A table of
    /// configurations may give the epoch at which each did best.
    pub fn report_reordering(&mut self) {
        let Some(first) = self
            .columns
            .iter()
            .find(|it| it.is_judged && it.series.len() > 1)
        else {
            return;
        };
        let is_told = self.options.step_column.is_some() || self.kind == Kind::LogByStep;
        if is_told || self.are_measurements(&self.peers(first)) {
            return;
        }
        for id in 0..self.columns.len() {
            let message = "its steps are in no order, as in a table of configurations";
            self.guess(id, "steps_out_of_order", message.into());
        }
    }

    /// The columns that share a column's rows, each with its loose name.
    fn peers(&self, column: &Column) -> Vec<(String, &Column)> {
        (self.columns.iter())
            .filter(|peer| peer.group == column.group && peer.read)
            .map(|peer| (names::loose(&peer.name), peer))
            .collect()
    }

    fn are_measurements(&self, peers: &[(String, &Column)]) -> bool {
        peers.iter().enumerate().all(|(place, (name, peer))| {
            // A table of configurations begins with them, and Keras adds its rate at the end.
            let is_schedule = place > 0 && matches!(names::own(name), "lr" | "learning_rate");
            let is_number = peer.problem.is_none() || !peer.series.is_empty();
            !peer.varies()
                || matches!(peer.role, Role::Clock | Role::Key | Role::State)
                || names::is_time(name)
                || (is_number && (is_schedule || peer.asked || names::is_measurement(name)))
                || self.knows(format!("val_{}", peer.name).as_bytes())
        })
    }

    /// Without steps, a history holds nothing but measurements, and shows a model being trained.
    fn shows_history(&self, column: &Column) -> bool {
        let peers = self.peers(column);
        if !self.are_measurements(&peers) || self.has_repeated_header {
            return false;
        }
        let file = names::loose(names::own(&self.file.name));
        let is_named = |name: &str| {
            ["history", "epoch", "curve"]
                .iter()
                .any(|it| name.contains(it))
        };
        let in_phase =
            |name: &str, phases: &str| names::words(name).any(|it| names::is_in(it, phases));
        let is_validated = peers
            .iter()
            .any(|(name, _)| in_phase(name, names::VALIDATION));
        // Two numbers are often a mean and its much smaller spread.
        let may_be_spread = peers
            .iter()
            .any(|(_, it)| it.is_list && it.series.last() < it.series.first() / 4.0);
        let shows_training = |(name, peer): &(String, &Column)| {
            let series = &peer.series;
            let is_long = series.len() > 2 || (is_validated && !may_be_spread);
            // Folds and seeds go up and down at random, and training goes mostly one way.
            let moves = series.count.saturating_sub(1);
            let is_most = |count: u64| series.varies() && count * 3 >= moves * 2;
            let (first, is_falling) = (series.first(), is_most(series.falls));
            let has_dropped = moves > 2 && first == series.max() && series.min() < first * 0.8;
            let is_rising = is_most(moves - series.falls);
            is_long
                && if name.contains("loss") {
                    is_falling || has_dropped || (moves == 0 && series.non_finite > 0)
                } else {
                    is_validated && in_phase(name, names::TRAINING) && (is_falling || is_rising)
                }
        };
        // A table's own header may be `epochs` or `epoch_time`, which says nothing of its rows.
        let is_nested = column.is_list || column.group != 0;
        (is_nested && is_named(&names::loose(&column.name)))
            || is_named(&file)
            || peers.iter().any(shows_training)
    }
}
