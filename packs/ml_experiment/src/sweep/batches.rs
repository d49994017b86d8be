//! Between batches: compare, retire, and plan the next one.
//!
//! Arms are compared only when a whole batch is in, and each batch is one look. The holdout has a
//! fixed size and fresh seeds.

use loopx_sdk::prelude::*;

use super::progress::Progress;
use crate::actions::WRITE_HYPOTHESES;
use crate::hypothesis::Hypothesis;
use crate::plan::replan::{self, Kind};
use crate::run::Split;
use crate::study::{Lane, Rules, Standing};
use crate::{results, stored};

impl Progress<'_> {
    /// Every arm's first seeds, unless the ledger has retired it.
    pub fn plan_first_batch(&mut self) -> Result<()> {
        let (sweep, baseline) = (self.setup.sweep, self.setup.board.baseline());
        for arm in self.setup.candidates() {
            stored::add_hypothesis_of(self.cx, &mut self.study, arm)?;
            if !self.is_retired(arm) {
                self.plan(baseline, Split::Eval, sweep.seeds as usize);
                self.plan(arm, Split::Eval, sweep.seeds as usize);
            }
        }
        Ok(())
    }

    /// A hypothesis for each candidate that has none, so that a retirement lasts.
    pub fn add_hypotheses(&self, proposals: &mut Vec<Proposal>) -> Result<()> {
        let (sweep, id) = (self.setup.sweep, &self.study.experiment_id);
        for arm in self
            .setup
            .candidates()
            .filter(|_| self.cx.allows(WRITE_HYPOTHESES))
        {
            let mut new = Hypothesis::new(&format!("{id}:{arm}"), id, arm);
            if self.study.hypothesis_of(arm).is_none()
                && self
                    .cx
                    .rows::<Hypothesis>()
                    .get(&*new.hypothesis_id)?
                    .is_none()
            {
                (new.experiment_id, new.params) = (Some(id.clone()), sweep.run_params(arm));
                new.retirement.max_seeds = sweep.most_seeds(Split::Eval) as usize;
                proposals.push(WRITE_HYPOTHESES.put(&new)?);
            }
        }
        Ok(())
    }

    /// Records the verdicts and what they mean for the ledger.
    pub fn compare(&mut self, proposals: &mut Vec<Proposal>) -> Result<Vec<Standing>> {
        let rules = Rules {
            board: self.setup.board.clone(),
            caveat: None,
        };
        self.study.finalise_holdouts(&rules);
        let standings = self.study.standings(&rules);
        proposals.extend(results::record(
            self.cx,
            &self.study.experiment_id,
            self.setup.board,
            &standings,
        )?);
        if self.cx.allows(WRITE_HYPOTHESES) {
            for reviewed in self.study.reviewed_hypotheses(&standings) {
                proposals.push(WRITE_HYPOTHESES.put(&reviewed)?);
            }
        }
        Ok(standings)
    }

    /// Plans further seeds, or else the holdout. False when no run is left to make.
    pub fn plan_next_batch(&mut self, standings: &[Standing]) -> Result<bool> {
        let planned = self.study.runs.len();
        let winners: Vec<&str> = standings
            .iter()
            .filter(|it| it.lane == Lane::Holdout)
            .map(Standing::arm)
            .collect();
        if self.study.runs.iter().all(|run| run.split == Split::Eval) {
            let (contenders, seeds) = self.contenders(standings)?;
            self.plan_against_baseline(&contenders, Split::Eval, seeds);
        }
        if self.study.runs.len() == planned {
            self.plan_against_baseline(&winners, Split::Holdout, usize::MAX);
        }
        Ok(self.study.runs.len() > planned)
    }

    fn plan_against_baseline(&mut self, arms: &[&str], split: Split, seeds: usize) {
        for arm in arms {
            self.plan(self.setup.board.baseline(), split, seeds);
            self.plan(arm, split, seeds);
        }
    }

    /// The undecided arms that are ahead of every winner, and the seeds that they should reach.
    fn contenders<'s>(&self, standings: &'s [Standing]) -> Result<(Vec<&'s str>, usize)> {
        let (board, history) = (
            self.setup.board,
            stored::history(self.cx, &self.study.experiment_id)?,
        );
        let gain = |it: &Standing| it.eval.delta().map(|delta| board.direction.gain(delta));
        let to_beat = standings
            .iter()
            .find(|it| it.lane == Lane::Holdout)
            .and_then(gain);
        let (mut arms, mut seeds) = (Vec::new(), 0);
        for wanted in replan::plan(&self.study, board, standings, &history).queue {
            let is_contender = |it: &&Standing| it.arm() == wanted.arm && gain(it) > to_beat;
            if let Some(standing) = standings
                .iter()
                .find(is_contender)
                .filter(|_| wanted.kind == Kind::Confirm)
            {
                arms.push(standing.arm());
                seeds = seeds.max(wanted.size);
            }
        }
        Ok((arms, seeds))
    }
}
