//! A virtual clock. Sleeping moves it on, and takes no time.

use std::time::Duration;

use loopx_kernel::Time;
use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

use crate::guest::Guest;

/// Each reading moves the clock this far, so that a pack that watches it sees time pass.
const STEP_NANOS: u32 = 1_000;

pub struct Clock {
    start: Duration,
    elapsed_nanos: u64,
}

impl Clock {
    pub fn starting_at(now: Time) -> Self {
        Self {
            start: Duration::from_millis(now.millis().try_into().unwrap_or(0)),
            elapsed_nanos: 0,
        }
    }

    fn read(&mut self) -> u64 {
        let reading = self.elapsed_nanos;
        self.elapsed_nanos = reading.saturating_add(STEP_NANOS.into());
        reading
    }
}

struct Elapsed;

#[wasmtime_wasi::async_trait]
impl Pollable for Elapsed {
    async fn ready(&mut self) {}
}

impl monotonic_clock::Host for Guest {
    fn now(&mut self) -> Result<u64> {
        Ok(self.clock.read())
    }

    fn resolution(&mut self) -> Result<u64> {
        Ok(STEP_NANOS.into())
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        self.clock.elapsed_nanos = self.clock.elapsed_nanos.max(when);
        let timer = self.table.push(Elapsed)?;
        subscribe(&mut self.table, timer)
    }

    fn subscribe_duration(&mut self, nanos: u64) -> Result<Resource<DynPollable>> {
        self.subscribe_instant(self.clock.elapsed_nanos.saturating_add(nanos))
    }
}

impl wall_clock::Host for Guest {
    fn now(&mut self) -> Result<wall_clock::Datetime> {
        let now = self
            .clock
            .start
            .saturating_add(Duration::from_nanos(self.clock.read()));
        Ok(wall_clock::Datetime {
            seconds: now.as_secs(),
            nanoseconds: now.subsec_nanos(),
        })
    }

    fn resolution(&mut self) -> Result<wall_clock::Datetime> {
        Ok(wall_clock::Datetime {
            seconds: 0,
            nanoseconds: STEP_NANOS,
        })
    }
}
