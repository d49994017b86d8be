//! Finishing the turns whose process has died.

use loopx_api::{ResumeReply, ResumeTurns, TurnReport};
use loopx_kernel::Result;
use loopx_kernel::intent::{Intent, IntentState};
use loopx_kernel::record::Record;
use loopx_kernel::registry::Goal;
use loopx_kernel::todo::{Board, TodoStatus};
use loopx_kernel::turn::{Candidate, Executor, ResultKind, Turn};
use loopx_store::files::Lock;

use super::driver::{Driver, TurnEngine};
use super::history::TurnHistory;
use super::locks::{agent_is_working, lock_if_stopped, lock_turn, stopped_turns};
use crate::change_sets::ChangeSets;
use crate::context::RequestContext;
use crate::goals::Goals;
use crate::outside::dispatch::Dispatcher;
use crate::storage::Storage;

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
        self.close_unfinished()
    }
}

/// Whether the turn has stalled, and can only go on once the owner has decided a gate.
fn waits_for_gate(board: &Board, turn: &Turn) -> bool {
    turn.result_kind.is_some()
        && board
            .todo(&turn.todo_id)
            .is_some_and(|todo| board.blocking_gate(todo).is_some())
}

/// Finishes stopped turns.
pub struct Recovery<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) dispatcher: &'a Dispatcher<'a>,

    pub(crate) engine: &'a TurnEngine<'a>,
    pub(crate) history: &'a TurnHistory<'a>,
    pub(crate) change_sets: &'a ChangeSets<'a>,
}

handles!(Recovery: ResumeTurns => resume);

impl Recovery<'_> {
    /// Finishes each stopped turn that is `wanted`. It never starts a turn's executor command.
    fn finish_stopped(
        &self,
        goal: &Goal,
        wanted: impl Fn(&Board, &Turn) -> bool,
    ) -> Result<Vec<TurnReport>> {
        self.change_sets.finish_pending_move()?;
        let (store, mut reports) = (self.storage.store()?, Vec::new());
        if store.live::<Turn>(&goal.id)?.is_empty() {
            return Ok(reports);
        }
        let board = self.storage.front(&goal.id, None)?;
        for seen in &board.turns {
            let Some(_lock) = lock_if_stopped(self.context, &board, seen)? else {
                continue;
            };
            let turn: Turn = store.get(&seen.turn_id)?;
            if !turn.is_live() || !wanted(&board, &turn) {
                continue;
            }
            let mut driver = self.engine.driver(turn)?;
            match &driver.turn.executor {
                _ if !driver.turn.completed_phases.is_empty() => {}
                Executor::Pack(_) => {}
                Executor::Agent(_) => driver.abandon_if_lapsed()?,
                Executor::Named(_) | Executor::Command(_) => {
                    driver.abandon_cut_off("loopx was stopped before the executor finished")?
                }
            }
            // Its agent may have renewed the lease since the board was read.
            if !driver.turn.awaits_submission() {
                reports.push(driver.drive()?);
            }
        }
        Ok(reports)
    }

    /// Frees the todos and slots of stopped turns whose executor gave no result. It runs no
    /// command.
    pub(crate) fn close_abandoned_turns(&self, goal: &Goal) -> Result<Vec<TurnReport>> {
        self.finish_stopped(goal, |_, turn| {
            turn.completed_phases.is_empty() && !matches!(turn.executor, Executor::Pack(_))
        })
    }

    /// Finishes whatever a crash left in the goal: moves of files, writes and turns. It passes over
    /// a turn that waits for a gate, unless `with_gated`.
    fn reconcile(&self, goal: &Goal, with_gated: bool) -> Result<Vec<TurnReport>> {
        self.dispatcher.recover_writes(&goal.id)?;
        self.finish_stopped(goal, |board, turn| {
            with_gated || !waits_for_gate(board, turn)
        })
    }

    /// Whether `catch_up` has anything to do.
    pub(crate) fn has_leftovers(&self, board: &Board) -> Result<bool> {
        let is_cut_off = |write: &Intent| {
            matches!(
                write.receipt.state,
                IntentState::Pending | IntentState::Dispatching
            ) && !Lock::is_held(&self.context.local().lock(write.id()))
        };
        Ok(stopped_turns(self.context, board)
            .iter()
            .any(|turn| !waits_for_gate(board, turn))
            || self
                .storage
                .store()?
                .live(&board.goal_id)?
                .iter()
                .any(is_cut_off)
            || (self.change_sets.pending_move()?.is_some()
                && !Lock::is_held(&self.change_sets.lock_file())))
    }

    /// Reconciles the goal before new work starts. A failure is only a warning.
    pub(crate) fn catch_up(&self, goal: &Goal) -> Result<()> {
        match self.reconcile(goal, false) {
            Ok(reports) => reports.iter().for_each(|report| {
                self.context.warn(format!(
                    "turn {} had stopped; resumed, it gave {}",
                    report.turn_id,
                    report.outcome()
                ))
            }),
            Err(error) if self.context.envelope.cancellation.is_cancelled() => return Err(error),
            Err(error) => self
                .context
                .warn(format!("a stopped turn was not resumed: {error}")),
        }
        Ok(())
    }

    fn resume(&self, ResumeTurns { turn_id, goal_id }: ResumeTurns) -> Result<ResumeReply> {
        let Some(turn_id) = turn_id else {
            let goal = self.goals.goal(goal_id.as_ref())?;
            return Ok(ResumeReply::All {
                turns: self.reconcile(&goal, true)?,
            });
        };
        self.history.turn(goal_id.as_ref(), &turn_id)?;
        self.storage.require_registry()?;
        self.change_sets.finish_pending_move()?;
        let _lock = lock_turn(self.context, &turn_id)?;
        // Read it again, as it may have gone on while another process held the lock.
        let mut driver = self.engine.driver(self.storage.store()?.get(&turn_id)?)?;
        driver.abandon_if_lapsed()?;
        Ok(ResumeReply::One(Box::new(driver.drive()?.into())))
    }
}
