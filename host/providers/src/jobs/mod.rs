//! Jobs. Templates, workspaces, artifacts and recovery are the same for each scheduler.

mod artifacts;
mod log;
mod process;
mod ray;
mod run;
mod slurm;

pub use log::{LogPage, read_job_log};
use loopx_kernel::names::suggestion;
use loopx_kernel::policy::Call;
use loopx_kernel::provider::{JobCause, JobReport, JobState, Operation};
pub(crate) use process::Process;
pub(crate) use ray::Ray;
use run::{Launch, Run};
pub(crate) use slurm::Slurm;

use crate::fault::{CallResult, Fault, probe_result};
use crate::provider::Kind;
use crate::settings::check_writable;
use crate::{Provider, Reading};

/// What a scheduler says about a job.
struct Status {
    state: JobState,
    cause: Option<JobCause>,
    /// The scheduler's own words, which only the owner sees.
    message: Option<String>,
}

impl From<JobState> for Status {
    fn from(state: JobState) -> Self {
        Self {
            state,
            cause: None,
            message: None,
        }
    }
}

trait Scheduler {
    fn probe(&self, provider: &Provider) -> Vec<String>;

    /// Whether it would take this job.
    fn preflight(&self, run: &Run, launch: &Launch) -> CallResult<()>;

    /// Starts the job unless the scheduler already has it, and returns the scheduler's id.
    fn submit(&self, run: &Run, launch: &Launch) -> CallResult<String>;

    /// The scheduler's id for the job. `None` guarantees that `submit` will not duplicate it.
    fn find(&self, run: &Run) -> CallResult<Option<String>>;

    /// `None` if it no longer knows the job, which therefore does not run.
    fn status(&self, run: &Run) -> CallResult<Option<Status>>;

    /// Like `status`, for a scheduler whose answer to a poll may be some time old.
    fn current_status(&self, run: &Run) -> CallResult<Option<Status>> {
        self.status(run)
    }

    /// Asks for the job's end, without waiting for it.
    fn cancel(&self, run: &Run) -> CallResult<()>;
}

pub(crate) struct Jobs<S>(pub S);

impl<S: Scheduler> Kind for Jobs<S> {
    fn probe(&self, provider: &Provider) -> Vec<String> {
        let folder = provider.folder().and_then(|folder| check_writable(&folder));
        [self.0.probe(provider), probe_result(folder)].concat()
    }

    fn preflight(&self, provider: &Provider, call: &Call) -> CallResult<()> {
        if !call.operation.starts_job() {
            return Run::subject(provider, call).map(drop);
        }
        let run = Run::new(provider, &call.effect_ref)?;
        check_writable(&provider.folder()?)?;
        self.0.preflight(&run, &run.launch(call)?)
    }

    fn read(&self, provider: &Provider, call: &Call) -> CallResult<Reading> {
        let run = Run::subject(provider, call)?;
        if call.operation == Operation::Fetch {
            let (name, path) = artifact(provider, call)?;
            return artifacts::read(&run, name, path).map(Reading::Bytes);
        }
        // Read the state before the artifacts: if the job has ended, the list is then complete.
        let status = self.0.status(&run)?;
        let status = status.unwrap_or_else(|| run.recorded_state().into());
        let state = match status.state {
            JobState::Succeeded if run.files_may_lag() => JobState::Running,
            state => state,
        };
        let secrets = &provider.environment.credentials.secrets;
        if let Err(cause) = log::mask(&run.record, secrets) {
            provider.note(run.id, &format!("its log may hold credentials: {cause}"));
        }
        if let Some(message) = &status.message
            && log::keep_message(&run.record, secrets, message).is_err()
        {
            provider.note(run.id, message);
        }
        let workspaces = provider.folder()?;
        let artifacts = provider.entry.artifacts.iter();
        let artifacts = artifacts.filter(|(_, path)| artifacts::exists(&workspaces, &run, path));
        Ok(Reading::Job(JobReport {
            state,
            cause: status.cause,
            exit_code: run
                .exit_code()
                .filter(|_| matches!(state, JobState::Succeeded | JobState::Failed)),
            workspace_created: run.workspace.is_dir(),
            artifacts: artifacts.map(|(name, _)| name.clone()).collect(),
        }))
    }

    fn write(&self, provider: &Provider, call: &Call) -> CallResult<String> {
        if call.operation == Operation::Stop {
            return stop(&self.0, &Run::subject(provider, call)?).map(|()| subject_id(call));
        }
        let run = Run::new(provider, &call.effect_ref)?;
        if let Ok(Some(id)) = self.0.find(&run) {
            return Ok(id);
        }
        self.preflight(provider, call)
            .map_err(Fault::before_sending)?;
        if call.operation == Operation::Restart {
            stop(&self.0, &Run::subject(provider, call)?)?;
        }
        self.0.submit(&run, &run.launch(call)?)
    }

    fn look_up(&self, provider: &Provider, call: &Call) -> CallResult<Option<String>> {
        if call.operation != Operation::Stop {
            return self.0.find(&Run::new(provider, &call.effect_ref)?);
        }
        // Stopping twice is harmless, so report the stop as absent while the job runs.
        Ok((!is_active(&self.0, &Run::subject(provider, call)?)?).then(|| subject_id(call)))
    }
}

fn is_active(scheduler: &impl Scheduler, run: &Run) -> CallResult<bool> {
    match scheduler.current_status(run)?.map(|status| status.state) {
        Some(JobState::Unknown) => Err(Fault::refused(
            "this machine has no record of the job, which may still run",
        )),
        state => Ok(state.is_some_and(JobState::is_active)),
    }
}

/// Returns when the job no longer runs, so that a restart never has two at once.
fn stop(scheduler: &impl Scheduler, run: &Run) -> CallResult<()> {
    if !is_active(scheduler, run).map_err(Fault::before_sending)? {
        return Ok(());
    }
    scheduler.cancel(run)?;
    let late = "the job was asked to stop, but has not ended within `timeout_seconds`";
    let ended = run.record.mark(Run::STOP).and_then(|()| {
        run.record
            .wait_for(late, || Ok(!is_active(scheduler, run)?))
    });
    ended.map_err(Fault::after_sending)
}

fn subject_id(call: &Call) -> String {
    call.job
        .as_ref()
        .map(|job| job.external_id.as_deref().unwrap_or(&job.job_id).to_owned())
        .unwrap_or_default()
}

/// The name and the path of the artifact that a fetch is about.
pub(crate) fn artifact<'a>(
    provider: &Provider<'a>,
    call: &Call,
) -> CallResult<(&'a String, &'a String)> {
    let (name, declared) = (
        call.artifact.as_deref().unwrap_or_default(),
        &provider.entry.artifacts,
    );
    let unknown = || {
        Fault::refused(format!(
            "its entry lists no such artifact. {}",
            suggestion(name, declared.keys())
        ))
    };
    declared.get_key_value(name).ok_or_else(unknown)
}
