//! An experiment from round to round: `experiments`, `adopt-board`, `decide` and `next-round`.

use loopx_sdk::prelude::*;

use super::{reply, required_board};
use crate::actions::{CLASSIFY, INGEST, REPLAN};
use crate::board::Board;
use crate::compact::object;
use crate::experiment::changes::check_is_open;
use crate::experiment::decision::{self, Decision};
use crate::front::Summary;
use crate::plan::drafts::{Drafts, REPLAN_KINDS};
use crate::run::{Run, Split};
use crate::study::{Lane, Standing, Study};
use crate::words::{choices, count, date};
use crate::{results, stored};

pub const DEFAULT_LISTED: usize = 50;

#[derive(Deserialize, JsonSchema)]
pub struct ListArguments {
    /// The most experiments to list, the latest first; 50 unless given.
    limit: Option<usize>,
}

/// The latest experiments that have runs, and how many older ones were not read.
pub fn latest_studies(cx: &Context, limit: usize) -> Result<(Vec<Study>, usize)> {
    let (mut ids, mut studies) = (stored::experiment_ids(cx)?.into_iter(), Vec::new());
    while studies.len() < limit
        && let Some(id) = ids.next()
    {
        studies.extend(Some(stored::study(cx, &id)?).filter(|it| !it.runs.is_empty()));
    }
    Ok((studies, ids.len()))
}

pub fn list(given: &ListArguments, board: Option<&Board>, cx: &Context) -> Result<Reply> {
    let (studies, more) = latest_studies(cx, given.limit.unwrap_or(DEFAULT_LISTED))?;
    let (mut listed, mut rows) = (Vec::new(), Vec::new());
    for study in studies {
        let summary = Summary::new(study, board, cx);
        let (study, [first, last]) = (&summary.study, summary.dates());
        let verdict = summary.verdict();
        rows.push(vec![
            study.experiment_id.clone(),
            summary.baseline().unwrap_or("-").into(),
            date(first.unwrap_or_default()).into(),
            date(last.unwrap_or_default()).into(),
            verdict.clone(),
            study
                .decision
                .as_ref()
                .map_or("open".into(), Decision::in_words),
        ]);
        listed.push(summary.to_json());
    }
    let columns = [
        "experiment",
        "baseline",
        "first run",
        "last run",
        "verdict",
        "decision",
    ];
    let mut card = Card::new(count(listed.len(), "experiment")).table("", columns, rows);
    if more > 0 {
        card = card.text(format!("Raise --limit for {more} more."));
    }
    reply(
        object! { "experiments": listed, "more": more },
        card,
        Vec::new(),
        cx,
    )
}

#[derive(Deserialize, JsonSchema)]
pub struct AdoptArguments {
    /// The experiment; the latest unless given.
    experiment_id: Option<Token>,
    /// Also give it another baseline. Otherwise it keeps its own.
    baseline_arm: Option<Token>,
}

pub fn adopt_board(given: &AdoptArguments, board: Option<&Board>, cx: &Context) -> Result<Reply> {
    let official = required_board(board)?;
    let mut study = stored::existing_study(cx, given.experiment_id.as_deref())?;
    check_is_open(&study)?;
    study.count_looks(&study.rules(official));
    let board = match given.baseline_arm.as_deref() {
        None => study.with_own_baseline(official),
        Some(arm) if study.has_arm(arm) => official.with_baseline(arm),
        Some(arm) => return Err(no_such_arm(&study, arm)),
    };
    let changes = study.record.adopt(&board, &cx.now);
    let rules = study.rules(official);
    study.count_looks(&rules);
    let summary = Summary::judged(study, rules);
    let (study, id) = (&summary.study, &summary.study.experiment_id);
    let mut proposals = results::record(cx, id, &board, &summary.standings)?;
    proposals.extend(stored::save_record(cx, study, CLASSIFY)?);
    let adopted = if changes.is_empty() {
        "nothing new".into()
    } else {
        changes.join(", ")
    };
    let output = object! { "experiment_id": id, "baseline": board.baseline(), "changes": changes };
    reply(
        output,
        summary.headline(400).fact("Adopted", adopted),
        proposals,
        cx,
    )
}

#[derive(Deserialize, JsonSchema)]
pub struct DecideArguments {
    /// The experiment; the latest unless given.
    experiment_id: Option<Token>,
    /// The arm to promote; the one that won its holdout unless given.
    arm: Option<Token>,
    /// Promote no arm, and keep the baseline.
    reject: bool,
}

