//! How a registry is reached: TLS, proxies, time limits and cancellation.

use std::net::Ipv4Addr;
use std::panic::AssertUnwindSafe;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use loopx_kernel::{Code, Error, Result};
use loopx_os::Cancellation;
use loopx_providers::network;
use oci_client::Client;
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use reqwest::{StatusCode, Url, redirect};
use tokio::net::TcpSocket;
use tokio::runtime::Runtime;

const CHECK_EVERY: Duration = Duration::from_millis(100);
const LOOPBACK_HOSTS: &str = "localhost,127.0.0.0/8,::1";

/// How long a registry may take.
#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    /// For one answer, or the next bytes of a download.
    pub answer: Duration,
    /// For all the work on one pack.
    pub total: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            answer: Duration::from_secs(30),
            total: Duration::from_secs(600),
        }
    }
}

/// Runs the requests to one registry.
pub(super) struct Transport {
    host: String,
    /// None only while it is dropped.
    runtime: Option<Runtime>,
    pub timeouts: Timeouts,
    started: Instant,
    cancellation: Cancellation,
    /// A port of our own that accepts nothing. `oci-client` follows redirects, token realms and
    /// upload locations to any URL, and a proxy is its only way to refuse those with plain HTTP.
    closed_port: TcpSocket,
}

impl Transport {
    pub fn new(host: &str, timeouts: Timeouts, cancellation: &Cancellation) -> Result<Self> {
        let start = || -> std::io::Result<_> {
            let closed_port = TcpSocket::new_v4()?;
            closed_port.bind((Ipv4Addr::LOCALHOST, 0).into())?;
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            Ok((runtime.enable_all().build()?, closed_port))
        };
        let (runtime, closed_port) = start().map_err(|cause| {
            let message = format!("cannot start the HTTP client: {cause}");
            Error::new(Code::IoFailed, message, "Check this machine's network.")
        })?;
        Ok(Self {
            host: host.into(),
            runtime: Some(runtime),
            timeouts,
            started: Instant::now(),
            cancellation: cancellation.clone(),
            closed_port,
        })
    }

    /// A client that uses HTTPS, unless the registry is on loopback and speaks plain HTTP.
    pub fn client(&self) -> Result<Client> {
        let url = Url::parse(&format!("https://{}", self.host)).map_err(|_| {
            let message = format!("`{}` is not a host", self.host);
            Error::invalid(message, "Check the address and its port.")
        })?;
        network::install_crypto();
        // `oci-client` panics where this fails.
        let plain = reqwest::Client::builder()
            .no_proxy()
            .redirect(redirect::Policy::none())
            .build()
            .map_err(|cause| {
                let message = "this machine has no certificate authorities";
                let hint = "Install ca-certificates, or name a file of them in SSL_CERT_FILE.";
                Error::new(Code::IoFailed, message, hint).caused_by(cause)
            })?;
        let is_plain = network::is_loopback(&url) && self.speaks_plain_http(&plain)?;
        let (proxy_variable, https_proxy) = network::proxy_for(&url).unzip();
        let roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
        let roots = roots.chain(network::system_roots()).map(|it| Certificate {
            encoding: CertificateEncoding::Der,
            data: it.to_vec(),
        });
        let closed_port = self.closed_port.local_addr().map_err(Error::internal)?;
        Client::try_from(ClientConfig {
            protocol: if is_plain {
                ClientProtocol::Http
            } else {
                ClientProtocol::Https
            },
            extra_root_certificates: roots.collect(),
            user_agent: concat!("loopx/", env!("CARGO_PKG_VERSION")),
            https_proxy,
            http_proxy: Some(format!("http://{closed_port}")),
            no_proxy: is_plain.then(|| LOOPBACK_HOSTS.into()),
            ..ClientConfig::default()
        })
        .map_err(|cause| match proxy_variable {
            // The address may hold a password, so the message names only its variable.
            Some(variable) => Error::invalid(
                format!("{variable} is not the address of an HTTP, HTTPS or SOCKS proxy"),
                "Correct it, or unset it.",
            ),
            None => Error::internal(cause),
        })
    }

    /// A TLS server answers a plain request with status 400, or hangs up. No login is sent.
    fn speaks_plain_http(&self, client: &reqwest::Client) -> Result<bool> {
        let request = client.get(format!("http://{}/v2/", self.host));
        let answer = self.run(self.timeouts.answer, async { request.send().await })?;
        Ok(answer.is_ok_and(|it| it.status() != StatusCode::BAD_REQUEST))
    }

    /// Whether the request failed because it was for a plain HTTP address.
    pub fn refused_plain_http(&self, error: &reqwest::Error) -> bool {
        let proxy = error.proxy_url().and_then(Url::port);
        proxy.is_some() && proxy == self.closed_port.local_addr().ok().map(|it| it.port())
    }

    /// Runs `work` until it ends, `limit` or the total time is up, or the caller cancels.
    pub fn run<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Result<T> {
        let began = Instant::now();
        let too_slow = |what: &str, limit: Duration| {
            let message = format!("{} {what} {} s", self.host, limit.as_secs());
            let hint = "Check the registry and the network, then try again.";
            Error::new(Code::IoFailed, message, hint)
        };
        let must_stop = || {
            if self.cancellation.is_cancelled() {
                let message = "the command was interrupted";
                Some(Error::new(Code::Interrupted, message, "Run it again."))
            } else if self.started.elapsed() > self.timeouts.total {
                Some(too_slow("took more than", self.timeouts.total))
            } else {
                (began.elapsed() > limit).then(|| too_slow("did not answer within", limit))
            }
        };
        // `oci-client` panics on some malformed headers and tokens.
        let mut work = Box::pin(AssertUnwindSafe(work).catch_unwind());
        let runtime = self.runtime.as_ref();
        let runtime = runtime.ok_or_else(|| Error::internal("the HTTP client has stopped"))?;
        runtime.block_on(async {
            loop {
                must_stop().map_or(Ok(()), Err)?;
                if let Ok(ended) = tokio::time::timeout(CHECK_EVERY, &mut work).await {
                    return ended.map_err(|_| super::failure::malformed(&self.host));
                }
            }
        })
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        // A name lookup or a credential helper that has timed out may still be running.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
