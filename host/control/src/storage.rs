//! Reads the store, and runs its transactions under the registry that is in force.

use loopx_kernel::gate::Gate;
use loopx_kernel::journal::JournalEntry;
use loopx_kernel::quota::QuotaUse;
use loopx_kernel::registry::{Goal, Registry};
use loopx_kernel::todo::Board;
use loopx_kernel::{Code, Error, GoalId, Result, TodoId, safety};
use loopx_registry::diff;
use loopx_store::{Store, Tx};
use serde_json::json;

use crate::authority::trust::{HAS_RECORD, Trust};
use crate::backup::last_seen::StoreWatch;
use crate::backup::sent::SentLog;
use crate::context::RequestContext;
use crate::registry::source::RegistrySource;
use crate::stores::{IN_FORCE, Stores, last_in_force};

/// Opens the store, for reading and for writing.
pub struct Storage<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) stores: &'a Stores<'a>,
    pub(crate) trust: &'a Trust<'a>,
    pub(crate) sent_log: &'a SentLog<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) watch: &'a StoreWatch<'a>,
}

impl Storage<'_> {
    /// For reading.
    pub fn store(&self) -> Result<&Store> {
        self.stores.for_reading()
    }

    /// For writing.
    pub(crate) fn durable_store(&self) -> Result<&Store> {
        self.stores.for_writing()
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

    /// Like `board`, with only the first few todos of each kind, and `wanted`.
    pub(crate) fn front(&self, goal_id: &GoalId, wanted: Option<&TodoId>) -> Result<Board> {
        self.store()?.front(goal_id, self.context.now(), wanted)
    }

    /// The goal's use of its quota, as it is now.
    pub(crate) fn quota_use(&self, goal: &Goal) -> Result<QuotaUse> {
        self.store()?
            .quota_use(&goal.id, goal.quota, self.context.now())
    }

    /// Journals a change that was made by hand, if there is one.
    pub fn journal_manual_edit(&self) -> Result<()> {
        let registry = self.registry.current()?;
        if registry.exists() && self.store()?.note(IN_FORCE)? != Some(registry.digest()) {
            self.write(|_| Ok(()))?;
        }
        Ok(())
    }

    pub(crate) fn journal_registry(&self, tx: &Tx<'_>) -> Result<()> {
        self.journal_change(tx, "file")
    }

    pub(crate) fn journal_change(&self, tx: &Tx<'_>, actor: &str) -> Result<()> {
        let (new, seen) = (self.registry.current()?, tx.note(IN_FORCE)?);
        if self.trust.folder().is_some() && tx.note(HAS_RECORD)?.is_none() {
            tx.set_note(HAS_RECORD, "true")?;
        }
        // An editor may be halfway through saving a file that is empty.
        if seen == Some(new.digest()) || (seen.is_some() && new.is_blank()) {
            return Ok(());
        }
        let old = last_in_force(self.context, tx).unwrap_or_default();
        self.end_changed_grants(tx, &new)?;
        if !new.held().is_empty() {
            let held: Vec<&str> = new.held().iter().map(|it| it.text.as_str()).collect();
            let summary = safety::clip(&format!("held for the owner: {}", held.join("; ")), 400);
            let entry = self.context.entry(None, "authority", summary);
            tx.log(&JournalEntry {
                actor: actor.into(),
                detail: json!({"held": new.held()}),
                ..entry
            })?;
        }
        let changes = diff(&old, &new);
        tx.set_note(IN_FORCE, &self.context.local().keep(new.bytes())?)?;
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

    /// A grant's end is stored, so that it stays ended whatever is edited back.
    fn end_changed_grants(&self, tx: &Tx<'_>, registry: &Registry) -> Result<()> {
        for mut gate in tx.every::<Gate>()? {
            if gate.end_grant_if_changed(registry) {
                self.store_ended_grant(tx, &gate)?;
            }
        }
        Ok(())
    }

    /// Stores the gate, and tells any later restore that its grant has ended.
    pub(crate) fn store_ended_grant(&self, tx: &Tx<'_>, gate: &Gate) -> Result<()> {
        if let Err(error) = self.sent_log.log_ended_grant(tx, gate) {
            self.context.warn(format!(
                "a restore could bring back the grant of {}: {error}",
                gate.gate_id
            ));
        }
        tx.put(gate)
    }
}
