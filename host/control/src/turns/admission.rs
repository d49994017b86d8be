//! Admits a turn: one transaction checks the todo, claims it and reserves a slot.

use loopx_kernel::actor::Actor;
use loopx_kernel::names::check_id;
use loopx_kernel::quota::QuotaUse;
use loopx_kernel::registry::Goal;
use loopx_kernel::todo::{Board, DEFAULT_LEASE_SECONDS, Move, Todo};
use loopx_kernel::turn::{Candidate, Executor, Slot, Turn};
use loopx_kernel::{Code, Error, Result, digest, policy};
use loopx_store::files::Lock;

use super::driver::Driver;
use super::{TurnInput, TurnReport, Work};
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

impl ExecutorRequest {
    /// Whether this could work on the todo.
    pub(super) fn suits(executor: Option<&Executor>, todo: &Todo) -> bool {
        match executor {
            None => todo.pack.is_some(),
            Some(Executor::Pack(name)) => todo.pack.as_ref() == Some(name),
            Some(_) => true,
        }
    }
}

fn new_turn_id() -> Result<String> {
    let mut random = [0; 5];
    getrandom::fill(&mut random).map_err(Error::internal)?;
    Ok(format!("turn-{}", hex::encode(random)))
}

/// Why the frontier is empty, in the words of whatever holds up its likeliest todo.
pub(crate) fn nothing_to_run(board: &Board, agent: &str, capabilities: &[String]) -> Error {
    let gate = board.gates.iter().find(|gate| gate.covers_goal()).map(|gate| gate.refusal("the goal"));
    let blockers = board.todos.iter().filter_map(|todo| board.check_runnable(todo, Some(agent), capabilities).err());
    let likeliest = blockers.min_by_key(|refusal| refusal.code != Code::OwnerGateRequired);
    let empty = || {
        Error::new(
            Code::NotRunnable,
            format!("goal `{}` has no unfinished todo", board.goal_id),
            "Add one with `loopx todo add`.",
        )
    };
    board.status.check_active(&board.goal_id).err().or(gate).or(likeliest).unwrap_or_else(empty)
}

impl Project {
    /// A turn that has run gives its receipt; one that was cut off goes on.
    pub fn run_turn(&self, request: &TurnRequest) -> Result<TurnReport> {
        let (turn_id, _lock) = self.hold_turn(request.turn_id.as_deref())?;
        if let Some(turn) = self.same_turn(&turn_id, request)? {
            return Driver::load(self, turn)?.drive();
        }
        let goal = self.goal_for(request)?;
        let executor = self.executor_for(request)?;
        self.catch_up(&goal)?;
        let turn = self.admit(&turn_id, &goal, executor, request)?;
        crash::point("admission")?;
        Driver::load(self, turn)?.drive()
    }

    /// For an agent that is its own executor. It works under the claim's lease, then submits.
    pub fn begin_turn(&self, request: &TurnRequest) -> Result<(TurnReport, Option<TurnInput>)> {
        let (turn_id, _lock) = self.hold_turn(request.turn_id.as_deref())?;
        let executor = Executor::Agent(self.actor().name().into());
        let turn = match self.same_turn(&turn_id, request)? {
            Some(turn) if turn.executor != executor => return Err(taken(&turn)),
            Some(turn) if !turn.completed_phases.is_empty() => return Ok((Driver::load(self, turn)?.drive()?, None)),
            Some(turn) => turn,
            None => {
                let goal = self.goal_for(request)?;
                self.catch_up(&goal)?;
                self.admit(&turn_id, &goal, Some(executor), request)?
            }
        };
        let driver = Driver::load(self, turn)?;
        if !driver.has_started() {
            driver.note_workspace()?;
        }
        Ok((TurnReport::of(&driver.turn, false), Some(driver.input()?)))
    }

    pub fn submit_turn(&self, goal_id: Option<&str>, turn_id: &str, candidate: Candidate) -> Result<TurnReport> {
        let goal = self.goal_of(&self.turn(goal_id, turn_id)?, None)?;
        self.close_abandoned_turns(&goal)?;
        let _lock = self.hold_turn(Some(turn_id))?;
        let mut driver = Driver::load(self, self.turn(goal_id, turn_id)?)?;
        if driver.turn.executor != Executor::Agent(self.actor().name().into()) {
            return Err(taken(&driver.turn));
        }
        let candidate = candidate.sanitised().map_err(|why| {
            Error::invalid(
                format!("the candidate is not usable: {why}"),
                "`loopx schema turn_candidate_v0` describes it.",
            )
        })?;
        match &driver.work.submitted {
            Some(earlier) if *earlier != digest::of_json(&candidate) => {
                return Err(Error::new(
                    Code::Conflict,
                    format!("turn {turn_id} was already submitted with another candidate"),
                    "Begin a new turn.",
                ));
            }
            None if driver.turn.completed_phases.is_empty() => driver.take_submission(candidate)?,
            _ => {}
        }
        driver.drive()
    }

