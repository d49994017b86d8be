//! Backs up and restores a whole project.

mod archive;

use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind};
use std::path::{Path, PathBuf};

use loopx_kernel::collaboration::Message;
use loopx_kernel::error::IoContext;
use loopx_kernel::names::is_id;
use loopx_kernel::record::Record;
use loopx_kernel::turn::Turn;
use loopx_kernel::{Code, Error, Result, digest, safety};
use loopx_store::restore::{EFFECTS, MESSAGES, REGISTRY, Restore, TURNS};
use loopx_store::{Store, files};
use serde::Serialize;
use tempfile::NamedTempFile;

use crate::{Project, crash};

/// Command lines, documents and the like, each under its digest.
pub(crate) const CONTENT: &str = "local/content";

#[derive(Clone, Debug, Serialize)]
pub struct Backup {
    pub store_id: String,
    pub file_count: usize,
    /// After a restore: the folder that holds what was replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaced: Option<String>,
}

/// Whether a file of this name in `.loopx` belongs in a backup. Logs, locks and jobs' workspaces do not.
fn belongs(name: &str) -> bool {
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
        .map(|record| Path::new(part).join(record.id()))
        .collect())
}

/// Only this user can read it: it holds command lines and documents.
fn draft_beside(path: &Path) -> Result<NamedTempFile> {
    let folder = files::create_parent(path)?;
    tempfile::Builder::new()
        .prefix(".loopx-")
        .suffix(".tmp")
        .tempfile_in(folder)
        .doing("write", path)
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

/// Writes the backup of a `.loopx` folder to a draft beside `path`.
fn pack_up(
    project: &Project,
    folder: &Path,
    registry: &Path,
    path: &Path,
) -> Result<(NamedTempFile, Backup)> {
    let (store, writers) = (Store::open(folder)?, Store::open(folder)?);
    check_sound(&store)?;
    let (draft, copy) = (draft_beside(path)?, draft_beside(path)?);
    let mut archive = archive::Writer::new(BufWriter::new(draft.as_file())).doing("write", path)?;
    let mut file_count = 0;
    let mut add = |name: &str, source: &Path| match File::open(source) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        opened => archive
            .add(name, opened.doing("read", source)?)
            .map(|()| file_count += 1)
            .doing("write", path),
    };
    let names_in = |part: &Path| -> Result<Vec<String>> {
        let found = files::all_in(&folder.join(part))?;
        let names = found
            .iter()
            .filter_map(|name| part.join(name).into_os_string().into_string().ok());
        Ok(names.filter(|name| belongs(name)).collect())
    };
    // Writers wait while all that changes along with the store is read. The other files are only ever added to.
    writers.write(|_| {
        store.copy_to(copy.path())?;
        add(REGISTRY, registry)?;
        for part in [
            unfinished::<Turn>(&store, TURNS)?,
            unfinished::<Message>(&store, MESSAGES)?,
        ]
        .concat()
        {
            names_in(&part)?
                .iter()
                .try_for_each(|name| add(name, &folder.join(name)))?;
        }
        Ok(())
    })?;
    add(Store::FILE, copy.path())?;
    for part in ["packs", CONTENT, EFFECTS] {
        for name in names_in(Path::new(part))? {
            // A restore would put it in place of a sound copy.
            if is_changed(folder, &name) {
                project.warn(format!(
                    "{name} is damaged, and was left out; see `loopx doctor`"
                ));
            } else {
                add(&name, &folder.join(&name))?;
            }
        }
    }
    if !registry.exists() {
        project.warn("there is no registry, so the backup has none");
    }
    archive
        .finish()
        .and_then(|()| draft.as_file().sync_all())
        .doing("write", path)?;
    Ok((
        draft,
        Backup {
            store_id: store.id()?,
            file_count,
            replaced: None,
        },
    ))
}

pub(crate) fn refuse_existing(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        let message = format!("{} exists already", path.display());
        return Err(Error::new(
            Code::Conflict,
            message,
            "Name a new file; nothing is overwritten.",
        ));
    }
    Ok(())
}

impl Project {
    /// Writes the whole project to a new file, while others go on working. The registry need not be valid.
    pub fn back_up(&self, path: &Path) -> Result<Backup> {
        refuse_existing(path)?;
        if let Some(agent) = self.actor().agent_id() {
            self.check_may_read_all(agent)?;
        }
        let folder = self.location.folder();
        if !Store::exists(&folder) {
            self.require_registry()?;
            self.durable_store()?;
        }
        let (draft, backup) = pack_up(
            self,
            &folder,
            &self.location.registry,
            &std::path::absolute(path).doing("write", path)?,
        )?;
        draft
            .persist_noclobber(path)
            .map_err(|failure| Error::io("write", path, &failure.error))?;
        let parent = files::create_parent(path)?;
        crate::os::sync_dir(parent).doing("sync", parent)?;
        Ok(backup)
    }

