//! Randomness that depends on the call's seed alone. None of it is secret: the pack is told the
//! seed.

use twox_hash::XxHash64;
use wasmtime::{Result, ensure};
use wasmtime_wasi::p2::bindings::random::{insecure, insecure_seed, random};

use crate::guest::Guest;
use crate::limiter::to_usize;

const MAX_BYTES: u64 = 4 << 20;

/// A hash of a counter. Unlike a library's generator, its output is fixed, so recorded calls
/// replay.
pub struct Random {
    seed: u64,
    drawn: u64,
}

impl Random {
    pub fn seeded(seed: u64) -> Self {
        Self { seed, drawn: 0 }
    }

    fn draw(&mut self) -> u64 {
        self.drawn = self.drawn.wrapping_add(1);
        XxHash64::oneshot(self.seed, &self.drawn.to_le_bytes())
    }
}

impl random::Host for Guest {
    fn get_random_bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        ensure!(
            length <= MAX_BYTES,
            "it asked for more than {MAX_BYTES} random bytes at once"
        );
        self.deadline.check()?;
        Ok(std::iter::repeat_with(|| self.random.draw().to_le_bytes())
            .flatten()
            .take(to_usize(length))
            .collect())
    }

    fn get_random_u64(&mut self) -> Result<u64> {
        Ok(self.random.draw())
    }
}

impl insecure::Host for Guest {
    fn get_insecure_random_bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        random::Host::get_random_bytes(self, length)
    }

    fn get_insecure_random_u64(&mut self) -> Result<u64> {
        Ok(self.random.draw())
    }
}

/// This one decides the order of a `HashMap`.
impl insecure_seed::Host for Guest {
    fn insecure_seed(&mut self) -> Result<(u64, u64)> {
        Ok((self.random.draw(), self.random.draw()))
    }
}
