//! `.loopx/local/`: the only place for raw logs, command lines, private paths and provider replies.

use std::fs;
use std::path::PathBuf;

use loopx_kernel::error::IoContext;
use loopx_kernel::{Code, Error, Result, TurnId, digest};
use loopx_store::files::{self, Durability};

pub struct Local(pub PathBuf);

impl Local {
    /// Keeps bytes under their digest, which is all that the store needs to hold.
    pub fn keep(&self, bytes: &[u8]) -> Result<String> {
        let digest = digest::of_bytes(bytes);
        if self.kept(&digest).is_err() {
            files::replace(&self.content(&digest), bytes, Durability::Synced)?;
        }
        Ok(digest)
    }

    pub fn kept(&self, digest: &str) -> Result<Vec<u8>> {
        let path = self.content(digest);
        let bytes = fs::read(&path).doing("read", &path)?;
        if digest::of_bytes(&bytes) != digest {
            let message = format!("{} was changed", path.display());
            let hint = "Restore it from a backup, or redo what made it.";
            return Err(Error::new(Code::Conflict, message, hint));
        }
        Ok(bytes)
    }

    pub fn content(&self, digest: &str) -> PathBuf {
        self.0.join("content").join(digest)
    }

    pub fn turn_file(&self, turn_id: &TurnId, name: &str) -> PathBuf {
        self.0.join("turns").join(turn_id.as_str()).join(name)
    }

    /// The folder of every turn's change set.
    pub fn change_sets(&self) -> PathBuf {
        self.0.join("changes")
    }

    pub fn change_set(&self, turn_id: &TurnId) -> PathBuf {
        self.change_sets().join(turn_id.as_str())
    }

    /// A turn's changes to build folders.
    pub fn build_output(&self, turn_id: &TurnId) -> PathBuf {
        self.change_set(turn_id).join("build")
    }

    /// The folder of every workspace. An executor's has the name of its turn.
    pub fn workspaces(&self) -> PathBuf {
        self.0.join("workspaces")
    }

    /// The output of a check that runs outside a turn.
    pub fn check_log(&self, name: &str) -> PathBuf {
        self.0.join("checks").join(format!("{name}.log"))
    }

    pub fn lock(&self, name: &str) -> PathBuf {
        self.0.join("locks").join(name)
    }
}
