//! Running commands for the host: executors, validators and polls.

use std::path::Path;
use std::time::Duration;

use loopx_api::TimeLimit;
use loopx_kernel::actor::OPERATOR;
use loopx_kernel::error::IoContext;
use loopx_kernel::names::not_found;
use loopx_kernel::pack::limits::MIB;
use loopx_kernel::provider::Credential;
use loopx_kernel::registry::{CommandEntry, Goal, InputFormat, Isolation, SandboxEntry};
use loopx_kernel::result_event::ValidationStatus;
use loopx_kernel::todo::{Check, Todo};
use loopx_kernel::{AgentId, Code, Error, Result, safety};
use loopx_providers::command::{self, End, Finished, Spec};
use loopx_providers::os;
use loopx_store::files;
use loopx_store::files::Lock;
use loopx_workspace::{ChangeSet, Launch, Seed, Workspace, WriteScope};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::authority::executors::Running;
use crate::authority::trust::Trust;
use crate::change_sets::ChangeSets;
use crate::context::{RequestContext, interrupted};
use crate::outside::providers::Providers;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;
use crate::workspaces::{WorkspaceRequest, Workspaces};

const DEFAULT_TIMEOUT_SECONDS: u64 = 3_600;
const DEFAULT_OUTPUT_MIB: u64 = 16;
const AGENT_VARIABLE: &str = "LOOPX_AGENT_ID";
/// How the name of a check's workspace starts, as no turn's id can.
pub(crate) const CHECK_PREFIX: &str = "_check-";

/// A command that is cleared to run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Runnable {
    pub argv: Vec<String>,
    pub timeout_seconds: Option<u64>,
    pub max_output_mib: Option<u64>,
    /// Only a registry's entry has one.
    #[serde(skip)]
    pub credential: Option<Credential>,
    #[serde(skip)]
    pub sandbox: Option<SandboxEntry>,
    #[serde(skip)]
    pub input: Option<InputFormat>,
}

impl From<CommandEntry> for Runnable {
    fn from(entry: CommandEntry) -> Self {
        Self {
            argv: entry.command,
            timeout_seconds: entry.timeout_seconds,
            max_output_mib: entry.max_output_mib,
            credential: entry.credential,
            sandbox: entry.sandbox,
            input: entry.input,
        }
    }
}

type Sink<'a> = &'a mut dyn FnMut(&[u8]);

pub(crate) struct Run<'a> {
    pub agent_id: &'a AgentId,
    /// The variables that name its turn.
    pub env: &'a [(&'a str, &'a str)],
    pub stdin: &'a [u8],
    /// Gets the output of a command that may print a result.
    pub stdout: Option<Sink<'a>>,
    pub log: &'a Path,
    pub cancelled: &'a dyn Fn() -> bool,
}

/// A command that has run.
pub(crate) struct Completed {
    pub finished: Finished,
    /// None if it ran in place.
    pub workspace: Option<Workspace>,
    /// The names of the processes that it left behind in its workspace.
    pub left_running: Vec<String>,
}

/// Where a check runs.
pub(crate) struct CheckPlace<'a> {
    pub goal: &'a Goal,
    pub tree: &'a Path,
    /// For an isolated turn: the work to check, and the folder that keeps the check's build output.
    /// Without it, build output goes straight to the project.
    pub turn: Option<(&'a Seed, &'a Path)>,
}

impl Completed {
    /// Advice for a command that met a path which its workspace makes read-only.
    pub fn read_only_hint(&self) -> Option<&'static str> {
        let was_confined = self
            .workspace
            .as_ref()
            .is_some_and(Workspace::has_namespaces);
        (was_confined
            && self
                .finished
                .stderr_tail
                .to_lowercase()
                .contains("read-only file system"))
        .then_some(
            "It tried to write to a read-only path; outside the project, a named entry can allow \
             that with `sandbox.writable`",
        )
    }

    /// How it ended and where its output is, in words that follow its name.
    pub fn failure(&self, log: &str) -> String {
        let hint = self
            .read_only_hint()
            .map_or(String::new(), |hint| format!(". {hint}"));
        format!("{}; see {log}{hint}", self.finished.end)
    }
}

