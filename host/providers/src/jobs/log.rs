//! What the owner can read about a job: its output, and its scheduler's last message.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Duration;

use loopx_kernel::error::IoContext;
use loopx_kernel::safety::Secrets;
use loopx_kernel::{EffectRef, Result};

use crate::record::Record;
use crate::{Environment, os};

pub(super) const OUTPUT: &str = "output.log";
const MESSAGE: &str = "message";
/// Holds how many bytes of the output are free of credentials.
const MASKED: &str = "masked";
const PAGE_BYTES: u64 = 1 << 20;

/// A part of a job's output.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LogPage {
    pub text: String,
    /// Where the next page starts.
    pub next_offset: u64,
    /// Whether the output already goes on past this page.
    pub has_more: bool,
    /// The size of the whole output so far.
    pub total_bytes: u64,
    /// What the scheduler last said about the job.
    pub message: Option<String>,
}

/// Reads a job's output from `offset`, without credentials. It needs no provider, so it works after
/// the entry has changed. Until the job `has_ended`, a torn character or credential is held back.
pub fn read_job_log(
    environment: &Environment,
    job_id: &EffectRef,
    offset: u64,
    has_ended: bool,
) -> Result<LogPage> {
    let record = Record::new(environment, job_id, Duration::ZERO);
    let secrets = &environment.credentials.secrets;
    let (mut bytes, mut total_bytes) = (Vec::new(), 0);
    let read = os::open_beneath(&record.folder, Path::new(OUTPUT)).and_then(|mut output| {
        // Masked first, because a page may start in the middle of a credential.
        mask(&record, secrets)?;
        total_bytes = output.metadata()?.len();
        output.seek(SeekFrom::Start(offset.min(total_bytes)))?;
        output.take(PAGE_BYTES).read_to_end(&mut bytes)
    });
    if !read
        .as_ref()
        .is_err_and(|it| it.kind() == io::ErrorKind::NotFound)
    {
        read.doing("read", &record.path(OUTPUT))?;
    }
    let has_more = bytes.len() as u64 == PAGE_BYTES;
    if has_more || !has_ended {
        bytes.truncate(secrets.safe_prefix_len(&bytes));
        let torn = bytes
            .utf8_chunks()
            .last()
            .map_or(0, |it| it.invalid().len());
        bytes.truncate(bytes.len() - torn);
    }
    Ok(LogPage {
        text: String::from_utf8_lossy(&secrets.redact_bytes(&bytes)).into_owned(),
        next_offset: offset + bytes.len() as u64,
        has_more,
        total_bytes,
        message: record.text(MESSAGE),
    })
}

/// Keeps the scheduler's words, since it will forget the job.
pub(super) fn keep_message(record: &Record, secrets: &Secrets, message: &str) -> io::Result<()> {
    let message = secrets.redact(message.trim());
    if record.text(MESSAGE).as_ref() == Some(&message) {
        return Ok(());
    }
    record.keep(MESSAGE, &message)
}

/// Writes stars over the credentials in what the job has printed since the last call. The output
/// keeps its length, because the job may be appending to it from another machine.
pub(super) fn mask(record: &Record, secrets: &Secrets) -> io::Result<()> {
    if secrets.is_empty() || !record.has(OUTPUT) {
        return Ok(());
    }
    let mut output = File::options()
        .read(true)
        .write(true)
        .open(record.path(OUTPUT))?;
    let first = record.number(MASKED).unwrap_or(0).cast_unsigned();
    let (mut start, end, mut chunk) = (first, output.metadata()?.len(), Vec::new());
    while start < end {
        chunk.clear();
        output.seek(SeekFrom::Start(start))?;
        (&output).take(PAGE_BYTES).read_to_end(&mut chunk)?;
        for found in secrets.find(&chunk) {
            output.seek(SeekFrom::Start(start + found.start as u64))?;
            output.write_all(&b"*".repeat(found.len()))?;
        }
        match secrets.safe_prefix_len(&chunk) {
            0 => break,
            settled => start += settled as u64,
        }
    }
    if start == first {
        Ok(())
    } else {
        record.keep(MASKED, &start.to_string())
    }
}
