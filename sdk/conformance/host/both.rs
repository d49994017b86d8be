//! The harness and the real host, driven in step.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use loopx_conformance::{SCRIPT, Script, Scripted, resolve_jobs};
use loopx_sdk::provider::{JobState, Operation};
use loopx_sdk::records::TodoStatus;
use loopx_sdk::testing::{Answer, Harness};
use loopx_sdk::turn::Candidate;
use serde_json::{Value, json};

use crate::support::{Project, repository, text};

/// Built as the built-in packs are, so that their dependencies are not compiled again.
static COMPONENT: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("packs");
    let flags = "rustc --locked --package loopx-conformance --crate-type cdylib --profile pack \
                 --target wasm32-wasip2 --target-dir";
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository()).env_remove("RUSTFLAGS");
    let output = cargo
        .args(flags.split_whitespace())
        .arg(&target)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    target.join("wasm32-wasip2/pack/loopx_conformance.wasm")
});

/// What a pack's author can do to both. A `String` is the id of a todo or a gate.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a test has few steps")]
pub enum Step {
    Command(Script),
    /// A turn that the pack does itself.
    Turn(String, Script),
    /// A turn in which an executor submits this candidate.
    Submit(String, Candidate, Script),
    Accept(String),
    Approve(String),
    Reject(String),
}

/// Both start with the todos `todo-1` and `todo-2`. Jobs have the harness's ids: `fx-1` and so on.
pub struct Both {
    pub harness: Harness<Scripted>,
    host: Project,
    /// The host's id of each write, oldest first.
    effect_refs: Vec<String>,
}

impl Both {
    pub fn new() -> Self {
        let number = json!({"type": "integer", "min": 0, "max": 9});
        let params = json!({"seed": number, "size": number});
        let mut harness = Harness::new();
        harness
            .provider(json!({"name": "jobs", "operations": {"launch": params, "poll": {}}}))
            .unwrap()
            .on_call(
                |call| match call.params.get("seed").and_then(Value::as_u64) {
                    _ if call.operation == Operation::Poll => {
                        Answer::Job(JobState::Running, vec![])
                    }
                    Some(4) => Answer::Failed("no".into()),
                    Some(5) => Answer::Unknown,
                    _ => Answer::Done,
                },
            );

        let digest = loopx_sdk::testing::digest(std::fs::read(&*COMPONENT).unwrap());
        let entry = json!({"enabled": true, "autonomy": "delivery", "providers": ["jobs"],
                           "allowed_actions": ["ask", "plan", "run"]});
        let registry = json!({
            "goals": [{"id": "g", "read_scope": ["*.json"], "domain_packs": {"scripted": entry}}],
            "packs": {"scripted": {"source": *COMPONENT, "sha256": digest}},
            "providers": {"jobs": {"kind": "exec", "command": ["sh", "provider.sh"],
                                   "operations": {"launch": {"params": params}}}},
        });
        let host = Project::with(&registry.to_string());
        host.write("provider.sh", include_str!("provider.sh"));
        host.write("report.md", "The evidence.");
        host.ok("registry accept --as-owner");
        host.install("jobs");
        for _ in 0..2 {
            harness.add_todo("Write the report", json!({"topic": "tides"}));
            host.add_todo("--pack scripted --input topic=tides");
        }
        Self {
            harness,
            host,
            effect_refs: Vec::new(),
        }
    }

    /// Whether the todo is deferred or monitoring.
    pub fn is_waiting(&mut self, todo_id: &str) -> bool {
        let status = self.harness.todo(todo_id).map(|todo| todo.status);
        matches!(status, Ok(TodoStatus::Deferred | TodoStatus::Monitoring))
    }

    /// Takes the step on both, and checks that they agree on its outcome and on the state after it.
    /// Gives `ok` or the code of the refusal.
    #[track_caller]
    pub fn take(&mut self, step: &Step) -> String {
        let (outcome, on_host) = (self.on_harness(step), self.on_host(step));
        assert_eq!(outcome, outcome_of(&on_host), "{step:?}: {on_host}");
        let (state, host_state) = (self.harness_state(), self.host_state());
        assert!(
            state == host_state,
            "{step:?}\nharness: {state}\nhost:    {host_state}"
        );
        outcome
    }

