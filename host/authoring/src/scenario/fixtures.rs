//! The files that a scenario puts into its project, or gives as a provider's reply.

use std::fs;
use std::path::{Path, PathBuf};

use loopx_control::packs::files::relative_name;
use loopx_kernel::error::IoContext;
use loopx_kernel::scope::is_reserved;
use loopx_kernel::{Error, Result, safety};
use loopx_store::files::{self, Durability};

use super::format::Content;

/// The folder above the scenario's own.
pub(super) fn pack_folder_of(scenario: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(scenario).doing("open", scenario)?;
    let above = path.with_file_name("..");
    above.canonicalize().doing("open", &above)
}

/// The place of `path` in the project whose folder is `root`.
pub(super) fn inside(root: &Path, path: &str) -> Result<PathBuf> {
    let name = relative_name(Path::new(path))
        .filter(|name| !name.is_empty() && !name.split('/').any(is_reserved));
    name.map(|name| root.join(name)).ok_or_else(|| {
        let message = format!(
            "`{}` is not a path inside the scenario's project",
            safety::scrub(path, 200)
        );
        let hint = "Use a relative path without `..`, `.loopx` or `.git`.";
        Error::invalid(message, hint)
    })
}

/// Reads the files beside a scenario. A stranger's scenario reaches nothing outside its pack.
pub(super) struct Fixtures {
    scenario: PathBuf,
    pack_folder: PathBuf,
}

impl Fixtures {
    pub fn beside(scenario: &Path) -> Result<Self> {
        Ok(Self {
            pack_folder: pack_folder_of(scenario)?,
            scenario: scenario.into(),
        })
    }

    /// The real path of a file or a folder in the pack's folder.
    fn resolve(&self, path: &Path) -> Result<PathBuf> {
        let real = path.canonicalize().doing("read", path)?;
        if real.starts_with(&self.pack_folder) && (real.is_file() || real.is_dir()) {
            return Ok(real);
        }
        let name = safety::clip(&path.to_string_lossy(), 200);
        let message = format!("`{name}` is not a file or a folder in the pack's folder");
        Err(Error::invalid(
            message,
            "Copy it there, beside the scenario.",
        ))
    }

    fn source(&self, from: &str) -> Result<PathBuf> {
        self.resolve(&self.scenario.with_file_name("").join(from))
    }

    pub fn read(&self, content: &Content) -> Result<Vec<u8>> {
        match content {
            Content::Text(text) => Ok(text.clone().into()),
            Content::Copy { from } => fs::read(self.source(from)?).doing("read", from.as_ref()),
        }
    }

    /// Writes a file, or a folder's files, to `name` in the project whose folder is `root`.
    pub fn write(&self, root: &Path, name: &str, content: &Content) -> Result<()> {
        let write = |name: &str, bytes: &[u8]| {
            files::replace(&inside(root, name)?, bytes, Durability::Derived)
        };
        let folder = match content {
            Content::Copy { from } => Some(self.source(from)?).filter(|path| path.is_dir()),
            Content::Text(_) => None,
        };
        let Some(folder) = folder else {
            return write(name, &self.read(content)?);
        };
        for entry in ignore::WalkBuilder::new(&folder)
            .standard_filters(false)
            .build()
        {
            let entry =
                entry.map_err(|cause| Error::invalid(cause.to_string(), "Check `from`."))?;
            let (path, below) = (entry.path(), entry.path().strip_prefix(&folder));
            if let (false, Ok(below)) = (entry.file_type().is_some_and(|it| it.is_dir()), below) {
                let bytes = fs::read(self.resolve(path)?).doing("read", path)?;
                write(&Path::new(name).join(below).to_string_lossy(), &bytes)?;
            }
        }
        Ok(())
    }
}
