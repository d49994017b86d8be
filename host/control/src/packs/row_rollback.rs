//! Returns a pack's rows to the newest versions that an earlier component can read.

use loopx_api::{MAX_NAMED_ROWS, RowChanges};
use loopx_kernel::Result;
use loopx_kernel::pack::manifest::Collection;
use loopx_kernel::pack::rows::describe_key;
use loopx_store::{Ledger, RowVersion, StoredRow, Tx};

use super::versions::why_unreadable;

/// Rolls one ledger back. `declared` is its collection in the earlier component, if that has it.
pub(super) fn roll_back(
    tx: &Tx<'_>,
    ledger: &Ledger,
    declared: Option<&Collection>,
    changes: &mut RowChanges,
) -> Result<()> {
    let upgrades = tx.upgrade_versions(&ledger.pack)?;
    let mut leave_behind = |key: &str, what: &str| {
        changes.left_behind += 1;
        if changes.left_behind_rows.len() < MAX_NAMED_ROWS {
            let key = serde_json::from_str(key).unwrap_or_default();
            let (row, goal_id) = (describe_key(&ledger.collection, &key), &ledger.goal_id);
            changes
                .left_behind_rows
                .push(format!("{row}, in goal {goal_id}: {what}"));
        }
    };
    let (mut rewrite, mut restored) = (tx.rewrite(ledger), 0);
    for current in tx.row_versions(ledger)? {
        let current = current?;
        let (earlier, skipped_work) = newest_usable(tx, &current, declared, &upgrades)?;
        if earlier == current.row {
            continue;
        }
        if let Some(row) = current.row.as_ref().filter(|_| skipped_work) {
            let what = if earlier.is_some() {
                "its later changes"
            } else {
                "the whole row"
            };
            leave_behind(&row.key, what);
        }
        restored += u64::from(earlier.is_some());
        rewrite.set(&current, earlier)?;
    }
    for key in rewrite.finish()? {
        restored -= 1;
        leave_behind(&key, "a second row that had this key");
    }
    changes.restored += restored;
    Ok(())
}

/// The row's newest version that the component can read or migrate, and whether the pack's own work
/// came after it. A row that the pack deleted stays deleted.
fn newest_usable(
    tx: &Tx<'_>,
    current: &RowVersion,
    declared: Option<&Collection>,
    upgrades: &[i64],
) -> Result<(Option<StoredRow>, bool)> {
    let (mut next, mut skipped_work) = (Some(current.clone()), false);
    while let Some(version) = next {
        let is_work = !upgrades.contains(&version.version);
        let is_usable = match &version.row {
            None => is_work,
            Some(row) if declared.is_some_and(|it| it.migrates.contains(&row.schema_id)) => is_work,
            Some(row) => why_unreadable(declared, row)?.is_none(),
        };
        if is_usable {
            return Ok((version.row, skipped_work));
        }
        skipped_work |= is_work;
        next = tx.version_before(&version)?;
    }
    Ok((None, skipped_work))
}
