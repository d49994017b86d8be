//! `turn run --until-idle`: turn after turn, until something stops it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use loopx_kernel::record::Record;
use loopx_kernel::safety::clip;
use loopx_kernel::todo::{ArtifactHandle, Board, Lack, Resume, Todo, TodoStatus};
use loopx_kernel::turn::{Executor, ResultKind};
use loopx_kernel::{Code, Error, Result};
use loopx_providers::os;
use serde::Serialize;

use super::admission::{nothing_to_run, suits};
use super::{TurnReport, TurnRequest};
use crate::Project;
use crate::checks::interrupted;
use crate::todos::current;

/// A todo is left alone after this many failures in a row.
const MAX_FAILURES: u32 = 3;
/// A deferral that ends sooner than this is waited for.
const SHORT_DEFERRAL_SECONDS: u64 = 300;
const TICK: Duration = Duration::from_millis(250);
/// How long a wait trusts what providers last said of their readiness.
const PROBE_EVERY: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// Nothing is left that this executor can run or wait for.
    Idle,
    Gate,
    Quota,
    Failures,
    MaxTurns,
    MaxWait,
}

#[derive(Clone, Debug, Serialize)]
pub struct LoopReport {
    pub stopped_by: Stop,
    pub reason: String,
    pub next: String,
    pub turn_count: usize,
    /// The last twenty.
    pub turns: Vec<TurnReport>,
}

fn pause(length: Duration) -> Result<()> {
    let start = Instant::now();
    while !os::interrupted() {
        let Some(left) = length.checked_sub(start.elapsed()) else {
            return Ok(());
        };
        std::thread::sleep(left.min(Duration::from_millis(50)));
    }
    Err(interrupted())
}

fn is_worth_waiting_for(board: &Board, todo: &Todo) -> bool {
    let watched = todo.handle.as_ref().is_some_and(ArtifactHandle::is_watched);
    let due_soon = matches!(todo.resume, Some(Resume::At(at)) if at <= board.now.plus_seconds(SHORT_DEFERRAL_SECONDS));
    (watched || due_soon)
        && board.blocking_gate(todo).is_none()
        && board.status.check_active(&board.goal_id).is_ok()
}

/// 1, 2, 4... seconds, up to about a minute.
fn back_off(count: u32) -> Duration {
    Duration::from_secs(1 << count.saturating_sub(1).min(6))
}

type Ending = (Stop, Error);

/// What the todos lacked when that was last asked.
struct Probe {
    at: Instant,
    todos: Vec<Todo>,
    lacks: Vec<Lack>,
}

struct Loop<'a> {
    project: &'a Project,
    request: &'a TurnRequest,
    goal_id: String,
    executor: Option<Executor>,
    show: &'a dyn Fn(&str),
    turns: Vec<TurnReport>,
    /// By todo: the turns in a row that failed, or that waited for nothing.
    setbacks: BTreeMap<String, u32>,
    /// The failures that were not tried again, each with its turn if it had one.
    failures: Vec<(Option<String>, Error)>,
    waiting_since: Option<Instant>,
    probe: Option<Probe>,
    warned: BTreeSet<String>,
    given_up: BTreeSet<String>,
}

impl Project {
    /// `show` gets a line for each thing that happens. `max_wait` bounds each stretch of waiting.
    pub fn run_until_idle(
        &self,
        request: &TurnRequest,
        max_turns: usize,
        max_wait: Option<Duration>,
        show: &dyn Fn(&str),
    ) -> Result<LoopReport> {
        os::catch_interrupts();
        let (goal_id, executor) = (self.goal_for(request)?.id, self.executor_for(request)?);
        let mut run = Loop {
            project: self,
            request,
            goal_id,
            executor,
            show,
            turns: Vec::new(),
            setbacks: BTreeMap::new(),
            failures: Vec::new(),
            waiting_since: None,
            probe: None,
            warned: BTreeSet::new(),
            given_up: BTreeSet::new(),
        };
        let ended = loop {
            if let Some(ended) = run.step(max_turns, max_wait).transpose() {
                break ended;
            }
        };
        let turn_count = run.turns.len();
        let turns = run.turns.split_off(turn_count.saturating_sub(20));
        let error = match ended {
            Ok((Stop::Failures, why)) => why.with("stopped_by", Stop::Failures),
            Ok((stopped_by, why)) => {
                return Ok(LoopReport {
                    stopped_by,
                    reason: why.message,
                    next: why.hint,
                    turn_count,
                    turns,
                });
            }
            Err(error) => error,
        };
        Err(error.with("turn_count", turn_count).with("turns", turns))
    }
}

