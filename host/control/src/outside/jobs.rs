//! Jobs and deliveries, as people and agents see and steer them.

use loopx_api::{
    JobList, JobLog, JobReply, ListJobs, PollJobs, PolledJobs, ResolveJob, ShowJobLog, StopJob,
};
use loopx_kernel::intent::{Intent, IntentState, Job, Receipt};
use loopx_kernel::names::name_of;
use loopx_kernel::policy::{Call, Cleared};
use loopx_kernel::provider::{JobState, Operation, ProviderKind, ProviderState};
use loopx_kernel::record::Record;
use loopx_kernel::{Code, EffectRef, Error, GoalId, Result, digest};
use loopx_providers::{Outcome, read_job_log};
use loopx_store::files::Lock;

use super::dispatch::Dispatcher;
use super::providers::Providers;
use crate::backup::sent::stop_doubting_grant;
use crate::context::RequestContext;
use crate::goals::Goals;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

fn job_of(intent: &Intent) -> Result<Job> {
    intent.job().ok_or_else(|| {
        let Receipt {
            effect_ref,
            operation,
            state,
            ..
        } = &intent.receipt;
        let message = format!(
            "{effect_ref} is a `{operation}` that is {}, not a job",
            name_of(state)
        );
        let hint = "`loopx job list` shows which entries have a `job_id`.";
        Error::new(Code::IllegalTransition, message, hint)
    })
}

/// Carries out the `job` verbs.
pub struct Jobs<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) providers: &'a Providers<'a>,
    pub(crate) dispatcher: &'a Dispatcher<'a>,
}

handles!(Jobs: ListJobs => list, PollJobs => poll, ShowJobLog => log, StopJob => stop,
    ResolveJob => resolve_job);

