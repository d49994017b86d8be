//! `ingest`: records one run for each file, or withdraws runs.

use loopx_sdk::prelude::*;

use crate::board::Board;
use crate::compact::object;
use crate::ingest::naming::{self, MAX_PLACEHOLDERS, PathFacts};
use crate::ingest::slots::{self, source};
use crate::ingest::{self, Change, Recipe};
use crate::metrics::Decimal;
use crate::run::{Run, Split, Status};
use crate::stored;
use crate::study::Study;
use crate::window::Window;
use crate::words::{count, name_of, or_dash};

/// Each file is one proposal, and the host admits a thousand.
const MAX_FILES: usize = 1_000;
const MAX_NAME: usize = 64;
/// The most lines of each kind in the reply.
const SHOWN: usize = 20;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The experiment that the runs belong to.
    #[schemars(length(max = 64))]
    experiment_id: Token,
    /// A metric file that holds one run.
    file: Vec<File>,
    /// Also read the files inside read_scope that match this glob.
    glob: Vec<Text>,
    /// The arm of every file. Unless given, a path such as runs/ARM/seed1.csv names it.
    arm: Option<Token>,
    /// The seed of each file, in order. Unless given, the path or the file states it.
    seed: Vec<i64>,
    /// Where the paths hold the arm and the seed, such as {arm}/*-{seed}.csv.
    pattern: Option<Text>,
    /// Eval unless given, or unless the path has the word holdout. Give it for a file outside the project.
    split: Option<Split>,
    /// Whether the runs have ended, where their files do not say.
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
    metric: Vec<Text>,
    /// The decimal mark, where a file leaves it open.
    decimal: Option<Decimal>,
    /// Let a file take the place of a run that came from another file, or move to another seed.
    replace: bool,
    /// Read no file, and withdraw the runs of --arm, --seed and --split. They stay listed.
    withdraw: bool,
}

pub fn run(mut given: Arguments, board: Option<&Board>, cx: &Context) -> Result<Reply> {
    if given.withdraw {
        return withdraw(&given, board, cx);
    }
    let files = given.take_files(cx)?;
    let template = given.template()?;
    let metrics: Vec<String> = given.metric.iter().map(Text::to_string).collect();
    let recipe = Recipe {
        board,
        metrics: &metrics,
        decimal: given.decimal,
    };
    let mut study = stored::study(cx, &given.experiment_id)?;
    let (mut read, mut warnings, mut proposals): (Vec<(Run, Change)>, _, _) =
        (Vec::new(), Vec::new(), Vec::new());
    let mut new = Vec::new();
    for (position, file) in files.iter().enumerate() {
        let mut run = template.clone();
        let seed = given.seed.get(position).copied();
        let facts = given.path_facts(file.name())?;
        run.arm = given.arm_of(file.name(), &facts)?;
        run.split = given.split.unwrap_or(if facts.holdout {
            Split::Holdout
        } else {
            Split::Eval
        });
        let (mut notes, stated) = ingest::read_run(file, recipe, &mut run)?;
        run.seed = if seed.is_some() {
            seed
        } else {
            seed_of(file.name(), facts.seeds, stated)?
        };
        if let Some((other, _)) = read.iter().find(|(other, _)| other.is_same_slot(&run)) {
            let message = format!(
                "{} and {} would both be run `{}`",
                source(other),
                file.name(),
                run.label()
            );
            return Err(ambiguous(message, "Give each its --seed, or a --pattern."));
        }
        let old = study.runs.iter().find(|old| old.is_same_slot(&run));
        if let Some(old) = old.filter(|_| !given.replace) {
            slots::update(old, &mut run)?;
            // A doubt that --status has settled does not come back with the same bytes.
            let is_settled =
                old.status == Status::Finished && old.lineage.digest == run.lineage.digest;
            if is_settled && given.status.is_none() {
                run.status = old.status;
                notes.retain(|note| note != ingest::COUNTS_AS_UNFINISHED);
            }
        }
        if old.is_none_or(|old| old.lineage.digest != run.lineage.digest) {
            new.push((position, stated));
        }
        warnings.extend(
            notes
                .into_iter()
                .map(|note| format!("{}: {note}", file.name())),
        );
        let change = ingest::record(cx, &mut study, run.clone(), &mut proposals)?;
        read.push((run, change));
    }
    // Only now is it known which of the other seeds this call has given new files.
    for (position, stated) in new {
        let run = &read[position].0;
        let states_its_seed = stated.is_some() && stated == run.seed;
        while let Some(old) = given.double_of(
            &study,
            run,
            states_its_seed || !given.seed.is_empty(),
            &read,
        )? {
            let label = slots::withdraw(cx, &mut study, old, &mut proposals)?;
            warnings.insert(
                0,
                format!(
                    "{}: it was run `{label}`, which is now withdrawn",
                    source(run)
                ),
            );
        }
        if let Some(old) = study
            .runs
            .iter()
            .rfind(|old| slots::shares_file(old, run))
            .filter(|_| !states_its_seed)
        {
            let (path, label) = (source(run), old.label());
            warnings.push(format!(
                "{path}: it has changed since it was run `{label}`, and both runs count"
            ));
        }
    }
    if board.is_none() {
        warnings.push(format!(
            "{}; each metric's last value was kept",
            crate::front::NO_BOARD
        ));
    }
    crate::experiment::changes::after_ingest(cx, &mut study, board, &mut proposals)?;
    let (output, card) = report(&given.experiment_id, &read, &warnings, board);
    super::reply(output, card, proposals, cx)
}

