//! Unattended work: `loopx work`, and `turn run --until-idle`, which is the same loop.

mod ending;
pub mod presence;
mod scheduler;
mod turns;

use std::time::Duration;

use loopx_api::{LoopReport, RunReply, RunTurn, RunWorker, Stop, WorkerReport};
use loopx_kernel::{Error, Result};
use loopx_os::{Cancellation, StopSignals};

use self::presence::Presence;
use self::scheduler::{Scheduler, Settings};
use crate::collaboration::unattended::UnattendedQueues;
use crate::context::{Envelope, RequestContext};
use crate::goals::Goals;
use crate::notifications::Notifications;
use crate::overview::page::Projections;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;
use crate::todos::monitors::Monitors;
use crate::turns::admission::{Admission, ExecutorRequest, TurnRequest};
use crate::turns::history::TurnHistory;
use crate::turns::prerequisites::Prerequisites;
use crate::turns::progress::Unattended;
use crate::turns::recovery::Recovery;
use crate::turns::run::TurnRunner;

/// Carries out `turn run` and `work`.
pub struct Worker<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) monitors: &'a Monitors<'a>,
    pub(crate) prerequisites: &'a Prerequisites<'a>,
    pub(crate) history: &'a TurnHistory<'a>,
    pub(crate) recovery: &'a Recovery<'a>,
    pub(crate) admission: &'a Admission<'a>,
    pub(crate) turn_runner: &'a TurnRunner<'a>,
    pub(crate) unattended: &'a UnattendedQueues<'a>,
    pub(crate) notifications: &'a Notifications<'a>,
    pub(crate) projections: &'a Projections<'a>,
}

handles!(Worker: RunTurn => run_turns, RunWorker => work);

impl Worker<'_> {
    fn run_turns(&self, run: RunTurn) -> Result<RunReply> {
        let executor = match run.executor {
            Some(name) => ExecutorRequest::Named(name),
            None if run.command.is_empty() => ExecutorRequest::Default,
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
            unattended: run.until_idle.then_some(Unattended::UntilIdle),
        };
        if run.until_idle {
            return self
                .run_until_idle(
                    request,
                    run.max_turns,
                    run.max_wait.map(Duration::from_secs),
                )
                .map(RunReply::UntilIdle);
        }
        Ok(RunReply::One(self.turn_runner.run(&request)??.into()))
    }

    /// `max_wait` bounds each stretch of waiting.
    fn run_until_idle(
        &self,
        request: TurnRequest,
        max_turns: usize,
        max_wait: Option<Duration>,
    ) -> Result<LoopReport> {
        self.context.envelope.cancellation.catch_signals();
        let request = TurnRequest {
            goal_id: Some(self.admission.goal_for(&request)?.id),
            ..request
        };
        let settings = Settings {
            executor: self.admission.executor_for(&request)?,
            request,
            parallel: 1,
            max_turns,
        };
        let envelope = &Envelope {
            cancellation: self.context.envelope.cancellation.child(),
            ..self.context.envelope.clone()
        };
        std::thread::scope(|scope| {
            let mut scheduler = Scheduler::new(self, scope, envelope, settings);
            let ended = scheduler.run_until_idle(max_wait);
            envelope.cancellation.cancel();
            scheduler.finish_running_tasks();
            let (turn_count, turns) = (scheduler.turn_count, Vec::from(scheduler.last_turns));
            match ended {
                Ok((stopped_by, why)) => {
                    let failure = (stopped_by == Stop::Failures).then(|| why.clone());
                    Ok(LoopReport {
                        stopped_by,
                        turn_count,
                        turns,
                        failure,
                        reason: why.message,
                        next: why.hint,
                    })
                }
                Err(error) => Err(error.with("turn_count", turn_count).with("turns", turns)),
            }
        })
    }

    /// The first signal lets the running turns finish, and a second ends them.
    fn work(&self, RunWorker { goal_id, parallel }: RunWorker) -> Result<WorkerReport> {
        self.storage.require_registry()?;
        goal_id
            .as_ref()
            .map(|id| self.goals.goal(Some(id)))
            .transpose()?;
        self.storage.durable_store()?;
        let mut signals = StopSignals::catch().map_err(Error::internal)?;
        let _presence = Presence::announce(self.context, goal_id.as_ref())?;
        let request = TurnRequest {
            goal_id,
            unattended: Some(Unattended::Worker),
            ..TurnRequest::default()
        };
        let settings = Settings {
            request,
            executor: None,
            parallel,
            max_turns: usize::MAX,
        };
        let envelope = &Envelope {
            cancellation: Cancellation::manual(),
            ..self.context.envelope.clone()
        };
        let say = self.context.envelope.progress.say;

        std::thread::scope(|scope| {
            let (mut scheduler, mut outcome) =
                (Scheduler::new(self, scope, envelope, settings), Ok(()));
            say("The worker is running. Ctrl-C lets its turns finish, and stops it.");
            while signals.count() == 0 && outcome.is_ok() {
                outcome = scheduler.step().or_else(|error| scheduler.survive(error));
            }
            if !scheduler.is_idle() {
                say("Stopping once the running turns have finished. A second signal ends them.");
            }
            while !scheduler.is_idle() {
                if signals.count() > 1 || outcome.is_err() {
                    envelope.cancellation.cancel();
                }
                scheduler.wait().ok();
            }
            outcome.map(|()| WorkerReport {
                turn_count: scheduler.turn_count,
            })
        })
    }
}
