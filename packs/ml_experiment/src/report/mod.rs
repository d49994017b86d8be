//! `report`: what an experiment found, for someone who has nothing else at hand.

mod formats;
mod prose;

use loopx_sdk::prelude::*;

pub use formats::{Format, card, document};

use crate::board::Board;
use crate::compact::object;
use crate::experiment::decision::Decision;
use crate::front::Summary;
use crate::open_row::joined;
use crate::run::{Params, Split};
use crate::stats::{self, Sample};
use crate::study::{Lane, Standing};
use crate::verdict::{GuardrailCheck, MetricStatus, Verdict, evidence};
use crate::words::name_of;

pub struct Report<'a> {
    summary: &'a Summary,
    board: &'a Board,
    /// The baseline and then the candidates, on the evaluation.
    eval: Vec<Line<'a>>,
    /// The same on the holdout, for the arms that have one.
    holdout: Vec<Line<'a>>,
}

/// One arm on one split.
#[derive(Serialize)]
struct Line<'a> {
    arm: &'a str,
    n: usize,
    mean: Option<f64>,
    sd: Option<f64>,
    params: Params,
    /// From the baseline.
    delta: Option<f64>,
    ci_low: Option<f64>,
    ci_high: Option<f64>,
    p_adjusted: Option<f64>,
    guardrails: &'a [GuardrailCheck],
    verdict: String,
}

impl<'a> Report<'a> {
    /// None if the summary has no board.
    pub fn of(summary: &'a Summary) -> Option<Self> {
        let board = summary.board.as_ref()?;
        let lines = |split| {
            let runs = summary.study.runs_of(board.baseline(), split);
            let sample = evidence::sample(&evidence::usable(&runs, &board.primary_metric), board);
            let baseline =
                (!runs.is_empty()).then(|| Line::new(summary, board.baseline(), &sample));
            let candidates = summary.standings.iter();
            let candidates = candidates.filter_map(|it| Line::of_candidate(summary, it, split));
            baseline.into_iter().chain(candidates).collect()
        };
        Some(Self {
            summary,
            board,
            eval: lines(Split::Eval),
            holdout: lines(Split::Holdout),
        })
    }

    fn id(&self) -> &str {
        &self.summary.study.experiment_id
    }

    /// All but the arms.
    pub fn to_json(&self) -> Value {
        let retired = self.retired().into_iter();
        let retired = retired.map(|(arm, reason)| object! { "arm": arm, "reason": reason });
        let findings = object! {
            "primary_metric": self.board.primary_metric,
            "higher_is_better": self.board.direction.is_higher(),
            "min_effect": self.board.min_effect,
            "conclusion": self.conclusion(),
            "retired": retired.collect::<Value>(),
            "notes": self.notes(),
            "method": self.method(),
        };
        joined(self.summary.to_json(), findings)
    }

    /// Each arm's line on the evaluation, with its line on the holdout inside.
    pub fn arms_as_json(&self) -> Vec<Value> {
        let with_holdout = |line: &Line| {
            let holdout = self.holdout.iter().find(|it| it.arm == line.arm);
            joined(
                json!(line),
                object! { "experiment_id": self.id(), "holdout": holdout },
            )
        };
        self.eval.iter().map(with_holdout).collect()
    }
}

impl<'a> Line<'a> {
    fn new(summary: &Summary, arm: &'a str, sample: &Sample) -> Self {
        Self {
            arm,
            n: sample.values.len(),
            mean: stats::mean(&sample.values),
            sd: stats::standard_deviation(&sample.values),
            params: summary.study.idea_of(arm).params,
            delta: None,
            ci_low: None,
            ci_high: None,
            p_adjusted: None,
            guardrails: &[],
            verdict: "baseline".into(),
        }
    }

    fn of_candidate(summary: &Summary, standing: &'a Standing, split: Split) -> Option<Self> {
        let verdict = standing.on(split)?;
        let champion = summary.study.decision.as_ref().and_then(Decision::champion);
        let fate = match standing.lane {
            _ if split == Split::Holdout => "",
            _ if champion == Some(standing.arm()) => ", promoted",
            Lane::PromotionCandidate => ", confirmed",
            Lane::Retired => ", retired",
            _ if verdict.status == MetricStatus::Improved => ", not confirmed",
            _ => "",
        };
        Some(Self {
            delta: verdict.delta(),
            ci_low: verdict.test.map(|test| test.low),
            ci_high: verdict.test.map(|test| test.high),
            p_adjusted: verdict.p_adjusted,
            guardrails: &verdict.evidence.guardrails,
            verdict: status(verdict) + fate,
            ..Self::new(summary, standing.arm(), &verdict.evidence.candidate)
        })
    }
}

fn status(verdict: &Verdict) -> String {
    if verdict.is_conclusive() {
        name_of(verdict.status)
    } else {
        "not judged".into()
    }
}
