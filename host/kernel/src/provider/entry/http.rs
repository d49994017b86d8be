//! The keys that shape an HTTP request: `headers`, `format`, and where the credential goes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ProviderEntry;
use super::check::{Checked, named, require};
use super::template::names_secret;

/// Stands for the provider's secret, in a header's value or as a webhook's whole `url`.
pub const CREDENTIAL_PLACEHOLDER: &str = "{credential}";

/// The client or the webhook sets these itself, like all that start with `loopx-`.
const RESERVED_HEADERS: [&str; 6] = [
    "connection",
    "content-length",
    "host",
    "idempotency-key",
    "proxy-authorization",
    "transfer-encoding",
];

/// How a `webhook` writes its content into the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BodyFormat {
    /// The content's own bytes.
    Bytes,
    /// `{"text": CONTENT}`, for Slack's incoming webhooks and those like them.
    Slack,
}

impl ProviderEntry {
    /// Whether the credential is the URL to call, as with a Slack webhook.
    pub fn has_secret_url(&self) -> bool {
        self.url.as_deref() == Some(CREDENTIAL_PLACEHOLDER)
    }

    /// Whether the entry says where its credential goes, so that it is no bearer token.
    pub fn places_credential(&self) -> bool {
        let mut values = self.headers.values();
        self.has_secret_url() || values.any(|value| value.contains(CREDENTIAL_PLACEHOLDER))
    }
}

pub(super) fn check_headers(entry: &ProviderEntry) -> Checked {
    let mut seen = Vec::new();
    for (name, value) in &entry.headers {
        let (at, lower) = (named("/headers", name)?, name.to_lowercase());
        require(
            !RESERVED_HEADERS.contains(&lower.as_str()) && !lower.starts_with("loopx-"),
            &at,
            format!("loopx sets the header `{name}` itself"),
            "Remove it.",
        )?;
        require(
            !seen.contains(&lower),
            &at,
            format!("the header `{name}` is given twice"),
            "Header names ignore case, so keep one.",
        )?;
        require(
            value.chars().all(|c| c == ' ' || c.is_ascii_graphic()),
            &at,
            format!("the header `{name}` is not one line of ASCII"),
            "Correct its value.",
        )?;
        let is_secret = names_secret(name) || matches!(lower.as_str(), "authorization" | "cookie");
        require(
            !is_secret || value.contains(CREDENTIAL_PLACEHOLDER),
            &at,
            format!("the header `{name}` holds a credential"),
            "The registry is committed, so write `{credential}` in the secret's place, and name \
             the secret under `credential`.",
        )?;
        seen.push(lower);
    }
    require(
        entry.credential.is_some() || !entry.places_credential(),
        "",
        "`{credential}` is used, but the entry has no `credential`",
        "Add one, such as `credential: {env: HOOK_SECRET}`.",
    )
}
