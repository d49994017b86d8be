//! Who may talk to the console, and what a browser may do with its answers.
//!
//! The token travels in each URL. A cookie would also be sent to every other port of this machine.

use axum::http::header::{self, HeaderName};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use loopx_kernel::{Error, Result, digest};

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
                      connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors \
                      'none'";

/// On every response.
pub const HEADERS: [(HeaderName, &str); 6] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    // Under `no-referrer` a browser would send `Origin: null` with our own forms.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (
        HeaderName::from_static("cross-origin-resource-policy"),
        "same-origin",
    ),
    (
        HeaderName::from_static("cross-origin-opener-policy"),
        "same-origin",
    ),
];

pub struct Guard {
    port: u16,
    pub token: String,
}

impl Guard {
    pub fn new(port: u16) -> Result<Self> {
        let mut secret = [0; 24];
        getrandom::fill(&mut secret).map_err(Error::internal)?;
        Ok(Self {
            port,
            token: hex::encode(secret),
        })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token)
    }

    /// Accepts only loopback names, against DNS rebinding.
    fn is_ours(&self, host: &str) -> bool {
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        ["127.0.0.1", "localhost"].contains(&name) && port == self.port.to_string()
    }

    /// A refusal says nothing about the project.
    pub fn check(&self, request: &Parts) -> Result<(), (StatusCode, &'static str)> {
        let refuse = |why| Err((StatusCode::FORBIDDEN, why));
        let host = request
            .headers
            .get(header::HOST)
            .map(HeaderValue::to_str)
            .and_then(Result::ok);
        let Some(host) = host.filter(|host| self.is_ours(host)) else {
            return refuse(
                "This console answers only at the address that `loopx serve` printed. Open that \
                 link.\n",
            );
        };
        let only_reads = matches!(request.method, Method::GET | Method::HEAD);
        if !request
            .headers
            .get(header::ORIGIN)
            .map_or(only_reads, |origin| *origin == format!("http://{host}"))
        {
            return refuse(
                "This request did not come from the console's own pages. Use them, or the command \
                 line.\n",
            );
        }
        let token = request
            .uri
            .query()
            .unwrap_or_default()
            .split('&')
            .find_map(|pair| pair.strip_prefix("token="));
        // Digests are compared, so the time taken tells nothing about the token.
        if token.map(digest::of_bytes) != Some(digest::of_bytes(&self.token)) {
            return refuse(
                "The token is missing, or is an earlier run's. Open the link that `loopx serve` \
                 printed.\n",
            );
        }
        Ok(())
    }
}
