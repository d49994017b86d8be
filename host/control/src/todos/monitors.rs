//! Todos that wait for long work elsewhere. Watching spends nothing.

use crate::commands::CheckPlace;
use loopx_api::MonitorTodo;
use loopx_kernel::intent::Intent;
use loopx_kernel::names::name_of;
use loopx_kernel::provider::JobState;
use loopx_kernel::registry::Goal;
use loopx_kernel::safety::{self, MAX_PROSE};
use loopx_kernel::scope::Scope;
use loopx_kernel::todo::{ArtifactHandle, HANDLE_SCHEMA, Todo};
use loopx_kernel::{Code, EffectRef, Error, Result, TodoId};
use loopx_providers::command::End;
use loopx_workspace::FileView;

use crate::commands::Commands;
use crate::context::RequestContext;
use crate::outside::jobs::Jobs;
use crate::packs::files::{relative_name, resolve_in_scope};
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

const DEFAULT_POLL_SECONDS: u64 = 30;
/// Much shorter than a validation's limit, since `quota should-run` waits for each poll.
const POLL_TIMEOUT_SECONDS: u64 = 60;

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

    /// Reopens each monitored todo whose outside work has ended.
    pub(crate) fn wake_monitors(&self, goal: &Goal) -> Result<()> {
        let board = self.storage.board(&goal.id)?;
        if board.status.check_active(&goal.id).is_err() {
            return Ok(());
        }
        for todo in board
            .todos
            .iter()
            .filter(|todo| board.blocking_gate(todo).is_none())
        {
            let Some(handle) = &todo.handle else { continue };
            match self.end_of(goal, &todo.todo_id, handle) {
                Ok(Some(end)) => self.wake(todo, end)?,
                Ok(None) => {}
                Err(error) => {
                    self.context.check_not_cancelled()?;
                    self.context
                        .warn(format!("{} was not polled: {error}", todo.todo_id));
                }
            }
        }
        Ok(())
    }

    fn wake(&self, seen: &Todo, end: String) -> Result<()> {
        self.storage.write(|tx| {
            let board = tx.board(&seen.goal_id, self.context.now())?;
            if board.todo(&seen.todo_id) == Some(seen) && board.blocking_gate(seen).is_none() {
                let summary = format!("{} is open: {end}", seen.todo_id);
                tx.log(&self.context.entry(Some(&seen.goal_id), "todo", summary))?;
                tx.put(&seen.clone().woken(end))?;
            }
            Ok(())
        })
    }

    fn end_of(
        &self,
        goal: &Goal,
        todo_id: &TodoId,
        handle: &ArtifactHandle,
    ) -> Result<Option<String>> {
        let exists = |marker: &&String| {
            resolve_in_scope(
                &FileView::of(self.context.location.tree()),
                &handle.read_boundary,
                marker,
            )
            .is_ok()
        };
        if let Some(marker) = handle.terminal_markers.iter().find(exists) {
            return Ok(Some(format!(
                "{} has ended: {marker} exists",
                handle.handle
            )));
        }
        if (handle.poll.is_none() && handle.jobs.is_empty())
            || !self.storage.durable_store()?.claim_interval(
                &format!("polled:{todo_id}"),
                handle.poll_seconds,
                self.context.now(),
            )?
        {
            return Ok(None);
        }
        if let Some(end) = self.end_of_a_job(&handle.jobs)? {
            return Ok(Some(end));
        }
        let Some(poll) = &handle.poll else {
            return Ok(None);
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
        let has_ended = polled.finished.end == End::Exited(0);
        Ok(has_ended.then(|| format!("{} has ended, says its poll", handle.handle)))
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
