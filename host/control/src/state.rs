//! Domain rows, as the owner lists, imports and exports them.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use loopx_kernel::actor::Owner;
use loopx_kernel::error::IoContext;
use loopx_kernel::names::not_found;
use loopx_kernel::pack::context::RowQuery;
use loopx_kernel::pack::manifest::Collection;
use loopx_kernel::{Code, Error, Result};
use loopx_store::files;
use loopx_store::{Ledger, LedgerName, Store, Tx, WriteStatus, ledger_file};
use serde::Serialize;
use serde_json::Value;

use crate::Project;

#[derive(Clone, Debug, Serialize)]
pub struct LedgerSummary {
    pub goal_id: String,
    pub pack: String,
    pub collection: String,
    pub row_count: u32,
    pub path: String,
}

/// Which ledgers a verb is about. What is left out matches all.
#[derive(Clone, Copy, Debug, Default)]
pub struct LedgerFilter<'a> {
    pub goal_id: Option<&'a str>,
    pub pack: Option<&'a str>,
    pub collection: Option<&'a str>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Imported {
    pub collection: String,
    pub inserted: u64,
    pub updated: u64,
    pub unchanged: u64,
}

impl Project {
    fn ledgers(&self, filter: LedgerFilter<'_>) -> Result<Vec<Ledger>> {
        filter.goal_id.map(|id| self.goal(Some(id))).transpose()?;
        let (all, pack) = (
            self.store()?.ledgers()?,
            filter.pack.map(|name| name.replace('-', "_")),
        );
        // A removed pack's rows are still there to read.
        let known: Vec<String> = self
            .pack_names()?
            .into_iter()
            .chain(all.iter().map(|ledger| ledger.pack.clone()))
            .collect();
        if let Some(pack) = pack.as_ref().filter(|pack| !known.contains(pack)) {
            return Err(not_found("pack", pack, known));
        }
        let actor = self.actor();
        let registry = self.registry()?;
        let visible = |ledger: &Ledger| registry.lets_see(&ledger.goal_id, actor.agent_id());
        let wanted = |ledger: &Ledger| {
            filter.goal_id.is_none_or(|id| ledger.goal_id == id)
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
                "Choose one with --goal-id, --pack and --collection; `loopx state list` shows them.",
            )),
        }
    }

    fn ledger_file(&self, name: LedgerName<'_>) -> PathBuf {
        self.location.folder().join(name.path())
    }

    pub fn list_ledgers(&self, filter: LedgerFilter<'_>) -> Result<Vec<LedgerSummary>> {
        let summary = |ledger: Ledger| {
            let path = self.location.show(&self.ledger_file(ledger.name()));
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
    pub fn newest_rows(&self, filter: LedgerFilter<'_>, limit: usize) -> Result<Vec<Value>> {
        let query = RowQuery {
            descending: true,
            limit: Some(limit),
            ..RowQuery::default()
        };
        let page = self
            .store()?
            .page_of_rows(&self.one_ledger(filter)?, &query)?;
        page.items
            .iter()
            .map(|row| serde_json::from_str(row).map_err(Error::internal))
            .collect()
    }

    /// Writes one ledger as JSON Lines to a new file, and gives its number of rows.
    pub fn export_ledger(&self, filter: LedgerFilter<'_>, path: &Path) -> Result<u32> {
        crate::backup::refuse_existing(path)?;
        let store = self.store()?;
        let _snapshot = store.snapshot()?;
        let ledger = self.one_ledger(filter)?;
        files::create(path, |file| {
            let mut lines = BufWriter::new(file);
            store.write_ledger(&ledger, &mut lines, path)?;
            lines.flush().doing("write", path)
        })?;
        Ok(ledger.row_count)
    }

    /// Reads `file`, or else the pack's ledger files that the store has never seen, whole or not at all.
    pub fn import_ledgers(
        &self,
        filter: LedgerFilter<'_>,
        file: Option<&Path>,
    ) -> Result<Vec<Imported>> {
        let (goal, pack) = (
            self.goal(filter.goal_id)?,
            self.pack(filter.pack.unwrap_or_default())?,
        );
        let what = format!(
            "Store the rows of a ledger file as pack {}'s, in goal {}.",
            pack.name(),
            goal.id
        );
        let owner = self.owner("state import", &what)?;
        // It is read twice, and while writers wait.
        if let Some(stream) =
            file.filter(|file| file.metadata().is_ok_and(|found| !found.is_file()))
        {
            let message = format!("{} is not a regular file", stream.display());
            return Err(Error::new(
                Code::ImportInvalid,
                message,
                "Save the rows to a file, and name that.",
            ));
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
        self.write(|tx| {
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

    /// The file to import into a ledger, if any. Its own unseen file comes before any other, which would replace it.
    fn source_of(
        &self,
        store: &Store,
        name: LedgerName<'_>,
        file: Option<&Path>,
    ) -> Result<Option<PathBuf>> {
        let own = self.ledger_file(name);
        let is_own = |file: &Path| file.canonicalize().ok() == own.canonicalize().ok();
        match store.check_imported(&self.location.folder(), name) {
            Ok(()) => Ok(file.map(Into::into)),
            Err(unseen) if unseen.code == Code::LedgerNeedsImport && file.is_none_or(is_own) => {
                Ok(Some(own))
            }
            Err(error) => Err(error),
        }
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
        tx.log(&self.entry(Some(goal_id), "import", summary))
            .map(|_| counts)
    }
}
