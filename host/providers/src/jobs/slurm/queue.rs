//! One squeue call answers for all of a project's jobs, as Slurm's manual asks. Its answer is kept
//! in a locked file, which all threads and processes share.

use std::fs::{self, File};
use std::io::Write;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::ask;
use super::row::Row;
use crate::Provider;
use crate::fault::{CallResult, Fault};

const FILE: &str = "squeue";
/// The interval doubles from the first to the last while the answer stays the same.
const FIRST_INTERVAL: Duration = Duration::from_secs(5);
const LAST_INTERVAL: Duration = Duration::from_secs(60);

/// What squeue last said.
#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub taken_at: SystemTime,
    interval: Duration,
    /// The sorted `name|id|state|reason` lines of loopx's jobs, or why there are none.
    lines: Result<Vec<String>, String>,
}

impl Snapshot {
    /// The last answer, or a new one if it is due or older than `max_age` allows.
    pub fn get(
        provider: &Provider,
        max_age: impl FnOnce(&Self) -> Option<Duration>,
    ) -> CallResult<Self> {
        let mut file = lock(provider)?;
        let last = match Self::read(provider) {
            Some(last) if last.is_younger_than(max_age(&last).unwrap_or(last.interval)) => {
                return Ok(last);
            }
            last => last,
        };
        let lines = match squeue(provider) {
            Err(fault) if !fault.is_transient() => return Err(fault),
            Err(fault) if provider.environment.cancellation.is_cancelled() => return Err(fault),
            // A controller that fails is given time too.
            lines => lines.map_err(|fault| fault.message),
        };
        let interval = match last {
            Some(last) if last.lines == lines => last.interval.saturating_mul(2).min(LAST_INTERVAL),
            _ => FIRST_INTERVAL,
        };
        let snapshot = Self {
            taken_at: SystemTime::now(),
            interval,
            lines,
        };
        // If this fails, the next poll asks again.
        let text = serde_json::to_vec(&snapshot).unwrap_or_default();
        let _ = file.set_len(0).and_then(|()| file.write_all(&text));
        Ok(snapshot)
    }

    /// Drops the last answer, after a job was submitted or cancelled. It waits for a squeue that is
    /// under way, whose answer may be from before that.
    pub fn discard(provider: &Provider) -> CallResult<()> {
        lock(provider)?
            .set_len(0)
            .map_err(Fault::io("keep Slurm's list of jobs"))
    }

    /// Whether Slurm answered a moment ago, so that a probe need not ask.
    pub fn is_recent(provider: &Provider) -> bool {
        Self::read(provider).is_some_and(|it| it.lines.is_ok() && it.is_younger_than(it.interval))
    }

    /// The jobs of this name: one, unless it was submitted twice.
    pub fn rows(&self, provider: &Provider, name: &str) -> CallResult<Vec<Row>> {
        // Not a transient fault: a retry would get the same kept answer.
        rows_named(provider, self.lines.as_ref().map_err(Fault::refused)?, name)
    }

    fn read(provider: &Provider) -> Option<Self> {
        serde_json::from_slice(&fs::read(provider.state_path(FILE)).ok()?).ok()
    }

    fn is_younger_than(&self, age: Duration) -> bool {
        self.taken_at.elapsed().is_ok_and(|elapsed| elapsed < age)
    }
}

/// Asks about one name now, and keeps nothing.
pub(super) fn look_up(provider: &Provider, name: &str) -> CallResult<Vec<Row>> {
    let lines = list(provider, &[&format!("--name={name}")])?;
    rows_named(provider, &lines, name)
}

fn squeue(provider: &Provider) -> CallResult<Vec<String>> {
    let mut lines = list(provider, &[])?;
    // Keep only loopx's jobs: changes in the user's other jobs would defeat the back-off.
    lines.retain(|line| line.starts_with("fx-"));
    lines.sort();
    Ok(lines)
}

fn list(provider: &Provider, filters: &[&str]) -> CallResult<Vec<String>> {
    let options = [
        "--me",
        "--all",
        "--noheader",
        "--states=all",
        "--format=%j|%i|%T|%r",
    ];
    let listing = ask(provider, "squeue", &[&options, filters].concat())?;
    if !listing.trim().is_empty() && !listing.contains('|') {
        return Err(unreadable(provider, &listing));
    }
    Ok(listing.lines().map(|line| line.trim().into()).collect())
}

fn rows_named(provider: &Provider, lines: &[String], name: &str) -> CallResult<Vec<Row>> {
    lines
        .iter()
        .filter_map(|line| line.strip_prefix(name)?.strip_prefix('|'))
        .map(|row| Row::parse(row).ok_or_else(|| unreadable(provider, row)))
        .collect()
}

fn unreadable(provider: &Provider, listing: &str) -> Fault {
    provider.note("squeue", listing);
    Fault::unsure("Slurm's list of jobs cannot be read; the provider's log has it")
}

/// The holder runs at most one squeue, so `timeout_seconds` bounds its turn.
fn lock(provider: &Provider) -> CallResult<File> {
    let file = provider.open_state(FILE);
    file.and_then(|file| file.lock().map(|()| file))
        .map_err(Fault::io("keep Slurm's list of jobs"))
}
