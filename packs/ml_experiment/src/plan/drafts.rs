//! Keeps the pack's drafts in line with its plans.

use loopx_sdk::effects::TodoMove;
use loopx_sdk::prelude::*;
use loopx_sdk::records::{Todo, TodoStatus};

use crate::actions::REPLAN;
use crate::run::Split;
use crate::stored;
use crate::study::Study;

pub const REPLAN_KINDS: [&str; 4] = ["holdout", "repair", "confirm", "explore"];
pub const DREAM_KINDS: [&str; 4] = ["combination", "direction", "transfer", "archive"];
/// The note on a draft that the pack withdrew, which tells it from one that a person dropped.
const WITHDRAWN: &str = "The plan no longer has this work.";

/// One piece of work in a plan.
pub struct Work {
    /// `KIND:EXPERIMENT:…`, the same for as long as the same work is wanted.
    pub key: String,
    pub text: String,
}

/// The todos that the pack has drafted for one experiment.
pub struct Drafts(Vec<Todo>);

impl Drafts {
    pub fn load(cx: &Context, experiment_id: &str, kinds: &[&str]) -> Result<Self> {
        let mut todos = Vec::new();
        for kind in kinds {
            let prefix = format!("{kind}:{experiment_id}:");
            todos.extend(cx.todos().key_prefix(&prefix).all()?);
        }
        // An id may hold a colon, so the prefix alone can match another experiment.
        todos.retain(|todo| todo.input_str("experiment_id") == Some(experiment_id));
        Ok(Self(todos))
    }

    /// Withdraws the drafts that are not part of `wanted`. Accepted work is left alone.
    pub fn withdraw_others(&self, wanted: &[Work]) -> Vec<Proposal> {
        let is_stale = |todo: &&Todo| {
            todo.status == TodoStatus::Draft && !wanted.iter().any(|work| stands_for(todo, work))
        };
        self.0.iter().filter(is_stale).map(withdraw).collect()
    }

    /// The key to draft `work` under. The host drafts a key once, so each version needs its own.
    pub fn key_for(&self, work: &Work) -> String {
        let versions = || self.0.iter().filter(|todo| base_key(todo) == work.key);
        let current = versions().find(|todo| stands_for(todo, work));
        match (
            current.and_then(|todo| todo.key.clone()),
            versions().count(),
        ) {
            (Some(key), _) => key,
            (None, 0) => work.key.clone(),
            (None, earlier) => format!("{}/{}", work.key, earlier + 1),
        }
    }
}

/// Withdraws the drafts whose runs have all been made, where the pack may.
pub fn withdraw_finished(cx: &Context, study: &Study) -> Result<Vec<Proposal>> {
    if !cx.allows(REPLAN) {
        return Ok(Vec::new());
    }
    let drafts = Drafts::load(cx, &study.experiment_id, &["holdout", "confirm", "explore"])?;
    let is_finished = |todo: &&Todo| todo.status == TodoStatus::Draft && is_done(todo, study);
    Ok(drafts.0.iter().filter(is_finished).map(withdraw).collect())
}

/// Completes the turn's todo, if it is an accepted draft whose runs have all been ingested.
pub fn completion(cx: &Context) -> Result<Option<TurnReply>> {
    let todo = cx.todo()?;
    let Some(id) = todo
        .input_str("experiment_id")
        .filter(|_| todo.key.is_some())
    else {
        return Ok(None);
    };
    let done = Candidate::completion(format!("The planned runs are recorded in {id}."));
    let done = done.evidence(format!("runs:{id}"));
    Ok(is_done(todo, &stored::study(cx, id)?).then(|| done.into()))
}

fn is_done(todo: &Todo, study: &Study) -> bool {
    let Some(planned) = todo
        .input
        .get("candidate")
        .filter(|it| it["kind"] != "repair")
    else {
        return false;
    };
    let arm = planned["arm"].as_str().unwrap_or_default();
    let split = Split::deserialize(&planned["split"]).unwrap_or_default();
    let has_seeds = |arm: &str, seeds: &Value| {
        let runs = study.runs_of(arm, split);
        let has_run = |seed: &Value| {
            runs.iter()
                .any(|run| run.seed == seed.as_i64() && run.has_ended_well())
        };
        seeds
            .as_array()
            .is_some_and(|seeds| seeds.iter().all(has_run))
    };
    let baseline = study.record.baseline.as_deref().unwrap_or_default();
    // A holdout may have been run with other seeds than those planned.
    study.record.final_holdout(arm).is_some()
        || (has_seeds(arm, &planned["seeds"]) && has_seeds(baseline, &planned["baseline_seeds"]))
}

fn withdraw(todo: &Todo) -> Proposal {
    REPLAN.move_todo(TodoMove::supersede(&todo.todo_id, WITHDRAWN))
}

fn base_key(todo: &Todo) -> &str {
    let key = todo.key.as_deref().unwrap_or_default();
    key.split('/').next().unwrap_or(key)
}

/// A draft must say exactly this. Work that a person has accepted or dropped is not drafted again.
fn stands_for(todo: &Todo, work: &Work) -> bool {
    base_key(todo) == work.key
        && match todo.status {
            TodoStatus::Draft => todo.input.get("text_hash") == Some(&work.text_hash().into()),
            _ => todo.note.as_deref() != Some(WITHDRAWN),
        }
}

impl Work {
    /// The host may cut or redact a todo's text, so the text itself cannot be compared.
    pub fn text_hash(&self) -> u32 {
        crate::compact::hash(self.text.bytes())
    }
}
