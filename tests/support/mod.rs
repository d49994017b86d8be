//! A scratch project, driven through the real binary.
#![allow(dead_code, reason = "each test crate uses its own part of this")]

pub mod packs;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const GOAL: &str = "g";

/// One goal with room to work, and no pack enabled.
pub const PLAIN: &str = "\
goals:
  - id: g
    objective: Write the report
    read_scope: [\"in/**\", \"out/**\"]
    write_scope: [\"out/**\"]
    quota: {slots: 20, window_hours: 24}
";

pub struct Project {
    pub root: PathBuf,
    /// Holds the project and the user's state folder.
    pub home: TempDir,
    /// What loopx is to act as if the system refused: `overlay` or `namespaces`.
    pub refuse: Option<&'static str>,
}

/// The checkout.
pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .canonicalize()
        .unwrap()
}

/// Splits a command line as a shell would.
pub fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap_or_else(|| panic!("unbalanced quotes in {line}"))
}

/// Waits for something that another process is about to do.
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(
            start.elapsed() < Duration::from_secs(120),
            "never saw that {what}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Runs `work` on `count` threads at once.
pub fn together<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..count)
            .map(|index| scope.spawn(move || work(index)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

/// The one JSON object on stdout, which must agree with the exit status.
pub fn reply(output: &Output) -> Value {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let reply: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("no JSON ({}): {stderr}", output.status));
    let status = if reply["ok"] == true {
        0
    } else if reply["error_code"] == "usage" {
        2
    } else {
        1
    };
    assert_eq!(output.status.code(), Some(status), "{reply}");
    reply
}

#[track_caller]
pub fn items(list: &Value) -> &[Value] {
    list.as_array()
        .unwrap_or_else(|| panic!("{list} is not a list"))
}

pub fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not a string"))
}

impl Project {
    /// An empty folder, whose path has a space and Chinese in it.
    pub fn empty() -> Self {
        let home = TempDir::new().unwrap();
        let root = home.path().canonicalize().unwrap().join("我的 project");
        fs::create_dir(&root).unwrap();
        Self {
            root,
            home,
            refuse: None,
        }
    }

    pub fn with(registry: &str) -> Self {
        let project = Self::empty();
        project.set_registry(registry);
        project
    }

    /// If it pins the pack `misbehaving`, the user has added that in some other project.
    pub fn set_registry(&self, registry: &str) {
        self.write(".loopx/registry.yaml", registry);
        if registry.contains("misbehaving") && registry.contains("sha256") {
            self.know_misbehaving();
        }
    }

