//! One experiment's runs and hypotheses, and where each of its arms stands.
//!
//! Standings are derived on each read, from the runs and from what the experiment remembers.

use loopx_sdk::{Failure, Result};
use serde::Serialize;

use crate::board::Board;
use crate::compact::sort;
use crate::experiment::Experiment;
use crate::experiment::decision::Decision;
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
    pub record: Experiment,
    /// The owner's decision, which closes the experiment.
    pub decision: Option<Decision>,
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

impl Rules {
    fn board_change(&self) -> Option<&Blocker> {
        let caveat = self.caveat.as_ref();
        caveat.filter(|it| it.code == Code::BoardChanged)
    }

    /// For commands that act on verdicts.
    pub fn check_is_current(&self) -> Result<()> {
        self.board_change().map_or(Ok(()), |change| {
            let hint = "Or undo the edit of the board.";
            Err(Failure::new("board_changed", &change.message, hint))
        })
    }
}

impl Study {
    /// The registry's board, with the baseline that this experiment keeps.
    pub fn with_own_baseline(&self, official: &Board) -> Board {
        let own = self.record.baseline.as_deref();
        let own = own.filter(|arm| self.has_arm(arm));
        official.with_baseline(own.unwrap_or(official.baseline()))
    }

    /// The experiment's own board. While it is open, that must be the registry's to promote.
    pub fn rules(&self, official: &Board) -> Rules {
        let official = self.with_own_baseline(official);
        let own = self.record.board.as_ref().unwrap_or(&official);
        let changes = own.differences(&official);
        let caveat = (!changes.is_empty() && self.decision.is_none()).then(|| {
            let message = format!(
                "the board has changed ({}); to judge by it, run \
                 `loopx ml-experiment adopt-board --goal-id GOAL --experiment-id {}`",
                changes.join(", "),
                self.experiment_id
            );
            Blocker::new(Code::BoardChanged, message)
        });
        Rules {
            board: own.with_baseline(official.baseline()),
            caveat,
        }
    }

    pub fn has_arm(&self, arm: &str) -> bool {
        self.runs.iter().any(|run| run.arm == arm)
    }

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

    /// The baseline's runs and the candidate's that their comparison rests on.
    pub fn compared_runs(&self, baseline: &str, arm: &str, split: Split) -> [Vec<&Run>; 2] {
        let [mut baseline, mut own] = [baseline, arm].map(|arm| self.runs_of(arm, split));
        match self.record.final_holdout(arm) {
            Some(judged) if split == Split::Holdout => {
                baseline.retain(|run| judged.baseline_seeds.contains(&run.seed));
                own.retain(|run| judged.seeds.contains(&run.seed));
            }
            _ => evidence::pair_up(&mut baseline, &own),
        }
        [baseline, own]
    }

    /// The withdrawn runs whose files are no other run now. Verdicts name them, as they may be
    /// bad seeds.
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

