//! Reads a pack's settings and command from the host's JSON, for the component and the harness.

use crate::json::{decode, to_string};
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

/// Names the flag whose value serde refused, such as a number too large for a `u32`. Serde's error
/// quotes only the value, so the flag is found by that.
fn bad_argument(arguments: &Value, error: &serde_json::Error) -> Failure {
    let error = error.to_string();
    let quoted = |value: &Value| error.contains(&format!("`{}`", to_string(value)));
    let given = arguments.as_object().into_iter().flatten();
    let flags: Vec<_> = given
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
