//! A project with two agents and the conversation `design`, which `a1` may ask.

use serde_json::Value;

use crate::support::{Project, eventually, reply};

pub const THREAD: &str = "0199a213-81c0-7800-8aa1-bbab2a035a53";
pub const RUN: &str = "conversation run --conversation-id design";
pub const ROUTE: &str = "--from g/a1 --to conversation:design --as-owner";
pub const REGISTRY: &str = "\
goals:
  - {id: g, agents: [a1, a2]}
executors:
  resume: {command: [sh, resume.sh, '{thread_id}']}
";

/// Notes each call, waits while the file `hold` exists, and prints the file `answer` or else a
/// numbered answer.
const EXECUTOR: &str = r#"
echo "$1 $LOOPX_AGENT_ID" >> threads
cat >> calls
while [ -e hold ]; do sleep 0.05; done
cat answer 2>/dev/null || echo "{\"decision\":\"adopt\",\"conclusion\":\"answer $(grep -c . calls)\"}"
"#;

pub fn scene() -> Project {
    let project = Project::with(REGISTRY);
    project.write("resume.sh", EXECUTOR);
    project.install("resume");
    project.ok(&format!("conversation add --conversation-id design --thread-id {THREAD} --executor resume --as-owner"));
    project.ok(&format!("conversation grant {ROUTE}"));
    project
}

pub fn ask(operation: &str, to: &str) -> String {
    format!(
        "inbox request --agent-id a1 --operation-id {operation} --to {to} --purpose Review --brief First"
    )
}

pub fn revise(operation: &str, flags: &str) -> String {
    format!("inbox revise --agent-id a1 --request-id request-1 --operation-id {operation} {flags}")
}

impl Project {
    pub fn asked(self) -> Self {
        self.ok(&ask("first", "conversation:design@1"));
        self
    }

    /// What the executor got on stdin, call by call.
    pub fn calls(&self) -> Vec<Value> {
        self.read("calls")
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub fn read_back(&self) -> Value {
        self.ok("inbox read --agent-id a1 --request-id request-1")["request"].take()
    }

    /// Runs the queue, and does `meanwhile` when the executor has its input and has not answered.
    pub fn run_with(&self, meanwhile: impl FnOnce()) -> Value {
        let hold = self.write("hold", "");
        std::thread::scope(|scope| {
            let runner = scope.spawn(|| reply(&self.command(RUN).output().unwrap()));
            eventually("the executor has its input", || {
                self.read("calls").ends_with('\n')
            });
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(meanwhile));
            std::fs::remove_file(hold).unwrap();
            outcome.unwrap();
            runner.join().unwrap()
        })
    }
}
