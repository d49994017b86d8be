//! What a pack's author runs: `pack new`, `pack build`, `pack test` and `pack replay`.

mod build;
mod difference;
mod replay;
mod scaffold;
mod scenario;
mod templates;

pub use build::build_pack;
pub use replay::replay;
pub use scaffold::new_pack;
pub use scenario::{Scenario, test_pack};
pub use templates::Sources;
