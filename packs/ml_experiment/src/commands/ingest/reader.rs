//! Turns files into runs, and says which arm, split and seed each is.

use loopx_sdk::prelude::*;

use super::Arguments;
use crate::ingest::Recipe;
use crate::ingest::naming::{self, MAX_PLACEHOLDERS, PathFacts};
use crate::ingest::slots::Incoming;
use crate::ingest::table::{self, MAX_ARM_NAME};
use crate::ingest::values::{self, AMBIGUOUS};
use crate::ingest::versions;
use crate::metrics::{self, Grouping, MetricFile, ReadError, names};
use crate::run::{Run, Split};

/// A larger file is not read a second time just to propose its columns.
const MAX_BYTES_TO_PROPOSE: u64 = 4 << 20;

/// One call's flags.
pub struct Reader<'a> {
    pub given: &'a Arguments,
    pub template: Run,
    pub grouping: Grouping,
    pub recipe: Recipe<'a>,
}

impl Reader<'_> {
    pub fn runs_in<'f>(&self, file: &'f File, seed: Option<i64>) -> Result<Vec<Incoming<'f>>> {
        let (name, options) = (file.name(), self.recipe.options(file));
        let mut run = Run {
            seed,
            ..self.template.clone()
        };
        (run.lineage.file, run.lineage.external) = (Some(name.into()), file.is_external());
        run.lineage.digest = Some(file.digest()?);
        if self.grouping == Grouping::default() {
            let found =
                metrics::read(file.reader(), name, &options).map_err(ReadError::into_failure)?;
            run.lineage.fingerprint = Some(versions::fingerprint(file, file.size())?);
            return Ok(vec![self.complete(run, &found, file, false)?]);
        }
        let groups = metrics::read_groups(file.reader(), name, &options, &self.grouping)
            .map_err(ReadError::into_failure)?;
        run.lineage.table_digest = run.lineage.digest.take();
        let mut runs = Vec::new();
        for ((group, arm), seed) in groups
            .iter()
            .zip(table::arms(&groups)?)
            .zip(table::seeds(&groups)?)
        {
            let mut run = run.clone();
            (run.arm, run.seed) = (arm.unwrap_or_default(), run.seed.or(seed));
            run.fold |= group
                .seed
                .as_ref()
                .is_some_and(|it| names::is_fold(&names::loose(&it.0)));
            run.lineage.digest = Some(format!("rows:{:016x}", group.digest));
            for (name, value) in &group.params {
                run.params.entry(name.clone()).or_insert(value.clone());
            }
            let label = run.label();
            let whose = |failure: Failure| {
                let place = format!(", in the rows of `{label}` from line {}", group.line);
                let place = if self.grouping.splits() { &place } else { "" };
                Failure::new(failure.code, failure.message + place, failure.hint)
            };
            let mut new = self
                .complete(run, &group.file, file, seed.is_some())
                .map_err(whose)?;
            new.column_params = group.params.iter().map(|it| it.0.clone()).collect();
            runs.push(new);
        }
        Ok(runs)
    }

    /// Adds the file's values, and the arm, split and seed that `run` still lacks.
    fn complete<'f>(
        &self,
        mut run: Run,
        found: &MetricFile,
        file: &'f File,
        has_own_seed: bool,
    ) -> Result<Incoming<'f>> {
        let (given, path) = (self.given, file.name());
        let (notes, ending) = values::fill(found, self.recipe, &mut run)?;
        let facts = given.path_facts(path)?;
        if run.arm.is_empty() {
            run.arm = given.arm_of(path, &facts)?;
        }
        run.split = match given.split {
            Some(split) => split,
            None if facts.holdout || found.is_holdout => Split::Holdout,
            None if file.is_external() => {
                let message = format!(
                    "{path} lies outside the project, \
                     so its folders cannot show whether it is a holdout run"
                );
                return Err(Failure::new(
                    "unknown_split",
                    message,
                    "Give --split eval or --split holdout.",
                ));
            }
            None => Split::Eval,
        };
        // The folds of one cross-validation share their seed, and the seeds of one fold its number.
        let fold = facts
            .fold
            .or(found.fold)
            .filter(|_| facts.fold.is_some() || facts.seeds.is_empty());
        let is_told = given.pattern.is_some() && !facts.seeds.is_empty();
        match (run.seed, fold) {
            (None, Some(fold)) if !is_told => (run.seed, run.fold) = (Some(fold), true),
            (None, _) => run.seed = seed_of(path, facts.seeds, found.seed)?,
            _ => {}
        }
        run.fold |= run.seed.is_some() && run.seed == facts.fold.or(found.fold);
        let states_seed =
            has_own_seed || (run.seed.is_some() && run.seed == found.seed.or(found.fold));
        Ok(Incoming {
            run,
            file,
            ending,
            notes,
            column_params: Vec::new(),
            states_seed,
        })
    }

    /// Adds the command that would read the file, where its columns show one.
    pub fn with_command(&self, mut failure: Failure, file: &File, cx: &Context) -> Failure {
        let is_open = matches!(failure.code.as_str(), AMBIGUOUS | "no_board")
            && file.size() <= MAX_BYTES_TO_PROPOSE;
        let suggest =
            || metrics::suggest_grouping(file.reader(), file.name(), &self.recipe.options(file));
        let Some(grouping) = is_open
            .then(suggest)
            .flatten()
            .filter(|it| *it != self.grouping)
        else {
            return failure;
        };
        let flag = |name: &str, value: Option<&str>| {
            value
                .map(|it| format!(" --{name} {}", table::quoted(it)))
                .unwrap_or_default()
        };
        let has_arm = self
            .given
            .path_facts(file.name())
            .is_ok_and(|facts| facts.arms.len() == 1);
        let arm = self.given.arm.as_deref().or((!has_arm).then_some("ARM"));
        let split = self
            .given
            .split
            .or(file.is_external().then_some(Split::Eval));
        let words = [
            flag("goal-id", cx.goal.as_ref().map(|goal| goal.id.as_str())),
            flag("experiment-id", Some(&self.given.experiment_id)),
            flag("file", Some(file.name())),
            flag("arm", arm.filter(|_| grouping.arm_columns.is_empty())),
            flag("split", split.map(Split::name)),
            flag("step-column", self.recipe.step_column),
            table::flags(&grouping),
        ];
        failure.hint = format!(
            "Try `loopx ml-experiment ingest{}`. {}",
            words.concat(),
            failure.hint
        );
        failure
    }
}

impl Arguments {
    fn path_facts(&self, path: &str) -> Result<PathFacts> {
        let Some(pattern) = &self.pattern else {
            return Ok(naming::read(path, &self.experiment_id));
        };
        let hint = format!(
            "Use {{arm}}, {{seed}} and *, at most {MAX_PLACEHOLDERS} in all, \
             and match the end of each path."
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
        let hint = "Give --arm, --arm-column, or a --pattern such as '{arm}/*seed{seed}.csv'.";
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
        if !table::is_arm_name(arm) {
            let hint =
                format!("Give an --arm of up to {MAX_ARM_NAME} ASCII letters, digits and _.:-");
            return Err(Failure::invalid(
                format!("`{arm}` cannot name an arm"),
                hint,
            ));
        }
        Ok(arm.into())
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
    Failure::new(AMBIGUOUS, message, hint)
}
