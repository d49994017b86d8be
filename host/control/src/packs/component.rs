//! A component that is not pinned yet: from a file or a URL to a pack that is known to load.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use loopx_kernel::error::IoContext;

use loopx_kernel::pack::limits::{Limits, MIB};

use loopx_kernel::{Code, Error, Result, digest, safety};

use super::catalog::Catalog;
use crate::context::RequestContext;
use crate::packs::Pack;
use crate::packs::catalog::{Source, read_component};
use crate::packs::files::relative_name;
use crate::registry::source::RegistrySource;

/// Fetched components, by source. With this cache the owner confirms the same bytes that were
/// described, and a pipe or a one-time link is read only once.
pub(crate) type Fetches = RefCell<HashMap<String, Fetched>>;

/// A component's bytes.
#[derive(Clone)]
pub(crate) struct Fetched {
    pub bytes: Arc<[u8]>,
    pub digest: String,
    /// Where it came from, in words that are fit for a committed registry.
    pub source: String,
}

/// A URL without its user, password, query and fragment, or any step that looks like a secret.
fn public_url(scheme: &str, rest: &str) -> String {
    let mut steps = rest.split(['?', '#']).next().unwrap_or_default().split('/');
    let host = steps
        .next()
        .and_then(|authority| authority.rsplit('@').next())
        .unwrap_or_default();
    let path: String = steps
        .map(|step| {
            let shown = safety::find(step).map_or(step, |_| "redacted");
            format!("/{shown}")
        })
        .collect();
    format!("{scheme}://{host}{path}")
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
    pub(crate) registry: &'a RegistrySource<'a>,
}

impl Components<'_> {
    /// Validates and compiles a component, and pins nothing.
    pub fn open_component(&self, path: &Path) -> Result<Arc<Pack>> {
        self.load_fetched(&self.read_file(path)?)
    }

    pub(super) fn fetch(&self, source: &str, sha256: Option<&str>) -> Result<Fetched> {
        let wanted = sha256.map(read_digest).transpose()?;
        if let Some(fetched) = self
            .fetches
            .borrow()
            .get(source)
            .filter(|it| wanted.iter().all(|wanted| *wanted == it.digest))
        {
            return Ok(fetched.clone());
        }
        let fetched = match source.split_once("://") {
            None => self.read_file(Path::new(source))?,
            Some((scheme, _))
                if !["http", "https"].contains(&scheme.to_ascii_lowercase().as_str()) =>
            {
                let message = "only http and https URLs can be fetched";
                let hint = "Give a path, or such a URL.";
                return Err(Error::invalid(message, hint));
            }
            Some(_) if wanted.is_none() => {
                let hint = "Add --sha256 with the digest that the pack's author published.";
                return Err(Error::new(Code::Usage, "a URL needs its digest", hint));
            }
            Some((scheme, rest)) => {
                let _progress = (self.context.envelope.progress.begin)("Downloading the component");
                let bytes = loopx_providers::download(
                    source,
                    self.size_limits().component_mib.saturating_mul(MIB),
                )?;
                Fetched {
                    digest: digest::of_bytes(&bytes),
                    bytes: bytes.into(),
                    source: public_url(scheme, rest),
                }
            }
        };
        self.fetches
            .borrow_mut()
            .insert(source.into(), fetched.clone());
        match wanted.filter(|wanted| *wanted != fetched.digest) {
            Some(wanted) => Err(Error::new(
                Code::PackDigestMismatch,
                format!(
                    "the component has the SHA-256 {}, not {wanted}",
                    fetched.digest
                ),
                "Check the source and the digest with the pack's author. Nothing was added.",
            )),
            None => Ok(fetched),
        }
    }

    fn read_file(&self, path: &Path) -> Result<Fetched> {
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
        Ok(Fetched {
            digest: digest::of_bytes(&bytes),
            bytes: bytes.into(),
            source: inside.unwrap_or(bare),
        })
    }

    pub(super) fn load_fetched(&self, fetched: &Fetched) -> Result<Arc<Pack>> {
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
