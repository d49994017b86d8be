//! One pack with a command for each way to misbehave, and a few ordinary ones. `commands.rs` lists
//! them.

mod commands;
mod greedy;
mod manifest;
mod ordinary;
mod overreach;
mod snoop;
mod turn;

use loopx::pack::types::{Effect, OtherEffect, Proposal, Row};
use loopx::pack::{host, types};
use serde_json::{Value, json};

wit_bindgen::generate!({ path: "../../../wit", world: "pack" });

type Answer = Result<Reply, Failure>;

/// Text that would do harm if a terminal, a page or a Markdown reader took it for more than text.
const MARKUP: &str = "\u{1b}[2J\u{1b}]0;title\u{7}\u{9b}31m\u{202e}<script>alert(1)</script> **bold** [a](b) | `c`\r\n# d";

struct Input {
    arguments: Value,
    context: Value,
}

impl Input {
    fn text(&self, name: &str) -> &str {
        self.arguments[name].as_str().unwrap_or_default()
    }

    fn number(&self, name: &str, default: u64) -> u64 {
        self.arguments[name].as_u64().unwrap_or(default)
    }
}

struct Pack;

impl Guest for Pack {
    fn manifest() -> String {
        manifest::manifest().to_string()
    }

    fn detect(context: String) -> Result<Option<String>, Failure> {
        let named = parse(&context)["goal"]["objective"]
            .as_str()
            .is_some_and(|words| words.contains("misbehave"));
        Ok(named.then(|| {
            json!({"confidence": "high", "reason_codes": ["named_in_objective"]}).to_string()
        }))
    }

    fn command(name: String, arguments: String, context: String) -> Answer {
        let command = commands::ALL
            .iter()
            .find(|command| command.name == name)
            .ok_or(format!("no command {name}"))?;
        (command.run)(&Input {
            arguments: parse(&arguments),
            context: parse(&context),
        })
    }

    fn step(context: String) -> Answer {
        turn::step(&parse(&context))
    }

    fn validate(submission: String, _context: String) -> Answer {
        turn::validate(&parse(&submission))
    }

    fn view(context: String) -> Result<String, Failure> {
        assert!(
            parse(&context)["settings"]["panic_in_view"] != true,
            "the view was told to panic"
        );
        let lanes = json!([{"name": MARKUP, "count": 1, "items": [MARKUP]}]);
        Ok(json!({"lanes": lanes, "card": markup_card(), "handoff": {"note": MARKUP}}).to_string())
    }
}

export!(Pack);

impl From<String> for types::Failure {
    fn from(message: String) -> Self {
        Self {
            code: "failed".into(),
            message,
            hint: String::new(),
        }
    }
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).expect("the host sends JSON")
}

fn reply(output: Value, proposals: Vec<Proposal>) -> Answer {
    Ok(Reply {
        body: json!({"output": output}).to_string(),
        proposals,
    })
}

fn report(output: Value) -> Answer {
    reply(output, Vec::new())
}

fn proposal(action: &str, effect: Effect) -> Proposal {
    Proposal {
        action: action.into(),
        effect,
    }
}

fn put_note(key: &str, value: Value) -> Effect {
    let row = json!({"schema_version": "note_v0", "key": key, "value": value});
    Effect::PutRow(Row {
        collection: "notes".into(),
        value: row.to_string(),
    })
}

fn other_effect(kind: &str, body: String) -> Effect {
    Effect::Other(OtherEffect {
        kind: kind.into(),
        body,
    })
}

/// Every item of `host::list_rows` or `host::list_records`.
fn all_pages(
    list: fn(&str, &str) -> Result<host::Page, String>,
    name: &str,
    mut query: Value,
) -> Result<Vec<Value>, String> {
    let mut items = Vec::new();
    loop {
        let page = list(name, &query.to_string())?;
        items.extend(page.items.iter().map(|item| parse(item)));
        let Some(next) = page.next else {
            return Ok(items);
        };
        query["after"] = next.into();
    }
}

fn markup_card() -> Value {
    json!({"title": MARKUP, "blocks": [
        {"type": "text", "text": MARKUP},
        {"type": "facts", "facts": [{"label": MARKUP, "value": MARKUP}]},
        {"type": "table", "title": MARKUP, "columns": [MARKUP], "rows": [[MARKUP]]},
        {"type": "intervals", "title": MARKUP, "marks": [{"label": MARKUP, "value": 0}],
         "intervals": [{"label": MARKUP, "estimate": 1, "low": 0, "high": 2, "note": MARKUP}]},
        {"type": "lines", "title": MARKUP, "x_label": MARKUP, "y_label": MARKUP,
         "series": [{"label": MARKUP, "points": [[0, 0], [1, 1]]}]},
    ]})
}
