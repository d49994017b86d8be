//! `slurm`: jobs through sbatch, squeue, sacct and scancel. The job's id is its name there.

mod queue;
mod row;

use std::time::{Duration, SystemTime};
use std::{env, fs};

use loopx_kernel::provider::JobState;
use queue::Snapshot;
use row::Row;

use super::run::text;
use super::{Launch, Run, Scheduler, Status, log};
use crate::command::{End, Finished};
use crate::fault::{CallResult, Fault, probe_result};
use crate::{Provider, os};

/// Slurm does not deduplicate jobs, so sbatch runs detached and writes its answer to the record,
/// even if the host is killed.
const SUBMIT: &str =
    r#"record=$1; shift; : >"$record/sent" && "$@" >"$record/submitted" 2>"$record/sbatch.log""#;
const SENT: &str = "sent";
const SUBMITTED: &str = "submitted";
const SBATCH_LOG: &str = "sbatch.log";
/// The job's row once it has ended. Slurm forgets it within minutes.
const FINAL_ROW: &str = "slurm_end";
/// The time of the squeue answer after which accounting was last asked.
const ACCOUNTING_ASKED: &str = "sacct_asked";

/// How old squeue's answer may be while a job is being stopped, or has just written its status.
const MAX_AGE_WHEN_ENDING: Duration = Duration::from_secs(2);

/// These stand for options that the registry reserves.
const RESERVED_VARIABLES: [&str; 8] = [
    "SBATCH_ARRAY_INX",
    "SBATCH_CLUSTERS",
    "SBATCH_ERROR",
    "SBATCH_JOB_NAME",
    "SBATCH_OUTPUT",
    "SBATCH_REQUEUE",
    "SBATCH_WAIT",
    "SLURM_CLUSTERS",
];

/// What `sbatch --test-only` says of a job that cannot start now. A real submission may queue.
const CANNOT_START_NOW: [&str; 4] = [
    "Requested node configuration is not available",
    "Requested nodes are busy",
    "Requested partition configuration not available now",
    "Required node not available",
];

pub(crate) struct Slurm;

impl Scheduler for Slurm {
    fn probe(&self, provider: &Provider) -> Vec<String> {
        let missing: Vec<String> = ["sbatch", "squeue", "scancel"]
            .iter()
            .flat_map(|name| probe_result(provider.find_program(name)))
            .collect();
        if missing.is_empty() && !Snapshot::is_recent(provider) {
            probe_result(queue::look_up(provider, "loopx-probe"))
        } else {
            missing
        }
    }

    fn preflight(&self, run: &Run, _: &Launch) -> CallResult<()> {
        let argv = sbatch(run, &["--test-only", "--wrap=true"])?;
        let (finished, _) = run.provider.run(&argv, &[], b"")?;
        let may_queue = |words: &&str| finished.stderr_tail.contains(words);
        if CANNOT_START_NOW.iter().any(may_queue) {
            return Ok(());
        }
        check_exit("sbatch", &finished)
    }

    fn submit(&self, run: &Run, launch: &Launch) -> CallResult<String> {
        if let Some(lock) = run.record.lock_unless(|| recorded_id(run).is_some())? {
            let wrap = format!("--wrap={}", run.shell_line(&launch.argv)?);
            let own = vec!["loopx-sbatch".into(), text(&run.record.folder)?.into()];
            run.detach(
                &[os::shell(SUBMIT), own, sbatch(run, &[&wrap])?].concat(),
                None,
                lock,
            )?;
        }
        let id = self.find(run).map_err(Fault::after_sending)?;
        let _ = run.record.sync();
        id.ok_or_else(|| {
            note_sbatch_log(run);
            Fault::refused("sbatch did not submit the job; the provider's log has its words")
        })
    }

    fn find(&self, run: &Run) -> CallResult<Option<String>> {
        run.record
            .wait_for(&run.provider.too_slow(), || Ok(!run.record.is_locked()?))?;
        let id = submitted_id(run)?;
        // Polls follow, and must not take the job's absence from an older answer for its end.
        if id.is_some() {
            Snapshot::discard(run.provider)?;
        }
        Ok(id)
    }

    fn status(&self, run: &Run) -> CallResult<Option<Status>> {
        status(run, |last| {
            let rows = last.rows(run.provider, run.id).ok()?;
            let is_ending = run.exit_code().is_some() && rows.iter().any(Row::is_before_end);
            is_ending.then_some(MAX_AGE_WHEN_ENDING)
        })
    }

    fn current_status(&self, run: &Run) -> CallResult<Option<Status>> {
        status(run, |_| Some(MAX_AGE_WHEN_ENDING))
    }

    fn cancel(&self, run: &Run) -> CallResult<()> {
        // By name: a cluster that lost its state gives the same number to another job.
        ask(
            run.provider,
            "scancel",
            &["--me", &format!("--name={}", run.id)],
        )?;
        Snapshot::discard(run.provider).map_err(Fault::after_sending)
    }
}

/// The sbatch command line. The host's options come last, to override the operator's.
fn sbatch(run: &Run, last: &[&str]) -> CallResult<Vec<String>> {
    let name = format!("--job-name={}", run.id);
    let folder = format!("--chdir={}", text(&run.provider.environment.root)?);
    // Slurm's own lines, such as why it killed the job, join the job's output.
    let output = format!("--output={}", literal(text(&run.record.path(log::OUTPUT))?));
    let ours = [
        "--parsable",
        "--no-requeue",
        "--open-mode=append",
        &output,
        &name,
        &folder,
    ];
    let options = run.provider.entry.sbatch_options.iter().map(String::as_str);
    let options: Vec<&str> = options.chain(ours).chain(last.iter().copied()).collect();
    Ok(command_line("sbatch", &options))
}

