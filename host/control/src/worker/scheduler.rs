//! The loop: it starts whatever can run, each on a thread of its own, and sleeps otherwise.
//!
//! All that must outlast it is in the store. What it remembers only keeps it from starting one
//! thing twice, or from repeating at once what has just failed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use loopx_api::{RunConversation, TurnReport};
use loopx_kernel::registry::Goal;
use loopx_kernel::todo::{Board, UnmetPrerequisite};
use loopx_kernel::turn::Executor;
use loopx_kernel::{ConversationId, Error, GoalId, Result, Time, TodoId, TurnId};
use loopx_store::FRONT_LENGTH;

use super::Worker;
use crate::context::Envelope;
use crate::services::{Served, Services, in_background};
use crate::todos::monitors::MAX_POLLS_AT_ONCE;
use crate::turns::admission::TurnRequest;
use crate::turns::progress::Unattended;

/// How often it looks for a change of the store or the registry.
const TICK: Duration = Duration::from_millis(200);
/// How often it looks at monitors, and at turns that another process may have left.
const WATCH_EVERY: Duration = Duration::from_millis(600);
/// How often it looks at all else, such as whether a provider has become ready.
const REVIEW_EVERY: Duration = Duration::from_secs(30);
/// How long a notification waits for others to go with it.
const BATCH_DELAY: Duration = Duration::from_secs(1);

pub(super) struct Settings {
    /// What each turn is asked for with. With no goal, it works on all.
    pub request: TurnRequest,
    pub executor: Option<Executor>,
    pub parallel: usize,
    pub max_turns: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Task {
    Turn(GoalId, TodoId),
    Poll(TodoId),
    Reconcile(GoalId),
    Queue(ConversationId),
    Notify(GoalId),
    Housekeeping,
}

/// A turn's report, or its refusal. Other tasks have neither.
pub(super) type TaskResult = Option<Result<TurnReport>>;

struct Done {
    task: Task,
    result: Result<TaskResult>,
    warnings: Vec<String>,
}

/// It differs whenever the store or the registry has changed.
type Stamp = (i64, i64, String);

pub(super) struct Scheduler<'scope, 'env> {
    pub worker: &'scope Worker<'scope>,
    pub settings: Settings,
    scope: &'scope Scope<'scope, 'env>,
    envelope: &'scope Envelope,
    channel: (Sender<Done>, Receiver<Done>),
    pub running: BTreeSet<Task>,
    /// The tasks that are not to start again before some time.
    pub paused: BTreeMap<Task, Instant>,
    stamp: Stamp,
    /// When to look again: by this process's clock, or by the host's.
    look_at: (Instant, Option<Time>),
    /// By goal: what its todos lacked, and when that was asked. Asking calls providers.
    unmet: BTreeMap<GoalId, (Instant, Vec<UnmetPrerequisite>)>,
    /// The goals whose notifications have waited for a batch.
    batching: BTreeSet<GoalId>,
    /// By todo: its refusals and failures in a row, in this loop.
    pub failure_counts: BTreeMap<TodoId, u32>,
    pub given_up: BTreeSet<TodoId>,
    /// The failures that were not tried again, each with its turn if it had one.
    pub failures: Vec<(Option<TurnId>, Error)>,
    /// `--until-idle` starts no more turns once one of its own has had its executor suspended.
    pub is_executor_suspended: bool,
    /// When each thing was last said.
    said: BTreeMap<String, Instant>,
    pub turn_count: usize,
    pub last_turns: VecDeque<TurnReport>,
}

impl<'scope, 'env> Scheduler<'scope, 'env> {
    pub fn new(
        worker: &'scope Worker<'scope>,
        scope: &'scope Scope<'scope, 'env>,
        envelope: &'scope Envelope,
        settings: Settings,
    ) -> Self {
        Self {
            worker,
            settings,
            scope,
            envelope,
            channel: mpsc::channel(),
            running: BTreeSet::new(),
            paused: BTreeMap::new(),
            stamp: Stamp::default(),
            look_at: (Instant::now(), None),
            unmet: BTreeMap::new(),
            batching: BTreeSet::new(),
            failure_counts: BTreeMap::new(),
            given_up: BTreeSet::new(),
            failures: Vec::new(),
            is_executor_suspended: false,
            said: BTreeMap::new(),
            turn_count: 0,
            last_turns: VecDeque::new(),
        }
    }

