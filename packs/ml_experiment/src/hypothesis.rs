//! `hypothesis_ledger_v0`: an idea, the evidence for and against it, and when to give it up.

use loopx_sdk::prelude::*;

use crate::idea::Idea;
use crate::run::{Params, Split};
use crate::verdict::{Code, MetricStatus, Verdict};

pub const DEFAULT_MAX_SEEDS: usize = 20;
/// Evidence beyond this pushes out the oldest.
const MOST_EVIDENCE: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hypothesis {
    pub hypothesis_id: String,
    pub mechanism_family: String,
    /// The arm that tries it.
    pub route: String,
    pub status: Status,
    /// `--status` gave it its status, which therefore does not follow its evidence.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub status_by_hand: bool,
    /// Where absent, any experiment of the goal may try it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub experiment_id: Option<String>,
    #[serde(default, skip_serializing_if = "Params::is_empty")]
    pub params: Params,
    #[serde(default)]
    pub positive_evidence: Vec<String>,
    #[serde(default)]
    pub negative_evidence: Vec<String>,
    #[serde(default)]
    pub portability: Portability,
    #[serde(default)]
    pub retirement: Retirement,
    /// Routes that count as its near neighbours, beside those that look like it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub near_neighbors: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Active,
    Supported,
    Weakened,
    Retired,
    Unknown,
}

/// Whether a result is expected to carry over to other experiments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Portability {
    #[default]
    Unknown,
    Local,
    Portable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Retirement {
    pub on: Vec<Rule>,
    pub max_seeds: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    Regressed,
    Flat,
    GuardrailFailed,
    SeedsExhausted,
}

impl Row for Hypothesis {
    const COLLECTION: &str = "hypotheses";
    const SCHEMA: &str = "hypothesis_ledger_v0";
    const KEY: &[Key] = &[Key::field("hypothesis_id")];
    const INDEXES: &[Index] = &[Index::new("by_route", &["/route", "/experiment_id"])];
}

impl Default for Retirement {
    fn default() -> Self {
        let on = vec![
            Rule::Regressed,
            Rule::Flat,
            Rule::GuardrailFailed,
            Rule::SeedsExhausted,
        ];
        Self {
            on,
            max_seeds: DEFAULT_MAX_SEEDS,
        }
    }
}

impl Retirement {
    /// The first rule that the verdict meets. A faulty comparison retires nothing.
    pub fn rule_met(&self, verdict: &Verdict) -> Option<Rule> {
        let met = |rule: &Rule| match rule {
            Rule::Regressed => verdict.status == MetricStatus::Regressed,
            Rule::Flat => verdict.status == MetricStatus::Flat,
            Rule::GuardrailFailed => verdict
                .evidence
                .guardrails
                .iter()
                .any(|check| check.beyond_doubt),
            Rule::SeedsExhausted => {
                let could_win = verdict.status == MetricStatus::Improved
                    && !verdict.is_blocked_by(Code::GuardrailFailed);
                let is_final = verdict.evidence.final_p.is_some();
                !could_win && (is_final || verdict.evidence.seeds() >= self.max_seeds)
            }
        };
        self.on
            .iter()
            .copied()
            .find(met)
            .filter(|_| verdict.is_sound())
    }
}

impl Rule {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Regressed => "it is worse than the baseline",
            Self::Flat => "it makes no difference that matters",
            Self::GuardrailFailed => "it breaks a guardrail",
            Self::SeedsExhausted => "it did not win within its seed budget",
        }
    }
}

/// How the evidence that a review writes begins.
pub fn evidence_source(experiment_id: &str, arm: &str, split: Split) -> String {
    format!("{experiment_id}, {arm} on {}: ", split.name())
}

impl Hypothesis {
    pub fn new(id: &str, family: &str, route: &str) -> Self {
        let (hypothesis_id, mechanism_family, route) = (id.into(), family.into(), route.into());
        Self {
            hypothesis_id,
            mechanism_family,
            route,
            ..Self::default()
        }
    }

    pub fn idea(&self) -> Idea {
        Idea {
            family: Some(self.mechanism_family.clone()),
            route: self.route.clone(),
            params: self.params.clone(),
            near_neighbors: self.near_neighbors.clone(),
        }
    }

    /// Removes what a review wrote about this arm, and the status that came of it.
    pub fn withdraw_evidence(&mut self, experiment_id: &str, arm: &str, split: Split) {
        let source = evidence_source(experiment_id, arm, split);
        let remove = |list: &mut Vec<String>| {
            let count = list.len();
            list.retain(|label| !label.starts_with(&source));
            list.len() < count
        };
        let removed = [&mut self.positive_evidence, &mut self.negative_evidence].map(remove);
        let lost_its_ground = match self.status {
            Status::Supported => removed[0],
            Status::Weakened | Status::Retired => removed[1],
            Status::Active | Status::Unknown => false,
        };
        if lost_its_ground && !self.status_by_hand {
            self.status = match self.status {
                Status::Supported if !self.positive_evidence.is_empty() => Status::Supported,
                _ if !self.negative_evidence.is_empty() => Status::Weakened,
                _ => Status::Active,
            };
        }
    }

    pub fn add_evidence(&mut self, positive: bool, label: String) {
        let list = if positive {
            &mut self.positive_evidence
        } else {
            &mut self.negative_evidence
        };
        if !list.contains(&label) {
            list.push(label);
            list.drain(..list.len().saturating_sub(MOST_EVIDENCE));
        }
    }
}
