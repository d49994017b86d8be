//! When `turn run --until-idle` stops, and why.

use std::time::{Duration, Instant};

use loopx_api::{Stop, TurnReport};
use loopx_kernel::record::Record;
use loopx_kernel::registry::Goal;
use loopx_kernel::todo::{Board, Resume, Todo, TodoStatus};
use loopx_kernel::{Code, Error, Result};

use super::scheduler::{Scheduler, Task};
use crate::todos::records::current;
use crate::turns::admission::NEEDS_EXECUTOR;

/// A deferral that ends sooner than this is waited for.
const SHORT_DEFERRAL_SECONDS: u64 = 300;

type Ending = (Stop, Error);

/// What the loop does when no turn is running.
enum Lull {
    /// It waits for a retry, which `--max-wait` does not bound.
    BacksOff,
    Waits(Error),
    Ends(Ending),
}

fn is_worth_waiting_for(board: &Board, todo: &Todo) -> bool {
    let is_watched = todo
        .handle
        .as_ref()
        .is_some_and(|handle| handle.is_watched());
    let is_due_soon = matches!(todo.resume, Some(Resume::At(at)) if at <= board.now.plus_seconds(SHORT_DEFERRAL_SECONDS));
    (is_watched || is_due_soon)
        && board.blocking_gate(todo).is_none()
        && board.status.check_active(&board.goal_id).is_ok()
}

impl Scheduler<'_, '_> {
    pub(super) fn run_until_idle(&mut self, max_wait: Option<Duration>) -> Result<Ending> {
        let mut waiting_since = None;
        loop {
            self.worker.context.check_not_cancelled()?;
            self.look_if_due()?;
            if self
                .running
                .iter()
                .any(|task| matches!(task, Task::Turn(..) | Task::Reconcile(_)))
            {
                waiting_since = None;
            } else {
                let goal = self
                    .worker
                    .goals
                    .goal(self.settings.request.goal_id.as_ref())?;
                let ending = match self.lull(&goal)? {
                    Lull::BacksOff => None,
                    Lull::Ends(ending) => Some(ending),
                    Lull::Waits(why) => {
                        let since = *waiting_since.get_or_insert_with(|| {
                            self.say(&format!("waiting: {why}"));
                            Instant::now()
                        });
                        max_wait
                            .filter(|most| since.elapsed() >= *most)
                            .map(|_| (Stop::MaxWait, why))
                    }
                };
                if let Some(ending) = ending.filter(|_| self.is_idle()) {
                    if self
                        .worker
                        .notifications
                        .queue(&goal, &self.board(&goal.id)?)?
                        .is_some()
                    {
                        self.worker.notifications.send(&goal)?;
                    }
                    return Ok(ending);
                }
            }
            self.wait()?;
        }
    }

    fn lull(&mut self, goal: &Goal) -> Result<Lull> {
        let (board, agent) = (&self.board(&goal.id)?, self.worker.context.actor().name());
        let unmet = self.unmet(board)?;
        let is_wanted =
            |todo: &&Todo| self.is_ours(goal, todo) && !self.given_up.contains(&todo.todo_id);
        if !board.frontier(Some(&agent), &unmet).iter().any(is_wanted) {
            let mut awaited = board
                .todos
                .iter()
                .filter(|todo| is_wanted(todo) && is_worth_waiting_for(board, todo));
            return Ok(
                match awaited.find_map(|todo| board.check_runnable(todo, None, &unmet).err()) {
                    Some(why) => Lull::Waits(why),
                    None => Lull::Ends(self.ending(board)?),
                },
            );
        }
        if let Some((_, why)) = self.failures.last().filter(|_| self.is_executor_suspended) {
            return Ok(Lull::Ends((Stop::Failures, why.clone())));
        }
        if self.turn_count >= self.settings.max_turns {
            let why = Error::new(
                Code::LimitExceeded,
                format!("{} turn(s) ran", self.turn_count),
                "Run it again, or raise --max-turns.",
            );
            return Ok(Lull::Ends((Stop::MaxTurns, why)));
        }
        Ok(self
            .worker
            .storage
            .quota_use(goal)?
            .check_free(&goal.id)
            .map_or_else(|why| Lull::Ends((Stop::Quota, why)), |()| Lull::BacksOff))
    }

    /// The last failure, ignoring turns that were since resumed successfully or wait at a gate.
    fn standing_failure(&self, board: &Board) -> Result<Option<Error>> {
        for (turn_id, why) in self.failures.iter().rev() {
            let turn = turn_id
                .as_ref()
                .map(|id| self.worker.history.turn(None, id))
                .transpose()?;
            let is_resolved = turn.is_some_and(|turn| {
                let is_gated = board.gates.iter().any(|gate| gate.blocks(&turn.todo_id));
                !TurnReport::of(&turn, false).failed() || (turn.is_live() && is_gated)
            });
            if !is_resolved {
                return Ok(Some(why.clone()));
            }
        }
        Ok(None)
    }

    fn ending(&mut self, board: &Board) -> Result<Ending> {
        if let Some(failure) = self.standing_failure(board)? {
            return Ok((Stop::Failures, failure));
        }
        let (agent, unmet) = (&self.worker.context.actor().name(), &self.unmet(board)?);
        let for_another = |todo: &Todo| {
            Error::new(
                Code::Usage,
                format!("{} needs another executor", todo.todo_id),
                NEEDS_EXECUTOR,
            )
        };
        let (why, waits_for_gate) = match &self.settings.request.todo_id {
            Some(id) => match current(self.worker.storage.store()?, board, id)? {
                Todo {
                    status: TodoStatus::Done,
                    ..
                } => (
                    Error::new(
                        Code::NotRunnable,
                        format!("{id} is done"),
                        "Ask `loopx quota should-run` what is next.",
                    ),
                    false,
                ),
                todo => {
                    let refusal = board.check_runnable(&todo, Some(agent), unmet).err();
                    (
                        refusal.unwrap_or_else(|| for_another(&todo)),
                        board.waits_for_gate(&todo),
                    )
                }
            },
            None => match (
                board.why_idle(agent, unmet),
                board.frontier(Some(agent), unmet).first(),
            ) {
                (idle, Some(todo)) if !idle.waits_for_gate => (for_another(todo), false),
                (idle, _) => (idle.refusal, idle.waits_for_gate),
            },
        };
        Ok((
            if waits_for_gate {
                Stop::Gate
            } else {
                Stop::Idle
            },
            why,
        ))
    }
}
