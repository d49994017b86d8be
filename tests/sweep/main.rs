//! Sweeps, `observe` and the delivery examples, through the binary and real jobs.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod document;
mod fast;
mod servers;
#[path = "../support/mod.rs"]
mod support;

use serde_json::Value;
use support::{Project, repository, text};

fn example_file(path: &str) -> String {
    std::fs::read_to_string(repository().join("examples").join(path)).unwrap()
}

#[track_caller]
fn edited(registry: &str, from: &str, to: &str) -> String {
    assert!(registry.contains(from), "the registry has no `{from}`");
    registry.replace(from, to)
}

#[track_caller]
fn says(value: &Value, words: &str) {
    assert!(text(value).contains(words), "{value} should say {words:?}");
}

impl Project {
    fn approve(&self) -> Value {
        self.ok(&format!(
            "gate approve --gate-id {} --as-owner",
            self.open_gate()
        ))["gate"]
            .take()
    }

    /// Adds the sweep's todo, and has its launch approved.
    fn approved_sweep(&self) -> String {
        self.install("trainer");
        let todo = self.add_todo("--pack ml_experiment");
        self.ok("turn run");
        self.approve();
        todo
    }

    /// Runs turns until a gate stops them, and gives its question.
    #[track_caller]
    fn run_to_gate(&self) -> Value {
        let report = self.ok("turn run --until-idle --max-wait 10m");
        assert_eq!(report["stopped_by"], "gate", "{report}");
        self.ok("gate list --decided 0")["gates"][0]["question"].take()
    }

    #[track_caller]
    fn run_to_end(&self, todo: &str) {
        let report = self.ok("turn run --until-idle --max-wait 10m");
        assert_eq!(self.todo(todo)["status"], "done", "{report}");
    }

    fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.root.join(folder))
            .into_iter()
            .flatten();
        entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect()
    }
}
