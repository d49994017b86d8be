//! Chooses a document's channel and target.

use loopx_sdk::prelude::*;
use loopx_sdk::records::Todo;

use crate::DocumentDelivery;
use crate::rows::TargetScope;

/// Takes each from the todo's input, else from the settings, else the only one that is listed.
/// The error says what the owner must correct.
pub fn resolve(
    settings: &DocumentDelivery,
    todo: &Todo,
    cx: &Context,
) -> Result<TargetScope, String> {
    let channels = || {
        cx.providers
            .iter()
            .filter(|provider| provider.offers(Operation::Deliver))
    };
    let names: Vec<&str> = channels().map(|channel| channel.name.as_str()).collect();
    if names.is_empty() {
        return Err(
            "No channel is listed. Add one to `domain_packs.document_delivery.providers`.".into(),
        );
    }
    let channel = choose(
        "channel",
        todo.input_str("channel").or(settings.channel.as_deref()),
        &names,
    )?;
    let targets = channels()
        .filter(|it| it.name == channel)
        .flat_map(|it| &it.targets);
    let targets: Vec<&str> = targets.map(String::as_str).collect();
    // The default target belongs to the default channel.
    let default = settings.target.as_deref().filter(|_| {
        settings
            .channel
            .as_ref()
            .is_none_or(|name| *name == channel)
    });
    let target = choose("target", todo.input_str("target").or(default), &targets)?;
    Ok(TargetScope { channel, target })
}

fn choose(what: &str, asked: Option<&str>, known: &[&str]) -> Result<String, String> {
    let problem = match (asked, known) {
        (Some(name), _) if known.contains(&name) => return Ok(name.into()),
        (None, [only]) => return Ok((*only).into()),
        (Some(name), _) => format!("The {what} `{name}` is not listed"),
        (None, _) => format!("No {what} is named"),
    };
    Err(format!(
        "{problem}. Name one of {} with `--input {what}=NAME` or the `{what}` setting.",
        known.join(", ")
    ))
}
