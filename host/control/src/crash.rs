//! Fault injection for tests. Release builds have none of it.

use loopx_kernel::Result;

/// Kills the process if `LOOPX_TEST_CRASH` is `name`, or `name#3` and this is its third visit.
/// Fails if `LOOPX_TEST_FAIL` is `name`.
#[cfg(debug_assertions)]
pub fn point(name: &str) -> Result<()> {
    use std::sync::atomic::{AtomicU32, Ordering};

    use loopx_kernel::{Code, Error};

    static VISITS: AtomicU32 = AtomicU32::new(0);
    let wanted = std::env::var("LOOPX_TEST_CRASH").unwrap_or_default();
    let (point, visit) = wanted.split_once('#').unwrap_or((&wanted, "1"));
    if point == name && visit.parse() == Ok(VISITS.fetch_add(1, Ordering::Relaxed) + 1) {
        std::process::abort();
    }
    if std::env::var("LOOPX_TEST_FAIL").is_ok_and(|wanted| wanted == name) {
        let message = format!("a fault was injected at {name}");
        let hint = "Unset LOOPX_TEST_FAIL.";
        return Err(Error::new(Code::StoreFailed, message, hint));
    }
    Ok(())
}

#[cfg(not(debug_assertions))]
pub fn point(_: &str) -> Result<()> {
    Ok(())
}
