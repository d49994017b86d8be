//! Runs one command under limits of time and output, and leaves none of its processes behind.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use loopx_kernel::error::IoContext;
use loopx_kernel::safety::clip;
use loopx_kernel::{Code, Error, Result};

use crate::os::{self, Group, Stream};

const CHECK_EVERY: Duration = Duration::from_millis(100);
/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(1);
const STDERR_TAIL_BYTES: usize = 2048;

pub struct Spec<'a> {
    pub argv: &'a [String],
    pub cwd: &'a Path,
    /// Added to the host's own environment.
    pub env: &'a [(&'a str, &'a str)],
    pub stdin: &'a [u8],
    pub timeout: Duration,
    /// For stdout and stderr together.
    pub max_output_bytes: u64,
    /// Raw stdout and stderr are appended here.
    pub log: Option<&'a Path>,
    /// Asked about every 100 ms.
    pub cancelled: &'a dyn Fn() -> bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Flooded,
    Interrupted,
    Cancelled,
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(f, "exited with status {status}"),
            Self::Signalled(signal) => write!(f, "was ended by signal {signal}"),
            Self::TimedOut => f.write_str("ran past its time limit"),
            Self::Flooded => f.write_str("printed more than its output limit"),
            Self::Interrupted => f.write_str("was interrupted"),
            Self::Cancelled => f.write_str("was cancelled"),
        }
    }
}

#[derive(Debug)]
pub struct Finished {
    pub end: End,
    pub stdout: Vec<u8>,
    /// The last 2 KiB, raw.
    pub stderr_tail: String,
}

/// Fails only when the command cannot start.
pub fn run(spec: &Spec) -> Result<Finished> {
    let mut output = Output::new(spec)?;
    let mut group = start(spec)?;
    let cut_short = supervise(spec, &mut group, &mut output);
    if cut_short.is_some() {
        group.ask_to_end();
        let asked = Instant::now();
        while asked.elapsed() < GRACE && !output.flooded && !group.wait(CHECK_EVERY) {
            output.take_from(&mut group);
        }
    }
    let status = group.finish().map_or_else(End::Signalled, End::Exited);
    while !output.flooded && output.take_from(&mut group) {}
    Ok(Finished {
        end: cut_short
            .or(output.flooded.then_some(End::Flooded))
            .unwrap_or(status),
        stdout: output.stdout,
        stderr_tail: String::from_utf8_lossy(&output.stderr_tail).into_owned(),
    })
}

fn start(spec: &Spec) -> Result<Group> {
    let Some((program, arguments)) = spec.argv.split_first() else {
        return Err(Error::invalid(
            "the command is empty",
            "Name a program to run.",
        ));
    };
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir(spec.cwd)
        .envs(spec.env.iter().copied());
    Group::spawn(command).map_err(|cause| {
        let hint = match cause.kind() {
            io::ErrorKind::NotFound => "Install the program, or correct its name or PATH.",
            io::ErrorKind::PermissionDenied => "Make the program executable.",
            _ => "Mend the cause, then run the command again.",
        };
        Error::new(
            Code::IoFailed,
            format!("cannot start `{}`: {cause}", clip(program, 100)),
            hint,
        )
    })
}

/// Moves bytes until the child exits, or until there is a reason to end it.
fn supervise(spec: &Spec, group: &mut Group, output: &mut Output) -> Option<End> {
    let started = Instant::now();
    let mut asked = started;
    let mut input = spec.stdin;
    loop {
        group.feed(&mut input);
        if group.wait(CHECK_EVERY.min(spec.timeout.saturating_sub(started.elapsed()))) {
            return None;
        }
        output.take_from(group);
        if output.flooded {
            return Some(End::Flooded);
        }
        if os::interrupted() {
            return Some(End::Interrupted);
        }
        if started.elapsed() >= spec.timeout {
            return Some(End::TimedOut);
        }
        if asked.elapsed() >= CHECK_EVERY {
            if (spec.cancelled)() {
                return Some(End::Cancelled);
            }
            asked = Instant::now();
        }
    }
}

struct Output {
    stdout: Vec<u8>,
    stderr_tail: Vec<u8>,
    log: Option<File>,
    room: usize,
    flooded: bool,
}

impl Output {
    fn new(spec: &Spec) -> Result<Self> {
        let open = |path: &Path| {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            File::options().create(true).append(true).open(path)
        };
        Ok(Self {
            stdout: Vec::new(),
            stderr_tail: Vec::new(),
            log: spec
                .log
                .map(|path| open(path).doing("write", path))
                .transpose()?,
            room: usize::try_from(spec.max_output_bytes).unwrap_or(usize::MAX),
            flooded: false,
        })
    }

    fn take_from(&mut self, group: &mut Group) -> bool {
        group.drain(|stream, chunk| {
            self.flooded |= chunk.len() > self.room;
            let chunk = chunk.get(..self.room).unwrap_or(chunk);
            self.room -= chunk.len();
            // A full disk costs the log, not the command's result.
            if self
                .log
                .as_mut()
                .is_some_and(|log| log.write_all(chunk).is_err())
            {
                self.log = None;
            }
            if stream == Stream::Out {
                self.stdout.extend_from_slice(chunk);
            } else {
                self.stderr_tail.extend_from_slice(chunk);
                self.stderr_tail
                    .drain(..self.stderr_tail.len().saturating_sub(STDERR_TAIL_BYTES));
            }
        })
    }
}
