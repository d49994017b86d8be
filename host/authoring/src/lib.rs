//! What a pack's author runs: `pack new`, `build`, `test`, `replay` and `push`.

mod build;
mod difference;
mod push;
mod replay;
mod scaffold;
mod scenario;
mod templates;

pub use build::build_pack;
pub use push::push_pack;
pub use replay::replay;
pub use scaffold::new_pack;
pub use scenario::{Scenario, test_pack};
pub use templates::Sources;
