//! The command lines, documents and messages that are kept under their digests.

use std::fs;

use loopx_api::CheckStatus;
use loopx_kernel::digest::is_digest;
use loopx_kernel::error::IoContext;
use loopx_kernel::gate::Gate;
use loopx_kernel::intent::Intent;
use loopx_kernel::todo::{Check, Todo};
use loopx_kernel::{Result, digest};
use loopx_store::{Store, files};

use super::{Doctor, Findings, command};
use crate::backup::CONTENT;

/// Each file is named by the digest of its bytes.
pub(super) fn examine(doctor: &Doctor<'_>, findings: &mut Findings) -> Result<String> {
    let folder = doctor.context.location.folder().join(CONTENT);
    // Read the records first, since a file is stored before the record that needs it. An unreadable
    // store is another check's finding.
    let needed = needed(doctor).unwrap_or_default();
    let names = files::all_in(&folder)?;
    let digests: Vec<&str> = names
        .iter()
        .filter_map(|name| name.to_str())
        .filter(|name| is_digest(name))
        .collect();
    for digest in &digests {
        let path = folder.join(digest);
        match fs::read(&path).doing("read", &path) {
            Ok(bytes) if digest::of_bytes(&bytes) == *digest => {}
            Err(error) => findings.fail(error),
            Ok(_) => {
                let message = format!(
                    "{} no longer has the bytes that were kept",
                    doctor.context.location.show(&path)
                );
                let hint = format!(
                    "Put a sound copy back, or run `{}` and redo what needs it: a todo's command, \
                     a draft or a message.",
                    command(["rm", &path.to_string_lossy()])
                );
                findings.add(CheckStatus::Failed, message, hint);
            }
        }
    }
    for (user, digest) in needed {
        if !digests.contains(&digest.as_str()) {
            let message = format!(
                "{user} needs {}, which is missing",
                doctor.context.location.show(&folder.join(&digest))
            );
            let hint = "Put it back from a backup, or give up what needs it: supersede the todo, \
                        or reject the gate.";
            findings.add(CheckStatus::Failed, message, hint);
        }
    }
    Ok(format!(
        "{} kept file(s) match their digests",
        digests.len()
    ))
}

/// The id of each unfinished thing that needs a kept file, and that file's digest.
fn needed(doctor: &Doctor<'_>) -> Result<Vec<(String, String)>> {
    let (folder, mut needed) = (doctor.context.location.folder(), Vec::new());
    if !Store::exists(&folder) {
        return Ok(needed);
    }
    let store = doctor.watch.open_checked_store()?;
    for goal_id in store.goal_ids()? {
        for todo in store.live::<Todo>(&goal_id)? {
            for check in todo
                .check()
                .into_iter()
                .chain(todo.handle.iter().flat_map(|handle| &handle.poll))
            {
                if let Check::Command(digest) = check {
                    needed.push((todo.todo_id.to_string(), digest.clone()));
                }
            }
        }
        let gates = store.live::<Gate>(&goal_id)?;
        let intents = store.live::<Intent>(&goal_id)?;
        needed.extend(
            gates
                .into_iter()
                .filter_map(|gate| Some((gate.gate_id.to_string(), gate.grant?.content?.digest))),
        );
        needed.extend(intents.into_iter().filter_map(|write| {
            Some((write.receipt.effect_ref.to_string(), write.content?.digest))
        }));
    }
    Ok(needed)
}
