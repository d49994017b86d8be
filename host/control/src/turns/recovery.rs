//! Finishing the turns whose process has died.

use loopx_kernel::record::Record;
use loopx_kernel::registry::Goal;
use loopx_kernel::todo::{Board, TodoStatus};
use loopx_kernel::turn::{Candidate, Executor, ResultKind, Turn};
use loopx_kernel::{Code, Result};
use loopx_store::files::Lock;

use super::TurnReport;
use super::driver::Driver;
use crate::Project;

/// An agent's own turn has no process; it lives for as long as the agent holds the todo.
fn agent_is_working(board: &Board, turn: &Turn) -> bool {
    let claim = board
        .todo(&turn.todo_id)
        .and_then(|todo| todo.claim.as_ref());
    turn.awaits_submission() && claim.is_some_and(|claim| claim.agent_id == turn.agent_id)
}

impl Driver<'_> {
    /// Ends an agent's own turn if the agent no longer holds the todo.
    pub fn abandon_if_lapsed(&mut self) -> Result<()> {
        if !self.turn.awaits_submission() || agent_is_working(&self.board()?, &self.turn) {
            return Ok(());
        }
        let todo = self.todo()?;
        if todo.status != TodoStatus::Review {
            return self.abandon("the agent's lease ended before it submitted a result");
        }
        // The owner rejected a gate, which took the claim away.
        self.turn.candidate = Some(Candidate::new(
            ResultKind::ReplanRequired,
            todo.note.unwrap_or_default(),
        ));
        self.close_execution(None)
    }
}

impl Project {
    /// The lock of a turn that nobody is working on.
    fn take_over(&self, board: &Board, turn: &Turn) -> Result<Option<Lock>> {
        if agent_is_working(board, turn) {
            Ok(None)
        } else {
            Lock::attempt(&self.local().turn_file(&turn.turn_id, "lock"))
        }
    }

    /// The unfinished turns that nobody is working on.
    pub fn stopped_turns<'b>(&self, board: &'b Board) -> Vec<&'b Turn> {
        board
            .turns
            .iter()
            .filter(|turn| self.take_over(board, turn).is_ok_and(|lock| lock.is_some()))
            .collect()
    }

    /// Finishes each stopped turn that is `wanted`. Nobody else's command is started for them.
    fn finish_stopped(
        &self,
        goal: &Goal,
        wanted: impl Fn(&Board, &Turn) -> bool,
    ) -> Result<Vec<TurnReport>> {
        let (store, mut reports) = (self.store()?, Vec::new());
        if store.live::<Turn>(&goal.id)?.is_empty() {
            return Ok(reports);
        }
        let board = store.board(&goal.id, self.now())?;
        for seen in &board.turns {
            let Some(_lock) = self.take_over(&board, seen)? else {
                continue;
            };
            let turn: Turn = store.get("turn", &seen.turn_id)?;
            if !turn.is_live() || !wanted(&board, &turn) {
                continue;
            }
            let mut driver = Driver::load(self, turn)?;
            match &driver.turn.executor {
                _ if !driver.turn.completed_phases.is_empty() => {}
                Executor::Pack(_) => {}
                Executor::Agent(_) => driver.abandon_if_lapsed()?,
                Executor::Named(_) | Executor::Command(_) => {
                    driver.abandon("loopx was stopped before the executor finished")?
                }
            }
            // Its agent may have renewed the lease since the board was read.
            if !driver.turn.awaits_submission() {
                reports.push(driver.drive()?);
            }
        }
        Ok(reports)
    }

    /// Frees the todos and slots of stopped turns that have no work to save. It runs no command.
    pub(crate) fn close_abandoned_turns(&self, goal: &Goal) -> Result<()> {
        self.finish_stopped(goal, |_, turn| {
            turn.completed_phases.is_empty() && !matches!(turn.executor, Executor::Pack(_))
        })
        .map(drop)
    }

    /// Brings the goal up to date before a new turn is chosen.
    pub(crate) fn catch_up(&self, goal: &Goal) -> Result<()> {
        let is_gated = |board: &Board, turn: &Turn| {
            turn.result_kind.is_some()
                && board
                    .todo(&turn.todo_id)
                    .is_some_and(|todo| board.blocking_gate(todo).is_some())
        };
        match self
            .recover_writes(&goal.id)
            .and_then(|()| self.finish_stopped(goal, |board, turn| !is_gated(board, turn)))
        {
            Ok(reports) => reports.iter().for_each(|report| {
                self.warn(format!(
                    "turn {} had stopped; resumed, it gave {}",
                    report.turn_id,
                    report.outcome()
                ))
            }),
            Err(error) if error.code == Code::Interrupted => return Err(error),
            Err(error) => self.warn(format!("a stopped turn was not resumed: {error}")),
        }
        self.wake_monitors(goal)
    }

    /// Runs the missing phases of one turn; with none named, of all the goal's stopped turns.
    pub fn resume_turns(
        &self,
        goal_id: Option<&str>,
        turn_id: Option<&str>,
    ) -> Result<Vec<TurnReport>> {
        let Some(turn_id) = turn_id else {
            let goal = self.goal(goal_id)?;
            return self
                .recover_writes(&goal.id)
                .and_then(|()| self.finish_stopped(&goal, |_, _| true));
        };
        let _lock = self.hold_turn(Some(&self.turn(goal_id, turn_id)?.turn_id))?;
        let mut driver = Driver::load(self, self.turn(goal_id, turn_id)?)?;
        driver.abandon_if_lapsed()?;
        Ok(vec![driver.drive()?])
    }
}
