//! The process between the host and a command in a workspace.
//!
//! The host starts loopx again with [`LAUNCHER_FLAG`]. That process enters the namespaces and
//! forks. The parent stands for the command: it ends when and how the command does. The child makes
//! the mounts, starts the command and adopts its orphans. When the host hangs up, or dies, the
//! child kills all that is left.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use loopx_os::{self as os, Forked};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};
use serde::{Deserialize, Serialize};

use crate::disk;
use crate::mounts::{self, Mount};
use crate::stored_path::StoredPath;

/// The first argument of a launcher. The plan's file and the command follow it.
pub const LAUNCHER_FLAG: &str = "--loopx-launch";

#[derive(Serialize, Deserialize)]
pub struct Plan {
    /// None runs the command without namespaces.
    pub mounts: Option<Vec<Mount>>,
    pub keeps_network: bool,
    pub cwd: StoredPath,
    /// The socket at which the host waits for the [`Report`].
    pub host: StoredPath,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    /// The system refused the namespaces or a mount, so the command did not run.
    Refused(String),
    /// The command could not be started, with this error number.
    NotStarted(i32),
    /// The names of the processes that had to be killed.
    Ended(Vec<String>),
}

/// The `main` of a launcher. It must be called before any thread is started.
pub fn run_launcher(arguments: &[OsString]) -> ExitCode {
    let [plan, program, arguments @ ..] = arguments else {
        return ExitCode::FAILURE;
    };
    let plan = StoredPath::from(plan.to_string_lossy().into_owned());
    let Some(plan) = disk::read_json::<Plan>(&plan) else {
        return ExitCode::FAILURE;
    };
    let Ok(host) = UnixStream::connect(&plan.host) else {
        return ExitCode::FAILURE;
    };
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir(&plan.cwd)
        .process_group(0);

    let entered = if plan.mounts.is_some() {
        mounts::enter(plan.keeps_network)
    } else {
        Ok(())
    };
    let report = match entered.and_then(|()| Ok((UnixStream::pair()?, os::fork()?))) {
        Ok(((child, parent), Forked::Parent)) => {
            drop((parent, host));
            return end_like_command(child);
        }
        Ok(((child, parent), Forked::Child)) => {
            drop(child);
            supervise(plan, command, &host, parent)
        }
        Err(cause) => Err(cause),
    };
    let report = report.unwrap_or_else(|cause| Report::Refused(cause.to_string()));
    (&host)
        .write_all(&serde_json::to_vec(&report).unwrap_or_default())
        .ok();
    ExitCode::FAILURE
}

fn end_like_command(mut child: UnixStream) -> ExitCode {
    let mut raw = [0; 4];
    let Ok(status) = child
        .read_exact(&mut raw)
        .map(|()| ExitStatus::from_raw(i32::from_ne_bytes(raw)))
    else {
        return ExitCode::FAILURE;
    };
    if let Some(signal) = status.signal() {
        os::forbid_core_dumps().ok();
        signal_hook::low_level::emulate_default_handler(signal).ok();
    }
    status
        .code()
        .map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8))
}

fn supervise(
    plan: Plan,
    mut command: Command,
    mut host: &UnixStream,
    parent: UnixStream,
) -> io::Result<Report> {
    // The host signals the parent's group, and this process must outlast that.
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    plan.mounts.map_or(Ok(()), mounts::make)?;
    let (to_parent, has_exited) = (parent.try_clone()?, Arc::new(AtomicBool::new(false)));
    let pid = match command.spawn() {
        Ok(child) => Pid::from_child(&child),
        Err(cause) => {
            return Ok(Report::NotStarted(
                cause.raw_os_error().unwrap_or(Errno::INVAL.raw_os_error()),
            ));
        }
    };
    os::close_standard_streams().ok();

    let seen_exit = has_exited.clone();
    let reaper = thread::spawn(move || reap(pid, &seen_exit, to_parent));
    thread::spawn(move || {
        // A parent that ends before the command was told to stop.
        (&parent).read_exact(&mut [0]).ok();
        if !has_exited.load(Ordering::SeqCst) {
            signal_all(pid, Signal::TERM);
        }
    });

    host.read_exact(&mut [0]).ok();
    let left = if reaper.is_finished() {
        Vec::new()
    } else {
        os::descendants()
    };
    kill_process_group(pid, Signal::KILL).ok();
    while !reaper.is_finished() {
        signal_all(pid, Signal::KILL);
        thread::sleep(Duration::from_millis(1));
    }
    Ok(Report::Ended(
        left.into_iter().map(|(_, name)| name).collect(),
    ))
}

/// Waits until no child is left, and passes the command's status to the parent.
fn reap(command: Pid, has_exited: &AtomicBool, mut parent: UnixStream) {
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == command => {
                has_exited.store(true, Ordering::SeqCst);
                parent.write_all(&status.as_raw().to_ne_bytes()).ok();
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => return,
        }
    }
}

fn signal_all(command: Pid, signal: Signal) {
    let below = os::descendants();
    if below.is_empty() {
        kill_process_group(command, signal).ok();
    }
    for pid in below.into_iter().filter_map(|(pid, _)| Pid::from_raw(pid)) {
        kill_process(pid, signal).ok();
    }
}
