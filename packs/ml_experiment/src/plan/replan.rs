//! `experiment_replan_v0`: the work that an experiment needs next.

use serde::Serialize;

use super::drafts::Work;
use super::{History, is_tried};
use crate::board::Board;
use crate::hypothesis::{Hypothesis, Status};
use crate::idea::Idea;
use crate::run::{Params, Split};
use crate::study::{Lane, Standing, Study};
use crate::verdict::{Code, MetricStatus};
use crate::words::{clip, count, name_of, settings, some_of};

pub const SCHEMA: &str = "experiment_replan_v0";
/// Five seeds an arm find nine in ten effects of three standard deviations.
const FIRST_SEEDS: usize = 5;
/// A rough estimate of many seeds is better checked on the way.
const MOST_SEEDS_AT_ONCE: usize = 10;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// In the order in which to run them. Each takes one slot.
    pub queue: Vec<Candidate>,
    pub excluded: Vec<Exclusion>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Candidate {
    pub kind: Kind,
    pub arm: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hypothesis_id: Option<String>,
    #[serde(skip_serializing_if = "Params::is_empty")]
    pub params: Params,
    pub split: Split,
    pub seeds: Vec<i64>,
    /// The seeds that the baseline lacks, so that the two stay paired.
    pub baseline_seeds: Vec<i64>,
    /// The seeds that the arm then has.
    #[serde(skip)]
    pub size: usize,
    pub reason: String,
    pub validation_need: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Holdout,
    /// More seeds would not help: something about the comparison must be mended.
    Repair,
    Confirm,
    Explore,
}

#[derive(Clone, Debug, Serialize)]
pub struct Exclusion {
    pub arm: String,
    pub near: String,
}

/// Holdouts come first. The other slots go to confirming and exploring in turn.
pub fn plan(study: &Study, board: &Board, standings: &[Standing], history: &History) -> Plan {
    let highest_seed = study
        .runs
        .iter()
        .chain(&study.withdrawn)
        .filter_map(|run| run.seed)
        .max();
    let planner = Planner {
        study,
        board,
        next_seed: highest_seed
            .and_then(|seed| seed.checked_add(1))
            .unwrap_or(1),
        baseline_seeds: [Split::Eval, Split::Holdout]
            .map(|it| seeds_of(study, board.baseline(), it)),
    };
    let dead_ends = history.all_dead_ends(standings);
    let mut plan = Plan::default();
    let mut is_allowed = |arm: &str, idea| {
        let near = dead_ends.near(&idea);
        plan.excluded.extend(near.map(|name| Exclusion {
            arm: arm.into(),
            near: name.into(),
        }));
        near.is_none()
    };
    let (mut queue, mut confirm, mut explore) = (Vec::new(), Vec::new(), Vec::new());
    for standing in standings {
        match standing.lane {
            // A winner stands on its own evidence, whatever became of its neighbours.
            Lane::Holdout => queue.extend(planner.follow_up(standing, Kind::Holdout)),
            Lane::Evaluation if is_allowed(standing.arm(), standing.idea.clone()) => {
                confirm.extend(planner.follow_up(standing, Kind::Confirm));
            }
            _ => {}
        }
    }
    let here = |it: &Hypothesis| {
        it.experiment_id
            .as_ref()
            .is_none_or(|id| *id == study.experiment_id)
    };
    let open = |it: &&Hypothesis| matches!(it.status, Status::Active | Status::Unknown) && here(it);
    for hypothesis in history.hypotheses.iter().filter(open) {
        let new = !is_tried(hypothesis, standings) && hypothesis.route != board.baseline();
        if new && is_allowed(&hypothesis.route, hypothesis.idea()) {
            explore.push(planner.first_try(hypothesis));
        }
    }
    let (mut confirm, mut explore) = (confirm.into_iter(), explore.into_iter());
    while confirm.len() + explore.len() > 0 {
        queue.extend(confirm.next().into_iter().chain(explore.next()));
    }
    Plan { queue, ..plan }
}

struct Planner<'a> {
    study: &'a Study,
    board: &'a Board,
    /// The first seed that no run has had.
    next_seed: i64,
    /// On the evaluation, and on the holdout.
    baseline_seeds: [Vec<i64>; 2],
}

