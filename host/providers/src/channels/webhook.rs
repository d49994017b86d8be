//! `webhook`: a delivery is one POST, with the `effect_ref` as its idempotency key.

use loopx_kernel::Object;
use loopx_kernel::policy::Call;
use loopx_kernel::provider::{BodyFormat, DEFAULT_TARGET};
use serde_json::{Value, json};

use super::Payload;
use crate::fault::{CallResult, Fault, probe_result};
use crate::provider::Kind;
use crate::template::{encode, fill_url};
use crate::{Provider, web};

/// Slack cuts a longer message short.
const MAX_SLACK_CHARS: usize = 40_000;

pub(crate) struct Webhook;

impl Kind for Webhook {
    fn probe(&self, provider: &Provider) -> Vec<String> {
        probe_result(web::check_reachable(provider, url(provider)))
    }

    fn preflight(&self, provider: &Provider, call: &Call) -> CallResult<()> {
        body(provider, call, &Payload::of(provider, call)?)?;
        provider.secret()?;
        web::check_reachable(provider, url(provider))
    }

    fn write(&self, provider: &Provider, call: &Call) -> CallResult<String> {
        let payload = Payload::of(provider, call)?;
        let (content_type, body) = body(provider, call, &payload)?;
        let headers = [
            ("Content-Type", content_type),
            ("Idempotency-Key", &call.effect_ref),
            ("Loopx-Digest", payload.digest),
            ("Loopx-Name", &encode(&payload.name)),
            (
                "Loopx-Target",
                &encode(payload.target.unwrap_or(DEFAULT_TARGET)),
            ),
        ];
        let reply = web::post(provider, url(provider), &headers, &body)?;
        if reply.is_success() {
            Ok(message_id(provider, call, &reply.json()))
        } else {
            Err(reply.fault())
        }
    }

    fn look_up(&self, provider: &Provider, call: &Call) -> CallResult<Option<String>> {
        let readback = provider.entry.readback.as_deref();
        let readback = readback.ok_or_else(|| {
            Fault::unsure("the webhook has no `readback`, so only its receiver knows")
        })?;
        let params = Object::from_iter([("effect_ref".into(), call.effect_ref.as_str().into())]);
        let reply = web::get(provider, &fill_url(readback, &params)?)?;
        let answer = reply.json();
        if !matches!(reply.status, 200 | 404) {
            return Err(reply.fault());
        }
        // A mistyped URL gives a 404 too, and a catch-all page a 200.
        if answer["effect_ref"] != *call.effect_ref {
            return Err(Fault::unsure(
                "the readback's answer does not name this delivery",
            ));
        }
        Ok(reply
            .is_success()
            .then(|| message_id(provider, call, &answer)))
    }
}

/// The request's content type and body.
fn body(
    provider: &Provider,
    call: &Call,
    payload: &Payload,
) -> CallResult<(&'static str, Vec<u8>)> {
    let bytes = payload.verified_bytes(provider)?;
    if provider.entry.format != Some(BodyFormat::Slack) && !call.is_notification() {
        return Ok(("application/octet-stream", bytes));
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| Fault::refused("`format: slack` can only send UTF-8 text"))?;
    // Slack would read `<!channel>` as a mention, and `<url|label>` as a link.
    let text = text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    if text.chars().count() > MAX_SLACK_CHARS {
        return Err(Fault::refused(format!(
            "`format: slack` can send at most {MAX_SLACK_CHARS} characters"
        )));
    }
    Ok(("application/json", json!({"text": text}).to_string().into()))
}

fn url<'a>(provider: &Provider<'a>) -> &'a str {
    provider.entry.url.as_deref().unwrap_or_default()
}

/// The receiver's own id for the delivery, if it gives one that can be shown.
fn message_id(provider: &Provider, call: &Call, answer: &Value) -> String {
    let id = answer["id"]
        .as_str()
        .map(String::from)
        .or_else(|| answer["id"].as_u64().map(|id| id.to_string()));
    id.filter(|id| provider.can_show(id))
        .unwrap_or_else(|| call.effect_ref.to_string())
}
