//! What whoever takes over needs to know: the handoff packet, and hints on what to try first.

use std::collections::BTreeMap;

use loopx_api::{
    BoardItem, GetHandoff, GetHints, Handoff, HintPreview, PackHandoff, ValidationMap,
};
use loopx_kernel::hints::{self, HINTS_SCHEMA};
use loopx_kernel::private_text::title_of;
use loopx_kernel::result_event::{ResultEvent, TerminalState};
use loopx_kernel::safety::clip;
use loopx_kernel::todo::{Board, Todo};
use loopx_kernel::{Result, TodoId};

use super::board::Boards;
use super::status::Statuses;
use crate::context::RequestContext;
use crate::goals::Goals;
use crate::packs::views::PackViews;
use crate::storage::Storage;
use crate::turns::locks::stopped_turns;
use crate::turns::prerequisites::Prerequisites;

const LISTED: usize = 20;

/// Carries out `handoff` and `hints`.
pub struct Handoffs<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) prerequisites: &'a Prerequisites<'a>,
    pub(crate) pack_views: &'a PackViews<'a>,
    pub(crate) boards: &'a Boards<'a>,
    pub(crate) statuses: &'a Statuses<'a>,
}

handles!(Handoffs: GetHandoff => handoff, GetHints => hints);

impl Handoffs<'_> {
    fn handoff(&self, request: GetHandoff) -> Result<Handoff> {
        let goal = &self.goals.goal(request.goal_id.as_ref())?;
        let board =
            self.storage
                .store()?
                .front_of_length(&goal.id, self.context.now(), None, LISTED)?;
        let unmet = self.prerequisites.unmet(&board)?;
        let status = self.statuses.status_for(
            goal,
            &board,
            &self.context.actor().name(),
            &unmet,
            self.statuses.owner_actions(&board)?,
        )?;
        let views = self.pack_views.pack_views(goal, false)?;
        let broken = views.iter().filter_map(|view| view.error.clone());
        let risks = self.risks(&board)?.into_iter().chain(broken).collect();
        let slots = status.quota.remaining_slots.map_or(String::new(), |left| {
            format!("the {left} free slot(s) are spent, ")
        });
        Ok(Handoff {
            schema_version: "handoff_packet_v0",
            goal_id: goal.id.clone(),
            objective: title_of(&goal.objective),
            current_state: format!(
                "{}. Done: {}. Blocked: {}",
                status.happened.trim_end_matches('.'),
                status.counts.done,
                status.blocked
            ),
            todos: self
                .boards
                .board_items(&board, 0, &unmet)?
                .into_iter()
                .take(LISTED)
                .map(|item| BoardItem {
                    text: clip(&item.text, 200),
                    ..item
                })
                .collect(),
            validation: ValidationMap::of(board.todos.iter().take(LISTED)),
            risks,
            next_action: status.next,
            stop_condition: format!(
                "Stop when {slots}a gate blocks the work, or no todo is runnable."
            ),
            write_scope: goal.write_scope.clone(),
            owner_actions: status.owner_actions,
            packs: views
                .into_iter()
                .map(|shown| PackHandoff {
                    pack: shown.pack,
                    lanes: shown.view.lanes,
                    fields: shown.view.handoff,
                })
                .collect(),
        })
    }

    fn risks(&self, board: &Board) -> Result<Vec<String>> {
        let results = self
            .storage
            .store()?
            .ended::<ResultEvent>(&board.goal_id, LISTED)?;
        let failures = results
            .iter()
            .filter(|event| event.terminal_state == TerminalState::Failed)
            .filter_map(|event| {
                let unfinished = board.todo(event.todo_id.as_ref()?)?;
                Some(format!(
                    "{} failed lately: {}",
                    unfinished.todo_id,
                    clip(&event.summary, 160)
                ))
            });
        let unchecked = board.todos.iter().filter(|todo| todo.validation.is_none());
        let unchecked = unchecked.map(|todo| format!("{} names no validation.", todo.todo_id));
        let stopped = stopped_turns(self.context, board).into_iter();
        let stopped =
            stopped.map(|turn| format!("Turn {} stopped before it finished.", turn.turn_id));
        Ok(failures
            .take(3)
            .chain(unchecked.take(3))
            .chain(stopped)
            .collect())
    }

    fn hints(&self, request: GetHints) -> Result<HintPreview> {
        let goal = &self.goals.goal(request.goal_id.as_ref())?;
        let (board, actor) = (self.storage.board(&goal.id)?, self.context.actor());
        let runnable = board.frontier(Some(&actor.name()), &self.prerequisites.unmet(&board)?);
        let mut waiter_counts = BTreeMap::new();
        board
            .todos
            .iter()
            .flat_map(Todo::awaited)
            .for_each(|id| *waiter_counts.entry(id).or_default() += 1);
        let waiting_on = |id: &TodoId| waiter_counts.get(id).copied().unwrap_or(0);
        let mut hints = hints::rank(
            &runnable,
            &self.storage.store()?.ended(&goal.id, 500)?,
            waiting_on,
        );
        hints.truncate(LISTED);
        Ok(HintPreview {
            schema_version: HINTS_SCHEMA,
            goal_id: goal.id.clone(),
            hints,
        })
    }
}
