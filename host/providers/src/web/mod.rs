//! A provider's HTTP requests: its credential, headers and limits, and what an answer says about
//! the request's effect.

pub(crate) mod client;
mod download;
mod retry_after;

use std::net::{IpAddr, TcpStream};

pub use download::download;
use loopx_kernel::provider::CREDENTIAL_PLACEHOLDER;
use loopx_kernel::safety::{REDACTED, without_scheme};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Request, Url};
use serde_json::Value;

use crate::Provider;
use crate::fault::{CallResult, Fault};

/// How often a POST is sent to a server that answers 429 and says when to come back.
const MAX_POSTS: usize = 3;

pub(crate) struct Reply {
    pub status: u16,
    has_retry_after: bool,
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
            407 => Fault::refused(format!("{said}; check the proxy's user and password")),
            408 | 429 => Fault::down(said),
            400..500 if self.status != 409 => Fault::refused(said),
            _ => Fault::unsure(said),
        }
    }
}

pub(crate) fn get(provider: &Provider, url: &str) -> CallResult<Reply> {
    let mut request = Request::new(Method::GET, checked_url(provider, url)?);
    // A caching proxy must not answer a poll with an old state.
    *request.headers_mut() = all_headers(provider, &[("Cache-Control", "no-cache")])?;
    exchange(provider, request)
}

pub(crate) fn post(
    provider: &Provider,
    url: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> CallResult<Reply> {
    let mut posts = 0;
    loop {
        let mut request = Request::new(Method::POST, checked_url(provider, url)?);
        *request.headers_mut() = all_headers(provider, headers)?;
        *request.body_mut() = Some(body.to_vec().into());
        let reply = exchange(provider, request)?;
        posts += 1;
        // 429 says that the server did nothing, so another POST cannot repeat the effect.
        if reply.status != 429 || !reply.has_retry_after || posts == MAX_POSTS {
            return Ok(reply);
        }
    }
}

fn exchange(provider: &Provider, request: Request) -> CallResult<Reply> {
    let url = request.url().clone();
    retry_after::wait(provider, &url)?;
    let note = |about: &str, text: &str| match url.path() {
        // A server may repeat the path of a secret URL without its host.
        path if provider.entry.has_secret_url() && path != "/" => {
            provider.note(&format!("{REDACTED}{about}"), &text.replace(path, REDACTED));
        }
        path => provider.note(&format!("{path}{about}"), text),
    };
    let failed = |error: reqwest::Error| {
        note("", &client::describe(&error));
        client::classify(&error, provider.too_slow())
    };
    let answer =
        client::send(request, provider.timeout(), provider.max_bytes())?.map_err(failed)?;
    let (status, has_retry_after) = (answer.status, retry_after::record(provider, &url, &answer));
    let body = match answer.body {
        Ok(body) => body.ok_or_else(|| Fault::refused(provider.too_large("the reply"))),
        Err(error) => Err(failed(error).after_sending()),
    };
    if let (300.., Ok(body)) = (status, &body) {
        note(
            &format!(" answered {status}"),
            &String::from_utf8_lossy(body),
        );
    }
    Ok(Reply {
        status,
        has_retry_after,
        body,
    })
}

/// The call's own headers, then the entry's, and the credential.
fn all_headers(provider: &Provider, own: &[(&str, &str)]) -> CallResult<HeaderMap> {
    let (mut headers, secret) = (HeaderMap::new(), provider.secret()?);
    let mut set = |name: &str, value: &str| {
        let header = HeaderName::try_from(name)
            .ok()
            .zip(HeaderValue::try_from(value).ok());
        let unwritable = || Fault::refused(format!("the header `{name}` cannot be sent"));
        let (name, value) = header.ok_or_else(unwritable)?;
        headers.insert(name, value);
        Ok(())
    };
    for (name, value) in own {
        set(name, value)?;
    }
    for (name, value) in &provider.entry.headers {
        let secret = secret.as_deref().unwrap_or_default();
        set(name, &value.replace(CREDENTIAL_PLACEHOLDER, secret))?;
    }
    match secret.filter(|_| !provider.entry.places_credential()) {
        Some(secret) if without_scheme(&secret).is_some() => set("Authorization", &secret)?,
        Some(secret) => set("Authorization", &format!("Bearer {secret}"))?,
        None => {}
    }
    Ok(headers)
}

/// The URL to call for one of the entry's. Refuses one over which the credential would leave this
/// machine in clear.
pub(crate) fn checked_url(provider: &Provider, url: &str) -> CallResult<Url> {
    let url = if url == CREDENTIAL_PLACEHOLDER {
        let url = parse(&provider.secret()?.unwrap_or_default()).ok();
        url.filter(|url| matches!(url.scheme(), "http" | "https") && !url.authority().contains('@'))
            .ok_or_else(|| Fault::refused("the credential is not the webhook's HTTPS URL"))?
    } else {
        parse(url)?
    };
    let entry = provider.entry;
    let is_exposed = entry.credential.is_some() && url.scheme() == "http" && !is_loopback(&url);
    if is_exposed && !entry.allow_http {
        return Err(Fault::refused(
            "its credential would travel unencrypted; use HTTPS, or add `allow_http: true`",
        ));
    }
    Ok(url)
}

/// Opens and closes a TCP connection, so a probe sends no request. Behind a proxy, it only checks
/// the form of the proxy's address.
pub(crate) fn check_reachable(provider: &Provider, url: &str) -> CallResult<()> {
    let url = checked_url(provider, url)?;
    if client::proxy_for(&url).is_some() {
        return client::build(&url, provider.timeout()).map(drop);
    }
    let addresses = url.socket_addrs(|| None).unwrap_or_default();
    let connects = |address| TcpStream::connect_timeout(address, provider.timeout() / 2).is_ok();
    if addresses.iter().any(connects) {
        Ok(())
    } else {
        Err(Fault::down(client::UNREACHABLE))
    }
}

pub(crate) fn parse(url: &str) -> CallResult<Url> {
    let url = Url::parse(url).ok().filter(Url::has_host);
    url.ok_or_else(|| Fault::refused("the URL is malformed"))
}

pub(crate) fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

/// Whether the URL names this machine.
pub fn is_loopback(url: &Url) -> bool {
    let host = host_of(url);
    host.eq_ignore_ascii_case("localhost")
        || host
            .parse::<IpAddr>()
            .is_ok_and(|address| address.to_canonical().is_loopback())
}
