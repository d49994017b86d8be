//! Which run a file is: no run is lost to another file, and no file counts as two seeds.

use loopx_sdk::prelude::*;

use crate::actions::INGEST;
use crate::run::{Run, Status};
use crate::study::Study;

pub fn source(run: &Run) -> &str {
    run.lineage.file.as_deref().unwrap_or("no file")
}

/// A file outside the project shows only its own name, so that any two `metrics.csv` look alike.
pub fn has_path(run: &Run) -> bool {
    source(run).contains('/')
}

fn is_same_file(old: &Run, run: &Run) -> bool {
    old.lineage.file == run.lineage.file
        && (has_path(run) || old.lineage.digest == run.lineage.digest)
}

/// Whether `old` came from the same file, under another seed.
pub fn shares_file(old: &Run, run: &Run) -> bool {
    old.arm == run.arm && old.split == run.split && old.seed != run.seed && is_same_file(old, run)
}

/// A file may be written anew for each seed, if it states the seed or `--seed` does.
pub fn is_double(old: &Run, run: &Run, is_seed_stated: bool) -> bool {
    shares_file(old, run) && !(is_seed_stated && old.lineage.digest != run.lineage.digest)
}

/// Lets `run` update `old`, and keeps what an earlier call said about it.
pub fn update(old: &Run, run: &mut Run) -> Result<()> {
    let same_bytes = old.lineage.digest == run.lineage.digest;
    if !is_same_file(old, run) && !same_bytes && old.has_ended_well() {
        let other = if source(old) == source(run) {
            "and a bare name cannot show that this is still"
        } else {
            "not"
        };
        let message = format!(
            "run `{}` came from {}, {other} {}",
            run.label(),
            source(old),
            source(run)
        );
        let hint = "Give another --seed, --arm or --split, or add --replace with the run's windows and parameters.";
        return Err(Failure::new("run_conflict", message, hint));
    }
    for (new, old) in [
        (&mut run.train_window, &old.train_window),
        (&mut run.eval_window, &old.eval_window),
        (&mut run.hypothesis_id, &old.hypothesis_id),
        (&mut run.lineage.code_ref, &old.lineage.code_ref),
        (&mut run.lineage.model_name, &old.lineage.model_name),
        (&mut run.lineage.task_id, &old.lineage.task_id),
    ] {
        *new = new.take().or_else(|| old.clone());
    }
    let given = std::mem::replace(&mut run.params, old.params.clone());
    run.params.extend(given);
    if same_bytes && run.status == Status::Unknown {
        run.status = old.status;
    }
    Ok(())
}

/// Takes the run at `position` out of every verdict. Its row stays, so that dropping a bad seed shows.
pub fn withdraw(
    cx: &Context,
    study: &mut Study,
    position: usize,
    proposals: &mut Vec<Proposal>,
) -> Result<String> {
    let mut run = study.runs.remove(position);
    let label = run.label();
    if run.seed.is_some()
        && !cx
            .receipts()
            .key_prefix(&run.key_prefix())
            .all()?
            .is_empty()
    {
        let hint = "Retire its arm with `hypothesis --status retired`, or give the sweep a new `experiment_id`.";
        return Err(Failure::new(
            "run_conflict",
            format!("run `{label}` is a sweep's job, and stays"),
            hint,
        ));
    }
    (run.withdrawn, run.recorded_at) = (true, cx.now.clone());
    proposals.push(INGEST.put(&run)?);
    study.withdrawn.push(run);
    Ok(label)
}
