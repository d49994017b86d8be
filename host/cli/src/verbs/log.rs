//! `log`.

use clap::Args;
use loopx_control::{Entry, JournalQuery, Project};
use loopx_kernel::Result;

use crate::reply::Reply;

#[derive(Args)]
pub struct Log {
    /// Only this goal's entries, and the whole project's.
    #[arg(long, value_name = "ID")]
    goal_id: Option<String>,
    /// Only one kind: authority, pack_call, todo, gate, turn, turn_phase, job, delivery and so on.
    #[arg(long)]
    kind: Option<String>,
    /// How many.
    #[arg(long, value_name = "N", default_value_t = 30)]
    limit: usize,
    /// Only entries before this `seq`.
    #[arg(long, value_name = "SEQ")]
    before: Option<i64>,
    /// Include each entry's detail.
    #[arg(long)]
    detail: bool,
    /// Show the goal's results (result_event_v0) instead.
    #[arg(long, conflicts_with_all = ["kind", "before", "detail"])]
    results: bool,
}

impl Log {
    pub fn run(self, project: &Project) -> Result<Reply> {
        let goal_id = self.goal_id.as_deref();
        if self.results {
            let mut results = project.list_results(goal_id, self.limit)?;
            results.reverse();
            let columns = [
                "event_id",
                "todo_id",
                "pack",
                "terminal_state",
                "validation_status",
                "summary",
            ];
            return Ok(Reply::of("results", results).tabulated(
                "results",
                &columns,
                "There are no results yet.",
            ));
        }
        let entries = project.journal(JournalQuery {
            goal_id,
            kind: self.kind.as_deref(),
            before: self.before,
            limit: self.limit,
        })?;
        let shown = entries.into_iter().rev().map(|entry| {
            if self.detail {
                entry
            } else {
                Entry {
                    detail: serde_json::Value::Null,
                    ..entry
                }
            }
        });
        let reply = Reply::of("entries", shown.collect::<Vec<_>>());
        Ok(if self.detail {
            reply
        } else {
            reply.tabulated(
                "entries",
                &["seq", "recorded_at", "actor", "kind", "summary"],
                "The journal has no such entry.",
            )
        })
    }
}
