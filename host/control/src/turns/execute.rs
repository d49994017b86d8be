//! The phases `host_execute` and `typed_result`.

use std::fs;

use loopx_kernel::error::IoContext;
use loopx_kernel::pack::reply::TurnBody;
use loopx_kernel::registry::{InputFormat, Isolation};
use loopx_kernel::safety::{self, MAX_PROSE};
use loopx_kernel::todo::{Board, Resume};
use loopx_kernel::turn::{Candidate, Executor, ExecutorReceipt, ResultKind, ResultScanner, Turn};
use loopx_kernel::{Error, Result, digest};
use loopx_providers::command::{End, Finished};
use loopx_store::files;
use loopx_store::files::Durability;
use loopx_workspace::Workspace;

use super::driver::Driver;
use super::input::prompt;
use super::progress::{EXECUTOR_LOG, LISTING_FILE, STARTED_FILE, STDOUT_FILE};
use crate::commands::{Run, Runnable};
use crate::crash;
use crate::packs::invocation::{Invocation, PackReply, Question, Target, invalid_reply};
use crate::workspaces::WorkspaceRequest;

const STILL_PRINTING: &str = "a process that it left behind went on printing, and may have had \
                              the result still to come; send that process's output to a file";

const NO_RESULT: &str = "the agent ended without one, as it does when it is denied a permission \
                         or is not logged in; see `loopx turn log`";

/// The candidate in a pack's reply to `step` or `validate`.
pub(super) fn candidate_in(reply: &PackReply, pack: &str) -> Result<Option<Candidate>> {
    reply
        .parse::<TurnBody>(pack)?
        .candidate
        .map(|candidate| {
            candidate
                .sanitised()
                .map_err(|why| invalid_reply(pack, &why))
        })
        .transpose()
}

/// A pack's refusal or denial ends its turn. A failing store leaves the turn to be resumed.
pub(super) fn failure_from(error: Error) -> Result<Candidate> {
    if error.is_fatal() {
        return Err(error);
    }
    Ok(Candidate::new(
        ResultKind::HostFailure,
        safety::scrub(
            &format!("{}: {error}. {}", error.code, error.hint),
            MAX_PROSE,
        ),
    ))
}

pub(super) fn unusable_result(why: &str) -> Candidate {
    Candidate::new(
        ResultKind::HostFailure,
        format!(
            "the executor's result is not usable: {}",
            safety::scrub(why, 300)
        ),
    )
}

/// The result of a resumed turn whose pack wants more writes than the turn's slot has paid for.
pub(super) fn next_turn_goes_on() -> Candidate {
    let summary = "the turn was cut off after its writes; the next one makes the rest";
    Candidate {
        resume: Some(Resume::AfterSeconds(0)),
        ..Candidate::new(ResultKind::Wait, summary)
    }
}

/// What an executor that exited with status 0 claims, given the result that it printed.
fn claim_of(printed: Result<Option<Candidate>, String>) -> Candidate {
    match printed {
        Ok(Some(candidate)) => candidate,
        Ok(None) => Candidate::new(
            ResultKind::ValidatedCompletion,
            "the executor exited with status 0",
        ),
        Err(why) => unusable_result(&why),
    }
}

