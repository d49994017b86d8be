//! Reads the registry, and the packs and credentials that it names.

use std::cell::RefCell;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use loopx_kernel::private_text::PrivateText;
use loopx_kernel::registry::Registry;
use loopx_kernel::{Code, Error, Result};
use loopx_providers::Credentials;
use loopx_registry::yaml::{self, Document, MAX_BYTES, YamlError};
use loopx_registry::{RegistryFile, TEMPLATE, parse_unchecked};

use crate::authority::holds::Holds;
use crate::context::RequestContext;
use crate::location::Location;
use crate::packs::catalog::{Catalog, Pack};

/// What a project keeps of its registry between requests.
#[derive(Default)]
pub(crate) struct RegistryCache {
    /// The file, and the part of it that is in force.
    written: RefCell<Option<Rc<RegistryFile>>>,
    in_force: RefCell<Option<Rc<RegistryFile>>>,
    /// With the registry that declared them.
    credentials: RefCell<(Weak<RegistryFile>, Arc<Credentials>)>,
}

/// How often the file may change while it is being read.
const MAX_REREADS: usize = 20;

/// `refusal`, for something that the file allows and the owner has not accepted.
pub(crate) fn held(refusal: &Error) -> Error {
    let message = format!("the registry's change is held for the owner, and until then {refusal}");
    Error {
        details: refusal.details.clone(),
        ..Error::pending(message)
    }
}

/// The registry as it was last read, and what it names.
pub struct RegistrySource<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry_cache: &'a RegistryCache,
    pub(crate) catalog: &'a Catalog<'a>,
    pub(crate) holds: &'a Holds<'a>,
}

impl RegistrySource<'_> {
    /// The registry that is in force, as last read.
    pub fn current(&self) -> Result<Rc<RegistryFile>> {
        let loaded = self.registry_cache.in_force.borrow().clone();
        loaded.map_or_else(|| self.reload(), Ok)
    }

    /// The file as last read, with any widening that is held. It must not decide what may be done.
    pub(crate) fn as_written(&self) -> Result<Rc<RegistryFile>> {
        let loaded = self.registry_cache.written.borrow().clone();
        loaded.map_or_else(|| self.reread(), Ok)
    }

    fn reread(&self) -> Result<Rc<RegistryFile>> {
        let (bytes, loaded) = (
            self.read_bytes()?,
            self.registry_cache.written.borrow().clone(),
        );
        let file = match loaded.filter(|loaded| loaded.was_read_from(bytes.as_deref())) {
            Some(unchanged) => unchanged,
            None => Rc::new(self.parse(bytes)?),
        };
        self.registry_cache.written.replace(Some(file.clone()));
        Ok(file)
    }

    /// The registry that is in force now. It is the same `Rc` for as long as nothing changes.
    pub fn reload(&self) -> Result<Rc<RegistryFile>> {
        self.settle(false)
    }

    /// Holds whatever widening an agent's command has made. Call it as soon as the command has
    /// ended.
    pub(crate) fn reload_after_executor(&self) -> Result<()> {
        match self.settle(true).and_then(|_| self.as_written()) {
            Ok(file) if !file.is_blank() => Ok(()),
            _ => self.holds.suspect_next_change(),
        }
    }

    fn settle(&self, after_executor: bool) -> Result<Rc<RegistryFile>> {
        for _ in 0..MAX_REREADS {
            let (file, known) = (
                self.reread()?,
                self.registry_cache.in_force.borrow().clone(),
            );
            if let Some(unchanged) = known.clone().filter(|known| Rc::ptr_eq(known, &file)) {
                return Ok(unchanged);
            }
            let Some(new) = self.holds.in_force(&file, after_executor)? else {
                self.registry_cache.written.take();
                continue;
            };
            let is_same = |old: &Rc<RegistryFile>| {
                !old.held().is_empty() && old.bytes() == new.bytes() && old.held() == new.held()
            };
            let in_force = known.filter(is_same).unwrap_or(new);
            self.registry_cache.in_force.replace(Some(in_force.clone()));
            return Ok(in_force);
        }
        Err(Error::new(
            Code::Conflict,
            "the registry keeps changing",
            "Run the command again.",
        ))
    }

    /// Goes on with this file, of which this much is in force.
    pub(crate) fn replace(&self, written: Rc<RegistryFile>, in_force: Rc<RegistryFile>) {
        self.registry_cache.written.replace(Some(written));
        self.registry_cache.in_force.replace(Some(in_force));
    }

    /// Runs `check` on the registry that is in force. If only a held widening would let it pass,
    /// the error says that instead.
    pub(crate) fn check<T>(&self, check: impl Fn(&Registry) -> Result<T>) -> Result<T> {
        let in_force = self.current()?;
        check(&in_force).map_err(|error| match self.as_written() {
            Ok(file) if !in_force.held().is_empty() && check(&file).is_ok() => held(&error),
            _ => error,
        })
    }

    /// Another registry file, read as this project's, so that its pins resolve and its errors name
    /// it.
    pub fn read_other(&self, path: &Path) -> Result<Rc<RegistryFile>> {
        let location = &Location {
            registry: self
                .context
                .location
                .files
                .locate(path)
                .unwrap_or_else(|_| path.into()),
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
        Some(other.as_written()?)
            .filter(|registry| registry.exists())
            .ok_or_else(missing)
    }

    /// Goes on as if there were no registry, for calls that need none.
    pub(crate) fn ignore(&self) -> Result<()> {
        let nothing = Rc::new(self.parse(None)?);
        self.replace(nothing.clone(), nothing);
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

    pub(crate) fn unreadable(&self, fault: &YamlError) -> Error {
        self.invalid(fault.line, &fault.message, &fault.hint)
    }

    pub fn parse(&self, bytes: Option<Vec<u8>>) -> Result<RegistryFile> {
        self.parse_with(bytes, &[])
    }

    /// Like `parse`, with components that this user may not have accepted yet.
    pub(crate) fn parse_with(
        &self,
        bytes: Option<Vec<u8>>,
        new: &[Arc<Pack>],
    ) -> Result<RegistryFile> {
        let built_in: Vec<&str> = self.context.host.built_in_names().collect();
        RegistryFile::parse(bytes, &built_in, |registry, name| {
            let given = new.iter().find(|pack| pack.name() == name);
            given
                .map(|pack| pack.manifest.clone())
                .or_else(|| self.catalog.known_manifest(registry, name))
        })
        .map_err(|fault| self.unreadable(&fault))
    }

    /// The registry with only its shape checked, for the verbs that can make it valid.
    pub(crate) fn unchecked(&self) -> Result<(Registry, Document)> {
        parse_unchecked(&self.text()?).map_err(|fault| self.unreadable(&fault))
    }

    pub(crate) fn text(&self) -> Result<String> {
        let Some(bytes) = self.read_bytes()? else {
            return Ok(TEMPLATE.into());
        };
        yaml::decode(&bytes).map_err(|fault| self.unreadable(&fault))
    }

    /// The credentials that the registry declares. While it is invalid, those that it last
    /// declared.
    pub fn credentials(&self) -> Arc<Credentials> {
        if let Ok(registry) = self.as_written()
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

    /// A caller's text of which only the first line is shown to others.
    pub(crate) fn private_text(&self, field: &str, text: &str) -> Result<PrivateText> {
        PrivateText::new(field, text, &self.credentials().secrets)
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
