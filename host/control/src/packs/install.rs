//! `pack add` and `pack remove`.

use std::fs;

use loopx_api::{
    AddPack, AddedPack, Addition, AdditionStatus, RemovePack, RemovedPack, pack_command_line,
};
use loopx_distribution::PackSource;
use loopx_kernel::names::not_found;
use loopx_kernel::registry::Registry;
use loopx_kernel::{Code, Error, Result};
use loopx_registry::yaml::Edit;
use loopx_store::files::{self, Durability};
use serde_json::json;

use super::catalog::Catalog;
use super::component::Components;
use super::settings::steps;
use super::upgrade::{describe_upgrade, find_unreadable_rows, fit_entries, share_only_a_name};
use crate::authority::trust::Trust;
use crate::context::RequestContext;
use crate::packs::Pack;
use crate::registry::editor::RegistryEditor;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

fn clash(name: &str, with: &str, hint: String) -> Error {
    let message = format!("the component calls itself `{name}`, which is the name of {with}");
    Error::new(Code::Conflict, message, hint)
}

/// Pins and unpins packs.
pub struct PackInstaller<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) catalog: &'a Catalog<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) editor: &'a RegistryEditor<'a>,
    pub(crate) components: &'a Components<'a>,
    pub(crate) trust: &'a Trust<'a>,
}

handles!(PackInstaller: AddPack => add, RemovePack => remove);

impl PackInstaller<'_> {
    fn add(&self, request: AddPack) -> Result<AddedPack> {
        let AddPack { source, sha256, .. } = &request;
        let fetched = self.components.fetch(source, sha256.as_deref())?;
        let pack = self.components.load_fetched(&fetched)?;
        let (addition, _) = self.plan_addition(&pack, &fetched.source)?;
        let reply = AddedPack {
            addition: addition.clone(),
            dry_run: request.dry_run,
            run_as: pack_command_line(&addition.pack),
        };
        if request.dry_run {
            return Ok(reply);
        }
        let Addition {
            pack: name,
            version,
            sha256,
            ..
        } = &addition;
        let terms = format!(
            "Pin pack {name} {version}, with the SHA-256 {sha256}.\n{}",
            addition.terms()
        );
        let owner = self
            .context
            .confirm(terms.trim_end())
            .map_err(|mut refusal| {
                refusal.hint = format!("{terms}{}", refusal.hint);
                refusal.with("addition", &addition)
            })?;
        self.trust.accept_component(sha256, &pack.manifest)?;
        let kept = self.catalog.kept_component(sha256);
        let was_kept = kept.exists();
        let pinned = self.editor.edit_unchecked(owner, || {
            let (now, edits) = self.plan_addition(&pack, &fetched.source)?;
            if now != addition {
                let message = "the registry changed meanwhile";
                let hint = "Run the command again.";
                return Err(Error::new(Code::Conflict, message, hint));
            }
            files::replace(&kept, &fetched.bytes, Durability::Synced)?;
            Ok(edits)
        });
        let is_pinned =
            |(registry, _): (Registry, _)| registry.packs.values().any(|pin| pin.sha256 == *sha256);
        if pinned.is_err() && !was_kept && !self.registry.unchecked().is_ok_and(is_pinned) {
            fs::remove_file(&kept).ok();
        }
        pinned.map(|()| reply)
    }

    /// What pinning the component changes. The registry need not be valid yet, since its entries
    /// may have been written for this component.
    pub(super) fn plan_addition(&self, pack: &Pack, source: &str) -> Result<(Addition, Vec<Edit>)> {
        let (name, manifest) = (pack.name(), &*pack.manifest);
        if self.context.host.built_in_pack(name).is_some() {
            return Err(clash(
                name,
                "a built-in pack",
                "The pack's author must rename it.".into(),
            ));
        }
        let (registry, document) = self.registry.unchecked()?;
        let status = match registry.packs.get(name) {
            None => AdditionStatus::Added,
            Some(pin) if pin.sha256 == pack.digest => AdditionStatus::Restored,
            Some(_) => AdditionStatus::Upgraded,
        };
        let old = self.catalog.known_manifest(&registry, name);
        let old = old.as_deref();
        if old.is_some_and(|old| share_only_a_name(old, manifest)) {
            let hint = format!(
                "They share no command, collection or action. Rename it, or `loopx pack remove \
                 {name}`."
            );
            return Err(clash(name, "another pack here", hint));
        }
        let (mut edits, dropped) = fit_entries(document, manifest, status)?;
        // A pin can arrive with `git pull`. Only a kept copy proves that the owner has reviewed the
        // component on this machine.
        let seen = match status {
            AdditionStatus::Restored => self
                .catalog
                .kept_component(&pack.digest)
                .exists()
                .then_some(manifest),
            _ => old.filter(|_| {
                registry
                    .packs
                    .get(name)
                    .is_some_and(|pin| self.catalog.kept_component(&pin.sha256).exists())
            }),
        };
        let powers = manifest.powers_beyond(seen).into_iter();
        let newly_asks_for: Vec<_> = powers
            .map(|(action, power)| format!("{action}: {power}"))
            .collect();
        find_unreadable_rows(self.storage.store()?, manifest)?.map_or(Ok(()), Err)?;
        // A clone can sync from an OCI address, so one replaces the source of the same bytes.
        if status != AdditionStatus::Restored || matches!(source.parse(), Ok(PackSource::Oci(_))) {
            edits.push(Edit::Set(
                steps(&format!("/packs/{name}")),
                json!({"source": source, "sha256": pack.digest}),
            ));
        }
        let addition = Addition {
            status,
            pack: name.into(),
            version: manifest.version.clone(),
            sha256: pack.digest.clone(),
            enabled: status != AdditionStatus::Added
                && registry
                    .pack_entries()
                    .any(|(pack, entry, _)| pack == name && entry.enabled),
            upgrade: (status == AdditionStatus::Upgraded)
                .then(|| describe_upgrade(&registry, old, manifest, &newly_asks_for, dropped)),
            newly_asks_for,
        };
        Ok((addition, edits))
    }

    /// Takes out the pin and every entry. Rows stay, and so does the kept component, for replay.
    fn remove(&self, RemovePack { name }: RemovePack) -> Result<RemovedPack> {
        let name = name.replace('-', "_");
        if self.context.host.built_in_pack(&name).is_some() {
            let hint = format!("The owner can switch it off with `loopx pack disable {name}`.");
            let message = format!("pack `{name}` is built in, and cannot be removed");
            return Err(Error::invalid(message, hint));
        }
        let plan = || {
            let (registry, _) = self.registry.unchecked()?;
            let entries = registry
                .pack_entries()
                .filter(|(pack, ..)| *pack == name)
                .map(|(.., pointer)| pointer);
            let pin = registry
                .packs
                .contains_key(&name)
                .then(|| format!("/packs/{name}"));
            let edits: Vec<Edit> = entries
                .chain(pin)
                .map(|pointer| Edit::Remove(steps(&pointer)))
                .collect();
            if edits.is_empty() {
                Err(not_found("added pack", &name, registry.packs.keys()))
            } else {
                Ok(edits)
            }
        };
        plan()?;
        let terms =
            format!("Remove pack {name} and its entries from the registry. Its rows are kept.");
        self.editor
            .edit_unchecked(self.context.confirm(&terms)?, plan)?;
        Ok(RemovedPack {
            pack: name,
            removed: true,
        })
    }
}
