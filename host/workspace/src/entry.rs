//! What is at a path: a file, a folder or a link.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::disk;
use crate::stored_path::StoredPath;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    File {
        mode: u32,
        size: u64,
        /// Seconds and nanoseconds. They identify the content of a file that has no digest.
        modified: (i64, i64),
        digest: Option<String>,
    },
    Folder {
        mode: u32,
    },
    Link {
        target: StoredPath,
    },
    /// A FIFO, a socket or a device.
    Special,
}

pub fn digest_of(path: &Path) -> io::Result<String> {
    let mut hash = Sha256::new();
    io::copy(&mut File::open(path)?, &mut hash)?;
    Ok(hex::encode(hash.finalize()))
}

impl Entry {
    /// What is at the path, with no digest.
    pub fn at(path: &Path) -> io::Result<Option<Self>> {
        let found = match path.symlink_metadata() {
            Err(cause)
                if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(None);
            }
            found => found?,
        };
        let mode = found.mode() & 0o7777;
        Ok(Some(if found.is_file() {
            Self::File {
                mode,
                size: found.len(),
                modified: (found.mtime(), found.mtime_nsec()),
                digest: None,
            }
        } else if found.is_dir() {
            Self::Folder { mode }
        } else if found.is_symlink() {
            Self::Link {
                target: StoredPath(fs::read_link(path)?),
            }
        } else {
            Self::Special
        }))
    }

    /// What is at `path` in `tree`. Nothing is, behind a link.
    pub fn in_tree(tree: &Path, path: &Path) -> io::Result<Option<Self>> {
        disk::beneath(tree, path).map_or(Ok(None), |path| Self::at(&path))
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// A regular file's size.
    pub fn size(&self) -> Option<u64> {
        match self {
            Self::File { size, .. } => Some(*size),
            _ => None,
        }
    }

    /// Gives a file the digest of the bytes at `content`, unless it has one.
    pub fn add_digest(&mut self, content: &Path) -> io::Result<()> {
        if let Self::File {
            digest: missing @ None,
            ..
        } = self
        {
            *missing = Some(digest_of(content)?);
        }
        Ok(())
    }

    /// Whether this is what `path` holds now. Any folder matches a folder.
    pub fn is_at(&self, path: &Path) -> bool {
        match (self, Self::at(path).ok().flatten()) {
            (
                Self::File {
                    mode,
                    size,
                    digest: Some(digest),
                    ..
                },
                Some(Self::File {
                    mode: found_mode,
                    size: found_size,
                    ..
                }),
            ) => {
                (*mode, *size) == (found_mode, found_size)
                    && digest_of(path).is_ok_and(|found| found == *digest)
            }
            (Self::Folder { .. }, Some(Self::Folder { .. })) => true,
            (_, found) => found.as_ref() == Some(self),
        }
    }
}

/// Whether two entries are alike. A file's bytes are at the path beside it.
pub fn are_alike(one: (Option<&Entry>, &Path), other: (Option<&Entry>, &Path)) -> bool {
    match (one.0, other.0) {
        (
            Some(Entry::File { mode, size, .. }),
            Some(Entry::File {
                mode: other_mode,
                size: other_size,
                ..
            }),
        ) => {
            (mode, size) == (other_mode, other_size)
                && matches!((digest_of(one.1), digest_of(other.1)), (Ok(one), Ok(other)) if one == other)
        }
        (one, other) => one == other,
    }
}
