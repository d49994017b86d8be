//! Runs a pack's `migrate` export over its rows of older schemas, and checks what comes back.

use loopx_api::{MigratedRow, RowChanges};
use loopx_kernel::pack::limits::Limits;
use loopx_kernel::pack::manifest::Collection;
use loopx_kernel::pack::rows::{Row, describe_key};
use loopx_kernel::safety::Secrets;
use loopx_kernel::{Code, Error, Result, Time};
use loopx_sandbox::{Call, Export};
use loopx_store::{Ledger, Rewrite, RowVersion, StoredRow, Tx};
use serde_json::Value;

use super::invocation::invalid_reply;
use super::reads::NoState;
use super::{Pack, trace};
use crate::context::RequestContext;
use crate::crash;

/// The most rows, and bytes of rows, that one call gets. Each call has the pack's whole limits.
const BATCH_ROWS: usize = 200;
const BATCH_BYTES: usize = 256 << 10;

/// The migration of one collection.
pub struct Migration<'a> {
    pub context: &'a RequestContext<'a>,
    pub pack: &'a Pack,
    pub collection: &'a Collection,
    pub limits: Limits,
    pub secrets: &'a Secrets,
}

/// A stored row that is to be migrated.
struct OldRow {
    version: RowVersion,
    key: String,
    value: Value,
}

impl Migration<'_> {
    /// Whether the row has one of the older schemas.
    pub fn applies_to(&self, row: &Value) -> bool {
        let mut ids = self.collection.migrates.iter();
        ids.any(|id| row["schema_version"] == **id)
    }

    /// Rewrites the ledger's rows in place. After an error, the transaction must not be committed.
    pub(super) fn run(&self, tx: &Tx<'_>, ledger: &Ledger, changes: &mut RowChanges) -> Result<()> {
        if self.collection.migrates.is_empty() {
            return Ok(());
        }
        let failed = |error: Error| {
            let (pack, version) = (self.pack.name(), &self.pack.manifest.version);
            let message = format!(
                "the migration of {pack} {version} failed in goal `{}`, so nothing was changed: \
                 {error}",
                ledger.goal_id
            );
            Error { message, ..error }
        };
        let (mut rewrite, mut batch, mut bytes) = (tx.rewrite(ledger), Vec::new(), 0);
        for version in tx.row_versions(ledger)? {
            let version = version?;
            let is_old = |row: &&StoredRow| self.collection.migrates.contains(&row.schema_id);
            let Some(row) = version.row.as_ref().filter(is_old) else {
                continue;
            };
            bytes += row.body.len();
            let value = serde_json::from_str(&row.body).map_err(Error::internal)?;
            let key = row.key.clone();
            batch.push(OldRow {
                version,
                key,
                value,
            });
            if batch.len() == BATCH_ROWS || bytes >= BATCH_BYTES {
                self.run_batch(&mut rewrite, &batch, changes)
                    .map_err(failed)?;
                (batch, bytes) = (Vec::new(), 0);
            }
        }
        self.run_batch(&mut rewrite, &batch, changes)
            .map_err(failed)?;
        match rewrite.finish()?.first() {
            Some(key) => Err(failed(Error::new(
                Code::PackIncompatible,
                format!("two rows would both become {}", self.describe(key)),
                "The pack's author must keep the keys apart, or one row would be lost.",
            ))),
            None => Ok(()),
        }
    }

    fn describe(&self, key: &str) -> String {
        describe_key(
            &self.collection.name,
            &serde_json::from_str(key).unwrap_or_default(),
        )
    }

    fn run_batch(
        &self,
        rewrite: &mut Rewrite<'_>,
        batch: &[OldRow],
        changes: &mut RowChanges,
    ) -> Result<()> {
        self.context.check_not_cancelled()?;
        let values = batch.iter().map(|old| old.value.clone()).collect();
        let rows = match (self.migrate(values), batch) {
            (Ok(rows), _) => rows,
            (Err(error), [old]) => {
                let message = format!("at {}: {error}", self.describe(&old.key));
                return Err(Error { message, ..error });
            }
            // One at a time finds the row that fails, and needs the least of each limit.
            (Err(_), _) => {
                return batch
                    .chunks(1)
                    .try_for_each(|one| self.run_batch(rewrite, one, changes));
            }
        };
        for (old, new) in batch.iter().zip(&rows) {
            let schema = &old.value["schema_version"];
            if !changes
                .examples
                .iter()
                .any(|it| it.before["schema_version"] == *schema)
            {
                let (before, after) = (old.value.clone(), new.value().clone());
                changes.examples.push(MigratedRow { before, after });
            }
            rewrite.set(&old.version, Some(new.into()))?;
            changes.migrated += 1;
        }
        crash::point("rows_migrated")
    }

    /// Takes each row through as many steps as it needs, and checks the results.
    pub fn migrate(&self, mut rows: Vec<Value>) -> Result<Vec<Row>> {
        for _ in &self.collection.migrates {
            let old: Vec<&mut Value> = rows.iter_mut().filter(|row| self.applies_to(row)).collect();
            if old.is_empty() {
                break;
            }
            let new = self.call(&old)?;
            old.into_iter()
                .zip(new)
                .for_each(|(place, row)| *place = row);
        }
        rows.into_iter()
            .map(|row| Row::check(self.collection, row))
            .collect()
    }

    fn call(&self, rows: &[&mut Value]) -> Result<Vec<Value>> {
        let (name, component) = (self.pack.name(), self.pack.component(self.context)?);
        if !component.exports().iter().any(|export| export == "migrate") {
            let message = format!("pack `{name}` lists `migrates`, and has no export `migrate`");
            let hint = "The pack's author must build it for the world `migrating-pack`.";
            return Err(Error::new(Code::PackInvalid, message, hint));
        }
        let json = serde_json::to_string(rows).map_err(Error::internal)?;
        let call = Call {
            pack: name,
            export: Export::Migrate {
                collection: &self.collection.name,
                rows: &json,
            },
            context: "{}",
            limits: &self.limits,
            // The time is fixed, so that what is committed is what the preview showed.
            now: Time::default(),
            seed: 0,
        };
        let outcome = component.call(&call, &mut NoState);
        trace::call(self.secrets, name, &self.limits, &outcome);
        let new: Vec<Value> = serde_json::from_str(&outcome.answer?.body)
            .map_err(|cause| invalid_reply(name, &cause.to_string()))?;
        if new.len() != rows.len() {
            let why = format!("it made {} row(s) of {}", new.len(), rows.len());
            return Err(invalid_reply(name, &why));
        }
        Ok(new)
    }
}
