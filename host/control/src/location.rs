//! Finds the project that a command is about.

use std::path::{Path, PathBuf};

use loopx_kernel::error::IoContext;
use loopx_kernel::{Error, Result};
use loopx_store::Store;
use loopx_store::restore::REGISTRY;
use loopx_workspace::git::Repository;
use loopx_workspace::relay::Binding;
use loopx_workspace::{FileView, LOOPX_FOLDER as FOLDER};

/// Where a project and its registry are.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub root: PathBuf,
    pub registry: PathBuf,
    /// Nobody named the root: it was found above the working directory.
    pub is_above: bool,
    /// The files that the caller works on: the project's, a git worktree's or a workspace's.
    pub files: FileView,
}

impl Location {
    /// From `--project` and `--registry`, or else upward from the working directory.
    pub fn find(project: Option<&Path>, registry: Option<&Path>) -> Result<Self> {
        let resolve = |path: &Path| path.canonicalize().doing("open", path);
        let here = || resolve(Path::new("."));
        let registry = registry
            .map(|path| std::path::absolute(path).doing("open", path))
            .transpose()?;
        let beside_registry = registry
            .as_deref()
            .and_then(Path::parent)
            .filter(|folder| folder.ends_with(FOLDER))
            .and_then(Path::parent);
        let tree = match project.or(beside_registry) {
            Some(named) => resolve(named)?,
            None => {
                let here = here()?;
                let is_project = |tree: &&Path| {
                    Self::at(tree).registry.exists() || in_main_checkout(tree).is_some()
                };
                here.ancestors()
                    .find(is_project)
                    .unwrap_or(&here)
                    .to_owned()
            }
        };
        let root = in_main_checkout(&tree).unwrap_or_else(|| tree.clone());
        let registry = registry
            .clone()
            .filter(|named| root == tree || *named != Self::at(&tree).registry);
        if !root.is_dir() {
            let message = format!("{} is not a folder", root.display());
            let hint = "Give --project the project's folder.";
            return Err(Error::invalid(message, hint));
        }
        let is_above = project.or(beside_registry).is_none() && tree != here()?;
        Ok(Self {
            files: FileView::of(&tree),
            registry: registry.unwrap_or_else(|| Self::at(&root).registry),
            root,
            is_above,
        })
    }

    /// Where a command is that was relayed from a workspace.
    pub fn of_relayed(binding: &Binding) -> Self {
        Self {
            registry: binding.registry().into(),
            files: binding.view(),
            ..Self::at(binding.root())
        }
    }

    /// The folder in which commands run: the project's, or a git worktree of it.
    pub fn tree(&self) -> &Path {
        self.files.root()
    }

    /// `root` is canonical.
    pub fn at(root: &Path) -> Self {
        Self {
            root: root.into(),
            registry: root.join(FOLDER).join(REGISTRY),
            is_above: false,
            files: FileView::of(root),
        }
    }

    pub fn folder(&self) -> PathBuf {
        self.root.join(FOLDER)
    }

    /// A path as it is shown: relative to the project where it lies inside.
    pub fn show(&self, path: &Path) -> String {
        path.strip_prefix(&self.root)
            .unwrap_or(path)
            .display()
            .to_string()
    }
}
/// For a folder of a git worktree: the same folder in the main checkout, if that is a project.
/// A worktree that has a store of its own keeps it.
fn in_main_checkout(tree: &Path) -> Option<PathBuf> {
    let repository = Repository::around(tree)?;
    let root: PathBuf = repository
        .main_checkout()?
        .iter()
        .chain(tree.strip_prefix(&repository.top).ok()?)
        .collect();
    (Location::at(&root).registry.exists() && !Store::exists(&tree.join(FOLDER))).then_some(root)
}
