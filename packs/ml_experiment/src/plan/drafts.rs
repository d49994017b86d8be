//! Keeps the pack's drafts in line with its plans.

use loopx_sdk::effects::TodoMove;
use loopx_sdk::prelude::*;
use loopx_sdk::records::{Todo, TodoStatus};

use crate::actions::REPLAN;
use crate::run::Split;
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

    /// The key to draft `work` under. The host drafts each key once, so a new version needs its own.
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
    let is_done = |todo: &&Todo| {
        let Some(planned) = todo.input.get("candidate") else {
            return false;
        };
        let split = Split::deserialize(&planned["split"]).unwrap_or_default();
        let runs = study.runs_of(planned["arm"].as_str().unwrap_or_default(), split);
        let seeds = planned["seeds"].as_array().map_or(&[][..], Vec::as_slice);
        let has_run = |seed: &Value| runs.iter().any(|run| run.seed == seed.as_i64());
        // A holdout may have been run with other seeds than those planned.
        let is_final = planned["arm"]
            .as_str()
            .and_then(|arm| study.record.final_holdout(arm));
        todo.status == TodoStatus::Draft
            && (is_final.is_some() || (!seeds.is_empty() && seeds.iter().all(has_run)))
    };
    let drafts = Drafts::load(cx, &study.experiment_id, &["holdout", "confirm", "explore"])?;
    Ok(drafts.0.iter().filter(is_done).map(withdraw).collect())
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
