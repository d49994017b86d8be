//! The files that one invocation of a pack can read, behind opaque handles.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use loopx_kernel::error::IoContext;
use loopx_kernel::pack::context::FileFacts;
use loopx_kernel::safety::{self, clip};
use loopx_kernel::scope::Scope;
use loopx_kernel::{Code, Error, Result};
use loopx_providers::Credentials;
use loopx_workspace::FileView;
use sha2::{Digest, Sha256};

const MAX_PIPED_BYTES: u64 = 256 << 20;

pub enum Origin {
    /// A project file that the caller named, or one that a provider fetched.
    Path(PathBuf),
    /// A file outside the project that the caller named.
    External(PathBuf),
    /// Relative to the project, with no links left in it.
    Scoped(String),
    /// A pipe that the caller named, read to its end.
    Piped(File),
}

pub struct Handle {
    pub facts: FileFacts,
    pub origin: Origin,
}

/// Files are opened for each read, so that a pack's handles cost no descriptors.
pub struct Files {
    pub view: FileView,
    credentials: Arc<Credentials>,
    /// Empty for a pack that is not enabled.
    pub read_scope: Vec<String>,
    pub handles: Vec<Handle>,
    /// A digest of the names that the last call found, and of those that it could not open.
    pub lookups: String,
}

/// The path with forward slashes. None if it is absolute, has `..`, or is not UTF-8.
pub fn relative_name(path: &Path) -> Option<String> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    let names: Option<Vec<&str>> = parts
        .map(|part| {
            if let Component::Normal(name) = part {
                name.to_str()
            } else {
                None
            }
        })
        .collect();
    Some(names?.join("/"))
}

/// The real path of a file inside `globs`. Both its name and where its links lead must be inside.
pub(crate) fn resolve_in_scope(files: &FileView, globs: &[String], path: &str) -> Result<String> {
    let scope = Scope::new(globs)?;
    let Some(named) = relative_name(Path::new(path)).filter(|name| scope.covers(name)) else {
        let message = format!(
            "`{}` lies outside the goal's `read_scope`",
            safety::scrub(path, 200)
        );
        let hint = "Use a path relative to the project; the owner can widen `read_scope`.";
        return Err(Error::new(Code::OutOfScope, message, hint));
    };
    let root = files.root();
    let real = files
        .canonicalize(&root.join(&named))
        .doing("open", Path::new(&named))?;
    match name_in(root, &real) {
        Some(real) if scope.covers(&real) => Ok(real),
        target => Err(link_out_of_scope(&named, target.is_some())),
    }
}

/// The name of `path` in the project, if it lies there.
pub(crate) fn name_in(root: &Path, path: &Path) -> Option<String> {
    relative_name(path.strip_prefix(root).ok()?)
}

pub(super) fn link_out_of_scope(name: &str, stays_in_project: bool) -> Error {
    let (place, hint) = if stays_in_project {
        (
            "the goal's `read_scope`",
            "The owner can add the link's target to `read_scope`.",
        )
    } else {
        (
            "the project",
            "Name each file yourself, or copy the files into the project.",
        )
    };
    let name = safety::scrub(name, 200);
    let message = format!("`{name}` leads out of {place} through a symbolic link");
    Error::new(Code::OutOfScope, message, hint)
}

impl Files {
    pub fn new(view: FileView, credentials: Arc<Credentials>) -> Self {
        Self {
            view,
            credentials,
            read_scope: Vec::new(),
            handles: Vec::new(),
            lookups: String::new(),
        }
    }

    pub fn note_lookup(&mut self, names: &[String]) {
        self.lookups = loopx_kernel::digest::of_json(&(&self.lookups, names));
    }

    pub fn add(&mut self, name: String, size: u64, origin: Origin) -> FileFacts {
        let handle = u32::try_from(self.handles.len()).unwrap_or(u32::MAX);
        let external = matches!(origin, Origin::External(_) | Origin::Piped(_));
        let facts = FileFacts {
            handle,
            name,
            size,
            external,
        };
        self.handles.push(Handle {
            facts: facts.clone(),
            origin,
        });
        facts
    }