    fn check_may_read_all(&self, agent_id: &str) -> Result<()> {
        self.registry()?
            .goals
            .iter()
            .try_for_each(|goal| goal.check_agent(Some(agent_id)))?;
        if self.store()?.scopes::<Message>()?.is_empty() {
            return Ok(());
        }
        let message =
            "a backup holds every request and conversation, and an agent may read only its own";
        Err(Error::new(
            Code::OwnerOnly,
            message,
            "Ask the owner to run it, or export one ledger with --pack.",
        ))
    }

    /// Makes the project what a backup holds, or what an earlier restore kept aside.
    pub fn restore(&self, source: &Path) -> Result<Backup> {
        let folder = self.location.folder();
        // Someone who tries a backup out in a subfolder does not mean the project above it.
        if self.location.is_above {
            let hint = "Add `--project .` to restore into this folder, or run it in that project's own folder.";
            let message = format!(
                "this would replace the project above, in {}",
                self.location.root.display()
            );
            return Err(Error::new(Code::Usage, message, hint));
        }
        let what = format!(
            "Replace the state and the registry in {} with those of {}. Approvals and packs come with them.",
            folder.display(),
            source.display()
        );
        self.owner("state import", &what)?;
        let kept_aside = self
            .kept_aside(source)
            .map(|aside| pack_up(self, &aside, &aside.join(REGISTRY), &aside));
        let repacked = kept_aside.transpose()?.map(|(draft, _)| draft);
        let reader = archive::Reader::open(repacked.as_ref().map_or(source, NamedTempFile::path))?;
        self.keep_out_of_git()?;
        let restore = Restore::begin(&folder)?;
        let present = Present::of(&restore, &folder)?;
        let file_count = reader.unpack(|name| match belongs(name) {
            true => restore.draft(name),
            false => Err(archive::unusable(
                source,
                &format!("it holds `{}`", safety::clip(name, 80)),
            )),
        })?;
        let store_id = self
            .adopt(&restore.draft(Store::FILE)?, &present)
            .map_err(|error| match error.code {
                Code::StoreFailed if error.hint == Store::damaged("").hint => {
                    archive::unusable(source, &error.message)
                }
                _ => error,
            })?;
        crash::point("before_restore")?;
        restore.decide()?;
        crash::point("restore")?;
        let replaced = restore.finish()?.map(|aside| self.location.show(&aside));

        if self.location.registry != folder.join(REGISTRY) {
            self.warn(
                "the backup's registry is now .loopx/registry.yaml; the file named by --registry was not changed",
            );
        }
        // Opening the store has its projections made when this command ends.
        self.durable_store()?;
        Ok(Backup {
            store_id,
            file_count,
            replaced,
        })
    }

    fn kept_aside(&self, source: &Path) -> Option<PathBuf> {
        let aside = source.canonicalize().ok()?;
        (aside.parent()? == self.location.folder().canonicalize().ok()? && Store::exists(&aside))
            .then_some(aside)
    }

    /// Checks and migrates a backup's store, and gives its id.
    fn adopt(&self, copy: &Path, present: &Present) -> Result<String> {
        let store = Store::open_copy(copy)?;
        check_sound(&store)?;
        let id = store.id()?;
        // Ids end up in effects' keys, so those that were used after the backup are not given out again.
        if present.has_state && present.store_id.as_ref() != Some(&id) {
            store.skip_ids(self.now())?;
            self.warn(
                "the ids that were used after the backup are not known, so new ids skip ahead",
            );
        }
        let entry = self.entry(
            None,
            "restore",
            "the project was restored from a backup".into(),
        );
        store.adopt(&present.ids_used, &entry).map(|()| id)
    }
}

/// What can be learnt of the state that a restore replaces.
struct Present {
    /// A store, or the goals' pages that one has left.
    has_state: bool,
    /// None unless the store can be read.
    store_id: Option<String>,
    ids_used: Vec<(String, i64)>,
}

impl Present {
    fn of(restore: &Restore, folder: &Path) -> Result<Self> {
        let read =
            |opened: Result<Store>| opened.and_then(|store| Ok((store.id()?, store.ids_used()?)));
        // A damaged store is what a restore is for, but a newer one is not ours to judge.
        let (store_id, ids_used) = match restore.outgoing().map(read) {
            Some(Err(error)) if error.code == Code::StoreTooNew => return Err(error),
            read => read.and_then(Result::ok).unzip(),
        };
        let has_state = Store::exists(folder) || folder.join("goals").exists();
        Ok(Self {
            has_state,
            store_id,
            ids_used: ids_used.unwrap_or_default(),
        })
    }
}
