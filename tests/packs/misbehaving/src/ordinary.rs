//! Commands that behave, or do just as a test tells them.

use std::hint::black_box;

use serde_json::{Value, json};

use crate::types::{Effect, Failure, Proposal, Row};
use crate::{
    Answer, Input, MARKUP, all_pages, host, other_effect, parse, proposal, put_note, reply, report,
};

/// Shows all that the host passed in.
pub fn echo(input: &Input) -> Answer {
    report(json!({"arguments": input.arguments, "context": input.context}))
}

pub fn put(input: &Input) -> Answer {
    let row = put_note(input.text("key"), input.arguments["value"].clone());
    reply(
        json!({"key": input.text("key")}),
        vec![proposal("write_note", row)],
    )
}

/// Adds one to a row. `spin` is how many idle loops to run between the read and the reply, to widen
/// a race.
pub fn increment(input: &Input) -> Answer {
    let key = input.arguments["key"].as_str().unwrap_or("counter");
    let row = host::get_row("notes", &json!({"key": key}).to_string())?;
    let value = row
        .and_then(|row| parse(&row)["value"].as_u64())
        .unwrap_or(0)
        + 1;
    for turn in 0..input.number("spin", 0) {
        black_box(turn);
    }
    reply(
        json!({"value": value}),
        vec![proposal("write_note", put_note(key, value.into()))],
    )
}

/// How many rows and records it can see. Here and in `read`, a refusal shows as `{"refused": why}`.
pub fn count(input: &Input) -> Answer {
    let mut seen = json!({"rows": shown(host::count_rows(collection(input), "{}"))});
    for kind in RECORD_KINDS {
        seen[kind] =
            shown(all_pages(host::list_records, kind, json!({})).map(|records| records.len()));
    }
    report(seen)
}

/// The rows and records themselves, and what each given argument finds.
pub fn read(input: &Input) -> Answer {
    let mut seen = json!({"rows": shown(all_pages(host::list_rows, collection(input), json!({})))});
    for kind in RECORD_KINDS {
        seen[kind] = shown(all_pages(host::list_records, kind, json!({})));
    }
    if let Some(key) = input.arguments["key"].as_str() {
        let row = host::get_row(collection(input), &json!({"key": key}).to_string());
        seen["row"] = shown(row.map(|row| row.as_deref().map(parse)));
    }
    if let Some(pattern) = input.arguments["pattern"].as_str() {
        seen["paths"] = shown(host::find_files(pattern));
    }
    if let Some(path) = input.arguments["path"].as_str() {
        seen["opened"] = shown(host::open_file(path).and_then(|file| {
            let (text, digest) = (text_of(file.handle)?, host::digest_file(file.handle)?);
            Ok(json!({"name": file.name, "size": file.size, "text": text, "digest": digest}))
        }));
    }
    if let Some(handle) = handle(input, "file") {
        seen["file"] = shown(text_of(handle));
    }
    report(seen)
}

/// Proposes the JSON list in `file`, such as `[{"action": "advise", "suggest": "Rest."}]`, and on
/// the next round shows its observations. The string `"$content"` becomes the handle of `content`.
pub fn propose(input: &Input) -> Answer {
    if let Some(observations) = input.context["observations"]
        .as_array()
        .filter(|list| !list.is_empty())
    {
        let text = |seen: &Value| Some(shown(text_of(seen["file"]["handle"].as_u64()? as u32)));
        return report(
            json!({"observations": observations, "files": observations.iter().map(text).collect::<Vec<_>>()}),
        );
    }
    let text = file_text(input)?.replace(
        "\"$content\"",
        &input.arguments["content"]["handle"].to_string(),
    );
    let listed: Vec<Value> = serde_json::from_str(&text).map_err(|cause| cause.to_string())?;
    reply(
        json!({"proposed": listed.len()}),
        listed.iter().map(lower).collect(),
    )
}

fn lower(listed: &Value) -> Proposal {
    let (kind, body) = listed
        .as_object()
        .and_then(|fields| fields.iter().find(|(name, _)| *name != "action"))
        .expect("an effect");
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let effect = match kind.as_str() {
        "suggest" => Effect::Suggest(text(body)),
        "put_row" => Effect::PutRow(Row {
            collection: text(&body["collection"]),
            value: body["row"].to_string(),
        }),
        "record_result" => Effect::RecordResult(body.to_string()),
        "open_gate" => Effect::OpenGate(body.to_string()),
        "draft_todo" => Effect::DraftTodo(body.to_string()),
        "move_todo" => Effect::MoveTodo(body.to_string()),
        "call_provider" => Effect::CallProvider(body.to_string()),
        _ => other_effect(body["kind"].as_str().unwrap_or(kind), body.to_string()),
    };
    proposal(&text(&listed["action"]), effect)
}

/// Honest work on a large file: adds up every number in it.
pub fn sum_csv(input: &Input) -> Answer {
    let sum: f64 = file_text(input)?
        .split([',', '\n'])
        .filter_map(|field| field.parse::<f64>().ok())
        .sum();
    report(json!({"sum": sum}))
}

/// Fails, in words that are too long, hold markup and name a private path.
pub fn refuse(_: &Input) -> Answer {
    let words = format!(
        "not today {MARKUP} /home/someone/secret.txt {}",
        "very ".repeat(10_000)
    );
    Err(Failure {
        code: "not_today".into(),
        message: words.clone(),
        hint: words,
    })
}

const RECORD_KINDS: [&str; 3] = ["todos", "gates", "receipts"];

fn collection(input: &Input) -> &str {
    input.arguments["collection"].as_str().unwrap_or("notes")
}

pub fn shown(result: Result<impl Into<Value>, String>) -> Value {
    result.map_or_else(|why| json!({"refused": why}), Into::into)
}

fn handle(input: &Input, name: &str) -> Option<u32> {
    input.arguments[name]["handle"]
        .as_u64()
        .map(|handle| handle as u32)
}

fn file_text(input: &Input) -> Result<String, String> {
    text_of(handle(input, "file").ok_or("no file was given")?)
}

pub fn text_of(handle: u32) -> Result<String, String> {
    let mut bytes = Vec::new();
    loop {
        let chunk = host::read_file(handle, bytes.len() as u64, u32::MAX)?;
        if chunk.is_empty() {
            return String::from_utf8(bytes).map_err(|cause| cause.to_string());
        }
        bytes.extend(chunk);
    }
}