    /// A file that the caller named, wherever it is. The pack learns no path outside the project.
    pub fn open_named(&mut self, path: &str) -> Result<FileFacts> {
        let path = Path::new(path);
        let mut file = self
            .view
            .locate(path)
            .and_then(File::open)
            .doing("open", path)?;
        let bare = path.file_name().unwrap_or_default().to_string_lossy();
        let metadata = file.metadata().doing("open", path)?;
        self.check_is_no_credential(&bare, &metadata)?;
        if metadata.is_file() && self.view.stream(path).is_none() {
            let real = self.view.canonicalize(path).doing("open", path)?;
            // A file keeps the name that it was asked by, wherever its links lead.
            let asked = self.view.absolute(path).doing("open", path)?;
            return Ok(
                match name_in(self.view.root(), &asked).or_else(|| name_in(self.view.root(), &real))
                {
                    Some(name) => self.add(name, metadata.len(), Origin::Path(real)),
                    None => self.add(bare.into(), metadata.len(), Origin::External(real)),
                },
            );
        }
        let mut copy = tempfile::tempfile().doing("copy", path)?;
        let size = io::copy(&mut file.by_ref().take(MAX_PIPED_BYTES + 1), &mut copy)
            .doing("read", path)?;
        if size > MAX_PIPED_BYTES {
            let message = format!("{} gave more than 256 MiB", path.display());
            let hint = "Name a regular file.";
            return Err(Error::new(Code::LimitExceeded, message, hint));
        }
        Ok(self.add(bare.into(), size, Origin::Piped(copy)))
    }

    pub fn open_scoped(&mut self, globs: &[String], path: &str) -> Result<FileFacts> {
        let real = resolve_in_scope(&self.view, globs, path)?;
        let metadata = self
            .view
            .on_disk(&self.view.root().join(&real))
            .metadata()
            .doing("open", Path::new(&real))?;
        self.check_is_no_credential(path, &metadata)?;
        if !metadata.is_file() {
            let message = format!("`{}` is not a regular file", clip(&real, 200));
            let hint = "Name a file.";
            return Err(Error::invalid(message, hint));
        }
        let name = relative_name(Path::new(path)).unwrap_or_else(|| real.clone());
        Ok(self.add(name, metadata.len(), Origin::Scoped(real)))
    }

    pub fn find(&self, pattern: &str) -> Result<Vec<String>> {
        super::file_search::find(&self.view, &self.read_scope, pattern)
    }

    fn check_is_no_credential(&self, name: &str, metadata: &Metadata) -> Result<()> {
        if !self.credentials.is_file(metadata) {
            return Ok(());
        }
        let message = format!(
            "`{}` is a declared credential's file",
            safety::scrub(name, 200)
        );
        let hint = "No pack may open it. Name another file.";
        Err(Error::new(Code::OutOfScope, message, hint))
    }

    pub fn handle(&self, handle: u32) -> Result<&Handle> {
        self.handles.get(handle as usize).ok_or_else(|| {
            let message = format!("no file has the handle {handle}");
            let hint = "Open the file first.";
            Error::invalid(message, hint)
        })
    }

    /// Gives the file from `offset` to `read`. Errors name the file as the pack knows it.
    fn with_file<T>(
        &self,
        handle: u32,
        offset: u64,
        read: impl FnOnce(File) -> io::Result<T>,
    ) -> Result<T> {
        let Handle { facts, origin } = self.handle(handle)?;
        let opened = match origin {
            Origin::Path(path) | Origin::External(path) => File::open(self.view.on_disk(path)),
            Origin::Scoped(name) => self.view.open_beneath(name.as_ref()),
            Origin::Piped(copy) => copy.try_clone(),
        };
        opened
            .and_then(|mut file| file.seek(SeekFrom::Start(offset)).and_then(|_| read(file)))
            .doing("read", Path::new(&facts.name))
    }

    pub fn read(&self, handle: u32, offset: u64, length: u64) -> Result<Vec<u8>> {
        // A file that is still being written ends where it ended when it was opened.
        let length = length.min(self.handle(handle)?.facts.size.saturating_sub(offset));
        if length == 0 {
            return Ok(Vec::new());
        }
        let mut bytes = Vec::with_capacity(usize::try_from(length).unwrap_or_default());
        self.with_file(handle, offset, |file| {
            file.take(length).read_to_end(&mut bytes)
        })?;
        Ok(bytes)
    }

    pub fn digest(&self, handle: u32) -> Result<String> {
        let (mut hash, size) = (Sha256::new(), self.handle(handle)?.facts.size);
        self.with_file(handle, 0, |file| io::copy(&mut file.take(size), &mut hash))?;
        Ok(hex::encode(hash.finalize()))
    }
}
