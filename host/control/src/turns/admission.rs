//! Admits a turn: one transaction checks the todo, claims it and reserves a slot.

use std::fs;

use loopx_kernel::actor::Actor;
use loopx_kernel::collaboration::Conversation;
use loopx_kernel::names::check_id;
use loopx_kernel::registry::Goal;
use loopx_kernel::todo::{Board, DEFAULT_LEASE_SECONDS, Move, Todo};
use loopx_kernel::turn::{Executor, Turn};
use loopx_kernel::{Code, Error, GoalId, Result, TodoId, TurnId};
use loopx_store::files;
use loopx_store::files::{Durability, Lock};
use loopx_workspace::Workspace;

use super::locks::lock_turn;
use super::prerequisites::Prerequisites;
use super::progress::{
    LISTING_FILE, STARTED_FILE, STDOUT_FILE, TurnProgress, Unattended, WORKTREE_FILE,
};
use super::recovery::Recovery;
use crate::commands::{Commands, Runnable};
use crate::context::RequestContext;
use crate::crash;
use crate::goals::Goals;
use crate::outside::providers::Providers;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;
use crate::todos::monitors::Monitors;
use crate::todos::records::current;

pub(crate) const NEEDS_EXECUTOR: &str =
    "Add --executor NAME, or -- and a command, or give the goal an `executor:`.";

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ExecutorRequest {
    /// The todo's executor, else the goal's, else the todo's pack.
    #[default]
    Default,
    /// One of the registry's executors, or a pack.
    Named(String),
    Command(Vec<String>),
}

/// What `turn run` and `turn begin` have in common.
#[derive(Clone, Debug, Default)]
pub struct TurnRequest {
    pub goal_id: Option<GoalId>,
    /// The first of the frontier unless given.
    pub todo_id: Option<TodoId>,
    pub turn_id: Option<TurnId>,
    pub executor: ExecutorRequest,
    /// For the executor; with `turn begin`, the claim's lease.
    pub timeout_seconds: Option<u64>,
    pub max_output_mib: Option<u64>,
    /// Start without the todo's earlier work that was not applied.
    pub fresh: bool,
    /// The loop that asks for it, if one does.
    pub unattended: Option<Unattended>,
}

/// The name of the executor that works on the todo when none is asked for.
pub(crate) fn default_executor<'a>(goal: &'a Goal, todo: &'a Todo) -> Option<&'a String> {
    todo.executor.as_ref().or(goal.executor.as_ref())
}

/// Whether the todo is one to pick for this executor. None stands for the default.
pub(crate) fn suits(executor: Option<&Executor>, goal: &Goal, todo: &Todo) -> bool {
    match executor {
        None => todo.pack.is_some() || default_executor(goal, todo).is_some(),
        Some(Executor::Pack(name)) => todo.pack.as_ref() == Some(name),
        Some(Executor::Named(name)) => todo.executor.as_ref().is_none_or(|own| own == name),
        Some(_) => todo.executor.is_none(),
    }
}

/// The todo under the turn's claim. Unless `lease_seconds` is asked for, a longer lease that the
/// actor holds is kept.
fn claimed_for_turn(
    board: &Board,
    todo: &Todo,
    actor: &Actor,
    lease_seconds: Option<u64>,
) -> Result<Todo> {
    let claim = Move::Claim {
        lease_seconds: lease_seconds.unwrap_or(DEFAULT_LEASE_SECONDS),
    };
    let claimed = board.moved(todo, claim, actor, None)?;
    let expiry = |todo: &Todo| todo.claim.as_ref().map(|claim| claim.expires_at);
    Ok(
        if lease_seconds.is_none() && expiry(todo) > expiry(&claimed) {
            todo.clone()
        } else {
            claimed
        },
    )
}

/// Decides whether a turn may begin, and begins it.
pub struct Admission<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) providers: &'a Providers<'a>,
    pub(crate) commands: &'a Commands<'a>,
    pub(crate) prerequisites: &'a Prerequisites<'a>,
    pub(crate) recovery: &'a Recovery<'a>,
    pub(crate) monitors: &'a Monitors<'a>,
}

