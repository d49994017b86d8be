//! A turn that works in the project itself. Its faults are found afterwards, and not prevented.

use std::fs;
use std::path::PathBuf;

use loopx_kernel::turn::{Changes, Turn, WorkspaceKind, first_few};
use loopx_kernel::{Result, TurnId, digest};
use loopx_workspace::{Listing, WriteScope};

use super::driver::Driver;
use super::locks::stopped_turns;
use super::progress::{LISTING_FILE, STARTED_FILE, TurnProgress};
use crate::registry::editor::is_owners_edit;

impl Driver<'_> {
    /// The last finished turn's listing, which saves the next one from reading every file.
    fn last_listing(&self) -> PathBuf {
        self.engine.context.local().0.join(LISTING_FILE)
    }

    fn registry_digest(&self) -> String {
        self.engine
            .registry
            .read_bytes()
            .ok()
            .flatten()
            .map(digest::of_bytes)
            .unwrap_or_default()
    }

    /// Notes the project's files as the executor finds them.
    pub fn list_files(&self) -> Result<()> {
        let (registry, location) = (
            self.engine.registry.current()?,
            self.engine.context.location,
        );
        let of_providers = registry.providers.values().filter_map(|provider| {
            Some(
                location
                    .root
                    .join(provider.path.as_ref()?)
                    .components()
                    .collect(),
            )
        });
        let skipped = of_providers
            .filter(|folder| *folder != location.root)
            .chain([location.registry.clone()])
            .collect();
        let mut listing = Listing::take(
            &self.tree,
            skipped,
            Listing::open(&self.last_listing()).unwrap_or_default(),
        );
        (listing.registry, listing.stopped) = (self.registry_digest(), self.other_stopped_turns()?);
        listing.save(&self.file(LISTING_FILE))
    }

    /// Removes what showed that the executor had started. A leftover file is harmless.
    pub fn forget_start(&self) {
        fs::rename(self.file(LISTING_FILE), self.last_listing()).ok();
        fs::remove_file(self.file(STARTED_FILE)).ok();
    }

    /// Compares the project with the listing. A change is a fault if it lies outside the scope of
    /// every turn that ran meanwhile.
    pub fn compare_files(&mut self) -> Result<()> {
        let (context, file) = (self.engine.context, self.file(LISTING_FILE));
        let Some(listing) = Listing::open(&file) else {
            self.progress.out_of_scope_files = vec![context.location.show(&file)];
            return Ok(());
        };
        let scope = self.scope_of_running_turns(&listing.stopped)?;
        let set = listing.collect(
            &context.location.root,
            &self.tree,
            &scope,
            &context.local().change_set(&self.turn.turn_id),
        )?;
        let is_registry_intact = is_owners_edit(
            self.engine.storage.store()?,
            &listing.registry,
            &self.registry_digest(),
        );
        let registry =
            (!is_registry_intact).then(|| context.location.show(&context.location.registry));
        self.progress.out_of_scope_files = first_few(&Vec::from_iter(
            registry.into_iter().chain(set.faults(&scope)),
        ));
        self.turn.changes = Some(Changes::new(
            Some(WorkspaceKind::InPlace),
            set.changes().len(),
        ));
        Ok(())
    }

    fn other_stopped_turns(&self) -> Result<Vec<TurnId>> {
        let (store, mut stopped) = (self.engine.storage.store()?, Vec::new());
        for goal_id in store.goal_ids()? {
            if store
                .live::<Turn>(&goal_id)?
                .iter()
                .any(|turn| turn.turn_id != self.turn.turn_id)
            {
                let board = self.engine.storage.front(&goal_id, None)?;
                let turns = stopped_turns(self.engine.context, &board);
                stopped.extend(
                    turns
                        .iter()
                        .map(|turn| turn.turn_id.clone())
                        .filter(|id| *id != self.turn.turn_id),
                );
            }
        }
        Ok(stopped)
    }

    /// The turns of every goal that were unfinished at some time since this one was admitted.
    pub fn turns_meanwhile(&self) -> Result<Vec<Turn>> {
        let store = self.engine.storage.store()?;
        let turns = store
            .goal_ids()?
            .into_iter()
            .map(|goal_id| store.live_since::<Turn>(&goal_id, self.progress.version));
        Ok(turns.collect::<Result<Vec<_>>>()?.concat())
    }

    /// The write scopes of the turns that ran during this one. Those that never ran are ignored.
    fn scope_of_running_turns(&self, stopped_before: &[TurnId]) -> Result<WriteScope> {
        let (mut idle, mut globs) = (self.other_stopped_turns()?, Vec::new());
        idle.retain(|id| stopped_before.contains(id));
        for turn in self
            .turns_meanwhile()?
            .iter()
            .filter(|turn| !idle.contains(&turn.turn_id))
        {
            globs.extend(
                self.engine
                    .storage
                    .store()?
                    .get::<TurnProgress>(&turn.turn_id)?
                    .write_scope,
            );
        }
        globs.sort();
        globs.dedup();
        WriteScope::new(&globs)
    }
}
