//! What an unattended loop does next, and what it makes of turns that get nowhere.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::quota::QuotaUse;
use crate::record::Record;
use crate::todo::{Board, Resume, Todo, UnmetPrerequisite};
use crate::{AgentId, Time, TodoId};

/// A worker sends a todo to review after this many failures in a row.
pub const MAX_FAILURES: u32 = 5;
/// An executor is suspended once it has failed on this many todos in a row.
const MAX_FAILING_TODOS: usize = 5;
const FIRST_SUSPENSION_SECONDS: u64 = 300;
const LONGEST_SUSPENSION_SECONDS: u64 = 3_600;

/// A todo's turns in a row that got nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Retry {
    /// Those that failed.
    pub failures: u32,
    /// Those that failed, or waited for nothing.
    pub attempts: u32,
    /// Whether the executor itself failed in the last of them.
    #[serde(default)]
    pub executor_failed: bool,
    /// No unattended turn starts before this.
    pub at: Time,
}

/// How an unattended turn went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempt {
    /// It made progress, or stopped the todo for a reason.
    Useful,
    /// It is nobody's fault, as when loopx was stopped or another turn was first.
    Void,
    /// It asked to wait, and the wait was over at once.
    Idle,
    /// The work was not good enough.
    Failed,
    /// The executor itself failed, so the fault may be any todo's.
    ExecutorFailed,
}

/// The failures of a named executor since it last gave a result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExecutorHealth {
    pub executor: String,
    /// The todos that it failed on, and that had not failed before.
    pub failing: BTreeSet<TodoId>,
    /// How often it has been suspended.
    pub suspensions: u32,
    /// When it may be tried again.
    pub suspended_until: Option<Time>,
    /// When it was first suspended.
    pub suspended_at: Option<Time>,
    /// The summary of its last failure.
    pub fault: String,
}

/// What a loop is to do for one goal.
#[derive(Debug, PartialEq)]
pub enum Action<'a> {
    Run(&'a Todo),
    /// Nothing, until this time or until something changes.
    Sleep(Option<Time>),
}

/// Whether a loop can work on a todo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Yes,
    /// Its executor has just failed on it, so another todo would tell more.
    Last,
    No,
}

/// The first todo that can run now, or else the time at which that may change by itself.
pub fn next_action<'a>(
    board: &'a Board,
    quota: &QuotaUse,
    unmet: &[UnmetPrerequisite],
    agent: &AgentId,
    fit: impl Fn(&Todo) -> Fit,
) -> Action<'a> {
    if quota.remaining_slots != Some(0) {
        let due = board
            .frontier(Some(agent), unmet)
            .into_iter()
            .filter(|todo| todo.retry.is_none_or(|retry| retry.at <= board.now));
        let best = due
            .map(|todo| (fit(todo), todo))
            .min_by_key(|(fit, _)| *fit);
        if let Some((Fit::Yes | Fit::Last, todo)) = best {
            return Action::Run(todo);
        }
    }
    let times = board.todos.iter().flat_map(|todo| {
        let deferral = if let Some(Resume::At(at)) = todo.resume {
            Some(at)
        } else {
            None
        };
        [
            deferral,
            todo.retry.map(|retry| retry.at),
            todo.claim.as_ref().map(|claim| claim.expires_at),
        ]
    });
    Action::Sleep(
        times
            .flatten()
            .chain(quota.next_slot_at)
            .filter(|at| *at > board.now)
            .min(),
    )
}

/// 1, 2, 4 and more seconds, up to about a minute.
pub fn back_off_seconds(attempts: u32) -> u64 {
    1 << attempts.saturating_sub(1).min(6)
}

/// The todo's `retry` after an attempt. It also updates `health`, that of the turn's executor.
pub fn after_attempt(
    todo: &Todo,
    attempt: Attempt,
    health: &mut ExecutorHealth,
    now: Time,
) -> Option<Retry> {
    let earlier = todo.retry.unwrap_or_default();
    let failures = match attempt {
        Attempt::Void => return todo.retry,
        Attempt::ExecutorFailed => health.count_failure(&todo.todo_id, earlier, now),
        Attempt::Failed => earlier.failures + 1,
        Attempt::Idle | Attempt::Useful => 0,
    };
    if attempt != Attempt::ExecutorFailed {
        health.clear();
    }
    let attempts = earlier.attempts.saturating_add(1);
    (attempt != Attempt::Useful).then(|| Retry {
        failures,
        attempts,
        executor_failed: attempt == Attempt::ExecutorFailed,
        at: now.plus_seconds(back_off_seconds(attempts)),
    })
}

