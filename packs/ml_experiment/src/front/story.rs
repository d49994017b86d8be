//! An experiment in plain words.

use crate::board::Board;
use crate::experiment::decision::Decision;
use crate::run::Split;
use crate::study::{Lane, Standing, Study};
use crate::verdict::Code;
use crate::words::{count, number, some_of};

pub struct Story {
    pub best_route: Option<String>,
    pub finding: Option<String>,
    pub decision: &'static str,
    /// Why the best route is, or is not, a winner.
    pub why: String,
    pub pending: String,
    /// What the owner could say that would change the plan.
    pub feedback: String,
    /// The winners that the best route cannot be told apart from.
    pub tied: Vec<String>,
    /// The candidates that a fault keeps from being judged.
    pub unjudged: Vec<String>,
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
            tied: Vec::new(),
            unjudged: Vec::new(),
        }
    }

    /// None without a candidate.
    pub fn of(study: &Study, board: &Board, standings: &[Standing]) -> Option<Self> {
        let champion = study.decision.as_ref().and_then(Decision::champion);
        let champion = standings.iter().find(|it| Some(it.arm()) == champion);
        let leader = champion.or(standings.first())?;
        let unjudged = standings
            .iter()
            .filter(|it| it.is_unjudged() && it.arm() != leader.arm());
        let mut story = Self {
            unjudged: unjudged.map(|it| it.arm().into()).collect(),
            ..Self::of_leader(board, leader)
        };
        if champion.is_none() {
            story.tied = study.tied_with_leader(board, standings);
        }
        if !story.tied.is_empty() {
            story.why = format!("tied with {}; {}", some_of(&story.tied, 3), story.why);
        }
        Some(story)
    }

    /// The same story, once the owner has decided.
    pub fn closed_by(self, decision: &Decision) -> Self {
        Self {
            decision: if decision.champion().is_some() {
                "promoted"
            } else {
                "rejected"
            },
            why: decision.in_words(),
            pending: "nothing".into(),
            feedback: "nothing; `next-round` starts another experiment".into(),
            ..self
        }
    }

    fn of_leader(board: &Board, leader: &Standing) -> Self {
        let (arm, (split, verdict)) = (leader.arm(), leader.deciding());
        let obstacle = verdict.obstacle(board).unwrap_or_default();
        let on_holdout = if split == Split::Holdout {
            "on the holdout, "
        } else {
            ""
        };
        let more_seeds = || match verdict.seeds_for_next_look {
            _ if verdict.is_blocked_by(Code::UnfinishedRuns) => {
                "the runs that have not ended".into()
            }
            _ if !verdict.evidence.reruns.is_empty() => {
                let reruns = verdict.evidence.reruns.iter();
                let labels: Vec<_> = reruns
                    .map(|(arm, seed)| format!("{arm} seed {seed}"))
                    .collect();
                format!("a rerun of {}", some_of(&labels, 3))
            }
            _ if verdict.is_blocked_by(Code::NoBoard) => "a board in the registry".into(),
            _ if verdict.is_blocked_by(Code::BoardChanged) => "the new board's verdict".into(),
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
        let (why, pending, feedback): (String, String, String) = match leader.lane {
            Lane::PromotionCandidate => (
                "it won the evaluation and its holdout".into(),
                "the owner's decision; run `decide`".into(),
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
            ..Self::without_verdict(&why, &pending, &feedback)
        }
    }

    pub fn is_winner(&self) -> bool {
        matches!(self.decision, "promotion_candidate" | "promoted")
    }
}
