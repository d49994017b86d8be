//! An experiment in plain words.

use crate::board::Board;
use crate::run::Split;
use crate::study::{Lane, Standing};
use crate::verdict::Code;
use crate::words::{count, number};

pub struct Story {
    pub best_route: Option<String>,
    pub finding: Option<String>,
    pub decision: &'static str,
    /// Why the best route is, or is not, a winner.
    pub why: String,
    pub pending: String,
    /// What the owner could say that would change the plan.
    pub feedback: String,
}

impl Story {
    pub fn without_verdict(why: &str, pending: &str, feedback: &str) -> Self {
        let (why, pending, feedback) = (why.into(), pending.into(), feedback.into());
        Self {
            best_route: None,
            finding: None,
            decision: "inconclusive",
            why,
            pending,
            feedback,
        }
    }

    pub fn of(board: &Board, leader: &Standing) -> Self {
        let (arm, (split, verdict)) = (leader.arm(), leader.deciding());
        let obstacle = verdict.obstacle(board).unwrap_or_default();
        let on_holdout = if split == Split::Holdout {
            "on the holdout, "
        } else {
            ""
        };
        let more_seeds = || match verdict.seeds_needed {
            _ if verdict.is_blocked_by(Code::UnfinishedRuns) => {
                "the runs that have not ended".into()
            }
            _ if verdict
                .blockers()
                .iter()
                .any(|it| it.code != Code::TooFewSeeds) =>
            {
                "a comparison without that fault".into()
            }
            Some(more) => format!("about {} more an arm", count(more, "seed")),
            None => "more seeds".to_owned(),
        };
        let effect = format!("a minimum effect other than {}", number(board.min_effect));
        let (why, pending, feedback) = match leader.lane {
            Lane::PromotionCandidate => (
                "it won the evaluation and its holdout".into(),
                "the owner's decision to promote".into(),
                "a guardrail or a cost that the board does not have".into(),
            ),
            Lane::Holdout if split == Split::Eval => (
                "it won the evaluation, and has had no holdout".into(),
                format!("holdout runs of {arm} and {}", board.baseline()),
                format!("which data the holdout should use, or {effect}"),
            ),
            Lane::Retired => (
                format!(
                    "every candidate is retired; for {arm}, {on_holdout}{}",
                    leader.retired_because.unwrap_or_default()
                ),
                "a new hypothesis".into(),
                format!("an idea from another family, or {effect}"),
            ),
            _ if verdict.is_blocked_by(Code::GuardrailFailed) => (
                format!("{on_holdout}{obstacle}"),
                "a variant inside the guardrail".into(),
                "a wider tolerance".into(),
            ),
            _ => (
                format!("{on_holdout}{obstacle}"),
                more_seeds(),
                format!("{effect}, or a word to retire {arm}"),
            ),
        };
        let decision = if leader.lane == Lane::Holdout {
            leader.eval.decision(false)
        } else {
            verdict.decision(true)
        };
        // Until its holdout has a difference to show, the arm leads on the evaluation.
        let finding = if verdict.delta().is_some() {
            verdict.finding()
        } else {
            leader.eval.finding()
        };
        Self {
            best_route: Some(arm.into()),
            finding: Some(finding),
            decision,
            why,
            pending,
            feedback,
        }
    }

    pub fn is_winner(&self) -> bool {
        self.decision == "promotion_candidate"
    }
}
