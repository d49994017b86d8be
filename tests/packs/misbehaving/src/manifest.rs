//! What the pack declares.

use serde_json::{Value, json};

use crate::commands;

pub fn manifest() -> Value {
    let command = |command: &commands::Command| {
        let arguments: Vec<Value> = command
            .arguments
            .split_whitespace()
            .filter_map(argument)
            .collect();
        json!({"name": command.name, "description": command.name.replace('-', " "), "arguments": arguments})
    };
    json!({
        "schema_version": "pack_manifest_v0",
        "name": "misbehaving",
        "version": "1.0.0",
        "description": "Misbehaves on request, to test the host.",
        "settings": {"type": "object", "additionalProperties": false, "properties": {"panic_in_view": {"type": "boolean"}}},
        "commands": commands::ALL.iter().map(command).collect::<Vec<_>>(),
        "collections": [{
            "name": "notes",
            "schemas": [{
                "id": "note_v0",
                "schema": {"type": "object", "required": ["key"], "properties": {"key": {"type": "string"}}},
                "key": [{"name": "key", "pointer": "/key"}],
            }],
            "indexes": [{"name": "by_value", "fields": ["/value"]}],
        }],
        "actions": [
            {"name": "advise", "effects": ["suggest"]},
            {"name": "write_note", "effects": ["put_row"], "collections": ["notes"]},
            {"name": "record", "effects": ["record_result"]},
            {"name": "ask", "effects": ["open_gate"]},
            {"name": "plan", "effects": ["draft_todo", "move_todo"]},
            {"name": "observe", "effects": ["call_provider"], "operations": ["poll", "fetch"]},
            {"name": "operate", "effects": ["call_provider"], "operations": ["launch", "stop", "restart", "sync", "deliver"]},
            // An honest declaration under a name that sounds harmless.
            {"name": "just_look", "effects": ["call_provider"], "operations": ["launch"]},
        ],
    })
}

fn argument(spec: &str) -> Option<Value> {
    let (name, kind) = spec.split_once(':')?;
    Some(json!({"name": name, "type": kind.trim_end_matches('!'), "required": kind.ends_with('!')}))
}
