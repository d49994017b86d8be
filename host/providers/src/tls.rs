//! The certificate authorities that TLS trusts: Mozilla's, which are bundled, and the system's.

use std::sync::{Arc, LazyLock};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, RootCertStore};

/// The usable certificates in `SSL_CERT_FILE` and `SSL_CERT_DIR`, or else in the system's store.
/// They are read once, when a process first needs them.
pub fn system_roots() -> &'static [CertificateDer<'static>] {
    static ROOTS: LazyLock<Vec<CertificateDer<'static>>> = LazyLock::new(|| {
        let mut roots = rustls_native_certs::load_native_certs().certs;
        roots.retain(|root| RootCertStore::empty().add(root.clone()).is_ok());
        roots
    });
    &ROOTS
}

/// Trusts the bundled roots and `more_roots`.
pub(crate) fn client_config(more_roots: &[CertificateDer]) -> Result<ClientConfig, rustls::Error> {
    let mut roots = RootCertStore::from_iter(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
    roots.add_parsable_certificates(more_roots.iter().cloned());
    Ok(ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it builds without CMake"
)]
pub(crate) fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
