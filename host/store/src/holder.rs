//! Keeps a store on a network file system to one machine.
//!
//! SQLite's write-ahead log is coordinated through shared memory, which two machines do not share.
//! Some network file systems do not share locks either, so the holder is written in a file.

use std::fs;
use std::path::Path;

use loopx_kernel::error::IoContext;
use loopx_kernel::safety::clip;
use loopx_kernel::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use crate::files::{self, Durability};

const FILE: &str = "local/holder";

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Holder {
    machine: String,
    boot_id: Option<String>,
    /// Whether it reaches the folder over a network. The file server itself does not.
    on_network: bool,
}

/// Makes this machine the holder of the `.loopx` folder, unless another may be using it.
pub(crate) fn claim(folder: &Path) -> Result<()> {
    let (machine, boot_id) = (loopx_os::host_name(), loopx_os::boot_id());
    claim_as(
        &Holder {
            machine,
            boot_id,
            on_network: loopx_os::is_on_network(folder),
        },
        folder,
    )
}

fn claim_as(me: &Holder, folder: &Path) -> Result<()> {
    let (path, json) = (
        folder.join(FILE),
        serde_json::to_vec(me).map_err(Error::internal)?,
    );
    if !path.exists() {
        // If two machines race, one fails here and reads the other's name below.
        files::create(&path, |mut file| {
            std::io::Write::write_all(&mut file, &json).doing("write", &path)
        })
        .ok();
    }
    // If the file cannot be created, the folder is read-only and no commit can happen.
    let Ok(found) = fs::read(&path) else {
        return Ok(());
    };
    let holder: Holder = serde_json::from_slice(&found).unwrap_or_default();
    let is_me =
        holder.machine == me.machine || (me.boot_id.is_some() && holder.boot_id == me.boot_id);
    if !is_me && (holder.on_network || me.on_network) {
        let name = clip(&holder.machine, 100);
        let message =
            format!("the store is on a network file system, and machine `{name}` holds it");
        let hint = format!(
            "Run loopx there. To move the store here, stop every loopx there and delete \
             `.loopx/{FILE}`."
        );
        return Err(Error::new(Code::StoreHeld, message, hint));
    }
    if holder != *me {
        files::replace(&path, &json, Durability::Synced).ok();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine(name: &str, on_network: bool) -> Holder {
        Holder {
            machine: name.into(),
            boot_id: Some(format!("boot of {name}")),
            on_network,
        }
    }

    #[test]
    fn a_second_machine_is_refused_if_either_is_on_the_network() {
        for (first, second) in [(true, true), (true, false), (false, true), (false, false)] {
            let folder = tempfile::tempdir().unwrap();
            claim_as(&machine("login1", first), folder.path()).unwrap();
            let refusal = claim_as(&machine("login2", second), folder.path()).err();
            assert_eq!(
                refusal.is_some_and(|it| it.message.contains("`login1`")),
                first || second
            );
            claim_as(&machine("login1", first), folder.path()).unwrap();
        }
    }

    #[test]
    fn a_container_or_a_reboot_is_no_other_machine() {
        let (folder, host) = (tempfile::tempdir().unwrap(), || machine("login1", true));
        claim_as(
            &Holder {
                boot_id: Some("earlier".into()),
                ..host()
            },
            folder.path(),
        )
        .unwrap();
        claim_as(&host(), folder.path()).unwrap();
        claim_as(
            &Holder {
                machine: "container".into(),
                ..host()
            },
            folder.path(),
        )
        .unwrap();
    }
}
