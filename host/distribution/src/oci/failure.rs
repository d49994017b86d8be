//! Turns a failed request into an error with its cause and its fix.

use loopx_kernel::safety::{clip, hide_credentials};
use loopx_kernel::{Code, Error};
use loopx_providers::network;
use oci_client::errors::{DigestError, OciDistributionError, OciEnvelope, OciErrorCode};

use super::login::Login;
use super::repository::Repository;

/// The HTTP status behind an error. For an error envelope, the one that its code stands for.
pub(super) fn status_of(error: &OciDistributionError) -> Option<u16> {
    use OciErrorCode::*;
    match error {
        OciDistributionError::ServerError { code, .. } => Some(*code),
        OciDistributionError::UnauthorizedError { .. }
        | OciDistributionError::AuthenticationFailure(_) => Some(401),
        OciDistributionError::RegistryError { envelope, .. } => {
            Some(match envelope.errors.first().map(|it| &it.code) {
                Some(Unauthorized) => 401,
                Some(Denied) => 403,
                Some(BlobUnknown | ManifestUnknown | NameUnknown | NotFound) => 404,
                Some(Toomanyrequests) => 429,
                _ => 400,
            })
        }
        _ => None,
    }
}

pub(super) fn malformed(host: &str) -> Error {
    let message = format!("the answer of {host} is not what an OCI registry sends");
    Error::new(Code::IoFailed, message, "Check the host and its port.")
}

impl Repository {
    /// The library's error is not kept as the source, which `--verbose` shows. It has URLs, which
    /// may be signed, and raw replies, which may repeat a credential.
    pub(super) fn explain(&self, error: OciDistributionError) -> Error {
        let host = self.host();
        match (&error, status_of(&error)) {
            (OciDistributionError::RequestError(cause), _) => self.request_failed(cause),
            (OciDistributionError::DigestError(DigestError::VerificationError { .. }), _) => {
                self.other_bytes()
            }
            (_, Some(401 | 403)) => self.login_refused(&self.server_message(&error)),
            (_, Some(status)) => Error::new(
                Code::IoFailed,
                format!(
                    "{host} answered with status {status}{}",
                    self.server_message(&error)
                ),
                "Check the address. If the registry is down or busy, try again later.",
            ),
            (_, None) => malformed(host),
        }
    }

    pub(super) fn request_failed(&self, cause: &reqwest::Error) -> Error {
        let host = self.host();
        if self.transport.refused_plain_http(cause) {
            let message = format!("{host} points to a plain HTTP address, which is not followed");
            let hint = "Its administrator must make its redirects, uploads and tokens use HTTPS.";
            return Error::new(Code::IoFailed, message, hint);
        }
        let message = format!("cannot use {host}: {}", network::explain(cause));
        let hint = "Check the address and the network, then try again. A registry that is not on \
                    loopback needs HTTPS.";
        Error::new(Code::IoFailed, message, hint)
    }

    pub(super) fn other_bytes(&self) -> Error {
        let message = format!("{} served bytes that do not have their digest", self.host());
        let hint = "Try again. If it happens again, tell the registry's administrator.";
        Error::new(Code::PackDigestMismatch, message, hint)
    }

    fn login_refused(&self, said: &str) -> Error {
        let (host, name) = (self.host(), self.reference.0.repository());
        let message = match &self.login {
            Login::Password(..) => format!("{host} refused the stored login for `{name}`{said}"),
            Login::Missing(why) => format!("{host} asks for a login, and {why}"),
        };
        let hint = format!("Run `docker login {host}` as a user with access, and check the name.");
        Error::new(Code::LoginRequired, message, hint)
    }

    /// A colon and the message of the registry's error envelope, or nothing.
    fn server_message(&self, error: &OciDistributionError) -> String {
        let first = |envelope: &OciEnvelope| Some(envelope.errors.first()?.message.clone());
        let message = match error {
            OciDistributionError::RegistryError { envelope, .. } => first(envelope),
            OciDistributionError::ServerError { message: body, .. }
            | OciDistributionError::AuthenticationFailure(body) => {
                serde_json::from_str(body).ok().as_ref().and_then(first)
            }
            _ => None,
        };
        let message = message.filter(|it| !it.is_empty());
        message.map_or_else(String::new, |it| format!(": {}", self.quote(&it)))
    }

    /// A registry's text, as it may be shown.
    pub(super) fn quote(&self, text: &str) -> String {
        clip(&hide_credentials(&self.secrets.redact(text)), 200)
    }
}
