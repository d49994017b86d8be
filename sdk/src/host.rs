//! The `host` interface: the real imports in a component, and the harness everywhere else.

#[cfg(target_arch = "wasm32")]
pub(crate) use crate::component::bindings::loopx::pack::host::*;
#[cfg(not(target_arch = "wasm32"))]
pub(crate) use crate::testing::imports::*;