    pub fn know_misbehaving(&self) {
        const KNOWN: &str = "state/loopx/components";
        static ADDED: std::sync::LazyLock<(PathBuf, Vec<u8>)> = std::sync::LazyLock::new(|| {
            let other = Project::with(PLAIN);
            other.write(
                "pack.wasm",
                fs::read(packs::component("misbehaving")).unwrap(),
            );
            other.ok("pack add pack.wasm --as-owner");
            let entry = fs::read_dir(other.home.path().join(KNOWN))
                .unwrap()
                .next()
                .unwrap()
                .unwrap();
            (entry.file_name().into(), fs::read(entry.path()).unwrap())
        });
        let folder = self.home.path().join(KNOWN);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(&ADDED.0), &ADDED.1).unwrap();
    }

    /// Makes the user one who has never seen this project.
    pub fn forget_state(&self) {
        fs::remove_dir_all(self.home.path().join("state")).unwrap();
    }

    #[track_caller]
    pub fn git(&self, line: &str) {
        let mut git = self.program("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.org",
        ]);
        let output = git.args(words(line)).output().unwrap();
        assert!(
            output.status.success(),
            "git {line}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }

    pub fn registry(&self) -> String {
        self.read(".loopx/registry.yaml")
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Empty if there is no such file.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_default()
    }

    /// The lines of a ledger's projection in the goal `g`.
    pub fn rows(&self, pack: &str, collection: &str) -> Vec<Value> {
        let lines = self.read(&format!(
            ".loopx/domain-state/{GOAL}/{pack}/{collection}.jsonl"
        ));
        lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Any program, in the project and with the user's folders of this test. All tests share one
    /// compile cache.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.root)
            .stdin(Stdio::null())
            .env_remove("LOOPX_AGENT_ID");
        command
            .env("XDG_STATE_HOME", self.home.path().join("state"))
            .env(
                "XDG_CACHE_HOME",
                Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"),
            );
        command.env("LOOPX", env!("CARGO_BIN_EXE_loopx"));
        command.env("DOCKER_CONFIG", self.home.path().join("docker"));
        // A command in a workspace leaves its traces here.
        command.env("OUTSIDE", self.home.path());
        // While this file exists, it has the time.
        command.env("LOOPX_TEST_CLOCK", self.home.path().join("clock"));
        command.envs(self.refuse.map(|what| ("LOOPX_TEST_REFUSE", what)));
        command
    }

    /// Runs a script in the project itself.
    #[track_caller]
    pub fn shell(&self, body: &str) -> String {
        let mut shell = self.program("sh");
        shell.env("GIT_CONFIG_GLOBAL", "/dev/null");
        let output = shell.args(["-ec", body]).output().unwrap();
        assert!(
            output.status.success(),
            "{body}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into()
    }

    /// `loopx LINE`, as people see it.
    pub fn plain(&self, line: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_loopx"));
        command.args(words(line));
        command
    }

    /// `loopx --format json LINE`.
    pub fn command(&self, line: &str) -> Command {
        self.plain(&format!("--format json {line}"))
    }

    pub fn call(&self, line: &str) -> Value {
        reply(&self.command(line).output().unwrap())
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Value {
        let reply = self.call(line);
        assert_eq!(reply["ok"], true, "`{line}` gave {reply}");
        reply
    }

    #[track_caller]
    pub fn refused(&self, line: &str, code: &str) -> Value {
        let reply = self.call(line);
        assert_eq!(reply["error_code"], code, "`{line}` gave {reply}");
        assert!(!text(&reply["hint"]).is_empty(), "{reply}");
        reply
    }

    /// What people see on stdout and stderr.
    pub fn shown(&self, line: &str) -> String {
        let output = self.plain(line).output().unwrap();
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
    }

    /// Runs a command that must die at a crash point, such as `quota_spend` or `before_receipt#3`.
    #[track_caller]
    pub fn crash(&self, point: &str, line: &str) {
        let output = self
            .command(line)
            .env("LOOPX_TEST_CRASH", point)
            .output()
            .unwrap();
        assert_eq!(
            output.status.code(),
            None,
            "`{line}` did not reach {point}: {}",
            String::from_utf8_lossy(&output.stdout)
        );
    }

    /// Adds a todo with these further flags, and gives its id.
    pub fn add_todo(&self, flags: &str) -> String {
        text(&self.ok(&format!("todo add --text 'Write the report' {flags}"))["todo"]["todo_id"])
            .into()
    }

    /// The todo as `todo list` shows it.
    pub fn todo(&self, id: &str) -> Value {
        self.ok("todo list")["todos"]
            .as_array()
            .unwrap()
            .iter()
            .find(|todo| todo["todo_id"] == id)
            .unwrap()
            .clone()
    }

    /// The id of the goal's one open gate.
    #[track_caller]
    pub fn open_gate(&self) -> String {
        let gates = self.ok("gate list --decided 0")["gates"].take();
        assert_eq!(gates.as_array().unwrap().len(), 1, "{gates}");
        text(&gates[0]["gate_id"]).into()
    }

    pub fn spent(&self) -> u64 {
        self.ok("quota status")["quota"]["spent_slots"]
            .as_u64()
            .unwrap()
    }

    /// Takes a provider to `enabled`.
    pub fn install(&self, name: &str) {
        self.ok(&format!("provider install {name} --as-owner"));
        self.ok(&format!("provider enable {name} --as-owner"));
    }
}
