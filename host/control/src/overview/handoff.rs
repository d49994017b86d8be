//! What whoever takes over needs to know: the handoff packet, and hints on what to try first.

use loopx_kernel::hints::{self, HINTS_SCHEMA, Hint};
use loopx_kernel::pack::view::Lane;
use loopx_kernel::registry::Goal;
use loopx_kernel::result_event::{ResultEvent, TerminalState};
use loopx_kernel::safety::{MAX_PROSE, clip, scrub};
use loopx_kernel::todo::Board;
use loopx_kernel::{Object, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::OwnerAction;
use super::board::{BoardItem, ValidationMap};
use crate::Project;

const LISTED: usize = 20;

/// `handoff_packet_v0`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Handoff {
    /// Always `handoff_packet_v0`.
    pub schema_version: &'static str,
    pub goal_id: String,
    pub objective: String,
    pub current_state: String,
    /// The first twenty unfinished todos.
    pub todos: Vec<BoardItem>,
    pub validation: ValidationMap,
    pub risks: Vec<String>,
    pub next_action: String,
    pub stop_condition: String,
    pub write_scope: Vec<String>,
    pub owner_actions: Vec<OwnerAction>,
    /// What each enabled pack adds, in its own words.
    pub packs: Vec<PackHandoff>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct PackHandoff {
    pub pack: String,
    pub lanes: Vec<Lane>,
    pub fields: Object,
}

/// `reward_style_hint_preview`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct HintPreview {
    /// Always `reward_style_hint_preview`.
    pub schema_version: &'static str,
    pub goal_id: String,
    /// Only todos that could run anyway, the most promising first.
    pub hints: Vec<Hint>,
}

impl Project {
    pub fn handoff(&self, goal: &Goal) -> Result<Handoff> {
        let board = self.board(goal)?;
        let lacks = self.lacks(&board)?;
        let status = self.status_given(
            goal,
            &board,
            self.actor().name(),
            &lacks,
            self.owner_actions(&board)?,
        )?;
        let views = self.pack_views(goal, false)?;
        let broken = views.iter().filter_map(|view| view.error.clone());
        let risks = self.risks(&board)?.into_iter().chain(broken).collect();
        let slots = status.quota.remaining_slots.map_or(String::new(), |left| {
            format!("the {left} free slot(s) are spent, ")
        });
        Ok(Handoff {
            schema_version: "handoff_packet_v0",
            goal_id: goal.id.clone(),
            objective: scrub(&goal.objective, MAX_PROSE),
            current_state: format!(
                "{}. Done: {}. Blocked: {}",
                status.happened.trim_end_matches('.'),
                status.counts.done,
                status.blocked
            ),
            todos: self
                .items_given(&board, 0, &lacks)?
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
        let results = self.store()?.ended::<ResultEvent>(&board.goal_id, LISTED)?;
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
        let stopped = self.stopped_turns(board).into_iter();
        let stopped =
            stopped.map(|turn| format!("Turn {} stopped before it finished.", turn.turn_id));
        Ok(failures
            .take(3)
            .chain(unchecked.take(3))
            .chain(stopped)
            .collect())
    }

    pub fn hints(&self, goal: &Goal) -> Result<HintPreview> {
        let (board, actor) = (self.board(goal)?, self.actor());
        let runnable = board.frontier(Some(actor.name()), &self.lacks(&board)?);
        let waiting_on = |id: &str| board.waiting_for(id).count();
        let mut hints = hints::rank(&runnable, &self.store()?.ended(&goal.id, 500)?, waiting_on);
        hints.truncate(LISTED);
        Ok(HintPreview {
            schema_version: HINTS_SCHEMA,
            goal_id: goal.id.clone(),
            hints,
        })
    }
}
