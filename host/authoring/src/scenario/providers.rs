//! Answers a pack's provider calls from a scenario's `replies` and `jobs`.

use std::collections::{BTreeMap, BTreeSet};

use loopx_control::packs::files::Files;
use loopx_control::{Services, SimulatedRead};
use loopx_kernel::intent::Intent;
use loopx_kernel::names::not_found;
use loopx_kernel::pack::context::Observation;
use loopx_kernel::policy::{Change, Cleared};
use loopx_kernel::provider::{JobReport, JobState, Operation};
use loopx_kernel::{EffectRef, Error, Result, safety};

use super::fixtures::Fixtures;
use super::format::{JobProgress, ProviderReply};

/// What polls find, by job.
pub(super) type JobReports = BTreeMap<EffectRef, JobReport>;

fn report_of(job: &JobProgress) -> JobReport {
    JobReport {
        state: job.state,
        cause: job.cause,
        exit_code: job
            .exit_code
            .or((job.state == JobState::Succeeded).then_some(0)),
        workspace_created: job.state != JobState::Queued,
        artifacts: job.artifacts.clone(),
    }
}

/// Moves jobs on, as the host's own polls between two turns would find them.
pub(super) fn advance_jobs(
    services: &Services<'_>,
    jobs: &BTreeMap<String, JobProgress>,
    reports: &mut JobReports,
) -> Result<()> {
    let mut launches = services.storage.store()?.every::<Intent>()?;
    launches.retain(|intent| intent.receipt.operation.starts_job());
    for (key, job) in jobs {
        let receipts = || launches.iter().map(|intent| &intent.receipt);
        let launch = receipts().rfind(|receipt| receipt.key == *key);
        let launch =
            launch.ok_or_else(|| not_found("launch", key, receipts().map(|it| &it.key)))?;
        let id = &launch.effect_ref;
        services.dispatcher.simulate_write(id, None)?;
        services.dispatcher.record_report(id, &report_of(job))?;
        reports.insert(id.clone(), report_of(job));
    }
    Ok(())
}

/// The providers of one call in a scenario.
pub(super) struct Providers<'a> {
    pub services: &'a Services<'a>,
    pub fixtures: &'a Fixtures,
    pub replies: &'a BTreeMap<String, ProviderReply>,
    pub jobs: &'a JobReports,
    pub used: BTreeSet<&'a String>,
}

impl<'a> Providers<'a> {
    /// What comes of a change, if it is a provider call. An error is a fault in the scenario.
    pub fn answer(&mut self, change: &Change, files: &mut Files) -> Result<Option<Observation>> {
        let dispatcher = self.services.dispatcher;
        match change {
            Change::Write(Intent { receipt, .. }) => {
                let reply = self.reply(&receipt.key, &receipt.provider);
                let failure = reply.and_then(|reply| reply.error.clone());
                dispatcher
                    .simulate_write(&receipt.effect_ref, failure)
                    .map(Some)
            }
            Change::Repeat(id) => dispatcher.simulate_write(id, None).map(Some),
            Change::Read { key, call } => dispatcher
                .simulate_read(key, call, self.read(key, call)?, files)
                .map(Some),
            _ => Ok(None),
        }
    }

    /// Refuses a reply that no call asked for, since its key is probably misspelt.
    pub fn check_all_were_used(&self) -> Result<()> {
        match self.replies.keys().find(|name| !self.used.contains(name)) {
            Some(name) => Err(Error::invalid(
                format!(
                    "no provider call got the reply `{}`",
                    safety::clip(name, 200)
                ),
                "Name a call's key or its provider, or delete the reply.",
            )),
            None => Ok(()),
        }
    }

    fn reply(&mut self, key: &str, provider: &str) -> Option<&'a ProviderReply> {
        let replies = self.replies;
        let (name, reply) = replies
            .get_key_value(key)
            .or(replies.get_key_value(provider))?;
        self.used.insert(name);
        Some(reply)
    }

    fn read(&mut self, key: &str, call: &Cleared) -> Result<SimulatedRead> {
        let polled_job = call
            .job
            .as_ref()
            .filter(|_| call.operation == Operation::Poll);
        let reply = self.reply(key, &call.provider).cloned().unwrap_or_default();
        Ok(match (polled_job, reply.body, reply.json, reply.error) {
            (_, None, None, Some(why)) => SimulatedRead::Failure(why),
            (Some(job), ..) => {
                let (state, artifacts) = (JobState::Running, Vec::new());
                let running = || {
                    report_of(&JobProgress {
                        state,
                        cause: None,
                        exit_code: None,
                        artifacts,
                    })
                };
                SimulatedRead::Job(self.jobs.get(&job.job_id).cloned().unwrap_or_else(running))
            }
            (None, Some(body), None, None) => SimulatedRead::Body(self.fixtures.read(&body)?),
            (None, None, Some(json), None) => SimulatedRead::Body(json.to_string().into()),
            _ => {
                let message = format!(
                    "the {} `{key}` through `{}` needs one answer",
                    call.operation, call.provider
                );
                let hint = "Under `replies`, give its key one of `body`, `json` and `error`.";
                return Err(Error::invalid(message, hint));
            }
        })
    }
}
