//! What a registry must satisfy beyond its schema.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Autonomy, CommandEntry, Goal, PackEntry, Registry};
use crate::names::{check_id, is_snake_case, suggestion};
use crate::pack::manifest::Manifest;
use crate::provider::{Credential, check_capabilities};
use crate::safety::clip;
use crate::schema::{self, Violation};
use crate::scope::Scope;
use crate::{Error, digest};

type Checked = Result<(), Violation>;

fn at(pointer: String) -> impl FnOnce(Error) -> Violation {
    move |error| Violation::new(pointer, error.message, error.hint)
}

fn unknown<S: AsRef<str>>(
    pointer: String,
    what: &str,
    name: &str,
    known: impl IntoIterator<Item = S>,
) -> Violation {
    Violation::new(
        pointer,
        format!("unknown {what} `{}`", clip(name, 60)),
        suggestion(name, known),
    )
}

impl Registry {
    /// Checks the rules that the schema cannot express. `built_in` names the built-in packs.
    pub fn check(&self, built_in: &[&str]) -> Checked {
        let mut ids = BTreeSet::new();
        for (index, goal) in self.goals.iter().enumerate() {
            goal.check()
                .map_err(|violation| violation.under(&format!("/goals/{index}")))?;
            self.check_names_in(goal)
                .map_err(|violation| violation.under(&format!("/goals/{index}")))?;
            // Goal ids become folder names, and some file systems ignore case.
            if !ids.insert(goal.id.to_lowercase()) {
                let message = format!("goal `{}` is listed twice", goal.id);
                return Err(Violation::new(
                    format!("/goals/{index}/id"),
                    message,
                    "Merge the two, or rename one.",
                ));
            }
        }
        self.check_pins(built_in)?;
        self.check_trusted_keys()?;
        self.check_runnables()?;
        self.check_credential_files()?;
        self.pack_entries()
            .try_for_each(|(pack, entry, pointer)| self.check_entry(built_in, pack, entry, pointer))
    }

    /// Checks the executor and the channel that a goal names.
    fn check_names_in(&self, goal: &Goal) -> Checked {
        if let Some(name) = goal
            .executor
            .as_ref()
            .filter(|name| !self.executors.contains_key(*name))
        {
            return Err(unknown(
                "/executor".into(),
                "executor",
                name,
                self.executors.keys(),
            ));
        }
        let Some(notify) = &goal.notify else {
            return Ok(());
        };
        let channels = self
            .providers
            .iter()
            .filter(|(_, entry)| !entry.target_names().is_empty());
        let Some((_, channel)) = channels.clone().find(|(name, _)| **name == notify.provider)
        else {
            return Err(unknown(
                "/notify/provider".into(),
                "channel",
                &notify.provider,
                channels.map(|(name, _)| name),
            ));
        };
        if !channel
            .target_names()
            .iter()
            .any(|name| name == notify.target())
        {
            let pointer = if notify.target.is_some() {
                "/notify/target"
            } else {
                "/notify"
            };
            return Err(unknown(
                pointer.into(),
                "`target`",
                notify.target(),
                channel.target_names(),
            ));
        }
        Ok(())
    }

    fn check_pins(&self, built_in: &[&str]) -> Checked {
        for (name, pin) in &self.packs {
            if !is_snake_case(name) || built_in.contains(&name.as_str()) {
                let message = format!("`{}` cannot name a third-party pack", clip(name, 60));
                let hint = "Use the snake-case name in the pack's manifest, which no built-in \
                            pack may have.";
                return Err(Violation::new(format!("/packs/{name}"), message, hint));
            }
            if !digest::is_digest(&pin.sha256) {
                let hint = "Write 64 lower-case hex digits, or let `loopx pack add` pin the pack.";
                return Err(Violation::new(
                    format!("/packs/{name}/sha256"),
                    "`sha256` is not a digest",
                    hint,
                ));
            }
        }
        Ok(())
    }

    /// A key is written out, since a file that it named could change without the registry changing.
    fn check_trusted_keys(&self) -> Checked {
        let mut keys = self.trusted_keys.iter().flatten();
        match keys.position(|key| key.point().is_none()) {
            Some(index) => Err(Violation::new(
                format!("/trusted_keys/{index}"),
                "a trusted key is not an ECDSA P-256 public key",
                "Paste the text of cosign.pub, not its path, under `- |`.",
            )),
            None => Ok(()),
        }
    }

    fn check_runnables(&self) -> Checked {
        let providers = self
            .providers
            .iter()
            .map(|(name, entry)| ("providers", name, entry.check()));
        let executors = self
            .executors
            .iter()
            .map(|(name, entry)| ("executors", name, entry.check()));
        let validators = self
            .validators
            .iter()
            .map(|(name, entry)| ("validators", name, entry.check()));
        let mut names = BTreeSet::new();
        for (section, name, checked) in providers.chain(executors).chain(validators) {
            let pointer = format!("/{section}/{name}");
            check_id("name", name).map_err(at(pointer.clone()))?;
            if !names.insert(name) {
                let hint =
                    "Providers, executors and validators share one set of names; rename one.";
                return Err(Violation::new(
                    pointer,
                    format!("the name `{name}` is used twice"),
                    hint,
                ));
            }
            checked.map_err(|violation| violation.under(&pointer))?;
        }
        Ok(())
    }

