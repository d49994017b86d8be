//! Lists, imports and exports packs' ledgers, or hands the whole project to a backup.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use loopx_api::{
    ExportReply, ExportState, ImportReply, ImportState, Imported, LedgerSummary, ListState,
    StateList,
};
use loopx_kernel::actor::Owner;
use loopx_kernel::error::IoContext;
use loopx_kernel::names::not_found;
use loopx_kernel::pack::context::RowQuery;
use loopx_kernel::pack::manifest::Collection;
use loopx_kernel::pack::rows::WriteStatus;
use loopx_kernel::{Code, Error, GoalId, Result};
use loopx_store::{Ledger, LedgerName, Store, Tx, files, ledger_file};
use serde_json::Value;

use crate::backup::Backups;
use crate::backup::restore::Restorer;
use crate::context::RequestContext;
use crate::goals::Goals;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

/// Which ledgers a verb is about. What is left out matches all.
#[derive(Clone, Copy, Debug, Default)]
struct LedgerFilter<'a> {
    goal_id: Option<&'a GoalId>,
    pack: Option<&'a str>,
    collection: Option<&'a str>,
}

impl<'a> LedgerFilter<'a> {
    fn new(
        goal_id: &'a Option<GoalId>,
        pack: &'a Option<String>,
        collection: &'a Option<String>,
    ) -> Self {
        Self {
            goal_id: goal_id.as_ref(),
            pack: pack.as_deref(),
            collection: collection.as_deref(),
        }
    }
}

/// Carries out the `state` verbs.
pub struct Ledgers<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) backups: &'a Backups<'a>,
    pub(crate) restorer: &'a Restorer<'a>,
}

handles!(Ledgers: ListState => list, ImportState => import, ExportState => export);

