//! Detects files that changed during a turn outside its scope. It prevents nothing.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use loopx_kernel::scope::{Scope, is_reserved};
use loopx_kernel::turn::{Executor, Turn};
use loopx_kernel::{Error, Result, TurnId, digest};
use loopx_providers::os;
use loopx_store::files::{self, Durability};
use serde::{Deserialize, Serialize};

use super::driver::Driver;
use super::locks::stopped_turns;
use super::progress::{LISTING_FILE, TurnProgress};
use crate::registry::editor::is_owners_edit;

const MAX_NAMED: usize = 8;

#[derive(Serialize, Deserialize)]
struct Listing {
    /// The registry's digest: an editor that saves the same bytes changes nothing.
    registry: String,
    /// The folders that providers write to on the host's behalf.
    skipped: Vec<PathBuf>,
    files: BTreeMap<String, u128>,
    /// The unfinished turns that nobody was working on.
    #[serde(default)]
    stopped: Vec<TurnId>,
}

impl Driver<'_> {
    fn listing(&self, skipped: Vec<PathBuf>) -> Listing {
        let (root, pruned) = (&self.engine.context.location.root, skipped.clone());
        let mut walk = ignore::WalkBuilder::new(root);
        walk.hidden(false).ignore(false).require_git(false).parents(
            root.ancestors()
                .skip(1)
                .any(|above| above.join(".git").exists()),
        );
        walk.filter_entry(move |entry| {
            !is_reserved(&entry.file_name().to_string_lossy())
                && !pruned.iter().any(|folder| entry.path() == folder)
        });
        let files = walk.build().flatten().filter(|entry| {
            entry.file_type().is_some_and(|kind| !kind.is_dir())
                && entry.path() != self.engine.context.location.registry
        });
        let stamped = files.filter_map(|entry| {
            Some((
                self.engine.context.location.show(entry.path()),
                os::change_stamp(&entry.metadata().ok()?),
            ))
        });
        let registry = self
            .engine
            .registry
            .read_bytes()
            .ok()
            .flatten()
            .map(digest::of_bytes)
            .unwrap_or_default();
        Listing {
            registry,
            files: stamped.collect(),
            skipped,
            stopped: Vec::new(),
        }
    }

    fn listing_file(&self) -> PathBuf {
        self.engine
            .context
            .local()
            .turn_file(&self.turn.turn_id, LISTING_FILE)
    }

    /// Whether an executor may have begun to work.
    pub fn has_started(&self) -> bool {
        self.listing_file().exists()
    }

    pub fn note_workspace(&self) -> Result<()> {
        let registry = self.engine.registry.current()?;
        let root = &self.engine.context.location.root;
        let written_by_host = registry.providers.values().filter_map(|provider| {
            root.join(provider.path.as_ref()?)
                .components()
                .collect::<PathBuf>()
                .into()
        });
        let listing = self.listing(
            written_by_host
                .filter(|folder: &PathBuf| folder != root)
                .collect(),
        );
        let listing = Listing {
            stopped: self.other_stopped_turns()?,
            ..listing
        };
        files::replace(
            &self.listing_file(),
            &serde_json::to_vec(&listing).map_err(Error::internal)?,
            Durability::Synced,
        )
    }

    pub fn forget_workspace(&self) {
        // Ignore a failure: a leftover file is harmless.
        fs::remove_file(self.listing_file()).ok();
    }

    /// The first few changed files that lie outside the scope of every turn that ran meanwhile.
    pub fn out_of_scope_files(&self) -> Result<Vec<String>> {
        let (engine, path) = (self.engine, self.listing_file());
        if matches!(self.turn.executor, Executor::Pack(_)) {
            return Ok(Vec::new());
        }
        let Some(before) = fs::read(&path)
            .ok()
            .and_then(|json| serde_json::from_slice::<Listing>(&json).ok())
        else {
            return Ok(vec![engine.context.location.show(&path)]);
        };
        let after = self.listing(before.skipped.clone());
        let stamp_now = |name: &str| {
            let file = engine.context.location.root.join(name).symlink_metadata();
            file.ok().map(|file| os::change_stamp(&file))
        };
        // A file that is missing from the listing may only have become ignored.
        let gone = before.files.iter().filter(|(name, stamp)| {
            !after.files.contains_key(*name) && stamp_now(name) != Some(**stamp)
        });
        let changed: Vec<&String> = after
            .files
            .iter()
            .filter(|(name, stamp)| before.files.get(*name) != Some(stamp))
            .chain(gone)
            .map(|(name, _)| name)
            .collect();

        let (location, mut outside) = (&engine.context.location, Vec::new());
        if !is_owners_edit(
            self.engine.storage.store()?,
            &before.registry,
            &after.registry,
        ) {
            outside.push(location.show(&location.registry));
        }
        if !changed.is_empty() {
            let scope = self.scope_of_running_turns(&before.stopped)?;
            outside.extend(
                changed
                    .into_iter()
                    .filter(|name| !scope.covers(name))
                    .cloned(),
            );
        }
        if outside.len() > MAX_NAMED {
            let more = outside.split_off(MAX_NAMED).len();
            outside.push(format!("and {more} more"));
        }
        Ok(outside)
    }

    fn other_stopped_turns(&self) -> Result<Vec<TurnId>> {
        let (store, mut stopped) = (self.engine.storage.store()?, Vec::new());
        for goal_id in store.goal_ids()? {
            if store
                .live::<Turn>(&goal_id)?
                .iter()
                .any(|turn| turn.turn_id != self.turn.turn_id)
            {
                let board = store.board(&goal_id, self.engine.context.now())?;
                let turns = stopped_turns(self.engine.context, &board);
                stopped.extend(turns.iter().map(|turn| turn.turn_id.clone()));
            }
        }
        Ok(stopped)
    }

    /// The write scopes of the turns that ran during this one. Those that never ran are ignored.
    fn scope_of_running_turns(&self, stopped_before: &[TurnId]) -> Result<Scope> {
        let (store, mut globs) = (self.engine.storage.store()?, Vec::new());
        let mut idle = self.other_stopped_turns()?;
        idle.retain(|id| stopped_before.contains(id));
        for goal_id in store.goal_ids()? {
            let turns = store.live_since::<Turn>(&goal_id, self.progress.version)?;
            for turn in turns.iter().filter(|turn| !idle.contains(&turn.turn_id)) {
                globs.extend(store.get::<TurnProgress>(&turn.turn_id)?.write_scope);
            }
        }
        globs.sort();
        globs.dedup();
        Scope::new(&globs)
    }
}
