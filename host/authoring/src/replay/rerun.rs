//! Runs one journaled call again, with the state, files and facts that it had.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use loopx_control::Services;
use loopx_control::packs::Pack;
use loopx_control::packs::catalog::Source;
use loopx_control::packs::files::{Files, Origin};
use loopx_control::packs::invocation::{Invocation, Target};
use loopx_control::packs::record::{CallRecord, FileRecord};
use loopx_kernel::pack::context::Context;
use loopx_kernel::pack::limits::Limits;
use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::pack::proposal::Proposal;
use loopx_kernel::{Code, Error, GoalId, Result, digest, safety};
use loopx_registry::RegistryFile;
use loopx_store::{History, Store};
use serde_json::Value;

use super::arguments::question_for;

#[derive(Default)]
pub(super) struct Outcome {
    /// None if the pack gave no reply.
    pub body: Option<String>,
    pub proposals: Vec<Proposal>,
    pub denial: Option<Error>,
    /// None if the pack was not called.
    pub lookups: Option<String>,
}

pub(super) struct Replayer<'a> {
    services: &'a Services<'a>,
    store: &'a Store,
    /// By component, since each has its own indexes.
    histories: HashMap<String, History<'a>>,
    registries: HashMap<String, Result<Rc<RegistryFile>>>,
    /// The digests of input files as they are now.
    files: HashMap<PathBuf, Option<String>>,
}

pub(super) fn not_replayable(why: impl Into<String>) -> Error {
    Error::new(Code::Conflict, why, "The call cannot be replayed.")
}

impl Outcome {
    pub fn reply(&self) -> Value {
        self.body
            .as_deref()
            .map(|body| serde_json::from_str(body).unwrap_or_else(|_| body.into()))
            .unwrap_or_default()
    }
}

impl<'a> Replayer<'a> {
    pub fn new(services: &'a Services<'a>, store: &'a Store) -> Self {
        Self {
            services,
            store,
            histories: HashMap::new(),
            registries: HashMap::new(),
            files: HashMap::new(),
        }
    }

    /// The component that made the call, if it is still on this machine.
    pub fn component_of(&self, record: &CallRecord) -> Option<Arc<Pack>> {
        let CallRecord {
            pack, component, ..
        } = record;
        let kept = Some(self.services.catalog.kept_component(component))
            .filter(|path| digest::is_digest(component) && path.is_file());
        match kept {
            Some(path) => {
                let as_added = Limits {
                    component_mib: u64::MAX,
                    ..Limits::default()
                };
                self.services
                    .catalog
                    .load(pack, component, Source::File(path), as_added)
                    .ok()
            }
            None => self
                .services
                .registry
                .pack(pack)
                .ok()
                .filter(|pack| pack.digest == *component),
        }
    }

    /// The component that another registry pins in place of the one that made the call.
    pub fn pinned_instead(
        &self,
        registry: &RegistryFile,
        record: &CallRecord,
    ) -> Result<Option<Arc<Pack>>> {
        let pin = registry
            .packs
            .get(&record.pack)
            .filter(|pin| pin.sha256 != record.component);
        let pack = pin
            .map(|_| self.services.catalog.pinned(registry, &record.pack))
            .transpose();
        pack.map_err(|error| {
            not_replayable(format!("the registry pins another component: {error}"))
        })
    }

    /// The current pack of this name, for a call whose own component is gone.
    pub fn fallback_component(&self, name: &str) -> Result<Arc<Pack>> {
        let pack = self.services.registry.pack(name)?;
        self.services.context.warn(format!(
            "some calls were made by a component of `{name}` that is gone; the present one ran \
             them"
        ));
        Ok(pack)
    }

    fn path_of(&self, file: &FileRecord) -> Result<PathBuf> {
        Ok(match &file.path {
            Some(kept) => String::from_utf8_lossy(&self.services.context.local().kept(kept)?)
                .into_owned()
                .into(),
            None => self.services.context.location.tree().join(&file.name),
        })
    }

    pub fn check_files(&mut self, record: &CallRecord) -> Result<()> {
        for file in &record.files {
            if file.digest.is_empty() {
                let name = safety::scrub(&file.name, 200);
                return Err(not_replayable(format!(
                    "its input file `{name}` was unreadable, or past `limits.read_mib`"
                )));
            }
            let path = self.path_of(file)?;
            let found = self.files.entry(path).or_insert_with_key(|path| {
                let size = path.metadata().ok().filter(|file| file.is_file())?.len();
                let mut files = Files::new(
                    self.services.context.location.files.clone(),
                    Default::default(),
                );
                let handle = files
                    .add(String::new(), size, Origin::Path(path.clone()))
                    .handle;
                files.digest(handle).ok()
            });
            if found.as_ref() != Some(&file.digest) {
                let fate = if found.is_some() {
                    "has changed"
                } else {
                    "is gone"
                };
                return Err(not_replayable(format!(
                    "its input file `{}` {fate}",
                    safety::scrub(&file.name, 200)
                )));
            }
        }
        Ok(())
    }

