//! Lets `loopx` work inside a workspace, where the store is hidden.
//!
//! There it sends its command line and its standard streams over a socket. The host runs the
//! command outside, as the workspace's agent, and reads the files that it names in the workspace.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use loopx_kernel::{AgentId, Code, Error, Result};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

use crate::stored_path::StoredPath;
use crate::view::FileView;
use crate::{LOOPX_FOLDER, disk};

/// The first argument of a relayed command. Its [`Binding`] follows, and then its own arguments.
pub const RELAYED_FLAG: &str = "--loopx-relayed";
/// The [`Address`] is in this file of the workspace's `.loopx`, for a caller with no environment.
pub(crate) const ADDRESS_FILE: &str = "relay.json";
/// It is in this variable too, for a caller who has deleted that file.
pub(crate) const ADDRESS_VARIABLE: &str = "LOOPX_RELAY";
const MAX_CALL_BYTES: u64 = 16 << 20;
const POLL: Duration = Duration::from_millis(5);
/// Between SIGTERM and SIGKILL, for a command whose caller has gone.
const GRACE: Duration = Duration::from_secs(3);

/// How to reach the host from one workspace.
#[derive(Serialize, Deserialize)]
pub struct Address {
    pub(crate) socket: StoredPath,
    /// Other workspaces can see the socket, and not this.
    pub(crate) token: String,
    /// The paths under which the project appears.
    pub(crate) roots: Vec<StoredPath>,
}

#[derive(Serialize, Deserialize)]
struct Call {
    token: String,
    arguments: Vec<StoredPath>,
    cwd: StoredPath,
}

/// Who and where a relayed command is. The host decides it, and the caller cannot.
#[derive(Clone, Serialize, Deserialize)]
pub struct Binding {
    pub agent_id: AgentId,
    pub(crate) root: StoredPath,
    pub(crate) tree: StoredPath,
    pub(crate) registry: StoredPath,
    pub(crate) copy: Option<StoredPath>,
    pub(crate) has_own_mounts: bool,
    pub(crate) caller_pid: Option<i32>,
    pub(crate) cwd: StoredPath,
}

impl Binding {
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn registry(&self) -> &Path {
        &self.registry
    }

    /// The files as the caller sees them.
    pub fn view(&self) -> FileView {
        FileView::of_caller(self)
    }
}

impl Address {
    /// The host's address, if the project in `root` is a workspace.
    pub fn find(root: &Path) -> Option<Self> {
        disk::read_json(&root.join(LOOPX_FOLDER).join(ADDRESS_FILE)).or_else(|| {
            let address: Self =
                serde_json::from_str(&std::env::var(ADDRESS_VARIABLE).ok()?).ok()?;
            address
                .roots
                .iter()
                .any(|known| **known == *root)
                .then_some(address)
        })
    }

    /// Has the host run this command line, and gives its exit status.
    pub fn send(self, arguments: &[OsString]) -> Result<ExitCode> {
        self.exchange(arguments)
            .map(ExitCode::from)
            .map_err(|cause| {
                let message = format!(
                    "this is a workspace, and the loopx that made it does not answer: {cause}"
                );
                Error::new(
                    Code::IoFailed,
                    message,
                    "If a sandbox of the agent's own blocks sockets, use `loopx mcp`, or allow \
                     them.",
                )
            })
    }

    fn exchange(self, arguments: &[OsString]) -> io::Result<u8> {
        let mut host = UnixStream::connect(&self.socket)?;
        let arguments = arguments
            .iter()
            .map(|argument| StoredPath(argument.into()))
            .collect();
        let call = serde_json::to_vec(&Call {
            token: self.token,
            arguments,
            cwd: StoredPath(std::env::current_dir()?),
        })?;
        let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
        let streams = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(&streams));
        rustix::net::sendmsg(
            &host,
            &[IoSlice::new(b" ")],
            &mut attached,
            SendFlags::empty(),
        )?;
        host.write_all(&call)?;
        let mut status = [0];
        host.read_exact(&mut status).map(|()| status[0])
    }
}

