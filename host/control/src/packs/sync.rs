//! `pack sync`.

use std::fs;
use std::path::PathBuf;

use loopx_api::{SyncPacks, SyncedPack, SyncedPacks};
use loopx_kernel::registry::{Pin, Registry};
use loopx_kernel::{Error, Result};
use loopx_store::files::{self, Durability};

use super::catalog::Catalog;
use super::component::{Components, Fetched};
use crate::authority::verbs::RegistryVerbs;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

/// Fetches the components that the registry pins.
pub struct PackSync<'a> {
    pub(crate) catalog: &'a Catalog<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) components: &'a Components<'a>,
    pub(crate) registry_verbs: &'a RegistryVerbs<'a>,
}

handles!(PackSync: SyncPacks => sync);

impl PackSync<'_> {
    /// Works on the file as written, `trusted_keys` included. The owner confirms any change to
    /// those along with the packs.
    fn sync(&self, _: SyncPacks) -> Result<SyncedPacks> {
        self.storage.require_registry()?;
        self.registry.reload()?;
        let file = self.registry.as_written()?;
        let (mut packs, mut missing) = (Vec::new(), Vec::new());
        for (name, pin) in &file.packs {
            let component = self.fetch(&file, name, pin).map_err(|error| Error {
                message: format!("pack `{name}`: {}", error.message),
                ..error.with("pack", name)
            })?;
            packs.push(SyncedPack {
                pack: name.clone(),
                sha256: pin.sha256.clone(),
                fetched: component.is_some(),
                verified: file.trusted_keys.is_some(),
            });
            missing.extend(component);
        }
        // Acceptance reads the kept copies. A kept copy also counts as reviewed by the owner, so
        // the new ones go again unless the owner agrees.
        let mut created = Vec::new();
        let accepted = missing
            .iter()
            .try_for_each(|component| self.keep(component, &mut created))
            .and_then(|()| self.registry_verbs.accept_synced(Some(&file.digest())));
        if accepted.is_err() {
            for path in created {
                fs::remove_file(path).ok();
            }
        }
        accepted.map(|acceptance| SyncedPacks { packs, acceptance })
    }

    /// The pin's component, unless the project has kept a good copy. With `trusted_keys` it is
    /// fetched even so, since the keys may have changed.
    fn fetch(&self, file: &Registry, name: &str, pin: &Pin) -> Result<Option<Fetched>> {
        let limits = file.loading_limits(Some(name));
        let kept = self.catalog.kept_component(&pin.sha256);
        let is_kept = self
            .catalog
            .digest_of(name, &kept, &limits)
            .is_ok_and(|digest| digest == pin.sha256);
        let keys = file.trusted_keys.as_deref();
        if is_kept && keys.is_none() {
            return Ok(None);
        }
        let component = self.components.fetch_pinned(pin, keys)?;
        Ok((!is_kept).then_some(component))
    }

    fn keep(&self, component: &Fetched, created: &mut Vec<PathBuf>) -> Result<()> {
        let path = self.catalog.kept_component(&component.digest);
        if !path.exists() {
            created.push(path.clone());
        }
        files::replace(&path, &component.bytes, Durability::Synced)
    }
}
