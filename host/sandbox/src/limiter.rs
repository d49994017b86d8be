//! The limits that are enforced while a pack runs.

use std::fmt;
use std::time::{Duration, Instant};

use loopx_kernel::pack::limits::{Limit, MIB};
use wasmtime::ResourceLimiter;

pub fn mib(count: u64) -> u64 {
    count.saturating_mul(MIB)
}

pub fn to_usize(count: u64) -> usize {
    usize::try_from(count).unwrap_or(usize::MAX)
}

/// The error that aborts a call when it exceeds a limit.
#[derive(Debug)]
pub struct Overrun(pub Limit);

impl fmt::Display for Overrun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "passed the {:?} limit", self.0)
    }
}

impl std::error::Error for Overrun {}

/// When a call must end. `None` if that is too far away to represent.
#[derive(Clone, Copy)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    pub fn after(seconds: u64) -> Self {
        Self(Instant::now().checked_add(Duration::from_secs(seconds)))
    }

    pub fn check(self) -> Result<(), Overrun> {
        if self.0.is_some_and(|end| Instant::now() >= end) {
            Err(Overrun(Limit::WallTime))
        } else {
            Ok(())
        }
    }
}

/// One budget for all memories and tables. `StoreLimits` would give each memory its own.
pub struct MemoryBudget {
    limit: u64,
    pub used: u64,
}

impl MemoryBudget {
    pub fn new(limit: u64) -> Self {
        Self { limit, used: 0 }
    }

    /// Exceeding the budget ends the call. Refusing the allocation would look like a pack panic.
    fn grow(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
        unit: usize,
    ) -> wasmtime::Result<bool> {
        let used = self
            .used
            .saturating_add(desired.saturating_sub(current).saturating_mul(unit) as u64);
        if used > self.limit {
            return Err(Overrun(Limit::Memory).into());
        }
        let fits = maximum.is_none_or(|maximum| desired <= maximum);
        if fits {
            self.used = used;
        }
        Ok(fits)
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, 1)
    }

    fn memory_grow_failed(&mut self, cause: wasmtime::Error) -> wasmtime::Result<()> {
        Err(wasmtime::format_err!(
            "the system refused it more memory ({cause})"
        ))
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, size_of::<usize>())
    }

    /// Even an empty memory reserves gigabytes of address space.
    fn memories(&self) -> usize {
        32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memories_and_tables_share_one_budget() {
        let mut budget = MemoryBudget::new(1_000);
        assert!(budget.memory_growing(0, 400, None).unwrap());
        assert!(budget.memory_growing(0, 400, None).unwrap());
        assert!(!budget.memory_growing(400, 500, Some(400)).unwrap());
        assert_eq!(budget.used, 800);
        assert!(budget.table_growing(0, 100, None).is_err());
        assert!(budget.memory_growing(0, usize::MAX, None).is_err());
    }
}
