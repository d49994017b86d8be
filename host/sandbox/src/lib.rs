//! Runs packs in wasmtime, within limits.
