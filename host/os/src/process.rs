//! This process: its program, its ancestors and its resource limits.

use std::os::unix::process::{ExitStatusExt, parent_id};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::{env, fs, io, iter};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The running program, even if its file has been replaced since it started.
pub fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") {
        Ok("/proc/self/exe".into())
    } else {
        env::current_exe()
    }
}

/// The ids of this process's parent, its parent, and so on. Only Linux tells more than the first.
pub fn ancestors() -> impl Iterator<Item = u32> {
    iter::successors(Some(parent_id()), |pid| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
        parent.trim().parse().ok().filter(|parent| *parent > 0)
    })
}

/// Ends this process once it has used this much processor time or memory.
pub fn limit_this_process(seconds: u64, bytes: u64) -> io::Result<()> {
    for (resource, most) in [
        (Resource::Core, 0),
        (Resource::Cpu, seconds),
        (Resource::Data, bytes),
    ] {
        let maximum = getrlimit(resource).maximum;
        let current = Some(maximum.map_or(most, |hard| hard.min(most)));
        setrlimit(resource, Rlimit { current, maximum })?;
    }
    Ok(())
}

/// The limit of [`limit_this_process`] that ended a process.
pub enum Exhausted {
    Time,
    Memory,
}

/// Which limit ended the process, if one did. Rust aborts when it cannot allocate.
pub fn exhausted(status: ExitStatus) -> Option<Exhausted> {
    match status.signal()? {
        libc::SIGXCPU => Some(Exhausted::Time),
        libc::SIGABRT | libc::SIGSEGV => Some(Exhausted::Memory),
        _ => None,
    }
}
