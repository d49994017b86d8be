//! One repository of a registry: its manifests and blobs.

use futures_util::StreamExt;
use loopx_kernel::safety::Secrets;
use loopx_kernel::{Error, Result};
use loopx_os::Cancellation;
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciManifest,
};
use oci_client::{Client, Reference, RegistryOperation};
use reqwest::header::HeaderValue;

use super::failure::{malformed, status_of};
use super::login::Login;
use super::reference::{OciReference, digest_of, sha256_hex};
use super::transport::{Timeouts, Transport};

/// Images are accepted too, so that one is named as such and not reported missing.
const MANIFEST_TYPES: [&str; 4] = [
    OCI_IMAGE_MEDIA_TYPE,
    OCI_IMAGE_INDEX_MEDIA_TYPE,
    IMAGE_MANIFEST_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
];

/// What the login must allow.
#[derive(Clone, Copy, Debug)]
pub enum Access {
    Pull,
    Push,
}

/// A connection to the repository that an address names.
pub struct Repository {
    pub(super) reference: OciReference,
    pub(super) client: Client,
    pub(super) login: Login,
    pub(super) secrets: Secrets,
    pub(super) transport: Transport,
}

pub(super) fn describe(media_type: &str, bytes: &[u8]) -> OciDescriptor {
    OciDescriptor {
        media_type: media_type.into(),
        digest: digest_of(bytes),
        size: bytes.len() as i64,
        ..OciDescriptor::default()
    }
}

impl Repository {
    /// Logs in with Docker's stored credentials, if there are any.
    #[tracing::instrument(name = "oci_connect", skip_all, fields(%reference))]
    pub fn connect(
        reference: &OciReference,
        access: Access,
        timeouts: Timeouts,
        cancellation: &Cancellation,
    ) -> Result<Self> {
        let transport = Transport::new(reference.0.resolve_registry(), timeouts, cancellation)?;
        let client = transport.client()?;
        let host = reference.0.registry().to_owned();
        let lookup = async {
            let lookup = tokio::task::spawn_blocking(move || Login::stored_for(&host));
            tokio::time::timeout(timeouts.answer, lookup).await
        };
        let login = match transport.run(timeouts.total, lookup)? {
            Ok(login) => login.map_err(Error::internal)?,
            Err(_) => Login::Missing("Docker's credential helper did not answer".into()),
        };
        let mut repository = Self {
            reference: reference.clone(),
            client,
            secrets: login.secrets(),
            login,
            transport,
        };
        let operation = match access {
            Access::Pull => RegistryOperation::Pull,
            Access::Push => RegistryOperation::Push,
        };
        let auth = repository.login.auth();
        let token = repository.ask(repository.client.auth(&reference.0, &auth, operation))?;
        if let Some(token) = token.map_err(|error| repository.explain(error))? {
            HeaderValue::from_str(&token).map_err(|_| malformed(repository.host()))?;
            repository.secrets.add(&token);
        }
        Ok(repository)
    }

    pub(super) fn host(&self) -> &str {
        self.reference.0.registry()
    }

    /// Waits for one answer.
    pub(super) fn ask<T>(&self, request: impl Future<Output = T>) -> Result<T> {
        self.transport.run(self.transport.timeouts.answer, request)
    }

    /// None if the registry has no such thing.
    fn get<T>(
        &self,
        request: impl Future<Output = Result<T, OciDistributionError>>,
    ) -> Result<Option<T>> {
        match self.ask(request)? {
            Ok(found) => Ok(Some(found)),
            Err(error) if status_of(&error) == Some(404) => Ok(None),
            Err(error) => Err(self.explain(error)),
        }
    }

    /// A manifest and its digest. The client checks the bytes if `at` has a digest.
    pub(super) fn manifest(&self, at: &Reference) -> Result<Option<(OciManifest, String)>> {
        let auth = self.login.auth();
        let found = self.get(self.client.pull_manifest_raw(at, &auth, &MANIFEST_TYPES))?;
        let Some((bytes, _)) = found else {
            return Ok(None);
        };
        let manifest = serde_json::from_slice(&bytes).map_err(|_| malformed(self.host()))?;
        Ok(Some((manifest, digest_of(&bytes))))
    }

    /// A blob, checked against its descriptor. The caller limits the descriptor's size.
    pub(super) fn blob(&self, descriptor: &OciDescriptor) -> Result<Option<Vec<u8>>> {
        // The digest becomes part of a URL. The descriptor's own `urls` are never followed.
        let digest = descriptor.digest.as_str();
        sha256_hex(digest).ok_or_else(|| malformed(self.host()))?;
        let found = self.get(self.client.pull_blob_stream(&self.reference.0, digest))?;
        let Some(mut stream) = found else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        while let Some(chunk) = self.ask(stream.next())? {
            // The stream ends in an error if the digest is wrong.
            bytes.extend(chunk.map_err(|error| match error.downcast() {
                Ok(cause) => self.request_failed(&cause),
                Err(_) => self.other_bytes(),
            })?);
            if bytes.len() as i64 > descriptor.size {
                return Err(self.other_bytes());
            }
        }
        Ok(Some(bytes))
    }

    pub(super) fn put_blob(&self, media_type: &str, bytes: &[u8]) -> Result<OciDescriptor> {
        let (at, descriptor) = (&self.reference.0, describe(media_type, bytes));
        let upload = self
            .client
            .push_blob(at, bytes.to_vec(), &descriptor.digest);
        let uploaded = self.transport.run(self.transport.timeouts.total, upload)?;
        uploaded.map_err(|error| self.explain(error))?;
        Ok(descriptor)
    }

    /// Stores a manifest under a tag, or else under its digest alone.
    pub(super) fn put_manifest(
        &self,
        tag: Option<&str>,
        manifest: &OciManifest,
    ) -> Result<OciDescriptor> {
        let bytes = serde_json::to_vec(manifest).map_err(Error::internal)?;
        let descriptor = describe(manifest.content_type(), &bytes);
        let content_type = HeaderValue::from_str(&descriptor.media_type);
        let content_type = content_type.map_err(|_| malformed(self.host()))?;
        let at = self.reference.sibling(tag.unwrap_or(&descriptor.digest));
        let stored = self.ask(self.client.push_manifest_raw(&at, bytes, content_type))?;
        stored.map_err(|error| self.explain(error))?;
        Ok(descriptor)
    }
}