    /// Every candidate, the best first. The retired compete too, as each could have been lucky.
    pub fn standings(&self, rules: &Rules) -> Vec<Standing> {
        let board = &rules.board;
        let candidates: Vec<String> = self
            .arms()
            .into_iter()
            .filter(|arm| arm != board.baseline())
            .collect();
        let judge = |split: Split, arms: &[String]| {
            let family = arms
                .iter()
                .map(|arm| self.evidence(rules, arm, split))
                .collect();
            verdict::judge(board, family, self.chances(board, split))
        };
        let mut held_out = candidates.clone();
        held_out.retain(|arm| {
            self.record.final_holdout(arm).is_some()
                || !self.runs_of(arm, Split::Holdout).is_empty()
        });
        let holdouts = judge(Split::Holdout, &held_out);
        let stand = |eval: Verdict| {
            let holdout = holdouts
                .iter()
                .find(|holdout| holdout.arm() == eval.arm())
                .cloned();
            let mut standing = self.standing(eval, holdout);
            if let Some(change) = rules.board_change() {
                standing.suspend(change);
            }
            standing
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

    /// One arm against another, with no correction. It describes, and never promotes.
    pub fn head_to_head(
        &self,
        board: &Board,
        old: &str,
        new: &str,
        split: Split,
    ) -> Option<Verdict> {
        let [mut old, own] = [old, new].map(|arm| self.runs_of(arm, split));
        evidence::pair_up(&mut old, &own);
        verdict::judge(board, vec![evidence::gather(board, new, &old, &own)], 1).pop()
    }

    /// The other winners that the leader cannot be told apart from.
    pub fn tied_with_leader(&self, board: &Board, standings: &[Standing]) -> Vec<String> {
        let Some(leader) = standings.first().filter(|it| it.lane <= Lane::Holdout) else {
            return Vec::new();
        };
        let is_tied = |rival: &&Standing| {
            let contrast = self.head_to_head(board, rival.arm(), leader.arm(), Split::Eval);
            contrast.is_none_or(|it| it.test.is_none_or(|test| test.p >= crate::stats::ALPHA))
        };
        let rivals = standings.iter().skip(1).filter(|it| it.lane == leader.lane);
        rivals.filter(is_tied).map(|it| it.arm().into()).collect()
    }

    /// The hypotheses whose evidence or status these standings change.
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
                    let source = hypothesis::evidence_source(&self.experiment_id, arm.arm(), split);
                    let label = source + &verdict.finding();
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
            new.status_by_hand &= new.status == old.status;
            (new != *old).then_some(new)
        };
        self.hypotheses.iter().filter_map(review).collect()
    }

    /// How many candidates compete, withdrawn or not. Each trial of a search counts as one.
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

    fn evidence(&self, rules: &Rules, arm: &str, split: Split) -> Evidence {
        let [baseline, runs] = self.compared_runs(rules.board.baseline(), arm, split);
        let mut found = evidence::gather(&rules.board, arm, &baseline, &runs);
        found.look = self.record.look_at(split, &found);
        if split == Split::Holdout {
            let planned = self.record.arm(arm, split).and_then(|it| it.planned_size);
            found.planned_size = planned.unwrap_or(0) as usize;
            if let Some(judged) = self.record.final_holdout(arm) {
                if [baseline.len(), runs.len()] != [judged.baseline_seeds.len(), judged.seeds.len()]
                {
                    let message = format!(
                        "its holdout was final ({}), and has lost runs since; \
                         ingest them again, or start another experiment",
                        judged.finding
                    );
                    found
                        .blockers
                        .insert(0, Blocker::new(Code::HoldoutChanged, message));
                }
                // Under another metric, the same runs are a further look.
                let is_unchanged = judged.values_hash == found.values_hash();
                found.final_p = judged.p_adjusted.filter(|_| is_unchanged);
            }
            let selected_on =
                [rules.board.baseline(), arm].map(|arm| self.runs_of(arm, Split::Eval));
            found.blockers.extend(evidence::stale_holdout(
                &selected_on[0],
                &selected_on[1],
                &runs,
            ));
        }
        if let Some(caveat) = &rules.caveat
            && caveat.code != Code::BoardChanged
        {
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

    pub fn on(&self, split: Split) -> Option<&Verdict> {
        match split {
            Split::Eval => Some(&self.eval),
            Split::Holdout => self.holdout.as_ref(),
        }
    }

    /// Whether a fault keeps it from being judged, so that it might yet beat the leader.
    pub fn is_unjudged(&self) -> bool {
        let is_fault =
            |it: &Blocker| it.code != Code::GuardrailFailed && !it.code.is_about_authority();
        self.lane != Lane::Retired && self.deciding().1.blockers().iter().any(is_fault)
    }

    /// Stops a promotion until the experiment has adopted the new board. A retirement stands.
    fn suspend(&mut self, change: &Blocker) {
        if self.lane != Lane::Retired {
            for verdict in [&mut self.eval].into_iter().chain(&mut self.holdout) {
                verdict.evidence.blockers.insert(0, change.clone());
            }
            self.lane = self.lane.max(Lane::Evaluation);
        }
    }

    /// The verdict that decides: the holdout's, once the arm has won the evaluation.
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