impl Admission<'_> {
    /// Admits a new turn, or finds the one that has this id. The lock must be held while it is
    /// driven.
    pub(super) fn prepare(&self, request: &TurnRequest) -> Result<(Turn, Lock)> {
        let (turn_id, lock) = self.lock_turn_id(request.turn_id.as_ref())?;
        if let Some(turn) = self.existing_turn(&turn_id, request)? {
            return Ok((turn, lock));
        }
        let turn = self.open_turn(&turn_id, self.executor_for(request), request)?;
        crash::point("admission")?;
        Ok((turn, lock))
    }

    /// Takes the lock of the turn with this id, or of a new id.
    pub(super) fn lock_turn_id(&self, turn_id: Option<&TurnId>) -> Result<(TurnId, Lock)> {
        self.storage.require_registry()?;
        self.storage.durable_store()?;
        let turn_id = match turn_id {
            Some(id) => check_id("turn id", id).map(|()| id.clone())?,
            None => new_turn_id()?,
        };
        lock_turn(self.context, &turn_id).map(|lock| (turn_id, lock))
    }

    /// The caller holds the new turn's lock.
    pub(super) fn open_turn(
        &self,
        turn_id: &TurnId,
        executor: Result<Option<Executor>>,
        request: &TurnRequest,
    ) -> Result<Turn> {
        let file = |name| self.context.local().turn_file(turn_id, name);
        // A store that was restored from a backup may have forgotten an earlier turn of this name.
        for stale in [LISTING_FILE, STARTED_FILE, STDOUT_FILE, WORKTREE_FILE] {
            fs::remove_file(file(stale)).ok();
        }
        Workspace::remove(&self.context.local().workspaces().join(turn_id.as_str()))?;
        let location = self.context.location;
        if location.tree() != location.root {
            files::replace(
                &file(WORKTREE_FILE),
                location.tree().as_os_str().as_encoded_bytes(),
                Durability::Synced,
            )?;
        }
        let admitted = self.goal_for(request).and_then(|goal| {
            let executor = executor?;
            self.recovery.catch_up(&goal)?;
            // A loop polls beside its turns, and a todo that is named and ready waits for no poll.
            let named = request
                .todo_id
                .as_ref()
                .map(|id| self.storage.store()?.get::<Todo>(id))
                .transpose()?;
            if request.unattended.is_none() && named.is_none_or(|todo| todo.handle.is_some()) {
                self.monitors.wake_monitors(&goal)?;
            }
            self.admit(turn_id, &goal, executor, request)
        });
        // Nobody else knows a generated id, so its folder can go.
        if admitted.is_err() && request.turn_id.is_none() {
            file("lock").parent().map(fs::remove_dir_all);
        }
        admitted
    }

    pub(super) fn existing_turn(
        &self,
        turn_id: &TurnId,
        request: &TurnRequest,
    ) -> Result<Option<Turn>> {
        let Some(turn) = self.storage.store()?.find::<Turn>(turn_id)? else {
            return Ok(None);
        };
        let is_anothers = self
            .context
            .actor()
            .agent_id()
            .is_some_and(|id| *id != turn.agent_id);
        if is_anothers
            || request
                .todo_id
                .as_ref()
                .is_some_and(|id| *id != turn.todo_id)
            || request
                .goal_id
                .as_ref()
                .is_some_and(|id| *id != turn.goal_id)
        {
            return Err(turn_id_taken(&turn));
        }
        self.goals.goal_of(&turn, None).map(|_| Some(turn))
    }

    pub(crate) fn goal_for(&self, request: &TurnRequest) -> Result<Goal> {
        let goal_id = request.goal_id.as_ref();
        match &request.todo_id {
            Some(todo_id) => self
                .goals
                .todo_and_goal(todo_id, goal_id)
                .map(|(_, goal)| goal),
            None => self.goals.goal(goal_id),
        }
    }

    /// None leaves it to the todo and its goal.
    pub(crate) fn executor_for(&self, request: &TurnRequest) -> Result<Option<Executor>> {
        Ok(Some(match &request.executor {
            ExecutorRequest::Default => return Ok(None),
            ExecutorRequest::Command(argv) => {
                Executor::Command(self.commands.keep_command(&Runnable {
                    argv: argv.clone(),
                    max_output_mib: request.max_output_mib,
                    ..Runnable::default()
                })?)
            }
            ExecutorRequest::Named(name) if self.names_a_pack(name)? => {
                Executor::Pack(self.registry.pack(name)?.name().into())
            }
            ExecutorRequest::Named(name) => self.named_executor(name)?,
        }))
    }

    /// One of the registry's executors, if it can run a turn.
    pub(crate) fn named_executor(&self, name: &str) -> Result<Executor> {
        self.providers.ready_executor(name)?;
        self.check_not_bound_to_conversation(name)
            .map(|()| Executor::Named(name.into()))
    }

    /// Whether `name` means a pack. An executor of the same name takes precedence.
    fn names_a_pack(&self, name: &str) -> Result<bool> {
        Ok(!self.registry.current()?.executors.contains_key(name)
            && self
                .registry
                .pack_names()?
                .contains(&name.replace('-', "_")))
    }

    /// Refuses a conversation's executor: a turn would bypass its queue and its grants.
    fn check_not_bound_to_conversation(&self, executor: &str) -> Result<()> {
        let conversations = self
            .storage
            .store()?
            .live::<Conversation>(Conversation::SCOPE)?;
        if conversations
            .iter()
            .all(|conversation| conversation.binding.executor != executor)
        {
            return Ok(());
        }
        let hint = "Ask the conversation with `loopx inbox request`, or declare another executor \
                    for turns.";
        let message = format!("executor `{executor}` belongs to a conversation");
        Err(Error::new(Code::OutOfScope, message, hint))
    }

    fn admit(
        &self,
        turn_id: &TurnId,
        goal: &Goal,
        executor: Option<Executor>,
        request: &TurnRequest,
    ) -> Result<Turn> {
        let probed = self.storage.front(&goal.id, request.todo_id.as_ref())?;
        let unmet = self.prerequisites.unmet(&probed)?;
        // Even the owner's turn respects another agent's claim.
        let actor = if self.context.actor() == &Actor::Owner {
            &Actor::Operator
        } else {
            self.context.actor()
        };
        self.storage.write(|tx| {
            let (goal, now) = (self.goals.goal(Some(&goal.id))?, self.context.now());
            let board = tx.front(&goal.id, now, request.todo_id.as_ref())?;
            let todo = match &request.todo_id {
                Some(id) => current(tx, &board, id)?,
                None => {
                    let mut frontier = board.frontier(Some(&actor.name()), &unmet);
                    // Skip todos added since the probe: their prerequisites are not known.
                    frontier.retain(|todo| probed.todo(&todo.todo_id).is_some());
                    let fits = |todo: &&&Todo| {
                        suits(executor.as_ref(), &goal, todo)
                            && self
                                .prerequisites
                                .check_capable(executor.as_ref(), todo)
                                .is_ok()
                    };
                    let first = frontier.iter().find(fits).or(frontier.first());
                    first
                        .copied()
                        .cloned()
                        .ok_or_else(|| board.why_idle(&actor.name(), &unmet).refusal)?
                }
            };
            board.check_runnable(&todo, Some(&actor.name()), &unmet)?;
            let executor = self.check_workable(&goal, &todo, executor)?;
            self.registry.check(|registry| {
                tx.quota_use(&goal.id, registry.goal(&goal.id)?.quota, now)?
                    .check_free(&goal.id)
            })?;

            let own_lease = request
                .timeout_seconds
                .filter(|_| matches!(executor, Executor::Agent(_)));
            tx.put(&claimed_for_turn(&board, &todo, actor, own_lease)?)?;
            let turn = Turn::new(turn_id.clone(), &todo, actor.name(), executor, now);
            tx.put(&TurnProgress {
                turn_id: turn_id.clone(),
                goal_id: goal.id.clone(),
                version: tx.version()?,
                write_scope: goal.write_scope,
                took_claim: todo.claim.is_none(),
                timeout_seconds: request.timeout_seconds,
                fresh: request.fresh,
                unattended: request.unattended,
                ..TurnProgress::default()
            })?;
            tx.put(&turn)?;
            let summary = format!("{turn_id} began on {}", todo.todo_id);
            tx.log(&self.context.entry(Some(&goal.id), "turn", summary))?;
            Ok(turn)
        })
    }

    /// Chooses the executor, and refuses a turn whose work could not be run or validated.
    fn check_workable(
        &self,
        goal: &Goal,
        todo: &Todo,
        executor: Option<Executor>,
    ) -> Result<Executor> {
        if let Some(check) = todo.check() {
            self.commands.runnable(check)?;
        }
        let executor = match (
            executor,
            default_executor(goal, todo).map(|name| self.named_executor(name)),
        ) {
            // The pack may not need it.
            (None, Some(Err(_))) if todo.pack.is_some() => None,
            (None, default) => default.transpose()?,
            (asked, _) => asked,
        };
        self.prerequisites.check_capable(executor.as_ref(), todo)?;
        let id = &todo.todo_id;
        match executor.or_else(|| todo.pack.clone().map(Executor::Pack)) {
            Some(executor)
                if !matches!(executor, Executor::Pack(_)) || suits(Some(&executor), goal, todo) =>
            {
                Ok(executor)
            }
            Some(_) => Err(Error::new(
                Code::OutOfScope,
                format!("{id} is not assigned to that pack"),
                "A todo is assigned with `loopx todo add --pack NAME`.",
            )),
            None => Err(Error::new(
                Code::Usage,
                format!("{id} needs an executor"),
                NEEDS_EXECUTOR,
            )),
        }
    }
}

pub(super) fn turn_id_taken(turn: &Turn) -> Error {
    let message = format!(
        "turn {} belongs to {} and `{}`",
        turn.turn_id, turn.todo_id, turn.agent_id
    );
    Error::new(Code::Conflict, message, "Use a new turn id for new work.")
}
/// An id that no other turn has.
pub fn new_turn_id() -> Result<TurnId> {
    let mut random = [0; 5];
    getrandom::fill(&mut random).map_err(Error::internal)?;
    Ok(format!("turn-{}", hex::encode(random)).into())
}
