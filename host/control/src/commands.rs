//! Running commands for the host: executors, validators and polls.

use std::path::Path;
use std::time::Duration;

use loopx_api::TimeLimit;
use loopx_kernel::actor::OPERATOR;
use loopx_kernel::names::not_found;
use loopx_kernel::pack::limits::MIB;
use loopx_kernel::provider::Credential;
use loopx_kernel::registry::CommandEntry;
use loopx_kernel::result_event::ValidationStatus;
use loopx_kernel::todo::{Check, Todo};
use loopx_kernel::{AgentId, Code, Error, Result};
use loopx_providers::command::{self, End, Finished, Spec};
use loopx_providers::os;
use loopx_store::files;
use serde::{Deserialize, Serialize};

use crate::authority::executors::Running;
use crate::authority::trust::Trust;
use crate::context::{RequestContext, interrupted};
use crate::outside::providers::Providers;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

const DEFAULT_TIMEOUT_SECONDS: u64 = 3_600;
const DEFAULT_OUTPUT_MIB: u64 = 16;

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

type Sink<'a> = &'a mut dyn FnMut(&[u8]);

pub(crate) struct Run<'a> {
    pub env: &'a [(&'a str, &'a str)],
    pub stdin: &'a [u8],
    /// Gets the output of a command that may print a result.
    pub stdout: Option<Sink<'a>>,
    pub log: &'a Path,
    pub cancelled: &'a dyn Fn() -> bool,
}

/// Stores, loads and runs commands.
pub struct Commands<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) providers: &'a Providers<'a>,
    pub(crate) trust: &'a Trust<'a>,
}

impl Commands<'_> {
    /// Stores a caller's own command line with the local files, and returns its digest.
    pub(crate) fn keep_command(&self, command: &Runnable) -> Result<String> {
        if !self.context.has_shell() {
            let message = "commands cannot be spelled out here";
            let hint = "Name one of the registry's validators or executors.";
            return Err(Error::new(Code::OutOfScope, message, hint));
        }
        self.storage.require_registry()?;
        self.trust
            .check_owns(self.storage.durable_store()?, "a command")?;
        self.context
            .local()
            .keep(&serde_json::to_vec(command).map_err(Error::internal)?)
    }

    pub(crate) fn kept_command(&self, digest: &str) -> Result<Runnable> {
        self.trust.check_owns(self.storage.store()?, "a command")?;
        serde_json::from_slice(&self.context.local().kept(digest)?).map_err(Error::internal)
    }

    /// The check that a caller gives: a script for `sh -c`, or one of the registry's validators.
    pub(crate) fn check_from(
        &self,
        script: Option<&str>,
        timeout: Option<TimeLimit>,
        validator: Option<&str>,
    ) -> Result<Option<Check>> {
        let validators = &self.registry.current()?.validators;
        Ok(Some(match (script, validator) {
            (None, None) => return Ok(None),
            (Some(script), _) if script.trim().is_empty() => {
                let message = "the command is empty, so it could not fail";
                let hint = "Give a command.";
                return Err(Error::invalid(message, hint));
            }
            (Some(script), _) => Check::Command(self.keep_command(&Runnable {
                argv: os::shell(script),
                timeout_seconds: timeout.map(|limit| limit.seconds),
                max_output_mib: None,
                credential: None,
            })?),
            (None, Some(name)) if validators.contains_key(name) => Check::Validator(name.into()),
            (None, Some(name)) => return Err(not_found("validator", name, validators.keys())),
        }))
    }

    /// Refuses a validator that the owner has not installed.
    pub(crate) fn runnable(&self, check: &Check) -> Result<Runnable> {
        match check {
            Check::Validator(name) => self.providers.ready_validator(name).map(Into::into),
            Check::Command(digest) => self.kept_command(digest),
        }
    }

    pub(crate) fn run(&self, command: &Runnable, run: Run<'_>) -> Result<Finished> {
        let cancellation = &self.context.envelope.cancellation;
        cancellation.catch_signals();
        files::create_parent(run.log)?;
        let spec = Spec {
            argv: &command.argv,
            cwd: &self.context.location.root,
            env: run.env,
            credentials: &self.registry.credentials(),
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
            cancellation,
            cancelled: run.cancelled,
        };
        // An edit by hand from before the command is the owner's, and one from during it is not.
        self.registry.reload().ok();
        let agent_id = run.env.iter().find(|(name, _)| *name == "LOOPX_AGENT_ID");
        let _running = Running::begin(self.context.location, agent_id.map_or(OPERATOR, |it| it.1))?;
        let finished = command::run(&spec, run.stdout.unwrap_or(&mut |_| {}));
        self.registry.reload_after_executor()?;
        finished
    }

    /// Runs a check, and gives the reason if it fails, in words that follow "the check".
    pub(crate) fn run_check(
        &self,
        check: &Runnable,
        agent_id: &AgentId,
        log: &Path,
    ) -> Result<Option<String>> {
        // A check runs code that an agent may have written, so it cannot speak as the owner either.
        let run = Run {
            env: &[("LOOPX_AGENT_ID", agent_id.as_str())],
            stdin: &[],
            stdout: None,
            log,
            cancelled: &|| false,
        };
        match self.run(check, run)?.end {
            End::Exited(0) => Ok(None),
            End::Interrupted => Err(interrupted()),
            end => Ok(Some(format!(
                "{end}; see {}",
                self.context.location.show(log)
            ))),
        }
    }

    /// Runs the todo's check. With none, the work must be `attested`. The inner error says why it
    /// failed.
    pub(crate) fn validate(
        &self,
        todo: &Todo,
        attested: bool,
        agent_id: &AgentId,
        log: &Path,
    ) -> Result<Result<ValidationStatus, String>> {
        Ok(match todo.check() {
            Some(check) => self
                .run_check(&self.runnable(check)?, agent_id, log)?
                .map_or(Ok(ValidationStatus::Validated), |fault| {
                    Err(format!("its validation {fault}"))
                }),
            None if attested => Ok(ValidationStatus::Attested),
            None => Err("it has no validation command, and no evidence was named".into()),
        })
    }
}
