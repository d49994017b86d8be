//! Which turns the loop starts, and what it makes of their ends.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use loopx_api::TurnReport;
use loopx_kernel::registry::Goal;
use loopx_kernel::safety::clip;
use loopx_kernel::todo::{Board, Todo};
use loopx_kernel::turn::Executor;
use loopx_kernel::worker::{Action, ExecutorHealth, Fit, back_off_seconds, next_action};
use loopx_kernel::{Error, GoalId, Result, Time, TodoId};

use super::scheduler::{Scheduler, Task};
use crate::turns::admission::{TurnRequest, default_executor, suits};
use crate::turns::retries::health_of;

/// `--until-idle` leaves a todo after this many failures in a row.
const UNTIL_IDLE_FAILURES: u32 = 3;
const TURNS_REPORTED: usize = 20;

impl Scheduler<'_, '_> {
    /// Whether the loop's executor is to work on the todo, if it is ready and nothing else is.
    pub fn is_ours(&self, goal: &Goal, todo: &Todo) -> bool {
        let executor = self.settings.executor.as_ref();
        match &self.settings.request.todo_id {
            Some(id) => *id == todo.todo_id && (executor.is_some() || suits(None, goal, todo)),
            None => {
                suits(executor, goal, todo)
                    && self
                        .worker
                        .prerequisites
                        .check_capable(executor, todo)
                        .is_ok()
            }
        }
    }

