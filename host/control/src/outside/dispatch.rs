//! Makes the provider calls that the policy admitted. A write happens at most once.

use loopx_kernel::gate::Gate;
use loopx_kernel::intent::{Intent, IntentState, Receipt};
use loopx_kernel::names::name_of;
use loopx_kernel::pack::context::Observation;
use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::policy::{self, Change, Cleared, Facts, Proposer};
use loopx_kernel::provider::{JobReport, JobState, Operation, ProviderState, describe_job};
use loopx_kernel::todo::TodoStatus;
use loopx_kernel::{EffectRef, GoalId, Result, TodoId, safety};
use loopx_providers::{Lookup, Outcome, Reading};
use loopx_store::Tx;
use loopx_store::files::Lock;

use super::providers::Providers;
use crate::authority::trust::Trust;
use crate::backup::sent::{SentLog, is_grant_doubted};
use crate::context::RequestContext;
use crate::crash;
use crate::packs::files::{Files, Origin};
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

const STILL_IN_FLIGHT: &str =
    "a try from before a crash may still arrive, and a second was refused";

/// Calls providers, and records the receipts.
pub struct Dispatcher<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) sent_log: &'a SentLog<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) providers: &'a Providers<'a>,
    pub(crate) trust: &'a Trust<'a>,
}

