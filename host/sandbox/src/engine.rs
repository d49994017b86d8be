//! How wasmtime is set up.

use std::num::NonZeroUsize;
use std::thread;
use std::time::Duration;

use loopx_kernel::pack::limits::MIB;
use wasmtime::{Config, Engine, OptLevel, WasmBacktraceDetails};

const WASM_STACK: usize = 1 << 20;
/// For the host functions that a pack calls from its deepest frame.
const HOST_STACK: usize = 1 << 20;
/// Enough to recognise recursion.
const BACKTRACE_FRAMES: usize = 64;
/// How often a running pack looks at its own deadline.
const TICK: Duration = Duration::from_millis(100);

pub fn start() -> wasmtime::Result<Engine> {
    let mut config = Config::new();
    config.consume_fuel(true).epoch_interruption(true);
    config
        .max_wasm_stack(WASM_STACK)
        .async_stack_size(WASM_STACK + HOST_STACK);
    // Packs are already optimised, and optimising again makes the first call a quarter slower.
    config.cranelift_opt_level(OptLevel::None);
    config
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true);
    // Errors show no backtrace, and without its tables a compiled pack is smaller and loads sooner.
    config
        .generate_address_map(false)
        .debug_symbols(false)
        .native_unwind_info(false);
    config
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        .wasm_backtrace_max_frames(NonZeroUsize::new(BACKTRACE_FRAMES));
    if loopx_os::address_space_is_capped() {
        // By default wasmtime reserves 4 GiB per memory to avoid bounds checks. Reserve less: a
        // memory that outgrows this moves once, to a reservation that fits the default limit.
        config
            .memory_reservation(64 * MIB)
            .memory_reservation_for_growth(448 * MIB)
            .memory_guard_size(64 << 10);
    }
    let engine = Engine::new(&config)?;

    let ticked = engine.weak();
    thread::Builder::new()
        .name("pack-clock".into())
        .spawn(move || {
            while ticked
                .upgrade()
                .map(|engine| engine.increment_epoch())
                .is_some()
            {
                thread::sleep(TICK);
            }
        })?;
    Ok(engine)
}
