//! Checks the files that are made from the store, and unexpected files among them.

use std::path::Path;

use loopx_api::CheckStatus;
use loopx_kernel::{Code, Error, Result};
use loopx_store::{LedgerName, Store, files};

use super::{Doctor, Findings, command};

pub(super) fn examine(doctor: &Doctor<'_>, findings: &mut Findings) -> Result<String> {
    let (folder, store) = (doctor.context.location.folder(), doctor.storage.store()?);
    store
        .audit_ledgers()
        .unwrap_or_else(|error| findings.fail(error));
    let stale = store.stale_ledgers()?.len();
    // An edited file that this moves aside is reported below, with any earlier ones.
    if let Err(error) = store.project_ledgers() {
        findings.fail(not_rebuilt(error));
    }
    if doctor.registry.current().is_ok() && Store::exists(&folder) {
        let failures = store
            .goal_ids()?
            .into_iter()
            .filter_map(|goal_id| doctor.projections.write_goal_page(&goal_id).err());
        failures.for_each(|error| findings.fail(not_rebuilt(error)));
    }
    for part in ["domain-state", "goals"].map(|part| folder.join(part)) {
        for name in files::all_in(&part)? {
            examine_file(doctor, &part.join(&name), findings);
            if part.ends_with("domain-state") {
                examine_ledger(doctor, &name, findings)?;
            }
        }
    }
    Ok(format!(
        "{} ledger(s) are up to date; {stale} had to be rebuilt",
        store.ledgers()?.len()
    ))
}

fn not_rebuilt(error: Error) -> Error {
    if error.code != Code::IoFailed {
        return error;
    }
    let hint = "Free some disk space, give this user access, or move away what is in the way; any \
                command then rebuilds it.";
    let message = format!("a file is behind the store: {error}");
    Error::new(error.code, message, hint)
}

fn examine_file(doctor: &Doctor<'_>, path: &Path, findings: &mut Findings) {
    let shown = doctor.context.location.show(path);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let remove = command(["rm", &path.to_string_lossy()]);
    if path
        .extension()
        .is_some_and(|end| end.to_string_lossy().starts_with("changed-"))
    {
        let message =
            format!("{shown} holds changes made outside loopx, which the store does not have");
        let hint = format!(
            "Copy what you need from it (`state import --pack` reads rows), then run `{remove}`."
        );
        findings.add(CheckStatus::Failed, message, hint);
    } else if name.starts_with(".loopx-") && name.ends_with(".tmp") {
        let message = format!("{shown} is left from a write that was cut off");
        findings.add(CheckStatus::Warning, message, format!("Run `{remove}`."));
    }
}

/// `name` is a path below `domain-state`.
fn examine_ledger(doctor: &Doctor<'_>, name: &Path, findings: &mut Findings) -> Result<()> {
    let parts: Vec<&str> = name
        .to_str()
        .and_then(|name| name.strip_suffix(".jsonl"))
        .unwrap_or_default()
        .split('/')
        .collect();
    let [goal_id, pack, collection] = parts[..] else {
        return Ok(());
    };
    let goal_id = &goal_id.into();
    let ledger = LedgerName {
        goal_id,
        pack,
        collection,
    };
    let Err(mut error) = doctor
        .storage
        .store()?
        .check_imported(&doctor.context.location.folder(), ledger)
    else {
        return Ok(());
    };
    let declared = doctor
        .registry
        .pack(pack)
        .is_ok_and(|found| found.name() == pack && found.manifest.collection(collection).is_some());
    if let Err(obstacle) = doctor.goals.goal(Some(goal_id)) {
        error.hint = format!("It cannot be imported yet: {obstacle}. {}", obstacle.hint);
    } else if !declared {
        error.hint = "No pack here declares that collection. Add the pack, or move the file out \
                      of `.loopx`."
            .into();
    }
    findings.fail(error);
    Ok(())
}
