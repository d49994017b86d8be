//! Keeps connections to the store between calls, while many agents write at once. Opening one,
//! and the upkeep that follows a write, take several times as long as the write.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use loopx_control::KeptStore;
use tokio::time::Instant;

/// After this long a connection is closed, once it is idle. A restore waits longer for the store.
const KEPT_FOR: Duration = Duration::from_secs(1);

/// The idle connections, each with the time at which it is to be closed.
#[derive(Clone, Default)]
pub struct KeptStores(Arc<Mutex<Vec<(KeptStore, Instant)>>>);

impl KeptStores {
    fn idle(&self) -> MutexGuard<'_, Vec<(KeptStore, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An idle connection if there is one, and when to close the one that the call ends with.
    pub fn take(&self) -> (Option<KeptStore>, Instant) {
        let (mut idle, now) = (self.idle(), Instant::now());
        match idle.pop_if(|(_, until)| *until > now) {
            Some((store, until)) => (Some(store), until),
            None => (None, now + KEPT_FOR),
        }
    }

    pub fn put(&self, store: KeptStore, until: Instant) {
        self.idle().push((store, until));
    }

    /// Takes those that are to be closed by `time`, or all.
    pub fn take_due(&self, time: Option<Instant>) -> Vec<KeptStore> {
        self.idle()
            .extract_if(.., |(_, until)| time.is_none_or(|time| *until <= time))
            .map(|(store, _)| store)
            .collect()
    }
}
