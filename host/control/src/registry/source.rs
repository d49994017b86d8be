//! Reads the registry, and the packs and credentials that it names.

use std::cell::RefCell;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use loopx_kernel::registry::Registry;
use loopx_kernel::{Code, Error, Result};
use loopx_providers::Credentials;
use loopx_registry::yaml::{self, Document, MAX_BYTES, YamlError};
use loopx_registry::{RegistryFile, TEMPLATE, parse_unchecked};

use crate::context::RequestContext;
use crate::location::Location;
use crate::packs::catalog::{Catalog, Pack};

/// What a project keeps of its registry between requests.
#[derive(Default)]
pub(crate) struct RegistryCache {
    pub file: RefCell<Option<Rc<RegistryFile>>>,
    /// With the registry that declared them.
    credentials: RefCell<(Weak<RegistryFile>, Arc<Credentials>)>,
}

/// The registry as it was last read, and what it names.
pub struct RegistrySource<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry_cache: &'a RegistryCache,
    pub(crate) catalog: &'a Catalog<'a>,
}

impl RegistrySource<'_> {
    /// The registry as last read.
    pub fn current(&self) -> Result<Rc<RegistryFile>> {
        let loaded = self.registry_cache.file.borrow().clone();
        loaded.map_or_else(|| self.reload(), Ok)
    }

    /// The registry as it is now.
    pub fn reload(&self) -> Result<Rc<RegistryFile>> {
        let bytes = self.read_bytes()?;
        let loaded = self.registry_cache.file.borrow().clone();
        let current = match loaded.filter(|loaded| loaded.was_read_from(bytes.as_deref())) {
            Some(unchanged) => unchanged,
            None => Rc::new(self.parse(bytes)?),
        };
        self.registry_cache.file.replace(Some(current.clone()));
        Ok(current)
    }

    /// Another registry file, read as this project's, so that its pins resolve and its errors name
    /// it.
    pub fn read_other(&self, path: &Path) -> Result<Rc<RegistryFile>> {
        let location = &Location {
            registry: path.into(),
            ..self.context.location.clone()
        };
        let context = &RequestContext::new(self.context.host, location, self.context.envelope, "");
        let other = RegistrySource {
            context,
            registry_cache: &RegistryCache::default(),
            ..*self
        };
        let missing = || {
            let message = format!("there is no file {}", path.display());
            let hint = "Check the path.";
            Error::new(Code::NotFound, message, hint)
        };
        Some(other.current()?)
            .filter(|registry| registry.exists())
            .ok_or_else(missing)
    }

    /// Goes on as if there were no registry, for calls that need none.
    pub(crate) fn ignore(&self) -> Result<()> {
        self.registry_cache
            .file
            .replace(Some(Rc::new(self.parse(None)?)));
        Ok(())
    }

    pub(crate) fn read_bytes(&self) -> Result<Option<Vec<u8>>> {
        loopx_store::restore::settle(&self.context.location.folder())?;
        let path = &self.context.location.registry;
        let mut bytes = Vec::new();
        match File::open(path)
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        {
            Ok(length) if length > MAX_BYTES => {
                Err(self.invalid(1, "the file is larger than 1 MiB", "Split the project."))
            }
            Ok(_) => Ok(Some(bytes)),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(Error::io("read", path, cause)),
        }
    }

    fn invalid(&self, line: usize, message: &str, hint: &str) -> Error {
        let file = self.context.location.show(&self.context.location.registry);
        Error::new(
            Code::RegistryInvalid,
            format!("{file} line {line}: {message}"),
            hint,
        )
        .with("file", file)
        .with("line", line)
    }

    pub(super) fn unreadable(&self, fault: &YamlError) -> Error {
        self.invalid(fault.line, &fault.message, &fault.hint)
    }

    pub fn parse(&self, bytes: Option<Vec<u8>>) -> Result<RegistryFile> {
        let built_in: Vec<&str> = self.context.host.built_in_names().collect();
        RegistryFile::parse(bytes, &built_in, |registry, name| {
            self.catalog.pack_in(registry, name).ok()
        })
        .map_err(|fault| self.unreadable(&fault))
    }

    /// The registry with only its shape checked, for the verbs that can make it valid.
    pub(crate) fn unchecked(&self) -> Result<(Registry, Document)> {
        parse_unchecked(&self.text()?).map_err(|fault| self.unreadable(&fault))
    }

    pub(super) fn text(&self) -> Result<String> {
        let Some(bytes) = self.read_bytes()? else {
            return Ok(TEMPLATE.into());
        };
        yaml::decode(&bytes).map_err(|fault| self.unreadable(&fault))
    }

    /// The credentials that the registry declares. While it is invalid, those that it last
    /// declared.
    pub fn credentials(&self) -> Arc<Credentials> {
        if let Ok(registry) = self.current()
            && self.registry_cache.credentials.borrow().0.as_ptr() != Rc::as_ptr(&registry)
        {
            let read = Credentials::read(&self.context.location.root, registry.credentials());
            self.registry_cache
                .credentials
                .replace((Rc::downgrade(&registry), read.into()));
        }
        self.registry_cache.credentials.borrow().1.clone()
    }

    /// A caller's text as it may be stored and shown to others.
    pub(crate) fn public_text(&self, field: &str, text: &str, max_chars: usize) -> Result<String> {
        self.credentials().secrets.text(field, text, max_chars)
    }

    /// Built-in packs first.
    pub fn pack_names(&self) -> Result<Vec<String>> {
        let built_in = self.context.host.built_in_names().map(String::from);
        Ok(built_in
            .chain(self.current()?.packs.keys().cloned())
            .collect())
    }

    /// `name` may be spelt with dashes. A built-in pack loads whatever state the registry is in.
    pub fn pack(&self, name: &str) -> Result<Arc<Pack>> {
        let name = name.replace('-', "_");
        match self.current() {
            Ok(registry) => self.catalog.pack_in(&registry, &name),
            Err(error) => self
                .catalog
                .pack_in(&Registry::default(), &name)
                .map_err(|_| error),
        }
    }
}
