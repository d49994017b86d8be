//! One caller's view of one project: its registry, its store and who is asking.

use std::cell::{OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};
use std::sync::Arc;

use loopx_kernel::actor::{Actor, OWNER, Owner};
use loopx_kernel::error::IoContext;
use loopx_kernel::names::suggestion;
use loopx_kernel::registry::Goal;
use loopx_kernel::{Code, Error, Result, Time, digest};
use loopx_providers::Credentials;
use loopx_store::files::{self, Durability};
use loopx_store::restore::REGISTRY;
use loopx_store::{Entry, JournalQuery, Store, Tx};
use serde::Serialize;

use crate::local::Local;
use crate::registry_file::RegistryFile;
use crate::{Host, crash};

const FOLDER: &str = ".loopx";
const JOURNAL_PAGE: usize = 100;
const GITIGNORE: &str =
    "# Only the registry is shared; all else here is local.\n*\n!.gitignore\n!registry.yaml\n";

#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub root: PathBuf,
    pub registry: PathBuf,
    /// Nobody named the root: it was found above the working directory.
    pub is_above: bool,
}

impl Location {
    /// From `--project` and `--registry`, or else upward from the working directory.
    pub fn find(project: Option<&Path>, registry: Option<&Path>) -> Result<Self> {
        let resolve = |path: &Path| path.canonicalize().doing("open", path);
        let here = || resolve(Path::new("."));
        let registry = registry
            .map(|path| std::path::absolute(path).doing("open", path))
            .transpose()?;
        let beside_registry = registry
            .as_deref()
            .and_then(Path::parent)
            .filter(|folder| folder.ends_with(FOLDER))
            .and_then(Path::parent);
        let root = match project.or(beside_registry) {
            Some(root) => resolve(root)?,
            None => here().map(|here| {
                here.ancestors()
                    .find(|root| Self::at(root).registry.exists())
                    .unwrap_or(&here)
                    .to_owned()
            })?,
        };
        if !root.is_dir() {
            return Err(Error::invalid(
                format!("{} is not a folder", root.display()),
                "Give --project the project's folder.",
            ));
        }
        let is_above = project.or(beside_registry).is_none() && root != here()?;
        Ok(Self {
            registry: registry.unwrap_or_else(|| Self::at(&root).registry),
            root,
            is_above,
        })
    }

    /// `root` is canonical.
    pub fn at(root: &Path) -> Self {
        Self {
            root: root.into(),
            registry: root.join(FOLDER).join(REGISTRY),
            is_above: false,
        }
    }

    pub fn folder(&self) -> PathBuf {
        self.root.join(FOLDER)
    }

    /// A path as it is shown: relative to the project where it lies inside.
    pub fn show(&self, path: &Path) -> String {
        path.strip_prefix(&self.root)
            .unwrap_or(path)
            .display()
            .to_string()
    }
}

pub struct Project {
    pub host: Arc<Host>,
    pub location: Location,
    /// The caller has no shell of its own: it may name commands but not spell them out, and its
    /// files must lie inside `read_scope`.
    pub confined: bool,
    /// Asks a person whether they, as the owner, want what the text says.
    pub confirm: Option<fn(&str) -> bool>,
    /// The digest of the gate, todo or job as the owner saw it. A change since then refuses the verb.
    pub seen: Option<String>,
    actor: RefCell<Actor>,
    pub(crate) registry: RefCell<Option<Rc<RegistryFile>>>,
    on_disk: OnceCell<Store>,
    empty: OnceCell<Store>,
    /// With the registry that declared them.
    credentials: RefCell<(Weak<RegistryFile>, Arc<Credentials>)>,
    warnings: RefCell<Vec<String>>,
}

impl Project {
    /// Reads nothing yet.
    pub fn new(host: Arc<Host>, location: Location, actor: Actor) -> Self {
        let (registry, on_disk, empty, warnings) = Default::default();
        Self {
            host,
            location,
            confined: false,
            confirm: None,
            seen: None,
            actor: actor.into(),
            registry,
            on_disk,
            empty,
            credentials: RefCell::default(),
            warnings,
        }
    }

    pub fn now(&self) -> Time {
        self.host.now()
    }

    pub fn actor(&self) -> Actor {
        self.actor.borrow().clone()
    }

    pub fn act_as(&mut self, actor: Actor) {
        self.actor.replace(actor);
    }

