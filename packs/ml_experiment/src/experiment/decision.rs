//! The owner's decision on an experiment. Only the owner can decide a gate, so gates hold it.

use loopx_sdk::prelude::*;
use loopx_sdk::records::{Gate, GateStatus};

use crate::words::{date, some_of};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Decision {
    pub outcome: Outcome,
    pub arm: Option<String>,
    pub decided_at: String,
    pub note: Option<String>,
    pub gate_id: String,
    /// It was made at a sweep's own promotion gate.
    #[serde(skip)]
    pub is_of_sweep: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Promoted,
    Rejected,
}

/// The key of the gate whose approval promotes `arm`, or with none rejects every candidate.
pub fn gate_key(experiment_id: &str, arm: Option<&str>) -> String {
    match arm {
        Some(arm) => format!("{experiment_id}/decision/promote/{arm}"),
        None => format!("{experiment_id}/decision/reject"),
    }
}

/// What the owner must know before approving. It opens the question, whose end `status` may cut.
pub fn reservations(unjudged: &[String], tied: &[String]) -> String {
    let sentence = |(label, arms): (&str, &[String])| {
        (!arms.is_empty()).then(|| format!("{label} {}. ", some_of(arms, 5)))
    };
    let parts = [("Not judged:", unjudged), ("Tied with", tied)];
    parts.into_iter().filter_map(sentence).collect()
}

/// The latest decision, from `decide` or from a sweep's promotion gate.
pub fn load(cx: &Context, experiment_id: &str) -> Result<Option<Decision>> {
    let gates = cx.gates().key_prefix(&format!("{experiment_id}/")).all()?;
    Ok(gates.iter().rev().find_map(Decision::of))
}

impl Decision {
    fn of(gate: &Gate) -> Option<Self> {
        let parts: Vec<&str> = gate.key.split('/').skip(1).collect();
        let (outcome, arm) = match (parts.as_slice(), gate.status) {
            (["decision", "promote", arm], GateStatus::Approved) => (Outcome::Promoted, Some(*arm)),
            (["decision", "reject"], GateStatus::Approved) => (Outcome::Rejected, None),
            ([kind, arm, _todo], status) if kind.starts_with("promotion") => match status {
                GateStatus::Approved => (Outcome::Promoted, Some(*arm)),
                GateStatus::Rejected => (Outcome::Rejected, Some(*arm)),
                _ => return None,
            },
            _ => return None,
        };
        Some(Self {
            outcome,
            arm: arm.map(Into::into),
            decided_at: gate.decided_at.clone().unwrap_or_default(),
            note: gate.note.clone(),
            gate_id: gate.gate_id.clone(),
            is_of_sweep: parts.first() != Some(&"decision"),
        })
    }

    pub fn champion(&self) -> Option<&str> {
        let is_promoted = self.outcome == Outcome::Promoted;
        self.arm.as_deref().filter(|_| is_promoted)
    }

    /// Such as `the owner promoted wide on 2027-03-01`.
    pub fn in_words(&self) -> String {
        format!(
            "the owner {} {} on {}",
            crate::words::name_of(self.outcome),
            self.arm.as_deref().unwrap_or("every candidate"),
            date(&self.decided_at)
        )
    }
}
