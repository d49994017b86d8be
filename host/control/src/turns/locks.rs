//! Tells the turns that someone is working on from those that have stopped.

use loopx_kernel::todo::Board;
use loopx_kernel::turn::Turn;
use loopx_kernel::{Code, Error, Result, TurnId};
use loopx_store::files::Lock;

use crate::context::RequestContext;

/// Waits for the turn's lock. A turn is running for as long as some process holds it.
pub(super) fn lock_turn(context: &RequestContext<'_>, turn_id: &TurnId) -> Result<Lock> {
    let path = context.local().turn_file(turn_id, "lock");
    match Lock::attempt(&path)? {
        Some(lock) => Ok(lock),
        // Waiting here would deadlock: the turn waits for the executor that sent this request.
        None if context.envelope.turn_id.as_ref() == Some(turn_id) => {
            let message = format!("this command runs inside turn {turn_id}");
            let hint = "Print the turn's result, and exit.";
            Err(Error::new(Code::Conflict, message, hint))
        }
        None => Lock::wait(&path),
    }
}

/// A turn that an agent began has no process. It runs for as long as the agent holds the todo.
pub(super) fn agent_is_working(board: &Board, turn: &Turn) -> bool {
    let claim = board
        .todo(&turn.todo_id)
        .and_then(|todo| todo.claim.as_ref());
    turn.awaits_submission() && claim.is_some_and(|claim| claim.agent_id == turn.agent_id)
}

/// Takes the turn's lock, if nobody is working on it.
pub(super) fn lock_if_stopped(
    context: &RequestContext<'_>,
    board: &Board,
    turn: &Turn,
) -> Result<Option<Lock>> {
    if agent_is_working(board, turn) {
        return Ok(None);
    }
    Lock::attempt(&context.local().turn_file(&turn.turn_id, "lock"))
}

/// The unfinished turns that nobody is working on.
pub fn stopped_turns<'b>(context: &RequestContext<'_>, board: &'b Board) -> Vec<&'b Turn> {
    let has_stopped = |turn: &&Turn| matches!(lock_if_stopped(context, board, turn), Ok(Some(_)));
    board.turns.iter().filter(has_stopped).collect()
}
