//! `turn run`: one turn, or with `--until-idle` turn after turn until something stops it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use loopx_api::{LoopReport, RunReply, RunTurn, Stop, TurnReport};
use loopx_kernel::record::Record;
use loopx_kernel::safety::clip;
use loopx_kernel::todo::{ArtifactHandle, Board, Resume, Todo, TodoStatus, UnmetPrerequisite};
use loopx_kernel::turn::{Executor, ResultKind};
use loopx_kernel::{Code, Error, GoalId, Result, TodoId, TurnId};

use super::admission::{Admission, ExecutorRequest, TurnRequest, suits};
use super::driver::TurnEngine;
use super::history::TurnHistory;
use super::prerequisites::Prerequisites;
use super::recovery::Recovery;
use crate::context::RequestContext;
use crate::goals::Goals;
use crate::overview::page::Projections;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;
use crate::todos::monitors::Monitors;
use crate::todos::records::current;

/// A todo is left alone after this many failures in a row.
const MAX_FAILURES: u32 = 3;
/// A deferral that ends sooner than this is waited for.
const SHORT_DEFERRAL_SECONDS: u64 = 300;
const TICK: Duration = Duration::from_millis(250);
/// How long a wait trusts what providers last said of their readiness.
const PROBE_EVERY: Duration = Duration::from_secs(30);

fn is_worth_waiting_for(board: &Board, todo: &Todo) -> bool {
    let watched = todo.handle.as_ref().is_some_and(ArtifactHandle::is_watched);
    let soon = board.now.plus_seconds(SHORT_DEFERRAL_SECONDS);
    let due_soon = matches!(todo.resume, Some(Resume::At(at)) if at <= soon);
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
    unmet: Vec<UnmetPrerequisite>,
}

struct TurnLoop<'a> {
    runner: &'a TurnRunner<'a>,
    request: &'a TurnRequest,
    goal_id: GoalId,
    executor: Option<Executor>,
    show: fn(&str),
    turns: Vec<TurnReport>,
    /// By todo: the turns in a row that failed, or that waited for nothing.
    retry_counts: BTreeMap<TodoId, u32>,
    /// The failures that were not tried again, each with its turn if it had one.
    failures: Vec<(Option<TurnId>, Error)>,
    waiting_since: Option<Instant>,
    probe: Option<Probe>,
    warned: BTreeSet<String>,
    given_up: BTreeSet<TodoId>,
}

/// Carries out `turn run`.
pub struct TurnRunner<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) monitors: &'a Monitors<'a>,
    pub(crate) prerequisites: &'a Prerequisites<'a>,
    pub(crate) engine: &'a TurnEngine<'a>,
    pub(crate) history: &'a TurnHistory<'a>,
    pub(crate) recovery: &'a Recovery<'a>,
    pub(crate) admission: &'a Admission<'a>,
    pub(crate) projections: &'a Projections<'a>,
}

handles!(TurnRunner: RunTurn => run_turns);

impl TurnRunner<'_> {
    fn run_turns(&self, run: RunTurn) -> Result<RunReply> {
        let executor = match run.executor {
            Some(name) => ExecutorRequest::Named(name),
            None if run.command.is_empty() => ExecutorRequest::TodosPack,
            None => ExecutorRequest::Command(run.command),
        };
        let request = TurnRequest {
            goal_id: run.goal_id,
            todo_id: run.todo_id,
            turn_id: run.turn_id,
            executor,
            timeout_seconds: run.timeout.map(|limit| limit.seconds),
            max_output_mib: run.max_output_mib,
            fresh: run.fresh,
        };
        if run.until_idle {
            let max_wait = run.max_wait.map(Duration::from_secs);
            return self
                .run_until_idle(&request, run.max_turns, max_wait)
                .map(RunReply::UntilIdle);
        }
        let (turn, _lock) = self.admission.prepare(&request)?;
        Ok(RunReply::One(self.engine.driver(turn)?.drive()?.into()))
    }

    /// `max_wait` bounds each stretch of waiting.
    fn run_until_idle(
        &self,
        request: &TurnRequest,
        max_turns: usize,
        max_wait: Option<Duration>,
    ) -> Result<LoopReport> {
        self.context.envelope.cancellation.catch_signals();
        let goal_id = self.admission.goal_for(request)?.id;
        let executor = self.admission.executor_for(request)?;
        let mut run = TurnLoop {
            runner: self,
            request,
            goal_id,
            executor,
            show: self.context.envelope.progress.say,
            turns: Vec::new(),
            retry_counts: BTreeMap::new(),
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
        match ended {
            Ok((stopped_by, why)) => Ok(LoopReport {
                stopped_by,
                turn_count,
                turns,
                failure: (stopped_by == Stop::Failures).then(|| why.clone()),
                reason: why.message,
                next: why.hint,
            }),
            Err(error) => Err(error.with("turn_count", turn_count).with("turns", turns)),
        }
    }
}

