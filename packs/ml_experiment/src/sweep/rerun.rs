//! One more try for a run that has used up its restarts.

use loopx_sdk::prelude::*;

use super::Sweep;
use super::progress::{Progress, Stage};
use crate::actions::INGEST;
use crate::board::Board;
use crate::compact::{object, reply};
use crate::run::{Run, Split};
use crate::stored;
use crate::words::choices;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The arm of the run that failed.
    arm: Token,
    /// Its seed.
    seed: i64,
}

/// The `rerun` command. A grant serves only its todo's turns, so the next turn starts the job.
pub fn run(
    given: &Arguments,
    sweep: Option<&Sweep>,
    board: Option<&Board>,
    cx: &Context,
) -> Result<Reply> {
    let design = super::Design::for_command(sweep, board, cx)?;
    let mut progress = design.progress(cx)?;
    let stages = progress.stages();
    let failed = progress.runs_at(Stage::Failed, &stages);
    // No seed is on both splits.
    let is_named = |run: &&&Run| run.arm == *given.arm && run.seed == Some(given.seed);
    let Some(run) = failed.iter().find(is_named) else {
        let label = Run::new("", &given.arm, Split::Eval, Some(given.seed)).label();
        let labels: Vec<String> = failed.iter().map(|run| run.label()).collect();
        let message = format!("`{label}` is no run that has failed for good");
        return Err(Failure::new("no_runs", message, choices(&label, &labels)));
    };
    let (label, key) = (run.label(), run.key_prefix());
    progress.allow_rerun(key);
    let card = Card::new(format!("{label} runs again"))
        .text("The sweep's next turn starts it, under the grant that it has.");
    let output = object! { "experiment_id": progress.study.experiment_id, "rerun": label };
    Ok(reply(output, card).with_all(stored::save_record(cx, &progress.study, INGEST)?))
}

impl Progress<'_> {
    fn allow_rerun(&mut self, key: String) {
        let extra = self.study.record.reruns.entry(key).or_insert(0);
        *extra = extra.saturating_add(1);
    }

    /// Notes the failed runs that put the todo in review, and says how to go on.
    pub fn stop_for_failures(&mut self, stages: &[Stage]) -> String {
        let failed = self.runs_at(Stage::Failed, stages);
        self.study.record.stopped_by = failed.iter().map(|run| run.key_prefix()).collect();
        match &self.cx.todo {
            Some(todo) if !self.study.record.stopped_by.is_empty() => format!(
                " Mend the cause; `loopx todo accept --todo-id {}` then runs what failed again.",
                todo.todo_id
            ),
            _ => String::new(),
        }
    }

    /// A turn follows a review only once the owner has accepted the todo.
    pub fn rerun_after_review(&mut self) {
        let stages = self.stages();
        let stopped_by = std::mem::take(&mut self.study.record.stopped_by);
        let failed = self.runs_at(Stage::Failed, &stages);
        let keys: Vec<String> = failed.iter().map(|run| run.key_prefix()).collect();
        for key in keys.into_iter().filter(|key| stopped_by.contains(key)) {
            self.allow_rerun(key);
        }
    }
}
