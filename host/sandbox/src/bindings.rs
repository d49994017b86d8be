//! The types generated from `wit/pack.wit`. They never leave this crate.

// The calls are async only so that a pack can be suspended on its own stack: no runtime is
// involved.
wasmtime::component::bindgen!({
    path: "../../wit",
    world: "pack",
    imports: { default: async | trappable },
    exports: { default: async },
});

pub use self::loopx::pack::{host, types};
