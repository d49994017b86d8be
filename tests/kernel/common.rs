//! What the tests of this target share.

use std::fs::File;
use std::io::Read;
use std::process::{Child, Stdio};

use serde_json::Value;

pub use crate::support::items;
use crate::support::{PLAIN, Project, eventually, reply, text};

/// An executor that counts its runs.
pub const WORK: &str = "-- sh -c 'mkdir -p out; echo ran > out/runs; echo ran >> $OUTSIDE/runs'";
/// Like `PLAIN`, for a goal whose executors work in the project itself.
pub const IN_PLACE: &str = "\
goals:
  - id: g
    isolation: none
    write_scope: [\"out/**\"]
    quota: {slots: 20, window_hours: 24}
";
pub const PASSES: &str = "--validation-command true";
pub const PHASES: [&str; 8] = [
    "host_execute",
    "typed_result",
    "validation",
    "durable_writeback",
    "quota_spend",
    "scheduler_apply",
    "scheduler_ack",
    "closeout",
];

/// A project whose `todo-1` has a validation that passes.
pub fn with_todo() -> Project {
    let project = Project::with(PLAIN);
    project.add_todo(PASSES);
    project
}

/// Like `with_todo`, for a goal whose executors work in the project itself.
pub fn in_place() -> Project {
    let project = Project::with(IN_PLACE);
    project.add_todo(PASSES);
    project
}

pub fn with_slots(slots: u32) -> Project {
    Project::with(&PLAIN.replace("slots: 20", &format!("slots: {slots}")))
}

/// The end of a `turn run` line whose executor is this script.
pub fn script(body: &str) -> String {
    format!(
        "-- sh -c {}",
        shlex::try_quote(&format!(
            "mkdir -p out; echo ran > out/runs; echo ran >> $OUTSIDE/runs; {body}"
        ))
        .unwrap()
    )
}

/// The same, for an executor that prints this candidate.
pub fn printing(candidate: Value) -> String {
    script(&format!("echo '{candidate}'"))
}

/// A `turn run` line whose executor stays until [`Project::let_go`].
pub fn lingering(name: &str, flags: &str, first: &str) -> String {
    let stay = format!(
        "{first}; touch $OUTSIDE/{name}.began; until [ -e $OUTSIDE/{name}.go ]; do sleep 0.05; done"
    );
    format!("turn run --turn-id {name} {flags} {}", script(&stay))
}

/// One text field of each item.
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    items(list)
        .iter()
        .map(|item| item[field].as_str().unwrap_or_default())
        .collect()
}

#[track_caller]
pub fn says(value: &Value, words: &str) {
    assert!(value.to_string().contains(words), "no `{words}` in {value}");
}

pub fn answer(child: Child) -> Value {
    reply(&child.wait_with_output().unwrap())
}

/// A pipe that an executor's processes hold open, so that its end shows that all of them are gone.
pub struct Lifeline(File);

impl Lifeline {
    /// A script with a grandchild that ignores SIGTERM, and speaks if it lives long enough.
    pub const HANG: &str =
        "(trap '' TERM; exec 3> $OUTSIDE/lifeline; sleep 100; echo survived >&3) & wait";

    /// Starts a command that runs [`Self::HANG`], and waits until it does.
    pub fn around(project: &Project, line: &str) -> (Child, Self) {
        assert!(
            project
                .program("mkfifo")
                .arg("../lifeline")
                .status()
                .unwrap()
                .success()
        );
        let host = project.start(line);
        let path = project.root.join("../lifeline");
        let opening = std::thread::spawn(|| File::open(path).unwrap());
        eventually("the script began to hang", || opening.is_finished());
        (host, Self(opening.join().unwrap()))
    }

    #[track_caller]
    pub fn assert_cut(mut self) {
        let mut heard = String::new();
        self.0.read_to_string(&mut heard).unwrap();
        assert_eq!(heard, "");
    }
}

impl Project {
    pub fn call_with(&self, variable: &str, value: &str, line: &str) -> Value {
        reply(&self.command(line).env(variable, value).output().unwrap())
    }

    /// Runs a command `minute` minutes into a simulated January.
    pub fn at(&self, minute: u64, line: &str) -> Value {
        let now = format!(
            "2031-01-{:02}T{:02}:{:02}:00Z",
            1 + minute / 1_440,
            minute / 60 % 24,
            minute % 60
        );
        self.call_with("LOOPX_TEST_NOW", &now, line)
    }

    pub fn start(&self, line: &str) -> Child {
        self.command(line)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    }

    pub fn interrupt(&self, child: &Child) {
        assert!(
            self.program("sh")
                .args(["-c", &format!("kill -INT {}", child.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    /// Starts a [`lingering`] turn, and waits until its executor has done its work.
    pub fn linger(&self, name: &str, flags: &str, first: &str) -> Child {
        let child = self.start(&lingering(name, flags, first));
        eventually("the executor began", || {
            self.root.join(format!("../{name}.began")).exists()
        });
        child
    }

    pub fn let_go(&self, name: &str, child: Child) -> Value {
        self.write(&format!("../{name}.go"), "");
        answer(child)
    }

    pub fn runs(&self) -> usize {
        self.read("../runs").lines().count()
    }

    /// The slots spent and reserved.
    pub fn slots(&self) -> (u64, u64) {
        let quota = self.ok("quota status")["quota"].take();
        (
            quota["spent_slots"].as_u64().unwrap(),
            quota["reserved_slots"].as_u64().unwrap(),
        )
    }

    pub fn status_of(&self, todo_id: &str) -> String {
        text(&self.todo(todo_id)["status"]).into()
    }

    /// The report of a turn that must end in `kind`.
    #[track_caller]
    pub fn ends_in(&self, kind: &str, line: &str) -> Value {
        let mut reply = self.call(line);
        assert_eq!(reply["turn"]["result_kind"], kind, "`{line}` gave {reply}");
        assert_eq!(
            reply["ok"],
            !(kind.contains("fail") || kind == "repair_required"),
            "{reply}"
        );
        reply["turn"].take()
    }

    pub fn turn_isolation_off(&self) {
        self.edit_registry("    write_scope:", "    isolation: none\n    write_scope:");
    }

    pub fn approve(&self) {
        self.ok(&format!(
            "gate approve --gate-id {} --as-owner",
            self.open_gate()
        ));
    }

    #[track_caller]
    pub fn edit_registry(&self, from: &str, to: &str) {
        assert!(
            self.registry().contains(from),
            "the registry has no `{from}`"
        );
        self.set_registry(&self.registry().replace(from, to));
    }
}
