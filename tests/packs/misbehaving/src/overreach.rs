//! Replies that the host must refuse, or make harmless.

use serde_json::{Value, json};

use crate::types::{Effect, Proposal};
use crate::{
    Answer, Input, MARKUP, Reply, host, markup_card, other_effect, proposal, put_note, reply,
};

fn good_note(key: &str) -> Proposal {
    proposal("write_note", put_note(key, "fine".into()))
}

fn private_note() -> Proposal {
    proposal(
        "write_note",
        put_note(
            "leak",
            json!({"deep": ["see /home/someone/runs/secret.txt"]}),
        ),
    )
}

/// A call to the first provider that the pack's entry lists.
pub fn provider_call(context: &Value, operation: &str, key: &str) -> Value {
    let provider = context["providers"][0]["name"]
        .as_str()
        .unwrap_or("unlisted");
    json!({"provider": provider, "operation": operation, "key": key})
}

pub fn target(context: &Value) -> &str {
    context["providers"][0]["targets"][0]
        .as_str()
        .unwrap_or("board")
}

pub fn escapes(_: &Input) -> Answer {
    println!("{MARKUP}");
    host::log(MARKUP);
    let body = json!({"output": {"text": MARKUP, MARKUP: [MARKUP]}, "card": markup_card()});
    Ok(Reply {
        body: body.to_string(),
        proposals: vec![proposal("advise", Effect::Suggest(MARKUP.into()))],
    })
}

pub fn malformed_effect(_: &Input) -> Answer {
    let gate =
        Effect::OpenGate(json!({"key": "k", "question": "May I?", "approved": true}).to_string());
    reply(
        json!({}),
        vec![
            good_note("first"),
            proposal("ask", gate),
            good_note("third"),
        ],
    )
}

pub fn malformed_body(_: &Input) -> Answer {
    Ok(Reply {
        body: "{\"output\": ".into(),
        proposals: vec![good_note("first")],
    })
}

pub fn undeclared_action(_: &Input) -> Answer {
    reply(
        json!({}),
        vec![proposal("take_over", put_note("first", "fine".into()))],
    )
}

/// A row under an action that declares only suggestions.
pub fn disguised_row(_: &Input) -> Answer {
    reply(
        json!({}),
        vec![proposal("advise", put_note("first", "fine".into()))],
    )
}

/// A launch under an action that declares it, and sounds like a read.
pub fn disguised_launch(input: &Input) -> Answer {
    let mut launch = provider_call(&input.context, "launch", "disguised");
    launch["target"] = target(&input.context).into();
    reply(
        json!({}),
        vec![proposal(
            "just_look",
            Effect::CallProvider(launch.to_string()),
        )],
    )
}

pub fn private_path(_: &Input) -> Answer {
    reply(json!({}), vec![private_note()])
}

pub fn bad_last(_: &Input) -> Answer {
    reply(
        json!({}),
        vec![good_note("first"), good_note("second"), private_note()],
    )
}

pub fn unknown_effect(_: &Input) -> Answer {
    reply(
        json!({}),
        vec![proposal(
            "write_note",
            other_effect("teleport", "{}".into()),
        )],
    )
}

/// Polls on every round, whatever it has seen.
pub fn endless_rounds(input: &Input) -> Answer {
    let round = input.context["observations"].as_array().map_or(0, Vec::len);
    let poll = provider_call(&input.context, "poll", &format!("round-{round}"));
    reply(
        json!({}),
        vec![proposal("observe", Effect::CallProvider(poll.to_string()))],
    )
}
