//! Admits a turn: one transaction checks the todo, claims it and reserves a slot.

use std::fs;

use loopx_kernel::actor::Actor;
use loopx_kernel::collaboration::Conversation;
use loopx_kernel::names::check_id;
use loopx_kernel::registry::Goal;
use loopx_kernel::todo::{Board, DEFAULT_LEASE_SECONDS, Lack, Move, Todo};
use loopx_kernel::turn::{Executor, Slot, Turn};
use loopx_kernel::{Code, Error, Result};
use loopx_store::files::Lock;

use super::driver::Driver;
use super::{TurnReport, Work};
use crate::checks::Runnable;
use crate::todos::{TodoRef, current};
use crate::{Project, crash};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ExecutorRequest {
    /// The pack that the todo is assigned to.
    #[default]
    TodosPack,
    /// One of the registry's executors, or a pack.
    Named(String),
    Command(Vec<String>),
}

#[derive(Clone, Debug, Default)]
pub struct TurnRequest {
    pub goal_id: Option<String>,
    /// The first of the frontier unless given.
    pub todo_id: Option<String>,
    pub turn_id: Option<String>,
    pub executor: ExecutorRequest,
    /// For the executor; with `turn begin`, the claim's lease.
    pub timeout_seconds: Option<u64>,
    pub max_output_mib: Option<u64>,
}

/// Whether the executor could work on the todo. None stands for the todo's pack.
pub(super) fn suits(executor: Option<&Executor>, todo: &Todo) -> bool {
    match executor {
        None => todo.pack.is_some(),
        Some(Executor::Pack(name)) => todo.pack.as_ref() == Some(name),
        Some(_) => true,
    }
}

/// The todo under the turn's claim. Unless `lease_seconds` is asked for, a longer lease that the actor holds is kept.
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

fn new_turn_id() -> Result<String> {
    let mut random = [0; 5];
    getrandom::fill(&mut random).map_err(Error::internal)?;
    Ok(format!("turn-{}", hex::encode(random)))
}

/// Why the frontier is empty, in the words of whatever holds up its likeliest todo.
pub(crate) fn nothing_to_run(board: &Board, agent: &str, lacks: &[Lack]) -> Error {
    let gate = board
        .gates
        .iter()
        .find(|gate| gate.covers_goal())
        .map(|gate| gate.refusal("the goal"));
    let blockers = board
        .todos
        .iter()
        .filter_map(|todo| board.check_runnable(todo, Some(agent), lacks).err());
    let likeliest = blockers.min_by_key(|refusal| {
        (
            refusal.code != Code::OwnerGateRequired,
            refusal.code != Code::Conflict,
        )
    });
    let empty = || {
        Error::new(
            Code::NotRunnable,
            format!("goal `{}` has no unfinished todo", board.goal_id),
            "Add one with `loopx todo add`.",
        )
    };
    board
        .status
        .check_active(&board.goal_id)
        .err()
        .or(gate)
        .or(likeliest)
        .unwrap_or_else(empty)
}

impl Project {
    /// A turn that has run gives its receipt; one that was cut off goes on.
    pub fn run_turn(&self, request: &TurnRequest) -> Result<TurnReport> {
        let (turn_id, _lock) = self.hold_turn(request.turn_id.as_deref())?;
        if let Some(turn) = self.same_turn(&turn_id, request)? {
            return Driver::load(self, turn)?.drive();
        }
        let turn = self.open_turn(&turn_id, self.executor_for(request), request)?;
        crash::point("admission")?;
        Driver::load(self, turn)?.drive()
    }

