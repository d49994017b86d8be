//! `ingest`: records the runs in metric files, or withdraws runs.

mod reader;
mod withdraw;

use std::collections::BTreeMap;

use loopx_sdk::prelude::*;

use self::reader::Reader;
use crate::board::Board;
use crate::compact::object;
use crate::experiment::changes::after_ingest;
use crate::ingest::slots::{self, Allowed, Incoming, MAX_CHANGES, source};
use crate::ingest::{Assumption, Change, Recipe};
use crate::metrics::{Decimal, Grouping};
use crate::run::{Run, Split, Status};
use crate::stored;
use crate::study::Study;
use crate::window::Window;
use crate::words::{count, name_of, or_dash};

/// The most lines of each kind in the reply.
const SHOWN: usize = 20;

#[derive(Default, Deserialize, JsonSchema)]
pub struct Arguments {
    /// The experiment that the runs belong to.
    #[schemars(length(max = 64))]
    pub(super) experiment_id: Token,
    /// A metric file. It holds one run, or with --arm-column or --seed-column several.
    pub(super) file: Vec<File>,
    /// Also read the files inside read_scope that match this glob.
    glob: Vec<Text>,
    /// The arm of every file. Unless given, a path such as runs/ARM/seed1.csv names it.
    arm: Option<Token>,
    /// The seed of each file, in order. Unless given, the path or the file states it.
    seed: Vec<i64>,
    /// Where the paths hold the arm and the seed, such as {arm}/*-{seed}.csv.
    pattern: Option<Text>,
    /// In a table of runs, a column that names the arm. Several make one name.
    pub(super) arm_column: Vec<Text>,
    /// In a table of runs, the column of seeds, folds or run names.
    pub(super) seed_column: Option<Text>,
    /// A column to keep as a parameter, beside those that are recognised.
    param_column: Vec<Text>,
    /// The column that counts steps, where its name does not say so.
    step_column: Option<Text>,
    /// Read only the rows that have this value, as COLUMN=VALUE.
    #[serde(rename = "where")]
    filter: Vec<Text>,
    /// Settle what a file leaves open. A refusal names the choice that would.
    assume: Vec<Assumption>,
    /// The seeds are the folds of one cross-validation.
    folds: bool,
    /// Eval unless the path or the file says holdout. Needed for a file outside the project.
    pub(super) split: Option<Split>,
    /// Whether the runs have ended, if their files do not say. Finished vouches for their length.
    status: Option<Status>,
    /// The training data, as dates or a label.
    train_window: Option<Text>,
    /// The evaluation data, as dates or a label.
    eval_window: Option<Text>,
    /// The hypothesis under test. Unless given, it is the one whose route is the arm.
    hypothesis_id: Option<Token>,
    /// A hyperparameter, as NAME=VALUE.
    param: Vec<Text>,
    /// The branch or commit that ran.
    code_ref: Option<Ref>,
    /// The model that was trained.
    model_name: Option<Ref>,
    /// The job that ran.
    task_id: Option<Token>,
    /// A metric to keep beside the board's.
    pub(super) metric: Vec<Text>,
    /// The decimal mark, where a file leaves it open.
    decimal: Option<Decimal>,
    /// Let a file take another file's run, move to another arm or seed, or change its labels.
    replace: bool,
    /// Withdraw the runs of --arm, or those with its --seed, --split or --file. They stay listed.
    withdraw: bool,
}

pub fn run(given: Arguments, board: Option<&Board>, cx: &Context) -> Result<Reply> {
    if given.withdraw {
        return withdraw::run(&given, board, cx);
    }
    Ok(record(given, board, cx)?.1)
}

