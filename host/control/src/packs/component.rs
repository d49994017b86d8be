//! Fetches a component from its source, and checks that it is trusted and loads as a pack.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use loopx_distribution::{
    Access, BUNDLE_SUFFIX, MAX_BUNDLE_BYTES, OciReference, PackSource, Repository, Timeouts,
    verify_file,
};
use loopx_kernel::error::IoContext;
use loopx_kernel::pack::limits::{Limits, MIB};
use loopx_kernel::registry::{Pin, PublicKey};
use loopx_kernel::{Code, Error, Result, digest, safety};

use super::catalog::Catalog;
use crate::authority::holds::Holds;
use crate::context::RequestContext;
use crate::packs::Pack;
use crate::packs::catalog::{Source, read_component};
use crate::packs::files::relative_name;
use crate::registry::source::RegistrySource;

/// Fetched components, by source and `trusted_keys`. With this cache the owner confirms the same
/// bytes that were described, and a pipe or a one-time link is read only once.
pub(crate) type Fetches = RefCell<HashMap<(String, String), Fetched>>;

/// The registry's `trusted_keys`. None means that no signature is needed.
type Keys<'a> = Option<&'a [PublicKey]>;

/// A component's bytes.
#[derive(Clone)]
pub struct Fetched {
    pub bytes: Arc<[u8]>,
    pub digest: String,
    /// Where it came from, without secrets or private paths, as a pin records it.
    pub source: String,
}

impl Fetched {
    pub(super) fn new(bytes: Vec<u8>, source: String) -> Self {
        Self {
            digest: digest::of_bytes(&bytes),
            bytes: bytes.into(),
            source,
        }
    }
}

fn check_digest(found: &str, wanted: Option<&str>) -> Result<()> {
    match wanted.filter(|wanted| *wanted != found) {
        Some(wanted) => Err(Error::new(
            Code::PackDigestMismatch,
            format!("the component has the SHA-256 {found}, not {wanted}"),
            "Check the source and the digest with the pack's author. Nothing was added.",
        )),
        None => Ok(()),
    }
}

fn read_digest(given: &str) -> Result<String> {
    let wanted = given
        .trim()
        .trim_start_matches("sha256:")
        .to_ascii_lowercase();
    if !digest::is_digest(&wanted) {
        let message = "--sha256 is not a digest";
        let hint = "Give the 64 hex digits that `loopx pack build` prints.";
        return Err(Error::invalid(message, hint));
    }
    Ok(wanted)
}

/// Reads and downloads components.
pub struct Components<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) fetches: &'a Fetches,
    pub(crate) catalog: &'a Catalog<'a>,
    pub(crate) holds: &'a Holds<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
}

