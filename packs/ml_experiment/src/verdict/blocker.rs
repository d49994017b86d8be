//! The reasons for which a candidate is not promoted, whatever its numbers say.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Blocker {
    pub code: Code,
    /// The cause and its remedy.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    NoBoard,
    NotTheBoard,
    TrainOnlyMetric,
    MissingBaseline,
    UnfinishedRuns,
    FailedRuns,
    DivergedRuns,
    UnlikeRuns,
    MetricMissing,
    BoardChanged,
    UnmatchedWindows,
    EvalOverlapsTrain,
    HoldoutNotFresh,
    HoldoutChanged,
    HoldoutFailed,
    EvalNotWon,
    UnequalSearch,
    TooFewSeeds,
    NoVariation,
    GuardrailFailed,
    GuardrailUnknown,
    HypothesisRetired,
}

impl Blocker {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
        }
    }
}

impl Code {
    /// Whether no test of the values at hand can conclude anything.
    pub fn voids_test(self) -> bool {
        use Code::*;
        self.is_about_runs() || matches!(self, TooFewSeeds | UnmatchedWindows | HoldoutChanged)
    }

    /// Whether some runs must be finished, repeated or read again. More seeds would not help.
    pub fn is_about_runs(self) -> bool {
        use Code::*;
        matches!(
            self,
            UnfinishedRuns | FailedRuns | DivergedRuns | UnlikeRuns | MetricMissing
        )
    }

    /// Whether it holds for every candidate alike, because the caller has no board or left it.
    pub fn is_about_authority(self) -> bool {
        matches!(self, Self::NoBoard | Self::NotTheBoard)
    }

    /// Whether the comparison itself is sound, so that a bad result may retire the candidate.
    pub fn leaves_comparison_sound(self) -> bool {
        matches!(self, Self::GuardrailFailed | Self::GuardrailUnknown)
    }
}
