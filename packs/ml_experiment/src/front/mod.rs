//! The front stage: lanes, the card and handoff fields. They cover one experiment, so their cost
//! does not grow with the goal's history.

pub mod plots;
mod story;
mod tasks;

use loopx_sdk::prelude::*;
use loopx_sdk::view;
use story::Story;

use crate::actions::CLASSIFY;
use crate::board::Board;
use crate::compact::{object, reply};
use crate::run::Status;
use crate::stored;
use crate::study::{Lane, Standing, Study};
use crate::words::{clip, name_of};

pub const NO_BOARD: &str = "no board names the primary metric, so nothing can be promoted";
const LANES: [Lane; 5] = [
    Lane::Execution,
    Lane::Evaluation,
    Lane::Holdout,
    Lane::PromotionCandidate,
    Lane::Retired,
];

pub fn view(board: Option<&Board>, cx: &Context) -> Result<View> {
    let Some(experiment_id) = stored::latest_experiment(cx)? else {
        return ledger_view(cx);
    };
    let stage = Stage::new(stored::study(cx, &experiment_id)?, board, cx);
    let (story, most) = (&stage.story, if cx.detailed { 400 } else { 100 });
    let view = with_lanes(&stage.placed, cx.detailed)
        .handoff("experiment_id", experiment_id)
        .handoff("best_route", story.best_route.clone())
        .handoff("decision_status", story.decision)
        .handoff("pending_evidence", clip(&story.pending, most));
    Ok(view.card(if cx.detailed {
        stage.full_card()
    } else {
        stage.short_card()
    }))
}

/// The `card` command.
pub fn card(experiment_id: Option<&str>, board: Option<&Board>, cx: &Context) -> Result<Reply> {
    if experiment_id.is_none() && stored::latest_experiment(cx)?.is_none() {
        let View { lanes, card, .. } = ledger_view(cx)?;
        if let Some(card) = card {
            return Ok(reply(
                object! { "best_route": Value::Null, "winner": false, "lanes": lanes },
                card,
            ));
        }
    }
    let stage = Stage::new(stored::existing_study(cx, experiment_id)?, board, cx);
    let story = &stage.story;
    let output = object! {
        "experiment_id": stage.study.experiment_id,
        "best_route": story.best_route,
        "finding": story.finding,
        "winner": story.is_winner(),
        "decision_status": story.decision,
        "why": story.why,
        "pending_evidence": story.pending,
        "feedback_that_changes_the_plan": story.feedback,
        "lanes": with_lanes(&stage.placed, true).lanes,
    };
    Ok(reply(output, stage.full_card()))
}

struct Stage<'a> {
    study: Study,
    /// None where the pack may not judge.
    board: Option<&'a Board>,
    standings: Vec<Standing>,
    placed: Vec<(Lane, String)>,
    story: Story,
}

impl<'a> Stage<'a> {
    fn new(study: Study, official: Option<&'a Board>, cx: &Context) -> Self {
        let board = official.filter(|_| cx.allows(CLASSIFY));
        let standings = board
            .map(|board| study.standings(&board.clone().into()))
            .unwrap_or_default();
        let story = match (board, standings.first()) {
            (Some(board), Some(leader)) => Story::of(board, leader),
            (Some(_), None) => Story::without_verdict(
                "only the baseline has runs",
                "a candidate's runs",
                "a hypothesis to try",
            ),
            _ if official.is_none() => {
                Story::without_verdict(NO_BOARD, "a board in the registry", "which metric decides")
            }
            _ => Story::without_verdict(
                "the pack may not judge results",
                "the owner's permission",
                "allowing classify_results",
            ),
        };
        let unjudged = |arm: String| {
            let running = study
                .runs
                .iter()
                .any(|run| run.arm == arm && run.status == Status::Unfinished);
            (
                if running {
                    Lane::Execution
                } else {
                    Lane::Evaluation
                },
                arm,
            )
        };
        let placed = if standings.is_empty() {
            study.arms().into_iter().map(unjudged).collect()
        } else {
            standings
                .iter()
                .map(|it| (it.lane, it.arm().into()))
                .collect()
        };
        Self {
            study,
            board,
            standings,
            placed,
            story,
        }
    }

    fn headline(&self, most: usize) -> Card {
        let story = &self.story;
        let mut card = Card::new(format!(
            "Experiment {}",
            clip(&self.study.experiment_id, most / 3)
        ));
        if let Some((route, finding)) = story.best_route.as_ref().zip(story.finding.as_ref()) {
            card = card.fact("Best", format!("{}: {finding}", clip(route, most / 3)));
        }
        card.fact(
            "Winner",
            clip(
                &format!(
                    "{}: {}",
                    if story.is_winner() { "yes" } else { "no" },
                    story.why
                ),
                most,
            ),
        )
        .fact("Pending", clip(&story.pending, most))
    }

    fn short_card(&self) -> Card {
        self.headline(100)
    }

    fn full_card(&self) -> Card {
        let card = self
            .headline(400)
            .fact("Would change the plan", &self.story.feedback);
        let card = plots::withdrawn(card, &self.study.dropped_labels());
        let Some((board, leader)) = self.board.zip(self.standings.first()) else {
            return card;
        };
        let card = plots::guardrails(
            plots::standings(card, board, &self.standings),
            leader.deciding().1,
        );
        plots::progress(card, board, &self.study)
    }
}

fn with_lanes(placed: &[(Lane, String)], detailed: bool) -> View {
    let (most_items, most_chars) = if detailed { (10, 64) } else { (1, 24) };
    LANES.into_iter().fold(View::new(), |view, lane| {
        let names: Vec<&String> = placed
            .iter()
            .filter(|(own, _)| *own == lane)
            .map(|(_, name)| name)
            .collect();
        let items: Vec<String> = names
            .iter()
            .take(most_items)
            .map(|name| clip(name, most_chars))
            .collect();
        if names.is_empty() && !detailed {
            view
        } else {
            view.lane(view::Lane::new(name_of(lane), names.len() as u64).items(items))
        }
    })
}

/// For a goal that has external tasks and no runs.
fn ledger_view(cx: &Context) -> Result<View> {
    let tasks = tasks::recent(cx)?;
    let Some(latest) = tasks.first() else {
        return Ok(View::new());
    };
    let placed: Vec<(Lane, String)> = tasks
        .iter()
        .map(|task| (task.lane, task.id.clone()))
        .collect();
    let shown = tasks.iter().take(if cx.detailed { usize::MAX } else { 2 });
    let card = shown.fold(Card::new("Latest training tasks"), |card, task| {
        card.fact(clip(&task.id, 40), clip(&task.news, 60))
    });
    let card = card.text("Each verdict rests on one run.");
    Ok(with_lanes(&placed, cx.detailed)
        .card(card)
        .handoff("latest_task", clip(&latest.id, 64)))
}
