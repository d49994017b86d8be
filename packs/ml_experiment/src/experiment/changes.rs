//! What follows when a command adds, changes or withdraws runs.

use loopx_sdk::prelude::*;

use crate::actions::{CLASSIFY, INGEST, WRITE_HYPOTHESES};
use crate::board::Board;
use crate::run::{Run, Split};
use crate::study::Study;
use crate::{results, stored};

/// The host's default limit on one reply.
const MAX_PROPOSALS: usize = 1_000;

/// Call this once, after a command has put its runs into `study` and proposed their rows.
///
/// It refuses to change a closed experiment or a final holdout, counts the look, and withdraws
/// the evidence that rested on corrected runs.
pub fn after_ingest(
    cx: &Context,
    study: &mut Study,
    board: Option<&Board>,
    proposals: &mut Vec<Proposal>,
) -> Result<()> {
    if proposals.is_empty() {
        return Ok(());
    }
    check_is_open(study)?;
    let mut before = stored::study(cx, &study.experiment_id)?;
    // Runs may have been judged that no row has counted, as when the board came after them.
    if let Some(board) = board {
        before.count_looks(&before.rules(board));
    }
    let old_runs = Slots::of(&before);
    for run in &study.runs {
        check_holdout(&before, old_runs.get(run), run)?;
    }
    study.record = before.record.clone();
    withdraw_evidence(cx, &before, study, proposals)?;
    if let Some(board) = board {
        study.count_looks(&study.rules(board));
    }
    // Without room for the row, the next command counts this look.
    if proposals.len() < MAX_PROPOSALS {
        proposals.extend(stored::save_record(cx, study, INGEST)?);
    }
    Ok(())
}

pub fn check_is_open(study: &Study) -> Result<()> {
    let Some(decision) = &study.decision else {
        return Ok(());
    };
    let id = &study.experiment_id;
    Err(Failure::new(
        "experiment_closed",
        format!("experiment `{id}` is closed: {}", decision.in_words()),
        format!("Use another --experiment-id. `next-round --from {id}` starts one."),
    ))
}

/// A study's runs, withdrawn or not, sorted for look-up by arm, split and seed.
struct Slots<'a>(Vec<&'a Run>);

impl<'a> Slots<'a> {
    fn of(study: &'a Study) -> Self {
        let mut runs: Vec<&Run> = study.runs.iter().chain(&study.withdrawn).collect();
        crate::compact::sort(&mut runs, |a, b| slot(a).cmp(&slot(b)));
        Self(runs)
    }

    fn get(&self, run: &Run) -> Option<&'a Run> {
        let found = self.0.binary_search_by(|it| slot(it).cmp(&slot(run)));
        found.ok().map(|position| self.0[position])
    }
}

fn slot(run: &Run) -> (&str, Split, Option<i64>) {
    (&run.arm, run.split, run.seed)
}

/// Whether a value of `old` is another in `new`, or they have no metric in common.
fn has_other_values(old: &Run, new: &Run) -> bool {
    let mut shared = (old.metrics.iter())
        .filter_map(|(name, reading)| Some((reading, new.reading(name)?)))
        .peekable();
    shared.peek().is_none()
        || shared.any(|(old, new)| old.value != new.value || old.folds != new.folds)
}

fn check_holdout(before: &Study, old: Option<&Run>, run: &Run) -> Result<()> {
    // The same bytes may be read again, as after a change of the board.
    let is_kept = |old: &Run| {
        (old.lineage.digest.is_some() && old.lineage.digest == run.lineage.digest)
            || old.metrics == run.metrics
            || !has_other_values(old, run)
    };
    if run.split != Split::Holdout || old.is_some_and(is_kept) {
        return Ok(());
    }
    let record = &before.record;
    let is_baseline = record.baseline.as_ref() == Some(&run.arm);
    for arm in record.arms.iter().filter(|it| it.split == Split::Holdout) {
        let is_own = arm.arm == run.arm;
        // Until it is final, a holdout that has had a verdict can still gain seeds.
        let finding = match &arm.final_holdout {
            Some(it) if is_own || (is_baseline && it.baseline_seeds.contains(&run.seed)) => {
                format!("is final ({})", it.finding)
            }
            None if arm.values_hash.is_some()
                && (is_own || is_baseline)
                && old.is_some_and(Run::has_ended_well) =>
            {
                "has had a verdict".into()
            }
            _ => continue,
        };
        let change = if old.is_some() { "changed" } else { "added" };
        return Err(Failure::new(
            "holdout_final",
            format!(
                "the holdout of `{}` {finding}, so run `{}` cannot be {change}",
                arm.arm,
                run.label()
            ),
            "Leave this file out. A further holdout needs unseen data and another --experiment-id.",
        ));
    }
    Ok(())
}

/// Takes back the verdicts and the hypotheses' evidence that rested on runs which have changed.
fn withdraw_evidence(
    cx: &Context,
    before: &Study,
    after: &Study,
    proposals: &mut Vec<Proposal>,
) -> Result<()> {
    let new_runs = Slots::of(after);
    let is_corrected = |old: &&Run| {
        new_runs.get(old).is_none_or(|new| {
            new.withdrawn
                || !new.has_ended_well()
                || has_other_values(old, new)
                || new.hypothesis_id != old.hypothesis_id
                || (&new.train_window, &new.eval_window) != (&old.train_window, &old.eval_window)
        })
    };
    let judged = before.runs.iter().filter(|run| run.has_ended_well());
    let corrected: Vec<&Run> = judged.filter(is_corrected).collect();
    let (id, baseline) = (&before.experiment_id, before.record.baseline.as_ref());
    let mut hypotheses = before.hypotheses.clone();
    for arm in before.arms() {
        for split in [Split::Eval, Split::Holdout] {
            // A holdout's verdict rests on the evaluation too.
            let bears_on_it =
                |run: &&Run| run.split <= split && (run.arm == arm || Some(&run.arm) == baseline);
            if corrected.iter().any(bears_on_it) {
                for hypothesis in &mut hypotheses {
                    hypothesis.withdraw_evidence(id, &arm, split);
                }
                if cx.allows(CLASSIFY) {
                    proposals.extend(results::withdraw(cx, id, &arm, split)?);
                }
            }
        }
    }
    for (new, old) in hypotheses.iter().zip(&before.hypotheses) {
        if new != old && cx.allows(WRITE_HYPOTHESES) {
            proposals.push(WRITE_HYPOTHESES.put(new)?);
        }
    }
    Ok(())
}