impl<'a> Driver<'a> {
    pub fn invoke(&self, pack: &str, question: Question) -> Result<Invocation<'a>> {
        self.engine
            .prerequisites
            .check_may_work(pack, &self.turn.goal_id)?;
        let mut invocation = self.engine.runner.invocation(
            self.engine.registry.pack(pack)?,
            question,
            Some(&self.turn.goal_id),
            Target::Store,
        );
        invocation.turn = Some((self.turn.clone(), self.todo()?));
        invocation.files.view = self.view()?;
        invocation.slot_is_used = self.has_written(self.engine.storage.store()?)?;
        Ok(invocation)
    }

    pub fn execute(&mut self) -> Result<()> {
        // Whatever a command did before the host died is not done a second time under the same id.
        if self.has_started() {
            return self.abandon_cut_off("loopx was stopped while the executor ran");
        }
        if let Some(pack) = self.todo()?.pack {
            let stepped = self
                .step(&pack)
                .or_else(|error| failure_from(error).map(Some))?;
            let declined = || {
                Candidate::new(
                    ResultKind::HostFailure,
                    format!("pack `{pack}` leaves this work to an executor; add --executor NAME"),
                )
            };
            if let Some(candidate) =
                stepped.or_else(|| matches!(self.turn.executor, Executor::Pack(_)).then(declined))
            {
                (self.turn.executor, self.turn.candidate) = (Executor::Pack(pack), Some(candidate));
                self.carry_earlier_work()?;
                return self.close_execution(None);
            }
        }
        let command = match &self.turn.executor {
            Executor::Named(name) => self
                .engine
                .providers
                .ready_executor(name)
                .map(Runnable::from),
            Executor::Command(digest) => self.engine.commands.kept_command(digest),
            Executor::Pack(_) | Executor::Agent(_) => {
                Err(Error::internal("the turn has no command to run"))
            }
        };
        match self.check_unblocked().and(command) {
            Ok(command) => self.run(&Runnable {
                timeout_seconds: self.progress.timeout_seconds.or(command.timeout_seconds),
                ..command
            }),
            Err(error) => self.abandon(&error.message),
        }
    }

    /// Checks again that the todo can run, since a turn may be resumed long after its admission.
    fn check_unblocked(&self) -> Result<()> {
        let without_turns = Board {
            turns: Vec::new(),
            ..self.board()?
        };
        without_turns
            .check_runnable(&self.todo()?, None, &[])
            .map_err(|refusal| Error {
                message: format!("the executor was not started: {refusal}"),
                ..refusal
            })
    }

    /// None when the pack leaves the work to the caller's executor.
    fn step(&mut self, pack: &str) -> Result<Option<Candidate>> {
        let mut invocation = self.invoke(pack, Question::Step)?;
        let candidate = match invocation.settle().map(|reply| candidate_in(reply, pack)) {
            Err(_) if invocation.needs_new_slot.get() => return Ok(Some(next_turn_goes_on())),
            settled => settled??,
        };
        if candidate.is_some() {
            (self.invocation, self.progress.pack_writes) = (Some(invocation), true);
        } else {
            invocation.commit(&mut |_, _, _| Ok(()))?;
        }
        Ok(candidate)
    }

    fn run(&mut self, command: &Runnable) -> Result<()> {
        let (engine, goal, log) = (self.engine, self.goal(), self.file(EXECUTOR_LOG));
        let earlier = self.earlier_work()?;
        let input = match (command.input_format(), self.input(earlier.describe())?) {
            (InputFormat::Json, input) => {
                serde_json::to_string(&input).map_err(Error::internal)? + "\n"
            }
            (InputFormat::Prompt, input) => prompt(&input),
        };
        let Turn {
            agent_id,
            goal_id,
            todo_id,
            turn_id,
            ..
        } = &self.turn;
        let env = [
            ("LOOPX_GOAL_ID", goal_id.as_str()),
            ("LOOPX_TODO_ID", todo_id),
            ("LOOPX_TURN_ID", turn_id),
        ];
        let mut scanner = ResultScanner::new(Candidate::FIELD);
        let run = Run {
            agent_id,
            env: &env,
            stdin: input.as_bytes(),
            stdout: Some(&mut |chunk| scanner.feed(chunk)),
            log: &log,
            cancelled: &|| false,
        };
        let ran = if goal.isolation == Some(Isolation::None) {
            self.list_files()?;
            engine.commands.run_in_place(command, run, &self.tree)
        } else {
            files::replace(&self.file(STARTED_FILE), &[], Durability::Synced)?;
            let request = WorkspaceRequest {
                folder: &self.workspace_folder(),
                tree: &self.tree,
                goal: &goal,
                seed: &earlier.seed,
            };
            engine.commands.run_isolated(command, run, &request)
        };
        let completed = match ran {
            Ok(completed) => completed,
            Err(error) => {
                return self.abandon(&format!(
                    "the executor did not start: {}",
                    error.with_hint()
                ));
            }
        };
        engine.storage.store()?.check_not_replaced()?;
        crash::point("executor_ended")?;

        let Finished { end, cut_off, .. } = completed.finished;
        if end == End::Exited(0) {
            let cwd = completed
                .workspace
                .as_ref()
                .map_or_else(|| self.tree.clone(), Workspace::cwd);
            let printed = match scanner.finish() {
                Ok(None) if cut_off => Err(STILL_PRINTING.into()),
                Ok(None) if command.input_format() == InputFormat::Prompt => Err(NO_RESULT.into()),
                found => found.and_then(|mut found| {
                    let secrets = &engine.registry.credentials().secrets;
                    self.progress.private_text = found
                        .as_mut()
                        .and_then(|value| crate::texts::take_private_text(value, secrets));
                    found
                        .map(|value| engine.evidence.candidate_from(value, &cwd))
                        .transpose()
                }),
            };
            self.turn.candidate = Some(claim_of(printed));
            completed.read_only_hint().into_iter().for_each(|hint| {
                engine
                    .context
                    .warn(format!("the executor printed an error. {hint}"))
            });
        } else {
            self.fail(&format!(
                "the executor {}",
                completed.failure(&engine.context.location.show(&log))
            ));
        }
        self.progress.was_cut_off = end == End::Interrupted;
        let exit_code = if let End::Exited(code) = end {
            Some(code)
        } else {
            None
        };
        match &completed.workspace {
            Some(workspace) => self.close_isolated(workspace, &completed.left_running, exit_code),
            None => self
                .compare_files()
                .and_then(|()| self.close_execution(exit_code)),
        }
    }

    pub fn take_submission(&mut self, candidate: Candidate) -> Result<()> {
        (self.progress.submitted, self.turn.candidate) =
            (Some(digest::of_json(&candidate)), Some(candidate));
        self.compare_files()?;
        self.close_execution(None)
    }

    /// Like `abandon`, when the executor is not at fault.
    pub fn abandon_cut_off(&mut self, why: &str) -> Result<()> {
        self.progress.was_cut_off = true;
        self.abandon(why)
    }

    /// Makes the turn a `host_failure`.
    pub fn fail(&mut self, why: &str) {
        self.progress.fault = Some(safety::scrub(why, MAX_PROSE));
    }

    /// Ends `host_execute` with no result. The phases that follow fail the turn and free its slot.
    pub fn abandon(&mut self, why: &str) -> Result<()> {
        self.fail(why);
        self.close_unfinished()
    }

    /// Ends `host_execute` for an executor that gave no result, with whatever it had changed.
    pub fn close_unfinished(&mut self) -> Result<()> {
        if let Some(workspace) = Workspace::open(&self.workspace_folder()) {
            return self.close_isolated(&workspace, &[], None);
        }
        if self.file(LISTING_FILE).exists() {
            self.compare_files()?;
        }
        self.close_execution(None)?;
        self.remove_workspace(None);
        Ok(())
    }

    fn close_isolated(
        &mut self,
        workspace: &Workspace,
        left_running: &[String],
        exit_code: Option<i32>,
    ) -> Result<()> {
        let earlier = self.engine.change_sets.unapplied_turn(&self.turn.todo_id)?;
        let is_collected = self.collect_changes(workspace, left_running)?;
        self.close_execution(exit_code)?;
        if is_collected {
            self.remove_workspace(earlier.as_ref());
        }
        Ok(())
    }

    fn close_execution(&mut self, exit_code: Option<i32>) -> Result<()> {
        // An agent that began the turn worked outside any command that loopx ran.
        if self.turn.awaits_submission() {
            self.engine.registry.reload_after_executor()?;
        }
        self.phase(|this, _, turn| {
            turn.receipt = Some(ExecutorReceipt {
                turn_id: turn.turn_id.clone(),
                executor: turn.executor.clone(),
                exit_code,
                finished_at: this.engine.context.now(),
            });
            Ok(())
        })
    }

    fn candidate_from_file(&self) -> Result<Candidate> {
        let path = self.file(STDOUT_FILE);
        let stdout = if path.exists() {
            fs::read(&path).doing("read", &path)?
        } else {
            Vec::new()
        };
        Ok(claim_of(Candidate::in_output(&stdout)))
    }

    pub fn type_result(&mut self) -> Result<()> {
        let candidate = match (self.progress.fault.clone(), self.turn.candidate.clone()) {
            (Some(fault), _) => Candidate::new(ResultKind::HostFailure, fault),
            (None, Some(given)) => given,
            (None, None) => self.candidate_from_file()?,
        };
        self.phase(|_, _, turn| {
            turn.candidate = Some(candidate);
            Ok(())
        })
    }
}
