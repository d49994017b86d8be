//! `report`: what was learned, in one experiment or in all.

use loopx_sdk::prelude::*;

use super::rounds::{DEFAULT_LISTED, latest_studies};
use super::{Overrides, ingest};
use crate::board::{Board, Direction};
use crate::compact::{object, plain};
use crate::front::Summary;
use crate::report::{self, Format, Report};
use crate::run::Split;
use crate::stored;
use crate::study::Study;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The experiment; the latest unless given.
    #[schemars(length(max = 64))]
    experiment_id: Option<Token>,
    /// Report on every experiment.
    all: bool,
    /// With --all: the most experiments, the latest first; 50 unless given.
    limit: Option<usize>,
    /// Also give the report as the lines of a file, in the field `document`.
    #[serde(rename = "as")]
    format: Option<Format>,
    /// The metric, in place of the board's.
    metric: Option<Text>,
    /// Which way is better. Needed where no board says.
    direction: Option<Switch<Direction>>,
    /// The arm to compare with, in place of the experiment's.
    baseline_arm: Option<Token>,
    /// First ingest this table of evaluation runs; into the experiment `results` unless given.
    file: Option<File>,
    /// With --file: a column that names the arm.
    arm_column: Vec<Text>,
    /// With --file: the column of seeds or folds.
    seed_column: Option<Text>,
}

impl Arguments {
    fn ingest(
        &mut self,
        file: File,
        board: Option<&Board>,
        cx: &Context,
    ) -> Result<(Study, Reply)> {
        let mut flags = ingest::Arguments::default();
        flags.experiment_id = self
            .experiment_id
            .take()
            .unwrap_or_else(|| "results".into());
        flags.arm_column = std::mem::take(&mut self.arm_column);
        flags.seed_column = self.seed_column.take();
        flags.metric = self.metric.iter().cloned().collect();
        flags.split = file.is_external().then_some(Split::Eval);
        flags.file = vec![file];
        let (mut study, reply) = ingest::record(flags, board, cx)?;
        for arm in study.arms() {
            stored::add_hypothesis_of(cx, &mut study, &arm)?;
        }
        Ok((study, reply))
    }
}

pub fn run(mut given: Arguments, board: Option<&Board>, cx: &Context) -> Result<Reply> {
    let names_one = given.experiment_id.is_some() || given.file.is_some();
    if given.all && names_one {
        let hint = "Drop --all, or --experiment-id and --file.";
        return Err(Failure::invalid("--all takes no experiment", hint));
    }
    let mut ingested = Reply::default();
    let (mut studies, more) = if let Some(file) = given.file.take() {
        let study;
        (study, ingested) = given.ingest(file, board, cx)?;
        (vec![study], 0)
    } else if !given.arm_column.is_empty() || given.seed_column.is_some() {
        return Err(Failure::invalid(
            "a column is named, and no table",
            "Add --file.",
        ));
    } else if given.all {
        latest_studies(cx, given.limit.unwrap_or(DEFAULT_LISTED))?
    } else {
        (
            vec![stored::existing_study(cx, given.experiment_id.as_deref())?],
            0,
        )
    };
    studies.reverse();
    let overrides = Overrides {
        metric: given.metric.as_deref(),
        direction: given.direction.map(|switch| switch.0),
        min_effect: None,
        baseline: given.baseline_arm.as_deref(),
    };
    let mut summaries = Vec::new();
    for study in studies {
        let rules = super::rules_for(&study, &overrides, board)?;
        summaries.push(Summary::judged(study, rules));
    }
    let reports: Vec<Report> = summaries.iter().filter_map(Report::of).collect();
    let mut output = match &reports[..] {
        [only] if !given.all => only.to_json(),
        _ => object! {
            "experiments": reports.iter().map(Report::to_json).collect::<Value>(),
            "more": more,
        },
    };
    output["arms"] = reports.iter().flat_map(Report::arms_as_json).collect();
    let objective = cx.goal.as_ref().map(|goal| goal.objective.as_str());
    let title = objective.filter(|it| !it.is_empty()).unwrap_or("Report");
    if let Some(format) = given.format {
        output["document"] = report::document(format, title, &reports).into();
    }
    let mut card = report::card(title, &reports);
    if given.format.is_some() {
        card = card.fact(
            "File",
            "add --format json, and take the lines of `document`",
        );
    }
    if let Some(notes) = ingested.output.get("notes").and_then(Value::as_array) {
        output["ingest_notes"] = json!(notes);
        card = notes
            .iter()
            .fold(card, |card, it| card.fact("Warning", plain(it)));
    }
    super::reply(output, card, ingested.proposals, cx)
}
