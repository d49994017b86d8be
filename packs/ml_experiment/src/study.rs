//! One experiment's runs and hypotheses, and where each of its arms stands.
//!
//! Standings are always derived from the runs and the board as they are now, so none can be stale.

use serde::Serialize;

use crate::board::Board;
use crate::compact::sort;
use crate::hypothesis::{self, Hypothesis, Retirement};
use crate::idea::Idea;
use crate::run::{Run, Split, Status};
use crate::verdict::{self, Blocker, Code, Evidence, Verdict, evidence};

/// These bound the cost of `status`, and keep one reply inside the host's limit on proposals.
pub const MAX_RUNS: usize = 2_000;
pub const MAX_ARMS: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct Study {
    pub experiment_id: String,
    pub runs: Vec<Run>,
    pub withdrawn: Vec<Run>,
    /// At least those that its arms try.
    pub hypotheses: Vec<Hypothesis>,
}

/// From the most advanced to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    PromotionCandidate,
    Holdout,
    Evaluation,
    Execution,
    Retired,
}

#[derive(Clone, Debug)]
pub struct Standing {
    pub lane: Lane,
    pub eval: Verdict,
    pub holdout: Option<Verdict>,
    pub hypothesis_id: Option<String>,
    pub idea: Idea,
    pub retirement: Retirement,
    pub retired_because: Option<&'static str>,
}

/// The board to judge by. `caveat` says why it is not the registry's, and then nothing promotes.
#[derive(Clone, Debug)]
pub struct Rules {
    pub board: Board,
    pub caveat: Option<Blocker>,
}

impl From<Board> for Rules {
    fn from(board: Board) -> Self {
        Self {
            board,
            caveat: None,
        }
    }
}

impl Study {
    /// In the order of their first runs.
    pub fn arms(&self) -> Vec<String> {
        let mut arms: Vec<String> = Vec::new();
        for run in &self.runs {
            if !arms.contains(&run.arm) {
                arms.push(run.arm.clone());
            }
        }
        arms
    }

    /// In the order of their seeds.
    pub fn runs_of(&self, arm: &str, split: Split) -> Vec<&Run> {
        let mut runs: Vec<&Run> = self
            .runs
            .iter()
            .filter(|run| run.split == split && run.arm == arm)
            .collect();
        sort(&mut runs, |a, b| a.seed.cmp(&b.seed));
        runs
    }

    /// The withdrawn runs whose files no other run stands for. A verdict names them, as they may be bad seeds.
    fn dropped(&self) -> Vec<&Run> {
        let was_moved = |old: &Run| {
            self.runs
                .iter()
                .any(|run| run.lineage.digest == old.lineage.digest)
        };
        self.withdrawn
            .iter()
            .filter(|old| !was_moved(old))
            .collect()
    }

    pub fn dropped_labels(&self) -> Vec<String> {
        self.dropped()
            .iter()
            .map(|run| format!("{} on {}", run.label(), run.split.name()))
            .collect()
    }

    /// The id that the arm's runs name, if any does.
    pub fn named_hypothesis(&self, arm: &str) -> Option<&str> {
        self.runs
            .iter()
            .rev()
            .filter(|run| run.arm == arm)
            .find_map(|run| run.hypothesis_id.as_deref())
    }

    /// The hypothesis that the arm's runs name, or else the one whose route is the arm.
    pub fn hypothesis_of(&self, arm: &str) -> Option<&Hypothesis> {
        let with_route = |scope| {
            self.hypotheses
                .iter()
                .find(|it| it.route == arm && it.experiment_id.as_ref() == scope)
        };
        match self.named_hypothesis(arm) {
            Some(id) => self.hypotheses.iter().find(|it| it.hypothesis_id == id),
            None => with_route(Some(&self.experiment_id)).or_else(|| with_route(None)),
        }
    }

    pub fn idea_of(&self, arm: &str) -> Idea {
        let mut idea = self
            .hypothesis_of(arm)
            .map(Hypothesis::idea)
            .unwrap_or_default();
        idea.route = arm.into();
        if let Some(run) = self
            .runs
            .iter()
            .rev()
            .find(|run| run.arm == arm && !run.params.is_empty())
        {
            idea.params = run.params.clone();
        }
        idea
    }

    /// Every candidate, the best first. All compete, the retired too: each had its chance to be lucky.
    pub fn standings(&self, rules: &Rules) -> Vec<Standing> {
        let board = &rules.board;
        let candidates: Vec<String> = self
            .arms()
            .into_iter()
            .filter(|arm| arm != board.baseline())
            .collect();
        let judge = |split: Split, arms: &[String]| {
            let baseline = self.runs_of(board.baseline(), split);
            let family = arms
                .iter()
                .map(|arm| self.evidence(rules, &baseline, arm, split))
                .collect();
            verdict::judge(board, family, self.chances(board, split))
        };
        let mut held_out = candidates.clone();
        held_out.retain(|arm| !self.runs_of(arm, Split::Holdout).is_empty());
        let holdouts = judge(Split::Holdout, &held_out);
        let stand = |eval: Verdict| {
            let holdout = holdouts
                .iter()
                .find(|holdout| holdout.arm() == eval.arm())
                .cloned();
            self.standing(eval, holdout)
        };
        let mut standings: Vec<Standing> = judge(Split::Eval, &candidates)
            .into_iter()
            .map(stand)
            .collect();
        let gain = |it: &Standing| {
            it.eval
                .delta()
                .map_or(f64::NEG_INFINITY, |delta| board.direction.gain(delta))
        };
        sort(&mut standings, |a, b| {
            a.lane.cmp(&b.lane).then(gain(b).total_cmp(&gain(a)))
        });
        standings
    }

