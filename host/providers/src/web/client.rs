//! One HTTP request through reqwest, with a deadline and a size cap.

use std::error::Error;
use std::time::Duration;
use std::{env, io, iter};

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::header::HeaderMap;
use reqwest::{Client, Proxy, Request, Response, Url, redirect, retry};

use super::is_loopback;
use crate::fault::{CallResult, Fault};
use crate::tls;

pub(super) const UNREACHABLE: &str = "the server cannot be reached";

pub(super) struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// `None` if it is larger than the cap.
    pub body: reqwest::Result<Option<Vec<u8>>>,
}

/// Sends the request once, on a connection of its own. On a reused connection, a failure would not
/// show whether anything was sent.
pub(super) fn send(
    request: Request,
    timeout: Duration,
    max_bytes: u64,
) -> CallResult<reqwest::Result<Answer>> {
    let client = build(request.url(), timeout)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Fault::io("start the HTTP client"))?;
    let answer = runtime.block_on(async move {
        let response = client.execute(request).await?;
        Ok(Answer {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: read_body(response, max_bytes).await,
        })
    });
    // A name lookup that has timed out may still be running.
    runtime.shutdown_background();
    Ok(answer)
}

async fn read_body(mut response: Response, max_bytes: u64) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() as u64 > max_bytes {
            return Ok(None);
        }
    }
    Ok(Some(body))
}

pub(super) fn build(url: &Url, timeout: Duration) -> CallResult<Client> {
    let proxy = proxy_for(url);
    let may_use_tls = url.scheme() == "https" || proxy.is_some();
    let system_roots = if may_use_tls {
        tls::system_roots()
    } else {
        &[]
    };
    let unusable = || Fault::refused("the HTTP client cannot be set up");
    let builder = Client::builder()
        .tls_backend_preconfigured(tls::client_config(system_roots).map_err(|_| unusable())?)
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .timeout(timeout)
        .connect_timeout(timeout / 2)
        .user_agent(concat!("loopx/", env!("CARGO_PKG_VERSION")))
        .no_proxy();
    let Some((variable, address)) = proxy else {
        return builder.build().map_err(|_| unusable());
    };
    // The address may hold a password, so the message names only its variable.
    Proxy::all(address)
        .and_then(|proxy| builder.proxy(proxy).build())
        .map_err(|_| {
            Fault::refused(format!(
                "{variable} is not the address of an HTTP, HTTPS or SOCKS proxy"
            ))
        })
}

/// The variable that names this URL's proxy, and its value. Left to itself, reqwest would skip a
/// malformed proxy, send loopback through one, and ignore `host:port` and `*.domain` in `NO_PROXY`.
pub fn proxy_for(url: &Url) -> Option<(String, String)> {
    let variable = |stem: &str| {
        let name = format!("{stem}_proxy");
        [name.clone(), name.to_uppercase()]
            .into_iter()
            .find_map(|name| {
                let value = env::var_os(&name).filter(|value| !value.is_empty())?;
                Some((name, value.to_string_lossy().into_owned()))
            })
    };
    if is_loopback(url) || variable("no").is_some_and(|(_, list)| is_exempt(url, &list)) {
        return None;
    }
    variable(url.scheme()).or_else(|| variable("all"))
}

fn is_exempt(url: &Url, no_proxy: &str) -> bool {
    let port = format!(":{}", url.port_or_known_default().unwrap_or_default());
    let hosts = no_proxy.split(',').map(|entry| {
        let host = entry.trim().trim_start_matches("*.");
        host.strip_suffix(&port)
            .unwrap_or(host)
            .trim_matches(['[', ']'])
    });
    let list: Vec<&str> = hosts.chain([no_proxy]).collect();
    let matcher = Matcher::builder()
        .all("proxy")
        .no(list.join(","))
        .build_lossy();
    let origin = url.origin().ascii_serialization().parse();
    origin.is_ok_and(|origin| matcher.intercept(&origin).is_none())
}

/// The error and its causes, outermost first.
fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    // An I/O error's `source` skips the error that it wraps.
    iter::successors(Some(error as &(dyn Error + 'static)), |&cause| match cause
        .downcast_ref::<io::Error>()
        .and_then(io::Error::get_ref)
    {
        Some(inner) => Some(inner),
        None => cause.source(),
    })
}

/// The error's causes, for the log. Its own text is left out, as it holds the URL.
pub(super) fn describe(error: &reqwest::Error) -> String {
    let mut texts: Vec<String> = causes(error).skip(1).map(ToString::to_string).collect();
    texts.dedup();
    texts.join(": ")
}

/// Maps an error to a fault. Only a failure to connect rules out an effect.
pub(crate) fn classify(error: &reqwest::Error, too_slow: String) -> Fault {
    let tls = causes(error).find_map(|cause| cause.downcast_ref::<rustls::Error>());
    match tls {
        _ if !error.is_connect() && error.is_timeout() => Fault::unsure(too_slow),
        _ if !error.is_connect() => {
            Fault::unsure("the connection ended before the answer did, or the answer is not HTTP")
        }
        Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {
            Fault::refused(
                "the server's certificate is not trusted; add its authority to the system's \
                 store, or name its file in SSL_CERT_FILE",
            )
        }
        Some(rustls::Error::InvalidCertificate(_)) => Fault::refused(
            "the server's certificate is not trusted, as it is expired, malformed or for another \
             name",
        ),
        Some(_) => Fault::down("the TLS connection failed"),
        None if error.proxy_url().is_some() => {
            Fault::down(format!("{UNREACHABLE} through the proxy"))
        }
        None => Fault::down(UNREACHABLE),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_takes_hosts_domains_ports_and_ranges() {
        let list = "head:8265, Corp.example,*.lab.example,10.0.0.0/8,[2001:db8::1]:81,web:443,";
        for (url, expected) in [
            ("http://head:8265/api", true),
            ("http://head:5000", false),
            ("https://web", true),
            ("http://web", false),
            ("https://git.corp.example", true),
            ("https://notcorp.example", false),
            ("https://a.lab.example", true),
            ("http://10.1.2.3", true),
            ("http://192.0.2.1", false),
            ("http://[2001:db8::1]:81", true),
        ] {
            assert_eq!(is_exempt(&url.parse().unwrap(), list), expected, "{url}");
        }
    }
}
