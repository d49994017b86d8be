//! A verdict as JSON and in words.

use serde_json::Value;

use super::{Code, GuardrailStatus, MetricStatus, SCHEMA, Verdict};
use crate::board::Board;
use crate::compact::object;
use crate::stats::{self, ALPHA};
use crate::words::{count, name_of, number, signed};

impl Verdict {
    /// `confirmed` says that the candidate has also passed its holdout.
    pub fn decision(&self, confirmed: bool) -> &'static str {
        match self.status {
            _ if self.guardrail_status() == GuardrailStatus::Failed => "blocked_by_guardrail",
            _ if self.promotes() && confirmed => "promotion_candidate",
            _ if self.promotes() => "candidate_not_winner_yet",
            _ if self.is_blocked_by(Code::HoldoutFailed) => "needs_replan",
            MetricStatus::Regressed | MetricStatus::Flat if self.is_sound() => "needs_replan",
            _ => "inconclusive",
        }
    }

    pub fn to_json(&self, board: &Board, confirmed: bool) -> Value {
        let evidence = &self.evidence;
        let arm = |values: &[f64]| {
            object! { "n": values.len(), "mean": stats::mean(values),
            "sd": stats::standard_deviation(values) }
        };
        object! {
            "schema_version": SCHEMA,
            "arm": evidence.arm,
            "primary_metric": board.primary_metric,
            "higher_is_better": board.direction.is_higher(),
            "min_effect": board.min_effect,
            "baseline": arm(&evidence.baseline.values),
            "candidate": arm(&evidence.candidate.values),
            "test": self.test.map(|test| test.method.name()),
            "df": self.test.map(|test| test.df),
            "delta": self.delta(),
            "ci_low": self.test.map(|test| test.low),
            "ci_high": self.test.map(|test| test.high),
            "p_value": self.test.map(|test| test.p),
            "p_adjusted": self.p_adjusted,
            "candidates": self.candidates,
            "look": evidence.look,
            "primary_metric_status": name_of(self.status),
            "seeds_needed": self.seeds_needed,
            "seeds_for_next_look": self.seeds_for_next_look,
            "fairness": evidence.fairness.name(),
            "guardrail_status": name_of(self.guardrail_status()),
            "guardrails": evidence.guardrails,
            "decision_status": self.decision(confirmed),
            "promotion_eligible": self.promotes(),
            "blockers": evidence.blockers,
        }
    }

    /// Such as `improved, +0.012 (95% interval +0.008 to +0.016, 5 seeds)`.
    pub fn finding(&self) -> String {
        let status = name_of(self.status);
        let are_folds = self.evidence.candidate.test_to_train > 0.0;
        let seeds = count(
            self.evidence.seeds(),
            if are_folds { "fold" } else { "seed" },
        );
        match (self.test, self.delta()) {
            (Some(test), _) => {
                let [delta, low, high] = [test.delta, test.low, test.high].map(signed);
                format!("{status}, {delta} (95% interval {low} to {high}, {seeds})")
            }
            (None, Some(delta)) => format!("{status}, {} ({seeds})", signed(delta)),
            (None, None) => "nothing to compare yet".into(),
        }
    }

    /// Why it does not promote. None if it does.
    pub fn obstacle(&self, board: &Board) -> Option<String> {
        let min_effect = number(board.min_effect);
        let blocker = self
            .blockers()
            .first()
            .map(|blocker| blocker.message.clone());
        let statistical = match (self.status, self.test) {
            (MetricStatus::Improved, _) | (_, None) => return blocker,
            (MetricStatus::Regressed, _) => "it is worse than the baseline".into(),
            (MetricStatus::Flat, _) => {
                format!("the difference is inside the minimum effect of {min_effect}")
            }
            (_, Some(test)) if test.p >= ALPHA => "the interval includes zero".into(),
            _ if self.p_adjusted.is_some_and(|p| p >= ALPHA) => {
                let chances = match (self.candidates, self.evidence.look) {
                    (1, look) => format!("at look {look}"),
                    (all, 1) => format!("among {all} candidates"),
                    (all, look) => format!("among {all} candidates and at look {look}"),
                };
                format!("{chances} a difference this large can be luck")
            }
            _ => format!("the difference is below the minimum effect of {min_effect}"),
        };
        blocker.or(Some(statistical))
    }
}
