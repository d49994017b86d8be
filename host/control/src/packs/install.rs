//! `pack add` and `pack remove`.

use std::fs;
use std::rc::Rc;
use std::sync::Arc;

use loopx_api::{
    AddPack, AddedPack, Addition, AdditionStatus, RemovePack, RemovedPack, Upgrade,
    pack_command_line,
};
use loopx_distribution::PackSource;
use loopx_kernel::actor::Owner;
use loopx_kernel::names::not_found;
use loopx_kernel::pack::version::{Dropped, VersionChange};
use loopx_kernel::registry::Registry;
use loopx_kernel::{Code, Error, Result};
use loopx_registry::parse_unchecked;
use loopx_registry::yaml::{self, Edit};
use loopx_store::files::{self, Durability};
use serde_json::json;

use super::catalog::Catalog;
use super::component::Components;
use super::inspect::Inspector;
use super::rehearsal::{Rehearsal, Rehearsals, Successor};
use super::settings::steps;
use super::upgrade::{describe_upgrade, fit_entries, put_back, share_only_a_name};
use crate::authority::trust::Trust;
use crate::context::RequestContext;
use crate::crash;
use crate::packs::Pack;
use crate::registry::editor::RegistryEditor;
use crate::registry::source::RegistrySource;

fn clash(name: &str, with: &str, hint: String) -> Error {
    let message = format!("the component calls itself `{name}`, which is the name of {with}");
    Error::new(Code::Conflict, message, hint)
}

/// A component to pin.
pub(super) struct Install<'a> {
    pub pack: &'a Arc<Pack>,
    pub bytes: &'a [u8],
    pub source: &'a str,
    pub change: VersionChange,
    /// For a rollback: what later versions dropped from the registry, newest first.
    pub put_back: Vec<Dropped>,
    pub keep_old_rows: bool,
    pub dry_run: bool,
}

/// What pinning a component does to the registry.
pub(super) struct Plan {
    pub addition: Addition,
    edits: Vec<Edit>,
    dropped: Vec<Dropped>,
}

/// Pins and unpins packs.
pub struct PackInstaller<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) catalog: &'a Catalog<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) rehearsals: &'a Rehearsals<'a>,
    pub(crate) inspector: &'a Inspector<'a>,
    pub(crate) editor: &'a RegistryEditor<'a>,
    pub(crate) components: &'a Components<'a>,
    pub(crate) trust: &'a Trust<'a>,
}

handles!(PackInstaller: AddPack => add, RemovePack => remove);

impl PackInstaller<'_> {
    fn add(&self, request: AddPack) -> Result<AddedPack> {
        let fetched = self
            .components
            .fetch(&request.source, request.sha256.as_deref())?;
        self.install(Install {
            pack: &self.components.load_fetched(&fetched)?,
            bytes: &fetched.bytes,
            source: &fetched.source,
            change: VersionChange::Added,
            put_back: Vec::new(),
            keep_old_rows: request.keep_old_rows,
            dry_run: request.dry_run,
        })
    }

    /// Pins the component, and commits its rows with the registry's change.
    pub(super) fn install(&self, install: Install<'_>) -> Result<AddedPack> {
        let pack = install.pack;
        let plan = self.plan(pack, install.source, &install.put_back)?;
        let edited = yaml::edit(&self.registry.text()?, &plan.edits)
            .map_err(|fault| self.registry.unreadable(&fault))?;
        let after = Rc::new(
            self.registry
                .parse_with(Some(edited.into_bytes()), std::slice::from_ref(pack))?,
        );
        let rehearsal = self.rehearsals.rehearse(Successor {
            pack,
            registry: after.clone(),
            change: install.change,
            dropped: plan.dropped.clone(),
            keep_old_rows: install.keep_old_rows,
        })?;
        let mut reply = AddedPack {
            addition: plan.addition.clone(),
            rows: rehearsal.changes.clone(),
            setup: self.inspector.setup(&pack.manifest, &after, None),
            dry_run: install.dry_run,
            run_as: pack_command_line(pack.name()),
        };
        if install.change == VersionChange::RolledBack {
            reply.addition.status = AdditionStatus::RolledBack;
        }
        if install.dry_run {
            return Ok(reply);
        }
        let owner = self.confirm(&reply, &rehearsal)?;
        self.trust.accept_component(&pack.digest, &pack.manifest)?;
        let kept = self.catalog.kept_component(&pack.digest);
        let was_kept = kept.exists();
        let pinned = self.editor.edit_unchecked(owner, |tx| {
            let now = self.plan(pack, install.source, &install.put_back)?;
            if now.addition != plan.addition {
                let message = "the registry changed meanwhile";
                let hint = "Run the command again.";
                return Err(Error::new(Code::Conflict, message, hint));
            }
            rehearsal.commit(owner, tx)?;
            crash::point("rows_adopted")?;
            files::replace(&kept, install.bytes, Durability::Synced)?;
            Ok(now.edits)
        });
        let is_pinned = |(registry, _): (Registry, _)| {
            registry.packs.values().any(|pin| pin.sha256 == pack.digest)
        };
        if pinned.is_err() && !was_kept && !self.registry.unchecked().is_ok_and(is_pinned) {
            fs::remove_file(&kept).ok();
        }
        pinned.map(|()| reply)
    }

    fn confirm(&self, reply: &AddedPack, rehearsal: &Rehearsal) -> Result<Owner> {
        let Addition {
            pack,
            version,
            sha256,
            ..
        } = &reply.addition;
        let terms = format!(
            "Pin pack {pack} {version}, with the SHA-256 {sha256}.\n{}",
            reply.terms()
        );
        self.context
            .confirm_about(terms.trim_end(), &(&reply.addition, rehearsal.subject()))
            .map_err(|mut refusal| {
                refusal.hint = format!("{terms}{}", refusal.hint);
                refusal.with("addition", &reply.addition)
            })
    }

    /// What pinning the component changes. The registry need not be valid yet, since its entries
    /// may have been written for this component.
    pub(super) fn plan(
        &self,
        pack: &Pack,
        source: &str,
        dropped_before: &[Dropped],
    ) -> Result<Plan> {
        let (name, manifest) = (pack.name(), &*pack.manifest);
        if self.context.host.built_in_pack(name).is_some() {
            return Err(clash(
                name,
                "a built-in pack",
                "The pack's author must rename it.".into(),
            ));
        }
        let (mut edits, put_back) =
            put_back(&self.registry.unchecked()?.0, manifest, dropped_before);
        let (registry, document) = yaml::edit(&self.registry.text()?, &edits)
            .and_then(|text| parse_unchecked(&text))
            .map_err(|fault| self.registry.unreadable(&fault))?;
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
        let (fitting, dropped) = fit_entries(document, manifest, status)?;
        edits.extend(fitting);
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
            upgrade: (status == AdditionStatus::Upgraded).then(|| Upgrade {
                put_back,
                ..describe_upgrade(&registry, old, manifest, &newly_asks_for, &dropped)
            }),
            newly_asks_for,
        };
        Ok(Plan {
            addition,
            edits,
            dropped,
        })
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
            .edit_unchecked(self.context.confirm(&terms)?, |_| plan())?;
        Ok(RemovedPack {
            pack: name,
            removed: true,
        })
    }
}
