//! Honours `Retry-After`. The time is kept in a file, so it binds every thread and process.

use std::io::Write;
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use reqwest::Url;
use reqwest::header::RETRY_AFTER;

use super::client::Answer;
use crate::Provider;
use crate::fault::{CallResult, Fault};

const FILE: &str = "retry-after";
const MAX_DELAY: Duration = Duration::from_secs(3600);

/// Records the delay that the answer asks for. Returns whether it asked for one.
pub(super) fn record(provider: &Provider, url: &Url, answer: &Answer) -> bool {
    let Some(delay) = delay_of(answer) else {
        return false;
    };
    let line = format!("{} {}", (now() + delay).as_millis(), server(url));
    let written = provider.open_state(FILE).and_then(|mut file| {
        file.lock()?;
        file.set_len(0)?;
        file.write_all(line.as_bytes())
    });
    written.is_ok()
}

/// Waits until the server may be asked again, or fails if that is beyond the call's time limit.
pub(super) fn wait(provider: &Provider, url: &Url) -> CallResult<()> {
    let Some(until) = recorded(provider, url) else {
        return Ok(());
    };
    // A longer delay than was recorded means that the clock was set back.
    while let Some(left) = until.checked_sub(now()).filter(|left| *left <= MAX_DELAY) {
        if left > provider.timeout() || provider.environment.cancellation.is_cancelled() {
            return Err(Fault::refused(format!(
                "the server asked for no requests in the next {} s (`Retry-After`)",
                left.as_secs() + 1
            )));
        }
        thread::sleep(left.min(Duration::from_millis(100)));
    }
    Ok(())
}

fn recorded(provider: &Provider, url: &Url) -> Option<Duration> {
    let file = fs::File::open(provider.state_path(FILE)).ok()?;
    file.lock_shared().ok()?;
    let line = std::io::read_to_string(file).ok()?;
    let (millis, _) = line.split_once(' ').filter(|(_, it)| *it == server(url))?;
    millis.parse().ok().map(Duration::from_millis)
}

fn delay_of(answer: &Answer) -> Option<Duration> {
    let header = answer.headers.get(RETRY_AFTER);
    let text = header.filter(|_| matches!(answer.status, 429 | 503))?;
    let text = text.to_str().ok()?;
    let delay = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => httpdate::parse_http_date(text)
            .ok()?
            .duration_since(SystemTime::now())
            .unwrap_or_default(),
    };
    Some(delay.min(MAX_DELAY))
}

fn server(url: &Url) -> String {
    url.origin().ascii_serialization()
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
