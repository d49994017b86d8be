//! The HTTP client: one request, with a deadline and a size cap, that knows whether it was sent.

use std::io::{self, Read};
use std::net::{IpAddr, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use loopx_kernel::safety::without_scheme;
use loopx_kernel::{Code, Error, Result};
use rustls::crypto::CryptoProvider;
use serde_json::Value;
use ureq::http::{Request, Response, Uri, request};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, Timeout};

use crate::Provider;
use crate::fault::{CallResult, Fault};
use crate::proxy::proxy_for;

const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(300);
const DOWNLOAD_REDIRECTS: u32 = 5;
const UNREACHABLE: &str = "the server cannot be reached";

pub(crate) struct Reply {
    pub status: u16,
    /// An error if the body could not be read. The status is still valid then.
    pub body: CallResult<Vec<u8>>,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn json(&self) -> Value {
        self.body
            .as_ref()
            .ok()
            .and_then(|body| serde_json::from_slice(body).ok())
            .unwrap_or_default()
    }

    pub fn into_success(self) -> CallResult<Vec<u8>> {
        if self.is_success() {
            self.body
        } else {
            Err(self.fault())
        }
    }

    /// What a status other than a success says about the request's effect.
    pub fn fault(&self) -> Fault {
        let said = format!("the server answered with status {}", self.status);
        match self.status {
            // 302 and 303 are also how a server says that it has acted.
            302 | 303 => Fault::unsure(format!("{said}, and redirects are not followed")),
            300..400 => Fault::refused(format!("{said}, and redirects are not followed")),
            401 | 403 => Fault::refused(format!("{said}; check the provider's `credential`")),
            408 | 429 => Fault::down(said),
            400..500 if self.status != 409 => Fault::refused(said),
            _ => Fault::unsure(said),
        }
    }
}

pub(crate) fn get(provider: &Provider, url: &str) -> CallResult<Reply> {
    exchange(provider, url, Request::get(url), ())
}

pub(crate) fn post(
    provider: &Provider,
    url: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> CallResult<Reply> {
    let request = headers
        .iter()
        .fold(Request::post(url), |request, (name, value)| {
            request.header(*name, *value)
        });
    exchange(provider, url, request, body)
}

fn exchange(
    provider: &Provider,
    url: &str,
    mut request: request::Builder,
    body: impl ureq::AsSendBody,
) -> CallResult<Reply> {
    let uri = parse(url)?;
    check_encrypted(provider, url)?;
    if let Some(secret) = provider.secret()? {
        let has_scheme = without_scheme(&secret).is_some();
        request = request.header(
            "Authorization",
            if has_scheme {
                secret
            } else {
                format!("Bearer {secret}")
            },
        );
    }
    let request = request
        .body(body)
        .map_err(|_| Fault::refused("the request cannot be written as HTTP"))?;
    let failed = |cause: ureq::Error| {
        provider.note(uri.path(), &cause.to_string());
        classify(&cause, provider.too_slow())
    };
    let response = agent(&uri, provider.timeout(), 0, RootCerts::WebPki)
        .run(request)
        .map_err(failed)?;
    let status = response.status().as_u16();
    let body = read_body(response, provider.max_bytes()).map_err(|cause| match cause {
        ureq::Error::BodyExceedsLimit(_) => Fault::refused(provider.too_large("the reply")),
        cause => failed(cause).after_sending(),
    });
    if let (300.., Ok(body)) = (status, &body) {
        provider.note(
            &format!("{} answered {status}", uri.path()),
            &String::from_utf8_lossy(body),
        );
    }
    Ok(Reply { status, body })
}

/// Refuses a URL over which the provider's credential would leave this machine in clear.
pub(crate) fn check_encrypted(provider: &Provider, url: &str) -> CallResult<()> {
    let entry = provider.entry;
    if entry.credential.is_none()
        || entry.allow_http
        || !url.starts_with("http://")
        || is_loopback(&server_of(url)?)
    {
        return Ok(());
    }
    Err(Fault::refused(
        "its credential would travel unencrypted; use HTTPS, or add `allow_http: true`",
    ))
}

/// The scheme, host and port of a URL, whose path may still have placeholders.
fn server_of(url: &str) -> CallResult<Uri> {
    let server: String = url.split_inclusive('/').take(3).collect();
    parse(server.split('?').next().unwrap_or_default())
}

/// Opens and closes a TCP connection, so a probe sends no request. Skipped behind a proxy.
pub(crate) fn check_reachable(provider: &Provider, url: &str) -> CallResult<()> {
    let uri = server_of(url)?;
    if proxy_for(&uri).is_some() {
        return Ok(());
    }
    let port = uri
        .port_u16()
        .unwrap_or(if uri.scheme_str() == Some("https") {
            443
        } else {
            80
        });
    let mut addresses = (host_of(&uri), port)
        .to_socket_addrs()
        .into_iter()
        .flatten();
    let connects = addresses
        .any(|address| TcpStream::connect_timeout(&address, provider.timeout() / 2).is_ok());
    if connects {
        Ok(())
    } else {
        Err(Fault::down(UNREACHABLE))
    }
}

/// Downloads a file. Only this follows redirects, because the caller checks the file's digest.
pub fn download(url: &str, max_bytes: u64) -> Result<Vec<u8>> {
    let failed = |fault: Fault| {
        Error::new(
            Code::IoFailed,
            format!("cannot download the file: {}", fault.message),
            "Check the URL, then try again.",
        )
    };
    let uri = parse(url).map_err(failed)?;
    let response = agent(
        &uri,
        DOWNLOAD_TIMEOUT,
        DOWNLOAD_REDIRECTS,
        RootCerts::WebPki,
    )
    .get(uri)
    .call();
    let fetched = response.and_then(|response| match response.status() {
        status if status.is_success() => read_body(response, max_bytes),
        status => Err(ureq::Error::StatusCode(status.as_u16())),
    });
    fetched.map_err(|cause| match cause {
        ureq::Error::BodyExceedsLimit(_) => {
            let message = format!("the download is larger than {max_bytes} bytes");
            Error::new(
                Code::LimitExceeded,
                message,
                "Check that the URL names the right file.",
            )
        }
        cause => failed(classify(
            &cause,
            format!("it took more than {} s", DOWNLOAD_TIMEOUT.as_secs()),
        )),
    })
}

pub(crate) fn parse(url: &str) -> CallResult<Uri> {
    let uri = url
        .parse::<Uri>()
        .ok()
        .filter(|uri| uri.scheme().is_some() && uri.host().is_some());
    uri.ok_or_else(|| Fault::refused("the URL is malformed"))
}

pub(crate) fn host_of(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

pub(crate) fn is_loopback(uri: &Uri) -> bool {
    let host = host_of(uri);
    host.eq_ignore_ascii_case("localhost")
        || host
            .parse::<IpAddr>()
            .is_ok_and(|address| address.to_canonical().is_loopback())
}

/// Builds an agent for one request. On a reused connection, a failure would not show whether
/// anything was sent.
fn agent(uri: &Uri, timeout: Duration, redirects: u32, roots: RootCerts) -> Agent {
    Agent::config_builder()
        .tls_config(
            TlsConfig::builder()
                .root_certs(roots)
                .unversioned_rustls_crypto_provider(crypto())
                .build(),
        )
        .proxy(proxy_for(uri))
        .http_status_as_error(false)
        .max_redirects(redirects)
        .max_idle_connections(0)
        .timeout_global(Some(timeout))
        .timeout_connect(Some(timeout / 2))
        .user_agent(concat!("loopx/", env!("CARGO_PKG_VERSION")))
        .build()
        .new_agent()
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it builds without CMake"
)]
pub(crate) fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn read_body(response: Response<Body>, max_bytes: u64) -> Result<Vec<u8>, ureq::Error> {
    let mut bytes = Vec::new();
    response
        .into_body()
        .into_reader()
        .take(max_bytes.saturating_add(1))
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        Err(ureq::Error::BodyExceedsLimit(max_bytes))
    } else {
        Ok(bytes)
    }
}

