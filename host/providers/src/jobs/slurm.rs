//! `slurm`: jobs through sbatch, squeue, sacct and scancel. The job's id is its name there.

use std::fs;

use loopx_kernel::provider::JobState;

use super::run::text;
use super::{Run, Scheduler};
use crate::command::End;
use crate::fault::{CallResult, Fault, probe_result};
use crate::{Provider, os};

/// Slurm does not deduplicate jobs, so sbatch runs detached and writes its answer to the record,
/// even if the host is killed.
const SUBMIT: &str =
    r#"record=$1; shift; : >"$record/sent" && "$@" >"$record/submitted" 2>"$record/sbatch.log""#;
const SENT: &str = "sent";
const SUBMITTED: &str = "submitted";

pub(crate) struct Slurm;

struct Listed {
    id: String,
    state: JobState,
}

impl Scheduler for Slurm {
    fn probe(&self, provider: &Provider) -> Vec<String> {
        let missing: Vec<String> = ["sbatch", "squeue", "scancel"]
            .iter()
            .flat_map(|name| probe_result(provider.find_program(name)))
            .collect();
        if missing.is_empty() {
            probe_result(squeue(provider, "loopx-probe"))
        } else {
            missing
        }
    }

    fn preflight(&self, run: &Run, _: &[String]) -> CallResult<()> {
        ask(run.provider, &sbatch(run, &["--test-only", "--wrap=true"])?).map(drop)
    }

    fn submit(&self, run: &Run, argv: &[String]) -> CallResult<String> {
        if let Some(lock) = run.record.lock_unless(|| recorded_id(run).is_some())? {
            let wrap = format!("--wrap={}", run.shell_line(argv)?);
            let own = vec!["loopx-sbatch".into(), text(&run.record.folder)?.into()];
            run.detach(
                &[os::shell(SUBMIT), own, sbatch(run, &[&wrap])?].concat(),
                None,
                lock,
            )?;
        }
        let id = self.find(run).map_err(Fault::after_sending)?;
        let _ = run.record.sync();
        id.ok_or_else(|| Fault::refused("sbatch could not be started"))
    }

    fn find(&self, run: &Run) -> CallResult<Option<String>> {
        run.record
            .wait_for(&run.provider.too_slow(), || Ok(!run.record.is_locked()?))?;
        if let Some(id) = recorded_id(run) {
            return Ok(Some(id));
        }
        if let Some(job) = listed(run)? {
            return Ok(Some(job.id));
        }
        if run.has_started() {
            return Ok(Some(recorded_id(run).unwrap_or_else(|| run.id.into())));
        }
        if !run.record.has(SENT) {
            return Ok(None);
        }
        run.provider.note(
            "sbatch",
            &fs::read_to_string(run.record.path("sbatch.log")).unwrap_or_default(),
        );
        Err(Fault::unsure(
            "sbatch gave no job id, and Slurm forgets jobs; the provider's log has its words",
        ))
    }

    fn state(&self, run: &Run) -> CallResult<Option<JobState>> {
        Ok(listed(run)?.map(|job| job.state))
    }

    fn cancel(&self, run: &Run) -> CallResult<()> {
        // By name: a cluster that lost its state gives the same number to another job.
        ask(
            run.provider,
            &[
                "scancel".into(),
                "--me".into(),
                format!("--name={}", run.id),
            ],
        )
        .map(drop)
    }
}

/// The sbatch command line. The host's options come last, to override the operator's.
fn sbatch(run: &Run, last: &[&str]) -> CallResult<Vec<String>> {
    let (name, folder) = (
        format!("--job-name={}", run.id),
        format!("--chdir={}", text(&run.provider.environment.root)?),
    );
    let ours = [
        "--parsable",
        "--no-requeue",
        "--output=/dev/null",
        &name,
        &folder,
    ];
    let options = run.provider.entry.sbatch_options.iter().map(String::as_str);
    Ok(["sbatch"]
        .into_iter()
        .chain(options)
        .chain(ours)
        .chain(last.iter().copied())
        .map(String::from)
        .collect())
}

