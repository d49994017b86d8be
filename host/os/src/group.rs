//! A child and its descendants as one process group, which never outlives the host.

use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid,
};

/// The script of the group's leader, which kills the group when the host closes its stdin. It also
/// reads the child's pid, as programs such as `timeout` move to a group of their own.
const WATCHDOG: &str = "trap '' HUP INT TERM TTIN TTOU; read child; read end; [ -z \"$child\" ] \
                        || kill -KILL \"-$child\"; kill -KILL 0";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

pub struct Group {
    watchdog: Watchdog,
    child: Child,
    stdin: Option<File>,
    outputs: Vec<(Stream, File)>,
    /// Reaches end-of-file when the child exits.
    exit: PipeReader,
    reaped: bool,
}

struct Watchdog(Child);

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Group {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG]).env_clear().process_group(0);
        let watchdog = Watchdog(
            watchdog
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()?,
        );

        let (exit, exit_writer) = io::pipe()?;
        let (child_stdin, stdin) = io::pipe()?;
        let (stdout, child_stdout) = io::pipe()?;
        let (stderr, child_stderr) = io::pipe()?;
        let stdin = Some(non_blocking(stdin)?);
        let outputs = vec![
            (Stream::Out, non_blocking(stdout)?),
            (Stream::Err, non_blocking(stderr)?),
        ];
        command.process_group(Pid::from_child(&watchdog.0).as_raw_nonzero().get());
        drop_terminal(&mut command);
        let child = command
            .stdin(child_stdin)
            .stdout(child_stdout)
            .stderr(child_stderr)
            .spawn()?;

        let pid = Pid::from_child(&child);
        let mut group = Self {
            watchdog,
            child,
            stdin,
            outputs,
            exit,
            reaped: false,
        };
        if let Some(pipe) = &mut group.watchdog.0.stdin {
            let _ = pipe.write_all(format!("{}\n", group.child.id()).as_bytes());
        }
        // NOWAIT leaves a zombie, so no other process can get the pid before `finish` has used it.
        thread::Builder::new().spawn(move || {
            while matches!(
                waitid(
                    WaitId::Pid(pid),
                    WaitIdOptions::EXITED | WaitIdOptions::NOWAIT
                ),
                Err(Errno::INTR)
            ) {}
            drop(exit_writer);
        })?;
        Ok(group)
    }

    /// Sleeps until there is something to read or write, and says whether the child has exited.
    pub fn wait(&self, at_most: Duration) -> bool {
        let mut watched = vec![PollFd::new(&self.exit, PollFlags::IN)];
        watched.extend(
            self.outputs
                .iter()
                .map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN)),
        );
        watched.extend(
            self.stdin
                .iter()
                .map(|pipe| PollFd::new(pipe, PollFlags::OUT)),
        );
        let at_most = Timespec::try_from(at_most).unwrap_or_default();
        poll(&mut watched, Some(&at_most)).is_ok()
            && watched
                .first()
                .is_some_and(|exit| !exit.revents().is_empty())
    }

    /// Sleeps until there is output to read, or until a stream ends.
    pub fn wait_for_output(&self, at_most: Duration) {
        let mut watched: Vec<_> = self
            .outputs
            .iter()
            .map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN))
            .collect();
        let _ = poll(
            &mut watched,
            Some(&Timespec::try_from(at_most).unwrap_or_default()),
        );
    }

    /// Whether some process can still write to the child's stdout.
    pub fn stdout_is_open(&self) -> bool {
        self.outputs
            .iter()
            .any(|(stream, _)| *stream == Stream::Out)
    }

    /// Passes on as much of `input` as fits, and closes the child's input after the last byte.
    pub fn feed(&mut self, input: &mut &[u8]) {
        let Some(pipe) = &mut self.stdin else { return };
        match pipe.write(input) {
            Ok(count) => *input = input.get(count..).unwrap_or_default(),
            Err(cause) if is_transient(&cause) => {}
            Err(_) => *input = &[],
        }
        if input.is_empty() {
            self.stdin = None;
        }
    }

    /// Hands over one waiting chunk of each stream, and says whether there was any.
    pub fn drain(&mut self, mut take: impl FnMut(Stream, &[u8])) -> bool {
        let mut chunk = [0; 64 * 1024];
        let mut any = false;
        self.outputs
            .retain_mut(|(stream, pipe)| match pipe.read(&mut chunk) {
                Ok(0) => false,
                Ok(count) => {
                    take(*stream, chunk.get(..count).unwrap_or_default());
                    any = true;
                    true
                }
                Err(cause) => is_transient(&cause),
            });
        any
    }

    pub fn terminate(&mut self) {
        self.stdin = None;
        self.signal(Signal::TERM);
    }

    /// Kills what is left. Returns the child's exit status, or else the signal that ended it.
    pub fn finish(&mut self) -> Result<i32, i32> {
        if !self.reaped {
            self.signal(Signal::KILL);
            let _ = kill_process(Pid::from_child(&self.child), Signal::KILL);
            self.reaped = true;
        }
        let status = self.child.wait().map_err(|_| Signal::KILL.as_raw())?;
        status
            .code()
            .ok_or_else(|| status.signal().unwrap_or_default())
    }

    fn signal(&self, signal: Signal) {
        for leader in [&self.child, &self.watchdog.0] {
            let _ = kill_process_group(Pid::from_child(leader), signal);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}

/// Detaches the child from the terminal. A background group that read it would stop forever.
#[allow(unsafe_code, reason = "only the child itself can give up its terminal")]
fn drop_terminal(command: &mut Command) {
    let Ok(terminal) = File::open("/dev/tty") else {
        return;
    };
    // SAFETY: `ioctl` is a plain system call, which is safe between fork and exec. It takes no
    // pointer here, and the closure owns the descriptor.
    unsafe {
        command.pre_exec(move || {
            libc::ioctl(terminal.as_raw_fd(), libc::TIOCNOTTY as _);
            Ok(())
        });
    }
}

fn non_blocking(pipe: impl Into<OwnedFd>) -> io::Result<File> {
    let pipe = pipe.into();
    ioctl_fionbio(&pipe, true)?;
    Ok(pipe.into())
}

fn is_transient(cause: &io::Error) -> bool {
    matches!(
        cause.kind(),
        io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
    )
}

/// Starts a command in a group of its own, which neither Ctrl-C nor the host's end reaches.
pub fn detach(mut command: Command) -> io::Result<()> {
    drop_terminal(&mut command);
    let mut child = command.process_group(0).spawn()?;
    // Without the thread, the only loss is a zombie for as long as the host runs.
    let _ = thread::Builder::new().spawn(move || child.wait());
    Ok(())
}
