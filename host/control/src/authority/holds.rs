//! Decides how much of the registry is in force, and remembers what the owner has accepted.

use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use loopx_kernel::actor::Owner;
use loopx_kernel::registry::{Registry, widenings};
use loopx_kernel::turn::Turn;
use loopx_kernel::{Code, Error, Result, digest};
use loopx_os as os;
use loopx_registry::RegistryFile;
use loopx_store::Store;
use loopx_store::files::Lock;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::executors;
use super::git::{Git, Position};
use super::trust::{HAS_RECORD, Trust};
use crate::backup::last_seen::project_folder;
use crate::context::RequestContext;
use crate::location::Location;
use crate::packs::catalog::Catalog;
use crate::stores::{Stores, last_in_force};

const RECORD: &str = "authority.json";
const BY_EXECUTOR: &str = "the registry changed while an agent's command ran";
const BY_GIT: &str = "git changed the registry";
const BY_LOSS: &str = "this user has no record of what was accepted";
const BY_PIN: &str = "a pack is pinned to a component that was not accepted for it";

/// What the state folder remembers of a project's registry.
#[derive(Serialize, Deserialize)]
struct Record {
    /// The digest of the file when it was last looked at.
    digest: String,
    /// That file, which is parsed only when it has changed.
    seen: Box<RawValue>,
    /// What was in force then, and why that was less than the file asked for, if it was.
    held: Option<(Registry, String)>,
    /// An agent's command left the file unreadable, so its next version is not the owner's alone.
    is_suspect: bool,
    git: Position,
}

/// A record, with its registry parsed.
struct State {
    seen: Registry,
    accepted: Registry,
    reason: Option<String>,
}

/// An owner's change that is worked out, and not yet remembered. Nobody else updates the record
/// meanwhile.
pub(crate) struct OwnersChange {
    pub in_force: Rc<RegistryFile>,
    record: Record,
    _lock: Option<Lock>,
}

/// Keeps the record.
pub struct Holds<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) trust: &'a Trust<'a>,
    pub(crate) catalog: &'a Catalog<'a>,
    pub(crate) stores: &'a Stores<'a>,
}

impl Record {
    fn state(&self) -> Option<State> {
        let seen: Registry = serde_json::from_str(self.seen.get()).ok()?;
        let (accepted, reason) = self.held.clone().unzip();
        Some(State {
            accepted: accepted.unwrap_or_else(|| seen.clone()),
            seen,
            reason,
        })
    }
}