    fn registry_of(&mut self, record: &CallRecord) -> Result<Rc<RegistryFile>> {
        let services = self.services;
        let read = |digest: &String| {
            let text = services
                .context
                .local()
                .kept(digest)
                .map_err(|_| not_replayable("the registry of that time is not kept here"))?;
            let parsed = services.registry.parse(Some(text));
            parsed.map(Rc::new).map_err(|error| {
                not_replayable(format!(
                    "the registry of that time no longer reads: {error}"
                ))
            })
        };
        self.registries
            .entry(record.registry.clone())
            .or_insert_with_key(read)
            .clone()
    }

    /// Under `other` in place of the registry of that time, if one is given.
    pub fn run(
        &mut self,
        pack: &Arc<Pack>,
        record: &CallRecord,
        goal_id: Option<&GoalId>,
        other: Option<&Rc<RegistryFile>>,
    ) -> Result<Outcome> {
        let registry = other
            .cloned()
            .map_or_else(|| self.registry_of(record), Ok)?;
        let mut call = self.services.runner.invocation(
            pack.clone(),
            record.question.clone(),
            goal_id,
            Target::DryRun,
        );
        for file in record.files.iter().filter(|file| file.given) {
            call.files.add(
                file.name.clone(),
                file.size,
                Origin::Path(self.path_of(file)?),
            );
        }
        let original = self.component_of(record);
        let old = original.as_ref().map(|original| &*original.manifest);
        let history = match self.histories.entry(pack.digest.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(History::new(self.store, &pack.manifest)?),
        };
        let mut outcome = Outcome::default();
        match rerun(
            &mut call,
            history,
            record,
            old,
            registry,
            other.is_some(),
            &mut outcome,
        ) {
            Err(error) if matches!(error.code, Code::StoreFailed | Code::Internal) => Err(error),
            judged => Ok(Outcome {
                denial: judged.err(),
                ..outcome
            }),
        }
    }
}

/// Fills in `outcome` as far as the call gets.
fn rerun(
    call: &mut Invocation<'_>,
    history: &mut History<'_>,
    record: &CallRecord,
    old: Option<&Manifest>,
    registry: Rc<RegistryFile>,
    is_other_registry: bool,
    outcome: &mut Outcome,
) -> Result<()> {
    let (judged, goal_id) = (&record.judged, call.goal_id.clone());
    if call.pack.digest != record.component {
        call.question = question_for(&call.pack.manifest, old, &record.question)?;
    }
    goal_id
        .iter()
        .try_for_each(|goal_id| history.keep_spends(goal_id, judged.spends))?;
    // A pack that was not enabled read no version.
    let store = history.at(if record.context.contract.enabled {
        record.version
    } else {
        judged.version
    })?;
    let turn = record
        .turn_id
        .as_ref()
        .map(|id| store.find(id))
        .transpose()?
        .flatten();
    call.turn = turn.zip(record.context.todo.clone());
    let enabled = registry
        .authority(call.pack.name(), goal_id.as_ref())
        .entry
        .enabled;
    let state = Some(store).filter(|_| enabled && goal_id.is_some());
    let mut context = record.context.clone();
    if is_other_registry {
        let quota = |(store, id): (&Store, &GoalId)| {
            store.quota_use(id, registry.goal(id)?.quota, context.now)
        };
        context = Context {
            remaining_slots: state
                .zip(goal_id.as_ref())
                .map(quota)
                .transpose()?
                .and_then(|use_| use_.remaining_slots),
            now: context.now,
            seed: context.seed,
            observations: if enabled {
                context.observations
            } else {
                Vec::new()
            },
            ..call.call_context(&registry, None)?
        };
    }
    let asked = call.ask_with(context, registry, state);
    outcome.lookups = Some(call.files.lookups.clone());
    let reply = asked?;
    (outcome.body, outcome.proposals) = (Some(reply.body.clone()), reply.proposals.clone());
    call.admit_without_probing(
        history.at(judged.version)?,
        &reply,
        &judged.providers,
        judged.at,
    )
    .map(drop)
}
