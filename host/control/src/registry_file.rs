//! Loads and saves a project's registry file.

mod journal;

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::rc::Rc;

use loopx_kernel::actor::Owner;
use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::registry::Registry;
use loopx_kernel::{Code, Error, Result};
pub use loopx_registry::RegistryFile;
use loopx_registry::yaml::{self, Document, Edit, MAX_BYTES, YamlError};
use loopx_registry::{TEMPLATE, parse_unchecked};
use loopx_store::files::{self, Durability};

use crate::packs::catalog::Pack;
use crate::{Project, crash};

impl AsRef<Manifest> for Pack {
    fn as_ref(&self) -> &Manifest {
        &self.manifest
    }
}

impl Project {
    /// The registry as last read.
    pub fn registry(&self) -> Result<Rc<RegistryFile>> {
        let loaded = self.registry.borrow().clone();
        loaded.map_or_else(|| self.reload_registry(), Ok)
    }

    /// The registry as it is now.
    pub fn reload_registry(&self) -> Result<Rc<RegistryFile>> {
        let bytes = self.read_registry()?;
        let loaded = self.registry.borrow().clone();
        let current = match loaded.filter(|loaded| loaded.was_read_from(bytes.as_deref())) {
            Some(unchanged) => unchanged,
            None => Rc::new(self.parse_registry(bytes)?),
        };
        self.registry.replace(Some(current.clone()));
        Ok(current)
    }

    /// Goes on as if there were no registry, for calls that need none.
    pub(crate) fn ignore_registry(&self) -> Result<()> {
        self.registry
            .replace(Some(Rc::new(self.parse_registry(None)?)));
        Ok(())
    }

    pub(crate) fn read_registry(&self) -> Result<Option<Vec<u8>>> {
        loopx_store::restore::settle(&self.location.folder())?;
        let path = &self.location.registry;
        let mut bytes = Vec::new();
        match File::open(path)
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        {
            Ok(length) if length > MAX_BYTES => {
                Err(self.invalid(1, "the file is larger than 1 MiB", "Split the project."))
            }
            Ok(_) => Ok(Some(bytes)),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(Error::io("read", path, &cause)),
        }
    }

    fn invalid(&self, line: usize, message: &str, hint: &str) -> Error {
        let file = self.location.show(&self.location.registry);
        Error::new(
            Code::RegistryInvalid,
            format!("{file} line {line}: {message}"),
            hint,
        )
        .with("file", file)
        .with("line", line)
    }

    fn unreadable(&self, fault: &YamlError) -> Error {
        self.invalid(fault.line, &fault.message, &fault.hint)
    }

    pub(crate) fn parse_registry(&self, bytes: Option<Vec<u8>>) -> Result<RegistryFile> {
        let built_in: Vec<&str> = self.host.built_in.iter().map(|pack| pack.name).collect();
        RegistryFile::parse(bytes, &built_in, |registry, name| {
            self.pack_in(registry, name).ok()
        })
        .map_err(|fault| self.unreadable(&fault))
    }

    /// Creates the registry if there is none, and says whether it did.
    pub fn init(&self) -> Result<bool> {
        self.accept_lost_work()?;
        self.durable_store()?.write(|_| {
            let created = self.read_registry()?.is_none();
            if created {
                files::replace(
                    &self.location.registry,
                    TEMPLATE.as_bytes(),
                    Durability::Synced,
                )?;
            }
            Ok(created)
        })
    }

    /// Applies the edits that `plan` makes for the registry as it is then. The store's write lock
    /// orders racing edits, and keeps a pack's commit from slipping past one.
    pub(crate) fn edit_registry(
        &self,
        by: Owner,
        plan: impl FnOnce(&RegistryFile) -> Result<Vec<Edit>>,
    ) -> Result<()> {
        self.mend_registry(by, || plan(&*self.reload_registry()?))
    }

    /// The registry with only its shape checked, for the verbs that can make it valid.
    pub(crate) fn unchecked_registry(&self) -> Result<(Registry, Document)> {
        parse_unchecked(&self.registry_text()?).map_err(|fault| self.unreadable(&fault))
    }

    fn registry_text(&self) -> Result<String> {
        let Some(bytes) = self.read_registry()? else {
            return Ok(TEMPLATE.into());
        };
        yaml::decode(&bytes).map_err(|fault| self.unreadable(&fault))
    }

    /// Like `edit_registry`, for a registry that need only be valid afterwards.
    pub(crate) fn mend_registry(
        &self,
        _: Owner,
        plan: impl FnOnce() -> Result<Vec<Edit>>,
    ) -> Result<()> {
        let mut replaced = None;
        let committed = self.durable_store()?.write(|tx| {
            if self.reload_registry().is_ok() {
                self.journal_registry(tx)?;
            }
            let edited = yaml::edit(&self.registry_text()?, &plan()?)
                .map_err(|fault| self.unreadable(&fault))?;
            let new = Rc::new(self.parse_registry(Some(edited.into_bytes()))?);
            self.registry.replace(Some(new.clone()));
            self.journal_change(tx, "owner")?;
            let path = &self.location.registry;
            files::replace(
                &path.canonicalize().unwrap_or_else(|_| path.clone()),
                new.bytes(),
                Durability::Synced,
            )?;
            replaced = Some(());
            crash::point("file_replaced")
        });
        self.despite_commit(committed, replaced).map(drop)
    }
}
