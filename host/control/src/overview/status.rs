//! `status_frontstage_plain_language_projection`: a goal on one screen, in ordinary words.

use loopx_kernel::gate::Gate;
use loopx_kernel::goal::GoalStatus;
use loopx_kernel::intent::{Intent, IntentState};
use loopx_kernel::names::name_of;
use loopx_kernel::quota::QuotaUse;
use loopx_kernel::registry::Goal;
use loopx_kernel::result_event::{ResultEvent, TerminalState, ValidationStatus};
use loopx_kernel::safety::{clip, scrub};
use loopx_kernel::todo::{Board, Column, Lack, Todo, TodoStatus};
use loopx_kernel::{Code, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::InboxNotice;
use super::board::{BoardItem, Columns};
use crate::Project;
use crate::packs::views::PackView;

/// How many entries of a list fit on one screen.
const SHOWN: usize = 5;
/// 2,000 bytes, less the reply's envelope.
const JSON_BYTES: usize = 1_980;
const BYTES_A_CARD: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Status {
    /// Always `status_frontstage_plain_language_projection`.
    pub schema_version: &'static str,
    pub goal_id: String,
    pub objective: String,
    pub goal_status: GoalStatus,
    pub happened: String,
    pub blocked: String,
    pub next: String,
    /// The first few things that wait for the owner.
    pub owner_actions: Vec<OwnerAction>,
    pub quota: QuotaUse,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inbox: Option<InboxNotice>,
    pub counts: Columns<usize>,
    /// The first few todos of each column.
    pub board: Columns<Vec<Card>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub packs: Vec<PackView>,
    /// Packs that might help, and are not enabled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suggestions: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Card {
    pub todo_id: String,
    pub text: String,
    /// What holds it up, or who holds it. For a done todo, `validated` or `attested`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct OwnerAction {
    pub what: String,
    pub command: String,
}

/// Clips by bytes, as agents pay for bytes.
fn brief(text: &str, bytes: usize) -> String {
    let fitting = text
        .char_indices()
        .take_while(|(at, _)| *at < bytes)
        .count();
    clip(text, fitting.max(2))
}

impl Status {
    /// For agents: the texts are cut until the JSON of five todos, without packs' cards, is under 2 KB.
    #[must_use]
    pub fn within_budget(&self) -> Self {
        let cards: usize = self
            .board
            .named()
            .iter()
            .map(|(_, cards)| cards.len())
            .sum();
        let budget = JSON_BYTES + BYTES_A_CARD * cards.saturating_sub(SHOWN);
        let mut status = Self {
            packs: Vec::new(),
            ..self.clone()
        };
        for bytes in [96, 72, 56, 44, 32, 24, 16, 8] {
            if serde_json::to_vec(&status).is_ok_and(|json| json.len() <= budget) {
                break;
            }
            let Columns {
                runnable,
                waiting,
                monitoring,
                review,
                done,
            } = &mut status.board;
            let cards = [runnable, waiting, monitoring, review, done]
                .into_iter()
                .flatten();
            let texts = cards
                .flat_map(|card| card.note.iter_mut().chain([&mut card.text]))
                .chain(
                    status
                        .owner_actions
                        .iter_mut()
                        .map(|action| &mut action.what),
                )
                .chain([&mut status.objective, &mut status.happened]);
            texts.for_each(|text| *text = brief(text, bytes));
        }
        Self {
            packs: self.packs.clone(),
            ..status
        }
    }
}

fn card(item: &BoardItem) -> Card {
    let claimed = item
        .claim
        .as_ref()
        .map(|claim| format!("claimed by {}", claim.agent_id));
    let superseded = (item.status == TodoStatus::Superseded).then(|| "superseded".to_owned());
    // The rest is a gate's question, which is among the owner's actions already, or a deferral's note.
    let reason = item.reason.as_deref().map(|reason| {
        reason
            .split_once(": ")
            .filter(|_| item.column == Column::Waiting)
            .map_or(reason, |(head, _)| head)
    });
    Card {
        todo_id: item.todo_id.clone(),
        text: brief(&item.text, 72),
        note: reason
            .map(|reason| brief(reason, 90))
            .or(claimed)
            .or(superseded)
            .or(item.validation_status.as_ref().map(name_of)),
    }
}

fn happened(event: Option<&ResultEvent>) -> String {
    let Some(event) = event else {
        return "No work has been recorded yet.".into();
    };
    let who = event
        .pack
        .as_ref()
        .map(|pack| format!("Pack {pack}"))
        .or(event.todo_id.clone())
        .unwrap_or_default();
    let verb = match event.terminal_state {
        _ if event.pack.is_some() => "says",
        TerminalState::Done if event.validation_status == ValidationStatus::Attested => {
            "was attested as done, with no check"
        }
        TerminalState::Done => "was completed",
        TerminalState::InProgress => "is under way",
        TerminalState::Blocked => "stopped",
        TerminalState::Failed => "failed",
    };
    if event.summary.is_empty() {
        format!("{who} {verb}.")
    } else {
        format!("{who} {verb}: {}", brief(&event.summary, 160))
    }
}

fn blocked(board: &Board, counts: &Columns<usize>, quota: &QuotaUse) -> String {
    let held_up = [
        (counts.waiting, "waiting"),
        (counts.monitoring, "monitoring outside work"),
        (counts.review, "in review"),
    ];
    let held_up: Vec<String> = held_up
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, state)| format!("{count} {state}"))
        .collect();
    if board.status != GoalStatus::Active {
        format!("The goal is {}.", name_of(&board.status))
    } else if board.gates.iter().any(Gate::covers_goal) {
        "A gate holds the whole goal.".into()
    } else if quota.remaining_slots == Some(0) {
        "No quota slot is free.".into()
    } else if held_up.is_empty() {
        "Nothing.".into()
    } else {
        format!("Todos: {}.", held_up.join(", "))
    }
}