impl Holds<'_> {
    /// The part of `file` that is in force. None means that it must be read and parsed again.
    /// `after_executor` says that an agent's command has just ended.
    pub(crate) fn in_force(
        &self,
        file: &Rc<RegistryFile>,
        after_executor: bool,
    ) -> Result<Option<Rc<RegistryFile>>> {
        let location = self.context.location;
        if file.is_blank() {
            return self.in_force_while_blank(file, after_executor).map(Some);
        }
        let is_unchanged =
            |it: &Record| it.digest == file.digest() && it.held.is_none() && !it.is_suspect;
        let knows_packs = file
            .packs
            .values()
            .all(|pin| self.trust.knows_component(&pin.sha256));
        if knows_packs && self.read(&location.root).as_ref().is_some_and(is_unchanged) {
            executors::forget_crashed(location);
            return Ok(Some(file.clone()));
        }
        let _lock = self.lock();
        // An owner's verb may have replaced the file while this process waited for the lock.
        if self.has_changed(file.bytes()) || self.adopt(file)? {
            return Ok(None);
        }
        let (state, earlier) = self.follow(file, &file.digest(), after_executor)?;
        let (in_force, record) = self.limit(file, state, earlier.as_ref())?;
        if earlier.is_none_or(|earlier| json!(earlier) != json!(record))
            && let Err(error) = self.save(&record)
        {
            self.context
                .warn(format!("the accepted authority was not recorded: {error}"));
        }
        executors::forget_crashed(location);
        Ok(Some(in_force))
    }

    /// An empty file may be half saved, so it is not remembered. It does lift every goal's quota
    /// and list of agents, which only the owner may do.
    fn in_force_while_blank(
        &self,
        file: &Rc<RegistryFile>,
        after_executor: bool,
    ) -> Result<Rc<RegistryFile>> {
        let record = self
            .read(&self.context.location.root)
            .filter(|_| file.exists());
        match record
            .as_ref()
            .and_then(|record| Some((record, record.state()?)))
        {
            Some((record, state)) if self.untrusted_author(record, after_executor)?.is_some() => {
                Ok(self.limit(file, state, Some(record))?.0)
            }
            _ => Ok(file.clone()),
        }
    }

    /// Works out the owner's edit of the file, whose bytes and settings were `old`.
    pub(crate) fn begin_edit(
        &self,
        _: Owner,
        old: (&[u8], &Registry),
        new: &Rc<RegistryFile>,
    ) -> Result<OwnersChange> {
        let lock = self.lock();
        if self.has_changed(old.0) {
            return Err(Error::new(
                Code::Conflict,
                "the registry changed meanwhile",
                "Run the command again.",
            ));
        }
        let (state, earlier) = self.follow(old.1, &digest::of_bytes(old.0), false)?;
        let manifests = |sha256: &str| self.trust.manifest_of(sha256);
        let accepted = old
            .1
            .limited_to(&state.accepted, &manifests)
            .with_edit(old.1, new);
        let (in_force, record) = self.limit(new, State { accepted, ..state }, earlier.as_ref())?;
        Ok(OwnersChange {
            in_force,
            record,
            _lock: lock,
        })
    }

    /// Works out the owner's acceptance of all that `file` asks for.
    pub(crate) fn begin_acceptance(
        &self,
        _: Owner,
        file: &Rc<RegistryFile>,
    ) -> Result<OwnersChange> {
        let lock = self.lock();
        let state = State {
            seen: Registry::default(),
            accepted: Registry::clone(file),
            reason: None,
        };
        let (in_force, record) = self.limit(file, state, None)?;
        Ok(OwnersChange {
            in_force,
            record,
            _lock: lock,
        })
    }

    pub(crate) fn remember(&self, change: &OwnersChange) -> Result<()> {
        self.save(&change.record)
    }

    /// Notes that an agent's command left the registry missing, empty or invalid.
    pub(crate) fn suspect_next_change(&self) -> Result<()> {
        let _lock = self.lock();
        let record = self.read(&self.context.location.root);
        record.map_or(Ok(()), |record| {
            self.save(&Record {
                is_suspect: true,
                ..record
            })
        })
    }

    /// Why something is held, if the record says so.
    pub(crate) fn reason(&self) -> Option<String> {
        Some(self.read(&self.context.location.root)?.held?.1)
    }

    /// What was in force when the registry was last valid.
    pub(crate) fn last_accepted(&self) -> Option<Registry> {
        Some(self.read(&self.context.location.root)?.state()?.accepted)
    }

    /// Starts again from what a restored store had in force, with the packs that it has kept.
    pub(crate) fn accept_restored(&self, _: Owner, store: &Store) -> Result<()> {
        let _lock = self.lock();
        self.record_path(&self.context.location.root)
            .map(fs::remove_file);
        self.accept_kept(
            store,
            &last_in_force(self.context, store).unwrap_or_default(),
        )
    }

    /// What is accepted once the file has become `new`, with the record from which that follows.
    fn follow(
        &self,
        new: &Registry,
        digest: &str,
        after_executor: bool,
    ) -> Result<(State, Option<Record>)> {
        let record = self
            .read(&self.context.location.root)
            .or_else(|| self.record_from_before_a_move(new));
        let Some((mut state, record)) = record.and_then(|it| Some((it.state()?, it))) else {
            return Ok((self.first_state(new)?, None));
        };
        if record.digest != digest {
            match self.untrusted_author(&record, after_executor)? {
                Some(reason) => state.reason = Some(reason.into()),
                // A pin is judged by its component, whoever changed it.
                None => {
                    state.accepted = Registry {
                        packs: state.accepted.packs.clone(),
                        ..state.accepted.with_edit(&state.seen, new)
                    }
                }
            }
        }
        Ok((state, Some(record)))
    }

    /// A registry that is seen for the first time is accepted, unless its store shows that a record
    /// was lost.
    fn first_state(&self, new: &Registry) -> Result<State> {
        let mut state = State {
            seen: new.clone(),
            accepted: new.clone(),
            reason: None,
        };
        if let Some(store) = self.stores.existing()?
            && store.note(HAS_RECORD)?.is_some()
        {
            state.accepted = last_in_force(self.context, store).unwrap_or_default();
            state.reason = Some(BY_LOSS.into());
        }
        Ok(state)
    }

    /// Why the file's last change may not be the owner's own, if so.
    fn untrusted_author(
        &self,
        record: &Record,
        after_executor: bool,
    ) -> Result<Option<&'static str>> {
        let location = self.context.location;
        // An agent that began a turn works in a process that loopx did not start.
        let agent_works = || match self.stores.existing() {
            Ok(Some(store)) => store
                .every_live::<Turn>()
                .map(|all| all.iter().any(Turn::awaits_submission)),
            _ => Ok(false),
        };
        if after_executor || record.is_suspect || executors::any_ran(location) || agent_works()? {
            return Ok(Some(BY_EXECUTOR));
        }
        let git = Git::around(&location.registry);
        Ok(git
            .is_some_and(|git| git.changed_file(&record.git, &record.digest))
            .then_some(BY_GIT))
    }

    /// The part of `file` that is accepted, and the record of that.
    fn limit(
        &self,
        file: &Rc<RegistryFile>,
        state: State,
        earlier: Option<&Record>,
    ) -> Result<(Rc<RegistryFile>, Record)> {
        let manifests = |sha256: &str| self.trust.manifest_of(sha256);
        let limited = file.limited_to(&state.accepted, &manifests);
        // A component that this user does not know stays pinned, and does not load.
        let mut usable = limited.clone();
        usable
            .packs
            .retain(|_, pin| self.trust.knows_component(&pin.sha256));
        let held = widenings(&usable, file, &manifests);
        let git = match earlier.filter(|earlier| earlier.digest == file.digest()) {
            Some(unchanged) => unchanged.git.clone(),
            None => Git::around(&self.context.location.registry)
                .map(|git| git.position())
                .unwrap_or_default(),
        };
        let seen = serde_json::value::to_raw_value::<Registry>(file).map_err(Error::internal)?;
        let record = Record {
            digest: file.digest(),
            seen,
            held: None,
            is_suspect: false,
            git,
        };
        if held.is_empty() {
            return Ok((file.clone(), record));
        }
        let only_pins = held.iter().all(|it| it.field.starts_with("packs."));
        let reason = state
            .reason
            .filter(|_| !only_pins)
            .unwrap_or_else(|| BY_PIN.into());
        let record = Record {
            held: Some((limited.clone(), reason)),
            ..record
        };
        Ok((Rc::new(RegistryFile::limited(limited, held)), record))
    }

    /// Takes over a project of version 0.1 in which this user installed something. Says whether it
    /// did.
    fn adopt(&self, file: &Registry) -> Result<bool> {
        let root = &self.context.location.root;
        let is_installed = |name| {
            self.trust
                .install_file(root, name)
                .is_ok_and(|it| it.exists())
        };
        if self.read(root).is_some() || !file.runnable_names().any(is_installed) {
            return Ok(false);
        }
        let Some(store) = self.stores.existing()? else {
            return Ok(false);
        };
        if store.note(HAS_RECORD)?.is_some() {
            return Ok(false);
        }
        self.accept_kept(store, file)?;
        let state = State {
            seen: file.clone(),
            accepted: file.clone(),
            reason: None,
        };
        let unparsed = Rc::new(RegistryFile::limited(file.clone(), Vec::new()));
        self.save(&self.limit(&unparsed, state, None)?.1)
            .map(|()| true)
    }

    /// Accepts the store, and the pinned components that were in use with it. Since version 0.1,
    /// those are the ones of which the project has kept a copy.
    fn accept_kept(&self, store: &Store, registry: &Registry) -> Result<()> {
        let used_all = store.note(HAS_RECORD)?.is_none();
        for (name, pin) in &registry.packs {
            if (used_all || self.catalog.kept_component(&pin.sha256).exists())
                && let Ok(pack) = self.catalog.pinned(registry, name)
            {
                self.trust.accept_component(&pack.digest, &pack.manifest)?;
            }
        }
        self.trust.accept_store(store)
    }

    /// The record of the folder that this user had the store in. If that is gone, the installs move
    /// too.
    fn record_from_before_a_move(&self, registry: &Registry) -> Option<Record> {
        let (store, root) = (self.stores.existing().ok()??, &self.context.location.root);
        let old_root = self.trust.home_of(store).filter(|old| old != root)?;
        let record = self.read(&old_root)?;
        if !Store::exists(&Location::at(&old_root).folder()) {
            for name in registry.runnable_names() {
                let [from, to] = [&old_root, root].map(|root| self.trust.install_file(root, name));
                fs::rename(from.ok()?, to.ok()?).ok();
            }
        }
        self.trust.accept_store(store).ok()?;
        self.save(&record).ok()?;
        Some(record)
    }

    fn has_changed(&self, bytes: &[u8]) -> bool {
        fs::read(&self.context.location.registry).is_ok_and(|now| now != bytes)
    }

    fn record_path(&self, root: &Path) -> Option<PathBuf> {
        Some(self.trust.folder()?.join(project_folder(root)).join(RECORD))
    }

    /// None if the record is missing or damaged.
    fn read(&self, root: &Path) -> Option<Record> {
        serde_json::from_slice(&fs::read(self.record_path(root)?).ok()?).ok()
    }

    fn save(&self, record: &Record) -> Result<()> {
        let json = serde_json::to_vec(record).map_err(Error::internal)?;
        self.context.note_registry_change();
        self.trust.write(
            &project_folder(&self.context.location.root).join(RECORD),
            &json,
        )
    }

    /// None if the state folder cannot be written to.
    fn lock(&self) -> Option<Lock> {
        let path = self.record_path(&self.context.location.root)?;
        os::create_private_dir(path.parent()?).ok()?;
        Lock::wait(&path.with_extension("lock")).ok()
    }
}