impl Loop<'_> {
    fn is_ours(&self, todo: &Todo) -> bool {
        let executor = self.executor.as_ref();
        let is_wanted = self.request.todo_id.as_ref().map_or_else(
            || self.project.check_capable(executor, todo).is_ok(),
            |id| *id == todo.todo_id,
        );
        is_wanted && suits(executor, todo)
    }

    fn board(&self) -> Result<Board> {
        self.project
            .store()?
            .board(&self.goal_id, self.project.now())
    }

    /// Finding out may call providers, which is too much for every tick of a long wait.
    fn lacks(&mut self, board: &Board) -> Result<Vec<Lack>> {
        let is_fresh =
            |probe: &&Probe| probe.at.elapsed() < PROBE_EVERY && probe.todos == board.todos;
        if let Some(probe) = self.waiting_since.and(self.probe.as_ref()).filter(is_fresh) {
            return Ok(probe.lacks.clone());
        }
        let lacks = self.project.lacks(board)?;
        self.probe = Some(Probe {
            at: Instant::now(),
            todos: board.todos.clone(),
            lacks: lacks.clone(),
        });
        Ok(lacks)
    }

    /// Runs one turn, waits one tick, or says why the loop ends.
    fn step(&mut self, max_turns: usize, max_wait: Option<Duration>) -> Result<Option<Ending>> {
        let project = self.project;
        pause(Duration::ZERO)?;
        project.reload_registry()?;
        let goal = project.goal(Some(&self.goal_id))?;
        // Recovery asks providers, which is too much for every tick of a long wait.
        if self.waiting_since.is_some() {
            project.wake_monitors(&goal)
        } else {
            project.catch_up(&goal)
        }?;
        for warning in project
            .finish()
            .into_iter()
            .filter(|warning| self.warned.insert(warning.clone()))
        {
            (self.show)(&warning);
        }
        let board = self.board()?;
        let lacks = self.lacks(&board)?;
        let frontier = board.frontier(Some(project.actor().name()), &lacks);
        if let Some(todo) = frontier
            .iter()
            .find(|todo| self.is_ours(todo) && !self.given_up.contains(&todo.todo_id))
        {
            if self.turns.len() >= max_turns {
                let hint = "Run it again, or raise --max-turns.";
                return Ok(Some((
                    Stop::MaxTurns,
                    Error::new(
                        Code::LimitExceeded,
                        format!("{max_turns} turn(s) ran"),
                        hint,
                    ),
                )));
            }
            self.waiting_since = None;
            return self.work_on(todo, &lacks);
        }
        let awaited = board
            .todos
            .iter()
            .filter(|todo| self.is_ours(todo) && is_worth_waiting_for(&board, todo));
        let Some(why) = awaited
            .filter_map(|todo| board.check_runnable(todo, None, &lacks).err())
            .next()
        else {
            return self.ending(&board, &lacks).map(Some);
        };
        let since = *self.waiting_since.get_or_insert_with(|| {
            (self.show)(&format!("waiting: {why}"));
            Instant::now()
        });
        if max_wait.is_some_and(|most| since.elapsed() >= most) {
            return Ok(Some((Stop::MaxWait, why)));
        }
        pause(TICK).map(|()| None)
    }

    fn work_on(&mut self, todo: &Todo, lacks: &[Lack]) -> Result<Option<Ending>> {
        let id = &todo.todo_id;
        (self.show)(&format!("{id}: {}", clip(&todo.text, 70)));
        let request = TurnRequest {
            todo_id: Some(id.clone()),
            turn_id: None,
            ..self.request.clone()
        };
        let ran = self.project.run_turn(&request);
        let board = self.board()?;
        let is_runnable = board.todo(id).is_some_and(|todo| {
            board
                .check_runnable(todo, Some(self.project.actor().name()), lacks)
                .is_ok()
        });
        let (report, failure) = match ran {
            Ok(report) => (Some(report.clone()), report.or_failure().err()),
            Err(why) if why.code == Code::QuotaExhausted => return Ok(Some((Stop::Quota, why))),
            Err(why)
                if why.code == Code::Interrupted
                    || why.code.is_store_failure()
                    || why.details.contains_key("turn") =>
            {
                return Err(why);
            }
            // Someone else moved first; look again.
            Err(_) if !is_runnable => return Ok(None),
            Err(why) => (None, Some(why)),
        };
        match (&report, &failure) {
            (Some(report), _) => (self.show)(&format!("  {}", report.outcome())),
            (None, why) => why
                .iter()
                .for_each(|why| (self.show)(&format!("  refused: {why}"))),
        }
        let waited = report
            .as_ref()
            .is_some_and(|report| report.result_kind == Some(ResultKind::Wait));
        let turn_id = report.as_ref().map(|report| report.turn_id.clone());
        self.turns.extend(report);
        let count = self.setbacks.entry(id.clone()).or_default();
        *count = if failure.is_some() || (waited && is_runnable) {
            *count + 1
        } else {
            0
        };
        let count = *count;
        match failure {
            Some(why) if !is_runnable || count >= MAX_FAILURES => {
                self.given_up.extend(is_runnable.then(|| id.clone()));
                self.failures.push((turn_id, why));
            }
            // Waiting is free, so a `wait` that ends at once would otherwise run the executor without pause.
            _ if count > 0 => {
                (self.show)(&format!(
                    "  trying again in {} s",
                    back_off(count).as_secs()
                ));
                pause(back_off(count))?;
            }
            _ => {}
        }
        Ok(None)
    }

    /// The last failure that neither a later resume has mended nor a gate explains.
    fn standing_failure(&self, board: &Board) -> Result<Option<Error>> {
        for (turn_id, why) in self.failures.iter().rev() {
            let turn = turn_id
                .as_ref()
                .map(|id| self.project.turn(None, id))
                .transpose()?;
            let is_excused = turn.is_some_and(|turn| {
                let is_gated = board.gates.iter().any(|gate| gate.blocks(&turn.todo_id));
                !TurnReport::of(&turn, false).failed() || (turn.is_live() && is_gated)
            });
            if !is_excused {
                return Ok(Some(why.clone()));
            }
        }
        Ok(None)
    }

    fn ending(&self, board: &Board, lacks: &[Lack]) -> Result<Ending> {
        if let Some(failure) = self.standing_failure(board)? {
            return Ok((Stop::Failures, failure));
        }
        let actor = self.project.actor();
        let for_another = |todo: &Todo| {
            let message = format!("{} needs another executor", todo.todo_id);
            Error::new(
                Code::Usage,
                message,
                "Add --executor NAME, or -- and a command.",
            )
        };
        let why = match &self.request.todo_id {
            Some(id) => match current(self.project.store()?, board, id)? {
                Todo {
                    status: TodoStatus::Done,
                    ..
                } => Error::new(
                    Code::NotRunnable,
                    format!("{id} is done"),
                    "Ask `loopx quota should-run` what is next.",
                ),
                todo => board
                    .check_runnable(&todo, Some(actor.name()), lacks)
                    .err()
                    .unwrap_or_else(|| for_another(&todo)),
            },
            None => match nothing_to_run(board, actor.name(), lacks) {
                gate if gate.code == Code::OwnerGateRequired => gate,
                why => board
                    .frontier(Some(actor.name()), lacks)
                    .first()
                    .map_or(why, |todo| for_another(todo)),
            },
        };
        Ok((
            if why.code == Code::OwnerGateRequired {
                Stop::Gate
            } else {
                Stop::Idle
            },
            why,
        ))
    }
}
