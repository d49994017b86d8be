//! Where a command runs, and the change set that it leaves.
//!
//! A [`Workspace`] is an overlay or a copy of the project. Afterwards it gives a [`ChangeSet`],
//! which the host checks against the write scope, applies, shows and undoes. Work that was done in
//! place gives a change set too, from a [`Listing`].

mod apply;
mod change;
mod change_set;
mod commit;
mod copy;
mod disk;
mod entry;
pub mod git;
mod in_place;
mod launcher;
mod mounts;
mod overlay;
mod patch;
pub mod relay;
mod rules;
mod stored_path;
mod view;
mod workspace;

pub use apply::{Direction, Obstacle};
pub use change::{Change, Fate, WriteScope};
pub use change_set::ChangeSet;
pub use disk::{remove_tree, size_of_tree};
pub use in_place::Listing;
pub use launcher::{LAUNCHER_FLAG, run_launcher};
pub use patch::FileDiff;
pub use view::{FileKind, FileView};
pub use workspace::{Config, Launch, Ran, Seed, Workspace};

/// The folder of a project that holds its registry and its state.
pub const LOOPX_FOLDER: &str = ".loopx";
