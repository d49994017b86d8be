//! Finds a pack's component, and loads no more of it than a command needs.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, PoisonError};

use loopx_distribution::PackSource;
use loopx_kernel::error::IoContext;
use loopx_kernel::names::not_found;
use loopx_kernel::pack::limits::{Limit, Limits, MIB};
use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::registry::{Pin, Registry};
use loopx_kernel::{Code, Error, Result, Time, digest};
use loopx_providers::os;
use loopx_sandbox::{Call, Component, Export};
use loopx_store::files;
use loopx_store::files::Durability;

use super::reads::NoState;
use crate::authority::trust::Trust;
use crate::context::RequestContext;

/// A pack whose manifest has been read.
pub struct Pack {
    pub manifest: Arc<Manifest>,
    pub digest: String,
    code: LazyComponent,
}

/// A component that is compiled, or fetched from the cache, when it is first called.
struct LazyComponent {
    source: Source,
    limits: Limits,
    compiled: OnceLock<Component>,
}

pub enum Source {
    Embedded(&'static [u8]),
    File(PathBuf),
    /// A component that is not kept yet.
    Bytes(Arc<[u8]>),
}

impl Source {
    fn size(&self) -> u64 {
        match self {
            Self::Embedded(bytes) => bytes.len() as u64,
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::File(path) => path.metadata().map_or(0, |file| file.len()),
        }
    }
}

pub(crate) fn read_component(name: &str, path: &Path, limits: &Limits) -> Result<Vec<u8>> {
    let file = File::open(path).doing("read", path)?;
    let most = limits.component_mib.saturating_mul(MIB);
    let mut bytes = Vec::new();
    if file.metadata().doing("read", path)?.len() > most
        || file
            .take(most.saturating_add(1))
            .read_to_end(&mut bytes)
            .doing("read", path)? as u64
            > most
    {
        return Err(limits.overrun(name, Limit::Component));
    }
    Ok(bytes)
}

fn mismatch(name: &str, pinned: &str, found: &str) -> Error {
    let message = format!(
        "pack `{name}` is pinned to {}, and its component is {}",
        digest::short(pinned),
        digest::short(found)
    );
    Error::new(
        Code::PackDigestMismatch,
        message,
        "The owner can run `loopx pack add` with the right component.",
    )
    .with("registry_field", format!("packs.{name}.sha256"))
}

/// Identifies this binary. Two builds of one version may read manifests differently.
fn program_stamp() -> String {
    let stamp = std::env::current_exe()
        .and_then(std::fs::metadata)
        .map_or(0, |file| os::change_stamp(&file));
    format!("{} {stamp}", env!("CARGO_PKG_VERSION"))
}

impl LazyComponent {
    fn component(
        &self,
        context: &RequestContext<'_>,
        name: &str,
        digest: &str,
    ) -> Result<&Component> {
        if let Some(component) = self.compiled.get() {
            return Ok(component);
        }
        let host = context.host;
        let compile = || {
            let bytes = match &self.source {
                Source::Embedded(bytes) => Cow::Borrowed(*bytes),
                Source::Bytes(bytes) => Cow::Borrowed(&**bytes),
                Source::File(path) => Cow::Owned(read_component(name, path, &self.limits)?),
            };
            let _progress = (context.envelope.progress.begin)(&format!(
                "Compiling pack {name} (first use only)"
            ));
            match self.source {
                Source::Embedded(_) => host.sandbox()?.compile(name, digest, &bytes, &self.limits),
                _ => host
                    .sandbox()?
                    .compile_untrusted(name, digest, &bytes, &self.limits),
            }
        };
        let component = host.sandbox()?.cached(digest).map_or_else(compile, Ok)?;
        Ok(self.compiled.get_or_init(|| component))
    }
}

impl Pack {
    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    pub fn component(&self, context: &RequestContext<'_>) -> Result<&Component> {
        self.code.component(context, self.name(), &self.digest)
    }

