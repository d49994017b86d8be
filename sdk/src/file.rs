//! Files, by the handles that the host gives out.

use std::borrow::Cow;
use std::{fmt, io};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use crate::{Failure, Result, host};

/// Each read is a call to the host, so reads are large.
const CHUNK: u32 = 256 * 1024;

/// A file that the pack may read: an argument, one inside `read_scope`, or one that a provider
/// fetched.
///
/// It is a buffered [`io::Read`] that can [seek](io::Seek), so a large file streams. Bytes count
/// against `limits.read_mib` each time that they are fetched. A file is valid for one call.
///
/// ```
/// # use loopx_sdk::prelude::*;
/// use std::io::BufRead;
/// # #[derive(Deserialize, JsonSchema)]
/// # struct Logs;
/// # impl Pack for Logs {
/// #     const NAME: &str = "logs";
/// #     const VERSION: &str = "1.0.0";
/// #     type Command = ();
/// # }
/// # let mut host = loopx_sdk::testing::Harness::<Logs>::new();
/// # host.file("runs/a.csv", "step,loss\n1,0.5\n").inspect(|cx| {
///
/// let file = cx.open_file("runs/a.csv")?;
/// assert_eq!(file.reader().lines().count(), 2);
/// assert!(file.text()?.starts_with("step"));
/// # Ok::<(), Failure>(())
/// # })?;
/// # Ok::<(), Failure>(())
/// ```
#[derive(Clone, Deserialize)]
pub struct File {
    pub(crate) handle: u32,
    name: String,
    size: u64,
    #[serde(default)]
    external: bool,
    #[serde(skip)]
    position: u64,
    #[serde(skip)]
    chunk: Vec<u8>,
    #[serde(skip)]
    chunk_start: u64,
}

impl File {
    pub(crate) fn new(handle: u32, name: String, size: u64) -> Self {
        Self {
            handle,
            name,
            size,
            external: false,
            position: 0,
            chunk: Vec::new(),
            chunk_start: 0,
        }
    }

    /// A path relative to the project, or the bare name of a file outside it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it lies outside the project or is a pipe, so that [`name`](Self::name) has no
    /// folders.
    pub fn is_external(&self) -> bool {
        self.external
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The SHA-256 of the whole file, in lower-case hex. The host computes it.
    pub fn digest(&self) -> Result<String> {
        host::digest_file(self.handle).map_err(Failure::unreadable)
    }

    /// The same file, to be read from its start.
    #[must_use]
    pub fn reader(&self) -> Self {
        Self {
            external: self.external,
            ..Self::new(self.handle, self.name.clone(), self.size)
        }
    }

    /// The whole file. Unlike [`io::Read`]'s methods, this starts at the start.
    pub fn contents(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        io::Read::read_to_end(&mut self.reader(), &mut bytes)
            .map_err(|error| Failure::unreadable(error.to_string()))?;
        Ok(bytes)
    }

    /// The whole file, which must be UTF-8.
    pub fn text(&self) -> Result<String> {
        String::from_utf8(self.contents()?).map_err(|_| {
            Failure::invalid(
                format!("{} is not UTF-8 text", self.name),
                "Save it as UTF-8.",
            )
        })
    }

    fn buffered(&self) -> &[u8] {
        let skip = self
            .position
            .checked_sub(self.chunk_start)
            .and_then(|skip| usize::try_from(skip).ok());
        skip.and_then(|skip| self.chunk.get(skip..))
            .unwrap_or_default()
    }
}

impl io::BufRead for File {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.buffered().is_empty() && self.position < self.size {
            self.chunk =
                host::read_file(self.handle, self.position, CHUNK).map_err(io::Error::other)?;
            self.chunk_start = self.position;
        }
        Ok(self.buffered())
    }

    fn consume(&mut self, amount: usize) {
        self.position = self.position.saturating_add(amount as u64);
    }
}

impl io::Read for File {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = io::BufRead::fill_buf(self)?.read(into)?;
        io::BufRead::consume(self, length);
        Ok(length)
    }
}

impl io::Seek for File {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        let position = match to {
            io::SeekFrom::Start(position) => Some(position),
            io::SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            io::SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("File")
            .field("name", &self.name)
            .field("size", &self.size)
            .finish_non_exhaustive()
    }
}

impl JsonSchema for File {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "File".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "format": "file"})
    }
}
