//! Which stored run a file is. No run is lost to another file, and no file counts twice.

use std::collections::BTreeMap;

use loopx_sdk::prelude::*;

use super::{Change, ending::Ending, values::AMBIGUOUS, versions::Relation};
use crate::actions::INGEST;
use crate::run::Run;
use crate::stored;
use crate::study::Study;

/// Each changed run is one proposal, and the host admits a thousand.
pub const MAX_CHANGES: usize = 1_000;

/// A run as its file and the flags give it. Its status is still the flag's.
pub struct Incoming<'a> {
    pub run: Run,
    pub file: &'a File,
    pub ending: Ending,
    pub notes: Vec<String>,
    /// The parameters that a table's columns gave, and not the flags.
    pub column_params: Vec<String>,
    /// The file itself states the run's seed.
    pub states_seed: bool,
}

/// What the flags allow.
#[derive(Clone, Copy)]
pub struct Allowed {
    pub replace: bool,
    pub seeds_are_given: bool,
    pub separate_runs: bool,
}

pub fn source(run: &Run) -> &str {
    run.lineage.file.as_deref().unwrap_or("no file")
}

fn slot(run: &Run) -> String {
    format!("{} {}", run.split.name(), run.label())
}

/// What tells a run's source from others. A file outside the project shows only its own name, so
/// that any two `metrics.csv` look alike; it is known by its bytes, as a table's rows are.
fn identity(run: &Run) -> String {
    let lineage = &run.lineage;
    let by_bytes = lineage.external || lineage.table_digest.is_some();
    let digest = lineage
        .digest
        .as_deref()
        .filter(|_| by_bytes)
        .unwrap_or_default();
    format!("{} {digest} {}", run.split.name(), source(run))
}

/// Records each run, and gives what that changed. Notes are added to `incoming`.
pub fn record_all(
    cx: &Context,
    study: &mut Study,
    incoming: &mut [Incoming],
    allowed: Allowed,
    proposals: &mut Vec<Proposal>,
) -> Result<Vec<Change>> {
    let mut stored: BTreeMap<String, usize> = BTreeMap::new();
    for (position, run) in study.runs.iter().enumerate() {
        stored.insert(slot(run), position);
    }
    let (mut in_call, mut found): (BTreeMap<String, usize>, _) = (BTreeMap::new(), Vec::new());
    for (place, new) in incoming.iter().enumerate() {
        let slot = slot(&new.run);
        let position = stored.get(&slot).copied();
        if let Some(other) = in_call.insert(slot, place) {
            let (one, other) = (source(&incoming[other].run), source(&new.run));
            let message = format!("{one} and {other} would both be run `{}`", new.run.label());
            return Err(Failure::new(
                AMBIGUOUS,
                message,
                "Give each its --seed, or a --pattern.",
            ));
        }
        let old = position.map(|position| &study.runs[position]);
        let is_news = old.is_none_or(|old| old.lineage.digest != new.run.lineage.digest);
        found.push((position, new.relation(old, allowed)?, is_news));
    }
    let has_news = found
        .iter()
        .any(|it| matches!(it.1, Relation::New | Relation::Rewritten));
    let mut changes = Vec::new();
    for (new, &(position, relation, _)) in incoming.iter_mut().zip(&found) {
        if let Some(position) = position.filter(|_| relation != Relation::New) {
            new.inherit(&study.runs[position], relation, has_news)?;
        }
        let note = new.ending.apply(new.run.status, &mut new.run);
        new.notes.extend(note);
        changes.push(super::record_at(
            cx,
            study,
            position,
            new.run.clone(),
            proposals,
        )?);
    }
    stored::check_size(study)?;

    // Only now is it known which of the other runs this call has given new files.
    let mut by_source: Vec<(String, usize)> = study.runs.iter().map(identity).zip(0..).collect();
    crate::compact::sort(&mut by_source, Ord::cmp);
    let mut moved = vec![false; study.runs.len()];
    for (new, _) in incoming.iter_mut().zip(&found).filter(|(_, it)| it.2) {
        let own = identity(&new.run);
        let sharing = by_source[by_source.partition_point(|it| it.0 < own)..].iter();
        for &(_, position) in sharing.take_while(|it| it.0 == own) {
            let old = &study.runs[position];
            let is_in_call = in_call.contains_key(&slot(old));
            moved[position] |=
                !old.is_same_slot(&new.run) && takes_over(new, old, is_in_call, allowed)?;
        }
    }
    for position in (0..moved.len()).rev().filter(|position| moved[*position]) {
        withdraw(cx, study, position, proposals)?;
    }
    if proposals.len() > MAX_CHANGES {
        let message = format!("one call records up to {MAX_CHANGES} runs");
        return Err(Failure::invalid(
            message,
            "Take the rows in parts, with --where.",
        ));
    }
    Ok(changes)
}

/// Refuses a file that is already another run, or with `--replace` says that it leaves that run.
fn takes_over(new: &mut Incoming, old: &Run, is_in_call: bool, allowed: Allowed) -> Result<bool> {
    let (run, label) = (&new.run, old.label());
    let is_same_run =
        old.lineage.digest == run.lineage.digest || (!new.states_seed && new.extends(old)?);
    // A script may write one file anew for each run.
    let is_told_apart = old.arm != run.arm || new.states_seed || allowed.seeds_are_given;
    if is_told_apart && !is_same_run {
        let note = format!("it has changed since it was run `{label}`, and both runs count");
        if old.arm == run.arm
            && !new.states_seed
            && !new.notes.iter().any(|it| it.ends_with("both runs count"))
        {
            new.notes.push(note);
        }
        return Ok(false);
    }
    if allowed.separate_runs || (allowed.replace && is_in_call && run.lineage.external) {
        return Ok(false);
    }
    if allowed.replace && !is_in_call {
        new.notes
            .insert(0, format!("it was run `{label}`, which is now withdrawn"));
        return Ok(true);
    }
    let message = format!(
        "{} is already run `{label}`, and would count twice",
        source(run)
    );
    let hint = "Give each run its own file, or rewrite it and give --seed. To move the run here, \
                add --replace. For two runs with equal results, give --assume separate_runs.";
    Err(Failure::new("run_conflict", message, hint))
}

/// Takes the run at `position` out of every verdict. Its row stays, so that a dropped seed shows.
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
        let hint = "Retire its arm with `hypothesis --status retired`, \
                    or give the sweep a new `experiment_id`.";
        let message = format!("run `{label}` is a sweep's job, and stays");
        return Err(Failure::new("run_conflict", message, hint));
    }
    (run.withdrawn, run.recorded_at) = (true, cx.now.clone());
    proposals.push(INGEST.put(&run)?);
    study.withdrawn.push(run);
    Ok(label)
}
