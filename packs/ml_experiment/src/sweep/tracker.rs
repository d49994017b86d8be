//! Runs that a tracker such as MLflow holds, through a provider that polls a URL by run id.

use loopx_sdk::prelude::*;

use super::collect::read_file;
use super::observe::{Arguments, Seen, report};
use crate::actions::{INGEST, OBSERVE};
use crate::board::Board;
use crate::run::Run;
use crate::study::Study;
use crate::words::{count, name_of};
use crate::{ingest, stored};

const MAX_RUNS: usize = 100;

pub fn observe(given: &Arguments, board: Option<&Board>, cx: &Context) -> Result<Reply> {
    let (Some(experiment_id), Some(arm)) = (&given.experiment_id, &given.arm) else {
        return Err(Failure::invalid(
            "--run-id needs --experiment-id and --arm",
            "Say where the runs belong.",
        ));
    };
    let (ids, seeds) = (given.run_id.len(), given.seed.len());
    if ids > MAX_RUNS || (seeds != 0 && seeds != ids) {
        let hint = format!("Give up to {MAX_RUNS} runs, and one --seed for each or none.");
        return Err(Failure::invalid(
            format!(
                "there are {} and {}",
                count(ids, "run"),
                count(seeds, "seed")
            ),
            hint,
        ));
    }
    let (provider, param) = tracker(given.provider.as_deref(), cx)?;
    if cx.observations.is_empty() {
        let poll = |id: &Token| {
            ProviderCall::new(provider, Operation::Poll, id.as_str()).param(param, id.as_str())
        };
        return Ok(Reply::default().with_all(given.run_id.iter().map(|id| OBSERVE.call(poll(id)))));
    }
    let mut study = stored::study(cx, experiment_id)?;
    let (mut seen, mut warnings, mut rows): (Vec<Seen>, _, _) =
        (Vec::new(), Vec::new(), Vec::new());
    for (position, id) in given.run_id.iter().enumerate() {
        let answer = cx.observation(id);
        let Some(file) = answer.and_then(|it| it.file.as_ref()) else {
            let why = answer
                .and_then(|it| it.error.as_deref())
                .unwrap_or("there was no reply");
            let hint = "Check the run's id and the provider's URL. Nothing was recorded.";
            return Err(Failure::new(
                "poll_failed",
                format!("run {id}: {why}"),
                hint,
            ));
        };
        let mut run = Run::new(
            experiment_id,
            arm,
            given.split.unwrap_or_default(),
            given.seed.get(position).copied(),
        );
        run.lineage.task_id = Some(id.to_string());
        let notes = read_file(file, board, &mut run).map_err(|failure| {
            Failure::new(
                failure.code,
                format!("run {id}: {}", failure.message),
                failure.hint,
            )
        })?;
        warnings.extend(notes.into_iter().map(|note| format!("{id}: {note}")));
        if seen.iter().any(|other| other.run.is_same_slot(&run)) {
            let message = format!("{id} and an earlier run would both be `{}`", run.label());
            return Err(Failure::new(
                "ambiguous_run",
                message,
                "Give each its own --seed.",
            ));
        }
        reconcile(&study, &mut run, given.replace)?;
        ingest::record(cx, &mut study, run.clone(), &mut rows)?;
        seen.push(Seen {
            state: name_of(run.status),
            id: run.lineage.task_id.clone(),
            run,
        });
    }
    if !cx.allows(INGEST) {
        rows.clear();
        warnings.insert(
            0,
            "nothing was recorded, as `allowed_actions` lacks ingest_metrics".into(),
        );
    }
    crate::experiment::changes::after_ingest(cx, &mut study, board, &mut rows)?;
    Ok(report(experiment_id, &seen, &warnings, board)?.with_all(rows))
}

/// The provider, and the one parameter of its `poll`.
fn tracker<'a>(name: Option<&str>, cx: &'a Context) -> Result<(&'a str, &'a str)> {
    let mut trackers = cx
        .providers
        .iter()
        .filter(|it| name.is_none_or(|name| name == it.name))
        .filter_map(|it| {
            let params = it
                .operations
                .get(&Operation::Poll)
                .filter(|params| params.len() == 1)?;
            Some((it.name.as_str(), params.keys().next()?.as_str()))
        });
    match (trackers.next(), trackers.next()) {
        (Some(only), None) => Ok(only),
        (Some(_), _) => Err(Failure::invalid(
            "several listed providers are trackers",
            "Name one with --provider.",
        )),
        (None, _) => Err(Failure::new(
            "no_tracker",
            format!(
                "the pack's `providers` lists no tracker{}",
                name.map(|it| format!(" `{it}`")).unwrap_or_default()
            ),
            "Enable the pack, and list an `http` provider whose `poll` has one parameter, the run's id.",
        )),
    }
}

/// Refuses to count a tracker's run twice or to lose another, and keeps what `ingest` was told
/// about it.
fn reconcile(study: &Study, run: &mut Run, replace: bool) -> Result<()> {
    let id = run.lineage.task_id.clone().unwrap_or_default();
    for old in &study.runs {
        let (message, hint) = match (
            old.is_same_slot(run),
            old.lineage.task_id == run.lineage.task_id,
        ) {
            (false, true) => (
                format!(
                    "{id} is already run `{}`, and would count twice",
                    old.label()
                ),
                "Give it the same --arm, --split and --seed as before.",
            ),
            (true, false) if old.has_ended_well() && !replace => (
                format!("run `{}` did not come from {id}", old.label()),
                "Give another --seed or --arm, or add --replace.",
            ),
            (true, true) => {
                (run.train_window, run.eval_window) =
                    (old.train_window.clone(), old.eval_window.clone());
                (run.hypothesis_id, run.params) = (old.hypothesis_id.clone(), old.params.clone());
                continue;
            }
            _ => continue,
        };
        return Err(Failure::new("run_conflict", message, hint));
    }
    Ok(())
}
