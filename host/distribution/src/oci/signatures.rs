//! Where cosign keeps signatures in a registry.
//!
//! Version 3 attaches a Sigstore bundle as a referrer of the manifest. Version 2 uses the tag
//! `sha256-HEX.sig`. Both are read, and the first is written.

use std::slice;

use loopx_kernel::Result;
use loopx_kernel::registry::PublicKey;
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{
    ImageIndexEntry, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciDescriptor,
    OciImageIndex, OciImageManifest, OciManifest,
};

use super::failure::malformed;
use super::reference::sha256_hex;
use super::{Artifact, Repository};
use crate::signing::{self, BUNDLE_TYPE, MAX_BUNDLE_BYTES, PREDICATE_TYPE, SigningKey, Verdict};

const EMPTY_TYPE: &str = "application/vnd.oci.empty.v1+json";
const LEGACY_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
/// How many signatures of each layout are read.
const MAX_SIGNATURES: usize = 100;

/// The tag that lists a manifest's referrers, in a registry without the referrers API.
fn referrers_tag(digest: &str) -> String {
    digest.replace(':', "-")
}

impl Repository {
    /// Fails unless one of `keys` has signed the artifact.
    #[tracing::instrument(name = "oci_verify", skip_all)]
    pub fn verify(&self, artifact: &Artifact, keys: &[PublicKey]) -> Result<()> {
        let digest = &artifact.manifest_digest;
        let mut verdict = self.check_bundles(digest, keys)?;
        if verdict != Verdict::Trusted {
            verdict = verdict.max(self.check_legacy(digest, keys)?);
        }
        let fix = "Ask its author to run `loopx pack push --sign KEY`";
        verdict.require_trusted(&self.reference.to_string(), fix)
    }

    fn check_bundles(&self, digest: &str, keys: &[PublicKey]) -> Result<Verdict> {
        // In the tag's list, cosign 3.0 gives a bundle the type of its empty config.
        let may_be_bundle = |entry: &&ImageIndexEntry| {
            let kind = entry.artifact_type.as_deref();
            kind.is_none_or(|kind| [BUNDLE_TYPE, EMPTY_TYPE].contains(&kind))
                && sha256_hex(&entry.digest).is_some()
        };
        let (referrers, mut best) = (self.referrers(digest)?, Verdict::Unsigned);
        let newest = referrers.iter().rev().filter(may_be_bundle);
        for entry in newest.take(MAX_SIGNATURES) {
            let at = self.reference.0.clone_with_digest(entry.digest.clone());
            let Some((OciManifest::Image(manifest), _)) = self.manifest(&at)? else {
                continue;
            };
            let layer = manifest.layers.first();
            if let Some(layer) = layer.filter(|it| it.media_type == BUNDLE_TYPE)
                && let Some(bundle) = self.small_blob(layer)?
            {
                best = best.max(signing::check_bundle(&bundle, digest, keys));
            }
            if best == Verdict::Trusted {
                break;
            }
        }
        Ok(best)
    }

    fn check_legacy(&self, digest: &str, keys: &[PublicKey]) -> Result<Verdict> {
        let tag = format!("{}.sig", referrers_tag(digest));
        let mut best = Verdict::Unsigned;
        let Some((OciManifest::Image(manifest), _)) =
            self.manifest(&self.reference.sibling(&tag))?
        else {
            return Ok(best);
        };
        for layer in manifest.layers.iter().rev().take(MAX_SIGNATURES) {
            let annotations = layer.annotations.as_ref();
            if let Some(signature) = annotations.and_then(|it| it.get(LEGACY_ANNOTATION))
                && let Some(payload) = self.small_blob(layer)?
            {
                best = best.max(signing::check_legacy(&payload, signature, digest, keys));
            }
            if best == Verdict::Trusted {
                break;
            }
        }
        Ok(best)
    }

    /// None if it is missing, or too large to be a signature.
    fn small_blob(&self, layer: &OciDescriptor) -> Result<Option<Vec<u8>>> {
        if layer.size.unsigned_abs() > MAX_BUNDLE_BYTES {
            return Ok(None);
        }
        self.blob(layer)
    }

    fn referrers(&self, digest: &str) -> Result<Vec<ImageIndexEntry>> {
        let subject = self.reference.0.clone_with_digest(digest.into());
        match self.ask(self.client.pull_referrers(&subject, None))? {
            Ok(index) if !index.manifests.is_empty() => Ok(index.manifests),
            Err(error @ OciDistributionError::RequestError(_))
            | Err(error @ OciDistributionError::ServerError { code: 500.., .. }) => {
                Err(self.explain(error))
            }
            // The client tries the tag only after a 404, and takes any refusal there for "none".
            _ => self.referrers_in_tag(digest),
        }
    }

    fn referrers_in_tag(&self, digest: &str) -> Result<Vec<ImageIndexEntry>> {
        match self.manifest(&self.reference.sibling(&referrers_tag(digest)))? {
            None => Ok(Vec::new()),
            Some((OciManifest::ImageIndex(index), _)) => Ok(index.manifests),
            Some(_) => Err(malformed(self.host())),
        }
    }

    /// Attaches a signature to a manifest, unless this key has signed it. Others' signatures stay.
    pub(super) fn sign(&self, subject: &OciDescriptor, key: &SigningKey) -> Result<()> {
        let digest = &subject.digest;
        if self.check_bundles(digest, slice::from_ref(key.public_key()))? == Verdict::Trusted {
            return Ok(());
        }
        let bundle = signing::make_bundle(digest, key)?;
        let annotations = [
            ("content", "dsse-envelope"),
            ("predicateType", PREDICATE_TYPE),
        ]
        .map(|(name, text)| (format!("dev.sigstore.bundle.{name}"), text.to_owned()));
        let manifest = OciManifest::Image(OciImageManifest {
            media_type: Some(OCI_IMAGE_MEDIA_TYPE.into()),
            artifact_type: Some(BUNDLE_TYPE.into()),
            config: self.put_blob(EMPTY_TYPE, b"{}")?,
            layers: vec![self.put_blob(BUNDLE_TYPE, bundle.as_bytes())?],
            subject: Some(subject.clone()),
            annotations: Some(annotations.clone().into()),
            ..OciImageManifest::default()
        });
        let stored = self.put_manifest(None, &manifest)?;
        // A registry with the referrers API lists it by itself.
        let referrers = self.referrers(digest)?;
        if referrers.iter().any(|it| it.digest == stored.digest) {
            return Ok(());
        }
        let mut manifests = self.referrers_in_tag(digest)?;
        manifests.push(ImageIndexEntry {
            media_type: stored.media_type,
            digest: stored.digest,
            size: stored.size,
            platform: None,
            annotations: Some(annotations.into()),
            artifact_type: Some(BUNDLE_TYPE.into()),
        });
        let index = OciManifest::ImageIndex(OciImageIndex {
            schema_version: 2,
            media_type: Some(OCI_IMAGE_INDEX_MEDIA_TYPE.into()),
            manifests,
            artifact_type: None,
            annotations: None,
        });
        self.put_manifest(Some(&referrers_tag(digest)), &index)?;
        Ok(())
    }
}
