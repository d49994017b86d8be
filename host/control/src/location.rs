//! Finds the project that a command is about.

use std::path::{Path, PathBuf};

use loopx_kernel::error::IoContext;
use loopx_kernel::{Error, Result};
use loopx_store::restore::REGISTRY;

const FOLDER: &str = ".loopx";

/// Where a project and its registry are.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub root: PathBuf,
    pub registry: PathBuf,
    /// Nobody named the root: it was found above the working directory.
    pub is_above: bool,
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
        let root = match project.or(beside_registry) {
            Some(root) => resolve(root)?,
            None => here().map(|here| {
                here.ancestors()
                    .find(|root| Self::at(root).registry.exists())
                    .unwrap_or(&here)
                    .to_owned()
            })?,
        };
        if !root.is_dir() {
            let message = format!("{} is not a folder", root.display());
            let hint = "Give --project the project's folder.";
            return Err(Error::invalid(message, hint));
        }
        let is_above = project.or(beside_registry).is_none() && root != here()?;
        Ok(Self {
            registry: registry.unwrap_or_else(|| Self::at(&root).registry),
            root,
            is_above,
        })
    }

    /// `root` is canonical.
    pub fn at(root: &Path) -> Self {
        Self {
            root: root.into(),
            registry: root.join(FOLDER).join(REGISTRY),
            is_above: false,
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
