//! The lifecycle of providers, executors and validators: declared, installed, enabled, ready.
//!
//! A cloned registry is someone else's text, so consent is recorded in the user's state folder,
//! for this project and this exact entry.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use loopx_api::{
    DisableProvider, EnableProvider, InstallProvider, ListProviders, ProviderList, ProviderReply,
    ProviderReport,
};
use loopx_kernel::actor::Owner;
use loopx_kernel::error::IoContext;
use loopx_kernel::names::{name_of, not_found};
use loopx_kernel::provider::{Credential, ProviderEntry, ProviderState, Readiness};
use loopx_kernel::registry::{CommandEntry, PackEntry, Registry};
use loopx_kernel::worker::ExecutorHealth;
use loopx_kernel::{Code, Error, Result, digest, safety};
use loopx_providers::{Environment, Provider, credential_path, os};
use loopx_store::files::{self, Durability};
use serde::{Deserialize, Serialize};

use crate::authority::trust::Trust;
use crate::context::RequestContext;
use crate::crash;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Declared<'a> {
    Provider(&'a ProviderEntry),
    Executor(&'a CommandEntry),
    Validator(&'a CommandEntry),
}

#[derive(Serialize, Deserialize)]
struct Install {
    entry_digest: String,
    enabled: bool,
}

fn all(registry: &Registry) -> impl Iterator<Item = (&String, Declared<'_>)> {
    let providers = registry
        .providers
        .iter()
        .map(|(name, entry)| (name, Declared::Provider(entry)));
    let executors = registry
        .executors
        .iter()
        .map(|(name, entry)| (name, Declared::Executor(entry)));
    providers.chain(executors).chain(
        registry
            .validators
            .iter()
            .map(|(name, entry)| (name, Declared::Validator(entry))),
    )
}

fn declared<'a>(registry: &'a Registry, name: &str) -> Result<Declared<'a>> {
    let found = all(registry)
        .find(|(known, _)| *known == name)
        .map(|(_, entry)| entry);
    found.ok_or_else(|| {
        not_found(
            "declared provider, executor or validator",
            name,
            all(registry).map(|(name, _)| name),
        )
    })
}

/// Knows which entries may run, and carries out the `provider` verbs.
pub struct Providers<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) trust: &'a Trust<'a>,
}

handles!(Providers: ListProviders => list, InstallProvider => install, EnableProvider => enable,
    DisableProvider => disable);

