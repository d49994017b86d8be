//! Counts the looks at an experiment, and makes its holdouts final.
//!
//! A look is a batch of runs after which a comparison has other values and can be concluded.
//! Whether anyone looked makes no difference, as `status` shows verdicts and records nothing.

use super::{Experiment, FinalHoldout};
use crate::run::{Run, Split};
use crate::study::{Rules, Standing, Study};
use crate::verdict::{Code, Evidence, Verdict};

impl Experiment {
    /// Which look at the arm this evidence is.
    pub fn look_at(&self, split: Split, evidence: &Evidence) -> u32 {
        let record = self.arm(&evidence.arm, split);
        let is_counted = record.is_some_and(|it| it.values_hash == Some(evidence.values_hash()));
        let looks = record.and_then(|it| it.looks);
        let looks = looks.unwrap_or_else(|| self.latest_look(split));
        looks.saturating_add(u32::from(!is_counted))
    }

    fn latest_look(&self, split: Split) -> u32 {
        let arms = self.arms.iter().filter(|it| it.split == split);
        arms.filter_map(|it| it.looks).max().unwrap_or(0)
    }
}

fn is_look(verdict: &Verdict) -> bool {
    // Runs on data that was used before are no holdout, and the real one may replace them.
    verdict.is_conclusive() && !verdict.is_blocked_by(Code::HoldoutNotFresh)
}

impl Study {
    /// For when runs have arrived. A holdout that has reached its planned size becomes final.
    /// It gives the standings that it counted.
    pub fn count_looks(&mut self, rules: &Rules) -> Vec<Standing> {
        self.remember_verdicts(rules, false)
    }

    /// For when verdicts are given out. A holdout without a plan becomes final too.
    pub fn finalise_holdouts(&mut self, rules: &Rules) {
        if rules.caveat.is_none() {
            self.remember_verdicts(rules, true);
        }
    }

    fn remember_verdicts(&mut self, rules: &Rules, is_judged: bool) -> Vec<Standing> {
        let standings = self.standings(rules);
        let baseline = rules.board.baseline();
        if !standings.is_empty() && self.has_arm(baseline) {
            self.record.pin(&rules.board);
        }
        for split in [Split::Eval, Split::Holdout] {
            let verdicts = standings.iter().filter_map(|it| it.on(split));
            let latest = self.record.latest_look(split);
            if latest == 0 && !verdicts.clone().any(is_look) {
                continue;
            }
            for verdict in verdicts {
                let record = self.record.arm_mut(verdict.arm(), split);
                record.looks.get_or_insert(latest);
                if is_look(verdict) {
                    record.looks = Some(verdict.evidence.look);
                    record.values_hash = Some(verdict.evidence.values_hash());
                    let is_due = is_judged || record.planned_size.is_some();
                    if split == Split::Holdout && is_due && record.final_holdout.is_none() {
                        self.finalise(baseline, verdict);
                    }
                }
            }
        }
        standings
    }

    fn finalise(&mut self, baseline: &str, verdict: &Verdict) {
        let [baseline, own] = self.compared_runs(baseline, verdict.arm(), Split::Holdout);
        let seeds = |runs: &[&Run]| runs.iter().map(|run| run.seed).collect();
        let judged = FinalHoldout {
            seeds: seeds(&own),
            baseline_seeds: seeds(&baseline),
            values_hash: verdict.evidence.values_hash(),
            p_adjusted: verdict.p_adjusted,
            finding: verdict.finding(),
        };
        let record = self.record.arm_mut(verdict.arm(), Split::Holdout);
        record.final_holdout = Some(judged);
    }
}
