//! Turns that an agent works on itself: it begins, works under the claim's lease, and submits.

use loopx_api::{BeginTurn, JsonText, SubmitTurn, TurnReply, TurnReport};
use loopx_kernel::turn::{Candidate, Executor, ResultKind, ResultScanner, Turn};
use loopx_kernel::{Code, Error, Result, digest, safety};
use serde_json::{Value, json};

use super::admission::{Admission, TurnRequest, turn_id_taken};
use super::driver::TurnEngine;
use super::history::TurnHistory;
use crate::context::RequestContext;
use crate::evidence::Evidence;
use crate::storage::Storage;
use crate::todos::records::check_resume;

/// The error for a submitted result that cannot be used.
fn unusable(why: &str) -> Error {
    let hint = "`loopx schema turn_candidate_v0` describes it. The turn is still open.";
    let message = format!("the candidate is not usable: {}", safety::scrub(why, 300));
    Error::invalid(message, hint)
}

/// The result that the request gives, whole or field by field.
fn submitted_value(request: &SubmitTurn) -> Result<Value> {
    let SubmitTurn {
        result_kind,
        summary,
        evidence,
        ..
    } = request.clone();
    let Some(JsonText(json)) = &request.candidate else {
        let kind = result_kind.unwrap_or(ResultKind::ValidatedCompletion);
        return Ok(json!(Candidate {
            evidence,
            ..Candidate::new(kind, summary.unwrap_or_default())
        }));
    };
    if result_kind.is_some() || summary.is_some() || evidence.is_some() {
        let message = "`candidate` is the whole result, and other parts of one were given too";
        let hint = "Put them inside `candidate`.";
        return Err(Error::new(Code::Usage, message, hint));
    }
    let found = ResultScanner::scan(Candidate::FIELD, json).map_err(|why| unusable(&why))?;
    found.ok_or_else(|| unusable("it has no `result_kind`"))
}

/// Carries out `turn begin` and `turn submit`.
pub struct AgentTurns<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) evidence: &'a Evidence<'a>,
    pub(crate) engine: &'a TurnEngine<'a>,
    pub(crate) history: &'a TurnHistory<'a>,
    pub(crate) admission: &'a Admission<'a>,
}

handles!(AgentTurns: BeginTurn => begin, SubmitTurn => submit);

impl AgentTurns<'_> {
    /// The reply has no input for a turn that was submitted already.
    fn begin(&self, begin: BeginTurn) -> Result<TurnReply> {
        let request = &TurnRequest {
            goal_id: begin.goal_id,
            todo_id: begin.todo_id,
            turn_id: begin.turn_id,
            timeout_seconds: begin.lease.map(|lease| lease.seconds),
            ..TurnRequest::default()
        };
        let (turn_id, _lock) = self.admission.lock_turn_id(request.turn_id.as_ref())?;
        let executor = Executor::Agent(self.context.actor().name());
        let turn = match self.admission.existing_turn(&turn_id, request)? {
            Some(turn) if turn.executor != executor => return Err(turn_id_taken(&turn)),
            Some(turn) => turn,
            None => self
                .admission
                .open_turn(&turn_id, Ok(Some(executor)), request)?,
        };
        let mut driver = self.engine.driver(turn)?;
        driver.abandon_if_lapsed()?;
        if !driver.turn.awaits_submission() {
            return Ok(driver.drive()?.into());
        }
        if !driver.has_started() {
            driver.list_files()?;
        }
        Ok(TurnReply {
            turn: TurnReport::of(&driver.turn, false),
            input: Some(driver.input(None)?.into()),
        })
    }

    fn submit(&self, request: SubmitTurn) -> Result<TurnReply> {
        let (goal_id, turn_id) = (request.goal_id.as_ref(), &request.turn_id);
        let mut result = submitted_value(&request)?;
        let private_text = crate::texts::take_private_text(
            &mut result,
            &self.engine.registry.credentials().secrets,
        );
        let turn = self.history.turn(goal_id, turn_id)?;
        if turn.executor != Executor::Agent(self.context.actor().name()) {
            return Err(turn_id_taken(&turn));
        }

        let candidate = self
            .evidence
            .candidate_from(result, self.context.location.tree())
            .map_err(|why| unusable(&why))?;
        let _lock = self.admission.lock_turn_id(Some(turn_id))?;
        let mut driver = self.engine.driver(self.history.turn(goal_id, turn_id)?)?;
        driver.abandon_if_lapsed()?;
        if driver.turn.awaits_submission() {
            self.check_wait(&driver.turn, &candidate)?;
            driver.progress.private_text = private_text;
            driver.take_submission(candidate)?;
        } else if driver
            .progress
            .submitted
            .as_ref()
            .is_some_and(|earlier| *earlier != digest::of_json(&candidate))
        {
            let message = format!("turn {turn_id} was already submitted with another candidate");
            return Err(Error::new(Code::Conflict, message, "Begin a new turn."));
        }
        driver.drive().map(TurnReply::from)
    }

    /// Refuses a bad `wait` while the turn is still open, so that the agent can correct it.
    fn check_wait(&self, turn: &Turn, candidate: &Candidate) -> Result<()> {
        if candidate.result_kind != ResultKind::Wait {
            return Ok(());
        }
        let store = self.storage.store()?;
        let board = store.board(&turn.goal_id, self.context.now())?;
        let is_gated = board.gates.iter().any(|gate| gate.blocks(&turn.todo_id));
        match &candidate.resume {
            None if is_gated => Ok(()),
            None => Err(unusable("`wait` needs a `resume` condition")),
            Some(resume) => check_resume(store, &turn.goal_id, resume)
                .and_then(|()| board.check_no_cycle(&turn.todo_id, resume.todo()))
                .map_err(|error| unusable(&error.message)),
        }
    }
}