/// Answers one workspace's calls.
pub(crate) struct Server<'a> {
    pub address: &'a Address,
    pub binding: Binding,
    /// The variables that name the turn.
    pub env: &'a [(&'a str, &'a str)],
}

impl Server<'_> {
    /// Serves calls while `work` runs.
    pub fn serve_during<T>(&self, work: impl FnOnce() -> T) -> io::Result<T> {
        std::fs::remove_file(&self.address.socket).ok();
        let (listener, is_over) = (
            &UnixListener::bind(&self.address.socket)?,
            &AtomicBool::new(false),
        );
        // The command could delete the socket, so the end is announced through a pipe.
        let (over, announcer) = io::pipe()?;
        thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, move || {
                while wait_for_call(listener, &over) {
                    if let Ok((caller, _)) = listener.accept() {
                        thread::Builder::new()
                            .spawn_scoped(scope, move || self.answer(caller, is_over))
                            .ok();
                    }
                }
            })?;
            let done = work();
            is_over.store(true, Ordering::SeqCst);
            (&announcer).write_all(b" ").map(|()| done)
        })
    }

    fn answer(&self, mut caller: UnixStream, is_over: &AtomicBool) -> io::Result<()> {
        caller.set_read_timeout(Some(GRACE))?;
        let [stdin, stdout, stderr] = receive_streams(&caller)?;
        let call = Call::deserialize(&mut serde_json::Deserializer::from_reader(
            io::BufReader::new((&caller).take(MAX_CALL_BYTES)),
        ))?;
        if call.token != self.address.token {
            return Ok(());
        }
        let binding = Binding {
            caller_pid: process_of(&caller),
            cwd: call.cwd,
            ..self.binding.clone()
        };
        let mut command = Command::new(loopx_os::own_program()?);
        command
            .arg(RELAYED_FLAG)
            .arg(serde_json::to_string(&binding)?)
            .args(
                call.arguments
                    .into_iter()
                    .map(|it| PathBuf::into_os_string(it.0)),
            );
        command
            .current_dir(&binding.tree)
            .envs(self.env.iter().copied())
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr);
        let mut child = command.spawn()?;
        // It holds the caller's streams, whose readers wait for their end.
        drop(command);

        caller.set_read_timeout(Some(POLL))?;
        let mut abandoned_at = None;
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            match abandoned_at {
                None if matches!(caller.read(&mut [0]), Ok(0))
                    || is_over.load(Ordering::SeqCst) =>
                {
                    kill_process(Pid::from_child(&child), Signal::TERM)?;
                    abandoned_at = Some(Instant::now());
                }
                Some(since) if since.elapsed() > GRACE => child.kill()?,
                Some(_) => thread::sleep(POLL),
                None => {}
            }
        };
        caller.write_all(&[status.code().map_or(1, |code| code as u8)])
    }
}

/// False once there is something to read from `over`.
fn wait_for_call(listener: &UnixListener, over: &io::PipeReader) -> bool {
    use rustix::event::{PollFd, PollFlags, poll};
    let mut watched = [
        PollFd::new(over, PollFlags::IN),
        PollFd::new(listener, PollFlags::IN),
    ];
    while poll(&mut watched, None).is_err() {}
    watched[0].revents().is_empty()
}

fn receive_streams(caller: &UnixStream) -> io::Result<[OwnedFd; 3]> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    rustix::net::recvmsg(
        caller,
        &mut [IoSliceMut::new(&mut [0])],
        &mut attached,
        flags,
    )?;
    let streams: Vec<_> = match attached.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(streams)) => streams.collect(),
        _ => Vec::new(),
    };
    streams
        .try_into()
        .map_err(|_| io::ErrorKind::InvalidData.into())
}

#[cfg(target_os = "linux")]
fn process_of(caller: &UnixStream) -> Option<i32> {
    Some(
        rustix::net::sockopt::socket_peercred(caller)
            .ok()?
            .pid
            .as_raw_nonzero()
            .get(),
    )
}

#[cfg(not(target_os = "linux"))]
fn process_of(_: &UnixStream) -> Option<i32> {
    None
}
