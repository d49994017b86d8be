//! The phases `host_execute` and `typed_result`.

use std::fs;

use loopx_api::TurnInput;
use loopx_kernel::error::IoContext;
use loopx_kernel::pack::reply::TurnBody;
use loopx_kernel::result_event::ResultEvent;
use loopx_kernel::safety::{self, MAX_PROSE};
use loopx_kernel::todo::{Board, Resume};
use loopx_kernel::turn::{Candidate, Executor, ExecutorReceipt, ResultKind, ResultScanner};
use loopx_kernel::{Error, Result, digest};
use loopx_providers::command::End;

use super::driver::Driver;
use super::progress::STDOUT_FILE;
use crate::commands::{Run, Runnable};
use crate::packs::invocation::{Invocation, PackReply, Question, Target, invalid_reply};

const REPORTING: &str = "Do the todo, changing only files in write_scope. You may end your output \
                         with one line of JSON such as \
                         {\"result_kind\":\"validated_completion\",\"summary\":\"what you \
                         did\",\"evidence\":\"out/report.md\"}. Other kinds: validated_progress, \
                         wait (add \"resume\":{\"after_seconds\":600}), user_action_required (the \
                         summary is your question), replan_required, repair_required.";

const SUBMITTING: &str = "Do the todo, changing only files in write_scope. Before your lease ends, submit this turn \
     (`turn submit`) with a summary and your evidence. Its result_kind is validated_completion \
     unless you give another: validated_progress, wait (with a resume condition), \
     user_action_required (the summary is your question), replan_required, repair_required.";

const STILL_PRINTING: &str = "a process that it left behind went on printing, and may have had \
                              the result still to come; send that process's output to a file";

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
    pub fn input(&self) -> Result<TurnInput> {
        let (todo, goal) = (
            self.todo()?,
            self.engine
                .registry
                .current()?
                .goal(&self.turn.goal_id)?
                .into_owned(),
        );
        let recent = self
            .engine
            .storage
            .store()?
            .ended::<ResultEvent>(&goal.id, 50)?;
        let last = recent
            .into_iter()
            .find(|event| event.todo_id.as_ref() == Some(&todo.todo_id));
        Ok(TurnInput {
            schema_version: "turn_input_v0",
            turn_id: self.turn.turn_id.clone(),
            objective: safety::scrub(&goal.objective, MAX_PROSE),
            goal_id: goal.id,
            last_result: last.map(|event| {
                [Some(event.summary), event.next_action]
                    .into_iter()
                    .flatten()
                    .collect::<Vec<_>>()
                    .join(". Next: ")
            }),
            validation_kind: todo.validation.as_ref().map(|validation| validation.kind),
            needs_evidence: todo.check().is_none(),
            todo_id: todo.todo_id,
            text: todo.text,
            input: todo.input,
            note: todo.note,
            read_scope: goal.read_scope,
            write_scope: self.progress.write_scope.clone(),
            instructions: if self.turn.awaits_submission() {
                SUBMITTING
            } else {
                REPORTING
            },
        })
    }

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
        invocation.slot_is_used = self.has_written(self.engine.storage.store()?)?;
        Ok(invocation)
    }

    pub fn execute(&mut self) -> Result<()> {
        // Whatever a command did before the host died is not done a second time under the same id.
        if self.has_started() {
            return self.abandon("loopx was stopped while the executor ran");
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
                return self.executed(None);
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
        let (engine, turn) = (self.engine, &self.turn);
        let input = serde_json::to_string(&self.input()?).map_err(Error::internal)? + "\n";
        let log = engine
            .context
            .local()
            .turn_file(&turn.turn_id, "executor.log");
        let env = [
            ("LOOPX_AGENT_ID", turn.agent_id.as_str()),
            ("LOOPX_GOAL_ID", &turn.goal_id),
            ("LOOPX_TODO_ID", &turn.todo_id),
            ("LOOPX_TURN_ID", &turn.turn_id),
        ];
        self.note_workspace()?;
        let mut scanner = ResultScanner::new(Candidate::FIELD);
        let run = Run {
            env: &env,
            stdin: input.as_bytes(),
            stdout: Some(&mut |chunk| scanner.feed(chunk)),
            log: &log,
            cancelled: &|| false,
        };
        let finished = match engine.commands.run(command, run) {
            Ok(finished) => finished,
            Err(error) => return self.abandon(&format!("the executor did not start: {error}")),
        };
        engine.storage.store()?.check_not_replaced()?;
        if finished.end == End::Exited(0) {
            let printed = match scanner.finish() {
                Ok(None) if finished.cut_off => Err(STILL_PRINTING.into()),
                found => found.and_then(|found| {
                    found
                        .map(|value| engine.evidence.candidate_from(value))
                        .transpose()
                }),
            };
            self.turn.candidate = Some(claim_of(printed));
        } else {
            self.progress.fault = Some(format!(
                "the executor {}; see {}",
                finished.end,
                engine.context.location.show(&log)
            ));
        }
        self.executed(if let End::Exited(code) = finished.end {
            Some(code)
        } else {
            None
        })
    }

    pub fn take_submission(&mut self, candidate: Candidate) -> Result<()> {
        (self.progress.submitted, self.turn.candidate) =
            (Some(digest::of_json(&candidate)), Some(candidate));
        self.executed(None)
    }

    /// Ends `host_execute` with no result. The phases that follow fail the turn and free its slot.
    pub fn abandon(&mut self, why: &str) -> Result<()> {
        self.progress.fault = Some(safety::scrub(why, MAX_PROSE));
        self.close_execution(None)
    }

    fn executed(&mut self, exit_code: Option<i32>) -> Result<()> {
        self.progress.out_of_scope_files = self.out_of_scope_files()?;
        self.close_execution(exit_code)
    }

    pub fn close_execution(&mut self, exit_code: Option<i32>) -> Result<()> {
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
        let path = self
            .engine
            .context
            .local()
            .turn_file(&self.turn.turn_id, STDOUT_FILE);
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
