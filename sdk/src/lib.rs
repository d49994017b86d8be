//! Write loopx packs in Rust.
