//! Enough WASI for ordinary builds to link: no files, sockets or environment, and nothing to wait
//! for.

mod clock;
mod random;
mod stdio;

pub use clock::Clock;
pub use random::Random;
use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime_wasi::p2::bindings as wit;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::guest::Guest;

pub fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    // The synchronous flavour would start a tokio runtime, and panics inside one.
    wasmtime_wasi::p2::add_to_linker_async(linker)?;

    // Generated functions know each interface's exact version; shadowing by name can silently miss.
    linker.allow_shadowing(true);
    wit::clocks::monotonic_clock::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)?;
    wit::clocks::wall_clock::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)?;
    wit::random::random::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)?;
    wit::random::insecure::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)?;
    wit::random::insecure_seed::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)?;
    wit::cli::stdout::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)?;
    wit::cli::stderr::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)
}

pub fn empty_context() -> WasiCtx {
    WasiCtx::builder()
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .build()
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        // Epoch ticks are checked only at loops and calls inside the pack. Dropping its handles
        // also stops a long straight run of costly WASI calls at the deadline.
        if self.deadline.check().is_err() {
            self.table = ResourceTable::new();
        }
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.table,
        }
    }
}
