//! `registry check`, `registry diff` and `registry accept`.

use std::collections::BTreeMap;
use std::fs;
use std::rc::Rc;

use loopx_api::{
    AcceptRegistry, CheckRegistry, DiffRegistry, RegistryAccepted, RegistryDiff, RegistryProblem,
    RegistryReport,
};
use loopx_kernel::actor::OWNER;
use loopx_kernel::journal::JournalEntry;
use loopx_kernel::pack::version::VersionChange;
use loopx_kernel::registry::{Registry, widenings};
use loopx_kernel::{Code, Error, Result, safety};
use loopx_registry::yaml::YamlError;
use loopx_registry::{RegistryFile, parse_unchecked, yaml};
use serde_json::json;

use super::git::Git;
use super::holds::Holds;
use super::trust::Trust;
use crate::context::RequestContext;
use crate::packs::catalog::Catalog;
use crate::packs::rehearsal::{Rehearsal, Rehearsals, Successor};
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

/// Carries them out.
pub struct RegistryVerbs<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) trust: &'a Trust<'a>,
    pub(crate) catalog: &'a Catalog<'a>,
    pub(crate) holds: &'a Holds<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) rehearsals: &'a Rehearsals<'a>,
}

handles!(RegistryVerbs: CheckRegistry => check, DiffRegistry => diff, AcceptRegistry => accept);

