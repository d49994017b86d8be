//! The owner's edits of the registry file.

use std::rc::Rc;

use loopx_kernel::actor::Owner;
use loopx_kernel::registry::Registry;
use loopx_kernel::{GoalId, Result, digest};
use loopx_registry::yaml::{self, Edit};
use loopx_registry::{RegistryFile, TEMPLATE, parse_unchecked};
use loopx_store::files::{self, Durability};
use loopx_store::{Store, Tx};
use serde_json::{Value, json};

use super::source::RegistrySource;
use crate::authority::holds::Holds;
use crate::context::RequestContext;
use crate::crash;
use crate::storage::Storage;

/// Edits the registry and journals the change, in one transaction.
pub struct RegistryEditor<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) holds: &'a Holds<'a>,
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
        self.edit_unchecked(by, |_| {
            self.registry
                .reload()
                .and_then(|_| plan(&*self.registry.as_written()?))
        })
    }

    /// Like `edit`, for a registry that need only be valid afterwards. `plan` may store more.
    pub(crate) fn edit_unchecked(
        &self,
        owner: Owner,
        plan: impl FnOnce(&Tx<'_>) -> Result<Vec<Edit>>,
    ) -> Result<()> {
        let mut replaced = None;
        let committed = self.storage.durable_store()?.write(|tx| {
            if self.registry.reload().is_ok() {
                self.storage.journal_registry(tx)?;
            }
            let unreadable = |fault| self.registry.unreadable(&fault);
            let bytes = self
                .registry
                .read_bytes()?
                .unwrap_or_else(|| TEMPLATE.into());
            let text = yaml::decode(&bytes).map_err(unreadable)?;
            let edited = yaml::edit(&text, &plan(tx)?).map_err(unreadable)?;
            let new = Rc::new(self.registry.parse(Some(edited.into_bytes()))?);
            let old = match self.registry.parse(Some(bytes.clone())) {
                Ok(valid) => Registry::clone(&valid),
                Err(_) => parse_unchecked(&text).map_err(unreadable)?.0,
            };
            let change = self.holds.begin_edit(owner, (&bytes, &old), &new)?;
            self.registry.replace(new.clone(), change.in_force.clone());
            self.storage.journal_change(tx, "owner")?;
            tx.set_note(&edit_note(&digest::of_bytes(&bytes)), &new.digest())?;
            let path = &self.context.location.registry;
            files::replace(
                &path.canonicalize().unwrap_or_else(|_| path.clone()),
                new.bytes(),
                Durability::Synced,
            )?;
            replaced = Some(());
            self.holds.remember(&change)?;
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

fn edit_note(digest: &str) -> String {
    format!("registry_edit:{digest}")
}

/// Whether the owner's verbs alone lead from the file with the digest `from` to the one with `to`.
pub(crate) fn is_owners_edit(store: &Store, from: &str, to: &str) -> bool {
    let versions = std::iter::successors(Some(from.to_owned()), |digest| {
        store.note(&edit_note(digest)).ok()?
    });
    versions.take(1_000).any(|digest| digest == to)
}
