//! Todos that wait for long work elsewhere. Watching spends nothing.

use loopx_api::MonitorTodo;
use loopx_kernel::intent::Intent;
use loopx_kernel::names::name_of;
use loopx_kernel::provider::JobState;
use loopx_kernel::registry::Goal;
use loopx_kernel::safety::{self, MAX_PROSE};
use loopx_kernel::scope::Scope;
use loopx_kernel::todo::{ArtifactHandle, Board, HANDLE_SCHEMA, Todo};
use loopx_kernel::{Code, EffectRef, Error, Result, TodoId};
use loopx_providers::command::End;
use loopx_store::files::Lock;
use loopx_workspace::FileView;

use crate::commands::{CheckPlace, Commands};
use crate::context::RequestContext;
use crate::outside::jobs::Jobs;
use crate::packs::files::{relative_name, resolve_in_scope};
use crate::registry::source::RegistrySource;
use crate::services::in_background;
use crate::storage::Storage;

const DEFAULT_POLL_SECONDS: u64 = 30;
/// Much shorter than a validation's limit, since `quota should-run` waits for each poll.
const POLL_TIMEOUT_SECONDS: u64 = 60;

pub(crate) const MAX_POLLS_AT_ONCE: usize = 8;

enum Polled {
    /// The work has ended, as these words say.
    Ended(String),
    GoesOn,
    /// The poll gave no answer, for this reason.
    Broken(String),
    /// It is not due, or someone else is running it.
    Skipped,
}

/// The store's note with the time of the todo's last poll.
fn poll_note(todo_id: &TodoId) -> String {
    format!("polled:{todo_id}")
}

/// Builds monitors' handles, and reopens todos whose outside work has ended.
pub struct Monitors<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) commands: &'a Commands<'a>,
    pub(crate) jobs: &'a Jobs<'a>,
}