    pub(crate) fn check_size(&self, limits: &Limits) -> Result<()> {
        if self.code.source.size() > limits.component_mib.saturating_mul(MIB) {
            return Err(limits.overrun(self.name(), Limit::Component));
        }
        Ok(())
    }
}

/// Loads built-in and pinned packs.
pub struct Catalog<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) trust: &'a Trust<'a>,
}

impl Catalog<'_> {
    /// `name` is only for errors: the manifest has the pack's real name.
    pub fn load(
        &self,
        name: &str,
        digest: &str,
        source: Source,
        limits: Limits,
    ) -> Result<Arc<Pack>> {
        let loaded = || {
            self.context
                .host
                .packs
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        if let Some(pack) = loaded().get(digest) {
            return Ok(pack.clone());
        }
        let code = LazyComponent {
            source,
            limits,
            compiled: OnceLock::new(),
        };
        // Only a manifest that this very program has checked is used, so it need not be checked
        // again.
        let (key, program) = (format!("manifest-{digest}"), program_stamp());
        let known = self
            .context
            .host
            .cache()
            .get_based_on(&key, &program)
            .and_then(|json| serde_json::from_slice(&json).ok());
        let manifest = if let Some(checked) = known {
            checked
        } else {
            let call = Call {
                pack: name,
                export: Export::Manifest,
                context: "{}",
                limits: &limits,
                now: Time::default(),
                seed: 0,
            };
            let json = code
                .component(self.context, name, digest)?
                .call(&call, &mut NoState)
                .answer?
                .body;
            let checked = Manifest::parse(name, &json)?;
            self.context.host.cache().put_based_on(
                &key,
                &program,
                &serde_json::to_vec(&checked).map_err(Error::internal)?,
            );
            checked
        };
        let pack = Arc::new(Pack {
            manifest: manifest.into(),
            digest: digest.into(),
            code,
        });
        loaded().insert(digest.into(), pack.clone());
        Ok(pack)
    }

    /// Hashes a file again only when it has changed.
    pub(crate) fn digest_of(&self, name: &str, path: &Path, limits: &Limits) -> Result<String> {
        let stamp = os::change_stamp(&path.metadata().doing("read", path)?).to_string();
        let key = format!(
            "digest-{}",
            digest::of_bytes(path.as_os_str().as_encoded_bytes())
        );
        if let Some(known) = self
            .context
            .host
            .cache()
            .get_based_on(&key, &stamp)
            .and_then(|entry| String::from_utf8(entry).ok())
        {
            return Ok(known);
        }
        let found = digest::of_bytes(read_component(name, path, limits)?);
        self.context
            .host
            .cache()
            .put_based_on(&key, &stamp, found.as_bytes());
        Ok(found)
    }

    /// Where `pack add` keeps a component.
    pub fn kept_component(&self, digest: &str) -> PathBuf {
        self.context
            .location
            .folder()
            .join("packs")
            .join(format!("{digest}.wasm"))
    }

    /// Keeps a copy of a pinned component, so that it still runs once its source file has changed.
    pub(crate) fn keep(&self, registry: &Registry, pack: &Pack) -> Result<()> {
        let Source::File(path) = &pack.code.source else {
            return Ok(());
        };
        let bytes = read_component(
            pack.name(),
            path,
            &registry.loading_limits(Some(pack.name())),
        )?;
        match digest::of_bytes(&bytes) {
            found if found != pack.digest => Err(mismatch(pack.name(), &pack.digest, &found)),
            _ => files::replace(
                &self.kept_component(&pack.digest),
                &bytes,
                Durability::Synced,
            ),
        }
    }

    pub fn pack_in(&self, registry: &Registry, name: &str) -> Result<Arc<Pack>> {
        if let Some(pin) = registry
            .packs
            .get(name)
            .filter(|pin| !self.trust.knows_component(&pin.sha256))
        {
            // A component that is missing, or is not the pinned one, is the more useful error.
            self.verified_file(name, pin, &registry.loading_limits(Some(name)))?;
            let message =
                format!("pack `{name}` is pinned to a component that this user has not accepted");
            return Err(Error::pending(message).with("registry_field", format!("packs.{name}")));
        }
        self.pinned(registry, name)
    }

    /// The pack's manifest, if that takes no compiling of a stranger's code.
    pub(crate) fn known_manifest(&self, registry: &Registry, name: &str) -> Option<Arc<Manifest>> {
        match (registry.packs.get(name), self.trust.folder()) {
            (Some(pin), Some(_)) => self
                .trust
                .manifest_of(&pin.sha256)
                .filter(|it| it.name == name),
            _ => Some(self.pinned(registry, name).ok()?.manifest.clone()),
        }
    }

    /// The pinned component's file, once its digest is checked.
    pub(crate) fn verified_file(&self, name: &str, pin: &Pin, limits: &Limits) -> Result<PathBuf> {
        let path = self.pinned_file(name, pin)?;
        let found = self.digest_of(name, &path, limits)?;
        if found == pin.sha256 {
            Ok(path)
        } else {
            Err(mismatch(name, &pin.sha256, &found))
        }
    }

    /// Like `pack_in`, even if this user has not accepted the component. It is for looking at one.
    pub fn pinned(&self, registry: &Registry, name: &str) -> Result<Arc<Pack>> {
        let limits = registry.loading_limits(Some(name));
        if let Some(built_in) = self.context.host.built_in_pack(name) {
            return self.load(
                name,
                built_in.digest,
                Source::Embedded(built_in.bytes),
                limits,
            );
        }
        let known = || {
            self.context
                .host
                .built_in_names()
                .chain(registry.packs.keys().map(String::as_str))
        };
        let pin = registry
            .packs
            .get(name)
            .ok_or_else(|| not_found("pack", name, known()))?;
        let path = self.verified_file(name, pin, &limits)?;
        let pack = self.load(name, &pin.sha256, Source::File(path), limits)?;
        if pack.name() != name {
            let message = format!(
                "the component pinned as `{name}` calls itself `{}`",
                pack.name()
            );
            let hint = "Rename the key under `packs`, or let `loopx pack add` pin it.";
            return Err(Error::new(Code::PackInvalid, message, hint));
        }
        Ok(pack)
    }

    /// The kept copy, or else the source file, which a fresh clone may have. It downloads nothing.
    pub(crate) fn pinned_file(&self, name: &str, pin: &Pin) -> Result<PathBuf> {
        let kept = self.kept_component(&pin.sha256);
        if kept.is_file() {
            return Ok(kept);
        }
        let hint = match pin.source.parse() {
            Ok(PackSource::File(path)) => match self.context.location.root.join(path) {
                path if path.is_file() => return Ok(path),
                _ => format!(
                    "The owner can run `loopx pack add SOURCE --sha256 {}`, with the `source` \
                     under `packs.{name}`.",
                    pin.sha256
                ),
            },
            _ => format!(
                "The owner can run `loopx pack sync`, or `loopx pack add SOURCE --sha256 {}`.",
                pin.sha256
            ),
        };
        let message = format!("the component of pack `{name}` is not on this machine");
        Err(Error::new(Code::NotFound, message, hint))
    }

    /// With `trusted_keys`, fails if a component that is new to this user could be accepted. Only
    /// `pack add` and `pack sync` check signatures.
    pub(crate) fn refuse_unverified(&self, registry: &Registry) -> Result<()> {
        let is_new = |(name, pin): &(&String, &Pin)| {
            self.trust.manifest_of(&pin.sha256).is_none() && self.pinned_file(name, pin).is_ok()
        };
        match registry.packs.iter().find(is_new) {
            Some((name, _)) if registry.trusted_keys.is_some() => Err(Error::new(
                Code::PackNotTrusted,
                format!("the signature of pack `{name}` has not been checked"),
                "Run `loopx pack sync`, which checks it and then accepts the registry.",
            )),
            _ => Ok(()),
        }
    }
}
