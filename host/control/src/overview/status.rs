//! `status_frontstage_plain_language_projection`: a goal on one screen, in ordinary words.

use loopx_api::{
    BoardItem, Columns, OwnerAction, STATUS_LIST_LENGTH, Status, Subject, TodoCard, clip_bytes,
};
use loopx_kernel::gate::Gate;
use loopx_kernel::goal::GoalStatus;
use loopx_kernel::intent::{Intent, IntentState};
use loopx_kernel::names::name_of;
use loopx_kernel::private_text::title_of;
use loopx_kernel::quota::QuotaUse;
use loopx_kernel::registry::Goal;
use loopx_kernel::result_event::{ResultEvent, TerminalState, ValidationStatus};
use loopx_kernel::todo::{Board, Column, Todo, TodoStatus, UnmetPrerequisite};
use loopx_kernel::worker::ExecutorHealth;
use loopx_kernel::{AgentId, Code, Result};

use super::board::Boards;
use super::should_run::Advisor;
use crate::authority::trust::Trust;
use crate::collaboration::unattended::UnattendedQueues;
use crate::context::RequestContext;
use crate::notifications::outbox_of;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;
use crate::turns::prerequisites::Prerequisites;
use crate::worker::presence;

fn card(item: &BoardItem) -> TodoCard {
    let claimed = item
        .claim
        .as_ref()
        .map(|claim| format!("claimed by {}", claim.agent_id));
    let superseded = (item.status == TodoStatus::Superseded).then(|| "superseded".to_owned());
    // Drop what follows the colon: a deferral's note, or a gate's question, which the owner's
    // actions already show.
    let reason = item.reason.as_deref().map(|reason| {
        reason
            .split_once(": ")
            .filter(|_| item.column == Column::Waiting)
            .map_or(reason, |(head, _)| head)
    });
    TodoCard {
        todo_id: item.todo_id.clone(),
        text: clip_bytes(&item.text, 72),
        note: reason
            .map(|reason| clip_bytes(reason, 90))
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
        .or(event.todo_id.as_deref().map(Into::into))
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
        format!("{who} {verb}: {}", clip_bytes(&event.summary, 160))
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

/// Builds a goal's status, without running any pack.
pub struct Statuses<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) prerequisites: &'a Prerequisites<'a>,
    pub(crate) advisor: &'a Advisor<'a>,
    pub(crate) boards: &'a Boards<'a>,
    pub(crate) unattended: &'a UnattendedQueues<'a>,
    pub(crate) trust: &'a Trust<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
}

