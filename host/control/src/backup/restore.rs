//! `init`, restoring from a backup, and going on after a store is lost or behind.

use std::path::{Path, PathBuf};

use loopx_api::{Backup, Init, Initialized};
use loopx_kernel::error::IoContext;
use loopx_kernel::{Code, Error, Result, safety};
use loopx_registry::TEMPLATE;
use loopx_store::files::Durability;
use loopx_store::restore::{REGISTRY, Restore};
use loopx_store::{Store, files};

use super::last_seen::{StoreWatch, entries_lost};
use super::sent::{Sent, SentLog, doubt_all_grants};
use super::{archive, belongs_in_backup, check_sound, write_backup};
use crate::authority::holds::Holds;
use crate::context::RequestContext;
use crate::crash;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;
use crate::stores::Stores;

/// What can be learnt from the store that a restore replaces.
#[derive(Default)]
struct Replaced {
    store_id: String,
    last_seq: i64,
    ids_used: Vec<(String, i64)>,
    sent: Vec<Sent>,
}

impl Replaced {
    /// Empty if the store is gone or damaged, which is what a restore is for.
    fn read(restore: &Restore) -> Result<Self> {
        let read = |store: Store| {
            let (store_id, last_seq) = (store.id()?, store.last_seq()?);
            Ok::<_, Error>(Self {
                store_id,
                last_seq,
                ids_used: store.ids_used()?,
                sent: Sent::all_in(&store)?,
            })
        };
        match restore.outgoing().map(|opened| opened.and_then(read)) {
            Some(Err(error)) if error.code == Code::StoreTooNew => Err(error),
            read => Ok(read.and_then(Result::ok).unwrap_or_default()),
        }
    }
}

/// Restores backups, and carries out `init`.
pub struct Restorer<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) watch: &'a StoreWatch<'a>,
    pub(crate) sent_log: &'a SentLog<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) stores: &'a Stores<'a>,
    pub(crate) holds: &'a Holds<'a>,
}

handles!(Restorer: Init => init);