    /// The hypotheses that these standings change: with new evidence, supported, weakened or retired.
    pub fn reviewed_hypotheses(&self, standings: &[Standing]) -> Vec<Hypothesis> {
        let review = |old: &Hypothesis| {
            let mut new = old.clone();
            let arms = standings
                .iter()
                .filter(|it| it.hypothesis_id.as_ref() == Some(&old.hypothesis_id));
            let mut weakened = false;
            for arm in arms.clone() {
                let (split, verdict) = arm.deciding();
                let against = arm.retirement.rule_met(verdict).is_some()
                    || verdict.decision(false) == "needs_replan";
                if against || verdict.promotes() {
                    let label = format!(
                        "{}, {} on {}: {}",
                        self.experiment_id,
                        arm.arm(),
                        split.name(),
                        verdict.finding()
                    );
                    new.add_evidence(!against, label);
                }
                weakened |= against;
            }
            new.status = match arms.map(|arm| arm.lane).min() {
                Some(Lane::Retired) => hypothesis::Status::Retired,
                Some(Lane::PromotionCandidate | Lane::Holdout) if !weakened => {
                    hypothesis::Status::Supported
                }
                _ if weakened => hypothesis::Status::Weakened,
                _ => old.status,
            };
            (new != *old).then_some(new)
        };
        self.hypotheses.iter().filter_map(review).collect()
    }

    /// How many chances luck had: one for each candidate, withdrawn or not, or one for each trial of its search.
    fn chances(&self, board: &Board, split: Split) -> usize {
        let mut arms: Vec<(&str, usize)> = Vec::new();
        for run in self.runs.iter().chain(self.dropped()) {
            // Every candidate competes on the evaluation, even before it has runs there.
            if run.arm != board.baseline() && (run.split == split || split == Split::Eval) {
                let trials = run.trials.filter(|_| run.split == split).unwrap_or(1);
                match arms.iter_mut().find(|(arm, _)| *arm == run.arm) {
                    Some((_, most)) => *most = trials.max(*most),
                    None => arms.push((&run.arm, trials)),
                }
            }
        }
        arms.iter()
            .fold(0, |sum, (_, trials)| sum.saturating_add(*trials))
    }

    fn evidence(&self, rules: &Rules, baseline: &[&Run], arm: &str, split: Split) -> Evidence {
        let runs = self.runs_of(arm, split);
        let mut found = evidence::gather(&rules.board, arm, baseline, &runs);
        if split == Split::Holdout {
            let selected_on =
                [rules.board.baseline(), arm].map(|arm| self.runs_of(arm, Split::Eval));
            found.blockers.extend(evidence::stale_holdout(
                &selected_on[0],
                &selected_on[1],
                &runs,
            ));
        }
        if let Some(caveat) = &rules.caveat {
            found
                .blockers
                .retain(|blocker| blocker.code != Code::BoardChanged);
            found.blockers.push(caveat.clone());
        }
        found
    }

    fn standing(&self, mut eval: Verdict, mut holdout: Option<Verdict>) -> Standing {
        let arm = eval.arm().to_owned();
        let hypothesis = self.hypothesis_of(&arm);
        let retirement = hypothesis
            .map(|it| it.retirement.clone())
            .unwrap_or_default();
        let by_rule = retirement
            .rule_met(&eval)
            .or_else(|| retirement.rule_met(holdout.as_ref()?));
        let by_ledger = hypothesis.is_some_and(|it| it.status == hypothesis::Status::Retired);
        let retired_because = by_rule
            .map(|rule| rule.reason())
            .or(by_ledger.then_some("its hypothesis is retired"));
        if by_ledger && eval.promotes() && by_rule.is_none() {
            let message = "its hypothesis is retired; set it active again to let the arm go on";
            eval.evidence
                .blockers
                .push(Blocker::new(Code::HypothesisRetired, message));
        }
        // Neither split's verdict may read as a promotion that the other forbids.
        if let Some(rule) = by_rule.filter(|_| eval.promotes()) {
            eval.evidence.blockers.push(Blocker::new(
                Code::HoldoutFailed,
                format!("on the holdout, {}", rule.reason()),
            ));
        } else if let Some(holdout) = holdout
            .as_mut()
            .filter(|it| it.promotes() && !eval.promotes())
        {
            let message =
                "the arm does not promote on the evaluation, which a holdout only confirms";
            holdout
                .evidence
                .blockers
                .push(Blocker::new(Code::EvalNotWon, message));
        }
        let running = self
            .runs_of(&arm, Split::Eval)
            .iter()
            .any(|run| run.status == Status::Unfinished);
        let lane = match (retired_because, eval.promotes()) {
            (Some(_), _) => Lane::Retired,
            (_, true) if holdout.as_ref().is_some_and(Verdict::promotes) => {
                Lane::PromotionCandidate
            }
            (_, true) => Lane::Holdout,
            _ if running => Lane::Execution,
            _ => Lane::Evaluation,
        };
        let hypothesis_id = hypothesis.map(|it| it.hypothesis_id.clone());
        Standing {
            lane,
            idea: self.idea_of(&arm),
            eval,
            holdout,
            hypothesis_id,
            retirement,
            retired_because,
        }
    }
}

impl Standing {
    pub fn arm(&self) -> &str {
        self.eval.arm()
    }

    /// The verdict that its fate now hangs on: the holdout's, once it has won the evaluation.
    pub fn deciding(&self) -> (Split, &Verdict) {
        match &self.holdout {
            Some(holdout)
                if self.eval.promotes() || self.eval.is_blocked_by(Code::HoldoutFailed) =>
            {
                (Split::Holdout, holdout)
            }
            _ => (Split::Eval, &self.eval),
        }
    }
}
