//! The owner's edits of the registry file.

use std::rc::Rc;

use loopx_kernel::actor::Owner;
use loopx_kernel::registry::Registry;
use loopx_kernel::{GoalId, Result};
use loopx_registry::RegistryFile;
use loopx_registry::yaml::{self, Edit};
use loopx_store::files::{self, Durability};
use serde_json::{Value, json};

use super::source::{RegistryCache, RegistrySource};
use crate::context::RequestContext;
use crate::crash;
use crate::storage::Storage;

/// Edits the registry and journals the change, in one transaction.
pub struct RegistryEditor<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry_cache: &'a RegistryCache,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
}

impl RegistryEditor<'_> {
    /// Applies the edits that `plan` makes for the registry as it is then. The store's write lock
    /// orders racing edits, and keeps a pack's commit from slipping past one.
    pub(crate) fn edit(
        &self,
        by: Owner,
        plan: impl FnOnce(&RegistryFile) -> Result<Vec<Edit>>,
    ) -> Result<()> {
        self.edit_unchecked(by, || plan(&*self.registry.reload()?))
    }

    /// Like `edit`, for a registry that need only be valid afterwards.
    pub(crate) fn edit_unchecked(
        &self,
        _: Owner,
        plan: impl FnOnce() -> Result<Vec<Edit>>,
    ) -> Result<()> {
        let mut replaced = None;
        let committed = self.storage.durable_store()?.write(|tx| {
            if self.registry.reload().is_ok() {
                self.storage.journal_registry(tx)?;
            }
            let edited = yaml::edit(&self.registry.text()?, &plan()?)
                .map_err(|fault| self.registry.unreadable(&fault))?;
            let new = Rc::new(self.registry.parse(Some(edited.into_bytes()))?);
            self.registry_cache.file.replace(Some(new.clone()));
            self.storage.journal_change(tx, "owner")?;
            let path = &self.context.location.registry;
            files::replace(
                &path.canonicalize().unwrap_or_else(|_| path.clone()),
                new.bytes(),
                Durability::Synced,
            )?;
            replaced = Some(());
            crash::point("file_replaced")
        });
        self.storage
            .tolerate_late_failure(committed, replaced)
            .map(drop)
    }

    /// The edits that add a goal to the registry. An empty list accepts every id, so adding the
    /// first goal also lists the goals that already have state.
    pub(crate) fn edits_to_list(
        &self,
        registry: &Registry,
        id: &GoalId,
        entry: Value,
    ) -> Result<Vec<Edit>> {
        let unlisted = if registry.goals.is_empty() {
            self.storage.store()?.goal_ids()?
        } else {
            Vec::new()
        };
        let others = unlisted
            .into_iter()
            .filter(|other| other != id)
            .map(|other| json!({"id": other}));
        Ok([entry]
            .into_iter()
            .chain(others)
            .map(|entry| Edit::Append(vec!["goals".into()], entry))
            .collect())
    }
}
