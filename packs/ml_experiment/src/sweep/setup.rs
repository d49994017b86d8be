//! `board_selected_and_verified`: a sweep, a board and a provider that fit each other.

use loopx_sdk::Object;
use loopx_sdk::prelude::*;
use loopx_sdk::provider::{Bounds, Param, Provider};

use super::Sweep;
use crate::actions::{CLASSIFY, INGEST, LAUNCH, OBSERVE, RESTART, SYNC};
use crate::board::Board;
use crate::compact;
use crate::run::Split;
use crate::words::{choices, name_of};

/// These keep every reply inside the host's limit on proposals.
const MAX_JOBS: usize = 500;
pub const MAX_ARMS: usize = 50;
const MAX_NAME: usize = 64;
pub const SEED: &str = "seed";

#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub sweep: &'a Sweep,
    pub board: &'a Board,
    pub provider: &'a Provider,
}

/// The error says what the owner must mend.
type Checked<T = ()> = Result<T, String>;

impl<'a> Setup<'a> {
    pub fn verify(sweep: &'a Sweep, board: &'a Board, cx: &'a Context) -> Checked<Self> {
        check_design(sweep, board)?;
        let setup = Self {
            sweep,
            board,
            provider: provider(sweep, cx)?,
        };
        setup.check_provider()?;
        if setup.syncs(cx) {
            let seed = *sweep.seed_range(Split::Holdout).start();
            for arm in setup.candidates() {
                setup.check_params(Operation::Sync, arm, &setup.sync_params(arm, seed, "job"))?;
            }
        }
        Ok(setup)
    }

    pub fn candidates(self) -> impl Iterator<Item = &'a String> {
        let baseline = self.board.baseline();
        self.sweep.arms.keys().filter(move |arm| *arm != baseline)
    }

    pub fn syncs(&self, cx: &Context) -> bool {
        self.provider.offers(Operation::Sync) && cx.allows(SYNC)
    }

    pub fn launch_params(&self, arm: &str, split: Split, seed: i64) -> Object {
        let mut params = self.sweep.arm(arm);
        params.extend(self.sweep.split(split).clone());
        params.insert(SEED.into(), seed.into());
        self.with_names(params, Operation::Launch, arm)
    }

    /// `seed` and `job_id` are those of the winner's first holdout run.
    /// The template takes what it needs.
    pub fn sync_params(&self, arm: &str, seed: i64, job_id: &str) -> Object {
        let mut params = self.sweep.arm(arm);
        params.insert(SEED.into(), seed.into());
        params.insert("job_id".into(), job_id.into());
        params.retain(|name, _| self.declared(Operation::Sync, name).is_some());
        self.with_names(params, Operation::Sync, arm)
    }

    fn with_names(&self, mut params: Object, operation: Operation, arm: &str) -> Object {
        for (name, value) in [("arm", arm), ("experiment_id", &self.sweep.experiment_id)] {
            if self.declared(operation, name).is_some() && !params.contains_key(name) {
                params.insert(name.into(), value.into());
            }
        }
        params
    }

    fn declared(&self, operation: Operation, name: &str) -> Option<&Param> {
        self.provider.operations.get(&operation)?.get(name)
    }

    fn check_provider(&self) -> Checked {
        let (
            sweep,
            Provider {
                name, artifacts, ..
            },
        ) = (self.sweep, self.provider);
        if let Some(lacking) = sweep
            .terminal_marker
            .iter()
            .chain([&sweep.metrics])
            .find(|it| !artifacts.contains(it))
        {
            return Err(format!(
                "`providers.{name}.artifacts` has no `{lacking}`. {}",
                choices(lacking, artifacts)
            ));
        }
        for arm in sweep.arms.keys() {
            for split in [Split::Eval, Split::Holdout] {
                let (own, data) = (sweep.arm(arm), sweep.split(split));
                if let Some(twice) = own.keys().find(|name| data.contains_key(*name)) {
                    return Err(format!(
                        "Both arm `{arm}` and `sweep.{}` set `{twice}`. Keep one.",
                        split.name()
                    ));
                }
                if own.contains_key(SEED) || data.contains_key(SEED) {
                    return Err(
                        "The sweep gives each job its `seed`. Remove that parameter from `sweep`."
                            .into(),
                    );
                }
                for seed in sweep.seed_range(split) {
                    self.check_params(
                        Operation::Launch,
                        arm,
                        &self.launch_params(arm, split, seed),
                    )?;
                }
            }
        }
        Ok(())
    }

    /// The host checks each call again. Checking here finds a misfit before the owner is asked.
    fn check_params(&self, operation: Operation, arm: &str, given: &Object) -> Checked {
        let field = || {
            format!(
                "`providers.{}.operations.{}.params`",
                self.provider.name,
                name_of(operation)
            )
        };
        for (name, value) in given {
            match self.declared(operation, name) {
                None => {
                    return Err(format!(
                        "Arm `{arm}` needs the parameter `{name}`, which {} lacks.",
                        field()
                    ));
                }
                Some(param) if !admits(param, value) => {
                    let value = compact::text(value);
                    return Err(format!(
                        "Arm `{arm}` needs `{name}` to be {value}, which {} does not allow.",
                        field()
                    ));
                }
                Some(_) => {}
            }
        }
        let mut declared = self
            .provider
            .operations
            .get(&operation)
            .into_iter()
            .flat_map(|params| params.keys());
        match declared.find(|name| !given.contains_key(*name)) {
            Some(name) => Err(format!(
                "{} has `{name}`, and the sweep gives arm `{arm}` no value for it.",
                field()
            )),
            None => Ok(()),
        }
    }
}

