//! What `status`, `handoff`, `card` and the dashboard show: lanes, the card and handoff fields.

pub mod plots;
mod story;
mod summary;

use loopx_sdk::prelude::*;
use loopx_sdk::view;
pub use summary::Summary;

use crate::board::Board;
use crate::compact::{object, reply};
use crate::experiment::decision;
use crate::stored;
use crate::study::{Lane, MAX_RUNS};
use crate::words::{clip, name_of, some_of};

pub const NO_BOARD: &str = "no board names the primary metric, so nothing can be promoted";
const LANES: [Lane; 5] = [
    Lane::Execution,
    Lane::Evaluation,
    Lane::Holdout,
    Lane::PromotionCandidate,
    Lane::Retired,
];

/// Past either of these, further open experiments are named and not judged, to bound `status`.
const MOST_OTHERS: usize = 20;
const MOST_OTHER_RUNS: usize = 2 * MAX_RUNS;

/// One experiment in full, and the other open ones in brief.
struct Overview {
    main: Summary,
    others: Vec<Summary>,
    more: Vec<String>,
}

impl Overview {
    /// Unless one is named, the main experiment is the latest open one, or else the latest.
    fn load(named: Option<&str>, board: Option<&Board>, cx: &Context) -> Result<Option<Self>> {
        let summary = |study| Summary::new(study, board, cx);
        let (mut open, mut more, mut runs) = (Vec::new(), Vec::new(), 0);
        if named.is_some() {
            open.push(summary(stored::existing_study(cx, named)?));
        }
        for id in stored::experiment_ids(cx)? {
            if Some(id.as_str()) == named || decision::load(cx, &id)?.is_some() {
                continue;
            }
            if open.len() > MOST_OTHERS || runs > MOST_OTHER_RUNS {
                more.push(id);
                continue;
            }
            let study = stored::study(cx, &id)?;
            runs += study.runs.len() + study.withdrawn.len();
            open.extend((!study.runs.is_empty()).then(|| summary(study)));
        }
        let main = if !open.is_empty() {
            open.remove(0)
        } else if let Some(id) = stored::latest_experiment(cx)? {
            summary(stored::study(cx, &id)?)
        } else {
            return Ok(None);
        };
        Ok(Some(Self {
            main,
            others: open,
            more,
        }))
    }

    fn others_as_json(&self) -> Value {
        let judged = self.others.iter().map(|it| it.handoff(100));
        let named = self.more.iter().map(|id| object! { "experiment_id": id });
        judged.chain(named).collect()
    }

    fn card(&self, detailed: bool) -> Card {
        let most = if detailed { 400 } else { 100 };
        let mut card = self.main.headline(most);
        for other in &self.others {
            let label = format!("Also open, {}", other.study.experiment_id);
            card = card.fact(label, other.in_brief(most));
        }
        if !self.more.is_empty() {
            card = card.fact("Also open", some_of(&self.more, 5));
        }
        if detailed {
            self.main.with_details(card)
        } else {
            card
        }
    }
}

pub fn view(board: Option<&Board>, cx: &Context) -> Result<View> {
    let Some(overview) = Overview::load(None, board, cx)? else {
        return ledger_view(cx);
    };
    let mut view = with_lanes(&overview.main.lanes(), cx.detailed);
    let mut fields = overview.main.handoff(if cx.detailed { 400 } else { 100 });
    if !overview.others.is_empty() || !overview.more.is_empty() {
        fields["other_open_experiments"] = overview.others_as_json();
    }
    for (name, value) in fields.as_object().into_iter().flatten() {
        view = view.handoff(name, value.clone());
    }
    Ok(view.card(overview.card(cx.detailed)))
}

/// The `card` command.
pub fn card(experiment_id: Option<&str>, board: Option<&Board>, cx: &Context) -> Result<Reply> {
    let Some(overview) = Overview::load(experiment_id, board, cx)? else {
        let View { lanes, card, .. } = ledger_view(cx)?;
        let output = object! { "best_route": Value::Null, "winner": false, "lanes": lanes };
        return match card {
            Some(card) => Ok(reply(output, card)),
            None => Err(stored::no_runs(cx, None)?),
        };
    };
    let (main, story) = (&overview.main, &overview.main.story);
    let output = object! {
        "experiment_id": main.study.experiment_id,
        "best_route": story.best_route,
        "finding": story.finding,
        "winner": story.is_winner(),
        "tied_with": story.tied,
        "not_judged": story.unjudged,
        "decision_status": story.decision,
        "decision": main.study.decision,
        "why": story.why,
        "pending_evidence": story.pending,
        "feedback_that_changes_the_plan": story.feedback,
        "lanes": with_lanes(&main.lanes(), true).lanes,
        "other_open_experiments": overview.others_as_json(),
    };
    Ok(reply(output, overview.card(true)))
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
    let tasks = crate::ledger::recent::tasks(cx)?;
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