fn withdraw(given: &Arguments, board: Option<&Board>, cx: &Context) -> Result<Reply> {
    let hint = "Name runs that `runs` lists, with --arm, --seed and --split.";
    let Some(arm) = given
        .arm
        .as_ref()
        .filter(|_| given.file.is_empty() && given.glob.is_empty())
    else {
        return Err(Failure::invalid(
            "--withdraw takes an arm and no file",
            hint,
        ));
    };
    let mut study = stored::study(cx, &given.experiment_id)?;
    let (mut labels, mut proposals) = (Vec::new(), Vec::new());
    for place in 0..given.seed.len().max(1) {
        let slot = Run::new(
            "",
            arm,
            given.split.unwrap_or_default(),
            given.seed.get(place).copied(),
        );
        if let Some(position) = study.runs.iter().position(|run| run.is_same_slot(&slot)) {
            labels.push(slots::withdraw(cx, &mut study, position, &mut proposals)?);
        } else if !study.withdrawn.iter().any(|run| run.is_same_slot(&slot)) {
            return Err(Failure::new(
                "no_runs",
                format!("there is no {} run `{}`", slot.split.name(), slot.label()),
                hint,
            ));
        }
    }
    crate::experiment::changes::after_ingest(cx, &mut study, board, &mut proposals)?;
    let card = Card::new(format!("{} withdrawn", count(labels.len(), "run")));
    super::reply(
        object! { "experiment_id": study.experiment_id, "withdrawn": labels },
        card,
        proposals,
        cx,
    )
}