impl Components<'_> {
    /// Validates and compiles a component, and pins nothing.
    pub fn open_component(&self, path: &Path) -> Result<Arc<Pack>> {
        self.load_fetched(&self.read_file(path)?)
    }

    /// Reads or downloads a component, and checks its digest and its signature.
    pub(super) fn fetch(&self, source: &str, sha256: Option<&str>) -> Result<Fetched> {
        let wanted = sha256.map(read_digest).transpose()?;
        let (wanted, keys) = (wanted.as_deref(), self.trusted_keys()?);
        self.cached(source, wanted, keys.as_deref(), || {
            self.fetch_from(source.parse()?, wanted, keys.as_deref())
        })
    }

    /// Like `fetch`, for a pin, whose path is relative to the project.
    pub(super) fn fetch_pinned(&self, pin: &Pin, keys: Keys<'_>) -> Result<Fetched> {
        let source = match pin.source.parse()? {
            PackSource::File(path) => match self.context.location.root.join(path) {
                path if path.is_file() => PackSource::File(path),
                _ => {
                    let name = safety::clip(&pin.source, 200);
                    let message = format!("its source `{name}` is not a file in this project");
                    let hint = "Put the component there, or run `loopx pack add` with its source.";
                    return Err(Error::new(Code::NotFound, message, hint));
                }
            },
            remote => remote,
        };
        let wanted = Some(pin.sha256.as_str());
        self.cached(&pin.source, wanted, keys, || {
            self.fetch_from(source, wanted, keys)
        })
    }

    fn cached(
        &self,
        source: &str,
        wanted: Option<&str>,
        keys: Keys<'_>,
        fetch: impl FnOnce() -> Result<Fetched>,
    ) -> Result<Fetched> {
        let key = (source.to_owned(), digest::of_json(&keys));
        let known = self.fetches.borrow().get(&key).cloned();
        if let Some(known) = known.filter(|it| wanted.is_none_or(|wanted| wanted == it.digest)) {
            return Ok(known);
        }
        let fetched = fetch()?;
        self.fetches.borrow_mut().insert(key, fetched.clone());
        Ok(fetched)
    }

    fn fetch_from(
        &self,
        source: PackSource,
        wanted: Option<&str>,
        keys: Keys<'_>,
    ) -> Result<Fetched> {
        let max_mib = self.size_limits().component_mib;
        let progress = || (self.context.envelope.progress.begin)("Downloading the component");
        let check = |fetched: Fetched, bundle: &dyn Fn() -> Result<Vec<u8>>| {
            check_digest(&fetched.digest, wanted)?;
            if let Some(keys) = keys {
                let name = safety::clip(&fetched.source, 200);
                verify_file(&name, &fetched.bytes, bundle(), keys)?;
            }
            Ok(fetched)
        };
        match source {
            PackSource::File(path) => check(self.read_file(&path)?, &|| self.read_bundle(&path)),
            PackSource::Url(_) if wanted.is_none() => {
                let hint = "Add --sha256 with the digest that the pack's author published.";
                Err(Error::new(Code::Usage, "a URL needs its digest", hint))
            }
            PackSource::Url(url) => {
                let _progress = progress();
                let bytes = url.download(max_mib.saturating_mul(MIB))?;
                let bundle = || url.bundle().download(MAX_BUNDLE_BYTES);
                check(Fetched::new(bytes, url.to_string()), &bundle)
            }
            PackSource::Oci(reference) => {
                let _progress = progress();
                let repository = self.connect(&reference)?;
                let artifact = repository.resolve()?;
                check_digest(&artifact.sha256, wanted)?;
                if let Some(keys) = keys {
                    repository.verify(&artifact, keys)?;
                }
                let bytes = repository.pull(&artifact, max_mib)?;
                Ok(Fetched::new(bytes, artifact.reference.to_string()))
            }
        }
    }

    pub(super) fn connect(&self, reference: &OciReference) -> Result<Repository> {
        let cancellation = &self.context.envelope.cancellation;
        Repository::connect(reference, Access::Pull, Timeouts::default(), cancellation)
    }

    /// The keys in force. `pack add` also runs on an invalid registry, which must not let it trust
    /// more than the owner last accepted.
    pub(super) fn trusted_keys(&self) -> Result<Option<Vec<PublicKey>>> {
        if let Ok(in_force) = self.registry.current() {
            return Ok(in_force.trusted_keys.clone());
        }
        let (written, _) = self.registry.unchecked()?;
        let accepted = self.holds.last_accepted().unwrap_or_default();
        Ok(written.limited_to(&accepted, &|_| None).trusted_keys)
    }

    /// The signature bundle beside a component's file.
    fn read_bundle(&self, component: &Path) -> Result<Vec<u8>> {
        let path = component.with_added_extension(BUNDLE_SUFFIX.trim_start_matches('.'));
        let mut bytes = Vec::new();
        let on_disk = self.context.location.files.locate(&path);
        on_disk
            .and_then(File::open)
            .and_then(|file| file.take(MAX_BUNDLE_BYTES).read_to_end(&mut bytes))
            .map_err(|cause| Error::new(Code::IoFailed, cause.to_string(), ""))?;
        Ok(bytes)
    }

    /// Reads a component's file, within the size limit.
    pub fn read_file(&self, path: &Path) -> Result<Fetched> {
        let bare = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let on_disk = self
            .context
            .location
            .files
            .locate(path)
            .doing("open", path)?;
        let bytes = read_component(&bare, &on_disk, &self.size_limits()).map_err(|mut error| {
            if error.code == Code::PackTooLarge {
                error.hint = "Build it for release, stripped. Or pin it by hand, and raise its \
                              `limits.component_mib`."
                    .into();
            }
            error
        })?;
        // A path outside the project is private, and of no use in a clone.
        let inside = path
            .canonicalize()
            .ok()
            .and_then(|real| relative_name(real.strip_prefix(&self.context.location.root).ok()?));
        Ok(Fetched::new(bytes, inside.unwrap_or(bare)))
    }

    /// Validates and compiles a component.
    pub fn load_fetched(&self, fetched: &Fetched) -> Result<Arc<Pack>> {
        let label = safety::clip(fetched.source.rsplit('/').next().unwrap_or_default(), 80);
        let pack = self.catalog.load(
            &label,
            &fetched.digest,
            Source::Bytes(fetched.bytes.clone()),
            self.size_limits(),
        )?;
        pack.component(self.context)?;
        Ok(pack)
    }

    /// The pack's name is not known before it is loaded, so the most generous entry counts.
    fn size_limits(&self) -> Limits {
        let registry = self.registry.unchecked().map(|(registry, _)| registry);
        registry.unwrap_or_default().loading_limits(None)
    }
}