    /// The registry's executor that would work on the todo, if one would.
    fn executor_of<'a>(&'a self, goal: &'a Goal, todo: &'a Todo) -> Option<&'a String> {
        match &self.settings.executor {
            Some(Executor::Named(name)) => Some(name),
            Some(_) => None,
            None => default_executor(goal, todo),
        }
    }

    /// The error is the reason, for a todo that a worker leaves until the owner acts.
    fn fit(&self, goal: &Goal, todo: &Todo, now: Time) -> Result<Fit> {
        let task = Task::Turn(goal.id.clone(), todo.todo_id.clone());
        if self.running.contains(&task)
            || self.paused.contains_key(&task)
            || self.given_up.contains(&todo.todo_id)
        {
            return Ok(Fit::No);
        }
        if !self.is_ours(goal, todo) {
            let hint = format!("Add `executor: NAME` to `goals[{}]`.", goal.id);
            return if self.is_worker() {
                Err(Error::invalid("some todos have no executor", hint))
            } else {
                Ok(Fit::No)
            };
        }
        let Some(name) = self.executor_of(goal, todo).filter(|_| todo.pack.is_none()) else {
            return Ok(Fit::Yes);
        };
        let health = health_of(self.worker.storage.store()?, name)?;
        if self.is_worker() {
            self.worker
                .prerequisites
                .check_capable(Some(&self.worker.admission.named_executor(name)?), todo)?;
            if health.is_suspended(now) {
                let hint = format!("Mend it, and run `loopx provider enable {name}`.");
                return Err(Error::invalid(
                    format!("executor `{name}` fails on every todo, and is suspended"),
                    hint,
                ));
            }
        }
        Ok(if health.failing.contains(&todo.todo_id) {
            Fit::Last
        } else {
            Fit::Yes
        })
    }

    /// What to do next in this goal.
    fn next<'b>(&mut self, goal: &Goal, board: &'b Board) -> Result<Action<'b>> {
        let (unmet, quota) = (self.unmet(board)?, self.worker.storage.quota_use(goal)?);
        let reasons = std::cell::RefCell::new(BTreeSet::new());
        let fit = |todo: &Todo| {
            self.fit(goal, todo, board.now).unwrap_or_else(|why| {
                reasons
                    .borrow_mut()
                    .insert(format!("goal {}: {}", goal.id, why.with_hint()));
                Fit::No
            })
        };
        let action = next_action(
            board,
            &quota,
            &unmet,
            &self.worker.context.actor().name(),
            fit,
        );
        reasons
            .into_inner()
            .into_iter()
            .for_each(|reason| self.warn(reason));
        Ok(action)
    }

    pub fn start_turns(&mut self, goal: &Goal, board: &Board) -> Result<()> {
        let suspensions = self
            .worker
            .storage
            .store()?
            .live::<ExecutorHealth>(ExecutorHealth::SCOPE)?;
        self.look_again_at(
            suspensions
                .iter()
                .filter_map(|health| health.suspended_until)
                .filter(|until| *until > board.now)
                .min(),
        );
        loop {
            let turns = || {
                self.running.iter().filter_map(|task| {
                    if let Task::Turn(goal_id, _) = task {
                        Some(goal_id)
                    } else {
                        None
                    }
                })
            };
            // Turns that work in place would be blamed for each other's changes.
            let is_taken = goal.isolation.is_some() && turns().any(|id| *id == goal.id);
            let is_over = self.is_executor_suspended || self.turn_count >= self.settings.max_turns;
            if is_taken || is_over || turns().count() >= self.settings.parallel {
                return Ok(());
            }
            let todo = match self.next(goal, board)? {
                Action::Run(todo) => todo,
                Action::Sleep(until) => {
                    self.look_again_at(until);
                    return Ok(());
                }
            };
            self.say(&format!("{}: {}", todo.todo_id, clip(&todo.text, 70)));
            // Only a todo's first turn starts afresh, or its retries would lose their work.
            let fresh = self.settings.request.fresh
                && !self
                    .last_turns
                    .iter()
                    .any(|turn| turn.todo_id == todo.todo_id);
            let request = TurnRequest {
                goal_id: Some(goal.id.clone()),
                todo_id: Some(todo.todo_id.clone()),
                fresh,
                ..self.settings.request.clone()
            };
            self.start(
                Task::Turn(goal.id.clone(), todo.todo_id.clone()),
                move |services| services.turn_runner.run(&request).map(Some),
            )?;
        }
    }

    pub fn turn_ended(
        &mut self,
        goal_id: GoalId,
        id: TodoId,
        ran: Result<TurnReport>,
    ) -> Result<()> {
        let (goal, board) = (
            self.worker.goals.goal(Some(&goal_id))?,
            self.worker.storage.front(&goal_id, Some(&id))?,
        );
        let agent = self.worker.context.actor().name();
        let runnable = board
            .todo(&id)
            .filter(|todo| board.check_runnable(todo, Some(&agent), &[]).is_ok());
        let (turn_id, failure) = match ran {
            Ok(report) => {
                self.say(&format!("  {id}: {}", report.outcome()));
                self.turn_count += 1;
                self.last_turns
                    .drain(..(self.last_turns.len() + 1).saturating_sub(TURNS_REPORTED));
                self.last_turns.push_back(report.clone());
                (Some(report.turn_id.clone()), report.failure())
            }
            Err(why) if why.is_fatal() => return Err(why),
            // Someone else was first.
            Err(_)
                if runnable.is_none()
                    || self.worker.storage.quota_use(&goal)?.remaining_slots == Some(0) =>
            {
                self.say(&format!("  {id} did not start, as someone else was first"));
                return Ok(());
            }
            Err(why) => {
                self.warn(format!("  {id} was refused: {why}"));
                (None, Some(why))
            }
        };
        let count = self
            .failure_counts
            .remove(&id)
            .filter(|_| failure.is_some())
            .unwrap_or(0)
            + 1;
        if let Some(why) = failure.clone().filter(|_| !self.is_worker()) {
            let executor = runnable
                .and_then(|todo| self.executor_of(&goal, todo))
                .map(|name| health_of(self.worker.storage.store()?, name));
            let is_suspended = executor
                .transpose()?
                .is_some_and(|health| health.is_suspended(board.now));
            if runnable.is_none() || count >= UNTIL_IDLE_FAILURES || is_suspended {
                self.given_up.extend(runnable.map(|_| id));
                self.failures.push((turn_id, why));
                self.is_executor_suspended |= is_suspended;
                return Ok(());
            }
        }
        let Some(todo) = runnable else { return Ok(()) };
        self.failure_counts
            .extend(failure.map(|_| (id.clone(), count)));
        if turn_id.is_none() {
            self.paused.insert(
                Task::Turn(goal_id, id),
                Instant::now() + Duration::from_secs(back_off_seconds(count)),
            );
        } else if let Some(retry) = todo.retry.filter(|retry| retry.at > board.now) {
            self.say(&format!(
                "  {id}: trying again in {} s",
                back_off_seconds(retry.attempts)
            ));
        }
        Ok(())
    }
}
