//! A pack for dependency audits, whose manifest and faults are text in its data. A test writes over
//! that text to get another version.

use loopx::pack::host;
use loopx::pack::types::{Effect, OtherEffect, Proposal, Row};
use serde_json::{Value, json};

wit_bindgen::generate!({ path: "../../../wit", world: "migrating-pack" });

/// Two lines: the manifest, and a word that names a fault.
static SCRIPT: [u8; 4096] = [b'~'; 4096];

fn line(index: usize) -> String {
    let script = String::from_utf8_lossy(std::hint::black_box(&SCRIPT));
    script.lines().nth(index).unwrap_or_default().into()
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

/// The ids of the schemas that it declares. It writes the last.
fn schemas() -> Vec<Value> {
    let manifest = parse(&line(0));
    let declared = manifest["collections"][0]["schemas"].as_array().unwrap();
    declared.iter().map(|schema| schema["id"].clone()).collect()
}

fn propose(action: &str, effect: Effect) -> Proposal {
    let action = action.into();
    Proposal { action, effect }
}

fn put(id: &Value, title: &str) -> Proposal {
    let mut row = json!({"schema_version": "finding_v0", "id": id, "title": title});
    while Some(&row["schema_version"]) != schemas().last() {
        row = next_shape(&row);
    }
    let (collection, value) = ("findings".into(), row.to_string());
    propose("record", Effect::PutRow(Row { collection, value }))
}

fn next_shape(row: &Value) -> Value {
    if row["schema_version"] == "finding_v0" {
        json!({"schema_version": "finding_v1", "id": row["id"], "summary": row["title"]})
    } else {
        json!({"schema_version": "finding_v2", "id": row["id"], "lines": [row["summary"]]})
    }
}

fn call(operation: &str, provider: &str, mut fields: Value) -> Proposal {
    (fields["operation"], fields["key"]) = (operation.into(), operation.into());
    fields["provider"] = provider.into();
    propose(provider, Effect::CallProvider(fields.to_string()))
}

fn body_of(observation: &Value) -> Option<Value> {
    let handle = observation["file"]["handle"].as_u64()?;
    serde_json::from_slice(&host::read_file(handle as u32, 0, 1 << 20).ok()?).ok()
}

fn records(kind: &str) -> Value {
    let page = host::list_records(kind, "{}").unwrap();
    page.items.iter().map(|item| parse(item)).collect()
}

/// Polls the feed, and then records each advisory in it.
fn scan(redacts: bool, seen: &Value) -> (Value, Vec<Proposal>) {
    if seen.is_null() {
        return (json!({"found": 0}), vec![call("poll", "feed", json!({}))]);
    }
    let feed = body_of(seen).unwrap_or(json!([]));
    let record = |advisory: &Value| {
        let title = advisory["title"].as_str().unwrap();
        put(
            &advisory["id"],
            &if redacts {
                host::redact(title)
            } else {
                title.into()
            },
        )
    };
    let rows: Vec<_> = feed.as_array().unwrap().iter().map(record).collect();
    host::log(&format!(
        "the feed has {} advisories\n\u{1b}[2Jdone",
        rows.len()
    ));
    (json!({"found": rows.len()}), rows)
}

/// Asks for a grant, launches a job, polls it, and fetches its report.
fn rebuild(seen: &Value) -> (Value, Vec<Proposal>) {
    let (gates, receipts) = (records("gates"), records("receipts"));
    let job = json!({"job_id": receipts[0]["job_id"]});
    let proposal = match (gates[0]["status"].as_str(), seen["operation"].as_str()) {
        (None, _) => {
            let grant = json!({"provider": "jobs", "operations": ["launch"], "target": "ci",
                "uses": 1, "valid_seconds": 60});
            let gate = json!({"key": "rebuild", "question": "Rebuild?", "grant": grant});
            propose("jobs", Effect::OpenGate(gate.to_string()))
        }
        (Some("approved"), None) if receipts[0].is_null() => {
            call("launch", "jobs", json!({"target": "ci"}))
        }
        (Some("approved"), None) => call("poll", "jobs", job),
        (_, Some("poll")) if seen["job"]["state"] == "succeeded" => call(
            "fetch",
            "jobs",
            json!({"job_id": job["job_id"], "artifact": "report"}),
        ),
        (gate, _) => {
            let (write, job) = (&receipts[0]["state"], &receipts[0]["job_state"]);
            let output = json!({"gate": gate, "write": write, "job": job, "report": body_of(seen)});
            return (output, Vec::new());
        }
    };
    (json!({}), vec![proposal])
}

struct Pack;

impl Guest for Pack {
    fn manifest() -> String {
        line(0)
    }

    fn command(name: String, arguments: String, context: String) -> Result<Reply, Failure> {
        let (given, context) = (parse(&arguments), parse(&context));
        let seen = context["observations"]
            .as_array()
            .and_then(|all| all.last());
        let seen = seen.unwrap_or(&Value::Null);
        let ids = given["id"].as_array().into_iter().flatten();
        let (output, proposals) = match name.as_str() {
            "add" => {
                let title = given["title"].as_str().unwrap_or("Overflow");
                (json!({}), ids.map(|id| put(id, title)).collect())
            }
            "close" => {
                let delete = |id| {
                    let body = json!({"collection": "findings", "key": {"id": id}}).to_string();
                    let kind = "delete_row".into();
                    propose("close", Effect::Other(OtherEffect { kind, body }))
                };
                (json!({}), ids.map(delete).collect())
            }
            "plan" => {
                let draft = json!({"key": "fix", "text": "Fix it"}).to_string();
                let output = json!({"settings": context["settings"]});
                (
                    output,
                    vec![
                        propose("plan", Effect::DraftTodo(draft)),
                        put(&0.into(), "Planned"),
                    ],
                )
            }
            "count" => (
                json!({"count": host::count_rows("findings", "{}").unwrap()}),
                Vec::new(),
            ),
            "read" => {
                let file = host::open_file(given["title"].as_str().unwrap()).unwrap();
                (
                    json!({"bytes": host::read_file(file.handle, 0, 100).unwrap()}),
                    Vec::new(),
                )
            }
            "scan" => scan(given["redact"] == true, seen),
            _ => rebuild(seen),
        };
        let body = json!({"output": output}).to_string();
        Ok(Reply { body, proposals })
    }

    fn detect(_: String) -> Result<Option<String>, Failure> {
        Ok(None)
    }

    fn step(_: String) -> Result<Reply, Failure> {
        let body =
            json!({"candidate": {"result_kind": "validated_completion", "evidence": "run-1"}});
        Ok(Reply {
            body: body.to_string(),
            proposals: Vec::new(),
        })
    }

    fn validate(_: String, context: String) -> Result<Reply, Failure> {
        Self::step(context)
    }

    /// Counts the rows of each schema that it declares, or with `blind` only those of the last.
    fn view(_: String) -> Result<String, Failure> {
        assert_ne!(line(1), "view_panics", "the card is broken");
        let count = |id: &Value| {
            let query = json!({"index": "by_schema", "prefix": [id]}).to_string();
            host::count_rows("findings", &query).unwrap()
        };
        let read = if line(1) == "blind" { 1 } else { usize::MAX };
        let open: u64 = schemas().iter().rev().take(read).map(count).sum();
        let facts =
            json!({"type": "facts", "facts": [{"label": "Open", "value": open.to_string()}]});
        Ok(json!({"card": {"title": "Audit", "blocks": [facts]}}).to_string())
    }

    fn migrate(_: String, rows: String) -> Result<String, Failure> {
        let (fault, mut new) = (line(1), Vec::new());
        for old in parse(&rows).as_array().unwrap() {
            let (mut row, id) = (next_shape(old), old["id"].as_u64().unwrap());
            match (fault.as_str(), id) {
                ("traps", 3) => panic!("no advisory is number three"),
                ("spins", 3) => loop {
                    std::hint::black_box(id);
                },
                ("drops", 3) => continue,
                ("merges", 3) => row["id"] = 2.into(),
                ("malforms", 3) => row["summary"] = 7.into(),
                ("leaks", 3) => row["summary"] = "See /home/ada/notes".into(),
                ("idles", 3) => row = old.clone(),
                ("renumbers", _) => row["id"] = (id + 1).into(),
                _ => {}
            }
            new.push(row);
        }
        Ok(json!(new).to_string())
    }
}

export!(Pack);