impl Ledgers<'_> {
    fn list(&self, request: ListState) -> Result<StateList> {
        let filter = LedgerFilter::new(&request.goal_id, &request.pack, &request.collection);
        Ok(match request.rows {
            Some(limit) => StateList::Rows {
                rows: self.newest_rows(filter, limit)?,
            },
            None => StateList::Ledgers {
                ledgers: self.list_ledgers(filter)?,
            },
        })
    }

    fn import(&self, request: ImportState) -> Result<ImportReply> {
        if let (None, Some(file)) = (&request.pack, &request.file) {
            return self.restorer.restore(file).map(ImportReply::Backup);
        }
        let filter = LedgerFilter::new(&request.goal_id, &request.pack, &request.collection);
        Ok(ImportReply::Ledgers {
            imported: self.import_ledgers(filter, request.file.as_deref())?,
        })
    }

    fn export(&self, request: ExportState) -> Result<ExportReply> {
        let file = request.file.to_string_lossy().into_owned();
        if request.goal_id.is_none() && request.pack.is_none() && request.collection.is_none() {
            return Ok(ExportReply::Backup {
                backup: self.backups.back_up(&request.file)?,
                file,
            });
        }
        let filter = LedgerFilter::new(&request.goal_id, &request.pack, &request.collection);
        Ok(ExportReply::Ledger {
            row_count: self.export_ledger(filter, &request.file)?,
            file,
        })
    }
    fn ledgers(&self, filter: LedgerFilter<'_>) -> Result<Vec<Ledger>> {
        filter
            .goal_id
            .map(|id| self.goals.goal(Some(id)))
            .transpose()?;
        let all = self.storage.store()?.ledgers()?;
        let pack = filter.pack.map(|name| name.replace('-', "_"));
        // A removed pack's rows are still there to read.
        let known: Vec<String> = self
            .registry
            .pack_names()?
            .into_iter()
            .chain(all.iter().map(|ledger| ledger.pack.clone()))
            .collect();
        if let Some(pack) = pack.as_ref().filter(|pack| !known.contains(pack)) {
            return Err(not_found("pack", pack, known));
        }
        let actor = self.context.actor();
        let registry = self.registry.current()?;
        let visible = |ledger: &Ledger| registry.is_visible_to(&ledger.goal_id, actor.agent_id());
        let wanted = |ledger: &Ledger| {
            filter.goal_id.is_none_or(|id| ledger.goal_id == *id)
                && pack.as_ref().is_none_or(|pack| ledger.pack == *pack)
                && filter
                    .collection
                    .is_none_or(|name| ledger.collection == name)
        };
        Ok(all
            .into_iter()
            .filter(|ledger| visible(ledger) && wanted(ledger))
            .collect())
    }

    fn one_ledger(&self, filter: LedgerFilter<'_>) -> Result<Ledger> {
        let mut found = self.ledgers(filter)?;
        match (found.pop(), found.len()) {
            (Some(ledger), 0) => Ok(ledger),
            (None, _) => Err(Error::new(
                Code::NotFound,
                "no ledger with rows matches",
                "`loopx state list` shows the ledgers.",
            )),
            _ => Err(Error::new(
                Code::Usage,
                "several ledgers match",
                "Choose one with --goal-id, --pack and --collection; `loopx state list` shows \
                 them.",
            )),
        }
    }

    fn ledger_file(&self, name: LedgerName<'_>) -> PathBuf {
        self.context.location.folder().join(name.path())
    }

    fn list_ledgers(&self, filter: LedgerFilter<'_>) -> Result<Vec<LedgerSummary>> {
        let summary = |ledger: Ledger| {
            let path = self.context.location.show(&self.ledger_file(ledger.name()));
            LedgerSummary {
                goal_id: ledger.goal_id,
                pack: ledger.pack,
                collection: ledger.collection,
                row_count: ledger.row_count,
                path,
            }
        };
        Ok(self.ledgers(filter)?.into_iter().map(summary).collect())
    }

    /// The newest rows of one ledger, newest first.
    fn newest_rows(&self, filter: LedgerFilter<'_>, limit: usize) -> Result<Vec<Value>> {
        let query = RowQuery {
            descending: true,
            limit: Some(limit),
            ..RowQuery::default()
        };
        let page = self
            .storage
            .store()?
            .page_of_rows(&self.one_ledger(filter)?, &query)?;
        page.items
            .iter()
            .map(|row| serde_json::from_str(row).map_err(Error::internal))
            .collect()
    }

    /// Writes one ledger as JSON Lines to a new file, and gives its number of rows.
    fn export_ledger(&self, filter: LedgerFilter<'_>, path: &Path) -> Result<u32> {
        crate::backup::refuse_existing(path)?;
        let store = self.storage.store()?;
        let _snapshot = store.snapshot()?;
        let ledger = self.one_ledger(filter)?;
        files::create(path, |file| {
            let mut lines = BufWriter::new(file);
            store.write_ledger(&ledger, &mut lines, path)?;
            lines.flush().doing("write", path)
        })?;
        Ok(ledger.row_count)
    }

    /// Reads `file`, or else the pack's ledger files that the store has never seen, whole or not at
    /// all.
    fn import_ledgers(
        &self,
        filter: LedgerFilter<'_>,
        file: Option<&Path>,
    ) -> Result<Vec<Imported>> {
        let goal = self.goals.goal(filter.goal_id)?;
        let pack = self.registry.pack(filter.pack.unwrap_or_default())?;
        let terms = format!(
            "Store the rows of a ledger file as pack {}'s, in goal {}.",
            pack.name(),
            goal.id
        );
        let owner = self.context.confirm(&terms)?;
        // Refuse a pipe: the file is read twice, with the write lock held.
        if let Some(stream) =
            file.filter(|file| file.metadata().is_ok_and(|found| !found.is_file()))
        {
            let message = format!("{} is not a regular file", stream.display());
            let hint = "Save the rows to a file, and name that.";
            return Err(Error::new(Code::ImportInvalid, message, hint));
        }
        let declared = &pack.manifest.collections;
        let mut wanted: Vec<&Collection> = declared
            .iter()
            .filter(|collection| filter.collection.is_none_or(|name| collection.name == name))
            .collect();
        if wanted.is_empty() {
            let names = declared.iter().map(|collection| &collection.name);
            return Err(not_found(
                "collection",
                filter.collection.unwrap_or_default(),
                names,
            ));
        }
        if let Some(file) = file.filter(|_| wanted.len() > 1) {
            wanted = vec![ledger_file::collection_of(file, &wanted)?];
        }
        self.storage.write(|tx| {
            let mut imported = Vec::new();
            for collection in wanted {
                let name = LedgerName {
                    goal_id: &goal.id,
                    pack: pack.name(),
                    collection: &collection.name,
                };
                if let Some(path) = self.source_of(tx, name, file)? {
                    imported.push(self.import_rows(tx, owner, name, collection, &path)?);
                }
            }
            Ok(imported)
        })
    }

    /// The file to import into a ledger, if any. If the ledger's own file was never imported, it
    /// must go first, since any other import would overwrite it.
    fn source_of(
        &self,
        store: &Store,
        name: LedgerName<'_>,
        file: Option<&Path>,
    ) -> Result<Option<PathBuf>> {
        let own = self.ledger_file(name);
        let is_own = |file: &Path| file.canonicalize().ok() == own.canonicalize().ok();
        let folder = self.context.location.folder();
        if file.is_none_or(is_own) && store.needs_import(&folder, name)? {
            return Ok(Some(own));
        }
        store
            .check_imported(&folder, name)
            .map(|()| file.map(Into::into))
    }

    fn import_rows(
        &self,
        tx: &Tx<'_>,
        owner: Owner,
        LedgerName { goal_id, pack, .. }: LedgerName<'_>,
        collection: &Collection,
        path: &Path,
    ) -> Result<Imported> {
        let mut counts = Imported {
            collection: collection.name.clone(),
            ..Imported::default()
        };
        ledger_file::each_row(path, collection, |row| {
            match tx.import_row(owner, goal_id, pack, collection, &row)? {
                WriteStatus::Inserted => counts.inserted += 1,
                WriteStatus::Updated => counts.updated += 1,
                WriteStatus::Unchanged => counts.unchanged += 1,
            }
            Ok(())
        })?;
        let Imported {
            collection,
            inserted,
            updated,
            ..
        } = &counts;
        let summary =
            format!("{inserted} rows were added and {updated} updated in {pack}/{collection}");
        tx.log(&self.context.entry(Some(goal_id), "import", summary))
            .map(|_| counts)
    }
}
