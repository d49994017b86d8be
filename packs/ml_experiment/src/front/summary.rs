//! One experiment, judged and put into words.

use loopx_sdk::prelude::*;

use super::story::Story;
use super::{NO_BOARD, plots};
use crate::actions::CLASSIFY;
use crate::board::Board;
use crate::compact::object;
use crate::run::{Run, Status};
use crate::study::{Lane, Rules, Standing, Study};
use crate::words::{clip, some_of};

pub struct Summary {
    pub study: Study,
    /// The experiment's own. None where the pack may not judge.
    pub board: Option<Board>,
    pub standings: Vec<Standing>,
    pub story: Story,
}

impl Summary {
    pub fn new(study: Study, official: Option<&Board>, cx: &Context) -> Self {
        let [why, pending, feedback] = match official {
            Some(board) if cx.allows(CLASSIFY) => {
                let rules = study.rules(board);
                return Self::judged(study, rules);
            }
            Some(_) => [
                "the pack may not judge results",
                "the owner's permission",
                "allowing classify_results",
            ],
            None => [NO_BOARD, "a board in the registry", "which metric decides"],
        };
        let story = Story::without_verdict(why, pending, feedback);
        Self::of_parts(study, None, Vec::new(), story)
    }

    pub fn judged(study: Study, rules: Rules) -> Self {
        let standings = study.standings(&rules);
        let story = Story::of(&study, &rules.board, &standings).unwrap_or_else(|| {
            let why = "only the baseline has runs";
            Story::without_verdict(why, "a candidate's runs", "a hypothesis to try")
        });
        Self::of_parts(study, Some(rules.board), standings, story)
    }

    fn of_parts(
        study: Study,
        board: Option<Board>,
        standings: Vec<Standing>,
        story: Story,
    ) -> Self {
        let story = match &study.decision {
            Some(decision) => story.closed_by(decision),
            None => story,
        };
        Self {
            study,
            board,
            standings,
            story,
        }
    }

    pub fn baseline(&self) -> Option<&str> {
        let kept = self.study.record.baseline.as_deref();
        self.board.as_ref().map(Board::baseline).or(kept)
    }

    /// When its first run and its last were recorded.
    pub fn dates(&self) -> [Option<&str>; 2] {
        let times = self.study.runs.iter().map(|run| run.recorded_at.as_str());
        [times.clone().min(), times.max()]
    }

    /// Each arm with its lane. A closed experiment has nothing under way.
    pub fn lanes(&self) -> Vec<(Lane, String)> {
        let unjudged = |arm: String| {
            let is_running = |run: &Run| run.arm == arm && run.status == Status::Unfinished;
            let is_running = self.study.runs.iter().any(is_running);
            (
                if is_running {
                    Lane::Execution
                } else {
                    Lane::Evaluation
                },
                arm,
            )
        };
        if self.study.decision.is_some() {
            Vec::new()
        } else if self.standings.is_empty() {
            self.study.arms().into_iter().map(unjudged).collect()
        } else {
            let standings = self.standings.iter();
            standings.map(|it| (it.lane, it.arm().into())).collect()
        }
    }

    /// `most` is the length of a text, in characters.
    pub fn handoff(&self, most: usize) -> Value {
        let story = &self.story;
        let mut fields = object! {
            "experiment_id": self.study.experiment_id,
            "best_route": story.best_route,
            "decision_status": story.decision,
            "pending_evidence": clip(&story.pending, most),
        };
        for (name, arms) in [("tied_with", &story.tied), ("not_judged", &story.unjudged)] {
            if !arms.is_empty() {
                fields[name] = json!(arms[..arms.len().min(10)]);
            }
        }
        fields
    }

    /// The best route and its numbers, whatever the owner decided.
    pub fn verdict(&self) -> String {
        match self
            .story
            .best_route
            .as_ref()
            .zip(self.story.finding.as_ref())
        {
            Some((arm, finding)) => format!("{arm}: {finding}"),
            None => self.story.why.clone(),
        }
    }

    /// As `experiments` lists it.
    pub fn to_json(&self) -> Value {
        let (study, story, [first, last]) = (&self.study, &self.story, self.dates());
        object! {
            "experiment_id": study.experiment_id,
            "status": if study.decision.is_some() { "closed" } else { "open" },
            "baseline": self.baseline(),
            "follows": study.record.follows,
            "first_run_at": first,
            "last_run_at": last,
            "run_count": study.runs.len(),
            "best_route": story.best_route,
            "tied_with": story.tied,
            "not_judged": story.unjudged,
            "verdict": self.verdict(),
            "decision_status": story.decision,
            "decision": study.decision,
        }
    }

    /// Where it stands, in one line.
    pub fn in_brief(&self, most: usize) -> String {
        let story = &self.story;
        let verdict = match &story.best_route {
            Some(arm) if self.study.decision.is_none() => format!("{arm} leads: {}", story.why),
            _ => story.why.clone(),
        };
        match story.unjudged.len() {
            0 => clip(&verdict, most),
            unjudged => format!("{unjudged} not judged; {}", clip(&verdict, most)),
        }
    }

    pub fn headline(&self, most: usize) -> Card {
        let (story, id) = (&self.story, clip(&self.study.experiment_id, most / 3));
        let mut card = Card::new(format!("Experiment {id}"));
        if !story.unjudged.is_empty() {
            card = card.fact("Not judged", some_of(&story.unjudged, most / 50));
        }
        if let Some((route, finding)) = story.best_route.as_ref().zip(story.finding.as_ref()) {
            card = card.fact("Best", format!("{}: {finding}", clip(route, most / 3)));
        }
        let answer = if story.is_winner() { "yes" } else { "no" };
        card.fact("Winner", clip(&format!("{answer}: {}", story.why), most))
            .fact("Pending", clip(&story.pending, most))
    }

    pub fn with_details(&self, card: Card) -> Card {
        let card = card.fact("Would change the plan", &self.story.feedback);
        let card = plots::withdrawn(card, &self.study.dropped_labels());
        let Some(board) = &self.board else {
            return card;
        };
        let mut card = plots::standings(card, board, &self.standings);
        if let Some(leader) = self.standings.first() {
            card = plots::guardrails(card, leader.deciding().1);
        }
        let card = plots::progress(card, board, &self.study);
        plots::learning_curves(card, board, &self.study, &self.standings)
    }
}
