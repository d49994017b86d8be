//! Reads the pack's rows. Every read is bounded, and goes through an index or a key.

use loopx_sdk::prelude::*;

use crate::compact::object;
use crate::experiment::{Experiment, decision};
use crate::hypothesis::Hypothesis;
use crate::idea::Idea;
use crate::open_row::text;
use crate::plan::{DeadEnd, History};
use crate::results::StoredResult;
use crate::run::Run;
use crate::study::{MAX_ARMS, MAX_RUNS, Study};
use crate::{ledger, words};

pub const MAX_HYPOTHESES: usize = 2_000;
/// Of retired arms and of retired ledger rows, plans avoid this many of the latest.
const RECENT_DEAD_ENDS: usize = 1_000;

/// The experiment whose runs changed last. One with only withdrawn runs is passed over.
pub fn latest_experiment(cx: &Context) -> Result<Option<String>> {
    let newest_first = || cx.rows::<Run>().by("by_time").descending();
    // The first row nearly always answers, and a whole page is slow to fetch.
    for run in newest_first().limit(1).iter().chain(newest_first().iter()) {
        let run = run?;
        if !run.withdrawn {
            return Ok(Some(run.experiment_id));
        }
    }
    Ok(None)
}

/// Every experiment's id: the one whose runs changed last, and then the newest first.
pub fn experiment_ids(cx: &Context) -> Result<Vec<String>> {
    let runs_of = |id: &str| cx.rows::<Run>().by("by_experiment").equal(id).count();
    let mut ids: Vec<String> = latest_experiment(cx)?.into_iter().collect();
    for row in cx.rows::<Experiment>().descending().iter() {
        let id = row?.experiment_id;
        ids.extend((ids.first() != Some(&id)).then_some(id));
    }
    let mut unlisted = cx.rows::<Run>().count()?;
    for id in &ids {
        unlisted = unlisted.saturating_sub(runs_of(id)?);
    }
    // An experiment has no row until it has a comparison, so only its runs can name it.
    let mut runs = cx.rows::<Run>().by("by_time").descending().iter();
    while unlisted > 0
        && let Some(run) = runs.next()
    {
        let id = run?.experiment_id;
        if !ids.contains(&id) {
            unlisted = unlisted.saturating_sub(runs_of(&id)?);
            ids.push(id);
        }
    }
    Ok(ids)
}

/// An experiment's runs, which may be none, and the hypotheses that its arms try.
pub fn study(cx: &Context, experiment_id: &str) -> Result<Study> {
    let runs = cx
        .rows::<Run>()
        .by("by_experiment")
        .equal(experiment_id)
        .limit(MAX_RUNS + 1)
        .all()?;
    let mut study = Study {
        experiment_id: experiment_id.into(),
        record: record(cx, experiment_id)?,
        decision: decision::load(cx, experiment_id)?,
        ..Study::default()
    };
    for run in runs {
        if run.withdrawn {
            &mut study.withdrawn
        } else {
            &mut study.runs
        }
        .push(run);
    }
    check_size(&study)?;
    for arm in study.arms() {
        add_hypothesis_of(cx, &mut study, &arm)?;
        // An experiment that has no row yet may still have been judged against a baseline.
        if study.record.baseline.is_none() {
            let key = object! { "experiment_id": experiment_id, "arm": arm, "split": "eval" };
            let verdict = cx.rows::<StoredResult>().get(key)?;
            let judged = verdict.filter(|it| it.0["baseline"]["n"] != 0);
            study.record.baseline =
                judged.and_then(|it| Some(it.0["baseline_arm"].as_str()?.into()));
        }
    }
    Ok(study)
}

fn record(cx: &Context, experiment_id: &str) -> Result<Experiment> {
    let row = cx.rows::<Experiment>().get(experiment_id)?;
    Ok(row.unwrap_or_else(|| Experiment::new(experiment_id)))
}

/// Proposes the experiment's own row, unless it is stored as it is.
pub fn save_record(cx: &Context, study: &Study, action: Action) -> Result<Option<Proposal>> {
    let has_changed = record(cx, &study.experiment_id)? != study.record;
    has_changed.then(|| action.put(&study.record)).transpose()
}

/// Loads the hypothesis that an arm tries, which need have no runs yet.
pub fn add_hypothesis_of(cx: &Context, study: &mut Study, arm: &str) -> Result<()> {
    let with_route = |scope: Value| {
        cx.rows::<Hypothesis>()
            .by("by_route")
            .equal(arm)
            .equal(scope)
            .first()
    };
    let found = match study.named_hypothesis(arm) {
        Some(id) => cx.rows::<Hypothesis>().get(id)?,
        None => with_route(study.experiment_id.as_str().into())?
            .map_or_else(|| with_route(Value::Null), |it| Ok(Some(it)))?,
    };
    study
        .hypotheses
        .extend(found.filter(|it| !study.hypotheses.contains(it)));
    Ok(())
}

pub fn check_size(study: &Study) -> Result<()> {
    if study.runs.len() + study.withdrawn.len() <= MAX_RUNS && study.arms().len() <= MAX_ARMS {
        return Ok(());
    }
    let message = format!(
        "experiment `{}` would pass {MAX_RUNS} runs or {MAX_ARMS} arms",
        study.experiment_id
    );
    Err(Failure::new(
        "experiment_too_large",
        message,
        "Put further runs under another --experiment-id.",
    ))
}

/// The named experiment, or else the latest. It must have runs, if only withdrawn ones.
pub fn existing_study(cx: &Context, experiment_id: Option<&str>) -> Result<Study> {
    let id = experiment_id.map_or_else(|| latest_experiment(cx), |id| Ok(Some(id.into())))?;
    let found = id.as_deref().map(|id| study(cx, id)).transpose()?;
    found
        .filter(|study| study.runs.len() + study.withdrawn.len() > 0)
        .map_or_else(|| Err(no_runs(cx, experiment_id)?), Ok)
}

pub fn no_runs(cx: &Context, experiment_id: Option<&str>) -> Result<Failure> {
    let known = experiment_ids(cx)?;
    let message = experiment_id.map_or_else(
        || "no runs are recorded".into(),
        |id| format!("experiment `{id}` has no runs"),
    );
    let hint = match experiment_id {
        Some(id) if !known.is_empty() => words::choices(id, &known),
        _ if !cx.contract.enabled => "Name the goal with --goal-id, and have the owner run \
             `loopx pack enable ml_experiment`."
            .into(),
        _ => "Record some with \
              `loopx ml-experiment ingest --goal-id GOAL --experiment-id ID --file FILE`."
            .into(),
    };
    Ok(Failure::new("no_runs", message, hint))
}

/// All that the goal has tried outside this experiment.
pub fn history(cx: &Context, experiment_id: &str) -> Result<History> {
    let hypotheses = cx.rows::<Hypothesis>().all()?;
    let arms = cx
        .rows::<StoredResult>()
        .by("by_lane")
        .equal("retired")
        .equal("eval");
    let mut dead_ends = Vec::new();
    for StoredResult(row) in arms.descending().limit(RECENT_DEAD_ENDS).all()? {
        if text(&row, "/experiment_id") != experiment_id {
            let name = format!("{} in {}", text(&row, "/arm"), text(&row, "/experiment_id"));
            dead_ends.extend(
                Idea::deserialize(&row["idea"])
                    .ok()
                    .map(|idea| DeadEnd { name, idea }),
            );
        }
    }
    dead_ends.extend(ledger::recent::dead_ends(cx, RECENT_DEAD_ENDS)?);
    Ok(History {
        hypotheses,
        dead_ends,
    })
}
