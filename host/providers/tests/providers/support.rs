//! A scratch project with one provider, local servers, and a host process to kill.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use loopx_kernel::actor::Actor;
use loopx_kernel::intent::{Content, Job, effect_ref};
use loopx_kernel::policy::{Call, Cleared};
use loopx_kernel::provider::{JobReport, Operation, ProviderEntry};
use loopx_kernel::{Result, digest};
use loopx_providers::{Credentials, Environment, Lookup, Outcome, Provider, Reading};
use serde_json::Value;
use tempfile::TempDir;

pub const SECRET: &str = "open-sesame-4711";
pub const SHELL_TEXT: &str = r#"a'b"c $(touch owned) `touch owned`; touch owned & \ %j * {seed} é"#;
const HOST_ROOT: &str = "LOOPX_TEST_HOST_ROOT";

pub struct Project {
    pub environment: Environment,
    pub entry: ProviderEntry,
    _folder: Option<TempDir>,
}

impl Project {
    /// In a process started by `start_host`, this is the parent's project.
    pub fn new(entry: Value) -> Self {
        let entry: ProviderEntry = serde_json::from_value(entry).unwrap();
        entry.check().unwrap();
        let folder = (!is_host()).then(|| {
            tempfile::Builder::new()
                .prefix("it's 100% ")
                .tempdir()
                .unwrap()
        });
        let root: PathBuf = folder.as_ref().map_or_else(
            || env::var(HOST_ROOT).unwrap().into(),
            |it| it.path().into(),
        );
        fs::write(root.join("secret"), format!("{SECRET}\n")).unwrap();
        let credentials = Credentials::read(&root, &entry.credential).into();
        Self {
            environment: Environment {
                cancellation: Default::default(),
                local: root.join(".loopx/local"),
                root,
                credentials,
            },
            entry,
            _folder: folder,
        }
    }

    pub fn provider(&self) -> Provider<'_> {
        Provider {
            name: "it",
            entry: &self.entry,
            environment: &self.environment,
        }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.environment.root.join(relative)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.environment.local.join("providers/it.log")).unwrap()
    }

    pub fn call(&self, operation: Operation, key: &str, params: Value) -> Call {
        Call {
            provider: "it".into(),
            operation,
            effect_ref: effect_ref(
                self.environment.root.to_str().unwrap(),
                &"goal".into(),
                "pack",
                "it",
                operation,
                key,
            ),
            params: params.as_object().cloned().unwrap_or_default(),
            target: None,
            job: None,
            artifact: None,
            content: None,
        }
    }

    pub fn call_on(&self, operation: Operation, job: &Job) -> Call {
        Call {
            job: Some(job.clone()),
            ..self.call(operation, &job.job_id, Value::Null)
        }
    }

    pub fn delivery(&self, name: &str, bytes: &[u8], target: &str) -> Call {
        let content = Content {
            name: name.into(),
            size: bytes.len() as u64,
            digest: digest::of_bytes(bytes),
        };
        fs::create_dir_all(self.environment.local.join("content")).unwrap();
        fs::write(
            self.environment.local.join("content").join(&content.digest),
            bytes,
        )
        .unwrap();
        Call {
            content: Some(content),
            target: Some(target.into()),
            ..self.call(Operation::Deliver, name, Value::Null)
        }
    }

    pub fn write(&self, call: &Call) -> Outcome {
        let outcome = self.provider().write(&cleared(call));
        self.assert_public(&format!("{outcome:?}"));
        outcome
    }

    pub fn look_up(&self, call: &Call) -> Lookup {
        let found = self.provider().look_up(call);
        self.assert_public(&format!("{found:?}"));
        found
    }

    pub fn read(&self, call: &Call) -> Result<Reading> {
        self.provider()
            .read(&cleared(call))
            .inspect_err(|error| self.assert_public(&error.message))
    }

    pub fn done(&self, call: &Call) -> String {
        match self.write(call) {
            Outcome::Done { external_id } => external_id,
            other => panic!("{other:?}"),
        }
    }

    pub fn start(&self, call: &Call) -> Job {
        let (template, params) = call
            .job
            .as_ref()
            .map_or((call.operation, &call.params), |job| {
                (job.template, &job.params)
            });
        Job {
            job_id: call.effect_ref.clone(),
            external_id: Some(self.done(call)),
            template,
            params: params.clone(),
        }
    }

    pub fn poll(&self, job: &Job) -> JobReport {
        match self
            .read(&Call::on_job("it", Operation::Poll, job.clone()))
            .unwrap()
        {
            Reading::Job(report) => report,
            other => panic!("{other:?}"),
        }
    }

    pub fn fetch(&self, job: &Job, artifact: &str) -> Result<Reading> {
        self.read(&Call {
            artifact: Some(artifact.into()),
            ..Call::on_job("it", Operation::Fetch, job.clone())
        })
    }

    fn assert_public(&self, text: &str) {
        for private in [SECRET, "://", "127.0.0.1", "it's 100%", "RAW"] {
            assert!(!text.contains(private), "{text}");
        }
    }
}

