//! What `--verbose` shows of a pack's call: its reads, its log, its cost and its proposals.

use std::fmt::Display;

use loopx_kernel::pack::limits::{Limits, MIB};
use loopx_kernel::pack::proposal::Proposal;
use loopx_kernel::safety::{self, Secrets};
use loopx_sandbox::{Outcome, Request, Response};
use tracing::Level;

const MAX_LINE: usize = 2_000;
const MAX_PROPOSAL: usize = 400;

pub(super) fn is_on() -> bool {
    tracing::enabled!(Level::INFO)
}

/// A pack's text as one printable line, without credentials.
fn shown(secrets: &Secrets, text: &str, max_chars: usize) -> String {
    safety::clip(&safety::hide_credentials(&secrets.redact(text)), max_chars)
}

pub(super) fn read(secrets: &Secrets, request: &Request, response: &Response) {
    if !is_on() {
        return;
    }
    let asked = match request {
        Request::GetRow { collection, key } => format!("get-row {collection} {key}"),
        Request::CountRows { collection, query } => format!("count-rows {collection} {query}"),
        Request::ListRows { collection, query } => format!("list-rows {collection} {query}"),
        Request::ListRecords { kind, query } => format!("list-records {kind} {query}"),
        Request::FindFiles { pattern } => format!("find-files {pattern}"),
        Request::OpenFile { path } => format!("open-file {path}"),
        Request::ReadFile { handle, offset, .. } => format!("read-file {handle} at {offset}"),
        Request::DigestFile { handle } => format!("digest-file {handle}"),
    };
    let got = match response {
        Response::Row(Some(_)) => "1 row".into(),
        Response::Row(None) => "no row".into(),
        Response::Count(count) => count.to_string(),
        Response::Page(page) => format!("{} item(s)", page.items.len()),
        Response::Paths(paths) => format!("{} path(s)", paths.len()),
        Response::File(file) => format!("handle {}, {} bytes", file.handle, file.size),
        Response::Bytes(bytes) => format!("{} bytes", bytes.len()),
        Response::Digest(digest) => digest.clone(),
        Response::Refused(why) => format!("refused: {why}"),
    };
    let [asked, got] = [asked, got].map(|text| shown(secrets, &text, MAX_LINE));
    tracing::info!("read: {asked} -> {got}");
}

pub(super) fn call(secrets: &Secrets, pack: &str, limits: &Limits, outcome: &Outcome) {
    if !is_on() {
        return;
    }
    for line in safety::hide_credentials(&secrets.redact(&outcome.log)).lines() {
        tracing::info!("log of {pack}: {}", safety::clip(line, MAX_LINE));
    }
    tracing::info!(
        "{pack} used {} of {} fuel, and {:.1} of {} MiB of memory",
        outcome.fuel,
        limits.fuel,
        outcome.memory_bytes as f64 / MIB as f64,
        limits.memory_mib
    );
}

/// Each proposal, with its answer.
pub(super) fn proposals(
    secrets: &Secrets,
    proposals: &[Proposal],
    answers: impl Iterator<Item = impl Display>,
) {
    for ((proposal, answer), position) in proposals.iter().zip(answers).zip(1..) {
        let mut json = serde_json::json!(proposal);
        secrets.redact_value(&mut json);
        json.as_object_mut().map(safety::redact_credentials);
        tracing::info!(
            "proposal {position} of {}: {} -> {}",
            proposals.len(),
            shown(secrets, &json.to_string(), MAX_PROPOSAL),
            shown(secrets, &answer.to_string(), MAX_LINE)
        );
    }
}
