//! Runs one command under limits of time and output, and leaves none of its processes behind.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use loopx_kernel::error::IoContext;
use loopx_kernel::provider::Credential;
use loopx_kernel::safety::{Secrets, clip};
use loopx_kernel::{Code, Error, Result};
use loopx_os::Cancellation;

use crate::Credentials;
use crate::os::{Group, Stream};

const CHECK_EVERY: Duration = Duration::from_millis(100);
/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(1);
/// After the child exits, stop reading stdout after this much silence, or this long in all.
const DRAIN_SILENCE: Duration = Duration::from_secs(3);
const DRAIN_LIMIT: Duration = Duration::from_secs(15);
const STDERR_TAIL_BYTES: usize = 2048;

pub struct Spec<'a> {
    pub argv: &'a [String],
    pub cwd: &'a Path,
    /// Added to the host's own environment.
    pub env: &'a [(&'a str, &'a str)],
    /// Kept out of its environment and of the log.
    pub credentials: &'a Credentials,
    /// The one credential that it does get.
    pub own_credential: Option<&'a Credential>,
    pub stdin: &'a [u8],
    /// Goes on reading stdout after the exit, for what a logger such as `tee` still holds.
    pub drain: bool,
    pub timeout: Duration,
    /// For stdout and stderr together.
    pub max_output_bytes: u64,
    /// Stdout and stderr are appended here.
    pub log: Option<&'a Path>,
    /// The request's token. Cancelling it ends the command as `Interrupted`.
    pub cancellation: &'a Cancellation,
    /// Whether the work is no longer wanted. It is called about every 100 ms.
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
    /// Whether a leftover process was still printing when the drain time ran out.
    pub cut_off: bool,
    /// The last 2 KiB, without credentials.
    pub stderr_tail: String,
}

/// Fails only when the command cannot start. `stdout` gets the raw bytes as they come.
pub fn run(spec: &Spec, stdout: &mut dyn FnMut(&[u8])) -> Result<Finished> {
    let mut output = Output::new(spec, stdout)?;
    let mut group = start(spec)?;
    let mut cut_short = supervise(spec, &mut group, &mut output);
    let mut cut_off = false;
    if cut_short.is_some() {
        // The child may be a shell that exits at once, while its worker still cleans up.
        group.terminate();
        let asked = Instant::now();
        while let Some(left) = GRACE.checked_sub(asked.elapsed()) {
            group.wait_for_output(left);
            output.take_from(&mut group);
        }
    } else if spec.drain {
        cut_off = !drain(spec, &mut group, &mut output);
        cut_short = (cut_off && spec.cancellation.is_cancelled()).then_some(End::Interrupted);
    }
    let status = group.finish().map_or_else(End::Signalled, End::Exited);
    while !output.flooded && output.take_from(&mut group) {}
    let end = cut_short
        .or(output.flooded.then_some(End::Flooded))
        .unwrap_or(status);
    Ok(Finished {
        end,
        cut_off,
        stderr_tail: output.finish(),
    })
}

/// Reads until stdout ends or falls silent, and says whether it did.
fn drain(spec: &Spec, group: &mut Group, output: &mut Output) -> bool {
    let started = Instant::now();
    while group.stdout_is_open() && !output.flooded {
        if started.elapsed() >= DRAIN_LIMIT || spec.cancellation.is_cancelled() {
            return false;
        }
        if output.last_stdout.max(started).elapsed() >= DRAIN_SILENCE {
            break;
        }
        group.wait_for_output(CHECK_EVERY);
        output.take_from(group);
    }
    true
}

fn start(spec: &Spec) -> Result<Group> {
    let Some((program, arguments)) = spec.argv.split_first() else {
        return Err(Error::invalid(
            "the command is empty",
            "Name a program to run.",
        ));
    };
    let mut command = Command::new(program);
    spec.credentials.withhold(&mut command, spec.own_credential);
    command
        .args(arguments)
        .current_dir(spec.cwd)
        .envs(spec.env.iter().copied());
    Group::spawn(command).map_err(|cause| not_started(spec.argv, &cause))
}

/// The error for a command that could not be started.
pub fn not_started(argv: &[String], cause: &io::Error) -> Error {
    let hint = match cause.kind() {
        io::ErrorKind::NotFound => {
            "Install the program, or correct its name or PATH. A relative path starts at the \
             project's root."
        }
        io::ErrorKind::PermissionDenied => "Make the program executable.",
        _ => "Mend the cause, then run the command again.",
    };
    let program = clip(argv.first().map_or("", String::as_str), 100);
    Error::new(
        Code::IoFailed,
        format!("cannot start `{program}`: {cause}"),
        hint,
    )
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
        if spec.cancellation.is_cancelled() {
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

struct Output<'a> {
    stdout: &'a mut dyn FnMut(&[u8]),
    last_stdout: Instant,
    secrets: &'a Secrets,
    /// For each stream, bytes withheld from the log because they may be the start of a secret.
    held: [Vec<u8>; 2],
    stderr_tail: Vec<u8>,
    log: Option<File>,
    bytes_left: usize,
    flooded: bool,
}

impl<'a> Output<'a> {
    fn new(spec: &Spec<'a>, stdout: &'a mut dyn FnMut(&[u8])) -> Result<Self> {
        let open = |path: &Path| {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            File::options().create(true).append(true).open(path)
        };
        Ok(Self {
            stdout,
            last_stdout: Instant::now(),
            secrets: &spec.credentials.secrets,
            held: Default::default(),
            stderr_tail: Vec::new(),
            log: spec
                .log
                .map(|path| open(path).doing("write", path))
                .transpose()?,
            bytes_left: usize::try_from(spec.max_output_bytes).unwrap_or(usize::MAX),
            flooded: false,
        })
    }

    fn take_from(&mut self, group: &mut Group) -> bool {
        group.drain(|stream, chunk| {
            self.flooded |= chunk.len() > self.bytes_left;
            let chunk = chunk.get(..self.bytes_left).unwrap_or(chunk);
            self.bytes_left -= chunk.len();
            if stream == Stream::Out {
                (self.stdout)(chunk);
                self.last_stdout = Instant::now();
            }
            let held = &mut self.held[stream as usize];
            held.extend_from_slice(chunk);
            let settled = self.secrets.safe_prefix_len(held);
            self.keep(stream, settled);
        })
    }

    /// Moves the first `length` held bytes of a stream to the log.
    fn keep(&mut self, stream: Stream, length: usize) {
        let held = &mut self.held[stream as usize];
        let bytes = self.secrets.redact_bytes(&held[..length]);
        // If the disk is full, stop logging but let the command finish.
        if self
            .log
            .as_mut()
            .is_some_and(|log| log.write_all(&bytes).is_err())
        {
            self.log = None;
        }
        if stream == Stream::Err {
            self.stderr_tail.extend_from_slice(&bytes);
            self.stderr_tail
                .drain(..self.stderr_tail.len().saturating_sub(STDERR_TAIL_BYTES));
        }
        held.drain(..length);
    }

    /// Gives the end of stderr.
    fn finish(mut self) -> String {
        for stream in [Stream::Out, Stream::Err] {
            self.keep(stream, self.held[stream as usize].len());
        }
        String::from_utf8_lossy(&self.stderr_tail).into_owned()
    }
}