/// Also gives the experiment as the reply's proposals leave it.
pub fn record(mut given: Arguments, board: Option<&Board>, cx: &Context) -> Result<(Study, Reply)> {
    let files = given.take_files(cx)?;
    let metrics: Vec<String> = given.metric.iter().map(Text::to_string).collect();
    let reader = Reader {
        given: &given,
        template: given.template()?,
        grouping: given.grouping()?,
        recipe: Recipe {
            board,
            metrics: &metrics,
            decimal: given.decimal,
            step_column: given.step_column.as_deref(),
            assume: &given.assume,
            may_be_open: true,
        },
    };
    let mut incoming = Vec::new();
    for (position, file) in files.iter().enumerate() {
        let runs = reader.runs_in(file, given.seed.get(position).copied());
        incoming.extend(runs.map_err(|failure| reader.with_command(failure, file, cx))?);
    }
    let allowed = Allowed {
        replace: given.replace,
        seeds_are_given: !given.seed.is_empty(),
        separate_runs: given.assume.contains(&Assumption::SeparateRuns),
    };
    let mut study = stored::study(cx, &given.experiment_id)?;
    let mut proposals = Vec::new();
    let changes = slots::record_all(cx, &mut study, &mut incoming, allowed, &mut proposals)?;
    if let Some(board) = board {
        check_scale(&study, &board.primary_metric)?;
    }
    after_ingest(cx, &mut study, board, &mut proposals)?;
    let (output, card) = report(&given.experiment_id, &incoming, &changes, board);
    Ok((study, super::reply(output, card, proposals, cx)?))
}

/// `85%` is read as 0.85, which any `84` would beat.
fn check_scale(study: &Study, metric: &str) -> Result<()> {
    let find = |is_percent: bool, test: fn(f64) -> bool| {
        let mut runs = study
            .runs
            .iter()
            .filter(|run| run.has_warning("percent") == is_percent);
        runs.find(|run| run.value(metric).is_some_and(test))
    };
    let (Some(with), Some(without)) = (find(true, |it| it <= 1.0), find(false, |it| it > 2.0))
    else {
        return Ok(());
    };
    let (with, without) = (source(with), source(without));
    let message = format!(
        "{with} has percent signs, and {without} seems to have {metric} in percent without them"
    );
    Err(Failure::new(
        "ambiguous_number",
        message,
        "Write it the same way in every file.",
    ))
}

impl Arguments {
    fn take_files(&mut self, cx: &Context) -> Result<Vec<File>> {
        let mut files = std::mem::take(&mut self.file);
        let mut known: BTreeMap<String, usize> = BTreeMap::new();
        for file in &files {
            known.insert(file.name().into(), 0);
        }
        for glob in &self.glob {
            let paths = cx.find_files(glob)?;
            if paths.is_empty() {
                let hint = "A glob sees only the goal's read_scope; --file takes any path.";
                return Err(Failure::invalid(format!("no file matches `{glob}`"), hint));
            }
            for path in paths.iter().take(MAX_CHANGES + 1) {
                if known.insert(path.clone(), 0).is_none() {
                    files.push(cx.open_file(path)?);
                }
            }
        }
        if files.is_empty() || files.len() > MAX_CHANGES {
            let message = format!("one call takes 1 to {MAX_CHANGES} files");
            return Err(Failure::invalid(
                message,
                "Name them with --file or --glob.",
            ));
        }
        if !self.seed.is_empty() && self.seed.len() != files.len() {
            let message = format!(
                "there are {} and {}",
                count(files.len(), "file"),
                count(self.seed.len(), "seed")
            );
            return Err(Failure::invalid(
                message,
                "Give one --seed for each file, or none.",
            ));
        }
        Ok(files)
    }

    fn grouping(&self) -> Result<Grouping> {
        let names = |names: &[Text]| names.iter().map(Text::to_string).collect();
        let mut grouping = Grouping {
            arm_columns: names(&self.arm_column),
            seed_column: self.seed_column.as_ref().map(Text::to_string),
            param_columns: names(&self.param_column),
            filters: Vec::new(),
        };
        for filter in &self.filter {
            let Some((name, value)) = filter.split_once('=') else {
                let message = format!("--where `{filter}` is not COLUMN=VALUE");
                return Err(Failure::invalid(message, "For example: --where split=test"));
            };
            grouping
                .filters
                .push((name.trim().into(), value.trim().into()));
        }
        for (name, is_twice) in [
            ("arm", self.arm.is_some() && !self.arm_column.is_empty()),
            ("seed", !self.seed.is_empty() && self.seed_column.is_some()),
        ] {
            if is_twice {
                let message = format!("--{name} and --{name}-column both give the {name}");
                return Err(Failure::invalid(message, "Give one of them."));
            }
        }
        Ok(grouping)
    }