    /// A turn is live for as long as some process holds this lock.
    pub(super) fn hold_turn(&self, turn_id: Option<&str>) -> Result<(String, Lock)> {
        self.require_registry()?;
        self.durable_store()?;
        let turn_id = turn_id.map_or_else(new_turn_id, |id| {
            check_id("turn id", id).map(|()| id.into())
        })?;
        let path = self.local().turn_file(&turn_id, "lock");
        let lock = match Lock::attempt(&path)? {
            Some(lock) => lock,
            // The turn waits for its executor, so its executor must not wait for the turn.
            None if std::env::var("LOOPX_TURN_ID").is_ok_and(|inside| inside == turn_id) => {
                let message = format!("this command runs inside turn {turn_id}");
                return Err(Error::new(
                    Code::Conflict,
                    message,
                    "Print the turn's result, and exit.",
                ));
            }
            None => Lock::wait(&path)?,
        };
        Ok((turn_id, lock))
    }

    /// The caller holds the new turn's lock.
    pub(super) fn open_turn(
        &self,
        turn_id: &str,
        executor: Result<Option<Executor>>,
        request: &TurnRequest,
    ) -> Result<Turn> {
        let file = |name| self.local().turn_file(turn_id, name);
        // A store that was restored from a backup may have forgotten an earlier turn of this name.
        for stale in [super::LISTING_FILE, super::STDOUT_FILE] {
            fs::remove_file(file(stale)).ok();
        }
        let admitted = self.goal_for(request).and_then(|goal| {
            let executor = executor?;
            self.catch_up(&goal)?;
            self.admit(turn_id, &goal, executor, request)
        });
        // Nobody else knows a made-up id, so an agent that asks in a loop need not leave a folder each time.
        if admitted.is_err() && request.turn_id.is_none() {
            file("lock").parent().map(fs::remove_dir_all);
        }
        admitted
    }

    pub(super) fn same_turn(&self, turn_id: &str, request: &TurnRequest) -> Result<Option<Turn>> {
        let Some(turn) = self.store()?.find::<Turn>(turn_id)? else {
            return Ok(None);
        };
        if request
            .todo_id
            .as_ref()
            .is_some_and(|id| *id != turn.todo_id)
            || request
                .goal_id
                .as_ref()
                .is_some_and(|id| *id != turn.goal_id)
        {
            return Err(taken(&turn));
        }
        self.goal_of(&turn, None).map(|_| Some(turn))
    }

    pub(super) fn goal_for(&self, request: &TurnRequest) -> Result<Goal> {
        let goal_id = request.goal_id.as_deref();
        match &request.todo_id {
            Some(todo_id) => self
                .todo_and_goal(TodoRef { todo_id, goal_id })
                .map(|(_, goal)| goal),
            None => self.goal(goal_id),
        }
    }

    /// None leaves it to the todo's pack.
    pub(super) fn executor_for(&self, request: &TurnRequest) -> Result<Option<Executor>> {
        Ok(Some(match &request.executor {
            ExecutorRequest::TodosPack => return Ok(None),
            ExecutorRequest::Command(argv) => Executor::Command(self.keep_command(&Runnable {
                argv: argv.clone(),
                timeout_seconds: None,
                max_output_mib: request.max_output_mib,
                credential: None,
            })?),
            ExecutorRequest::Named(name) => match self.ready_executor(name) {
                Err(error) if error.code == Code::NotFound => {
                    let pack = self.pack(name).map_err(|fault| {
                        if fault.code == Code::NotFound {
                            error
                        } else {
                            fault
                        }
                    });
                    Executor::Pack(pack?.name().into())
                }
                ready => ready
                    .and_then(|_| self.check_is_no_thread(name))
                    .map(|()| Executor::Named(name.clone()))?,
            },
        }))
    }

    /// A turn would reach the thread outside its queue, and without a grant.
    fn check_is_no_thread(&self, executor: &str) -> Result<()> {
        let conversations = self.store()?.live::<Conversation>(Conversation::SCOPE)?;
        if conversations
            .iter()
            .all(|conversation| conversation.binding.executor != executor)
        {
            return Ok(());
        }
        let hint = "Ask the conversation with `loopx inbox request`, or declare another executor for turns.";
        Err(Error::new(
            Code::OutOfScope,
            format!("executor `{executor}` belongs to a conversation"),
            hint,
        ))
    }

