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
/// Which of the two processes returns from [`fork`].
pub enum Forked {
    Parent,
    Child,
}

/// Splits this process in two. It must have only one thread.
#[allow(
    unsafe_code,
    reason = "a new program would lose the capabilities of a user namespace"
)]
pub fn fork() -> io::Result<Forked> {
    // SAFETY: with one thread, the child inherits no lock that another thread holds.
    match unsafe { libc::fork() } {
        ..0 => Err(io::Error::last_os_error()),
        0 => Ok(Forked::Child),
        _ => Ok(Forked::Parent),
    }
}

/// Points stdin, stdout and stderr at `/dev/null`, so that whoever reads them sees their end.
#[allow(
    unsafe_code,
    reason = "the standard library cannot replace its own streams"
)]
pub fn close_standard_streams() -> io::Result<()> {
    let null = fs::File::options()
        .read(true)
        .write(true)
        .open("/dev/null")?;
    for stream in 0..3 {
        // SAFETY: the descriptor stays open, so nothing that holds it is left dangling.
        unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(&null), stream) };
    }
    Ok(())
}

/// The id and the name of each living process below this one. Only Linux tells.
pub fn descendants() -> Vec<(i32, String)> {
    let read = |entry: fs::DirEntry| {
        let pid: i32 = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        let mut fields = rest.split_whitespace();
        let is_alive = fields.next()? != "Z";
        Some((pid, fields.next()?.parse::<i32>().ok()?, name.to_owned())).filter(|_| is_alive)
    };
    let mut others: Vec<_> = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(read)
        .collect();
    let (mut found, mut parents) = (Vec::new(), vec![std::process::id().cast_signed()]);
    while let Some(parent) = parents.pop() {
        for (pid, _, name) in others.extract_if(.., |(_, of, _)| *of == parent) {
            parents.push(pid);
            found.push((pid, name));
        }
    }
    found
}
/// Keeps this process from writing a core file.
pub fn forbid_core_dumps() -> io::Result<()> {
    Ok(setrlimit(
        Resource::Core,
        Rlimit {
            current: Some(0),
            maximum: Some(0),
        },
    )?)
}
