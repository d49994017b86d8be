//! The registry as a file: reading it and editing it.

mod journal;
mod shape;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::ops::Deref;
use std::rc::Rc;

use loopx_kernel::actor::Owner;
use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::registry::Registry;
use loopx_kernel::schema::Violation;
use loopx_kernel::{Code, Error, Result, digest};
use loopx_store::files::{self, Durability};
use serde_json::Value;

pub(crate) use self::shape::typed;
use crate::yaml::{self, Document, Edit, MAX_BYTES, YamlError};
use crate::{Project, crash};

const TEMPLATE: &str = "\
# What the owner has decided for this project. Commit this file.
# Absent means off; `loopx schema registry` describes every key.
goals: []
";

/// A registry that passed every check.
pub struct RegistryFile {
    registry: Registry,
    /// None when there is no file, which means that everything is off.
    bytes: Option<Vec<u8>>,
    /// As written, with aliases expanded.
    written: Value,
}

impl Deref for RegistryFile {
    type Target = Registry;

    fn deref(&self) -> &Registry {
        &self.registry
    }
}

impl RegistryFile {
    pub fn exists(&self) -> bool {
        self.bytes.is_some()
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes.as_deref().unwrap_or_default()
    }

    pub fn digest(&self) -> String {
        digest::of_bytes(self.bytes())
    }

    /// Whether the file has something at this JSON pointer.
    pub(crate) fn written(&self, pointer: &str) -> Option<&Value> {
        self.written.pointer(pointer)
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
        let current = match loaded.filter(|loaded| loaded.bytes == bytes) {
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

    fn violated(&self, document: &Document, violation: &Violation) -> Error {
        self.invalid(
            document.line_of(&violation.pointer),
            &violation.message,
            &violation.hint,
        )
    }

    pub(crate) fn parse_registry(&self, bytes: Option<Vec<u8>>) -> Result<RegistryFile> {
        let text = yaml::decode(bytes.as_deref().unwrap_or_default())
            .map_err(|fault| self.unreadable(&fault))?;
        let mut document = yaml::parse(&text).map_err(|fault| self.unreadable(&fault))?;
        let registry = self
            .interpret(&mut document)
            .map_err(|violation| self.violated(&document, &violation))?;
        Ok(RegistryFile {
            registry,
            bytes,
            written: document.value,
        })
    }

    fn interpret(&self, document: &mut Document) -> Result<Registry, Violation> {
        let mut registry = typed(document)?;
        registry.check(
            &self
                .host
                .built_in
                .iter()
                .map(|pack| pack.name)
                .collect::<Vec<_>>(),
        )?;
        let names: BTreeSet<String> = registry
            .pack_entries()
            .map(|(name, ..)| name.into())
            .collect();
        for name in &names {
            // A pack that does not load fails only its own commands.
            let Ok(pack) = self.pack_in(&registry, name) else {
                continue;
            };
            let unfit = misfits(&registry, &pack.manifest);
            if unfit.is_empty() {
                continue;
            }
            for (pointer, _) in &unfit {
                pack.manifest
                    .settings
                    .iter()
                    .for_each(|settings| document.coerce(pointer, settings));
            }
            registry = typed(document)?;
            if let Some((pointer, violation)) =
                misfits(&registry, &pack.manifest).into_iter().next()
            {
                return Err(violation.under(&pointer));
            }
        }
        Ok(registry)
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
        let mut document =
            yaml::parse(&self.registry_text()?).map_err(|fault| self.unreadable(&fault))?;
        let registry =
            typed(&mut document).map_err(|violation| self.violated(&document, &violation))?;
        Ok((registry, document))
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

/// The pointer of each of the pack's entries that its manifest refuses, and why.
fn misfits(registry: &Registry, manifest: &Manifest) -> Vec<(String, Violation)> {
    let entries = registry
        .pack_entries()
        .filter(|(name, ..)| *name == manifest.name);
    entries
        .filter_map(|(_, entry, pointer)| Some((pointer, entry.check_against(manifest).err()?)))
        .collect()
}