    fn on_harness(&mut self, step: &Step) -> String {
        let harness = &mut self.harness;
        if let Some(script) = step.script() {
            harness.file(SCRIPT, json!(script).to_string());
        }
        let result = match step {
            Step::Command(_) => harness.command("propose", json!({})).map(drop),
            Step::Turn(id, _) => harness.step(id).map(drop),
            Step::Submit(id, candidate, _) => harness.validate(id, candidate.clone()).map(drop),
            Step::Accept(id) => harness.accept(id).map(drop),
            Step::Approve(id) => harness.approve(id).map(drop),
            Step::Reject(id) => harness.reject(id).map(drop),
        };
        result.map_or_else(|failure| failure.code, |()| "ok".into())
    }

    fn on_host(&self, step: &Step) -> Value {
        self.host.write(SCRIPT, json!(step.script()).to_string());
        self.host.call(&match step {
            Step::Command(_) => "scripted propose --goal-id g".into(),
            Step::Turn(id, _) => format!("turn run --todo-id {id}"),
            Step::Submit(id, candidate, _) => {
                let json = resolve_jobs(json!(candidate).to_string(), &self.effect_refs);
                self.host.write("candidate.json", json);
                format!("turn run --todo-id {id} -- cat candidate.json")
            }
            Step::Accept(id) => format!("todo accept --todo-id {id} --as-owner"),
            Step::Approve(id) => format!("gate approve --gate-id {id} --as-owner"),
            Step::Reject(id) => format!("gate reject --gate-id {id} --as-owner"),
        })
    }

    fn harness_state(&mut self) -> Value {
        let records = self.harness.command("records", json!({})).unwrap().output;
        comparable(&records.into(), self.harness.state.spent.into())
    }

    fn host_state(&mut self) -> Value {
        let records = self.host.ok("scripted records --goal-id g");
        let receipts = records["receipts"].as_array().unwrap().iter();
        self.effect_refs = receipts.map(|it| text(&it["effect_ref"]).into()).collect();
        comparable(&records, self.host.spent())
    }
}

impl Step {
    fn script(&self) -> Option<&Script> {
        match self {
            Self::Command(script) | Self::Turn(_, script) | Self::Submit(.., script) => {
                Some(script)
            }
            _ => None,
        }
    }
}

/// The host's reply in the harness's terms. A turn that the host overruled ends with a receipt
/// there, and with an error in the harness.
fn outcome_of(reply: &Value) -> &str {
    let summary = reply["turn"]["summary"].as_str().unwrap_or_default();
    match reply["turn"]["result_kind"].as_str() {
        Some("host_failure") if summary.contains("result is not usable") => "schema_invalid",
        Some("host_failure") => summary.split_once(':').map_or("ok", |(code, _)| code),
        Some("validation_failed") if summary.contains("is not done") => "validation_failed",
        Some("writeback_failed") => "owner_gate_required",
        Some(_) => "ok",
        None => reply["error_code"].as_str().unwrap_or("ok"),
    }
}

/// The pack's records, less their times, the ids of writes and what providers said.
fn comparable(records: &Value, spent: u64) -> Value {
    let pick = |kind: &str, pointers: &str| -> Vec<Value> {
        let fields = |record: &Value| {
            let field = |path| (path, record.pointer(&format!("/{path}")).cloned());
            pointers.split(' ').map(field).collect()
        };
        records[kind]
            .as_array()
            .unwrap()
            .iter()
            .map(fields)
            .collect()
    };
    json!({
        "rows": records["rows"],
        "todos": pick("todos", "todo_id text status priority key input note evidence successor"),
        "gates": pick("gates", "gate_id key status question todo_id void grant/used grant/params"),
        "receipts": pick("receipts", "key state params gate_id todo_id job_state"),
        "spent": spent,
    })
}
