//! What todos need from the registry and the machine, so that the board offers only work that can
//! start.

use std::collections::BTreeMap;

use loopx_kernel::pack::needs::Supply;
use loopx_kernel::todo::{Board, Check, Todo, UnmetPrerequisite};
use loopx_kernel::turn::Executor;
use loopx_kernel::{Code, Error, GoalId, Result, Time, policy};

use crate::authority::trust::Trust;
use crate::outside::providers::Providers;
use crate::packs::versions::{check_version, versions_of};
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

/// Finds what todos need and do not have.
pub struct Prerequisites<'a> {
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) providers: &'a Providers<'a>,
    pub(crate) trust: &'a Trust<'a>,
    pub(crate) storage: &'a Storage<'a>,
}

impl Prerequisites<'_> {
    pub(crate) fn unmet(&self, board: &Board) -> Result<Vec<UnmetPrerequisite>> {
        let required: Vec<&String> = board.todos.iter().flat_map(|todo| &todo.requires).collect();
        let offered = self.providers.capabilities(&required)?;
        let (mut validators, mut packs) = (BTreeMap::new(), BTreeMap::new());
        let own_store = self.trust.check_owns(self.storage.store()?, "a command");
        let mut check = |todo: &Todo| {
            if let Some(Check::Validator(name)) = todo.check() {
                validators
                    .entry(name.clone())
                    .or_insert_with(|| self.providers.ready_validator(name).map(drop))
                    .clone()?;
            }
            if let Some(Check::Command(_)) = todo.check() {
                own_store.clone()?;
            }
            if let Some(name) = &todo.pack {
                packs
                    .entry(name.clone())
                    .or_insert_with(|| self.check_pack(name, board))
                    .clone()?;
            }
            let Some(needed) = todo
                .requires
                .iter()
                .find(|needed| !offered.contains(needed))
            else {
                return Ok(());
            };
            Err(Error::new(
                Code::CapabilityNotReady,
                format!(
                    "{} requires `{needed}`, which nothing ready offers",
                    todo.todo_id
                ),
                "List it under a provider's or an executor's `capabilities`; `loopx provider \
                 list` shows what each lacks.",
            ))
        };
        let unmet = |todo: &Todo| {
            check(todo).err().map(|refusal| UnmetPrerequisite {
                todo_id: todo.todo_id.clone(),
                refusal,
            })
        };
        Ok(board.todos.iter().filter_map(unmet).collect())
    }

    /// The packs that cannot run until their rows are upgraded. It compiles no pack.
    pub(crate) fn pending_upgrades(&self, now: Time) -> Result<Vec<String>> {
        let (store, mut pending) = (self.storage.store()?, Vec::new());
        for (name, pin) in &self.registry.current()?.packs {
            let Some(manifest) = self.trust.manifest_of(&pin.sha256) else {
                continue;
            };
            let last = versions_of(store, name, Some((pin, &manifest)), now)?.pop();
            if last.is_none_or(|last| last.pin.sha256 != pin.sha256) {
                pending.push(name.clone());
            }
        }
        Ok(pending)
    }

    /// Refuses a named executor for a todo that requires what only other executors offer.
    pub(crate) fn check_capable(&self, executor: Option<&Executor>, todo: &Todo) -> Result<()> {
        // Only named executors declare capabilities.
        let Some(Executor::Named(executor)) = executor else {
            return Ok(());
        };
        let registry = self.registry.current()?;
        for needed in &todo.requires {
            let offering = registry
                .executors
                .iter()
                .filter(|(_, entry)| entry.capabilities.contains(needed));
            let able: Vec<&str> = offering.map(|(name, _)| name.as_str()).collect();
            let is_shared = registry
                .providers
                .values()
                .any(|entry| entry.all_capabilities().contains(needed))
                || registry
                    .validators
                    .values()
                    .any(|entry| entry.capabilities.contains(needed));
            if !is_shared && !able.contains(&executor.as_str()) {
                let message = format!(
                    "{} requires `{needed}`, which executor `{executor}` lacks",
                    todo.todo_id
                );
                let hint = format!("Use one of: {}.", able.join(", "));
                return Err(Error::new(Code::CapabilityNotReady, message, hint));
            }
        }
        Ok(())
    }

    /// Refuses a pack that may not work, lacks what it needs, or waits for its rows' upgrade.
    fn check_pack(&self, name: &str, board: &Board) -> Result<()> {
        self.check_may_work(name, &board.goal_id)?;
        let (pack, goal_id) = (self.registry.pack(name)?, Some(&board.goal_id));
        self.registry.check(|registry| {
            let readiness = &BTreeMap::new();
            Supply {
                registry,
                goal_id,
                readiness,
            }
            .require(&pack.manifest)
        })?;
        check_version(
            self.storage.store()?,
            &*self.registry.current()?,
            &pack,
            board.now,
        )
        .map(drop)
    }

    pub(super) fn check_may_work(&self, pack: &str, goal_id: &GoalId) -> Result<()> {
        let manifest = &self.registry.pack(pack)?.manifest;
        self.registry.check(|registry| {
            policy::check_may_work(&registry.authority(pack, Some(goal_id)), manifest)
        })
    }
}