    pub fn is_worker(&self) -> bool {
        self.settings.request.unattended == Some(Unattended::Worker)
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    pub fn say(&self, line: &str) {
        (self.envelope.progress.say)(&self.worker.registry.credentials().secrets.redact(line));
    }

    /// Says a thing at most once an hour.
    pub fn warn(&mut self, line: String) {
        self.said
            .retain(|_, at| at.elapsed() < Duration::from_secs(3_600));
        if !self.said.contains_key(&line) {
            self.say(&line);
            self.said.insert(line, Instant::now());
        }
    }

    /// A worker goes on after an error, such as a registry that is being edited, unless its store
    /// is gone.
    pub fn survive(&mut self, error: Error) -> Result<()> {
        self.worker.storage.store()?.check_not_replaced()?;
        self.warn(error.with_hint());
        self.look_at = (Instant::now() + WATCH_EVERY, None);
        std::thread::sleep(TICK);
        Ok(())
    }

    /// Starts what can start, and waits for one tick or for a task's end.
    pub fn step(&mut self) -> Result<()> {
        let looked = self.look_if_due();
        self.wait().and(looked.map(drop))
    }

    /// Says whether there was a reason to look.
    pub fn look_if_due(&mut self) -> Result<bool> {
        let Worker {
            context,
            registry,
            storage,
            goals,
            ..
        } = self.worker;
        let store = storage.store()?;
        store.check_not_replaced()?;
        let stamp = (
            store.version()?,
            store.last_seq()?,
            registry.reload()?.digest(),
        );
        if stamp != self.stamp {
            self.stamp = stamp;
            self.unmet.clear();
            self.paused
                .retain(|task, _| !matches!(task, Task::Queue(_)));
        } else if Instant::now() < self.look_at.0
            && self.look_at.1.is_none_or(|at| context.now() < at)
        {
            return Ok(false);
        }
        self.look_at = (Instant::now() + REVIEW_EVERY, None);
        self.paused.retain(|_, until| Instant::now() < *until);

        let ids = self.settings.request.goal_id.clone().map_or_else(
            || {
                goals
                    .list_goals()
                    .map(|all| all.into_iter().map(|goal| goal.goal_id).collect())
            },
            |only| Ok(vec![only]),
        )?;
        // Goals take it in turns to be first, so that one with a long backlog starves no other.
        let first = self.turn_count % ids.len().max(1);
        for id in ids[first..].iter().chain(&ids[..first]) {
            match goals
                .goal(Some(id))
                .and_then(|goal| self.look_at_goal(&goal))
            {
                Err(error) if self.is_worker() => {
                    self.warn(format!("goal {id}: {}", error.with_hint()))
                }
                looked => looked?,
            }
        }
        if self.is_worker() {
            self.start_upkeep()?;
        }
        self.worker.projections.refresh();
        context
            .take_warnings()
            .into_iter()
            .for_each(|warning| self.warn(warning));
        self.look_at.0 = self
            .paused
            .values()
            .copied()
            .fold(self.look_at.0, Instant::min);
        Ok(true)
    }

    pub fn look_again_at(&mut self, time: Option<Time>) {
        self.look_at.1 = self.look_at.1.into_iter().chain(time).min();
    }

    pub fn board(&self, goal_id: &GoalId) -> Result<Board> {
        let length = FRONT_LENGTH + self.running.len() + self.paused.len() + self.given_up.len();
        let (store, now) = (self.worker.storage.store()?, self.worker.context.now());
        store.front_of_length(
            goal_id,
            now,
            self.settings.request.todo_id.as_ref(),
            length + self.settings.parallel,
        )
    }

    pub fn unmet(&mut self, board: &Board) -> Result<Vec<UnmetPrerequisite>> {
        if let Some((_, known)) = self
            .unmet
            .get(&board.goal_id)
            .filter(|(at, _)| at.elapsed() < REVIEW_EVERY)
        {
            return Ok(known.clone());
        }
        let unmet = self.worker.prerequisites.unmet(board)?;
        self.unmet
            .insert(board.goal_id.clone(), (Instant::now(), unmet.clone()));
        Ok(unmet)
    }

    fn look_at_goal(&mut self, goal: &Goal) -> Result<()> {
        let (
            Worker {
                recovery,
                monitors,
                notifications,
                ..
            },
            board,
        ) = (self.worker, self.board(&goal.id)?);
        let own_turn = |todo_id: &TodoId| {
            self.running
                .contains(&Task::Turn(goal.id.clone(), todo_id.clone()))
        };
        if board.watched().next().is_some()
            || board
                .turns
                .iter()
                .any(|turn| !own_turn(&turn.todo_id) && turn.result_kind.is_none())
        {
            self.look_at.0 = self.look_at.0.min(Instant::now() + WATCH_EVERY);
        }
        if recovery.has_leftovers(&board)? {
            let goal = goal.clone();
            self.start(Task::Reconcile(goal.id.clone()), move |services| {
                services.recovery.catch_up(&goal).map(|()| None)
            })?;
        }
        for todo in monitors.due(&board)? {
            if self
                .running
                .iter()
                .filter(|task| matches!(task, Task::Poll(_)))
                .count()
                < MAX_POLLS_AT_ONCE
            {
                let (goal, todo) = (goal.clone(), todo.clone());
                self.start(Task::Poll(todo.todo_id.clone()), move |services| {
                    services.monitors.look_at(&goal, &todo).map(|()| None)
                })?;
            }
        }
        match notifications.queue(goal, &board)? {
            Some(at) if at <= board.now => self.notify(goal)?,
            later => self.look_again_at(later),
        }
        self.start_turns(goal, &board)
    }

    fn notify(&mut self, goal: &Goal) -> Result<()> {
        let (task, goal) = (Task::Notify(goal.id.clone()), goal.clone());
        if !self.running.contains(&task) && self.batching.insert(goal.id.clone()) {
            self.paused.insert(task, Instant::now() + BATCH_DELAY);
            return Ok(());
        }
        self.start(task, move |services| {
            services.notifications.send(&goal).map(|()| None)
        })
    }

    fn start_upkeep(&mut self) -> Result<()> {
        for conversation_id in self.worker.unattended.queues_with_work()? {
            let request = RunConversation {
                conversation_id: conversation_id.clone(),
                retry: None,
            };
            self.start(Task::Queue(conversation_id), move |services| {
                request.serve(services).map(|_| None)
            })?;
        }
        self.start(Task::Housekeeping, |services| {
            services.housekeeping.run_if_due();
            Ok(None)
        })
    }

    pub fn start(
        &mut self,
        task: Task,
        work: impl FnOnce(&Services<'_>) -> Result<TaskResult> + Send + 'scope,
    ) -> Result<()> {
        if self.running.contains(&task) || self.paused.contains_key(&task) {
            return Ok(());
        }
        let (sender, own) = (self.channel.0.clone(), task.clone());
        let report = move |(result, warnings)| {
            drop(sender.send(Done {
                task: own,
                result,
                warnings,
            }))
        };
        in_background(self.scope, self.worker.context, self.envelope, work, report)?;
        self.running.insert(task);
        Ok(())
    }

    /// Waits for one tick, or until a task ends.
    pub fn wait(&mut self) -> Result<()> {
        let Ok(Done {
            task,
            result,
            warnings,
        }) = self.channel.1.recv_timeout(TICK)
        else {
            return Ok(());
        };
        self.running.remove(&task);
        self.look_at.0 = Instant::now();
        warnings.into_iter().for_each(|warning| self.warn(warning));
        let pause = match (&task, &result) {
            (Task::Housekeeping, _) => Some(20 * REVIEW_EVERY),
            (Task::Reconcile(goal_id), Ok(_))
                if !self.worker.recovery.has_leftovers(&self.board(goal_id)?)? =>
            {
                None
            }
            (Task::Reconcile(_) | Task::Queue(_), _) | (_, Err(_)) => Some(REVIEW_EVERY),
            // Another process may be doing it, in which case it stays due.
            (Task::Poll(_), _) => Some(TICK),
            (Task::Turn(..) | Task::Notify(_), _) => None,
        };
        self.paused
            .extend(pause.map(|length| (task.clone(), Instant::now() + length)));
        match (task, result?) {
            (Task::Turn(goal_id, todo_id), Some(ran)) => self.turn_ended(goal_id, todo_id, ran)?,
            (Task::Notify(goal_id), _) => drop(self.batching.remove(&goal_id)),
            _ => {}
        }
        Ok(())
    }

    pub fn finish_running_tasks(&mut self) {
        while !self.is_idle() {
            self.wait().ok();
        }
    }
}