impl Providers<'_> {
    pub(crate) fn environment(&self) -> Environment {
        Environment {
            root: self.context.location.root.clone(),
            local: self.context.local().0,
            credentials: self.registry.credentials(),
            cancellation: self.context.envelope.cancellation.clone(),
        }
    }

    fn install_file(&self, name: &str) -> Result<PathBuf> {
        self.trust.install_file(&self.context.location.root, name)
    }

    /// What the owner has agreed to for this entry. It probes nothing, so it is never `ready`.
    fn consent(&self, name: &str, entry: Declared<'_>) -> Readiness {
        let install = self
            .install_file(name)
            .ok()
            .and_then(|path| serde_json::from_slice::<Install>(&fs::read(path).ok()?).ok());
        let (state, missing) = match install {
            None => (
                ProviderState::Declared,
                "the owner has not installed it on this machine",
            ),
            Some(install) if install.entry_digest != digest::of_json(&entry) => (
                ProviderState::Declared,
                "its entry changed since it was installed",
            ),
            Some(Install { enabled: false, .. }) => {
                (ProviderState::Installed, "the owner has not enabled it")
            }
            Some(_) => {
                return Readiness {
                    state: ProviderState::Enabled,
                    missing: Vec::new(),
                };
            }
        };
        Readiness {
            state,
            missing: vec![missing.into()],
        }
    }

    fn readiness(&self, name: &str, entry: Declared<'_>) -> Readiness {
        let consent = self.consent(name, entry);
        if consent.state != ProviderState::Enabled {
            return consent;
        }
        let missing = match entry {
            Declared::Provider(entry) => Provider {
                name,
                entry,
                environment: &self.environment(),
            }
            .missing(),
            Declared::Executor(entry) | Declared::Validator(entry) => self.missing_for(entry),
        };
        Readiness {
            state: if missing.is_empty() {
                ProviderState::Ready
            } else {
                ProviderState::Enabled
            },
            missing,
        }
    }

    fn missing_for(&self, entry: &CommandEntry) -> Vec<String> {
        let root = &self.context.location.root;
        let program = entry
            .command
            .first()
            .filter(|program| os::find_program(program, self.context.location.tree()).is_none());
        let credential = entry
            .credential
            .as_ref()
            .and_then(|credential| match credential {
                Credential::Env(name) => std::env::var_os(name)
                    .is_none_or(|value| value.is_empty())
                    .then(|| format!("the variable {name} is not set")),
                Credential::File(path) => (!credential_path(root, path)
                    .is_some_and(|path| path.is_file()))
                .then(|| "its credential file does not exist".into()),
            });
        let program =
            program.map(|name| format!("its program `{}` was not found", safety::scrub(name, 60)));
        program.into_iter().chain(credential).collect()
    }

    /// Probes the listed providers that are `called`, and all of them if the entry requires
    /// capabilities.
    pub(crate) fn readiness_for(
        &self,
        entry: &PackEntry,
        called: impl Fn(&str) -> bool,
    ) -> Result<BTreeMap<String, Readiness>> {
        let registry = self.registry.current()?;
        let matters = |name: &String| {
            entry.providers.contains(name)
                && (called(name) || !entry.capability_requirements.is_empty())
        };
        let probed = registry.providers.iter().filter(|(name, _)| matters(name));
        Ok(probed
            .map(|(name, entry)| {
                (
                    name.clone(),
                    self.readiness(name, Declared::Provider(entry)),
                )
            })
            .collect())
    }

    /// Calls `call` with the provider, if its entry has reached `needs`: `installed` or `enabled`.
    pub(crate) fn with_provider<T>(
        &self,
        name: &str,
        needs: ProviderState,
        call: impl FnOnce(&Provider<'_>) -> T,
    ) -> Result<T> {
        let registry = self.registry.current()?;
        let entry = registry
            .providers
            .get(name)
            .ok_or_else(|| not_found("provider", name, registry.providers.keys()))?;
        let consent = self.consent(name, Declared::Provider(entry));
        if consent.state < needs {
            return Err(consent.refusal("provider", name));
        }
        Ok(call(&Provider {
            name,
            entry,
            environment: &self.environment(),
        }))
    }

    pub(crate) fn ready_executor(&self, name: &str) -> Result<CommandEntry> {
        self.ready_command(
            "executor",
            name,
            &self.registry.current()?.executors,
            |entry| Declared::Executor(entry),
        )
    }

    pub(crate) fn ready_validator(&self, name: &str) -> Result<CommandEntry> {
        self.ready_command(
            "validator",
            name,
            &self.registry.current()?.validators,
            |entry| Declared::Validator(entry),
        )
    }

    fn ready_command(
        &self,
        what: &str,
        name: &str,
        entries: &BTreeMap<String, CommandEntry>,
        wrap: fn(&CommandEntry) -> Declared<'_>,
    ) -> Result<CommandEntry> {
        let entry = entries
            .get(name)
            .ok_or_else(|| not_found(what, name, entries.keys()))?;
        let readiness = self.readiness(name, wrap(entry));
        if readiness.state == ProviderState::Ready {
            Ok(entry.clone())
        } else {
            Err(readiness.refusal(what, name))
        }
    }

    /// What ready providers, executors and validators offer. Only those that offer something
    /// `required` are probed.
    pub(crate) fn capabilities(&self, required: &[&String]) -> Result<Vec<String>> {
        let registry = self.registry.current()?;
        let useful = all(&registry).filter(|(_, entry)| {
            entry
                .capabilities()
                .iter()
                .any(|offered| required.contains(&offered))
        });
        let ready = useful
            .filter(|(name, entry)| self.readiness(name, *entry).state == ProviderState::Ready);
        Ok(ready.flat_map(|(_, entry)| entry.capabilities()).collect())
    }

    fn report(&self, name: &str, entry: Declared<'_>) -> ProviderReport {
        let kind = match entry {
            Declared::Provider(entry) => name_of(&entry.kind),
            Declared::Executor(_) => "executor".into(),
            Declared::Validator(_) => "validator".into(),
        };
        ProviderReport {
            name: name.into(),
            kind,
            readiness: self.readiness(name, entry),
            capabilities: entry.capabilities(),
        }
    }

    pub fn list_providers(&self) -> Result<Vec<ProviderReport>> {
        Ok(all(&*self.registry.current()?)
            .map(|(name, entry)| self.report(name, entry))
            .collect())
    }

    fn list(&self, _: ListProviders) -> Result<ProviderList> {
        Ok(ProviderList {
            providers: self.list_providers()?,
        })
    }

    fn enable(&self, request: EnableProvider) -> Result<ProviderReply> {
        self.switch(&request.name, true)
            .map(|provider| ProviderReply { provider })
    }

    fn disable(&self, request: DisableProvider) -> Result<ProviderReply> {
        self.switch(&request.name, false)
            .map(|provider| ProviderReply { provider })
    }

    /// An executor or a validator runs only when a caller names it, so installing one also enables
    /// it.
    fn install(&self, InstallProvider { name }: InstallProvider) -> Result<ProviderReply> {
        let registry = self.registry.current()?;
        let entry = declared(&registry, &name)?;
        let shown = serde_json::to_string_pretty(&entry).map_err(Error::internal)?;
        let owner = self.context.confirm(&format!(
            "Let loopx run `{name}` on this machine, as you, exactly as declared:\n{shown}"
        ))?;
        self.install_as(owner, &name)
    }

    pub(crate) fn install_as(&self, owner: Owner, name: &str) -> Result<ProviderReply> {
        let registry = self.registry.current()?;
        let entry = declared(&registry, name)?;
        let enabled = !matches!(entry, Declared::Provider(_))
            || self.consent(name, entry).state == ProviderState::Enabled;
        self.record_consent(owner, name, entry, enabled, "installed")
            .map(|provider| ProviderReply { provider })
    }

    fn switch(&self, name: &str, enabled: bool) -> Result<ProviderReport> {
        let registry = self.registry.current()?;
        let verb = if enabled { "enable" } else { "disable" };
        let entry = declared(&registry, name)?;
        let owner = self
            .context
            .confirm(&format!("You are about to {verb} `{name}`."))?;
        let consent = self.consent(name, entry);
        // An edited entry can still be switched off, or undoing the edit would bring it back.
        if consent.state == ProviderState::Declared
            && !enabled
            && fs::remove_file(self.install_file(name)?).is_ok()
        {
            let summary = self
                .context
                .entry(None, "authority", format!("{name} was uninstalled"));
            self.storage.tolerate_late_failure(
                self.storage.write(|tx| tx.log(&summary).map(drop)),
                Some(()),
            )?;
            return Ok(self.report(name, entry));
        }
        if consent.state == ProviderState::Declared {
            let message = format!(
                "cannot {verb} `{name}`: it is declared, and {}",
                consent.missing.join("; ")
            );
            let hint = format!("Legal moves: install (`loopx provider install {name}`).");
            return Err(Error::new(Code::IllegalTransition, message, hint));
        }
        self.record_consent(owner, name, entry, enabled, &format!("{verb}d"))
    }

    fn record_consent(
        &self,
        _: Owner,
        name: &str,
        entry: Declared<'_>,
        enabled: bool,
        done: &str,
    ) -> Result<ProviderReport> {
        let (path, install) = (
            self.install_file(name)?,
            Install {
                entry_digest: digest::of_json(&entry),
                enabled,
            },
        );
        path.parent().map_or(Ok(()), |folder| {
            os::create_private_dir(folder).doing("create", folder)
        })?;
        let mut replaced = None;
        let committed = self.storage.write(|tx| {
            let summary = format!(
                "{name} was {done} (entry {})",
                digest::short(&install.entry_digest)
            );
            tx.log(&self.context.entry(None, "authority", summary))?;
            // The owner has looked at it, so a worker is to try it again.
            if let Some(mut health) = tx.find::<ExecutorHealth>(name)? {
                health.clear();
                tx.put(&health)?;
            }
            files::replace(
                &path,
                digest::canonical(&install).as_bytes(),
                Durability::Synced,
            )?;
            replaced = Some(());
            crash::point("file_replaced")
        });
        self.storage.tolerate_late_failure(committed, replaced)?;
        Ok(self.report(name, entry))
    }
}

impl Declared<'_> {
    fn capabilities(self) -> Vec<String> {
        match self {
            Self::Provider(entry) => entry.all_capabilities(),
            Self::Executor(entry) | Self::Validator(entry) => entry.capabilities.clone(),
        }
    }
}
