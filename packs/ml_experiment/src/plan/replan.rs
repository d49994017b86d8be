//! `experiment_replan_v0`: the next batch of work, within a number of quota slots.

use serde::Serialize;

use super::{History, is_tried, near_dead_end};
use crate::board::Board;
use crate::hypothesis::{Hypothesis, Status};
use crate::run::{Params, Split};
use crate::study::{Lane, Standing, Study};
use crate::verdict::{Code, MetricStatus};
use crate::words::{count, name_of, some_of};

pub const SCHEMA: &str = "experiment_replan_v0";
/// Five seeds an arm find nine in ten effects of three standard deviations.
const FIRST_SEEDS: usize = 5;
/// A rough estimate of many seeds is better checked on the way.
const MOST_SEEDS_AT_ONCE: usize = 10;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// In the order in which to run them. Each takes one slot.
    pub batch: Vec<Candidate>,
    /// How many more did not fit.
    pub deferred: usize,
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
pub fn plan(
    study: &Study,
    board: &Board,
    standings: &[Standing],
    history: &History,
    slots: usize,
) -> Plan {
    let planner = Planner { study, board };
    let dead_ends = history.all_dead_ends(standings);
    let mut plan = Plan::default();
    let mut is_allowed = |arm: &str, idea| {
        let near = near_dead_end(&dead_ends, &idea);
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
    plan.deferred = queue.len().saturating_sub(slots);
    queue.truncate(slots);
    Plan {
        batch: queue,
        ..plan
    }
}

struct Planner<'a> {
    study: &'a Study,
    board: &'a Board,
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
            ..self.candidate(Kind::Explore, &hypothesis.route, Split::Eval, seeds, reason)
        }
    }

    /// None while its runs are under way, or when no further run could change its fate.
    fn follow_up(&self, standing: &Standing, kind: Kind) -> Option<Candidate> {
        let (split, verdict) = standing.deciding();
        let arm = standing.arm();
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
            self.candidate(kind, arm, Split::Holdout, seeds, verdict.finding())
        } else if verdict.is_blocked_by(Code::UnfinishedRuns) {
            return None;
        } else if let Some(fault) = verdict
            .blockers()
            .iter()
            .find(|blocker| !more_runs_mend(blocker.code))
        {
            Candidate {
                seeds: Vec::new(),
                baseline_seeds: Vec::new(),
                ..self.candidate(Kind::Repair, arm, split, 0, fault.message.clone())
            }
        } else {
            let settled = matches!(verdict.status, MetricStatus::Regressed | MetricStatus::Flat);
            let doubtful = verdict
                .evidence
                .guardrails
                .iter()
                .all(|check| !check.beyond_doubt);
            let have = self
                .seeds_of(arm, split)
                .len()
                .min(verdict.evidence.seeds());
            let more = verdict
                .seeds_needed
                .unwrap_or(FIRST_SEEDS)
                .min(MOST_SEEDS_AT_ONCE);
            let total = (have + more).min(standing.retirement.max_seeds.max(self.board.min_seeds));
            if settled || !doubtful || total <= have {
                return None;
            }
            self.candidate(kind, arm, split, total, verdict.obstacle(self.board)?)
        };
        Some(Candidate {
            hypothesis_id: standing.hypothesis_id.clone(),
            params: standing.idea.params.clone(),
            ..candidate
        })
    }

    /// Brings the arm and the baseline to `total` shared seeds. Holdout seeds are new to the experiment.
    fn candidate(
        &self,
        kind: Kind,
        arm: &str,
        split: Split,
        total: usize,
        reason: String,
    ) -> Candidate {
        let (own, baseline) = (
            self.seeds_of(arm, split),
            self.seeds_of(self.board.baseline(), split),
        );
        let highest = self.study.runs.iter().filter_map(|run| run.seed).max();
        let next = highest.map_or(1, |seed| seed.checked_add(1).unwrap_or(1));
        let mut shared = own.clone();
        shared.extend(baseline.iter().filter(|seed| !own.contains(seed)));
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
            seeds: lacking(&own),
            baseline_seeds: lacking(&baseline),
            reason,
            validation_need: format!(
                "{primary_metric}{guardrails} for {seeds} of both arms, on {data}"
            ),
        }
    }

    fn seeds_of(&self, arm: &str, split: Split) -> Vec<i64> {
        self.study
            .runs_of(arm, split)
            .iter()
            .filter_map(|run| run.seed)
            .collect()
    }
}

impl Candidate {
    /// The work in one sentence.
    pub fn task(&self, baseline: &str) -> String {
        let part = |arm: &str, seeds: &[i64]| {
            let list: Vec<String> = seeds.iter().map(i64::to_string).collect();
            (!seeds.is_empty()).then(|| format!("{arm} with seeds {}", some_of(&list, 20)))
        };
        let parts: Vec<String> = part(&self.arm, &self.seeds)
            .into_iter()
            .chain(part(baseline, &self.baseline_seeds))
            .collect();
        match self.kind {
            Kind::Repair => format!("Repair the comparison of {}", self.arm),
            _ if self.split == Split::Holdout => {
                format!("Run on the holdout: {}", parts.join("; "))
            }
            _ => format!("Run {}", parts.join("; ")),
        }
    }

    /// The same for as long as the same work is wanted, so that it is drafted once.
    pub fn key(&self, study: &Study) -> String {
        let runs = study.runs_of(&self.arm, self.split).len();
        format!(
            "{}:{}:{}:{runs}",
            name_of(self.kind),
            study.experiment_id,
            self.arm
        )
    }
}
