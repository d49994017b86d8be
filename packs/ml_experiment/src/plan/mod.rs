//! What to run next, and what might be worth a try. Neither launches anything.

pub mod drafts;
pub mod dream;
pub mod replan;

use crate::hypothesis::{Hypothesis, Status};
use crate::idea::{Idea, Profile};
use crate::study::{Lane, Standing};

/// Something that was given up, under the name that people know it by.
#[derive(Clone, Debug)]
pub struct DeadEnd {
    pub name: String,
    pub idea: Idea,
}

/// What the plans are made from.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// Every hypothesis of the goal.
    pub hypotheses: Vec<Hypothesis>,
    /// What other experiments and the result ledger gave up.
    pub dead_ends: Vec<DeadEnd>,
}

impl History {
    /// With the retired hypotheses, and the arms that this experiment has retired.
    fn all_dead_ends(&self, standings: &[Standing]) -> DeadEnds {
        let hypotheses = self
            .hypotheses
            .iter()
            .filter(|it| it.status == Status::Retired);
        let hypotheses = hypotheses.map(|it| DeadEnd {
            name: it.hypothesis_id.clone(),
            idea: it.idea(),
        });
        let arms = standings.iter().filter(|it| it.lane == Lane::Retired);
        let arms = arms.map(|it| DeadEnd {
            name: it.arm().into(),
            idea: it.idea.clone(),
        });
        let all = hypotheses.chain(arms).chain(self.dead_ends.iter().cloned());
        DeadEnds(all.map(|end| (end.name, end.idea.profile())).collect())
    }
}

struct DeadEnds(Vec<(String, Profile)>);

impl DeadEnds {
    /// The name of the first that `idea` is near.
    fn near(&self, idea: &Idea) -> Option<&str> {
        let profile = idea.profile();
        let found = self.0.iter().find(|(_, end)| end.is_near(&profile));
        found.map(|(name, _)| name.as_str())
    }
}

fn is_tried(hypothesis: &Hypothesis, standings: &[Standing]) -> bool {
    let id = Some(&hypothesis.hypothesis_id);
    standings
        .iter()
        .any(|it| it.hypothesis_id.as_ref() == id || it.arm() == hypothesis.route)
}
