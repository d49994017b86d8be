//! A job's files, and the wrapper script that makes it run at most once.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use loopx_kernel::policy::Call;
use loopx_kernel::provider::{JobState, OperationEntry};

use crate::fault::{CallResult, Fault};
use crate::record::Record;
use crate::{Provider, os, template};

/// Starts each wrapper. Only one process can create `started`, so a job that is submitted twice
/// still runs once.
const PROLOGUE: &str = include_str!("prologue.sh");
/// For a scheduler that ends a job's processes itself.
const RUN_TO_END: &str = r#"(exec "$@"); status=$?; finish "$status"; exit "$status""#;
/// NFS caches what a folder holds for up to a minute by default.
const MAX_LAG_SECONDS: i64 = 90;

/// What to start: an operation's entry, and its filled command.
pub(super) struct Launch<'a> {
    pub operation: &'a OperationEntry,
    pub argv: Vec<String>,
}

pub(super) struct Run<'a> {
    pub provider: &'a Provider<'a>,
    pub id: &'a str,
    pub workspace: PathBuf,
    pub record: Record,
}

impl<'a> Run<'a> {
    pub const STARTED: &'static str = "started";
    pub const STOP: &'static str = "stop";
    /// Shows a node that it has the host's record, and not a folder that Slurm made for its output.
    const PREPARED: &'static str = "prepared";
    const EXIT: &'static str = "exit";
    const SEEN_ENDED: &'static str = "seen_ended";

    pub fn new(provider: &'a Provider, id: &'a str) -> CallResult<Self> {
        Ok(Self {
            provider,
            id,
            workspace: provider.folder()?.join(id),
            record: Record::of(provider, id),
        })
    }

    /// The job that a poll, fetch, stop or restart is about.
    pub fn subject(provider: &'a Provider, call: &'a Call) -> CallResult<Self> {
        let job = call
            .job
            .as_ref()
            .ok_or_else(|| Fault::refused(format!("`{}` needs a job", call.operation)))?;
        Self::new(provider, &job.job_id)
    }

    pub fn launch(&self, call: &'a Call) -> CallResult<Launch<'a>> {
        let (operation, params) = template::of(self.provider, call)?;
        let mut params = params.clone();
        params.insert(
            OperationEntry::WORKSPACE.into(),
            text(&self.workspace)?.into(),
        );
        let argv = template::fill_command(&operation.command, &params)?;
        Ok(Launch { operation, argv })
    }

    pub fn has_started(&self) -> bool {
        self.record.has(Self::STARTED) || self.workspace.exists()
    }

    pub fn exit_code(&self) -> Option<i32> {
        self.record.number(Self::EXIT)?.try_into().ok()
    }

    /// For a job that succeeded: whether its last files may not be visible yet, as on NFS.
    pub fn files_may_lag(&self) -> bool {
        if self.exit_code().is_some() {
            return false;
        }
        let now = SystemTime::UNIX_EPOCH
            .elapsed()
            .map_or(0, |since| since.as_secs().cast_signed());
        match self.record.number(Self::SEEN_ENDED) {
            Some(seen) => (0..MAX_LAG_SECONDS).contains(&now.saturating_sub(seen)),
            None => self.record.keep(Self::SEEN_ENDED, &now.to_string()).is_ok(),
        }
    }

    /// What became of a job that no longer runs, as far as its own record tells.
    pub fn recorded_state(&self) -> JobState {
        match self.exit_code() {
            _ if self.record.has(Self::STOP) => JobState::Stopped,
            Some(0) => JobState::Succeeded,
            Some(_) => JobState::Failed,
            None => JobState::Unknown,
        }
    }

    /// The command line that claims the job, sets it up, and hands `argv` to `script`.
    pub fn wrapped(&self, script: &str, argv: &[String]) -> CallResult<Vec<String>> {
        self.record.mark(Self::PREPARED)?;
        let places = [
            text(&self.provider.environment.root)?,
            text(&self.record.folder)?,
            text(&self.workspace)?,
        ];
        let own = ["loopx-job", self.id]
            .into_iter()
            .chain(places)
            .map(String::from);
        Ok(os::shell(&format!("{PROLOGUE}{script}"))
            .into_iter()
            .chain(own)
            .chain(argv.iter().cloned())
            .collect())
    }

    /// The wrapped job as one line for a cluster's shell, with each argument quoted.
    pub fn shell_line(&self, argv: &[String]) -> CallResult<String> {
        let words = self.wrapped(RUN_TO_END, argv)?;
        shlex::try_join(words.iter().map(String::as_str))
            .map_err(|_| Fault::refused("an argument holds a NUL"))
    }

    /// Starts a process that outlives the host and holds the record's lock for its whole life.
    pub fn detach(
        &self,
        argv: &[String],
        env: Option<(&str, String)>,
        lock: fs::File,
    ) -> CallResult<()> {
        let mut command = Command::new(argv.first().map_or("", String::as_str));
        let Provider {
            environment, entry, ..
        } = self.provider;
        environment
            .credentials
            .withhold(&mut command, entry.credential.as_ref());
        command
            .args(argv.iter().skip(1))
            .current_dir(&self.provider.environment.root)
            .envs(env);
        command
            .stdin(lock)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        os::detach(command).map_err(Fault::io("start the job"))
    }
}

pub(super) fn text(path: &Path) -> CallResult<&str> {
    path.to_str()
        .ok_or_else(|| Fault::refused("the project's path is not UTF-8"))
}