impl Jobs<'_> {
    fn list(&self, ListJobs { goal_id, limit }: ListJobs) -> Result<JobList> {
        let intents = self.storage.store()?.newest::<Intent>(
            &self.goals.goal(goal_id.as_ref())?.id,
            0,
            limit,
        )?;
        Ok(JobList {
            jobs: intents.into_iter().map(|intent| intent.receipt).collect(),
        })
    }

    fn intent(&self, id: &EffectRef, goal_id: Option<&GoalId>) -> Result<Intent> {
        let intent = self.storage.store()?.get(id)?;
        self.goals.goal_of(&intent, goal_id).map(|_| intent)
    }

    /// Finishes what a crash left, then polls one job, or all that are active.
    fn poll(&self, request: PollJobs) -> Result<PolledJobs> {
        let (goal_id, job_id) = (request.goal_id.as_ref(), request.job_id.as_ref());
        let intents = match job_id {
            Some(id) => vec![self.intent(id, goal_id)?],
            None => self.storage.store()?.live(&self.goals.goal(goal_id)?.id)?,
        };
        let poll = |intent: Intent| {
            let id = intent.id();
            self.dispatcher.dispatch(id)?;
            match self.poll_job(id) {
                Err(error) if job_id.is_none() => {
                    self.context.warn(format!("{id} was not polled: {error}"))
                }
                polled => polled.map(drop)?,
            }
            Ok(self.storage.store()?.get::<Intent>(id)?.receipt)
        };
        Ok(PolledJobs {
            jobs: intents.into_iter().map(poll).collect::<Result<_>>()?,
        })
    }

    /// Polls first, so that the output is complete if the reply says that the job has ended.
    fn log(&self, request: ShowJobLog) -> Result<JobLog> {
        let (job_id, goal_id) = (request.job_id, request.goal_id.as_ref());
        let intent = self.intent(&job_id, goal_id)?;
        job_of(&intent)?;
        let (name, registry) = (&intent.receipt.provider, self.registry.current()?);
        if registry.providers.get(name).map(|entry| entry.kind) == Some(ProviderKind::Exec) {
            return Err(Error::invalid(
                format!("loopx does not get the output of jobs of the `exec` provider `{name}`"),
                "Look in the system that runs them.",
            ));
        }
        if let Err(error) = self.poll_job(&job_id) {
            self.context
                .warn(format!("{job_id} was not polled: {error}"));
        }
        let receipt = self.intent(&job_id, goal_id)?.receipt;
        let job_state = receipt.job_state.unwrap_or(JobState::Unknown);
        let environment = self.providers.environment();
        let page = read_job_log(
            &environment,
            &job_id,
            request.offset,
            !job_state.is_active(),
        )?;
        Ok(JobLog {
            job_id,
            job_state,
            job_cause: receipt.job_cause,
            message: page.message,
            text: page.text,
            next_offset: page.next_offset,
            has_more: page.has_more,
            total_bytes: page.total_bytes,
        })
    }

    /// The job's state now; none for a write that started no job.
    pub(crate) fn poll_job(&self, id: &EffectRef) -> Result<Option<JobState>> {
        self.poll_through(id, ProviderState::Enabled)
    }

    fn poll_through(&self, id: &EffectRef, needs: ProviderState) -> Result<Option<JobState>> {
        let intent: Intent = self.storage.store()?.get(id)?;
        if let Some(job) = intent
            .job()
            .filter(|_| !intent.receipt.job_state.is_some_and(JobState::has_ended))
        {
            self.dispatcher
                .read(&Cleared::poll_of(&intent.receipt.provider, job), needs)?;
        }
        Ok(self.storage.store()?.get::<Intent>(id)?.receipt.job_state)
    }

    /// Needs no pack, grant or quota, and works while the provider is disabled.
    fn stop(&self, request: StopJob) -> Result<JobReply> {
        let job_id = &request.job_id;
        let mut intent = self.intent(job_id, request.goal_id.as_ref())?;
        let terms = format!("Stop job {} ({job_id}).", intent.receipt.key);
        let owner = self.context.confirm_about(&terms, &intent.receipt)?;
        let (job, provider) = (job_of(&intent)?, intent.receipt.provider.clone());

        if let Some(ended) = intent.receipt.job_state.filter(|state| state.has_ended()) {
            let message = format!("job {job_id} has already ended: {}", name_of(&ended));
            let hint = "An ended job has no moves.";
            return Err(Error::new(Code::IllegalTransition, message, hint));
        }
        let effect_ref = format!(
            "fx-{}",
            digest::short(&digest::of_json(&(
                "owner stop",
                job_id,
                self.context.now()
            )))
        );
        let call = Call {
            effect_ref: effect_ref.into(),
            target: Some(intent.receipt.target.clone()),
            ..Call::on_job(&provider, Operation::Stop, job)
        };
        let stop = Cleared::by_owner(owner, call);
        match self
            .providers
            .with_provider(&provider, ProviderState::Installed, |provider| {
                provider.write(&stop)
            })? {
            Outcome::Done { .. } => self.storage.write(|tx| {
                intent = tx.get(job_id)?;
                self.dispatcher
                    .save(tx, &mut intent, "the owner asked it to stop")
            })?,
            Outcome::Failed(why) | Outcome::Unknown(why) => {
                let message = format!("provider `{provider}` did not confirm the stop: {why}");
                let hint = "Run `loopx job poll`, then try again.";
                return Err(Error::new(Code::ProviderFailed, message, hint));
            }
        }
        match self.poll_through(job_id, ProviderState::Installed) {
            Err(error) => self
                .context
                .warn(format!("{job_id} was not polled: {error}")),
            // An entry that now points elsewhere finds nothing to stop.
            Ok(Some(JobState::Unknown)) => {
                return Err(Error::new(
                    Code::ProviderFailed,
                    format!(
                        "provider `{provider}` does not know job {job_id}, which may still run"
                    ),
                    "If its entry has changed since the launch, put it back and install it. Or \
                     stop the job where it runs.",
                ));
            }
            Ok(_) => {}
        }
        Ok(JobReply {
            job: self.storage.store()?.get::<Intent>(job_id)?.receipt,
        })
    }

    fn resolve_job(&self, request: ResolveJob) -> Result<JobReply> {
        let (id, goal_id) = (&request.job_id, request.goal_id.as_ref());
        if request.done == request.not_done {
            let message = "the write's fate is not given";
            let hint = "Give `done` or `not_done`.";
            return Err(Error::new(Code::Usage, message, hint));
        }
        let receipt = self.intent(id, goal_id)?.receipt;
        let verdict = if request.not_done {
            "did not happen, and may be tried again"
        } else {
            "happened"
        };
        self.context.confirm(&format!(
            "Record that {} `{}` {verdict}.",
            receipt.operation, receipt.key
        ))?;
        let _lock = Lock::wait(&self.context.local().lock(&receipt.effect_ref))?;
        let mut intent = self.intent(id, goal_id)?;

        // With its lock free, a write that is still `dispatching` was cut off by a crash.
        if !matches!(
            intent.receipt.state,
            IntentState::Unknown | IntentState::Dispatching
        ) {
            let message = format!("{id} is {}, not unknown", name_of(&intent.receipt.state));
            let hint = "Only a write whose fate is unknown can be resolved.";
            return Err(Error::new(Code::IllegalTransition, message, hint));
        }
        if request.done {
            let given = request
                .external_id
                .map(|given| self.registry.public_text("external_id", &given, 300));
            let external_id = given.unwrap_or_else(|| Ok(id.to_string()))?;
            self.dispatcher
                .conclude(&mut intent, Outcome::Done { external_id })?;
        } else {
            self.storage.write(|tx| {
                stop_doubting_grant(tx, &intent.receipt.gate_id)?;
                self.dispatcher
                    .cancel(tx, &mut intent, "the owner found that it did not happen")
            })?;
        }
        Ok(JobReply {
            job: intent.receipt,
        })
    }
}