    /// What the flags say of every run.
    fn template(&self) -> Result<Run> {
        let window = |flag, label: &Option<Text>| {
            label
                .as_ref()
                .map(|label| Window::of_flag(flag, label).map(|_| label.to_string()))
                .transpose()
        };
        let reference = |it: &Option<Ref>| it.as_ref().map(Ref::to_string);
        let mut run = Run::new(&self.experiment_id, "", Split::Eval, None);
        (run.status, run.fold) = (self.status.unwrap_or_default(), self.folds);
        run.train_window = window("train-window", &self.train_window)?;
        run.eval_window = window("eval-window", &self.eval_window)?;
        run.hypothesis_id = self.hypothesis_id.as_ref().map(Token::to_string);
        run.params = super::params(&self.param)?;
        run.lineage.code_ref = reference(&self.code_ref);
        run.lineage.model_name = reference(&self.model_name);
        run.lineage.task_id = self.task_id.as_ref().map(Token::to_string);
        Ok(run)
    }
}

fn report(
    experiment_id: &str,
    read: &[Incoming],
    changes: &[Change],
    board: Option<&Board>,
) -> (Value, Card) {
    let total = |change| changes.iter().filter(|it| **it == change).count();
    let [inserted, updated, unchanged] =
        [Change::Inserted, Change::Updated, Change::Unchanged].map(total);
    let (mut arms, mut warnings) = (object! {}, Vec::new());
    for Incoming { run, notes, .. } in read {
        match &mut arms[&run.arm][run.split.name()] {
            Value::Array(seeds) => seeds.push(json!(run.seed)),
            none => *none = json!([run.seed]),
        }
        let is_in_table = run.lineage.table_digest.is_some();
        let whose = if is_in_table {
            format!(", {}", run.label())
        } else {
            String::new()
        };
        warnings.extend(
            notes
                .iter()
                .map(|note| format!("{}{whose}: {note}", source(run))),
        );
    }
    let mut shown: Vec<String> = warnings.iter().take(SHOWN).cloned().collect();
    shown.extend((warnings.len() > SHOWN).then(|| format!("and {} more", warnings.len() - SHOWN)));
    if board.is_none() {
        shown.push(format!(
            "{}; each metric's last value was kept",
            crate::front::NO_BOARD
        ));
    }
    let output = object! {
        "experiment_id": experiment_id,
        "inserted": inserted,
        "updated": updated,
        "unchanged": unchanged,
        "seeds_by_arm": arms,
        "notes": shown,
    };
    let metric = board.map_or("value", |board| &board.primary_metric);
    let rows = read
        .iter()
        .zip(changes)
        .take(SHOWN)
        .map(|(Incoming { run, .. }, change)| {
            vec![
                source(run).into(),
                run.label(),
                run.split.name().into(),
                or_dash(run.value(metric)),
                name_of(run.status),
                name_of(change),
            ]
        });
    let title = if read.len() > SHOWN {
        format!("The first {SHOWN} runs")
    } else {
        "Runs".into()
    };
    let card = Card::new(format!("{} of {experiment_id}", count(read.len(), "run")))
        .text(format!(
            "{inserted} new, {updated} updated, {unchanged} unchanged."
        ))
        .table(
            title,
            ["file", "run", "split", metric, "status", "row"],
            rows.collect::<Vec<Vec<String>>>(),
        );
    (
        output,
        shown
            .iter()
            .fold(card, |card, warning| card.fact("Warning", warning)),
    )
}
