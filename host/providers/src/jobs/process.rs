//! `process`: detached local jobs. A job runs exactly while its supervisor holds the record's lock.

use loopx_kernel::provider::JobState;

use super::{Launch, Run, Scheduler, Status};
use crate::Provider;
use crate::credentials::CREDENTIAL_VARIABLE;
use crate::fault::{CallResult, Fault, probe_result};

const SUPERVISE: &str = include_str!("supervise.sh");

pub(crate) struct Process;

impl Scheduler for Process {
    fn probe(&self, provider: &Provider) -> Vec<String> {
        let programs = provider
            .entry
            .operations
            .values()
            .filter_map(|operation| operation.command.first());
        let mut missing: Vec<String> = programs
            .flat_map(|program| probe_result(provider.find_program(program)))
            .collect();
        missing.dedup();
        missing
    }

    fn preflight(&self, run: &Run, launch: &Launch) -> CallResult<()> {
        run.provider.secret()?;
        run.provider
            .find_program(launch.argv.first().map_or("", String::as_str))
            .map(drop)
    }

    fn submit(&self, run: &Run, launch: &Launch) -> CallResult<String> {
        if let Some(lock) = run.record.lock_unless(|| run.has_started())? {
            let secret = run
                .provider
                .secret()?
                .map(|secret| (CREDENTIAL_VARIABLE, secret));
            run.detach(&run.wrapped(SUPERVISE, &launch.argv)?, secret, lock)?;
        }
        let id = self.find(run).map_err(Fault::after_sending)?;
        let _ = run.record.sync();
        id.ok_or_else(|| Fault::refused("the job's supervisor ended before it could start the job"))
    }

    fn find(&self, run: &Run) -> CallResult<Option<String>> {
        // A supervisor started by a host that was since killed may be about to start the job.
        run.record.wait_for("the job is still starting", || {
            Ok(run.has_started() || !run.record.is_locked()?)
        })?;
        Ok(run.has_started().then(|| run.id.into()))
    }

    fn status(&self, run: &Run) -> CallResult<Option<Status>> {
        if !run.record.has(Run::STARTED) {
            return Ok(Some(JobState::Unknown.into()));
        }
        Ok(run.record.is_locked()?.then(|| JobState::Running.into()))
    }

    fn cancel(&self, run: &Run) -> CallResult<()> {
        run.record.mark(Run::STOP)
    }
}
