//! `loopx work`, on a clock that the tests move.

mod housekeeping;
mod notifications;
mod scheduling;
mod week;

use std::fs;
use std::process::{Child, Command, Stdio};

use loopx_kernel::Time;
use serde_json::Value;

use crate::common::*;
use crate::support::*;

const REGISTRY: &str = "\
goals:
  - id: g
    write_scope: [\"out/**\"]
    executor: agent
    notify: {provider: box}
executors:
  agent: {command: [sh, -c, 'echo $LOOPX_TODO_ID >> $OUTSIDE/runs; . $OUTSIDE/agent']}
providers:
  box: {kind: directory, path: OUTSIDE/box}
";
/// An executor that stays until the file `go` exists.
const STAY: &str = "until [ -e $OUTSIDE/go ]; do sleep 0.05; done";
const DAY: u64 = 86_400;

/// A project with a default executor and a channel, and with a clock of its own.
struct Site(Project);

/// A running worker, which is killed when it is dropped.
struct Worker(Child);

impl std::ops::Deref for Site {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0
    }
}

impl Site {
    /// `script` is the executor's.
    fn new(script: &str) -> Self {
        Self::with(REGISTRY, script)
    }

    fn with(registry: &str, script: &str) -> Self {
        let project = Project::empty();
        let outside = project.home.path();
        project.set_registry(
            &registry.replace("path: OUTSIDE", &format!("path: {}", outside.display())),
        );
        fs::create_dir(outside.join("box")).unwrap();
        project.write("../agent", script);
        project.write(
            "../clock",
            Time::from_millis(std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64)
                .to_string(),
        );
        project.install("agent");
        project.install("box");
        Self(project)
    }

    fn now(&self) -> Time {
        self.read("../clock").parse().unwrap()
    }

    fn pass(&self, seconds: u64) {
        let next = self.write(
            "../clock.next",
            self.now().plus_seconds(seconds).to_string(),
        );
        fs::rename(next, self.root.join("../clock")).unwrap();
    }

    /// Moves the clock on in steps, until something holds.
    fn pass_until(&self, what: &str, step: u64, mut holds: impl FnMut() -> bool) {
        eventually(what, || {
            holds() || {
                self.pass(step);
                false
            }
        });
    }

    fn add_todos(&self, count: usize) {
        let lines: String = (1..=count).map(|n| format!("- [ ] Ticket {n}\n")).collect();
        self.write("../backlog", lines);
        self.ok(&format!("todo import --file ../backlog {PASSES}"));
    }

    fn work(&self, flags: &str) -> Worker {
        let log = fs::File::options()
            .create(true)
            .append(true)
            .open(self.root.join("../worker.log"));
        Worker(
            self.command(&format!("work {flags}"))
                .stdout(Stdio::null())
                .stderr(log.unwrap())
                .spawn()
                .unwrap(),
        )
    }

    fn count(&self, status: &str) -> usize {
        items(&self.ok(&format!("todo list --status {status}"))["todos"]).len()
    }

    /// The messages that the channel has got.
    fn messages(&self) -> Vec<String> {
        let paths = fs::read_dir(self.root.join("../box"))
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path());
        paths
            .filter(|path| path.extension().is_some_and(|it| it == "txt"))
            .map(|path| fs::read_to_string(path).unwrap())
            .collect()
    }

    fn mentions(&self, words: &str) -> usize {
        self.messages().concat().matches(words).count()
    }

    fn activity(&self, since: &str) -> Value {
        self.ok(&format!("status --since {since}"))["activity"].take()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        println!("{}", self.read("../worker.log"));
    }
}

impl Worker {
    fn terminate(&self) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -TERM {}", self.0.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    fn stop(mut self) {
        self.terminate();
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}
