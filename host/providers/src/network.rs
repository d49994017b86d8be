//! The host's rules for proxies, certificates and network errors, for HTTP clients in other crates.

use rustls::crypto::CryptoProvider;

pub use crate::tls::system_roots;
pub use crate::web::client::proxy_for;
pub use crate::web::is_loopback;

/// Makes the host's cryptography the default, for a library that builds its own TLS client.
pub fn install_crypto() {
    // It fails only if that has been done already.
    let _ = CryptoProvider::clone(&crate::tls::crypto()).install_default();
}

/// Why a request failed, without its URL.
pub fn explain(error: &reqwest::Error) -> String {
    crate::web::client::classify(error, "it took too long".into()).message
}
