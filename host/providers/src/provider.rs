//! The logic common to all providers, and the trait that each kind implements.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use loopx_kernel::names::is_id;
use loopx_kernel::policy::{Call, Cleared};
use loopx_kernel::provider::{JobReport, ProviderEntry, ProviderKind, check_params};
use loopx_kernel::{Code, Error, Result};
use loopx_os::Cancellation;
use tracing::instrument;

use crate::fault::{CallResult, Fault};
use crate::{Credentials, channels, exec, http, jobs, web};

const READ_BACKOFF: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];

/// The project and the request in which providers are called.
#[derive(Clone, Debug)]
pub struct Environment {
    /// The project, as an absolute path.
    pub root: PathBuf,
    /// `.loopx/local`, as an absolute path. Content to send is at `content/<digest>` in it.
    pub local: PathBuf,
    /// The credentials of all registry entries.
    pub credentials: Arc<Credentials>,
    /// Ends waits and commands early.
    pub cancellation: Cancellation,
}

#[derive(Clone, Copy, Debug)]
pub struct Provider<'a> {
    pub name: &'a str,
    pub entry: &'a ProviderEntry,
    pub environment: &'a Environment,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    Job(JobReport),
    Bytes(Vec<u8>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done {
        external_id: String,
    },
    /// It certainly did not happen.
    Failed(String),
    /// It may have happened.
    Unknown(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup {
    Done {
        external_id: String,
    },
    /// Sending it now cannot make it happen twice.
    Absent,
    Unknown(String),
}

/// What a kind implements. A write and a look-up answer with the other side's id for the effect.
pub(crate) trait Kind {
    fn probe(&self, provider: &Provider) -> Vec<String>;

    fn preflight(&self, _: &Provider, _: &Call) -> CallResult<()> {
        Ok(())
    }

    fn read(&self, _: &Provider, call: &Call) -> CallResult<Reading> {
        Err(not_offered(call))
    }

    fn write(&self, _: &Provider, call: &Call) -> CallResult<String> {
        Err(not_offered(call))
    }

    fn look_up(&self, _: &Provider, call: &Call) -> CallResult<Option<String>> {
        Err(not_offered(call))
    }
}

pub(crate) fn not_offered(call: &Call) -> Fault {
    Fault::refused(format!("it does not offer `{}`", call.operation))
}

impl Provider<'_> {
    /// The readiness probe: what it lacks, in words for the owner. Empty means ready.
    #[instrument(name = "probe", skip_all, fields(provider = self.name))]
    pub fn missing(&self) -> Vec<String> {
        let usable = self
            .entry
            .urls()
            .try_for_each(|url| web::checked_url(self, url).map(drop));
        match usable.and_then(|()| self.secret()) {
            Ok(_) => self.kind().probe(self),
            Err(fault) => vec![fault.message],
        }
    }

    /// Whether a write would be accepted. Changes nothing.
    #[instrument(skip_all, fields(provider = self.name, operation = %call.operation))]
    pub fn preflight(&self, call: &Call) -> Result<(), String> {
        self.check(call)
            .and_then(|()| self.kind().preflight(self, call))
            .map_err(|fault| fault.message)
    }

    /// A poll or a fetch. Retries transient faults until the time limit for one call is used up.
    #[instrument(skip_all, fields(provider = self.name, operation = %call.operation))]
    pub fn read(&self, call: &Cleared) -> Result<Reading> {
        let started = Instant::now();
        let mut pauses = READ_BACKOFF.into_iter();
        loop {
            let fault = match self.read_once(call) {
                Ok(reading) => return Ok(reading),
                Err(fault) => fault,
            };
            match pauses.next() {
                Some(pause)
                    if fault.is_transient()
                        && started.elapsed() < self.timeout()
                        && !self.environment.cancellation.is_cancelled() =>
                {
                    thread::sleep(pause);
                }
                _ => {
                    let message = format!(
                        "provider `{}` could not {}: {}",
                        self.name, call.operation, fault.message
                    );
                    let hint = "Run `loopx provider list` to see what it lacks, then try again.";
                    return Err(Error::new(Code::ProviderFailed, message, hint));
                }
            }
        }
    }

    /// A launch, stop, restart, sync or delivery. It is sent at most once.
    #[instrument(skip_all, fields(provider = self.name, operation = %call.operation))]
    pub fn write(&self, call: &Cleared) -> Outcome {
        let checked = if call.operation.is_write() {
            self.check(call)
        } else {
            Err(not_offered(call))
        };
        match checked.and_then(|()| self.kind().write(self, call)) {
            Ok(external_id) => Outcome::Done { external_id },
            Err(fault) if fault.may_have_happened() => Outcome::Unknown(fault.message),
            Err(fault) => Outcome::Failed(fault.message),
        }
    }

    /// After a crash or a lost answer: did the write with this `effect_ref` happen?
    #[instrument(skip_all, fields(provider = self.name, operation = %call.operation))]
    pub fn look_up(&self, call: &Call) -> Lookup {
        match check_ids(call).and_then(|()| self.kind().look_up(self, call)) {
            Ok(Some(external_id)) => Lookup::Done { external_id },
            Ok(None) => Lookup::Absent,
            Err(fault) => Lookup::Unknown(fault.message),
        }
    }

    /// Whether a write that `look_up` finds absent may still be in flight.
    pub fn may_arrive_late(&self) -> bool {
        matches!(self.entry.kind, ProviderKind::Ray | ProviderKind::Webhook)
    }

    /// Whether a write that reaches the other side twice under one `effect_ref` is recognised.
    pub fn recognises_repeats(&self) -> bool {
        self.entry.kind != ProviderKind::Smtp
    }

    fn read_once(&self, call: &Call) -> CallResult<Reading> {
        if call.operation.is_write() {
            return Err(not_offered(call));
        }
        self.check(call)?;
        match self.kind().read(self, call)? {
            Reading::Bytes(bytes) if self.reveals_secret(&bytes) => Err(Fault::refused(
                "the reply holds a declared credential, so no pack may read it",
            )),
            reading => Ok(reading),
        }
    }

    /// Repeats the policy's checks, because the owner's calls bypass the policy.
    fn check(&self, call: &Call) -> CallResult<()> {
        let offered = self.entry.offered();
        let declared = offered
            .get(&call.operation)
            .ok_or_else(|| not_offered(call))?;
        if call.job.is_none() {
            check_params(declared, &call.params).map_err(Fault::refused)?;
        }
        check_ids(call)
    }

    fn kind(&self) -> &'static dyn Kind {
        match self.entry.kind {
            ProviderKind::Process => &jobs::Jobs(jobs::Process),
            ProviderKind::Ray => &jobs::Jobs(jobs::Ray),
            ProviderKind::Slurm => &jobs::Jobs(jobs::Slurm),
            ProviderKind::Http => &http::Http,
            ProviderKind::Exec => &exec::Exec,
            ProviderKind::Directory => &channels::Directory,
            ProviderKind::Webhook => &channels::Webhook,
            ProviderKind::Smtp => &channels::Smtp,
        }
    }
}

/// These ids become file names, headers and path segments. A stop needs no name of its own.
fn check_ids(call: &Call) -> CallResult<()> {
    let needs_ref = call.operation.starts_job() || call.content.is_some();
    let effect_ref = (needs_ref || !call.effect_ref.is_empty()).then_some(&call.effect_ref);
    let mut ids = effect_ref
        .into_iter()
        .chain(call.job.as_ref().map(|job| &job.job_id));
    if ids.all(|id| is_id(id)) {
        Ok(())
    } else {
        Err(Fault::refused("the effect or the job has a malformed id"))
    }
}