impl RegistryVerbs<'_> {
    fn check(&self, _: CheckRegistry) -> Result<RegistryReport> {
        let location = self.context.location;
        let file = location.show(&location.registry);
        let bytes = self.registry.read_bytes()?.ok_or_else(|| {
            Error::new(
                Code::NotFound,
                format!("there is no {file}"),
                "Pass --project or --registry.",
            )
        })?;
        let as_problem = |it: YamlError| RegistryProblem {
            line: it.line,
            message: it.message,
            hint: it.hint,
        };
        Ok(RegistryReport {
            file,
            problems: self.problems(&bytes).into_iter().map(as_problem).collect(),
        })
    }

    /// Entries are checked against each component that is on this machine, accepted or not.
    fn problems(&self, bytes: &[u8]) -> Vec<YamlError> {
        let built_in: Vec<&str> = self.context.host.built_in_names().collect();
        loopx_registry::problems(bytes, &built_in, |registry, name| {
            match self.catalog.pinned(registry, name) {
                Ok(pack) => Some(pack.manifest.clone()),
                Err(error) => {
                    self.context.warn(format!(
                        "the entries of pack `{name}` were not checked: {error}"
                    ));
                    None
                }
            }
        })
    }

    fn diff(&self, DiffRegistry { against }: DiffRegistry) -> Result<RegistryDiff> {
        let file = self.registry.as_written()?;
        let Some(against) = against else {
            return self.held(&file);
        };
        let other = self.other(&against)?;
        Ok(self.compare(&other, &file))
    }

    /// The registry in this file, or else at this git revision.
    fn other(&self, against: &str) -> Result<Registry> {
        let bytes = match (
            fs::read(against),
            Git::around(&self.context.location.registry),
        ) {
            (Ok(bytes), _) => bytes,
            // A revision from before the registry existed allowed nothing.
            (_, Some(git)) if git.has_revision(against) => git.file_at(against).unwrap_or_default(),
            _ => {
                let message = format!(
                    "`{}` is neither a file nor a git revision",
                    safety::clip(against, 200)
                );
                return Err(Error::new(Code::NotFound, message, "Check --against."));
            }
        };
        let parsed = yaml::decode(&bytes)
            .and_then(|text| parse_unchecked(&text))
            .map_err(|fault| {
                let message = format!(
                    "line {} of the registry to compare with: {}",
                    fault.line, fault.message
                );
                Error::new(Code::RegistryInvalid, message, fault.hint)
            })?;
        Ok(self
            .registry
            .parse(Some(bytes))
            .map_or(parsed.0, |valid| Registry::clone(&valid)))
    }

    fn compare(&self, before: &Registry, after: &Registry) -> RegistryDiff {
        let load = |registry: &Registry, sha256: &str| {
            let (name, _) = registry
                .packs
                .iter()
                .find(|(_, pin)| pin.sha256 == sha256)?;
            Some(self.catalog.pinned(registry, name).ok()?.manifest.clone())
        };
        let manifests = |sha256: &str| {
            self.trust
                .manifest_of(sha256)
                .or_else(|| load(after, sha256))
                .or_else(|| load(before, sha256))
        };
        RegistryDiff {
            widened: widenings(before, after, &manifests),
            narrowed: widenings(after, before, &manifests),
            ..RegistryDiff::default()
        }
    }

    /// What `registry accept` would put into force.
    fn held(&self, file: &Registry) -> Result<RegistryDiff> {
        self.storage.require_registry()?;
        let mut usable = Registry::clone(&*self.registry.current()?);
        usable
            .packs
            .retain(|_, pin| self.trust.knows_component(&pin.sha256));
        let secrets = &self.registry.credentials().secrets;
        let inherited = self.trust.inherited(self.storage.store()?)?;
        let inherited = inherited.iter().map(|line| secrets.redact(line)).collect();
        Ok(RegistryDiff {
            inherited,
            held_because: self.holds.reason(),
            ..self.compare(&usable, file)
        })
    }

    fn accept(&self, _: AcceptRegistry) -> Result<RegistryAccepted> {
        self.accept_synced(None)
    }

    /// `synced` is the digest of the file whose pins `pack sync` has just fetched and verified.
    pub(crate) fn accept_synced(&self, synced: Option<&str>) -> Result<RegistryAccepted> {
        self.trust.require_folder()?;
        self.registry.reload()?;
        let file = self.registry.as_written()?;
        if synced != Some(&file.digest()) {
            self.catalog.refuse_unverified(&file)?;
        }
        let unknown = file
            .packs
            .iter()
            .filter(|(_, pin)| self.trust.manifest_of(&pin.sha256).is_none());
        let mut packs = Vec::new();
        for (name, pin) in unknown {
            match self.catalog.pinned_file(name, pin) {
                Ok(_) => packs.push(self.catalog.pinned(&file, name)?),
                Err(missing) => self.context.warn(missing.with_hint()),
            }
        }
        if let Some(first) = self.problems(file.bytes()).first() {
            return Err(self.registry.unreadable(first));
        }
        // The settings are read anew, now that the manifests give their types.
        let file = Rc::new(
            self.registry
                .parse_with(Some(file.bytes().into()), &packs)?,
        );
        let rehearsals = self.rehearse_pins(&file)?;
        let changes = |(name, it): (&String, &Rehearsal)| Some((name.clone(), it.changes.clone()?));
        let reply = RegistryAccepted {
            accepted: self.held(&*self.registry.as_written()?)?,
            rows: rehearsals.iter().filter_map(changes).collect(),
        };
        let accepted = &reply.accepted;
        let terms = format!(
            "Put this into force on this machine.\n{}",
            reply.to_markdown()
        );
        let rows: Vec<_> = rehearsals.values().map(Rehearsal::subject).collect();
        let owner = self
            .context
            .confirm_about(terms.trim_end(), &(accepted, rows, file.digest()))
            .map_err(|refusal| Error {
                hint: format!("{terms}{}", refusal.hint),
                ..refusal
            })?;
        for pack in &packs {
            self.catalog.keep(&file, pack)?;
            self.trust.accept_component(&pack.digest, &pack.manifest)?;
        }
        self.storage.write(|tx| {
            rehearsals
                .values()
                .try_for_each(|it| it.commit(owner, tx))?;
            let change = self.holds.begin_acceptance(owner, &file)?;
            self.registry.replace(file.clone(), change.in_force.clone());
            self.storage.journal_change(tx, OWNER)?;
            let (widened, inherited) = (accepted.widened.len(), accepted.inherited.len());
            let summary = format!(
                "{widened} widening(s) and {inherited} stored command(s) or grant(s) were accepted"
            );
            let entry = self.context.entry(None, "authority", summary);
            tx.log(&JournalEntry {
                detail: json!({"accepted": accepted.widened}),
                ..entry
            })?;
            self.trust.accept_store(tx)?;
            self.holds.remember(&change)
        })?;
        Ok(reply)
    }

    /// Tries each pinned component that is on this machine, and that its pack's rows are not with.
    fn rehearse_pins(&self, file: &Rc<RegistryFile>) -> Result<BTreeMap<String, Rehearsal>> {
        let mut rehearsals = BTreeMap::new();
        for (name, pin) in &file.packs {
            let last = self.rehearsals.history(name)?.pop();
            if last.is_some_and(|last| last.pin.sha256 == pin.sha256)
                || self.catalog.pinned_file(name, pin).is_err()
            {
                continue;
            }
            let next = Successor {
                pack: &self.catalog.pinned(file, name)?,
                registry: file.clone(),
                change: VersionChange::Accepted,
                dropped: Vec::new(),
                keep_old_rows: false,
            };
            rehearsals.insert(name.clone(), self.rehearsals.rehearse(next)?);
        }
        Ok(rehearsals)
    }
}