impl Statuses<'_> {
    /// The status without the packs and the inbox.
    pub fn basic_status(&self, goal: &Goal, board: &Board) -> Result<Status> {
        let status = self.status_for(
            goal,
            board,
            &self.context.actor().name(),
            &self.prerequisites.unmet(board)?,
            self.owner_actions(board)?,
        )?;
        Ok(Status {
            worker_alive: Some(presence::is_alive(self.context, &goal.id)),
            ..status
        })
    }

    /// The status with `next` worded for `agent`.
    pub(super) fn status_for(
        &self,
        goal: &Goal,
        board: &Board,
        agent: &AgentId,
        unmet: &[UnmetPrerequisite],
        owner_actions: Vec<OwnerAction>,
    ) -> Result<Status> {
        let store = self.storage.store()?;
        let items = self.boards.board_items(board, 3, unmet)?;
        let within = |column| items.iter().filter(move |item| item.column == column);
        let omitted = |column| {
            board
                .omitted
                .iter()
                .filter(move |(like, _)| within(column).any(|item| item.todo_id == *like))
        };
        let counts = Columns {
            done: store.count_ended::<Todo>(&goal.id)?,
            ..Columns::from_fn(|column| {
                within(column).count() + omitted(column).map(|(_, count)| count).sum::<usize>()
            })
        };
        let advice = self.advisor.advise(goal, board, agent, unmet)?;
        let blocked = blocked(board, &counts, &advice.quota);
        let next = match advice.reason_code {
            None => format!("Run `{}`.", advice.next),
            Some(Code::OwnerGateRequired) => "Nothing can run until the owner decides.".into(),
            Some(_) => format!(
                "Nothing can run: {}. {}",
                clip_bytes(&advice.reason, 120),
                advice.next
            ),
        };
        Ok(Status {
            schema_version: "status_frontstage_plain_language_projection",
            goal_id: goal.id.clone(),
            objective: clip_bytes(&title_of(&goal.objective), 160),
            goal_status: board.status,
            happened: happened(store.ended::<ResultEvent>(&goal.id, 1)?.first()),
            blocked,
            next,
            owner_actions: owner_actions
                .into_iter()
                .take(STATUS_LIST_LENGTH)
                .map(|action| OwnerAction {
                    what: clip_bytes(&action.what, 100),
                    ..action
                })
                .collect(),
            quota: advice.quota,
            inbox: None,
            worker_alive: None,
            activity: None,
            board: Columns::from_fn(|column| {
                within(column).take(STATUS_LIST_LENGTH).map(card).collect()
            }),
            counts,
            packs: Vec::new(),
            suggestions: Vec::new(),
        })
    }

    pub fn owner_actions(&self, board: &Board) -> Result<Vec<OwnerAction>> {
        let held = self.registry.current()?.held().len()
            + self.trust.inherited(self.storage.store()?)?.len();
        let review = || {
            OwnerAction::new(
                format!("{held} change(s) of authority are held. Read `loopx registry diff`."),
                "loopx registry accept".into(),
            )
            .about(Subject::HeldAuthority)
        };
        let mut actions = Vec::from_iter((held > 0).then(review));
        if held == 0 {
            actions.extend(
                self.prerequisites
                    .pending_upgrades(board.now)?
                    .iter()
                    .map(|pack| {
                        let what =
                            format!("Pack {pack} has a new pin, and its rows need an upgrade.");
                        OwnerAction::new(what, "loopx registry accept".into())
                            .about(Subject::PendingUpgrade)
                    }),
            );
        }
        let store = self.storage.store()?;
        for ExecutorHealth {
            executor, fault, ..
        } in store
            .live::<ExecutorHealth>(ExecutorHealth::SCOPE)?
            .into_iter()
            .filter(|it| it.suspensions > 0)
        {
            let what =
                format!("Executor {executor} fails on every todo, and is suspended: {fault}");
            actions.push(
                OwnerAction::new(what, format!("loopx provider enable {executor}"))
                    .about(Subject::SuspendedExecutor(executor)),
            );
        }
        let fault = outbox_of(store, &board.goal_id)?
            .message
            .and_then(|message| message.fault);
        actions.extend(fault.map(|why| {
            OwnerAction::new(
                format!("Notifications are not being sent: {why}"),
                "loopx provider list".into(),
            )
        }));
        actions.extend(self.goal_actions(board)?);
        if board.status != GoalStatus::Closed {
            actions.extend(self.unattended.conversation_actions(&board.goal_id)?);
        }
        Ok(actions)
    }

    /// The owner's actions that depend only on the goal's own records.
    pub(super) fn goal_actions(&self, board: &Board) -> Result<Vec<OwnerAction>> {
        let action =
            |what: String, command: String| OwnerAction::new(what, format!("loopx {command}"));
        let paused = (board.status == GoalStatus::Paused).then(|| {
            let command = format!("goal resume --goal-id {}", board.goal_id);
            action("Resume the goal.".into(), command).about(Subject::PausedGoal)
        });
        let gates = board.gates.iter().map(|gate| {
            let what = format!("{} asks: {}", gate.opened_by, gate.question);
            OwnerAction {
                terms: gate.terms(),
                subject: Subject::Gate(gate.gate_id.clone()),
                ..action(what, format!("gate approve --gate-id {}", gate.gate_id))
            }
        });
        let in_doubt = self
            .storage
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
            .about(Subject::WriteInDoubt(receipt.effect_ref))
        });
        let todos = board.todos.iter().filter_map(|todo| {
            if let Some(fault) = todo
                .handle
                .as_ref()
                .and_then(|handle| handle.poll_fault.as_ref())
            {
                return Some(action(
                    format!("The poll of {} {fault}", todo.todo_id),
                    format!("todo show --todo-id {}", todo.todo_id),
                ));
            }
            let (verb, subject) = match todo.status {
                TodoStatus::Draft => (
                    "Accept or drop the draft",
                    Subject::Draft(todo.todo_id.clone()),
                ),
                TodoStatus::Review => ("Review", Subject::Review(todo.todo_id.clone())),
                _ => return None,
            };
            Some(
                action(
                    format!("{verb} {}.", todo.todo_id),
                    format!("todo accept --todo-id {}", todo.todo_id),
                )
                .about(subject),
            )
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
