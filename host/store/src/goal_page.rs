//! Keeps each goal's `ACTIVE_GOAL_STATE.md` current.

use std::fs;

use loopx_kernel::{GoalId, Result, digest};
use rusqlite::params;

use crate::Store;
use crate::files::{self, Durability, Lock};
use crate::records::id_at;

/// The page's footer. It holds the page's digest, so edits are detectable even after a crash.
fn footer(text: &str) -> String {
    format!(
        "\n<!-- Written by loopx; edits are not read. {} -->\n",
        digest::short(&digest::of_bytes(text))
    )
}

fn has_valid_footer(page: &str) -> bool {
    page.rfind("\n<!-- ")
        .is_some_and(|end| page[end..] == footer(&page[..end]))
}

impl Store {
    pub fn stale_goal_pages(&self) -> Result<Vec<GoalId>> {
        self.all(
            "SELECT goal_id FROM goal_pages WHERE version > projected",
            [],
            |row| id_at(row, 0),
        )
    }

    /// Writes the page that `draw` renders. Returns a warning if an edited page was moved aside.
    pub fn project_goal_page(
        &self,
        goal_id: &GoalId,
        draw: impl FnOnce() -> Result<String>,
    ) -> Result<Option<String>> {
        let Some(folder) = self.folder() else {
            return Ok(None);
        };
        let path = folder
            .join("goals")
            .join(goal_id.as_str())
            .join("ACTIVE_GOAL_STATE.md");
        let _lock = Lock::wait(&self.lock_path("goal-pages"))?;
        let (version, text) = (self.version()?, draw()?);
        let page = format!("{text}{}", footer(&text));
        let old = fs::read(&path)
            .ok()
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let warning = old
            .as_ref()
            .filter(|old| !old.is_empty() && !has_valid_footer(old))
            .map(|_| files::move_edited_aside(&path))
            .transpose()?;
        if old.as_ref() != Some(&page) {
            files::replace(&path, page.as_bytes(), Durability::Derived)?;
        }
        if self
            .stale_goal_pages()?
            .iter()
            .any(|stale| stale == goal_id)
        {
            self.write_unsynced(|tx| {
                tx.run(
                    "UPDATE goal_pages SET projected = ? WHERE goal_id = ?",
                    params![version, goal_id.as_str()],
                )
            })?;
        }
        Ok(warning)
    }
}