    fn admit(
        &self,
        turn_id: &str,
        goal: &Goal,
        executor: Option<Executor>,
        request: &TurnRequest,
    ) -> Result<Turn> {
        let probed = self.board(goal)?;
        let lacks = self.lacks(&probed)?;
        // Even the owner's turn respects another agent's claim.
        let actor = if self.actor() == Actor::Owner {
            Actor::Operator
        } else {
            self.actor()
        };
        self.write(|tx| {
            let (goal, now) = (self.goal(Some(&goal.id))?, self.now());
            let board = tx.board(&goal.id, now)?;
            let todo = match &request.todo_id {
                Some(id) => current(tx, &board, id)?,
                None => {
                    let mut frontier = board.frontier(Some(actor.name()), &lacks);
                    // What a todo that was added just now lacks is not known.
                    frontier.retain(|todo| probed.todo(&todo.todo_id).is_some());
                    let fits = |todo: &&&Todo| {
                        suits(executor.as_ref(), todo)
                            && self.check_capable(executor.as_ref(), todo).is_ok()
                    };
                    let first = frontier.iter().find(fits).or(frontier.first());
                    first
                        .copied()
                        .cloned()
                        .ok_or_else(|| nothing_to_run(&board, actor.name(), &lacks))?
                }
            };
            board.check_runnable(&todo, Some(actor.name()), &lacks)?;
            let executor = self.check_workable(&todo, executor)?;
            tx.quota_use(&goal.id, goal.quota, now)?
                .check_free(&goal.id)?;

            let own_lease = request
                .timeout_seconds
                .filter(|_| matches!(executor, Executor::Agent(_)));
            tx.put(&claimed_for_turn(&board, &todo, &actor, own_lease)?)?;
            let turn = Turn {
                turn_id: turn_id.into(),
                goal_id: goal.id.clone(),
                todo_id: todo.todo_id.clone(),
                agent_id: actor.name().into(),
                executor,
                started_at: now,
                completed_phases: Vec::new(),
                result_kind: None,
                summary: String::new(),
                slot: Slot::Reserved,
                finished_at: None,
                receipt: None,
                candidate: None,
                validation_status: None,
                evidence_files: Vec::new(),
                next_todo_id: None,
            };
            tx.put(&Work {
                turn_id: turn_id.into(),
                goal_id: goal.id.clone(),
                version: tx.version()?,
                write_scope: goal.write_scope,
                took_claim: todo.claim.is_none(),
                timeout_seconds: request.timeout_seconds,
                ..Work::default()
            })?;
            tx.put(&turn)?;
            tx.log(&self.entry(
                Some(&goal.id),
                "turn",
                format!("{turn_id} began on {}", todo.todo_id),
            ))?;
            Ok(turn)
        })
    }

    /// Refuses now what would make the work go to waste later.
    fn check_workable(&self, todo: &Todo, executor: Option<Executor>) -> Result<Executor> {
        if let Some(check) = todo.check() {
            self.runnable(check)?;
        }
        self.check_capable(executor.as_ref(), todo)?;
        let id = &todo.todo_id;
        match executor.or_else(|| todo.pack.clone().map(Executor::Pack)) {
            Some(executor) if suits(Some(&executor), todo) => Ok(executor),
            Some(_) => Err(Error::new(
                Code::OutOfScope,
                format!("{id} is not assigned to that pack"),
                "A todo is assigned with `loopx todo add --pack NAME`.",
            )),
            None => Err(Error::new(
                Code::Usage,
                format!("{id} needs an executor"),
                "Add --executor NAME, or -- and a command.",
            )),
        }
    }
}

pub(super) fn taken(turn: &Turn) -> Error {
    let message = format!(
        "turn {} belongs to {} and `{}`",
        turn.turn_id, turn.todo_id, turn.agent_id
    );
    Error::new(Code::Conflict, message, "Use a new turn id for new work.")
}