fn recorded_id(run: &Run) -> Option<String> {
    // sbatch prints `id` or `id;cluster`.
    let submitted = || {
        fs::read_to_string(run.record.path(SUBMITTED))
            .ok()?
            .trim()
            .split(';')
            .next()?
            .parse()
            .ok()
    };
    run.record
        .number(Run::STARTED)
        .or_else(submitted)
        .map(|id| id.to_string())
}

/// Looks the job up with squeue, then with sacct, which may be disabled.
fn listed(run: &Run) -> CallResult<Option<Listed>> {
    let mut jobs = squeue(run.provider, run.id)?;
    let own_id = recorded_id(run);
    if jobs.is_empty() && run.recorded_state() == JobState::Unknown {
        jobs = own_id
            .iter()
            .filter_map(|id| sacct(run, id).ok())
            .flatten()
            .collect();
        // Accounting can miss a job's end. A job that squeue lacks is not running.
        jobs.retain(|job| job.state.has_ended());
    }
    // If it was sent twice, the one that claimed the record is the real one.
    jobs.sort_by_key(|job| Some(&job.id) == own_id.as_ref());
    Ok(jobs.pop())
}

fn squeue(provider: &Provider, name: &str) -> CallResult<Vec<Listed>> {
    let name = format!("--name={name}");
    let argv = [
        "squeue",
        "--me",
        "--all",
        "--noheader",
        "--states=all",
        "--format=%i|%T",
        &name,
    ];
    parse(provider, &ask(provider, &argv.map(String::from))?)
}

fn sacct(run: &Run, id: &str) -> CallResult<Vec<Listed>> {
    let (name, id) = (format!("--name={}", run.id), format!("--jobs={id}"));
    let argv = [
        "sacct",
        "--allocations",
        "--noheader",
        "--parsable2",
        "--format=JobIDRaw,State",
        &name,
        &id,
    ];
    parse(run.provider, &ask(run.provider, &argv.map(String::from))?)
}

fn parse(provider: &Provider, listing: &str) -> CallResult<Vec<Listed>> {
    let parse_line = |line: &str| {
        let (id, state) = line.trim().split_once('|')?;
        // Accounting writes "CANCELLED by 1000".
        let state = match state.split(' ').next()? {
            "COMPLETED" => JobState::Succeeded,
            "CANCELLED" => JobState::Stopped,
            "FAILED" | "TIMEOUT" | "OUT_OF_MEMORY" | "NODE_FAIL" | "BOOT_FAIL" | "DEADLINE"
            | "PREEMPTED" => JobState::Failed,
            "RUNNING" | "COMPLETING" | "SUSPENDED" | "STOPPED" | "SIGNALING" | "STAGE_OUT"
            | "RESIZING" => JobState::Running,
            // Pending, configuring and the kinds of hold. Counting a new state as active never ends
            // a job early.
            _ => JobState::Queued,
        };
        Some(Listed {
            id: id.parse::<u64>().ok()?.to_string(),
            state,
        })
    };
    listing
        .lines()
        .map(parse_line)
        .collect::<Option<_>>()
        .ok_or_else(|| {
            provider.note("job list", listing);
            Fault::unsure("Slurm's list of jobs cannot be read; the provider's log has it")
        })
}

fn ask(provider: &Provider, argv: &[String]) -> CallResult<String> {
    // A user's own filters, such as SQUEUE_PARTITION, would hide jobs.
    let is_filter = |name: &String| name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_");
    let filters = std::env::vars_os()
        .filter_map(|(name, _)| name.into_string().ok())
        .filter(is_filter);
    let unset: Vec<String> = filters.flat_map(|name| ["-u".into(), name]).collect();
    let launcher = if unset.is_empty() {
        unset
    } else {
        [vec!["env".into()], unset].concat()
    };
    let (finished, stdout) = provider.run(&[&launcher, argv].concat(), &[], b"")?;
    if finished.end == End::Exited(0) {
        return Ok(String::from_utf8_lossy(&stdout).into_owned());
    }
    let program = argv.first().map_or("", String::as_str);
    Err(Fault::unsure(format!(
        "{program} {}; the provider's log has its words",
        finished.end
    )))
}
