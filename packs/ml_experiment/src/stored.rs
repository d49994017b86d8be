//! Reads the pack's rows. Every read is bounded, and goes through an index or a key.

use loopx_sdk::prelude::*;

use crate::hypothesis::Hypothesis;
use crate::idea::Idea;
use crate::ledger::ResultRow;
use crate::open_row::text;
use crate::plan::{DeadEnd, History};
use crate::results::StoredResult;
use crate::run::Run;
use crate::study::{MAX_ARMS, MAX_RUNS, Study};
use crate::words;

pub const MAX_HYPOTHESES: usize = 2_000;
/// Of retired arms and of retired ledger rows, plans avoid this many of the latest.
const RECENT_DEAD_ENDS: usize = 1_000;

/// The experiment whose runs changed last.
pub fn latest_experiment(cx: &Context) -> Result<Option<String>> {
    Ok(cx
        .rows::<Run>()
        .by("by_time")
        .descending()
        .first()?
        .map(|run| run.experiment_id))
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
    }
    Ok(study)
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

fn no_runs(cx: &Context, experiment_id: Option<&str>) -> Result<Failure> {
    let recent = cx
        .rows::<Run>()
        .by("by_time")
        .descending()
        .limit(MAX_RUNS)
        .all()?;
    let known: Vec<String> = recent.into_iter().map(|run| run.experiment_id).collect();
    let message = experiment_id.map_or_else(
        || "no runs are recorded".into(),
        |id| format!("experiment `{id}` has no runs"),
    );
    let hint = match experiment_id {
        Some(id) if !known.is_empty() => words::choices(id, &known),
        _ if !cx.contract.enabled => {
            "Name the goal with --goal-id, and have the owner run `loopx pack enable ml_experiment`.".into()
        }
        _ => "Record some with `loopx ml-experiment ingest --goal-id GOAL --experiment-id ID --file FILE`.".into(),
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
    for row in cx
        .rows::<ResultRow>()
        .by("by_dead_end")
        .equal(true)
        .descending()
        .limit(RECENT_DEAD_ENDS)
        .iter()
    {
        let task = &row?.0["task_packet"];
        let family =
            Some(text(task, "/lineage/mechanism_family")).filter(|family| *family != "unknown");
        let name = format!("task {}", text(task, "/observable_handle/task_id"));
        for route in [
            text(task, "/observable_handle/task_name"),
            text(task, "/lineage/model_name"),
        ] {
            let idea = Idea {
                family: family.map(Into::into),
                route: route.into(),
                ..Idea::default()
            };
            dead_ends.push(DeadEnd {
                name: name.clone(),
                idea,
            });
        }
    }
    Ok(History {
        hypotheses,
        dead_ends,
    })
}
