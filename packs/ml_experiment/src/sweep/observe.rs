//! `observe`: news of the sweep's jobs, or of runs in a tracker. It starts nothing.

use loopx_sdk::prelude::*;

use super::progress::Stage;
use super::{Design, Sweep, tracker};
use crate::actions::INGEST;
use crate::board::Board;
use crate::compact::{object, reply};
use crate::run::{Run, Split};
use crate::words::{count, name_of, or_dash};

/// The most runs listed in the reply.
const SHOWN: usize = 20;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Ask a tracker, such as MLflow, for these runs. Without any, the sweep's jobs are polled.
    pub run_id: Vec<Token>,
    /// With --run-id: the tracker, where several are listed.
    pub provider: Option<Token>,
    /// With --run-id: the experiment that the runs belong to.
    #[schemars(length(max = 64))]
    pub experiment_id: Option<Token>,
    /// With --run-id: their arm.
    #[schemars(length(max = 64))]
    pub arm: Option<Token>,
    /// With --run-id: the seed of each, in order, where the tracker does not state it.
    pub seed: Vec<i64>,
    /// With --run-id: eval unless given.
    pub split: Option<Split>,
    /// With --run-id: let a run take the place of one that came from elsewhere.
    pub replace: bool,
}

pub fn run(
    given: &Arguments,
    sweep: Option<&Sweep>,
    board: Option<&Board>,
    cx: &Context,
) -> Result<Reply> {
    if !cx.writes {
        return Err(Failure::invalid(
            "a provider is polled only for a goal",
            "Add --goal-id.",
        ));
    }
    if !given.run_id.is_empty() {
        return tracker::observe(given, board, cx);
    }
    let named = given.provider.is_some() || given.experiment_id.is_some() || given.arm.is_some();
    if named || given.split.is_some() || !given.seed.is_empty() || given.replace {
        return Err(Failure::invalid(
            "a flag applies only with --run-id",
            "Add --run-id, or drop the flag.",
        ));
    }
    let design = Design::for_command(sweep, board, cx)?;
    let mut progress = design.progress(cx)?;
    let mut proposals = progress.collect();
    if !proposals.is_empty() {
        return Ok(Reply::default().with_all(proposals));
    }
    let stages = progress.stages();
    if cx.allows(INGEST) {
        progress.save(false, &mut proposals)?;
    }
    let mut warnings: Vec<String> = cx
        .observations
        .iter()
        .filter_map(|seen| seen.error.clone())
        .collect();
    warnings.extend(progress.failures(&stages));
    for stage in [Stage::Lost, Stage::InDoubt] {
        warnings.extend(
            progress
                .runs_at(stage, &stages)
                .into_iter()
                .map(|run| progress.trouble(run)),
        );
    }
    let seen = |(run, stage): (&Run, &Stage)| Seen {
        run: run.clone(),
        state: name_of(stage),
        id: progress
            .last_attempt(run)
            .and_then(|attempt| attempt.job_id.clone()),
    };
    let seen: Vec<Seen> = progress.study.runs.iter().zip(&stages).map(seen).collect();
    Ok(report(&design.sweep.experiment_id, &seen, &warnings, board)?.with_all(proposals))
}

pub struct Seen {
    pub run: Run,
    pub state: String,
    /// Its job, or its name in the tracker.
    pub id: Option<String>,
}

/// Counts every run by its state, and lists a few: first jobs without a result, last runs without
/// a job.
pub fn report(
    experiment_id: &str,
    seen: &[Seen],
    warnings: &[String],
    board: Option<&Board>,
) -> Result<Reply> {
    let metric = board.map_or("value", |board| &board.primary_metric);
    let (mut states, mut runs, mut rows) = (object! {}, Vec::new(), Vec::new());
    let rank = |it: &Seen| {
        if it.id.is_none() {
            2
        } else {
            u8::from(it.run.has_ended_well())
        }
    };
    for wanted in 0..=2 {
        for Seen { run, state, id } in seen.iter().filter(|it| rank(it) == wanted) {
            states[state] = (states[state].as_u64().unwrap_or(0) + 1).into();
            if runs.len() < SHOWN {
                let value = run.value(metric);
                runs.push(object! {
                    "arm": run.arm, "split": run.split, "seed": run.seed,
                    "state": state, "task_id": id, "value": value,
                });
                rows.push(vec![
                    run.label(),
                    run.split.name().into(),
                    state.clone(),
                    or_dash(value),
                    id.clone().unwrap_or_default(),
                ]);
            }
        }
    }
    let warnings = &warnings[..warnings.len().min(SHOWN)];
    let title = if seen.len() > SHOWN {
        format!("The first {SHOWN} runs")
    } else {
        "Runs".into()
    };
    let card = Card::new(format!("{} of {experiment_id}", count(seen.len(), "run")));
    let card = card.table(title, ["run", "split", "state", metric, "task_id"], rows);
    let output = object! {
        "experiment_id": experiment_id, "states": states, "runs": runs, "notes": warnings,
    };
    Ok(reply(
        output,
        warnings
            .iter()
            .fold(card, |card, warning| card.fact("Warning", warning)),
    ))
}