    /// The credentials that the registry declares. While it is invalid, those that it last declared.
    pub fn credentials(&self) -> Arc<Credentials> {
        if let Ok(registry) = self.registry()
            && self.credentials.borrow().0.as_ptr() != Rc::as_ptr(&registry)
        {
            let read = Credentials::read(&self.location.root, registry.credentials());
            self.credentials
                .replace((Rc::downgrade(&registry), read.into()));
        }
        self.credentials.borrow().1.clone()
    }

    /// A caller's text as it may be stored and shown to others.
    pub(crate) fn public_text(&self, field: &str, text: &str, max_chars: usize) -> Result<String> {
        self.credentials().secrets.text(field, text, max_chars)
    }

    pub(crate) fn local(&self) -> Local {
        Local(self.location.folder().join("local"))
    }

    /// `what` words the decision for a person who is asked to confirm it.
    pub fn owner(&self, verb: &str, what: &str) -> Result<Owner> {
        if self.actor() == Actor::Operator && self.confirm.is_some_and(|confirm| confirm(what)) {
            self.actor.replace(Actor::Owner);
        }
        self.actor().owner(verb)
    }

    pub(crate) fn check_seen(&self, subject: &impl Serialize) -> Result<()> {
        match &self.seen {
            Some(seen) if *seen != digest::of_json(subject) => Err(Error::new(
                Code::Conflict,
                "this has changed since you looked at it",
                "Look again, then decide.",
            )),
            _ => Ok(()),
        }
    }

    /// For reading. A project that has stored nothing reads as empty, and gets no files.
    pub fn store(&self) -> Result<&Store> {
        if self.on_disk.get().is_some() || Store::exists(&self.location.folder()) {
            return open_once(&self.on_disk, || self.open_checked_store());
        }
        self.check_store_is_not_lost()?;
        open_once(&self.empty, Store::in_memory)
    }

    /// For writing.
    pub(crate) fn durable_store(&self) -> Result<&Store> {
        open_once(&self.on_disk, || {
            self.check_store_is_not_lost()?;
            self.keep_out_of_git()?;
            self.open_checked_store()
        })
    }

    pub(crate) fn keep_out_of_git(&self) -> Result<()> {
        let ignore = self.location.folder().join(".gitignore");
        if ignore.exists() {
            Ok(())
        } else {
            files::replace(&ignore, GITIGNORE.as_bytes(), Durability::Derived)
        }
    }

    /// One transaction, which first journals any change to the registry.
    pub(crate) fn write<T>(&self, work: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        self.require_registry()?;
        self.durable_store()?.write(|tx| {
            self.reload_registry()?;
            self.journal_registry(tx)?;
            work(tx)
        })
    }

    /// For a transaction whose last step replaces a file, and leaves its result in `replaced`. The file does not roll
    /// back, so a commit that fails after it costs only the journal's entry.
    pub(crate) fn despite_commit<T>(
        &self,
        committed: Result<()>,
        replaced: Option<T>,
    ) -> Result<Option<T>> {
        match committed {
            Err(error) if replaced.is_none() => return Err(error),
            Err(error) => self.warn(format!(
                "the change was made, but it is not in the journal: {error}"
            )),
            Ok(()) => {}
        }
        Ok(replaced)
    }

    pub(crate) fn require_registry(&self) -> Result<()> {
        if self.registry()?.exists() {
            return Ok(());
        }
        self.check_store_is_not_lost()?;
        let message = format!(
            "there is no {} here or above",
            self.location.show(&self.location.registry)
        );
        Err(Error::new(
            Code::NotFound,
            message,
            "Run `loopx init` in the project's folder, or pass --project.",
        ))
    }

    /// A journal entry by this caller, now.
    pub(crate) fn entry(&self, goal_id: Option<&str>, kind: &str, summary: String) -> Entry {
        let actor = if self.actor() == Actor::Owner {
            OWNER.into()
        } else {
            self.actor().name().to_owned()
        };
        Entry {
            recorded_at: self.now(),
            goal_id: goal_id.map(Into::into),
            actor,
            kind: kind.into(),
            summary,
            ..Entry::default()
        }
    }

