//! Backs up and restores a whole project.

mod archive;
pub mod automatic;
pub mod last_seen;
pub mod restore;
pub(crate) mod sent;

use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind};
use std::path::{Path, PathBuf};

use loopx_api::Backup;
use loopx_kernel::collaboration::Message;
use loopx_kernel::error::IoContext;
use loopx_kernel::names::is_id;
use loopx_kernel::record::Record;
use loopx_kernel::turn::Turn;
use loopx_kernel::{AgentId, Code, Error, Result, digest};
use loopx_store::restore::{CHANGE_SETS, EFFECTS, MESSAGES, REGISTRY, TURNS};
use loopx_store::{Store, files};

use self::last_seen::StoreWatch;
use crate::context::RequestContext;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

/// Command lines, documents and the like, each under its digest.
pub(crate) const CONTENT: &str = "local/content";

/// Whether a file of this name in `.loopx` belongs in a backup. Logs, locks and workspaces do not.
fn belongs_in_backup(name: &str) -> bool {
    match name.split('/').collect::<Vec<_>>()[..] {
        [Store::FILE | REGISTRY] => true,
        ["packs", file] => file.strip_suffix(".wasm").is_some_and(digest::is_digest),
        ["local", "content", file] => digest::is_digest(file),
        ["local", "effects" | "turns" | "messages", id, file] => {
            is_id(id)
                && is_id(file)
                && file != "lock"
                && !file.ends_with(".log")
                && !file.ends_with(".part")
        }
        ["local", "changes", id, "changes.json"] => is_id(id),
        ["local", "changes", id, "new" | "old", ref path @ ..] => {
            let is_plain = |part: &&str| !["", ".", ".."].contains(part);
            is_id(id) && !path.is_empty() && path.iter().all(is_plain) && archive::can_name(name)
        }
        _ => false,
    }
}

pub(crate) fn check_sound(store: &Store) -> Result<()> {
    store
        .damage()?
        .map_or(Ok(()), |fault| Err(Store::damaged(&fault)))
}

/// The folder in `part` of each live record.
fn unfinished<R: Record>(store: &Store, part: &str) -> Result<Vec<PathBuf>> {
    let live = store
        .scopes::<R>()?
        .iter()
        .map(|scope| store.live::<R>(scope))
        .collect::<Result<Vec<_>>>()?;
    Ok(live
        .iter()
        .flatten()
        .map(|record| Path::new(part).join(record.id().as_ref()))
        .collect())
}

/// Whether a file that is named by its digest has other bytes.
fn is_changed(folder: &Path, name: &str) -> bool {
    let stem = name
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .trim_end_matches(".wasm");
    digest::is_digest(stem)
        && fs::read(folder.join(name)).is_ok_and(|bytes| digest::of_bytes(bytes) != stem)
}

/// Writes the backup of a `.loopx` folder to a new file. Also gives the damaged files that it left
/// out.
fn write_backup(folder: &Path, registry: &Path, path: &Path) -> Result<(Backup, Vec<String>)> {
    let (store, writers) = (Store::open(folder)?, Store::open(folder)?);
    check_sound(&store)?;
    let names_in = |part: &Path| -> Result<Vec<String>> {
        let found = files::all_in(&folder.join(part))?;
        let names = found
            .iter()
            .filter_map(|name| part.join(name).into_os_string().into_string().ok());
        Ok(names.filter(|name| belongs_in_backup(name)).collect())
    };
    let open = |source: &Path| match File::open(source) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some).doing("read", source),
    };
    let (mut file_count, mut damaged) = (0, Vec::new());
    files::create(path, |draft| {
        let mut archive = archive::Writer::new(BufWriter::new(draft)).doing("write", path)?;
        let mut add = |name: &str, file: Option<File>| {
            file.map_or(Ok(()), |file| {
                archive.add(name, file).map(|()| file_count += 1)
            })
            .doing("write", path)
        };
        // Block writers while the files that change with the store are read. The others are only
        // added to.
        let copy = writers.write(|_| {
            add(REGISTRY, open(registry)?)?;
            for part in [
                unfinished::<Turn>(&store, TURNS)?,
                unfinished::<Turn>(&store, CHANGE_SETS)?,
                unfinished::<Message>(&store, MESSAGES)?,
            ]
            .concat()
            {
                names_in(&part)?
                    .iter()
                    .try_for_each(|name| add(name, open(&folder.join(name))?))?;
            }
            store.copy_in(files::create_parent(path)?)
        })?;
        add(Store::FILE, Some(copy))?;
        for part in ["packs", CONTENT, EFFECTS] {
            for name in names_in(Path::new(part))? {
                // Leave out a damaged file, or a restore would replace a sound copy with it.
                if is_changed(folder, &name) {
                    damaged.push(name);
                } else {
                    add(&name, open(&folder.join(&name))?)?;
                }
            }
        }
        archive.finish().doing("write", path)
    })?;
    Ok((
        Backup {
            store_id: store.id()?,
            file_count,
            replaced: None,
        },
        damaged,
    ))
}

pub(crate) fn refuse_existing(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        let message = format!("{} exists already", path.display());
        let hint = "Name a new file; nothing is overwritten.";
        return Err(Error::new(Code::Conflict, message, hint));
    }
    Ok(())
}

/// Writes backups.
pub struct Backups<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) watch: &'a StoreWatch<'a>,
    pub(crate) storage: &'a Storage<'a>,
}

impl Backups<'_> {
    /// Writes the whole project to a new file, while others go on working. The registry need not be
    /// valid.
    pub fn back_up(&self, path: &Path) -> Result<Backup> {
        refuse_existing(path)?;
        if let Some(agent) = self.context.actor().agent_id() {
            self.check_may_read_all(agent)?;
        }
        self.watch.check_store_is_not_lost()?;
        let folder = self.context.location.folder();
        if !Store::exists(&folder) {
            self.storage.require_registry()?;
            self.storage.durable_store()?;
        }
        let (backup, damaged) = write_backup(&folder, &self.context.location.registry, path)?;
        for name in damaged {
            self.context.warn(format!(
                "{name} is damaged, and was left out; see `loopx doctor`"
            ));
        }
        if !self.context.location.registry.exists() {
            self.context
                .warn("there is no registry, so the backup has none");
        }
        Ok(backup)
    }

    fn check_may_read_all(&self, agent_id: &AgentId) -> Result<()> {
        self.registry
            .current()?
            .goals
            .iter()
            .try_for_each(|goal| goal.check_agent(Some(agent_id)))?;
        if self.storage.store()?.scopes::<Message>()?.is_empty() {
            return Ok(());
        }
        let message =
            "a backup holds every request and conversation, and an agent may read only its own";
        let hint = "Ask the owner to run it, or export one ledger with --pack.";
        Err(Error::new(Code::OwnerOnly, message, hint))
    }
}
