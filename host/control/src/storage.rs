//! Opens the project's store, and runs its transactions.

use std::cell::OnceCell;

use loopx_kernel::journal::JournalEntry;
use loopx_kernel::quota::QuotaUse;
use loopx_kernel::registry::{Goal, Registry};
use loopx_kernel::todo::Board;
use loopx_kernel::{Code, Error, GoalId, Result, safety};
use loopx_registry::{diff, parse_unchecked, yaml};
use loopx_store::files::{self, Durability};
use loopx_store::{Store, Tx};

use crate::backup::last_seen::StoreWatch;
use crate::context::RequestContext;
use crate::registry::source::RegistrySource;

const GITIGNORE: &str =
    "# Only the registry is shared; all else here is local.\n*\n!.gitignore\n!registry.yaml\n";

/// The digest of the registry as last journaled. Its bytes are kept with the local files.
const SEEN_NOTE: &str = "registry";

/// The connections that a project keeps between requests.
#[derive(Default)]
pub(crate) struct Connections {
    on_disk: OnceCell<Store>,
    /// Stands in for the store of a project that has stored nothing.
    in_memory: OnceCell<Store>,
}

fn open_once(cell: &OnceCell<Store>, open: impl FnOnce() -> Result<Store>) -> Result<&Store> {
    match cell.get() {
        Some(store) => Ok(store),
        None => open().map(|store| cell.get_or_init(|| store)),
    }
}

/// Opens the store, for reading and for writing.
pub struct Storage<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) connections: &'a Connections,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) watch: &'a StoreWatch<'a>,
}

impl Storage<'_> {
    /// For reading. A project that has stored nothing reads as empty, and gets no files.
    pub fn store(&self) -> Result<&Store> {
        if self.connections.on_disk.get().is_some()
            || Store::exists(&self.context.location.folder())
        {
            return open_once(&self.connections.on_disk, || {
                self.watch.open_checked_store()
            });
        }
        self.watch.check_store_is_not_lost()?;
        open_once(&self.connections.in_memory, Store::in_memory)
    }

    /// For writing.
    pub(crate) fn durable_store(&self) -> Result<&Store> {
        open_once(&self.connections.on_disk, || {
            self.watch.check_store_is_not_lost()?;
            self.keep_out_of_git()?;
            self.watch.open_checked_store()
        })
    }

    /// The store on disk, if a request has opened it.
    pub(crate) fn opened_store(&self) -> Option<&Store> {
        self.connections.on_disk.get()
    }

    pub(crate) fn keep_out_of_git(&self) -> Result<()> {
        let ignore = self.context.location.folder().join(".gitignore");
        if ignore.exists() {
            Ok(())
        } else {
            files::replace(&ignore, GITIGNORE.as_bytes(), Durability::Derived)
        }
    }

    /// One transaction, which first journals any change to the registry.
    pub fn write<T>(&self, work: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        self.require_registry()?;
        self.durable_store()?.write(|tx| {
            self.registry.reload()?;
            self.journal_registry(tx)?;
            work(tx)
        })
    }

    /// Turns a failed commit into a warning if the transaction had already replaced a file
    /// (`replaced` is set). The file does not roll back, so only the journal entry is lost.
    pub(crate) fn tolerate_late_failure<T>(
        &self,
        committed: Result<()>,
        replaced: Option<T>,
    ) -> Result<Option<T>> {
        match committed {
            Err(error) if replaced.is_none() => return Err(error),
            Err(error) => self.context.warn(format!(
                "the change was made, but it is not in the journal: {error}"
            )),
            Ok(()) => {}
        }
        Ok(replaced)
    }

    pub fn require_registry(&self) -> Result<()> {
        if self.registry.current()?.exists() {
            return Ok(());
        }
        self.watch.check_store_is_not_lost()?;
        let message = format!(
            "there is no {} here or above",
            self.context.location.show(&self.context.location.registry)
        );
        let hint = "Run `loopx init` in the project's folder, or pass --project.";
        Err(Error::new(Code::NotFound, message, hint))
    }

    /// The goal's live records, as they are now.
    pub fn board(&self, goal_id: &GoalId) -> Result<Board> {
        self.store()?.board(goal_id, self.context.now())
    }

    /// The goal's use of its quota, as it is now.
    pub(crate) fn quota_use(&self, goal: &Goal) -> Result<QuotaUse> {
        self.store()?
            .quota_use(&goal.id, goal.quota, self.context.now())
    }

    /// Journals a change that was made by hand, if there is one.
    pub fn journal_manual_edit(&self) -> Result<()> {
        let registry = self.registry.current()?;
        if registry.exists() && self.store()?.note(SEEN_NOTE)? != Some(registry.digest()) {
            self.write(|_| Ok(()))?;
        }
        Ok(())
    }

    pub(crate) fn journal_registry(&self, tx: &Tx<'_>) -> Result<()> {
        self.journal_change(tx, "file")
    }

    pub(super) fn journal_change(&self, tx: &Tx<'_>, actor: &str) -> Result<()> {
        let (new, seen) = (self.registry.current()?, tx.note(SEEN_NOTE)?);
        if seen == Some(new.digest()) {
            return Ok(());
        }
        let old = seen
            .and_then(|digest| self.earlier_registry(&digest))
            .unwrap_or_default();
        let changes = diff(&old, &new);
        tx.set_note(SEEN_NOTE, &self.context.local().keep(new.bytes())?)?;
        if !changes.is_empty() {
            let words: Vec<String> = changes
                .iter()
                .map(|(field, change)| format!("{field} = {}", change["to"]))
                .collect();
            let entry = self
                .context
                .entry(None, "authority", safety::clip(&words.join("; "), 400));
            tx.log(&JournalEntry {
                actor: actor.into(),
                detail: changes.into(),
                ..entry
            })?;
        }
        Ok(())
    }

    fn earlier_registry(&self, digest: &str) -> Option<Registry> {
        let text = yaml::decode(&self.context.local().kept(digest).ok()?).ok()?;
        parse_unchecked(&text).ok().map(|(registry, _)| registry)
    }
}
