//! Whether an agent should run now, what, and why.

use loopx_api::{AskShouldRun, GetQuota, QuotaReply, ShouldRun};
use loopx_kernel::actor::OPERATOR;
use loopx_kernel::goal::GoalStatus;
use loopx_kernel::registry::Goal;
use loopx_kernel::safety::clip;
use loopx_kernel::todo::{Board, Todo, UnmetPrerequisite};
use loopx_kernel::{AgentId, Error, Result, TodoId};

use super::inbox::InboxNotices;
use crate::context::RequestContext;
use crate::goals::Goals;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;
use crate::todos::monitors::Monitors;
use crate::turns::admission::default_executor;
use crate::turns::locks::stopped_turns;
use crate::turns::prerequisites::Prerequisites;
use crate::turns::recovery::Recovery;

/// Carries out the `quota` verbs.
pub struct Advisor<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) monitors: &'a Monitors<'a>,
    pub(crate) prerequisites: &'a Prerequisites<'a>,
    pub(crate) recovery: &'a Recovery<'a>,
    pub(crate) notices: &'a InboxNotices<'a>,
}

handles!(Advisor: AskShouldRun => should_run, GetQuota => quota);

impl Advisor<'_> {
    fn quota(&self, request: GetQuota) -> Result<QuotaReply> {
        let goal = self.goals.goal(request.goal_id.as_ref())?;
        Ok(QuotaReply {
            quota: self.storage.quota_use(&goal)?,
        })
    }
    /// Polls monitored work first, so that an agent that asks in a loop sees it end.
    fn should_run(&self, request: AskShouldRun) -> Result<ShouldRun> {
        let goal = &self.goals.goal(request.goal_id.as_ref())?;
        self.recovery.close_abandoned_turns(goal)?;
        self.monitors.wake_monitors(goal)?;
        let board = self.storage.front(&goal.id, None)?;
        let advice = self.advise(
            goal,
            &board,
            &self.context.actor().name(),
            &self.prerequisites.unmet(&board)?,
        )?;
        Ok(ShouldRun {
            inbox: self.notices.inbox_notice(goal)?,
            ..advice
        })
    }

    pub(super) fn advise(
        &self,
        goal: &Goal,
        board: &Board,
        agent: &AgentId,
        unmet: &[UnmetPrerequisite],
    ) -> Result<ShouldRun> {
        let quota = self.storage.quota_use(goal)?;
        let is_free = |todo_id: &TodoId| {
            board
                .todo(todo_id)
                .is_none_or(|todo| board.blocking_gate(todo).is_none())
        };
        let stopped = stopped_turns(self.context, board)
            .into_iter()
            .find(|turn| is_free(&turn.todo_id));
        // An agent that has lost its context is led back to the turn that it began.
        let begun = board.turns.iter().find(|turn| {
            turn.awaits_submission() && turn.agent_id == *agent && is_free(&turn.todo_id)
        });
        let todo = stopped
            .or(begun)
            .and_then(|turn| board.todo(&turn.todo_id))
            .or_else(|| board.frontier(Some(agent), unmet).first().copied());
        // Over MCP the server knows who calls.
        let me = if *agent == OPERATOR || !self.context.has_shell() {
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
            (None, None, None) => Err(board.why_idle(agent, unmet).refusal),
            (None, None, Some(todo)) => quota
                .check_free(&goal.id)
                .and_then(|()| self.first_step(goal, todo, &me)),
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
    fn first_step(&self, goal: &Goal, todo: &Todo, me: &str) -> Result<(String, String)> {
        let id = &todo.todo_id;
        let reason = format!("{id} is first in line, and a slot is free");
        let run = format!("loopx turn run --todo-id {id}{me}");
        Ok(match (&todo.pack, self.context.has_shell()) {
            (_, true) if default_executor(goal, todo).is_some() => (reason, run),
            (None, true) => (reason, run + " -- COMMAND"),
            // A caller without a shell is its own executor.
            (None, false) => (reason, format!("loopx turn begin --todo-id {id}")),
            // A pack drafts the work that it cannot do itself.
            (Some(_), true) if todo.key.is_some() => (reason, run + " -- COMMAND"),
            (Some(_), true) => (reason, run),
            // Only `turn run` lets the pack take its step. This caller cannot look up the
            // executors' names.
            (Some(_), false) => {
                let names: Vec<String> =
                    self.registry.current()?.executors.keys().cloned().collect();
                let named = format!(
                    "add --executor (one of: {}), or ",
                    clip(&names.join(", "), 200)
                );
                let named = if names.is_empty() { "" } else { &named };
                (
                    format!(
                        "{reason}. If its pack leaves the work to an executor, {named}use `loopx \
                         turn begin`"
                    ),
                    run,
                )
            }
        })
    }
}
