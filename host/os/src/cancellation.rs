//! A flag that asks running work to stop.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// A cancellation token. Its clones share one flag.
#[derive(Clone, Debug)]
pub struct Cancellation {
    flag: Arc<AtomicBool>,
    signals: Arc<Once>,
}

impl Default for Cancellation {
    fn default() -> Self {
        Self {
            flag: Arc::default(),
            signals: Arc::new(Once::new()),
        }
    }
}

impl Cancellation {
    /// From now on SIGINT, SIGTERM and SIGHUP cancel this token instead of ending the process.
    pub fn catch_signals(&self) {
        self.signals.call_once(|| {
            let hangup = (!runs_under_nohup()).then_some(SIGHUP);
            for signal in [SIGINT, SIGTERM].into_iter().chain(hangup) {
                // On failure the signal ends the process, which recovery treats like any crash.
                let _ = signal_hook::flag::register(signal, self.flag.clone());
            }
        });
    }

    /// Whether the work should stop.
    pub fn is_cancelled(&self) -> bool {
        self.flag.load(Ordering::SeqCst)
    }
}

/// Whether SIGHUP is ignored. Only Linux exposes this without unsafe code.
fn runs_under_nohup() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    ignored
        .and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|mask| mask & (1 << (SIGHUP - 1)) != 0)
}
