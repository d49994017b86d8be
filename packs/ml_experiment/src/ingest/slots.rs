//! Which stored run a file is. No run is lost to another file, no file counts twice, and what was
//! said of a file holds only for that file.

use std::collections::BTreeMap;
use std::io::{Read, Seek, SeekFrom};

use loopx_sdk::prelude::*;

use super::{Change, ending::Ending, values::AMBIGUOUS};
use crate::actions::INGEST;
use crate::metrics::hash;
use crate::run::{Run, Status};
use crate::stored;
use crate::study::Study;

/// Each changed run is one proposal, and the host admits a thousand.
pub const MAX_CHANGES: usize = 1_000;
/// How many bytes at each end of a file its fingerprint covers.
const SAMPLED_BYTES: u64 = 16 << 10;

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

/// How a file stands to the run that is stored in its slot.
#[derive(Clone, Copy, PartialEq)]
enum Relation {
    New,
    Same,
    Extended,
    Rewritten,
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

/// A hash of both ends of the file's first `size` bytes, by which a later version is known to
/// begin with this one. Hashing all of a large file would double the cost of reading it.
pub fn fingerprint(file: &File, size: u64) -> Result<String> {
    let (mut reader, mut bytes) = (file.reader(), Vec::new());
    let head = size.min(SAMPLED_BYTES);
    for (start, end) in [
        (0, head),
        (size.saturating_sub(SAMPLED_BYTES).max(head), size),
    ] {
        reader.seek(SeekFrom::Start(start))?;
        reader.by_ref().take(end - start).read_to_end(&mut bytes)?;
    }
    Ok(format!("{size}:{:016x}", hash(0, &bytes)))
}

impl Incoming<'_> {
    /// Whether this is `old` at a later time: its file or its curve has only grown.
    fn extends(&self, old: &Run) -> Result<bool> {
        let (run, known) = (&self.run, old.lineage.fingerprint.as_deref());
        let size = known.and_then(|known| known.split(':').next()?.parse().ok());
        if let Some(size) = size.filter(|size| *size < self.file.size())
            && known == Some(&fingerprint(self.file, size)?)
        {
            return Ok(true);
        }
        // Some tools write the whole file anew at each step.
        let at = |step: f64| run.curve.iter().find(|point| point[0] == step);
        let first = old
            .chosen_by
            .as_ref()
            .and_then(|it| old.reading(&it.metric));
        let only = first
            .and_then(|it| Some([it.step?, it.value?]))
            .filter(|_| old.curve.is_empty());
        let points = old.curve.iter().chain(&only);
        let mut shared = points
            .filter_map(|point| Some(at(point[0])? == point))
            .peekable();
        let end = |run: &Run| run.curve.last().map(|point| point[0]);
        Ok(shared.peek().is_some() && shared.all(|is_equal| is_equal) && end(run) > end(old))
    }

    /// Whether a file under `old`'s name still holds that run.
    fn continues(&self, old: &Run) -> Result<bool> {
        let had_no_value =
            old.status == Status::Unfinished && old.metrics.values().all(|it| it.value.is_none());
        let is_saved_again = old.curve == self.run.curve && old.metrics == self.run.metrics;
        Ok(had_no_value || is_saved_again || self.extends(old)?)
    }

    fn relation(&self, old: Option<&Run>, allowed: Allowed) -> Result<Relation> {
        let run = &self.run;
        let Some(old) = old.filter(|_| !allowed.replace) else {
            return Ok(Relation::New);
        };
        if old.lineage.digest == run.lineage.digest {
            return Ok(Relation::Same);
        }
        let has_same_name = old.lineage.file == run.lineage.file;
        if has_same_name && self.continues(old)? {
            return Ok(Relation::Extended);
        }
        let is_same_file = has_same_name && !run.lineage.external && !old.lineage.external;
        if is_same_file || !old.has_ended_well() {
            return Ok(Relation::Rewritten);
        }
        let other = if has_same_name {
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
        let hint = "Give another --seed, --arm or --split, \
                    or add --replace with the run's windows and parameters.";
        Err(Failure::new("run_conflict", message, hint))
    }

    /// Keeps what an earlier call said of this run, as far as it still holds. In a call that
    /// brings new results too, the flags describe those and not the unchanged files.
    fn inherit(&mut self, old: &Run, relation: Relation, has_news: bool) -> Result<()> {
        let (run, mut old) = (&mut self.run, old.clone());
        run.hypothesis_id = run.hypothesis_id.take().or(old.hypothesis_id.take());
        let is_aside = relation == Relation::Same && has_news;
        let (mut dropped, mut ignored, mut changed) = (Vec::new(), Vec::new(), Vec::new());
        let mut merge = |flag: &str, given: Option<String>, known: Option<String>| {
            let flag = || format!("--{flag}");
            match (relation, given, known) {
                (Relation::Rewritten, given, known) => {
                    dropped.extend((given.is_none() && known.is_some()).then(flag));
                    given
                }
                (_, Some(given), known)
                    if known.as_ref() != Some(&given) && (is_aside || known.is_some()) =>
                {
                    if has_news { &mut ignored } else { &mut changed }.push(flag());
                    known
                }
                (_, given, known) => given.or(known),
            }
        };
        for (flag, given, known) in [
            ("train-window", &mut run.train_window, old.train_window),
            ("eval-window", &mut run.eval_window, old.eval_window),
            ("code-ref", &mut run.lineage.code_ref, old.lineage.code_ref),
            (
                "model-name",
                &mut run.lineage.model_name,
                old.lineage.model_name,
            ),
            ("task-id", &mut run.lineage.task_id, old.lineage.task_id),
        ] {
            *given = merge(flag, given.take(), known);
        }
        let added = old
            .params
            .keys()
            .filter(|name| !run.params.contains_key(*name));
        let names: Vec<String> = run.params.keys().chain(added).cloned().collect();
        for name in names
            .into_iter()
            .filter(|name| !self.column_params.contains(name))
        {
            let value = merge(
                &format!("param {name}"),
                run.params.remove(&name),
                old.params.remove(&name),
            );
            run.params.extend(value.map(|value| (name, value)));
        }
        if !changed.is_empty() {
            let message = format!(
                "run `{}` was recorded with another {}, and is still that run",
                run.label(),
                changed.join(", ")
            );
            let hint = "To correct it, add --replace, with all of its windows and parameters.";
            return Err(Failure::new("run_conflict", message, hint));
        }
        if !dropped.is_empty() {
            let flags = dropped.join(", ");
            self.notes.push(format!(
                "it was rewritten, so its old {flags} no longer holds; give it again"
            ));
        }
        if !ignored.is_empty() {
            let (flags, fix) = (
                ignored.join(", "),
                "to relabel it, ingest it alone with --replace",
            );
            self.notes.push(format!(
                "it is no new run, so {flags} was not applied to it; {fix}"
            ));
        }
        if relation == Relation::Same && run.status == Status::Unknown {
            // A row without an extent does not say whether `--status` finished it.
            let was_vouched = old.extent.vouched
                || (old.extent.is_unknown()
                    && (self.ending.is_silent() || !old.warnings.is_empty()));
            let was_given = if old.status == Status::Finished {
                was_vouched
            } else {
                self.ending.is_silent()
            };
            run.status = if was_given { old.status } else { run.status };
        }
        Ok(())
    }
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