impl Planner<'_> {
    fn first_try(&self, hypothesis: &Hypothesis) -> Candidate {
        let reason = format!("hypothesis {} is untried", hypothesis.hypothesis_id);
        let seeds = FIRST_SEEDS
            .max(self.board.min_seeds)
            .min(hypothesis.retirement.max_seeds);
        Candidate {
            hypothesis_id: Some(hypothesis.hypothesis_id.clone()),
            params: hypothesis.params.clone(),
            ..self.candidate(
                Kind::Explore,
                &hypothesis.route,
                Split::Eval,
                &[],
                seeds,
                reason,
            )
        }
    }

    /// None while its runs are under way, or when no further run could change its fate.
    fn follow_up(&self, standing: &Standing, kind: Kind) -> Option<Candidate> {
        let (split, verdict) = standing.deciding();
        let arm = standing.arm();
        let own = seeds_of(self.study, arm, split);
        let planned = self
            .study
            .record
            .arm(arm, Split::Holdout)
            .and_then(|it| it.planned_size);
        let planned = planned.map(|size| size as usize);
        let more_runs_mend = |code| {
            matches!(
                code,
                Code::TooFewSeeds | Code::MissingBaseline | Code::GuardrailFailed
            )
        };
        let candidate = if kind == Kind::Holdout && split == Split::Eval {
            let seeds = verdict
                .evidence
                .seeds()
                .clamp(FIRST_SEEDS, MOST_SEEDS_AT_ONCE)
                .max(self.board.min_seeds);
            let seeds = planned.unwrap_or(seeds).max(self.board.min_seeds);
            self.candidate(kind, arm, Split::Holdout, &[], seeds, verdict.finding())
        } else if verdict.is_blocked_by(Code::UnfinishedRuns) {
            return None;
        } else if let Some(fault) = verdict
            .blockers()
            .iter()
            .find(|blocker| !more_runs_mend(blocker.code))
        {
            let reruns = |wanted: &str| {
                let runs = verdict.evidence.reruns.iter();
                runs.filter(|it| it.0 == wanted).map(|it| it.1).collect()
            };
            Candidate {
                seeds: reruns(arm),
                baseline_seeds: reruns(self.board.baseline()),
                ..self.candidate(Kind::Repair, arm, split, &own, 0, fault.message.clone())
            }
        } else if split == Split::Holdout {
            // A holdout is filled up to its size, and never extended.
            if verdict.is_conclusive() || verdict.evidence.final_p.is_some() {
                return None;
            }
            let size = planned.unwrap_or(FIRST_SEEDS).max(self.board.min_seeds);
            self.candidate(kind, arm, split, &own, size, verdict.obstacle(self.board)?)
        } else {
            let settled = matches!(verdict.status, MetricStatus::Regressed | MetricStatus::Flat);
            let doubtful = verdict
                .evidence
                .guardrails
                .iter()
                .all(|check| !check.beyond_doubt);
            let have = own.len().min(verdict.evidence.seeds());
            let more = verdict
                .seeds_for_next_look
                .unwrap_or(FIRST_SEEDS)
                .min(MOST_SEEDS_AT_ONCE);
            let total = (have + more).min(standing.retirement.max_seeds.max(self.board.min_seeds));
            if settled || !doubtful || total <= have {
                return None;
            }
            self.candidate(kind, arm, split, &own, total, verdict.obstacle(self.board)?)
        };
        Some(Candidate {
            hypothesis_id: standing.hypothesis_id.clone(),
            params: standing.idea.params.clone(),
            ..candidate
        })
    }

    /// Brings the arm, which has the seeds `own`, and the baseline to `total` shared seeds.
    fn candidate(
        &self,
        kind: Kind,
        arm: &str,
        split: Split,
        own: &[i64],
        total: usize,
        reason: String,
    ) -> Candidate {
        let (baseline, next) = (&self.baseline_seeds[split as usize], self.next_seed);
        let mut shared = own.to_vec();
        shared.extend(
            baseline
                .iter()
                .filter(|seed| !own.contains(seed))
                .take(total),
        );
        shared.extend((next..=i64::MAX).take(total.saturating_sub(shared.len())));
        shared.truncate(total.max(own.len()));
        let lacking = |have: &[i64]| {
            shared
                .iter()
                .filter(|seed| !have.contains(seed))
                .copied()
                .collect()
        };
        let Board {
            primary_metric,
            guardrails,
            ..
        } = self.board;
        let data = if split == Split::Holdout {
            "data that selection never saw"
        } else {
            "the baseline's windows"
        };
        let guardrails = if guardrails.is_empty() {
            ""
        } else {
            " and the guardrails"
        };
        let seeds = if total == 0 {
            "each seed".into()
        } else {
            count(shared.len(), "seed")
        };
        Candidate {
            kind,
            arm: arm.into(),
            hypothesis_id: None,
            params: Params::new(),
            split,
            seeds: lacking(own),
            baseline_seeds: lacking(baseline),
            size: shared.len(),
            reason,
            validation_need: format!(
                "{primary_metric}{guardrails} for {seeds} of both arms, on {data}"
            ),
        }
    }
}

fn seeds_of(study: &Study, arm: &str, split: Split) -> Vec<i64> {
    let runs = study.runs_of(arm, split);
    runs.iter().filter_map(|run| run.seed).collect()
}

impl Candidate {
    /// What to run, with which parameters, and why. `baseline` is the baseline's idea.
    pub fn work(&self, study: &Study, baseline: &Idea) -> Work {
        let part = |arm: &str, params: &Params, seeds: &[i64]| {
            let list: Vec<String> = seeds.iter().map(i64::to_string).collect();
            let params = match settings(params) {
                params if params.is_empty() => params,
                params => format!(" ({})", clip(&params, 500)),
            };
            let noun = if seeds.len() == 1 { "seed" } else { "seeds" };
            (!seeds.is_empty()).then(|| format!("{arm}{params} with {noun} {}", some_of(&list, 20)))
        };
        let parts = [
            part(&self.arm, &self.params, &self.seeds),
            part(&baseline.route, &baseline.params, &self.baseline_seeds),
        ];
        let runs = parts.into_iter().flatten().collect::<Vec<_>>().join("; ");
        let place = if self.split == Split::Holdout {
            " on the holdout"
        } else {
            ""
        };
        let task = match self.kind {
            Kind::Repair if runs.is_empty() => format!("Repair the comparison of {}", self.arm),
            Kind::Repair => format!("Run again{place}: {runs}"),
            _ => format!("Run{place}: {runs}"),
        };
        let (id, kind) = (&study.experiment_id, name_of(self.kind));
        let have = match self.kind {
            Kind::Explore => 0,
            _ => study.runs_of(&self.arm, self.split).len(),
        };
        Work {
            key: format!("{kind}:{id}:{}:{have}", self.arm),
            text: format!(
                "{task}. Why: {}. Needs {}, ingested into {id}.",
                self.reason, self.validation_need
            ),
        }
    }
}