    /// Refuses a credential file inside a `read_scope`, where a pack could read and send it.
    fn check_credential_files(&self) -> Checked {
        let providers = self
            .providers
            .iter()
            .map(|(name, entry)| ("providers", name, &entry.credential));
        let executors = self
            .executors
            .iter()
            .map(|(name, entry)| ("executors", name, &entry.credential));
        let validators = self
            .validators
            .iter()
            .map(|(name, entry)| ("validators", name, &entry.credential));
        for (section, name, credential) in providers.chain(executors).chain(validators) {
            let Some(Credential::File(path)) = credential else {
                continue;
            };
            let is_readable = |goal: &&Goal| {
                !path.starts_with("~/")
                    && Scope::new(&goal.read_scope)
                        .is_ok_and(|scope| scope.covers(path.trim_start_matches("./")))
            };
            if let Some(goal) = self.goals.iter().find(is_readable) {
                let message = format!(
                    "the credential file lies inside the `read_scope` of goal `{}`",
                    goal.id
                );
                let hint = "Move it out of the project or into `.loopx/`, or narrow `read_scope`.";
                return Err(Violation::new(
                    format!("/{section}/{name}/credential"),
                    message,
                    hint,
                ));
            }
        }
        Ok(())
    }

    fn check_entry(
        &self,
        built_in: &[&str],
        pack: &str,
        entry: &PackEntry,
        pointer: String,
    ) -> Checked {
        if !built_in.contains(&pack) && !self.packs.contains_key(pack) {
            return Err(unknown(
                pointer,
                "pack",
                pack,
                built_in
                    .iter()
                    .copied()
                    .chain(self.packs.keys().map(String::as_str)),
            ));
        }
        if entry.autonomy == Autonomy::Delivery && !pointer.starts_with("/goals/") {
            let hint = "Move the entry under one goal's `domain_packs`, or use `advisory`.";
            return Err(Violation::new(
                pointer + "/autonomy",
                "`autonomy: delivery` is only allowed on a goal",
                hint,
            ));
        }
        check_capabilities(
            &format!("{pointer}/capability_requirements"),
            &entry.capability_requirements,
        )?;
        match entry
            .providers
            .iter()
            .enumerate()
            .find(|(_, name)| !self.providers.contains_key(*name))
        {
            Some((index, name)) => Err(unknown(
                format!("{pointer}/providers/{index}"),
                "provider",
                name,
                self.providers.keys(),
            )),
            None => Ok(()),
        }
    }
}

impl Goal {
    fn check(&self) -> Checked {
        check_id("goal id", &self.id).map_err(at("/id".into()))?;
        for (index, agent) in self.agents.iter().enumerate() {
            check_id("agent id", agent).map_err(at(format!("/agents/{index}")))?;
        }
        for (key, globs) in [
            ("read_scope", &self.read_scope),
            ("write_scope", &self.write_scope),
        ] {
            for (index, glob) in globs.iter().enumerate() {
                Scope::check_glob(glob).map_err(at(format!("/{key}/{index}")))?;
            }
        }
        if self.quota.is_some_and(|quota| quota.window_hours <= 0.0) {
            return Err(Violation::new(
                "/quota/window_hours",
                "`window_hours` must be above zero",
                "A day is 24.",
            ));
        }
        Ok(())
    }
}

impl CommandEntry {
    fn check(&self) -> Checked {
        if self.command.first().is_none_or(String::is_empty) {
            return Err(Violation::new(
                "/command",
                "`command` names no program",
                "Write a list such as [make, test].",
            ));
        }
        for (key, limit) in [
            ("timeout_seconds", self.timeout_seconds),
            ("max_output_mib", self.max_output_mib),
        ] {
            if limit == Some(0) {
                let hint = "Use 1 or more; 0 does not lift the limit.";
                return Err(Violation::new(
                    format!("/{key}"),
                    format!("`{key}` is out of range"),
                    hint,
                ));
            }
        }
        let writable = self.sandbox.iter().flat_map(|sandbox| &sandbox.writable);
        if let Some((index, path)) = writable
            .enumerate()
            .find(|(_, path)| !path.starts_with('/') && !path.starts_with("~/"))
        {
            let hint = "Start it with `/` or `~/`. Inside the project, `write_scope` decides.";
            return Err(Violation::new(
                format!("/sandbox/writable/{index}"),
                format!("`{}` is a relative path", clip(path, 60)),
                hint,
            ));
        }
        check_capabilities("/capabilities", &self.capabilities)?;
        self.credential.as_ref().map_or(Ok(()), Credential::check)
    }
}

impl PackEntry {
    const HOST_KEYS: [&str; 6] = [
        "enabled",
        "autonomy",
        "allowed_actions",
        "capability_requirements",
        "providers",
        "limits",
    ];

    /// Checks the entry's settings and actions against the pack's manifest.
    pub fn check_against(&self, manifest: &Manifest) -> Checked {
        let schema = manifest.settings.clone().unwrap_or_else(|| json!({}));
        let own_keys = schema
            .get("properties")
            .and_then(Value::as_object)
            .into_iter()
            .flat_map(|keys| keys.keys());
        let keys: Vec<&str> = Self::HOST_KEYS
            .into_iter()
            .chain(own_keys.map(String::as_str))
            .collect();
        if let Some(key) = self
            .settings
            .keys()
            .find(|key| !keys.contains(&key.as_str()))
        {
            return Err(unknown(format!("/{key}"), "key", key, keys));
        }
        if let Some((index, name)) = self
            .allowed_actions
            .iter()
            .enumerate()
            .find(|(_, name)| manifest.action(name).is_none())
        {
            let declared = manifest.actions.iter().map(|action| &action.name);
            let mut fault = unknown(
                format!("/allowed_actions/{index}"),
                "action",
                name,
                declared,
            );
            // The entry may be right, and the pin new.
            fault.message += &format!(" of {} {}", manifest.name, manifest.version);
            return Err(fault);
        }
        // Required settings may be absent while the pack is disabled and has no settings.
        if !self.enabled && self.settings.is_empty() {
            return Ok(());
        }
        schema::validate(&schema, &Value::Object(self.settings.clone()))
    }
}