/// Maps an error to a fault. Only errors before the first byte is sent rule out an effect.
fn classify(cause: &ureq::Error, too_slow: String) -> Fault {
    use ureq::Error as Cause;
    let tls = match cause {
        Cause::Rustls(tls) => Some(tls),
        Cause::Io(cause) => cause
            .get_ref()
            .and_then(|inner| inner.downcast_ref::<rustls::Error>()),
        _ => None,
    };
    match cause {
        _ if matches!(tls, Some(rustls::Error::InvalidCertificate(_))) => {
            Fault::refused("the server's certificate is not trusted")
        }
        _ if tls.is_some() => Fault::unsure("the TLS connection failed"),
        Cause::BadUri(_) | Cause::Http(_) => Fault::refused("the URL is malformed"),
        Cause::HostNotFound | Cause::ConnectionFailed | Cause::ConnectProxyFailed(_) => {
            Fault::down(UNREACHABLE)
        }
        Cause::Timeout(Timeout::Resolve | Timeout::Connect) => Fault::down(UNREACHABLE),
        Cause::Io(cause) if never_connected(cause) => Fault::down(UNREACHABLE),
        Cause::Timeout(_) => Fault::unsure(too_slow),
        Cause::StatusCode(status) => {
            Fault::unsure(format!("the server answered with status {status}"))
        }
        Cause::TooManyRedirects => Fault::unsure("the server redirects too often"),
        Cause::Io(_) => Fault::unsure("the connection ended before the answer did"),
        _ => Fault::unsure("the server's answer is not HTTP"),
    }
}

/// The standard library marks a failed name lookup by its text alone.
fn never_connected(cause: &io::Error) -> bool {
    cause.kind() == io::ErrorKind::ConnectionRefused
        || cause.to_string().starts_with("failed to lookup address")
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};

    use ureq::tls::Certificate;

    use super::*;
    use crate::test_tls::{CERTIFICATE, secure, serve_once};

    fn https_server() -> String {
        let (port, _) = serve_once(|stream| {
            let mut stream = secure(stream);
            if BufReader::new(&mut stream)
                .lines()
                .map_while(io::Result::ok)
                .any(|line| line.is_empty())
            {
                stream
                    .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nfine")
                    .unwrap();
                stream.flush().unwrap();
            }
        });
        format!("https://127.0.0.1:{port}/")
    }

    #[test]
    fn https_works_with_a_trusted_root_and_with_no_other() {
        let uri = parse(&https_server()).unwrap();
        let roots = RootCerts::new_with_certs(&[Certificate::from_pem(CERTIFICATE).unwrap()]);
        let response = agent(&uri, DOWNLOAD_TIMEOUT, 0, roots)
            .get(uri)
            .call()
            .unwrap();
        assert_eq!(read_body(response, 4).unwrap(), b"fine");

        let refusal = download(&https_server(), 4).unwrap_err();
        assert_eq!(
            refusal.message,
            "cannot download the file: the server's certificate is not trusted"
        );
    }
}