impl TurnLoop<'_> {
    /// Fails as soon as the request is cancelled.
    fn sleep(&self, length: Duration) -> Result<()> {
        let start = Instant::now();
        loop {
            self.runner.context.check_not_cancelled()?;
            let Some(left) = length.checked_sub(start.elapsed()) else {
                return Ok(());
            };
            std::thread::sleep(left.min(Duration::from_millis(50)));
        }
    }

    /// Whether this loop's executor is to work on the todo.
    fn is_ours(&self, todo: &Todo) -> bool {
        let executor = self.executor.as_ref();
        let is_wanted = self.request.todo_id.as_ref().map_or_else(
            || {
                self.runner
                    .prerequisites
                    .check_capable(executor, todo)
                    .is_ok()
            },
            |id| *id == todo.todo_id,
        );
        is_wanted && suits(executor, todo)
    }

    fn board(&self) -> Result<Board> {
        self.runner.storage.board(&self.goal_id)
    }

    /// The todos' unmet prerequisites. They are cached during a wait, since probing calls
    /// providers.
    fn unmet(&mut self, board: &Board) -> Result<Vec<UnmetPrerequisite>> {
        let is_fresh =
            |probe: &&Probe| probe.at.elapsed() < PROBE_EVERY && probe.todos == board.todos;
        if let Some(probe) = self.waiting_since.and(self.probe.as_ref()).filter(is_fresh) {
            return Ok(probe.unmet.clone());
        }
        let unmet = self.runner.prerequisites.unmet(board)?;
        self.probe = Some(Probe {
            at: Instant::now(),
            todos: board.todos.clone(),
            unmet: unmet.clone(),
        });
        Ok(unmet)
    }

    /// Runs one turn, waits one tick, or says why the loop ends.
    fn step(&mut self, max_turns: usize, max_wait: Option<Duration>) -> Result<Option<Ending>> {
        let runner = self.runner;
        runner.context.check_not_cancelled()?;
        runner.registry.reload()?;
        let goal = runner.goals.goal(Some(&self.goal_id))?;
        // Recovery asks providers, which is too much for every tick of a long wait.
        if self.waiting_since.is_some() {
            runner.monitors.wake_monitors(&goal)
        } else {
            runner.recovery.catch_up(&goal)
        }?;
        runner.projections.refresh();
        for warning in runner
            .context
            .take_warnings()
            .into_iter()
            .filter(|warning| self.warned.insert(warning.clone()))
        {
            (self.show)(&warning);
        }
        let board = self.board()?;
        let unmet = self.unmet(&board)?;
        let frontier = board.frontier(Some(&runner.context.actor().name()), &unmet);
        if let Some(todo) = frontier
            .iter()
            .find(|todo| self.is_ours(todo) && !self.given_up.contains(&todo.todo_id))
        {
            if self.turns.len() >= max_turns {
                let hint = "Run it again, or raise --max-turns.";
                let message = format!("{max_turns} turn(s) ran");
                let why = Error::new(Code::LimitExceeded, message, hint);
                return Ok(Some((Stop::MaxTurns, why)));
            }
            self.waiting_since = None;
            return self.work_on(todo, &unmet);
        }
        let awaited = board
            .todos
            .iter()
            .filter(|todo| self.is_ours(todo) && is_worth_waiting_for(&board, todo));
        let Some(why) = awaited
            .filter_map(|todo| board.check_runnable(todo, None, &unmet).err())
            .next()
        else {
            return self.ending(&board, &unmet).map(Some);
        };
        let since = *self.waiting_since.get_or_insert_with(|| {
            (self.show)(&format!("waiting: {why}"));
            Instant::now()
        });
        if max_wait.is_some_and(|most| since.elapsed() >= most) {
            return Ok(Some((Stop::MaxWait, why)));
        }
        self.sleep(TICK).map(|()| None)
    }

    fn work_on(&mut self, todo: &Todo, unmet: &[UnmetPrerequisite]) -> Result<Option<Ending>> {
        let id = &todo.todo_id;
        (self.show)(&format!("{id}: {}", clip(&todo.text, 70)));
        let request = TurnRequest {
            todo_id: Some(id.clone()),
            turn_id: None,
            ..self.request.clone()
        };
        let ran = match self.runner.admission.prepare(&request) {
            Ok((turn, _lock)) => Ok(self.runner.engine.driver(turn)?.drive()?),
            Err(refusal) => Err(refusal),
        };
        let board = self.board()?;
        let is_runnable = board.todo(id).is_some_and(|todo| {
            board
                .check_runnable(todo, Some(&self.runner.context.actor().name()), unmet)
                .is_ok()
        });
        let (report, failure) = match ran {
            Ok(report) => (Some(report.clone()), report.failure()),
            Err(why) if why.is_fatal() => return Err(why),
            Err(why) if self.has_no_slot()? => return Ok(Some((Stop::Quota, why))),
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
        let count = self.retry_counts.entry(id.clone()).or_default();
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
            // Back off, or a `wait` that ends at once would run the executor in a tight loop.
            _ if count > 0 => {
                (self.show)(&format!(
                    "  trying again in {} s",
                    back_off(count).as_secs()
                ));
                self.sleep(back_off(count))?;
            }
            _ => {}
        }
        Ok(None)
    }

    fn has_no_slot(&self) -> Result<bool> {
        let goal = self.runner.goals.goal(Some(&self.goal_id))?;
        let quota = self.runner.storage.quota_use(&goal)?;
        Ok(quota.remaining_slots == Some(0))
    }

    /// The last failure, ignoring turns that were since resumed successfully or wait at a gate.
    fn standing_failure(&self, board: &Board) -> Result<Option<Error>> {
        for (turn_id, why) in self.failures.iter().rev() {
            let turn = turn_id
                .as_ref()
                .map(|id| self.runner.history.turn(None, id))
                .transpose()?;
            let is_resolved = turn.is_some_and(|turn| {
                let is_gated = board.gates.iter().any(|gate| gate.blocks(&turn.todo_id));
                !TurnReport::of(&turn, false).failed() || (turn.is_live() && is_gated)
            });
            if !is_resolved {
                return Ok(Some(why.clone()));
            }
        }
        Ok(None)
    }

    fn ending(&self, board: &Board, unmet: &[UnmetPrerequisite]) -> Result<Ending> {
        if let Some(failure) = self.standing_failure(board)? {
            return Ok((Stop::Failures, failure));
        }
        let actor = self.runner.context.actor();
        let for_another = |todo: &Todo| {
            let message = format!("{} needs another executor", todo.todo_id);
            let hint = "Add --executor NAME, or -- and a command.";
            Error::new(Code::Usage, message, hint)
        };
        let agent = &actor.name();
        let (why, waits_for_gate) = match &self.request.todo_id {
            Some(id) => match current(self.runner.storage.store()?, board, id)? {
                Todo {
                    status: TodoStatus::Done,
                    ..
                } => (
                    Error::new(
                        Code::NotRunnable,
                        format!("{id} is done"),
                        "Ask `loopx quota should-run` what is next.",
                    ),
                    false,
                ),
                todo => {
                    let refusal = board.check_runnable(&todo, Some(agent), unmet).err();
                    (
                        refusal.unwrap_or_else(|| for_another(&todo)),
                        board.waits_for_gate(&todo),
                    )
                }
            },
            None => match (
                board.why_idle(agent, unmet),
                board.frontier(Some(agent), unmet).first(),
            ) {
                (idle, Some(todo)) if !idle.waits_for_gate => (for_another(todo), false),
                (idle, _) => (idle.refusal, idle.waits_for_gate),
            },
        };
        if waits_for_gate {
            return Ok((Stop::Gate, why));
        }
        Ok((Stop::Idle, why))
    }
}
