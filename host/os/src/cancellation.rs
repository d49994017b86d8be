//! A flag that asks running work to stop.

use std::fs;
use std::io::Read;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// A cancellation token. Its clones share one flag.
#[derive(Clone, Debug)]
pub struct Cancellation {
    flag: Arc<AtomicBool>,
    signals: Arc<Once>,
    /// Cancelling this one cancels it too.
    parent: Option<Box<Cancellation>>,
}

impl Default for Cancellation {
    fn default() -> Self {
        Self {
            flag: Arc::default(),
            signals: Arc::new(Once::new()),
            parent: None,
        }
    }
}

impl Cancellation {
    /// A token that no signal cancels.
    pub fn manual() -> Self {
        let token = Self::default();
        token.signals.call_once(|| {});
        token
    }

    /// A token for a part of this one's work, which can also be cancelled alone.
    #[must_use]
    pub fn child(&self) -> Self {
        Self {
            parent: Some(self.clone().into()),
            ..Self::default()
        }
    }

    /// From now on SIGINT, SIGTERM and SIGHUP cancel this token instead of ending the process.
    pub fn catch_signals(&self) {
        if let Some(parent) = &self.parent {
            return parent.catch_signals();
        }
        self.signals.call_once(|| {
            for signal in stop_signals() {
                // On failure the signal ends the process, which recovery treats like any crash.
                let _ = signal_hook::flag::register(signal, self.flag.clone());
            }
        });
    }

    /// Asks the work to stop.
    pub fn cancel(&self) {
        self.flag.store(true, Ordering::SeqCst);
    }

    /// Whether the work should stop.
    pub fn is_cancelled(&self) -> bool {
        self.flag.load(Ordering::SeqCst) || self.parent.as_deref().is_some_and(Self::is_cancelled)
    }
}

/// Counts SIGINT, SIGTERM and SIGHUP, which then no longer end the process.
pub struct StopSignals {
    /// Each signal writes a byte to it.
    pipe: UnixStream,
    count: usize,
}

impl StopSignals {
    pub fn catch() -> std::io::Result<Self> {
        let (pipe, writer) = UnixStream::pair()?;
        pipe.set_nonblocking(true)?;
        stop_signals().try_for_each(|signal| {
            signal_hook::low_level::pipe::register(signal, writer.try_clone()?).map(drop)
        })?;
        Ok(Self { pipe, count: 0 })
    }

    /// How many have come so far.
    pub fn count(&mut self) -> usize {
        self.count += self.pipe.read(&mut [0; 8]).unwrap_or(0);
        self.count
    }
}

fn stop_signals() -> impl Iterator<Item = i32> {
    [SIGINT, SIGTERM]
        .into_iter()
        .chain((!runs_under_nohup()).then_some(SIGHUP))
}

/// Whether SIGHUP is ignored. Only Linux exposes this without unsafe code.
fn runs_under_nohup() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    ignored
        .and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|mask| mask & (1 << (SIGHUP - 1)) != 0)
}
