//! Running commands for the host: executors, validators and polls.

use std::path::Path;
use std::time::Duration;

use loopx_kernel::names::not_found;
use loopx_kernel::pack::limits::MIB;
use loopx_kernel::provider::Credential;
use loopx_kernel::registry::CommandEntry;
use loopx_kernel::todo::Check;
use loopx_kernel::{Code, Error, Result};
use loopx_providers::command::{self, End, Finished, Spec};
use loopx_providers::os;
use loopx_store::files;
use serde::{Deserialize, Serialize};

use crate::Project;

const DEFAULT_TIMEOUT_SECONDS: u64 = 3_600;
const DEFAULT_OUTPUT_MIB: u64 = 16;

/// A check as a caller gives it.
#[derive(Clone, Debug, PartialEq)]
pub enum CheckRequest {
    Validator(String),
    /// Run by `sh -c` in the project's root.
    Shell {
        script: String,
        timeout_seconds: Option<u64>,
    },
}

/// A command that is cleared to run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Runnable {
    pub argv: Vec<String>,
    pub timeout_seconds: Option<u64>,
    pub max_output_mib: Option<u64>,
    /// Only a registry's entry has one.
    #[serde(skip)]
    pub credential: Option<Credential>,
}

impl From<CommandEntry> for Runnable {
    fn from(entry: CommandEntry) -> Self {
        Self {
            argv: entry.command,
            timeout_seconds: entry.timeout_seconds,
            max_output_mib: entry.max_output_mib,
            credential: entry.credential,
        }
    }
}

pub(crate) struct Run<'a> {
    pub env: &'a [(&'a str, &'a str)],
    pub stdin: &'a [u8],
    /// Gets the output of a command that may print a result.
    pub stdout: Option<&'a mut dyn FnMut(&[u8])>,
    pub log: &'a Path,
    pub cancelled: &'a dyn Fn() -> bool,
}

pub(crate) fn interrupted() -> Error {
    Error::new(
        Code::Interrupted,
        "the command was interrupted",
        "Run it again; `loopx turn resume` finishes any turn that was cut off.",
    )
}

impl Project {
    /// Keeps a spelled-out command with the local files, and gives its digest.
    pub(crate) fn keep_command(&self, command: &Runnable) -> Result<String> {
        if self.confined {
            return Err(Error::new(
                Code::OutOfScope,
                "commands cannot be spelled out here",
                "Name one of the registry's validators or executors.",
            ));
        }
        self.require_registry()?;
        self.durable_store()?;
        self.local()
            .keep(&serde_json::to_vec(command).map_err(Error::internal)?)
    }

    pub(crate) fn kept_command(&self, digest: &str) -> Result<Runnable> {
        serde_json::from_slice(&self.local().kept(digest)?).map_err(Error::internal)
    }

    pub(crate) fn check_from(&self, request: &CheckRequest) -> Result<Check> {
        let registry = self.registry()?;
        match request {
            CheckRequest::Validator(name) if registry.validators.contains_key(name) => {
                Ok(Check::Validator(name.clone()))
            }
            CheckRequest::Validator(name) => {
                Err(not_found("validator", name, registry.validators.keys()))
            }
            CheckRequest::Shell { script, .. } if script.trim().is_empty() => Err(Error::invalid(
                "the command is empty, so it could not fail",
                "Give a command.",
            )),
            CheckRequest::Shell {
                script,
                timeout_seconds,
            } => self
                .keep_command(&Runnable {
                    argv: os::shell(script),
                    timeout_seconds: *timeout_seconds,
                    max_output_mib: None,
                    credential: None,
                })
                .map(Check::Command),
        }
    }

    /// Refuses a validator that the owner has not installed.
    pub(crate) fn runnable(&self, check: &Check) -> Result<Runnable> {
        match check {
            Check::Validator(name) => self.ready_validator(name).map(Into::into),
            Check::Command(digest) => self.kept_command(digest),
        }
    }

    pub(crate) fn run(&self, command: &Runnable, run: Run<'_>) -> Result<Finished> {
        os::catch_interrupts();
        files::create_parent(run.log)?;
        let spec = Spec {
            argv: &command.argv,
            cwd: &self.location.root,
            env: run.env,
            credentials: &self.credentials(),
            own_credential: command.credential.as_ref(),
            stdin: run.stdin,
            drain: run.stdout.is_some(),
            timeout: Duration::from_secs(
                command.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS),
            ),
            max_output_bytes: command
                .max_output_mib
                .unwrap_or(DEFAULT_OUTPUT_MIB)
                .saturating_mul(MIB),
            log: Some(run.log),
            cancelled: run.cancelled,
        };
        command::run(&spec, run.stdout.unwrap_or(&mut |_| {}))
    }

    /// None if the check passed; else why not, in words that follow "the check".
    pub(crate) fn fault_in(
        &self,
        check: &Runnable,
        agent_id: &str,
        log: &Path,
    ) -> Result<Option<String>> {
        // A check runs code that an agent may have written, so it cannot speak as the owner either.
        let run = Run {
            env: &[("LOOPX_AGENT_ID", agent_id)],
            stdin: &[],
            stdout: None,
            log,
            cancelled: &|| false,
        };
        match self.run(check, run)?.end {
            End::Exited(0) => Ok(None),
            End::Interrupted => Err(interrupted()),
            end => Ok(Some(format!("{end}; see {}", self.location.show(log)))),
        }
    }
}