impl Dispatcher<'_> {
    pub(crate) fn preflight(&self, intent: &Intent) -> Result<()> {
        let checked = self.providers.with_provider(
            &intent.receipt.provider,
            ProviderState::Enabled,
            |provider| provider.preflight(&intent.call()),
        )?;
        checked.map_err(|why| policy::preflight_failed(intent, &why))
    }

    /// Does the outside part of a change, if it has one. What was fetched is added to `files`.
    pub(crate) fn perform(
        &self,
        change: &Change,
        files: &mut Files,
    ) -> Result<Option<Observation>> {
        let of_receipt = |receipt| Some(Observation::of_write(receipt));
        match change {
            Change::Write(intent) => self.dispatch(&intent.receipt.effect_ref).map(of_receipt),
            Change::Repeat(effect_ref) => self.dispatch(effect_ref).map(of_receipt),
            Change::Read { key, call } => {
                let reading = self.read(call, ProviderState::Enabled);
                self.observe(key, call, reading, files).map(Some)
            }
            _ => Ok(None),
        }
    }

    pub(super) fn observe(
        &self,
        key: &str,
        call: &Cleared,
        reading: Result<Reading>,
        files: &mut Files,
    ) -> Result<Observation> {
        let (provider, operation) = (call.provider.clone(), call.operation);
        let mut observation = Observation {
            provider,
            operation,
            key: key.into(),
            receipt: None,
            job: None,
            file: None,
            error: None,
        };
        match reading {
            Ok(Reading::Job(report)) => observation.job = Some(report),
            Ok(Reading::Bytes(bytes)) => {
                let path = self
                    .context
                    .local()
                    .content(&self.context.local().keep(&bytes)?);
                let name = call
                    .artifact
                    .clone()
                    .unwrap_or_else(|| call.provider.clone());
                observation.file = Some(files.add(name, bytes.len() as u64, Origin::Path(path)));
            }
            Err(error) if error.is_fatal() => return Err(error),
            Err(error) => observation.error = Some(safety::scrub(&error.message, 300)),
        }
        Ok(observation)
    }

    /// A job's new state is recorded on its receipt.
    pub(crate) fn read(&self, call: &Cleared, needs: ProviderState) -> Result<Reading> {
        let reading = self
            .providers
            .with_provider(&call.provider, needs, |provider| provider.read(call))??;
        if let (Reading::Job(report), Some(job)) = (&reading, &call.job) {
            self.record_report(&job.job_id, report)?;
        }
        Ok(reading)
    }

    /// Records a job's state on its receipt.
    pub fn record_report(&self, job_id: &EffectRef, report: &JobReport) -> Result<()> {
        // Never overwrite an ended state: a provider may forget a job that has ended.
        let is_news = |known: &Receipt| {
            (known.job_state, known.job_cause) != (Some(report.state), report.cause)
                && !known.job_state.is_some_and(JobState::has_ended)
        };
        if !is_news(&self.storage.store()?.get::<Intent>(job_id)?.receipt) {
            return Ok(());
        }
        let state = describe_job(report.state, report.cause);
        if report.state == JobState::Queued && report.cause.is_some() {
            self.context.warn(format!(
                "job {job_id} is {state}; `loopx job log --job-id {job_id}` says more"
            ));
        }
        self.storage.write(|tx| {
            let mut intent: Intent = tx.get(job_id)?;
            if !is_news(&intent.receipt) {
                return Ok(());
            }
            intent.receipt.job_state = Some(report.state);
            intent.receipt.job_cause = report.cause;
            self.save(tx, &mut intent, &format!("job is {state}"))
        })
    }

    /// Sends a stored write, or finds out what became of it. The lock is held throughout, so a
    /// `dispatching` write whose lock is free was cut off by a crash.
    pub(crate) fn dispatch(&self, effect_ref: &EffectRef) -> Result<Receipt> {
        let _lock = Lock::wait(&self.context.local().lock(effect_ref))?;
        let mut intent: Intent = self.storage.store()?.get(effect_ref)?;
        if intent.is_settled() {
            return Ok(intent.receipt);
        }
        self.trust.check_owns(self.storage.store()?, "a grant")?;
        let found = if intent.receipt.state == IntentState::Pending {
            Lookup::Absent
        } else {
            self.look_up(&intent)?
        };
        match found {
            Lookup::Done { external_id } => {
                self.conclude(&mut intent, Outcome::Done { external_id })?
            }
            // Once in doubt, a write is never sent again without the owner.
            _ if intent.receipt.state == IntentState::Unknown => {}
            Lookup::Unknown(why) => self.conclude(&mut intent, Outcome::Unknown(why))?,
            Lookup::Absent => self.send(&mut intent)?,
        }
        Ok(intent.receipt)
    }

    fn look_up(&self, intent: &Intent) -> Result<Lookup> {
        let name = &intent.receipt.provider;
        // A changed entry may point elsewhere, and "absent" there would prove nothing.
        let granted = self
            .storage
            .store()?
            .get::<Gate>(&intent.receipt.gate_id)?
            .grant
            .map(|grant| grant.provider_digest);
        if self.registry.current()?.provider_digest(name) != granted {
            return Ok(Lookup::Unknown(
                "the provider's entry changed since the write began".into(),
            ));
        }
        let found = self
            .providers
            .with_provider(name, ProviderState::Installed, |provider| {
                provider.look_up(&intent.call())
            });
        // A look-up that Ctrl-C interrupted proves nothing.
        if !matches!(found, Ok(Lookup::Done { .. })) {
            self.context.check_not_cancelled()?;
        }
        Ok(found.unwrap_or_else(|refusal| Lookup::Unknown(refusal.message)))
    }

    fn send(&self, intent: &mut Intent) -> Result<()> {
        self.context.check_not_cancelled()?;
        let may_arrive_late = self
            .providers
            .with_provider(
                &intent.receipt.provider,
                ProviderState::Installed,
                |provider| provider.may_arrive_late(),
            )
            .unwrap_or(false);
        let in_flight = may_arrive_late && intent.receipt.state == IntentState::Dispatching;
        let Some(call) = self.authorise(intent, in_flight)? else {
            return Ok(());
        };
        let recognises_repeats =
            self.providers
                .with_provider(&call.provider, ProviderState::Installed, |provider| {
                    provider.recognises_repeats()
                });
        if recognises_repeats != Ok(true)
            && is_grant_doubted(self.storage.store()?, &intent.receipt.gate_id)?
        {
            let why = "its approval comes from a backup, and may have been used since";
            return self.conclude(intent, Outcome::Unknown(why.into()));
        }
        if let Err(error) = self.sent_log.log_sent_write(self.storage.store()?, intent) {
            let why = format!("it was not sent, as the state folder took no record of it: {error}");
            let outcome = if in_flight {
                Outcome::Unknown(why)
            } else {
                Outcome::Failed(why)
            };
            return self.conclude(intent, outcome);
        }
        crash::point("before_send")?;
        let sent =
            self.providers
                .with_provider(&call.provider, ProviderState::Enabled, |provider| {
                    provider.write(&call)
                });
        crash::point("before_receipt")?;
        let outcome = match sent.unwrap_or_else(|refusal| Outcome::Failed(refusal.message)) {
            Outcome::Failed(why) if in_flight => {
                Outcome::Unknown(format!("{STILL_IN_FLIGHT}: {why}"))
            }
            Outcome::Unknown(why) => match self.look_up(intent)? {
                Lookup::Done { external_id } => Outcome::Done { external_id },
                // Only fail if nothing can arrive late: the pack would retry under a new key, and
                // send it twice.
                Lookup::Absent if !may_arrive_late => Outcome::Failed(why),
                Lookup::Absent | Lookup::Unknown(_) => Outcome::Unknown(why),
            },
            certain => certain,
        };
        self.conclude(intent, outcome)?;
        crash::point("after_receipt")
    }

    /// Asks the policy again, and marks the write `dispatching`. A denied write is cancelled and
    /// its grant use returned; if it is `in_flight` from before a crash, it becomes `unknown`.
    fn authorise(&self, intent: &mut Intent, in_flight: bool) -> Result<Option<Cleared>> {
        let (goal_id, provider) = (intent.goal_id.clone(), intent.receipt.provider.clone());
        let entry = self
            .registry
            .reload()?
            .authority(&intent.pack, Some(&goal_id))
            .entry
            .into_owned();
        let providers = self
            .providers
            .readiness_for(&entry, |name| name == provider)?;
        self.context.check_not_cancelled()?;
        let refuse = |tx: &Tx<'_>, intent: &mut Intent, why: &str| {
            if !in_flight {
                return self.cancel(tx, intent, why).map(|()| None);
            }
            intent.receipt.state = IntentState::Unknown;
            intent.receipt.error = Some(safety::scrub(&format!("{STILL_IN_FLIGHT}: {why}"), 300));
            self.save(tx, intent, "unknown").map(|()| None)
        };
        self.storage.write(|tx| {
            // `gate revoke` may have cancelled it since it was read.
            *intent = tx.get(&intent.receipt.effect_ref)?;
            if intent.is_settled() {
                return Ok(None);
            }
            let registry = self.registry.current()?;
            let gates = vec![tx.get(&intent.receipt.gate_id)?];
            let facts = Facts {
                board: tx.board(&goal_id, self.context.now())?,
                providers,
                gates,
                ..Facts::default()
            };
            let is_wanted = |id: &TodoId| {
                facts
                    .board
                    .todo(id)
                    .is_some_and(|todo| todo.status != TodoStatus::Review)
            };
            if let Some(id) = intent.receipt.todo_id.clone().filter(|id| !is_wanted(id)) {
                return refuse(tx, intent, &format!("{id} has ended or is in review"));
            }
            let judge = |manifest: &Manifest| {
                policy::authorise(
                    Proposer {
                        manifest,
                        registry: &registry,
                        goal_id: Some(&goal_id),
                    },
                    &facts,
                    intent,
                )
            };
            match self
                .registry
                .pack(&intent.pack)
                .and_then(|pack| judge(&pack.manifest))
            {
                Ok(call) => {
                    intent.receipt.state = IntentState::Dispatching;
                    tx.put(intent).map(|()| Some(call))
                }
                Err(denial) => refuse(tx, intent, &denial.message),
            }
        })
    }

    pub(crate) fn cancel(&self, tx: &Tx<'_>, intent: &mut Intent, why: &str) -> Result<()> {
        (intent.receipt.state, intent.receipt.error) =
            (IntentState::Cancelled, Some(safety::scrub(why, 300)));
        tx.count_grant_use(&intent.receipt.gate_id, -1)?;
        self.save(tx, intent, "cancelled")
    }

    /// Records the write's outcome, even if the registry has become invalid meanwhile.
    pub(super) fn conclude(&self, intent: &mut Intent, outcome: Outcome) -> Result<()> {
        let receipt = &mut intent.receipt;
        (receipt.state, receipt.external_id, receipt.error) = match outcome {
            Outcome::Done { external_id } => (
                IntentState::Done,
                Some(safety::reference(&external_id, 300)),
                None,
            ),
            Outcome::Failed(why) => (IntentState::Failed, None, Some(safety::scrub(&why, 300))),
            Outcome::Unknown(why) => (IntentState::Unknown, None, Some(safety::scrub(&why, 300))),
        };
        if receipt.state == IntentState::Done && receipt.operation.starts_job() {
            (receipt.job_id, receipt.job_state) =
                (Some(receipt.effect_ref.clone()), Some(JobState::Queued));
        }
        let state = name_of(&receipt.state);
        self.storage
            .durable_store()?
            .write(|tx| self.save(tx, intent, &state))
    }

    pub(super) fn save(&self, tx: &Tx<'_>, intent: &mut Intent, summary: &str) -> Result<()> {
        intent.receipt.updated_at = self.context.now();
        let Receipt {
            effect_ref,
            operation,
            key,
            provider,
            ..
        } = &intent.receipt;
        let kind = if *operation == Operation::Deliver {
            "delivery"
        } else {
            "job"
        };
        let summary = format!("{operation} {key} through {provider} ({effect_ref}): {summary}");
        tx.log(&self.context.entry(Some(&intent.goal_id), kind, summary))?;
        // Ignore a failure: a stale log entry only makes the write `unknown` after a restore.
        self.sent_log.log_sent_write(tx, intent).ok();
        tx.put(intent)
    }

    /// Finishes the writes that a crash left behind.
    pub(crate) fn recover_writes(&self, goal_id: &GoalId) -> Result<()> {
        for intent in self
            .storage
            .store()?
            .live::<Intent>(goal_id)?
            .iter()
            .filter(|intent| !intent.is_settled())
        {
            self.dispatch(&intent.receipt.effect_ref)?;
        }
        Ok(())
    }
}
