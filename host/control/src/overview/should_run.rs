//! Whether an agent should run now, what, and why.

use loopx_kernel::actor::OPERATOR;
use loopx_kernel::goal::GoalStatus;
use loopx_kernel::registry::Goal;
use loopx_kernel::safety::clip;
use loopx_kernel::todo::{Board, Lack, Todo};
use loopx_kernel::{Code, Error, Result, quota::QuotaUse};
use schemars::JsonSchema;
use serde::Serialize;

use super::InboxNotice;
use crate::Project;
use crate::turns::nothing_to_run;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ShouldRun {
    pub should_run: bool,
    pub goal_id: String,
    /// Left out while the goal is active.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal_status: Option<GoalStatus>,
    /// What to run; also given when only quota stands in the way.
    pub todo_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    pub reason: String,
    /// The error code that `turn run` would give.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason_code: Option<Code>,
    /// When it should run, the command; else what would change that.
    pub next: String,
    pub quota: QuotaUse,
    /// Requests cost no slot, and do not change `should_run`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inbox: Option<InboxNotice>,
}

impl Project {
    /// Looks at monitored work first, so that an agent that asks in a loop sees it end.
    pub fn should_run(&self, goal: &Goal) -> Result<ShouldRun> {
        self.close_abandoned_turns(goal)?;
        self.wake_monitors(goal)?;
        let board = self.board(goal)?;
        let advice = self.advise(goal, &board, self.actor().name(), &self.lacks(&board)?)?;
        Ok(ShouldRun {
            inbox: self.inbox_notice(goal)?,
            ..advice
        })
    }

    pub(super) fn advise(
        &self,
        goal: &Goal,
        board: &Board,
        agent: &str,
        lacks: &[Lack],
    ) -> Result<ShouldRun> {
        let quota = self.quota(goal)?;
        let is_free = |todo_id: &str| {
            board
                .todo(todo_id)
                .is_none_or(|todo| board.blocking_gate(todo).is_none())
        };
        let stopped = self
            .stopped_turns(board)
            .into_iter()
            .find(|turn| is_free(&turn.todo_id));
        // An agent that has lost its context is led back to the turn that it began.
        let begun = board.turns.iter().find(|turn| {
            turn.awaits_submission() && turn.agent_id == agent && is_free(&turn.todo_id)
        });
        let todo = stopped
            .or(begun)
            .and_then(|turn| board.todo(&turn.todo_id))
            .or_else(|| board.frontier(Some(agent), lacks).first().copied());
        // Over MCP the server knows who calls.
        let me = if agent == OPERATOR || self.confined {
            String::new()
        } else {
            format!(" --agent-id {agent}")
        };
        let advice: Result<(String, String), Error> = match (stopped, begun, todo) {
            (Some(turn), ..) => Ok((
                format!("turn {} stopped before it finished", turn.turn_id),
                format!("loopx turn resume --turn-id {}{me}", turn.turn_id),
            )),
            (None, Some(turn), _) => Ok((
                format!("turn {} is begun, and waits for your result", turn.turn_id),
                format!("loopx turn submit --turn-id {}{me}", turn.turn_id),
            )),
            (None, None, None) => Err(nothing_to_run(board, agent, lacks)),
            (None, None, Some(todo)) => quota
                .check_free(&goal.id)
                .and_then(|()| self.first_step(todo, &me)),
        };
        let reason_code = advice.as_ref().err().map(|refusal| refusal.code);
        let (reason, next) =
            advice.unwrap_or_else(|refusal| (clip(&refusal.message, 200), refusal.hint));
        Ok(ShouldRun {
            should_run: reason_code.is_none(),
            goal_id: goal.id.clone(),
            goal_status: Some(board.status).filter(|status| *status != GoalStatus::Active),
            todo_id: todo.map(|todo| todo.todo_id.clone()),
            text: todo.map(|todo| clip(&todo.text, 200)),
            reason,
            reason_code,
            next,
            quota,
            inbox: None,
        })
    }

    /// The reason and the command for a new turn on `todo`. `me` names the caller.
    fn first_step(&self, todo: &Todo, me: &str) -> Result<(String, String)> {
        let id = &todo.todo_id;
        let reason = format!("{id} is first in line, and a slot is free");
        let run = format!("loopx turn run --todo-id {id}{me}");
        Ok(match (&todo.pack, self.confined) {
            (None, false) => (reason, run + " -- COMMAND"),
            // A caller without a shell is its own executor.
            (None, true) => (reason, format!("loopx turn begin --todo-id {id}")),
            (Some(_), false) => (reason, run),
            // Only `turn run` lets the pack take its step. This caller cannot look up the executors' names.
            (Some(_), true) => {
                let names: Vec<String> = self.registry()?.executors.keys().cloned().collect();
                let named = format!(
                    "add --executor (one of: {}), or ",
                    clip(&names.join(", "), 200)
                );
                let named = if names.is_empty() { "" } else { &named };
                (
                    format!(
                        "{reason}. If its pack leaves the work to an executor, {named}use `loopx turn begin`"
                    ),
                    run,
                )
            }
        })
    }
}
