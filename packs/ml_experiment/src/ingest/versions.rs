//! Whether a file that was read before is unchanged, extended or rewritten. What was said of a
//! run holds only while its file is still that run's.

use std::io::{Read, Seek, SeekFrom};

use loopx_sdk::prelude::*;

use super::slots::{Allowed, Incoming, source};
use crate::metrics::hash;
use crate::run::{Run, Status};

/// How many bytes at each end of a file its fingerprint covers.
const SAMPLED_BYTES: u64 = 16 << 10;

/// How a file stands to the run that is stored in its slot.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Relation {
    New,
    Same,
    Extended,
    Rewritten,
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
    pub(super) fn extends(&self, old: &Run) -> Result<bool> {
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

    pub(super) fn relation(&self, old: Option<&Run>, allowed: Allowed) -> Result<Relation> {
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
    pub(super) fn inherit(&mut self, old: &Run, relation: Relation, has_news: bool) -> Result<()> {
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