impl ExecutorHealth {
    /// The record scope of every executor's health.
    pub const SCOPE: &str = "project";
    /// Whether no todo is to be given to it now.
    pub fn is_suspended(&self, now: Time) -> bool {
        self.suspended_until.is_some_and(|until| now < until)
    }

    /// Forgets its failures.
    pub fn clear(&mut self) {
        *self = Self {
            executor: std::mem::take(&mut self.executor),
            ..Self::default()
        };
    }

    /// Gives the todo's new number of failures. Those of an executor that seems broken do not
    /// count against the todo.
    fn count_failure(&mut self, todo_id: &TodoId, earlier: Retry, now: Time) -> u32 {
        let failures = earlier.failures;
        // A todo that broke the executor before that last worked says nothing about the executor.
        if !earlier.executor_failed {
            self.failing.insert(todo_id.clone());
        }
        let is_last_try = failures + 1 >= MAX_FAILURES && self.failing.contains(todo_id);
        let seems_broken = self.suspensions > 0
            || self.failing.len() >= MAX_FAILING_TODOS
            || (is_last_try && self.failing.len() > 1);
        if !seems_broken {
            return failures + 1;
        }
        if !self.is_suspended(now) {
            let seconds = (FIRST_SUSPENSION_SECONDS << self.suspensions.min(8))
                .min(LONGEST_SUSPENSION_SECONDS);
            (self.suspensions, self.suspended_until) =
                (self.suspensions + 1, Some(now.plus_seconds(seconds)));
            self.suspended_at.get_or_insert(now);
        }
        failures
    }
}

impl Record for ExecutorHealth {
    type Id = str;

    const KIND: &'static str = "executor_health";
    const SCOPE_IS_GOAL: bool = false;

    fn id(&self) -> &str {
        &self.executor
    }

    fn scope(&self) -> &str {
        Self::SCOPE
    }

    fn is_live(&self) -> bool {
        self.suspensions > 0 || !self.failing.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs attempts on numbered todos, and gives each todo's failures and the executor's health.
    fn after(attempts: &[(usize, Attempt)]) -> (Vec<u32>, ExecutorHealth) {
        let mut todos: Vec<_> = (0..8)
            .map(|n| Todo {
                todo_id: format!("todo-{n}").into(),
                ..Todo::default()
            })
            .collect();
        let mut health = ExecutorHealth::default();
        for (n, attempt) in attempts {
            todos[*n].retry = after_attempt(&todos[*n], *attempt, &mut health, Time::default());
        }
        (
            todos
                .iter()
                .map(|todo| todo.retry.unwrap_or_default().failures)
                .collect(),
            health,
        )
    }

    #[test]
    fn an_executor_that_fails_on_every_todo_is_suspended_before_any_goes_to_review() {
        for backlog in 2..8 {
            let attempts: Vec<_> = (0..100)
                .map(|n| (n % backlog, Attempt::ExecutorFailed))
                .collect();
            let (failures, health) = after(&attempts);
            assert!(
                health.is_suspended(Time::default())
                    && failures.iter().all(|it| *it < MAX_FAILURES),
                "{failures:?}"
            );
        }
    }

    #[test]
    fn earlier_failed_checks_do_not_hide_a_broken_executor() {
        let attempts = (0..70).map(|n| {
            (
                n % 7,
                if n < 7 {
                    Attempt::Failed
                } else {
                    Attempt::ExecutorFailed
                },
            )
        });
        let (failures, health) = after(&Vec::from_iter(attempts));
        assert!(
            health.suspensions > 0 && failures.iter().all(|it| *it < MAX_FAILURES),
            "{failures:?}"
        );
    }

    #[test]
    fn todos_that_break_a_working_executor_use_up_their_own_attempts() {
        let poisoned = [(0, Attempt::ExecutorFailed), (1, Attempt::ExecutorFailed)];
        let (failures, health) =
            after(&[&poisoned[..], &[(2, Attempt::Useful)], &poisoned.repeat(4)].concat());
        assert_eq!(
            (&failures[..3], health.suspensions),
            (&[MAX_FAILURES, MAX_FAILURES, 0][..], 0)
        );
    }

    #[test]
    fn a_failed_check_shows_that_the_executor_works_and_a_crash_shows_nothing() {
        let (failures, health) = after(&[
            (0, Attempt::ExecutorFailed),
            (1, Attempt::Failed),
            (1, Attempt::Void),
        ]);
        assert_eq!((&failures[..2], health.is_live()), (&[1, 1][..], false));
    }
}
