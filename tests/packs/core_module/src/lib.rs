//! A core module: `build.rs` tells the linker not to wrap it in a component.

#[unsafe(no_mangle)]
pub extern "C" fn manifest() -> u32 {
    0
}
