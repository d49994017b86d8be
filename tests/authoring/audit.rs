//! Versions of the `audit` pack, and projects that have it.

use serde_json::{Value, json};

use crate::scripted::{project_with, with_script};
use crate::support::{Project, items, text};

pub const LEDGER: &str = ".loopx/domain-state/g/audit/findings.jsonl";
pub const ADD: &str = "pack add next.wasm --as-owner";
pub const ROLLBACK: &str = "pack rollback audit --as-owner";

/// The row of version `number`.
pub fn schema(number: usize) -> Value {
    let (field, kind) = [
        ("title", "string"),
        ("summary", "string"),
        ("lines", "array"),
    ][number - 1];
    json!({
        "id": format!("finding_v{}", number - 1),
        "schema": {"required": [field], "properties": {field: {"type": kind}}},
        "key": [{"name": "id", "pointer": "/id"}],
    })
}

/// Each version has a row of its own shape, and migrates all earlier ones.
pub fn manifest(number: usize) -> Value {
    let arguments = json!([{"name": "id", "type": "integer", "many": true},
        {"name": "title", "type": "text"}, {"name": "redact", "type": "flag"}]);
    let commands = ["add", "close", "plan", "count", "read", "scan", "rebuild"]
        .map(|name| json!({"name": name, "arguments": arguments}));
    let older: Vec<_> = (1..number).map(|it| schema(it)["id"].take()).collect();
    json!({
        "schema_version": "pack_manifest_v0", "name": "audit", "version": format!("{number}.0.0"),
        "commands": commands,
        "collections": [{"name": "findings", "schemas": [schema(number)], "migrates": older,
            "indexes": [{"name": "by_schema", "fields": ["/schema_version"]}]}],
        "actions": [
            {"name": "record", "effects": ["put_row"], "collections": ["findings"]},
            {"name": "close", "effects": ["delete_row"], "collections": ["findings"]},
            {"name": "plan", "effects": ["draft_todo"]},
            {"name": "feed", "effects": ["call_provider"], "operations": ["poll"]},
            {"name": "jobs", "effects": ["open_gate", "call_provider"],
                "operations": ["launch", "poll", "fetch"]},
        ],
    })
}

pub fn component(manifest: &Value, fault: &str) -> Vec<u8> {
    with_script("audit", manifest, fault)
}

/// A project with version 1, and the findings 1 to 5.
pub fn project() -> Project {
    let project = project_with("audit", component(&manifest(1), ""));
    project.ok("audit add --goal-id g --id 1,2,3,4,5");
    project
}

/// Upgrades to this version, and gives the reply.
pub fn upgrade(project: &Project, number: usize) -> Value {
    project.write("next.wasm", component(&manifest(number), ""));
    project.ok(ADD)
}

/// The count on the pack's card.
#[track_caller]
pub fn open(project: &Project) -> u64 {
    let status = project.ok("status --goal-id g").to_string();
    let count = status
        .split_once(r#""label":"Open","value":""#)
        .map(|(_, rest)| rest);
    let count = count.unwrap_or_else(|| panic!("there is no card in {status}"));
    count.split('"').next().unwrap().parse().unwrap()
}

/// Each line of the ledger's file as `id=text`, once `doctor` has found it sound.
#[track_caller]
pub fn findings(project: &Project) -> Vec<String> {
    let line = |line: &str| {
        let row: Value = serde_json::from_str(line).unwrap();
        assert_eq!(row["domain_state_key"]["id"], row["id"]);
        let texts = [&row["title"], &row["summary"], &row["lines"][0]];
        format!(
            "{}={}",
            row["id"],
            texts.iter().find_map(|it| it.as_str()).unwrap()
        )
    };
    let lines: Vec<_> = project.read(LEDGER).lines().map(line).collect();
    project.ok("doctor");
    let stored = project.ok("state list --goal-id g --pack audit --rows 1000")["rows"].take();
    assert_eq!(items(&stored).len(), lines.len());
    lines
}

/// The version and the change of each entry in the pack's history.
pub fn history(project: &Project) -> Vec<String> {
    let entry = |it: &Value| format!("{} {}", text(&it["version"]), text(&it["change"]));
    items(&project.ok("pack history audit")["versions"])
        .iter()
        .map(entry)
        .collect()
}