fn cleared(call: &Call) -> Cleared {
    Cleared::by_owner(Actor::Owner.owner("test").unwrap(), call.clone())
}

/// Asserts that the value's debug form holds each of the parts.
#[track_caller]
pub fn says(value: impl std::fmt::Debug, parts: &[&str]) {
    let text = format!("{value:?}");
    assert!(
        parts.iter().all(|part| text.contains(part)),
        "{text} lacks one of {parts:?}"
    );
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(240),
            "it never came to hold"
        );
        thread::sleep(
            (started.elapsed() / 4).clamp(Duration::from_millis(5), Duration::from_secs(1)),
        );
    }
}

/// Waits until the file holds a pid, and returns it.
pub fn pid_in(file: &Path) -> String {
    eventually(|| fs::read_to_string(file).is_ok_and(|text| text.ends_with('\n')));
    fs::read_to_string(file).unwrap().trim().into()
}

pub fn is_alive(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

pub fn signal(name: &str, pid: &str) {
    assert!(
        Command::new("sh")
            .args(["-c", r#"kill -"$0" "$1""#, name, pid])
            .status()
            .unwrap()
            .success()
    );
}

pub fn is_host() -> bool {
    env::var_os(HOST_ROOT).is_some()
}

/// Runs the current test again, in a process where `is_host` holds.
pub fn start_host(root: &Path, env: &[(&str, &str)]) -> Child {
    let mut host = Command::new(env::current_exe().unwrap());
    host.args([
        "--exact",
        "--include-ignored",
        "--nocapture",
        thread::current().name().unwrap(),
    ]);
    for scheme in ["http", "https", "all", "no"] {
        let name = format!("{scheme}_proxy");
        host.env_remove(name.to_uppercase()).env_remove(name);
    }
    host.env(HOST_ROOT, root)
        .envs(env.iter().copied())
        .current_dir(root)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

/// Runs the current test again with these variables, and asserts that it passes there.
#[track_caller]
pub fn passes_with(env: &[(&str, &str)]) {
    let folder = tempfile::tempdir().unwrap();
    let output = start_host(folder.path(), env).wait_with_output().unwrap();
    says(String::from_utf8(output.stdout), &["1 passed"]);
}

/// Kills a host at ever later instants of a write, and recovers as the host does. Returns the
/// calls.
pub fn crash_during_writes(
    project: &Project,
    rounds: u32,
    step: Duration,
    call: impl Fn(&str) -> Call,
) -> Vec<Call> {
    if let Ok(key) = env::var("LOOPX_TEST_KEY") {
        let call = call(&key);
        std::io::stdout().write_all(b"\nwriting\n").unwrap();
        project.write(&call);
        std::process::exit(0);
    }
    let crash = |round: u32| {
        let mut host = start_host(
            &project.environment.root,
            &[("LOOPX_TEST_KEY", &round.to_string())],
        );
        let mut lines = BufReader::new(host.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "writing"));
        thread::sleep(step * round);
        host.kill().unwrap();
        host.wait().unwrap();
        let call = call(&round.to_string());
        match project.look_up(&call) {
            Lookup::Absent => drop(project.done(&call)),
            Lookup::Done { .. } => {}
            Lookup::Unknown(why) => panic!("round {round}: {why}"),
        }
        call
    };
    (0..rounds).map(crash).collect()
}

/// A port that refuses connections. One that was accepted before stays open, so nobody else is
/// given the port.
pub fn closed_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::mem::forget((
        TcpStream::connect(address).unwrap(),
        listener.accept().unwrap(),
    ));
    address.port()
}

/// Serves each connection to a new port of 127.0.0.1 on its own thread.
pub fn listen(serve: impl Fn(TcpStream) + Clone + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || serve(stream));
        }
    });
    port
}
