//! What an upgrade or a rollback does to a pack's rows.

use loopx_kernel::GoalId;
use loopx_kernel::markdown::inline;
use loopx_kernel::safety::clip;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::additions::titled_list;

/// The most rows that are named one by one. Further ones are only counted.
pub const MAX_NAMED_ROWS: usize = 20;

/// A pack's rows and views, before and after another component takes over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct RowChanges {
    pub counts: Vec<RowCount>,
    /// How many rows the pack's migration rewrote.
    pub migrated: u64,
    /// The first migrated row of each old schema.
    pub examples: Vec<MigratedRow>,
    /// How many rows returned to a state that the store has kept.
    pub restored: u64,
    /// How many rows have later work that a rollback cannot bring along. The store keeps it.
    pub left_behind: u64,
    /// The first of those rows, in words.
    pub left_behind_rows: Vec<String>,
    pub views: Vec<ViewChange>,
}

/// How many rows of one schema a goal has.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct RowCount {
    pub goal_id: GoalId,
    pub collection: String,
    pub schema: String,
    pub before: u32,
    pub after: u32,
}

/// One row, in its old shape and its new one.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct MigratedRow {
    pub before: Value,
    pub after: Value,
}

/// The lanes and facts of a pack's view of one goal, such as `Open: 5`, or why it failed.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ViewChange {
    pub goal_id: GoalId,
    /// None if the old component does not load.
    pub before: Option<Vec<String>>,
    pub after: Vec<String>,
}

impl RowChanges {
    /// The changes as Markdown lists. Empty if the pack has no rows and shows nothing.
    pub fn to_markdown(&self) -> String {
        let shown = |text: &str| inline(&clip(text, 400));
        let counts = self.counts.iter().map(|it| {
            let RowCount {
                goal_id,
                collection,
                schema,
                before,
                after,
            } = it;
            format!("{collection} in goal {goal_id}, as {schema}: {before} before, {after} after")
        });
        let examples = self.examples.iter().map(|it| {
            let [before, after] = [&it.before, &it.after].map(|row| shown(&row.to_string()));
            format!("{before}\n  becomes {after}")
        });
        let views = self.views.iter().map(|it| {
            let line = |facts: &[String]| format!("\"{}\"", shown(&facts.join("; ")));
            let before = it.before.as_deref().map_or("unknown".into(), line);
            format!(
                "goal {}: {before} before, {} after",
                it.goal_id,
                line(&it.after)
            )
        });
        let unnamed = self
            .left_behind
            .saturating_sub(self.left_behind_rows.len() as u64);
        let left_behind = self.left_behind_rows.iter().map(|row| shown(row));
        let left_behind = left_behind.chain((unnamed > 0).then(|| format!("and {unnamed} more")));
        let mut text = titled_list("Rows", counts)
            + &titled_list(
                &format!("{} row(s) are migrated, such as", self.migrated),
                examples,
            )
            + &titled_list("Its view", views)
            + &titled_list("Later work that cannot come along", left_behind);
        if self.restored > 0 {
            let count = self.restored;
            text = format!("{count} row(s) return to a state that the store has kept.\n{text}");
        }
        if self.left_behind > 0 {
            text +=
                "The store keeps that work, and brings it back for a version that can use it.\n";
        }
        text
    }
}
