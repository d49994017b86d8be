//! Counts the turns that get nowhere, for the todo and for its executor.

use loopx_kernel::Result;
use loopx_kernel::todo::{Move, Todo, TodoStatus};
use loopx_kernel::turn::{Candidate, Executor, ResultKind, Turn};
use loopx_kernel::worker::{Attempt, ExecutorHealth, MAX_FAILURES, after_attempt};
use loopx_store::{Store, Tx};

use super::driver::Driver;
use super::progress::Unattended;

/// What is known of an executor's failures.
pub(crate) fn health_of(store: &Store, executor: &str) -> Result<ExecutorHealth> {
    Ok(store.find(executor)?.unwrap_or_else(|| ExecutorHealth {
        executor: executor.into(),
        ..ExecutorHealth::default()
    }))
}

impl Driver<'_> {
    /// `todo` is the turn's, as it is after the writeback.
    fn attempt(&self, turn: &Turn, todo: &Todo, is_gated: bool) -> Attempt {
        match turn.verdict().result_kind {
            _ if self.progress.was_cut_off => Attempt::Void,
            ResultKind::Conflict => Attempt::Void,
            ResultKind::HostFailure if matches!(turn.executor, Executor::Named(_)) => {
                Attempt::ExecutorFailed
            }
            ResultKind::HostFailure | ResultKind::ValidationFailed => Attempt::Failed,
            ResultKind::Wait if todo.status == TodoStatus::Open && !is_gated => Attempt::Idle,
            _ => Attempt::Useful,
        }
    }

    /// Part of the closeout. A failure counts only in a turn that a loop started.
    pub fn count_attempt(&self, tx: &Tx<'_>, turn: &mut Turn) -> Result<()> {
        let (context, verdict) = (self.engine.context, turn.verdict());
        let board = tx.front(&turn.goal_id, context.now(), Some(&turn.todo_id))?;
        let todo = crate::todos::records::current(tx, &board, &turn.todo_id)?;
        let attempt = self.attempt(turn, &todo, board.blocking_gate(&todo).is_some());
        if self.progress.unattended.is_none() && attempt != Attempt::Useful {
            return Ok(());
        }
        let known = match &turn.executor {
            Executor::Named(name) => health_of(tx, name)?,
            _ => ExecutorHealth::default(),
        };
        let mut health = known.clone();
        let retry = after_attempt(&todo, attempt, &mut health, context.now());
        if attempt == Attempt::ExecutorFailed {
            health.fault.clone_from(&verdict.summary);
        }
        if health != known {
            tx.put(&health)?;
        }
        if let Some(until) = health
            .suspended_until
            .filter(|_| health.suspensions > known.suspensions)
        {
            let summary = format!(
                "executor `{}` fails on every todo, and is suspended until {until}",
                health.executor
            );
            tx.log(&context.entry(Some(&turn.goal_id), "executor", summary))?;
        }
        if retry == todo.retry {
            return Ok(());
        }

        let (todo, failures) = (
            Todo { retry, ..todo },
            retry.map_or(0, |retry| retry.failures),
        );
        let is_exhausted = failures >= MAX_FAILURES
            && !health.is_suspended(context.now())
            && todo.status == TodoStatus::Open;
        if !is_exhausted || self.progress.unattended != Some(Unattended::Worker) {
            return tx.put(&todo);
        }
        let why = Candidate::new(
            verdict.result_kind,
            format!(
                "{failures} turns in a row failed, the last because {}",
                verdict.summary
            ),
        );
        tx.log(&context.entry(
            Some(&turn.goal_id),
            "todo",
            format!(
                "{} is review: {failures} turns in a row failed",
                todo.todo_id
            ),
        ))?;
        tx.put(&board.moved_by_turn(todo, Move::Review, turn, &why)?)
    }
}