/// Stores, loads and runs commands.
pub struct Commands<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) providers: &'a Providers<'a>,
    pub(crate) trust: &'a Trust<'a>,
    pub(crate) workspaces: &'a Workspaces<'a>,
    pub(crate) change_sets: &'a ChangeSets<'a>,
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
                ..Runnable::default()
            })?),
            (None, Some(name)) if validators.contains_key(name) => Check::Validator(name.into()),
            (None, Some(name)) => return Err(not_found("validator", name, validators.keys())),
        }))
    }

    /// The check as a line for a shell, if it can be read.
    pub(crate) fn describe(&self, check: &Check) -> Option<String> {
        let argv = match check {
            Check::Validator(name) => self
                .registry
                .current()
                .ok()?
                .validators
                .get(name)?
                .command
                .clone(),
            Check::Command(digest) => {
                serde_json::from_slice::<Runnable>(&self.context.local().kept(digest).ok()?)
                    .ok()?
                    .argv
            }
        };
        let line = argv
            .last()
            .filter(|script| os::shell(script) == argv)
            .cloned()
            .or_else(|| shlex::try_join(argv.iter().map(String::as_str)).ok())?;
        Some(safety::hide_credentials(
            &self.registry.credentials().secrets.redact(&line),
        ))
    }

    /// Refuses a validator that the owner has not installed.
    pub(crate) fn runnable(&self, check: &Check) -> Result<Runnable> {
        match check {
            Check::Validator(name) => self.providers.ready_validator(name).map(Into::into),
            Check::Command(digest) => self.kept_command(digest),
        }
    }

    /// Runs a command in `tree` itself.
    pub(crate) fn run_in_place(
        &self,
        command: &Runnable,
        mut run: Run<'_>,
        tree: &Path,
    ) -> Result<Completed> {
        if command
            .sandbox
            .as_ref()
            .is_some_and(SandboxEntry::restricts)
        {
            let message = "the entry's `sandbox` cannot be enforced without isolation";
            return Err(Error::new(
                Code::CapabilityNotReady,
                message,
                "Remove `sandbox.hidden` and `sandbox.network`, or `isolation: none`.",
            ));
        }
        let env = [run.env, &[(AGENT_VARIABLE, run.agent_id.as_str())]].concat();
        let launch = Launch {
            prefix: &[],
            env: &env,
            is_confined: false,
        };
        let finished = self.spawn(command, &mut run, tree, launch)?;
        Ok(Completed {
            finished,
            workspace: None,
            left_running: Vec::new(),
        })
    }

    /// Runs a command in a new workspace, which the caller must remove.
    pub(crate) fn run_isolated(
        &self,
        command: &Runnable,
        mut run: Run<'_>,
        request: &WorkspaceRequest<'_>,
    ) -> Result<Completed> {
        self.change_sets.finish_pending_move()?;
        let (agent_id, env) = (
            run.agent_id,
            [run.env, &[(AGENT_VARIABLE, run.agent_id.as_str())]].concat(),
        );
        let ran = self
            .workspaces
            .with_config(request, command, agent_id, &env, |config| {
                Workspace::run(request.folder, config, request.seed, &mut |launch| {
                    self.spawn(command, &mut run, request.tree, launch)
                })
            })?;
        let finished = ran
            .result
            .map_err(|cause| command::not_started(&command.argv, &cause))?;
        Ok(Completed {
            finished,
            workspace: Some(ran.workspace),
            left_running: ran.left_running,
        })
    }

    fn spawn(
        &self,
        command: &Runnable,
        run: &mut Run<'_>,
        tree: &Path,
        launch: Launch<'_>,
    ) -> Result<Finished> {
        let cancellation = &self.context.envelope.cancellation;
        cancellation.catch_signals();
        files::create_parent(run.log)?;
        let spec = Spec {
            argv: &[launch.prefix, &command.argv].concat(),
            cwd: tree,
            env: launch.env,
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
        let stdout = &mut |chunk: &[u8]| run.stdout.iter_mut().for_each(|sink| sink(chunk));
        if launch.is_confined {
            return command::run(&spec, stdout);
        }
        // It can reach the registry. An edit from before the command is the owner's, and one from
        // during it is not.
        self.registry.reload().ok();
        let _running = Running::begin(self.context.location, run.agent_id)?;
        let finished = command::run(&spec, stdout);
        self.registry.reload_after_executor()?;
        finished
    }

    /// Makes a folder for a check's workspace. Its lock tells housekeeping that it is in use.
    fn scratch_folder(&self) -> Result<(TempDir, Lock)> {
        let all = self.context.local().workspaces();
        std::fs::create_dir_all(&all).doing("create", &all)?;
        let folder = tempfile::Builder::new()
            .prefix(CHECK_PREFIX)
            .tempdir_in(&all)
            .doing("write", &all)?;
        Lock::wait(&folder.path().join("lock")).map(|lock| (folder, lock))
    }

    /// Why commands cannot have an overlay here, if they cannot. It runs one that does nothing.
    pub(crate) fn probe_overlay(&self) -> Result<Option<String>> {
        // It is made where a turn's would be, unless that gave a fresh clone its first files.
        let local = self.context.local().0;
        let parent = if os::can_write_in(&local) {
            local
        } else {
            std::env::temp_dir()
        };
        let scratch = TempDir::new_in(&parent).doing("write", &parent)?;
        let run = &mut Run {
            agent_id: &OPERATOR.into(),
            env: &[],
            stdin: &[],
            stdout: None,
            log: &scratch.path().join("log"),
            cancelled: &|| false,
        };
        let (nothing, tree) = (
            Runnable {
                argv: os::shell(":"),
                ..Runnable::default()
            },
            self.context.location.tree(),
        );
        let request = WorkspaceRequest {
            folder: &scratch.path().join("workspace"),
            tree,
            goal: &Goal::default(),
            seed: &Seed::default(),
        };
        self.workspaces
            .with_config(&request, &nothing, &OPERATOR.into(), &[], |config| {
                Workspace::probe_overlay(request.folder, config, &mut |launch| {
                    self.spawn(&nothing, run, tree, launch)
                })
            })
    }

    /// Runs a validator or a poll. Of what it writes, only build output is kept.
    pub(crate) fn run_check(
        &self,
        check: &Runnable,
        place: &CheckPlace<'_>,
        agent_id: &AgentId,
        log: &Path,
    ) -> Result<Completed> {
        // A check runs code that an agent may have written, so it cannot speak as the owner either.
        let run = Run {
            agent_id,
            env: &[],
            stdin: &[],
            stdout: None,
            log,
            cancelled: &|| false,
        };
        let completed = match (place.goal.isolation, place.turn) {
            (Some(Isolation::None), None) => self.run_in_place(check, run, place.tree)?,
            _ => {
                let (scratch, _lock) = self.scratch_folder()?;
                let (folder, nothing) = (scratch.path().join("workspace"), Seed::default());
                let seed = place.turn.map_or(&nothing, |(seed, _)| seed);
                let completed = self.run_isolated(
                    check,
                    run,
                    &WorkspaceRequest {
                        folder: &folder,
                        tree: place.tree,
                        goal: place.goal,
                        seed,
                    },
                );
                if let Ok(Completed {
                    workspace: Some(workspace),
                    ..
                }) = &completed
                    && let Err(error) =
                        self.keep_build_output(workspace, place, &scratch.path().join("build"))
                {
                    self.context
                        .warn(format!("the check's build output was not kept: {error}"));
                }
                Workspace::remove(&folder).ok();
                completed?
            }
        };
        if completed.finished.end == End::Interrupted {
            Err(interrupted())
        } else {
            Ok(completed)
        }
    }

    fn keep_build_output(
        &self,
        workspace: &Workspace,
        place: &CheckPlace<'_>,
        scratch: &Path,
    ) -> Result<()> {
        let (root, scope) = (
            &self.context.location.root,
            WriteScope::new(&place.goal.write_scope)?,
        );
        let build = workspace
            .collect(
                root,
                &scope,
                &[],
                None,
                place.turn.map_or(scratch, |(_, folder)| folder),
            )?
            .build;
        build
            .filter(|_| place.turn.is_none())
            .map_or(Ok(()), ChangeSet::merge)
    }

    /// Runs the todo's check. With none, the work must be `attested`. The inner error says why it
    /// failed.
    pub(crate) fn validate(
        &self,
        todo: &Todo,
        attested: bool,
        place: &CheckPlace<'_>,
        agent_id: &AgentId,
        log: &Path,
    ) -> Result<Result<ValidationStatus, String>> {
        Ok(match todo.check() {
            Some(check) => match self.run_check(&self.runnable(check)?, place, agent_id, log)? {
                passed if passed.finished.end == End::Exited(0) => Ok(ValidationStatus::Validated),
                failed => Err(format!(
                    "its validation {}",
                    failed.failure(&self.context.location.show(log))
                )),
            },
            None if attested => Ok(ValidationStatus::Attested),
            None => Err("it has no validation command, and no evidence was named".into()),
        })
    }
}
