//! `pack outdated`.

use loopx_api::{Addition, CheckPackTags, PinnedTag, TagReport, TagStatus};
use loopx_distribution::PackSource;
use loopx_kernel::registry::Pin;
use loopx_kernel::{Code, Error, Result};

use super::component::Components;
use super::install::PackInstaller;
use crate::context::RequestContext;
use crate::registry::source::RegistrySource;

/// Compares pins with what their tags name now. It changes nothing.
pub struct PackTags<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) components: &'a Components<'a>,
    pub(crate) installer: &'a PackInstaller<'a>,
}

handles!(PackTags: CheckPackTags => check);

impl PackTags<'_> {
    fn check(&self, _: CheckPackTags) -> Result<TagReport> {
        let mut packs = Vec::new();
        for (name, pin) in &self.registry.as_written()?.packs {
            let (status, latest, problem) = match self.compare(pin) {
                Ok((status, latest)) => (status, latest, None),
                Err(error) => (TagStatus::Unknown, None, Some(error)),
            };
            let preview = latest.as_deref().map(|source| self.preview(name, source));
            let (addition, problem) = match preview.transpose() {
                Ok(addition) => (addition, problem),
                Err(refusal) => (None, Some(refusal)),
            };
            self.context.check_not_cancelled()?;
            packs.push(PinnedTag {
                pack: name.clone(),
                status,
                latest,
                addition,
                problem,
            });
        }
        Ok(TagReport { packs })
    }

    /// The status of the pin's tag, and the address that it names if it has moved.
    fn compare(&self, pin: &Pin) -> Result<(TagStatus, Option<String>)> {
        let tag = match pin.source.parse()? {
            PackSource::Oci(reference) => reference.tag_only(),
            PackSource::File(_) | PackSource::Url(_) => None,
        };
        let Some(tag) = tag else {
            return Ok((TagStatus::Untagged, None));
        };
        let artifact = self.components.connect(&tag)?.resolve()?;
        Ok(if artifact.sha256 == pin.sha256 {
            (TagStatus::Current, None)
        } else {
            (TagStatus::Moved, Some(artifact.reference.to_string()))
        })
    }

    /// What `pack add` would do with the component at `source`.
    fn preview(&self, name: &str, source: &str) -> Result<Addition> {
        let fetched = self.components.fetch(source, None)?;
        let pack = self.components.load_fetched(&fetched)?;
        if pack.name() != name {
            let message = format!("the tag now names another pack, `{}`", pack.name());
            let hint = "Ask the pack's author where its new versions are.";
            return Err(Error::new(Code::Conflict, message, hint));
        }
        Ok(self.installer.plan(&pack, source, &[])?.addition)
    }
}
