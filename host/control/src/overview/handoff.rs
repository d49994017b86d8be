//! What whoever takes over needs to know: the handoff packet, and hints on what to try first.

use std::collections::BTreeMap;

use loopx_kernel::hints::{self, HINTS_SCHEMA, Hint};
use loopx_kernel::pack::view::Lane;
use loopx_kernel::registry::Goal;
use loopx_kernel::result_event::{ResultEvent, TerminalState};
use loopx_kernel::safety::{MAX_PROSE, clip, scrub};
use loopx_kernel::todo::Resume;
use loopx_kernel::{Object, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::OwnerAction;
use super::board::{BoardItem, Surface};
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
    pub validation: Vec<Surface>,
    pub risks: Vec<String>,
    pub next_action: String,
    pub stop_condition: String,
    pub write_scope: Vec<String>,
    pub owner_actions: Vec<OwnerAction>,
    /// What each enabled pack adds, in its own words.
    pub packs: BTreeMap<String, PackHandoff>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct PackHandoff {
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
        let (status, views) = (self.kernel_status(goal, &board)?, self.pack_views(goal, false)?);
        let results = self.store()?.ended::<ResultEvent>(&goal.id, LISTED)?;
        let failures = results.iter().filter(|event| event.terminal_state == TerminalState::Failed).take(3);
        let failures = failures.filter_map(|event| {
            Some(format!(
                "{} failed lately: {}",
                board.todo(event.todo_id.as_ref()?)?.todo_id,
                clip(&event.summary, 160)
            ))
        });
        let unchecked = board
            .todos
            .iter()
            .filter(|todo| todo.validation.is_none())
            .take(3)
            .map(|todo| format!("{} names no validation.", todo.todo_id));
        let stopped = self
            .stopped_turns(&board)
            .into_iter()
            .map(|turn| format!("Turn {} stopped before it finished.", turn.turn_id));
        let broken = views.iter().filter_map(|view| view.error.clone());
        let slots =
            status.quota.remaining_slots.map_or(String::new(), |left| format!("the {left} free slot(s) are spent, "));
        Ok(Handoff {
            schema_version: "handoff_packet_v0",
            goal_id: goal.id.clone(),
            objective: scrub(&goal.objective, MAX_PROSE),
            current_state: format!("{} Done: {}. Blocked: {}", status.happened, status.counts.done, status.blocked),
            todos: self
                .board_items(&board, 0)?
                .into_iter()
                .take(LISTED)
                .map(|item| BoardItem { text: clip(&item.text, 200), ..item })
                .collect(),
            validation: board.todos.iter().take(LISTED).map(Surface::of).collect(),
            risks: failures.chain(unchecked).chain(stopped).chain(broken).collect(),
            next_action: status.next,
            stop_condition: format!("Stop when {slots}a gate blocks the work, or no todo is runnable."),
            write_scope: goal.write_scope.clone(),
            owner_actions: status.owner_actions,
            packs: views
                .into_iter()
                .map(|shown| (shown.pack, PackHandoff { lanes: shown.view.lanes, fields: shown.view.handoff }))
                .collect(),
        })
    }

    pub fn hints(&self, goal: &Goal) -> Result<HintPreview> {
        let (board, actor) = (self.board(goal)?, self.actor());
        let runnable = board.frontier(Some(actor.name()), &self.lacks(&board)?);
        let waiting_on = |id: &str| {
            board.todos.iter().filter(|todo| todo.resume.as_ref().and_then(Resume::todo) == Some(id)).count()
        };
        let mut hints = hints::rank(&runnable, &self.store()?.ended(&goal.id, 500)?, waiting_on);
        hints.truncate(LISTED);
        Ok(HintPreview { schema_version: HINTS_SCHEMA, goal_id: goal.id.clone(), hints })
    }
}
