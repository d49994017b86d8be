//! The CNCF Wasm OCI artifact layout: a config, and one layer that is the component.

use loopx_kernel::pack::limits::MIB;
use loopx_kernel::{Code, Error, Result};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest, OciManifest};
use serde_json::json;

use super::failure::malformed;
use super::reference::sha256_hex;
use super::{OciReference, Repository};
use crate::SigningKey;

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";

/// A component in a registry, of which only the manifest has been fetched.
pub struct Artifact {
    /// Its address, with the manifest's digest.
    pub reference: OciReference,
    /// The component's SHA-256, in hex.
    pub sha256: String,
    pub(super) manifest_digest: String,
    layer: OciDescriptor,
}

/// What a registry is told of a component.
pub struct Metadata<'a> {
    pub name: &'a str,
    pub version: &'a str,
    pub description: &'a str,
    pub imports: Vec<String>,
    pub exports: Vec<String>,
}

impl Repository {
    /// Finds the component that the address names now.
    #[tracing::instrument(name = "oci_resolve", skip_all)]
    pub fn resolve(&self) -> Result<Artifact> {
        let reference = &self.reference;
        let (manifest, manifest_digest) = self.manifest(&reference.0)?.ok_or_else(|| {
            let hint = "Check the name and the tag, or ask the pack's author to push it again.";
            Error::new(Code::NotFound, format!("there is no {reference}"), hint)
        })?;
        let not_a_pack = |what: String| {
            let message = format!("{reference} is a container image or another artifact: {what}");
            let hint = "Give the address of a pack, which `loopx pack push` publishes.";
            Error::new(Code::PackInvalid, message, hint)
        };
        let OciManifest::Image(OciImageManifest { config, layers, .. }) = manifest else {
            return Err(not_a_pack("it is an index of images".into()));
        };
        if config.media_type != CONFIG_TYPE {
            let found = self.quote(&config.media_type);
            return Err(not_a_pack(format!("its config is `{found}`")));
        }
        let layer = match &layers[..] {
            [layer] if layer.media_type == LAYER_TYPE => layer.clone(),
            _ => return Err(not_a_pack(format!("it is not one `{LAYER_TYPE}` layer"))),
        };
        let sha256 = sha256_hex(&layer.digest).filter(|_| layer.size >= 0);
        Ok(Artifact {
            reference: reference.pinned_to(&manifest_digest),
            sha256: sha256.ok_or_else(|| malformed(self.host()))?.into(),
            manifest_digest,
            layer,
        })
    }

    /// Downloads the component, unless it is larger than `max_mib`.
    #[tracing::instrument(name = "oci_pull", skip_all)]
    pub fn pull(&self, artifact: &Artifact, max_mib: u64) -> Result<Vec<u8>> {
        let (reference, size) = (&self.reference, artifact.layer.size.unsigned_abs());
        if size > max_mib.saturating_mul(MIB) {
            let message = format!("{reference} has {size} bytes, and the limit is {max_mib} MiB");
            let hint = "Ask its author for a release build. Or pin it by hand, raise its \
                        `limits.component_mib`, and run `loopx pack sync`.";
            return Err(Error::new(Code::PackTooLarge, message, hint));
        }
        self.blob(&artifact.layer)?.ok_or_else(|| {
            let message = format!("the registry has lost the component of {reference}");
            let hint = "Ask the pack's author to push it again.";
            Error::new(Code::NotFound, message, hint)
        })
    }

    /// Publishes a component under the address's tag, and returns the address with its digest.
    #[tracing::instrument(name = "oci_push", skip_all)]
    pub fn push(
        &self,
        component: &[u8],
        metadata: &Metadata<'_>,
        key: Option<&SigningKey>,
    ) -> Result<OciReference> {
        let layer = self.put_blob(LAYER_TYPE, component)?;
        let config = json!({
            // With no time in it, one component has one digest, and keeps its signatures.
            "created": "1970-01-01T00:00:00Z",
            "architecture": "wasm",
            "os": "wasip2",
            "layerDigests": [layer.digest],
            "component": {"exports": metadata.exports, "imports": metadata.imports},
        });
        let annotations = [
            ("title", metadata.name),
            ("version", metadata.version),
            ("description", metadata.description),
        ]
        .map(|(key, text)| (format!("org.opencontainers.image.{key}"), text.to_owned()));
        let manifest = OciManifest::Image(OciImageManifest {
            media_type: Some(OCI_IMAGE_MEDIA_TYPE.into()),
            config: self.put_blob(CONFIG_TYPE, config.to_string().as_bytes())?,
            layers: vec![layer],
            annotations: Some(annotations.into()),
            ..OciImageManifest::default()
        });
        // The tag moves last, so that it never names a pack whose signature is still to come.
        if let Some(key) = key {
            self.sign(&self.put_manifest(None, &manifest)?, key)?;
        }
        let stored = self.put_manifest(self.reference.0.tag(), &manifest)?;
        Ok(self.reference.pinned_to(&stored.digest))
    }
}
