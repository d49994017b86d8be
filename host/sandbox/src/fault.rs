//! Says why a call did not return.

use std::collections::BTreeSet;

use loopx_kernel::pack::limits::Limit;
use loopx_kernel::safety::scrub;
use loopx_kernel::{Code, Error};
use wasmtime::component::ResourceTableError;
use wasmtime::{FrameInfo, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::Call;
use crate::guest::Guest;
use crate::limiter::Overrun;

// wasmtime keeps the types of these errors private. The tests pin each text.
const HOSTCALL_FUEL_TEXT: &str = "fuel allocated for hostcalls has been exhausted";
const HANDLE_LIMIT_TEXT: &str = "store handle limit exceeded";

pub const AUTHOR_HINT: &str = "This is a fault in the pack; tell its author.";

pub fn explain(call: &Call<'_>, guest: &Guest, cause: &wasmtime::Error) -> Error {
    let pack = call.pack;
    if let Some(error) = cause.downcast_ref::<Error>() {
        return error.clone();
    }
    if let Some(limit) = exceeded_limit(guest, cause) {
        let mut error = call.limits.overrun(pack, limit);
        // Only an error raised while the pack was still running has a backtrace.
        if limit == Limit::Reply && cause.is::<WasmBacktrace>() {
            error.message += ", which also caps what one call to the host can carry";
        }
        return error;
    }
    let (code, what) = match (cause.downcast_ref::<Trap>(), guest.log.panic_report()) {
        (Some(trap), _)
            if *trap == Trap::StackOverflow
                || (*trap == Trap::MemoryOutOfBounds && was_recursing(cause)) =>
        {
            (
                Code::PackStackOverflow,
                "ran out of stack: it recursed too deeply".into(),
            )
        }
        (Some(Trap::UnreachableCodeReached), Some(report)) => {
            (Code::PackPanicked, describe_panic(&report))
        }
        _ => match cause.downcast_ref::<I32Exit>() {
            Some(I32Exit(status)) => (
                Code::PackTrapped,
                format!("exited with status {status} instead of replying"),
            ),
            None => (
                Code::PackTrapped,
                format!("stopped: {}", scrub(&cause.root_cause().to_string(), 300)),
            ),
        },
    };
    Error::new(code, format!("pack `{pack}` {what}"), AUTHOR_HINT)
}

fn exceeded_limit(guest: &Guest, cause: &wasmtime::Error) -> Option<Limit> {
    let text = cause.root_cause().to_string();
    if let Some(Overrun(limit)) = cause.downcast_ref() {
        Some(*limit)
    } else if matches!(cause.downcast_ref(), Some(Trap::OutOfFuel)) {
        Some(Limit::Fuel)
    } else if guest.deadline.check().is_err() {
        Some(Limit::WallTime)
    } else if text.contains(HOSTCALL_FUEL_TEXT) {
        Some(Limit::Reply)
    } else if text.contains(HANDLE_LIMIT_TEXT)
        || matches!(cause.downcast_ref(), Some(ResourceTableError::Full))
    {
        Some(Limit::Handles)
    } else {
        None
    }
}

/// Whether the backtrace shows recursion. Rust keeps a second stack in linear memory, whose
/// overflow traps as an out-of-bounds access.
fn was_recursing(cause: &wasmtime::Error) -> bool {
    let frames = cause
        .downcast_ref::<WasmBacktrace>()
        .map(WasmBacktrace::frames)
        .unwrap_or_default();
    let functions: BTreeSet<u32> = frames.iter().map(FrameInfo::func_index).collect();
    frames.len() > 2 * functions.len()
}

fn describe_panic(report: &str) -> String {
    let (place, rest) = report.split_once(":\n").unwrap_or((report, ""));
    let message = rest.split("\nnote: run with").next().unwrap_or(rest);
    // The folders above the file are those of the author's machine.
    let file_and_line = place.rsplit(['/', '\\']).next().unwrap_or(place);
    format!(
        "panicked at {} and says: {}",
        scrub(file_and_line, 120),
        scrub(message, 500)
    )
}