impl Restorer<'_> {
    /// Makes the project what a backup holds, or what an earlier restore kept aside.
    pub fn restore(&self, source: &Path) -> Result<Backup> {
        let folder = self.context.location.folder();
        // Someone who tries a backup out in a subfolder does not mean the project above it.
        if self.context.location.is_above {
            let hint = "Add `--project .` to restore into this folder, or run it in that \
                        project's own folder.";
            let message = format!(
                "this would replace the project above, in {}",
                self.context.location.root.display()
            );
            return Err(Error::new(Code::Usage, message, hint));
        }
        let terms = format!(
            "Replace the state and the registry in {} with those of {}. Approvals and packs come \
             with them.",
            folder.display(),
            source.display()
        );
        let owner = self.context.confirm(&terms)?;
        let (mut scratch, mut file) = (None, source.to_owned());
        if let Some(aside) = self.kept_aside(source) {
            file = scratch
                .insert(tempfile::tempdir_in(&aside).doing("write", &aside)?)
                .path()
                .join("backup");
            write_backup(&aside, &aside.join(REGISTRY), &file)?;
        }
        let reader = archive::Reader::open(&file)?;
        self.stores.keep_out_of_git()?;
        let restore = Restore::begin(&folder)?;
        let replaced = Replaced::read(&restore)?;
        let file_count = reader.unpack(|name| match belongs_in_backup(name) {
            true => restore.draft(name),
            false => Err(archive::unusable(
                source,
                &format!("it holds `{}`", safety::clip(name, 80)),
            )),
        })?;
        let copy = Store::open_copy(&restore.draft(Store::FILE)?);
        let store = copy
            .and_then(|store| check_sound(&store).map(|()| store))
            .map_err(|error| match error.code {
                Code::StoreFailed if error.hint == Store::damaged("").hint => {
                    archive::unusable(source, &error.message)
                }
                _ => error,
            })?;
        let store_id = store.id()?;
        self.reconcile_sent_effects(&store, replaced, "the project was restored from a backup")?;
        drop(store);
        crash::point("before_restore")?;
        restore.decide()?;
        crash::point("restore")?;
        let replaced = restore
            .finish()?
            .map(|aside| self.context.location.show(&aside));

        if self.context.location.registry != folder.join(REGISTRY) {
            self.context.warn(
                "the backup's registry is now .loopx/registry.yaml; the file named by --registry \
                 was not changed",
            );
        }
        // Opening the store has its projections made when this command ends.
        self.holds
            .accept_restored(owner, self.storage.durable_store()?)?;
        Ok(Backup {
            store_id,
            file_count,
            replaced,
        })
    }

    fn kept_aside(&self, source: &Path) -> Option<PathBuf> {
        let aside = source.canonicalize().ok()?;
        (aside.parent()? == self.context.location.folder().canonicalize().ok()?
            && Store::exists(&aside))
        .then_some(aside)
    }

    /// For `init`: starts afresh if the store is lost, and goes on from one that is behind.
    pub(crate) fn accept_lost_work(&self) -> Result<()> {
        let folder = self.context.location.folder();
        let seen = self.watch.last_seen();
        let is_lost = self.watch.has_lost_store();
        if !is_lost
            && (!Store::exists(&folder)
                || entries_lost(&Store::open(&folder)?, seen.as_ref())? == 0)
        {
            return Ok(());
        }
        if self.context.actor().agent_id().is_some() {
            let message = "only the owner may give up the work that the store has lost";
            let hint = "Ask the owner to run `loopx doctor`.";
            return Err(Error::new(Code::OwnerOnly, message, hint));
        }
        if !is_lost {
            self.context.warn("the store's last changes stay lost");
            return self.reconcile_sent_effects(
                &Store::open(&folder)?,
                Replaced::default(),
                "lost changes were given up",
            );
        }
        let backup = seen
            .and_then(|seen| self.watch.backup_path(&seen.store_id))
            .filter(|path| path.exists());
        let backup = backup.map_or(String::new(), |path| {
            format!("; the old one's backup is {}", path.display())
        });
        self.context
            .warn(format!("a new store was started{backup}"));
        Store::move_log_aside(&folder)?;
        self.stores.keep_out_of_git()?;
        Store::open(&folder).map(drop)
    }

    /// Gives a restored store the receipts of what was sent since its backup, and keeps it from
    /// reusing ids, which are part of effects' keys.
    fn reconcile_sent_effects(
        &self,
        store: &Store,
        mut replaced: Replaced,
        summary: &str,
    ) -> Result<()> {
        let (store_id, seen) = (store.id()?, self.watch.last_seen());
        let seen_seq = seen
            .filter(|seen| seen.store_id == store_id)
            .map_or(0, |seen| seen.seq);
        let (mut sent, log_is_whole) = self.sent_log.read_sent_log(store)?;
        let is_same_store = replaced.store_id == store_id;
        if is_same_store {
            sent.splice(..0, replaced.sent);
        }
        let knows_later_history = is_same_store && replaced.last_seq >= seen_seq;
        if !knows_later_history {
            store.skip_ids(self.context.now(), seen_seq - store.last_seq()?)?;
            self.context.warn(
                "the ids that were used after the backup are not known, so new ids skip ahead",
            );
        }
        // A write's entry holds its gate as it was then, so the ended grants are applied last.
        sent.sort_by_key(|sent| matches!(sent, Sent::EndedGrant(_)));
        replaced
            .ids_used
            .extend(sent.iter().flat_map(Sent::ids_used));
        store.write(|tx| {
            if !knows_later_history && !log_is_whole {
                doubt_all_grants(tx)?;
            }
            sent.into_iter().try_for_each(|sent| sent.apply(tx))
        })?;
        store.adopt(
            &replaced.ids_used,
            &self.context.entry(None, "restore", summary.into()),
            seen_seq,
        )
    }

    /// Creates the registry if there is none.
    fn init(&self, _: Init) -> Result<Initialized> {
        self.accept_lost_work()?;
        self.storage.durable_store()?.write(|_| {
            let created = self.registry.read_bytes()?.is_none();
            if created {
                files::replace(
                    &self.context.location.registry,
                    TEMPLATE.as_bytes(),
                    Durability::Synced,
                )?;
            }
            Ok(Initialized {
                created,
                registry: self.context.location.show(&self.context.location.registry),
            })
        })
    }
}
