//! What this user has accepted, as files in their state folder: components, stores and installs.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use loopx_kernel::collaboration::{Message, SourceGrant};
use loopx_kernel::error::IoContext;
use loopx_kernel::gate::{Gate, GateStatus};
use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::record::Record;
use loopx_kernel::todo::{Check, Todo};
use loopx_kernel::turn::{Executor, Turn};
use loopx_kernel::{Code, Error, Result, digest};
use loopx_os as os;
use loopx_store::files::Durability;
use loopx_store::{Store, files};
use serde_json::Value;

use crate::context::RequestContext;

/// The store's note that says that its user kept a record of accepted authority.
pub(crate) const HAS_RECORD: &str = "authority_recorded";

/// Reads and writes those files.
pub struct Trust<'a> {
    pub(crate) context: &'a RequestContext<'a>,
}

impl Trust<'_> {
    /// The state folder, unless this user has none that can be used. Nothing is remembered then.
    pub(crate) fn folder(&self) -> Option<&Path> {
        let folder = self.context.host.state_folder.as_deref()?;
        (folder.is_dir() || os::create_private_dir(folder).is_ok()).then_some(folder)
    }

    pub(crate) fn require_folder(&self) -> Result<&Path> {
        self.folder().ok_or_else(|| {
            let message = "this user has no state folder that can be written to";
            Error::new(Code::IoFailed, message, "Set HOME or XDG_STATE_HOME.")
        })
    }

    /// The record of the owner's consent to an entry, for the project in `root`.
    pub(crate) fn install_file(&self, root: &Path, name: &str) -> Result<PathBuf> {
        let key = digest::of_json(&(root.to_string_lossy(), name));
        Ok(self.require_folder()?.join("installs").join(key))
    }

    /// Whether this user has added or accepted the component, in any project.
    pub(crate) fn knows_component(&self, sha256: &str) -> bool {
        self.folder()
            .is_none_or(|folder| folder.join("components").join(sha256).is_file())
    }

    /// The manifest of a component that this user knows. It takes no compiling.
    pub(crate) fn manifest_of(&self, sha256: &str) -> Option<Arc<Manifest>> {
        let json = fs::read(self.folder()?.join("components").join(sha256)).ok()?;
        serde_json::from_slice(&json).ok()
    }

    pub(crate) fn accept_component(&self, sha256: &str, manifest: &Manifest) -> Result<()> {
        let json = serde_json::to_vec(manifest).map_err(Error::internal)?;
        self.write(&Path::new("components").join(sha256), &json)
    }

    fn store_file(store: &Store) -> Result<PathBuf> {
        Ok(Path::new("stores").join(digest::of_bytes(store.id()?)))
    }

    /// The folder in which this user last had the store, if it is theirs.
    pub(crate) fn home_of(&self, store: &Store) -> Option<PathBuf> {
        let path = self.folder()?.join(Self::store_file(store).ok()?);
        fs::read_to_string(path).ok().map(Into::into)
    }

    /// Whether this user made the store, or has accepted it.
    pub(crate) fn owns(&self, store: &Store) -> Result<bool> {
        Ok(match self.folder() {
            Some(_) => self.home_of(store).is_some(),
            None => store.note(HAS_RECORD)?.is_none(),
        })
    }

    pub(crate) fn accept_store(&self, store: &Store) -> Result<()> {
        self.write(
            &Self::store_file(store)?,
            self.context.location.root.to_string_lossy().as_bytes(),
        )
    }

    /// Refuses `what`, such as "a command", if it comes from someone else's store.
    pub(crate) fn check_owns(&self, store: &Store, what: &str) -> Result<()> {
        if self.owns(store)? {
            return Ok(());
        }
        Err(Error::pending(format!(
            "this needs {what} from a store that this user has not accepted"
        )))
    }

    /// Writes a file at this path in the state folder.
    pub(crate) fn write(&self, name: &Path, bytes: &[u8]) -> Result<()> {
        let Some(path) = self.folder().map(|folder| folder.join(name)) else {
            return Ok(());
        };
        let parent = path.parent().unwrap_or(&path);
        os::create_private_dir(parent).doing("create", parent)?;
        files::replace(&path, bytes, Durability::Synced)
    }

    /// The commands and grants that would count if this user accepted the store. None if it is
    /// theirs.
    pub(crate) fn inherited(&self, store: &Store) -> Result<Vec<String>> {
        let mut found = Vec::new();
        if self.owns(store)? {
            return Ok(found);
        }
        let mut runs = |id: &str, digest: &str| {
            let kept = self.context.local().kept(digest).unwrap_or_default();
            let argv = serde_json::from_slice::<Value>(&kept).unwrap_or_default()["argv"].take();
            found.push(format!("{id} runs the command {argv}"));
        };
        for todo in store.every_live::<Todo>()? {
            let polls = todo.handle.iter().flat_map(|handle| &handle.poll);
            for check in todo.check().into_iter().chain(polls) {
                if let Check::Command(digest) = check {
                    runs(&todo.todo_id, digest);
                }
            }
        }
        for turn in store.every_live::<Turn>()? {
            if let Executor::Command(digest) = &turn.executor {
                runs(&turn.turn_id, digest);
            }
        }
        for gate in store
            .every::<Gate>()?
            .iter()
            .filter(|it| it.status == GateStatus::Approved)
        {
            let terms = gate
                .terms()
                .filter(|_| gate.grant.iter().any(|it| it.ended.is_none()));
            found.extend(terms.map(|terms| format!("{} was approved: {terms}", gate.gate_id)));
        }
        for SourceGrant { from, to, .. } in store.every_live()? {
            found.push(format!("{from} may send requests to {to}"));
        }
        let queued = store.every_live::<Message>()?.into_iter();
        found.extend(queued.map(|it| format!("{} is queued for {}", it.message_id, it.scope())));
        Ok(found)
    }
}
