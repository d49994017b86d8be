//! `pack add` and `pack remove`.

use std::fs;

use loopx_kernel::names::not_found;
use loopx_kernel::registry::Registry;
use loopx_kernel::{Code, Error, Result};
use loopx_registry::yaml::Edit;
use loopx_store::files::{self, Durability};
use serde::Serialize;
use serde_json::json;

use super::upgrade::{Upgrade, fit_entries, powers};
use crate::Project;
use crate::packs::Pack;
use crate::packs::permissions::steps;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AdditionStatus {
    Added,
    Upgraded,
    /// The same bytes were pinned already. Their kept copy is written anew.
    Restored,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Addition {
    pub status: AdditionStatus,
    pub pack: String,
    pub version: String,
    pub sha256: String,
    /// Whether any entry has it switched on afterwards.
    pub enabled: bool,
    /// What its actions could do that those of the pinned component cannot, if this machine has kept that.
    pub newly_asks_for: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgrade: Option<Upgrade>,
}

impl Addition {
    /// The lines that the owner consents to, below a heading.
    pub fn terms(&self) -> String {
        let mut text = String::new();
        let mut list = |title: &str, items: &[String]| {
            if !items.is_empty() {
                text += &format!("{title}:\n- {}\n", items.join("\n- "));
            }
        };
        list("It newly asks for", &self.newly_asks_for);
        if let Some(upgrade) = &self.upgrade {
            list("Already allowed, and now wider", &upgrade.widened_actions);
            list("Commands added", &upgrade.commands_added);
            list("Commands removed", &upgrade.commands_removed);
            list(
                "No longer declared, so taken out of the registry",
                &upgrade.dropped,
            );
            if self.newly_asks_for.is_empty() {
                text += "It asks for nothing new.\n";
            }
            text += "Grants that were approved for the old component are void with this one.\n";
        }
        if self.enabled {
            text += "The registry has it enabled, and it stays so.\n";
        }
        text
    }
}

fn clash(name: &str, with: &str, hint: String) -> Error {
    Error::new(
        Code::Conflict,
        format!("the component calls itself `{name}`, which is the name of {with}"),
        hint,
    )
}

impl Project {
    /// With `dry_run`, only says what would happen.
    pub fn add_pack(&self, source: &str, sha256: Option<&str>, dry_run: bool) -> Result<Addition> {
        if self.actor().agent_id().is_some() {
            self.actor().owner("pack add")?;
        }
        let fetched = self.fetch(source, sha256)?;
        let pack = self.load_fetched(&fetched)?;
        let (addition, _) = self.plan_addition(&pack, &fetched.source)?;
        if dry_run {
            return Ok(addition);
        }
        let Addition {
            pack: name,
            version,
            sha256,
            ..
        } = &addition;
        let what = format!(
            "Pin pack {name} {version}, with the SHA-256 {sha256}.\n{}",
            addition.terms()
        );
        let owner = self
            .owner("pack add", what.trim_end())
            .map_err(|mut refusal| {
                refusal.hint = format!("{what}{}", refusal.hint);
                refusal.with("addition", &addition)
            })?;
        let kept = self.kept_component(sha256);
        let was_kept = kept.exists();
        let pinned = self.mend_registry(owner, || {
            let (now, edits) = self.plan_addition(&pack, &fetched.source)?;
            if now != addition {
                return Err(Error::new(
                    Code::Conflict,
                    "the registry changed meanwhile",
                    "Run the command again.",
                ));
            }
            files::replace(&kept, &fetched.bytes, Durability::Synced)?;
            Ok(edits)
        });
        let is_pinned =
            |(registry, _): (Registry, _)| registry.packs.values().any(|pin| pin.sha256 == *sha256);
        if pinned.is_err() && !was_kept && !self.unchecked_registry().is_ok_and(is_pinned) {
            fs::remove_file(&kept).ok();
        }
        pinned.map(|()| addition)
    }

    /// The registry need not be valid yet: its entries may have been written for this very component.
    fn plan_addition(&self, pack: &Pack, source: &str) -> Result<(Addition, Vec<Edit>)> {
        let (name, manifest) = (pack.name(), &pack.manifest);
        if self
            .host
            .built_in
            .iter()
            .any(|built_in| built_in.name == name)
        {
            return Err(clash(
                name,
                "a built-in pack",
                "The pack's author must rename it.".into(),
            ));
        }
        let (registry, document) = self.unchecked_registry()?;
        let status = match registry.packs.get(name) {
            None => AdditionStatus::Added,
            Some(pin) if pin.sha256 == pack.digest => AdditionStatus::Restored,
            Some(_) => AdditionStatus::Upgraded,
        };
        let old = self.pack_in(&registry, name).ok();
        let old = old.as_ref().map(|old| &old.manifest);
        if old.is_some_and(|old| Upgrade::are_strangers(old, manifest)) {
            let hint = format!(
                "They share no command, collection or action. Rename it, or `loopx pack remove {name}`."
            );
            return Err(clash(name, "another pack here", hint));
        }
        let (mut edits, dropped) = fit_entries(document, manifest, status)?;
        // A pin can arrive with a pull, so only a kept copy shows that the owner has seen what it asks for here.
        let seen = match status {
            AdditionStatus::Restored => self
                .kept_component(&pack.digest)
                .exists()
                .then_some(manifest),
            _ => old.filter(|_| {
                registry
                    .packs
                    .get(name)
                    .is_some_and(|pin| self.kept_component(&pin.sha256).exists())
            }),
        };
        let before = seen.map(powers).unwrap_or_default();
        let newly_asks_for: Vec<_> = powers(manifest)
            .into_iter()
            .filter(|power| !before.contains(power))
            .collect();
        self.check_stored_rows(manifest)?;
        if status != AdditionStatus::Restored {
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
                .then(|| Upgrade::new(&registry, old, manifest, &newly_asks_for, dropped)),
            newly_asks_for,
        };
        Ok((addition, edits))
    }

    /// Takes out the pin and every entry. Rows stay, and so does the kept component, for replay.
    /// Gives the pack's name as the registry spells it.
    pub fn remove_pack(&self, name: &str) -> Result<String> {
        let name = name.replace('-', "_");
        if self
            .host
            .built_in
            .iter()
            .any(|built_in| built_in.name == name)
        {
            let hint = format!("The owner can switch it off with `loopx pack disable {name}`.");
            return Err(Error::invalid(
                format!("pack `{name}` is built in, and cannot be removed"),
                hint,
            ));
        }
        let plan = || {
            let (registry, _) = self.unchecked_registry()?;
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
        let what =
            format!("Remove pack {name} and its entries from the registry. Its rows are kept.");
        self.mend_registry(self.owner("pack remove", &what)?, plan)?;
        Ok(name)
    }
}
