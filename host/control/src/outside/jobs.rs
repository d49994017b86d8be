//! Jobs and deliveries, as people and agents see and steer them.

use loopx_kernel::intent::{Intent, IntentState, Job, Receipt};
use loopx_kernel::names::name_of;
use loopx_kernel::policy::{Call, Cleared};
use loopx_kernel::provider::{JobState, Operation, ProviderState};
use loopx_kernel::record::Record;
use loopx_kernel::{Code, Error, Result, digest};
use loopx_providers::Outcome;
use loopx_store::files::Lock;

use crate::Project;
use crate::backup::sent::stop_doubting_grant;

/// The owner's word on a write whose fate the provider cannot tell.
#[derive(Clone, Debug, PartialEq)]
pub enum Resolution {
    /// It happened.
    Done { external_id: Option<String> },
    /// It did not, and the pack may propose it again.
    NotDone,
}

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
        Error::new(
            Code::IllegalTransition,
            message,
            "`loopx job list` shows which entries have a `job_id`.",
        )
    })
}

impl Project {
    /// Newest first.
    pub fn list_jobs(
        &self,
        goal_id: Option<&str>,
        skip: usize,
        limit: usize,
    ) -> Result<Vec<Intent>> {
        self.store()?.newest(&self.goal(goal_id)?.id, skip, limit)
    }

    fn intent(&self, id: &str, goal_id: Option<&str>) -> Result<Intent> {
        let intent = self.store()?.get("job", id)?;
        self.goal_of(&intent, goal_id).map(|_| intent)
    }

    /// Finishes what a crash left, then polls one job, or all that are active.
    pub fn poll_jobs(&self, goal_id: Option<&str>, job_id: Option<&str>) -> Result<Vec<Intent>> {
        let intents = match job_id {
            Some(id) => vec![self.intent(id, goal_id)?],
            None => self.store()?.live(&self.goal(goal_id)?.id)?,
        };
        let poll = |intent: Intent| {
            let id = intent.id();
            self.dispatch(id)?;
            match self.poll_job(id) {
                Err(error) if job_id.is_none() => {
                    self.warn(format!("{id} was not polled: {error}"))
                }
                polled => polled.map(drop)?,
            }
            self.store()?.get("job", id)
        };
        intents.into_iter().map(poll).collect()
    }

    /// The job's state now; none for a write that started no job.
    pub(crate) fn poll_job(&self, id: &str) -> Result<Option<JobState>> {
        self.poll_through(id, ProviderState::Enabled)
    }

    fn poll_through(&self, id: &str, needs: ProviderState) -> Result<Option<JobState>> {
        let intent: Intent = self.store()?.get("job", id)?;
        if let Some(job) = intent
            .job()
            .filter(|_| !intent.receipt.job_state.is_some_and(JobState::has_ended))
        {
            self.read(&Cleared::poll_of(&intent.receipt.provider, job), needs)?;
        }
        Ok(self.store()?.get::<Intent>("job", id)?.receipt.job_state)
    }

    /// Needs no pack, grant or quota, and works while the provider is disabled.
    pub fn stop_job(&self, goal_id: Option<&str>, job_id: &str) -> Result<Intent> {
        let mut intent = self.intent(job_id, goal_id)?;
        let owner = self.owner(
            "job stop",
            &format!("Stop job {} ({job_id}).", intent.receipt.key),
        )?;
        let (job, provider) = (job_of(&intent)?, intent.receipt.provider.clone());
        self.check_seen(&intent)?;
        if let Some(ended) = intent.receipt.job_state.filter(|state| state.has_ended()) {
            return Err(Error::new(
                Code::IllegalTransition,
                format!("job {job_id} has already ended: {}", name_of(&ended)),
                "An ended job has no moves.",
            ));
        }
        let effect_ref = format!(
            "fx-{}",
            digest::short(&digest::of_json(&("owner stop", job_id, self.now())))
        );
        let call = Call {
            effect_ref,
            target: Some(intent.receipt.target.clone()),
            ..Call::on_job(&provider, Operation::Stop, job)
        };
        let stop = Cleared::by_owner(owner, call);
        match self.with_provider(&provider, ProviderState::Installed, |provider| {
            provider.write(&stop)
        })? {
            Outcome::Done { .. } => self.write(|tx| {
                intent = tx.get("job", job_id)?;
                self.save(tx, &mut intent, "the owner asked it to stop")
            })?,
            Outcome::Failed(why) | Outcome::Unknown(why) => {
                return Err(Error::new(
                    Code::ProviderFailed,
                    format!("provider `{provider}` did not confirm the stop: {why}"),
                    "Run `loopx job poll`, then try again.",
                ));
            }
        }
        match self.poll_through(job_id, ProviderState::Installed) {
            Err(error) => self.warn(format!("{job_id} was not polled: {error}")),
            // An entry that now points elsewhere finds nothing to stop.
            Ok(Some(JobState::Unknown)) => {
                return Err(Error::new(
                    Code::ProviderFailed,
                    format!(
                        "provider `{provider}` does not know job {job_id}, which may still run"
                    ),
                    "If its entry has changed since the launch, put it back and install it. Or stop the job where it runs.",
                ));
            }
            Ok(_) => {}
        }
        self.store()?.get("job", job_id)
    }

    pub fn resolve_job(
        &self,
        goal_id: Option<&str>,
        id: &str,
        resolution: Resolution,
    ) -> Result<Intent> {
        let receipt = self.intent(id, goal_id)?.receipt;
        let verdict = if resolution == Resolution::NotDone {
            "did not happen, and may be tried again"
        } else {
            "happened"
        };
        self.owner(
            "job resolve",
            &format!(
                "Record that {} `{}` {verdict}.",
                receipt.operation, receipt.key
            ),
        )?;
        let _lock = Lock::wait(&self.local().lock(&receipt.effect_ref))?;
        let mut intent = self.intent(id, goal_id)?;
        self.check_seen(&intent)?;
        // With its lock free, a write that is still `dispatching` was cut off by a crash.
        if !matches!(
            intent.receipt.state,
            IntentState::Unknown | IntentState::Dispatching
        ) {
            let message = format!("{id} is {}, not unknown", name_of(&intent.receipt.state));
            return Err(Error::new(
                Code::IllegalTransition,
                message,
                "Only a write whose fate is unknown can be resolved.",
            ));
        }
        match resolution {
            Resolution::Done { external_id } => {
                let external_id = external_id.map_or(Ok(id.into()), |given| {
                    self.public_text("external_id", &given, 300)
                })?;
                self.conclude(&mut intent, Outcome::Done { external_id })?;
            }
            Resolution::NotDone => self.write(|tx| {
                stop_doubting_grant(tx, &intent.receipt.gate_id)?;
                self.cancel(tx, &mut intent, "the owner found that it did not happen")
            })?,
        }
        Ok(intent)
    }
}
