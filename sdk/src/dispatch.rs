//! From the host's JSON to a pack's types. The component and the harness share it.

use crate::json::{decode, text};
use crate::{Failure, Pack, Result, Value, json};

/// The pack, holding these settings.
pub(crate) fn pack<P: Pack>(settings: &Value) -> Result<P> {
    let none = json!({});
    let settings = if settings.is_null() { &none } else { settings };
    // A unit struct reads only from null.
    decode(settings)
        .or_else(|error| decode(&Value::Null).map_err(|_| bad_settings(P::NAME, &error)))
}

fn bad_settings(pack: &str, error: &serde_json::Error) -> Failure {
    let hint = format!("Correct `domain_packs.{pack}` in the registry.");
    Failure::new(
        "invalid_settings",
        format!("the pack's settings do not fit: {error}"),
        hint,
    )
}

pub(crate) fn command<P: Pack>(name: &str, arguments: Value) -> Result<P::Command> {
    let call = Value::Object([(name.into(), arguments)].into_iter().collect());
    // A variant without fields reads only from its bare name.
    decode(&call)
        .or_else(|error| decode(&name.into()).map_err(|_| bad_argument(&call[name], &error)))
}

/// The host has checked each type, but not, say, that a number fits a `u32`. Serde's error quotes only the value.
fn bad_argument(arguments: &Value, error: &serde_json::Error) -> Failure {
    let error = error.to_string();
    let quoted = |value: &Value| error.contains(&format!("`{}`", text(value)));
    let suspects = arguments.as_object().into_iter().flatten();
    let flags: Vec<_> = suspects
        .filter(|(_, value)| quoted(value) || crate::flags::list(value).iter().any(quoted))
        .map(|(name, _)| format!("--{}", name.replace('_', "-")))
        .collect();
    let message = if flags.is_empty() {
        error
    } else {
        format!("{}: {error}", flags.join(" or "))
    };
    Failure::invalid(message, "See the command's --help.")
}
