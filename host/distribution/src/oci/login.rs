//! The credentials that `docker login` has stored.

use base64::prelude::{BASE64_STANDARD, Engine};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use loopx_kernel::safety::{Secrets, clip};
use oci_client::secrets::RegistryAuth;

/// What this user can log in to a registry with.
pub(super) enum Login {
    Password(String, String),
    /// Why there is nothing. A public repository needs nothing, so this is no error yet.
    Missing(String),
}

impl Login {
    /// Reads Docker's `config.json`, and runs the credential helper that it names, if any.
    pub fn stored_for(host: &str) -> Self {
        use CredentialRetrievalError::*;
        let server = match host {
            "docker.io" => "https://index.docker.io/v1/",
            other => other,
        };
        // A helper's output is never shown, since it may hold the secret.
        Self::Missing(match docker_credential::get_credential(server) {
            Ok(DockerCredential::UsernamePassword(user, password)) => {
                return Self::Password(user, password);
            }
            Ok(DockerCredential::IdentityToken(_)) => "Docker has an identity token for it, where \
                                                       loopx needs a user and a password or an \
                                                       access token"
                .into(),
            Err(NoCredentialConfigured | ConfigNotFound) => "Docker has none for it".into(),
            Err(ConfigReadError) => "Docker's config.json is missing or unreadable".into(),
            Err(HelperFailure { helper, .. }) => format!("`{}` gave none", clip(&helper, 80)),
            Err(HelperCommunicationError | MalformedHelperResponse) => {
                "the credential helper in Docker's config.json is missing or broken".into()
            }
            Err(CredentialDecodingError | CredentialMismatchError) => {
                "its entry in Docker's config.json is malformed".into()
            }
        })
    }

    pub fn auth(&self) -> RegistryAuth {
        match self {
            Self::Password(user, password) => RegistryAuth::Basic(user.clone(), password.clone()),
            Self::Missing(_) => RegistryAuth::Anonymous,
        }
    }

    /// What to take out of a registry's own words.
    pub fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        if let Self::Password(user, password) = self {
            secrets.add(password);
            secrets.add(&BASE64_STANDARD.encode(format!("{user}:{password}")));
        }
        secrets
    }
}
