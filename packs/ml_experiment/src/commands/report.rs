//! `report`: what was learned, in one experiment or in all.

use loopx_sdk::prelude::*;

use super::Overrides;
use super::rounds::{DEFAULT_LISTED, latest_studies};
use crate::board::{Board, Direction};
use crate::compact::object;
use crate::front::Summary;
use crate::report::{self, Format, Report};
use crate::stored;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The experiment; the latest unless given.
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
}

pub fn run(given: &Arguments, board: Option<&Board>, cx: &Context) -> Result<Reply> {
    let (mut studies, more) = match (given.all, given.experiment_id.as_deref()) {
        (false, id) => (vec![stored::existing_study(cx, id)?], 0),
        (true, None) => latest_studies(cx, given.limit.unwrap_or(DEFAULT_LISTED))?,
        (true, Some(_)) => {
            let hint = "Drop --all or --experiment-id.";
            return Err(Failure::invalid("--all takes no experiment", hint));
        }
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
    super::reply(output, report::card(title, &reports), Vec::new(), cx)
}