    /// Newest first. A change that was made to the registry by hand is journaled before it is read.
    pub fn journal(&self, query: JournalQuery<'_>) -> Result<Vec<Entry>> {
        query.goal_id.map(|id| self.goal(Some(id))).transpose()?;
        if let Err(error) = self.notice_registry() {
            self.warn(format!(
                "the registry's last change is not in the journal: {error}"
            ));
        }
        let (store, actor) = (self.store()?, self.actor());
        if actor.agent_id().is_none() || query.goal_id.is_some() {
            return store.journal(query);
        }
        let registry = self.registry()?;
        let is_visible = |entry: &Entry| {
            entry
                .goal_id
                .as_ref()
                .is_none_or(|id| registry.lets_see(id, actor.agent_id()))
        };
        let (mut entries, mut before) = (Vec::new(), query.before);
        while entries.len() < query.limit {
            let page = store.journal(JournalQuery {
                before,
                limit: query.limit.max(JOURNAL_PAGE),
                ..query
            })?;
            let Some(last) = page.last() else { break };
            before = Some(last.seq);
            entries.extend(page.into_iter().filter(is_visible));
        }
        entries.truncate(query.limit);
        Ok(entries)
    }

    /// The goals that the registry lists; with none listed, those that have state.
    pub fn goal_ids(&self) -> Result<Vec<String>> {
        let listed: Vec<String> = self
            .registry()?
            .goals
            .iter()
            .map(|goal| goal.id.clone())
            .collect();
        if listed.is_empty() {
            self.store()?.goal_ids()
        } else {
            Ok(listed)
        }
    }

    /// The goal named, or the only one, if this caller may act on it.
    pub fn goal(&self, id: Option<&str>) -> Result<Goal> {
        let id = match id {
            Some(id) => id.to_owned(),
            None => match self.goal_ids()?.as_slice() {
                [only] => only.clone(),
                [] => {
                    self.require_registry()?;
                    let hint =
                        "The owner can add one: `loopx goal add --goal-id ID --objective TEXT`.";
                    return Err(Error::new(
                        Code::UnknownGoal,
                        "the project has no goal",
                        hint,
                    ));
                }
                several => {
                    return Err(Error::new(
                        Code::Usage,
                        "the project has several goals",
                        format!("Add --goal-id. {}", suggestion("", several)),
                    ));
                }
            },
        };
        let goal = self.registry()?.goal(&id)?.into_owned();
        goal.check_agent(self.actor().agent_id())?;
        Ok(goal)
    }

    /// The goal of a record, which must be the goal named, if one is.
    pub(crate) fn goal_of(
        &self,
        record: &impl loopx_kernel::record::Record,
        named: Option<&str>,
    ) -> Result<Goal> {
        match named.filter(|named| *named != record.scope()) {
            Some(named) => {
                let message = format!(
                    "{} is not in goal `{}`",
                    record.id(),
                    self.goal(Some(named))?.id
                );
                Err(Error::new(
                    Code::NotFound,
                    message,
                    format!("It is in goal `{}`.", record.scope()),
                ))
            }
            None => self.goal(Some(record.scope())),
        }
    }

    pub(crate) fn warn(&self, warning: impl Into<String>) {
        let warning = warning.into();
        if !self.warnings.borrow().contains(&warning) {
            self.warnings.borrow_mut().push(warning);
        }
    }

    /// Ends a use case: brings the projections up to date, and gives the warnings so far.
    /// What was committed stays committed, so a projection that fails is only a warning.
    pub fn finish(&self) -> Vec<String> {
        if let Some(store) = self
            .on_disk
            .get()
            .filter(|store| store.check_in_place().is_ok())
        {
            let ledgers = crash::point("projection")
                .and_then(|()| store.project_ledgers())
                .map(|warnings| warnings.into_iter().for_each(|warning| self.warn(warning)));
            let pages = store.stale_goal_pages().and_then(|goals| {
                goals
                    .iter()
                    .try_for_each(|goal_id| self.write_goal_page(goal_id))
            });
            if let Err(error) = ledgers.and(pages) {
                self.warn(format!(
                    "the store is up to date, but a file made from it is not: {error}. {}",
                    error.hint
                ));
            }
            // `doctor` reports a state folder that cannot be used.
            self.remember_store(store).ok();
            store.checkpoint();
            self.keep_backed_up(store).ok();
        }
        self.warnings.take()
    }
}

fn open_once(cell: &OnceCell<Store>, open: impl FnOnce() -> Result<Store>) -> Result<&Store> {
    match cell.get() {
        Some(store) => Ok(store),
        None => open().map(|store| cell.get_or_init(|| store)),
    }
}
