//! Runs packs in wasmtime, within limits.
//!
//! [`Sandbox`] turns bytes into a [`Component`], through the [`Cache`]. Each [`Component::call`]
//! gets a fresh instance on a stack of its own, and reads the world only through the caller's
//! [`Imports`].

mod bindings;
mod cache;
mod call;
mod compiler;
mod engine;
mod fault;
mod guest;
mod imports;
mod inspect;
mod limiter;
mod load;
mod log;
mod reply;
mod wasi;

pub use cache::Cache;
pub use call::{Call, Component, Export, Outcome};
pub use compiler::{COMPILER_FLAG, run_compiler};
pub use imports::{Imports, MAX_READ_BYTES, Request, Response};
pub use inspect::WIT_VERSION;
pub use load::Sandbox;
pub use reply::Answer;
