//! What the ledger's latest rows mean for `status` and for plans.

use loopx_sdk::prelude::*;

use super::result::{MONITOR, PROMOTE};
use super::{ResultRow, TaskRow};
use crate::idea::Idea;
use crate::open_row::text;
use crate::plan::DeadEnd;
use crate::study::Lane;

const RECENT: usize = 10;

pub struct Task {
    pub id: String,
    pub lane: Lane,
    /// Its outcome, or its state while it has none.
    pub news: String,
}

/// Tasks with a result, the newest first, and then tasks without one.
pub fn tasks(cx: &Context) -> Result<Vec<Task>> {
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

/// The tasks and models of the latest rows that say not to try their like again.
pub fn dead_ends(cx: &Context, most: usize) -> Result<Vec<DeadEnd>> {
    let rows = cx.rows::<ResultRow>().by("by_dead_end").equal(true);
    let mut dead_ends = Vec::new();
    for row in rows.descending().limit(most).iter() {
        let task = &row?.0["task_packet"];
        let family = Some(text(task, "/lineage/mechanism_family")).filter(|it| *it != "unknown");
        for route in ["/observable_handle/task_name", "/lineage/model_name"] {
            dead_ends.push(DeadEnd {
                name: format!("task {}", text(task, "/observable_handle/task_id")),
                idea: Idea {
                    family: family.map(Into::into),
                    route: text(task, route).into(),
                    ..Idea::default()
                },
            });
        }
    }
    Ok(dead_ends)
}
