//! `turn run --until-idle`: turn after turn, until something stops it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use loopx_kernel::names::name_of;
use loopx_kernel::todo::{Board, Resume, Todo};
use loopx_kernel::turn::ResultKind;
use loopx_kernel::{Code, Error, Result};
use loopx_providers::os;
use serde::Serialize;

use super::admission::nothing_to_run;
use super::{ExecutorRequest, TurnReport, TurnRequest};
use crate::Project;
use crate::checks::interrupted;

/// A todo is left alone after this many failures in a row.
const MAX_FAILURES: u32 = 3;
/// A deferral that ends sooner than this is waited for.
const SHORT_DEFERRAL_SECONDS: u64 = 300;
const TICK: Duration = Duration::from_millis(250);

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
        let Some(left) = length.checked_sub(start.elapsed()) else { return Ok(()) };
        std::thread::sleep(left.min(Duration::from_millis(50)));
    }
    Err(interrupted())
}

fn is_worth_waiting_for(board: &Board, todo: &Todo) -> bool {
    let watched = todo
        .handle
        .as_ref()
        .is_some_and(|handle| handle.poll.is_some() || !handle.terminal_markers.is_empty() || !handle.jobs.is_empty());
    let due_soon = matches!(todo.resume, Some(Resume::At(at)) if at <= board.now.plus_seconds(SHORT_DEFERRAL_SECONDS));
    (watched || due_soon) && board.blocking_gate(todo).is_none() && board.status.check_active(&board.goal_id).is_ok()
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
        let (mut turns, mut failures, mut waiting_since) =
            (Vec::<TurnReport>::new(), BTreeMap::<String, u32>::new(), None);
        let mut last_failure = None;
        let (stopped_by, why) = loop {
            pause(Duration::ZERO)?;
            self.reload_registry()?;
            let (goal, actor) = (self.goal(Some(&goal_id))?, self.actor());
            self.catch_up(&goal)?;
            self.finish().iter().for_each(|warning| show(warning));
            let board = self.store()?.board(&goal_id, self.now())?;
            let capabilities = self.capabilities(&board)?;
            let is_ours = |todo: &Todo| {
                request.todo_id.as_ref().is_none_or(|id| *id == todo.todo_id)
                    && ExecutorRequest::suits(executor.as_ref(), todo)
            };
            let frontier = board.frontier(Some(actor.name()), &capabilities);
            let next = frontier
                .iter()
                .find(|todo| is_ours(todo) && failures.get(&todo.todo_id).is_none_or(|count| *count < MAX_FAILURES));

            let Some(todo) = next else {
                if let Some(awaited) =
                    board.todos.iter().find(|todo| is_ours(todo) && is_worth_waiting_for(&board, todo))
                {
                    let why = board.check_runnable(awaited, None, &capabilities).err().unwrap_or_else(interrupted);
                    let since = *waiting_since.get_or_insert_with(|| {
                        show(&format!("waiting: {why}"));
                        Instant::now()
                    });
                    if max_wait.is_some_and(|most| since.elapsed() >= most) {
                        break (Stop::MaxWait, why);
                    }
                    pause(TICK)?;
                    continue;
                }
                break match (
                    last_failure,
                    frontier.iter().find(|todo| !is_ours(todo)).filter(|_| request.todo_id.is_none()),
                ) {
                    (Some(failure), _) => (Stop::Failures, failure),
                    (None, Some(other)) => (
                        Stop::Idle,
                        Error::new(
                            Code::Usage,
                            format!("{} needs another executor", other.todo_id),
                            "Add --executor NAME, or -- and a command.",
                        ),
                    ),
                    (None, None) => match nothing_to_run(&board, actor.name(), &capabilities) {
                        why if why.code == Code::OwnerGateRequired => (Stop::Gate, why),
                        why => (Stop::Idle, why),
                    },
                };
            };
            if turns.len() >= max_turns {
                break (
                    Stop::MaxTurns,
                    Error::new(
                        Code::LimitExceeded,
                        format!("{max_turns} turn(s) ran"),
                        "Run it again, or raise --max-turns.",
                    ),
                );
            }
            waiting_since = None;
            show(&format!("{}: {}", todo.todo_id, loopx_kernel::safety::clip(&todo.text, 70)));
            let report = match self.run_turn(&TurnRequest {
                todo_id: Some(todo.todo_id.clone()),
                turn_id: None,
                ..request.clone()
            }) {
                Ok(report) => report,
                Err(why) if why.code == Code::QuotaExhausted => break (Stop::Quota, why),
                // Someone else moved first; look again.
                Err(why)
                    if matches!(
                        why.code,
                        Code::ClaimHeld
                            | Code::Conflict
                            | Code::NotRunnable
                            | Code::IllegalTransition
                            | Code::OwnerGateRequired
                    ) =>
                {
                    pause(TICK)?;
                    continue;
                }
                Err(why) if matches!(why.code, Code::PackDisabled | Code::CapabilityNotReady) => {
                    show(&format!("  skipped: {why}"));
                    failures.insert(todo.todo_id.clone(), MAX_FAILURES);
                    last_failure = Some(why);
                    continue;
                }
                Err(error) => return Err(error.with("turns", turns)),
            };
            show(&format!("  {}: {}", name_of(&report.result_kind), report.summary));
            let count = failures.entry(report.todo_id.clone()).or_default();
            *count = if report.failed() { *count + 1 } else { 0 };
            let retries = matches!(report.result_kind, Some(ResultKind::HostFailure | ResultKind::ValidationFailed))
                && *count < MAX_FAILURES;
            if retries {
                show(&format!("  trying again in {count} s"));
                pause(Duration::from_secs(1 << (*count - 1)))?;
            } else if report.failed() {
                last_failure = report.clone().or_failure().err();
            }
            turns.push(report);
        };
        let turn_count = turns.len();
        let report = LoopReport {
            stopped_by,
            reason: why.message.clone(),
            next: why.hint.clone(),
            turn_count,
            turns: turns.split_off(turn_count.saturating_sub(20)),
        };
        if stopped_by == Stop::Failures {
            return Err(why.with("stopped_by", stopped_by).with("turn_count", turn_count).with("turns", report.turns));
        }
        Ok(report)
    }
}
