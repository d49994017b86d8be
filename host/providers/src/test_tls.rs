//! A TLS server on loopback, for tests.

use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

/// Self-signed for 127.0.0.1 until the year 9999, with the Ed25519 key whose 32 bytes are all 7.
pub const CERTIFICATE: &[u8] = b"\
-----BEGIN CERTIFICATE-----
MIIBGjCBzaADAgECAgEBMAUGAytlcDAVMRMwEQYDVQQDDApsb29weC10ZXN0MCAX
DTAwMDEwMTAwMDAwMFoYDzk5OTkxMjMxMjM1OTU5WjAVMRMwEQYDVQQDDApsb29w
eC10ZXN0MCowBQYDK2VwAyEA6kpsY+KcUgq+9VB7Ey7F+ZVHdq6+vnuSQh7qaRRG
0iyjQDA+MA8GA1UdEQQIMAaHBH8AAAEwDAYDVR0TAQH/BAIwADAdBgNVHQ4EFgQU
TF7OQCOgNB7irP/MTRcVSoVPAuUwBQYDK2VwA0EA3TEFAOPJBS6A5scbqvO/eu8H
1R85KnkjOp/Aypn+GHtBdmVqcFd+Tmray2kboDsjy7zJ4+NnQyFGldod6tNtAg==
-----END CERTIFICATE-----
";
const ED25519_PKCS8_HEAD: &[u8] =
    b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// Serves the first connection to a new port.
pub fn serve_once<T: Send + 'static>(serve: fn(TcpStream) -> T) -> (u16, JoinHandle<T>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    (
        listener.local_addr().unwrap().port(),
        thread::spawn(move || serve(listener.accept().unwrap().0)),
    )
}

pub fn secure(stream: TcpStream) -> StreamOwned<ServerConnection, TcpStream> {
    let key = PrivateKeyDer::Pkcs8([ED25519_PKCS8_HEAD, &[7; 32]].concat().into());
    let chain = vec![CertificateDer::from_pem_slice(CERTIFICATE).unwrap()];
    let versions = ServerConfig::builder_with_provider(crate::tls::crypto())
        .with_safe_default_protocol_versions();
    let config = versions
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();
    StreamOwned::new(ServerConnection::new(Arc::new(config)).unwrap(), stream)
}