    /// A turn is live for as long as some process holds this lock.
    pub(super) fn hold_turn(&self, turn_id: Option<&str>) -> Result<(String, Lock)> {
        self.require_registry()?;
        self.durable_store()?;
        let turn_id = turn_id.map_or_else(new_turn_id, |id| check_id("turn id", id).map(|()| id.into()))?;
        Lock::wait(&self.local().turn_file(&turn_id, "lock")).map(|lock| (turn_id, lock))
    }

    fn same_turn(&self, turn_id: &str, request: &TurnRequest) -> Result<Option<Turn>> {
        let Some(turn) = self.store()?.find::<Turn>(turn_id)? else { return Ok(None) };
        if request.todo_id.as_ref().is_some_and(|id| *id != turn.todo_id)
            || request.goal_id.as_ref().is_some_and(|id| *id != turn.goal_id)
        {
            return Err(taken(&turn));
        }
        self.goal_of(&turn, None).map(|_| Some(turn))
    }

    pub(super) fn goal_for(&self, request: &TurnRequest) -> Result<Goal> {
        let goal_id = request.goal_id.as_deref();
        match &request.todo_id {
            Some(todo_id) => self.todo_and_goal(TodoRef { todo_id, goal_id }).map(|(_, goal)| goal),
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
            })?),
            ExecutorRequest::Named(name) => match self.ready_executor(name) {
                Err(error) if error.code == Code::NotFound => {
                    Executor::Pack(self.pack(name).map_err(|_| error)?.name().into())
                }
                ready => ready.map(|_| Executor::Named(name.clone()))?,
            },
        }))
    }

    fn admit(&self, turn_id: &str, goal: &Goal, executor: Option<Executor>, request: &TurnRequest) -> Result<Turn> {
        let capabilities = self.capabilities(&self.store()?.board(&goal.id, self.now())?)?;
        // Even the owner's turn respects another agent's claim.
        let actor = if self.actor() == Actor::Owner { Actor::Operator } else { self.actor() };
        self.write(|tx| {
            let (goal, now) = (self.goal(Some(&goal.id))?, self.now());
            let board = tx.board(&goal.id, now)?;
            let todo = match &request.todo_id {
                Some(id) => current(tx, &board, id)?,
                None => {
                    let frontier = board.frontier(Some(actor.name()), &capabilities);
                    let first = frontier
                        .iter()
                        .find(|todo| ExecutorRequest::suits(executor.as_ref(), todo))
                        .or(frontier.first());
                    first.copied().cloned().ok_or_else(|| nothing_to_run(&board, actor.name(), &capabilities))?
                }
            };
            board.check_runnable(&todo, Some(actor.name()), &capabilities)?;
            let executor = self.check_workable(&todo, executor)?;
            QuotaUse::check_free(&tx.quota_use(&goal.id, goal.quota, now)?, &goal.id)?;

            let own_lease = request.timeout_seconds.filter(|_| matches!(executor, Executor::Agent(_)));
            let claimed = board.moved(
                &todo,
                Move::Claim { lease_seconds: own_lease.unwrap_or(DEFAULT_LEASE_SECONDS) },
                &actor,
                None,
            )?;
            let keeps_longer_lease = own_lease.is_none()
                && todo.claim.as_ref().map(|claim| claim.expires_at)
                    > claimed.claim.as_ref().map(|claim| claim.expires_at);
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
            tx.put(if keeps_longer_lease { &todo } else { &claimed })?;
            tx.put(&turn)?;
            tx.log(&self.entry(Some(&goal.id), "turn", format!("{turn_id} began on {}", todo.todo_id)))?;
            Ok(turn)
        })
    }

    /// Refuses now what would make the work go to waste later.
    fn check_workable(&self, todo: &Todo, executor: Option<Executor>) -> Result<Executor> {
        if let Some(check) = todo.validation.as_ref().and_then(|validation| validation.check.as_ref()) {
            self.runnable(check)?;
        }
        if let Some(name) = &todo.pack {
            policy::check_enabled(&self.registry()?.authority(name, Some(&todo.goal_id)), &self.pack(name)?.manifest)?;
        }
        let id = &todo.todo_id;
        match executor.or_else(|| todo.pack.clone().map(Executor::Pack)) {
            Some(executor) if ExecutorRequest::suits(Some(&executor), todo) => Ok(executor),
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

fn taken(turn: &Turn) -> Error {
    let message = format!("turn {} belongs to {} and `{}`", turn.turn_id, turn.todo_id, turn.agent_id);
    Error::new(Code::Conflict, message, "Use a new turn id for new work.")
}
