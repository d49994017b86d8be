//! The requests that a pack can make of its host, and their limits.

use std::collections::BTreeSet;

use loopx_kernel::Result;
use loopx_kernel::pack::context::{FileFacts, Page};
use loopx_kernel::pack::limits::Limit;

use crate::Call;
use crate::limiter::mib;

/// The most that one `read-file` asks for.
pub const MAX_READ_BYTES: u32 = 4 << 20;
/// The most text in one request: its names, and its key, query, pattern or path.
const MAX_REQUEST_BYTES: usize = 64 << 10;

/// Serves a pack's requests, on the thread and the stack that made the call.
pub trait Imports {
    /// An error ends the call with that error.
    fn answer(&mut self, request: &Request) -> Result<Response>;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    GetRow {
        collection: String,
        key: String,
    },
    CountRows {
        collection: String,
        query: String,
    },
    ListRows {
        collection: String,
        query: String,
    },
    ListRecords {
        kind: String,
        query: String,
    },
    FindFiles {
        pattern: String,
    },
    OpenFile {
        path: String,
    },
    ReadFile {
        handle: u32,
        offset: u64,
        length: u32,
    },
    DigestFile {
        handle: u32,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Response {
    Row(Option<String>),
    Count(u64),
    Page(Page),
    Paths(Vec<String>),
    File(FileFacts),
    Bytes(Vec<u8>),
    Digest(String),
    /// The pack gets this as its error, and goes on.
    Refused(String),
}

impl Request {
    /// The bytes of text in it.
    pub fn size(&self) -> usize {
        match self {
            Self::GetRow {
                collection: name,
                key: json,
            }
            | Self::CountRows {
                collection: name,
                query: json,
            }
            | Self::ListRows {
                collection: name,
                query: json,
            }
            | Self::ListRecords {
                kind: name,
                query: json,
            } => name.len() + json.len(),
            Self::FindFiles { pattern: text } | Self::OpenFile { path: text } => text.len(),
            Self::ReadFile { .. } | Self::DigestFile { .. } => 0,
        }
    }
}

impl Response {
    fn size(&self) -> usize {
        match self {
            Self::Row(row) => row.as_ref().map_or(0, String::len),
            Self::Count(count) => size_of_val(count),
            Self::Page(Page { items: texts, .. }) | Self::Paths(texts) => {
                texts.iter().map(String::len).sum()
            }
            Self::File(FileFacts { name: text, .. }) | Self::Digest(text) | Self::Refused(text) => {
                text.len()
            }
            Self::Bytes(bytes) => bytes.len(),
        }
    }
}

/// Enforces `limits.read_mib` and `limits.handles` on one call's imports.
pub(crate) struct Metered<'a> {
    call: &'a Call<'a>,
    imports: &'a mut dyn Imports,
    bytes_read: u64,
    open_files: BTreeSet<u32>,
}

impl<'a> Metered<'a> {
    pub fn new(call: &'a Call<'a>, imports: &'a mut dyn Imports) -> Self {
        Self {
            call,
            imports,
            bytes_read: 0,
            open_files: BTreeSet::new(),
        }
    }
}

impl Imports for Metered<'_> {
    fn answer(&mut self, request: &Request) -> Result<Response> {
        let Call { pack, limits, .. } = self.call;
        let response = if request.size() > MAX_REQUEST_BYTES {
            Response::Refused(format!("a request holds at most {MAX_REQUEST_BYTES} bytes"))
        } else {
            self.imports.answer(request)?
        };
        self.bytes_read = self.bytes_read.saturating_add(response.size() as u64);
        if self.bytes_read > mib(limits.read_mib) {
            return Err(limits.overrun(pack, Limit::Read));
        }
        if let Response::File(file) = &response
            && self.open_files.insert(file.handle)
            && self.open_files.len() as u64 > limits.handles
        {
            return Err(limits.overrun(pack, Limit::Handles));
        }
        Ok(response)
    }
}
