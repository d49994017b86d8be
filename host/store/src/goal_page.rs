//! Keeps each goal's `ACTIVE_GOAL_STATE.md` current.

use std::fs;

use loopx_kernel::{Result, digest};
use rusqlite::params;

use crate::Store;
use crate::files::{self, Durability, Lock};

/// The page ends with its own digest, so that an edit shows whenever a crash may have come.
fn seal(text: &str) -> String {
    format!(
        "\n<!-- Written by loopx; edits are not read. {} -->\n",
        digest::short(&digest::of_bytes(text))
    )
}

fn is_sealed(page: &str) -> bool {
    page.rfind("\n<!-- ")
        .is_some_and(|end| page[end..] == seal(&page[..end]))
}

impl Store {
    pub fn stale_goal_pages(&self) -> Result<Vec<String>> {
        self.all(
            "SELECT goal_id FROM goal_pages WHERE version > projected",
            [],
            |row| row.get(0),
        )
    }

    /// Writes what `draw` gives, and gives a warning if the old page had to be kept aside.
    pub fn project_goal_page(
        &self,
        goal_id: &str,
        draw: impl FnOnce() -> Result<String>,
    ) -> Result<Option<String>> {
        let Some(folder) = self.folder() else {
            return Ok(None);
        };
        let path = folder
            .join("goals")
            .join(goal_id)
            .join("ACTIVE_GOAL_STATE.md");
        let _lock = Lock::wait(&self.lock_path("goal-pages"))?;
        let (version, text) = (self.version()?, draw()?);
        let page = format!("{text}{}", seal(&text));
        let old = fs::read(&path)
            .ok()
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let warning = old
            .as_ref()
            .filter(|old| !old.is_empty() && !is_sealed(old))
            .map(|_| files::keep_aside(&path))
            .transpose()?;
        if old.as_ref() != Some(&page) {
            files::replace(&path, page.as_bytes(), Durability::Derived)?;
        }
        if self
            .stale_goal_pages()?
            .iter()
            .any(|stale| stale == goal_id)
        {
            self.write_lightly(|tx| {
                tx.run(
                    "UPDATE goal_pages SET projected = ? WHERE goal_id = ?",
                    params![version, goal_id],
                )
            })?;
        }
        Ok(warning)
    }
}