/// What the registry must allow before a turn can run a sweep.
pub fn check_authority(sweep: &Sweep, cx: &Context) -> Checked {
    let mut changes = Vec::new();
    if cx.contract.autonomy != loopx_sdk::Autonomy::Delivery {
        changes
            .push("set `autonomy: delivery` in the goal's own entry for ml_experiment".to_owned());
    }
    let mut lacking = vec![
        OBSERVE.name(),
        INGEST.name(),
        CLASSIFY.name(),
        LAUNCH.name(),
    ];
    lacking.extend((sweep.restarts > 0).then_some(RESTART.name()));
    lacking.retain(|name| {
        !cx.contract
            .allowed_actions
            .iter()
            .any(|allowed| allowed == name)
    });
    if !lacking.is_empty() {
        changes.push(format!("add {} to `allowed_actions`", lacking.join(", ")));
    }
    if changes.is_empty() {
        return Ok(());
    }
    Err(format!(
        "No job was started. To run this sweep, the owner must {}.",
        changes.join(", and ")
    ))
}

fn check_design(sweep: &Sweep, board: &Board) -> Checked {
    if let Some(name) = sweep
        .arms
        .keys()
        .chain([&sweep.experiment_id])
        .find(|name| !is_token(name, MAX_NAME))
    {
        return Err(format!(
            "`{name}` cannot name a sweep or an arm. \
             Use up to {MAX_NAME} letters, digits and _.-"
        ));
    }
    let (baseline, metric) = (board.baseline(), &board.primary_metric);
    let (most, holdout) = (
        sweep.most_seeds(Split::Eval),
        sweep.most_seeds(Split::Holdout),
    );
    let fault = if !sweep.arms.contains_key(baseline) || sweep.arms.len() < 2 {
        format!(
            "`sweep.arms` needs the board's baseline, `{baseline}`, and at least one other arm."
        )
    } else if board.is_train_only(metric) {
        format!(
            "The board's primary metric {metric} is train-only, so no arm could win. \
             Name an evaluation metric."
        )
    } else if (sweep.seeds.min(holdout) as usize) < board.min_seeds {
        format!(
            "The board asks for {} seeds an arm. Raise `sweep.seeds` and `sweep.holdout_seeds`.",
            board.min_seeds
        )
    } else if most < sweep.seeds {
        "`sweep.max_seeds` is less than `sweep.seeds`. Raise it.".into()
    } else if sweep.eval == sweep.holdout {
        "`sweep.eval` and `sweep.holdout` are the same. \
         Give each the parameters that choose its own data."
            .into()
    } else if sweep.arms.len() > MAX_ARMS || sweep.most_jobs() > MAX_JOBS {
        format!(
            "A sweep has at most {MAX_ARMS} arms, and {MAX_JOBS} runs if all \
             its seeds are used. Split this one."
        )
    } else {
        return Ok(());
    };
    Err(fault)
}

fn provider<'a>(sweep: &Sweep, cx: &'a Context) -> Checked<&'a Provider> {
    let is_named = |provider: &Provider| {
        sweep
            .provider
            .as_ref()
            .is_none_or(|name| *name == provider.name)
    };
    let mut able = cx
        .providers
        .iter()
        .filter(|provider| provider.offers(Operation::Launch) && is_named(provider));
    match (able.next(), able.next(), &sweep.provider) {
        (Some(only), None, _) => Ok(only),
        (Some(_), ..) => {
            Err("Several listed providers offer `launch`. Name one as `sweep.provider`.".into())
        }
        (None, _, Some(name)) => Err(format!(
            "The pack's `providers` lists no `{name}` that offers `launch`."
        )),
        (None, ..) => {
            Err("The pack's `providers` lists none that offers `launch`. Add one.".into())
        }
    }
}

fn is_token(text: &str, longest: usize) -> bool {
    text.len() <= longest
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

fn admits(param: &Param, value: &Value) -> bool {
    let fits = match (param.kind.as_str(), value) {
        ("integer", Value::Number(number)) => !number.is_f64(),
        ("number", Value::Number(_)) | ("boolean", Value::Bool(_)) => true,
        ("token", Value::String(text)) => is_token(text, usize::MAX),
        ("text", Value::String(text)) => !text.starts_with('-') && !text.contains(char::is_control),
        _ => false,
    };
    let mut bounds = Bounds::default();
    (bounds.min, bounds.max, bounds.values) = (param.min, param.max, param.values.clone());
    fits && bounds.holds(value)
}