impl Project {
    pub fn status(&self, goal: &Goal) -> Result<Status> {
        let board = self.board(goal)?;
        // With several goals, `pack enable` alone would switch the pack on for all of them.
        let flag = if self.goal_ids()?.len() > 1 {
            format!(" --goal-id {}", goal.id)
        } else {
            String::new()
        };
        let suggest = |pack: &str| {
            format!(
                "This goal looks like work for pack {pack}. If so, the owner can run `loopx pack enable {pack}{flag}`."
            )
        };
        let status = Status {
            suggestions: self
                .detect(goal, &board)?
                .iter()
                .map(|found| suggest(&found.suggested_pack))
                .collect(),
            packs: self.pack_views(goal, false)?,
            inbox: self.inbox_notice(goal)?,
            ..self.kernel_status(goal, &board)?
        };
        if self.registry()?.exists() {
            // A folder that cannot be written to can still be looked at.
            if let Err(error) = self
                .notice_registry()
                .and_then(|()| self.write_goal_page(&goal.id))
            {
                self.warn(format!("ACTIVE_GOAL_STATE.md was not written: {error}"));
            }
        }
        Ok(status)
    }

    /// The status without the packs and the inbox.
    pub fn kernel_status(&self, goal: &Goal, board: &Board) -> Result<Status> {
        self.status_given(
            goal,
            board,
            self.actor().name(),
            &self.lacks(board)?,
            self.owner_actions(board)?,
        )
    }

    /// `agent` is whom `next` advises.
    pub(super) fn status_given(
        &self,
        goal: &Goal,
        board: &Board,
        agent: &str,
        lacks: &[Lack],
        owner_actions: Vec<OwnerAction>,
    ) -> Result<Status> {
        let (store, items) = (self.store()?, self.items_given(board, 3, lacks)?);
        let within = |column| items.iter().filter(move |item| item.column == column);
        let counts = Columns {
            done: store.count_ended::<Todo>(&goal.id)?,
            ..Columns::from_fn(|column| within(column).count())
        };
        let advice = self.advise(goal, board, agent, lacks)?;
        let blocked = blocked(board, &counts, &advice.quota);
        let next = match advice.reason_code {
            None => format!("Run `{}`.", advice.next),
            Some(Code::OwnerGateRequired) => "Nothing can run until the owner decides.".into(),
            Some(_) => format!(
                "Nothing can run: {}. {}",
                brief(&advice.reason, 120),
                advice.next
            ),
        };
        Ok(Status {
            schema_version: "status_frontstage_plain_language_projection",
            goal_id: goal.id.clone(),
            objective: brief(&scrub(&goal.objective, 200), 160),
            goal_status: board.status,
            happened: happened(store.ended::<ResultEvent>(&goal.id, 1)?.first()),
            blocked,
            next,
            owner_actions: owner_actions
                .into_iter()
                .take(SHOWN)
                .map(|action| OwnerAction {
                    what: brief(&action.what, 100),
                    ..action
                })
                .collect(),
            quota: advice.quota,
            inbox: None,
            board: Columns::from_fn(|column| within(column).take(SHOWN).map(card).collect()),
            counts,
            packs: Vec::new(),
            suggestions: Vec::new(),
        })
    }

    pub fn owner_actions(&self, board: &Board) -> Result<Vec<OwnerAction>> {
        let mut actions = self.goal_actions(board)?;
        if board.status != GoalStatus::Closed {
            actions.extend(self.conversation_actions(&board.goal_id)?);
        }
        Ok(actions)
    }

    /// Those that change only with the goal's own records.
    pub(super) fn goal_actions(&self, board: &Board) -> Result<Vec<OwnerAction>> {
        let action = |what: String, command: String| OwnerAction {
            what,
            command: format!("loopx {command}"),
        };
        let paused = (board.status == GoalStatus::Paused).then(|| {
            action(
                "Resume the goal.".into(),
                format!("goal resume --goal-id {}", board.goal_id),
            )
        });
        let gates = board.gates.iter().map(|gate| {
            action(
                format!("{} asks: {}", gate.opened_by, gate.question),
                format!("gate approve --gate-id {}", gate.gate_id),
            )
        });
        let in_doubt = self
            .store()?
            .live::<Intent>(&board.goal_id)?
            .into_iter()
            .map(|intent| intent.receipt)
            .filter(|receipt| receipt.state == IntentState::Unknown);
        let in_doubt = in_doubt.map(|receipt| {
            action(
                format!(
                    "Add --done or --not-done: did {} {} happen?",
                    receipt.operation, receipt.key
                ),
                format!("job resolve --job-id {}", receipt.effect_ref),
            )
        });
        let todos = board.todos.iter().filter_map(|todo| {
            let verb = match todo.status {
                TodoStatus::Draft => "Accept or drop the draft",
                TodoStatus::Review => "Review",
                _ => return None,
            };
            Some(action(
                format!("{verb} {}.", todo.todo_id),
                format!("todo accept --todo-id {}", todo.todo_id),
            ))
        });
        Ok(paused
            .into_iter()
            .chain(in_doubt)
            .chain(gates)
            .chain(todos)
            .filter(|_| board.status != GoalStatus::Closed)
            .collect())
    }
}
