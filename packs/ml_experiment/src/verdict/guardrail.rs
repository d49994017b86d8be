//! Guardrails: metrics that may not get worse by more than a tolerance.

use loopx_sdk::prelude::*;

use super::{Blocker, Code, ROUNDING};
use crate::board::Guardrail;
use crate::stats::{self, Sample};
use crate::words::{number, signed};

// From best to worst.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum GuardrailStatus {
    #[default]
    Clean,
    Warning,
    Unknown,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GuardrailCheck {
    pub metric: String,
    pub status: GuardrailStatus,
    pub baseline: Option<f64>,
    pub candidate: Option<f64>,
    pub tolerance: Option<f64>,
    /// It failed by more than noise explains.
    #[serde(skip)]
    pub beyond_doubt: bool,
}

impl GuardrailCheck {
    /// An arm's values are None where any of its runs lacks the metric.
    pub fn of(
        rule: &Guardrail,
        baseline: Option<Vec<f64>>,
        candidate: Option<Vec<f64>>,
        paired: bool,
    ) -> Self {
        let [baseline, candidate] =
            [baseline, candidate].map(|values| Sample::of(values.unwrap_or_default()));
        let (before, after) = (
            stats::mean(&baseline.values),
            stats::mean(&candidate.values),
        );
        let tolerance = before.map(|mean| stats::saturate(rule.allowance(mean)));
        let limit = tolerance.unwrap_or(0.0) * (1.0 + ROUNDING)
            + before.unwrap_or(0.0).abs() * 4.0 * f64::EPSILON;
        let exceeds = |delta: f64| -rule.direction.gain(delta) > limit;
        let status = match before.zip(after) {
            None => GuardrailStatus::Unknown,
            Some((before, after)) if exceeds(after - before) => GuardrailStatus::Failed,
            Some(_) => GuardrailStatus::Clean,
        };
        let beyond_doubt = status == GuardrailStatus::Failed
            && stats::test(&baseline, &candidate, paired)
                .is_some_and(|test| exceeds(test.low) && exceeds(test.high));
        Self {
            metric: rule.metric.clone(),
            status,
            baseline: before,
            candidate: after,
            tolerance,
            beyond_doubt,
        }
    }

    pub fn blocker(&self) -> Option<Blocker> {
        let metric = &self.metric;
        match (self.status, self.baseline, self.candidate, self.tolerance) {
            (GuardrailStatus::Clean, ..) => None,
            (GuardrailStatus::Failed, Some(before), Some(after), Some(tolerance)) => {
                let (change, tolerance) =
                    (signed(stats::saturate(after - before)), number(tolerance));
                let message = format!(
                    "guardrail {metric} moved by {change}, and the board allows {tolerance}"
                );
                Some(Blocker::new(Code::GuardrailFailed, message))
            }
            _ => Some(Blocker::new(
                Code::GuardrailUnknown,
                format!(
                    "guardrail {metric} has no finite value at some run's chosen step; \
                     check its name, then ingest again"
                ),
            )),
        }
    }
}