impl Monitors<'_> {
    /// The handle that a caller describes, checked against the goal's scopes.
    pub fn handle_for(&self, goal: Goal, watch: &MonitorTodo) -> Result<ArtifactHandle> {
        let read_boundary = [goal.read_scope, goal.write_scope].concat();
        let scope = Scope::new(&read_boundary)?;
        let marker = |path: &String| {
            if path.contains(['*', '?']) {
                let message = format!("the marker `{}` is a pattern", safety::scrub(path, 200));
                let hint = "Name each file, or use --poll-command.";
                return Err(Error::invalid(message, hint));
            }
            let name = relative_name(path.as_ref())
                .filter(|name| scope.covers(name))
                .ok_or_else(|| {
                    let message = format!(
                        "the marker `{}` lies outside the goal's scopes",
                        safety::scrub(path, 200)
                    );
                    Error::new(
                        Code::OutOfScope,
                        message,
                        "Name a file inside `read_scope` or `write_scope`, relative to the \
                         project.",
                    )
                })?;
            self.registry
                .public_text("the marker", &name, MAX_PROSE)
                .map(|_| name)
        };
        let handle = ArtifactHandle {
            schema_version: HANDLE_SCHEMA.into(),
            handle: self
                .registry
                .credentials()
                .secrets
                .reference(&watch.handle, 200),
            poll: self.commands.check_from(
                watch.poll_command.as_deref(),
                None,
                watch.poll_validator.as_deref(),
            )?,
            poll_seconds: watch
                .poll_every
                .map_or(DEFAULT_POLL_SECONDS, |every| every.seconds),
            terminal_markers: watch
                .terminal_marker
                .iter()
                .map(marker)
                .collect::<Result<_>>()?,
            poll_fault: None,
            jobs: Vec::new(),
            artifact_refs: watch
                .artifact_ref
                .iter()
                .map(|artifact| {
                    self.registry
                        .credentials()
                        .secrets
                        .reference(artifact, MAX_PROSE)
                })
                .collect(),
            read_boundary,
        };
        if handle.handle.is_empty() {
            let message = "the handle is empty";
            let hint = "Give the name of the work where it runs.";
            return Err(Error::invalid(message, hint));
        }
        Ok(handle)
    }

    /// Looks at each monitored todo that is due, several at a time.
    pub(crate) fn wake_monitors(&self, goal: &Goal) -> Result<()> {
        let board = self.storage.front(&goal.id, None)?;
        let due = self.due(&board)?;
        if let [only] = due[..] {
            return self.look_at(goal, only);
        }
        for batch in due.chunks(MAX_POLLS_AT_ONCE) {
            std::thread::scope(|scope| {
                let start = |todo: &&Todo| {
                    let (goal, todo) = (goal.clone(), Todo::clone(todo));
                    in_background(
                        scope,
                        self.context,
                        self.context.envelope,
                        move |services| services.monitors.look_at(&goal, &todo),
                        |done| done,
                    )
                };
                for thread in batch.iter().map(start).collect::<Result<Vec<_>>>()? {
                    let (looked, warnings) = thread
                        .join()
                        .map_err(|_| Error::internal("a poll panicked"))?;
                    warnings
                        .into_iter()
                        .for_each(|warning| self.context.warn(warning));
                    looked?;
                }
                Ok::<_, Error>(())
            })?;
        }
        Ok(())
    }

    /// The monitored todos whose marker exists, or whose poll is due.
    pub(crate) fn due<'b>(&self, board: &'b Board) -> Result<Vec<&'b Todo>> {
        let mut due = Vec::new();
        for (todo, handle) in board.watched() {
            if self.marker_of(handle).is_some() || self.is_poll_due(&todo.todo_id, handle)? {
                due.push(todo);
            }
        }
        Ok(due)
    }

    /// Reopens the todo if its outside work has ended.
    pub(crate) fn look_at(&self, goal: &Goal, todo: &Todo) -> Result<()> {
        let Some(handle) = &todo.handle else {
            return Ok(());
        };
        let fault = match self.end_of(goal, &todo.todo_id, handle) {
            Ok(Polled::Ended(end)) => {
                return self.update(
                    todo,
                    &format!("is open: {end}"),
                    todo.clone().woken(end.clone()),
                );
            }
            Ok(Polled::Skipped) => return Ok(()),
            Ok(Polled::GoesOn) => None,
            Ok(Polled::Broken(why)) => Some(why),
            Err(error) => {
                self.context.check_not_cancelled()?;
                self.context
                    .warn(format!("{} was not polled: {error}", todo.todo_id));
                Some(safety::scrub(&format!("did not start: {error}"), 300))
            }
        };
        if fault == handle.poll_fault {
            return Ok(());
        }
        let summary = format!(
            "is monitoring, and its poll {}",
            fault.as_deref().unwrap_or("works again")
        );
        self.update(
            todo,
            &summary,
            Todo {
                handle: Some(ArtifactHandle {
                    poll_fault: fault,
                    ..handle.clone()
                }),
                ..todo.clone()
            },
        )
    }

    /// Stores `new`, unless the todo has changed since it was `seen`.
    fn update(&self, seen: &Todo, summary: &str, new: Todo) -> Result<()> {
        self.storage.write(|tx| {
            let board = tx.front(&seen.goal_id, self.context.now(), Some(&seen.todo_id))?;
            if board.todo(&seen.todo_id) == Some(seen) && board.blocking_gate(seen).is_none() {
                tx.log(&self.context.entry(
                    Some(&seen.goal_id),
                    "todo",
                    format!("{} {summary}", seen.todo_id),
                ))?;
                tx.put(&new)?;
            }
            Ok(())
        })
    }

    fn marker_of<'h>(&self, handle: &'h ArtifactHandle) -> Option<&'h String> {
        let files = FileView::of(self.context.location.tree());
        handle
            .terminal_markers
            .iter()
            .find(|marker| resolve_in_scope(&files, &handle.read_boundary, marker).is_ok())
    }

    fn is_poll_due(&self, todo_id: &TodoId, handle: &ArtifactHandle) -> Result<bool> {
        let can_poll = handle.poll.is_some() || !handle.jobs.is_empty();
        Ok(can_poll
            && self.storage.store()?.has_elapsed(
                &poll_note(todo_id),
                handle.poll_seconds,
                self.context.now(),
            )?)
    }

    fn end_of(&self, goal: &Goal, todo_id: &TodoId, handle: &ArtifactHandle) -> Result<Polled> {
        if let Some(marker) = self.marker_of(handle) {
            return Ok(Polled::Ended(format!(
                "{} has ended: {marker} exists",
                handle.handle
            )));
        }
        let lock = Lock::attempt(&self.context.local().lock(&format!("poll-{todo_id}")))?;
        if lock.is_none() || !self.is_poll_due(todo_id, handle)? {
            return Ok(Polled::Skipped);
        }
        let polled = self.poll(goal, todo_id, handle);
        // The interval starts at the poll's end, or a slow one would always be due.
        self.storage
            .durable_store()?
            .note_time(&poll_note(todo_id), self.context.now())?;
        polled
    }

    fn poll(&self, goal: &Goal, todo_id: &TodoId, handle: &ArtifactHandle) -> Result<Polled> {
        if let Some(end) = self.end_of_a_job(&handle.jobs)? {
            return Ok(Polled::Ended(end));
        }
        let Some(poll) = &handle.poll else {
            return Ok(Polled::GoesOn);
        };
        let mut poll = self.commands.runnable(poll)?;
        poll.timeout_seconds.get_or_insert(POLL_TIMEOUT_SECONDS);
        let log = self.context.local().check_log(&format!("{todo_id}.poll"));
        std::fs::remove_file(&log).ok();
        let place = CheckPlace {
            goal,
            tree: self.context.location.tree(),
            turn: None,
        };
        let polled = self
            .commands
            .run_check(&poll, &place, &self.context.actor().name(), &log)?;
        Ok(match polled.finished.end {
            End::Exited(0) => Polled::Ended(format!("{} has ended, says its poll", handle.handle)),
            // A shell gives 126 and 127 for a program that it cannot run, or cannot find.
            End::Exited(status) if status != 126 && status != 127 => Polled::GoesOn,
            _ => Polled::Broken(polled.failure(&self.context.location.show(&log))),
        })
    }

    fn end_of_a_job(&self, job_ids: &[EffectRef]) -> Result<Option<String>> {
        for job_id in job_ids {
            match self.jobs.poll_job(job_id) {
                // One job that cannot be polled must not hide the end of another.
                Err(error) => self
                    .context
                    .warn(format!("{job_id} was not polled: {error}")),
                Ok(Some(state)) if !state.is_active() => {
                    return Ok(Some(format!("job {job_id} is {}", name_of(&state))));
                }
                Ok(Some(JobState::Queued | JobState::Running)) => {}
                Ok(_) if self.storage.store()?.get::<Intent>(job_id)?.is_settled() => {
                    return Ok(Some(format!("{job_id} is settled")));
                }
                Ok(_) => {}
            }
        }
        Ok(None)
    }
}
