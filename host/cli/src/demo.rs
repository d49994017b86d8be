//! `demo`: real commands, in a temporary project that holds the digits study.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use loopx_kernel::error::IoContext;
use loopx_kernel::{Error, Result};
use serde::Serialize;
use serde_json::{Value, json};

use crate::draw::Draw;
use crate::output::{Format, write_out};

macro_rules! study {
    ($($arm:literal: $($seed:literal)*;)*) => {
        [$($((
            concat!("runs/", $arm, "/seed", $seed, ".json"),
            include_str!(concat!("../../../examples/digits/runs/", $arm, "/seed", $seed, ".json")),
        )),*),*]
    };
}

const RUNS: [(&str, &str); 15] =
    study! { "baseline": 1 2 3 4 5; "reseeded": 6 7 8 9 10; "large_forest": 1 2 3 4 5; };
const REGISTRY: &str = include_str!("../../../examples/digits/registry.yaml");
const INGEST: &str =
    "ml-experiment ingest --goal-id digits --experiment-id forests --glob 'runs/*/seed*.json'";
const RECORD: &str = "ml-experiment hypothesis --goal-id digits --hypothesis-id large_forest \
                      --mechanism-family capacity";
const CARELESS: &str = "turn run --turn-id careless --agent-id writer -- sh -c 'mkdir -p out && \
                        echo Draft. > out/note.md && rm -r runs/baseline'";
const WORK: &str = "turn run --todo-id todo-1 --agent-id writer -- sh -c 'mkdir -p out && echo \
                    Use 100 trees. > out/note.md'";

/// What to say, what to run, and whether it must succeed.
const STEPS: &[(&str, &str, bool)] = &[
    (
        "Work is a todo with a check. This goal lets an agent change only out/.",
        "todo add --text 'Write up the result' --validation-command 'test -s out/note.md'",
        true,
    ),
    (
        "A careless agent writes the note, and also deletes the baseline's runs. It is refused.",
        CARELESS,
        false,
    ),
    (
        "It worked in a workspace of its own. None of these changes reached the project.",
        "turn diff --turn-id careless --stat",
        true,
    ),
    (
        "The owner lets the todo be tried again later.",
        "todo accept --todo-id todo-1 --as-owner",
        true,
    ),
    (
        "A pack can only propose, too. The ML pack is off, so its write is refused.",
        RECORD,
        false,
    ),
    (
        "The owner enables it. A pack gets nothing that the registry does not list.",
        "pack enable ml_experiment --as-owner",
        true,
    ),
    ("The same call is now admitted.", RECORD, true),
    (
        "The pack reads fifteen real runs. The five that the agent deleted are still there.",
        INGEST,
        true,
    ),
    (
        "A reseeded copy of the baseline is not promoted; the better model is.",
        "ml-experiment compare --goal-id digits",
        true,
    ),
    (
        "This time the agent asks the owner first.",
        "gate open --todo-id todo-1 --agent-id writer --question 'May the result be written up?'",
        true,
    ),
    ("It cannot work until the owner answers.", WORK, false),
    (
        "The owner decides.",
        "gate approve --gate-id gate-1 --as-owner",
        true,
    ),
    (
        "The turn stays inside out/ and passes the check, so its changes are applied.",
        WORK,
        true,
    ),
    (
        "The pack drafts the next runs. They wait for the owner too.",
        "ml-experiment replan --goal-id digits",
        true,
    ),
    ("Where the goal stands.", "status", true),
];

fn create_project() -> Result<PathBuf> {
    let root = tempfile::Builder::new()
        .prefix("loopx-demo-")
        .tempdir()
        .doing("create a folder in", &std::env::temp_dir())?
        .keep();
    let registry = REGISTRY.replace("enabled: true", "enabled: false");
    for (name, text) in RUNS
        .into_iter()
        .chain([(".loopx/registry.yaml", registry.as_str())])
    {
        let path = root.join(name);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, text))
            .doing("write", &path)?;
    }
    Ok(root)
}

/// Gives what the command printed. The project is the demo's own, so the caller is its owner.
fn run_step(root: &Path, line: &str, succeeds: bool, format: Format) -> Result<String> {
    let program = std::env::current_exe().doing("find", "loopx".as_ref())?;
    let mut command = Command::new(&program);
    command
        .current_dir(root)
        .env_remove("LOOPX_AGENT_ID")
        .env_remove("LOOPX_TURN_ID")
        .stdin(Stdio::null())
        .stderr(Stdio::inherit());
    command
        .args((format == Format::Json).then_some("--format=json"))
        .args(shlex::split(line).unwrap_or_default());
    let output = command.output().doing("run", &program)?;
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() != succeeds {
        return Err(Error::internal(format!(
            "the demo's `loopx {line}` ended with {}: {printed}",
            output.status
        )));
    }
    Ok(printed)
}

/// The demo's project, and with JSON each step's command and reply.
#[derive(Serialize)]
pub struct Demo {
    project: String,
    steps: Vec<Value>,
    next: String,
}

impl Draw for Demo {
    fn draw(&self) -> String {
        let next = &self.next;
        format!("=== The project stays until you delete it. To open its console:\n\n$ {next}\n")
    }
}

pub fn run(format: Format) -> Result<Demo> {
    let (root, mut steps) = (create_project()?, Vec::new());
    for (number, (narration, line, succeeds)) in (1..).zip(STEPS) {
        if format == Format::Json {
            let reply: Value = serde_json::from_str(&run_step(&root, line, *succeeds, format)?)
                .map_err(Error::internal)?;
            steps.push(json!({"command": format!("loopx {line}"), "reply": reply}));
        } else {
            write_out(&format!("=== {number}. {narration}\n\n$ loopx {line}\n"))?;
            write_out(&(run_step(&root, line, *succeeds, format)? + "\n"))?;
        }
    }
    let folder = root.to_string_lossy();
    let next = format!(
        "loopx serve --project {}",
        shlex::try_quote(&folder).map_err(Error::internal)?
    );
    Ok(Demo {
        project: folder.into_owned(),
        steps,
        next,
    })
}
