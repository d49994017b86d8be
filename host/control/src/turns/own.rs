//! Turns that an agent works on itself: it begins, works under the claim's lease, and submits.

use loopx_kernel::turn::{Candidate, Executor, ResultKind, Turn};
use loopx_kernel::{Code, Error, Result, digest};

use super::admission::taken;
use super::candidate::unusable;
use super::driver::Driver;
use super::{TurnInput, TurnReport, TurnRequest};
use crate::Project;
use crate::todos::check_resume;

impl Project {
    /// There is no input for a turn that was submitted already.
    pub fn begin_turn(&self, request: &TurnRequest) -> Result<(TurnReport, Option<TurnInput>)> {
        let (turn_id, _lock) = self.hold_turn(request.turn_id.as_deref())?;
        let executor = Executor::Agent(self.actor().name().into());
        let turn = match self.same_turn(&turn_id, request)? {
            Some(turn) if turn.executor != executor => return Err(taken(&turn)),
            Some(turn) => turn,
            None => self.open_turn(&turn_id, Ok(Some(executor)), request)?,
        };
        let mut driver = Driver::load(self, turn)?;
        driver.abandon_if_lapsed()?;
        if !driver.turn.awaits_submission() {
            return Ok((driver.drive()?, None));
        }
        if !driver.has_started() {
            driver.note_workspace()?;
        }
        Ok((TurnReport::of(&driver.turn, false), Some(driver.input()?)))
    }

    pub fn submit_turn(
        &self,
        goal_id: Option<&str>,
        turn_id: &str,
        candidate: Candidate,
    ) -> Result<TurnReport> {
        let turn = self.turn(goal_id, turn_id)?;
        if turn.executor != Executor::Agent(self.actor().name().into()) {
            return Err(taken(&turn));
        }
        let candidate = serde_json::to_value(candidate).map_err(Error::internal)?;
        let candidate = self
            .candidate_from(candidate)
            .map_err(|why| unusable(&why))?;
        let _lock = self.hold_turn(Some(turn_id))?;
        let mut driver = Driver::load(self, self.turn(goal_id, turn_id)?)?;
        driver.abandon_if_lapsed()?;
        if driver.turn.awaits_submission() {
            self.check_wait(&driver.turn, &candidate)?;
            driver.take_submission(candidate)?;
        } else if driver
            .work
            .submitted
            .as_ref()
            .is_some_and(|earlier| *earlier != digest::of_json(&candidate))
        {
            let message = format!("turn {turn_id} was already submitted with another candidate");
            return Err(Error::new(Code::Conflict, message, "Begin a new turn."));
        }
        driver.drive()
    }

    /// An agent that is still there can mend its `wait`, so a bad one does not cost it the turn.
    fn check_wait(&self, turn: &Turn, candidate: &Candidate) -> Result<()> {
        let store = self.store()?;
        let board = store.board(&turn.goal_id, self.now())?;
        let is_gated = board.gates.iter().any(|gate| gate.blocks(&turn.todo_id));
        match &candidate.resume {
            _ if candidate.result_kind != ResultKind::Wait => Ok(()),
            None if is_gated => Ok(()),
            None => Err(unusable("`wait` needs a `resume` condition")),
            Some(resume) => check_resume(store, &turn.goal_id, resume)
                .and_then(|()| board.check_no_cycle(&turn.todo_id, resume))
                .map_err(|error| unusable(&error.message)),
        }
    }
}
