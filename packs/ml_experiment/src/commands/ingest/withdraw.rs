//! `ingest --withdraw`: takes runs out of every verdict.

use loopx_sdk::prelude::*;

use super::Arguments;
use crate::board::Board;
use crate::compact::object;
use crate::experiment::changes::after_ingest;
use crate::ingest::slots::{self, source};
use crate::run::{Run, Split};
use crate::stored;
use crate::words::count;

pub fn run(given: &Arguments, board: Option<&Board>, cx: &Context) -> Result<Reply> {
    let hint = "Name runs that `runs` lists, with --arm, --seed and --split.";
    let Some(arm) = given.arm.as_ref().filter(|_| given.glob.is_empty()) else {
        return Err(Failure::invalid(
            "--withdraw takes an arm and no glob",
            hint,
        ));
    };
    let mut study = stored::study(cx, &given.experiment_id)?;
    // A seed names one run, and the evaluation and the holdout may both have it.
    let split = given
        .split
        .or((!given.seed.is_empty()).then_some(Split::Eval));
    let is_named = |run: &Run| {
        run.arm == arm.as_str()
            && split.is_none_or(|split| split == run.split)
            && (given.seed.is_empty() || run.seed.is_some_and(|seed| given.seed.contains(&seed)))
            && (given.file.is_empty() || given.file.iter().any(|file| file.name() == source(run)))
    };
    let named = || {
        study
            .runs
            .iter()
            .chain(&study.withdrawn)
            .filter(|run| is_named(run))
    };
    let unknown = given
        .seed
        .iter()
        .find(|seed| named().all(|run| run.seed != Some(**seed)));
    if unknown.is_some() || named().next().is_none() {
        let run = Run::new("", arm, Split::Eval, unknown.copied());
        let split = split
            .map(|split| format!("{} ", split.name()))
            .unwrap_or_default();
        return Err(Failure::new(
            "no_runs",
            format!("there is no {split}run `{}`", run.label()),
            hint,
        ));
    }
    let (mut labels, mut proposals) = (Vec::new(), Vec::new());
    for position in (0..study.runs.len()).rev() {
        if is_named(&study.runs[position]) {
            labels.push(slots::withdraw(cx, &mut study, position, &mut proposals)?);
        }
    }
    labels.reverse();
    after_ingest(cx, &mut study, board, &mut proposals)?;
    let card = Card::new(format!("{} withdrawn", count(labels.len(), "run")));
    let output = object! { "experiment_id": study.experiment_id, "withdrawn": labels };
    crate::commands::reply(output, card, proposals, cx)
}