/// Escapes a path for `--output`. Slurm expands `%`, unless the path has a backslash.
fn literal(path: &str) -> String {
    if path.contains('\\') {
        path.replace('\\', r"\\")
    } else {
        path.replace('%', "%%")
    }
}

fn recorded_id(run: &Run) -> Option<u64> {
    // sbatch prints `id` or `id;cluster`.
    let submitted = || {
        run.record
            .text(SUBMITTED)?
            .trim()
            .split(';')
            .next()?
            .parse()
            .ok()
    };
    let started = run.record.number(Run::STARTED).map(i64::cast_unsigned);
    started.or_else(submitted)
}

/// The job's id in Slurm, or `None` if sbatch never ran or certainly refused it.
fn submitted_id(run: &Run) -> CallResult<Option<String>> {
    if let Some(id) = recorded_id(run) {
        return Ok(Some(id.to_string()));
    }
    // The preflight lets these errors pass. Any other may hide a lost answer.
    let log = run.record.text(SBATCH_LOG).unwrap_or_default();
    let is_refusal = |words: &&str| log.contains(&format!("submission failed: {words}"));
    if CANNOT_START_NOW.iter().any(is_refusal) && !run.has_started() {
        return Ok(None);
    }
    if let Some(row) = queue::look_up(run.provider, run.id)?.pop() {
        return Ok(Some(row.id.to_string()));
    }
    if run.has_started() {
        return Ok(Some(
            recorded_id(run).map_or(run.id.into(), |id| id.to_string()),
        ));
    }
    if !run.record.has(SENT) {
        return Ok(None);
    }
    note_sbatch_log(run);
    Err(Fault::unsure(
        "sbatch gave no job id, and Slurm forgets jobs; the provider's log has its words",
    ))
}

fn note_sbatch_log(run: &Run) {
    let log = run.record.text(SBATCH_LOG).unwrap_or_default();
    run.provider.note("sbatch", &log);
}

fn status(
    run: &Run,
    max_age: impl FnOnce(&Snapshot) -> Option<Duration>,
) -> CallResult<Option<Status>> {
    let mut row = run.record.text(FINAL_ROW).and_then(|it| Row::parse(&it));
    if row.is_none() {
        row = listed(run, &Snapshot::get(run.provider, max_age)?)?;
        let is_final = |row: &&Row| row.state().has_ended() && Some(row.id) == recorded_id(run);
        if let Some(row) = row.as_ref().filter(is_final) {
            // If this fails, the next poll asks Slurm again.
            let _ = run.record.keep(FINAL_ROW, &row.to_line());
        }
    }
    Ok(row.map(|row| row.status(run.has_started())))
}

/// The job's row from squeue, or else from accounting.
fn listed(run: &Run, snapshot: &Snapshot) -> CallResult<Option<Row>> {
    let (mut rows, own_id) = (snapshot.rows(run.provider, run.id)?, recorded_id(run));
    // If it was sent twice, the one that claimed the record is the real one.
    rows.sort_by_key(|row| Some(row.id) == own_id);
    Ok(rows.pop().or_else(|| accounted(run, own_id?, snapshot)))
}

/// Asks sacct how a job ended, at most once for each answer of squeue. Accounting may be off.
fn accounted(run: &Run, id: u64, snapshot: &Snapshot) -> Option<Row> {
    let taken_at = snapshot.taken_at.duration_since(SystemTime::UNIX_EPOCH);
    let taken_at = taken_at.unwrap_or_default().as_nanos().to_string();
    if !matches!(run.recorded_state(), JobState::Unknown | JobState::Failed)
        || run.record.text(ACCOUNTING_ASKED).as_ref() == Some(&taken_at)
    {
        return None;
    }
    let (name, id) = (format!("--name={}", run.id), format!("--jobs={id}"));
    let format = "--format=JobIDRaw,State";
    let options = [
        "--allocations",
        "--noheader",
        "--parsable2",
        format,
        &name,
        &id,
    ];
    let listing = ask(run.provider, "sacct", &options).unwrap_or_default();
    // Accounting can miss a job's end. A job that squeue lacks is not running.
    let mut rows = listing.lines().filter_map(Row::parse);
    let row = rows.rfind(|row| row.state().has_ended());
    if row.is_none() {
        let _ = fs::write(run.record.path(ACCOUNTING_ASKED), taken_at);
    }
    row
}

/// Runs `program` without the variables that would set a reserved option, or that would hide jobs
/// as SQUEUE_PARTITION does.
fn command_line(program: &str, options: &[&str]) -> Vec<String> {
    let is_unwanted = |name: &String| {
        RESERVED_VARIABLES.contains(&name.as_str())
            || ["SQUEUE_", "SCANCEL_"]
                .iter()
                .any(|it| name.starts_with(it))
    };
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let mut argv: Vec<String> = names
        .filter(is_unwanted)
        .flat_map(|name| ["-u".into(), name])
        .collect();
    if !argv.is_empty() {
        argv.insert(0, "env".into());
    }
    argv.push(program.into());
    argv.extend(options.iter().copied().map(String::from));
    argv
}

fn ask(provider: &Provider, program: &str, options: &[&str]) -> CallResult<String> {
    let (finished, stdout) = provider.run(&command_line(program, options), &[], b"")?;
    check_exit(program, &finished).map(|()| String::from_utf8_lossy(&stdout).into_owned())
}

fn check_exit(program: &str, finished: &Finished) -> CallResult<()> {
    match finished.end {
        End::Exited(0) => Ok(()),
        end => Err(Fault::unsure(format!(
            "{program} {end}; the provider's log has its words"
        ))),
    }
}