pub fn decide(given: &DecideArguments, board: Option<&Board>, cx: &Context) -> Result<Reply> {
    if given.reject && given.arm.is_some() {
        return Err(Failure::invalid(
            "--reject promotes no arm",
            "Drop --arm or --reject.",
        ));
    }
    let mut study = stored::existing_study(cx, given.experiment_id.as_deref())?;
    let rules = study.rules(required_board(board)?);
    study.finalise_holdouts(&rules);
    let board = rules.board.clone();
    let summary = Summary::judged(study, rules);
    let (study, id) = (&summary.study, &summary.study.experiment_id);
    let chosen = (!given.reject)
        .then(|| to_promote(&summary, given.arm.as_deref()))
        .transpose()?;
    let question = match chosen {
        Some(standing) => promotion_question(&summary, &board, standing),
        None => format!(
            "Close experiment {id} and promote no arm? {}.",
            summary.verdict()
        ),
    };
    let key = decision::gate_key(id, chosen.map(Standing::arm));
    let mut proposals = results::record(cx, id, &board, &summary.standings)?;
    if cx.allows(REPLAN) {
        proposals.extend(Drafts::load(cx, id, &REPLAN_KINDS)?.withdraw_others(&[]));
    }
    proposals.extend(stored::save_record(cx, study, CLASSIFY)?);
    proposals.push(CLASSIFY.open_gate(GateRequest::new(key, &question)));
    let card = Card::new(format!("The owner decides {id}"))
        .text(&question)
        .text("`loopx gate approve --gate-id GATE` records it. The goal waits until then.");
    let arm = chosen.map(Standing::arm);
    let output = object! { "experiment_id": id, "arm": arm, "question": question };
    reply(output, card, proposals, cx)
}

fn to_promote<'a>(summary: &'a Summary, named: Option<&str>) -> Result<&'a Standing> {
    let (mut standings, story) = (summary.standings.iter(), &summary.story);
    if let Some(arm) = named {
        let found = standings.find(|it| it.arm() == arm);
        return found.ok_or_else(|| no_such_arm(&summary.study, arm));
    }
    let winner = standings.find(|it| it.lane == Lane::PromotionCandidate);
    winner.filter(|_| story.tied.is_empty()).ok_or_else(|| {
        let message = format!("there is no single winner: {}", summary.in_brief(400));
        Failure::new(
            "no_winner",
            message,
            "Name one with --arm, or give --reject.",
        )
    })
}

fn promotion_question(summary: &Summary, board: &Board, chosen: &Standing) -> String {
    let (story, arm, (split, verdict)) = (&summary.story, chosen.arm(), chosen.deciding());
    let warning = match verdict.obstacle(board) {
        _ if chosen.lane == Lane::PromotionCandidate => String::new(),
        Some(obstacle) => format!("{arm} is no winner: {obstacle}. "),
        None => format!("{arm} has had no holdout. "),
    };
    let mut tied: Vec<String> = story
        .best_route
        .iter()
        .chain(&story.tied)
        .cloned()
        .collect();
    let is_among_them = tied.iter().any(|it| it == arm);
    tied.retain(|it| is_among_them && it != arm);
    format!(
        "{}{warning}Promote {arm} and close experiment {}? Its {} against {} on {}: {}.",
        decision::reservations(&story.unjudged, &tied),
        summary.study.experiment_id,
        board.primary_metric,
        board.baseline(),
        split.name(),
        verdict.finding()
    )
}

#[derive(Deserialize, JsonSchema)]
pub struct NextArguments {
    /// The new experiment.
    #[schemars(length(max = 64))]
    experiment_id: Token,
    /// The experiment that it follows; the latest unless given.
    from: Option<Token>,
    /// Its baseline. Unless given: the promoted arm, or after a rejection the old baseline.
    arm: Option<Token>,
}

pub fn next_round(given: &NextArguments, board: Option<&Board>, cx: &Context) -> Result<Reply> {
    let old = stored::existing_study(cx, given.from.as_deref())?;
    let old_board = old.with_own_baseline(required_board(board)?);
    let decided = old.decision.as_ref();
    let champion = decided.map(|it| it.champion().unwrap_or(old_board.baseline()));
    let Some(arm) = given.arm.as_deref().or(champion) else {
        let message = format!(
            "the owner has not decided experiment `{}`",
            old.experiment_id
        );
        return Err(Failure::new(
            "no_winner",
            message,
            "Run `decide` first, or give --arm.",
        ));
    };
    // The holdout is spent: the next round needs unseen data for its own.
    let runs = old.runs_of(arm, Split::Eval);
    if runs.is_empty() {
        return Err(no_such_arm(&old, arm));
    }
    let mut new = stored::study(cx, &given.experiment_id)?;
    if !new.runs.is_empty() {
        let message = format!("experiment `{}` has runs already", new.experiment_id);
        return Err(Failure::new(
            "run_conflict",
            message,
            "Give a new --experiment-id.",
        ));
    }
    new.record.baseline = Some(arm.into());
    new.record.follows = Some(old.experiment_id.clone());
    let mut proposals: Vec<Proposal> = stored::save_record(cx, &new, INGEST)?.into_iter().collect();
    for run in &runs {
        proposals.push(INGEST.put(&Run {
            experiment_id: new.experiment_id.clone(),
            recorded_at: cx.now.clone(),
            ..(*run).clone()
        })?);
    }
    let (id, from) = (&new.experiment_id, &old.experiment_id);
    let card = Card::new(format!("Experiment {id}")).text(format!(
        "Its baseline is {arm}, with {} from {from}. Ingest its candidates next.",
        count(runs.len(), "run")
    ));
    let output = object! {
        "experiment_id": id, "follows": from, "baseline": arm, "run_count": runs.len(),
    };
    reply(output, card, proposals, cx)
}

fn no_such_arm(study: &Study, arm: &str) -> Failure {
    let message = format!(
        "`{}` has no such arm as `{arm}` to choose",
        study.experiment_id
    );
    Failure::new("no_candidate", message, choices(arm, &study.arms()))
}
