//! The files that one invocation of a pack can read, behind opaque handles.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use loopx_kernel::error::IoContext;
use loopx_kernel::pack::context::FileFacts;
use loopx_kernel::safety::{self, clip};
use loopx_kernel::scope::{Scope, is_reserved};
use loopx_kernel::{Code, Error, Result};
use sha2::{Digest, Sha256};

const MAX_FOUND: usize = 10_000;
const MAX_PIPED_BYTES: u64 = 256 << 20;

pub(crate) enum Origin {
    /// Named by the caller, or fetched by a provider.
    Path(PathBuf),
    /// Relative to the project, with no links left in it.
    Scoped(String),
    /// A pipe that the caller named, read to its end.
    Piped(File),
}

pub(crate) struct Handle {
    pub facts: FileFacts,
    pub origin: Origin,
}

/// Files are opened for each read, so that a pack's handles cost no descriptors.
pub(crate) struct Files {
    root: PathBuf,
    /// Empty for a pack that is not enabled.
    pub read_scope: Vec<String>,
    pub handles: Vec<Handle>,
    /// A digest of the names that the last call found, and of those that it could not open.
    pub lookups: String,
}

/// With forward slashes, and nothing that leads upward.
pub(crate) fn relative_name(path: &Path) -> Option<String> {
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
pub(crate) fn resolve_in_scope(root: &Path, globs: &[String], path: &str) -> Result<String> {
    let outside = || {
        let message = format!(
            "`{}` lies outside the goal's `read_scope`",
            safety::scrub(path, 200)
        );
        Error::new(
            Code::OutOfScope,
            message,
            "Use a path relative to the project; the owner can widen `read_scope`.",
        )
    };
    let scope = Scope::new(globs)?;
    let named = relative_name(Path::new(path))
        .filter(|name| scope.covers(name))
        .ok_or_else(outside)?;
    let real = match open_root(root)?.canonicalize(&named) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            return Err(Error::io("open", Path::new(&named), &cause));
        }
        real => real.ok(),
    };
    real.and_then(|real| relative_name(&real))
        .filter(|real| scope.covers(real))
        .ok_or_else(outside)
}

fn open_root(root: &Path) -> Result<Dir> {
    Dir::open_ambient_dir(root, ambient_authority()).doing("open", root)
}

impl Files {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.into(),
            read_scope: Vec::new(),
            handles: Vec::new(),
            lookups: String::new(),
        }
    }

    pub fn note_lookup(&mut self, names: &[String]) {
        self.lookups = loopx_kernel::digest::of_json(&(&self.lookups, names));
    }

    pub fn add(&mut self, name: String, size: u64, origin: Origin) -> FileFacts {
        let facts = FileFacts {
            handle: u32::try_from(self.handles.len()).unwrap_or(u32::MAX),
            name,
            size,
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
        let (mut file, bare) = (
            File::open(path).doing("open", path)?,
            path.file_name().unwrap_or_default().to_string_lossy(),
        );
        let metadata = file.metadata().doing("open", path)?;
        if metadata.is_file() {
            let real = path.canonicalize().doing("open", path)?;
            let name = real
                .strip_prefix(&self.root)
                .ok()
                .and_then(relative_name)
                .unwrap_or_else(|| bare.into());
            return Ok(self.add(name, metadata.len(), Origin::Path(real)));
        }
        let mut copy = tempfile::tempfile().doing("copy", path)?;
        let size = io::copy(&mut file.by_ref().take(MAX_PIPED_BYTES + 1), &mut copy)
            .doing("read", path)?;
        if size > MAX_PIPED_BYTES {
            return Err(Error::new(
                Code::LimitExceeded,
                format!("{} gave more than 256 MiB", path.display()),
                "Name a regular file.",
            ));
        }
        Ok(self.add(bare.into(), size, Origin::Piped(copy)))
    }

    pub fn open_scoped(&mut self, globs: &[String], path: &str) -> Result<FileFacts> {
        let real = resolve_in_scope(&self.root, globs, path)?;
        let metadata = open_root(&self.root)?
            .metadata(&real)
            .doing("open", Path::new(&real))?;
        if !metadata.is_file() {
            return Err(Error::invalid(
                format!("`{}` is not a regular file", clip(&real, 200)),
                "Name a file.",
            ));
        }
        Ok(self.add(real.clone(), metadata.len(), Origin::Scoped(real)))
    }

    /// Links are not followed.
    pub fn find(&self, pattern: &str) -> Result<Vec<String>> {
        let (scope, wanted) = (Scope::new(&self.read_scope)?, Scope::new(&[pattern])?);
        let fixed: PathBuf = pattern
            .split('/')
            .take_while(|part| !part.contains(['*', '?', '[', '{']))
            .collect();
        let start = self.root.join(fixed);
        if self.read_scope.is_empty() || start.canonicalize().ok().is_none_or(|real| real != start)
        {
            return Ok(Vec::new());
        }
        let mut walk = ignore::WalkBuilder::new(start);
        walk.standard_filters(false)
            .filter_entry(|entry| !is_reserved(&entry.file_name().to_string_lossy()));
        let files = walk
            .build()
            .flatten()
            .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
        let names =
            files.filter_map(|entry| relative_name(entry.path().strip_prefix(&self.root).ok()?));
        let mut found: Vec<String> = names
            .filter(|name| scope.covers(name) && wanted.covers(name))
            .take(MAX_FOUND + 1)
            .collect();
        if found.len() > MAX_FOUND {
            return Err(Error::new(
                Code::LimitExceeded,
                format!("more than {MAX_FOUND} files match"),
                "Use a narrower pattern.",
            ));
        }
        found.sort();
        Ok(found)
    }

    pub fn handle(&self, handle: u32) -> Result<&Handle> {
        self.handles.get(handle as usize).ok_or_else(|| {
            Error::invalid(
                format!("no file has the handle {handle}"),
                "Open the file first.",
            )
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
            Origin::Path(path) => File::open(path),
            Origin::Scoped(path) => open_root(&self.root)?
                .open(path)
                .map(cap_std::fs::File::into_std),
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