impl Arguments {
    fn take_files(&mut self, cx: &Context) -> Result<Vec<File>> {
        let mut files = std::mem::take(&mut self.file);
        for glob in &self.glob {
            let paths = cx.find_files(glob)?;
            if paths.is_empty() {
                let hint = "A glob sees only the goal's read_scope; --file takes any path.";
                return Err(Failure::invalid(format!("no file matches `{glob}`"), hint));
            }
            for path in paths.iter().take(MAX_FILES + 1) {
                if files.iter().all(|file| file.name() != path) {
                    files.push(cx.open_file(path)?);
                }
            }
        }
        if files.is_empty() || files.len() > MAX_FILES {
            let message = format!("one call takes 1 to {MAX_FILES} files");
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
        run.status = self.status.unwrap_or_default();
        run.train_window = window("train-window", &self.train_window)?;
        run.eval_window = window("eval-window", &self.eval_window)?;
        run.hypothesis_id = self.hypothesis_id.as_ref().map(Token::to_string);
        run.params = super::params(&self.param)?;
        run.lineage.code_ref = reference(&self.code_ref);
        run.lineage.model_name = reference(&self.model_name);
        run.lineage.task_id = self.task_id.as_ref().map(Token::to_string);
        Ok(run)
    }

    fn path_facts(&self, path: &str) -> Result<PathFacts> {
        let Some(pattern) = &self.pattern else {
            return Ok(naming::read(path, &self.experiment_id));
        };
        let hint = format!(
            "Use {{arm}}, {{seed}} and *, at most {MAX_PLACEHOLDERS} in all, and match the end of each path."
        );
        let bounded = pattern.matches(['*', '{']).count() <= MAX_PLACEHOLDERS;
        let facts = bounded
            .then(|| naming::read_by_pattern(path, pattern))
            .flatten();
        facts.ok_or_else(|| {
            Failure::invalid(format!("{path} does not fit --pattern `{pattern}`"), hint)
        })
    }

    fn arm_of(&self, path: &str, facts: &PathFacts) -> Result<String> {
        let hint = "Give --arm, or a --pattern such as '{arm}/*seed{seed}.csv'.";
        let arm = match (&self.arm, facts.arms.as_slice()) {
            (Some(arm), _) => arm.as_str(),
            (_, [arm]) => arm,
            (_, []) => return Err(ambiguous(format!("the path {path} names no arm"), hint)),
            (_, arms) => {
                return Err(ambiguous(
                    format!("the arm of {path} could be `{}`", arms.join("` or `")),
                    hint,
                ));
            }
        };
        let is_token = arm.starts_with(|first: char| first.is_ascii_alphanumeric())
            && arm
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_.:-".contains(c));
        if !is_token || arm.len() > MAX_NAME {
            let hint = format!("Give an --arm of up to {MAX_NAME} ASCII letters, digits and _.:-");
            return Err(Failure::invalid(
                format!("`{arm}` cannot name an arm"),
                hint,
            ));
        }
        Ok(arm.into())
    }

    /// Refuses a file that another seed already has, or with `--replace` finds the run that it leaves.
    fn double_of(
        &self,
        study: &Study,
        run: &Run,
        is_seed_stated: bool,
        read: &[(Run, Change)],
    ) -> Result<Option<usize>> {
        for (position, old) in study
            .runs
            .iter()
            .enumerate()
            .filter(|(_, old)| slots::is_double(old, run, is_seed_stated))
        {
            let is_in_this_call = read.iter().any(|(other, _)| other.is_same_slot(old));
            if self.replace && !is_in_this_call {
                return Ok(Some(position));
            }
            if !self.replace || slots::has_path(run) {
                let message = format!(
                    "{} is already run `{}`, and would count twice",
                    source(run),
                    old.label()
                );
                let hint = if slots::has_path(run) {
                    "Give each seed its own file, or rewrite it and give --seed. To move the run here, add --replace."
                } else {
                    "To move the run to this seed, add --replace. For two files with equal results, name both with it."
                };
                return Err(Failure::new("run_conflict", message, hint));
            }
        }
        Ok(None)
    }
}

fn seed_of(path: &str, mut seeds: Vec<i64>, stated: Option<i64>) -> Result<Option<i64>> {
    seeds.extend(stated.filter(|seed| !seeds.contains(seed)));
    if let [one, another, ..] = seeds[..] {
        return Err(ambiguous(
            format!("the seed of {path} could be {one} or {another}"),
            "Give --seed.",
        ));
    }
    Ok(seeds.pop())
}

fn ambiguous(message: String, hint: &str) -> Failure {
    Failure::new("ambiguous_run", message, hint)
}

fn report(
    experiment_id: &str,
    read: &[(Run, Change)],
    warnings: &[String],
    board: Option<&Board>,
) -> (Value, Card) {
    let total = |change| read.iter().filter(|(_, it)| *it == change).count();
    let [inserted, updated, unchanged] =
        [Change::Inserted, Change::Updated, Change::Unchanged].map(total);
    let mut arms = object! {};
    for (run, _) in read {
        let seeds = &mut arms[&run.arm][run.split.name()];
        *seeds = seeds
            .as_array()
            .into_iter()
            .flatten()
            .cloned()
            .chain([json!(run.seed)])
            .collect();
    }
    let mut shown: Vec<String> = warnings.iter().take(SHOWN).cloned().collect();
    shown.extend((warnings.len() > SHOWN).then(|| format!("and {} more", warnings.len() - SHOWN)));
    let output = object! {
        "experiment_id": experiment_id,
        "inserted": inserted,
        "updated": updated,
        "unchanged": unchanged,
        "seeds_by_arm": arms,
        "notes": shown,
    };
    let metric = board.map_or("value", |board| &board.primary_metric);
    let rows = read.iter().take(SHOWN).map(|(run, change)| {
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
