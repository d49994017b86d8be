//! The latest external tasks in the ledger. Only a fixed number are read, however long it is.

use loopx_sdk::prelude::*;

use crate::ledger::result::{MONITOR, PROMOTE};
use crate::ledger::{ResultRow, TaskRow};
use crate::open_row::text;
use crate::study::Lane;

const RECENT: usize = 10;

pub struct Task {
    pub id: String,
    pub lane: Lane,
    /// Its outcome, or its state while it has none.
    pub news: String,
}

/// Tasks with a result, the newest first, and then tasks without one.
pub fn recent(cx: &Context) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for ResultRow(row) in cx.rows().descending().limit(RECENT).all()? {
        let outcome = text(&row, "/decision/outcome");
        let lane = match outcome {
            // One run makes no promotion candidate.
            PROMOTE => Lane::Holdout,
            MONITOR => Lane::Execution,
            _ if outcome == "retire_or_replan"
                || row["decision"]["avoid_near_neighbor_retry"] == true =>
            {
                Lane::Retired
            }
            _ => Lane::Evaluation,
        };
        tasks.push(Task {
            id: text(&row, "/task_packet/observable_handle/task_id").into(),
            lane,
            news: outcome.into(),
        });
    }
    for TaskRow(row) in cx.rows().descending().limit(RECENT).all()? {
        let (id, state) = (
            text(&row, "/observable_handle/task_id"),
            text(&row, "/observable_handle/state"),
        );
        let lane = if matches!(state, "Completed" | "Failed" | "Stopped") {
            Lane::Evaluation
        } else {
            Lane::Execution
        };
        if tasks.iter().all(|task| task.id != id) {
            tasks.push(Task {
                id: id.into(),
                lane,
                news: state.into(),
            });
        }
    }
    Ok(tasks)
}
